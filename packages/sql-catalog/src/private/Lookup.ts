/**
 * Reads one row by a statement of fixed text, for what runs with every request. On SQLite that takes microseconds, and
 * the span, the scope and the compiling of an ordinary statement would be most of its cost.
 */
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"

/** Gives `undefined` where the statement must go the ordinary way, as when it would have to wait. */
export type Direct = (text: string, parameters: ReadonlyArray<string>) => ReadonlyArray<object> | undefined

const directs = new WeakMap<SqlClient, Direct>()

/** For a driver that can answer at once. */
export const register = (sql: SqlClient, direct: Direct): void => void directs.set(sql, direct)

/** The text names its parameters `$1`, `$2` and so on, and first uses them in that order. */
export const first = <Row extends object>(
  sql: SqlClient,
  text: string,
  parameters: ReadonlyArray<string>
): Effect.Effect<Row | undefined, SqlError> =>
  Effect.suspend(() => {
    const rows = directs.get(sql)?.(text, parameters) as ReadonlyArray<Row> | undefined
    return rows === undefined ? Effect.map(sql.unsafe<Row>(text, parameters), ([row]) => row) : Effect.succeed(rows[0])
  })
