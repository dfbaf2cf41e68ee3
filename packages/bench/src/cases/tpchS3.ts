/** The 22 queries of TPC-H, over REST and MinIO with vended credentials. */
import { Effect, Either } from "effect"
import type { Case } from "../Case.js"
import { dataFusion, duckDbIceberg } from "../Contestant.js"
import * as Lake from "../data/lake.js"
import * as Tpch from "../data/tpch.js"
import * as Finding from "../Finding.js"
import { isBrief } from "../effort.js"
import * as Race from "../Race.js"

export const tpchS3: Case = Effect.gen(function* () {
  const { source, tables } = yield* Lake.start(yield* Tpch.recipes)
  const requests = yield* Tpch.queries
  const peers = isBrief ? [duckDbIceberg] : [duckDbIceberg, dataFusion]
  const results = yield* Race.run({ source, requests, peers, rounds: 1, warmRuns: 1 })

  // A query needs every chunk of the columns that it names: none filters on the keys by which the rows are sorted.
  const columns = Object.values(tables).flatMap(({ columnBytes }) => Object.entries(columnBytes))
  const needed = requests.flatMap(({ sql }) => columns.filter(([name]) => Tpch.mentions(sql, name)))

  return [
    ...(["cold", "warm"] as const).flatMap((cache) =>
      peers.map((peer) => Finding.ofRace("22 queries", results, cache, peer))
    ),
    {
      measure: "Data fetched, cold",
      unit: "MiB",
      ours: Finding.mebibytes(Race.total(results.ours.cold, "dataBytes")),
      against: {
        name: "the needed chunks",
        value: Either.right(Finding.mebibytes(Race.sum(needed.map(([, bytes]) => bytes))))
      }
    }
  ]
})
