/** The small query with 64 in flight, as one identity and as 1,000. Each identity is an OAuth2 client of the server. */
import { Array, Effect, Either } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Lake from "../data/lake.js"
import type { Finding } from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"
import type { Timed } from "../workers/protocol.js"

const queriesPerRun = 1000

const rateOf = (runs: Array<Timed>): number => (queriesPerRun * 1000) / Race.total([runs])

const delays = (who: string, runs: Array<Timed>): ReadonlyArray<Finding> => [
  { measure: `99th percentile, ${who}`, unit: "ms", ours: Race.total([runs], "p99Ms") },
  { measure: `Event loop's delay, 99th percentile, ${who}`, unit: "ms", ours: Race.total([runs], "loopDelayP99Ms") }
]

export const identities: Case = Effect.gen(function* () {
  const { source, warehouse } = yield* Lake.start(Events.small)
  const users = Array.makeBy(1000, (index) => `user-${index}`)
  const crowd = yield* Lake.addClients(warehouse, users)
  const ask = yield* Contestant.open(Contestant.ours, source)
  let sent = 0

  const runAs = (credentials: ReadonlyArray<string>) =>
    Effect.suspend(() => {
      const ids = Events.smallIds((sent += queriesPerRun), queriesPerRun)
      const queries = ids.map(Events.lookUp)
      return Effect.tap(ask({ op: "crowd", queries, credentials, inFlight: 64 }), ({ rows }) =>
        Answers.agree(ids.map(Events.rowOf), rows)
      )
    })

  yield* runAs([source.credential])
  const first = yield* runAs(crowd)
  const [one, many] = Array.unzip(
    yield* Effect.replicateEffect(Effect.zip(runAs([source.credential]), runAs(crowd)), effort(2, 1))
  )

  return [
    {
      measure: "Queries of 1,000 identities, warm",
      unit: "/s",
      ours: rateOf(many),
      against: { name: "one identity", value: Either.right(rateOf(one)) }
    },
    { measure: "Each identity's first query", unit: "/s", ours: rateOf([first]) },
    ...delays("one identity", one),
    ...delays("1,000 identities", many)
  ]
})
