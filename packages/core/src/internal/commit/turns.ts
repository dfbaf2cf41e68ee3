/** Lets the fibers of one process work on a table one at a time, so that they do not undo each other's work. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import { shareKey } from "../../private/Callers.js"
import * as Session from "../../Session.js"

/** A turn that takes longer loses its place, so a stalled session delays the others only so long. */
const lease = "3 seconds"

/** Each caller's tickets, in order of arrival. The first ticket of the first caller has the turn. */
type Line = Map<string, Set<Deferred.Deferred<void>>>

/** Runs an effect in its turn at the table with this key, in this catalog. */
export type Turns = <A, E, R>(catalog: object, key: string, self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

const firstOf = (line: Line): Deferred.Deferred<void> | undefined => line.values().next().value?.values().next().value

/** Callers alternate, so one with many fibers delays another by one turn. Turns only save work: commits are checked. */
export const makeTurns = (): Turns => {
  const linesByCatalog = new WeakMap<object, Map<string, Line>>()

  return (catalog, key, self) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(Session.observed, (context) => {
        const caller = context === undefined ? "" : shareKey(context)
        const lines = linesByCatalog.get(catalog) ?? new Map<string, Line>()
        const line: Line = lines.get(key) ?? new Map()
        const tickets = line.get(caller) ?? new Set()
        const ticket = Deferred.unsafeMake<void>(FiberId.none)
        linesByCatalog.set(catalog, lines.set(key, line.set(caller, tickets.add(ticket))))

        const callFirst = (): void => {
          const first = firstOf(line)
          if (first === undefined) lines.delete(key)
          else Deferred.unsafeDone(first, Effect.void)
        }
        const leave = Effect.sync(() => {
          const hadTurn = firstOf(line) === ticket
          if (!tickets.delete(ticket)) return
          if (hadTurn || tickets.size === 0) line.delete(caller)
          if (tickets.size > 0) line.set(caller, tickets)
          callFirst()
        })

        const turn = Effect.acquireUseRelease(
          Effect.fork(Effect.interruptible(Effect.delay(leave, lease))),
          () => self,
          (timer) => timer.interruptAsFork(FiberId.none)
        )
        callFirst()
        return Effect.ensuring(restore(Effect.zipRight(Deferred.await(ticket), turn)), leave)
      })
    )
}
