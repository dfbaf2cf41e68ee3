/** The program that holds one instance for `Isolated`. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { serialize } from "node:v8"
import { Worker } from "node:worker_threads"
import { slices } from "./results/slices.js"
import type { Database, Driver } from "./Driver.js"
import * as Embedded from "./Embedded.js"
import { type Arguments, type Name, pack, type Reply, type Request, type Results, unpack } from "./messages.js"

/** What the application's heap has to take in at once. */
const maxReplyMebibytes = 64
const maxErrorLength = 64 * 1024

const watchdog = new Worker(new URL("./watchdog.js", import.meta.url))
const unsent = new Map<number, Array<Batch>>()
let database: Database
let driver: Driver
let mostBytes: number

const checkSize = (bytes: number): void => {
  if (bytes <= maxReplyMebibytes * 2 ** 20) return
  // Worded as DuckDB's own, so that it becomes the same error.
  throw new Error(`Out of Memory Error: a row or a plan takes more than ${maxReplyMebibytes} MiB`)
}

const calls: { readonly [N in Name]: (...args: Arguments[N]) => Promise<Results[N]> } = {
  start: async (settings, most) => {
    mostBytes = most
    database = await Embedded.open(settings)
  },
  connect: async (caller) => {
    driver = await database.connect(caller)
    watchdog.postMessage(mostBytes)
  },
  run: (statement) => driver.run(statement),
  all: async (statement) => (await driver.all(statement)).flatMap((batch) => slices(batch, checkSize)),
  ask: (sql) => driver.ask(sql),
  columns: async (statement) => pack(await driver.columns(statement)),
  open: (statement, isStreamed) => driver.open(statement, isStreamed),
  next: async (result) => {
    const batch = unsent.get(result)?.length ? undefined : await driver.next(result)
    if (batch !== undefined) unsent.set(result, slices(batch, checkSize))
    return unsent.get(result)?.shift()
  },
  finish: (result) => {
    unsent.delete(result)
    return driver.finish(result)
  },
  append: (table, chunks) => driver.append(table, chunks),
  cancel: () => driver.cancel(),
  close: async () => {
    await driver.close()
    unsent.clear()
    watchdog.postMessage(undefined)
    // What the allocator kept would count against the next caller.
    return process.memoryUsage.rss() < mostBytes / 2
  }
}

const answer = async <N extends Name>({ arguments: args, id, name }: Request<N>): Promise<Uint8Array> => {
  try {
    const bytes = serialize({ id, value: await calls[name](...unpack(args)) } satisfies Reply<N>)
    checkSize(bytes.length)
    return bytes
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error)
    return serialize({ id, error: message.slice(0, maxErrorLength) } satisfies Reply)
  }
}

process.on("message", (request: Request) => void answer(request).then((reply) => process.send?.(reply)))
// An orderly exit would wait for DuckDB's threads.
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"))
// These reach the whole process group, and the application may still want its statements to finish.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => undefined)
