/** The filters in DuckDB's plans, as Iceberg's. What is not understood matches every row. */
import * as Datum from "@effect-iceberg/format/Datum"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Type from "@effect-iceberg/format/Type"
import * as BigDecimal from "effect/BigDecimal"
import { findName } from "../sql/names.js"
import { type Constant, constantOf, typeOf } from "./constants.js"
import * as Node from "./Node.js"
import { isParameter, valueIn, type Values, valuesIn } from "./parameters.js"

export interface Translation {
  /** Matches at least the rows that the original does. */
  readonly filter: Expression.Expression
  /** Whether it is true, false and null on the very same rows. */
  readonly exact: boolean
}

export interface Scope {
  /** What each column reference means, by its index. */
  readonly fields: ReadonlyArray<Type.Field | undefined>
  readonly values: Values
}

/** A field, perhaps under a cast that keeps its values and their order. */
interface Operand {
  readonly field: Type.Field
  readonly seenAs: Type.Type
}

export const unknown: Translation = { filter: Expression.alwaysTrue, exact: false }

const exactly = (filter: Expression.Expression): Translation => ({ filter, exact: true })

export const all = (parts: ReadonlyArray<Translation>): Translation => ({
  filter: Expression.and(...parts.map(({ filter }) => filter).filter(({ kind }) => kind !== "true")),
  exact: parts.every(({ exact }) => exact)
})

export const any = (parts: ReadonlyArray<Translation>): Translation => ({
  filter: parts.some(({ filter }) => filter.kind === "true")
    ? Expression.alwaysTrue
    : Expression.or(...parts.map(({ filter }) => filter)),
  exact: parts.every(({ exact }) => exact)
})

const negated = ({ exact, filter }: Translation): Translation => (exact ? exactly(Expression.not(filter)) : unknown)

const scaleOf = (type: Type.Type): number | undefined =>
  type.kind === "decimal" ? type.scale : type.kind === "int" || type.kind === "long" ? 0 : undefined

const keepsValues = (from: Type.Type, to: Type.Type, isUtc: boolean): boolean =>
  (scaleOf(from) ?? Infinity) <= (scaleOf(to) ?? -1) ||
  ((from.kind === "int" || from.kind === "float") && to.kind === "double") ||
  (from.kind === "date" && to.kind === "timestamp") ||
  (isUtc && (from.kind === "date" || from.kind === "timestamp") && to.kind === "timestamptz") ||
  (isUtc && from.kind === "timestamptz" && to.kind === "timestamp")

const functionOf = (node: Node.Node): unknown => Node.items(Node.child(node, "qname"), "path").at(-1)

const operandOf = (node: Node.Node | undefined, scope: Scope): Operand | undefined => {
  if (node === undefined) return undefined
  if (node["type"] === "BOUND_REF") {
    const field = scope.fields[Node.number(node, "index") ?? 0]
    return field && { field, seenAs: field.type }
  }
  const [first, second] = Node.children(node)
  const inner = operandOf(first, scope)
  if (inner === undefined || inner.seenAs !== inner.field.type) return undefined

  if (node["type"] === "OPERATOR_CAST" && Node.child(node, "function_data")["try_cast"] !== true) {
    const seenAs = typeOf(Node.child(node, "return_type"))
    return seenAs && keepsValues(inner.seenAs, seenAs, scope.values.isUtc) ? { ...inner, seenAs } : undefined
  }
  if (functionOf(node) !== "struct_extract" || inner.seenAs.kind !== "struct") return undefined
  const name = valueIn(second, scope.values)?.datum
  const field = typeof name === "string" ? findName(inner.seenAs.fields, name) : undefined
  return field && { field, seenAs: field.type }
}

const microsPerDay = 86_400_000_000n

/** The constant as a value for the operand's field. `undefined` if it is of another type than the operand. */
const valueFor = ({ field, seenAs }: Operand, constant: Constant | undefined): unknown => {
  if (constant === undefined || !Type.isPrimitive(field.type)) return undefined
  const { datum, type } = constant
  if (Type.format(type) !== Type.format(seenAs.kind === "fixed" ? Type.binary : seenAs)) return undefined
  if (datum === null) return null
  // Iceberg's filter would take the nearest float, where SQL compares as doubles.
  if (field.type.kind === "float" && !Object.is(Math.fround(Number(datum)), datum)) return undefined
  if (type.kind === "decimal" && typeof datum === "bigint") return BigDecimal.make(datum, type.scale)
  if (!type.kind.startsWith("timestamp") || typeof datum !== "bigint")
    return datum instanceof Uint8Array || type.kind === "date" || type.kind === "time"
      ? Datum.toValue(type)(datum)
      : datum
  if (field.type.kind !== "date") return Datum.toValue(field.type)(datum)
  return datum % microsPerDay === 0n ? Datum.toValue(Type.date)(Number(datum / microsPerDay)) : undefined
}

type Compare = (column: Expression.Column, value: unknown) => Expression.Expression

const same: Compare = (column, value) =>
  value === null
    ? Expression.isNull(column)
    : Expression.and(Expression.notNull(column), Expression.equal(column, value))
const different: Compare = (column, value) => Expression.not(same(column, value))

