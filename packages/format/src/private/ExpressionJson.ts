/**
 * Filters as the REST protocol writes them. Its logic has two values, so `x != 1` holds for a null, and no NaN is above
 * a number. Ours is SQL's. Both directions add the tests of null and NaN that keep the same rows.
 */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { type Datum, toValue } from "../Datum.js"
import * as Expression from "../Expression.js"
import { Malformed } from "../FormatError.js"
import { readDefault, writeDefault } from "../internal/values/defaultJson.js"
import { dotted, indexOf, resolve } from "../internal/values/fields.js"
import { opposite } from "../internal/values/predicate.js"
import { attempt, orRefuse, refuse } from "../internal/values/refusal.js"
import type { TableSchema } from "../TableSchema.js"
import * as Type from "../Type.js"

type Node = Readonly<Record<string, unknown>>

const negative: ReadonlySet<Expression.Operator> = new Set([
  "not-null",
  "not-nan",
  "not-eq",
  "not-in",
  "not-starts-with"
])

const mirrored: Partial<Record<Expression.Operator, Expression.Operator>> = {
  eq: "eq",
  "not-eq": "not-eq",
  lt: "gt",
  "lt-eq": "gt-eq",
  gt: "lt",
  "gt-eq": "lt-eq"
}

const isOperator = (type: string): type is Expression.Operator => Object.hasOwn(opposite, type)

const isReference = (json: unknown): json is Node => Predicate.isRecord(json) && json["type"] === "reference"

/** How names are read. */
export interface ReadOptions {
  /** True by default. */
  readonly caseSensitive?: boolean | undefined
}

const fieldOf = (json: unknown, schema: TableSchema, { caseSensitive = true }: ReadOptions): Type.Field => {
  const column = isReference(json) ? (json["id"] ?? json["name"] ?? json["term"]) : json
  if (typeof column === "number" && isReference(json)) return resolve(schema, column).field
  if (typeof column !== "string") return refuse("only a column can be compared, and no function or transform of one")
  if (caseSensitive) return resolve(schema, column).field

  const names = [...indexOf(schema).byName.keys()].filter((name) => name.toLowerCase() === column.toLowerCase())
  if (names.length > 1) refuse(`${names.length} columns are named ${JSON.stringify(column)} in some case`)
  return resolve(schema, names[0] ?? column).field
}

const literalOf = (json: unknown, field: Type.Field, dataType?: unknown): unknown => {
  if (Predicate.isRecord(json)) {
    if (json["type"] !== "literal") refuse("a column can only be compared with a literal")
    return literalOf(json["value"], field, json["data-type"] ?? dataType)
  }
  const type = typeof dataType === "string" ? Type.parse(dataType) : field.type
  if (!Type.isPrimitive(type)) return refuse(`${field.name} is not a primitive`)
  const datum = readDefault(type, json ?? null, `the literal for ${field.name}`)
  if (datum === null || Number.isNaN(datum)) return refuse("a literal is null or NaN")
  return toValue(type)(datum as Datum)
}

const literalsOf = (json: unknown, field: Type.Field): ReadonlyArray<unknown> => {
  const { values, "data-type": dataType } = Predicate.isRecord(json) ? json : { values: json, "data-type": undefined }
  return Array.isArray(values)
    ? values.map((value) => literalOf(value, field, dataType))
    : refuse("values: expected an array")
}

const readTest = (
  node: Node,
  stated: Expression.Operator,
  isNegated: boolean,
  fieldIn: (json: unknown) => Type.Field
): Expression.Expression => {
  const isMirrored = !isReference(node["left"]) && isReference(node["right"])
  const [subject, literal] = isMirrored ? [node["right"], node["left"]] : [node["left"] ?? node["child"], node["right"]]
  // Only `term` names a column by bare text. Anywhere else, text is a literal.
  if (subject !== undefined && !isReference(subject)) refuse(`${stated} needs a column on one side`)
  const field = fieldIn(subject ?? node["term"])
  const given = isMirrored ? (mirrored[stated] ?? refuse(`${stated} needs its column on the left`)) : stated

  const operator = negative.has(given) ? opposite[given] : given
  const values =
    operator === "is-null" || operator === "is-nan"
      ? []
      : operator === "in"
        ? literalsOf(node["values"], field)
        : [literalOf(literal ?? node["value"], field)]
  const test: Expression.Expression = { kind: "predicate", operator, column: field.id, values }
  const isAbove = Type.isFloating(field.type) && (operator === "gt" || operator === "gt-eq")
  const holds = isAbove ? Expression.and(test, Expression.notNaN(field.id)) : test

  if (negative.has(given) === isNegated) return holds
  return operator === "is-null"
    ? Expression.not(holds)
    : Expression.or(Expression.not(holds), Expression.isNull(field.id))
}

