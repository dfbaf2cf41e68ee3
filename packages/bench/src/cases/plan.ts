/** A selective query over 50,000 files. Only their statistics rule files out, so every manifest is read. */
import * as Cli from "@effect-iceberg/interop/Cli"
import { Duration, Effect, Schema } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import { dataFusion, duckDbIceberg, pyIceberg } from "../Contestant.js"
import { select } from "../data/events.js"
import * as ManyFiles from "../data/manyFiles.js"
import * as Finding from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"
import type { LocalSource, Rows } from "../workers/protocol.js"

const { from, to } = ManyFiles.selected
const query = select("wide", { columns: ["id"], where: `id >= ${from} AND id < ${to}` })
const expected = Array.from({ length: to - from }, (_, index) => [from + index])

const decodeIds = Schema.decodeUnknownSync(Schema.parseJson(Schema.Array(Schema.Struct({ id: Schema.Number }))))

const wholeProcess = Effect.fnUntraced(function* (work: string, source: LocalSource) {
  const flags = ["--warehouse", source.warehouse, "--namespace", "bench", "--format", "json"]
  const ours = Effect.map(Cli.run(["sql", ...flags, query.sql]), (json) => decodeIds(json).map(({ id }) => [id]))
  const theirs = Effect.map(Contestant.once(pyIceberg, source, query), ({ rows }) => rows)

  const time = (process: typeof theirs, runs: number) =>
    Effect.timed(process).pipe(
      Effect.tap(([, rows]) => Answers.agree(expected, rows)),
      Effect.map(([duration]) => Duration.toMillis(duration)),
      Effect.replicateEffect(runs),
      Effect.map(Race.median)
    )

  return {
    measure: `${work}, whole process`,
    unit: "ms",
    ours: yield* time(ours, effort(3, 1)),
    against: { name: pyIceberg.name, value: yield* Effect.either(time(theirs, 1)) }
  } satisfies Finding.Finding
})

const measure = Effect.fnUntraced(function* (writer: string, source: LocalSource) {
  const runs = { source, rounds: effort(3, 1), warmRuns: 10 }
  const plans = yield* Race.run({ ...runs, requests: [{ op: "plan", table: "wide", from, to }], peers: [pyIceberg] })
  // These two give no plan by itself, so they and we run the whole query.
  const engines = [duckDbIceberg, dataFusion]
  const check = (rows: Rows) => Answers.agree(expected, rows)
  const queries = yield* Race.run({ ...runs, requests: [query], peers: engines, check })

  return [
    Finding.ofRace(`Plan, ${writer}`, plans, "cold", pyIceberg),
    Finding.ofRace(`Plan, ${writer}`, plans, "warm", pyIceberg),
    ...(["cold", "warm"] as const).flatMap((cache) =>
      engines.map((peer) => Finding.ofRace(`Query, ${writer}`, queries, cache, peer))
    ),
    yield* wholeProcess(`Query, ${writer}`, source)
  ]
})

export const plan: Case = Effect.gen(function* () {
  return [
    ...(yield* measure("our manifests", yield* ManyFiles.byUs(1))),
    ...(yield* measure("PyIceberg's manifests", yield* ManyFiles.byPyIceberg))
  ]
})
