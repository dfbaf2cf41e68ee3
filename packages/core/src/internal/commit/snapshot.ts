/** What all the actions that add a snapshot share. */
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type CommitError, ValidationConflict } from "../../CommitError.js"
import * as FileLocation from "../../FileLocation.js"
import * as InPlace from "../../private/InPlace.js"
import type { Table } from "../../Table.js"
import { wasWrittenFor } from "../maintenance/ownFiles.js"
import { hasCounts, listManifests, mayHaveLiveFiles, withCounts } from "../manifests/read.js"
import type { Origin, Step, Updates } from "./action.js"
import { type ManifestWriter, manifestWriter } from "./manifestWriter.js"
import { checkUnrestricted } from "./restricted.js"
import { type FileChanges, reservedKeys, summarize } from "./summary.js"

type ManifestFile = ManifestList.ManifestFile

export interface Options {
  readonly branch?: string | undefined
  readonly summary?: Readonly<Record<string, string>> | undefined
}

/** What a snapshot is built on, in one attempt. */
export interface Basis<R> {
  readonly table: Table<R>
  readonly parent: Snapshot | undefined
  /** The parent's manifests that still hold files. */
  readonly manifests: ReadonlyArray<ManifestFile>
  /** Whether the parent has others too, which only record the files that it removed. */
  readonly hasSpentManifests: boolean
  readonly sequenceNumber: bigint
  /** The size that a manifest should have. */
  readonly targetBytes: number
  readonly writer: ManifestWriter<R>
}

export interface Contents extends FileChanges {
  readonly operation: "append" | "replace" | "overwrite" | "delete"
  readonly manifests: ReadonlyArray<ManifestFile>
}

/** A branch that does not exist yet starts from `main`. */
export const headOf = (metadata: TableMetadata.TableMetadata, branch: string = "main"): Snapshot | undefined => {
  const ref = metadata.refs.get(branch) ?? metadata.refs.get("main")
  return ref && TableMetadata.snapshotById(metadata, ref.snapshotId)
}

/** A reason names files, whose paths would tell a restricted caller of other rows. */
export const conflict = <R>({ identifier, restrictions }: Table<R>, reason: string): ValidationConflict =>
  new ValidationConflict({ identifier, reason: restrictions === undefined ? reason : "the table changed meanwhile" })

const checkWritable = (metadata: TableMetadata.TableMetadata, branch: string): Effect.Effect<void, CommitError> => {
  if (TableProperties.getOrDefault(metadata.properties, "encryption.key-id") !== undefined)
    return new Unsupported({ feature: "encryption" })
  if (branch === "") return new Invalid({ reason: "A branch needs a name" })
  if (metadata.refs.get(branch)?.type !== "tag") return Effect.void
  return new Invalid({ reason: `Cannot write to "${branch}": it is a tag, not a branch` })
}

const manifestCounts = (before: ReadonlyArray<ManifestFile>, after: ReadonlyArray<ManifestFile>) => {
  const inherited = new Set(before)
  const kept = after.filter((manifest) => inherited.has(manifest)).length
  return {
    "manifests-created": String(after.length - kept),
    "manifests-kept": String(kept),
    "manifests-replaced": String(before.length - kept)
  }
}

/** Notes the files that are added where they lay, so that no maintenance takes them for the table's own. */
const inPlaceUpdates = <R>({ start, workspace }: Origin<R>, table: Table<R>, { added }: Contents): Updates => {
  const locations = added
    .map((file) => file.location)
    .filter((location) => !workspace.owns(location) && !wasWrittenFor(start.metadata, location))
  const { properties } = table.metadata
  return locations.every(InPlace.holds(properties))
    ? []
    : [{ action: "set-properties", updates: InPlace.adding(properties, locations) }]
}

/** The step that adds a snapshot with what `build` gives, or none if it gives nothing. */
export const snapshotStep = <R>(
  origin: Origin<R>,
  { branch = "main", summary = {} }: Options,
  build: (basis: Basis<R>) => Effect.Effect<Contents | undefined, CommitError, R>
): Effect.Effect<Step<R>, CommitError> => {
  const reserved = Object.keys(summary).find((key) => reservedKeys.has(key))
  if (reserved !== undefined) return new Invalid({ reason: `The summary property "${reserved}" is set by the commit` })

  const { start, workspace } = origin
  const snapshotId = workspace.newSnapshotId()
  const writerFor = manifestWriter(origin, snapshotId)

  const step: Step<R> = (table) =>
    Effect.gen(function* () {
      const { metadata } = table
      const { formatVersion, properties, nextRowId } = metadata
      const ref = metadata.refs.get(branch)
      yield* checkWritable(metadata, branch)
      if (ref === undefined && branch !== "main") {
        if (start.metadata.refs.has(branch)) return yield* conflict(table, `the branch "${branch}" was removed`)
        yield* checkUnrestricted(table, "start a branch of")
      }

      const parent = headOf(metadata, branch)
      const parentSnapshotId = parent?.snapshotId
      const inherited = yield* listManifests(table, parent)
      const listed = inherited.filter(mayHaveLiveFiles)
      const hasSpentManifests = listed.length < inherited.length
      const manifests = listed.every(hasCounts)
        ? listed
        : yield* Effect.forEach(listed, (row) => withCounts(table, row))
      const sequenceNumber = formatVersion === 1 ? 0n : metadata.lastSequenceNumber + 1n
      const targetBytes = yield* TableProperties.get(properties, "commit.manifest.target-size-bytes")
      const partitionLimit = yield* TableProperties.get(properties, "write.summary.partition-limit")

      const writer = writerFor({ table, sequenceNumber, targetBytes })
      const contents = yield* build({
        table,
        parent,
        manifests,
        hasSpentManifests,
        sequenceNumber,
        targetBytes,
        writer
      })
      if (contents === undefined) return []

      const identity = { snapshotId, parentSnapshotId, sequenceNumber, firstRowId: nextRowId }
      const list = yield* ManifestList.encode(contents.manifests, { ...identity, formatVersion })
      // Some stores, such as SeaweedFS's table buckets, take only names of Java's form, which has an attempt number.
      const manifestList = FileLocation.forMetadata(metadata, `snap-${snapshotId}-0-${randomUUID()}.avro`)
      workspace.stageList(manifestList, list.bytes, list.manifests)

      const snapshot: Snapshot = {
        ...identity,
        manifestList,
        timestampMs: Math.max(yield* Clock.currentTimeMillis, parent?.timestampMs ?? 0),
        schemaId: metadata.currentSchemaId,
        addedRows: list.nextRowId === undefined || nextRowId === undefined ? undefined : list.nextRowId - nextRowId,
        summary: {
          operation: contents.operation,
          ...summary,
          ...summarize(metadata, parent, contents, partitionLimit),
          ...manifestCounts(manifests, contents.manifests)
        }
      }
      return [
        ...inPlaceUpdates(origin, table, contents),
        { action: "add-snapshot", snapshot },
        { action: "set-snapshot-ref", name: branch, ref: { ...ref, type: "branch", snapshotId } }
      ]
    })

  return Effect.as(checkWritable(start.metadata, branch), step)
}