const readNode = (json: unknown, isNegated: boolean, fieldIn: (json: unknown) => Type.Field): Expression.Expression => {
  const node: Node = Predicate.isRecord(json) ? json : { type: typeof json === "boolean" ? String(json) : undefined }
  const { type } = node
  switch (type) {
    case "true":
    case "false":
      return (type === "true") === isNegated ? Expression.alwaysFalse : Expression.alwaysTrue
    case "not":
      return readNode(node["child"], !isNegated, fieldIn)
    case "and":
    case "or":
      return ((type === "and") === isNegated ? Expression.or : Expression.and)(
        readNode(node["left"], isNegated, fieldIn),
        readNode(node["right"], isNegated, fieldIn)
      )
    default:
      return typeof type === "string" && isOperator(type)
        ? readTest(node, type, isNegated, fieldIn)
        : refuse(`${JSON.stringify(typeof type === "string" ? type.slice(0, 40) : null)} is no known kind of predicate`)
  }
}

/** Reads either form, over what `Json.parse` gives. The result names its columns by field id, and binds to the schema. */
export const read = (
  json: unknown,
  schema: TableSchema,
  options: ReadOptions = {}
): Either.Either<Expression.Expression, Malformed> =>
  attempt(() => {
    const filter = readNode(json, false, (column) => fieldOf(column, schema, options))
    orRefuse(Expression.bind(filter, schema))
    return filter
  }).pipe(Either.mapLeft(({ reason }) => new Malformed({ what: "filter", reason })))

/** `reference` names columns by id. `term` is the older form, by name, and the only one that Java 1.11 reads. */
export type Form = "reference" | "term"

/** Halves keep a long chain within a parser's limit on nesting. */
const junction = (type: "and" | "or", operands: ReadonlyArray<unknown>): unknown => {
  if (operands.length <= 1) return operands[0] ?? type === "and"
  const half = operands.length >> 1
  return { type, left: junction(type, operands.slice(0, half)), right: junction(type, operands.slice(half)) }
}

const writeTest = (predicate: Expression.BoundPredicate, schema: TableSchema, form: Form): unknown => {
  const { fieldId, operator, type } = predicate
  const column = form === "term" ? dotted(resolve(schema, fieldId).path) : { type: "reference", id: fieldId }
  const test = (kind: Expression.Operator, datums: ReadonlyArray<Datum> = []): unknown => {
    const values = datums.map((datum) => writeDefault(type, datum))
    const subject = form === "term" ? { term: column } : { child: column }
    if (kind === "in" || kind === "not-in") return { type: kind, ...subject, values }
    if (values.length === 0) return { type: kind, ...subject }
    return form === "term"
      ? { type: kind, term: column, value: values[0] }
      : { type: kind, left: column, right: { type: "literal", value: values[0] } }
  }

  const datums = predicate.datums.filter((datum) => !Number.isNaN(datum))
  const hasNaN = datums.length < predicate.datums.length
  const own = hasNaN && datums.length === 0 ? [] : [test(operator, datums)]
  switch (operator) {
    case "eq":
    case "in":
      return junction("or", hasNaN ? [...own, test("is-nan")] : own)
    case "gt":
    case "gt-eq":
      return junction("or", Type.isFloating(type) && !(hasNaN && operator === "gt") ? [...own, test("is-nan")] : own)
    case "lt":
      return junction("and", hasNaN ? [test("not-null"), test("not-nan")] : own)
    case "lt-eq":
      return hasNaN ? test("not-null") : own[0]
    case "not-eq":
    case "not-in":
    case "not-nan":
    case "not-starts-with":
      return junction("and", [test("not-null"), ...own, ...(hasNaN ? [test("not-nan")] : [])])
    default:
      return own[0]
  }
}

/** For `Json.stringify`. The filter must be bound to this schema. */
export const write = (filter: Expression.Bound, schema: TableSchema, form: Form): unknown => {
  if (filter.kind === "predicate") return writeTest(filter, schema, form)
  if (!("operands" in filter)) return filter.kind === "true"
  return junction(
    filter.kind,
    filter.operands.map((operand) => write(operand, schema, form))
  )
}
