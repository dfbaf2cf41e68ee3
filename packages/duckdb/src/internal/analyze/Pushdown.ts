/** Learns which columns and rows a query needs, by letting DuckDB plan it over empty tables that stand in for ours. */
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Expression from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { hash } from "node:crypto"
import type { Site } from "../Engine.js"
import { chunkRows, type TypedColumn, usualOptimizers } from "../driver/Driver.js"
import type { EngineError } from "../driver/errors.js"
import { constantSql } from "../driver/parameters.js"
import { quoteName, quoteText, typeSql } from "../sql/types.js"
import { type Binding, render } from "./Binding.js"
import { parsePlan } from "./constants.js"
import * as Filters from "./filters.js"
import * as Lookup from "./Lookup.js"
import * as Node from "./Node.js"
import * as Outline from "./Outline.js"
import { columnsOf, type Source } from "./Source.js"

export interface Need {
  readonly filter: Expression.Expression
  /** All, if absent. */
  readonly columns: ReadonlyArray<string> | undefined
}

/** A query that maps and filters the rows of one table, and so can run on one part of it after another. */
export interface Plain {
  readonly limit: number | undefined
  readonly offset: number
  readonly isFiltered: boolean
}

export interface Pushdown {
  /** A source that is missing here is never read. */
  readonly needs: ReadonlyMap<Source, Need>
  readonly plain: Plain | undefined
  /** Whether its result is sure to fit one batch. */
  readonly isShort: boolean
}

/** Only those that move filters and drop columns stay on. Others would learn that the stand-ins are empty. */
const planningOptimizers = `SET disabled_optimizers = '${`in_clause join_order statistics_propagation
  common_subexpressions common_aggregate column_lifetime row_group_pruner top_n top_n_window_elimination
  build_side_probe_side compressed_materialization duplicate_groups reorder_filter sampling_pushdown
  join_filter_pushdown aggregate_function_rewriter late_materialization common_subplan join_elimination
  window_self_join projection_pullup window_rewriter partitioned_execution partial_aggregate_pushdown remote_pushdown
  grouping_sets type_pushdown scalar_fn_pushdown distinct_aggregate_rewrite aggregate_reuse projection_placement
  redundant_order_keys`.replace(/\s+/g, ",")}'`

/** With a CTE, DuckDB's serializer trips over types that the optimizers left stale. This keeps them fresh. */
const checking = "SET debug_verify_column_bindings"

/** An empty table. Its name follows from its columns, so that the same query gives the same text. */
interface StandIn {
  readonly name: string
  readonly creation: string
}

const standInOf = (source: Pick<Source, "schema" | "extras">, index: number): StandIn => {
  const columns = columnsOf(source)
    .map(({ name, type }) => `${quoteName(name)} ${typeSql(type)}`)
    .join(", ")
  const name = `empty_${hash("sha256", columns).slice(0, 16)}_${index}`
  return { name, creation: `CREATE TEMP TABLE IF NOT EXISTS ${name} (${columns});` }
}

const standInsOf = ({ sources }: Binding): ReadonlyMap<Source, StandIn> =>
  new Map(sources.map((source, index) => [source, standInOf(source, index)]))

const nameIn =
  (standIns: ReadonlyMap<Source, StandIn>) =>
  (source: Source): string =>
    (standIns.get(source) ?? source).name

/** The plan's root, or `undefined` where DuckDB gives none. */
const planOf = Effect.fnUntraced(function* (
  { engine, sandbox }: Site,
  standIns: Iterable<StandIn>,
  query: string,
  readsClock: boolean
) {
  const key = `${sandbox.timezone}\n${query}`
  const cached = engine.plans.get(key)
  if (cached !== undefined) return cached

  const json = yield* sandbox.ask(`${Array.from(standIns, ({ creation }) => creation).join("")}
    ${planningOptimizers}; ${checking} = true;
    SELECT json_serialize_plan(${quoteText(query)}, optimize := true, skip_null := true, skip_empty := true);
    ${usualOptimizers}; ${checking} = false`)
  const [plan] = Node.children(parsePlan(json), "plans")
  if (plan !== undefined && !readsClock) engine.plans.set(key, plan, { size: 2 * (key.length + json.length) })
  return plan
})

