/** The changes that a transaction can make. An action is a plain value: nothing happens until it is added to one. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { Expression } from "@effect-iceberg/format/Expression"
import type * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { SchemaChange } from "@effect-iceberg/format/SchemaChange"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type * as SortOrder from "@effect-iceberg/format/SortOrder"
import type { Definition } from "@effect-iceberg/format/TableMetadata"
import * as Append from "./internal/actions/append.js"
import * as ChangeRows from "./internal/actions/changeRows.js"
import * as Expire from "./internal/actions/expireSnapshots.js"
import * as Layout from "./internal/actions/layout.js"
import * as Refs from "./internal/actions/refs.js"
import * as ReplaceTable from "./internal/actions/replaceTable.js"
import * as RewriteFiles from "./internal/actions/rewriteFiles.js"
import * as RewriteManifests from "./internal/actions/rewriteManifests.js"
import * as Settings from "./internal/actions/settings.js"
import type { ActionTypeId } from "./internal/commit/action.js"

/** One change to one table. A commit applies it to the table's latest state, again for each attempt. */
export interface Action {
  readonly [ActionTypeId]: typeof ActionTypeId
  /** The function that made it, such as `append`. */
  readonly name: string
}

/** Where a new snapshot goes, and what it says of itself. */
export interface SnapshotOptions {
  /** `main` by default. A branch that does not exist starts from `main`. */
  readonly branch?: string | undefined
  /** Properties for the snapshot's summary. With these, even a change of no files makes a snapshot. */
  readonly summary?: Readonly<Record<string, string>> | undefined
}

/**
 * Adds data files. It conflicts with no other change of rows. A file that was not written for the table is added in
 * place: the table reads it, and never deletes it.
 */
export const append: (files: ReadonlyArray<DataFile>, options?: SnapshotOptions) => Action = Append.append

/** The files of a delete, an update, a merge or an overwrite: copy-on-write, merge-on-read or both. */
export interface RowChange extends SnapshotOptions {
  /** Picks the `write.<operation>.isolation-level` property. */
  readonly operation: "delete" | "update" | "merge" | "overwrite"
  /** Covers every row that the change read or would have read. */
  readonly readFilter: Expression
  /** New data files, delete files and deletion vectors. */
  readonly added: ReadonlyArray<DataFile>
  /** Data files that were rewritten or wholly deleted, and deletes that a new vector absorbed, as a scan gave them. */
  readonly removed: ReadonlyArray<DataFile>
  /** The data files that added position deletes point into. Those that a delete file names itself may be left out. */
  readonly referencedDataFiles?: ReadonlyArray<string> | undefined
}

/**
 * A change that was computed from what `transaction.current` held when the action was added. It fails with
 * `ValidationConflict` if what others commit meanwhile contradicts it.
 */
export const changeRows: (change: RowChange) => Action = ChangeRows.changeRows

/** The same rows in other files. */
export interface FileRewrite extends SnapshotOptions {
  /** Files that hold the live rows of `removed`, with its deletes applied. */
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
}

/** Compaction. Delete files that no longer apply to anything are dropped. */
export const rewriteFiles: (rewrite: FileRewrite) => Action = RewriteFiles.rewriteFiles

/**
 * Regroups the manifests by partition, into files of `commit.manifest.target-size-bytes`. What they still tell of
 * removed files and dropped columns is left out.
 */
export const rewriteManifests: (options?: SnapshotOptions) => Action = (options) =>
  RewriteManifests.rewriteManifests(options)

/** Adds, drops, renames, widens and moves columns, and keeps the table's name mapping current. */
export const updateSchema: (changes: ReadonlyArray<SchemaChange>) => Action = Layout.updateSchema

/** Changes how new files are partitioned. Older files keep their spec. */
export const updateSpec: (changes: ReadonlyArray<PartitionSpec.Change>) => Action = Layout.updateSpec

/** Sets the order that new files are written in. No terms means unsorted. */
export const setSortOrder: (terms: ReadonlyArray<SortOrder.Term>) => Action = Layout.setSortOrder

/**
 * Empties `main` and gives the table a new schema, spec and sort order. Its history, its other refs and the properties
 * that are not given stay. A column keeps its id where its name is the same, and its type the same or wider.
 */
export const replaceTable: (definition: Definition) => Action = ReplaceTable.replaceTable

/** Sets table properties. `format-version` upgrades the table. */
export const setProperties: (properties: Readonly<Record<string, string>>) => Action = Settings.setProperties

/** Removes table properties. A key that is not there is no error. */
export const removeProperties: (keys: ReadonlyArray<string>) => Action = Settings.removeProperties

/** Raises the table's format version. There is no way back. */
export const upgradeFormat: (version: number) => Action = Settings.upgradeFormat

/** Where a new tag points, and how long it lives. */
export interface TagOptions {
  /** The head of `main` at the time of the commit, by default. */
  readonly at?: Selector | undefined
  /** Moves a ref that exists already. It keeps the limits that are not given. */
  readonly replace?: boolean | undefined
  /** Expiry removes the ref once its snapshot is this old. */
  readonly maxRefAgeMs?: number | undefined
}

/** Where a new branch starts, and how much of its history expiry keeps. */
export interface BranchOptions extends TagOptions {
  readonly minSnapshotsToKeep?: number | undefined
  readonly maxSnapshotAgeMs?: number | undefined
}

/** Starts a branch. On a table with no snapshot, it starts with an empty one. */
export const createBranch: (name: string, options?: BranchOptions) => Action = Refs.createBranch

/** Names a snapshot, which then does not expire. */
export const createTag: (name: string, options?: TagOptions) => Action = Refs.createTag

/** Removes a branch or a tag. Its snapshots stay until they expire. */
export const removeRef: (
  name: string,
  options?: { readonly type?: "branch" | "tag" | undefined; readonly ifExists?: boolean | undefined }
) => Action = Refs.removeRef

/** Moves a branch to the branch or tag `to`, which must descend from it. */
export const fastForward: (branch: string, to: string) => Action = Refs.fastForward

/** Moves a branch, `main` by default, back to one of its ancestors. */
export const rollback: (to: Selector, options?: { readonly branch?: string | undefined }) => Action = Refs.rollback

/** Which snapshots expire. The limits of a branch itself come before these. */
export interface Retention {
  /** In milliseconds since the epoch. By default it follows `history.expire.max-snapshot-age-ms`. */
  readonly olderThanMs?: number | undefined
  /** How many snapshots each branch keeps however old. By default it is `history.expire.min-snapshots-to-keep`. */
  readonly retainLast?: number | undefined
  /** These expire whatever their age. Given alone, no other does. */
  readonly snapshotIds?: ReadonlyArray<bigint> | undefined
}

/** Removes old snapshots and refs from the metadata. `Maintenance.expireSnapshots` also deletes their files. */
export const expireSnapshots: (retention?: Retention) => Action = Expire.expireSnapshots
