/** The three grants of the token endpoint. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Jose from "jose"
import * as Principals from "../../Principals.js"
import * as Rights from "../../Rights.js"
import type { AccessTokens } from "./accessTokens.js"
import { type Admitted, type Authenticator, bearerOf } from "./authenticator.js"
import { actedBy, type Authority, holderOf, isClient } from "./authority.js"
import type { RefreshTokens } from "./refreshTokens.js"
import * as Secrets from "./secrets.js"

/** A refusal in the terms of RFC 6749. */
export class OAuthError extends Data.TaggedError("OAuthError")<{
  readonly code: "invalid_request" | "invalid_client" | "invalid_grant" | "unsupported_grant_type" | "invalid_scope"
  readonly description: string
}> {}

export interface Parts {
  readonly principals: Principals.Service
  readonly authenticator: Authenticator
  readonly accessTokens: AccessTokens
  readonly refreshTokens: RefreshTokens
}

type Form = Protocol.Request<"token">
type Result<A> = Effect.Effect<A, OAuthError | CatalogError>

/** What a grant gives. */
export interface Granted {
  readonly authority: Authority
  /** What the access token allows at present. */
  readonly scopes: ReadonlyArray<Rights.Scope>
  readonly refreshToken?: string | undefined
}

/** Each party and family costs a look-up on every request. */
const maxChainLength = 8

const offlineAccess = "offline_access"

const refuse = (code: OAuthError["code"], description: string): OAuthError => new OAuthError({ code, description })

const required = (form: Form, key: keyof Form): Result<string> =>
  form[key] === undefined ? refuse("invalid_request", `${key} is missing`) : Effect.succeed(form[key])

const refusingAs =
  (code: OAuthError["code"], what: string) =>
  <A>(effect: Effect.Effect<A, CatalogError>): Result<A> =>
    Effect.mapError(effect, (error) =>
      error._tag === "Unauthenticated" || error._tag === "Forbidden" ? refuse(code, `${what}: ${error.reason}`) : error
    )

/** RFC 6749 has both halves form-encoded. */
const basicOf = (authorization: string | undefined): ReadonlyArray<string> | undefined => {
  const encoded = /^Basic +(\S+)$/i.exec(authorization ?? "")?.[1]
  if (encoded === undefined) return undefined
  const halves = Buffer.from(encoded, "base64").toString().split(":")
  return halves.map((half) => Either.getOrElse(Protocol.decodeSegment(half), () => ""))
}

/** The client whose secret came with the request, if one did. */
const clientOf = (parts: Parts, form: Form, authorization: string | undefined): Result<Admitted | undefined> =>
  Effect.gen(function* () {
    const [id = "", secret] = basicOf(authorization) ?? [form.client_id, form.client_secret]
    if (secret === undefined) return undefined
    if (!(yield* parts.principals.verifySecret(id, Redacted.make(secret)))) {
      return yield* refuse("invalid_client", "The client's id or secret is wrong")
    }
    const party = { principal: { kind: "client", id }, secretId: Secrets.idOf(Secrets.hash(secret)) } as const
    return yield* refusingAs("invalid_client", "The client")(parts.authenticator.admit({ party }))
  })

const wordsOf = (form: Form): ReadonlyArray<string> => (form.scope ?? "").split(" ").filter((word) => word !== "")

/** What clients ask for by default: most of them `catalog`, and Java's S3 signer `sign`. Each gives what is held of it. */
const aliases = new Map<string, ReadonlyArray<string>>([
  ["catalog", Rights.allScopes],
  ["sign", ["table:read", "table:write", "table:data"]]
])

const narrow = ({ authority, rights }: Admitted, form: Form): Result<Granted> => {
  const words = wordsOf(form).filter((word) => word !== offlineAccess)
  const lacking = words.find((word) => !aliases.has(word) && !rights.scopes.some((scope) => scope === word))
  if (lacking !== undefined) {
    const isKnown = Rights.allScopes.some((scope) => scope === lacking)
    const description = isKnown ? `The scope ${lacking} is not granted` : `The scopes are ${Rights.allScopes.join(" ")}`
    return refuse("invalid_scope", description)
  }
  const asked = words.flatMap((word) => aliases.get(word) ?? word)
  const isAsked = (scope: Rights.Scope): boolean => words.length === 0 || asked.includes(scope)
  return Effect.succeed({
    authority: { ...authority, scopes: authority.scopes.filter(isAsked) },
    scopes: rights.scopes.filter(isAsked)
  })
}

/**
 * Admits an authority for a new token. One that came from a secret that has since been replaced is not renewed, or a
 * leaked secret would live on through its tokens. A client that shows its present secret vouches for its part anew.
 */
const renew = (parts: Parts, given: Authority, client: Admitted | undefined): Effect.Effect<Admitted, CatalogError> => {
  const proved = client?.authority.parties[0]
  const parties = Arr.map(given.parties, (party) =>
    isClient(party, client && holderOf(client.authority)) ? { ...party, secretId: proved?.secretId } : party
  )
  return Effect.tap(parts.authenticator.readmit({ ...given, parties }), ({ standings }) => {
    const stale = parties.find(({ secretId = "" }, index) => standings[index]?.secretIds?.includes(secretId) === false)
    return stale === undefined
      ? Effect.void
      : new Unauthenticated({ reason: `the secret of ${Principals.identityOf(stale.principal)} has been replaced` })
  })
}