const withConstants = (
  binding: Pick<Binding, "pieces">,
  parameters: ReadonlyArray<Parameter>,
  nameOf?: (source: Source) => string
): Effect.Effect<string, EngineError> =>
  Outline.attempt(() =>
    render(binding, nameOf, (position) => {
      const parameter = parameters[position - 1]
      return parameter === undefined ? `$${position}` : constantSql(parameter)
    })
  )

/** A column of a scan, or a field that DuckDB takes straight from within one. */
const fieldOf = (
  fields: ReadonlyArray<Type.Field>,
  column: Node.Node | undefined,
  isWithin = false
): Type.Field | undefined => {
  const field = column && fields[Node.number(column, "index") ?? -1]
  if (column === undefined || field === undefined) return undefined
  const [inner, other] = Node.children(column, "child_indexes")
  if (inner === undefined || (!isWithin && column["index_type"] !== "PUSHDOWN_EXTRACT")) return field
  return field.type.kind === "struct" && other === undefined ? fieldOf(field.type.fields, inner, true) : undefined
}

interface Read extends Filters.Translation {
  readonly columns: ReadonlyArray<string>
}

const readOf = (get: Node.Node, parent: Node.Node | undefined, schema: TableSchema, isUtc: boolean): Read => {
  const columns = Node.children(get, "column_indexes")
  const scopeOf = (positions: ReadonlyArray<unknown>): Filters.Scope => ({
    field: (index) => fieldOf(schema.fields, columns[Number(positions[index])]),
    isUtc
  })
  const projected = Node.items(get, "projection_ids")
  const output = scopeOf(projected.length > 0 ? projected : [...columns.keys()])
  const pushed = Node.child(get, "table_filters")
  const above = parent?.["type"] === "LOGICAL_FILTER" ? Node.children(parent, "expressions") : []

  const parts = [
    ...Node.children(pushed, "filters").map((entry) =>
      Filters.fromTableFilter(Node.child(entry, "value"), scopeOf([entry["key"] ?? 0]))
    ),
    ...Node.children(pushed, "multi_column_filters").map((entry) =>
      Filters.fromExpression(Node.child(entry, "expr"), scopeOf(Node.items(entry, "column_indexes")))
    ),
    ...above.map((expression) => Filters.fromExpression(expression, output))
  ]
  return {
    ...Filters.all(
      parts.map((part) => (Either.isRight(Expression.bind(part.filter, schema)) ? part : Filters.unknown))
    ),
    columns: columns.flatMap((column) => schema.fields[Node.number(column, "index") ?? -1]?.name ?? [])
  }
}

const readsOf = (
  node: Node.Node,
  table: string,
  schema: TableSchema,
  isUtc: boolean,
  parent?: Node.Node
): ReadonlyArray<Read> =>
  node["type"] === "LOGICAL_GET" && Node.child(node, "function_data")["table"] === table
    ? [readOf(node, parent, schema, isUtc)]
    : Node.children(node).flatMap((child) => readsOf(child, table, schema, isUtc, node))

const countOf = (bound: Node.Node): number | undefined =>
  bound["type"] === "CONSTANT_VALUE" ? (Node.number(bound, "constant_integer") ?? 0) : undefined

const plainOf = (node: Node.Node): Plain | undefined => {
  if (node["type"] === "LOGICAL_GET") {
    const pushed = Node.child(node, "table_filters")
    const isFiltered = Node.items(pushed, "filters").length + Node.items(pushed, "multi_column_filters").length > 0
    return Node.children(node).length > 0 ? undefined : { limit: undefined, offset: 0, isFiltered }
  }
  const [child, other] = Node.children(node)
  const below = child && other === undefined ? plainOf(child) : undefined
  if (below === undefined || node["type"] === "LOGICAL_PROJECTION") return below
  if (below.limit !== undefined) return undefined
  if (node["type"] === "LOGICAL_FILTER") return { ...below, isFiltered: true }

  const [limit, offset] = [countOf(Node.child(node, "limit_val")), Node.child(node, "offset_val")]
  const skipped = offset["type"] === "UNSET" ? 0 : countOf(offset)
  const isLimit = node["type"] === "LOGICAL_LIMIT" && limit !== undefined && skipped !== undefined
  return isLimit ? { ...below, limit, offset: skipped } : undefined
}

