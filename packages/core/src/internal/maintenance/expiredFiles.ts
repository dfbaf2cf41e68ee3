/** The files that only expired snapshots reach. */
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import type { Table } from "../../Table.js"
import type { Report } from "./progress.js"
import { manifestsOf, placeOf, snapshotFiles, visitFiles } from "./reachable.js"

export interface Difference<R> {
  /** The table that still has the expired snapshots. */
  readonly before: Table<R>
  readonly expired: ReadonlyArray<Snapshot>
  /** Everything that this table reaches must be readable, and stays. */
  readonly after: Table<R>
}

export const expiredFiles = <R>(
  { before, expired, after }: Difference<R>,
  report: Report
): Effect.Effect<ReadonlyArray<string>, CatalogError, R> =>
  Effect.gen(function* () {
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
    snapshotFiles(before.metadata, expired).forEach(discard)
    snapshotFiles(after.metadata).forEach(keep)
    return [...garbage.values()]
  })
