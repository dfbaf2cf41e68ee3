/** Tells callers apart without holding their secrets. The keys are stable only within one process. */
import * as Effect from "effect/Effect"
import { Unauthenticated } from "../CatalogError.js"
import { digest } from "../internal/digest.js"
import * as Session from "../Session.js"
import type { SessionContext } from "../SessionContext.js"

/** Whose share of a resource the caller uses: its identity's or, where it has none, its credentials'. */
export const shareKey = (context: SessionContext): string =>
  digest(context, "share", () =>
    context.identity ? [context.identity] : [context.credentials, context.catalogCredentials]
  )

/** Equal only for contexts with the same authority, which differ at most in their session id. */
export const authorityKey = (context: SessionContext): string =>
  digest(context, "authority", () => [
    context.identity,
    context.verified,
    context.properties,
    context.credentials,
    context.catalogCredentials
  ])

/** For a catalog that checks no credential, where a token that nobody has checked must open nothing. */
export const requireVerified: Effect.Effect<void, Unauthenticated, Session.Session> = Effect.flatMap(
  Session.current,
  ({ verified }) =>
    verified
      ? Effect.void
      : new Unauthenticated({
          reason:
            "this catalog checks no credentials, so the application must verify them and name the caller's identity"
        })
)
