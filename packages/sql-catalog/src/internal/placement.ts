/** Decides where an entry lies once a commit lands, and refuses the commit that would write anywhere else. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import * as Confinement from "./confinement.js"
import type { CatalogEnvironment } from "./environment.js"
import type { Metadata, Stored } from "./kinds.js"
import * as Locations from "./locations.js"
import * as Ownership from "./ownership.js"
import * as Places from "./places.js"
import * as Rows from "./rows.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

const refuseOriginals = (identifier: Identifier.Identifier, why: string | undefined): Result<void> =>
  why === undefined ? Effect.void : new Forbidden({ reason: `cannot change ${Identifier.format(identifier)}: ${why}` })

/** A table there would take the other's files for its own orphans, whatever its creator may see of that table. */
const refuseAmongFiles = (env: CatalogEnvironment, identifier: Identifier.Identifier, location: string): Result<void> =>
  Effect.gen(function* () {
    const key = Locations.keyOf(location)
    const isAmong = (other: string): boolean => key.startsWith(`${other}data/`) || key.startsWith(`${other}metadata/`)
    if (env.confineLocations || !/\/(meta)?data\//.test(key)) return
    if ((yield* Places.neighbours(env, identifier, key)).some(isAmong)) {
      return yield* new Forbidden({ reason: `the location ${location} lies among the files of another table` })
    }
  })

const newPlace = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  metadata: Metadata,
  isOwned: boolean
): Result<Rows.Place> =>
  Effect.gen(function* () {
    if (env.confineLocations) yield* Confinement.checkNew(env, identifier, metadata)
    return {
      entryId: randomUUID(),
      key: Locations.keyOf(metadata.location),
      outsideFolders: env.confineLocations ? [] : Places.namedOutside(metadata),
      isOwned,
      home: env.homes.current,
      isServed: env.confineLocations || (yield* Rows.isServed(env))
    }
  })

/** For a table or view that is created, or staged. */
export const ofCreated = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  metadata: Metadata
): Result<Rows.Place> =>
  refuseOriginals(identifier, env.homes.whyOriginals({ location: metadata.location })).pipe(
    Effect.zipRight(refuseAmongFiles(env, identifier, metadata.location)),
    Effect.zipRight(newPlace(env, identifier, metadata, true))
  )

/** `replaced` is the entry that the registration overwrites. */
export const ofRegistered = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  stored: Stored<Metadata>,
  replaced: Rows.Row | undefined
): Result<Rows.Place> => {
  const wasOwned =
    replaced?.isOwned === true &&
    replaced.home === env.homes.current &&
    replaced.locationKey === Locations.keyOf(stored.metadata.location)
  return newPlace(env, identifier, stored.metadata, wasOwned || Ownership.liesInRoot(env, stored))
}

/** For a commit that takes `base` to `metadata`. */
export const ofUpdated = Effect.fnUntraced(function* (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  base: Rows.Entry<Metadata>,
  metadata: Metadata
): Effect.fn.Return<Rows.Place, CatalogError | SqlError> {
  const { place } = base
  const { location } = metadata
  const moves = location !== base.metadata.location
  yield* refuseOriginals(identifier, Ownership.whyReadOnly(env, base))
  if (moves) {
    yield* refuseOriginals(identifier, env.homes.whyOriginals({ location }))
    yield* refuseAmongFiles(env, identifier, location)
  }
  if (env.confineLocations) {
    yield* moves ? Confinement.checkNew(env, identifier, metadata) : Confinement.checkApart(env, identifier, location)
  }

  // What the file named before this commit may be forged. Only what a trusted caller adds is its own word.
  const before = place.isServed ? Places.namedOutside(base.metadata) : []
  const added = Places.namedOutside(metadata).filter((folder) => !before.includes(folder))
  const left = moves ? [Locations.absolute(base.metadata.location)] : []
  const outsideFolders = [...new Set([...place.outsideFolders, ...(env.confineLocations ? [] : [...added, ...left])])]
  if (place.isServed) yield* Confinement.checkWritePaths(metadata, outsideFolders)

  const isOwned = moves ? (place.isOwned ?? Ownership.liesInRoot(env, base)) : place.isOwned
  return { ...place, key: Locations.keyOf(location), outsideFolders, isOwned }
})
