/** Iceberg's column masks, in DuckDB's SQL. Each keeps its column's type. */
import { isMasked, type Mask } from "@effect-iceberg/format/ReadRestrictions"
import * as Type from "@effect-iceberg/format/Type"
import { literalSql, quoteName, typeSql } from "../sql/types.js"
import { convert } from "./conversions.js"

export interface Masks {
  readonly byId: ReadonlyMap<number, Mask>
  /** In hex, for `sha-256-query-local`. */
  readonly salt: string
}

const alphanum = (text: string): string =>
  `regexp_replace(regexp_replace(${text}, '[^0-9(),.@-]', 'x', 'g'), '[0-9]', 'n', 'g')`

const fixedValue = (type: Type.Type): Type.Default => {
  switch (type.kind) {
    case "struct":
      return new Map(type.fields.map((field) => [field.id, fixedValue(field.type)]))
    case "list":
      return []
    case "map":
      return new Map()
    case "string":
      return "XXXXXXXX"
    case "boolean":
      return false
    case "int":
    case "float":
    case "double":
    case "date":
      return 0
    case "binary":
      return new Uint8Array()
    case "uuid":
      return new Uint8Array(16)
    case "fixed":
      return new Uint8Array(type.length)
    case "unknown":
    case "opaque":
      return null
    default:
      return 0n
  }
}

/** `date_trunc` would round nanoseconds, and cut a zoned value in the session's zone. Going by the date does neither. */
const truncated = (value: string, type: Type.Type, period: "year" | "month"): string => {
  const isZoned = type.kind.startsWith("timestamptz")
  const day = `CAST(${Type.isPrimitive(type) ? convert(value, type, Type.date, false) : "NULL"} AS DATE)`
  const start = `date_trunc('${period}', ${day})`
  return isZoned ? `timezone('UTC', ${start})` : start
}

/** The first bytes of some hex digits, last one first. */
const reversed = (hex: string, bytes: number): string => {
  const groups = Array.from({ length: bytes }, (_, index) => `\\${bytes - index}`)
  return `from_hex(regexp_replace(${hex}, '^${"(..)".repeat(bytes)}.*', '${groups.join("")}'))`
}

const hashed = (value: string, type: Type.Type, salt: string): string => {
  const digest = (bytes: string): string => `sha256(${salt && `from_hex('${salt}') || `}${bytes})`
  if (type.kind === "string") return digest(`encode(${value})`)
  if (type.kind === "binary") return `from_hex(${digest(value)})`
  const width = type.kind === "int" ? 4 : 8
  return `CAST(${reversed(digest(reversed(`hex(CAST(CAST(${value} AS BIT) AS BLOB))`, width)), width)} AS BIT)`
}

const apply = (mask: Mask, value: string, type: Type.Type, salt: string): string => {
  // An older schema may hold the field from before it had a type.
  if (type.kind === "unknown") return "NULL"
  switch (mask) {
    case "mask-alphanum":
      return alphanum(value)
    case "show-first-4":
      return `left(${value}, 4) || ${alphanum(`substring(${value}, 5)`)}`
    case "show-last-4":
      return `${alphanum(`left(${value}, -4)`)} || right(${value}, 4)`
    case "replace-with-null":
      return "NULL"
    case "mask-to-fixed-value":
      return literalSql(type, fixedValue(type))
    case "truncate-to-year":
      return truncated(value, type, "year")
    case "truncate-to-month":
      return truncated(value, type, "month")
    case "sha-256-global":
      return hashed(value, type, "")
    case "sha-256-query-local":
      return hashed(value, type, salt)
  }
}

const within = (field: Type.Field, value: string, masks: Masks, depth: number): string => {
  const { type } = field
  if (!isMasked(field, masks.byId)) return value
  const mask = masks.byId.get(field.id)
  if (mask !== undefined) return `CAST(${apply(mask, value, type, masks.salt)} AS ${typeSql(type)})`

  const item = `masked${depth}`
  const child = (inner: Type.Field, text: string): string => within(inner, text, masks, depth + 1)
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${child(type.element, item)})`
  if (type.kind === "map") {
    const entry = `struct_pack(key := struct_extract_at(${item}, 1), value := ${child(type.value, `struct_extract_at(${item}, 2)`)})`
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`
  }
  const members = Type.children(type).map(
    (inner, index) => `${quoteName(inner.name)} := ${child(inner, `struct_extract_at(${value}, ${index + 1})`)}`
  )
  return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.join(", ")}) END`
}

/** A top-level field's value as a restricted caller sees it. */
export const maskedSql = (field: Type.Field, value: string, masks: Masks): string => within(field, value, masks, 0)
