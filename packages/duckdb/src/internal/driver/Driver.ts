/** What the engine asks of DuckDB, whether that runs in this process or in another. */
import type { DuckDBDataChunk, DuckDBType, DuckDBValue } from "@duckdb/node-api"
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import type { ArrowArray } from "./results/arrow.js"
import type { Wait } from "./threads.js"

/** SQL that uses each of its values, as `$1`, `$2` and so on. */
export interface Bound {
  readonly sql: string
  readonly values: ReadonlyArray<{ readonly value: DuckDBValue; readonly type: DuckDBType }>
}

export interface TypedColumn {
  readonly name: string
  readonly type: DuckDBType
}

export interface Rows {
  readonly types: ReadonlyArray<DuckDBType>
  readonly rows: ReadonlyArray<ReadonlyArray<DuckDBValue>>
}

/** {@link Rows} that wait off the heap: as a chunk for this process, or as bytes for any. */
export type Sealed = DuckDBDataChunk | Uint8Array

/** A result comes as JavaScript's values, or in Arrow's layout. */
export type Form = "values" | "arrow"

/** A few mebibytes of a result, in the form that was asked for. After the last page the result is closed. */
export interface Page {
  readonly batches: ReadonlyArray<Batch>
  /** For each run of rows, its columns. */
  readonly arrays: ReadonlyArray<ReadonlyArray<ArrowArray>>
  readonly isLast: boolean
}

export interface Opened {
  readonly result: number
  readonly columns: ReadonlyArray<Column>
  readonly first: Page
}

/** One connection. Its temporary objects end with it. */
export interface Driver {
  readonly run: (statement: Bound) => Promise<void>
  /** The one value of statements that read no data. */
  readonly ask: (sql: string) => Promise<string>
  readonly columns: (statement: Bound) => Promise<ReadonlyArray<TypedColumn>>
  /** Streams the result if told how to wait for its chunks, and otherwise computes it whole. */
  readonly open: (statement: Bound, wait: Wait | undefined, form: Form) => Promise<Opened>
  readonly next: (result: number) => Promise<Page>
  /** Gives up a result before its last page. */
  readonly finish: (result: number) => Promise<void>
  /** Empties the chunks. */
  readonly append: (table: string, chunks: ReadonlyArray<Sealed>) => Promise<void>
  /** How far the running statement has come, from 0 to 100, if its connection has `enable_progress_bar`. */
  readonly progress: () => Promise<number>
  /** Resolves when nothing runs any more. */
  readonly cancel: () => Promise<void>
  /** Cancels what runs, and says whether the database is fit for another connection. */
  readonly close: () => Promise<boolean>
}

/** A locked instance. It has one connection at a time. */
export interface Database {
  readonly connect: (caller: string) => Promise<Driver>
  readonly close: () => Promise<void>
}

export interface Settings {
  /** The only folder that statements can open. */
  readonly files: string
  readonly spill: string
  readonly threads: number
  readonly memoryBytes: number
  readonly spillBytes: number
}

/** The most rows that one of DuckDB's chunks holds. */
export const chunkRows = 2048

/** Late materialization fails inside DuckDB on a scan that filters by row number. */
export const usualOptimizers = "SET disabled_optimizers = 'late_materialization'"
