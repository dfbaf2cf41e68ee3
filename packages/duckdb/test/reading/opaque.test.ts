/** `variant` and `geometry`. */
import { Write } from "@effect-iceberg/core"
import { TableSchema, Type } from "@effect-iceberg/format"
import { Properties } from "@effect-iceberg/testing"
import { BigDecimal, Effect, FastCheck as fc } from "effect"
import { describe, expect, it } from "vitest"
import { cells, create, failure, inLake, load, run } from "../harness.js"
import { commit, parquet } from "./files.js"

const table = (namespace, type, mode = "copy-on-write") =>
  create(namespace, TableSchema.make({ k: Type.int, v: type }), [], {
    "format-version": "3",
    "write.delete.mode": mode,
    "write.update.mode": mode
  })
const values = Effect.map(cells("SELECT v FROM t ORDER BY k"), (rows) => rows.map(([value]) => value))
const append = (items) =>
  Effect.flatMap(load("t"), (loaded) =>
    Write.append(
      loaded,
      items.map((v, k) => ({ k, v }))
    )
  )
const point = (x, y) => new Uint8Array([1, 1, 0, 0, 0, ...new Uint8Array(Float64Array.of(x, y).buffer)])

describe("a variant", () => {
  const awkward = [
    null,
    true,
    0,
    -0,
    1.5,
    NaN,
    2 ** 31,
    2 ** 53,
    -(2n ** 63n),
    5n,
    "",
    "\0é😀".repeat(40),
    new Uint8Array([0, 255]),
    [],
    {},
    { a: 1, A: "x", "": null, é: [1, [2.5, { z: null }]] },
    JSON.parse('{"__proto__": 1}'),
    Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`key${at}`, "x".repeat(300)])),
    Array.from({ length: 300 }, (_, at) => at)
  ]

  it.each(["copy-on-write", "merge-on-read"])(
    "gives back the values that it was given, after changes by %s and compaction",
    (mode) =>
      inLake(function* (namespace) {
        const given = [...awkward, ...fc.sample(fc.jsonValue({ maxDepth: 3 }), Properties.parameters(30))]
        yield* table(namespace, Type.variant, mode)
        yield* append([...given, "last"])
        expect(yield* values).toEqual([...given, "last"])
        yield* run(`UPDATE t SET k = k - 100 WHERE k < 17; DELETE FROM t WHERE k = ${given.length}; OPTIMIZE t FULL`)
        expect(yield* values).toEqual(given)
      })()
  )

  it(
    "takes instants and decimals, and refuses what it cannot hold",
    inLake(function* (namespace) {
      yield* table(namespace, Type.variant)
      yield* append([{ at: new Date(1500), price: BigDecimal.unsafeFromString("-12.30") }])
      expect(yield* values).toEqual([{ at: "1970-01-01T00:00:01.500000Z", price: "-12.30" }])
      for (const value of [2n ** 63n, new Map(), [undefined], "\ud800", Promise.resolve(1)]) {
        expect(yield* Effect.flip(append([value]))).toMatchObject({ _tag: "RowMismatch", column: "v" })
      }
    })
  )

  it(
    "is made and taken apart in SQL",
    inLake(function* () {
      yield* run(`CREATE TABLE t WITH ('format-version' = 3) AS SELECT 1 AS k, {kind: 'click', x: 3}::VARIANT AS v;
        INSERT INTO t VALUES (2, '{"kind": "view"}'::JSON), (3, NULL); UPDATE t SET v = [1, 2] WHERE v IS NULL`)
      expect(yield* cells("SELECT k, v.x::INT FROM t WHERE v.kind::TEXT = 'click'")).toEqual([[1, 3]])
      expect(yield* values).toEqual([{ kind: "click", x: 3 }, { kind: "view" }, [1, 2]])
    })
  )

  it(
    "is read from shredded files, and from those without its annotation, and survives their rewrite",
    inLake(function* (namespace) {
      yield* table(namespace, Type.variant)
      yield* commit(
        yield* parquet(
          "FROM (VALUES (1, {a: 1, b: 'rest'}::VARIANT), (2, {a: 'other'}::VARIANT), (3, 7::VARIANT)) AS v(k, v)",
          "FIELD_IDS {k: 1, v: 2}, SHREDDING {v: 'STRUCT(a INT)'}"
        ),
        yield* parquet(
          "SELECT 4 AS k, {metadata: from_hex('010000'), value: from_hex('0c2a')} AS v",
          "FIELD_IDS {k: 1, v: 2}"
        )
      )
      const stored = [{ a: 1, b: "rest" }, { a: "other" }, 7, 42]
      expect(yield* values).toEqual(stored)
      yield* run("OPTIMIZE t FULL")
      expect(yield* values).toEqual(stored)
    })
  )

  it(
    "inside a struct is refused to a writer",
    inLake(function* (namespace) {
      yield* table(namespace, Type.struct({ inner: Type.variant }))
      expect(yield* failure("INSERT INTO t (k) VALUES (1)")).toMatch(/^Unsupported.*variant inside/)
    })
  )
})

describe("a geometry", () => {
  it.each([undefined, "srid:3857"])("in the system %s goes in and out as WKB, through changes and compaction", (crs) =>
    inLake(function* (namespace) {
      yield* table(namespace, Type.geometry(crs))
      yield* append([point(1, 2), null, point(0, 0)])
      yield* run("INSERT INTO t VALUES (3, 'POINT (5 6)'); DELETE FROM t WHERE k = 2; OPTIMIZE t FULL")
      expect(yield* values).toEqual([point(1, 2), null, point(5, 6)])
      expect(yield* cells("SELECT st_astext(v) FROM t WHERE k = 0")).toEqual([["POINT (1 2)"]])
      expect(yield* Effect.flip(append(["POINT (1 2)"]))).toMatchObject({ _tag: "RowMismatch" })
      expect(yield* Effect.flip(append([new Uint8Array([1, 0])]))).toMatchObject({ _tag: "ExecutionFailure" })

      const extended = (srid) =>
        new Uint8Array([1, 1, 0, 0, 0x20, srid & 255, srid >> 8, 0, 0, ...point(7, 8).subarray(5)])
      const [own, other] = crs === undefined ? [4326, 3857] : [3857, 4326]
      expect((yield* Effect.flip(append([extended(other)]))).message).toContain(`SRID ${other}`)
      yield* append([extended(own)])
      expect(yield* values).toContainEqual(point(7, 8))
    })()
  )

  it(
    "may lie inside a list, and is read from plain bytes too",
    inLake(function* (namespace) {
      yield* table(namespace, Type.list(Type.geometry()))
      yield* append([[point(1, 2), null]])
      yield* commit(
        yield* parquet(
          "SELECT 1 AS k, [st_aswkb('POINT (3 4)'::GEOMETRY)] AS v",
          "FIELD_IDS {k: 1, v: {__duckdb_field_id: 2, element: 3}}"
        )
      )
      expect(yield* values).toEqual([[point(1, 2), null], [point(3, 4)]])
    })
  )
})
