/** Parses a grant's `where`, and checks it against its table. */
import * as Expression from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Comparison, Filter, Test, Value } from "./filter.js"
import { BadFilter, type Token, tokenize } from "./tokens.js"

const maxDepth = 50

/** A number stays text until its column's type is known, so that it loses no digit. */
type Operand =
  | { readonly kind: "column"; readonly path: ReadonlyArray<string> }
  | { readonly kind: "attribute" | "string" | "number" | "boolean"; readonly text: string }

const refuse = (reason: string): never => {
  throw new BadFilter(reason)
}

/** Each symbol's comparison, and the one that says the same with its sides swapped. */
const comparisons = new Map<string, readonly [Comparison, Comparison]>([
  ["=", ["eq", "eq"]],
  ["<>", ["not-eq", "not-eq"]],
  ["!=", ["not-eq", "not-eq"]],
  ["<", ["lt", "gt"]],
  ["<=", ["lt-eq", "gt-eq"]],
  [">", ["gt", "lt"]],
  [">=", ["gt-eq", "lt-eq"]]
])

const keywords = new Set(["AND", "OR", "NOT", "IN", "IS", "SELECT"])
const literalPrefixes = new Set(["DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "UUID"])

const valueOf = (operand: Operand, type: Type.Type): Value => {
  switch (operand.kind) {
    case "column":
      return refuse(
        `${operand.path.join(".")} is a column, where a literal or an attribute must stand. Text takes single quotes`
      )
    case "attribute":
      return { attribute: operand.text }
    case "boolean":
      return { literal: operand.text === "TRUE" }
    case "string":
      return { literal: operand.text }
    case "number":
      return { literal: ["int", "long", "decimal"].includes(type.kind) ? operand.text : Number(operand.text) }
  }
}

const literalsOf = (values: ReadonlyArray<Value>): ReadonlyArray<unknown> =>
  values.flatMap((value) => ("literal" in value ? [value.literal] : []))

const check = (filter: Expression.Expression, schema: TableSchema.TableSchema): void =>
  void Either.getOrElse(Expression.bind(filter, schema), ({ reason }) => refuse(reason))

const testOf = (
  schema: TableSchema.TableSchema,
  left: Operand,
  operator: Test["operator"],
  right: ReadonlyArray<Operand>
): Test => {
  if (left.kind === "column") {
    check(Expression.isNull(left.path), schema)
    const { id, type } = TableSchema.fieldByName(schema, left.path) ?? refuse("No such column")
    const values = right.map((operand) => valueOf(operand, type))
    check(Expression.isIn(left.path, literalsOf(values)), schema)
    return { kind: "test", subject: { fieldId: id }, type: Type.format(type), operator, values }
  }
  if (operator === "is-null") refuse("IS NULL takes a column")
  const kinds = [left, ...right].map(({ kind }) => kind)
  const type = kinds.includes("number") ? Type.double : kinds.includes("boolean") ? Type.boolean : Type.string
  const [subject, values] = [valueOf(left, type), right.map((operand) => valueOf(operand, type))]
  check(Expression.isIn("value", literalsOf([subject, ...values])), TableSchema.make({ value: type }))
  return { kind: "test", subject, type: type.kind, operator, values }
}

const parseFilter = (source: string, schema: TableSchema.TableSchema): Filter => {
  const tokens = tokenize(source)
  const end: Token = { kind: "end", text: "", offset: source.length }
  let position = 0

  const peek = (ahead = 0): Token => tokens[position + ahead] ?? end
  const next = (): Token => tokens[position++] ?? end
  const keyword = ({ kind, text } = peek()): string => (kind === "word" || kind === "symbol" ? text.toUpperCase() : "")
  const accept = (wanted: string): boolean => keyword() === wanted && next() !== end
  const expected = (what: string): never => {
    const { kind, offset, text } = peek()
    return refuse(`Expected ${what} ${kind === "end" ? "at the end" : `at character ${offset + 1}, but found ${text}`}`)
  }
  const demand = (wanted: string): void => (accept(wanted) ? undefined : expected(wanted))
  const separated = <A>(separator: string, item: () => A): readonly [A, ...ReadonlyArray<A>] => {
    const items: [A, ...Array<A>] = [item()]
    while (accept(separator)) items.push(item())
    return items
  }

  const name = (): string =>
    peek().kind === "name" || (peek().kind === "word" && !keywords.has(keyword()))
      ? next().text
      : expected("a column, a literal or an :attribute")

  const operand = (): Operand => {
    if (literalPrefixes.has(keyword()) && peek(1).kind === "string") next()
    const { kind } = peek()
    if (kind === "attribute" || kind === "string" || kind === "number") return { kind, text: next().text }
    if (keyword() === "TRUE" || keyword() === "FALSE") return { kind: "boolean", text: keyword(next()) }
    if (keyword() === "NULL") refuse("A comparison with NULL matches no row: write IS NULL")
    const path = separated(".", name)
    return keyword() === "("
      ? refuse(`A filter calls no function, such as ${path.join(".")}`)
      : { kind: "column", path }
  }

  const list = (): ReadonlyArray<Operand> => {
    if (peek().kind === "attribute") return [operand()]
    demand("(")
    const operands = separated(",", operand)
    demand(")")
    return operands
  }

  const negateIf = (isNegated: boolean, operand: Filter): Filter => (isNegated ? { kind: "not", operand } : operand)

  const test = (): Filter => {
    const left = operand()
    const comparison = comparisons.get(keyword())
    if (comparison !== undefined) {
      next()
      const right = operand()
      return left.kind !== "column" && right.kind === "column"
        ? testOf(schema, right, comparison[1], [left])
        : testOf(schema, left, comparison[0], [right])
    }
    if (accept("IS")) {
      const isNegated = accept("NOT")
      demand("NULL")
      return negateIf(isNegated, testOf(schema, left, "is-null", []))
    }
    const isNegated = accept("NOT")
    if (accept("IN")) return negateIf(isNegated, testOf(schema, left, "in", list()))
    if (isNegated) expected("IN")
    if (peek() !== end && !["AND", "OR", ")"].includes(keyword())) expected("a comparison, IN or IS NULL")
    if (left.kind === "boolean") return { kind: left.text === "TRUE" ? "true" : "false" }
    return testOf(schema, left, "eq", [{ kind: "boolean", text: "TRUE" }])
  }

  const junction = (kind: "and" | "or", item: () => Filter): Filter => {
    const operands = separated(kind.toUpperCase(), item)
    return operands.length === 1 ? operands[0] : { kind, operands }
  }

  const condition = (depth: number): Filter => junction("or", () => junction("and", () => term(depth)))

  const term = (depth: number): Filter => {
    if (depth > maxDepth) refuse(`The filter nests deeper than ${maxDepth} levels`)
    if (accept("NOT")) return negateIf(true, term(depth + 1))
    if (!accept("(")) return test()
    const inner = condition(depth + 1)
    demand(")")
    return inner
  }

  const filter = condition(1)
  return peek() === end ? filter : expected("AND or OR")
}

export const parse = (source: string, schema: TableSchema.TableSchema): Either.Either<Filter, Invalid> => {
  try {
    return Either.right(parseFilter(source, schema))
  } catch (error) {
    if (error instanceof BadFilter) return Either.left(new Invalid({ reason: error.message }))
    throw error
  }
}
