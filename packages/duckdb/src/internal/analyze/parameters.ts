/** Parameters in a plan that was made without their values. */
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Datum from "@effect-iceberg/format/Datum"
import type * as Type from "@effect-iceberg/format/Type"
import * as BigDecimal from "effect/BigDecimal"
import * as Either from "effect/Either"
import { constantSql, parameterType } from "../driver/parameters.js"
import { type Constant, constantOf, typeOf } from "./constants.js"
import * as Node from "./Node.js"

/** What a filter is evaluated with. */
export interface Values {
  readonly parameters: ReadonlyArray<Parameter>
  readonly isUtc: boolean
}

/** All that the binder knows of a parameter: its type. Throws `InvalidStatement`. */
export const placeholderSql = (parameters: ReadonlyArray<Parameter>, position: number): string => {
  const value = parameters[position - 1]
  // Text takes the type of what it is compared with.
  if (value === undefined || typeof value === "string") return `$${position}`
  // These have so few values that each can have a plan of its own.
  if (value === null || typeof value === "boolean") return constantSql(value)
  const type = parameterType(value).toString()
  return type.includes("NULL") ? constantSql(value) : `CAST($${position} AS ${type})`
}

export const holdsParameter = (node: Node.Node): boolean => Node.some(node, ({ type }) => type === "VALUE_PARAMETER")

const local = String.raw`\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?`

/** The spellings that DuckDB and Iceberg surely read alike. */
const spellings: Partial<Record<Type.Primitive["kind"], RegExp>> = {
  int: /^-?\d+$/,
  long: /^-?\d+$/,
  decimal: /^-?\d+(?:\.\d+)?$/,
  uuid: /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i,
  date: /^\d{4}-\d\d-\d\d$/,
  timestamp: new RegExp(`^${local}$`),
  timestamptz: /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z|[+-]\d\d:\d\d)$/
}

/** Whether a cast to this type means the same to both, provided that the type can hold the value. */
const castsPlainly = (value: Parameter, { kind }: Type.Primitive, isUtc: boolean): boolean => {
  if (typeof value === "string") {
    if (kind === "string") return !/\p{Surrogate}/u.test(value)
    return !!spellings[kind]?.test(value) || (isUtc && kind === "timestamptz" && !!spellings.timestamp?.test(value))
  }
  if (typeof value === "number" || typeof value === "bigint") {
    if (kind === "float") return Math.fround(Number(value)) === value
    return kind === "double" || (Number.isInteger(Number(value)) && ["int", "long", "decimal"].includes(kind))
  }
  if (value instanceof Uint8Array) return kind === "binary"
  if (BigDecimal.isBigDecimal(value)) return kind === "decimal"
  return kind === "timestamptz" || (isUtc && kind === "timestamp")
}

/** The value after each of these casts in turn, unless one of them might change it. */
const castThrough = (
  value: Parameter,
  types: ReadonlyArray<Type.Primitive | undefined>,
  isUtc: boolean
): Constant | undefined => {
  let result: Constant | undefined
  for (const type of types) {
    // Printing a value need not give the text that it was read from.
    if (type === undefined || (type.kind === "string" && result !== undefined && result.type.kind !== "string"))
      return undefined
    if (value === null) result = { type, datum: null }
    else {
      const datum = castsPlainly(value, type, isUtc) ? Either.getOrUndefined(Datum.fromValue(type, value)) : undefined
      if (datum === undefined) return undefined
      result = { type, datum }
    }
  }
  return result
}

/** A parameter under any number of casts, and the types that it passes through. */
const castParameter = (
  node: Node.Node,
  parameters: Values["parameters"]
): { readonly value: Parameter; readonly types: ReadonlyArray<Node.Node> } | undefined => {
  if (node["type"] === "OPERATOR_CAST") {
    const inner = castParameter(Node.children(node)[0] ?? {}, parameters)
    return inner && { value: inner.value, types: [...inner.types, Node.child(node, "return_type")] }
  }
  const value = node["type"] === "VALUE_PARAMETER" ? parameters[Number(node["identifier"]) - 1] : undefined
  const type = Node.child(Node.child(Node.child(node, "parameter_data"), "value"), "type")
  return value === undefined ? undefined : { value, types: [type] }
}

/** Whether the node is a parameter, which is never NULL: a NULL is written into the text. */
export const isParameter = (node: Node.Node | undefined): boolean => node?.["type"] === "VALUE_PARAMETER"

/** The value of a constant or a parameter. `undefined` where only DuckDB can tell. */
export const valueIn = (node: Node.Node | undefined, { isUtc, parameters }: Values): Constant | undefined => {
  if (node?.["type"] === "VALUE_CONSTANT") return constantOf(Node.child(node, "value"))
  const found = node && castParameter(node, parameters)
  return found && !Array.isArray(found.value) ? castThrough(found.value, found.types.map(typeOf), isUtc) : undefined
}

const isList = (value: Parameter): value is ReadonlyArray<Parameter> => Array.isArray(value)

/** The items of a parameter that is a list. */
export const valuesIn = (
  node: Node.Node | undefined,
  values: Values
): ReadonlyArray<Constant | undefined> | undefined => {
  const found = node && castParameter(node, values.parameters)
  if (found === undefined || !isList(found.value)) return undefined
  const types = found.types.map((type) => typeOf(Node.child(Node.child(type, "type_info"), "child_type")))
  return found.value.map((item) => (isList(item) ? undefined : castThrough(item, types, values.isUtc)))
}
