/** Changes to tables, committed atomically and with retries. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import { Scope } from "effect/Scope"
import type { Action } from "./Action.js"
import type { CommitError } from "./CommitError.js"
import { BindingId } from "./internal/binding.js"
import * as Loop from "./internal/commit/loop.js"
import * as State from "./internal/commit/state.js"
import { traverse } from "./private/traverse.js"
import type { Session } from "./Session.js"
import { checkOwner, type Table } from "./Table.js"

/** Actions on one table that land together or not at all. Like its table, it works only under one session. */
export interface Transaction<R = Session> {
  /** The table as the transaction found it. It may be staged. */
  readonly base: Table<R>
  /** The base with the actions so far applied, to read the transaction's own writes. With no actions it does no I/O. */
  readonly current: Effect.Effect<Table<R>, CommitError, R>
  /** An action that is refused here leaves the transaction as it was. */
  readonly add: (action: Action) => Effect.Effect<void, CommitError, R>
  /** Call before writing a file. It is deleted when the scope closes, unless the commit landed or might have. */
  readonly own: (location: string) => Effect.Effect<void, CommitError, R>
}

/** What a commit did to one table. */
export interface Committed<R = Session> {
  /** The table after the commit. */
  readonly table: Table<R>
  /** The last snapshot that the commit added. */
  readonly snapshotId: bigint | undefined
  /** The rows in the data files that were added. */
  readonly addedRecords: number
  /** The rows in the data files that were removed. */
  readonly deletedRecords: number
  readonly attempts: number
}

/** Starts a transaction, with no I/O. Closing the scope without a commit abandons it, and deletes its files. */
export const begin: <R>(table: Table<R>) => Effect.Effect<Transaction<R>, CommitError, R | Scope> = State.begin

const toCommitted = <R>({ proposal: { snapshots }, table, attempts }: Loop.Landed<R>): Committed<R> => {
  const total = (key: string): number => snapshots.reduce((sum, { summary }) => sum + Number(summary[key] ?? 0), 0)
  return {
    table,
    snapshotId: snapshots.at(-1)?.snapshotId,
    addedRecords: total("added-records"),
    deletedRecords: total("deleted-records"),
    attempts
  }
}

/** One atomic commit over tables of one catalog, under the first table's retry properties. The results are in order. */
export const commitAll = Effect.fnUntraced(function* <R>(
  transactions: ReadonlyArray<Transaction<R>>
): Effect.fn.Return<ReadonlyArray<Committed<R>>, CommitError, R> {
  const tables = transactions.map((transaction) => transaction.base)
  if (tables.length === 0) return []
  yield* traverse(tables, checkOwner)
  if (new Set(tables.map((table) => table[BindingId].backend)).size > 1) {
    return yield* new Invalid({ reason: "One commit cannot span several catalogs" })
  }
  if (new Set(tables.map((table) => Identifier.key(table.identifier))).size < tables.length) {
    return yield* new Invalid({ reason: "One commit cannot hold two transactions on the same table" })
  }

  const pending = yield* traverse(transactions, State.seal)
  return (yield* Loop.commitAll(pending)).map(toCommitted)
})

/**
 * Applies the actions to the table's latest state and commits them, or creates a staged table. It ends the transaction.
 * After any failure but `CommitStateUnknown`, nothing has landed.
 */
export const commit = <R>(transaction: Transaction<R>): Effect.Effect<Committed<R>, CommitError, R> =>
  Effect.map(commitAll([transaction]), ([committed]) => committed!)

/** Begins a transaction, runs `body` and commits, unless `body` fails. */
export const run = <R, E, R2>(
  table: Table<R>,
  body: (transaction: Transaction<R>) => Effect.Effect<unknown, E, R2>
): Effect.Effect<Committed<R>, CommitError | E, R | R2> =>
  Effect.scopedWith((scope) =>
    Effect.provideService(begin(table), Scope, scope).pipe(Effect.tap(body), Effect.flatMap(commit))
  )

/** Commits these actions together. */
export const apply = <R>(
  table: Table<R>,
  ...actions: ReadonlyArray<Action>
): Effect.Effect<Committed<R>, CommitError, R> =>
  run(table, (transaction) => Effect.forEach(actions, transaction.add, { discard: true }))
