/** Frees the storage that a table no longer needs. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Action from "./Action.js"
import type { CatalogError } from "./CatalogError.js"
import type { CommitError } from "./CommitError.js"
import type { FileInfo } from "./FileIO.js"
import * as Expiry from "./internal/maintenance/expiry.js"
import * as OrphanRemoval from "./internal/maintenance/orphans.js"
import type * as Reporting from "./internal/maintenance/progress.js"
import type { Table } from "./Table.js"

/** How far a step is. A step may come more than once, and a listing has no total. */
export interface Progress extends Reporting.Progress {}

/** What every kind of maintenance takes. */
export interface Options {
  /** Reports what would go, and changes nothing. */
  readonly dryRun?: boolean | undefined
  /** Says that the caller owns the files that the catalog does not: those of a registered table, or added in place. */
  readonly force?: boolean | undefined
  readonly onProgress?: ((progress: Progress) => Effect.Effect<void>) | undefined
}

/** What an expiry removed. */
export interface Expired<R> {
  readonly table: Table<R>
  readonly expiredSnapshots: ReadonlyArray<bigint>
  readonly deletedFiles: ReadonlyArray<string>
  /** Files that the table no longer needs and does not own: they were added in place, or lie outside its folders. */
  readonly sparedFiles: ReadonlyArray<string>
}

/**
 * Expires snapshots and refs, then deletes the table's own files that no remaining snapshot reaches. If it stops after
 * the commit, `removeOrphanFiles` finds the rest. A table that its catalog does not own is refused.
 */
export const expireSnapshots = <R>(
  table: Table<R>,
  options: Action.Retention & Options = {}
): Effect.Effect<Expired<R>, CommitError, R> => Expiry.expireSnapshots(table, options)

/** Which files count as orphans. */
export interface OrphanOptions extends Options {
  /** Younger files may belong to a write that has not committed yet. The default is 3 days. */
  readonly minAge?: Duration.DurationInput | undefined
  /** Allows a `minAge` under one day, which is safe only while nobody writes to the table. */
  readonly allowRecent?: boolean | undefined
}

/** The files that were deleted, or that would be. */
export interface Orphans {
  readonly orphans: ReadonlyArray<FileInfo>
  readonly bytes: number
}

/**
 * Deletes the old files in the table's location that its metadata does not reach. Hidden files stay. It refuses a table
 * that its catalog does not own, and, even with `force`, a folder that holds another table's metadata or newer metadata.
 */
export const removeOrphanFiles = <R>(
  table: Table<R>,
  options: OrphanOptions = {}
): Effect.Effect<Orphans, CatalogError, R> => OrphanRemoval.removeOrphanFiles(table, options)
