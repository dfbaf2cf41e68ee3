/** A query's way: its names are bound, its scans planned, their files fetched, and DuckDB runs it. */
import type { Batch } from "@effect-iceberg/core/Batch"
import type { Result } from "@effect-iceberg/core/QueryEngine"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Scan from "@effect-iceberg/core/Scan"
import type { Session } from "@effect-iceberg/core/Session"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Table } from "@effect-iceberg/core/Table"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Rows } from "../driver/Sandbox.js"
import type { TypedColumn } from "../driver/Driver.js"
import * as Relation from "../table/Relation.js"
import { mebibyte } from "../write/settings.js"
import { sum } from "../write/Workspace.js"
import * as Binding from "./Binding.js"
import * as Budget from "../table/budget.js"
import * as Pushdown from "./Pushdown.js"
import type { Source } from "./Source.js"
import type { At } from "./spelling.js"
import * as Waves from "../table/waves.js"

export type Context = Binding.Context

export interface Query {
  readonly text: string
  readonly parameters: ReadonlyArray<Parameter>
}

export interface Analysis extends Pushdown.Pushdown {
  readonly binding: Binding.Binding
}

type Querying<A, R = never> = Effect.Effect<A, QueryError, Session | R>

interface Planned extends Budget.Planned<Session> {
  readonly source: Source
}

const concurrency = 8

const selectorOf = (
  context: Context,
  { parameters }: Query,
  table: Table,
  { expression, unit }: At
): Querying<Selector> =>
  Effect.gen(function* () {
    const text = `SELECT ${unit === "VERSION" ? `(${expression}\n)` : `epoch_ms(CAST((${expression}\n) AS TIMESTAMPTZ))`} AS value LIMIT 1`
    const [row] = yield* context.sandbox.rows(yield* prepare(context, { text, parameters }), parameters)
    const value = row?.["value"]
    if (typeof value === "bigint" || (typeof value === "number" && Number.isSafeInteger(value))) {
      return unit === "VERSION" ? { snapshotId: BigInt(value) } : { timestampMs: Number(value) }
    }
    if (typeof value === "string") {
      return /^-?\d+$/.test(value) && !table.metadata.refs.has(value) ? { snapshotId: BigInt(value) } : { ref: value }
    }
    const wanted = unit === "VERSION" ? "a snapshot's id, a branch or a tag" : "a point in time"
    return yield* new InvalidStatement({ reason: `AT (${unit} => ...) takes ${wanted}` })
  })

const bind = (context: Context, query: Query, locals: ReadonlyArray<string> = []): Querying<Binding.Binding> =>
  Binding.bind(context, query.text, { locals, select: (table, at) => selectorOf(context, query, table, at) })

export const analyze = (context: Context, query: Query, locals?: ReadonlyArray<string>): Querying<Analysis> =>
  Effect.flatMap(bind(context, query, locals), (binding) =>
    Effect.map(Pushdown.analyze(context, binding, query.parameters), (pushdown) => ({ ...pushdown, binding }))
  )

/** How many rows settle the query, if any rows will do. */
const rowLimitOf = ({ plain }: Analysis): number | undefined =>
  plain?.limit === undefined || plain.isFiltered ? undefined : plain.limit + plain.offset

const leastRows = ({ deletes, file }: Scan.Task): number =>
  deletes.some(({ content }) => content === "equality-deletes")
    ? 0
    : Math.max(0, file.recordCount - sum(deletes, ({ recordCount }) => recordCount))

const firstTasks = (table: Table, options: Scan.Options, rowLimit: number): Querying<ReadonlyArray<Scan.Task>> =>
  Effect.suspend(() => {
    let rows = 0
    const enough = Stream.takeUntil(Scan.tasks(table, options), (task) => (rows += leastRows(task)) >= rowLimit)
    return Effect.map(Stream.runCollect(enough), Chunk.toReadonlyArray)
  })

const plan = (context: Context, analysis: Analysis): Querying<ReadonlyArray<Planned>> =>
  Effect.forEach(
    analysis.needs,
    ([source, need]) => {
      const { at, table } = source
      const options = { ...need, at }
      const rowLimit = rowLimitOf(analysis)
      const tasks =
        rowLimit === undefined
          ? Effect.map(Scan.plan(table, options), (all) => all.tasks)
          : firstTasks(table, options, rowLimit)
      return Effect.map(tasks, (found) => ({ source, table, options, tasks: found }))
    },
    analysis.needs.size > 1 ? { concurrency } : undefined
  ).pipe(Effect.tap((plans) => Budget.check(context.engine.limits, plans)))

type Relations = ReadonlyArray<readonly [Source, string]>

/** SQL for the rows of each source. */
const fetchAll = (context: Context, analysis: Analysis, plans: ReadonlyArray<Planned>): Querying<Relations> =>
  Effect.forEach(
    analysis.binding.sources,
    (source) => {
      const planned = plans.find((one) => one.source === source)
      const options = { ...source, ...planned?.options, rowLimit: rowLimitOf(analysis) }
      const relation = planned
        ? Relation.lasting(context, source.table, planned.tasks, options)
        : Effect.succeed(Relation.empty(source))
      return Effect.map(relation, (sql) => [source, sql] as const)
    },
    analysis.binding.sources.length > 1 ? { concurrency } : undefined
  )

