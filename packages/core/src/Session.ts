/** Binds effects and streams to the `SessionContext` of the request that they serve. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { RuntimeFiber } from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import { constUndefined, dual } from "effect/Function"
import * as HashMap from "effect/HashMap"
import * as Stream from "effect/Stream"
import { inheritNothing } from "./internal/inheritNothing.js"
import { isSessionContext, type SessionContext } from "./SessionContext.js"

/** The requirement of everything that acts for a caller. Only {@link withSession} and {@link withSessionStream} meet it. */
export interface Session {
  readonly _: unique symbol
}

/** The defect of an effect that ran without a session, such as a handler that no middleware authenticates. */
export class SessionMissing extends Data.TaggedError("SessionMissing") {
  override get message(): string {
    return "This effect acts for a caller: run it under Session.withSession, inside the request that it serves"
  }
}

/** A context, and the HTTP request that was being served where it was installed. */
interface Installation {
  readonly context: SessionContext
  readonly request: unknown
}

// The tag makes the session a requirement in types, and the FiberRef carries it. Both stay private.
const Required = Context.GenericTag<Session, SessionContext>("@effect-iceberg/core/Session")

const installed = FiberRef.unsafeMake<Installation | undefined>(undefined, {
  join: (joiner, joined) => {
    if (joined !== undefined && (joined.context !== joiner?.context || joined.request !== joiner.request))
      inheritNothing()
    return joiner
  }
})

// By its key, so that this package does not depend on `@effect/platform`. Routers copy a request, but not its source.
const Request = Context.GenericTag<{ readonly source: unknown }>("@effect/platform/HttpServerRequest")

const requestOf = (fiber: RuntimeFiber<unknown, unknown>): unknown =>
  Context.getOrElse(fiber.currentContext, Request, constUndefined)?.source

const contextOf = (fiber: RuntimeFiber<unknown, unknown>): SessionContext | undefined => {
  const own = fiber.getFiberRef(installed)
  if (own === undefined || own.context !== Context.getOrElse(fiber.currentContext, Required, constUndefined)) {
    return undefined
  }
  // A server's requests inherit from the fiber that started it, and must not take its session.
  const request = requestOf(fiber)
  return request === undefined || request === own.request ? own.context : undefined
}

/** The very context that the application installed. */
export const current: Effect.Effect<SessionContext, never, Session> = Effect.withFiberRuntime((fiber) => {
  const context = contextOf(fiber)
  return context === undefined ? Effect.die(new SessionMissing()) : Effect.succeed(context)
})

/** For observers such as audit logs, which also see calls that have no session. Whatever acts must use {@link current}. */
export const observed: Effect.Effect<SessionContext | undefined> = Effect.withFiberRuntime((fiber) =>
  Effect.succeed(contextOf(fiber))
)

/** All that a session sets on its fiber. */
interface Refs {
  readonly installation: Installation | undefined
  readonly services: Context.Context<never>
  readonly logAnnotations: HashMap.HashMap<string, unknown>
  readonly spanAnnotations: HashMap.HashMap<string, unknown>
}

const refsOf = (fiber: RuntimeFiber<unknown, unknown>): Refs => ({
  installation: fiber.getFiberRef(installed),
  services: fiber.currentContext,
  logAnnotations: fiber.getFiberRef(FiberRef.currentLogAnnotations),
  spanAnnotations: fiber.getFiberRef(FiberRef.currentTracerSpanAnnotations)
})

/** In one step, since each change copies all of a fiber's references, and every request pays for this. */
const setRefs = (refs: Refs): Effect.Effect<void> =>
  Effect.updateFiberRefs((id, all) =>
    FiberRefs.updateManyAs(all, {
      entries: [
        [installed, [[id, refs.installation]]],
        [FiberRef.currentContext, [[id, refs.services]]],
        [FiberRef.currentLogAnnotations, [[id, refs.logAnnotations]]],
        [FiberRef.currentTracerSpanAnnotations, [[id, refs.spanAnnotations]]]
      ]
    })
  )

const within = (outer: Refs, installation: Installation): Refs => {
  const { context } = installation
  // The identity is always set, so that an inner session without one does not show the outer one's.
  const named = (annotations: Refs["logAnnotations"]): Refs["logAnnotations"] =>
    HashMap.set(HashMap.set(annotations, "session.id", context.sessionId), "session.identity", context.identity ?? "")
  const logAnnotations = named(outer.logAnnotations)
  return {
    installation,
    services: Context.add(outer.services, Required, context),
    logAnnotations,
    spanAnnotations: outer.spanAnnotations === outer.logAnnotations ? logAnnotations : named(outer.spanAnnotations)
  }
}

/** Runs an effect, and every fiber that it forks, as this caller. Its logs and spans name the identity and session id. */
export const withSession: {
  (context: SessionContext): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, Exclude<R, Session>>
  <A, E, R>(self: Effect.Effect<A, E, R>, context: SessionContext): Effect.Effect<A, E, Exclude<R, Session>>
} = dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, context: SessionContext) =>
  Effect.withFiberRuntime<A, E, R>((fiber) => {
    if (!isSessionContext(context))
      return Effect.die(new TypeError("A session's context must come from SessionContext.make"))
    const outer = refsOf(fiber)
    const inner = within(outer, { context, request: requestOf(fiber) })
    return Effect.onExit(Effect.zipRight(setRefs(inner), self), () => setRefs(outer))
  })
)

/** Runs a stream as this caller, whoever consumes it and whatever it is merged with. */
export const withSessionStream: {
  (context: SessionContext): <A, E, R>(self: Stream.Stream<A, E, R>) => Stream.Stream<A, E, Exclude<R, Session>>
  <A, E, R>(self: Stream.Stream<A, E, R>, context: SessionContext): Stream.Stream<A, E, Exclude<R, Session>>
} = dual(2, <A, E, R>(self: Stream.Stream<A, E, R>, context: SessionContext) =>
  // A stream runs on its consumer's fiber, so each pull has to install the session again.
  Stream.toPull(self).pipe(
    withSession(context),
    Effect.map((pull) => Stream.repeatEffectChunkOption(withSession(pull, context))),
    Stream.unwrapScoped
  )
)
