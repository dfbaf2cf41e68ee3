/** Runs a write against a name, a table or a transaction. */
import * as Effect from "effect/Effect"
import * as RowChanges from "../../private/RowChanges.js"
import type { WriteResult } from "../../QueryEngine.js"
import type { QueryError } from "../../QueryError.js"
import type { Session } from "../../Session.js"
import type { Table } from "../../Table.js"
import * as TableWriter from "../../TableWriter.js"
import * as Transaction from "../../Transaction.js"
import type { Requirements, Target } from "../../Write.js"
import { load, referenceTo } from "../byName.js"

export type AnyTarget = Target<never> | Target<Session>

export type Body<A, E, R> = <Owner>(
  writer: TableWriter.Service,
  transaction: Transaction.Transaction<Owner>
) => Effect.Effect<A, E, R | Owner>

export type Landed<A> = A & Pick<WriteResult, "snapshotId">

export interface Manner {
  /** The write reads the table's rows, so another such write would conflict with it. */
  readonly readsRows: boolean
  /** It can run again after a conflict, which a write of a `Stream` cannot. */
  readonly isRepeatable: boolean
}

const writeAndCommit = Effect.fnUntraced(function* <A, E, R, Owner>(table: Table<Owner>, body: Body<A, E, R>) {
  const transaction = yield* Transaction.begin(table)
  const result = yield* body(yield* TableWriter.TableWriter, transaction)
  return { ...result, snapshotId: (yield* Transaction.commit(transaction)).snapshotId }
})

export const commitTo = <A, E, R, Owner>(
  table: Table<Owner>,
  body: Body<A, E, R>
): Effect.Effect<Landed<A>, QueryError | E, TableWriter.TableWriter | R | Owner> =>
  Effect.scoped(writeAndCommit(table, body))

const writeTo = Effect.fnUntraced(function* <A, E, R>(
  target: Target<Session>,
  body: Body<A, E, R>,
  { readsRows, isRepeatable }: Manner
) {
  if (typeof target !== "string" && "base" in target) {
    return { ...(yield* body(yield* TableWriter.TableWriter, target)), snapshotId: undefined }
  }
  if (typeof target !== "string" && "metadata" in target) return yield* commitTo(target, body)

  const attempt = Effect.flatMap(load(target), (table) => commitTo(table, body))
  const attempts = isRepeatable ? RowChanges.redoOnConflict(attempt) : attempt
  return yield* readsRows ? RowChanges.inTurn(referenceTo(target), attempts) : attempts
})

export const run = <T extends AnyTarget, A, E, R>(
  target: T,
  body: Body<A, E, R>,
  manner: Manner
): Effect.Effect<Landed<A>, QueryError | E, Requirements<T> | R> =>
  // Each kind of target takes one of the branches above, and so needs only that branch's services.
  writeTo(target, body, manner) as Effect.Effect<Landed<A>, QueryError | E, Requirements<T> | R>
