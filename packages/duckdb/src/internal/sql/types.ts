/** Iceberg's names, types and values in DuckDB's SQL, and DuckDB's types in Iceberg's. */
import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api"
import * as Datum from "@effect-iceberg/format/Datum"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`

/** SQL text ends at a NUL, so that one character is spelled out. */
export const quoteText = (text: string): string => {
  const quoted = `'${text.replaceAll("'", "''")}'`
  return text.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted
}

const simpleSql: Readonly<Record<Type.Simple["kind"], string>> = {
  boolean: "BOOLEAN",
  int: "INTEGER",
  long: "BIGINT",
  float: "FLOAT",
  double: "DOUBLE",
  date: "DATE",
  time: "TIME",
  timestamp: "TIMESTAMP",
  timestamptz: "TIMESTAMPTZ",
  timestamp_ns: "TIMESTAMP_NS",
  timestamptz_ns: "TIMESTAMPTZ_NS",
  string: "VARCHAR",
  uuid: "UUID",
  binary: "BLOB",
  unknown: '"NULL"'
}

/** Other opaque types than `variant` and `geometry` are never read, so any type will hold their place. */
export const typeSql = (type: Type.Type): string => {
  switch (type.kind) {
    case "decimal":
      return `DECIMAL(${type.precision},${type.scale})`
    case "fixed":
      return "BLOB"
    case "opaque":
      return Type.isVariant(type) ? "VARIANT" : Type.isGeometry(type) ? "GEOMETRY" : "BLOB"
    case "struct":
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${typeSql(field.type)}`).join(", ")})`
    case "list":
      return `${typeSql(type.element.type)}[]`
    case "map":
      return `MAP(${typeSql(type.key.type)}, ${typeSql(type.value.type)})`
    default:
      return simpleSql[type.kind]
  }
}

/** DuckDB has no year 0, and takes no sign before a year. */
const calendarText = (iso: string): string =>
  iso.replace(/^([+-]?\d+)(-\d\d-\d\d)/, (_, year: string, rest: string) =>
    Number(year) > 0
      ? `${String(Number(year)).padStart(4, "0")}${rest}`
      : `${String(1 - Number(year)).padStart(4, "0")}${rest} (BC)`
  )

const primitiveSql = (type: Type.Primitive, datum: Datum.Datum): string => {
  const text = Datum.format(type, datum)
  if (type.kind === "binary" || type.kind === "fixed") return `from_hex('${text}')`
  return quoteText(type.kind === "date" || type.kind.startsWith("timestamp") ? calendarText(text) : text)
}

const untypedSql = (type: Type.Type, value: Type.Default): string => {
  if (value === null) return "NULL"
  if (typeof value !== "object" || value instanceof Uint8Array) {
    return Type.isPrimitive(type) ? primitiveSql(type, value) : "NULL"
  }
  if (!("get" in value)) {
    return type.kind === "list" ? `[${value.map((item) => literalSql(type.element.type, item)).join(", ")}]` : "NULL"
  }
  if (type.kind === "map") {
    const entries = Array.from(
      value,
      ([key, item]) => `${literalSql(type.key.type, key)}: ${literalSql(type.value.type, item)}`
    )
    return `MAP {${entries.join(", ")}}`
  }
  const fields = Type.children(type).map((field) => {
    const item = value.has(field.id) ? value.get(field.id) : field.initialDefault
    return `${quoteName(field.name)} := ${literalSql(field.type, item ?? null)}`
  })
  return `struct_pack(${fields.join(", ")})`
}

/** A constant of exactly this type. */
export const literalSql = (type: Type.Type, value: Type.Default): string =>
  `CAST(${untypedSql(type, value)} AS ${typeSql(type)})`

const primitives: Readonly<Partial<Record<DuckDBTypeId, Type.Primitive>>> = {
  [DuckDBTypeId.BOOLEAN]: Type.boolean,
  [DuckDBTypeId.TINYINT]: Type.int,
  [DuckDBTypeId.SMALLINT]: Type.int,
  [DuckDBTypeId.INTEGER]: Type.int,
  [DuckDBTypeId.UTINYINT]: Type.int,
  [DuckDBTypeId.USMALLINT]: Type.int,
  [DuckDBTypeId.UINTEGER]: Type.long,
  [DuckDBTypeId.BIGINT]: Type.long,
  [DuckDBTypeId.UBIGINT]: Type.decimal(20, 0),
  [DuckDBTypeId.HUGEINT]: Type.decimal(38, 0),
  [DuckDBTypeId.UHUGEINT]: Type.decimal(38, 0),
  [DuckDBTypeId.FLOAT]: Type.float,
  [DuckDBTypeId.DOUBLE]: Type.double,
  [DuckDBTypeId.DATE]: Type.date,
  [DuckDBTypeId.TIME]: Type.time,
  [DuckDBTypeId.TIMESTAMP_S]: Type.timestamp,
  [DuckDBTypeId.TIMESTAMP_MS]: Type.timestamp,
  [DuckDBTypeId.TIMESTAMP]: Type.timestamp,
  [DuckDBTypeId.TIMESTAMP_TZ]: Type.timestamptz,
  [DuckDBTypeId.TIMESTAMP_NS]: Type.timestampNs,
  [DuckDBTypeId.TIMESTAMP_TZ_NS]: Type.timestamptzNs,
  [DuckDBTypeId.VARCHAR]: Type.string,
  [DuckDBTypeId.ENUM]: Type.string,
  [DuckDBTypeId.UUID]: Type.uuid,
  [DuckDBTypeId.BLOB]: Type.binary,
  [DuckDBTypeId.VARIANT]: Type.variant,
  [DuckDBTypeId.GEOMETRY]: Type.geometry(),
  [DuckDBTypeId.SQLNULL]: Type.unknown
}

/** The nearest type that Iceberg has. Its fields have no ids yet. */
export const icebergTypeOf = (type: DuckDBType): Either.Either<Type.Type, Unsupported> => {
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return Either.right(Type.decimal(type.width, type.scale))
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return Either.map(icebergTypeOf(type.valueType), Type.list)
    case DuckDBTypeId.MAP:
      return Either.zipWith(icebergTypeOf(type.keyType), icebergTypeOf(type.valueType), Type.map)
    case DuckDBTypeId.STRUCT:
      return Either.map(Either.all(type.entryTypes.map(icebergTypeOf)), (types) =>
        Type.struct(types.map((entry, index) => ({ name: type.entryNames[index] ?? "", type: entry })))
      )
    default:
      return Either.fromNullable(
        primitives[type.typeId],
        () => new Unsupported({ feature: `the type ${type.toString()}, which Iceberg does not have` })
      )
  }
}
