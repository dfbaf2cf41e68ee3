/**
 * Which columns and rows a query needs of each relation.
 *
 * DuckDB plans the query once with only the types of its parameters, and each run puts its values into that generic
 * plan in a plain function. Where the values could prune more than we can tell, as in `LIKE $1`, it is planned with them.
 */
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Expression from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { EngineError } from "../driver/errors.js"
import { constantSql } from "../driver/parameters.js"
import { attempt } from "./attempt.js"
import type { Binding } from "./Binding.js"
import type { Compiler } from "./Context.js"
import * as Filters from "./filters.js"
import { placeholderSql, type Values } from "./parameters.js"
import * as Plan from "./Plan.js"
import type { Columns, Relation, Segments } from "./Relation.js"
import type { Scan } from "./scans.js"
import * as Stubs from "./Stubs.js"

/** What is asked of one relation. */
export interface Request {
  /** Matches at least the rows that the query needs. */
  readonly filter: Expression.Expression
  /** The projection. All columns, if absent. */
  readonly columns: ReadonlyArray<string> | undefined
}

export interface Pushdown<A> {
  /** A relation that is missing here is never read. */
  readonly requests: ReadonlyMap<A, Request>
  /** Present if the query only maps and filters the rows of one scan, and so can run on one part after another. */
  readonly pipeline:
    | { readonly limit: number | undefined; readonly offset: number; readonly isFiltered: boolean }
    | undefined
  /** The most rows that the result can have, if that is known. */
  readonly maxRows: number | undefined
  /** Whether the result has no more rows than the query reads. */
  readonly isBoundedByInput: boolean
  /** Whether DuckDB bound the query with its parameters under casts, so that constants fit their places too. */
  readonly isPlanned: boolean
}

const conjunctsOf = (filter: Expression.Expression): ReadonlyArray<Expression.Expression> =>
  filter.kind === "and" ? filter.operands : [filter]

/** The same test of another field. `undefined` unless the filter is on the first field alone. */
const moved = (filter: Expression.Expression, from: number, to: number): Expression.Expression | undefined => {
  if (filter.kind === "predicate") return filter.column === from ? { ...filter, column: to } : undefined
  if (filter.kind === "not") {
    const operand = moved(filter.operand, from, to)
    return operand && Expression.not(operand)
  }
  if (!("operands" in filter)) return filter
  const operands = filter.operands.flatMap((operand) => moved(operand, from, to) ?? [])
  return operands.length === filter.operands.length ? { kind: filter.kind, operands } : undefined
}

/** DuckDB carries constants across joins, but not parameters. */
const acrossJoins = (
  { transfers }: Plan.Plan,
  scan: Scan,
  parameterized: ReadonlyMap<Scan, ReadonlyArray<Expression.Expression>>
): ReadonlyArray<Expression.Expression> =>
  [...new Set(transfers.filter(({ to }) => to.scan === scan).map(({ to }) => to.fieldId))].flatMap((fieldId) => {
    const keys: Array<Plan.Key> = [{ scan, fieldId }]
    const isSame = (left: Plan.Key, right: Plan.Key): boolean =>
      left.scan === right.scan && left.fieldId === right.fieldId
    for (const key of keys) {
      for (const { from, to } of transfers)
        if (isSame(to, key) && !keys.some((seen) => isSame(seen, from))) keys.push(from)
    }
    return keys
      .slice(1)
      .flatMap((key) =>
        (parameterized.get(key.scan) ?? []).flatMap((filter) => moved(filter, key.fieldId, fieldId) ?? [])
      )
  })

/** The filter of each scan, and whether a plan with the values in it might give a narrower one. */
export const filtersOf = (
  plan: Plan.Plan,
  stubs: Stubs.Stubs,
  values: Values
): { readonly filters: ReadonlyMap<Scan, Filters.Translation>; readonly wantsValues: boolean } => {
  const schemas = new Map<string, TableSchema>()
  for (const [{ schema }, name] of stubs) schemas.set(name, schema)
  const checked = (part: Filters.Translation, { table }: Scan): Filters.Translation => {
    const schema = schemas.get(table)
    return schema && Either.isRight(Expression.bind(part.filter, schema)) ? part : Filters.unknown
  }

  const filters = new Map<Scan, Filters.Translation>()
  const parameterized = new Map<Scan, Array<Expression.Expression>>()
  let wantsValues = false
  for (const scan of plan.scans) {
    const parts = scan.conditions.map(({ holdsParameter, translate }) => {
      const part = checked(translate(values), scan)
      if (!holdsParameter) return part
      wantsValues ||= !part.exact || plan.hasOtherJoins
      parameterized.set(scan, [...(parameterized.get(scan) ?? []), ...conjunctsOf(part.filter)])
      return part
    })
    filters.set(scan, Filters.all(parts))
  }

  for (const [scan, own] of plan.transfers.length > 0 ? filters : []) {
    const inherited = acrossJoins(plan, scan, parameterized).map((filter) => checked({ filter, exact: false }, scan))
    filters.set(scan, Filters.all([own, ...inherited]))
  }
  return { filters, wantsValues }
}

