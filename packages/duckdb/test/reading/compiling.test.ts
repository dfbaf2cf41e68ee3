import { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api"
import { sql } from "@effect-iceberg/core"
import { BigDecimal, Effect, TestClock, TestContext } from "effect"
import { afterAll, describe, expect, it, vi } from "vitest"
import { clockFunctions, refusedFunctions, volatileFunctions } from "../../src/internal/analyze/functions.js"
import { cells, failure, inAnyOrder, inLake, inSession, run } from "../harness.js"

const calls = vi.spyOn(DuckDBConnection.prototype, "run")
afterAll(() => calls.mockRestore())

/** How often DuckDB was asked for a syntax tree or a plan. */
const compilations = (effect) =>
  Effect.suspend(() => {
    calls.mockClear()
    return Effect.map(effect, () => calls.mock.calls.filter(([text]) => text.includes("json_serialize_")).length)
  })

const filesRead = (query) => Effect.map(run(sql`EXPLAIN ${query}`), ({ rows }) => rows.map((row) => row.files_read))

/** One file for each row. */
const setUp = run(`CREATE TABLE t (k INT, i INT, l BIGINT, s TEXT, d DATE, ts TIMESTAMP, z TIMESTAMPTZ, m DECIMAL(9, 2),
    f FLOAT, u UUID, x BLOB, p STRUCT(a INT)) PARTITIONED BY (k);
  INSERT INTO t SELECT k, k, k, '0' || k, DATE '2024-01-01' + k, DATE '2024-01-01' + k, DATE '2024-01-01' + k, k + 0.25, k / 10,
    '00000000-0000-0000-0000-00000000000' || k, encode('x' || k), {a: k} FROM (SELECT range::INT AS k FROM range(4));
  INSERT INTO t (k) VALUES (4)`)

const day = (k) => `2024-01-0${k + 1}`

it(
  "a text that ran with its values is refused without them",
  inLake(function* () {
    expect(yield* cells(sql`SELECT ${1}`)).toEqual([[1]])
    expect(yield* failure("SELECT $1")).toMatch(/this parameter has no value/)
  })
)

describe("a statement with parameters", () => {
  // A condition for the value k, and the most files that it may leave when k is 2.
  const compiledOnce = [
    [(k) => sql`i = ${k}`, 1],
    [(k) => sql`${BigInt(k)} = i`, 1],
    [(k) => sql`l > ${k}`, 1],
    [(k) => sql`l = ${String(k)}`, 1],
    [(k) => sql`i < ${k - 0.5}`, 2],
    [(k) => sql`l BETWEEN ${k} AND ${k + 1}`, 2],
    [(k) => sql`l BETWEEN ${k} AND ${k} OR i = 0`, 2],
    [(k) => sql`l NOT BETWEEN ${k} AND ${k + 1}`, 2],
    [(k) => sql`l IN ${sql.list([k, 0])}`, 2],
    [(k) => sql`l NOT IN ${sql.list([k, 0])}`, 2],
    [(k) => sql`l IN ${[k, 0]}`, 2],
    [(k) => sql`l NOT IN ${[k, null]}`, 3],
    [(k) => sql`s = ${`0${k}`} OR p.a = ${0}`, 2],
    [(k) => sql`starts_with(s, ${`0${k}`})`, 1],
    [(k) => sql`(${k} IS NULL OR i = ${k}) AND (${null} IS NULL OR l = ${null}) AND ${true}`, 1],
    [(k) => sql`d = ${day(k)}`, 1],
    [(k) => sql`d >= ${day(k)}::DATE`, 2],
    [(k) => sql`ts < ${`${day(k)} 00:00:01`}`, 3],
    [(k) => sql`ts = ${new Date(day(k))}`, 1],
    [(k) => sql`z >= ${new Date(day(k))}`, 2],
    [(k) => sql`z = ${`${day(k)}T01:00:00+01:00`}`, 1],
    [(k) => sql`m = ${BigDecimal.unsafeFromString(`${k}.25`)}`, 1],
    [(k) => sql`m > ${k}`, 2],
    [(k) => sql`u = ${`00000000-0000-0000-0000-00000000000${k}`}`, 1],
    [(k) => sql`x = ${Buffer.from(`x${k}`)}`, 1]
  ]
  const plannedWithValues = [
    [(k) => sql`s LIKE ${`0${k}%`}`, 1],
    [(k) => sql`i + 1 = ${k}`, 1],
    [(k) => sql`i = ${k} + 1`, 1],
    [(k) => sql`i = ${k - 0.4}::INT`, 1],
    [(k) => sql`i = ${`${k - 1}.6`}`, 1],
    [(k) => sql`m = ${`${k}.249`}`, 1],
    [(k) => sql`s > ${`0${k}`}::INT::TEXT`, 0],
    [(k) => sql`s = '0' || ${k}`, 1],
    [(k) => sql`d = ${`${day(k)} 12:00`}`, 1],
    [(k) => sql`d = ${new Date(`${day(k)}T12:00Z`)}::DATE`, 1],
    [(k) => sql`ts = ${`${day(k)}T00:00:00+00:00`}`, 1],
    [(k) => sql`z > ${new Date(day(k))} - INTERVAL 1 DAY`, 3],
    [(k) => sql`f <= ${k / 10}`, 5],
    [(k) => sql`f = ${k / 10}::FLOAT`, 1],
    [(k) => sql`i = ${k} AND ${k} > 2`, 0]
  ]

  it(
    "prunes by each run's values, and is compiled once where they are compared with columns",
    inLake(function* () {
      yield* setUp
      for (const entry of [...compiledOnce, ...plannedWithValues]) {
        const [condition, files] = entry
        const query = (k) => sql`SELECT k FROM t WHERE ${condition(k)}`
        yield* run(query(1))
        const [[expected]] = yield* cells(sql`SELECT list(k) FILTER (${condition(2)}) FROM t`)
        const count = yield* compilations(
          Effect.map(cells(query(2)), (rows) => {
            expect.soft(inAnyOrder(rows.flat()), String(condition)).toEqual(inAnyOrder(expected ?? []))
          })
        )
        if (compiledOnce.includes(entry)) expect.soft(count, String(condition)).toBe(0)
        expect.soft((yield* filesRead(query(2)))[0] ?? 0, String(condition)).toBeLessThanOrEqual(files)
      }
    }),
    60_000
  )

  it(
    "prunes across joins, but never the side whose unmatched rows count",
    inLake(function* () {
      yield* setUp
      yield* run(`CREATE TABLE a PARTITIONED BY (k) AS SELECT k, l FROM t; CREATE TABLE b PARTITIONED BY (k) AS FROM a;
        CREATE VIEW v AS SELECT k AS key, l FROM a`)
      const queries = [
        [(k) => sql`FROM t JOIN a ON t.i = a.l JOIN b ON b.l = a.l WHERE t.i = ${k}`, [1, 1, 1], 1],
        [(k) => sql`FROM t, v WHERE v.key = t.k AND v.key = ${k}`, [1, 1], 1],
        [(k) => sql`FROM t LEFT JOIN a USING (l) WHERE t.l = ${k}`, [1, 1], 1],
        [(k) => sql`FROM t LEFT JOIN a ON t.l = a.l AND a.l = ${k}`, [5, 1], 5],
        [(k) => sql`FROM t ANTI JOIN (FROM a WHERE l = ${k}) AS x USING (l)`, [5, 1], 4],
        [(k) => sql`FROM t WHERE l IN (SELECT l FROM a WHERE l = ${k})`, [1, 1], 1],
        [(k) => sql`FROM t JOIN a USING (l) WHERE t.l = ${k} OR t.s = '00'`, [2, 5], 2]
      ]
      for (const [from, files, rows] of queries) {
        const query = (k) => sql`SELECT count(*)::INT ${from(k)}`
        yield* run(query(1))
        expect.soft(yield* compilations(run(query(2))), String(from)).toBe(0)
        expect.soft(yield* cells(query(2)), String(from)).toEqual([[rows]])
        expect.soft(yield* filesRead(query(2)), String(from)).toEqual(files)
      }
      const limited = sql`SELECT count(*)::INT FROM t JOIN (FROM a ORDER BY l LIMIT 2) AS x USING (l) WHERE t.l = ${2}`
      expect(yield* cells(limited)).toEqual([[0]])
      const grouped = sql`SELECT n FROM t JOIN (SELECT l, count(*) AS n FROM a GROUP BY l) USING (l) WHERE t.l = ${2}`
      expect(yield* filesRead(grouped)).toEqual([1, 1])
    })
  )

  it(
    "is compiled again when a column, a field id or the time zone changes",
    inLake(function* (namespace) {
      yield* run("CREATE TABLE t (a INT, ts TIMESTAMP); INSERT INTO t VALUES (1, '2024-01-01 09:00')")
      const query = sql`SELECT a FROM t WHERE ts = ${new Date("2024-01-01T00:00Z")} AND a = ${1}`
      expect(yield* cells(query)).toEqual([])
      const inTokyo = inSession({ namespace, timezone: "Asia/Tokyo" })(cells(query))
      expect(yield* inTokyo).toEqual([[1]])
      yield* run(
        `ALTER TABLE t DROP a; ALTER TABLE t ADD a INT FIRST; INSERT INTO t VALUES (1, '2024-01-01 09:00'), (2, NULL)`
      )
      expect(yield* inTokyo).toEqual([[1]])
      expect(yield* filesRead(sql`FROM t WHERE a = ${3}`)).toEqual([1])
    })
  )

  it(
    "keeps its values as values, and out of the names of its columns",
    inLake(function* () {
      const texts = ["it's", "'; DROP TABLE t; --", "$1", "?", "a\\", "nul\0", "x".repeat(3000), "\n'"]
      yield* run(sql`CREATE TABLE t AS SELECT unnest(${texts}) AS s`)
      for (const s of texts) expect(yield* cells(sql`SELECT s FROM t WHERE s = ${s}`)).toEqual([[s]])
      expect((yield* run(sql`SELECT ${1} + 1, ${"v"} AS named FROM t LIMIT ${1}`)).rows).toEqual([
        { "($1 + 1)": 2, named: "v" }
      ])
      expect(yield* cells(sql`SELECT 1 FROM t LIMIT ${2} OFFSET ${7}`)).toEqual([[1]])
      expect(yield* failure(sql`SELECT s FROM t ORDER BY ${1}`)).toMatch(/^InvalidStatement/)
    })
  )
})

describe("the time", () => {
  const at = (iso, effect) =>
    Effect.provide(Effect.zipRight(TestClock.setTime(new Date(iso)), effect), TestContext.TestContext)

  it(
    "is the Clock's, in every spelling and in the session's zone",
    inLake(function* (namespace) {
      const query = `SELECT now(), current_timestamp, get_current_timestamp(), transaction_timestamp(), ago(INTERVAL 0 DAY),
        pg_postmaster_start_time(), today(), current_date, localtimestamp, localtime, current_time::TEXT, age(DATE '2001-02-01')`
      const [row] = yield* at("2001-02-03T20:05:06.007Z", cells(query)).pipe(
        inSession({ namespace, timezone: "Asia/Tokyo" })
      )
      expect(row).toEqual([
        ...Array(6).fill("2001-02-03T20:05:06.007000Z"),
        "2001-02-04",
        "2001-02-04",
        "2001-02-04T05:05:06.007000",
        "05:05:06.007000",
        "05:05:06.007+09",
        "P0M3DT0S"
      ])
    })
  )

  it(
    "prunes by each run's own, also within a view",
    inLake(function* () {
      yield* run(`CREATE TABLE t (z TIMESTAMPTZ); INSERT INTO t VALUES ('2001-01-01'); INSERT INTO t VALUES ('2002-01-01');
        CREATE VIEW past AS FROM t WHERE z < now()`)
      expect(yield* at("2001-06-01", cells("FROM past"))).toHaveLength(1)
      expect(yield* at("2001-06-01", filesRead(sql`FROM past`))).toEqual([1])
      expect(yield* at("2002-06-01", cells("FROM past"))).toHaveLength(2)
    })
  )

  it(
    "stands still within a transaction",
    inLake(function* () {
      yield* run(`CREATE TABLE t (z TIMESTAMPTZ); BEGIN; INSERT INTO t VALUES (now()); INSERT INTO t SELECT current_timestamp;
        INSERT INTO t VALUES (NULL); UPDATE t SET z = now() WHERE z IS NULL; COMMIT`)
      expect(yield* cells("SELECT count(z), count(DISTINCT z) FROM t")).toEqual([[3n, 1n]])
    })
  )
})

describe("a view", () => {
  it(
    "resolves a subquery of its AT clause in its own namespace",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE t AS SELECT 1 AS a; ALTER TABLE t CREATE TAG first; INSERT INTO t VALUES (2);
        CREATE TABLE pin AS SELECT 'first' AS tag; CREATE VIEW v AS FROM t AT (VERSION => (SELECT tag FROM pin));
        CREATE SCHEMA ${namespace}_reader; CREATE TABLE ${namespace}_reader.pin AS SELECT 'main' AS tag`)
      expect(yield* inSession({ namespace: `${namespace}_reader` })(cells(`FROM ${namespace}.v`))).toEqual([[1]])
    })
  )
})

it("every function of DuckDB's whose result can vary is known to us", async () => {
  const instance = await DuckDBInstance.create(":memory:")
  const connection = await instance.connect()
  const known = new Set([...clockFunctions.keys(), ...refusedFunctions, ...volatileFunctions])
  const varying = await connection.runAndReadAll(`SELECT DISTINCT function_name FROM duckdb_functions()
    WHERE stability <> 'CONSISTENT' OR regexp_matches(macro_definition, '\\b(${[...known].join("|")})\\b')`)
  connection.closeSync()
  instance.closeSync()
  const sameInEverySandbox = ["current_database", "current_schema", "current_schemas", "error", "in_search_path"]
  expect(
    varying
      .getRows()
      .flat()
      .filter((name) => !known.has(name))
      .sort((a, b) => (String(a) < String(b) ? -1 : 1))
  ).toEqual(sameInEverySandbox)
})
