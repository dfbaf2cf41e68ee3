import { DuckDBInstance } from "@duckdb/node-api"
import { Batch, Query, sql } from "@effect-iceberg/core"
import { BigDecimal, Schema } from "effect"
import { expect, it } from "vitest"
import { bind, constantSql } from "../../src/internal/driver/parameters.js"
import { cells, inLake } from "../harness.js"

it("a long array's constant equals the array as it is bound", async () => {
  const connection = await (await DuckDBInstance.create()).connect()
  for (const items of [
    [1, -2, null],
    [2n ** 100n, -1n],
    [0.1, -0, NaN, Infinity, 1e300],
    [true, false],
    ["", "NULL", "'\"\\,[]", " a ", "\0", "\ud800", "😀", null],
    [Uint8Array.of(), Uint8Array.of(0, 92, 255)],
    [new Date(5), new Date("+012000-01-01Z"), new Date("-000005-01-01Z")],
    [BigDecimal.unsafeFromString("-1.50"), BigDecimal.make(12n, -3)],
    [["a", null], [], null]
  ]) {
    const long = Array(60).fill(items).flat()
    const [{ type, value }] = bind("$1", [long]).values
    const constant = constantSql(long)
    const same = `SELECT $1::TEXT = ${constant}::TEXT, typeof($1) = typeof(${constant})`
    expect((await connection.runAndReadAll(same, [value], [type])).getRows(), String(type)).toEqual([[true, true]])
    expect(constant).toContain("AS JSON")
  }
})

it(
  "a year outside 0 to 9999 decodes as the Date that it is",
  inLake(function* () {
    const Row = Schema.Struct({ instant: Schema.Date, day: Schema.Date })
    for (const date of [new Date("+012000-03-04T00:00Z"), new Date("-000044-03-15T00:00Z")]) {
      expect(yield* Query.rows(Row, sql`SELECT ${date} AS instant, ${date}::DATE AS day`)).toEqual([
        { instant: date, day: date }
      ])
    }
  })
)

it(
  "a variant's contents have the form of a column of their type",
  inLake(function* () {
    const values = `NULL::INT, true, 1::TINYINT, -2::INT, 9007199254740993, (2 ** 100)::HUGEINT, 0.5::FLOAT, '-0'::DOUBLE,
      1.50, 12345678901234567890.123, chr(65279) || 'é', '\\x00\\xFF'::BLOB, uuid '${"f0".repeat(16)}', DATE '2026-01-02',
      TIME '01:02:03.4', TIMESTAMP '2026-01-02 03:04:05.678901', TIMESTAMPTZ '2026-01-02 03:04:05+02',
      TIMESTAMP_NS '2026-01-02 03:04:05.123456789', INTERVAL 3 DAY, [1, NULL], []::INT[], (-300)::BIGNUM, 300::BIGNUM,
      {'__proto__': {'a': [['b']]}, 'k': NULL::INT}, 'POINT (1 2)'::GEOMETRY`
    const [plain] = yield* cells(`SELECT ${values}`)
    expect(yield* cells(`SELECT COLUMNS(*)::VARIANT FROM (SELECT ${values})`)).toEqual([plain])
    expect(Object.keys(plain.at(-2))).toEqual(["__proto__", "k"])
    expect(Buffer.from(plain.at(-1)).toString("hex")).toBe("0101000000000000000000f03f0000000000000040")
  })
)

it("rows have their columns as own properties, whatever their names, in small and large batches", () => {
  const names = ["__proto__", 'a": 1, "b', "\u2028", "constructor", "1", "`${x}`"]
  for (const rowCount of [1, 2048]) {
    const values = names.map((_, column) => Array.from({ length: rowCount }, (_, row) => row + column))
    const rows = Batch.toRows({ columns: names.map((name) => ({ name, type: "INTEGER" })), rowCount, values })
    expect(rows).toHaveLength(rowCount)
    expect(new Map(Object.entries(rows.at(-1)))).toEqual(new Map(names.map((name, at) => [name, rowCount - 1 + at])))
  }
})
