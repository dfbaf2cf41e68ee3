/** Runs the cases that the command line names, or all of them, and prints a table for each. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Cause, Console, Duration, Effect } from "effect"
import { availableParallelism, cpus, loadavg, totalmem } from "node:os"
import type { Case } from "./Case.js"
import { append } from "./cases/append.js"
import { bulkInsert } from "./cases/bulkInsert.js"
import { files } from "./cases/files.js"
import { identities } from "./cases/identities.js"
import { ingest } from "./cases/ingest.js"
import { limit } from "./cases/limit.js"
import { plan } from "./cases/plan.js"
import { policies } from "./cases/policies.js"
import { rowsOut } from "./cases/rowsOut.js"
import { scaling } from "./cases/scaling.js"
import { server } from "./cases/server.js"
import { smallLocal } from "./cases/smallLocal.js"
import { smallQuery } from "./cases/smallQuery.js"
import { tpch } from "./cases/tpch.js"
import { tpchS3 } from "./cases/tpchS3.js"
import * as Finding from "./Finding.js"

const cases = new Map<string, Case>([
  ["plan", plan],
  ["tpch", tpch],
  ["tpch-s3", tpchS3],
  ["small-query", smallQuery],
  ["small-local", smallLocal],
  ["identities", identities],
  ["limit", limit],
  ["policies", policies],
  ["append", append],
  ["ingest", ingest],
  ["bulk-insert", bulkInsert],
  ["rows-out", rowsOut],
  ["files", files],
  ["scaling", scaling],
  ["server", server]
])

const preface = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, \
Node ${process.version}, load ${loadavg()[0]?.toFixed(1)}. Figures are medians.
Cold: the first request of a new client, whose process is new in each round. The system's file cache is warm.
Warm: the same client again.`

const fail = (message: string) => Effect.tap(Console.error(message), () => void (process.exitCode = 1))

const run = (name: string, work: Case) =>
  Effect.gen(function* () {
    const [duration, findings] = yield* Effect.timed(Effect.scoped(work))
    yield* Console.log(`\n## ${name} (${Math.round(Duration.toSeconds(duration))} s)\n\n${Finding.format(findings)}`)
    if (findings.some(Finding.hasWrongAnswer)) yield* fail("The answers do not agree")
  }).pipe(Effect.catchAllCause((cause) => fail(`\n## ${name} failed\n\n${Cause.pretty(cause)}`)))

const main = Effect.gen(function* () {
  const names = process.argv.slice(2).filter((argument) => argument !== "--brief")
  const unknown = names.find((name) => !cases.has(name))
  if (unknown !== undefined) return yield* fail(`No case is named ${unknown}. Try: ${[...cases.keys()].join(", ")}`)

  yield* Console.log(preface)
  for (const [name, work] of cases) if (names.length === 0 || names.includes(name)) yield* run(name, work)
})

NodeRuntime.runMain(main)
