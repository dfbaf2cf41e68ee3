/** A table with a transaction's actions applied in memory. */
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { CommitError } from "../../CommitError.js"
import type { Table } from "../../Table.js"
import type { Step, Updates } from "./action.js"

export interface Draft<R> {
  readonly table: Table<R>
  readonly updates: Updates
}

/** A step that changes nothing adds no update. */
export const applySteps = Effect.fnUntraced(function* <R>(
  first: Draft<R>,
  steps: ReadonlyArray<Step<R>>
): Effect.fn.Return<Draft<R>, CommitError, R> {
  let draft = first
  for (const step of steps) {
    const updates = yield* step(draft.table)
    const nowMs = yield* Clock.currentTimeMillis
    const metadata = yield* TableUpdate.applyAll(draft.table.metadata, updates, { nowMs })
    if (metadata === draft.table.metadata) continue
    draft = { table: { ...draft.table, metadata }, updates: [...draft.updates, ...updates] }
  }
  return draft
})
