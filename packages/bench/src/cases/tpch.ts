/** The 22 queries of TPC-H, over local files. */
import { Effect } from "effect"
import type { Case } from "../Case.js"
import { dataFusion, duckDbIceberg, plainDuckDb } from "../Contestant.js"
import * as Recipes from "../data/recipes.js"
import * as Tpch from "../data/tpch.js"
import * as Finding from "../Finding.js"
import { effort, isBrief } from "../effort.js"
import * as Race from "../Race.js"

export const tpch: Case = Effect.gen(function* () {
  // DataFusion alone takes longer than all the others.
  const peers = isBrief ? [plainDuckDb, duckDbIceberg] : [plainDuckDb, duckDbIceberg, dataFusion]
  const results = yield* Race.run({
    source: yield* Recipes.local(yield* Tpch.recipes),
    requests: yield* Tpch.queries,
    peers,
    rounds: effort(2, 1),
    warmRuns: 1
  })

  return (["cold", "warm"] as const).flatMap((cache) =>
    peers.map((peer) => Finding.ofRace("22 queries", results, cache, peer))
  )
})
