/** Where each entry lies. The database says so, since whoever may write a table's files may rewrite its metadata. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import * as InPlace from "@effect-iceberg/core/private/InPlace"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import type { SqlError } from "@effect/sql/SqlError"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import * as Lookup from "../private/Lookup.js"
import type { CatalogEnvironment, Environment } from "./environment.js"
import * as Kinds from "./kinds.js"
import * as Locations from "./locations.js"
import * as Rows from "./rows.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

/** The folders that a table's properties name outside its location. Anyone may have set them. */
export const namedOutside = ({ location, properties }: Kinds.Metadata): ReadonlyArray<string> =>
  [...TableProperties.writePaths.flatMap((key) => properties[key] || []), ...InPlace.folders(properties)]
    .filter((folder) => !Locations.isWithin(folder, location))
    .map(Locations.absolute)

/** The folders in which an entry's files may be reached. */
export const foldersOf = (place: Rows.Place, metadata: Kinds.Metadata): ReadonlyArray<string> => [
  Locations.absolute(metadata.location),
  ...place.outsideFolders
]

/**
 * Whether the recorded location holds whatever the metadata file says. Another program that shares the database may
 * move a table, but on a served one only by a file that the table's own writers cannot have touched.
 */
const isPinned = (row: Rows.Row): row is Rows.Row & { readonly locationKey: string } =>
  row.locationKey !== null &&
  (row.locationSource === row.metadataLocation ||
    (row.isServed && Locations.isWithin(row.metadataLocation, row.locationKey)))

/** Whoever can write in a local table's folder can put a link in its place. */
export const checkUnlinked = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  { isServed, locationKey }: Rows.Row
): Effect.Effect<void, Forbidden> =>
  isServed && locationKey !== null && Locations.isLinked(locationKey, env.catalogRoot)
    ? new Forbidden({ reason: `the location of ${Identifier.format(identifier)} leads through a link` })
    : Effect.void

/** Reads the file that a row points to, following no link out of a served table's folder. */
export const readMetadata = <M extends Kinds.Metadata>(
  env: Environment,
  kind: Kinds.Kind<M>,
  row: Rows.Row
): Effect.Effect<Kinds.Stored<M>, CatalogError> => {
  const { isServed, locationKey, metadataLocation } = row
  const isConfined = isServed && locationKey !== null && Locations.isWithin(metadataLocation, locationKey)
  return env.metadataFiles.read(kind, metadataLocation, isConfined ? [locationKey] : undefined)
}

/** What an entry's row would hold if this release had made it, which is not so of other programs' and older rows. */
const complete = (env: CatalogEnvironment, row: Rows.Row, metadata: Kinds.Metadata): Rows.Place => {
  const key = isPinned(row) ? row.locationKey : Locations.keyOf(metadata.location)
  const mayBeForged = row.isServed && isPinned(row) && Locations.isWithin(key, env.catalogRoot)
  const isNoted = row.outsideFolders !== null && row.isServed
  const named = mayBeForged || isNoted ? [] : namedOutside(metadata)
  return {
    entryId: row.entryId ?? randomUUID(),
    key,
    outsideFolders: [...new Set([...(row.outsideFolders ?? []), ...named])],
    isOwned: key === row.locationKey ? row.isOwned : null,
    home: row.home ?? env.homes.current,
    isServed: row.isServed
  }
}

/** An entry's place, or `undefined` if its row changed while it was being completed. Metadata that differs is refused. */
export const verify = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  row: Rows.Row,
  metadata: Kinds.Metadata
): Result<Rows.Place | undefined> =>
  Effect.suspend((): Result<Rows.Place | undefined> => {
    const place = complete(env, row, metadata)
    if (Locations.keyOf(metadata.location) !== place.key) {
      const name = Identifier.format(identifier)
      return new Forbidden({
        reason: `the metadata file of ${name} names the location ${metadata.location}, but the catalog has it at ${place.key}. Restore the file, or drop ${name}`
      })
    }
    const isStored =
      row.entryId !== null &&
      row.locationKey === place.key &&
      row.outsideFolders?.length === place.outsideFolders.length
    if (isStored) return Effect.succeed(place)
    const stored = Rows.swap(env, identifier, row, { metadataLocation: row.metadataLocation, place })
    return Effect.map(stored, (isSwapped) => (isSwapped ? place : undefined))
  })

