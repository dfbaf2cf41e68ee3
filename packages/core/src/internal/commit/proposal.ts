/** One attempt's commit to one table. */
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import { currentSchema, type TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { isDeepStrictEqual } from "node:util"
import type { TableCommit } from "../../CatalogBackend.js"
import { CommitConflict } from "../../CatalogError.js"
import type { CommitError } from "../../CommitError.js"
import { refresh, type Table } from "../../Table.js"
import type { Updates } from "./action.js"
import type { Draft } from "./draft.js"
import { newlyRequired } from "./newFiles.js"
import type { Workspace } from "./Workspace.js"

/** A transaction, as the commit loop sees it. */
export interface Pending<R> {
  readonly base: Table<R>
  readonly workspace: Workspace
  /** The actions, applied to a state of the same table. */
  applyTo(table: Table<R>): Effect.Effect<Draft<R>, CommitError, R>
}

export interface Proposal<R> extends TableCommit {
  readonly workspace: Workspace
  /** The state that the updates were built on. */
  readonly before: Table<R>
  readonly after: TableMetadata
  readonly snapshots: ReadonlyArray<Snapshot>
}

export const isStaged = <R>(table: Table<R>): boolean => table.metadataLocation === undefined

export const manifestListsOf = <R>(proposal: Proposal<R>): ReadonlyArray<string> =>
  proposal.snapshots.flatMap((snapshot) => snapshot.manifestList ?? [])

const requirementsFor = (base: TableMetadata, updates: Updates): ReadonlyArray<TableRequirement.TableRequirement> => {
  const requirements = [...TableRequirement.forUpdates(base, updates)]
  // The new files were checked against this schema.
  if (updates.some((update) => update.action === "add-snapshot")) {
    requirements.push({ type: "assert-current-schema-id", currentSchemaId: base.currentSchemaId })
  }
  // A rollback could move a ref onto a snapshot that is being removed, and a write could add a null to a column that
  // is being made required.
  const needsSameRefs = (update: Updates[number]): boolean =>
    update.action === "remove-snapshots" ||
    (update.action === "add-schema" && newlyRequired(currentSchema(base), update.schema.fields).length > 0)
  if (updates.some(needsSameRefs)) {
    for (const ref of new Set(["main", ...base.refs.keys()])) {
      requirements.push({ type: "assert-ref-snapshot-id", ref, snapshotId: base.refs.get(ref)?.snapshotId ?? null })
    }
  }
  return Arr.dedupeWith(requirements, (one, other) => isDeepStrictEqual(one, other))
}

/** An expiry beside us may delete the files of the state that we are reading. A later state has what we need. */
const conflictIfMoved = <R>(table: Table<R>, error: CommitError): Effect.Effect<never, CommitError, R> =>
  Effect.flatMap(refresh(table), (fresh) =>
    fresh.metadataLocation === table.metadataLocation
      ? Effect.fail(error)
      : Effect.fail(new CommitConflict({ reason: `The table changed while the commit was built: ${error.message}` }))
  )

/** Applies a transaction to a state of its table, and writes the manifests that this takes. */
export const propose = Effect.fnUntraced(function* <R>(
  pending: Pending<R>,
  before: Table<R>
): Effect.fn.Return<Proposal<R>, CommitError, R> {
  const { workspace } = pending
  const staged = isStaged(before)
  const { table, updates } = yield* pending
    .applyTo(before)
    .pipe(Effect.catchTag("FileNotFound", (error) => (staged ? Effect.fail(error) : conflictIfMoved(before, error))))
  const proposal: Proposal<R> = {
    identifier: before.identifier,
    requirements: staged ? [{ type: "assert-create" }] : requirementsFor(before.metadata, updates),
    updates: staged ? [...TableUpdate.forCreate(before.metadata), ...updates] : updates,
    workspace,
    before,
    after: table.metadata,
    snapshots: updates.flatMap((update) => (update.action === "add-snapshot" ? [update.snapshot] : []))
  }
  yield* workspace.flush(before, manifestListsOf(proposal))
  return proposal
})