/** The statements that put each source's rows under its name. */
const viewsOf = (relations: Relations): string =>
  relations.map(([{ name }, relation]) => `CREATE OR REPLACE TEMP VIEW ${name} AS ${relation};`).join("\n")

/** Gives SQL that runs in the context's sandbox for as long as that lasts, with the same parameters. */
export const prepare = (context: Context, query: Query, locals?: ReadonlyArray<string>): Querying<string> =>
  Effect.gen(function* () {
    const analysis = yield* analyze(context, query, locals)
    const views = viewsOf(yield* fetchAll(context, analysis, yield* plan(context, analysis)))
    if (views !== "") yield* context.sandbox.run(views)
    return Binding.render(analysis.binding)
  })

export const describe = (context: Context, query: Query): Querying<ReadonlyArray<TypedColumn>> =>
  Effect.flatMap(bind(context, query), (binding) =>
    binding.hasOpenPivot
      ? new InvalidStatement({ reason: "This PIVOT's columns depend on the data: list its values with IN" })
      : Pushdown.describe(context, binding, query.parameters)
  )

/** Past this length, a relation is not worth repeating for each mention. */
const maxInlineLength = 1_000_000

/** A view is bound once more than a subquery, but keeps its text out of the names of columns. */
const sqlOf = (relations: Relations, { binding }: Analysis): string => {
  const texts = new Map(relations)
  const length = sum(binding.pieces, (piece) => (typeof piece === "object" ? (texts.get(piece)?.length ?? 0) : 0))
  return binding.namesSubquery || length > maxInlineLength
    ? `${viewsOf(relations)} ${Binding.render(binding)}`
    : Binding.render(binding, (source) => `(${texts.get(source)})`)
}

/** Few rows can still be wide, so their bytes count too. */
const areSmall = (tasks: ReadonlyArray<Scan.Task>): boolean =>
  sum(tasks, ({ file }) => file.recordCount) <= 100_000 && sum(tasks, ({ file }) => file.sizeInBytes) <= 4 * mebibyte

const start = (
  { sandbox }: Context,
  relations: Relations,
  analysis: Analysis,
  { parameters }: Query,
  tasks: ReadonlyArray<Scan.Task>
): Querying<Rows, Scope> => {
  const isSmall = analysis.isShort || (analysis.plain !== undefined && areSmall(tasks))
  return Telemetry.step("execute")(sandbox.stream(sqlOf(relations, analysis), parameters, isSmall))
}

const runInWaves = (
  context: Context,
  query: Query,
  analysis: Analysis,
  planned: Omit<Planned, "tasks">,
  waves: Stream.Stream<ReadonlyArray<Scan.Task>, QueryError, Session>
): Querying<Result> =>
  Effect.gen(function* () {
    const { options, source, table } = planned
    const empty = yield* fetchAll(context, analysis, [])
    const { columns } = yield* Effect.scoped(start(context, empty, analysis, query, []))
    const rowsOf = (tasks: ReadonlyArray<Scan.Task>): Stream.Stream<Batch, QueryError, Session> =>
      Relation.ofTasks(context, table, tasks, { ...source, ...options }).pipe(
        Effect.flatMap((relation) => start(context, [[source, relation]], analysis, query, tasks)),
        Effect.map(({ batches }) => batches),
        Stream.unwrapScoped
      )
    const batches = Stream.flatMap(waves, rowsOf)
    const limit = analysis.plain?.limit
    return { columns, batches: limit === undefined ? batches : Waves.takeRows(batches, limit), write: undefined }
  })

export const run = (context: Context, query: Query): Querying<Result, Scope> =>
  Effect.gen(function* () {
    const analysis = yield* analyze(context, query)
    const { needs, plain } = analysis
    const [only] = needs
    const canSplit = only !== undefined && plain?.offset === 0

    // Nothing says how many files hold enough matches, so they are planned and charged as they come.
    if (canSplit && plain.limit !== undefined && plain.isFiltered) {
      const [source, need] = only
      const planned = { source, table: source.table, options: { ...need, at: source.at } }
      const waves = Waves.inWaves(Scan.tasks(planned.table, planned.options), 1).pipe(
        Stream.mapAccumEffect([], (earlier: ReadonlyArray<Scan.Task>, wave) => {
          const tasks = earlier.concat(wave)
          return Effect.as(Budget.check(context.engine.limits, [{ ...planned, tasks }]), [tasks, wave] as const)
        })
      )
      return yield* runInWaves(context, query, analysis, planned, waves)
    }

    const plans = yield* plan(context, analysis)
    const [first] = plans
    if (canSplit && first !== undefined && !Waves.fitsOneWave(first.tasks)) {
      return yield* runInWaves(context, query, analysis, first, Waves.inWaves(Stream.fromIterable(first.tasks), 16))
    }
    const relations = yield* fetchAll(context, analysis, plans)
    return { ...(yield* start(context, relations, analysis, query, first?.tasks ?? [])), write: undefined }
  })
