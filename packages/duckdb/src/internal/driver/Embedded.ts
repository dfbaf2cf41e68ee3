/** DuckDB in this process. */
import { type DuckDBConnection, DuckDBDataChunk, DuckDBInstance, type DuckDBResult } from "@duckdb/node-api"
import { setImmediate as yieldToLoop } from "node:timers/promises"
import { quoteText } from "../sql/types.js"
import { Connection } from "./Connection.js"
import { type Bound, type Database, type Driver, type Rows, type Settings, usualOptimizers } from "./Driver.js"
import { unseal } from "./messages.js"
import { type Pager, pagerOf, typedColumns } from "./results/pages.js"

export const seal = ({ rows, types }: Rows): DuckDBDataChunk => {
  const chunk = DuckDBDataChunk.create(types, rows.length)
  chunk.setRows(rows)
  return chunk
}

const driverOf = (native: DuckDBConnection, caller: string, maxRowBytes: number): Driver => {
  const connection = new Connection(native, caller)
  const readings = new Map<number, { readonly result: DuckDBResult; readonly pager: Pager }>()
  let opened = 0

  const closing = <A>(started: Promise<DuckDBResult>, read: (result: DuckDBResult) => A | Promise<A>): Promise<A> =>
    connection.track(
      started.then(async (result) => {
        try {
          return await read(result)
        } finally {
          result.closeSync()
        }
      })
    )

  const whole = <A>(statement: Bound, read: (result: DuckDBResult) => A): Promise<A> =>
    closing(connection.start(statement, undefined), read)

  const forget = (id: number): void => {
    readings.get(id)?.result.closeSync()
    readings.delete(id)
  }

  const next: Driver["next"] = async (id) => {
    const page = await readings.get(id)?.pager.next()
    if (page === undefined) throw new Error("The result is closed")
    if (page.isLast) forget(id)
    return page
  }

  const open: Driver["open"] = async (statement, wait, form) => {
    const result = await connection.start(statement, wait)
    const pager = pagerOf(result, form, maxRowBytes, () =>
      connection.track(connection.onThread(() => result.fetchChunk(), wait))
    )
    const id = ++opened
    readings.set(id, { result, pager })
    return { result: id, columns: pager.columns, first: await next(id) }
  }

  const append: Driver["append"] = async (table, chunks) => {
    const appender = await native.createAppender(table)
    try {
      for (const sealed of chunks) {
        const chunk = sealed instanceof Uint8Array ? seal(unseal(sealed)) : sealed
        appender.appendDataChunk(chunk)
        // The garbage collector does not see the chunk's memory, and would be slow to free it.
        chunk.reset()
      }
    } finally {
      appender.closeSync()
    }
  }

  return {
    run: (statement) => whole(statement, () => undefined),
    ask: (sql) =>
      closing(connection.atOnce(sql), async (result) => {
        const { batches } = await pagerOf(result, "values", maxRowBytes, () => result.fetchChunk()).next()
        const text = batches[0]?.values[0]?.[0]
        return typeof text === "string" ? text : ""
      }),
    columns: (statement) => whole(statement, typedColumns),
    open: (statement, wait, form) => connection.track(open(statement, wait, form)),
    next: (id) => connection.track(next(id)),
    finish: async (id) => {
      if (readings.has(id)) await connection.cancel()
      forget(id)
    },
    append: (table, chunks) => connection.track(append(table, chunks)),
    progress: async () => Math.max(0, native.progress.percentage),
    cancel: () => connection.cancel(),
    close: async () => {
      await connection.cancel()
      for (const id of readings.keys()) forget(id)
      native.closeSync()
      return true
    }
  }
}

/** A row of more than `maxRowBytes` fails its statement. */
export const open = async (settings: Settings, maxRowBytes = Infinity): Promise<Database> => {
  const instance = await DuckDBInstance.create(":memory:", {
    threads: String(settings.threads),
    // The thread that waits for a statement also works on it. One that is polled needs a thread of DuckDB's.
    external_threads: settings.threads > 1 ? "1" : "0",
    // With threads that write in the background, DuckDB 2.0 can deadlock as it gives up a Parquet file.
    async_threads: "0",
    memory_limit: `${settings.memoryBytes}B`,
    temp_directory: settings.spill,
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    allow_community_extensions: "false",
    allow_persistent_secrets: "false",
    enable_external_file_cache: "false"
  })
  const setup = await instance.connect()
  try {
    await setup.run(`
      SET GLOBAL TimeZone = 'UTC';
      SET GLOBAL Calendar = 'gregorian';
      SET GLOBAL enable_geoparquet_conversion = false;
      SET max_temp_directory_size = '${settings.spillBytes}B';
      SET allowed_directories = [${quoteText(settings.files)}];
      ${usualOptimizers};
      SET allowed_configs = ['TimeZone', 'disabled_optimizers', 'debug_verify_column_bindings',
        'enable_progress_bar', 'enable_progress_bar_print'];
      SET enable_external_access = false;
      SET lock_configuration = true`)
  } finally {
    setup.closeSync()
  }

  // The next connection is made while a statement waits for DuckDB, so that no statement waits for it.
  const connectAhead = (): Promise<DuckDBConnection | undefined> =>
    yieldToLoop()
      .then(() => instance.connect())
      .catch(() => undefined)
  let ahead = connectAhead()
  return {
    connect: async (caller) => {
      const native = (await ahead) ?? (await instance.connect())
      ahead = connectAhead()
      return driverOf(native, caller, maxRowBytes)
    },
    close: async () => {
      const unused = await ahead
      unused?.closeSync()
      instance.closeSync()
    }
  }
}
