/** Many small requests, one after another, each with values of its own. */
import { Array, Effect } from "effect"
import * as Answers from "./Answers.js"
import type { Ask, Unable } from "./Contestant.js"
import { effort } from "./effort.js"
import type { Request, Rows, Timed } from "./workers/protocol.js"

/** The nth request, and its right answer. Its values must be new, or we would answer from our cache of results. */
export type Series = (index: number) => { readonly request: Request; readonly answer: Rows }

export type Runs = Array<Timed>

const blockLength = 25

/** Gives each contestant's timed runs. They take turns block by block, and the first half of the blocks warms them up. */
export const inTurns = (
  contestants: ReadonlyArray<Ask>,
  series: Series,
  blocks: number = effort(40, 12)
): Effect.Effect<ReadonlyArray<Runs>, Unable> =>
  Effect.gen(function* () {
    const lanes = contestants.map((ask) => ({ ask, runs: Array.empty<Timed>() }))
    for (let block = 0; block < blocks; block++) {
      const steps = Array.makeBy(blockLength, (offset) => series(block * blockLength + offset))
      for (const { ask, runs } of lanes) {
        for (const { answer, request } of steps) {
          const run = yield* ask(request)
          yield* Answers.agree(answer, run.rows)
          if (2 * block >= blocks) runs.push(run)
        }
      }
    }
    return lanes.map(({ runs }) => runs)
  })
