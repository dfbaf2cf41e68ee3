/** Turns an application's rows into DuckDB's chunks. A value that does not fit its column exactly is refused. */
import * as Duck from "@duckdb/node-api"
import { kindOf } from "@effect-iceberg/core/private/Rows"
import { RowMismatch } from "@effect-iceberg/core/QueryError"
import * as Datum from "@effect-iceberg/format/Datum"
import * as VariantEncoding from "@effect-iceberg/format/private/VariantEncoding"
import * as Type from "@effect-iceberg/format/Type"
import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Limits } from "../limits.js"
import { foreignSrid } from "../sql/opaque.js"
import type { Sealed } from "./Driver.js"
import { hostOf } from "./Pool.js"

export interface RowChunk {
  readonly chunk: Sealed
  /** Roughly, in memory. */
  readonly bytes: number
}

type Convert = (value: unknown) => Duck.DuckDBValue

/** How the values of one type get into DuckDB. */
interface Encoder {
  readonly type: Duck.DuckDBType
  readonly convert: Convert
}

/** What the encoders of one stream of rows share. */
interface Encoding {
  /** Of the chunk that is being filled. */
  bytes: number
  readonly timezone: string
}

const uuid = (bytes: Uint8Array): Duck.DuckDBValue =>
  Duck.DuckDBUUIDValue.fromUint128(BigInt(`0x${Buffer.from(bytes).toString("hex")}`))

const primitive = (type: Type.Primitive): readonly [Duck.DuckDBType, (datum: Datum.Datum) => Duck.DuckDBValue] => {
  const plain = (datum: Datum.Datum): Duck.DuckDBValue => (datum instanceof Uint8Array ? Duck.blobValue(datum) : datum)
  switch (type.kind) {
    case "boolean":
      return [Duck.BOOLEAN, plain]
    case "long":
      return [Duck.BIGINT, plain]
    case "float":
      return [Duck.FLOAT, plain]
    case "double":
      return [Duck.DOUBLE, plain]
    case "string":
      return [Duck.VARCHAR, plain]
    case "fixed":
    case "binary":
      return [Duck.BLOB, plain]
    case "uuid":
      return [Duck.UUID, (datum) => uuid(Datum.toBytes(type, datum))]
    case "decimal": {
      const { precision, scale } = type
      return [Duck.DECIMAL(precision, scale), (datum) => new Duck.DuckDBDecimalValue(datum as bigint, precision, scale)]
    }
    case "date":
      return [Duck.DATE, (datum) => new Duck.DuckDBDateValue(Number(datum))]
    case "time":
      return [Duck.TIME, (datum) => new Duck.DuckDBTimeValue(datum as bigint)]
    case "timestamp":
      return [Duck.TIMESTAMP, (datum) => new Duck.DuckDBTimestampValue(datum as bigint)]
    case "timestamptz":
      return [Duck.TIMESTAMPTZ, (datum) => new Duck.DuckDBTimestampTZValue(datum as bigint)]
    case "timestamp_ns":
      return [Duck.TIMESTAMP_NS, (datum) => new Duck.DuckDBTimestampNanosecondsValue(datum as bigint)]
    case "timestamptz_ns":
      return [Duck.TIMESTAMPTZ_NS, (datum) => new Duck.DuckDBTimestampTZNanosecondsValue(datum as bigint)]
    case "int":
    case "unknown":
    case "opaque":
      return [Duck.INTEGER, plain]
  }
}

const mismatch = (column: string, reason: string, row?: number): RowMismatch =>
  new RowMismatch({ during: "write", row, column: column || undefined, reason })

/** A default in the form that applications give values in. */
const defaultValue = (type: Type.Type, value: Type.Default | undefined): unknown => {
  if (value === null || value === undefined) return null
  if (Array.isArray(value)) return value.map((item) => defaultValue(Type.children(type)[0]?.type ?? type, item))
  if (value instanceof Map && type.kind === "map") {
    return new Map([...value].map(([k, v]) => [defaultValue(type.key.type, k), defaultValue(type.value.type, v)]))
  }
  if (value instanceof Map) {
    const given = Type.children(type).filter((field) => value.has(field.id))
    return Object.fromEntries(given.map((field) => [field.name, defaultValue(field.type, value.get(field.id))]))
  }
  const isDatum = typeof value !== "object" || value instanceof Uint8Array
  return Type.isPrimitive(type) && isDatum ? Datum.toValue(type)(value) : null
}

/** A promise, an `Option` or a `RegExp` has no keys, and would pass for a row of nulls. */
const isPlainObject = (value: unknown): value is Readonly<Record<string, unknown>> =>
  Predicate.isRecord(value) &&
  Object.prototype.toString.call(value) === "[object Object]" &&
  !(Symbol.iterator in value) &&
  !Predicate.isPromiseLike(value) &&
  !Effect.isEffect(value)

const isLocal = ({ kind }: Type.Primitive): boolean =>
  kind === "date" || kind === "timestamp" || kind === "timestamp_ns"

/** A column without a zone takes an instant as the session's clock shows it, just as it takes a parameter. */
const onWallClock = (value: unknown, path: string, timezone: string): unknown => {
  const isInstant = (value instanceof Date && !Number.isNaN(value.getTime())) || DateTime.isDateTime(value)
  if (!isInstant) return value
  const zoned = DateTime.makeZoned(value, { timeZone: timezone })
  if (Option.isNone(zoned)) throw mismatch(path, `the session's timezone, "${timezone}", is not known`)
  return DateTime.toDate(zoned.value)
}

