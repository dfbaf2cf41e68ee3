/** The files that only expired snapshots reach. */
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import { dataFolder, metadataFolder } from "@effect-iceberg/format/TableProperties"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import type { Table } from "../../Table.js"
import type { Report } from "./progress.js"
import { manifestsOf, placeOf, snapshotFiles, visitFiles } from "./reachable.js"

export const expiredSince = (before: TableMetadata, after: TableMetadata): ReadonlyArray<Snapshot> => {
  const retained = new Set(after.snapshots.map((snapshot) => snapshot.snapshotId))
  return before.snapshots.filter((snapshot) => !retained.has(snapshot.snapshotId))
}

/** A file elsewhere was imported, and may be someone else's. */
const isOwnedBy = (metadata: TableMetadata): ((location: string) => boolean) => {
  const folders = [metadata.location, dataFolder(metadata), metadataFolder(metadata)].map((one) => placeOf(`${one}/`))
  return (location) => !location.split("/").includes("..") && folders.some((one) => placeOf(location).startsWith(one))
}

/** `before` is the table that still has the expired snapshots. Everything retained must be readable, or this fails. */
export const expiredFiles = <R>(
  before: Table<R>,
  after: Table<R>,
  report: Report
): Effect.Effect<ReadonlyArray<string>, CatalogError, R> =>
  Effect.gen(function* () {
    const expired = expiredSince(before.metadata, after.metadata)
    if (expired.length === 0) return []
    const going = { table: before, report, skipMissing: true }
    const staying = { table: after, report }

    const retained = yield* manifestsOf(staying, after.metadata.snapshots)
    const manifests = [...(yield* manifestsOf(going, expired))].flatMap(([place, manifest]) =>
      retained.has(place) ? [] : [manifest]
    )

    const garbage = new Map<string, string>()
    const discard = (location: string): void => void garbage.set(placeOf(location), location)
    const keep = (location: string): void => void garbage.delete(placeOf(location))

    yield* visitFiles(going, manifests, discard)
    if (garbage.size > 0) yield* visitFiles(staying, retained.values(), keep)
    for (const manifest of manifests) discard(manifest.location)
    snapshotFiles(before.metadata).forEach(discard)
    snapshotFiles(after.metadata).forEach(keep)
    return [...garbage.values()].filter(isOwnedBy(after.metadata))
  })
