/** A fair queue for something scarce. Callers take turns, however many requests each has waiting. */

/** Requests of one caller and one kind wait in one line. */
export interface Line<Kind> {
  readonly caller: string
  readonly kind: Kind
}

export interface Turns<Kind> {
  /**
   * Calls `start` when the turn comes, perhaps at once, with the function that ends it.
   * The result withdraws a request that still waits.
   */
  readonly request: (line: Line<Kind>, start: (end: () => void) => void) => () => void
  /** How many turns run, of one kind or in all. */
  readonly running: (kind?: Kind) => number
  /** Asks `admits` again, after something that it depends on has changed. */
  readonly wake: () => void
}

interface Queue<Kind> {
  readonly kind: Kind
  readonly waiters: Set<{ readonly start: (end: () => void) => void }>
}

const add = <Key>(counts: Map<Key, number>, key: Key, step: number): void => {
  const count = (counts.get(key) ?? 0) + step
  if (count === 0) counts.delete(key)
  else counts.set(key, count)
}

/** `admits` says whether a line in which `own` turns run may start another. */
export const make = <Kind extends string | number>(admits: (kind: Kind, own: number) => boolean): Turns<Kind> => {
  const queues = new Map<string, Queue<Kind>>()
  const byLine = new Map<string, number>()
  const byKind = new Map<Kind, number>()
  let total = 0

  const count = (key: string, kind: Kind, step: number): void => {
    add(byLine, key, step)
    add(byKind, kind, step)
    total += step
  }

  const wake = (): void => {
    for (const [key, queue] of queues) {
      const [waiter] = queue.waiters
      if (waiter === undefined || !admits(queue.kind, byLine.get(key) ?? 0)) continue
      queue.waiters.delete(waiter)
      // The line goes to the back, where this loop meets it again.
      queues.delete(key)
      if (queue.waiters.size > 0) queues.set(key, queue)
      count(key, queue.kind, 1)
      waiter.start(() => {
        count(key, queue.kind, -1)
        wake()
      })
    }
  }

  return {
    wake,
    running: (kind) => (kind === undefined ? total : (byKind.get(kind) ?? 0)),
    request: ({ caller, kind }, start) => {
      const key = `${kind} ${caller}`
      const queue = queues.get(key) ?? { kind, waiters: new Set() }
      const waiter = { start }
      queue.waiters.add(waiter)
      queues.set(key, queue)
      wake()
      return () => {
        if (queue.waiters.delete(waiter) && queue.waiters.size === 0) queues.delete(key)
      }
    }
  }
}
