/** Whether a table's files are this catalog's to delete. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import type { CatalogEnvironment } from "./environment.js"
import type { Metadata, Stored } from "./kinds.js"
import * as Locations from "./locations.js"
import * as Places from "./places.js"
import type { Entry } from "./rows.js"

export const sharedReason = "another table or view shares its location"

/** A table that the catalog did not make is its own only if the table and its metadata file both lie in its root. */
export const liesInRoot = (env: CatalogEnvironment, { metadata, metadataLocation }: Stored<Metadata>): boolean =>
  [metadata.location, metadataLocation].every((location) => Locations.isWithin(location, env.catalogRoot))

/** Why the entry's files may not even be added to: they are those of the warehouse that this one is a copy of. */
export const whyReadOnly = (env: CatalogEnvironment, entry: Entry<Metadata>): string | undefined =>
  env.homes.whyOriginals({
    location: entry.metadata.location,
    metadataLocation: entry.metadataLocation,
    home: entry.place.home
  })

export const whyForeign = (env: CatalogEnvironment, entry: Entry<Metadata>): string | undefined =>
  (entry.place.isOwned ?? liesInRoot(env, entry))
    ? undefined
    : `it was registered from outside the storage root ${env.catalogRoot}`

export const whyNotOwned = (
  env: CatalogEnvironment,
  identifier: Identifier,
  entry: Entry<Metadata>
): Effect.Effect<string | undefined, CatalogError | SqlError> =>
  Effect.suspend(() => {
    const why = whyReadOnly(env, entry) ?? whyForeign(env, entry)
    if (why !== undefined) return Effect.succeed(why)
    return Effect.map(Places.isShared(env, identifier, entry.place.key), (shared) =>
      shared ? sharedReason : undefined
    )
  })
