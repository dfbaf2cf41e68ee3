/** Lets a component, such as the server, keep tables of its own in the catalog's database. */
import type { CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as internal from "../internal/sql.js"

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
