import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"

/** Writes the lines of one turn of the event loop together, since a write costs about as much as a small request. */
export const withServerLog = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const pending: Array<string> = []
    const flush = (): void => {
      if (pending.length > 0) console.error(pending.splice(0).join("\n"))
    }
    const logger = Logger.map(Logger.logfmtLogger, (line) => {
      if (pending.push(line) === 1) setImmediate(flush)
    })
    return Effect.ensuring(Effect.locally(effect, FiberRef.currentLoggers, HashSet.make(logger)), Effect.sync(flush))
  })
