/** The statements on `iceberg_tables`, which has a row for each table and view. */
import type { Identifier } from "@effect-iceberg/format/Identifier"
import type { SqlError } from "@effect/sql/SqlError"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Lookup from "../private/Lookup.js"
import type { CatalogEnvironment, Environment } from "./environment.js"
import type { EntryType, Metadata, Stored } from "./kinds.js"
import * as Names from "./names.js"

/** What the database says of an entry's files. */
export interface Place {
  readonly entryId: string
  /** Its location, as `Locations.keyOf` spells it. */
  readonly key: string
  /** The folders elsewhere that a trusted process gave it: write paths, files added in place, earlier locations. */
  readonly outsideFolders: ReadonlyArray<string>
  /** Whether this catalog made it or took it from its own root. Not known of another program's or an older entry. */
  readonly isOwned: boolean | null
  /** The folder that the database lay in when the entry was made. */
  readonly home: string | null
  /** Whether a server uses the database, so that the files may be the work of callers who are not trusted. */
  readonly isServed: boolean
}

/** Metadata that agrees with the database. */
export interface Entry<M extends Metadata> extends Stored<M> {
  readonly place: Place
}

/** An entry as it is stored. Other programs fill in only the type and the metadata file. */
export interface Row extends Pick<Place, "isOwned" | "home" | "isServed"> {
  readonly type: EntryType
  readonly metadataLocation: string
  readonly entryId: string | null
  readonly locationKey: string | null
  /** The metadata file that was current when the location was noted. */
  readonly locationSource: string | null
  readonly outsideFolders: ReadonlyArray<string> | null
}

interface Columns extends Omit<Row, "outsideFolders" | "isOwned" | "isServed"> {
  readonly outsideFolders: string | null
  readonly owned: number | null
  readonly served: number | null
}

/** The primary key's three values, or `undefined` for a name that could not be stored. */
export const keyOf = (
  catalog: string,
  { namespace, name }: Identifier
): readonly [string, string, string] | undefined => {
  const stored = Names.stored(namespace)
  return stored === undefined || !Names.isStorable(name) ? undefined : [catalog, stored, name]
}

/** Selects one entry, or none if its name could not be stored. */
export const at = ({ sql, catalog }: CatalogEnvironment, identifier: Identifier): Fragment => {
  const key = keyOf(catalog, identifier)
  return key ? sql`catalog_name = ${key[0]} AND table_namespace = ${key[1]} AND table_name = ${key[2]}` : sql`1 = 0`
}

/** As {@link at}, for a `Lookup` whose first parameters are the key. */
export const atKey = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3"

/** Rows from before views existed have no type. */
const typeColumn = "COALESCE(iceberg_type, 'TABLE')"

/** The component that a process with `confineLocations` notes among the database's versions. */
export const confinedComponent = "confinement"

const served = `SELECT 1 FROM effect_iceberg_versions WHERE component IN ('server', '${confinedComponent}') LIMIT 1`

const columns = `
  ${typeColumn} AS type, COALESCE(metadata_location, '') AS "metadataLocation", entry_id AS "entryId",
  location_key AS "locationKey", location_source AS "locationSource", outside_folders AS "outsideFolders",
  owned, home, (${served}) AS served`

const rowOf = (stored: Columns): Row => ({
  type: stored.type,
  metadataLocation: stored.metadataLocation,
  entryId: stored.entryId,
  locationKey: stored.locationKey,
  locationSource: stored.locationSource,
  outsideFolders: stored.outsideFolders === null ? null : JSON.parse(stored.outsideFolders),
  isOwned: stored.owned === null ? null : stored.owned === 1,
  home: stored.home,
  isServed: stored.served !== null
})

const changedAny = (rows: ReadonlyArray<unknown>): boolean => rows.length > 0

export const isServed = ({ sql }: Environment): Effect.Effect<boolean, SqlError> =>
  Effect.map(sql.unsafe(served), (rows) => rows.length > 0)

