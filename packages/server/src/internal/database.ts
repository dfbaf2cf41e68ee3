/** The server's own tables, beside the catalog's. */
import type { CatalogError, CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import * as Components from "@effect-iceberg/sql-catalog/private/Components"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"

const firstTables: Components.Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`CREATE TABLE effect_iceberg_principals (identity TEXT PRIMARY KEY, standing TEXT NOT NULL, secret_hash TEXT)`
  yield* sql`CREATE TABLE effect_iceberg_signing_keys (number INTEGER PRIMARY KEY, private_key TEXT NOT NULL)`
  yield* sql`
    CREATE TABLE effect_iceberg_refresh_families (
      family TEXT PRIMARY KEY,
      token_hash TEXT NOT NULL,
      client_id TEXT,
      warrant TEXT NOT NULL,
      expires_ms BIGINT NOT NULL
    )`
  yield* sql`
    CREATE TABLE effect_iceberg_idempotency_keys (
      idempotency_key TEXT NOT NULL,
      identity TEXT NOT NULL,
      request_hash TEXT NOT NULL,
      status INTEGER,
      body TEXT,
      expires_ms BIGINT NOT NULL,
      PRIMARY KEY (idempotency_key, identity)
    )`
  yield* sql`
    CREATE TABLE effect_iceberg_staged_tables (
      table_hash TEXT NOT NULL,
      metadata TEXT NOT NULL,
      expires_ms BIGINT NOT NULL
    )`
  yield* sql`CREATE INDEX effect_iceberg_staged ON effect_iceberg_staged_tables (table_hash)`
})

const rolesAndRotation: Components.Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`CREATE TABLE effect_iceberg_roles (name TEXT PRIMARY KEY, definition TEXT NOT NULL, grants TEXT NOT NULL)`
  yield* sql`CREATE TABLE effect_iceberg_roles_revision (revision TEXT NOT NULL)`
  yield* sql`INSERT INTO effect_iceberg_roles_revision (revision) VALUES ('')`
  yield* sql`ALTER TABLE effect_iceberg_principals ADD COLUMN former_secret_hash TEXT`
  yield* sql`ALTER TABLE effect_iceberg_principals ADD COLUMN former_secret_ends_ms BIGINT`
  yield* sql`ALTER TABLE effect_iceberg_signing_keys ADD COLUMN created_ms BIGINT`
  yield* sql`ALTER TABLE effect_iceberg_signing_keys ADD COLUMN lifetime_seconds BIGINT`
})

/** Append to the list; never change a step that has been released. */
export const migrate: Effect.Effect<void, CatalogError, SqlClient> = Components.migrate("server", [
  firstTables,
  rolesAndRotation
])

/** A statement, whose failure holds none of its parameters. */
export const stored = <A>(statement: Effect.Effect<A, SqlError>): Effect.Effect<A, CatalogUnavailable> =>
  Effect.mapError(statement, Components.unavailable)

const sweepIntervalMs = 60_000

/** Deletes a table's expired rows, at most once a minute. Run it before adding a row, so that an idle server is idle. */
export const makeSweeper = (sql: SqlClient, table: string): Effect.Effect<void, CatalogUnavailable> => {
  let dueMs = 0
  return Effect.flatMap(Clock.currentTimeMillis, (now) => {
    if (now < dueMs) return Effect.void
    dueMs = now + sweepIntervalMs
    return Effect.asVoid(stored(sql`DELETE FROM ${sql(table)} WHERE expires_ms <= ${now}`))
  })
}
