/** The service that reads files into a table. Applications call it through `Write.import`. */
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Context from "effect/Context"
import type { Effect } from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Stream } from "effect/Stream"
import type { Progress } from "./QueryEngine.js"
import type { QueryError } from "./QueryError.js"
import type { Counts, OverwriteOptions, UpsertOptions } from "./TableWriter.js"
import type { Transaction } from "./Transaction.js"

/** The path of a file on this machine, or a file's bytes. */
export type Source<E = never, R = never> = string | Stream<Uint8Array, E, R>

/** What can be imported. `json` and `ndjson` each also take the other's layout. */
export type Format = "csv" | "json" | "ndjson" | "parquet"

/** How files are imported. Most options only settle what a file leaves in doubt, and an error names the one that would. */
export interface Options extends OverwriteOptions, UpsertOptions {
  /** `append` by default. `overwrite` takes `where`, and `upsert` takes `keys`, which are also a new table's key. */
  readonly mode?: "append" | "overwrite" | "upsert" | undefined
  /** By default, what each path's extension says. */
  readonly format?: Format | undefined
  /** Adds Parquet files where they lie. The table never deletes them, and they must not change. */
  readonly inPlace?: boolean | undefined
  /** A name that `TextDecoder` knows, such as `windows-1252` or `utf-16`. UTF-8 by default. */
  readonly encoding?: string | undefined
  /** As in `DD/MM/YYYY`, or for `strptime`, as in `%d/%m/%y`. A time of day may follow the date. */
  readonly dateFormat?: string | undefined
  readonly decimalSeparator?: "." | "," | undefined
  /** What separates the fields of CSV. */
  readonly delimiter?: string | undefined
  /** How many lines stand above the header, or above the data if `columns` is given. */
  readonly skipLines?: number | undefined
  /** How many rows at the end are not data, such as a row of totals. */
  readonly footerRows?: number | undefined
  /** The names of the columns of CSV that has no header. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** Texts that stand for NULL, such as `n/a`. An empty field of CSV always does. */
  readonly nulls?: ReadonlyArray<string> | undefined
  /** Keeps the spaces around the text of CSV, and takes `""` for an empty string. */
  readonly exact?: boolean | undefined
  /** Leaves out the columns that the table does not have, which are otherwise refused. */
  readonly ignoreUnknownColumns?: boolean | undefined
  /** For a new table: SQL types by column, in place of those that the values suggest. */
  readonly types?: Readonly<Record<string, string>> | undefined
  readonly onProgress?: ((progress: Progress) => Effect<void>) | undefined
}

/** One way to read the files. */
export interface Reading {
  /** For a new table. */
  readonly schema: Effect<TableSchema, QueryError>
  /** Writes data files, and adds the change to the transaction. */
  readonly write: <R>(transaction: Transaction<R>) => Effect<Counts, QueryError, R>
}

/** Files that are ready to be read, as often as need be. */
export interface Opened {
  /** Looks at every row before it writes one. */
  readonly careful: Reading
  /**
   * For large files: goes by their first rows, and checks the others as it writes them. It fails with `RowMismatch` if it
   * cannot tell, or if a row does not fit what it assumed, and then only `careful` can say what is right.
   */
  readonly quick: Reading | undefined
}

/** An importer. */
export interface Service {
  readonly open: <E, R>(
    sources: ReadonlyArray<Source<E, R>>,
    options: Options
  ) => Effect<Opened, QueryError | E, R | Scope>
}

/** The importer. `DuckDbEngine` has the layer. */
export class Importer extends Context.Tag("@effect-iceberg/core/Importer")<Importer, Service>() {}
