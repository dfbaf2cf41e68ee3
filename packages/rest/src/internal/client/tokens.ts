/** Which grant the service and each session get their tokens by. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Json from "@effect-iceberg/format/private/Json"
import type { Send } from "@effect-iceberg/storage/private/Http"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { LRUCache } from "lru-cache"
import { createHash } from "node:crypto"
import type { Bearer, Options, Service } from "../../AuthSession.js"
import * as Protocol from "../../private/Protocol.js"
import { httpUrl, propertiesOf, settingsOf } from "./settings.js"
import { type Grant, makeTokenCache } from "./tokenCache.js"
import { clientOf, ClientRefused, makeTokenEndpoint, type TokenRequest } from "./tokenEndpoint.js"
import { makeTransport } from "./transport.js"

const maxPrincipals = 10_000

/** Read without checking the signature, which is sound since it can only shorten a token's use. */
const expiryOfJwt = (token: string): number | undefined => {
  const claims = Either.getOrUndefined(Json.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()))
  return Predicate.hasProperty(claims, "exp") && typeof claims.exp === "number" ? claims.exp * 1000 : undefined
}

const digestOf = (token: Redacted.Redacted): string =>
  createHash("sha256").update(Redacted.value(token)).digest("base64url")

const exchangeOf = (own: SessionContext.Credentials): TokenRequest["form"] | undefined => {
  for (const type of Object.values(Protocol.tokenTypes)) {
    const subject = own[type]
    if (subject === undefined) continue
    return { grant_type: Protocol.tokenExchange, subject_token: Redacted.value(subject), subject_token_type: type }
  }
  return undefined
}

export const makeTokens = (options: Options, send: Send): Effect.Effect<Service, CatalogError> =>
  Effect.gen(function* () {
    const properties = propertiesOf(options)
    const settings = yield* settingsOf(properties)
    const ownUrl = `${settings.uri}${Protocol.endpoints.token.path}`
    const url = yield* httpUrl("oauth2-server-uri", properties["oauth2-server-uri"] ?? ownUrl, `${settings.uri}/`)
    const isOutside = new URL(url).origin !== new URL(ownUrl).origin
    const request = makeTokenEndpoint(makeTransport(send, settings), url, isOutside ? {} : settings.headers)
    const { audience, credential, resource, scope = "catalog", token, "refresh-token": refreshToken } = properties
    const target = { scope, audience, resource }

    const asClient =
      (secret: string | undefined): Grant["send"] =>
      (asked) =>
        request({ ...asked, form: { ...asked.form, ...(secret !== undefined && clientOf(secret)) } })

    const clientGrant = (secret: string | undefined): Grant => ({
      form: { grant_type: "client_credentials", ...target },
      send: asClient(secret)
    })

    const refreshGrant = (first: string, onRotation: Grant["onRotation"]): Grant => ({
      form: { grant_type: "refresh_token", refresh_token: first },
      send: asClient(credential),
      onRotation
    })

    const serviceGrant = (): Grant =>
      refreshToken === undefined
        ? clientGrant(credential)
        : refreshGrant(refreshToken, (next) => options.onRefreshToken?.(next, undefined) ?? Effect.void)

    // The service has a cache to itself, so that a crowd of callers cannot evict its refresh token.
    const service: Service["service"] =
      credential !== undefined || refreshToken !== undefined
        ? makeTokenCache(1)("service", serviceGrant)
        : Effect.succeed(token === undefined ? undefined : { token: Redacted.make(token) })

    const asActor = (asked: TokenRequest, withSecret = isOutside): ReturnType<Grant["send"]> => {
      const once = Effect.flatMap(service, (actor) => {
        if (actor === undefined) return request(asked)
        const form = {
          ...asked.form,
          actor_token: Redacted.value(actor.token),
          actor_token_type: Protocol.tokenTypes.accessToken
        }
        // Iceberg catalogs know the client by its bearer, and other providers by its secret.
        return (
          withSecret && credential !== undefined
            ? asClient(credential)({ ...asked, form })
            : request({ ...asked, form, bearer: actor.token })
        ).pipe(
          Effect.tapError((error) => (error instanceof ClientRefused ? (actor.discard ?? Effect.void) : Effect.void))
        )
      })
      return Effect.retry(once, { times: 1, while: (error) => error instanceof ClientRefused })
    }

    const callers = makeTokenCache(maxPrincipals)
    const jobs = makeTokenCache(maxPrincipals)
    /** The digest of the refresh token that each later one descends from. */
    const origins = new LRUCache<string, string>({ max: 10 * maxPrincipals })

    // A refresh token works once, so all sessions that hold it or one of its successors share one cache entry.
    const refreshed = (
      context: SessionContext.SessionContext,
      held: Redacted.Redacted
    ): Effect.Effect<Bearer, CatalogError> => {
      const digest = digestOf(held)
      const key = origins.get(digest) ?? digest
      return jobs(key, () =>
        refreshGrant(Redacted.value(held), (next) => {
          origins.set(digestOf(next), key)
          return options.onRefreshToken?.(next, context) ?? Effect.void
        })
      )
    }

    const caller: Service["caller"] = (catalogName) =>
      Effect.flatMap(Session.current, (context) => {
        const own = SessionContext.credentialsFor(context, catalogName)
        if (own["token"] !== undefined) return Effect.succeed({ token: own["token"] })
        if (own["refresh-token"] !== undefined) return refreshed(context, own["refresh-token"])

        const key = SessionContext.fingerprint(context, catalogName)
        const secret = own["credential"]
        if (secret !== undefined) return callers(key, () => clientGrant(Redacted.value(secret)))

        const exchange = exchangeOf(own)
        if (exchange === undefined) {
          return new Unauthenticated({
            reason: `the session has no token, credential or subject token for catalog ${catalogName}`
          })
        }
        return callers(key, () => ({
          form: { ...exchange, ...target },
          endsAtMs: expiryOfJwt(exchange.subject_token ?? ""),
          send: asActor
        }))
      })

    const offline: NonNullable<Service["offline"]> = Effect.fnUntraced(function* (catalogName) {
      const own = SessionContext.credentialsFor(yield* Session.current, catalogName)
      const exchange = exchangeOf(own["token"] ? { [Protocol.tokenTypes.accessToken]: own["token"] } : own)
      if (exchange === undefined || credential === undefined) {
        return yield* new Unauthenticated({
          reason: "a refresh token needs the service's credential, and a token in the session"
        })
      }
      const { refresh } = yield* asActor({ form: { ...exchange, ...target, scope: `${scope} offline_access` } }, true)
      return refresh ?? (yield* new Unauthenticated({ reason: "the token endpoint gave no refresh token" }))
    })

    return { service, caller, offline }
  })
