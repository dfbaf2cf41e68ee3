/** A query of a million rows of four columns, into an array of objects. */
import { Effect } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import { plainDuckDb } from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Recipes from "../data/recipes.js"
import * as Finding from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"

export const rowsOut: Case = Effect.gen(function* () {
  const driver = { ...plainDuckDb, name: "getRowObjectsJS" }
  const results = yield* Race.run({
    source: yield* Recipes.local({ events: { kind: "events", files: 1, rowsPerFile: 1_000_000 } }),
    requests: [{ op: "objects", sql: "SELECT * FROM events" }],
    peers: [driver],
    rounds: effort(3, 1),
    warmRuns: 1,
    check: (rows) => Answers.agree([Events.tallyOf(1_000_000)], rows)
  })
  return (["cold", "warm"] as const).map((cache) => Finding.ofRace("A million rows", results, cache, driver))
})
