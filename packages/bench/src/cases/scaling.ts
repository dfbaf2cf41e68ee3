/** The same work at two sizes, one ten times the other, each cold in a process of its own. */
import { Effect, Either } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Events from "../data/events.js"
import * as ManyFiles from "../data/manyFiles.js"
import * as Recipes from "../data/recipes.js"
import { type Finding, mebibytes } from "../Finding.js"
import * as Race from "../Race.js"
import type { Request, Source } from "../workers/protocol.js"

interface Work {
  readonly measure: string
  readonly request: Request
  readonly source: (scale: number) => Effect.Effect<Source>
  readonly answer: (scale: number) => ReadonlyArray<number>
}

const works: ReadonlyArray<Work> = [
  {
    measure: "Stream the plan of 500,000 files",
    request: { op: "tasks", table: "wide" },
    source: ManyFiles.byUs,
    answer: (scale) => [scale * 50_000]
  },
  {
    measure: "Stream the rows of 10,000 files",
    request: { op: "stream", sql: "SELECT * FROM events" },
    source: (scale) => Recipes.local({ events: { kind: "events", files: scale * 1000, rowsPerFile: 100 } }),
    answer: (scale) => Events.tallyOf(scale * 100_000)
  },
  {
    measure: "Stream 10 million rows",
    request: { op: "stream", sql: "SELECT * FROM events" },
    source: (scale) => Recipes.local({ events: { kind: "events", files: 1, rowsPerFile: scale * 1_000_000 } }),
    answer: (scale) => Events.tallyOf(scale * 1_000_000)
  }
]

const runAt = Effect.fnUntraced(function* ({ answer, request, source }: Work, scale: number) {
  const { ours } = yield* Race.run({
    source: yield* source(scale),
    requests: [request],
    peers: [],
    rounds: 1,
    warmRuns: 0,
    check: (rows) => Answers.agree([answer(scale)], rows)
  })
  return ours.cold
})

const measure = Effect.fnUntraced(function* (work: Work) {
  const [small, large] = [yield* runAt(work, 1), yield* runAt(work, 10)]
  const against = { name: "a tenth of it", value: Either.right(Race.total(small)) }
  const peak = mebibytes(Race.total(large, "peakBytes"))
  return [
    { measure: work.measure, unit: "ms", ours: Race.total(large), against },
    { measure: `${work.measure}, peak memory`, unit: "MiB", ours: peak }
  ] satisfies ReadonlyArray<Finding>
})

export const scaling: Case = Effect.map(Effect.forEach(works, measure), (findings) => findings.flat())
