/** A statement's parameters as DuckDB's typed values. */
import * as Duck from "@duckdb/node-api"
import { InvalidStatement, LimitExceeded } from "@effect-iceberg/core/QueryError"
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Type from "@effect-iceberg/format/Type"
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import { tokenize } from "../sql/tokens.js"
import { literalSql, quoteText } from "../sql/types.js"
import type { Bound } from "./Driver.js"

const maxDigits = 38

/** DuckDB spends about 15 KiB on each parameter, and little on an item of an array. */
const maxParameters = 10_000
const maxItems = 1_000_000
/** A longer array is written as one string, which DuckDB parses in a fraction of the time. */
const longestSpelled = 100

const isList = (parameter: Parameter): parameter is ReadonlyArray<Parameter> => Array.isArray(parameter)

const refuse = (reason: string): never => {
  throw new InvalidStatement({ reason: `A parameter cannot be bound: ${reason}` })
}

const microsOf = (instant: Date | DateTime.DateTime): bigint => {
  const millis = instant instanceof Date ? instant.getTime() : instant.epochMillis
  return Number.isNaN(millis) ? refuse("it is an invalid Date") : BigInt(millis) * 1000n
}

const isInstant = (parameter: Parameter): parameter is Date | DateTime.DateTime =>
  parameter instanceof Date || DateTime.isDateTime(parameter)

const isWhole = (item: Parameter): item is number | bigint =>
  typeof item === "bigint" || (Number.isSafeInteger(item) && !Object.is(item, -0))

const wholeType = (items: ReadonlyArray<number | bigint>): Duck.DuckDBType => {
  const fit = (bits: number): boolean => items.every((item) => BigInt.asIntN(bits, BigInt(item)) === BigInt(item))
  if (fit(32) && items.every((item) => typeof item === "number")) return Duck.INTEGER
  return fit(64) ? Duck.BIGINT : fit(128) ? Duck.HUGEINT : refuse("it is an integer of more than 128 bits")
}

const decimalType = (items: ReadonlyArray<BigDecimal.BigDecimal>): Duck.DuckDBType => {
  const scale = items.reduce((most, item) => Math.max(most, item.scale), 0)
  const whole = items.reduce((most, item) => Math.max(most, String(item.value).replace("-", "").length - item.scale), 0)
  const width = Math.max(1, whole + scale)
  return width > maxDigits ? refuse(`it is a decimal of more than ${maxDigits} digits`) : Duck.DECIMAL(width, scale)
}

/** The one type that holds them all. */
const commonType = (parameters: ReadonlyArray<Parameter>): Duck.DuckDBType => {
  const items = parameters.filter((item) => item !== null)
  if (items.length === 0) return Duck.SQLNULL
  if (items.every((item) => typeof item === "string")) return Duck.VARCHAR
  if (items.every((item) => typeof item === "boolean")) return Duck.BOOLEAN
  if (items.every(isWhole)) return wholeType(items)
  if (items.every((item) => typeof item === "number")) return Duck.DOUBLE
  if (items.every((item) => item instanceof Uint8Array)) return Duck.BLOB
  if (items.every(isInstant)) return Duck.TIMESTAMPTZ
  if (items.every(BigDecimal.isBigDecimal)) return decimalType(items)
  if (items.every(isList)) return Duck.LIST(commonType(items.flat()))
  return refuse(parameters.length > 1 ? "its items are not all of one type" : "its type is not one that SQL has")
}

const valueOf = (parameter: Parameter, type: Duck.DuckDBType): Duck.DuckDBValue => {
  if (typeof parameter === "number") {
    return type.typeId === Duck.DuckDBTypeId.INTEGER || type.typeId === Duck.DuckDBTypeId.DOUBLE
      ? parameter
      : BigInt(parameter)
  }
  if (parameter === null || typeof parameter !== "object") return parameter
  if (parameter instanceof Uint8Array) return Duck.blobValue(parameter)
  if (isInstant(parameter)) return Duck.timestampTZValue(microsOf(parameter))
  if (isList(parameter)) {
    return Duck.listValue(parameter.map((item) => valueOf(item, "valueType" in type ? type.valueType : type)))
  }
  return type.typeId === Duck.DuckDBTypeId.DECIMAL
    ? Duck.decimalValue(BigDecimal.scale(parameter, type.scale).value, type.width, type.scale)
    : null
}

