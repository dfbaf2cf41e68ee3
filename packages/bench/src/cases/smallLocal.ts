/** Small queries on ten local files with an embedded catalog, beside plain DuckDB over the same files. */
import { Effect, Either } from "effect"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Recipes from "../data/recipes.js"
import { effort } from "../effort.js"
import type { Finding } from "../Finding.js"
import * as Race from "../Race.js"
import * as Series from "../Series.js"

const beside = (measure: string, ours: Series.Runs, name: string, theirs: Series.Runs): Finding => ({
  measure,
  unit: "ms",
  ours: Race.total([ours]),
  against: { name, value: Either.right(Race.total([theirs])) }
})

export const smallLocal: Case = Effect.gen(function* () {
  const source = yield* Recipes.local(Events.small)
  const ours = yield* Contestant.open(Contestant.ours, source)
  const plain = yield* Contestant.open(Contestant.plainDuckDb, source)
  const inChild: Contestant.Ask = (request) => ours(request.op === "query" ? { ...request, isUnsafe: true } : request)

  const [lookUps = [], plainLookUps = []] = yield* Series.inTurns([ours, plain], Events.lookUps(0))
  const [sums = [], plainSums = []] = yield* Series.inTurns([ours, plain], Events.aggregates)
  const [children = []] = yield* Series.inTurns([inChild], Events.lookUps(1000), effort(20, 12))
  const [repeats = []] = yield* Series.inTurns([ours], () => Events.aggregates(0))

  return [
    beside("A look-up, warm", lookUps, Contestant.plainDuckDb.name, plainLookUps),
    beside("An aggregate over a range, warm", sums, Contestant.plainDuckDb.name, plainSums),
    beside("A look-up as sql.unsafe text, in a child process", children, "the sql template", lookUps),
    { measure: "The same aggregate again, from the cache of results", unit: "ms", ours: Race.total([repeats]) }
  ]
})