/** What the scans of one stub ask for between them. */
export const requestOf = (filters: ReadonlyMap<Scan, Filters.Translation>, stub: string): Request | undefined => {
  const scans = [...filters].filter(([{ table }]) => table === stub)
  if (scans.length === 0) return undefined
  const columns = [...new Set(scans.flatMap(([scan]) => scan.columns))]
  return { filter: Filters.any(scans.map(([, translation]) => translation)).filter, columns }
}

const pushdownOf = <A extends Columns>(
  plan: Plan.Plan,
  stubs: Stubs.Stubs<A>,
  values: Values
): { readonly pushdown: Pushdown<A>; readonly wantsValues: boolean } => {
  const { filters, wantsValues } = filtersOf(plan, stubs, values)
  const requests = new Map<A, Request>()
  for (const [relation, stub] of stubs) {
    const request = requestOf(filters, stub)
    if (request !== undefined) requests.set(relation, request)
  }

  const { isBoundedByInput, maxRows, pipeline } = plan.shape
  const [limit, offset] = [pipeline?.limit?.(values), pipeline?.offset(values)]
  const isKnown =
    pipeline !== undefined && offset !== undefined && (limit !== undefined || pipeline.limit === undefined)
  return {
    pushdown: {
      requests,
      pipeline:
        isKnown && requests.size === 1 && stubs.size === 1
          ? { limit, offset, isFiltered: pipeline.isFiltered }
          : undefined,
      maxRows: maxRows(values),
      isBoundedByInput,
      isPlanned: true
    },
    wantsValues: wantsValues || (pipeline !== undefined && !isKnown)
  }
}

/** What is not understood prunes nothing. */
const everything = <A extends Columns>(stubs: Stubs.Stubs<A>): Pushdown<A> => ({
  requests: new Map(
    Array.from(stubs.keys(), (relation) => [relation, { filter: Expression.alwaysTrue, columns: undefined }])
  ),
  pipeline: undefined,
  maxRows: undefined,
  isBoundedByInput: false,
  isPlanned: false
})

/** The query over its stubs, with its values in it. Throws `InvalidStatement`. */
export const withValues = (
  segments: Segments<Columns>,
  stubs: Stubs.Stubs,
  parameters: ReadonlyArray<Parameter>
): string =>
  Stubs.querySql(segments, stubs, (position) => {
    const parameter = parameters[position - 1]
    return parameter === undefined ? `$${position}` : constantSql(parameter)
  })

export const of = Effect.fnUntraced(function* <R>(
  compiler: Compiler,
  { hasOpenPivot, readsClock, readsLocals, segments, stubs }: Binding<R>,
  parameters: ReadonlyArray<Parameter>
): Effect.fn.Return<Pushdown<Relation<R>>, EngineError> {
  if (stubs.size === 0 || hasOpenPivot) return everything(stubs)
  const values = { parameters, isUtc: compiler.sandbox.timezone === "UTC" }
  const isReusable = !readsClock && !readsLocals

  if (isReusable) {
    const text = yield* attempt(() => Stubs.querySql(segments, stubs, (at) => placeholderSql(parameters, at)))
    const generic = yield* Plan.of(compiler, stubs, text, true)
    const found = generic && (yield* attempt(() => pushdownOf(generic, stubs, values)))
    if (found && !found.wantsValues) return found.pushdown
  }

  const custom = yield* Plan.of(
    compiler,
    stubs,
    yield* attempt(() => withValues(segments, stubs, parameters)),
    isReusable
  )
  if (custom) return (yield* attempt(() => pushdownOf(custom, stubs, values))).pushdown
  // A query that is wrong fails here, before any file is fetched.
  yield* Stubs.describe(compiler, segments, parameters)
  return everything(stubs)
})
