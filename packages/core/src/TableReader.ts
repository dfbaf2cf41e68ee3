/** The service that reads a table's rows without SQL. Applications call it through `Read` and `Changes`. */
import * as Context from "effect/Context"
import type { Stream } from "effect/Stream"
import type { Batch } from "./Batch.js"
import type { QueryError } from "./QueryError.js"
import type * as Scan from "./Scan.js"
import type { Table } from "./Table.js"

/** What to read, as for a scan. Here the filter is exact: only rows that match are given. */
export type Options = Omit<Scan.Options, "statistics">

/** One commit, whose changes are to be read. */
export interface CommitOptions extends Pick<Options, "columns"> {
  readonly snapshotId: bigint
  /** Whether it is compared with an empty table rather than with its parent. */
  readonly isFirst: boolean
  /** The snapshot whose columns the rows have. */
  readonly at: Options["at"]
}

/** A reader. */
export interface Service {
  readonly read: <R>(table: Table<R>, options: Options) => Stream<Batch, QueryError, R>
  /** Gives `_change_type`, and then the columns. */
  readonly changes: <R>(table: Table<R>, options: CommitOptions) => Stream<Batch, QueryError, R>
}

/** The reader. `DuckDbEngine` has the layer. */
export class TableReader extends Context.Tag("@effect-iceberg/core/TableReader")<TableReader, Service>() {}