const record = (
  fields: ReadonlyArray<Type.Field>,
  path: string,
  encoding: Encoding
): { readonly types: Array<Duck.DuckDBType>; readonly convert: (value: unknown) => Array<Duck.DuckDBValue> } => {
  const pathOf = (name: string): string => (path === "" ? name : `${path}.${name}`)
  const names = new Set(fields.map((field) => field.name))
  const members = fields.map((field) => ({
    ...encoder(field, pathOf(field.name), encoding),
    name: field.name,
    isInherited: field.name in Object.prototype,
    fallback: defaultValue(field.type, field.writeDefault)
  }))

  const convert = (value: unknown): Array<Duck.DuckDBValue> => {
    if (!isPlainObject(value)) throw mismatch(path, "expected an object")
    for (const key of Object.keys(value)) {
      if (!names.has(key) && value[key] !== undefined) throw mismatch(pathOf(key), "the table has no such column")
    }
    return members.map(({ convert, fallback, isInherited, name }) => {
      const given = isInherited && !Object.hasOwn(value, name) ? undefined : value[name]
      return convert(given === undefined ? fallback : given)
    })
  }
  return { types: members.map((member) => member.type), convert }
}

const mapEncoder = (type: Type.Map, path: string, encoding: Encoding): Encoder => {
  const keys = encoder(type.key, `${path}.key`, encoding)
  const values = encoder(type.value, `${path}.value`, encoding)
  return {
    type: Duck.MAP(keys.type, values.type),
    convert: (value) => {
      if (!(value instanceof Map) && !isPlainObject(value)) throw mismatch(path, "expected a Map or an object")
      const given: Array<[unknown, unknown]> = value instanceof Map ? [...value] : Object.entries(value)
      const entries = given.map(([key, item]) => ({ key: keys.convert(key), value: values.convert(item) }))
      const distinct = new Set(entries.map(({ key }) => String(key)))
      if (distinct.size < entries.length) throw mismatch(path, "two of its keys are equal")
      return Duck.mapValue(entries)
    }
  }
}

/** A variant goes in Parquet's encoding, and a geometry as the WKB that it was given in. */
const opaqueEncoder = (type: Type.Opaque, path: string, encoding: Encoding): Encoder => ({
  type: Duck.BLOB,
  convert: (value) => {
    const bytes = Type.isVariant(type)
      ? Either.getOrThrowWith(VariantEncoding.encode(value), ({ reason }) =>
          mismatch(path, `a variant cannot hold this value: ${reason}`)
        )
      : value
    if (!(bytes instanceof Uint8Array)) throw mismatch(path, `expected the bytes of WKB, and got ${kindOf(value)}`)
    const srid = Type.isGeometry(type) ? foreignSrid(bytes, type) : undefined
    if (srid !== undefined) throw mismatch(path, `its SRID ${srid} is not the column's reference system`)
    encoding.bytes += bytes.length
    return Duck.blobValue(bytes)
  }
})

const presentEncoder = (type: Type.Type, path: string, encoding: Encoding): Encoder => {
  if (type.kind === "map") return mapEncoder(type, path, encoding)

  if (type.kind === "list") {
    const element = encoder(type.element, `${path}.element`, encoding)
    const convert: Convert = (value) => {
      if (!Array.isArray(value)) throw mismatch(path, "expected an array")
      return Duck.listValue(Array.from(value, (item) => element.convert(item)))
    }
    return { type: Duck.LIST(element.type), convert }
  }

  if (type.kind === "struct") {
    const names = type.fields.map((field) => field.name)
    const { convert, types } = record(type.fields, path, encoding)
    const named = (values: Array<Duck.DuckDBValue>): Duck.DuckDBValue =>
      Duck.structValue(Object.fromEntries(names.map((name, index) => [name, values[index] ?? null])))
    return { type: new Duck.DuckDBStructType(names, types), convert: (value) => named(convert(value)) }
  }

  if (type.kind === "opaque") return opaqueEncoder(type, path, encoding)

  const [duckType, wrap] = primitive(type)
  const isShifted = isLocal(type) && encoding.timezone !== "UTC"
  const convert: Convert = (value) => {
    const datum = Datum.fromValue(type, isShifted ? onWallClock(value, path, encoding.timezone) : value)
    if (Either.isLeft(datum))
      throw mismatch(path, `${Type.format(type)} cannot hold this value exactly, which is ${kindOf(value)}`)
    if (typeof datum.right === "string" || datum.right instanceof Uint8Array) encoding.bytes += datum.right.length
    return wrap(datum.right)
  }
  return { type: duckType, convert }
}

const encoder = (field: Type.Field, path: string, encoding: Encoding): Encoder => {
  const present = presentEncoder(field.type, path, encoding)
  const convert: Convert = (value) => {
    encoding.bytes += 12
    if (value !== null && value !== undefined) return present.convert(value)
    if (field.required) throw mismatch(path, "is required, and cannot be null")
    return null
  }
  return { type: present.type, convert }
}

/** The function takes at most `chunkRows` rows at a time. */
export const rowEncoder = (
  { limits }: { readonly limits: Limits },
  fields: ReadonlyArray<Type.Field>,
  timezone: string
): ((rows: ReadonlyArray<unknown>) => Effect.Effect<RowChunk, RowMismatch>) => {
  const encoding = { bytes: 0, timezone }
  const { convert, types } = record(fields, "", encoding)
  let seen = 0

  return (rows) =>
    Effect.suspend(() => {
      try {
        encoding.bytes = 0
        const chunk = hostOf(limits).seal({ types, rows: rows.map((row) => (seen++, convert(row))) })
        return Effect.succeed({ chunk, bytes: encoding.bytes })
      } catch (error) {
        return error instanceof RowMismatch ? mismatch(error.column ?? "", error.reason, seen) : Effect.die(error)
      }
    })
}
