/** The embedded engine. DuckDB runs the SQL, and sees only local copies of what the caller's session could fetch. */
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import { TableReader } from "@effect-iceberg/core/TableReader"
import { TableWriter } from "@effect-iceberg/core/TableWriter"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { availableParallelism, tmpdir } from "node:os"
import * as Engine from "./internal/Engine.js"
import { defaultThresholds, gibibyte, type Limits, thresholds, type Tuned } from "./internal/limits.js"
import * as Reader from "./internal/run/tableReader.js"
import { execute } from "./internal/run/execute.js"
import * as Writer from "./internal/run/tableWriter.js"

/** The engine's limits. A statement that passes one fails with `LimitExceeded`, and the others go on. */
export interface Options {
  /**
   * What each running statement has to itself. An `"instance"` of DuckDB, the default, is the quickest. A `"process"`
   * also contains what DuckDB does not count or cannot interrupt: choose it where callers write their own SQL.
   */
  readonly isolation?: "instance" | "process" | undefined
  /** Threads of one statement. By default, as many as the machine has cores. */
  readonly threads?: number | undefined
  /** Statements that run at once, 32 by default. Others wait, and one identity gets at most half of the places. */
  readonly concurrentQueries?: number | undefined
  /** Tables and views that one statement may name, 256 by default. */
  readonly tables?: number | undefined
  /**
   * Bytes of data and delete files that one statement or one `Write` call may read, 16 GiB by default. `Read`, change
   * streams and compaction pass over a whole table, and are held to it batch by batch.
   */
  readonly fetchBytes?: number | undefined
  /** Memory of one statement, 1 GiB by default. Joins, sorts and aggregates spill to disk beyond it. */
  readonly memoryBytes?: number | undefined
  /** What one statement may spill to disk, 16 GiB by default. */
  readonly spillBytes?: number | undefined
  /** How long one statement may take, reading its result included. One hour by default. */
  readonly timeout?: Duration.DurationInput | undefined
  /** Disk space for fetched column chunks that later queries may reuse, 2 GiB by default. */
  readonly cacheBytes?: number | undefined
  /** Where the engine makes its folder. Local tables on the same file system are read in place, and others are copied. */
  readonly temporaryDirectory?: string | undefined
  /** The dialects whose views are run as DuckDB's SQL, in order of preference. `["duckdb"]` by default. */
  readonly viewDialects?: ReadonlyArray<string> | undefined
}

const limitsOf = (options: Options & Tuned): Limits => ({
  ...defaultThresholds,
  ...options[thresholds],
  isolation: options.isolation,
  threads: options.threads ?? availableParallelism(),
  concurrentQueries: options.concurrentQueries ?? 32,
  tables: options.tables ?? 256,
  fetchBytes: options.fetchBytes ?? 16 * gibibyte,
  memoryBytes: options.memoryBytes ?? gibibyte,
  spillBytes: options.spillBytes ?? 16 * gibibyte,
  timeMs: Duration.toMillis(options.timeout ?? "1 hour"),
  cacheBytes: options.cacheBytes ?? 2 * gibibyte,
  viewDialects: options.viewDialects ?? ["duckdb"]
})

/** Runs `Query`, `Read` and `Write` on this machine. Build it once: it holds no user and no credential. */
export const layer = (options: Options = {}): Layer.Layer<QueryEngine | TableReader | TableWriter, never, Catalogs> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const catalogs = yield* Catalogs
      const engine = yield* Engine.make(options.temporaryDirectory ?? tmpdir(), limitsOf(options))
      return Context.make(QueryEngine, {
        execute: (statement, how) => Effect.provideService(execute(engine, statement, how), Catalogs, catalogs)
      }).pipe(Context.add(TableReader, Reader.make(engine)), Context.add(TableWriter, Writer.make(engine)))
    })
  )
