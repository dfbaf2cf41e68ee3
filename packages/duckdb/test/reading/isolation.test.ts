import { Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { Lakehouse, Recorder } from "@effect-iceberg/testing"
import { Effect, Fiber, ManagedRuntime, Stream } from "effect"
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, it } from "vitest"
import { cells, failure, inLake, inSession, run } from "../harness.js"

const folder = mkdtempSync(join(tmpdir(), "isolation-"))
afterAll(() => rmSync(folder, { recursive: true }))

const withEngine = (engine, body) => () =>
  Effect.runPromise(
    Effect.zipRight(run("CREATE SCHEMA n"), Effect.gen(body)).pipe(
      inSession({ namespace: "n" }),
      Effect.provide(Lakehouse.layerWith({ engine }))
    )
  )

const endless = "SELECT count(*) FROM t, range(1000000000000) WHERE hash(range + k) = 0"

describe("a statement", () => {
  const path = join(folder, "private.csv")
  writeFileSync(path, "a\nconfidential")

  it.each([
    `FROM '${path}'`,
    `FROM read_csv('${path}')`,
    `SELECT (FROM read_text('${path}'))`,
    `FROM system.main.read_blob('${path}')`,
    `FROM query('FROM read_csv(''${path}'')')`,
    `FROM range((SELECT count(*) FROM glob('${folder}/*')))`,
    "FROM duckdb_settings()",
    "FROM duckdb_views",
    "FROM information_schema.tables",
    "FROM (SHOW ALL TABLES)",
    "SELECT current_setting('allowed_directories')",
    "SELECT 'temp_directory'.current_setting()",
    "SET threads = 1",
    "INSTALL httpfs",
    `COPY (SELECT 1) TO '${path}'`,
    `ATTACH '${path}'`
  ])("reaches nothing but its tables: %s", (statement) =>
    inLake(function* () {
      const error = yield* failure(statement)
      expect(error).toMatch(/^(InvalidStatement|Unsupported|NoSuchTable|NoSuchNamespace)/)
      expect(error).not.toContain("confidential")
    })()
  )

  it(
    "changes nothing when it is read-only",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      for (const text of [
        "DELETE FROM t",
        "SELECT 1; SELECT 2",
        "EXPLAIN ANALYZE DELETE FROM t",
        "WITH w AS (DELETE FROM t) SELECT 1"
      ]) {
        const error = yield* Effect.flip(Query.rows((row) => row, sql.unsafe(text)))
        expect(error._tag, text).toMatch(/InvalidStatement|Unsupported/)
      }
      expect(yield* cells("FROM t")).toEqual([[1]])
    })
  )

  it(
    "keeps a parameter a value, also while its filter is planned",
    inLake(function* () {
      const odd = ["'); DROP TABLE t; --", "\\'", "$1", '"value":1', "a\u0000b"]
      yield* run("CREATE TABLE t (s TEXT) PARTITIONED BY (bucket(64, s))")
      yield* run(sql`INSERT INTO t SELECT unnest(${odd})`)
      for (const text of odd) expect(yield* cells(sql`FROM t WHERE s = ${text}`)).toEqual([[text]])
      expect(yield* cells(sql`SELECT count(*) FROM t WHERE s IN ${odd.slice(2)}`)).toEqual([[3n]])
    })
  )

  it(
    "refuses views that form a cycle",
    inLake(function* (n) {
      yield* run("CREATE VIEW a AS SELECT 1 AS k; CREATE VIEW b AS FROM a; CREATE OR REPLACE VIEW a AS FROM b").pipe(
        Effect.zipRight(run("FROM b")),
        Effect.flip,
        Effect.map(({ message }) => expect(message).toMatch(new RegExp(`cycle: .*${n}\\.a`)))
      )
    })
  )
})

describe("a limit", () => {
  it(
    "on bytes is checked before any data file is opened, and counts only the columns that are read",
    withEngine({ fetchBytes: 100_000 }, function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k, md5(range::TEXT) AS s FROM range(20000)")
      yield* Recorder.clear
      expect(yield* failure("SELECT max(s) FROM t")).toMatch(/^LimitExceeded.*100000/)
      expect((yield* Recorder.fileCalls).flatMap(({ locations }) => locations).join()).not.toContain(".parquet")
      expect(yield* cells("SELECT sum(k) FROM t")).toEqual([[20000n]])
    })
  )

  it(
    "on bytes is for all the tables of a statement together",
    withEngine({ fetchBytes: 100_000 }, function* () {
      yield* run("CREATE TABLE a AS SELECT (hash(range) >> 1)::BIGINT AS k FROM range(8000); CREATE TABLE b AS FROM a")
      expect(yield* cells("SELECT count(*) FROM a JOIN a AS again USING (k)")).toEqual([[8000n]])
      expect(yield* failure("SELECT count(*) FROM a JOIN b USING (k)")).toMatch(/^LimitExceeded.*100000/)
    })
  )

  it(
    "on tables or memory fails one statement, and the next one runs",
    withEngine({ tables: 2, memoryBytes: 64 * 2 ** 20, spillBytes: 2 ** 20 }, function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      expect(yield* failure("FROM a, b, c")).toMatch(/^LimitExceeded.*2 tables/)
      expect(yield* failure("SELECT list(range) FROM range(100000000)")).toMatch(/^LimitExceeded.*memory/)
      expect(yield* cells("FROM t")).toEqual([[1]])
    })
  )

  it(
    "on time does too",
    withEngine({ timeout: "1 second" }, function* () {
      expect(yield* failure("SELECT sum(hash(range)) FROM range(1000000000000)")).toMatch(/^LimitExceeded.*1s/)
      expect(yield* cells("SELECT 1")).toEqual([[1]])
    })
  )
})

describe("a runaway query", () => {
  const temporaryDirectory = join(folder, "engine")
  const linked = Effect.sync(() =>
    readdirSync(temporaryDirectory, { recursive: true }).filter((name) => name.endsWith(".parquet"))
  )

  it(
    "leaves room for others, and when it is interrupted, stops and leaves no file",
    withEngine({ temporaryDirectory, concurrentQueries: 2 }, function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      const runaways = yield* Effect.fork(Effect.all([run(endless), run(endless)], { concurrency: 2 }))
      yield* Effect.repeat(Effect.delay(linked, 5), { until: (names) => names.length > 0 })
      expect(yield* Session.withSession(cells("FROM n.t"), SessionContext.make({ identity: "bob" }))).toEqual([[1]])

      yield* Fiber.interrupt(runaways)
      expect(yield* linked).toEqual([])
      const first = yield* Query.batches(sql`SELECT k FROM t, range(1000000000000)`).pipe(
        Stream.take(2),
        Stream.runCount
      )
      expect([first, yield* linked]).toEqual([2, []])
    })
  )
})

it("closing the engine stops its statements, and fails them", async () => {
  const runtime = ManagedRuntime.make(Lakehouse.layer)
  const start = (effect) => runtime.runPromise(inSession({ namespace: "n" })(effect))
  await start(run(sql`CREATE SCHEMA n; CREATE TABLE t AS SELECT 1 AS k`))
  const long = sql`SELECT count(*) FROM t, range(20000000000) WHERE hash(range + k) = 0`
  const failures = [long, sql`INSERT INTO t ${long}`].map((statement) => start(failure(statement)))
  await start(Effect.sleep(200))
  await runtime.dispose()
  expect(await Promise.all(failures)).toEqual(Array(2).fill(expect.stringMatching(/The engine was closed/)))
}, 10_000)