/** An outside JWT's end is lifted only for a client that shows its secret, as a background job's service does. */
const grantAnew = (parts: Parts, form: Form, widest: Admitted, hasSecret: boolean): Result<Granted> =>
  Effect.gen(function* () {
    const granted = yield* narrow(widest, form)
    if (!wordsOf(form).includes(offlineAccess)) return granted
    const { authority, token } = yield* parts.refreshTokens.start({
      authority: hasSecret ? { ...granted.authority, endsMs: undefined } : granted.authority,
      clientId: holderOf(granted.authority)
    })
    return { authority, scopes: granted.scopes, refreshToken: token }
  })

/** The refresh token is proof enough, but a client that names itself must be the one that it was issued to. */
const refresh = (parts: Parts, form: Form, client: Admitted | undefined): Result<Granted> =>
  Effect.gen(function* () {
    const presented = yield* required(form, "refresh_token")
    const spent = refuse("invalid_grant", "The refresh token is unknown, expired, used or revoked")
    const family = yield* parts.refreshTokens.find(presented)
    if (family === undefined) return yield* spent

    const clientId = client === undefined ? form.client_id : holderOf(client.authority)
    if (clientId !== undefined && clientId !== family.clientId) {
      return yield* refuse("invalid_grant", "The refresh token was issued to another client")
    }
    const admitted = yield* refusingAs("invalid_grant", "refresh_token")(renew(parts, family.authority, client))
    const granted = yield* narrow(admitted, form)
    const refreshToken = yield* parts.refreshTokens.rotate(presented)
    return refreshToken === undefined ? yield* spent : { ...granted, refreshToken }
  })

const { accessToken, idToken, jwt } = Protocol.tokenTypes

const checkTypes = (form: Form): Result<void> => {
  for (const key of ["subject_token_type", "actor_token_type", "requested_token_type"] as const) {
    const accepted: ReadonlyArray<string> =
      key === "requested_token_type" ? [accessToken, jwt] : [accessToken, idToken, jwt]
    const type = form[key]
    if (type !== undefined && !accepted.includes(type)) {
      return refuse("invalid_request", `${key} must be one of ${accepted.join(" ")}`)
    }
  }
  return Effect.asVoid(required(form, "subject_token_type"))
}

/** The user is the impersonator's own whatever `iss` says, so that it cannot pose as a user of another issuer. */
const impersonate = (parts: Parts, token: string, actor: Admitted): Result<Admitted> =>
  Effect.gen(function* () {
    if (actor.principal.kind !== "client" || actor.standings[0]?.impersonator !== true) {
      return yield* refuse("invalid_request", "Only a client that is an impersonator may exchange an unsigned JWT")
    }
    const checks = { currentDate: new Date(yield* Clock.currentTimeMillis) }
    const subject = Either.getOrUndefined(Either.try(() => Jose.UnsecuredJWT.decode(token, checks).payload.sub))
    if (typeof subject !== "string") {
      return yield* refuse("invalid_request", "subject_token: it is not a live JWT with a subject")
    }
    const user = parts.authenticator.admit({
      party: { principal: { kind: "user", issuer: actor.principal.id, subject } }
    })
    return yield* refusingAs("invalid_request", "subject_token")(user)
  })

/** RFC 8693 answers every unacceptable token with `invalid_request`. */
const exchange = (
  parts: Parts,
  form: Form,
  client: Admitted | undefined,
  bearer: string | undefined
): Result<Granted> =>
  Effect.gen(function* () {
    const { authenticate } = parts.authenticator
    const caller =
      client ??
      (bearer === undefined ? undefined : yield* refusingAs("invalid_client", "The bearer")(authenticate(bearer)))
    const actor =
      form.actor_token === undefined
        ? caller
        : yield* refusingAs("invalid_request", "actor_token")(authenticate(form.actor_token))
    if (actor === undefined)
      return yield* refuse("invalid_client", "An exchange needs a client's secret or a live token")

    const token = yield* required(form, "subject_token")
    yield* checkTypes(form)
    const subject = yield* token.endsWith(".")
      ? impersonate(parts, token, actor)
      : refusingAs("invalid_request", "subject_token")(authenticate(token, client && holderOf(client.authority)))

    const authority = actedBy(actedBy(subject.authority, actor.authority), (caller ?? actor).authority)
    if (authority.parties.length + authority.families.length > maxChainLength) {
      return yield* refuse("invalid_request", "The token has passed through too many exchanges")
    }
    const widest = yield* refusingAs("invalid_request", "The token")(renew(parts, authority, client))
    return yield* grantAnew(parts, form, widest, client !== undefined)
  })

/** Serves one request to the token endpoint. */
export const grant = (parts: Parts, form: Form, authorization: string | undefined): Result<Granted> =>
  Effect.flatMap(clientOf(parts, form, authorization), (client) => {
    switch (form.grant_type) {
      case "client_credentials":
        return client === undefined
          ? refuse("invalid_client", "The client's id and secret are missing")
          : grantAnew(parts, form, client, true)
      case "refresh_token":
        return refresh(parts, form, client)
      case Protocol.tokenExchange:
        return exchange(parts, form, client, bearerOf(authorization))
      default:
        return refuse(
          "unsupported_grant_type",
          `The grants are client_credentials, refresh_token and ${Protocol.tokenExchange}`
        )
    }
  })

/** Signs the access token. */
export const replyOf = (
  { accessTokens }: Parts,
  { authority, refreshToken, scopes }: Granted
): Effect.Effect<Protocol.Reply<"token">, CatalogError> =>
  Effect.map(accessTokens.sign(authority, scopes), ({ expiresIn, token }) => ({
    access_token: token,
    token_type: "Bearer",
    issued_token_type: accessToken,
    expires_in: expiresIn,
    scope: [...scopes, ...(refreshToken === undefined ? [] : [offlineAccess])].join(" "),
    ...(refreshToken !== undefined && { refresh_token: refreshToken })
  }))
