/** The database behind the catalog, as a `SqlClient`. */
import { CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { mkdir } from "node:fs/promises"
import * as Path from "node:path"
import { unavailable } from "./internal/sql.js"

/** Which database to open. */
export interface Options {
  /** A folder, which is created if need be. It holds `catalog.db` unless `database` is given. */
  readonly warehouse: string
  /** A `postgres://` URL, or `:memory:` for a database that ends with the layer. */
  readonly database?: Redacted.Redacted | string | undefined
  /** How long PostgreSQL may take to connect or to answer. The default is 10 seconds. */
  readonly databaseTimeout?: Duration.DurationInput | undefined
}

const layerSqlite = (path: string): Layer.Layer<SqlClient, CatalogUnavailable> =>
  Effect.promise(() => import("./internal/sqlite.js")).pipe(
    Effect.flatMap((sqlite) => sqlite.make(path)),
    Effect.mapError((error) => new CatalogUnavailable({ reason: `${path}: ${unavailable(error).reason}` })),
    Layer.scoped(SqlClient)
  )

/** SQLite, in the folder's `catalog.db`. Several processes may have it open; a write waits up to 30 s for its turn. */
export const layerFolder = (folder: string): Layer.Layer<SqlClient, CatalogUnavailable> =>
  Effect.tryPromise({
    try: () => mkdir(folder, { recursive: true }),
    catch: (error) => new CatalogUnavailable({ reason: `cannot create the warehouse folder: ${String(error)}` })
  }).pipe(Effect.as(layerSqlite(Path.resolve(folder, "catalog.db"))), Layer.unwrapEffect)

/** SQLite, in memory. */
export const layerMemory: Layer.Layer<SqlClient, CatalogUnavailable> = Layer.fresh(layerSqlite(":memory:"))

const redacted = (url: Redacted.Redacted | string): Redacted.Redacted =>
  typeof url === "string" ? Redacted.make(url) : url

/**
 * PostgreSQL, through a pool of connections. The driver is loaded only here. A connection that stays silent for
 * `timeout`, 10 seconds by default, is closed, and its operation fails.
 */
export const layerPostgres = (
  url: Redacted.Redacted | string,
  timeout: Duration.DurationInput = "10 seconds"
): Layer.Layer<SqlClient, CatalogUnavailable> =>
  Effect.promise(() => import("./internal/postgres.js")).pipe(
    Effect.map((pg) => Layer.mapError(pg.layer(redacted(url), Duration.toMillis(timeout)), unavailable)),
    Layer.unwrapEffect
  )

/** The database that the options name. */
export const layer = ({
  warehouse,
  database,
  databaseTimeout
}: Options): Layer.Layer<SqlClient, CatalogUnavailable> => {
  if (database === undefined) {
    if (!warehouse.includes("://")) return layerFolder(warehouse)
    return Layer.fail(new CatalogUnavailable({ reason: "the warehouse must be a folder; give a URL as the location" }))
  }
  const url = Redacted.value(redacted(database))
  if (url === ":memory:") return layerMemory
  if (/^postgres(ql)?:\/\//.test(url)) return layerPostgres(database, databaseTimeout)
  return Layer.fail(new CatalogUnavailable({ reason: "the database must be a postgres:// URL or :memory:" }))
}
