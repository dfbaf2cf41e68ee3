/** The service with which a catalog server makes filtered and masked files for callers that it cannot trust to. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Context from "effect/Context"
import type { Effect } from "effect/Effect"
import type { Files } from "./FileIO.js"
import type { QueryError } from "./QueryError.js"
import type * as Scan from "./Scan.js"
import type { Table } from "./Table.js"

/** Which rows to copy, and where to. `appendedAfter` passes over the snapshots that are no appends. */
export interface Options<R> extends Pick<Scan.Options, "at" | "appendedAfter"> {
  readonly folder: string
  /** Reaches `folder`. What a copy that failed has written stays there. */
  readonly files: Files<R>
  /** A copy that would read more than this fails with `LimitExceeded`, before it reads any row. */
  readonly maxScanBytes: number
}

/** A copier. */
export interface Service {
  /** Writes the rows that the table's restrictions show, masked, as unpartitioned Parquet files with field ids. */
  readonly copy: <R>(table: Table<R>, options: Options<R>) => Effect<ReadonlyArray<DataFile>, QueryError, R>
}

/** The copier. `DuckDbEngine.layerCopier` provides it. */
export class TableCopier extends Context.Tag("@effect-iceberg/core/TableCopier")<TableCopier, Service>() {}
