import { Query, Read, sql } from "@effect-iceberg/core"
import { TableSchema, Type } from "@effect-iceberg/format"
import { Recorder } from "@effect-iceberg/testing"
import * as OldSchema from "@effect/schema/Schema"
import { Effect, Schema, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { cells, create, failure, inLake, inSession, load, run } from "../harness.js"

describe("names", () => {
  it(
    "fold unless they are quoted, and may begin with a namespace and a catalog",
    inLake(function* (n) {
      yield* run(`CREATE TABLE t AS SELECT 1 AS Id; CREATE TABLE "T" AS SELECT 2 AS id;
        CREATE SCHEMA "${n}.sub"; CREATE TABLE "${n}.sub".t AS SELECT 3 AS id;
        CREATE SCHEMA other.${n}; CREATE TABLE other.${n}.t AS SELECT 4 AS id; CREATE TABLE "ü ""x" AS SELECT 5 AS id`)
      const names = ["T", `${n}."T"`, `"${n}.sub".t`, `OTHER.${n}.t`, `"ü ""x"`, `iceberg . ${n} /* c */ . t`]
      expect(yield* cells(`SELECT 'ß', ${names.map((name) => `(SELECT ID FROM ${name})`).join(", ")}`)).toEqual([
        ["ß", 1, 2, 3, 4, 5, 1]
      ])
      expect(yield* cells(`SELECT ${n}.t.id, t.id, iceberg.${n}.t.id FROM iceberg.${n}.t`)).toEqual([[1, 1, 1]])
      expect(yield* cells(`SELECT ${n}.t.id, "${n}.sub".t.id FROM ${n}.t, "${n}.sub".t`)).toEqual([[1, 3]])
      for (const unclear of [
        `FROM t WHERE t.id IN (SELECT t.id FROM ${n}.t WHERE ${n}.t.id = 1)`,
        `FROM ${n}.t WHERE EXISTS (FROM "${n}.sub".t WHERE t.id = 3 AND "${n}.sub".t.id = 3)`,
        `FROM ${n}.t WHERE EXISTS (FROM "T" AS t WHERE t.id = ${n}.t.id)`,
        `WITH t AS (SELECT 3 AS id) FROM ${n}.t WHERE EXISTS (FROM t WHERE t.id = ${n}.t.id)`,
        `DELETE FROM t WHERE id IN (SELECT id FROM ${n}.t WHERE ${n}.t.id = 1)`
      ]) {
        expect(yield* failure(unclear)).toContain("give them aliases")
      }
      expect(yield* failure("FROM missing")).toMatch(/^NoSuchTable/)
      expect(yield* failure(`FROM nowhere.${n}.t`)).toContain("nowhere")
      expect(yield* inSession({})(failure("FROM t"))).toContain("namespace")
    })
  )

  it(
    "of common table expressions hide tables only where they are in scope",
    inLake(function* (n) {
      yield* run("CREATE TABLE t AS SELECT 1 AS id")
      expect(yield* cells("WITH t AS (SELECT id + 1 AS id FROM t) FROM t")).toEqual([[2]])
      expect(yield* cells(`WITH t AS (SELECT 5) FROM t, ${n}.t AS u`)).toEqual([[5, 1]])
      const keyed = "SELECT 1, 0 UNION ALL SELECT r.k, r.n + 1 FROM r JOIN recurring.r AS seen USING (k) WHERE r.n < 2"
      expect(yield* cells(`WITH RECURSIVE r(k, n) USING KEY (k) AS (${keyed}) FROM r`)).toEqual([[1, 2]])
      expect(yield* cells("FROM (WITH t AS (SELECT 5 AS five) FROM t), t")).toEqual([[5, 1]])
      expect(yield* cells("WITH RECURSIVE t AS (FROM t UNION ALL SELECT id + 1 FROM t WHERE id < 3) FROM t")).toEqual([
        [1],
        [2],
        [3]
      ])
    })
  )

  it(
    "are found in every kind of query",
    inLake(function* () {
      yield* run("CREATE TABLE t AS FROM (VALUES ('a', 'x', 1), ('a', 'y', 2), ('b', 'x', 3)) AS given(g, c, n)")
      const pivoted = [
        ["a", 1, 2],
        ["b", 3, null]
      ]
      expect(yield* cells("PIVOT t ON c USING max(n) ORDER BY g")).toEqual(pivoted)
      expect(yield* cells("FROM t PIVOT (max(n) FOR c IN ('x', 'y')) ORDER BY g")).toEqual(pivoted)
      expect(yield* cells("SELECT count(*) FROM (UNPIVOT t ON g, c)")).toEqual([[6n]])
      expect((yield* run("SUMMARIZE t")).rows.map(({ max }) => max)).toEqual(["b", "y", "3"])
      expect((yield* cells("DESCRIBE SELECT n FROM t"))[0].slice(0, 2)).toEqual(["n", "INTEGER"])
      expect(yield* cells("SELECT t FROM t WHERE n = 3")).toEqual([[{ g: "b", c: "x", n: 3 }]])
      expect(yield* cells("SELECT max(m) FROM t, LATERAL (SELECT sum(n) AS m FROM t u WHERE u.g = t.g)")).toEqual([
        [3n]
      ])
      expect(yield* cells("SELECT a.n, b.n FROM t a ASOF JOIN t b ON a.n > b.n ORDER BY 1")).toEqual([
        [2, 1],
        [3, 2]
      ])
      expect(yield* cells("SELECT count(*) FROM (FROM t USING SAMPLE 2 ROWS)")).toEqual([[2n]])
      expect(Object.keys((yield* run("SELECT (SELECT max(n) FROM t)")).rows[0])).toEqual(["(SELECT max(n) FROM t)"])
      expect(yield* cells("SELECT max(COLUMNS('g|n')) FROM t")).toEqual([["b", 3]])
    })
  )
})

describe("a view", () => {
  it(
    "in another catalog finds a bare name beside itself, unless its maker has a namespace",
    inLake(function* (n) {
      const create = (name, query) => `CREATE VIEW other.${n}.${name} AS ${query}`
      yield* run(`CREATE TABLE t AS SELECT 'default' AS place; CREATE SCHEMA other.${n};
        CREATE TABLE other.${n}.t AS SELECT 'other' AS place; ${create("by_namespace", "FROM t")}`)
      yield* inSession({})(run(`${create("bare", "FROM t")}; ${create("longer", `FROM ${n}.t`)}`))

      const places = yield* Effect.forEach(["by_namespace", "bare", "longer"], (name) =>
        cells(`FROM other.${n}.${name}`)
      )
      expect(places.flat(2)).toEqual(["default", "other", "default"])
      expect(yield* inSession({})(failure(create("both", `FROM t UNION FROM ${n}.t`)))).toMatch(/name its catalog/)
    })
  )

  it(
    "keeps its columns, and follows their types",
    inLake(function* () {
      yield* run(`CREATE TABLE t (f FLOAT, p STRUCT(a INT)); CREATE VIEW v AS FROM t;
        ALTER TABLE t ALTER f TYPE DOUBLE, RENAME p.a TO b, ADD extra INT; INSERT INTO t VALUES (16777217.25, {b: 2}, 3)`)
      expect(yield* cells("FROM v")).toEqual([[16777217.25, { b: 2 }]])
      for (const kind of ["VIEW", "TABLE"]) {
        const { rows } = yield* run(`CREATE ${kind} a_${kind} AS SELECT (SELECT max(extra) FROM t); FROM a_${kind}`)
        expect(rows).toEqual([{ "(SELECT max(extra) FROM t)": 3 }])
      }
    })
  )
})

describe("columns that differ only in case", () => {
  it(
    "are refused by name, until one is renamed",
    inLake(function* (namespace) {
      const table = yield* create(namespace, TableSchema.make({ a: Type.int, A: Type.int }))
      for (const statement of ["FROM t", "INSERT INTO t VALUES (1, 2)"]) {
        expect(yield* failure(statement)).toMatch(/^Unsupported.*a and A/)
      }
      expect((yield* Effect.flip(Stream.runDrain(Read.batches(table))))._tag).toBe("Unsupported")
      expect(yield* cells('ALTER TABLE t RENAME "A" TO b; INSERT INTO t VALUES (1, 2); FROM t')).toEqual([[1, 2]])
    })
  )
})

describe("history", () => {
  it(
    "is reached by snapshot, ref and time, with the columns of that time, from one load",
    inLake(function* () {
      const { write } = yield* run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
      yield* run("ALTER TABLE t CREATE TAG first, RENAME a TO b; INSERT INTO t VALUES (2)")
      yield* Recorder.clear
      const both = sql`SELECT (SELECT list(a) FROM t AT (VERSION => ${write.snapshotId})),
        (SELECT list(old.a) FROM t AS old AT (VERSION => 'first')), (SELECT sum(b) FROM t AT (TIMESTAMP => now() + INTERVAL 1 DAY)),
        (SELECT count(*) FROM "t$snapshots"), (SELECT count(*) FROM "t$files" AT (VERSION => 'first'))`
      expect(yield* cells(both)).toEqual([[[1], [1], 3n, 2n, 1n]])
      expect((yield* Recorder.catalogCalls).map(({ operation }) => operation)).toEqual(["loadTable"])

      expect(yield* failure("FROM t AT (VERSION => 'none')")).toContain("none")
      expect(yield* failure("FROM t AT (TIMESTAMP => '2001-01-01')")).toContain("2001")
      expect(yield* failure("FROM t AT (VERSION => NULL)")).toMatch(/^InvalidStatement/)
      for (const kind of ["history", "refs", "manifests", "partitions"]) {
        expect(yield* cells(`FROM "t$${kind}"`)).not.toEqual([])
      }
    })
  )

  it(
    "gives the rows appended between two snapshots",
    inLake(function* () {
      const { write: first } = yield* run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
      const { write: last } = yield* run("INSERT INTO t VALUES (2); OPTIMIZE t; INSERT INTO t VALUES (3)")
      yield* run("INSERT INTO t VALUES (4)")
      const options = { appendedAfter: first.snapshotId, at: { snapshotId: last.snapshotId } }
      const rows = yield* Stream.runCollect(Read.stream(({ a }) => a, yield* load("t"), options))
      expect(new Set(rows)).toEqual(new Set([2, 3]))
    })
  )

  it(
    "shows in hidden columns, where a query names them",
    inLake(function* () {
      yield* run(
        "CREATE TABLE t (a INT) WITH ('format-version' = 3); INSERT INTO t VALUES (7), (8); INSERT INTO t VALUES (9)"
      )
      const query =
        'SELECT a, _pos, _row_id, _last_updated_sequence_number, _file IN (SELECT file_path FROM "t$files") FROM t'
      expect(yield* cells(`${query} ORDER BY a`)).toEqual([
        [7, 0n, 0n, 1n, true],
        [8, 1n, 1n, 1n, true],
        [9, 0n, 2n, 2n, true]
      ])
      expect(yield* cells("FROM t WHERE a = 9")).toEqual([[9]])
    })
  )
})

describe("rows", () => {
  const query = sql`SELECT 9007199254740993 AS id, 0.10::DECIMAL(38, 2) AS total, TIMESTAMP '1969-12-31 23:59:59.999999' AS "at"`
  const expected = [{ id: 9007199254740993n, total: "0.10", at: "1969-12-31T23:59:59.999999" }]

  it(
    "are exact, and are decoded by effect/Schema or by a function, such as one of @effect/schema",
    inLake(function* () {
      const Row = Schema.Struct({ id: Schema.BigIntFromSelf, total: Schema.String, at: Schema.String })
      expect(yield* Query.rows(Row, query)).toEqual(expected)
      const Old = OldSchema.Struct({ id: OldSchema.BigIntFromSelf, total: OldSchema.String, at: OldSchema.String })
      expect(yield* Query.rows(OldSchema.decodeUnknownSync(Old), query)).toEqual(expected)

      const error = yield* Effect.flip(Query.rows(Schema.Struct({ id: Schema.Number }), query))
      expect(error._tag).toBe("RowMismatch")
      expect(error.message).toContain("id")
    })
  )
})
