/** What a caller who sees only part of a table may commit to it. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import type { Action } from "../../Action.js"
import { Forbidden } from "../../CatalogError.js"
import type { Table } from "../../Table.js"

/** The actions whose rows an engine has checked against the table's restrictions. */
export const checkedActions: WeakSet<Action> = new WeakSet()

/** `work` completes "cannot", as in "compact". */
export const checkUnrestricted = <R>(table: Table<R>, work: string): Effect.Effect<void, Forbidden> =>
  table.restrictions === undefined
    ? Effect.void
    : new Forbidden({
        reason: `cannot ${work} ${Identifier.format(table.identifier)}: this session is restricted to part of it, and may only change its rows`
      })

export const checkAllowed = <R>(table: Table<R>, action: Action): Effect.Effect<void, Forbidden> =>
  checkedActions.has(action) ? Effect.void : checkUnrestricted(table, `apply ${action.name} to`)
