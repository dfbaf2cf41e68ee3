/** What an engine owes its callers beyond the results of its SQL. */
import * as Query from "@effect-iceberg/core/Query"
import { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import { type Session, withSession } from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { sql } from "@effect-iceberg/core/Sql"
import { expect } from "./vitest.js"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"

export interface Test {
  readonly title: string
  readonly needs: ReadonlyArray<string>
  readonly body: (namespace: string) => Effect.Effect<unknown, QueryError, QueryEngine | Session | Scope>
}

const test = (title: string, body: ReturnType<Test["body"]>, needs: Test["needs"] = []): Test => ({
  title,
  needs,
  body: () => body
})

const failureOf = <A, R>(self: Effect.Effect<A, QueryError, R>): Effect.Effect<string, never, R> =>
  Effect.match(self, { onFailure: ({ _tag }) => _tag, onSuccess: () => "no failure" })

const digits = sql`(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))`

const tenThousand = sql`SELECT a.n * 1000 + b.n * 100 + c.n * 10 + d.n AS n
  FROM ${digits} AS a(n), ${digits} AS b(n), ${digits} AS c(n), ${digits} AS d(n)`

export const tests: ReadonlyArray<Test> = [
  test(
    "keeps a parameter a value, whatever it holds",
    Effect.gen(function* () {
      const [text, id, bytes] = ["'); DROP TABLE t; -- $1 ? \\ é😀", 9007199254740993n, Uint8Array.of(0, 255)]
      const { rows } = yield* Query.execute(sql`SELECT ${text} AS a, ${id} AS b, ${bytes} AS c, ${true} AS d`)
      expect(rows).toEqual([{ a: text, b: id, c: bytes, d: true }])
    })
  ),
  test(
    "takes parameters in a write and in a list",
    Effect.gen(function* () {
      yield* Query.execute(sql`CREATE TABLE t AS SELECT * FROM (VALUES (1), (2), (3)) AS given(id)`)
      const { write } = yield* Query.execute(sql`DELETE FROM t WHERE id IN ${sql.list([1, 3])}`)
      expect(write?.rowsDeleted).toBe(2)
      expect(yield* Query.rows(Schema.Struct({ id: Schema.Int }), sql`SELECT id FROM t`)).toEqual([{ id: 2 }])
    })
  ),
  test(
    "streams every row in order, and can be left early",
    Effect.gen(function* () {
      const numbers = Query.stream(({ n }) => n, sql`${tenThousand} ORDER BY 1`)
      expect(Array.from(yield* Stream.runCollect(numbers))).toEqual(Array.from({ length: 10_000 }, (_, n) => n))
      expect(Array.from(yield* Stream.runCollect(Stream.take(numbers, 2)))).toEqual([0, 1])
    })
  ),
  test(
    "names the columns of an empty result",
    Effect.gen(function* () {
      const { columns } = yield* (yield* QueryEngine).execute(sql`SELECT 1 AS a, 'x' AS b WHERE 1 = 0`)
      expect(columns.map(({ name }) => name)).toEqual(["a", "b"])
    })
  ),
  test(
    "lets a read-only call change nothing",
    Effect.gen(function* () {
      yield* Query.execute(sql`CREATE TABLE t AS SELECT 1 AS id`)
      for (const statement of [sql`DELETE FROM t`, sql`SELECT 1; DELETE FROM t`, sql`DROP TABLE t`]) {
        expect(yield* failureOf(Query.rows((row) => row, statement))).toBe("InvalidStatement")
      }
      expect((yield* Query.execute(sql`SELECT id FROM t`)).rows).toEqual([{ id: 1 }])
    })
  ),
  test(
    "gives a result to no other session",
    Effect.gen(function* () {
      const { batches } = yield* (yield* QueryEngine).execute(sql`SELECT 1`)
      const stolen = withSession(Stream.runDrain(batches), SessionContext.make({ identity: "another" }))
      expect(yield* failureOf(stolen)).toBe("SessionMismatch")
    })
  ),
  test(
    "tells the snapshot of a write",
    Effect.gen(function* () {
      const { write } = yield* Query.execute(sql`CREATE TABLE t AS SELECT 1 AS id`)
      yield* Query.execute(sql`DELETE FROM t`)
      const { rows } = yield* Query.execute(sql`SELECT count(*) AS n FROM "t$snapshots"
        WHERE snapshot_id = ${write?.snapshotId ?? null} AND parent_id IS NULL`)
      expect(rows).toEqual([{ n: 1n }])
    }),
    ["snapshotIds"]
  )
]
