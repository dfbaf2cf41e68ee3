/** The embedded engine. DuckDB runs the SQL, and sees only local copies of what the caller's session could fetch. */
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import { Exporter } from "@effect-iceberg/core/Exporter"
import { Importer } from "@effect-iceberg/core/Importer"
import * as Policies from "@effect-iceberg/core/private/Policies"
import * as QueryEngine from "@effect-iceberg/core/QueryEngine"
import type { LimitExceeded } from "@effect-iceberg/core/QueryError"
import * as Sql from "@effect-iceberg/core/Sql"
import { TableCopier } from "@effect-iceberg/core/TableCopier"
import { TableReader } from "@effect-iceberg/core/TableReader"
import * as TableWriter from "@effect-iceberg/core/TableWriter"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { availableParallelism, tmpdir } from "node:os"
import { excessOf } from "./internal/driver/parameters.js"
import * as Engine from "./internal/Engine.js"
import { defaultThresholds, gibibyte, type Limits, mebibyte, thresholds, type Tuned } from "./internal/limits.js"
import * as Copier from "./internal/run/tableCopier.js"
import * as Reader from "./internal/run/tableReader.js"
import { execute } from "./internal/run/execute.js"
import * as Writer from "./internal/run/tableWriter.js"
import * as Exports from "./internal/transfer/exporter.js"
import * as Imports from "./internal/transfer/importer.js"

/** The engine's limits. A statement that passes one fails with `LimitExceeded`, and the others go on. */
export interface Options {
  /**
   * What each running statement has to itself. An `"instance"` of DuckDB is the quickest. A `"process"` also contains
   * what DuckDB does not count or cannot interrupt. By default a statement with `sql.unsafe` text gets a process.
   */
  readonly isolation?: "instance" | "process" | undefined
  /** For an application that is bundled: the file that `@effect-iceberg/duckdb/child` was bundled to. */
  readonly childProgram?: string | URL | undefined
  /** Threads of one statement. By default, as many as the machine has cores. */
  readonly threads?: number | undefined
  /** Statements that run at once, 32 by default. Others wait, and each caller gets half of what the others leave free. */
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
  /** Memory for the results of repeated queries, 64 MiB by default. 0 keeps none. */
  readonly resultCacheBytes?: number | undefined
  /** Where the engine makes its folder. Local tables on the same file system are read in place, and others are copied. */
  readonly temporaryDirectory?: string | undefined
  /** The dialects whose views are run as DuckDB's SQL, in order of preference. `["duckdb"]` by default. */
  readonly viewDialects?: ReadonlyArray<string> | undefined
}

const limitsOf = (options: Options & Tuned): Limits => ({
  ...defaultThresholds,
  ...options[thresholds],
  isolation: options.isolation,
  childProgram: options.childProgram,
  threads: options.threads ?? availableParallelism(),
  concurrentQueries: options.concurrentQueries ?? 32,
  tables: options.tables ?? 256,
  fetchBytes: options.fetchBytes ?? 16 * gibibyte,
  memoryBytes: options.memoryBytes ?? gibibyte,
  spillBytes: options.spillBytes ?? 16 * gibibyte,
  timeMs: Duration.toMillis(options.timeout ?? "1 hour"),
  cacheBytes: options.cacheBytes ?? 2 * gibibyte,
  resultCacheBytes: options.resultCacheBytes ?? 64 * mebibyte,
  viewDialects: options.viewDialects ?? ["duckdb"]
})

const isUnsafe = (value: unknown): boolean => Sql.isStatement(value) && Sql.hasUnsafeText(value)

const writerOf = (engineFor: Engine.EngineFor): TableWriter.Service => {
  const usual = Writer.make(engineFor({ isUnsafe: false, isPaced: false, isReadOnly: false }))
  const isolated = Writer.make(engineFor({ isUnsafe: true, isPaced: false, isReadOnly: false }))
  const writerFor = (...fragments: ReadonlyArray<unknown>) => (fragments.some(isUnsafe) ? isolated : usual)
  return {
    ...usual,
    overwrite: (transaction, rows, options) => writerFor(options.where).overwrite(transaction, rows, options),
    delete: (transaction, options) => writerFor(options.where).delete(transaction, options),
    update: (transaction, options) =>
      writerFor(options.where, ...Object.values(options.set ?? {})).update(transaction, options),
    compact: (transaction, options) => writerFor(options.where).compact(transaction, options)
  }
}

/** What the engine provides. */
export type Services = QueryEngine.QueryEngine | TableReader | TableWriter.TableWriter | Importer | Exporter

