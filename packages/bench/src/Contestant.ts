/** Us and our peers. Each runs in a process of its own, and times its own work. */
import * as Install from "@effect-iceberg/interop/Install"
import * as Process from "@effect-iceberg/interop/Process"
import * as Programs from "@effect-iceberg/interop/Programs"
import { Cause, Data, Effect, Schema, type Scope } from "effect"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { Reply, type Request, type Source, type Timed } from "./workers/protocol.js"

/** A contestant could not be installed, could not do the work, or gave a wrong answer. */
export class Unable extends Data.TaggedError("Unable")<{ readonly message: string }> {}

export interface Contestant {
  readonly name: string
  /** Installs it, and gives its command line. */
  readonly command: Effect.Effect<readonly [string, ...Array<string>]>
}

export const script = (name: string): URL => new URL(`../python/${name}.py`, import.meta.url)

export const workerPath = (name: string): string => fileURLToPath(new URL(`../dist/${name}.js`, import.meta.url))

const inNode = (name: string, worker: string): Contestant => ({
  name,
  command: Effect.succeed([
    process.execPath,
    ...(process.env["BENCH_PROFILES"] ? ["--cpu-prof", `--cpu-prof-dir=${process.env["BENCH_PROFILES"]}`] : []),
    workerPath(worker)
  ])
})

const inPython = (name: string, python: Effect.Effect<string>, worker: string): Contestant => ({
  name,
  command: Effect.map(python, (interpreter) => [interpreter, "-B", fileURLToPath(script(worker))])
})

/** An interpreter that has the newest DuckDB for which PyPI has the Iceberg extension. */
export const duckDbPython: Effect.Effect<string> = Install.python(
  "duckdb==1.5.5",
  ...["iceberg", "avro", "httpfs", "tpch"].map((extension) => `duckdb-extension-${extension}==1.5.5`)
)

export const ours: Contestant = inNode("effect-iceberg", "ours")
export const plainDuckDb: Contestant = inNode("plain DuckDB", "plain")
export const pyIceberg: Contestant = inPython("PyIceberg", Programs.pyiceberg, "peer_pyiceberg")
export const duckDbIceberg: Contestant = inPython("DuckDB Iceberg", duckDbPython, "peer_duckdb")
export const dataFusion: Contestant = inPython("DataFusion", Programs.pyiceberg, "peer_datafusion")

export type Ask = (request: Request) => Effect.Effect<Timed, Unable>

const decodeReply = Schema.decodeUnknownSync(Schema.parseJson(Reply))

const install = (contestant: Contestant) =>
  Effect.catchAllCause(contestant.command, (cause) => new Unable({ message: `not installed: ${Cause.pretty(cause)}` }))

/** Starts a contestant's process. */
export const start = (contestant: Contestant): Effect.Effect<Ask, Unable, Scope.Scope> =>
  Effect.gen(function* () {
    const [program, ...args] = yield* install(contestant)
    const { child, exited, stderr } = yield* Process.start(program, args, { interactive: true })
    // It ends by itself when its input does, and only then writes its profile.
    yield* Effect.addFinalizer(() =>
      Effect.promise(() => (child.stdin?.end(), exited)).pipe(Effect.interruptible, Effect.timeoutOption("10 seconds"))
    )
    const lines = createInterface({ input: child.stdout! })[Symbol.asyncIterator]()

    return Effect.fnUntraced(function* (request) {
      child.stdin?.write(`${JSON.stringify(request)}\n`)
      const line = yield* Effect.promise(() => lines.next())
      const reply = line.done ? { error: `it exited: ${stderr()}` } : decodeReply(line.value)
      return "error" in reply ? yield* new Unable({ message: reply.error }) : reply
    })
  })

/** Starts a contestant's process, with a client of this source. */
export const open = (contestant: Contestant, source: Source): Effect.Effect<Ask, Unable, Scope.Scope> =>
  Effect.tap(start(contestant), (ask) => ask({ op: "open", source }))

/** Answers one request in a process that then ends. */
export const once = (contestant: Contestant, source: Source, request: Request): Effect.Effect<Timed, Unable> =>
  Effect.scoped(Effect.flatMap(open(contestant, source), (ask) => ask(request)))
