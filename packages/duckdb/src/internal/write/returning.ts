/** `RETURNING`: a select list over the rows that a change left or removed, as the caller may see them. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import * as Query from "../analyze/Query.js"
import { stage } from "../driver/staging.js"
import { quoteName } from "../sql/types.js"
import type { Returned } from "../syntax/rowChange.js"
import * as Type from "@effect-iceberg/format/Type"
import { invalid } from "./assignment.js"
import { actions, type RowAction } from "./changedRows.js"
import * as Target from "./target.js"
import type { Workspace } from "./Workspace.js"

export interface Returning {
  /** Gathers the changed rows, as the workspace's `returned`. */
  readonly table: string
  /** The result, to run once the change is made. */
  readonly query: string
}

const action = "__iceberg_action"

/** Checks the list before anything is written. */
export const returning = <R>(
  workspace: Workspace<R>,
  alias: string,
  items: ReadonlyArray<Returned>
): Effect.Effect<Returning, QueryError, R> =>
  Effect.gen(function* () {
    const { parameters, sandbox, schema } = workspace
    const { table } = yield* stage(workspace, [
      ...schema.fields,
      { id: 0, name: action, type: Type.string, required: true }
    ])

    // Each action has a view of its own, so that `*` shows the table's columns and no other.
    const selectOf = Effect.fnUntraced(function* (kind: RowAction | undefined) {
      const { relation, view } = Target.targetOf(workspace, alias)
      const ofKind = kind === undefined ? "" : `WHERE ${action} = '${kind}'`
      yield* sandbox.run(`CREATE TEMP VIEW ${view} AS SELECT * EXCLUDE (${action}) FROM ${table} ${ofKind}`)
      const list = items.map((one) => ("item" in one ? one.item : `'${kind}' AS ${quoteName(one.actionAs)}`)).join(", ")
      const text = `SELECT ${list} FROM ${relation}`
      if ((yield* Query.inspect(workspace, text)).tables.length > 1)
        return yield* invalid("RETURNING cannot read a table")
      const query = yield* Query.prepare(workspace, { text, parameters }, [view])

      // Beside a plain column, DuckDB refuses an aggregate.
      const beside = yield* Query.prepare(workspace, { text: `SELECT ${list}, #1 FROM ${relation}`, parameters }, [
        view
      ])
      yield* sandbox.describe(query, parameters)
      yield* Effect.catchTag(sandbox.describe(beside, parameters), "InvalidStatement", () =>
        invalid("RETURNING gives a row for each changed row, so it cannot hold an aggregate")
      )
      return query
    })
    const selects = yield* Effect.forEach(items.some((one) => "actionAs" in one) ? actions : [undefined], selectOf)
    return { table, query: selects.join(" UNION ALL ") }
  })
