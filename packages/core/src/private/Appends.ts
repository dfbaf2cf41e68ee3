/** Tells whether a snapshot only adds rows, by its manifests. Its summary is its writer's word. */
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../CatalogError.js"
import { concurrency, listManifests, live, mayHaveLiveFiles, readEntries } from "../internal/manifests/read.js"
import type { Table } from "../Table.js"

/** A sequence number decides which deletes apply, so a file with another one is another file. */
const entryKey = ({ file, sequenceNumber }: ManifestEntry): string =>
  [file.content, sequenceNumber, file.recordCount, file.contentOffset, file.location].join(" ")

const manifestKey = (manifest: ManifestFile): string =>
  [manifest.content, manifest.sequenceNumber, manifest.specId, mayHaveLiveFiles(manifest), manifest.location].join(" ")

/** The live entries of the manifests that `others` lack. An append may merge manifests. */
const entriesOnlyIn = <R>(
  table: Table<R>,
  manifests: ReadonlyArray<ManifestFile>,
  others: ReadonlyArray<ManifestFile>
): Effect.Effect<ReadonlyMap<string, ManifestEntry>, CatalogError, R> => {
  const shared = new Set(others.map(manifestKey))
  return Effect.forEach(
    manifests.filter((manifest) => mayHaveLiveFiles(manifest) && !shared.has(manifestKey(manifest))),
    (manifest) => readEntries(table, manifest, { statuses: live, statistics: new Set() }),
    { concurrency }
  ).pipe(Effect.map((all) => new Map(all.flat().map((entry) => [entryKey(entry), entry]))))
}

/** Whether `snapshot` has every file of `parent`, and no delete file more. */
export const onlyAdds = <R>(
  table: Table<R>,
  parent: Snapshot | undefined,
  snapshot: Snapshot
): Effect.Effect<boolean, CatalogError, R> =>
  Effect.gen(function* () {
    const before = parent === undefined ? [] : yield* listManifests(table, parent)
    const after = yield* listManifests(table, snapshot)
    const gone = yield* entriesOnlyIn(table, before, after)
    const come = yield* entriesOnlyIn(table, after, before)
    return (
      [...gone.keys()].every((key) => come.has(key)) &&
      [...come].every(([key, { file }]) => file.content === "data" || gone.has(key))
    )
  })
