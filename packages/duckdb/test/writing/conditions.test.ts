/** A change picks the very rows that a query with the same condition does. */
import { sql, Write } from "@effect-iceberg/core"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { cells, counts, failure, inLake, inSession, run } from "../harness.js"

describe("a condition", () => {
  it(
    "compares a float with a double as a double",
    inLake(function* () {
      yield* run("CREATE TABLE t (f FLOAT); INSERT INTO t VALUES (0.1)")
      expect(yield* counts(sql`DELETE FROM t WHERE f = ${0.1}`)).toEqual([0, 0, 0])
      expect(yield* counts(sql`DELETE FROM t WHERE f > ${0.1}`)).toEqual([0, 0, 1])
    })
  )

  it(
    "of Write follows the session's time zone, and reaches no setting",
    inLake(function* (namespace) {
      yield* run("CREATE TABLE t (z TIMESTAMPTZ, s TEXT); INSERT INTO t VALUES ('2024-01-01 02:00Z', '')")
      const remove = Write.delete(`${namespace}.t`, { where: sql`z >= '2024-01-01'` })
      expect((yield* inSession({ timezone: "America/New_York" })(remove)).rowsDeleted).toBe(0)

      const set = { s: sql`current_setting('temp_directory')` }
      const error = yield* Effect.flip(Write.update(`${namespace}.t`, { where: sql`true`, set }))
      expect(error.message).toContain("current_setting")
      expect((yield* remove).rowsDeleted).toBe(1)
    })
  )

  it(
    "of Write may hold an empty list",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS id")
      expect((yield* Write.delete("t", { where: sql`id IN ${sql.list([])}` })).rowsDeleted).toBe(0)
      expect((yield* Write.update("t", { set: { id: 2 }, where: sql`id NOT IN ${sql.list([])}` })).rowsUpdated).toBe(1)
    })
  )

  it(
    "takes a word such as user for the column of another table",
    inLake(function* () {
      yield* run(`CREATE TABLE t AS SELECT 'ann' AS owner; CREATE TABLE u AS SELECT 'ann' AS "user"`)
      expect(yield* counts("MERGE INTO t USING u ON owner = user WHEN NOT MATCHED THEN INSERT")).toEqual([0, 0, 0])
      expect(yield* counts("DELETE FROM t USING u WHERE owner = user")).toEqual([0, 0, 1])
    })
  )

  it(
    "of a merge follows the collation of the source",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 'abc' AS k, 1 AS n")
      const merge = `MERGE INTO t USING (SELECT 'ABC' COLLATE NOCASE AS k, 2 AS n) x ON t.k = x.k
        WHEN MATCHED THEN UPDATE SET n = x.n WHEN NOT MATCHED THEN INSERT`
      expect(yield* cells(`${merge}; FROM t`)).toEqual([["abc", 2]])
    })
  )

  it(
    "may name a column by position, and is refused a whole row",
    inLake(function* () {
      yield* run("CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, NULL)) AS given(id, s)")
      expect(yield* cells("DELETE FROM t WHERE #2 IS NULL; UPDATE t SET id = #1 + 1; FROM t")).toEqual([[2, "a"]])
      for (const value of [
        "to_json(t)",
        "(SELECT to_json(u) FROM (SELECT t.*) u)",
        "COLUMNS('id|s$')",
        "concat(*COLUMNS(*))"
      ]) {
        expect(yield* failure(`UPDATE t SET s = ${value}`)).toMatch(/^Unsupported.*whole row/)
      }
      expect(yield* counts("DELETE FROM t WHERE EXISTS (SELECT * FROM t AS u WHERE u.id = t.id)")).toEqual([0, 0, 1])
    })
  )
})
