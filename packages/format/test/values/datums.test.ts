import * as Datum from "@effect-iceberg/format/Datum"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Arbitraries from "@effect-iceberg/testing/Arbitraries"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { ok, refusal } from "./results.js"

const datumOf = (type, value) => ok(Datum.fromValue(Type.parse(type), value))
const bytes = (...values) => Uint8Array.from(values)

describe("Datum", () => {
  it("survives the trip through its value and through its bytes", () => {
    const typed = Arbitraries.primitiveType({ formatVersion: 3 }).chain((type) =>
      fc.tuple(fc.constant(type), Arbitraries.datum(type))
    )
    const property = fc.property(typed, ([type, datum]) => {
      expect(ok(Datum.fromValue(type, Datum.toValue(type)(datum)))).toEqual(datum)
      expect(ok(Datum.fromBytes(type, Datum.toBytes(type, datum)))).toEqual(datum)
    })
    fc.assert(property, Properties.parameters(3000))
  })

  it("agrees with Date wherever Date reaches", () => {
    const property = fc.property(fc.date({ noInvalidDate: true }), (date) => {
      const expected = date.toISOString().replace("Z", "000Z")
      expect(Datum.toValue(Type.timestamptz)(BigInt(date.getTime()) * 1000n)).toBe(expected)
    })
    fc.assert(property, Properties.parameters(1000))
  })

  it.each([
    ["date", -719_529, "-000001-12-31"],
    ["date", 2_932_897, "+010000-01-01"],
    ["date", 2 ** 31 - 1, "+5881580-07-11"],
    ["time", 86_399_999_999n, "23:59:59.999999"],
    ["timestamp", -1n, "1969-12-31T23:59:59.999999"],
    ["timestamptz", 2n ** 63n - 1n, "+294247-01-10T04:00:54.775807Z"],
    ["timestamp_ns", -(2n ** 63n), "1677-09-21T00:12:43.145224192"],
    ["timestamptz_ns", -1n, "1969-12-31T23:59:59.999999999Z"],
    ["decimal(9,2)", -5n, "-0.05"],
    ["decimal(9,0)", 120n, "120"],
    ["decimal(38,2)", 9_007_199_254_740_993n, "90071992547409.93"],
    ["decimal(38,38)", -1n, `-0.${"0".repeat(37)}1`]
  ])("writes the %s %s as %s", (type, datum, value) => {
    expect(Datum.toValue(Type.parse(type))(datum)).toBe(value)
  })

  it.each([
    ["int", 7n, 7],
    ["long", "9007199254740993", 9_007_199_254_740_993n],
    ["float", 0.1, Math.fround(0.1)],
    ["decimal(9,2)", 9.9, 990n],
    ["decimal(9,2)", "1.500", 150n],
    ["decimal(9,8)", 1e-7, 10n],
    ["decimal(9,2)", BigDecimal.unsafeFromString("-1.5"), -150n],
    ["date", new Date("1969-12-31"), -1],
    ["time", "00:01", 60_000_000n],
    ["timestamp", "1970-01-01 00:00:01.5", 1_500_000n],
    ["timestamptz", "1970-01-01 02:00:00+02", 0n],
    ["timestamptz_ns", DateTime.unsafeMake(-1), -1_000_000n]
  ])("takes for %s the value %s", (type, value, datum) => {
    expect(datumOf(type, value)).toBe(datum)
  })

  it.each([
    ["int", 2 ** 31, "2147483648 is outside the range of int"],
    ["int", 1.5, "1.5 is more precise than int"],
    ["int", NaN, "Expected a number for int, but got NaN"],
    ["int", "", "Expected a number"],
    ["long", 2 ** 53, "pass a bigint"],
    ["long", "1e999999999", "outside the range"],
    ["float", 1e39, "outside the range of float"],
    ["double", 2n ** 53n + 1n, "more digits than double keeps"],
    ["decimal(4,2)", "100", '"100" is outside the range of decimal(4, 2)'],
    ["decimal(4,2)", 0.1 + 0.2, "more precise than decimal(4, 2)"],
    ["date", "2023-02-29", 'text such as "2024-01-31"'],
    ["date", "2023-13-01", 'text such as "2024-01-31"'],
    ["date", new Date(1), "more precise than date"],
    ["time", "24:00:00", "Expected text"],
    ["timestamp", 0, "Expected a Date"],
    ["timestamp", new Date(NaN), "an invalid Date"],
    ["timestamp", "2024-01-01T00:00:00+02:00", "has a zone offset"],
    ["timestamp", "2024-01-01T00:00:00.0000001", "more precise"],
    ["timestamp_ns", "2300-01-01", "outside the range"],
    ["string", "\ud83d", "surrogate"],
    ["string", null, "but got null"],
    ["uuid", "f79c3e09", "hex digits"],
    ["fixed[2]", bytes(1), "of 2 bytes"],
    ["variant", 1, "variant are not supported"]
  ])("refuses for %s the value %s", (type, value, reason) => {
    expect(refusal(Datum.fromValue(Type.parse(type), value))).toContain(reason)
  })

  it("stores decimals in the fewest bytes, and refuses bytes of another type", () => {
    const stored = [0n, 127n, 128n, -128n, -129n].map((datum) => [...Datum.toBytes(Type.decimal(9, 2), datum)])
    expect(stored).toEqual([[0], [127], [0, 128], [128], [255, 127]])
    expect(refusal(Datum.fromBytes(Type.long, bytes(1, 2, 3)))).toBe("these 3 bytes are no long")
    expect(refusal(Datum.fromBytes(Type.string, bytes(0xff)))).toContain("no string")
  })

  it("sorts as Iceberg does", () => {
    expect([NaN, 0, -0, Infinity, -1].sort(Datum.comparator(Type.double))).toEqual([-1, -0, 0, Infinity, NaN])
    expect(["😀", "\uffff", "a", ""].sort(Datum.comparator(Type.string))).toEqual(["", "a", "\uffff", "😀"])
  })

  it("cuts a bound at a character's edge, and rounds the upper one up", () => {
    const upper = (datum, length, type = Type.string) => Datum.truncateUpper(type, datum, length)
    expect(Datum.truncateLower(Type.string, "😀".repeat(17), 16)).toBe("😀".repeat(16))
    expect(upper("😀".repeat(17), 16)).toBe(`${"😀".repeat(15)}😁`)
    expect(upper("😀".repeat(16), 16)).toBe("😀".repeat(16))
    expect(upper("\ud7ffz", 1)).toBe("\ue000")
    expect(upper("a\u{10ffff}z", 2)).toBe("b")
    expect(upper("\u{10ffff}z", 1)).toBeUndefined()
    expect(upper(bytes(1, 255, 0), 2, Type.binary)).toEqual(bytes(2))
    expect(upper(bytes(255, 0), 1, Type.binary)).toBeUndefined()
  })
})

