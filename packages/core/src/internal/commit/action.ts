/** What an action is to the commit loop. */
import { type FormatError, Invalid } from "@effect-iceberg/format/FormatError"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Action } from "../../Action.js"
import type { CommitError } from "../../CommitError.js"
import type { Table } from "../../Table.js"
import type { Workspace } from "./Workspace.js"

export type Updates = ReadonlyArray<TableUpdate.TableUpdate>

/** Where an action was added. */
export interface Origin<R> {
  /** The table as the transaction found it. */
  readonly base: Table<R>
  /** The base with the earlier actions applied: what the action's files were computed from. */
  readonly start: Table<R>
  readonly workspace: Workspace
}

/** Gives an action's updates to a state of the table. It runs again for each attempt. */
export type Step<R> = (table: Table<R>) => Effect.Effect<Updates, CommitError, R>

export type { Action }

export const ActionTypeId: unique symbol = Symbol("@effect-iceberg/core/Action")

type Prepare = <R>(origin: Origin<R>) => Effect.Effect<Step<R>, CommitError, R>

/** Kept beside the actions, so that their public type says nothing of the commit's mutable state. */
const preparations = new WeakMap<Action, Prepare>()

export const makeAction = (name: string, prepare: Prepare): Action => {
  const action: Action = { [ActionTypeId]: ActionTypeId, name }
  preparations.set(action, prepare)
  return action
}

/** Checks an action where it is added, and gives what applies it. */
export const prepare = <R>(action: Action, origin: Origin<R>): Effect.Effect<Step<R>, CommitError, R> =>
  preparations.get(action)?.(origin) ?? new Invalid({ reason: "Only the functions of Action make an action" })

/** An action that reads and writes no file. It is tried at once, so that a bad one fails where it is added. */
export const metadataAction = (
  name: string,
  updatesFor: (metadata: TableMetadata, nowMs: number) => Either.Either<Updates, FormatError>
): Action =>
  makeAction(name, <R>({ start }: Origin<R>) =>
    Effect.gen(function* () {
      const nowMs = yield* Clock.currentTimeMillis
      yield* TableUpdate.applyAll(start.metadata, yield* updatesFor(start.metadata, nowMs), { nowMs })
      return (table: Table<R>) => Effect.suspend(() => updatesFor(table.metadata, nowMs))
    })
  )

export const noUpdates: Either.Either<Updates> = Either.right([])
