/** The service that writes data files. Applications call it through `Write`. */
import type { Expression } from "@effect-iceberg/format/Expression"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Stream } from "effect/Stream"
import type { SnapshotOptions } from "./Action.js"
import type { Progress, WriteResult } from "./QueryEngine.js"
import type { QueryError } from "./QueryError.js"
import type { Statement } from "./Sql.js"
import type { Transaction } from "./Transaction.js"

/** How many rows a write changed. */
export type Counts = Omit<WriteResult, "snapshotId">

/** Picks rows: an `Expression`, or an `sql` condition over the table's own columns. */
export type Filter = Expression | Statement

/** Options of a write that picks rows. */
export interface FilterOptions extends SnapshotOptions {
  readonly where: Filter
}

/** Options of an overwrite. */
export interface OverwriteOptions extends SnapshotOptions {
  /** The rows to replace; all by default. */
  readonly where?: Filter | undefined
}

/** Options of an upsert. */
export interface UpsertOptions extends SnapshotOptions {
  /** The columns that identify a row; the table's identifier fields by default. */
  readonly keys?: ReadonlyArray<string> | undefined
}

/** Options of an update. */
export interface UpdateOptions extends FilterOptions {
  /** By column: a value, or an `sql` expression over the row as it was. */
  readonly set: Readonly<Record<string, unknown>>
}

/** Options of a compaction. */
export interface CompactOptions extends SnapshotOptions {
  /** Leaves alone the files that cannot hold a matching row. */
  readonly where?: Filter | undefined
  /** Rewrites even the files that are in good shape, as after a change of sort order. */
  readonly all?: boolean | undefined
  /** Rewrites only where the gain is worth the work, which suits a compaction that runs often. */
  readonly worthwhile?: boolean | undefined
  readonly onProgress?: ((progress: Progress) => Effect.Effect<void>) | undefined
}

/** What a compaction did. */
export interface Compaction {
  readonly filesRemoved: number
  readonly filesAdded: number
  readonly bytesRemoved: number
  readonly bytesAdded: number
}

type WriteRows<Options> = <R, E, R2>(
  transaction: Transaction<R>,
  rows: Stream<unknown, E, R2>,
  options: Options
) => Effect.Effect<Counts, QueryError | E, R | R2>

type Change<Options, A> = <R>(transaction: Transaction<R>, options: Options) => Effect.Effect<A, QueryError, R>

/** Each operation writes files and adds one action to the transaction. None commits. */
export interface Service {
  readonly append: WriteRows<SnapshotOptions>
  readonly overwrite: WriteRows<OverwriteOptions>
  readonly upsert: WriteRows<UpsertOptions>
  readonly delete: Change<FilterOptions, Counts>
  readonly update: Change<UpdateOptions, Counts>
  readonly compact: Change<CompactOptions, Compaction>
}

/** The writer. `DuckDbEngine` has the layer. */
export class TableWriter extends Context.Tag("@effect-iceberg/core/TableWriter")<TableWriter, Service>() {}