/** Throws `InvalidStatement`. */
export const parameterType = (parameter: Parameter): Duck.DuckDBType => commonType([parameter])

const typed = (parameter: Parameter): Bound["values"][number] => {
  const type = parameterType(parameter)
  return { value: valueOf(parameter, type), type }
}

/** Renumbers the parameters that the text uses from 1, since DuckDB cannot bind around a gap. Throws `InvalidStatement`. */
export const bind = (text: string, parameters: ReadonlyArray<Parameter>): Bound => {
  if (parameters.length === 0) return { sql: text, values: [] }
  const positions = new Map<string, number>()
  const values: Array<Bound["values"][number]> = []
  let sql = ""
  let copied = 0
  for (const { end, kind, start, value } of text.includes("$") || text.includes("?") ? tokenize(text) : []) {
    if (kind !== "parameter") continue
    const parameter = parameters[Number(value) - 1]
    if (parameter === undefined)
      throw new InvalidStatement({ reason: `No value was given for ${text.slice(start, end)}` })
    if (!positions.has(value)) positions.set(value, values.push(typed(parameter)))
    sql += `${text.slice(copied, start)}$${positions.get(value)}`
    copied = end
  }
  return { sql: sql + text.slice(copied), values }
}

const plainText = (parameter: boolean | number | bigint | string | BigDecimal.BigDecimal): string => {
  if (BigDecimal.isBigDecimal(parameter)) {
    const scale = Math.max(0, parameter.scale)
    return Datum.format(Type.decimal(maxDigits, scale), BigDecimal.scale(parameter, scale).value)
  }
  return Object.is(parameter, -0) ? "-0" : String(parameter)
}

const textOf = (parameter: Parameter): string => {
  if (parameter === null) return "NULL"
  if (isList(parameter)) return `[${parameter.map(textOf).join(",")}]`
  if (parameter instanceof Uint8Array) return literalSql(Type.binary, parameter)
  if (isInstant(parameter)) return literalSql(Type.timestamptz, microsOf(parameter))
  return quoteText(plainText(parameter))
}

const instantText = (instant: Date | DateTime.DateTime): string =>
  /'(.*)'/.exec(literalSql(Type.timestamptz, microsOf(instant)))?.[1] ?? ""

/** A value as JSON from which a cast to its type gives it back. */
const jsonOf = (parameter: Parameter): unknown => {
  if (parameter === null) return null
  if (isList(parameter)) return parameter.map(jsonOf)
  if (parameter instanceof Uint8Array) return Buffer.from(parameter).toString("hex").replace(/../g, "\\x$&")
  if (isInstant(parameter)) return instantText(parameter)
  // Half a surrogate pair becomes U+FFFD, as in any other text that DuckDB is given.
  return plainText(parameter).replace(/\p{Surrogate}/gu, "\ufffd")
}

const itemsIn = (parameter: Parameter): number =>
  isList(parameter) ? parameter.reduce<number>((count, item) => count + Math.max(1, itemsIn(item)), 0) : 0

/** The constant that the parameter stands for. Throws `InvalidStatement`. */
export const constantSql = (parameter: Parameter): string => {
  const type = parameterType(parameter).toString()
  const hasNoType = type.includes("NULL")
  if (itemsIn(parameter) > longestSpelled) {
    const texts = `CAST(CAST(${quoteText(JSON.stringify(jsonOf(parameter)))} AS JSON) AS ${type.replace(/^[^[]+/, "VARCHAR")})`
    return hasNoType ? texts : `CAST(${texts} AS ${type})`
  }
  // Left untyped, text takes the type of what it is compared with, as a bound string does.
  return typeof parameter === "string" || hasNoType ? textOf(parameter) : `CAST(${textOf(parameter)} AS ${type})`
}

/** The error for a statement with more values than DuckDB can take in a moment. */
export const excessOf = (parameters: ReadonlyArray<Parameter>): LimitExceeded | undefined => {
  const tooMany = (reason: string): LimitExceeded => new LimitExceeded({ limit: "memory", reason })
  if (parameters.length > maxParameters) {
    const remedy = "pass an array as one value, as in id IN ${ids}, or give the rows to Write"
    return tooMany(`a statement takes ${maxParameters} parameters, not ${parameters.length}: ${remedy}`)
  }
  const items = parameters.reduce<number>((count, parameter) => count + itemsIn(parameter), 0)
  return items > maxItems ? tooMany(`the arrays of a statement take ${maxItems} items, not ${items}`) : undefined
}