const isShort = (node: Node.Node): boolean => {
  switch (node["type"]) {
    case "LOGICAL_PROJECTION":
    case "LOGICAL_FILTER":
    case "LOGICAL_ORDER_BY":
      return Node.children(node).some(isShort)
    case "LOGICAL_LIMIT":
      return (countOf(Node.child(node, "limit_val")) ?? Infinity) <= chunkRows
    default:
      return node["type"] === "LOGICAL_AGGREGATE_AND_GROUP_BY" && Node.items(node, "groups").length === 0
  }
}

/** The columns of the query's result. No file is read. */
export const describe = (
  { sandbox }: Site,
  binding: Binding,
  parameters: ReadonlyArray<Parameter>
): Effect.Effect<ReadonlyArray<TypedColumn>, EngineError> => {
  const standIns = standInsOf(binding)
  return Effect.zipRight(
    Effect.forEach(standIns.values(), ({ creation }) => sandbox.run(creation)),
    sandbox.describe(render(binding, nameIn(standIns)), parameters)
  )
}

const ofLookup = (
  { lookup, sources: [source] }: Binding,
  parameters: ReadonlyArray<Parameter>
): Pushdown | undefined => {
  const needs = lookup && source && Lookup.needsOf(lookup, source.schema, parameters)
  if (source === undefined || needs === undefined) return undefined
  const { columns, filter, limit } = needs
  return {
    needs: new Map([[source, { columns, filter }]]),
    isShort: (limit ?? Infinity) <= chunkRows,
    plain: { limit, offset: 0, isFiltered: lookup?.where !== undefined }
  }
}

export const analyze = (
  site: Site,
  binding: Binding,
  parameters: ReadonlyArray<Parameter>
): Effect.Effect<Pushdown, EngineError> =>
  Effect.gen(function* () {
    const { hasOpenPivot, sources } = binding
    const everything = { filter: Expression.alwaysTrue, columns: undefined }
    const blind = { needs: new Map(sources.map((source) => [source, everything])), plain: undefined, isShort: false }
    if (sources.length === 0 || hasOpenPivot) return blind
    const known = yield* Outline.attempt(() => ofLookup(binding, parameters))
    if (known !== undefined) return known

    const standIns = standInsOf(binding)
    const query = yield* withConstants(binding, parameters, nameIn(standIns))
    const plan = yield* planOf(site, standIns.values(), query, binding.readsClock)
    // A query that is wrong fails here, before any file is fetched.
    if (plan === undefined) return yield* Effect.as(describe(site, binding, parameters), blind)

    const needs = new Map<Source, Need>()
    for (const [source, { name }] of standIns) {
      const reads = readsOf(plan, name, source.schema, site.sandbox.timezone === "UTC")
      const columns = Arr.dedupe(reads.flatMap((read) => read.columns))
      if (reads.length > 0) needs.set(source, { filter: Filters.any(reads).filter, columns })
    }
    return { needs, plain: needs.size === 1 ? plainOf(plan) : undefined, isShort: isShort(plan) }
  })

export interface Condition {
  readonly schema: TableSchema
  readonly alias: string
  /** SQL without a subquery. */
  readonly where: string
  readonly parameters: ReadonlyArray<Parameter>
}

/** The filter for a condition on one table. Fails if the condition names anything else. */
export const filterOf = (
  site: Site,
  { alias, parameters, schema, where }: Condition
): Effect.Effect<Filters.Translation, EngineError> =>
  Effect.gen(function* () {
    const standIn = standInOf({ schema, extras: {} }, 0)
    const outline = yield* Outline.of(site, `SELECT 1 FROM target AS ${quoteName(alias)} WHERE ${where}`)
    if (outline.readsClock) yield* site.sandbox.stopClock
    const pieces = outline.pieces.map((piece) => (typeof piece === "object" ? standIn.name : piece))

    const plan = yield* planOf(site, [standIn], yield* withConstants({ pieces }, parameters), outline.readsClock)
    if (plan === undefined)
      return yield* Effect.as(site.sandbox.describe(render({ pieces }), parameters), Filters.unknown)
    const [read] = readsOf(plan, standIn.name, schema, site.sandbox.timezone === "UTC")
    if (read === undefined) return { filter: Expression.alwaysFalse, exact: true }

    const [below] = Node.children(plan)
    const [scan] = below?.["type"] === "LOGICAL_FILTER" ? Node.children(below) : [below]
    return { filter: read.filter, exact: read.exact && scan?.["type"] === "LOGICAL_GET" }
  })
