/** Keeps tables fast and small, and erases what was deleted from them. */
import type { Invalid } from "@effect-iceberg/format/FormatError"
import type { Identifier, Namespace } from "@effect-iceberg/format/Identifier"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Either } from "effect/Either"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type * as Action from "./Action.js"
import type { CatalogError } from "./CatalogError.js"
import type { Catalogs } from "./Catalogs.js"
import type { CommitError } from "./CommitError.js"
import type { FileInfo } from "./FileIO.js"
import * as Erasure from "./internal/maintenance/erasure.js"
import * as Expiry from "./internal/maintenance/expiry.js"
import * as OrphanRemoval from "./internal/maintenance/orphans.js"
import type * as Reporting from "./internal/maintenance/progress.js"
import * as Rounds from "./internal/maintenance/rounds.js"
import * as Rules from "./internal/maintenance/rules.js"
import * as Upkeep from "./internal/maintenance/upkeep.js"
import { check } from "./internal/options.js"
import type { QueryError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { SessionContext } from "./SessionContext.js"
import type { Table } from "./Table.js"
import type { TableWriter } from "./TableWriter.js"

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
): Effect.Effect<Expired<R>, CommitError, R> =>
  Effect.zipRight(check("Maintenance.expireSnapshots", Rules.expiry, options), Expiry.expireSnapshots(table, options))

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
): Effect.Effect<Orphans, CatalogError, R> =>
  Effect.zipRight(
    check("Maintenance.removeOrphanFiles", Rules.orphans, options),
    OrphanRemoval.removeOrphanFiles(table, options)
  )

/** A kind of upkeep. */
export type Task = "compact" | "remove-deletes" | "rewrite-manifests" | "expire-snapshots" | "remove-orphans"

/** A task that a table needed, or that could not run. In a dry run it is `due` instead of `done`. */
export interface Step {
  readonly task: Task
  readonly outcome: "done" | "due" | "skipped"
  /** How much was done, or why nothing was. */
  readonly detail: string
}

/** What upkeep did to a table. One that needed nothing has no steps. */
export interface Report {
  readonly identifier: Identifier
  readonly steps: ReadonlyArray<Step>
}

/** Options of upkeep. */
export interface UpkeepOptions extends Options {
  /** Tasks to leave out. */
  readonly skip?: ReadonlyArray<Task> | undefined
}

/**
 * Looks at a table and does only what it needs: compacts files, merges deletes and manifests, expires snapshots by the
 * table's retention, and removes orphans. It is safe beside writers and beside another copy of itself. A table that its
 * catalog does not own is left alone.
 */
export const maintain = <R>(
  table: Table<R>,
  options: UpkeepOptions = {}
): Effect.Effect<Report, QueryError, R | TableWriter> =>
  Effect.zipRight(check("Maintenance.maintain", Rules.upkeep, options), Upkeep.maintain(table, options))

/** Which tables to maintain, and how. There is no `force`, which a caller can say only of a table that it knows. */
export interface CatalogOptions extends Pick<UpkeepOptions, "dryRun" | "skip"> {
  /** The tables in this namespace and below it; by default the whole catalog. */
  readonly namespace?: Namespace | undefined
  readonly onProgress?: ((progress: Progress, table: Identifier) => Effect.Effect<void>) | undefined
}

/** What upkeep did to one table of many, or why it failed there. */
export interface TableResult {
  readonly identifier: Identifier
  readonly steps: Either<ReadonlyArray<Step>, QueryError>
}

/** Maintains the tables of the session's catalog one after another. A table that fails does not stop the others. */
export const maintainAll = (
  options: CatalogOptions = {}
): Stream.Stream<TableResult, CatalogError, Catalogs | TableWriter | Session> =>
  Stream.unwrap(Effect.as(check("Maintenance.maintainAll", Rules.catalog, options), Rounds.maintainAll(options)))

/** When upkeep runs, and as whom. */
export interface ScheduleOptions<E = never, R = never> extends Pick<CatalogOptions, "namespace" | "skip"> {
  /** The caller whose rights upkeep has. An effect runs before each round, and so can get a fresh token. */
  readonly session: SessionContext | Effect.Effect<SessionContext, E, R>
  /** The pause between rounds; one hour by default. */
  readonly every?: Duration.DurationInput | undefined
  /** Gets each table's result, which by default is logged. */
  readonly onResult?: ((result: TableResult) => Effect.Effect<void>) | undefined
}

/**
 * Runs {@link maintainAll} in the background: at once, and then after each pause. It looks for orphans once a day.
 * A round that fails is logged, and the next one still runs.
 *
 * @example
 * Maintenance.layer({ session: SessionContext.make({ identity: "upkeep" }), every: "15 minutes" })
 */
export const layer = <E = never, R = never>(
  options: ScheduleOptions<E, R>
): Layer.Layer<never, Invalid, Catalogs | TableWriter | R> =>
  Layer.scopedDiscard(
    Effect.zipRight(
      check("Maintenance.layer", Rules.schedule, options),
      Effect.forkScoped(Effect.interruptible(Rounds.everyRound(options)))
    )
  )

/** Options of an erasure. `minAge` and `allowRecent` are for the orphans that it removes. */
export interface EraseOptions extends Omit<OrphanOptions, "dryRun"> {}

/** What an erasure did. */
export interface Erased {
  readonly rewrittenFiles: number
  readonly expiredSnapshots: ReadonlyArray<bigint>
  readonly deletedFiles: ReadonlyArray<string>
  /**
   * Files that the table no longer needs, that may still hold erased values, and that had to stay: those added in
   * place, orphans younger than `minAge`, which may belong to a write in progress, and unreached files in a write path
   * outside the table's location, which may be another table's.
   */
  readonly remainingFiles: ReadonlyArray<string>
}

/**
 * Removes what was deleted or dropped from a table from all its files, and with it the table's history: nothing before
 * the erasure can be read again. It refuses a table with a tag or a second branch.
 */
export const erase = <R>(
  table: Table<R>,
  options: EraseOptions = {}
): Effect.Effect<Erased, QueryError, R | TableWriter> =>
  Effect.zipRight(check("Maintenance.erase", Rules.erasure, options), Erasure.erase(table, options))
