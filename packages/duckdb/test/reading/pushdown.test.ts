import { Read, sql, Write } from "@effect-iceberg/core"
import { TableSchema, Type } from "@effect-iceberg/format"
import { Arbitraries, Properties, Recorder } from "@effect-iceberg/testing"
import { Effect, FastCheck as fc, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { cells, create, inAnyOrder, inLake, inSession, load, run } from "../harness.js"

const explain = (query) => Effect.map(run(`EXPLAIN ${query}`), ({ rows }) => rows)

const sqlTypes = { int: "INT", long: "BIGINT", string: "VARCHAR", binary: "BLOB", fixed: "BLOB" }
const comparisons = { eq: "=", "not-eq": "<>", lt: "<", "lt-eq": "<=", gt: ">", "gt-eq": ">=" }

const typeAt = ({ fields }, [name, ...rest]) => {
  const { type } = fields.find((field) => field.name === name)
  return rest.length === 0 ? type : typeAt(type, rest)
}

const toSql = (filter, schema) => {
  if (filter.kind === "not") return sql`NOT (${toSql(filter.operand, schema)})`
  if (filter.operands) {
    const operands = filter.operands.map((operand) => toSql(operand, schema))
    return sql`(${sql.join(operands, sql.unsafe(` ${filter.kind} `))})`
  }
  if (filter.kind !== "predicate") return sql.unsafe(filter.kind)

  const type = typeAt(schema, filter.column)
  const column = sql.identifier("t", ...filter.column)
  const values = filter.values.map(
    (value) => sql`CAST(${value} AS ${sql.unsafe(sqlTypes[type.kind] ?? Type.format(type))})`
  )
  switch (filter.operator) {
    case "is-null":
      return sql`${column} IS NULL`
    case "not-null":
      return sql`${column} IS NOT NULL`
    case "is-nan":
      return sql`isnan(${column})`
    case "not-nan":
      return sql`NOT isnan(${column})`
    case "in":
      return sql`${column} IN ${sql.list(values)}`
    case "not-in":
      return sql`${column} NOT IN ${sql.list(values)}`
    case "starts-with":
      return sql`starts_with(${column}, ${values[0]})`
    default:
      return sql`${column} ${sql.unsafe(comparisons[filter.operator])} ${values[0]}`
  }
}

describe("a filter", () => {
  const options = { extremes: false }
  const cases = Arbitraries.schema({ formatVersion: 3, nesting: 1 }).chain((schema) =>
    fc
      .array(Arbitraries.row(schema, options), { minLength: 4, maxLength: 8 })
      .chain((rows) =>
        fc.tuple(
          fc.constant(schema),
          Arbitraries.partitionTerms(schema),
          fc.constant(rows),
          fc.array(Arbitraries.filter(schema, rows, options), { minLength: 6, maxLength: 6 })
        )
      )
  )

  it("gives the rows that match, in SQL and in Read, for any schema and partitioning", () =>
    fc.assert(
      fc.asyncProperty(cases, ([schema, terms, rows, filters]) =>
        inLake(function* (namespace) {
          const empty = yield* create(namespace, schema, terms, { "format-version": "3" })
          for (const some of [rows.slice(0, 1), rows.slice(1, 3), rows.slice(3)]) yield* Write.append(empty, some)
          const table = yield* load("t")
          for (const filter of filters) {
            const expected = inAnyOrder(rows.filter(Arbitraries.matches(filter, schema)))
            expect(inAnyOrder((yield* run(sql`FROM t WHERE ${toSql(filter, schema)}`)).rows)).toEqual(expected)
            const read = yield* Stream.runCollect(Read.stream((row) => row, table, { filter }))
            expect(inAnyOrder([...read])).toEqual(expected)
          }
        })()
      ),
      { ...Properties.parameters(8), endOnFailure: true }
    ))

  // One file for each row. The number is how many files the condition must leave, at most.
  const conditions = [
    ["i = 2", 1],
    ["I <> 2", 4],
    ["2 < i", 1],
    ["i < 5000000000 AND i >= -1", 4],
    ["i < 99999999999999999999", 5],
    ["i = '2'", 1],
    ["i < 1_0", 4],
    ["i IS NOT DISTINCT FROM 1", 1],
    ["i IN (1, NULL)", 1],
    ["s > '' AND (s < 'k1' OR s IN ('k3', 'K2'))", 2],
    ["u > '0fffffff-0000-0000-0000-000000000001'", 1],
    ["u = 'F0000000-0000-0000-0000-000000000001'", 1],
    ["i = 2.0", 1],
    ["i < 1.5", 2],
    ["i = 2::BIGINT", 1],
    ["i > 5000000000", 0],
    ["i + 1 = 3", 1],
    ["i IN (0, 3)", 2],
    ["i BETWEEN 1 AND 2", 2],
    ["i IS NOT DISTINCT FROM NULL", 1],
    ["i IS DISTINCT FROM 1", 4],
    ["i = 0 OR s = 'k3'", 2],
    ["i::VARCHAR > '10'", 5],
    ["i % 2 = 0", 5],
    ["s LIKE 'k2%'", 1],
    ["s ILIKE 'K2'", 5],
    ["s COLLATE NOCASE = 'K2'", 5],
    ["d = '2024-01-02'", 1],
    ["d < TIMESTAMP '2024-01-02 12:00'", 5],
    ["z >= '2024-01-04'", 1],
    ["z >= DATE '2024-01-04'", 1],
    ["z::DATE = DATE '2024-01-02'", 5],
    ["z > now() - INTERVAL 1 DAY", 0],
    ["z < 'infinity'", 5],
    // The first file ends on a whole millisecond, and such a bound stands for all of that millisecond.
    ["n = '2024-01-01 00:00:00.000000002+00'", 2],
    ["n >= '2024-01-01 00:00:00.001+00'", 0],
    ["m > 2.495", 1],
    ["m = 1.25", 1],
    ["f = 0.1", 5],
    ["f > 2e0", 1],
    ["f > 0.1::DOUBLE", 5],
    ["f <= 0.1::DOUBLE", 5],
    ["f NOT IN (0.1::DOUBLE, 0.2::DOUBLE)", 5],
    ["i > 1.5::DOUBLE", 2],
    ["i <> 1.5::DOUBLE", 5],
    ["m < 1.25::DOUBLE", 5],
    ["f = 'NaN'", 1],
    ["u = 'f0000000-0000-0000-0000-000000000001'", 1],
    ["b", 2],
    ["NOT b", 2],
    ["p.x = 3", 1],
    ["p.x = 3 OR p.y = 'y0'", 2],
    ["p IS NULL", 5]
  ]

  it(
    "prunes files when it is understood, and never changes the answer",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT, i INT, s TEXT, d DATE, z TIMESTAMPTZ, n TIMESTAMPTZ_NS, m DECIMAL(9, 2), f FLOAT,
          u UUID, b BOOLEAN, p STRUCT(x INT, y TEXT)) PARTITIONED BY (k) WITH ('format-version' = 3);
        INSERT INTO t SELECT k, k, 'k' || k, DATE '2024-01-01' + k, DATE '2024-01-01' + k, '2024-01-01 00:00:00.00000000' || k || '+00',
          k + 0.25, if(k = 3, 'NaN'::FLOAT, k / 10), if(k = 1, 'f', '0') || '0000000-0000-0000-0000-00000000000' || k, k % 2 = 0,
          {x: k, y: 'y' || k} FROM (SELECT range::INT AS k FROM range(4));
        INSERT INTO t (k) VALUES (4)`)
      for (const [condition, files] of conditions) {
        const expected = yield* cells(`SELECT list(k ORDER BY k) FILTER (${condition}) FROM t`)
        expect.soft(yield* cells(`SELECT list(k ORDER BY k) FROM t WHERE ${condition}`), condition).toEqual(expected)
        const keys = (yield* cells(`SELECT k FROM t WHERE ${condition}`)).flat()
        expect.soft(inAnyOrder(keys), condition).toEqual(inAnyOrder(expected[0][0] ?? []))
        const [scan] = yield* explain(`SELECT k FROM t WHERE ${condition}`)
        expect.soft(scan?.files_read ?? 0, condition).toBeLessThanOrEqual(files)
      }
    })
  )

  it(
    "gives the same rows within a subquery",
    inLake(function* () {
      yield* run(`CREATE TABLE t PARTITIONED BY (k) AS SELECT range AS k, 4 - range AS a, 'x' || range AS "B" FROM range(5);
        DELETE FROM t WHERE k = 4; CREATE VIEW v AS SELECT a AS k, k AS a FROM t`)
      const queries = [
        sql`SELECT b FROM t WHERE k = ${1}`,
        sql`SELECT b FROM t WHERE k < ${1.5} OR b = ${"x3"}`,
        sql`SELECT a AS k FROM t WHERE k = ${1n}`,
        sql`SELECT a AS c FROM t WHERE c = 1`,
        sql`SELECT t FROM t WHERE k IN (${1}, 2)`,
        sql`SELECT _pos, k FROM t WHERE k > 1`,
        sql`SELECT * EXCLUDE (k) FROM t WHERE k = 1`,
        sql`SELECT k FROM t AS renamed(a, k) WHERE k = 1`,
        sql`SELECT k FROM v WHERE k = 1`,
        sql`WITH w AS (FROM v) SELECT k FROM w WHERE k = 1`,
        sql`SELECT k FROM t WHERE a = 1 LIMIT ${1}`,
        sql`SELECT k FROM t ORDER BY a LIMIT 1`,
        sql`SELECT k FROM t WHERE a < 4 LIMIT 100%`,
        sql`FROM t LIMIT 4`
      ]
      for (const query of queries) {
        const expected = inAnyOrder(yield* cells(sql`FROM (${query})`))
        expect(expected.length).toBeGreaterThan(0)
        expect(inAnyOrder(yield* cells(query))).toEqual(expected)
      }
    })
  )

  it(
    "reaches a table through joins, views and common table expressions, and a table read twice gets both",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE t PARTITIONED BY (k) AS SELECT range AS k, range * 2 AS a, 'x' AS b FROM range(5);
        CREATE TABLE u PARTITIONED BY (k) AS FROM t; CREATE VIEW v AS SELECT k, a + 1 AS c FROM t`)
      const scans = (query) =>
        Effect.map(explain(query), (rows) =>
          rows.map((row) => [row.table, row.columns, row.files_read, row.files_pruned])
        )

      expect(yield* scans("SELECT u.a FROM t JOIN u USING (k) WHERE t.k = 1")).toEqual([
        [`${namespace}.t`, "k", 1, 4],
        [`${namespace}.u`, "k, a", 1, 4]
      ])
      expect(yield* scans("WITH w AS (FROM v) SELECT c FROM w WHERE k = 2")).toEqual([[`${namespace}.t`, "k, a", 1, 4]])
      const twice = "SELECT x.a, y.b FROM t x, t y WHERE x.k = 1 AND y.k = 3"
      expect(yield* scans(twice)).toEqual([[`${namespace}.t`, "k, a, b", 2, 3]])
      expect(yield* cells(twice)).toEqual([[2n, "x"]])
      expect(
        yield* cells("SELECT t.k, u.k FROM t LEFT JOIN u ON t.k = u.k AND u.k = 1 WHERE t.k < 2 ORDER BY 1")
      ).toEqual([
        [0n, null],
        [1n, 1n]
      ])
      expect(yield* cells("SELECT k FROM (FROM t ORDER BY k LIMIT 2) WHERE k > 0")).toEqual([[1n]])
      expect(yield* cells("SELECT n FROM (SELECT k, count(*) OVER () AS n FROM t) WHERE k = 1")).toEqual([[5n]])
      expect(yield* cells("SELECT count(*) FROM t WHERE k NOT IN (SELECT k FROM u WHERE k > 2)")).toEqual([[3n]])
      expect(JSON.stringify(yield* cells("EXPLAIN ANALYZE SELECT sum(a) FROM t"))).toMatch(/total time/i)
    })
  )

  it(
    "follows the session's time zone",
    inLake(function* (namespace) {
      const schema = TableSchema.make({ z: Type.timestamptz })
      yield* create(namespace, schema, [{ column: "z", transform: { kind: "day" } }])
      yield* run("INSERT INTO t VALUES ('2024-01-01 20:00Z'), ('2024-01-02 20:00Z')")
      const query = "SELECT count(*) FROM t WHERE z >= DATE '2024-01-02' AND z::TIMESTAMP < '2024-01-02 06:00'"
      expect(yield* cells(query)).toEqual([[0n]])
      expect(yield* inSession({ namespace, timezone: "Asia/Tokyo" })(cells(query))).toEqual([[1n]])
      expect((yield* Effect.flip(inSession({ namespace, timezone: "Mars" })(cells(query)))).message).toContain("Mars")
    })
  )
})

describe("a LIMIT", () => {
  const opened = Effect.map(
    Recorder.fileCalls,
    (calls) => new Set(calls.flatMap(({ locations }) => locations.filter((at) => at.endsWith(".parquet")))).size
  )

  it(
    "opens few of a table's files, and a plain scan gives all its waves",
    inLake(function* () {
      yield* run("CREATE TABLE t PARTITIONED BY (k) AS SELECT range // 2 AS k, range AS n FROM range(600)")
      yield* Recorder.clear
      expect(yield* cells("FROM t LIMIT 3")).toHaveLength(3)
      expect(yield* opened).toBe(2)
      expect(yield* cells("FROM t WHERE n % 2 = 1 LIMIT 4")).toHaveLength(4)
      expect(yield* opened).toBe(5)
      expect(yield* cells("FROM t LIMIT 2 OFFSET 599")).toHaveLength(1)
      expect(yield* cells("FROM t WHERE n % 2 = 1 LIMIT 5 OFFSET 297")).toHaveLength(3)
      expect(new Set((yield* cells("SELECT n FROM t")).flat()).size).toBe(600)
      expect(yield* cells("FROM t WHERE n * n < 0 LIMIT 4")).toEqual([])
    })
  )
})
