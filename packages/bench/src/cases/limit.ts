/** Any ten rows of a table of 1,000 files on MinIO. */
import { Effect } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import { dataFusion, duckDbIceberg, pyIceberg } from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Lake from "../data/lake.js"
import * as Finding from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"

export const limit: Case = Effect.gen(function* () {
  const { source } = yield* Lake.start({ events: { kind: "events", files: 1000, rowsPerFile: 1000 } })
  const peers = [pyIceberg, duckDbIceberg, dataFusion]
  const results = yield* Race.run({
    source,
    requests: [Events.select("events", { columns: Events.columns, limit: 10 })],
    peers,
    rounds: effort(3, 1),
    warmRuns: 5,
    check: (rows) => {
      const ids = [...new Set(rows.map(([id]) => Number(id)))]
      return Answers.agree(
        Array.from({ length: 10 }, (_, index) => Events.rowOf(ids[index] ?? NaN)),
        rows
      )
    }
  })

  return [
    ...peers.map((peer) => Finding.ofRace("LIMIT 10", results, "cold", peer)),
    ...peers.map((peer) => Finding.ofRace("LIMIT 10", results, "warm", peer)),
    {
      measure: "Files touched, cold",
      unit: "",
      ours: Race.total(results.ours.cold, "dataFiles")
    }
  ]
})
