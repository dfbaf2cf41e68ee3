/** Tells the caches of this process which files are gone, so that erased values do not live on in a local copy. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"

type Listener = (isGone: (location: string) => boolean) => void

/** For the whole process, since the catalog that deletes and the engine that caches share no service. */
const listeners = new Set<Listener>()

/** Calls the listener for every removal until the scope closes. */
export const subscribe = (listener: Listener): Effect.Effect<void, never, Scope> =>
  Effect.asVoid(
    Effect.acquireRelease(
      Effect.sync(() => listeners.add(listener)),
      () => Effect.sync(() => listeners.delete(listener))
    )
  )

/** Says that these files were deleted, or may have been. */
export const announce = (locations: ReadonlyArray<string>): Effect.Effect<void> =>
  Effect.sync(() => {
    const gone = new Set(locations)
    for (const listener of listeners) listener((location) => gone.has(location))
  })
