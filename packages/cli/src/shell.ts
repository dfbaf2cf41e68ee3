/** Reads statements from a terminal, and runs each as it ends. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { mkdir, readFile, writeFile } from "node:fs/promises"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { fromEnvironment } from "./arguments.js"
import { say } from "./streams.js"

const historySize = 1000

const closed = /[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\/|(\$\w*\$)[^]*?\1|\w+/g

/** Whether the text ends with a `;` that is outside quotes, comments and a transaction, which has to run as one script. */
export const isComplete = (text: string): boolean => {
  const bare = text.replace(closed, (found) => (/^\w+$/.test(found) ? found : /^(?:--|\/\*)/.test(found) ? " " : "x"))
  if (/['"]|\/\*|\$\w*\$/.test(bare) || !/;\s*$/.test(bare)) return false
  const last = [...bare.matchAll(/(?:^|;)\s*(begin|start|commit|end|rollback|abort)\b/gi)].at(-1)?.[1] ?? ""
  return !/begin|start/i.test(last)
}

/** Ctrl-C cancels the statement that runs or is being typed, and Ctrl-D ends the shell. */
export const shell = <R>(run: (script: string) => Effect.Effect<void, Error, R>): Effect.Effect<void, never, R> =>
  Effect.gen(function* () {
    const path = join(
      fromEnvironment("XDG_STATE_HOME") ?? join(homedir(), ".local", "state"),
      "effect-iceberg",
      "history"
    )
    const saved = yield* Effect.promise(() => readFile(path, "utf8").catch(() => ""))
    const history = saved.split("\n").filter(Boolean).reverse()
    const terminal = createInterface({ input: process.stdin, output: process.stdout, history, historySize })
    const lines = terminal[Symbol.asyncIterator]()

    let latest = history
    terminal.on("history", (entries) => (latest = entries))
    // Statements may hold personal values. A home that cannot be written to only costs the history.
    const save = Effect.promise(() =>
      mkdir(dirname(path), { recursive: true })
        .then(() => writeFile(path, `${latest.toReversed().join("\n")}\n`, { mode: 0o600 }))
        .catch(() => undefined)
    )
    yield* Effect.addFinalizer(() =>
      Effect.zipRight(
        save,
        Effect.sync(() => terminal.close())
      )
    )

    let script = ""
    let running: Fiber.RuntimeFiber<void, Error> | undefined
    let isOpen = true
    const prompt = (): void => {
      terminal.setPrompt(script === "" ? "iceberg> " : "    ...> ")
      if (isOpen) terminal.prompt()
    }
    terminal.on("close", () => (isOpen = false))
    terminal.on("SIGINT", () => {
      if (running !== undefined) return running.unsafeInterruptAsFork(running.id())
      script = ""
      terminal.write(null, { ctrl: true, name: "e" })
      terminal.write(null, { ctrl: true, name: "u" })
      prompt()
    })

    const take = Effect.fnUntraced(function* (line: string) {
      if (script === "" && /^\s*(?:exit|quit|\\q);?\s*$/i.test(line)) return false
      script = `${script}${line}\n`.replace(/^[\s;]+/, "")
      if (isComplete(script)) {
        running = yield* Effect.fork(run(script))
        yield* Effect.catchAllCause(Fiber.join(running), (cause) => {
          const error = Cause.squash(cause)
          return say(
            Cause.isInterruptedOnly(cause)
              ? "cancelled"
              : `error: ${error instanceof Error ? error.message : String(error)}`
          )
        })
        running = undefined
        script = ""
        yield* save
      }
      prompt()
      return true
    })

    yield* say('End each statement with ";". Ctrl-C cancels one, and Ctrl-D leaves.')
    prompt()
    yield* Stream.runForEachWhile(
      Stream.orDie(Stream.fromAsyncIterable({ [Symbol.asyncIterator]: () => lines }, Cause.die)),
      take
    )
  }).pipe(Effect.scoped)
