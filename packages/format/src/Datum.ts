/** Primitive values, in the form that bounds, partitions and filters use. */
import * as Either from "effect/Either"
import { type Invalid, Malformed } from "./FormatError.js"
import * as Binary from "./internal/values/binary.js"
import { describe, place } from "./internal/values/coerce.js"
import { hasNanoseconds, hasZone } from "./internal/values/integers.js"
import { attempt, refuse } from "./internal/values/refusal.js"
import * as Text from "./internal/values/text.js"
import * as Type from "./Type.js"

/**
 * A primitive as Iceberg stores it.
 *
 * | Type | Datum |
 * | --- | --- |
 * | `boolean`, `string` | themselves |
 * | `int`, `float`, `double`, `date` (days) | `number` |
 * | `long`, `decimal` (unscaled), `time` and timestamps (their unit) | `bigint` |
 * | `uuid`, `fixed`, `binary` | `Uint8Array` |
 */
export type Datum = boolean | number | bigint | string | Uint8Array

/**
 * A primitive as applications see it. It is the datum, except that these are exact text:
 * decimal `"9.90"`, date `"2024-01-31"`, time `"12:00:00.000001"`, timestamp `"2024-01-31T12:00:00.000001"`,
 * timestamptz `"2024-01-31T12:00:00.000001Z"` (always 6 fraction digits, or 9 for nanoseconds), and uuid.
 * Years before 0 and after 9999 carry a sign.
 */
export type Value = boolean | number | bigint | string | Uint8Array

/**
 * Takes a `Value`, or what people would pass for one (number, Date, BigDecimal, DateTime), if nothing is lost.
 * The one rounding is of a number to the nearest `float`. Text with no zone offset is in UTC.
 */
export const fromValue = (type: Type.Primitive, value: unknown): Either.Either<Datum, Invalid> =>
  attempt(() => {
    const found = place(type, value)
    if (found.kind === "exact") return found.datum

    const isTooPrecise = found.kind === "after" && type.kind !== "float"
    return refuse(
      `${describe(value)} is ${isTooPrecise ? "more precise than" : "outside the range of"} ${Type.format(type)}`
    )
  })

/** Made once per column, and fast enough to run on every row of a result. */
export const toValue = (type: Type.Primitive): ((datum: Datum) => Value) => {
  switch (type.kind) {
    case "date":
      return (datum) => Text.cachedDate(datum as number)
    case "time":
      return (datum) => Text.time(datum as bigint)
    case "timestamp":
    case "timestamptz":
    case "timestamp_ns":
    case "timestamptz_ns": {
      const text = (hasNanoseconds(type) ? Text.timestampNs : Text.timestamp)(hasZone(type) ? "Z" : "")
      return (datum) => text(datum as bigint)
    }
    case "uuid":
      return (datum) => Text.uuid(datum as Uint8Array)
    case "decimal": {
      const text = Text.decimal(type.scale)
      return (datum) => text(datum as bigint)
    }
    default:
      return (datum) => datum
  }
}

/** The datum as people read it: its `Value` as text, with bytes in hex. */
export const format = (type: Type.Primitive, datum: Datum): string => {
  const value = toValue(type)(datum)
  if (value instanceof Uint8Array) return Text.hex(value)
  if (type.kind === "date" || type.kind.startsWith("timestamp")) return Text.withShortYear(String(value))
  return Object.is(value, -0) ? "-0" : String(value)
}

const encoder = new TextEncoder()

/** The single-value binary form, which bounds are stored in. */
export const toBytes = (type: Type.Primitive, datum: Datum): Uint8Array => {
  if (datum instanceof Uint8Array) return datum
  if (typeof datum === "string") return encoder.encode(datum)
  switch (type.kind) {
    case "boolean":
      return Uint8Array.of(Number(datum))
    case "int":
    case "date":
      return Binary.written(4, (view) => view.setInt32(0, Number(datum), true))
    case "float":
      return Binary.written(4, (view) => view.setFloat32(0, Number(datum), true))
    case "double":
      return Binary.written(8, (view) => view.setFloat64(0, Number(datum), true))
    case "decimal":
      return Binary.fromUnscaled(BigInt(datum))
    default:
      return Binary.written(8, (view) => view.setBigInt64(0, BigInt(datum), true))
  }
}

/** Reads the single-value binary form, also of a type that was promoted since the bytes were written. */
export const fromBytes = (type: Type.Primitive, bytes: Uint8Array): Either.Either<Datum, Malformed> => {
  const datum = Binary.readDatum(type, bytes)
  return datum === undefined
    ? Either.left(new Malformed({ what: "value", reason: `these ${bytes.length} bytes are no ${Type.format(type)}` }))
    : Either.right(datum)
}

/** Iceberg's sort order for the type: strings by code point, bytes unsigned, -0.0 before 0.0, and NaN last. */
export const comparator = (type: Type.Primitive): ((a: Datum, b: Datum) => number) => {
  switch (type.kind) {
    case "string":
      return (a, b) => Binary.compareStrings(a as string, b as string)
    case "uuid":
    case "fixed":
    case "binary":
    case "opaque":
      return (a, b) => Binary.compareBytes(a as Uint8Array, b as Uint8Array)
    case "float":
    case "double":
      return (a, b) =>
        Binary.compareNumbers(a as number, b as number) || Number(Object.is(b, -0)) - Number(Object.is(a, -0))
    default:
      return (a, b) => (a < b ? -1 : a > b ? 1 : 0)
  }
}

/** Shortens a string to `length` code points, or a binary to `length` bytes. Other types stay whole. */
export const truncateLower = (type: Type.Primitive, datum: Datum, length: number): Datum => {
  if (type.kind === "binary" && datum instanceof Uint8Array)
    return datum.length <= length ? datum : datum.subarray(0, length)
  if (typeof datum !== "string" || datum.length <= length) return datum

  let end = 0
  for (let count = 0; count < length && end < datum.length; count++) end += datum.codePointAt(end)! > 0xffff ? 2 : 1
  return datum.slice(0, end)
}

/** Shortens like {@link truncateLower} and rounds up. A bound that cannot be rounded up gives `undefined`. */
export const truncateUpper = (type: Type.Primitive, datum: Datum, length: number): Datum | undefined => {
  const prefix = truncateLower(type, datum, length)
  if (prefix === datum) return datum

  if (prefix instanceof Uint8Array) {
    const last = prefix.findLastIndex((byte) => byte < 0xff)
    return last < 0
      ? undefined
      : Uint8Array.from(prefix.subarray(0, last + 1), (byte, index) => (index === last ? byte + 1 : byte))
  }

  const characters = Array.from(String(prefix))
  const last = characters.findLastIndex((character) => character !== "\u{10ffff}")
  const codePoint = characters[last]?.codePointAt(0)
  if (codePoint === undefined) return undefined
  // The code points between these two are surrogates, which UTF-8 cannot store.
  return characters.slice(0, last).join("") + String.fromCodePoint(codePoint === 0xd7ff ? 0xe000 : codePoint + 1)
}
