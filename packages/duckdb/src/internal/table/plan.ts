/** From what a caller asks of a table to the files that hold it. */
import * as FileScan from "@effect-iceberg/core/private/FileScan"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type * as Scan from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import type { ReadRestrictions } from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import * as Budget from "./Budget.js"
import type { MetadataNames } from "./metadataColumns.js"
import { boundRowFilter, withoutMasked } from "./restrictions.js"

/** What to read of one table. The filter only prunes: rows that do not match it may be left out. */
export interface TableScan<R> extends Scan.Options {
  readonly table: Table<R>
  /** The rows beyond this many may be left out. */
  readonly rowLimit?: number | undefined
  /** The metadata columns that follow the table's own, each under the name given here. */
  readonly metadataColumns?: MetadataNames | undefined
  /**
   * How the table's restrictions apply.
   * - `query`, the default: rows are filtered and masked, and metadata columns are refused, as they tell of other rows.
   * - `change`: the same rows with their metadata columns, under names that the caller's SQL must not be able to reach.
   * - `raw`: every live row as it is stored, to carry rows over into new files. No SQL of the caller's may see them.
   */
  readonly access?: "query" | "change" | "raw" | undefined
  /** For a read that spans several sandboxes: one `newSalt` for all of it. By default each statement has its own. */
  readonly salt?: string | undefined
}

/** The restrictions that hold for this scan. */
export const restrictionsOf = <R>({ access, table }: TableScan<R>): ReadRestrictions | undefined =>
  access === "raw" ? undefined : table.restrictions

/** The filter that files are pruned by, and so the one that says which concurrent commits conflict with the read. */
export const pruningFilter = <R>(scan: TableScan<R>): Either.Either<Expression.Expression, QueryError> => {
  const { at, filter = Expression.alwaysTrue, table } = scan
  const restrictions = restrictionsOf(scan)
  if (restrictions === undefined) return Either.right(filter)
  return Either.gen(function* () {
    const { schema } = yield* TableMetadata.select(table.metadata, at)
    const rowFilter = yield* boundRowFilter(restrictions, schema)
    const own = withoutMasked(yield* Expression.bind(filter, schema), restrictions, schema)
    return Expression.unbind({ kind: "and", operands: [rowFilter, own] }, schema)
  })
}

const optionsOf = <R>(scan: TableScan<R>): Either.Either<Scan.Options, QueryError> =>
  Either.map(pruningFilter(scan), (filter) => (filter === scan.filter ? scan : { ...scan, filter }))

export const planFiles = <R>(scan: TableScan<R>): Effect.Effect<Scan.Plan, QueryError, R> =>
  Effect.flatMap(optionsOf(scan), (options) => FileScan.plan(scan.table, options))

/** Manifests are read only as the stream is pulled. */
export const tasks = <R>(scan: TableScan<R>): Stream.Stream<Scan.Task, QueryError, R> =>
  Stream.unwrap(Effect.map(optionsOf(scan), (options) => FileScan.tasks(scan.table, options)))

/** The first tasks whose manifests promise this many rows. */
export const firstTasks = <R>(
  scan: TableScan<R>,
  rowCount: number
): Effect.Effect<ReadonlyArray<Scan.Task>, QueryError, R> =>
  Effect.flatMap(optionsOf(scan), (options) => FileScan.first(scan.table, options, rowCount))

const bytesOf = (planned: ReadonlyArray<Scan.Task>, sizeOf: (file: DataFile) => number): number => {
  const deleteFiles = new Set<DataFile>()
  let bytes = 0
  for (const { deletes, file } of planned) {
    bytes += sizeOf(file)
    for (const source of deletes) deleteFiles.add(source)
  }
  for (const file of deleteFiles) bytes += file.contentSizeInBytes ?? file.sizeInBytes
  return bytes
}

/**
 * Refuses, before any file is opened, a scan that its manifests show to be over the budget. They are only hints, so what
 * passes here is still charged by its footers.
 */
export const checkEstimate = <R>(
  budget: Budget.Budget,
  scan: TableScan<R>,
  planned: ReadonlyArray<Scan.Task>
): Effect.Effect<void, QueryError, R> => {
  if (bytesOf(planned, (file) => file.sizeInBytes) <= budget.limit) return Effect.void
  // Whole files are too much, so the scan is planned again with the size of each column.
  return Effect.flatMap(planFiles({ ...scan, statistics: true }), ({ schema, tasks: detailed }) => {
    const isRead = (id: number): boolean =>
      scan.columns?.includes(TableSchema.pathTo(schema, id)?.[0]?.name ?? "") ?? true
    const locations = new Set(planned.map(({ file }) => file.location))
    const bytes = bytesOf(
      detailed.filter(({ file }) => locations.has(file.location)),
      ({ columns, sizeInBytes }) =>
        Math.max(
          0,
          [...columns].reduce((left, [id, { size = 0 }]) => (isRead(id) ? left : left - size), sizeInBytes)
        )
    )
    return bytes <= budget.limit ? Effect.void : Budget.exceeded(budget)
  })
}
