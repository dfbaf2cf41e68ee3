/** Turns a request into the `SessionContext` of its caller. */
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { Unauthorized } from "@effect/platform/HttpApiError"
import * as HttpApp from "@effect/platform/HttpApp"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"

/** The application's answer to "who is asking?". It runs once for each request, before the handler. */
export type Authenticator<E = Unauthorized, R = never> = (
  request: HttpServerRequest
) => Effect.Effect<SessionContext.SessionContext, E, R>

/** What an application knows of a token's holder. */
export type Description = Pick<SessionContext.Options, "identity" | "properties" | "sessionId">

const bearerHeader = /^Bearer +([\x21-\x7e]+)$/i

// A handler may also answer 401, when the catalog rejects the token.
const challenge = HttpApp.appendPreResponseHandler((_, response) =>
  Effect.succeed(
    response.status === 401 && response.headers["www-authenticate"] === undefined
      ? HttpServerResponse.setHeader(response, "www-authenticate", "Bearer")
      : response
  )
)

/**
 * Makes the request's bearer token the session's `token` credential, and answers 401 where there is none.
 *
 * Without `verify`, the token opens only a catalog that checks it, as a REST catalog does on each call. With it, the
 * application vouches for the caller: `verify` checks the token, and may describe its holder.
 */
export const bearer =
  <E = never, R = never>(
    verify?: (token: Redacted.Redacted, request: HttpServerRequest) => Effect.Effect<Description, E, R>
  ): Authenticator<Unauthorized | E, R> =>
  (request) =>
    Effect.gen(function* () {
      yield* challenge
      const secret = bearerHeader.exec(request.headers["authorization"] ?? "")?.[1]
      if (secret === undefined) return yield* new Unauthorized()

      const token = Redacted.make(secret)
      const description = verify === undefined ? {} : yield* verify(token, request)
      return SessionContext.make({ ...description, verified: verify !== undefined, credentials: { token } })
    })
