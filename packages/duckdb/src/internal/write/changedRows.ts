/** Looks at the rows that a change leaves or removes: for the row filter that they must pass, and for `RETURNING`. */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import * as TableScan from "../table/TableScan.js"
import { keepRows, type Sink } from "./Workspace.js"

export const actions = ["INSERT", "UPDATE", "DELETE"] as const

export type RowAction = (typeof actions)[number]

/** Whether {@link admit} has anything to do with such rows. */
export const isWatched = <R>({ returned, table }: Sink<R>, action: RowAction): boolean =>
  returned !== undefined || (action !== "DELETE" && table.restrictions !== undefined)

/**
 * `query` has the table's columns, raw: those of a deleted row as it was, and of another as it will be. Gives a query for
 * the very rows that were looked at, which a random value could otherwise escape.
 */
export const admit = Effect.fnUntraced(function* <R>(
  sink: Sink<R>,
  action: RowAction,
  query: string
): Effect.fn.Return<string, QueryError> {
  if (!isWatched(sink, action)) return query
  const { returned, sandbox, table } = sink
  const rows = yield* keepRows(sink, query)

  const filter = action === "DELETE" ? undefined : yield* TableScan.rowFilterSql(table)
  const outside =
    filter === undefined ? [] : yield* sandbox.rows(`SELECT 1 FROM ${rows} WHERE (${filter}) IS NOT TRUE LIMIT 1`)
  if (outside.length > 0) {
    return yield* new Forbidden({
      reason: `A new or changed row of ${Identifier.format(table.identifier)} does not pass the caller's row filter`
    })
  }
  if (returned !== undefined) {
    yield* sandbox.run(
      `INSERT INTO ${returned} SELECT *, '${action}' FROM (${TableScan.masked(sink, table, `FROM ${rows}`)})`
    )
  }
  return `FROM ${rows}`
})
