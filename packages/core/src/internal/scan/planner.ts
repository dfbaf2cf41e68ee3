/** The part of planning that a whole plan and a stream of tasks share. */
import * as Expression from "@effect-iceberg/format/Expression"
import type { Selection } from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CatalogError } from "../../CatalogError.js"
import { traverse } from "../../private/traverse.js"
import type { Options, Task } from "../../Scan.js"
import { checkOwner, type Table } from "../../Table.js"
import * as DeleteIndex from "../manifests/DeleteIndex.js"
import { makePruner, type Pruner } from "../manifests/pruner.js"
import { concurrency, listManifests, live, readEntries, selectEntries, type SelectOptions } from "../manifests/read.js"
import { appendedManifests, refuseOverwrites } from "./appends.js"
import { refuseColumns, refuseFiles, refuseTask } from "./refusals.js"

export interface PlannedManifest extends Omit<Selection, "entries"> {
  readonly tasks: ReadonlyArray<Task>
}

export interface Planner<R> {
  readonly snapshot: Snapshot | undefined
  readonly schema: TableSchema
  /** The data manifests that may hold a match. */
  readonly manifests: ReadonlyArray<ManifestFile>
  readonly deleteManifests: ReadonlyArray<ManifestFile>
  /** The data and delete manifests that are not read. */
  readonly pruned: ReadonlyArray<ManifestFile>
  /** The tasks beyond those that hold `rowLimit` rows may be left out. */
  readonly planManifest: (manifest: ManifestFile, rowLimit?: number) => Effect.Effect<PlannedManifest, CatalogError, R>
}

/** The snapshot that a scan reads, and its filter bound to that snapshot's schema. */
export interface Target {
  readonly snapshot: Snapshot | undefined
  readonly schema: TableSchema
  readonly filter: Expression.Bound
}

export const targetOf = <R>(table: Table<R>, options: Options): Effect.Effect<Target, CatalogError, R> =>
  Effect.flatMap(checkOwner(table), () =>
    Either.flatMap(
      TableMetadata.select(table.metadata, options.at),
      ({ schema, snapshot }): Either.Either<Target, CatalogError> => {
        const { appendedAfter, columns, skipOverwrites } = options
        const refusal =
          refuseColumns(schema, columns) ??
          (appendedAfter === undefined || skipOverwrites
            ? undefined
            : refuseOverwrites(table.metadata, appendedAfter, snapshot))
        if (refusal !== undefined) return Either.left(refusal)
        return Either.map(Expression.bind(options.filter ?? Expression.alwaysTrue, schema), (filter) => ({
          snapshot,
          schema,
          filter
        }))
      }
    )
  )

/** Planning lets the event loop run after it has matched this many files and deletes. */
const workBetweenPauses = 100_000

const pause: Effect.Effect<void> = Effect.async((resume) => void setImmediate(() => resume(Effect.void)))

/** What the data manifests of one scan share. */
interface Planning<R> {
  readonly table: Table<R>
  readonly pruner: Pruner
  readonly deletes: DeleteIndex.DeleteIndex
  readonly hasDeletes: boolean
  readonly mayRefuseDeletes: boolean
  readonly isIncremental: boolean
  readonly statistics: SelectOptions["statistics"]
  work: number
}

const planManifest = Effect.fnUntraced(function* <R>(
  planning: Planning<R>,
  manifest: ManifestFile,
  rowLimit: number | undefined
): Effect.fn.Return<PlannedManifest, CatalogError, R> {
  const { deletes, hasDeletes, isIncremental, mayRefuseDeletes, pruner, statistics, table } = planning
  const { entries, prunedByMetrics, prunedByPartition, prunedBytes } = yield* selectEntries(table, manifest, {
    statuses: isIncremental ? ["added"] : live,
    statistics,
    rowLimit: isIncremental || hasDeletes ? undefined : rowLimit,
    ...pruner.filtersFor(manifest)
  })
  const tasks: Array<Task> = []
  for (const entry of entries) {
    if (isIncremental && entry.snapshotId !== manifest.addedSnapshotId) continue
    const task = { file: entry.file, sequenceNumber: entry.sequenceNumber, deletes: deletes.deletesOf(entry) }
    const refusal = mayRefuseDeletes ? refuseTask(task) : refuseFiles([task.file])
    if (refusal !== undefined) return yield* refusal
    tasks.push(task)
    planning.work += 1 + task.deletes.length
    if (planning.work < workBetweenPauses) continue
    planning.work = 0
    yield* pause
  }
  return { tasks, prunedByMetrics, prunedByPartition, prunedBytes }
})

/** Reads the manifest list and the delete manifests, which every task depends on. */
export const makePlanner = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  options: Options
): Effect.fn.Return<Planner<R>, CatalogError, R> {
  const { metadata } = table
  const { filter, schema, snapshot } = yield* targetOf(table, options)
  const pruner = makePruner(metadata, schema, filter)

  const isIncremental = options.appendedAfter !== undefined
  const listed = yield* isIncremental
    ? appendedManifests(table, options.appendedAfter, snapshot)
    : listManifests(table, snapshot)
  const manifests = listed.filter((manifest) => manifest.content === "data" && pruner.mayMatch(manifest))
  const deleteManifests = listed.filter(
    (manifest) => manifest.content === "deletes" && manifests.length > 0 && pruner.mayMatch(manifest)
  )
  const kept = new Set([...manifests, ...deleteManifests])

  const deleteEntries = yield* traverse(
    deleteManifests,
    (manifest) => readEntries(table, manifest, { statuses: live, ...pruner.filtersFor(manifest) }),
    concurrency
  )
  const deleteFiles = deleteEntries.flat()
  const deletes = yield* DeleteIndex.make(metadata, deleteFiles)
  const planning: Planning<R> = {
    table,
    pruner,
    deletes,
    hasDeletes: deleteFiles.length > 0,
    mayRefuseDeletes: refuseFiles(deleteFiles.map(({ file }) => file)) !== undefined,
    isIncremental,
    statistics: options.statistics ? undefined : deletes.equalityIds,
    work: 0
  }
  return {
    snapshot,
    schema,
    manifests,
    deleteManifests,
    pruned: listed.filter((manifest) => !kept.has(manifest)),
    planManifest: (manifest, rowLimit) => planManifest(planning, manifest, rowLimit)
  }
})
