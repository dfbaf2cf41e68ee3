/** Small writes from many callers and processes, and what they leave behind. The tables lie on the local disk. */
import * as Cli from "@effect-iceberg/interop/Cli"
import * as Process from "@effect-iceberg/interop/Process"
import { Array, Effect, Either, Number as Num } from "effect"
import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Events from "../data/events.js"
import * as Lakes from "../data/lake.js"
import { effort } from "../effort.js"
import { type Finding, mebibytes } from "../Finding.js"
import type { Done, Job, Lake } from "../workers/ingest.js"

const processes = 8
const appendsEach = effort(50, 5)
const callers = 256
const upserts = 40
const someCommits = effort(600, 30)
const allCommits = effort(2000, 100)

type Ask = (job: Job) => Effect.Effect<Done>

const worker = fileURLToPath(new URL("../../dist/ingest.js", import.meta.url))

const start = Effect.fnUntraced(function* (lake: Lake) {
  const { child, stderr } = yield* Process.start(process.execPath, [worker, JSON.stringify(lake)], {
    interactive: true
  })
  const lines = createInterface({ input: child.stdout! })[Symbol.asyncIterator]()
  const ask: Ask = (job) =>
    Effect.promise(async () => {
      child.stdin?.write(`${JSON.stringify(job)}\n`)
      const line = await lines.next()
      if (line.done) throw new Error(`The worker exited: ${stderr()}`)
      return JSON.parse(line.value)
    })
  yield* ask({ op: "sql", text: "CREATE SCHEMA IF NOT EXISTS bench" })
  return ask
})

const create = (ask: Ask, table: string) =>
  ask({ op: "sql", text: `CREATE TABLE ${table} (id BIGINT PRIMARY KEY, name VARCHAR)` })

/** The table has each id below `count` once. */
const checkIds = (ask: Ask, table: string, count: number) =>
  Effect.flatMap(ask({ op: "sum", table, from: 0 }), ({ rows }) => Answers.agree([Events.tallyOf(count)], rows))

const alone = { callers: 1, identities: 1, rowsPerCall: 1, firstId: 0 } as const

const flagsOf = (lake: Lake): ReadonlyArray<string> =>
  "uri" in lake ? ["--uri", lake.uri, "--credential", lake.credential] : ["--warehouse", lake.warehouse]

const contention = Effect.fnUntraced(function* (way: string, lake: Lake) {
  const first = yield* start(lake)
  yield* create(first, "shared")
  const writers = [first, ...(yield* Effect.replicateEffect(start(lake), processes - 1))]
  const upkeep = yield* Process.start(process.execPath, [Cli.binary, "maintain", ...flagsOf(lake), "--every", "1s"])
  yield* Process.waitUntil(upkeep, () => upkeep.stdout() !== "")

  const runs = yield* Effect.forEach(
    writers,
    (ask, index) =>
      ask({ ...alone, op: "append", table: "shared", callsEach: appendsEach, firstId: index * appendsEach }),
    { concurrency: "unbounded" }
  )
  const failed = runs.flatMap((run) => run.failures).length
  if (failed === 0) yield* checkIds(first, "shared", processes * appendsEach)

  const work = `Eight processes append beside maintain, ${way}`
  const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0
  const rate = (1000 * processes * appendsEach) / Math.max(...runs.map((run) => run.ms))
  return [
    { measure: `${work}: failed appends`, unit: "", ours: failed },
    { measure: `${work}: failed upkeep`, unit: "", ours: count(upkeep.stderr(), /^error/gm) },
    { measure: `${work}: compactions`, unit: "", ours: count(upkeep.stdout(), /compact\W+done/g) },
    { measure: `${work}: appends`, unit: "/s", ours: rate },
    { measure: `${work}: slowest append`, unit: "ms", ours: Math.max(...runs.map((run) => run.slowestMs)) }
  ] satisfies ReadonlyArray<Finding>
}, Effect.scoped)

