/** Puts a client together: its scheme of authentication, the server's configuration and the operations. */
import type { CatalogBackend } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import type { Send } from "@effect-iceberg/storage/private/Http"
import * as Effect from "effect/Effect"
import type { Request } from "../../Authentication.js"
import { AuthSession, type Service as Tokens } from "../../AuthSession.js"
import type { Options } from "../../RestCatalog.js"
import { makeApi, type Prove } from "./api.js"
import { makeBackend } from "./backend.js"
import { broughtBy } from "./grants.js"
import { refuseIdle } from "./idleSettings.js"
import * as Schemes from "./schemes.js"
import { discover } from "./server.js"
import { propertiesOf, settingsOf } from "./settings.js"
import { type Caller, makeTableLoading } from "./tables.js"
import { makeTransport } from "./transport.js"

const nameOf = (options: Options): string =>
  options.name ?? /^[\w-]+$/.exec(propertiesOf(options)["warehouse"] ?? "")?.[0] ?? "iceberg"

const schemeOf = (options: Options, tokens: Tokens, send: Send): Effect.Effect<Schemes.Scheme, CatalogError> =>
  Effect.gen(function* () {
    const properties = propertiesOf(options)
    const catalogName = nameOf(options)
    const standard = {
      none: Schemes.none,
      oauth2: Schemes.oauth2(tokens, catalogName),
      basic: Schemes.basic(properties, catalogName)
    }
    const { authType } = yield* settingsOf(properties)
    if (authType !== "sigv4") return yield* refuseIdle(options, [authType]) ?? Effect.succeed(standard[authType])

    const hasToken = "credential" in properties || "token" in properties
    const delegate = properties["rest.auth.sigv4.delegate-auth-type"] ?? (hasToken ? "oauth2" : "none")
    const inner = (yield* settingsOf({ uri: properties["uri"] ?? "", "rest.auth.type": delegate })).authType
    yield* refuseIdle(options, [authType, inner]) ?? Effect.void
    const { sigv4 } = yield* Effect.promise(() => import("./sigv4.js"))
    const roleOf = options.assumeRole
    return sigv4({ properties, catalogName, send, roleOf, inner: inner === "sigv4" ? Schemes.none : standard[inner] })
  }).pipe(Effect.map((scheme) => ({ ...scheme, service: options.serviceAuthentication ?? scheme.service })))

const connect = <R>(
  options: Options,
  send: Send,
  acting: {
    readonly service: Prove<never>
    readonly prove: Prove<R>
    readonly caller: Effect.Effect<Caller, CatalogError, R>
  }
): Effect.Effect<CatalogBackend<R>, CatalogError> =>
  Effect.map(discover(nameOf(options), propertiesOf(options), send, acting.service), (server) => {
    const api = makeApi(server, makeTransport(send, server.settings), acting.prove)
    return makeBackend(api, makeTableLoading(api, acting.caller, options.ownKeys ?? false))
  })

export const connectSessions = (
  options: Options,
  send: Send
): Effect.Effect<CatalogBackend<Session.Session>, CatalogError, AuthSession> =>
  Effect.gen(function* () {
    const tokens = yield* AuthSession
    const { caller: proveCaller, service, storageKeys } = yield* schemeOf(options, tokens, send)
    const catalogName = nameOf(options)
    const { authentication } = options

    const prove: Prove<Session.Session> = (request) =>
      Effect.flatMap(Session.current, (context) => {
        const caller = (one: Request) => proveCaller(context, one)
        return authentication?.({ context, catalogName, tokens, request, caller, service }) ?? caller(request)
      })

    const caller = Effect.flatMap(Session.current, (context) => {
      const key = SessionContext.fingerprint(context, catalogName)
      const brought = broughtBy(SessionContext.credentialsFor(context, catalogName))
      return storageKeys === undefined
        ? Effect.succeed({ key, brought })
        : Effect.map(storageKeys(context), (keys) => ({ key, brought: [...brought, ...keys] }))
    })
    return yield* connect(options, send, { service, prove, caller })
  })

export const connectPlain = (
  options: Options,
  send: Send
): Effect.Effect<CatalogBackend<never>, CatalogError, AuthSession> =>
  Effect.gen(function* () {
    const { service } = yield* schemeOf(options, yield* AuthSession, send)
    return yield* connect(options, send, { service, prove: service, caller: Effect.succeed({ key: "", brought: [] }) })
  })
