/** Makes the manifests of one snapshot, and reuses them in later attempts. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { FormatError } from "@effect-iceberg/format/FormatError"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { randomUUID } from "node:crypto"
import type { CatalogError } from "../../CatalogError.js"
import * as FileLocation from "../../FileLocation.js"
import type { Table } from "../../Table.js"
import { concurrency, readEntries } from "../manifests/read.js"
import { schemaForSpec, specOf } from "../manifests/specs.js"
import type { Origin } from "./action.js"

type Manifests<R> = Effect.Effect<ReadonlyArray<ManifestFile>, CatalogError, R>
type Entries = ReadonlyArray<Manifest.NewEntry>

export interface Rewrite {
  /** Files to mark as deleted, by `fileKey`. */
  readonly remove?: ReadonlySet<string> | undefined
  readonly arrange?: ((entries: Entries) => Entries) | undefined
}

export interface ManifestWriter<R> {
  /** Manifests of the snapshot's new files, which inherit its sequence number unless they are given another. */
  readonly add: (files: ReadonlyArray<DataFile>, sequenceNumber?: bigint) => Manifests<R>
  /** The entries of manifests with one spec and one kind of content, in new manifests. */
  readonly rewrite: (sources: Arr.NonEmptyReadonlyArray<ManifestFile>, options?: Rewrite) => Manifests<R>
}

export interface Target<R> {
  readonly table: Table<R>
  readonly sequenceNumber: bigint
  readonly targetBytes: number
}

/** Several deletion vectors share one file. */
export const fileKey = (file: DataFile): string =>
  file.contentOffset === undefined ? file.location : `${file.location}\0${file.contentOffset}`

const contentOf = (file: DataFile): ManifestFile["content"] => (file.content === "data" ? "data" : "deletes")

/** A removed file's bounds would keep its values in the table. Those of position deletes name their data file. */
const withoutValues = (file: DataFile): DataFile =>
  file.content === "position-deletes" ? file : { ...file, columns: new Map() }

/** Entries inherit from their manifest's row, so a copy is good only for the same row. */
const sourceKey = (row: ManifestFile): string => `${row.location}\0${row.sequenceNumber}\0${row.firstRowId}`

/** Near the target, a manifest is left whole: its remainder would be tiny. */
const encodeToSize = (
  entries: Entries,
  options: Manifest.EncodeOptions,
  targetBytes: number
): Either.Either<ReadonlyArray<Manifest.Encoded>, FormatError> =>
  Either.flatMap(Manifest.encode(entries, options), (whole) => {
    const parts = Math.round(whole.bytes.length / Math.max(1, targetBytes))
    if (parts <= 1 || entries.length === 1) return Either.right([whole])
    const chunks = Arr.chunksOf(entries, Math.ceil(entries.length / parts))
    return Either.all(chunks.map((chunk) => Manifest.encode(chunk, options)))
  })

export const manifestWriter = <R>(
  { start, workspace }: Origin<R>,
  snapshotId: bigint
): ((target: Target<R>) => ManifestWriter<R>) => {
  const made = new Map<string, ReadonlyArray<(sequenceNumber: bigint) => ManifestFile>>()

  return ({ table, sequenceNumber, targetBytes }) => {
    const { formatVersion } = table.metadata

    /** `typedBy` is the state of the table whose column types the entries' partition values have. */
    const write = (name: string, typedBy: TableMetadata, read: Effect.Effect<Entries, CatalogError, R>): Manifests<R> =>
      Effect.gen(function* () {
        const key = `${formatVersion}\0${name}`
        if (!made.has(key)) {
          const entries = yield* read
          const file = entries[0]?.file
          if (file === undefined) return []

          const spec = yield* specOf(typedBy, file.specId)
          const schema = schemaForSpec(typedBy, spec)
          const options = { formatVersion, content: contentOf(file), spec, schema, snapshotId }
          const rows = (yield* encodeToSize(entries, options, targetBytes)).map(({ bytes, describe }, index) => {
            const location = FileLocation.forMetadata(table.metadata, `${randomUUID()}-m${index}.avro`)
            workspace.stageManifest(location, bytes)
            return (number: bigint) => describe(location, number)
          })
          made.set(key, rows)
        }
        return made.get(key)!.map((describe) => describe(sequenceNumber))
      })

    const carry = (entry: Manifest.ManifestEntry, remove: Rewrite["remove"]): Entries => {
      if (entry.snapshotId !== snapshotId) {
        if (entry.status === "deleted") return []
        return [
          remove?.has(fileKey(entry.file))
            ? { ...entry, status: "deleted", snapshotId, file: withoutValues(entry.file) }
            : { ...entry, status: "existing" }
        ]
      }
      if (entry.status !== "added") return [entry]
      const pinned = entry.sequenceNumber === sequenceNumber ? undefined : entry.sequenceNumber
      return [{ ...entry, sequenceNumber: pinned, fileSequenceNumber: undefined }]
    }

    return {
      add: (files, pinned) => {
        const groups = Arr.groupBy(files, (file) => `${contentOf(file)} ${file.specId}`)
        const entryOf = (file: DataFile): Manifest.NewEntry => ({
          status: "added",
          snapshotId,
          sequenceNumber: pinned,
          fileSequenceNumber: undefined,
          file: { ...file, firstRowId: undefined }
        })
        return Effect.forEach(Object.entries(groups), ([name, group]) =>
          write(
            name,
            start.metadata,
            Effect.sync(() => group.map(entryOf))
          )
        ).pipe(Effect.map(Arr.flatten))
      },

      rewrite: (sources, { remove, arrange = (entries: Entries) => entries } = {}) =>
        write(
          [...sources.map(sourceKey), ...(remove ?? [])].join("\0"),
          table.metadata,
          Effect.forEach(sources, (source) => readEntries(table, source), { concurrency }).pipe(
            Effect.map((lists) => arrange(lists.flat().flatMap((entry) => carry(entry, remove))))
          )
        )
    }
  }
}