/** Runs `Query`, `Read`, `Write` and `Export` on this machine. Build it once: it holds no user and no credential. */
export const layer = (options: Options = {}): Layer.Layer<Services, never, Catalogs> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const catalogs = yield* Catalogs
      const engineFor = yield* Engine.make(options.temporaryDirectory ?? tmpdir(), limitsOf(options))

      const policies = yield* Policies.visible

      const engineOf = (
        statement: Sql.Statement,
        how: QueryEngine.Options
      ): Effect.Effect<Engine.Engine, LimitExceeded> => {
        const excess = excessOf(Sql.parametersOf(statement))
        const purpose = { isUnsafe: isUnsafe(statement), isPaced: !how.isCollected, isReadOnly: how.readOnly === true }
        return excess === undefined ? Effect.succeed(engineFor(purpose)) : Effect.fail(excess)
      }
      const queries = yield* QueryEngine.make({
        appliesRestrictions: true,
        execute: (statement, how = {}) =>
          Effect.flatMap(engineOf(statement, how), (engine) => execute(engine, catalogs, statement, how))
      })
      const exported = (start: Exports.Export) => (statement: Sql.Statement) =>
        engineOf(statement, { readOnly: true }).pipe(
          Effect.flatMap((engine) => Effect.provide(start(engine, catalogs, statement), policies)),
          Stream.unwrapScoped
        )

      return policies.pipe(
        Context.add(Exporter, { parquet: exported(Exports.parquet), arrow: exported(Exports.arrow) }),
        Context.add(Importer, {
          open: (sources, how) =>
            Imports.make(engineFor({ isUnsafe: isUnsafe(how.where), isPaced: false, isReadOnly: false })).open(
              sources,
              how
            )
        }),
        Context.add(QueryEngine.QueryEngine, queries),
        Context.add(TableReader, Reader.make(engineFor({ isUnsafe: false, isPaced: true, isReadOnly: false }))),
        Context.add(TableWriter.TableWriter, writerOf(engineFor))
      )
    })
  )

const optional = <A>(config: Config.Config<A>): Config.Config<A | undefined> =>
  Config.map(Config.option(config), Option.getOrUndefined)

const count = (name: string, least: number = 1): Config.Config<number | undefined> =>
  optional(
    Config.validate(Config.integer(name), { message: `Expected at least ${least}`, validation: (n) => n >= least })
  )

/** The options that `ICEBERG_ENGINE_*` variables give: `ICEBERG_ENGINE_MEMORY_BYTES` is `memoryBytes`, and so on. */
export const config: Config.Config<Options> = Config.all({
  isolation: optional(Config.literal("instance", "process")("ICEBERG_ENGINE_ISOLATION")),
  childProgram: optional(Config.nonEmptyString("ICEBERG_ENGINE_CHILD_PROGRAM")),
  threads: count("ICEBERG_ENGINE_THREADS"),
  concurrentQueries: count("ICEBERG_ENGINE_CONCURRENT_QUERIES"),
  tables: count("ICEBERG_ENGINE_TABLES"),
  fetchBytes: count("ICEBERG_ENGINE_FETCH_BYTES"),
  memoryBytes: count("ICEBERG_ENGINE_MEMORY_BYTES"),
  spillBytes: count("ICEBERG_ENGINE_SPILL_BYTES", 0),
  timeout: optional(Config.duration("ICEBERG_ENGINE_TIMEOUT")),
  cacheBytes: count("ICEBERG_ENGINE_CACHE_BYTES", 0),
  resultCacheBytes: count("ICEBERG_ENGINE_RESULT_CACHE_BYTES", 0),
  temporaryDirectory: optional(Config.nonEmptyString("ICEBERG_ENGINE_TEMPORARY_DIRECTORY")),
  viewDialects: optional(Config.array(Config.nonEmptyString(), "ICEBERG_ENGINE_VIEW_DIALECTS"))
})

/** As {@link layer}, with the options of {@link config}. */
export const layerConfig: Layer.Layer<Services, ConfigError, Catalogs> = Layer.unwrapEffect(Effect.map(config, layer))

/** The engine that a catalog server needs in order to serve restricted callers. Provide it to `Server.layer`. */
export const layerCopier = (options: Options = {}): Layer.Layer<TableCopier> =>
  Engine.make(options.temporaryDirectory ?? tmpdir(), limitsOf(options)).pipe(
    Effect.map((engineFor) => Copier.make(engineFor({ isUnsafe: false, isPaced: false, isReadOnly: false }))),
    Layer.scoped(TableCopier)
  )
