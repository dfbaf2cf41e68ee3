import { afterAll, beforeAll, describe, it } from "./vitest.js"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { Scope } from "effect/Scope"

export type Declare<R> = (
  title: string,
  isSkipped: boolean,
  body: () => Effect.Effect<unknown, unknown, R | Scope>
) => void

/** A layer may install a server on its first run. */
const buildTimeoutMs = 15 * 60_000

/**
 * Declares tests that share one layer, on the real clock. The `layer` of `@effect/vitest` would also replace `it.effect`
 * for the rest of the user's file, and so take the test clock from their own tests.
 */
export const suite = <R, E>(name: string, layer: Layer.Layer<R, E>, tests: (declare: Declare<R>) => void): void => {
  describe(name, () => {
    const runtime = ManagedRuntime.make(layer)
    beforeAll(() => runtime.runPromise(Effect.void), buildTimeoutMs)
    afterAll(() => runtime.dispose())
    tests((title, isSkipped, body) =>
      it.skipIf(isSkipped)(title, ({ signal }) => runtime.runPromise(Effect.scoped(body()), { signal }))
    )
  })
}
