/** Scan planning by the catalog, for tables whose manifests a client may not or should not read. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { Bound } from "@effect-iceberg/format/Expression"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type { Stream } from "effect/Stream"
import type { CatalogError } from "./CatalogError.js"

/** What to plan. */
export interface Request {
  readonly snapshot: Snapshot
  /** The table's current schema, or the snapshot's own. */
  readonly schema: TableSchema
  /** Bound to `schema`. It only leaves out files: the reader still applies it to the rows. */
  readonly filter: Bound
  /** Top-level columns that will be read; all by default. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** Only the files that appends added after this snapshot. */
  readonly appendedAfter?: bigint | undefined
  /** Asks for the column statistics of each data file. */
  readonly statistics?: boolean | undefined
}

/** A data file with the deletes that the catalog chose for it. It has no sequence number. */
export interface PlannedTask {
  readonly file: DataFile
  readonly deletes: ReadonlyArray<DataFile>
}

/** Asks the catalog for a scan's tasks. The table's `files` can read each of them from the moment that it is given. */
export type ScanPlanner<R> = (request: Request) => Stream<PlannedTask, CatalogError, R>
