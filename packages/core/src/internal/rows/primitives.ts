/** How the primitives of a `Schema` correspond to cells. Each reader leaves alone what it cannot convert exactly. */
import * as Type from "@effect-iceberg/format/Type"
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as Encoding from "effect/Encoding"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"

/** A schema's encoded value from a cell that is not null. A time without a zone is in the session's. */
export type FromCell = (cell: unknown, timezone: string) => unknown

export interface Primitive {
  readonly kind: "primitive"
  /** The column that it gets, unless another is stated. */
  readonly type: Type.Primitive
  /** The other columns that can hold it. */
  readonly alternatives: ReadonlyArray<string>
  readonly fromCell?: FromCell | undefined
  /** Undoes an encoding that was made for JSON, for a column that holds the value itself. */
  readonly toCell?: ((encoded: unknown) => unknown) | undefined
}

/** How `alternatives` names a type. */
export const kindOf = (type: Type.Type): string => (Type.isGeometry(type) ? "geometry" : type.kind)

const temporal = ["date", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"]
const exact = ["int", "long", "decimal"]

const primitive = (type: Type.Primitive, alternatives: ReadonlyArray<string>, fromCell?: FromCell): Primitive => ({
  kind: "primitive",
  type,
  alternatives,
  fromCell
})

const decimalText = /^-?\d+(\.\d+)?$/

const toBigDecimal = (cell: unknown): unknown =>
  typeof cell === "bigint" || Number.isInteger(cell) || (typeof cell === "string" && decimalText.test(cell))
    ? BigDecimal.unsafeFromString(String(cell))
    : cell

const toNumber = (cell: unknown): unknown => {
  if (typeof cell === "number") return cell
  if (typeof cell === "bigint") return Number.isSafeInteger(Number(cell)) ? Number(cell) : cell
  const decimal = toBigDecimal(cell)
  const isExact =
    BigDecimal.isBigDecimal(decimal) && BigDecimal.equals(decimal, BigDecimal.unsafeFromNumber(Number(cell)))
  return isExact ? Number(cell) : cell
}

const toBigInt = (cell: unknown): unknown => {
  if (typeof cell === "number") return Number.isSafeInteger(cell) ? BigInt(cell) : cell
  return typeof cell === "string" && /^-?\d+$/.test(cell) ? BigInt(cell) : cell
}

const momentText = /^([+-]?)(\d{4,6})(-\d\d-\d\d)(T[\d:.]+)?(Z)?$/

const toDate: FromCell = (cell, timezone) => {
  const match = typeof cell === "string" ? momentText.exec(cell) : null
  if (match === null) return cell
  const [, sign, year = "", day, time = "T00:00:00", zone] = match
  // JavaScript takes a year of four digits, or of a sign and six.
  const utc = new Date(
    `${sign === "" && year.length === 4 ? year : `${sign || "+"}${year.padStart(6, "0")}`}${day}${time}Z`
  )
  if (Number.isNaN(utc.getTime())) return cell
  if (zone !== undefined || timezone === "UTC") return utc
  return Option.match(DateTime.makeZoned(utc, { timeZone: timezone, adjustForTimeZone: true }), {
    onNone: () => cell,
    onSome: DateTime.toDateUtc
  })
}

const moment = (encode: (date: Date) => unknown): Primitive =>
  primitive(Type.timestamptz, temporal, (cell, timezone) => {
    const date = toDate(cell, timezone)
    return date instanceof Date ? encode(date) : cell
  })

const encodedMoment = (encode: (date: Date) => string | number): Primitive => ({
  ...moment(encode),
  toCell: (encoded) => (typeof encoded === "string" || typeof encoded === "number" ? new Date(encoded) : encoded)
})

const encodedBytes = <A>(encode: (bytes: Uint8Array) => A, decode: (encoded: A) => unknown): Primitive => ({
  ...primitive(Type.binary, ["fixed", "geometry"], (cell) => (cell instanceof Uint8Array ? encode(cell) : cell)),
  // The schema has just encoded it, so it is an `A`.
  toCell: (encoded) => decode(encoded as A)
})

const toText: FromCell = (cell) => (typeof cell === "bigint" || typeof cell === "number" ? String(cell) : cell)

const anyDecimal = Type.decimal(38, 18)

export const boolean: Primitive = primitive(Type.boolean, [])
export const string: Primitive = primitive(Type.string, ["uuid", "time", "decimal", ...temporal])
export const number: Primitive = primitive(Type.double, ["float", ...exact], toNumber)
export const integer: Primitive = { ...number, type: Type.long }
export const bigint: Primitive = primitive(Type.long, exact, toBigInt)

/** By the tag of a declaration's type constructor. */
export const declared: Readonly<Record<string, Primitive>> = {
  Date: moment(identity),
  Uint8Array: primitive(Type.binary, ["fixed", "geometry"]),
  "effect/DateTime.Utc": moment(DateTime.unsafeFromDate),
  "effect/BigDecimal": primitive(anyDecimal, ["decimal"], toBigDecimal)
}

const encodings: ReadonlyArray<readonly [Schema.Schema.Any, Primitive]> = [
  [Schema.DateFromString, encodedMoment((date) => date.toISOString())],
  [Schema.DateTimeUtc, encodedMoment((date) => date.toISOString())],
  [Schema.DateFromNumber, encodedMoment((date) => date.getTime())],
  [Schema.DateTimeUtcFromNumber, encodedMoment((date) => date.getTime())],
  [Schema.BigInt, primitive(Type.long, exact, toText)],
  [Schema.BigDecimal, primitive(anyDecimal, ["decimal"], toText)],
  [Schema.NumberFromString, primitive(Type.string, exact, toText)],
  [
    Schema.Uint8Array,
    encodedBytes(
      (bytes) => Array.from(bytes),
      (items) => Uint8Array.from(items)
    )
  ],
  [
    Schema.Uint8ArrayFromBase64,
    encodedBytes(Encoding.encodeBase64, (text) => Either.getOrThrow(Encoding.decodeBase64(text)))
  ],
  [
    Schema.Uint8ArrayFromBase64Url,
    encodedBytes(Encoding.encodeBase64Url, (text) => Either.getOrThrow(Encoding.decodeBase64Url(text)))
  ],
  [Schema.Uint8ArrayFromHex, encodedBytes(Encoding.encodeHex, (text) => Either.getOrThrow(Encoding.decodeHex(text)))]
]

/** Effect's own encodings for JSON. Any other transformation is the application's, and what it encodes is stored. */
export const encodedBy = ({ transformation }: AST.Transformation): Primitive | undefined =>
  encodings.find(([{ ast }]) => ast._tag === "Transformation" && ast.transformation === transformation)?.[1]
