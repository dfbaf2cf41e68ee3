/** What all statements share. None of it belongs to a session. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Limits } from "./limits.js"
import { type Compiled, makeCompiled } from "./analyze/Context.js"
import * as Sandbox from "./driver/Sandbox.js"
import * as Pool from "./driver/Pool.js"
import * as ResultCache from "./run/ResultCache.js"
import * as FileCaches from "./table/FileCaches.js"

export interface Engine {
  readonly limits: Limits
  /** In the time zone of the session, if there is one. */
  readonly sandbox: Effect.Effect<Sandbox.Sandbox, never, Scope>
  readonly compiled: Compiled
  readonly fileCaches: FileCaches.FileCaches
  readonly results: ResultCache.ResultCache | undefined
  /** The same engine, for SQL from outside the program. */
  readonly isolated: () => Engine
}

/** The engine as a statement with this purpose sees it. Only its sandboxes differ from another's. */
export type EngineFor = (purpose: Sandbox.Purpose) => Engine

export const make = (temporaryDirectory: string, given: Limits): Effect.Effect<EngineFor, never, Scope> =>
  Effect.gen(function* () {
    const pool = yield* Pool.make(temporaryDirectory, given)
    const compiled = makeCompiled(given)
    const fileCaches = yield* FileCaches.scoped(pool.root, given)
    const forUnsafe: Limits = { ...given, isolation: given.isolation ?? "process" }
    const results = ResultCache.make(given.resultCacheBytes)
    const engineFor: EngineFor = (purpose) => {
      const limits = purpose.isUnsafe ? forUnsafe : given
      const isolated = (): Engine => engineFor({ ...purpose, isUnsafe: true })
      return { limits, sandbox: Sandbox.make(pool, limits, purpose), compiled, fileCaches, results, isolated }
    }
    return engineFor
  })
