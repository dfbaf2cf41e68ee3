/** Drops a table and deletes its files: only inside its location, and never among another table's. */
import type { ForceOptions } from "@effect-iceberg/core/CatalogBackend"
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Files } from "@effect-iceberg/core/FileIO"
import * as InPlace from "@effect-iceberg/core/private/InPlace"
import * as Removals from "@effect-iceberg/core/private/Removals"
import { FileNotFound } from "@effect-iceberg/core/StorageError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import type { SqlError } from "@effect/sql/SqlError"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Confinement from "./confinement.js"
import * as Copies from "./copies.js"
import * as Entries from "./entries.js"
import type { CatalogEnvironment } from "./environment.js"
import * as Kinds from "./kinds.js"
import * as Locations from "./locations.js"
import * as Ownership from "./ownership.js"
import * as Places from "./places.js"
import * as Reservations from "./reservations.js"
import type * as Rows from "./rows.js"

type Table = TableMetadata.TableMetadata

/** A damaged table can be purged too. What its lost files named stays behind. */
const unlessLost = <A, E extends CatalogError | SqlError>(
  effect: Effect.Effect<A, E>
): Effect.Effect<A | undefined, E> =>
  Effect.catchAll(effect, (error) =>
    ["FileNotFound", "Malformed", "Unsupported"].includes(error._tag) ? Effect.succeed(undefined) : Effect.fail(error)
  )

/** Tables that share their data files with others say so with this property. */
const ownsData = (table: Table): boolean => TableProperties.allows(table.properties, "gc.enabled")

/** A folder that is named after the table holds nothing else. One that a user chose may hold anything. */
const ownsFolder = (table: Table): boolean =>
  table.tableUuid !== undefined && table.location.endsWith(table.tableUuid) && ownsData(table)

/** A file behind a link is not the table's, so it counts as lost. */
const readInside = (files: Files<never>, location: string): Effect.Effect<Uint8Array, CatalogError> =>
  files.locate(location).pipe(
    Effect.mapError(() => new FileNotFound({ location })),
    Effect.zipRight(files.read(location))
  )

type Listed = Pick<ManifestList.ManifestFile, "location" | "content">

const manifestsIn = (files: Files<never>, list: string): Effect.Effect<ReadonlyArray<Listed>, CatalogError> =>
  readInside(files, list).pipe(
    Effect.flatMap((bytes) => ManifestList.decode(bytes, list)),
    unlessLost,
    Effect.map((manifests = []) => manifests)
  )

/** Only the paths matter here, so the entries inherit nothing and their partitions are not decoded. */
const filesIn = (
  files: Files<never>,
  table: Table,
  { location, content }: Listed
): Effect.Effect<ReadonlyArray<string>, CatalogError> =>
  readInside(files, location).pipe(
    Effect.flatMap((bytes) => {
      const inherited = { specId: 0, sequenceNumber: 0n, minSequenceNumber: 0n, addedSnapshotId: 0n }
      return Manifest.decode(bytes, {
        manifest: { ...inherited, location, content, length: bytes.length },
        spec: { specId: 0, fields: [] },
        schema: TableMetadata.currentSchema(table)
      })
    }),
    unlessLost,
    Effect.map((entries = []) => entries.map((entry) => entry.file.location))
  )

/** The files that the metadata leads to, each after those that it names. Nothing outside the location is read. */
const reachableFiles = (
  files: Files<never>,
  table: Table,
  isInside: (location: string) => boolean
): Stream.Stream<string, CatalogError> =>
  Effect.gen(function* () {
    const lists = table.snapshots.flatMap((snapshot) => snapshot.manifestList ?? []).filter(isInside)
    const unlisted = table.snapshots.flatMap((snapshot) => snapshot.manifests ?? [])
    const named = new Map<string, Listed>(unlisted.map((location) => [location, { location, content: "data" }]))
    for (const list of lists)
      for (const manifest of yield* manifestsIn(files, list)) named.set(manifest.location, manifest)
    const manifests = Array.from(named.values()).filter((manifest) => isInside(manifest.location))

    const data = Stream.fromIterable(ownsData(table) ? manifests : []).pipe(
      Stream.mapConcatEffect((manifest) => filesIn(files, table, manifest))
    )
    const statistics = [...table.statistics, ...table.partitionStatistics].map((file) => file.statisticsPath)
    const history = table.metadataLog.map((entry) => entry.metadataFile)
    return Stream.concat(data, Stream.fromIterable([...named.keys(), ...lists, ...statistics, ...history]))
  }).pipe(Stream.unwrap)

