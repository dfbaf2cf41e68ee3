/**
 * A catalog in SQLite or PostgreSQL, in the tables that Java's `JdbcCatalog` and PyIceberg's `SqlCatalog` use.
 *
 * It requires a session and binds each table to its caller, but it authenticates nobody: it trusts its process,
 * and refuses a session whose credentials that process has not checked.
 */
import * as Catalog from "@effect-iceberg/core/Catalog"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import { FileIO } from "@effect-iceberg/core/FileIO"
import * as Middleware from "@effect-iceberg/core/Middleware"
import * as Callers from "@effect-iceberg/core/private/Callers"
import * as Policies from "@effect-iceberg/core/private/Policies"
import type { Session } from "@effect-iceberg/core/Session"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as Storage from "@effect-iceberg/storage/Storage"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import * as Database from "./Database.js"
import * as Warehouse from "./Warehouse.js"

/** The settings of every layer here. Only `warehouse` is needed. */
export interface Options extends Warehouse.Options, SessionCatalog.Options {}

/** Each open catalog has a cache of manifests, so those beside the default are limited in number and in size. */
const maxOpenCatalogs = 64
const manifestCacheBytesOfOthers = 16 * 1024 * 1024

const verifiedOnly: Middleware.Middleware<Middleware.CatalogCall, Session> = (_, proceed) =>
  Effect.zipRight(Callers.requireVerified, proceed)

/**
 * The catalog over a database and a `FileIO` of your own. `SessionCatalog` is the default catalog, and `Catalogs` finds
 * every catalog in the database.
 */
export const layerServices = (
  options: Options
): Layer.Layer<SessionCatalog.SessionCatalog | Catalogs | Warehouse.Warehouse, CatalogError, SqlClient | FileIO> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const fileIO = yield* FileIO
      const policies = yield* Policies.visible
      const warehouse = yield* Warehouse.make(options)
      const open = (
        name: string,
        settings: SessionCatalog.Options
      ): Effect.Effect<SessionCatalog.Service, CatalogError> =>
        warehouse.backend(name).pipe(
          Effect.flatMap((backend) => SessionCatalog.make(Middleware.wrapBackend(backend, verifiedOnly), settings)),
          // A catalog that a request opens is kept for everyone, so it takes nothing from that request's context.
          Effect.mapInputContext((_: Context.Context<never>) => Context.add(policies, FileIO, fileIO))
        )

      const main = yield* open(warehouse.defaultName, options)
      const others = new LRUCache<string, SessionCatalog.Service>({ max: maxOpenCatalogs })
      // The database is asked each time, since another process may have dropped the catalog or made it anew.
      const other = (name: string): Effect.Effect<SessionCatalog.Service, CatalogError> =>
        Effect.gen(function* () {
          const key = JSON.stringify([name, (yield* warehouse.loadCatalog(name)).location])
          const service = others.get(key) ?? (yield* open(name, { manifestCacheBytes: manifestCacheBytesOfOthers }))
          others.set(key, service)
          return service
        })

      return policies.pipe(
        Context.add(SessionCatalog.SessionCatalog, main),
        Context.add(Catalogs, {
          defaultName: main.name,
          get: (name) => (name === main.name ? Effect.succeed(main) : other(name))
        }),
        Context.add(Warehouse.Warehouse, warehouse)
      )
    })
  )

const withBatteries = <A>(
  catalog: Layer.Layer<A, CatalogError, SqlClient | FileIO>,
  options: Options
): Layer.Layer<A | FileIO, CatalogError> =>
  catalog.pipe(
    Layer.provide(Database.layer(options)),
    Layer.provideMerge(Storage.layerWith({ properties: options.properties }))
  )

/**
 * The shared catalog, with its database and its storage.
 *
 * @example
 * const Lake = SqlCatalog.layer({ warehouse: "./lake" })
 */
export const layer = (options: Options): Layer.Layer<SessionCatalog.SessionCatalog | Catalogs | FileIO, CatalogError> =>
  withBatteries(layerServices(options), options)

const optional = <A>(config: Config.Config<A>): Config.Config<A | undefined> => Config.withDefault(config, undefined)

/**
 * As {@link layer}, from `ICEBERG_WAREHOUSE` and, if set, `ICEBERG_DATABASE_URL`, `ICEBERG_CATALOG`,
 * `ICEBERG_LOCATION` and `ICEBERG_MOVED_FROM`.
 */
export const layerConfig: Layer.Layer<SessionCatalog.SessionCatalog | Catalogs | FileIO, CatalogError | ConfigError> =
  Config.all({
    warehouse: Config.nonEmptyString("ICEBERG_WAREHOUSE"),
    database: optional(Config.redacted("ICEBERG_DATABASE_URL")),
    name: optional(Config.string("ICEBERG_CATALOG")),
    location: optional(Config.string("ICEBERG_LOCATION")),
    movedFrom: optional(Config.string("ICEBERG_MOVED_FROM"))
  }).pipe(Effect.map(layer), Layer.unwrapEffect)

/** The plain catalog, for a program with one identity. */
export const layerPlain = (options: Options): Layer.Layer<Catalog.Catalog | FileIO, CatalogError> =>
  Warehouse.make(options).pipe(
    Effect.flatMap((warehouse) => warehouse.backend(warehouse.defaultName)),
    Effect.flatMap((backend) => Catalog.make(backend, options)),
    Layer.effect(Catalog.Catalog),
    (catalog) => withBatteries(catalog, options)
  )
