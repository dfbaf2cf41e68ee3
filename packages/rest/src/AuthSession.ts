/** OAuth2 tokens for one REST catalog: the service's own, and those of its callers. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Session } from "@effect-iceberg/core/Session"
import type { SessionContext } from "@effect-iceberg/core/SessionContext"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import { overHttpClient } from "./internal/client/httpClient.js"
import type { Connection } from "./internal/client/settings.js"
import { makeTokens } from "./internal/client/tokens.js"

/** Where tokens come from. */
export interface Options extends Connection {
  /**
   * Stores a refresh token that replaced the one in use, since the old one works no more. `context` is the session that
   * held it, and `undefined` for the service's own.
   */
  readonly onRefreshToken?:
    | ((refreshToken: Redacted.Redacted, context: SessionContext | undefined) => Effect.Effect<void>)
    | undefined
}

/** A token that is good now. Read one for each request, and keep none. */
export interface Bearer {
  readonly token: Redacted.Redacted
  /** Forgets a token that the catalog refused, so that the next read gets another. A fixed token has none. */
  readonly discard?: Effect.Effect<void> | undefined
}

/** Tokens are cached, and renewed on demand before they expire, one request at a time for each principal. */
export interface Service {
  /** The service's own rotating bearer, if it was given a `credential`, a `refresh-token` or a `token`. */
  readonly service: Effect.Effect<Bearer | undefined, CatalogError>
  /**
   * The bearer of the running session for the named catalog: its `token`, else one for its `refresh-token` or its
   * `credential`, else its subject token exchanged with the service as actor. It is never the service's own.
   */
  readonly caller: (catalogName: string) => Effect.Effect<Bearer, CatalogError, Session>
  /** What {@link offlineToken} calls. */
  readonly offline?: ((catalogName: string) => Effect.Effect<Redacted.Redacted, CatalogError, Session>) | undefined
}

/** The tokens of a REST catalog. */
export class AuthSession extends Context.Tag("@effect-iceberg/rest/AuthSession")<AuthSession, Service>() {}

/**
 * A refresh token for the running session's user, got with the service's own `credential`. A job acts for that user
 * later, after their token has expired, in a session whose credentials hold it as `refresh-token`.
 */
export const offlineToken = (
  catalogName: string
): Effect.Effect<Redacted.Redacted, CatalogError, AuthSession | Session> =>
  Effect.flatMap(
    AuthSession,
    ({ offline }) => offline?.(catalogName) ?? new Unsupported({ feature: "refresh tokens from this AuthSession" })
  )

/** Makes the service. It asks for no token until one is needed. */
export const make = (options: Options): Effect.Effect<Service, CatalogError, HttpClient> =>
  Effect.flatMap(overHttpClient, (send) => makeTokens(options, send))

/** Provides the service, over the application's `HttpClient`. */
export const layer = (options: Options): Layer.Layer<AuthSession, CatalogError, HttpClient> =>
  Layer.effect(AuthSession, make(options))
