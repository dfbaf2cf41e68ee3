/** One row by its id, as a given user over REST and MinIO. Each query has another id, and waits for the last. */
import { Effect, Either } from "effect"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import { dataFusion, duckDbIceberg, ours, pyIceberg } from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Lake from "../data/lake.js"
import { effort } from "../effort.js"
import type { Finding } from "../Finding.js"
import * as Race from "../Race.js"
import * as Series from "../Series.js"

const rateOf = (runs: Series.Runs = []): number => 1000 / Race.total([runs])

export const smallQuery: Case = Effect.gen(function* () {
  const { source } = yield* Lake.start(Events.small)
  const askUs = yield* Contestant.open(ours, source)
  // The server warms up too, and would otherwise do so at the cost of whoever is first.
  const [runs = []] = yield* Series.inTurns([askUs], Events.lookUps(0))

  const rates = yield* Effect.forEach([duckDbIceberg, pyIceberg, dataFusion], (peer, index) =>
    Effect.gen(function* () {
      const blocks = peer === duckDbIceberg ? effort(40, 12) : effort(4, 2)
      const race = yield* Contestant.open(peer, source).pipe(
        Effect.flatMap((ask) => Series.inTurns([askUs, ask], Events.lookUps(1000 * (index + 1)), blocks)),
        Effect.scoped,
        Effect.either
      )
      return {
        measure: "Queries, warm",
        unit: "/s",
        ours: rateOf(Either.getOrElse(race, () => [runs])[0]),
        against: { name: peer.name, value: Either.map(race, ([, theirs]) => rateOf(theirs)) }
      } satisfies Finding
    })
  )
  const requests = Race.sum(runs.map(({ counts }) => counts["catalogRequests"] ?? NaN)) / runs.length
  return [...rates, { measure: "Catalog requests a query", unit: "", ours: requests }]
})
