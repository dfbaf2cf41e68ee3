/** What the query within a row change reads of the table that it changes. */
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import type { EngineError } from "../driver/errors.js"
import { attempt } from "./attempt.js"
import type { Binding } from "./Binding.js"
import type { Compiler } from "./Context.js"
import * as Joins from "./joins.js"
import * as Node from "./Node.js"
import * as Plan from "./Plan.js"
import * as Pushdown from "./Pushdown.js"
import type { Target } from "./Relation.js"
import { fieldOf, tableOf } from "./scans.js"
import * as Stubs from "./Stubs.js"

/** Only the target's rows whose `column` equals some row's `localColumn` count. The latter may be under a cast. */
export interface Equality {
  readonly column: string
  readonly local: string
  readonly localColumn: string
}

export interface TargetRead {
  readonly columns: ReadonlyArray<string>
  /** Matches at least the rows that the query needs. */
  readonly filter: Expression.Expression
  /** Whether the query gives one row for each that matches the filter, and no other. */
  readonly exact: boolean
  readonly equalities: ReadonlyArray<Equality>
  /** Whether DuckDB has yet to check the query, as it can bind an open `PIVOT` only over the data. */
  readonly isUnbound?: boolean
}

/** Whether nothing but projections stand above the one scan and its own filter. */
const isOneScan = (node: Node.Node): boolean => {
  const [child = {}] = Node.children(node)
  if (node["type"] === "LOGICAL_PROJECTION") return isOneScan(child)
  return (node["type"] === "LOGICAL_FILTER" ? child : node)["type"] === "LOGICAL_GET"
}

const equalitiesOf = (
  root: Node.Node,
  { schema }: Target,
  stub: string,
  locals: ReadonlyArray<string>
): ReadonlyArray<Equality> =>
  Joins.find(root).dependencies.flatMap(({ from, to }) => {
    const field = tableOf(to.get) === stub && !to.isCast ? fieldOf(schema.fields, to.column) : undefined
    const isWholeColumn = Node.items(from.column, "child_indexes").length === 0
    const localColumn = Node.items(from.get, "names")[Node.number(from.column, "index") ?? -1]
    const local = tableOf(from.get)
    return field &&
      schema.fields.includes(field) &&
      locals.includes(local) &&
      isWholeColumn &&
      typeof localColumn === "string"
      ? { column: field.name, local, localColumn }
      : []
  })

export const readOf = <R>(
  compiler: Compiler,
  binding: Binding<R>,
  parameters: ReadonlyArray<Parameter>,
  target: Target,
  locals: ReadonlyArray<string>
): Effect.Effect<TargetRead, EngineError> =>
  Effect.gen(function* () {
    const { stubs } = binding
    const query = yield* attempt(() => Pushdown.withValues(binding.segments, stubs, parameters))
    const root = binding.hasOpenPivot ? undefined : yield* Plan.treeOf(compiler, stubs, query)
    if (root === undefined) {
      if (!binding.hasOpenPivot) yield* Stubs.describe(compiler, binding.segments, parameters)
      const columns = target.schema.fields.map(({ name }) => name)
      return { columns, filter: Expression.alwaysTrue, exact: false, equalities: [], isUnbound: binding.hasOpenPivot }
    }

    return yield* attempt(() => {
      const stub = stubs.get(target) ?? ""
      const values = { parameters, isUtc: compiler.sandbox.timezone === "UTC" }
      const { filters } = Pushdown.filtersOf(Plan.fromTree(root, stubs), stubs, values)
      const own = [...filters].filter(([{ table }]) => table === stub)
      const { columns = [], filter = Expression.alwaysFalse } = Pushdown.requestOf(filters, stub) ?? {}
      return {
        columns,
        filter,
        exact: own.length === 0 || (isOneScan(root) && own.every(([, { exact }]) => exact)),
        equalities: own.length === 1 ? equalitiesOf(root, target, stub, locals) : []
      }
    })
  })
