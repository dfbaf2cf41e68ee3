/**
 * The one door to a table's rows. It alone plans, charges the byte budget, fetches files, and applies deletes and
 * restrictions. What comes out is SQL for the sandbox: every column of the schema, NULL where it was not asked for, and
 * then the metadata columns.
 */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import { promisedRows } from "@effect-iceberg/core/private/FileScan"
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Plan, Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as DeletionVector from "@effect-iceberg/format/private/DeletionVector"
import * as Expression from "@effect-iceberg/format/Expression"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import { isMasked } from "@effect-iceberg/format/ReadRestrictions"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { columnsOf, conditionOf } from "../sql/condition.js"
import { quoteName } from "../sql/types.js"
import * as Budget from "./Budget.js"
import { budgetOf, type Context, type Reader, reader, saltOf, scopedReader } from "./Context.js"
import { covered, liveCounts } from "./counts.js"
import { noteErasure } from "./FileCaches.js"
import { liveRows } from "./liveRows.js"
import { maskedSql } from "./masks.js"
import { metadataSql, named } from "./metadataColumns.js"
import { checkEstimate, firstTasks, planFiles, pruningFilter, restrictionsOf, type TableScan, tasks } from "./plan.js"
import * as PositionDeletes from "./positionDeletes.js"
import { boundRowFilter, restrict } from "./restrictions.js"
import { inWaves, openInTurn, type OpenWave } from "./waves.js"

export { type Context, newSalt } from "./Context.js"
export { empty } from "./liveRows.js"
export {
  type MetadataColumn,
  metadataFields,
  type MetadataNames,
  named as metadataColumnsOf
} from "./metadataColumns.js"
export { pruningFilter, type TableScan, tasks } from "./plan.js"
export { resultKey } from "./resultKey.js"
export { fitsOneWave, inWaves, type OpenWave, takeRows } from "./waves.js"

type Tasks = ReadonlyArray<Task>

export const plan = <R>(scan: TableScan<R>): Effect.Effect<Tasks, QueryError, R> =>
  Effect.map(planFiles(scan), (planned) => planned.tasks)

const hidden = <R>({ identifier }: Table<R>, what: string): Forbidden =>
  new Forbidden({
    reason: `${Identifier.format(identifier)} has a row filter or masks for this caller, which ${what} would get around`
  })

/** The plan with its figures, to show to the caller. */
export const explain = <R>(scan: TableScan<R>): Effect.Effect<Plan, QueryError, R> =>
  scan.table.restrictions ? hidden(scan.table, "the figures of EXPLAIN") : planFiles(scan)

const refuseMetadata = <R>({ access = "query", metadataColumns, table }: TableScan<R>): QueryError | undefined => {
  const [column] = access === "query" ? named(metadataColumns) : []
  if (column !== undefined && table.restrictions) return hidden(table, column.name)
  const feature = "the sequence numbers of rows, in a table whose catalog plans its scans"
  return table.planner && metadataColumns?.lastUpdated !== undefined ? new Unsupported({ feature }) : undefined
}

const rowsOf = Effect.fnUntraced(function* <R>(
  context: Context,
  using: Reader,
  scan: TableScan<R>,
  planned: Tasks
): Effect.fn.Return<string, QueryError, R> {
  const { columns, metadataColumns, rowLimit, table } = scan
  const refusal = refuseMetadata(scan)
  if (refusal !== undefined) return yield* refusal
  const { schema, snapshot } = yield* TableMetadata.select(table.metadata, scan.at)
  const filter = yield* Expression.bind(yield* pruningFilter(scan), schema)
  yield* checkEstimate(using.budget, scan, planned)
  noteErasure(using.caches, table.metadata)

  const restrictions = restrictionsOf(scan)
  const rows = yield* liveRows(using, table, planned, {
    schema,
    columns: restrictions && columns ? [...columns, ...columnsOf(filter, schema)] : columns,
    metadataColumns,
    filter,
    rowLimit: restrictions ? undefined : rowLimit,
    isRewritten: scan.access === "raw"
  })
  if (restrictions === undefined) return rows
  const salt = scan.salt ?? saltOf(context)
  const extra = named(metadataColumns)
  return yield* restrict(using, { rows, schema, snapshot, columns, extra, filter, masks: restrictions.masks, salt })
})

