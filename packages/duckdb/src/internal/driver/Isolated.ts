/** DuckDB in a child process, which can be ended when a statement cannot. */
import { ExecutionFailure, LimitExceeded } from "@effect-iceberg/core/QueryError"
import { fork } from "node:child_process"
import { createRequire } from "node:module"
import { deserialize } from "node:v8"
import { mebibyte } from "../limits.js"
import type { Database, Driver, Settings } from "./Driver.js"
import { type Arguments, type Name, pack, type Reply, type Request, type Results, unpack } from "./messages.js"

export { seal } from "./messages.js"

/** DuckDB notices an interrupt only between two calls of a function. */
const graceMs = 1000

const ownProgram = (): string => {
  try {
    return createRequire(import.meta.url).resolve("#child")
  } catch {
    const remedy = 'bundle "@effect-iceberg/duckdb/child" too, and name that file in the option childProgram'
    throw new ExecutionFailure({ reason: `The engine cannot find the program of its child process: ${remedy}` })
  }
}

export const open = async (settings: Settings, program: string | URL = ownProgram()): Promise<Database> => {
  // Node and DuckDB's code need room too, and DuckDB keeps to its own limit only roughly.
  const mostBytes = 2 * settings.memoryBytes + 384 * mebibyte
  const heapMebibytes = Math.max(128, Math.ceil(settings.memoryBytes / 2 / mebibyte))
  const child = fork(program, {
    execArgv: [`--max-old-space-size=${heapMebibytes}`],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "ignore", "ipc"]
  })

  const waiting = new Map<number, { settle(reply: Reply): void; readonly fail: (error: Error) => void }>()
  let sent = 0
  let death: Error | undefined

  /** An idle instance does not keep the application running. */
  const hold = (isHeld: boolean): void => {
    for (const handle of [child, child.channel]) handle?.[isHeld ? "ref" : "unref"]()
  }

  const errorOfExit = (code: number | null, signal: NodeJS.Signals | null): Error => {
    const outOfMemory = (cause: string): Error =>
      new LimitExceeded({ limit: "memory", reason: `the statement's process was ${cause}` })
    // The watchdog or the system kills a process that grew too large, and V8 aborts one whose heap is full.
    if (!child.killed && signal === "SIGKILL") {
      return outOfMemory(`killed, most likely for growing past ${Math.round(mostBytes / mebibyte)} MiB`)
    }
    if (!child.killed && (signal === "SIGABRT" || signal === "SIGTRAP")) {
      return outOfMemory(`aborted, most likely for a batch of more than ${heapMebibytes} MiB`)
    }
    return new ExecutionFailure({ reason: `The engine's process ended with ${signal ?? `code ${code}`}` })
  }

  const ended = new Promise<void>((resolve) => {
    const end = (error: Error): void => {
      death ??= error
      for (const { fail } of waiting.values()) fail(death)
      waiting.clear()
      resolve()
    }
    child.on("error", ({ message }) => end(new ExecutionFailure({ reason: `The engine's process failed: ${message}` })))
    child.on("exit", (code, signal) => end(errorOfExit(code, signal)))
  })

  child.on("message", (bytes: Uint8Array) => {
    const reply: Reply = deserialize(bytes)
    waiting.get(reply.id)?.settle(reply)
    waiting.delete(reply.id)
    hold(waiting.size > 0 || child.killed)
  })

  const call = <N extends Name>(name: N, ...args: Arguments[N]): Promise<Results[N]> =>
    new Promise((resolve, fail) => {
      if (death !== undefined) return fail(death)
      const request: Request<N> = { id: sent++, name, arguments: pack(args) }
      const settle = (reply: Reply<N>): void => ("error" in reply ? fail(new Error(reply.error)) : resolve(reply.value))
      waiting.set(request.id, { settle, fail })
      hold(true)
      // If this cannot be sent, the exit will say why.
      child.send(request, () => undefined)
    })

  const kill = (): Promise<void> => {
    hold(true)
    child.kill("SIGKILL")
    return ended
  }

  /** Gives nothing if the process had to end, which stops its work as well. */
  const promptly = <A>(stopping: Promise<A>): Promise<A | undefined> => {
    const patience = setTimeout(() => void kill(), graceMs)
    return stopping.catch(() => kill().then(() => undefined)).finally(() => clearTimeout(patience))
  }

  const driver: Driver = {
    run: (statement) => call("run", statement),
    ask: (sql) => call("ask", sql),
    columns: (statement) => call("columns", statement).then(unpack),
    // The child has its threads to itself.
    open: (statement, wait, form) => call("open", statement, wait && "lane", form),
    next: (result) => call("next", result),
    finish: (result) => promptly(call("finish", result)),
    append: async (table, chunks) => {
      for (const chunk of chunks) {
        if (!(chunk instanceof Uint8Array)) throw new Error("These rows were sealed for another process")
        await call("append", table, [chunk])
      }
    },
    progress: () => call("progress"),
    cancel: () => promptly(call("cancel")),
    close: async () => (await promptly(call("close"))) === true
  }

  await call("start", settings, mostBytes).catch((error: unknown) => kill().then(() => Promise.reject(error)))
  return {
    connect: (caller) => call("connect", caller).then(() => driver),
    close: kill
  }
}
