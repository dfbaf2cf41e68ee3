import * as Effect from "effect/Effect"

/** A tracer is handed each span's exit. This span ends with no value, for results that hold a secret. */
export const withOpaqueSpan =
  (name: string) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.map(self, (value) => () => value).pipe(
      Effect.withSpan(name, { captureStackTrace: false }),
      Effect.map((reveal) => reveal())
    )
