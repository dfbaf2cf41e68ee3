/**
 * The one door to a table's rows. It alone plans, charges the byte budget, fetches files, and applies deletes and
 * restrictions. What comes out is SQL for the sandbox: every column of the schema, NULL where it was not asked for, and
 * then the metadata columns.
 */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Plan, Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Budget from "./byteBudget.js"
import { budgetOf, type Context, type Reader, reader, scopedReader } from "./Context.js"
import { covered, liveCounts } from "./counts.js"
import * as Deletes from "./deletes.js"
import { liveRows } from "./liveRows.js"
import { metadataSql } from "./metadataColumns.js"
import { checkEstimate, planFiles, pruningFilter, type TableScan, tasks } from "./plan.js"
import { inWaves } from "./waves.js"

export type { Context } from "./Context.js"
export { empty } from "./liveRows.js"
export {
  type MetadataColumn,
  metadataFields,
  type MetadataNames,
  named as metadataColumnsOf
} from "./metadataColumns.js"
export { pruningFilter, type TableScan, tasks } from "./plan.js"
export { fitsOneWave, takeRows } from "./waves.js"

type Tasks = ReadonlyArray<Task>

export const plan = <R>(scan: TableScan<R>): Effect.Effect<Tasks, QueryError, R> =>
  Effect.map(planFiles(scan), (planned) => planned.tasks)

/** The plan with its figures, to show to the caller. */
export const explain = <R>(scan: TableScan<R>): Effect.Effect<Plan, QueryError, R> => planFiles(scan)

const openWith = <R>(using: Reader, scan: TableScan<R>, planned: Tasks): Effect.Effect<string, QueryError, R> =>
  Effect.gen(function* () {
    const { columns, metadataColumns, rowLimit, table } = scan
    const { schema } = yield* TableMetadata.select(table.metadata, scan.at)
    const filter = yield* Expression.bind(yield* pruningFilter(scan), schema)
    yield* checkEstimate(using.budget, scan, planned)
    return yield* liveRows(using, table, planned, { schema, columns, metadataColumns, filter, rowLimit })
  }).pipe(
    Telemetry.step("fetch", {
      "iceberg.subject": Identifier.format(scan.table.identifier),
      "iceberg.files": planned.length
    })
  )

/** A query over these tasks that can be run for as long as the sandbox lasts. */
export const open = <R>(context: Context, scan: TableScan<R>, planned: Tasks): Effect.Effect<string, QueryError, R> =>
  Effect.suspend(() => openWith(reader(context), scan, planned))

/** A query over these tasks that can be run until the scope closes, which frees its files. */
export const openScoped = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.flatMap(scopedReader(context), (using) => openWith(using, scan, planned))

/** As `openScoped`, with a budget of its own: for work whose purpose is to pass over a whole table, however large. */
export const openBatch = <R>(
  context: Context,
  scan: TableScan<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.flatMap(scopedReader(context, Budget.make(context.engine.limits.fetchBytes)), (using) =>
    openWith(using, scan, planned)
  )

/** The first files that hold the scan's row limit, or all if their manifests promised more than they have. */
const firstTasks = Effect.fnUntraced(function* <R>(context: Context, scan: TableScan<R>, rowLimit: number) {
  const first: Array<Task> = []
  let promised = 0
  yield* Stream.runForEachWhile(tasks(scan), (task) => {
    first.push(task)
    promised += Math.max(
      0,
      task.deletes.reduce((rows, file) => rows - file.recordCount, task.file.recordCount)
    )
    return Effect.succeed(promised < rowLimit)
  })
  if (promised < rowLimit) return first
  const counts = yield* liveCounts(reader(context), scan.table, first)
  return [...counts.values()].reduce((a, b) => a + b, 0) >= rowLimit ? first : yield* plan(scan)
})

/** Plans and opens in one go. */
export const read = <R>(
  context: Context,
  scan: TableScan<R>
): Effect.Effect<{ readonly sql: string; readonly tasks: Tasks }, QueryError, R> =>
  Effect.flatMap(scan.rowLimit === undefined ? plan(scan) : firstTasks(context, scan, scan.rowLimit), (planned) =>
    Effect.map(open(context, scan, planned), (sql) => ({ sql, tasks: planned }))
  )

/** The tasks a few at a time, for `openScoped`. Those that are `planned` already are held to the budget as a whole. */
export const waves = <R>(
  context: Context,
  scan: TableScan<R>,
  firstFiles: number,
  planned?: Tasks
): Stream.Stream<Tasks, QueryError, R> =>
  inWaves(
    planned === undefined
      ? tasks(scan)
      : Stream.fromIterableEffect(Effect.as(checkEstimate(budgetOf(context), scan, planned), planned)),
    firstFiles
  )

/** A query for the `(file_path, pos)` of the rows that position deletes and deletion vectors remove from these files. */
export const deletedPositions = <R>(
  context: Context,
  table: Table<R>,
  planned: Tasks
): Effect.Effect<string, QueryError, R | Scope> =>
  scopedReader(context).pipe(
    Effect.flatMap((using) => Deletes.positions(using, table, planned)),
    Effect.map((name) =>
      name === undefined
        ? "SELECT '' AS file_path, 0 AS pos WHERE false"
        : `SELECT ${metadataSql("file", planned)} AS file_path, pos FROM ${name} AS data`
    )
  )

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
    const filter = yield* Expression.bind(scan.filter ?? Expression.alwaysTrue, schema)
    return yield* covered(reader(context), scan.table, planned, { filter, schema })
  })