const checkPurgeable = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  entry: Rows.Entry<Table>,
  { force }: ForceOptions
): Effect.Effect<void, CatalogError | SqlError> =>
  Effect.gen(function* () {
    const name = Identifier.format(identifier)
    const copied = Ownership.whyReadOnly(env, entry)
    if (copied !== undefined) return yield* new Forbidden({ reason: `cannot purge ${name}: ${copied}` })
    if (env.confineLocations) yield* Confinement.checkInside(env, env.catalogRoot, entry.metadata.location)

    // The word of a caller who is not trusted proves nothing.
    if (force && !env.confineLocations) return
    const hasTwin = (yield* Places.neighbours(env, identifier, entry.place.key)).includes(entry.place.key)
    const why = Ownership.whyForeign(env, entry) ?? (hasTwin ? Ownership.sharedReason : undefined)
    if (why === undefined) return
    const remedy = `Drop it without a purge${env.confineLocations ? "" : ", or if they are yours, say so with FORCE"}`
    return yield* new Forbidden({
      reason: `cannot purge ${name}, whose files this catalog does not own: ${why}. ${remedy}`
    })
  })

const deleteFiles = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  { metadata: table, metadataLocation, place }: Rows.Entry<Table>
): Effect.Effect<void, CatalogError | SqlError> =>
  Effect.gen(function* () {
    const files = env.filesIn([Locations.absolute(table.location)])
    const neighbours = yield* Places.neighbours(env, identifier, place.key)
    const inner = neighbours.filter((other) => other.length > place.key.length)
    const isInside = (location: string): boolean =>
      Locations.isWithin(location, table.location) && !inner.some((other) => Locations.isWithin(location, other))
    const isInPlace = InPlace.holds(table.properties)

    const empties = ownsFolder(table) && !neighbours.includes(place.key)
    const candidates = empties
      ? Stream.map(files.list(table.location), (file) => file.location)
      : Stream.concat(reachableFiles(files, table, isInside), Stream.make(metadataLocation))

    // A file behind a link is refused, and the rest of its batch with it.
    const remove = (batch: ReadonlyArray<string>): Effect.Effect<void, CatalogError> =>
      Effect.flatMap(
        Effect.filter(batch, (location) => Effect.isSuccess(files.locate(location))),
        (own) => Effect.ensuring(files.delete(own), Removals.announce(own))
      )
    yield* candidates.pipe(
      Stream.filter((location) => isInside(location) && !isInPlace(location)),
      Stream.grouped(1000),
      Stream.runForEach((batch) => remove(Chunk.toReadonlyArray(batch)))
    )

    if (InPlace.folders(table.properties).length > 0) {
      yield* Effect.logInfo(`The files that were added to ${Identifier.format(identifier)} in place stay`)
    } else if (empties) {
      yield* Reservations.release(env, place.key)
    }
  })

export const purge = (
  env: CatalogEnvironment,
  identifier: Identifier.Identifier,
  options: ForceOptions = {}
): Effect.Effect<void, CatalogError | SqlError> =>
  Effect.gen(function* () {
    yield* Places.catchUp(env)
    const entry = yield* unlessLost(Entries.load(env, Kinds.table, identifier))
    if (entry === undefined) return yield* Entries.drop(env, Kinds.table, identifier)
    yield* checkPurgeable(env, identifier, entry, options)

    const { entryId, key } = entry.place
    const removed = yield* Entries.remove(env, identifier, {
      metadataLocation: entry.metadataLocation,
      entryId,
      locationKey: key
    })
    // A commit has landed since the load.
    if (!removed) return yield* purge(env, identifier, options)
    if (entry.place.isServed) yield* Copies.remove(env, entryId)
    yield* deleteFiles(env, identifier, entry)
  })
