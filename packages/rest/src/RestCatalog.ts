/** A client for any Iceberg REST catalog, which makes each request as the session that it runs under. */
import * as Catalog from "@effect-iceberg/core/Catalog"
import type { CatalogBackend } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Catalogs from "@effect-iceberg/core/Catalogs"
import type { FileIO } from "@effect-iceberg/core/FileIO"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Storage from "@effect-iceberg/storage/Storage"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Authentication from "./Authentication.js"
import * as AuthSession from "./AuthSession.js"
import { makeApi } from "./internal/client/api.js"
import { makeBackend } from "./internal/client/backend.js"
import { layerHttpClient } from "./internal/client/httpClient.js"
import { discover } from "./internal/client/server.js"
import { type Connection, propertiesOf, settingsOf } from "./internal/client/settings.js"
import { type Caller, makeTableLoading } from "./internal/client/tables.js"
import { makeTransport } from "./internal/client/transport.js"

/** The settings of every layer here. Only the `uri` is needed. */
export interface Options extends Connection, SessionCatalog.Options {
  /** The catalog's name in SQL. The default is the `warehouse` where that is a plain name, and else `iceberg`. */
  readonly name?: string | undefined
  /** How a session's requests are authenticated. The default is `Authentication.asCaller`. */
  readonly authentication?: Authentication.Authentication | undefined
  /**
   * Lets the process's own storage keys, from `properties` or the cloud's default chain, reach files that the catalog
   * granted nothing for. It is off for sessions, since every caller would share them, and on for the plain catalog.
   */
  readonly ownKeys?: boolean | undefined
}

type Needs = AuthSession.AuthSession | FileIO | HttpClient

const nameOf = (options: Options): string =>
  options.name ?? /^[\w-]+$/.exec(propertiesOf(options)["warehouse"] ?? "")?.[0] ?? "iceberg"

const connect = <R>(
  options: Options,
  caller: Effect.Effect<Caller, never, R>,
  prove: (tokens: AuthSession.Service) => Effect.Effect<Authentication.Proof, CatalogError, R>
): Effect.Effect<CatalogBackend<R>, CatalogError, Needs> =>
  Effect.gen(function* () {
    const tokens = yield* AuthSession.AuthSession
    const own = propertiesOf(options)
    // Whether to authenticate is the application's choice, and no override of the server's.
    const { authenticates } = yield* settingsOf(own)
    const noProof = Effect.succeed(Authentication.proofOf(undefined))
    const server = yield* discover(nameOf(options), own, authenticates ? serviceProof(tokens) : noProof)
    const proof = authenticates || options.authentication !== undefined ? prove(tokens) : noProof
    const api = makeApi<R>(server, yield* makeTransport(server.settings), proof)
    return makeBackend(api, makeTableLoading(api, caller, options.ownKeys ?? false))
  })

const serviceProof = (tokens: AuthSession.Service): Effect.Effect<Authentication.Proof, CatalogError> =>
  Effect.map(tokens.service, Authentication.proofOf)

/** Reads the server's configuration and makes the catalog, over tokens, storage and an HTTP client of your own. */
export const make = (options: Options): Effect.Effect<SessionCatalog.Service, CatalogError, Needs> => {
  const catalogName = nameOf(options)
  const authenticate = options.authentication ?? Authentication.asCaller
  const caller = Effect.map(Session.current, (context) => ({
    key: SessionContext.fingerprint(context, catalogName),
    credentials: SessionContext.credentialsFor(context, catalogName)
  }))
  return connect(options, caller, (tokens) =>
    Effect.flatMap(Session.current, (context) => authenticate({ context, catalogName, tokens }))
  ).pipe(Effect.flatMap((backend) => SessionCatalog.make(backend, options)))
}

const withBatteries = <A>(
  catalog: Layer.Layer<A, CatalogError, Needs>,
  options: Options
): Layer.Layer<A | AuthSession.AuthSession | FileIO, CatalogError> =>
  catalog.pipe(
    Layer.provideMerge(AuthSession.layer(options)),
    Layer.provideMerge(Storage.layerWith({ properties: propertiesOf(options), eager: true })),
    Layer.provide(layerHttpClient)
  )

/** What the session layers provide. */
export type Services = SessionCatalog.SessionCatalog | Catalogs.Catalogs | AuthSession.AuthSession | FileIO

/**
 * The shared catalog, with its tokens and its storage. It is built once, and holds no user.
 *
 * @example
 * const Lake = RestCatalog.layer({ uri: "https://catalog.example.com", credential })
 */
export const layer = (options: Options): Layer.Layer<Services, CatalogError> =>
  withBatteries(Catalogs.layerSingle(make(options)), options)

const optional = <A>(config: Config.Config<A>): Config.Config<A | undefined> => Config.withDefault(config, undefined)

/**
 * Options from `ICEBERG_URI` and, where they are set, `ICEBERG_CREDENTIAL`, `ICEBERG_TOKEN`, `ICEBERG_CATALOG`,
 * `ICEBERG_SCOPE` and `ICEBERG_OAUTH2_SERVER_URI`.
 */
export const config: Config.Config<Options> = Config.all({
  uri: Config.nonEmptyString("ICEBERG_URI"),
  warehouse: optional(Config.string("ICEBERG_CATALOG")),
  credential: optional(Config.redacted("ICEBERG_CREDENTIAL")),
  token: optional(Config.redacted("ICEBERG_TOKEN")),
  properties: Config.all({
    scope: Config.option(Config.string("ICEBERG_SCOPE")),
    "oauth2-server-uri": Config.option(Config.string("ICEBERG_OAUTH2_SERVER_URI"))
  }).pipe(Config.map(Record.getSomes))
})

/** As {@link layer}, from {@link config}. */
export const layerConfig: Layer.Layer<Services, CatalogError | ConfigError> = Layer.unwrapEffect(
  Effect.map(config, layer)
)

/** The plain catalog, which makes every request as the service. It is for programs with one identity. */
export const layerPlain = (
  options: Omit<Options, "authentication">
): Layer.Layer<Catalog.Catalog | AuthSession.AuthSession | FileIO, CatalogError> =>
  connect(
    options,
    Effect.succeed({ key: "", credentials: {} }),
    serviceProof
  ).pipe(
    Effect.flatMap((backend) => Catalog.make(backend, options)),
    Layer.effect(Catalog.Catalog),
    (catalog) => withBatteries(catalog, options)
  )
