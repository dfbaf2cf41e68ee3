/** Holds one instance for `Isolated`, in a child process. */
import { serialize } from "node:v8"
import { Worker } from "node:worker_threads"
import { mebibyte } from "../limits.js"
import type { Database, Driver } from "./Driver.js"
import * as Embedded from "./Embedded.js"
import { outOfMemory } from "./errors.js"
import { type Arguments, type Name, pack, type Reply, type Request, type Results, unpack } from "./messages.js"

/** What the application's heap has to take in at once. */
const maxRowBytes = 64 * mebibyte
const maxReplyBytes = 2 * maxRowBytes
const maxErrorLength = 64 * 1024

// It kills this process when that grows too large. It has a thread of its own, since converting a result blocks the
// main one, and it is text, so that a bundle of this program is one file.
const watchdog = new Worker(
  `let watch
   process.getBuiltinModule("node:worker_threads").parentPort.on("message", (mostBytes) => {
     clearInterval(watch)
     if (mostBytes === undefined) return
     watch = setInterval(() => process.memoryUsage.rss() > mostBytes && process.kill(process.pid, "SIGKILL"), 10)
   })`,
  { eval: true }
)

let database: Database
let driver: Driver
let mostBytes: number

const calls: { readonly [N in Name]: (...args: Arguments[N]) => Promise<Results[N]> } = {
  start: async (settings, most) => {
    mostBytes = most
    database = await Embedded.open(settings, maxRowBytes)
  },
  connect: async (caller) => {
    driver = await database.connect(caller)
    watchdog.postMessage(mostBytes)
  },
  run: (statement) => driver.run(statement),
  ask: (sql) => driver.ask(sql),
  columns: async (statement) => pack(await driver.columns(statement)),
  open: (statement, wait, form) => driver.open(statement, wait, form),
  next: (result) => driver.next(result),
  finish: (result) => driver.finish(result),
  append: (table, chunks) => driver.append(table, chunks),
  progress: () => driver.progress(),
  cancel: () => driver.cancel(),
  close: async () => {
    await driver.close()
    watchdog.postMessage(undefined)
    // What the allocator kept would count against the next caller.
    return process.memoryUsage.rss() < mostBytes / 2
  }
}

const answer = async <N extends Name>({ arguments: args, id, name }: Request<N>): Promise<Uint8Array> => {
  try {
    const bytes = serialize({ id, value: await calls[name](...unpack(args)) } satisfies Reply<N>)
    if (bytes.length > maxReplyBytes) throw outOfMemory(`a reply takes more than ${maxReplyBytes / mebibyte} MiB`)
    return bytes
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error)
    return serialize({ id, error: message.slice(0, maxErrorLength) } satisfies Reply)
  }
}

export const serve = (): void => {
  process.on("message", (request: Request) => void answer(request).then((reply) => process.send?.(reply)))
  // An orderly exit would wait for DuckDB's threads.
  const end = (): void => void process.kill(process.pid, "SIGKILL")
  process.on("disconnect", end)
  // The application may have left while this program was loading.
  if (!process.connected) end()
  // These reach the whole process group, and the application may still want its statements to finish.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => undefined)
}
