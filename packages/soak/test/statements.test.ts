import { Query, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Lakehouse, Properties } from "@effect-iceberg/testing"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, FastCheck as fc } from "effect"

const inLake = (body) =>
  Query.execute(sql`
    CREATE SCHEMA a;
    CREATE TABLE a.t (id BIGINT NOT NULL, s VARCHAR, ts TIMESTAMP, p STRUCT(x INTEGER)) PARTITIONED BY (bucket(2, id));
    CREATE VIEW a.v AS SELECT id FROM a.t;
    INSERT INTO a.t VALUES (1, 'x', '2024-01-01', {x: 1})`).pipe(
    Effect.zipRight(body),
    Session.withSession(SessionContext.make()),
    Effect.provide(Lakehouse.layer)
  )

/** The error of a statement, if it fails. Anything but a typed error with a reason fails the test. */
const errorOf = (text) =>
  Effect.map(Effect.exit(Query.execute(sql.unsafe(text))), (exit) => {
    if (Exit.isSuccess(exit)) return undefined
    expect(Cause.isFailType(exit.cause), `${text.slice(0, 300)}\n${Cause.pretty(exit.cause).slice(0, 2000)}`).toBe(true)
    expect(exit.cause.error.message, text.slice(0, 300)).toMatch(/\w/)
    expect(exit.cause.error.message, text.slice(0, 300)).not.toMatch(/INTERNAL Error|__iceberg|\[object Object]/)
    return exit.cause.error
  })

const valid = [
  "SELECT id , count ( * ) FROM a . t WHERE s IN ( 'x' , 'y' ) AND ts > '2020-01-01' GROUP BY id ORDER BY 1 LIMIT 5",
  "WITH c AS ( SELECT p . x FROM a . t AT ( VERSION => 'main' ) ) SELECT * FROM c JOIN a . v ON x = id",
  `SELECT * FROM a . "t$snapshots"`,
  "EXPLAIN SELECT s FROM a . t WHERE id BETWEEN 1 AND 2",
  "INSERT INTO a . t ( id , s ) VALUES ( 2 , 'y' ) , ( 3 , NULL )",
  "UPDATE a . t SET s = s || 'z' WHERE id = 2",
  "DELETE FROM a . t WHERE id IN ( SELECT 3 )",
  "MERGE INTO a . t USING ( SELECT 4 AS k ) AS m ON id = k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT ( id ) VALUES ( k )",
  "CREATE OR REPLACE TABLE a . u ( n DECIMAL ( 9 , 2 ) , m MAP ( VARCHAR , INTEGER [ ] ) ) PARTITIONED BY ( truncate ( 4 , n ) ) WITH ( 'format-version' = 3 )",
  "CREATE TABLE IF NOT EXISTS a . w AS SELECT 1 AS n",
  "CREATE OR REPLACE VIEW a . v2 AS SELECT s FROM a . t",
  "ALTER TABLE a . t ADD COLUMN IF NOT EXISTS p . y DOUBLE AFTER x",
  "ALTER TABLE a . t CREATE OR REPLACE BRANCH b RETAIN 7 DAYS",
  "ALTER TABLE a . t SET PROPERTIES ( 'k' = 'v' )",
  "BEGIN ; INSERT INTO a . t ( id ) SELECT 5 ; ROLLBACK",
  "EXPIRE SNAPSHOTS FROM a . t OLDER THAN TIMESTAMP '2020-01-01' RETAIN LAST 2 DRY RUN",
  "OPTIMIZE a . t WHERE id = 1",
  "DROP VIEW IF EXISTS a . none",
  "SHOW TABLES FROM a",
  "DESCRIBE a . t"
].map((text) => text.split(" "))

const junk = [
  "'",
  '"',
  '""',
  "''",
  "$$",
  "$1",
  "?",
  "/*",
  "--",
  ";",
  "\0",
  "\ud800",
  "é",
  "-1",
  "0",
  "1e999",
  "__proto__"
]
const word = fc.oneof(fc.constantFrom(...valid.flat()), fc.constantFrom(...junk, "9".repeat(40), "NULL", "constructor"))
const edit = fc.record({ at: fc.nat(), remove: fc.constantFrom(0, 1, 1, 2, 99), add: fc.array(word, { maxLength: 2 }) })
const malformed = fc
  .tuple(fc.constantFrom(...valid), fc.array(edit, { minLength: 1, maxLength: 2 }))
  .map(([words, edits]) => edits.reduce((all, e) => all.toSpliced(e.at % (all.length + 1), e.remove, ...e.add), words))
  .map((words) => words.join(" "))

describe("malformed SQL", () => {
  it.live("gives a typed error or a result, however a statement is cut or altered", () =>
    Effect.gen(function* () {
      for (const words of valid) expect((yield* errorOf(words.join(" ")))?.message, words.join(" ")).toBeUndefined()
      const texts = fc.sample(malformed, Properties.parameters(300))
      const errors = yield* Effect.forEach(texts, errorOf)
      expect(errors.filter((error) => error !== undefined).length).toBeGreaterThan(texts.length / 2)
      expect((yield* Query.execute(sql`SELECT 1 AS n`)).rows).toEqual([{ n: 1 }])
    }).pipe(inLake)
  )

  const deep = 20_000
  const nested = (open, core, close) => open.repeat(deep) + core + close.repeat(deep)
  const huge = {
    parentheses: `SELECT ${nested("(", "1", ")")}`,
    subqueries: nested("SELECT * FROM (", "SELECT 1", ")"),
    operators: `SELECT id${" + id".repeat(deep)} FROM a.t`,
    negations: `DELETE FROM a.t WHERE ${"NOT ".repeat(deep)} id = 1`,
    lists: `INSERT INTO a.t (id) VALUES (${nested("[", "1", "]")})`,
    structs: `CREATE TABLE a.deep (s ${nested("STRUCT(x ", "INTEGER", ")")})`,
    arrays: `CREATE TABLE a.deep (s INTEGER${"[]".repeat(deep)})`,
    path: `ALTER TABLE a.t DROP COLUMN p${".x".repeat(deep)}`,
    comments: `SELECT 1 ${"/* ".repeat(deep)}`,
    string: `SELECT '${"x".repeat(5_000_000)}`,
    tables: `SELECT 1 FROM ${Array.from({ length: deep }, (_, n) => `a.t${n}`).join(", ")}`
  }
  it.live("refuses nesting and lengths that no real statement has, in a few words", () =>
    Effect.gen(function* () {
      for (const [name, text] of Object.entries(huge)) {
        expect((yield* errorOf(text))?.message.length, name).toBeLessThan(2000)
      }
      expect((yield* Query.execute(sql`SELECT id FROM a.t`)).rows).toEqual([{ id: 1n }])
    }).pipe(inLake)
  )

  it.live("refuses a value that was put inside quotes, where it would be mere text", () =>
    Effect.gen(function* () {
      const where = sql`s NOT LIKE '%${"x"}%'`
      for (const change of [Query.execute(sql`DELETE FROM a.t WHERE ${where}`), Write.delete("a.t", { where })]) {
        const error = yield* Effect.flip(Effect.asVoid(change))
        expect(error).toMatchObject({ _tag: "InvalidStatement", message: expect.stringContaining("quotes") })
      }
    }).pipe(inLake)
  )
})