/** A table that cannot be read must not stop all others. It most likely lies where it did, or around its metadata. */
const locate = (env: Environment, row: Rows.Row): Result<string> => {
  if (isPinned(row)) return Effect.succeed(row.locationKey)
  const read: Effect.Effect<Kinds.Stored<Kinds.Metadata>, CatalogError> = row.type === "VIEW"
    ? readMetadata(env, Kinds.view, row)
    : readMetadata(env, Kinds.table, row)
  return Effect.catchIf(
    Effect.map(read, ({ metadata }) => Locations.keyOf(metadata.location)),
    // Our own store will come back, and then gives the true answer.
    (error) => error._tag !== "StorageFailure" || !Locations.isWithin(row.metadataLocation, env.root),
    () => {
      const [, around = row.metadataLocation] = /^(.*)\/metadata\/[^/]*$/.exec(row.metadataLocation) ?? []
      return Effect.succeed(row.locationKey ?? Locations.keyOf(around))
    }
  )
}

const isUnlocated = "metadata_location <> COALESCE(location_source, '')"

/** Notes the locations of the tables that other programs have added or changed. With none, it is one look at an index. */
export const catchUp = (env: Environment): Result<void> =>
  Effect.gen(function* () {
    const { sql } = env
    const note = (row: Rows.Row): Result<unknown> =>
      Effect.flatMap(
        locate(env, row),
        (key) => sql`
          UPDATE iceberg_tables SET location_key = ${key}, location_source = ${row.metadataLocation},
            owned = CASE WHEN location_key = ${key} THEN owned END
          WHERE ${sql.literal(isUnlocated)} AND metadata_location = ${row.metadataLocation}`
      )
    yield* Effect.forEach(yield* Rows.select(env, sql`${sql.literal(isUnlocated)}`), note, {
      concurrency: 8,
      discard: true
    })
  })

/** What overlaps a folder: the keys from its own up to `end`, and those `above`. The character after `/` is `0`. */
const overlapOf = (key: string): { readonly end: string; readonly above: ReadonlyArray<string> } => ({
  end: `${key.slice(0, -1)}0`,
  above: Locations.keysAbove(key)
})

/** The rows at, below or above a folder. */
export const overlapping = ({ sql }: Environment, key: string): Fragment => {
  const { above, end } = overlapOf(key)
  return sql`((location_key >= ${key} AND location_key < ${end}) OR ${sql.in("location_key", above)})`
}

/** The folders of the other entries, in every catalog of the database, that overlap this one. */
export const neighbours = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  key: string
): Result<ReadonlyArray<string>> =>
  Effect.map(
    env.sql<{ location_key: string }>`
      SELECT location_key FROM iceberg_tables WHERE ${overlapping(env, key)} AND NOT (${Rows.at(env, identifier)})`,
    (rows) => rows.map((row) => row.location_key)
  )

/** By the number of folders above. It finds an overlap, or anything to catch up on. */
const doubtStatements: Array<string> = []

const doubtStatement = (above: number): string =>
  (doubtStatements[above] ??= `
    SELECT 1 FROM iceberg_tables WHERE NOT (${Rows.atKey}) AND ((location_key >= $4 AND location_key < $5)
      OR location_key IN (${["$4", ...Array.from({ length: above }, (_, index) => `$${index + 6}`)].join(", ")}))
    UNION ALL SELECT 1 FROM iceberg_tables WHERE ${isUnlocated} LIMIT 1`)

/** Whether another entry overlaps this folder, counting those that other programs have just added. */
export const isShared = (env: CatalogEnvironment, identifier: Identifier.Identifier, key: string): Result<boolean> => {
  // This runs with every load through the server, and usually finds no doubt.
  const { above, end } = overlapOf(key)
  const parameters = [...(Rows.keyOf(env.catalog, identifier) ?? ["", "", ""]), key, end, ...above]
  return Effect.flatMap(Lookup.first(env.sql, doubtStatement(above.length), parameters), (doubt) =>
    doubt === undefined
      ? Effect.succeed(false)
      : Effect.map(Effect.zipRight(catchUp(env), neighbours(env, identifier, key)), (others) => others.length > 0)
  )
}
