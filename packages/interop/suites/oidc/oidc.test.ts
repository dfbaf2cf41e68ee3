import { generateKeyPairSync } from "node:crypto"
import { once } from "node:events"
import { Session, SessionCatalog, SessionContext } from "@effect-iceberg/core"
import { AuthSession, RestCatalog } from "@effect-iceberg/rest"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { Principals, Server } from "@effect-iceberg/server"
import { FetchHttpClient } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, LogLevel, Redacted } from "effect"
import Provider from "oidc-provider"
import { makeClock } from "../../src/Clock.js"
import * as Process from "../../src/Process.js"

const audience = "https://lakehouse.test"
const lifetimeMinutes = 10

const startProvider = Effect.gen(function* () {
  const port = yield* Process.freePort
  const issuer = `http://127.0.0.1:${port}`
  const provider = new Provider(issuer, {
    clients: ["service", "reporter", "stranger"].map((id) => ({
      client_id: id,
      client_secret: `${id}-secret`,
      grant_types: ["client_credentials", "authorization_code", "refresh_token"],
      redirect_uris: [`${issuer}/back`],
      token_endpoint_auth_method: "client_secret_post"
    })),
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["test"] },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: true,
    ttl: {
      AccessToken: 60 * lifetimeMinutes,
      ClientCredentials: 60 * lifetimeMinutes,
      Grant: 3600,
      RefreshToken: 3600
    },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        defaultResource: () => audience,
        useGrantedResource: () => true,
        getResourceServerInfo: (_, resource) => ({ scope: "catalog", audience: resource, accessTokenFormat: "jwt" })
      }
    }
  })
  const grants = []
  provider.on("grant.success", ({ oidc }) => grants.push(`${oidc.client.clientId} ${oidc.params.grant_type}`))
  const server = provider.listen(port, "127.0.0.1")
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  yield* Effect.promise(() => once(server, "listening"))

  /** What a user's sign-in would leave with the service. */
  const refreshTokenFor = async (accountId) => {
    const grant = new provider.Grant({ accountId, clientId: "service" })
    grant.addOIDCScope("offline_access")
    grant.addResourceScope(audience, "catalog")
    const client = await provider.Client.find("service")
    const scope = "offline_access catalog"
    const grantId = await grant.save()
    return new provider.RefreshToken({
      accountId,
      client,
      grantId,
      scope,
      resource: audience,
      gty: "authorization_code"
    }).save()
  }
  return { issuer, grants, refreshTokenFor, properties: { "oauth2-server-uri": `${issuer}/token` } }
})

const startBoth = Effect.gen(function* () {
  const provider = yield* startProvider
  const { issuer } = provider
  const services = yield* Layer.build(
    Server.layer({ warehouse: yield* Process.tempFolder, issuers: [{ issuer, audience }] })
  ).pipe(Logger.withMinimumLogLevel(LogLevel.None))
  const principals = Context.get(services, Principals.Principals)
  yield* principals.addUser({ issuer, subject: "service" }, { scopes: ["catalog:read"] })
  yield* principals.addUser({ issuer, subject: "reporter" }, { scopes: ["namespace:read"] })
  const connect = (options) =>
    Effect.map(
      Layer.build(RestCatalog.layer({ uri: Context.get(services, Server.Server).url, ...options })),
      Context.get(SessionCatalog.SessionCatalog)
    )
  return { provider, principals, connect }
})

const as = (credentials) => Session.withSession(SessionContext.make({ credentials }))

// Only the client's time moves. With tokens of a few real seconds, a busy machine would renew them more often.
const { clock, skipMinutes } = makeClock()
const onClientTime = Effect.withClock(clock)
const aLifetime = Effect.sync(() => skipMinutes(lifetimeMinutes))

const tokensOf = (provider, credential, properties = {}) =>
  AuthSession.make({ uri: provider.issuer, credential, properties: { ...provider.properties, ...properties } }).pipe(
    Effect.map((tokens) => Effect.map(tokens.service, (bearer) => Redacted.value(bearer.token))),
    Effect.provide(FetchHttpClient.layer)
  )

it.scopedLive("the client gets and renews the provider's tokens, which our server takes as bearers", () =>
  Effect.gen(function* () {
    const { connect, provider } = yield* startBoth
    const catalog = yield* connect({ credential: "service:service-secret", properties: provider.properties })
    const list = catalog.listNamespaces().pipe(as({ credential: "reporter:reporter-secret" }), onClientTime)
    expect(yield* Effect.all([list, list])).toEqual([[], []])
    expect(yield* Effect.zipRight(aLifetime, list)).toEqual([])
    expect(provider.grants).toEqual(["service", "reporter", "reporter"].map((id) => `${id} client_credentials`))

    const refusal = (credential) => Effect.flip(as({ credential })(catalog.listNamespaces()))
    expect((yield* refusal("reporter:wrong"))._tag).toBe("Unauthenticated")
    expect((yield* refusal("stranger:stranger-secret"))._tag).toBe("Forbidden")
  })
)

it.scopedLive("the client follows the provider's rotating refresh tokens", () =>
  Effect.gen(function* () {
    const provider = yield* startProvider
    const first = yield* Effect.promise(() => provider.refreshTokenFor("alice"))
    const token = yield* tokensOf(provider, "service:service-secret", { "refresh-token": first })
    const tokens = yield* Effect.all([token, Effect.zipRight(aLifetime, token), Effect.zipRight(aLifetime, token)])
    expect(new Set(tokens).size).toBe(3)
    expect(provider.grants).toEqual(Array(3).fill("service refresh_token"))
  }).pipe(onClientTime)
)

it.scopedLive("our server exchanges the provider's JWTs, for our audience only", () =>
  Effect.gen(function* () {
    const { connect, principals, provider } = yield* startBoth
    const credential = yield* principals.addClient("app", {
      scopes: ["catalog:read", "namespace:read", "namespace:write"]
    })
    const catalog = yield* connect({ credential })
    const asReporter = (properties?) =>
      Effect.map(Effect.flatten(tokensOf(provider, "reporter:reporter-secret", properties)), (jwt) =>
        as({ [Protocol.tokenTypes.accessToken]: jwt })
      )

    const exchanged = yield* asReporter()
    expect(yield* exchanged(catalog.listNamespaces())).toEqual([])
    expect((yield* Effect.flip(exchanged(catalog.createNamespace(["more"]))))._tag).toBe("Forbidden")
    const misdirected = yield* asReporter({ resource: "https://elsewhere.test" })
    expect((yield* Effect.flip(misdirected(catalog.listNamespaces())))._tag).toBe("Unauthenticated")
  })
)
