/** The metadata tables that need no file: `$snapshots`, `$history` and `$refs`. */
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Stream from "effect/Stream"
import { type Definition, instant, long } from "./definition.js"

export const snapshots: Definition = {
  columns: () => ({
    committed_at: Type.required(Type.timestamptz),
    snapshot_id: Type.required(Type.long),
    parent_id: Type.long,
    operation: Type.string,
    manifest_list: Type.string,
    summary: Type.map(Type.string, Type.required(Type.string))
  }),
  rows: ({ metadata, restrictions }) =>
    Stream.fromIterable(
      metadata.snapshots.map((snapshot) => ({
        committed_at: instant(snapshot.timestampMs),
        snapshot_id: snapshot.snapshotId,
        parent_id: snapshot.parentSnapshotId ?? null,
        operation: snapshot.summary["operation"] ?? null,
        manifest_list: snapshot.manifestList ?? null,
        // Any writer may put counts or partition values under any key.
        summary: new Map(Object.entries(restrictions ? {} : snapshot.summary).filter(([key]) => key !== "operation"))
      }))
    )
}

export const history: Definition = {
  columns: () => ({
    made_current_at: Type.required(Type.timestamptz),
    snapshot_id: Type.required(Type.long),
    parent_id: Type.long,
    is_current_ancestor: Type.required(Type.boolean)
  }),
  rows: ({ metadata }) => {
    const ancestors = TableMetadata.ancestors(metadata, TableMetadata.currentSnapshot(metadata)?.snapshotId)
    const ancestorIds = new Set(Array.from(ancestors, (snapshot) => snapshot.snapshotId))
    return Stream.fromIterable(
      metadata.snapshotLog.map(({ snapshotId, timestampMs }) => ({
        made_current_at: instant(timestampMs),
        snapshot_id: snapshotId,
        parent_id: TableMetadata.snapshotById(metadata, snapshotId)?.parentSnapshotId ?? null,
        is_current_ancestor: ancestorIds.has(snapshotId)
      }))
    )
  }
}

const MAX_LONG = 2n ** 63n - 1n

/** Java writes the largest long to mean for ever, and as a `number` that rounds up to one more. */
const age = (ms: number | undefined): bigint | null => (ms !== undefined && ms >= MAX_LONG ? MAX_LONG : long(ms))

export const refs: Definition = {
  columns: () => ({
    name: Type.required(Type.string),
    type: Type.required(Type.string),
    snapshot_id: Type.required(Type.long),
    max_reference_age_in_ms: Type.long,
    min_snapshots_to_keep: Type.int,
    max_snapshot_age_in_ms: Type.long
  }),
  rows: ({ metadata }) =>
    Stream.fromIterable(
      Array.from(metadata.refs, ([name, ref]) => ({
        name,
        type: ref.type.toUpperCase(),
        snapshot_id: ref.snapshotId,
        max_reference_age_in_ms: age(ref.maxRefAgeMs),
        min_snapshots_to_keep: ref.minSnapshotsToKeep ?? null,
        max_snapshot_age_in_ms: age(ref.maxSnapshotAgeMs)
      }))
    )
}
