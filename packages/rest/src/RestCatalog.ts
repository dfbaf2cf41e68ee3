/** A client for any Iceberg REST catalog, which makes each request as the session that it runs under. */
import * as Catalog from "@effect-iceberg/core/Catalog"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Catalogs from "@effect-iceberg/core/Catalogs"
import type { FileIO } from "@effect-iceberg/core/FileIO"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import type { SessionContext } from "@effect-iceberg/core/SessionContext"
import type { Send } from "@effect-iceberg/storage/private/Http"
import { refuseOwn } from "@effect-iceberg/storage/private/StorageProperties"
import * as Storage from "@effect-iceberg/storage/Storage"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import type * as Authentication from "./Authentication.js"
import * as AuthSession from "./AuthSession.js"
import { connectPlain, connectSessions } from "./internal/client/connect.js"
import { overHttpClient, ownPool } from "./internal/client/httpClient.js"
import { awsKeysIn, propertiesOf } from "./internal/client/settings.js"
import { makeTokens } from "./internal/client/tokens.js"

/** The settings of every layer here. Only the `uri` is needed. */
export interface Options extends AuthSession.Options, SessionCatalog.Options {
  /** The catalog's name in SQL. The default is the `warehouse` where that is a plain name, and else `iceberg`. */
  readonly name?: string | undefined
  /** How a session's requests are authenticated. The default is `Authentication.asCaller`. */
  readonly authentication?: Authentication.Authentication | undefined
  /** How the service proves itself, where no `rest.auth.type` fits. */
  readonly serviceAuthentication?: Authentication.ServiceAuthentication | undefined
  /** Under `rest.auth.type=sigv4`, the role for a session that brings no AWS keys. Without one it is refused. */
  readonly assumeRole?: ((context: SessionContext) => Authentication.AwsRole | undefined) | undefined
  /**
   * Lets the process's own storage keys, from `properties` or the cloud's default chain, reach files that the catalog
   * granted nothing for. It is off by default, since every caller, and every writer of a table, could steer them.
   */
  readonly ownKeys?: boolean | undefined
}

const makeOver = (
  options: Options,
  send: Send
): Effect.Effect<SessionCatalog.Service, CatalogError, AuthSession.AuthSession | FileIO> =>
  Effect.flatMap(connectSessions(options, send), (backend) => SessionCatalog.make(backend, options))

/** Reads the server's configuration and makes the catalog, over tokens, storage and an HTTP client of your own. */
export const make = (
  options: Options
): Effect.Effect<SessionCatalog.Service, CatalogError, AuthSession.AuthSession | FileIO | HttpClient> =>
  Effect.flatMap(overHttpClient, (send) => makeOver(options, send))

const withBatteries = <A>(
  catalog: (send: Send) => Layer.Layer<A, CatalogError, AuthSession.AuthSession | FileIO>,
  options: Options
): Layer.Layer<A | AuthSession.AuthSession | FileIO, CatalogError> =>
  Effect.gen(function* () {
    const given = propertiesOf(options)
    const refusal = refuseOwn(given)
    if (refusal !== undefined) return yield* refusal
    const send = yield* ownPool
    // On AWS, one set of keys usually serves both the catalog and its storage.
    const properties = { ...given, ...(awsKeysIn(given, "s3") ?? awsKeysIn(given, "rest")) }
    return catalog(send).pipe(
      Layer.provideMerge(Layer.effect(AuthSession.AuthSession, makeTokens(options, send))),
      Layer.provideMerge(Storage.layerWith({ properties, eager: true }))
    )
  }).pipe(Layer.unwrapScoped)

/** What the session layers provide. */
export type Services = SessionCatalog.SessionCatalog | Catalogs.Catalogs | AuthSession.AuthSession | FileIO

/**
 * The shared catalog, with its tokens and its storage. It is built once, and holds no user.
 *
 * @example
 * const Lake = RestCatalog.layer({ uri: "https://catalog.example.com", credential })
 */
export const layer = (options: Options): Layer.Layer<Services, CatalogError> =>
  withBatteries((send) => Catalogs.layerSingle(makeOver(options, send)), options)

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
  options: Omit<Options, "authentication" | "assumeRole">
): Layer.Layer<Catalog.Catalog | AuthSession.AuthSession | FileIO, CatalogError> =>
  withBatteries(
    (send) =>
      Layer.effect(
        Catalog.Catalog,
        Effect.flatMap(connectPlain(options, send), (backend) => Catalog.make(backend, options))
      ),
    options
  )