describe("Transform", () => {
  const apply = (transform, type, value) =>
    Transform.apply(Transform.parse(transform), Type.parse(type))(datumOf(type, value))

  it.each([
    ["int", 34, 2017239379],
    ["long", 34, 2017239379],
    ["decimal(9,2)", "14.20", -500754589],
    ["date", "2017-11-16", -653330422],
    ["time", "22:31:08", -662762989],
    ["timestamp", "2017-11-16T22:31:08", -2047944441],
    ["timestamptz", "2017-11-16T14:31:08.000001-08:00", -1207196810],
    ["timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810],
    ["timestamptz_ns", "2017-11-16T14:31:08-08:00", -2047944441],
    ["string", "iceberg", 1210000089],
    ["uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340],
    ["fixed[4]", bytes(0, 1, 2, 3), -188683207],
    ["binary", bytes(0, 1, 2, 3), -188683207]
  ])("hashes the %s %s as the specification does", (type, value, hash) => {
    expect(apply("bucket[2147483647]", type, value)).toBe(hash & 0x7fffffff)
  })

  it("keeps a negative int in its bucket when it becomes a long", () => {
    expect(apply("bucket[1000000]", "int", -34)).toBe(apply("bucket[1000000]", "long", -34))
  })

  it.each(["hour", "day", "month", "year"])("gives -1 as the %s of the last instant of 1969", (transform) => {
    for (const type of [Type.timestamp, Type.timestamptzNs]) {
      expect([-1n, 0n, null].map(Transform.apply(Transform.parse(transform), type))).toEqual([-1, 0, null])
    }
  })

  it.each([
    ["truncate[10]", "int", -1, -10],
    ["truncate[10]", "int", -(2 ** 31), 2_147_483_646],
    ["truncate[10]", "long", -10, -10n],
    ["truncate[50]", "decimal(9,2)", "10.65", 1050n],
    ["truncate[2]", "string", "😀é😀", "😀é"],
    ["truncate[2]", "binary", bytes(1, 2, 3), bytes(1, 2)],
    ["month", "date", "2024-02-29", 649],
    ["void", "int", 1, null]
  ])("applies %s to the %s %s", (transform, type, value, expected) => {
    expect(apply(transform, type, value)).toEqual(expected)
  })

  it("keeps a name that it does not know", () => {
    for (const name of ["zorder", "bucket[0]", "truncate[9999999999]"])
      expect(Transform.parse(name)).toEqual({ kind: "unknown", name })
  })
})
