/** An Iceberg REST catalog. Each bearer token becomes a session, under which the request reaches `Catalogs`. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import * as Storage from "@effect-iceberg/storage/Storage"
import type * as HttpApp from "@effect/platform/HttpApp"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import * as Admin from "./Admin.js"
import * as Authorizer from "./Authorizer.js"
import * as AccessTokens from "./internal/auth/accessTokens.js"
import * as Authenticator from "./internal/auth/authenticator.js"
import * as Issuers from "./internal/auth/issuers.js"
import * as RefreshTokens from "./internal/auth/refreshTokens.js"
import { migrate } from "./internal/database.js"
import * as Copies from "./internal/filtered/copies.js"
import { layerSweeper } from "./internal/filtered/store.js"
import * as App from "./internal/http/app.js"
import { listen, type Tls } from "./internal/http/listen.js"
import * as Metrics from "./internal/http/metrics.js"
import { toApp } from "./internal/http/mounted.js"
import type { Handler } from "./internal/http/request.js"
import { checkCatalogName } from "./internal/routes/catalogs.js"
import * as StagedTables from "./internal/routes/staged.js"
import * as Principals from "./Principals.js"
import * as Roles from "./Roles.js"
import * as Vending from "./Vending.js"

export type { Issuer } from "./internal/auth/issuers.js"
export type { Tls } from "./internal/http/listen.js"

/** Settings of the HTTP app. */
export interface AppOptions {
  /** The providers whose JWTs serve as bearers and in exchanges. */
  readonly issuers?: ReadonlyArray<Issuers.Issuer> | undefined
  /** How long an access token lasts. The default is one hour. */
  readonly tokenLifetime?: Duration.DurationInput | undefined
  /** The URL that clients use, where a proxy hides it. By default each request's `Host` says. */
  readonly publicUrl?: string | undefined
  /** The largest request body. The default is 16 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** Bounds on the files that it makes for restricted callers, which it can only where a `TableCopier` is provided. */
  readonly filteredCopies?: Copies.Limits | undefined
}

/** Settings of a server that listens. */
export interface ListenerOptions extends AppOptions {
  /** The default is 127.0.0.1. */
  readonly host?: string | undefined
  /** The default, 0, takes any free port. */
  readonly port?: number | undefined
  /** Serves HTTPS. */
  readonly tls?: Tls | undefined
  /** Serves Prometheus metrics at `/metrics` on this port of the same host, in plain HTTP and to anyone. */
  readonly metricsPort?: number | undefined
}

/** Where a server keeps things. `properties` are its own storage settings and keys. */
export type StoreOptions = Omit<SqlCatalog.Options, "confineLocations">

/** All settings. Only `warehouse` is needed. */
export interface Options extends ListenerOptions, StoreOptions {}

/** What the app is made from. */
export type Services =
  | Authorizer.Authorizer
  | Catalogs
  | Principals.Principals
  | Roles.Roles
  | SqlClient
  | Vending.Vending
  | Warehouse

/** Where a server is listening. */
export interface Listening {
  readonly url: string
  /** With `metricsPort`, the URL to scrape. */
  readonly metricsUrl?: string | undefined
}

/** A server that is listening. */
export class Server extends Context.Tag("@effect-iceberg/server/Server")<Server, Listening>() {}

const problemWith = ({ issuers = [], publicUrl }: AppOptions, lifetimeSeconds: number): string | undefined => {
  if (!Number.isFinite(lifetimeSeconds) || lifetimeSeconds < 1)
    return "A token must last a second or more, and not for ever"
  if (issuers.some(({ audience }) => audience === "")) return "A trusted issuer needs an audience"
  // An issuer that is no URL could also be an impersonating client's id, and so share its users.
  const urls = [publicUrl, ...issuers.flatMap(({ issuer, jwksUri }) => [issuer, jwksUri])]
  const wrong = urls.find((url) => url !== undefined && !(/^https?:\/\/[^\s#]+$/.test(url) && URL.canParse(url)))
  return wrong === undefined ? undefined : `Expected an http or https URL, but got "${wrong}"`
}

const makeHandler = (options: AppOptions): Effect.Effect<Handler, CatalogError, Services> =>
  Effect.gen(function* () {
    const lifetimeSeconds = Math.floor(Duration.toSeconds(options.tokenLifetime ?? "1 hour"))
    const reason = problemWith(options, lifetimeSeconds)
    if (reason !== undefined) return yield* new Invalid({ reason })
    const catalogs = yield* Catalogs
    yield* checkCatalogName(catalogs.defaultName)
    yield* migrate

    const sql = yield* SqlClient
    const authorizer = yield* Authorizer.Authorizer
    const accessTokens = yield* AccessTokens.make(sql, lifetimeSeconds)
    const refreshTokens = RefreshTokens.make(sql)
    const issuers = Issuers.make(options.issuers ?? [])
    const authenticator = Authenticator.make({ authorizer, accessTokens, refreshTokens, issuers })

    return App.make({
      sql,
      admin: yield* Admin.make,
      auth: { principals: yield* Principals.Principals, authenticator, accessTokens, refreshTokens },
      services: {
        authorizer,
        catalogs,
        warehouse: yield* Warehouse,
        vending: yield* Vending.Vending,
        staged: StagedTables.make(sql),
        copies: yield* Copies.make(options.filteredCopies)
      },
      publicUrl: options.publicUrl?.replace(/\/$/, ""),
      maxBodyBytes: options.maxBodyBytes ?? 16 * 1024 * 1024
    })
  })

/**
 * The HTTP app, to serve or to mount.
 *
 * @example
 * const router = Effect.map(Server.make(), (app) => HttpRouter.mountApp(HttpRouter.empty, "/iceberg", app))
 */
export const make = (options: AppOptions = {}): Effect.Effect<HttpApp.Default<never, Scope>, CatalogError, Services> =>
  Effect.map(makeHandler(options), toApp)

/** The standard services, on SQLite in the warehouse folder or on PostgreSQL. */
export const layerServices = (options: StoreOptions): Layer.Layer<Services, CatalogError> =>
  Layer.mergeAll(
    Layer.provideMerge(Authorizer.layer, Principals.layer),
    Layer.provideMerge(
      Layer.merge(Roles.layer, layerSweeper),
      SqlCatalog.layerServices({ ...options, confineLocations: true })
    ),
    Vending.layer({ properties: options.properties })
  ).pipe(
    Layer.provideMerge(Database.layer(options)),
    Layer.provide(Storage.layerWith({ properties: options.properties }))
  )

/**
 * Listens, with services of your choice.
 *
 * @example
 * Server.layerListener({ port: 8181 }).pipe(Layer.provide(MyAuthorizer), Layer.provide(Server.layerServices(store)))
 */
export const layerListener = (options: ListenerOptions = {}): Layer.Layer<Server, CatalogError, Services> =>
  Layer.scoped(
    Server,
    Effect.gen(function* () {
      const { host = "127.0.0.1", metricsPort, port = 0, tls } = options
      const url = yield* listen(yield* makeHandler(options), { host, port, tls })
      if (metricsPort === undefined) return { url }
      return {
        url,
        metricsUrl: `${yield* listen(Metrics.handle, { host, port: metricsPort, tls: undefined })}/metrics`
      }
    })
  )

/**
 * A whole server. It also provides its services, such as `Principals`.
 *
 * @example
 * const Catalog = Server.layer({ warehouse: "./lake", port: 8181 })
 */
export const layer = (options: Options): Layer.Layer<Server | Services, CatalogError> =>
  Layer.provideMerge(layerListener(options), layerServices(options))
