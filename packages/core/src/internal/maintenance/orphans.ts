/** Finds and deletes the files in a table's location that its metadata does not reach. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import { metadataFolder } from "@effect-iceberg/format/TableProperties"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CatalogError } from "../../CatalogError.js"
import type { FileInfo } from "../../FileIO.js"
import type { OrphanOptions, Orphans } from "../../Maintenance.js"
import { refresh, type Table } from "../../Table.js"
import { checkDeletable, isLeftoverOf } from "./ownFiles.js"
import { deleteReporting, type Report, silent } from "./progress.js"
import { manifestsOf, nameOf, onLatest, placeOf, snapshotFiles, visitFiles } from "./reachable.js"
import { checkStrayMetadata, isMetadataFile } from "./strayMetadata.js"

/** Markers and checksums of other tools. A partition's folder is not hidden, whatever its field is called. */
const isHidden = (path: string): boolean => path.split("/").some((part) => /^[._]/.test(part) && !part.includes("="))

/** The files in the table's location, and in these other folders. */
export const list = <R>(
  table: Table<R>,
  report: Report,
  others: ReadonlyArray<string> = []
): Effect.Effect<ReadonlyArray<FileInfo>, CatalogError, R> =>
  Effect.gen(function* () {
    const files: Array<FileInfo> = []
    const all = Stream.flatMap(Stream.make(table.metadata.location, ...others), (folder) => table.files.list(folder))
    yield* Stream.runForEachChunk(all, (chunk) => {
      for (const file of chunk) files.push(file)
      return report({ step: "list-files", done: files.length, total: undefined })
    })
    return files
  })

/** The folders of other tables that lie inside this one's, known by their metadata files. */
const nestedTables = (places: Iterable<string>, root: string, ownMetadata: string): ReadonlyArray<string> => {
  const folders = new Set<string>()
  for (const place of places) {
    const folder = isMetadataFile(place) ? /^(.*\/)metadata\/[^/]*$/.exec(place)?.[1] : undefined
    if (folder !== undefined && folder !== root && `${folder}metadata/` !== ownMetadata) folders.add(folder)
  }
  return [...folders]
}

const rootOf = <R>({ metadata }: Table<R>): string => placeOf(`${metadata.location}/`)

/** The listed files that the table does not need, of any age. */
const unreachedBy = <R>(
  table: Table<R>,
  listed: ReadonlyArray<FileInfo>,
  report: Report
): Effect.Effect<ReadonlyArray<FileInfo>, CatalogError, R> =>
  Effect.gen(function* () {
    const { metadata, metadataLocation = "" } = table
    const places = new Set(listed.map((file) => placeOf(file.location)))
    const reached = new Set<string>()
    // A link, an alias or an escape can spell a place in a way that we cannot see through. Its name still tells.
    const unlistedNames = new Set(["version-hint.text"])
    const reach = (location: string): void => {
      const place = placeOf(location)
      if (places.has(place)) reached.add(place)
      else unlistedNames.add(nameOf(location))
    }

    const walk = { table, report }
    const manifests = yield* manifestsOf(walk, metadata.snapshots)
    yield* visitFiles(walk, manifests.values(), reach)
    for (const manifest of manifests.values()) reach(manifest.location)
    for (const entry of metadata.metadataLog) reach(entry.metadataFile)
    for (const location of [metadataLocation, ...snapshotFiles(metadata)]) reach(location)

    const root = rootOf(table)
    const others = nestedTables(places, root, placeOf(`${metadataFolder(metadata)}/`))
    return listed.filter(({ location }) => {
      const place = placeOf(location)
      const path = place.startsWith(root) ? place.slice(root.length) : nameOf(location)
      const isNeeded = reached.has(place) || unlistedNames.has(nameOf(location)) || isHidden(path)
      return !isNeeded && !others.some((folder) => place.startsWith(folder))
    })
  })

/** The time after which a file is too young to be an orphan. */
export const cutoffOf = ({ minAge = "3 days", allowRecent }: OrphanOptions): Effect.Effect<number, Invalid> =>
  Duration.lessThan(minAge, "1 day") && !allowRecent
    ? new Invalid({
        reason:
          "A minimum age under 1 day could delete the files of a running write. Accept that with allowRecent, or FORCE in SQL"
      })
    : Effect.map(Clock.currentTimeMillis, (nowMs) => nowMs - Duration.toMillis(minAge))

interface Search {
  readonly olderThanMs: number
  readonly force: boolean | undefined
  readonly onProgress: Report
}

/** The listed files that the table does not need, of any age: its own, and those that may be someone else's. */
export const unreachedOf = <R>(
  table: Table<R>,
  listed: ReadonlyArray<FileInfo>,
  { olderThanMs, force, onProgress }: Search
): Effect.Effect<Record<"own" | "spared", ReadonlyArray<FileInfo>>, CatalogError, R> =>
  // Loading after the listing shows every commit that a listed file may have been part of by then.
  Effect.flatMap(refresh(table), (fresh) =>
    onLatest(fresh, (latest) =>
      Effect.gen(function* () {
        const root = rootOf(latest)
        const [outside, unreached] = Arr.partition(yield* unreachedBy(latest, listed, onProgress), (file) =>
          placeOf(file.location).startsWith(root)
        )
        const strays = unreached.filter((file) => isMetadataFile(file.location))
        yield* checkStrayMetadata(latest, strays, olderThanMs)
        const isLeftover = isLeftoverOf(latest.metadata, force)
        const [spared, own] = Arr.partition(unreached, (file) => isLeftover(file.location))
        return { own, spared: [...spared, ...outside] }
      })
    )
  )

const remove = <R>(
  table: Table<R>,
  options: OrphanOptions,
  isWorthSearching: (listed: ReadonlyArray<FileInfo>, olderThanMs: number) => boolean
): Effect.Effect<Orphans, CatalogError, R> =>
  Effect.gen(function* () {
    const { dryRun, force, onProgress = silent } = options
    const olderThanMs = yield* cutoffOf(options)
    const loaded = yield* refresh(table)
    yield* checkDeletable(loaded, "remove orphan files of", force)
    const listed = yield* list(loaded, onProgress)
    if (!isWorthSearching(listed, olderThanMs)) return { orphans: [], bytes: 0 }

    const { own } = yield* unreachedOf(loaded, listed, { olderThanMs, force, onProgress })
    const orphans = own.filter((file) => file.modifiedMs <= olderThanMs)
    const locations = orphans.map((file) => file.location)
    if (!dryRun) yield* deleteReporting(loaded, locations, onProgress)
    return { orphans, bytes: orphans.reduce((sum, file) => sum + file.size, 0) }
  }).pipe(Effect.withSpan("iceberg.remove-orphan-files", { captureStackTrace: false }))

export const removeOrphanFiles = <R>(
  table: Table<R>,
  options: OrphanOptions
): Effect.Effect<Orphans, CatalogError, R> => remove(table, options, () => true)

/** The same, but it reads no manifest while every file is young. */
export const removeOldOrphans = <R>(table: Table<R>, options: OrphanOptions): Effect.Effect<Orphans, CatalogError, R> =>
  remove(table, options, (listed, olderThanMs) => listed.some((file) => file.modifiedMs <= olderThanMs))
