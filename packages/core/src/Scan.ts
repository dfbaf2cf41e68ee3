/** Plans which files a read needs. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { Expression } from "@effect-iceberg/format/Expression"
import type { Selector, Snapshot } from "@effect-iceberg/format/Snapshot"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CatalogError } from "./CatalogError.js"
import { check } from "./internal/options.js"
import { refuseRestricted } from "./internal/scan/refusals.js"
import * as ReadRules from "./internal/scan/rules.js"
import * as FileScan from "./private/FileScan.js"
import type { Table } from "./Table.js"

/** What to scan. By default it is every row and column of the current snapshot. */
export interface Options {
  /** Leaves out files that cannot match. The files that remain may still hold rows that do not. */
  readonly filter?: Expression | undefined
  /** Top-level columns that will be read; all by default. */
  readonly columns?: ReadonlyArray<string> | undefined
  readonly at?: Selector | undefined
  /** Only the files that appends added after this snapshot, up to the one that `at` selects. No deletes apply. */
  readonly appendedAfter?: bigint | undefined
  /** Lets `appendedAfter` pass over overwrites, updates and upserts, and so miss their rows. Without it they fail the scan. */
  readonly skipOverwrites?: boolean | undefined
  /** Keeps the column statistics of each data file, which takes time and memory. */
  readonly statistics?: boolean | undefined
}

/** One data file, and every delete that applies to it, whatever the filter. */
export interface Task {
  readonly file: DataFile
  /** 0 where the catalog planned the scan. */
  readonly sequenceNumber: bigint
  readonly deletes: ReadonlyArray<DataFile>
}

/** What planning read, and what it ruled out. */
export interface Report {
  /** Data and delete manifests. */
  readonly manifestsRead: number
  readonly manifestsPruned: number
  readonly filesSelected: number
  /** The data files of the pruned manifests, as the manifest list counts them. */
  readonly filesPrunedByManifest: number
  readonly filesPrunedByPartition: number
  readonly filesPrunedByMetrics: number
  readonly bytesSelected: number
  /** Of the files pruned by partition or by metrics. Those of a pruned manifest have no known size. */
  readonly bytesPruned: number
  /** The distinct delete files and deletion vectors that apply. */
  readonly deleteFiles: number
}

/** A whole scan. A table without a snapshot has no tasks. */
export interface Plan {
  readonly snapshot: Snapshot | undefined
  readonly schema: TableSchema
  readonly tasks: ReadonlyArray<Task>
  readonly report: Report
}

/**
 * Plans the whole scan from the table's loaded metadata, or through its catalog if that asks for it. Files hold the rows
 * and values that restrictions hide, so a restricted table is refused.
 */
export const plan = <R>(table: Table<R>, options: Options = {}): Effect.Effect<Plan, CatalogError, R> =>
  refuseRestricted(table, "a scan's tasks") ??
  Effect.flatMap(check("a scan", ReadRules.scan, options), () => FileScan.plan(table, options))

/** The same tasks in the same order as `plan`, but data manifests are read only as the stream is pulled. */
export const tasks = <R>(table: Table<R>, options: Options = {}): Stream.Stream<Task, CatalogError, R> =>
  refuseRestricted(table, "a scan's tasks") ??
  Stream.flatMap(check("a scan", ReadRules.scan, options), () => FileScan.tasks(table, options))
