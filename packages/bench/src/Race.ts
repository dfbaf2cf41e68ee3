/** Runs the same requests on every contestant, in turns, so that a slow minute of the machine hits them all. */
import { Array, Effect, Either } from "effect"
import * as Answers from "./Answers.js"
import * as Contestant from "./Contestant.js"
import type { Request, Rows, Source, Timed } from "./workers/protocol.js"

export const median = (values: ReadonlyArray<number>): number => {
  const sorted = values.toSorted((a, b) => a - b)
  const middle = (sorted.length - 1) / 2
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2
}

export const sum = (values: ReadonlyArray<number>): number => values.reduce((total, value) => total + value, 0)

export interface Options {
  readonly source: Source
  readonly requests: ReadonlyArray<Request>
  readonly peers: ReadonlyArray<Contestant.Contestant>
  /** Each round has new processes. A peer that is far behind runs only the first. */
  readonly rounds: number
  /** The runs of a request after its cold one. A contestant stops early once they took a second. */
  readonly warmRuns: number
  /** By default, an answer must hold the rows of our first. */
  readonly check?: (rows: Rows) => Effect.Effect<void, Contestant.Unable>
}

/** For each request, its runs. */
export type Runs = Record<"cold" | "warm", ReadonlyArray<Array<Timed>>>

export type Outcome<A> = Either.Either<A, Contestant.Unable>

export interface Results {
  readonly ours: Runs
  readonly of: (peer: Contestant.Contestant) => Outcome<Runs>
}

/** The sum of each request's median: of its time, or of one of its counts. */
export const total = (runs: Runs["cold"], count?: string): number =>
  sum(runs.map((timed) => median(timed.map((run) => (count === undefined ? run.ms : (run.counts[count] ?? NaN))))))

const warmBudgetMs = 1000

/** More rounds would take long, and say nothing new. */
const isFarBehind = (peer: Runs, ours: Runs): boolean => total(peer.warm) > Math.max(3000, 2 * total(ours.warm))

/** A peer that fails drops out, and its outcome says why. Our own failure ends the race. */
export const run = (options: Options): Effect.Effect<Results, Contestant.Unable> =>
  Effect.gen(function* () {
    const { requests, source } = options
    const noRuns = (): Runs => ({ cold: requests.map(() => []), warm: requests.map(() => []) })
    const ours = noRuns()
    const outcomes = new Map<Contestant.Contestant, Outcome<Runs>>(
      options.peers.map((peer) => [peer, Either.right(noRuns())])
    )

    const turn = Effect.fnUntraced(function* (ask: Contestant.Ask, runs: Runs, request: Request, index: number) {
      yield* ask({ op: "open", source, repeats: true })
      const cold = yield* ask(request)
      const warm: Array<Timed> = []
      while (warm.length < options.warmRuns && sum(warm.map(({ ms }) => ms)) < warmBudgetMs) {
        warm.push(yield* ask(request))
      }
      runs.cold[index]?.push(cold)
      runs.warm[index]?.push(...warm)

      const check = options.check ?? ((rows: Rows) => Answers.agree(ours.cold[index]?.[0]?.rows ?? [], rows))
      yield* Effect.forEach([cold, ...warm], ({ rows }) => check(rows))
    })

    const round = Effect.gen(function* () {
      const peers = options.peers.filter((peer) =>
        Either.match(outcomes.get(peer)!, { onLeft: () => false, onRight: (runs) => !isFarBehind(runs, ours) })
      )
      const askUs = yield* Contestant.start(Contestant.ours)
      const started = yield* Effect.forEach(peers, (peer) => Effect.either(Contestant.start(peer)))
      const lanes = Array.zip(peers, started)
      // A process that is still loading its modules would take a core from the first to be timed.
      for (const ask of [askUs, ...Array.getRights(started)]) yield* Effect.ignore(ask({ op: "open", source }))

      for (const [index, request] of requests.entries()) {
        yield* turn(askUs, ours, request, index)
        for (const [peer, ask] of lanes) {
          const outcome = yield* Either.all([ask, outcomes.get(peer)!]).pipe(
            Effect.flatMap(([ask, runs]) => Effect.as(turn(ask, runs, request, index), runs)),
            Effect.either
          )
          outcomes.set(peer, outcome)
        }
      }
    })

    yield* Effect.repeatN(Effect.scoped(round), options.rounds - 1)
    return { ours, of: (peer) => outcomes.get(peer)! }
  })
