/**
 * Shares out libuv's threads, on which DuckDB's binding waits, and which the whole process needs for files and DNS.
 *
 * Most waits can be replaced by polling. The wait for a stream's next chunk cannot, and lasts as long as the query
 * likes. So one thread is left to the application, one more to calls that end soon, and the others are lanes.
 */
import * as Turns from "./Turns.js"

/**
 * - `short` calls end soon.
 * - `lane` calls may last, and their statement has taken a lane.
 * - `long` calls may last, and queue for the lanes' threads. They are for an engine that may start no child process.
 */
export type Wait = "short" | "lane" | "long"

const total = Math.max(2, (Number(process.env["UV_THREADPOOL_SIZE"]) || 4) - 1)
const lanes = total - 1

const freeLaneThreads = (): number => lanes - threads.running("lane") - threads.running("long")

export const threads: Turns.Turns<Wait> = Turns.make((wait, own) => {
  if (threads.running() >= total) return false
  return wait === "short" ? own < lanes : freeLaneThreads() > (wait === "long" ? own : 0)
})

/** A statement that has held its lane for this long is not worth waiting for. */
const patienceMs = 250

const takenAt = new Map<() => void, number>()
const waiting = new Set<() => void>()

const take = (): (() => void) => {
  const release = (): void => {
    takenAt.delete(release)
    for (const retry of waiting) if (takenAt.size < lanes) retry()
  }
  takenAt.set(release, performance.now())
  return release
}

/** A lane for a statement that could also be polled, if enough are free. The result releases it. */
export const spareLane = (): (() => void) | undefined =>
  2 * takenAt.size < lanes && 2 * freeLaneThreads() > lanes ? take() : undefined

/** A lane for a stream, or nothing if all are held by statements that last. The result releases it. */
export const awaitLane = (): Promise<(() => void) | undefined> =>
  new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined
    const retry = (): void => {
      clearTimeout(timer)
      const isFree = takenAt.size < lanes
      const hopeMs = isFree ? 0 : Math.max(...takenAt.values()) + patienceMs - performance.now()
      if (hopeMs > 0) {
        waiting.add(retry)
        timer = setTimeout(retry, hopeMs)
      } else {
        waiting.delete(retry)
        resolve(isFree ? take() : undefined)
      }
    }
    retry()
  })
