/** A fair queue for something scarce, of which no one caller gets all. */

export interface Turns {
  /** Calls `start` when the caller's turn comes, perhaps at once. The result withdraws a request that still waits. */
  readonly request: (caller: string, start: () => void) => () => void
  readonly finish: (caller: string) => void
  /** Looks again at `isOpen`. */
  readonly wake: () => void
}

export interface Options {
  readonly total: number
  readonly perCaller: number
  /** A further condition for any turn to start. */
  readonly isOpen?: () => boolean
}

export const make = ({ isOpen = () => true, perCaller, total }: Options): Turns => {
  const waiting = new Set<{ readonly caller: string; readonly start: () => void }>()
  const running = new Map<string, number>()
  let count = 0

  const wake = (): void => {
    for (const waiter of waiting) {
      if (count >= total || !isOpen()) return
      const own = running.get(waiter.caller) ?? 0
      if (own >= perCaller) continue
      waiting.delete(waiter)
      running.set(waiter.caller, own + 1)
      count++
      waiter.start()
    }
  }

  return {
    wake,
    request: (caller, start) => {
      const waiter = { caller, start }
      waiting.add(waiter)
      wake()
      return () => waiting.delete(waiter)
    },
    finish: (caller) => {
      const own = (running.get(caller) ?? 1) - 1
      if (own === 0) running.delete(caller)
      else running.set(caller, own)
      count--
      wake()
    }
  }
}
