/** The database behind the catalog, as a `SqlClient` in which others may keep tables of their own. */
import { CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { mkdir } from "node:fs/promises"
import * as Path from "node:path"
import * as internal from "./internal/sql.js"

/** Which database to open. */
export interface Options {
  /** A folder, which is created if need be. It holds `catalog.db` unless `database` is given. */
  readonly warehouse: string
  /** A `postgres://` URL, or `:memory:` for a database that ends with the layer. */
  readonly database?: Redacted.Redacted | string | undefined
  /** How long PostgreSQL may take to connect or to answer. The default is 10 seconds. */
  readonly databaseTimeout?: Duration.DurationInput | undefined
}

/** One step of a schema's history. */
export type Migration = Effect.Effect<unknown, SqlError, SqlClient>

/** A database's failure as the catalog's. It holds no URL and no parameter. */
export const unavailable: (error: SqlError) => CatalogUnavailable = internal.unavailable

/**
 * Runs a statement of your own inside the transaction of the catalog operation that `self` performs, so that both land
 * or neither does. If the statement fails, the operation fails. An operation that stores nothing does not run it.
 */
export const alongside =
  (statement: Effect.Effect<unknown, SqlError>) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.locally(self, internal.companion, statement)

/**
 * Brings one component's tables up to date. `migrations[0]` makes version 1, and so on: only ever append to the list.
 * The steps that are due run in one transaction, once, however many processes start together. A database that a later
 * release has migrated is refused.
 */
export const migrate = (
  component: string,
  migrations: ReadonlyArray<Migration>
): Effect.Effect<void, CatalogUnavailable | Unsupported, SqlClient> =>
  Effect.flatMap(SqlClient, (sql) => {
    const storedVersion = Effect.map(
      sql<{ version: number }>`SELECT version FROM effect_iceberg_versions WHERE component = ${component}`,
      ([row]) => row?.version ?? 0
    )
    const upgrade = Effect.gen(function* () {
      yield* sql`CREATE TABLE IF NOT EXISTS effect_iceberg_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL)`
      const version = yield* storedVersion
      if (version > migrations.length) {
        return yield* new Unsupported({
          feature: `version ${version} of the ${component} tables, made by a later release`
        })
      }
      yield* Effect.all(migrations.slice(version), { discard: true })
      yield* sql`
        INSERT INTO effect_iceberg_versions (component, version) VALUES (${component}, ${migrations.length})
        ON CONFLICT (component) DO UPDATE SET version = excluded.version`
    })

    // Most starts find nothing to do, and so take no lock. On the first, the table of versions is missing.
    return Effect.orElseSucceed(storedVersion, () => undefined).pipe(
      Effect.flatMap((version) => (version === migrations.length ? Effect.void : internal.exclusively(sql, upgrade))),
      Effect.provideService(SqlClient, sql),
      internal.operation
    )
  })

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
