/** A grant's row filter as it is stored: columns go by field id, and attributes are holes for values. */
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"

export type Literal = string | number | boolean

export type Value = { readonly literal: Literal } | { readonly attribute: string }

export type Comparison = "eq" | "not-eq" | "lt" | "lt-eq" | "gt" | "gt-eq"

/** Tests a column, or else a value, as in `'admin' IN :groups`. */
export interface Test {
  readonly kind: "test"
  readonly subject: { readonly fieldId: number } | Value
  /** The type in which both sides are compared. */
  readonly type: string
  readonly operator: Comparison | "in" | "is-null"
  readonly values: ReadonlyArray<Value>
}

export type Filter =
  | { readonly kind: "true" | "false" }
  | { readonly kind: "and" | "or"; readonly operands: ReadonlyArray<Filter> }
  | { readonly kind: "not"; readonly operand: Filter }
  | Test

/** Gives `undefined` for an attribute that the principal lacks. */
export type Attributes = (name: string) => unknown

/** The command line gives every attribute as text, and an issuer may give a number for a column of text. */
const convert = (type: Type.Primitive, value: Literal): Literal | null => {
  if (type.kind === "string") return typeof value !== "number" || Number.isSafeInteger(value) ? String(value) : null
  if (type.kind === "boolean") return value === "true" || value === "false" ? value === "true" : value
  const isNumeric = typeof value === "string" && value.trim() !== "" && Number.isFinite(Number(value))
  return Type.isFloating(type) && isNumeric ? Number(value) : value
}

/** An attribute as a value of the type. One that is missing, or is no such value, is NULL, and so matches no row. */
const valueOf = (type: Type.Primitive, given: unknown): Literal | null => {
  if (typeof given !== "string" && typeof given !== "number" && typeof given !== "boolean") return null
  const value = convert(type, given)
  return Either.isRight(Expression.bind(Expression.equal("value", value), TableSchema.make({ value: type })))
    ? value
    : null
}

const comparisons: Readonly<Record<Comparison, (a: Literal, b: Literal) => boolean>> = {
  eq: (a, b) => a === b,
  "not-eq": (a, b) => a !== b,
  lt: (a, b) => a < b,
  "lt-eq": (a, b) => a <= b,
  gt: (a, b) => a > b,
  "gt-eq": (a, b) => a >= b
}

/** SQL's three truth values, where `null` is unknown. */
const evaluate = (left: Literal | null, { operator }: Test, values: ReadonlyArray<Literal | null>): boolean | null => {
  if (left === null || operator === "is-null") return null
  if (operator === "in") return values.includes(left) || (values.includes(null) ? null : false)
  const [right = null] = values
  return right === null ? null : comparisons[operator](left, right)
}

const fillTest = (test: Test, attributes: Attributes, isNegated: boolean): Expression.Expression => {
  const { operator, subject } = test
  const type = Type.parse(test.type)
  const fill = (value: Value, takesList: boolean): ReadonlyArray<Literal | null> => {
    if ("literal" in value) return [value.literal]
    const given = attributes(value.attribute)
    return takesList && Array.isArray(given) ? given.map((one) => valueOf(type, one)) : [valueOf(type, given)]
  }
  const values = test.values.flatMap((value) => fill(value, operator === "in"))
  if ("fieldId" in subject) return { kind: "predicate", operator, column: subject.fieldId, values }

  // Unknown must match no row once the NOTs around it have been applied.
  const outcome = evaluate(fill(subject, false)[0] ?? null, test, values) ?? isNegated
  return outcome ? Expression.alwaysTrue : Expression.alwaysFalse
}

/** The filter for one principal. */
export const fill = (filter: Filter, attributes: Attributes, isNegated = false): Expression.Expression => {
  switch (filter.kind) {
    case "true":
    case "false":
      return filter
    case "not":
      return Expression.not(fill(filter.operand, attributes, !isNegated))
    case "and":
    case "or":
      return { kind: filter.kind, operands: filter.operands.map((one) => fill(one, attributes, isNegated)) }
    case "test":
      return fillTest(filter, attributes, isNegated)
  }
}