/** With the column on the left, and on the right. */
const comparisons: Readonly<Record<string, readonly [Compare, Compare]>> = {
  COMPARE_EQUAL: [Expression.equal, Expression.equal],
  COMPARE_NOTEQUAL: [Expression.notEqual, Expression.notEqual],
  COMPARE_LESSTHAN: [Expression.lessThan, Expression.greaterThan],
  COMPARE_LESSTHANOREQUALTO: [Expression.lessThanOrEqual, Expression.greaterThanOrEqual],
  COMPARE_GREATERTHAN: [Expression.greaterThan, Expression.lessThan],
  COMPARE_GREATERTHANOREQUALTO: [Expression.greaterThanOrEqual, Expression.lessThanOrEqual],
  COMPARE_NOT_DISTINCT_FROM: [same, same],
  COMPARE_DISTINCT_FROM: [different, different]
}

const compare = (
  how: Compare | undefined,
  operand: Operand | undefined,
  constant: Constant | undefined
): Translation => {
  const value = operand && valueFor(operand, constant)
  return how && operand && value !== undefined ? exactly(how(operand.field.id, value)) : unknown
}

const among = (operand: Operand | undefined, constants: ReadonlyArray<Constant | undefined>): Translation => {
  const values = constants.map((constant) => operand && valueFor(operand, constant))
  return operand && !values.includes(undefined) ? exactly(Expression.isIn(operand.field.id, values)) : unknown
}

const test = (how: (column: Expression.Column) => Expression.Expression, operand: Operand | undefined): Translation =>
  operand && Type.isPrimitive(operand.field.type) ? exactly(how(operand.field.id)) : unknown

export const fromExpression = (node: Node.Node, scope: Scope): Translation => {
  const children = Node.children(node)
  const [first, second, third] = children
  const inner = (): ReadonlyArray<Translation> => children.map((child) => fromExpression(child, scope))
  const operand = operandOf(first, scope)
  const constantIn = (child: Node.Node | undefined): Constant | undefined => valueIn(child, scope.values)

  const type = Node.text(node, "type")
  const comparison = comparisons[type]
  if (comparison !== undefined) {
    return operand === undefined
      ? compare(comparison[1], operandOf(second, scope), constantIn(first))
      : compare(comparison[0], operand, constantIn(second))
  }
  switch (type === "BOUND_FUNCTION" ? functionOf(node) : type) {
    case "CONJUNCTION_AND":
      return all(inner())
    case "CONJUNCTION_OR":
      return any(inner())
    case "OPERATOR_NOT":
      return negated(all(inner()))
    case "OPERATOR_IS_NULL":
      return isParameter(first) ? exactly(Expression.alwaysFalse) : test(Expression.isNull, operand)
    case "OPERATOR_IS_NOT_NULL":
      return isParameter(first) ? exactly(Expression.alwaysTrue) : test(Expression.notNull, operand)
    case "COMPARE_IN":
      return among(operand, children.slice(1).map(constantIn))
    case "COMPARE_NOT_IN":
      return negated(among(operand, children.slice(1).map(constantIn)))
    case "COMPARE_BETWEEN": {
      const { lower_inclusive: hasLower, upper_inclusive: hasUpper } = Node.child(node, "function_data")
      const lower = compare(Expression.greaterThanOrEqual, operand, constantIn(second))
      const { exact, filter } = all([lower, compare(Expression.lessThanOrEqual, operand, constantIn(third))])
      return { filter, exact: exact && hasLower === true && hasUpper === true }
    }
    case "contains":
    case "list_contains": {
      // Unlike in `IN`, a NULL in the list is passed over, and an empty list is NULL for a NULL column.
      const items = valuesIn(first, scope.values)?.filter((item) => item?.datum !== null)
      return items?.length ? among(operandOf(second, scope), items) : unknown
    }
    case "isnan":
      return operand && Type.isFloating(operand.field.type) ? test(Expression.isNaN, operand) : unknown
    case "prefix":
    case "starts_with":
    case "^@": {
      const prefix = constantIn(second)?.datum
      const isText = operand?.seenAs.kind === "string" && typeof prefix === "string"
      return isText ? exactly(Expression.startsWith(operand.field.id, prefix)) : unknown
    }
    default: {
      const flag = operandOf(node, scope)
      return flag?.seenAs.kind === "boolean" ? exactly(Expression.equal(flag.field.id, true)) : unknown
    }
  }
}

/** A filter that DuckDB has pushed into a scan, on the one column of the scope. */
export const fromTableFilter = (node: Node.Node, scope: Scope): Translation => {
  const field = scope.fields[0]
  const operand = field && { field, seenAs: field.type }
  const inner = (): ReadonlyArray<Translation> =>
    Node.children(node, "child_filters").map((child) => fromTableFilter(child, scope))

  switch (node["filter_type"]) {
    case "LEGACY_CONSTANT_COMPARISON":
      return compare(
        comparisons[Node.text(node, "comparison_type")]?.[0],
        operand,
        constantOf(Node.child(node, "constant"))
      )
    case "LEGACY_CONJUNCTION_AND":
      return all(inner())
    case "LEGACY_CONJUNCTION_OR":
      return any(inner())
    case "LEGACY_IS_NULL":
      return test(Expression.isNull, operand)
    case "LEGACY_IS_NOT_NULL":
      return test(Expression.notNull, operand)
    case "LEGACY_IN_FILTER":
      return among(operand, Node.children(node, "values").map(constantOf))
    case "LEGACY_OPTIONAL_FILTER":
      // It follows from a filter further up, and so decides nothing.
      return exactly(fromTableFilter(Node.child(node, "child_filter"), scope).filter)
    case "EXPRESSION_FILTER":
      return fromExpression(Node.child(node, "expr"), scope)
    default:
      return unknown
  }
}
