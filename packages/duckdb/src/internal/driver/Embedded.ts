/** DuckDB in this process. */
import {
  type DuckDBConnection,
  DuckDBDataChunk,
  DuckDBInstance,
  DuckDBMaterializedResult,
  type DuckDBResult
} from "@duckdb/node-api"
import type { Batch } from "@effect-iceberg/core/Batch"
import { makeBatcher } from "./results/batches.js"
import { quoteText } from "../sql/types.js"
import { Connection } from "./Connection.js"
import {
  type Bound,
  type Database,
  type Driver,
  type Rows,
  type Settings,
  type TypedColumn,
  usualOptimizers
} from "./Driver.js"
import { unseal } from "./messages.js"

interface Reading {
  readonly result: DuckDBResult
  readonly toBatch: (chunk: DuckDBDataChunk) => Batch
  readonly fetch: () => Promise<DuckDBDataChunk | null>
  ahead: Promise<DuckDBDataChunk | null>
}

/** A subquery without an alias is named after its text, in which tables go by the sandbox's names. */
const privateName = /\b[a-z]+_[0-9a-f]{16}_\d+ AS /g

const typedColumns = (result: DuckDBResult): ReadonlyArray<TypedColumn> =>
  result.columnNames().map((name, index) => ({ name: name.replace(privateName, ""), type: result.columnType(index) }))

export const seal = ({ rows, types }: Rows): DuckDBDataChunk => {
  const chunk = DuckDBDataChunk.create(types, rows.length)
  chunk.setRows(rows)
  return chunk
}

const driverOf = (native: DuckDBConnection, caller: string): Driver => {
  const connection = new Connection(native, caller)
  const readings = new Map<number, Reading>()
  let opened = 0

  const closing = <A, R extends DuckDBResult>(started: Promise<R>, read: (result: R) => A | Promise<A>): Promise<A> =>
    connection.track(
      started.then(async (result) => {
        try {
          return await read(result)
        } finally {
          result.closeSync()
        }
      })
    )

  const whole = <A>(statement: Bound, read: (result: DuckDBResult) => A | Promise<A>): Promise<A> =>
    closing(connection.start(statement, false), read)

  /** The chunks of a whole result are in memory already, and need no thread. */
  const chunksOf = (result: DuckDBResult): Reading["fetch"] => {
    if (!(result instanceof DuckDBMaterializedResult))
      return () => connection.track(connection.onThread(() => result.fetchChunk()))
    let index = 0
    return async () => (index < result.chunkCount ? result.getChunk(index++) : null)
  }

  const open: Driver["open"] = async (statement, isStreamed) => {
    const result = await connection.start(statement, isStreamed)
    const { columns, toBatch } = makeBatcher(typedColumns(result))
    const fetch = chunksOf(result)
    readings.set(++opened, { result, toBatch, fetch, ahead: fetch() })
    return { result: opened, columns }
  }

  const next: Driver["next"] = async (result) => {
    const reading = readings.get(result)
    if (reading === undefined) throw new Error("The result is closed")
    const chunk = await reading.ahead
    if (chunk === null || chunk.rowCount === 0) return undefined
    // DuckDB makes the next chunk while this one is converted.
    reading.ahead = reading.fetch()
    return reading.toBatch(chunk)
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
    all: (statement) =>
      whole(statement, async (result) => {
        const { toBatch } = makeBatcher(typedColumns(result))
        return (await connection.onThread(() => result.fetchAllChunks())).map(toBatch)
      }),
    ask: (sql) =>
      closing(connection.atOnce(sql), (result) => {
        const [text] = makeBatcher(typedColumns(result)).toBatch(result.getChunk(0)).values[0] ?? []
        return typeof text === "string" ? text : ""
      }),
    columns: (statement) => whole(statement, typedColumns),
    open: (statement, isStreamed) => connection.track(open(statement, isStreamed)),
    next: (result) => connection.track(next(result)),
    finish: async (result) => {
      if (readings.has(result)) await connection.cancel()
      readings.get(result)?.result.closeSync()
      readings.delete(result)
    },
    append: (table, chunks) => connection.track(append(table, chunks)),
    cancel: () => connection.cancel(),
    close: async () => {
      await connection.cancel()
      for (const { result } of readings.values()) result.closeSync()
      readings.clear()
      native.closeSync()
      return true
    }
  }
}

export const open = async (settings: Settings): Promise<Database> => {
  const instance = await DuckDBInstance.create(":memory:", {
    threads: String(settings.threads),
    // The thread that waits for a statement also works on it. One that is polled needs a thread of DuckDB's.
    external_threads: settings.threads > 1 ? "1" : "0",
    async_threads: String(Math.min(settings.threads, 4)),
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
      SET allowed_configs = ['TimeZone', 'disabled_optimizers', 'debug_verify_column_bindings'];
      SET enable_external_access = false;
      SET lock_configuration = true`)
  } finally {
    setup.closeSync()
  }
  return {
    connect: async (caller) => driverOf(await instance.connect(), caller),
    close: async () => instance.closeSync()
  }
}
