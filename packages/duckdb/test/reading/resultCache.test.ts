import { DuckDBConnection } from "@duckdb/node-api"
import { CatalogError, Query, sql } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Faults } from "@effect-iceberg/testing"
import { Effect, identity, Stream } from "effect"
import { afterAll, describe, expect, it, vi } from "vitest"
import { cells, failure, inSession, lakeWith, policy, restricted, run } from "../harness.js"

const inLake = lakeWith({ resultCacheBytes: 160_000 }, policy)
const withoutCache = lakeWith({ resultCacheBytes: 0 })
const byDefault = lakeWith({ resultCacheBytes: undefined })

const spies = ["run", "extractStatements"].map((method) => vi.spyOn(DuckDBConnection.prototype, method))
afterAll(() => spies.forEach((spy) => spy.mockRestore()))

/** Whether the effect got by without DuckDB. */
const isHit = (effect) =>
  Effect.suspend(() => {
    for (const spy of spies) spy.mockClear()
    return Effect.map(effect, () => spies.every((spy) => spy.mock.calls.length === 0))
  })

const isKept = (query) => Effect.zipRight(run(query), isHit(run(query)))

const setUp = run("CREATE TABLE t AS SELECT range::INT AS k FROM range(4)")
const total = "SELECT sum(k)::INT FROM t"

describe("the cache of results", () => {
  it(
    "is on by default, and gives each caller values of its own",
    byDefault(function* () {
      yield* setUp
      const query = sql`SELECT k::BIGINT AS k, encode('x') AS bytes, MAP {k: [-0.0::DOUBLE]} AS m, {a: NULL} AS s
        FROM t WHERE k < ${2} ORDER BY k`
      const first = yield* run(query)
      const expected = first.rows.map((row) => structuredClone(row))
      for (const { rows } of [first, yield* run(query)]) {
        rows[0].bytes.fill(0)
        rows[0].m.clear()
      }
      expect(yield* isHit(run(query))).toBe(true)
      expect((yield* run(query)).rows).toEqual(expected)
    })
  )

  it(
    "can be turned off",
    withoutCache(function* () {
      yield* setUp
      expect(yield* isKept(total)).toBe(false)
    })
  )

  it(
    "follows values, snapshots, schemas, views and the time zone",
    inLake(function* (namespace) {
      yield* setUp
      for (const value of [1, 1n, "1", 1.5, null]) {
        expect(yield* cells(sql`SELECT ${value} AS v FROM t LIMIT 1`)).toEqual([[value]])
      }
      const changes = [
        ["CREATE VIEW v AS FROM t WHERE k = 1", [[1]]],
        ["CREATE OR REPLACE VIEW v AS FROM t WHERE k = 2", [[2]]],
        ["DELETE FROM t WHERE k = 2", []],
        ["DROP TABLE t; CREATE TABLE t WITH ('format-version' = 3) AS SELECT 2 AS k", [[2]]]
      ]
      for (const [change, rows] of changes) {
        yield* run(change)
        expect(yield* cells("FROM v"), change).toEqual(rows)
        expect(yield* isHit(run("FROM v")), change).toBe(true)
      }

      yield* run("BEGIN; ALTER TABLE t ADD c INT DEFAULT 5; SELECT c FROM t; ROLLBACK")
      yield* run("ALTER TABLE t ADD c INT DEFAULT 6")
      expect(yield* cells("SELECT c FROM t")).toEqual([[6]])
      yield* run("ALTER TABLE t DROP c; ALTER TABLE t ADD c INT")
      expect(yield* cells("SELECT c FROM t")).toEqual([[null]])

      const hour = cells("SELECT hour(to_timestamp(k))::INT FROM t")
      expect([yield* hour, yield* inSession({ namespace, timezone: "Asia/Tokyo" })(hour)]).toEqual([[[0]], [[9]]])
    })
  )

  it(
    "follows each caller's restrictions",
    inLake(function* () {
      yield* setUp
      const below = (k) => restricted({ where: Expression.lessThan("k", k) })(cells(total))
      const masked = restricted({ masks: { k: "replace-with-null" } })(cells(total))
      const all = Effect.all([cells(total), below(2), below(3), masked])
      expect((yield* all).flat(2)).toEqual([6, 1, 3, null])
      expect(yield* isHit(Effect.tap(all, (again) => expect(again.flat(2)).toEqual([6, 1, 3, null])))).toBe(true)
    })
  )

  it(
    "answers only a caller who is granted the table and each of its files",
    inLake(function* () {
      yield* setUp
      expect(yield* isKept(total)).toBe(true)
      yield* Faults.forbidden()
      expect(yield* failure(total)).toMatch(/^Forbidden/)
      for (const location of [".avro", ".parquet"]) {
        const refusal = new CatalogError.Forbidden({ reason: "not these files" })
        yield* Faults.onFiles(() => refusal, { operations: ["locate"], location, times: Infinity })
        expect(yield* failure(total).pipe(Effect.ensuring(Faults.clear))).toMatch(/^Forbidden/)
      }
    })
  )

  it(
    "keeps nothing that is random or tells the time",
    inLake(function* () {
      yield* setUp
      yield* run("CREATE VIEW shuffled AS SELECT random() AS r FROM t")
      const queries = ["SELECT uuid() FROM t", "SELECT now() FROM t", "FROM t USING SAMPLE 2", "FROM shuffled"]
      for (const query of queries) expect(yield* isKept(query), query).toBe(false)
      yield* run("CREATE TABLE names AS SELECT 'a' AS name")
      expect(yield* restricted({ masks: { name: "sha-256-query-local" } })(isKept("FROM names"))).toBe(false)
    })
  )

  it(
    "keeps a streamed result only once all of it was read",
    byDefault(function* () {
      yield* setUp
      const rows = Query.stream(identity, sql`SELECT k, range FROM t, range(1500)`)
      yield* Stream.runHead(rows)
      expect(yield* isHit(Stream.runDrain(rows))).toBe(false)
      expect(yield* isHit(Effect.tap(Stream.runCount(rows), (count) => expect(count).toBe(6000)))).toBe(true)
      expect(yield* isKept("SELECT k FROM t, range(3000)")).toBe(false)
    })
  )

  it(
    "stays within its size",
    inLake(function* () {
      yield* setUp
      const text = (length) => sql`SELECT repeat('x', ${length}) AS text FROM t LIMIT 1`
      expect(yield* isKept(text(11_000))).toBe(false)
      expect(yield* isKept(text(8000))).toBe(true)
      for (let length = 8001; length <= 8020; length++) yield* run(text(length))
      expect(yield* isHit(run(text(8000)))).toBe(false)
    })
  )
})
