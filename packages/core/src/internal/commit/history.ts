/** What others committed to a branch since an action read it. */
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import type { ValidationConflict } from "../../CommitError.js"
import type { Table } from "../../Table.js"
import type { Pruner } from "../manifests/pruner.js"
import { concurrency, listManifests, readEntries } from "../manifests/read.js"
import type { Origin } from "./action.js"
import { conflict, headOf, type Basis } from "./snapshot.js"
import type { Workspace } from "./Workspace.js"

/** The newest snapshot of a branch that is not the transaction's own. */
export const latestOfOthers = (
  workspace: Workspace,
  metadata: TableMetadata.TableMetadata,
  branch: string | undefined
): bigint | undefined => {
  let id = headOf(metadata, branch)?.snapshotId
  while (id !== undefined && workspace.snapshotIds.has(id))
    id = TableMetadata.snapshotById(metadata, id)?.parentSnapshotId
  return id
}

/**
 * The snapshots of others, newest first. The transaction's own are rebuilt on top of those, so they do not count as
 * the start. The start itself may have expired, but nothing since.
 */
export const concurrentSnapshots = <R>(
  { start, workspace }: Origin<R>,
  { table, parent }: Basis<R>,
  branch: string | undefined
): Effect.Effect<ReadonlyArray<Snapshot>, ValidationConflict> => {
  const isOwn = (id: bigint): boolean => workspace.snapshotIds.has(id)
  const startId = latestOfOthers(workspace, start.metadata, branch)

  const snapshots: Array<Snapshot> = []
  let reached = parent?.snapshotId
  for (const snapshot of TableMetadata.ancestors(table.metadata, reached)) {
    if (reached === startId) break
    if (!isOwn(snapshot.snapshotId)) snapshots.push(snapshot)
    reached = snapshot.parentSnapshotId
  }
  if (reached === startId) return Effect.succeed(snapshots)

  const read = startId === undefined ? "the empty table" : `snapshot ${startId}`
  return conflict(table, `it read ${read}, and since then the branch was rolled back or its history expired`)
}

/** The files that a snapshot added. One that only rewrites files adds no row and deletes none, and gives nothing. */
export const addedBy = <R>(
  table: Table<R>,
  snapshot: Snapshot,
  content: "data" | "deletes",
  pruner?: Pruner
): Effect.Effect<ReadonlyArray<ManifestEntry>, CatalogError, R> =>
  Effect.gen(function* () {
    const { snapshotId, summary } = snapshot
    if (summary["operation"] === "replace" || (summary["operation"] === "append" && content === "deletes")) return []

    const manifests = (yield* listManifests(table, snapshot)).filter(
      (manifest) =>
        manifest.content === content &&
        manifest.addedSnapshotId === snapshotId &&
        manifest.addedFilesCount !== 0 &&
        (pruner?.mayMatch(manifest) ?? true)
    )
    const entries = yield* Effect.forEach(
      manifests,
      (manifest) => readEntries(table, manifest, { ...pruner?.filtersFor(manifest), statuses: ["added"] }),
      { concurrency }
    )
    return entries.flat().filter((entry) => entry.snapshotId === snapshotId)
  })
