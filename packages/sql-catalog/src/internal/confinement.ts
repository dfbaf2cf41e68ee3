/** Keeps each table's files apart from every other's, so that a credential for one location reaches one table. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Identifier, Namespace } from "@effect-iceberg/format/Identifier"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Location from "@effect-iceberg/storage/Location"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Copies from "../private/Copies.js"
import type { CatalogEnvironment, Environment } from "./environment.js"
import type { Metadata } from "./kinds.js"
import * as Locations from "./locations.js"
import * as Namespaces from "./namespaces.js"
import * as Places from "./places.js"
import * as Reservations from "./reservations.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

/** S3 allows a key no more. */
const maxLocationBytes = 1024

/** A name's own folder has no dot in it, and no table may take a folder with one of these endings. */
const catalogSuffix = ".catalog"
const namespaceSuffix = ".namespace"

export const catalogFolder = (root: string, name: string): string =>
  Location.join(root, `${Locations.segment(name)}${catalogSuffix}`)

/** A table may have taken a folder before there was a namespace of that name, which then steps aside. */
export const namespaceFolder = (env: CatalogEnvironment, namespace: Namespace): Effect.Effect<string, SqlError> =>
  Effect.reduce(namespace, env.catalogRoot, (parent, level) => {
    const folder = Location.join(parent, Locations.segment(level))
    return Effect.map(Reservations.isTaken(env, Locations.keyOf(folder)), (taken) =>
      taken ? folder + namespaceSuffix : folder
    )
  })

const foldersBelow = (root: string, location: string): ReadonlyArray<string> =>
  Locations.keyOf(location).slice(Locations.keyOf(root).length, -1).split("/")

/** Whether a location lies where a catalog that is created later would. */
const isKeptForCatalog = ({ catalogRoot, root }: CatalogEnvironment, location: string): boolean =>
  Locations.keyOf(catalogRoot) === Locations.keyOf(root) && !!foldersBelow(root, location)[0]?.endsWith(catalogSuffix)

const isNamespaceFolder = (env: CatalogEnvironment, location: string): Result<boolean> => {
  const folders = foldersBelow(env.catalogRoot, location)
  if (folders.at(-1)?.endsWith(namespaceSuffix)) return Effect.succeed(true)
  return Namespaces.exists(
    env,
    folders.map((folder) => Locations.nameOf(folder.replace(namespaceSuffix, "")))
  )
}

/** The refusal does not name the other table, which the caller may not know. */
const overlaps = (location: string): Forbidden =>
  new Forbidden({ reason: `the location ${location} overlaps that of another table or view` })

/** For the transaction that takes a location, which waits for no storage. */
export const checkOverlap = (env: CatalogEnvironment, identifier: Identifier, location: string): Result<void> =>
  Effect.flatMap(Places.neighbours(env, identifier, Locations.keyOf(location)), (others) =>
    others.length === 0 ? Effect.void : overlaps(location)
  )

export const checkApart = (env: CatalogEnvironment, identifier: Identifier, location: string): Result<void> =>
  Effect.flatMap(Places.isShared(env, identifier, Locations.keyOf(location)), (shared) =>
    shared ? overlaps(location) : Effect.void
  )

/** Whether a location is strictly inside the root, by no link, and clear of the database's and the server's own files. */
export const checkInside = (env: Environment, root: string, location: string): Effect.Effect<void, Forbidden> => {
  if (Buffer.byteLength(location) > maxLocationBytes) {
    return new Forbidden({ reason: `a location may have at most ${maxLocationBytes} bytes` })
  }
  const key = Locations.keyOf(location)
  const isInside =
    Locations.isWithin(location, root) &&
    key !== Locations.keyOf(root) &&
    !key.startsWith(Locations.keyOf(env.databaseFile).slice(0, -1)) &&
    !Locations.isWithin(env.databaseFile, location) &&
    foldersBelow(root, location)[0] !== Copies.folderName &&
    !Locations.isLinked(location, root)
  return isInside
    ? Effect.void
    : new Forbidden({ reason: `the location ${location} is not inside the storage root ${root}` })
}

/** `allowed` are the folders outside its location that a trusted process gave the table. */
export const checkWritePaths = (
  { location, properties }: Metadata,
  allowed: ReadonlyArray<string> = []
): Effect.Effect<void, Forbidden> => {
  const key = TableProperties.writePaths.find((name) => {
    const path = properties[name]
    return path !== undefined && ![location, ...allowed].some((folder) => Locations.isWithin(path, folder))
  })
  return key === undefined ? Effect.void : new Forbidden({ reason: `${key} must lie under the location ${location}` })
}

/** What must hold whenever storage credentials are given out for a table. */
export const check = (env: CatalogEnvironment, identifier: Identifier, metadata: Metadata): Result<void> =>
  Effect.suspend(() => checkInside(env, env.catalogRoot, metadata.location)).pipe(
    Effect.zipRight(checkWritePaths(metadata)),
    Effect.zipRight(checkApart(env, identifier, metadata.location))
  )

/** As {@link check}, for a location that is being chosen: it must be free, and leave room for the tables to come. */
export const checkNew = (env: CatalogEnvironment, identifier: Identifier, metadata: Metadata): Result<void> =>
  Effect.gen(function* () {
    yield* check(env, identifier, metadata)

    const { location } = metadata
    const others = yield* env.sql<{
      location: string
    }>`SELECT location FROM effect_iceberg_catalogs WHERE name <> ${env.catalog}`
    const takesRoom =
      isKeptForCatalog(env, location) ||
      (yield* isNamespaceFolder(env, location)) ||
      others.some(
        (other) =>
          Locations.isWithin(other.location, location) ||
          (Locations.isWithin(location, other.location) && !Locations.isWithin(env.catalogRoot, other.location))
      )
    if (takesRoom) {
      return yield* new Forbidden({
        reason: `the location ${location} overlaps the folder of a namespace or of another catalog`
      })
    }
    yield* Reservations.check(env, identifier, location)
  })
