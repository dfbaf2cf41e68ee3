/** Types and column definitions. DuckDB's parser knows neither `FIXED(n)` nor `NOT NULL` within a type. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import type { Cursor } from "./Cursor.js"
import { refuse } from "./parseParts.js"
import type { Column, Fragment } from "./syntax.js"

const maxDepth = 100

const spellings: ReadonlyArray<readonly [Type.Primitive, ...Array<string>]> = [
  [Type.boolean, "BOOLEAN", "BOOL"],
  [Type.int, "INTEGER", "INT", "INT4", "INT32", "SMALLINT", "INT2", "TINYINT", "USMALLINT", "UTINYINT"],
  [Type.long, "BIGINT", "LONG", "INT8", "INT64", "UINTEGER"],
  [Type.decimal(20, 0), "UBIGINT"],
  [Type.float, "FLOAT", "REAL", "FLOAT4"],
  [Type.double, "DOUBLE", "FLOAT8"],
  [Type.date, "DATE"],
  [Type.time, "TIME"],
  [Type.timestamp, "TIMESTAMP", "DATETIME", "TIMESTAMP_NTZ", "TIMESTAMP_US", "TIMESTAMP_MS", "TIMESTAMP_S"],
  [Type.timestamptz, "TIMESTAMPTZ"],
  [Type.timestampNs, "TIMESTAMP_NS"],
  [Type.timestamptzNs, "TIMESTAMPTZ_NS"],
  [Type.string, "VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER"],
  [Type.uuid, "UUID"],
  [Type.binary, "BLOB", "BINARY", "VARBINARY", "BYTEA"],
  [Type.unknown, "UNKNOWN"]
]

const simpleTypes = new Map(spellings.flatMap(([type, ...names]) => names.map((name) => [name, type] as const)))

const timestamp = (cursor: Cursor, name: string, precision = 6): Type.Primitive => {
  const hasZone = cursor.take("WITH TIME ZONE", "WITHOUT TIME ZONE") === "WITH TIME ZONE" || name === "TIMESTAMPTZ"
  if (precision > 9) throw cursor.error("a timestamp has at most 9 digits after the second")
  if (precision > 6) return hasZone ? Type.timestamptzNs : Type.timestampNs
  return hasZone ? Type.timestamptz : Type.timestamp
}

const opaque = (cursor: Cursor): Type.Type | undefined => {
  if (cursor.accept("VARIANT")) return Type.variant
  if (!cursor.accept("GEOMETRY")) return undefined
  if (!cursor.accept("(")) return Type.geometry()
  const crs = cursor.literal("a coordinate reference system, as a string")
  cursor.expect(")")
  return Type.geometry(crs)
}

const primitive = (cursor: Cursor): Type.Primitive => {
  refuse(cursor, "TIME WITH TIME ZONE")
  const name = cursor.name("a type").toUpperCase()
  const isKnown = simpleTypes.has(name) || ["DECIMAL", "NUMERIC", "FIXED"].includes(name)
  if (!isKnown) throw new Unsupported({ feature: `the type ${name} in an Iceberg table` })

  if (name === "DOUBLE") cursor.accept("PRECISION")
  if (name === "CHARACTER") cursor.accept("VARYING")
  if (name === "TIME") cursor.accept("WITHOUT TIME ZONE")
  const [size, scale] = cursor.sees("(") || name === "FIXED" ? cursor.list(() => cursor.integer("a whole number")) : []

  if (name === "FIXED") return Type.fixed(size ?? 0)
  if (name === "TIMESTAMP" || name === "TIMESTAMPTZ") return timestamp(cursor, name, size)
  if (name === "FLOAT" && size !== undefined && size > 24) return Type.double
  return simpleTypes.get(name) ?? (size === undefined ? Type.decimal(18, 3) : Type.decimal(size, scale ?? 0))
}

const member = (cursor: Cursor, depth: number): Type.Declaration => ({
  type: type(cursor, depth + 1),
  required: cursor.accept("NOT NULL"),
  doc: cursor.accept("COMMENT") ? cursor.literal("a string") : undefined
})

const nested = (cursor: Cursor, depth: number): Type.Type | undefined => {
  const kind = cursor.take("STRUCT", "ROW", "MAP", "LIST", "ARRAY")
  if (kind === undefined) return undefined
  const [open, close] = cursor.sees("<") ? ["<", ">"] : ["(", ")"]

  if (kind === "STRUCT" || kind === "ROW") {
    const field = (): Type.Declaration & { name: string } => {
      const name = cursor.name("a field's name")
      cursor.accept(":")
      return { name, ...member(cursor, depth) }
    }
    return Type.struct(cursor.list(field, open, close))
  }

  cursor.expect(open)
  const first = member(cursor, depth)
  if (kind === "MAP") cursor.expect(",")
  const result = kind === "MAP" ? Type.map(first, member(cursor, depth)) : Type.list(first)
  cursor.expect(close)
  return result
}

export const type = (cursor: Cursor, depth = 0): Type.Type => {
  const checkDepth = (): void => {
    if (depth > maxDepth) throw cursor.error(`types nest at most ${maxDepth} deep`)
  }
  checkDepth()
  let result = nested(cursor, depth) ?? opaque(cursor) ?? primitive(cursor)
  for (; cursor.accept("[ ]"); depth++) {
    checkDepth()
    result = Type.list(result)
  }
  if (cursor.sees("[")) throw new Unsupported({ feature: "an array of fixed size in an Iceberg table" })
  return result
}

const otherConstraints = ["UNIQUE", "CHECK", "REFERENCES", "GENERATED", "COLLATE"]
const constraints = ["NOT NULL", "PRIMARY KEY", "COMMENT", "FIRST", "AFTER", "BEFORE", ...otherConstraints]

/** Iceberg stores a default as one value, so `now()` would stand still. */
export const constant = (cursor: Cursor): Fragment => {
  const start = cursor.position
  const value = cursor.expression(...constraints)
  const varying = cursor.tokens.slice(start, cursor.position).find((token, index, tokens) => {
    const isCall = token.kind !== "symbol" && tokens[index + 1]?.key === "("
    return (isCall && !["CAST", "DECIMAL"].includes(token.key)) || /^(CURRENT_|LOCALTIME|SELECT$|FROM$)/.test(token.key)
  })
  if (varying) throw new Unsupported({ feature: `a default that is not a constant (${varying.value})` })
  return value
}

/** What follows a column's name. */
export const column = (cursor: Cursor, name: string): { readonly definition: Column; readonly isKey: boolean } => {
  let isKey = false
  let result: Column = {
    name,
    type: type(cursor),
    required: false,
    doc: undefined,
    default: undefined
  }
  for (;;) {
    refuse(cursor, ...otherConstraints)
    if (cursor.accept("NOT NULL")) result = { ...result, required: true }
    else if (cursor.accept("PRIMARY KEY")) isKey = true
    else if (cursor.accept("DEFAULT")) result = { ...result, default: constant(cursor) }
    else if (cursor.accept("COMMENT")) result = { ...result, doc: cursor.literal("a string") }
    else if (!cursor.accept("NULL")) return { definition: result, isKey }
  }
}
