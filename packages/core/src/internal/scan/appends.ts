/** The manifests that an incremental scan reads. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CatalogError } from "../../CatalogError.js"
import type { Table } from "../../Table.js"
import { concurrency, listManifests } from "../manifests/read.js"

/** The snapshots after `after` up to `last`, oldest first. `after` itself may have expired, but none since. */
export const snapshotsAfter = (
  metadata: TableMetadata.TableMetadata,
  after: bigint,
  last: Snapshot | undefined
): Either.Either<Array<Snapshot>, Invalid> => {
  if (last?.snapshotId === after) return Either.right([])

  const snapshots: Array<Snapshot> = []
  for (const snapshot of TableMetadata.ancestors(metadata, last?.snapshotId)) {
    snapshots.push(snapshot)
    if (snapshot.parentSnapshotId === after) return Either.right(snapshots.reverse())
  }
  const reason = `Snapshot ${after} is not an ancestor of the scanned snapshot, or snapshots between them have expired`
  return Either.left(new Invalid({ reason }))
}

/** An update or an upsert inserts rows too, which a reader of appends alone would never see. */
export const refuseOverwrites = (
  metadata: TableMetadata.TableMetadata,
  after: bigint,
  last: Snapshot | undefined
): Invalid | undefined => {
  const skipped = Either.getOrElse(snapshotsAfter(metadata, after, last), () => []).find(({ summary }) => {
    if (["append", "replace", "delete"].includes(summary["operation"] ?? "")) return false
    // Writers leave out a count that is zero, but one that gives no counts at all may have added files.
    return Number(summary["added-data-files"] ?? ("total-data-files" in summary ? 0 : 1)) !== 0
  })
  return (
    skipped &&
    new Invalid({
      reason: `Snapshot ${skipped.snapshotId} is an overwrite, whose rows appendedAfter would leave out. Read the changelog (Changes.stream, or table_changes in SQL), or set skipOverwrites`
    })
  )
}

/** Each comes from its own snapshot's list, since a later commit may have merged it into another. */
export const appendedManifests = <R>(
  table: Table<R>,
  after: bigint,
  last: Snapshot | undefined
): Effect.Effect<ReadonlyArray<ManifestFile>, CatalogError, R> =>
  Effect.gen(function* () {
    const snapshots = yield* snapshotsAfter(table.metadata, after, last)
    const lists = yield* Effect.forEach(
      snapshots.filter((snapshot) => snapshot.summary["operation"] === "append"),
      (snapshot) =>
        Effect.map(listManifests(table, snapshot), (manifests) =>
          manifests.filter(
            (manifest) => manifest.content === "data" && manifest.addedSnapshotId === snapshot.snapshotId
          )
        ),
      { concurrency }
    )
    return lists.flat()
  })
