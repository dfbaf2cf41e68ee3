/** Spans on the paths that every query takes, where they are a good part of the work. */
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"

type Attributes = Readonly<Record<string, unknown>>

/** Effect's own tracer sends its spans nowhere. */
const idle = Context.get(DefaultServices.liveServices, Tracer.Tracer)

/** Makes the span only for an application that has set a tracer. */
export const spanned = <A, E, R>(
  tracer: Tracer.Tracer,
  self: Effect.Effect<A, E, R>,
  name: string,
  attributes: Attributes = {}
): Effect.Effect<A, E, R> =>
  tracer === idle ? self : Effect.withSpan(self, name, { attributes, captureStackTrace: false })

/** {@link spanned}, by the running fiber's tracer. */
export const withSpan = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  name: string,
  attributes?: Attributes
): Effect.Effect<A, E, R> => Effect.withFiberRuntime((fiber) => spanned(fiber.currentTracer, self, name, attributes))

/** Adds to the span of {@link withSpan}, if it made one. */
export const annotate = (attributes: () => Attributes): Effect.Effect<void> =>
  Effect.withFiberRuntime((fiber) =>
    fiber.currentTracer === idle ? Effect.void : Effect.annotateCurrentSpan(attributes())
  )
