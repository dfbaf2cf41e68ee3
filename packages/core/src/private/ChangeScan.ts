/** Plans which files a changelog reads, with no regard to a table's restrictions: an engine applies those to the rows. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import { type FormatError, Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Selector, Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CatalogError } from "../CatalogError.js"
import * as DeleteIndex from "../internal/manifests/DeleteIndex.js"
import { makePruner } from "../internal/manifests/pruner.js"
import { concurrency, listManifests, live, readEntries, type SelectOptions } from "../internal/manifests/read.js"
import { snapshotsAfter } from "../internal/scan/appends.js"
import { refuseTask } from "../internal/scan/refusals.js"
import type { Task } from "../Scan.js"
import { checkOwner, type Table } from "../Table.js"

/** One step of a changelog. */
export interface Commit {
  readonly snapshot: Snapshot
  /** Whether it is compared with an empty table rather than with its parent, so that all its rows are inserts. */
  readonly isFirst: boolean
}

/** A compaction moves rows and changes none. */
export const changesRows = ({ isFirst, snapshot }: Commit): boolean =>
  isFirst || snapshot.summary["operation"] !== "replace"

/**
 * Whether the table had never had rows at this time. A snapshot with no parent does not show that, since a table that is
 * replaced starts afresh. Its earlier snapshots are in the log, or have expired and left a gap in the sequence numbers.
 */
const wasStillEmpty = (metadata: TableMetadata.TableMetadata, oldest: Snapshot | undefined, atMs: number): boolean => {
  const earlier = oldest === undefined ? metadata.lastSequenceNumber : oldest.sequenceNumber - 1n
  return (
    oldest?.parentSnapshotId === undefined &&
    atMs < (oldest?.timestampMs ?? Infinity) &&
    metadata.snapshotLog.every(({ timestampMs }) => atMs < timestampMs) &&
    metadata.snapshots.filter(({ sequenceNumber }) => sequenceNumber <= earlier).length >= earlier
  )
}

/** The commits after one snapshot and up to another, oldest first. Without `after`, they start at the oldest that is left. */
export const commitsBetween = (
  metadata: TableMetadata.TableMetadata,
  after: Selector | undefined,
  to: Selector | undefined
): Either.Either<ReadonlyArray<Commit>, FormatError> =>
  Either.gen(function* () {
    const { snapshot: last } = yield* TableMetadata.select(metadata, to)
    const all = (): ReadonlyArray<Commit> =>
      [...TableMetadata.ancestors(metadata, last?.snapshotId)]
        .reverse()
        .map((snapshot, at) => ({ snapshot, isFirst: at === 0 }))
    if (after === undefined) return all()
    if ("timestampMs" in after && wasStillEmpty(metadata, all()[0]?.snapshot, after.timestampMs)) return all()
    // A snapshot that has expired can still be the start.
    const start =
      "snapshotId" in after ? after.snapshotId : (yield* TableMetadata.select(metadata, after)).snapshot?.snapshotId
    if (start === undefined) return all()
    return (yield* snapshotsAfter(metadata, start, last)).map((snapshot) => ({ snapshot, isFirst: false }))
  })

/** The files whose live rows differ between a commit and its parent. One that only gained or lost deletes is in both. */
export interface Difference {
  readonly before: ReadonlyArray<Task>
  readonly after: ReadonlyArray<Task>
}

const entriesOf = <R>(
  table: Table<R>,
  manifests: ReadonlyArray<ManifestFile>,
  optionsFor: (manifest: ManifestFile) => SelectOptions
): Effect.Effect<ReadonlyArray<ManifestEntry>, CatalogError, R> =>
  Effect.map(
    Effect.forEach(manifests, (manifest) => readEntries(table, manifest, { statuses: live, ...optionsFor(manifest) }), {
      concurrency
    }),
    (entries) => entries.flat()
  )

const deleteKey = ({ contentOffset, location }: DataFile): string => `${contentOffset}/${location}`

const onlyIn = <A>(some: ReadonlyArray<A>, others: ReadonlyArray<A>, keyOf: (item: A) => string): ReadonlyArray<A> => {
  const keys = new Set(others.map(keyOf))
  return some.filter((item) => !keys.has(keyOf(item)))
}

/** Equal for tasks with the same live rows. */
const taskKey = ({ deletes, file }: Task): string => JSON.stringify([file.location, ...deletes.map(deleteKey).sort()])

