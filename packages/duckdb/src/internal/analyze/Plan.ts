/** What we keep of the plan that DuckDB makes for a query over stubs. */
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { usualOptimizers } from "../driver/Driver.js"
import type { EngineError } from "../driver/errors.js"
import { quoteText } from "../sql/types.js"
import { attempt } from "./attempt.js"
import { parsePlan } from "./constants.js"
import type { Compiler } from "./Context.js"
import * as Joins from "./joins.js"
import * as Node from "./Node.js"
import * as Scans from "./scans.js"
import * as Shape from "./Shape.js"
import * as Stubs from "./Stubs.js"

/** A field of one of a plan's scans. */
export interface Key {
  readonly scan: Scans.Scan
  readonly fieldId: number
}

export interface Plan {
  readonly scans: ReadonlyArray<Scans.Scan>
  /** What holds for the key `from` may be asked of the key `to` as well, since they are joined. */
  readonly transfers: ReadonlyArray<{ readonly from: Key; readonly to: Key }>
  /** Whether DuckDB could carry a constant across a join that the transfers do not cover. */
  readonly hasOtherJoins: boolean
  readonly shape: Shape.Shape
}

/** Only those that move filters and drop columns stay on. Others would learn that the stubs are empty. */
const planningOptimizers = `SET disabled_optimizers = '${`in_clause join_order statistics_propagation
  common_subexpressions common_aggregate column_lifetime row_group_pruner top_n top_n_window_elimination
  build_side_probe_side compressed_materialization duplicate_groups reorder_filter sampling_pushdown
  join_filter_pushdown aggregate_function_rewriter late_materialization common_subplan join_elimination
  window_self_join projection_pullup window_rewriter partitioned_execution partial_aggregate_pushdown remote_pushdown
  grouping_sets type_pushdown scalar_fn_pushdown distinct_aggregate_rewrite aggregate_reuse projection_placement
  redundant_order_keys`.replace(/\s+/g, ",")}'`

/** With a CTE, DuckDB's serializer trips over types that the optimizers left stale. This keeps them fresh. */
const checking = "SET debug_verify_column_bindings"

/** The root of DuckDB's plan, or `undefined` where it gives none. */
export const treeOf = (
  { sandbox }: Compiler,
  stubs: Stubs.Stubs,
  query: string
): Effect.Effect<Node.Node | undefined, EngineError> =>
  Effect.map(
    sandbox.ask(`${Stubs.creationSql(stubs)} ${planningOptimizers}; ${checking} = true;
      SELECT json_serialize_plan(${quoteText(query)}, optimize := true, skip_null := true, skip_empty := true);
      ${usualOptimizers}; ${checking} = false`),
    (json) => Node.children(parsePlan(json), "plans")[0]
  )

const isInteger = ({ kind }: Type.Type): boolean => kind === "int" || kind === "long"

/** Whether values that SQL finds equal are the same value. Zero has two signs. */
const equalMeansSame = (left: Type.Type, right: Type.Type): boolean =>
  (isInteger(left) && isInteger(right)) ||
  (Type.isPrimitive(left) && !Type.isFloating(left) && Type.format(left) === Type.format(right))

export const fromTree = (root: Node.Node, stubs: Stubs.Stubs): Plan => {
  const schemas = new Map<string, TableSchema>(Array.from(stubs, ([{ schema }, name]) => [name, schema]))
  const scans = Scans.find(root, schemas)
  const keyOf = ({ column, get, isCast }: Joins.Key): { key: Key; type: Type.Type } | undefined => {
    const scan = scans.get(get)
    const field = Scans.fieldOf(schemas.get(Scans.tableOf(get))?.fields ?? [], column)
    return scan && field && !isCast ? { key: { scan, fieldId: field.id }, type: field.type } : undefined
  }

  const { dependencies, isComplete } = Joins.find(root)
  const transfers = dependencies.flatMap((dependency) => {
    const [from, to] = [keyOf(dependency.from), keyOf(dependency.to)]
    return from && to && equalMeansSame(from.type, to.type) ? { from: from.key, to: to.key } : []
  })
  return {
    scans: [...scans.values()],
    transfers,
    hasOtherJoins: !isComplete || transfers.length < dependencies.length,
    shape: Shape.of(root)
  }
}

/** `false` where DuckDB gives no plan. One that depends on more than the text and the time zone is not `isReusable`. */
export const of = (
  compiler: Compiler,
  stubs: Stubs.Stubs,
  query: string,
  isReusable: boolean
): Effect.Effect<Plan | false, EngineError> => {
  const { plans } = compiler.engine.compiled
  const key = `${compiler.sandbox.timezone}\n${query}`
  const known = isReusable ? plans.get(key) : undefined
  if (known !== undefined) return Effect.succeed(known)

  return Effect.gen(function* () {
    const root = yield* treeOf(compiler, stubs, query)
    const plan = root !== undefined && (yield* attempt(() => fromTree(root, stubs)))
    if (isReusable) plans.set(key, plan, { size: 2 * (key.length + JSON.stringify(root ?? null).length) })
    return plan
  })
}
