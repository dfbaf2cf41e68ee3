/** A query's way to DuckDB: its names are bound, it is planned over stubs, and its relations are opened. */
import * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import { traverse } from "@effect-iceberg/core/private/traverse"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import { alwaysFalse } from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import type { TypedColumn } from "../driver/Driver.js"
import { forEachRun, stage } from "../driver/staging.js"
import * as Changes from "../table/changes.js"
import * as TableScan from "../table/TableScan.js"
import * as Binding from "./Binding.js"
import type { Compiler, Context, Query } from "./Context.js"
import { tableChanges } from "./functions.js"
import * as ParsedQuery from "./ParsedQuery.js"
import * as Pushdown from "./Pushdown.js"
import type { Traits } from "./references.js"
import { type MetadataRows, type Relation, render, type TableRows, type Target } from "./Relation.js"
import * as Stubs from "./Stubs.js"
import { readOf, type TargetRead } from "./target.js"

export type { Context, Query } from "./Context.js"
export type { Equality, TargetRead } from "./target.js"

export interface Analysis<R> {
  readonly binding: Binding.Binding<R>
  readonly pushdown: Pushdown.Pushdown<Relation<R>>
}

type Querying<A, R> = Effect.Effect<A, QueryError, R>

type Names = Pick<Binding.Options<never>, "locals" | "place" | "target">

const bind = <R>(
  context: Context<R>,
  query: Query,
  { locals, place, target }: Names
): Querying<Binding.Binding<R>, R> =>
  Binding.bind(context, query, {
    locals,
    place,
    target,
    prepare: (inner, where) => prepareIn(context, inner, { place: where })
  })

/** No data file is read, but for the subqueries of `AT` clauses. */
export const analyze = <R>(context: Context<R>, query: Query, names: Names = {}): Querying<Analysis<R>, R> =>
  Effect.flatMap(bind(context, query, names), (binding) =>
    Effect.map(Pushdown.of(context, binding, query.parameters), (pushdown) => ({ binding, pushdown }))
  )

export const scanOf = <R>({ pushdown }: Analysis<R>, relation: TableRows<R>): TableScan.TableScan<R> => {
  const { at, metadataColumns, table } = relation
  const { columns, filter } = pushdown.requests.get(relation) ?? {}
  const { isFiltered, limit, offset = 0 } = pushdown.pipeline ?? {}
  return {
    table,
    at,
    columns,
    filter,
    metadataColumns,
    rowLimit: limit === undefined || isFiltered ? undefined : limit + offset
  }
}

const stageMetadata = <R>(
  context: Context<R>,
  { at, metadataTable, schema, table }: MetadataRows<R>
): Querying<string, R> =>
  Effect.gen(function* () {
    const staged = yield* stage(context, schema.fields)
    const limits = { ...context.engine.limits, isolation: context.sandbox.isolation() }
    yield* forEachRun({ limits }, schema.fields, MetadataTable.rows(table, metadataTable, at), staged.add)
    return `FROM ${staged.table}`
  })

/** SQL for a relation's rows, and the scan tasks behind it. */
export interface Opened<R> {
  readonly relation: Relation<R>
  readonly sql: string
  /** Absent where the rows do not come straight from files. */
  readonly tasks: ReadonlyArray<Task> | undefined
}

const openOne = <R>(context: Context<R>, analysis: Analysis<R>, relation: Relation<R>): Querying<Opened<R>, R> => {
  switch (relation.kind) {
    case "table":
      return analysis.pushdown.requests.has(relation)
        ? Effect.map(TableScan.read(context, scanOf(analysis, relation)), ({ sql, tasks }) => ({
            relation,
            sql,
            tasks
          }))
        : Effect.succeed({ relation, sql: TableScan.empty(relation.schema, relation.metadataColumns), tasks: [] })
    case "metadata":
      return Effect.map(stageMetadata(context, relation), (sql) => ({ relation, sql, tasks: undefined }))
    case "changes": {
      const { after, table, to } = relation
      const { columns, filter } = analysis.pushdown.requests.get(relation) ?? { columns: [], filter: alwaysFalse }
      return Effect.map(Changes.read(context, { table, after, to, columns, filter }), (sql) => ({
        relation,
        sql,
        tasks: undefined
      }))
    }
    case "target":
      return Effect.succeed({ relation, sql: `FROM ${relation.name}`, tasks: undefined })
  }
}

/** Fetches what the query needs of each relation. It lasts as long as the sandbox. */
export const open = <R>(context: Context<R>, analysis: Analysis<R>): Querying<ReadonlyArray<Opened<R>>, R> =>
  traverse([...analysis.binding.stubs.keys()], (relation) => openOne(context, analysis, relation), 8)

/** Puts each relation into a temporary view, and gives the query over those. */
export const overViews = <R>(
  { sandbox }: Compiler,
  { binding }: Analysis<R>,
  opened: ReadonlyArray<Opened<R>>
): Effect.Effect<string, QueryError> => {
  const names = new Map(opened.map(({ relation }) => [relation, sandbox.uniqueName("scan")]))
  const views = opened.map(({ relation, sql }) => `CREATE TEMP VIEW ${names.get(relation)} AS ${sql}`)
  const query = render(binding.segments, (relation) => names.get(relation) ?? "")
  return views.length === 0 ? Effect.succeed(query) : Effect.as(sandbox.run(views.join(";\n")), query)
}

const prepareIn = <R>(context: Context<R>, query: Query, names: Names): Querying<string, R> =>
  Effect.gen(function* () {
    const analysis = yield* analyze(context, query, names)
    return yield* overViews(context, analysis, yield* open(context, analysis))
  })

/** Gives SQL that runs in the context's sandbox for as long as that lasts, with the same parameters. */
export const prepare = <R>(context: Context<R>, query: Query, locals?: ReadonlyArray<string>): Querying<string, R> =>
  prepareIn(context, query, { locals })

export const describe = <R>(context: Context<R>, query: Query): Querying<ReadonlyArray<TypedColumn>, R> =>
  Effect.flatMap(bind(context, query, {}), ({ hasOpenPivot, segments }) =>
    hasOpenPivot
      ? new InvalidStatement({ reason: "This PIVOT's columns depend on the data: list its values with IN" })
      : Stubs.describe(context, segments, query.parameters)
  )

/** Binds the whole query of a row change, in which the target goes by a name of its own. Nothing is fetched. */
export const targetRead = <R>(
  context: Context<R>,
  query: Query,
  options: { readonly target: Omit<Target, "kind">; readonly locals?: ReadonlyArray<string> | undefined }
): Querying<TargetRead, R> => {
  const { locals = [] } = options
  const target: Target = { ...options.target, kind: "target" }
  return Effect.flatMap(bind(context, query, { locals, target }), (binding) =>
    readOf(context, binding, query.parameters, target, locals)
  )
}

/** What the syntax of a query shows: the tables that it names, each by its parts, and its traits. */
export const inspect = (
  compiler: Compiler,
  text: string
): Effect.Effect<Traits & { readonly tables: ReadonlyArray<ReadonlyArray<string>> }, QueryError> =>
  Effect.map(ParsedQuery.of(compiler, text), ({ segments, traits }) => ({
    ...traits,
    tables: segments
      .filter((segment) => typeof segment === "object")
      .map((named) => (named.kind === "table" ? named.parts : [tableChanges]))
  }))
