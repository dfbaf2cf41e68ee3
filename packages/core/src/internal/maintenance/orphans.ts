/** The files in a table's location that its metadata does not reach. */
import { metadataFolder } from "@effect-iceberg/format/TableProperties"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { unescape } from "node:querystring"
import type { CatalogError } from "../../CatalogError.js"
import type { FileInfo } from "../../FileIO.js"
import { refresh, type Table } from "../../Table.js"
import type { Report } from "./progress.js"
import { manifestsOf, placeOf, snapshotFiles, visitFiles } from "./reachable.js"

const nameOf = (location: string): string => unescape(location.slice(location.lastIndexOf("/") + 1))

/** Markers and checksums of other tools. A partition's folder is not hidden, whatever its field is called. */
const isHidden = (path: string): boolean => path.split("/").some((part) => /^[._]/.test(part) && !part.includes("="))

const list = <R>(table: Table<R>, report: Report): Effect.Effect<ReadonlyArray<FileInfo>, CatalogError, R> =>
  Effect.gen(function* () {
    const files: Array<FileInfo> = []
    yield* Stream.runForEachChunk(table.files.list(table.metadata.location), (chunk) => {
      for (const file of chunk) files.push(file)
      return report({ step: "list-files", done: files.length, total: undefined })
    })
    return files
  })

/** The folders of other tables that lie inside this one's, known by their metadata files. */
const nestedTables = (places: Iterable<string>, root: string, ownMetadata: string): ReadonlyArray<string> => {
  const folders = new Set<string>()
  for (const place of places) {
    const folder = /^(.*\/)metadata\/[^/]*\.metadata\.json(?:\.gz)?$/.exec(place)?.[1]
    if (folder !== undefined && folder !== root && `${folder}metadata/` !== ownMetadata) folders.add(folder)
  }
  return [...folders]
}

export const findOrphans = <R>(
  loaded: Table<R>,
  olderThanMs: number,
  report: Report
): Effect.Effect<ReadonlyArray<FileInfo>, CatalogError, R> =>
  Effect.gen(function* () {
    const listed = yield* list(loaded, report)
    // Loading after the listing shows every commit that a listed file may have been part of by then.
    const table = yield* refresh(loaded)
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

    const root = placeOf(`${loaded.metadata.location}/`)
    const others = nestedTables(places, root, placeOf(`${metadataFolder(metadata)}/`))
    return listed.filter(({ location, modifiedMs }) => {
      const place = placeOf(location)
      const isOurs = place.startsWith(root) && !others.some((folder) => place.startsWith(folder))
      const isNeeded = reached.has(place) || unlistedNames.has(nameOf(location)) || isHidden(place.slice(root.length))
      return isOurs && !isNeeded && modifiedMs <= olderThanMs
    })
  })
