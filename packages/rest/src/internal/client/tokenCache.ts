import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { LRUCache } from "lru-cache"
import type { Bearer } from "../../AuthSession.js"
import type { Token, TokenRequest } from "./tokenEndpoint.js"

/** How one principal gets tokens. */
export interface Grant {
  /** The first grant, and the one to fall back on when a refresh token is refused. */
  readonly form: TokenRequest["form"]
  /** When the proof in `form` ends. Nothing that it yielded is served from the cache after that. */
  readonly endsAtMs?: number | undefined
  /** Runs when a refresh token was replaced, before the new access token is used. */
  readonly onRotation?: ((refreshToken: Redacted.Redacted) => Effect.Effect<void>) | undefined
  /** Authenticates a request for this principal, and sends it. */
  readonly send: (request: TokenRequest) => Effect.Effect<Token, CatalogError>
}

export type TokenCache = (key: string, grant: () => Grant) => Effect.Effect<Bearer, CatalogError>

/** Renews on demand and never in the background, so an idle principal costs nothing. */
export const makeTokenCache = (maxPrincipals: number): TokenCache => {
  const tokens = new LRUCache<string, Token>({ max: maxPrincipals })
  const renewing = SingleFlight.make<Token, CatalogError>()

  const renew = (
    key: string,
    { endsAtMs = Infinity, form, onRotation, send }: Grant,
    nowMs: number
  ): Effect.Effect<Token, CatalogError> => {
    const old = tokens.get(key)
    if (old !== undefined && nowMs < old.renewAtMs) return Effect.succeed(old)
    const usable = old !== undefined && nowMs < old.expiresAtMs ? old : undefined
    // While the old token still works, no caller should wait out a failing endpoint.
    const maxRetries = usable && 0
    const afresh = send({ form, maxRetries })
    const renewed =
      // An exchange is made again each time, so that the subject token is checked again.
      old?.refresh === undefined || form.subject_token !== undefined
        ? afresh
        : send({ form: { grant_type: "refresh_token", refresh_token: Redacted.value(old.refresh) }, maxRetries }).pipe(
            // A first grant that is itself a refresh token has been used up.
            Effect.catchIf(
              (error) => error._tag === "Unauthenticated" && form.refresh_token === undefined,
              () => afresh
            )
          )
    return renewed.pipe(
      Effect.tap((issued) => {
        const renewAtMs = Math.min(issued.renewAtMs, endsAtMs)
        tokens.set(key, { ...issued, renewAtMs, expiresAtMs: Math.min(issued.expiresAtMs, endsAtMs) })
        const before = old?.refresh === undefined ? form.refresh_token : Redacted.value(old.refresh)
        const isRotated = issued.refresh !== undefined && Redacted.value(issued.refresh) !== before
        return isRotated && onRotation !== undefined ? onRotation(issued.refresh) : Effect.void
      }),
      Effect.catchTag("CatalogUnavailable", (error) => (usable === undefined ? error : Effect.succeed(usable)))
    )
  }

  const bearerOf = (key: string, token: Token): Bearer => ({
    token: token.access,
    discard: Effect.sync(() => {
      // Many calls may report one token, and must not discard its successor.
      const kept = tokens.get(key)
      if (kept?.access === token.access) tokens.set(key, { ...kept, renewAtMs: -Infinity, expiresAtMs: -Infinity })
    })
  })

  return (key, grant) =>
    Effect.clockWith((clock) => {
      const nowMs = clock.unsafeCurrentTimeMillis()
      const cached = tokens.get(key)
      if (cached !== undefined && nowMs < cached.renewAtMs) return Effect.succeed(bearerOf(key, cached))
      const renewal = Effect.suspend(() => renew(key, grant(), nowMs))
      return Effect.map(renewing(key, renewal), (token) => bearerOf(key, token))
    })
}
