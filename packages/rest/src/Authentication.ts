/** How a request to a REST catalog proves whose it is. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { requireVerified } from "@effect-iceberg/core/private/Callers"
import type { Session } from "@effect-iceberg/core/Session"
import type { SessionContext } from "@effect-iceberg/core/SessionContext"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type * as AuthSession from "./AuthSession.js"
import { reveal } from "./internal/client/settings.js"

/** The proof for one request. */
export interface Proof {
  readonly headers: Readonly<Record<string, string | Redacted.Redacted>>
  /** Runs after a 401 or 419, before the one replay. Without it, the request is not replayed. */
  readonly discard?: Effect.Effect<void> | undefined
}

/** A request that is about to be sent. */
export interface Request {
  readonly method: string
  readonly url: string
  /** By their names in lower case. */
  readonly headers: Readonly<Record<string, string>>
  readonly body: string | undefined
}

/** Proves the service itself: for `/v1/config`, for the plain catalog, and under {@link asService}. */
export type ServiceAuthentication = (request: Request) => Effect.Effect<Proof, CatalogError>

/**
 * Runs for every request of a session. Let the result's authority depend only on the context's identity, properties and
 * credentials, since callers who are equal in those share what the catalog granted.
 */
export type Authentication = (call: {
  readonly context: SessionContext
  readonly catalogName: string
  readonly tokens: AuthSession.Service
  readonly request: Request
  /** The session's own proof, in the scheme that `rest.auth.type` names. */
  readonly caller: (request: Request) => Effect.Effect<Proof, CatalogError, Session>
  readonly service: ServiceAuthentication
}) => Effect.Effect<Proof, CatalogError, Session>

/** An IAM role for one session, which the service assumes with its own keys. */
export interface AwsRole {
  readonly arn: string
  readonly externalId?: string | undefined
  /** Session tags, for policies that decide by `aws:PrincipalTag`. */
  readonly tags?: Readonly<Record<string, string>> | undefined
}

/** The proof of a bearer token, or an empty one. */
export const proofOf = (bearer: AuthSession.Bearer | undefined): Proof => ({
  headers: bearer === undefined ? {} : { authorization: Redacted.make(`Bearer ${Redacted.value(bearer.token)}`) },
  discard: bearer?.discard
})

/** The default: each session's own proof. A session without credentials is refused. */
export const asCaller: Authentication = ({ caller, request }) => caller(request)

/**
 * Sends the service's proof for every session, with headers that tell a catalog which trusts it who is asking. The
 * catalog then checks no credential of the session's, so one that the application has not verified is refused.
 */
export const asService =
  (headersOf: (context: SessionContext) => Proof["headers"]): Authentication =>
  ({ context, request, service }) => {
    const headers = Record.mapKeys(headersOf(context), (name) => name.toLowerCase())
    const telling = { ...request, headers: { ...request.headers, ...Record.map(headers, reveal) } }
    return Effect.map(Effect.zipRight(requireVerified, service(telling)), (proof) => ({
      ...proof,
      headers: { ...headers, ...proof.headers }
    }))
  }
