/** JavaScript values in Parquet's binary encoding of a variant, version 1. */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import type * as Either from "effect/Either"
import type { Invalid } from "../FormatError.js"
import { attempt, refuse } from "../internal/values/refusal.js"

const maxDepth = 100
const maxDigits = 38
const maxShortString = 63

const basicTypes = { primitive: 0, shortString: 1, object: 2, array: 3 }
const primitives = {
  null: 0,
  true: 1,
  false: 2,
  int32: 5,
  int64: 6,
  double: 7,
  decimal16: 10,
  timestamptz: 12,
  binary: 15,
  string: 16
}

/** Sizes and offsets take as few bytes as the largest needs. */
const widthOf = (largest: number): number => (largest < 2 ** 8 ? 1 : largest < 2 ** 16 ? 2 : largest < 2 ** 24 ? 3 : 4)

const unsigned = (width: number, values: ReadonlyArray<number>): Buffer => {
  const bytes = Buffer.alloc(width * values.length)
  values.forEach((value, index) => bytes.writeUIntLE(value, width * index, width))
  return bytes
}

const signed = (width: number, value: bigint): Buffer =>
  Buffer.from(
    BigInt.asUintN(8 * width, value)
      .toString(16)
      .padStart(2 * width, "0"),
    "hex"
  ).reverse()

const offsetsOf = (parts: ReadonlyArray<Uint8Array>): Array<number> => {
  let end = 0
  return [0, ...parts.map(({ length }) => (end += length))]
}

const primitive = (type: keyof typeof primitives, ...data: ReadonlyArray<Uint8Array>): Buffer =>
  Buffer.concat([Uint8Array.of((primitives[type] << 2) | basicTypes.primitive), ...data])

const utf8 = (text: string): Buffer =>
  /\p{Surrogate}/u.test(text) ? refuse("it holds text that is not Unicode") : Buffer.from(text)

const number = (value: number): Buffer => {
  if (Object.is(value, value | 0)) return primitive("int32", signed(4, BigInt(value)))
  const bytes = Buffer.alloc(8)
  bytes.writeDoubleLE(value)
  return primitive("double", bytes)
}

const decimal = (given: BigDecimal.BigDecimal): Buffer => {
  const { scale, value } = given.scale < 0 ? BigDecimal.scale(given, 0) : given
  const fits = scale <= maxDigits && String(value).replace("-", "").length <= maxDigits
  return fits
    ? primitive("decimal16", Uint8Array.of(scale), signed(16, value))
    : refuse(`it holds a decimal of more than ${maxDigits} digits`)
}

const instant = (millis: number): Buffer =>
  Number.isNaN(millis)
    ? refuse("it holds an invalid Date")
    : primitive("timestamptz", signed(8, BigInt(millis) * 1000n))

/** An object's `ids` are those of its keys. An array has none. */
const container = (members: ReadonlyArray<Uint8Array>, ids?: ReadonlyArray<number>): Buffer => {
  const offsets = offsetsOf(members)
  const isLarge = members.length > 255
  const offsetWidth = widthOf(offsets.at(-1) ?? 0)
  const idWidth = widthOf(ids?.reduce((most, id) => Math.max(most, id), 0) ?? 0)
  const header = ids
    ? (((Number(isLarge) << 4) | ((idWidth - 1) << 2) | (offsetWidth - 1)) << 2) | basicTypes.object
    : (((Number(isLarge) << 2) | (offsetWidth - 1)) << 2) | basicTypes.array
  const count = unsigned(isLarge ? 4 : 1, [members.length])
  return Buffer.concat([
    Uint8Array.of(header),
    count,
    unsigned(idWidth, ids ?? []),
    unsigned(offsetWidth, offsets),
    ...members
  ])
}

const encodeValue = (value: unknown, keys: Map<string, number>, depth: number): Buffer => {
  if (depth > maxDepth) return refuse(`it nests deeper than ${maxDepth} levels`)
  if (value === null) return primitive("null")
  if (typeof value === "boolean") return primitive(value ? "true" : "false")
  if (typeof value === "number") return number(value)
  if (typeof value === "bigint") {
    return BigInt.asIntN(64, value) === value
      ? primitive("int64", signed(8, value))
      : refuse("it holds an integer of more than 64 bits")
  }
  if (typeof value === "string") {
    const bytes = utf8(value)
    if (bytes.length > maxShortString) return primitive("string", unsigned(4, [bytes.length]), bytes)
    return Buffer.concat([Uint8Array.of((bytes.length << 2) | basicTypes.shortString), bytes])
  }
  if (value instanceof Uint8Array) return primitive("binary", unsigned(4, [value.length]), value)
  if (value instanceof Date) return instant(value.getTime())
  if (DateTime.isDateTime(value)) return instant(value.epochMillis)
  if (BigDecimal.isBigDecimal(value)) return decimal(value)
  if (Array.isArray(value)) return container(Array.from(value, (item) => encodeValue(item, keys, depth + 1)))
  if (typeof value !== "object" || ![Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    return refuse("it holds something that is no primitive, array or plain object")
  }

  // Readers find a field by binary search, in the order of its key's bytes.
  const fields = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]): { key: string; bytes: Buffer; item: unknown } => ({ key, bytes: utf8(key), item }))
    .sort((a, b) => Buffer.compare(a.bytes, b.bytes))
  for (const { key } of fields) if (!keys.has(key)) keys.set(key, keys.size)
  return container(
    fields.map(({ item }) => encodeValue(item, keys, depth + 1)),
    fields.map(({ key }) => keys.get(key) ?? 0)
  )
}

/** The variant's metadata, followed by its value. A refusal never quotes the value. */
export const encode = (value: unknown): Either.Either<Uint8Array, Invalid> =>
  attempt(() => {
    const keys = new Map<string, number>()
    const encoded = encodeValue(value, keys, 0)
    const names = Array.from(keys.keys(), (key) => Buffer.from(key))
    const offsets = offsetsOf(names)
    const width = widthOf(Math.max(names.length, offsets.at(-1) ?? 0))
    return Buffer.concat([
      Uint8Array.of(((width - 1) << 6) | 1),
      unsigned(width, [names.length, ...offsets]),
      ...names,
      encoded
    ])
  })
