/** What tables and views do alike. */
import { AlreadyExists, type CatalogError, CommitConflict, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { FileNotFound } from "@effect-iceberg/core/StorageError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Location from "@effect-iceberg/storage/Location"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Drops from "../private/Drops.js"
import * as Confinement from "./confinement.js"
import * as Copies from "./copies.js"
import type { CatalogEnvironment } from "./environment.js"
import type { EntryType, Kind, Metadata, Stored } from "./kinds.js"
import * as Locations from "./locations.js"
import * as Names from "./names.js"
import * as Namespaces from "./namespaces.js"
import * as Places from "./places.js"
import * as Reservations from "./reservations.js"
import * as Rows from "./rows.js"
import { exclusively } from "./sql.js"

type Result<A> = Effect.Effect<A, CatalogError | SqlError>

export const list = (
  env: CatalogEnvironment,
  type: EntryType,
  namespace: Identifier.Namespace
): Result<ReadonlyArray<Identifier.Identifier>> =>
  Namespaces.find(env, namespace).pipe(
    Effect.flatMap((stored) => Rows.names(env, stored, type)),
    Effect.map((names) => names.map((name) => ({ namespace, name })))
  )

export const exists = (env: CatalogEnvironment, type: EntryType, identifier: Identifier.Identifier): Result<boolean> =>
  Effect.map(Rows.find(env, identifier), (row) => row?.type === type)

const whyOriginals = (env: CatalogEnvironment, { home, locationKey, metadataLocation }: Rows.Row): string | undefined =>
  env.homes.whyOriginals({ location: locationKey ?? metadataLocation, metadataLocation, home })

/** A file that is missing from a warehouse that was moved is not lost, and the error should say so. */
const explainMissing = (env: CatalogEnvironment, row: Rows.Row, error: FileNotFound): CatalogError => {
  const why = whyOriginals(env, row)
  return why === undefined ? error : new Forbidden({ reason: `cannot read ${row.metadataLocation}: ${why}` })
}

export const load = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  identifier: Identifier.Identifier
): Result<Rows.Entry<M>> =>
  Effect.flatMap(Rows.find(env, identifier), (row) => {
    if (row?.type !== kind.type) return Effect.fail(kind.missing(identifier))
    const read = Effect.zipRight(Places.checkUnlinked(env, identifier, row), Places.readMetadata(env, kind, row))
    return Effect.matchEffect(read, {
      onSuccess: (stored) =>
        Effect.flatMap(Places.verify(env, identifier, row, stored.metadata), (place) =>
          place === undefined
            ? load(env, kind, identifier)
            : Effect.succeed({ metadata: stored.metadata, metadataLocation: stored.metadataLocation, place })
        ),
      // Later commits or a purge may have deleted the file since the row was read.
      onFailure: (error) =>
        error._tag !== "FileNotFound"
          ? Effect.fail(error)
          : Effect.flatMap(Rows.find(env, identifier), (now) =>
              now?.metadataLocation === row.metadataLocation
                ? Effect.fail(explainMissing(env, row, error))
                : load(env, kind, identifier)
            )
    })
  })

/** Whether a new table or view can take this name. */
export const checkVacant = (env: CatalogEnvironment, identifier: Identifier.Identifier): Result<void> =>
  Effect.gen(function* () {
    yield* Names.check("name", identifier.name)
    yield* Namespaces.find(env, identifier.namespace)
    const row = yield* Rows.find(env, identifier)
    if (row !== undefined) {
      return yield* new AlreadyExists({
        kind: row.type === "VIEW" ? "View" : "Table",
        subject: Identifier.format(identifier)
      })
    }
  })

/** Where a server uses the database, a namespace's `location` property is not obeyed: its owner could point it anywhere. */
export const defaultLocation = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  uuid: string
): Result<string> =>
  Effect.gen(function* () {
    const chosen =
      env.confineLocations || (yield* Rows.isServed(env))
        ? undefined
        : (yield* Namespaces.properties(env, identifier.namespace)).location
    const folder = chosen || (yield* Confinement.namespaceFolder(env, identifier.namespace))
    return Location.join(Locations.absolute(folder), `${Locations.segment(identifier.name)}-${Locations.segment(uuid)}`)
  })

/** Reads a file that is to be registered. */
export const readForeign = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  given: string
): Result<Stored<M>> =>
  Effect.gen(function* () {
    const location = Locations.absolute(given)
    if (env.confineLocations) yield* Confinement.checkInside(env, env.catalogRoot, given)
    // Outside a catalog, a name such as `v1.metadata.json` is used again when a table is made again.
    env.metadataFiles.forget(location)
    const stored = yield* env.metadataFiles.read(kind, location, env.confineLocations ? [env.catalogRoot] : undefined)
    if (env.confineLocations && !Locations.isWithin(location, stored.metadata.location)) {
      return yield* new Forbidden({ reason: `the metadata file ${location} lies outside the location that it names` })
    }
    return stored
  })

export const rename = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  from: Identifier.Identifier,
  to: Identifier.Identifier
): Result<void> =>
  exclusively(
    env.sql,
    Effect.gen(function* () {
      const row = yield* Rows.find(env, from)
      if (row?.type !== kind.type) return yield* kind.missing(from)
      if (Identifier.key(from) === Identifier.key(to)) return
      yield* checkVacant(env, to)
      yield* Rows.rename(env, from, to)
      // Another program that shares the database would drop it without a note.
      yield* Reservations.leave(env, to, row.locationKey)
    })
  )

/** Forgets an entry and notes whose files it leaves. `false` if it is no longer as its row said. */
export const remove = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  row: Rows.Expected & Pick<Rows.Row, "locationKey">
): Result<boolean> =>
  // It fails inside the transaction, so that what runs alongside does not land.
  Rows.remove(env, identifier, row).pipe(
    Effect.filterOrFail((removed) => removed),
    Effect.tap(() => Reservations.leave(env, identifier, row.locationKey)),
    (removal) => exclusively(env.sql, removal),
    Effect.tap(() => env.metadataFiles.forget(row.metadataLocation)),
    Effect.catchTag("NoSuchElementException", () => Effect.succeed(false))
  )

/** Reads no file, so a damaged entry can always be dropped. */
export const drop = <M extends Metadata>(
  env: CatalogEnvironment,
  kind: Kind<M>,
  identifier: Identifier.Identifier
): Result<void> =>
  Effect.gen(function* () {
    const row = yield* Rows.find(env, identifier)
    if (row?.type !== kind.type) return yield* kind.missing(identifier)
    const expected = yield* FiberRef.get(Drops.expectedMetadata)
    if (expected !== undefined && expected !== row.metadataLocation) {
      return yield* new CommitConflict({ reason: `A commit to ${Identifier.format(identifier)} came first` })
    }
    if (!(yield* remove(env, identifier, row))) return yield* drop(env, kind, identifier)
    const isOwn = whyOriginals(env, row) === undefined
    if (row.isServed && row.entryId !== null && isOwn) yield* Copies.remove(env, row.entryId)
  })
