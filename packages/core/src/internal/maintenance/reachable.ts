/** Walks from snapshots to every file that they need. */
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import { unescape } from "node:querystring"
import type { CatalogError } from "../../CatalogError.js"
import { refresh, type Table } from "../../Table.js"
import { listManifests, live, readEntries } from "../manifests/read.js"
import { forEachReporting, type Report } from "./progress.js"

/**
 * A key that all spellings of one place share, such as `/x`, `file:/x` and `file:///x`, or `s3:` and `s3a:`.
 * It may also join places that differ, which only ever keeps a file.
 */
export const placeOf = (location: string): string =>
  `/${location.replace(/^file:\/\/localhost\/|^[a-z][a-z0-9+.-]+:/i, "")}`.replace(/\/(?:\.?\/)+/g, "/")

export const nameOf = (location: string): string => unescape(location.slice(location.lastIndexOf("/") + 1))

/** An expiry beside us may delete what this state of the table reaches. Then the work starts over on a later state. */
export const onLatest = <A, R>(
  table: Table<R>,
  work: (table: Table<R>) => Effect.Effect<A, CatalogError, R>
): Effect.Effect<A, CatalogError, R> =>
  Effect.catchTag(work(table), "FileNotFound", (error) =>
    Effect.flatMap(refresh(table), (fresh) =>
      hasExpiredSince(table.metadata, fresh.metadata) ? onLatest(fresh, work) : Effect.fail(error)
    )
  )

const hasExpiredSince = (before: TableMetadata, after: TableMetadata): boolean => {
  const retained = new Set(after.snapshots.map((snapshot) => snapshot.snapshotId))
  return before.snapshots.some((snapshot) => !retained.has(snapshot.snapshotId))
}

export interface Walk<R> {
  readonly table: Table<R>
  readonly report: Report
  /** An expiry that ran beside ours, or was cut short, may have deleted files that are on their way out. */
  readonly skipMissing?: boolean | undefined
}

const orMissing = <R>(
  { skipMissing }: Walk<R>,
  read: Effect.Effect<void, CatalogError, R>
): Effect.Effect<void, CatalogError, R> =>
  skipMissing ? Effect.catchTag(read, "FileNotFound", () => Effect.void) : read

/** The distinct manifests of these snapshots, by place. */
export const manifestsOf = <R>(
  walk: Walk<R>,
  snapshots: ReadonlyArray<Snapshot>
): Effect.Effect<ReadonlyMap<string, ManifestFile>, CatalogError, R> =>
  Effect.gen(function* () {
    const byLocation = new Map<string, ManifestFile>()
    const collect = (rows: ReadonlyArray<ManifestFile>): void =>
      rows.forEach((row) => byLocation.set(row.location, row))
    yield* forEachReporting(snapshots, "read-manifest-lists", walk.report, (snapshot) =>
      orMissing(walk, Effect.map(listManifests(walk.table, snapshot), collect))
    )
    return new Map(Array.from(byLocation, ([location, manifest]) => [placeOf(location), manifest]))
  })

/** Calls `visit` with the location of each data and delete file that these manifests hold. */
export const visitFiles = <R>(
  walk: Walk<R>,
  manifests: Iterable<ManifestFile>,
  visit: (location: string) => void
): Effect.Effect<void, CatalogError, R> =>
  forEachReporting([...manifests], "read-manifests", walk.report, (manifest) =>
    orMissing(
      walk,
      Effect.map(readEntries(walk.table, manifest, { statuses: live, statistics: new Set() }), (entries) =>
        entries.forEach((entry) => visit(entry.file.location))
      )
    )
  )

/** The manifest lists and the files of statistics. */
export const snapshotFiles = (metadata: TableMetadata, snapshots = metadata.snapshots): ReadonlyArray<string> => [
  ...snapshots.flatMap((snapshot) => snapshot.manifestList ?? []),
  ...[...metadata.statistics, ...metadata.partitionStatistics].map((file) => file.statisticsPath)
]
