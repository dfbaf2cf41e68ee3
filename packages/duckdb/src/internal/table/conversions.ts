/** From the type that a file stores to that of its column: exactly where the column can hold the value, else floored. */
import * as Type from "@effect-iceberg/format/Type"
import { typeSql } from "../sql/types.js"

const isTimestamp = ({ kind }: Type.Primitive): boolean => kind.startsWith("timestamp")
const isZoned = ({ kind }: Type.Primitive): boolean => kind.startsWith("timestamptz")
const isInteger = ({ kind }: Type.Primitive): boolean => kind === "int" || kind === "long"
const isBytes = ({ kind }: Type.Primitive): boolean => kind === "binary" || kind === "fixed"

/** DuckDB's casts round to the nearest, which can reach the next day, and its division goes towards zero. */
const flooredMicros = (nanos: string): string => `(${nanos} // 1000 - CAST(${nanos} % 1000 < 0 AS BIGINT))`

/** Zoned or not, a stored timestamp counts from the epoch in UTC, where a cast would apply the session's zone. */
const fromTimestamp = (value: string, from: Type.Primitive, to: Type.Primitive): string | undefined => {
  const losesDigits = from.kind.endsWith("_ns") && !to.kind.endsWith("_ns")
  const cut = losesDigits ? `make_timestamp(${flooredMicros(`epoch_ns(${value})`)})` : value
  if (!isTimestamp(to) && to.kind !== "date") return undefined
  return (isZoned(from) && !losesDigits) === isZoned(to) ? cut : `timezone('UTC', ${cut})`
}

const fromDecimal = (value: string, from: Type.Decimal, to: Type.Primitive): string | undefined => {
  const scale = to.kind === "decimal" ? to.scale : isInteger(to) ? 0 : undefined
  if (scale === undefined) return to.kind === "double" ? value : undefined
  if (scale >= from.scale) return value
  const cut = `trunc(${value}, ${scale})`
  return `(${cut} - CASE WHEN ${value} < ${cut} THEN CAST('1e-${scale}' AS DECIMAL(${scale + 1},${scale})) ELSE 0 END)`
}

/** The nearest of a floating type, or the one below it if that is too high. */
const flooredTo = (value: string, to: Type.Primitive, exact: string): string => {
  const nearest = `CAST(${value} AS ${typeSql(to)})`
  const below = `nextafter(${nearest}, CAST('-inf' AS ${typeSql(to)}))`
  return `CASE WHEN CAST(${nearest} AS ${exact}) > ${value} THEN ${below} ELSE ${nearest} END`
}

/** What has to happen before the cast. `undefined` where a stored value has no one meaning in the column's type. */
export const convert = (
  value: string,
  from: Type.Primitive,
  to: Type.Primitive,
  inNanos: boolean
): string | undefined => {
  if (from.kind === "unknown") return "NULL"
  if (from.kind === "time" && to.kind === "time" && inNanos) {
    return `CAST(make_timestamp(epoch_ns(${value}) // 1000) AS TIME)`
  }
  if (Type.isGeometry(to)) return Type.isGeometry(from) || from.kind === "binary" ? value : undefined
  if (Type.canPromote(from, to, 3)) return value
  if (isTimestamp(from)) return fromTimestamp(value, from, to)
  if (from.kind === "date") return isZoned(to) ? `timezone('UTC', CAST(${value} AS TIMESTAMP))` : undefined
  if (from.kind === "decimal") return fromDecimal(value, from, to)
  if (from.kind === "double") return to.kind === "float" ? flooredTo(value, to, "DOUBLE") : undefined
  if (isInteger(from)) {
    // A count of days has one meaning. A count of some unit of time, or of 64 bits under a date, has several.
    if (to.kind === "date") return from.kind === "int" ? `(DATE '1970-01-01' + CAST(${value} AS INTEGER))` : undefined
    if (Type.isFloating(to)) return flooredTo(value, to, "HUGEINT")
    return isInteger(to) || to.kind === "decimal" ? value : undefined
  }
  if (from.kind === "string") return isBytes(to) ? `encode(${value})` : to.kind === "uuid" ? value : undefined
  if (from.kind === "uuid") return isBytes(to) || to.kind === "string" ? value : undefined
  if (isBytes(from) && to.kind === "string") return `decode(${value}, 'replace')`
  return isBytes(from) && (isBytes(to) || to.kind === "uuid") ? value : undefined
}
