/** Decides which statements run, so that no caller keeps another waiting, and no statement waits for itself. */
import * as Turns from "./Turns.js"

export interface Claim {
  /** Who asks. It serves only to share the engine fairly. */
  readonly caller: string
  /** How many statements that hold a place wait for this one. */
  readonly depth: number
  /** Whether it goes at the pace of the application, which may never read its result. */
  readonly isPaced: boolean
}

export interface Place {
  /** Starts the clock. Were the time to open an instance counted, a burst would open one for each of its statements. */
  readonly begin: () => void
  readonly leave: () => void
}

export interface Places {
  /** How many short statements run at once. */
  readonly usual: number
  /** Calls `start` when there is a place, perhaps at once. The result withdraws a claim that still waits. */
  readonly claim: (claim: Claim, start: (place: Place) => void) => () => void
}

/** Short statements queue for a few instances. One that outlasts this makes room for the next. */
const shortMs = 100
const deepest = 3

/** A statement may wait for those of a higher rank, and never the other way round. */
const rankOf = ({ depth, isPaced }: Claim): number => 2 * Math.min(depth, deepest) + (isPaced ? 0 : 1)

export const make = (total: number, threads: number): Places => {
  const usual = Math.max(4, 2 * threads)
  const young = new Set<Place>()

  // Each caller gets half of what the others leave free. Each rank in use adds a place that only higher ones can take.
  const turns: Turns.Turns<number> = Turns.make((rank, own) => {
    if (young.size >= usual) return false
    let free = total - turns.running()
    for (let lower = 0; lower < rank; lower++) if (turns.running(lower) > 0) free++
    return own < free
  })

  const claim: Places["claim"] = (wanted, start) =>
    turns.request({ caller: wanted.caller, kind: rankOf(wanted) }, (end) => {
      let ageing: NodeJS.Timeout | undefined
      const place: Place = {
        begin: () => void (ageing ??= setTimeout(() => young.delete(place) && turns.wake(), shortMs)),
        leave: () => {
          clearTimeout(ageing)
          young.delete(place)
          end()
        }
      }
      young.add(place)
      start(place)
    })

  return { usual, claim }
}
