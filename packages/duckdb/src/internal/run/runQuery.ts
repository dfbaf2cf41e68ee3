/** Runs a query: at once, or where it only maps and filters one table, over a few files at a time. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { sum } from "@effect-iceberg/core/private/sum"
import type { Result } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Session } from "@effect-iceberg/core/Session"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Query from "../analyze/Query.js"
import { render, type TableRows } from "../analyze/Relation.js"
import { chunkRows } from "../driver/Driver.js"
import { constantSql } from "../driver/parameters.js"
import type { Rows, Sandbox, Shape } from "../driver/Sandbox.js"
import { mebibyte } from "../limits.js"
import * as TableScan from "../table/TableScan.js"
import * as ResultCache from "./ResultCache.js"
import type { Run } from "./Run.js"

type Analysis = Query.Analysis<Session>
type Opened = ReadonlyArray<Query.Opened<Session>>
type Starting<A> = Effect.Effect<A, QueryError, Session | Scope>

/** Stored bytes say little of how wide rows are. So a result that may be long is computed whole only to be collected. */
const shapeOf = ({ options }: Run, { pushdown }: Analysis, opened: Opened): Shape => {
  const { isBoundedByInput, maxRows = Infinity, pipeline } = pushdown
  if (maxRows <= chunkRows) return "small"
  const isPlainScan = pipeline?.isFiltered === false
  const inputs = (size: (task: Task) => number): number =>
    sum(opened, ({ tasks }) => (tasks ? sum(tasks, size) : Infinity))
  const rows = isBoundedByInput ? inputs(({ file }) => file.recordCount) : Infinity
  if (rows > 100_000 || inputs(({ file }) => file.sizeInBytes) > 4 * mebibyte) return isPlainScan ? "steady" : "any"
  return rows <= chunkRows || (options.isCollected && !isPlainScan) ? "small" : "steady"
}

/** Past this length, DuckDB takes longer to parse a value than to bind the query again. */
const maxConstantLength = 2000

/** DuckDB binds a prepared statement over files twice, so values go into the text as quoted constants where they can. */
const parameterSql =
  ({ parameters }: Run, { binding, pushdown }: Analysis) =>
  (position: number): string => {
    const value = pushdown.isPlanned && !binding.traits.needsParameters ? parameters[position - 1] : undefined
    const constant = value === undefined ? undefined : constantSql(value)
    return constant === undefined || constant.length > maxConstantLength ? `$${position}` : constant
  }

/** A view is bound once more than a subquery, but keeps its text out of the names of columns. */
const sqlOf = (run: Run, analysis: Analysis, opened: Opened): Effect.Effect<string, QueryError> => {
  const { segments, traits } = analysis.binding
  const texts = new Map(opened.map(({ relation, sql }) => [relation, sql]))
  const length = sum(segments, (segment) => (typeof segment === "object" ? (texts.get(segment)?.length ?? 0) : 0))
  return traits.namesSubquery || length > run.engine.limits.inlineLength
    ? Query.overViews(run, analysis, opened)
    : Effect.succeed(render(segments, (relation) => `(${texts.get(relation)})`, parameterSql(run, analysis)))
}

/** The sandbox's `answer` for the last result, and its `stream` for one that others follow. */
type Begin = (...query: Parameters<Sandbox["answer"]>) => Starting<Rows>

const start = (run: Run, analysis: Analysis, opened: Opened, how: Begin): Starting<Rows> =>
  Effect.flatMap(sqlOf(run, analysis, opened), (sql) =>
    Telemetry.step("execute")(how(sql, run.parameters, shapeOf(run, analysis, opened)))
  )

const runInWaves = (
  run: Run,
  analysis: Analysis,
  relation: TableRows<Session>,
  waves: Stream.Stream<TableScan.OpenWave, QueryError, Session>
): Starting<Result> =>
  Effect.gen(function* () {
    const empty = { relation, sql: TableScan.empty(relation.schema, relation.metadataColumns), tasks: [] }
    const { columns } = yield* Effect.scoped(start(run, analysis, [empty], run.sandbox.stream))
    const rowsOf = (wave: TableScan.OpenWave): Stream.Stream<Batch, QueryError, Session> =>
      start(run, analysis, [{ ...wave, relation }], run.sandbox.stream).pipe(
        Effect.map(({ batches }) => batches),
        Stream.unwrapScoped
      )
    const batches = Stream.flatMap(waves, rowsOf)
    const limit = analysis.pushdown.pipeline?.limit
    return { columns, batches: limit === undefined ? batches : TableScan.takeRows(batches, limit), write: undefined }
  })

const runAtOnce = (run: Run, analysis: Analysis, opened: Opened): Starting<ResultCache.Computed> =>
  Effect.map(start(run, analysis, opened, run.sandbox.answer), ({ batches, columns }) => ({
    result: { columns, batches, write: undefined },
    opened
  }))

const compute = Effect.fnUntraced(function* (
  run: Run,
  analysis: Analysis
): Effect.fn.Return<ResultCache.Computed, QueryError, Session | Scope> {
  const { pipeline, requests } = analysis.pushdown
  const [relation] = requests.keys()
  const takesFirstRows = pipeline?.limit !== undefined && !pipeline.isFiltered && pipeline.limit <= chunkRows
  if (pipeline?.offset !== 0 || relation?.kind !== "table" || takesFirstRows) {
    return yield* runAtOnce(run, analysis, yield* Query.open(run, analysis))
  }

  const scan = Query.scanOf(analysis, relation)
  // Nothing says how many files hold enough matches for a limit, so they are planned and charged as they come.
  const tasks = pipeline.limit === undefined ? yield* TableScan.plan(scan) : undefined
  if (tasks !== undefined && TableScan.fitsOneWave(tasks, run.engine.limits)) {
    return yield* runAtOnce(run, analysis, [{ relation, sql: yield* TableScan.open(run, scan, tasks), tasks }])
  }
  const waves = TableScan.openWaves(run, scan, tasks)
  return { result: yield* runInWaves(run, analysis, relation, waves), opened: undefined }
})

/** Within a transaction a table may have a state that is never committed, so nothing of it is cached. */
export const runQuery = (run: Run, text: string, isInTransaction: boolean): Starting<Result> => {
  const { engine, parameters, sandbox } = run
  return Effect.flatMap(Query.analyze(run, { text, parameters }), (analysis) =>
    ResultCache.through(
      isInTransaction ? undefined : engine.results,
      { binding: analysis.binding, parameters, timezone: sandbox.timezone },
      compute(run, analysis)
    )
  )
}
