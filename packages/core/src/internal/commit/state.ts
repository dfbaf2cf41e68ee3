/** A transaction between its beginning and its commit. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { CommitError } from "../../CommitError.js"
import { checkOwner, type Table } from "../../Table.js"
import type { Transaction } from "../../Transaction.js"
import { prepare, type Step } from "./action.js"
import { applySteps, type Draft } from "./draft.js"
import type { Pending } from "./proposal.js"
import { checkAllowed } from "./restricted.js"
import { Workspace } from "./Workspace.js"

const SealId: unique symbol = Symbol("@effect-iceberg/core/Transaction/seal")

/** Every transaction is one of these. Its public type leaves out the mutable state that the commit loop needs. */
interface State<R> extends Transaction<R> {
  readonly [SealId]: Effect.Effect<Pending<R>, CommitError, R>
}

const isState = <R>(transaction: Transaction<R>): transaction is State<R> => SealId in transaction

/** Ends the transaction's changes, and hands them to the commit loop. */
export const seal = <R>(transaction: Transaction<R>): Effect.Effect<Pending<R>, CommitError, R> =>
  isState(transaction) ? transaction[SealId] : new Invalid({ reason: "Only Transaction.begin makes a transaction" })

export const begin = Effect.fnUntraced(function* <R>(
  base: Table<R>
): Effect.fn.Return<Transaction<R>, CommitError, R | Scope> {
  yield* checkOwner(base)
  const workspace = yield* Effect.acquireRelease(Effect.succeed(new Workspace()), (files) => files.close(base))
  const lock = Effect.unsafeMakeSemaphore(1)

  const steps: Array<Step<R>> = []
  const draftOf = (table: Table<R>): Draft<R> => ({ table: workspace.overlay(table), updates: [] })
  let draft = draftOf(base)
  let applied = 0
  let sealed = false

  const checkOpen = Effect.flatMap(checkOwner(base), () =>
    sealed || workspace.closed
      ? Effect.fail(new Invalid({ reason: `The transaction on ${Identifier.format(base.identifier)} has ended` }))
      : Effect.void
  )
  const whileOpen = <A>(self: Effect.Effect<A, CommitError, R>): Effect.Effect<A, CommitError, R> =>
    lock.withPermits(1)(Effect.zipRight(checkOpen, self))

  const preview = Effect.map(
    Effect.suspend(() => applySteps(draft, steps.slice(applied))),
    (next) => {
      draft = next
      applied = steps.length
      return draft.updates.length === 0 ? base : draft.table
    }
  )

  const state: State<R> = {
    base,
    current: whileOpen(preview),
    add: (action) =>
      whileOpen(
        checkAllowed(base, action).pipe(
          Effect.zipRight(preview),
          Effect.flatMap((start) => prepare(action, { base, start, workspace })),
          // The caller may have become restricted by the time of an attempt.
          Effect.map(
            (step) => void steps.push((table) => Effect.flatMap(checkAllowed(table, action), () => step(table)))
          )
        )
      ),
    own: (location) => Effect.map(checkOpen, () => workspace.own(location)),
    [SealId]: whileOpen(
      Effect.sync(() => {
        sealed = true
        return { base, workspace, applyTo: (table: Table<R>) => applySteps(draftOf(table), steps) }
      })
    )
  }
  return state
})