const openWith = <R>(
  context: Context,
  using: Reader,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R> =>
  Telemetry.step("fetch", {
    "iceberg.subject": Identifier.format(scan.table.identifier),
    "iceberg.files": planned.length
  })(rowsOf(context, using, scan, planned))

/** A query over these tasks that can be run for as long as the sandbox lasts. */
export const open = <R>(context: Context, scan: TableScan<R>, planned: Tasks): Effect.Effect<string, QueryError, R> =>
  Effect.suspend(() => openWith(context, reader(context), scan, planned))

/** A query over these tasks that can be run until the scope closes, which frees its files. */
export const openScoped = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.flatMap(scopedReader(context), (using) => openWith(context, using, scan, planned))

/** As `openScoped`, with a budget of its own: for work whose purpose is to pass over a whole table, however large. */
export const openBatch = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.flatMap(scopedReader(context, Budget.make(context.engine.limits.fetchBytes)), (using) =>
    openWith(context, using, scan, planned)
  )

/** Plans and opens in one go. With a row limit, only the first files, unless their manifests promised too much. */
export const read = Effect.fnUntraced(function* <R>(
  context: Context,
  scan: TableScan<R>
): Effect.fn.Return<{ readonly sql: string; readonly tasks: Tasks }, QueryError, R> {
  const { rowLimit, table } = scan
  const opening = (planned: Tasks) => Effect.map(open(context, scan, planned), (sql) => ({ sql, tasks: planned }))
  if (rowLimit === undefined || restrictionsOf(scan)) return yield* opening(yield* plan(scan))

  const first = yield* opening(yield* firstTasks(scan, rowLimit))
  if (sum(first.tasks, promisedRows) < rowLimit) return first
  const counts = yield* liveCounts(reader(context), table, first.tasks)
  return sum([...counts.values()], (count) => count) >= rowLimit ? first : yield* opening(yield* plan(scan))
})

/** The tasks a few at a time, as they are planned. */
export const waves = <R>(
  context: Context,
  scan: TableScan<R>,
  firstFiles: number
): Stream.Stream<Tasks, QueryError, R> => inWaves(tasks(scan), firstFiles, context.engine.limits)

/**
 * Opens the files a few at a time. Tasks that are `planned` already will all be read, so they are held to the budget as a
 * whole, and fetched a wave ahead.
 */
export const openWaves = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks | undefined
): Stream.Stream<OpenWave, QueryError, R> => {
  if (planned === undefined) {
    return Stream.flatMap(waves(context, scan, 1), (wave) =>
      Stream.scoped(Effect.map(openScoped(context, scan, wave), (sql) => ({ tasks: wave, sql })))
    )
  }
  const checked = Stream.fromIterableEffect(Effect.as(checkEstimate(budgetOf(context), scan, planned), planned))
  return openInTurn(
    inWaves(checked, 16, context.engine.limits),
    (wave) => openScoped(context, scan, wave),
    // Deletes and restrictions take statements of their own, which would end the result that is being read.
    (wave) => restrictionsOf(scan) === undefined && wave.every(({ deletes }) => deletes.length === 0)
  )
}

/** A query for the `(file_path, pos)` of the rows that position deletes and deletion vectors remove from these files. */
export const deletedPositions = <R>(
  context: Context,
  table: Table<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  scopedReader(context).pipe(
    Effect.flatMap((using) => PositionDeletes.load(using, table, planned)),
    Effect.map((name) =>
      name === undefined
        ? "SELECT '' AS file_path, 0 AS pos WHERE false"
        : `SELECT ${metadataSql("file", planned)} AS file_path, 32 * word + place AS pos
           FROM ${name} AS data, range(32) AS places(place) WHERE (bits >> place) & 1 = 1`
    )
  )

/** A deletion vector as it is stored, to add positions to. */
export const storedVector = <R>(
  context: Context,
  table: Table<R>,
  vector: DataFile
): Effect.Effect<DeletionVector.Stored, QueryError, R> =>
  Effect.flatMap(PositionDeletes.readBlob(reader(context), table, vector), (blob) => DeletionVector.open(blob))

/** How many rows each file has left after its deletes, hidden ones included. */
export const rowCounts = <R>(
  context: Context,
  table: Table<R>,
  planned: Tasks
): Effect.Effect<ReadonlyMap<Task, number>, QueryError, R> =>
  Effect.scoped(Effect.flatMap(scopedReader(context), (using) => liveCounts(using, table, planned)))

/** The files of which the caller sees every row, and every row matches the scan's filter, each with its count of rows. */
export const wholeFiles = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<ReadonlyMap<Task, number>, QueryError, R> =>
  Effect.gen(function* () {
    const { schema } = yield* TableMetadata.select(scan.table.metadata, scan.at)
    const own = yield* Expression.bind(scan.filter ?? Expression.alwaysTrue, schema)
    const masks = scan.table.restrictions?.masks
    const meetsMask = [...Expression.fieldIds(own)].some((id) =>
      TableSchema.pathTo(schema, id)?.some((field) => masks?.has(field.id))
    )
    if (meetsMask) return new Map()
    const filter = yield* Expression.bind(yield* pruningFilter(scan), schema)
    return yield* covered(reader(context), scan.table, planned, { filter, schema })
  })

/** The row filter as a condition over raw columns under the current schema's names, if the table has one. */
export const rowFilterSql = <R>({
  metadata,
  restrictions
}: Table<R>): Either.Either<string | undefined, QueryError> => {
  if (restrictions === undefined || restrictions.rowFilter.kind === "true") return Either.right(undefined)
  const schema = TableMetadata.currentSchema(metadata)
  return Either.map(boundRowFilter(restrictions, schema), (filter) => conditionOf(filter, schema))
}

/** A relation that has the current schema's columns, with the table's masks on them. Any other column passes through. */
export const masked = <R>(context: Context, { metadata, restrictions }: Table<R>, rows: string): string => {
  if (restrictions === undefined) return rows
  const masks = { byId: restrictions.masks, salt: saltOf(context) }
  const replaced = TableMetadata.currentSchema(metadata)
    .fields.filter((field) => isMasked(field, masks.byId))
    .map((field) => `${maskedSql(field, `raw.${quoteName(field.name)}`, masks)} AS ${quoteName(field.name)}`)
  return replaced.length === 0 ? rows : `SELECT * REPLACE (${replaced.join(", ")}) FROM (${rows}) AS raw`
}