export const select = ({ sql }: Environment, condition: Fragment): Effect.Effect<ReadonlyArray<Row>, SqlError> =>
  Effect.map(sql<Columns>`SELECT ${sql.literal(columns)} FROM iceberg_tables WHERE ${condition}`, (rows) =>
    rows.map(rowOf)
  )

const selectOne = `SELECT ${columns} FROM iceberg_tables WHERE ${atKey}`

export const find = (env: CatalogEnvironment, identifier: Identifier): Effect.Effect<Row | undefined, SqlError> => {
  const key = keyOf(env.catalog, identifier)
  return key
    ? Effect.map(Lookup.first<Columns>(env.sql, selectOne, key), (row) => row && rowOf(row))
    : Effect.succeed(undefined)
}

export const names = (
  { sql, catalog }: CatalogEnvironment,
  namespace: string,
  type: EntryType
): Effect.Effect<ReadonlyArray<string>, SqlError> =>
  Effect.map(
    sql<{ table_name: string }>`
      SELECT table_name FROM iceberg_tables
      WHERE catalog_name = ${catalog} AND table_namespace = ${namespace} AND ${sql.literal(typeColumn)} = ${type}`,
    (rows) => rows.map((row) => row.table_name).toSorted()
  )

const pointerTo = (metadataLocation: string, place: Place): Record<string, string | number | null> => ({
  metadata_location: metadataLocation,
  location_key: place.key,
  location_source: metadataLocation,
  entry_id: place.entryId,
  outside_folders: JSON.stringify(place.outsideFolders),
  owned: place.isOwned === null ? null : Number(place.isOwned),
  home: place.home
})

/** What a swap expects to find. The id tells an entry from one that was registered anew with the same file. */
export type Expected = Pick<Row, "metadataLocation" | "entryId">

const unchanged = (env: CatalogEnvironment, identifier: Identifier, expected: Expected): Fragment => env.sql`
  ${at(env, identifier)} AND COALESCE(metadata_location, '') = ${expected.metadataLocation}
  AND COALESCE(entry_id, '') = ${expected.entryId ?? ""}`

/** `false` if the name is taken. */
export const insert = (
  { sql, catalog }: CatalogEnvironment,
  { namespace, name }: Identifier,
  type: EntryType,
  { metadataLocation, place }: Entry<Metadata>
): Effect.Effect<boolean, SqlError> => {
  const row = { catalog_name: catalog, table_namespace: namespace.join("."), table_name: name, iceberg_type: type }
  return Effect.map(
    sql`INSERT INTO iceberg_tables ${sql.insert({ ...row, ...pointerTo(metadataLocation, place) })} ON CONFLICT DO NOTHING RETURNING 1`,
    changedAny
  )
}

/** The compare-and-swap. `false` if the entry is no longer as expected. */
export const swap = (
  env: CatalogEnvironment,
  identifier: Identifier,
  expected: Expected,
  { metadataLocation, place }: Pick<Entry<Metadata>, "metadataLocation" | "place">
): Effect.Effect<boolean, SqlError> => {
  const previous = expected.metadataLocation
  const changes = {
    ...pointerTo(metadataLocation, place),
    ...(metadataLocation !== previous && { previous_metadata_location: previous })
  }
  return Effect.map(
    env.sql`UPDATE iceberg_tables SET ${env.sql.update(changes)} WHERE ${unchanged(env, identifier, expected)} RETURNING 1`,
    changedAny
  )
}

export const rename = (env: CatalogEnvironment, from: Identifier, to: Identifier): Effect.Effect<unknown, SqlError> =>
  env.sql`
    UPDATE iceberg_tables SET table_namespace = ${to.namespace.join(".")}, table_name = ${to.name} WHERE ${at(env, from)}`

/** `false` if the entry is no longer as expected. */
export const remove = (
  env: CatalogEnvironment,
  identifier: Identifier,
  expected: Expected
): Effect.Effect<boolean, SqlError> =>
  Effect.map(env.sql`DELETE FROM iceberg_tables WHERE ${unchanged(env, identifier, expected)} RETURNING 1`, changedAny)
