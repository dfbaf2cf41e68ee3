import type { Effect, Scope } from "effect"
import type { Finding } from "./Finding.js"

/** One kind of work, with its data and its servers. */
export type Case = Effect.Effect<ReadonlyArray<Finding>, Error, Scope.Scope>
