/** What an engine needs to change rows beside other writers, and for restricted callers. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Schedule from "effect/Schedule"
import type { Action } from "../Action.js"
import type { CatalogError } from "../CatalogError.js"
import { Catalogs } from "../Catalogs.js"
import { ValidationConflict } from "../CommitError.js"
import { BindingId } from "../internal/binding.js"
import { PartsId } from "../internal/catalog.js"
import { checkedActions } from "../internal/commit/restricted.js"
import { makeTurns } from "../internal/commit/turns.js"
import * as Reference from "../Reference.js"
import * as Session from "../Session.js"
import type * as SessionCatalog from "../SessionCatalog.js"
import type { Table } from "../Table.js"

/** Makes a field required, for an engine that found no null in it on any branch. A write meanwhile is a conflict. */
export { requireColumn } from "../internal/actions/requireColumn.js"

export { checkUnrestricted } from "../internal/commit/restricted.js"

export { isInWrittenFolder } from "../internal/maintenance/ownFiles.js"

/** Says that the engine has held this action's rows to the table's restrictions. A restricted table takes no other. */
export const checked = (action: Action): Action => {
  checkedActions.add(action)
  return action
}

const redoDelays = Schedule.exponential("10 millis").pipe(
  Schedule.modifyDelay((_, delay) => Duration.min(delay, "1 second")),
  Schedule.jitteredWith({ min: 0.2, max: 1.8 })
)

const isConflict = (error: unknown): boolean => error instanceof ValidationConflict

const redos = Schedule.intersect(redoDelays, Schedule.recurs(20)).pipe(Schedule.whileInput(isConflict))

/** Runs an effect that loads, changes and commits again after each `ValidationConflict`, up to 20 more times. */
export const redoOnConflict = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.retry(self, redos)

/** The catalog and the table that a reference means under this session. */
export const locate = Effect.fnUntraced(function* (
  reference: Reference.Reference
): Effect.fn.Return<
  { readonly catalog: SessionCatalog.Service; readonly identifier: Identifier.Identifier },
  CatalogError,
  Catalogs | Session.Session
> {
  const catalogs = yield* Catalogs
  const defaults = Reference.defaultsOf(yield* Session.current, catalogs.defaultName)
  const { catalog, namespace, name } = yield* Reference.qualify(reference, defaults)
  return { catalog: yield* catalogs.get(catalog), identifier: { namespace, name } }
})

const turns = makeTurns()

/** A change inside another, as in the stream that feeds it, would wait for the very turn that waits for it. */
const hasTurn = FiberRef.unsafeMake(false, { join: (parent) => parent })

/** A catalog's cache stands for the catalog, since its tables and its copies behind middleware all share it. */
const queued = <A, E, R>(
  cache: object,
  identifier: Identifier.Identifier,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.flatMap(FiberRef.get(hasTurn), (isInside) =>
    isInside ? self : turns(cache, Identifier.key(identifier), Effect.locally(self, hasTurn, true))
  )

/**
 * Waits until this process's earlier changes to the table are done, which would otherwise conflict and be redone.
 * The effect must load the table itself. Nothing that those changes need, such as a sandbox, may be held meanwhile.
 */
export const inTurn = <A, E, R>(
  reference: Reference.Reference,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E | CatalogError, R | Catalogs | Session.Session> =>
  Effect.flatMap(locate(reference), ({ catalog, identifier }) => queued(catalog[PartsId].cache, identifier, self))

/** As {@link inTurn}, for an effect that loads this table again. */
export const inTurnAt = <A, E, R, R2>(table: Table<R2>, self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  queued(table[BindingId].cache, table.identifier, self)
