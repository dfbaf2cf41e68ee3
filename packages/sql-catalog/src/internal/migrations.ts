/** The stored schema. Append to this list; never change a step that has been released. */
import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { Migration } from "../private/Components.js"

/** The tables of Java's `JdbcCatalog` and PyIceberg's `SqlCatalog`, either of which may have made them already. */
const sharedTables: Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`
    CREATE TABLE IF NOT EXISTS iceberg_tables (
      catalog_name VARCHAR(255) NOT NULL,
      table_namespace VARCHAR(255) NOT NULL,
      table_name VARCHAR(255) NOT NULL,
      metadata_location TEXT,
      previous_metadata_location TEXT,
      PRIMARY KEY (catalog_name, table_namespace, table_name)
    )`
  yield* sql`
    CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
      catalog_name VARCHAR(255) NOT NULL,
      namespace VARCHAR(255) NOT NULL,
      property_key VARCHAR(255) NOT NULL,
      property_value TEXT,
      PRIMARY KEY (catalog_name, namespace, property_key)
    )`

  const typeColumn = yield* sql.onDialectOrElse({
    pg: () => sql`SELECT 1 FROM pg_attribute WHERE attrelid = 'iceberg_tables'::regclass AND attname = 'iceberg_type'`,
    orElse: () => sql`SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'`
  })
  if (typeColumn.length === 0) yield* sql`ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)`
})

/**
 * Where each table lies, and the metadata file that said so. Other programs leave these columns alone, so the rows
 * that they have added or changed are exactly those in the partial index.
 */
const locationIndex: Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  const byteOrder = sql.literal(sql.onDialectOrElse({ pg: () => 'COLLATE "C"', orElse: () => "" }))
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN location_key TEXT ${byteOrder}`
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN location_source TEXT`
  yield* sql`CREATE INDEX effect_iceberg_locations ON iceberg_tables (location_key)`
  yield* sql`
    CREATE INDEX effect_iceberg_unlocated ON iceberg_tables (catalog_name)
    WHERE metadata_location <> COALESCE(location_source, '')`
})

const catalogs: Migration = Effect.flatMap(
  SqlClient,
  (sql) => sql`
    CREATE TABLE effect_iceberg_catalogs (
      name VARCHAR(255) NOT NULL PRIMARY KEY,
      location TEXT NOT NULL,
      properties TEXT NOT NULL
    )`
)

/** Who owns each table and folder. A row that lacks these columns' values gets them when it is first loaded. */
const ownership: Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  const byteOrder = sql.literal(sql.onDialectOrElse({ pg: () => 'COLLATE "C"', orElse: () => "" }))
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN entry_id TEXT`
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN owned INTEGER`
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN outside_folders TEXT`
  yield* sql`ALTER TABLE iceberg_tables ADD COLUMN home TEXT`
  yield* sql`CREATE INDEX effect_iceberg_entry_ids ON iceberg_tables (entry_id)`
  yield* sql`CREATE TABLE effect_iceberg_homes (folder TEXT PRIMARY KEY)`
  yield* sql`
    CREATE TABLE effect_iceberg_reservations (
      location_key TEXT ${byteOrder} NOT NULL,
      catalog_name VARCHAR(255) NOT NULL,
      table_namespace VARCHAR(255) NOT NULL,
      table_name VARCHAR(255) NOT NULL,
      expires_ms BIGINT
    )`
  yield* sql`CREATE INDEX effect_iceberg_reserved ON effect_iceberg_reservations (location_key)`
})

export const migrations: ReadonlyArray<Migration> = [sharedTables, locationIndex, catalogs, ownership]