/** Runs a job on a new table, and gives its time and its rows a second. */
const measure = Effect.fnUntraced(function* (ask: Ask, job: Extract<Job, { readonly callers: number }>) {
  yield* create(ask, job.table)
  const { failures, ms } = yield* ask(job)
  if (failures.length > 0) return yield* Effect.fail(new Error(`${failures.length} calls failed: ${failures[0]}`))
  const rows = job.callers * job.callsEach * job.rowsPerCall
  yield* checkIds(ask, job.table, rows)
  return { ms, rate: (1000 * rows) / ms }
})

const batching = Effect.fnUntraced(function* (ask: Ask, identities: number) {
  const crowd = { callers, identities, rowsPerCall: 5, firstId: 0 }
  const plain = yield* measure(ask, { ...crowd, op: "append", table: `plain_${identities}`, callsEach: 1 })
  const batched = yield* measure(ask, {
    ...crowd,
    op: "batch",
    table: `batched_${identities}`,
    callsEach: effort(16, 4)
  })
  return {
    measure: `Rows from ${callers} callers through an appender, ${identities === 1 ? "one identity" : `${identities} identities`}`,
    unit: "/s",
    ours: batched.rate,
    against: { name: "plain appends", value: Either.right(plain.rate) }
  } satisfies Finding
})

const upserting = Effect.fnUntraced(function* (ask: Ask) {
  yield* measure(ask, { ...alone, op: "upsert", table: "warm_up", callsEach: upserts })
  const inTurn = yield* measure(ask, { ...alone, op: "upsert", table: "in_turn", callsEach: upserts })
  const atOnce = yield* measure(ask, { ...alone, op: "upsert", table: "at_once", callers: upserts, callsEach: 1 })
  return {
    measure: `${upserts} upserts at once`,
    unit: "ms",
    ours: atOnce.ms,
    against: { name: "the same in turn", value: Either.right(inTurn.ms) }
  } satisfies Finding
})

const bytesIn = (folder: string): number =>
  Num.sumAll(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => statSync(join(entry.parentPath, entry.name)).size)
  )

const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN

const history = Effect.gen(function* () {
  const lake = { warehouse: yield* Process.tempFolder }
  const ask = yield* start(lake)
  yield* create(ask, "trickle")
  const sizeAfter = (firstId: number, commits: number) =>
    Effect.map(
      ask({ ...alone, op: "append", table: "trickle", callsEach: commits - firstId, firstId }),
      (): Finding => ({
        measure: `A warehouse after ${commits} one-row commits`,
        unit: "MiB",
        ours: mebibytes(bytesIn(lake.warehouse))
      })
    )
  const sizes = [yield* sizeAfter(0, someCommits), yield* sizeAfter(someCommits, allCommits)]

  yield* Cli.run(["maintain", ...flagsOf(lake)])
  yield* checkIds(ask, "trickle", allCommits)
  yield* measure(ask, { ...alone, op: "append", table: "whole", callsEach: 1, rowsPerCall: allCommits })
  const pairs = yield* Effect.forEach(Array.range(1, effort(200, 20)), (from) =>
    Effect.zip(ask({ op: "sum", table: "trickle", from }), ask({ op: "sum", table: "whole", from }))
  )
  const query: Finding = {
    measure: "A query on that table after maintain, warm",
    unit: "ms",
    ours: median(pairs.map(([ours]) => ours.ms)),
    against: { name: "written in one commit", value: Either.right(median(pairs.map(([, whole]) => whole.ms))) }
  }
  return [...sizes, query]
}).pipe(Effect.scoped)

export const ingest: Case = Effect.gen(function* () {
  const embedded = yield* contention("embedded", { warehouse: yield* Process.tempFolder })
  const overRest = yield* Effect.scoped(
    Effect.flatMap(Lakes.serve(yield* Process.tempFolder, "writer"), ({ uri, credential }) =>
      contention("over REST", { uri, credential })
    )
  )
  const ask = yield* start({ warehouse: yield* Process.tempFolder })
  const shared = [yield* upserting(ask), yield* batching(ask, 1), yield* batching(ask, 16)]
  return [...embedded, ...overRest, ...shared, ...(yield* history)]
})