const appended = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  snapshot: Snapshot,
  pruner: ReturnType<typeof makePruner>
) {
  const { snapshotId } = snapshot
  const manifests = (yield* listManifests(table, snapshot)).filter(
    (manifest) => manifest.content === "data" && manifest.addedSnapshotId === snapshotId && pruner.mayMatch(manifest)
  )
  const entries = yield* entriesOf(table, manifests, (manifest) => ({
    ...pruner.filtersFor(manifest),
    statuses: ["added"],
    statistics: new Set()
  }))
  const after = entries
    .filter((entry) => entry.snapshotId === snapshotId)
    .map(({ file, sequenceNumber }) => ({ file, sequenceNumber, deletes: [] }))
  return { before: [], after }
})

/** Compares what the two snapshots hold, and does not rely on what their entries say was added or deleted. */
const compared = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  snapshots: readonly [parent: Snapshot | undefined, own: Snapshot],
  pruner: ReturnType<typeof makePruner>
) {
  const { metadata } = table
  const sideOf = Effect.fnUntraced(function* (snapshot: Snapshot | undefined) {
    const manifests = (yield* listManifests(table, snapshot)).filter(pruner.mayMatch)
    const deletes = yield* entriesOf(
      table,
      manifests.filter(({ content }) => content === "deletes"),
      pruner.filtersFor
    )
    const index = yield* DeleteIndex.make(metadata, deletes)
    return {
      data: manifests.filter(({ content }) => content === "data"),
      deletes: deletes.map(({ file }) => file),
      index
    }
  })
  const [old, now] = [yield* sideOf(snapshots[0]), yield* sideOf(snapshots[1])]

  const changedDeletes = [
    ...onlyIn(old.deletes, now.deletes, deleteKey),
    ...onlyIn(now.deletes, old.deletes, deleteKey)
  ]
  const partitions = new Set(changedDeletes.map(DeleteIndex.partitionKey))
  const reachesAll = changedDeletes.some(({ specId }) =>
    PartitionSpec.isUnpartitioned(TableMetadata.specById(metadata, specId) ?? PartitionSpec.unpartitioned)
  )
  const tasksOf = (own: typeof old, other: typeof old): Effect.Effect<ReadonlyArray<Task>, CatalogError, R> => {
    // In a manifest that both have, only the files that a changed delete may reach can differ.
    const changed = new Set(onlyIn(own.data, other.data, ({ location }) => location))
    const entries = entriesOf(table, changedDeletes.length > 0 ? own.data : [...changed], (manifest) => {
      const filters = pruner.filtersFor(manifest)
      const isReached = (partition: PartitionSpec.Partition): boolean =>
        partitions.has(PartitionSpec.key(manifest.specId, partition)) && (filters.partitionFilter?.(partition) ?? true)
      const partitionFilter = reachesAll || changed.has(manifest) ? filters.partitionFilter : isReached
      return { ...filters, partitionFilter, statistics: own.index.equalityIds }
    })
    return Effect.map(entries, (found) =>
      found.map((entry) => ({
        file: entry.file,
        sequenceNumber: entry.sequenceNumber,
        deletes: own.index.deletesOf(entry)
      }))
    )
  }
  const [before, after] = [yield* tasksOf(old, now), yield* tasksOf(now, old)]
  return { before: onlyIn(before, after, taskKey), after: onlyIn(after, before, taskKey) }
})

/** How the files of a commit are read. */
export interface Options {
  /** Partition values take the types that their columns have here. */
  readonly schema: TableSchema
  /** Leaves out files that cannot match. Both sides of every change that matters must match it. */
  readonly filter: Expression.Expression
}

/** Whether a commit can only have added rows, so that none of its changes has another side. */
export const onlyInserts = ({ isFirst, snapshot }: Commit): boolean =>
  isFirst || snapshot.summary["operation"] === "append"

/** The files that one commit changed. */
export const differenceOf = <R>(
  table: Table<R>,
  commit: Commit,
  { filter, schema }: Options
): Effect.Effect<Difference, CatalogError, R> =>
  Effect.gen(function* () {
    yield* checkOwner(table)
    if (table.planner)
      return yield* new Unsupported({ feature: "the changes of a table whose catalog plans its scans" })
    const { isFirst, snapshot } = commit
    const { parentSnapshotId } = snapshot
    const pruner = makePruner(table.metadata, schema, yield* Expression.bind(filter, schema))
    const parent =
      isFirst || parentSnapshotId === undefined
        ? undefined
        : TableMetadata.snapshotById(table.metadata, parentSnapshotId)
    if (parent === undefined && !onlyInserts(commit)) {
      return yield* new Invalid({
        reason: `The rows that snapshot ${snapshot.snapshotId} removed are gone, since its parent has expired`
      })
    }
    const difference: Difference = yield* !isFirst && onlyInserts(commit)
      ? appended(table, snapshot, pruner)
      : compared(table, [parent, snapshot], pruner)
    const refusal = [...difference.before, ...difference.after].map(refuseTask).find(Boolean)
    return refusal === undefined ? difference : yield* refusal
  })
