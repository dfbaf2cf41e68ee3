/** Lets concurrent callers share one lookup, for backends that renew tokens or credentials. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"

/**
 * Runs `lookup`, or waits for the one that is already running under `key`. Nothing is remembered once it ends.
 * The lookup runs as the first caller, so the key must hold everything that decides what that caller may get.
 */
export type SingleFlight<A, E> = <R>(key: string, lookup: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Each lookup has its own fiber, so interrupting the first caller does not fail the others. Give it a time-out. */
export const make = <A, E>(): SingleFlight<A, E> => {
  const running = new Map<string, Deferred.Deferred<A, E>>()
  return (key, lookup) =>
    Effect.uninterruptibleMask((restore) => {
      const joined = running.get(key)
      if (joined !== undefined) return restore(Deferred.await(joined))
      const outcome = Deferred.unsafeMake<A, E>(FiberId.none)
      running.set(key, outcome)
      return Effect.interruptible(lookup).pipe(
        Effect.onExit((exit) => {
          running.delete(key)
          return Deferred.done(outcome, exit)
        }),
        Effect.exit,
        Effect.forkDaemon,
        Effect.zipRight(restore(Deferred.await(outcome)))
      )
    })
}
