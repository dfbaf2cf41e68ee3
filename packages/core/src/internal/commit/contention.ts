/**
 * Shares a table among processes that race to commit to it.
 *
 * Backing off further after each loss is unfair: newcomers overtake whoever has waited longest, and a slow commit never
 * lands. Here the winner steps back, and a loser waits less with each loss. Waits are counted in attempts, which suits
 * a local file and a distant server alike.
 */
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import { LRUCache } from "lru-cache"
import type { CommitError } from "../../CommitError.js"
import { statedWaits } from "./backoff.js"

/** What this process has learnt of the race for one table. */
interface Pace {
  /** Over how many attempts' time the rivals should spread out. It grows with losses, and fades with easy wins. */
  spread: number
  /** How many commits have followed each other without a gap. */
  streak: number
  wonAtMs: number
  restMs: number
}

const maxSpread = 32
const maxWaitMs = 2000
/** A rival that never lands cannot be seen, so even an unopposed streak leaves a gap now and then. */
const maxStreak = 64
const gapAttempts = 4
/** A conflict that no other commit explains is no race. The catalog may lag, but it will not for this long. */
const maxUnexplained = 100

const paces = new LRUCache<string, Pace>({
  max: 1000,
  memoMethod: () => ({ spread: 0, streak: 0, wonAtMs: 0, restMs: 0 })
})

const pause = (ms: number): Effect.Effect<void> => (ms > 0 ? Effect.sleep(ms) : Effect.void)

/** `stateTried` names the state of the table that the last attempt was built on. */
export const retryConflicts = Effect.fnUntraced(function* <A, R>(
  { location, properties }: TableMetadata,
  attempt: Effect.Effect<A, CommitError, R>,
  stateTried: () => string
): Effect.fn.Return<A, CommitError, R> {
  const pace = paces.memo(location)
  const stated = statedWaits(properties)
  const retries = TableProperties.getOrDefault(properties, "commit.retry.num-retries")
  const startMs = yield* Clock.currentTimeMillis
  const deadlineMs = startMs + TableProperties.getOrDefault(properties, "commit.retry.total-timeout-ms")
  const idleMs = startMs - pace.wonAtMs
  if (stated === undefined && idleMs >= 0) yield* pause(Math.min(pace.restMs, maxWaitMs) - idleMs)

  let lastState: string | undefined
  let unexplained = 0
  for (let losses = 0; ; losses++) {
    const beganMs = yield* Clock.currentTimeMillis
    const outcome = yield* Effect.either(attempt)
    const nowMs = yield* Clock.currentTimeMillis
    const tookMs = nowMs - beganMs

    if (Either.isRight(outcome)) {
      if (losses === 0) pace.spread = pace.spread < 1 ? 0 : 0.85 * pace.spread
      pace.streak = idleMs < tookMs / 2 ? (pace.streak + 1) % maxStreak : 0
      const attempts = pace.spread === 0 ? 0 : pace.spread * (yield* Random.next)
      pace.restMs = tookMs * (pace.streak === maxStreak - 1 ? attempts + gapAttempts : attempts)
      pace.wonAtMs = nowMs
      return outcome.right
    }

    unexplained = stateTried() === lastState ? unexplained + 1 : 0
    lastState = stateTried()
    const isSpent = retries === undefined ? unexplained >= maxUnexplained : losses >= retries
    if (outcome.left._tag !== "CommitConflict" || isSpent || nowMs >= deadlineMs) return yield* outcome.left

    pace.spread = Math.min(maxSpread, Math.max(2, 1.5 * pace.spread))
    const chance = yield* Random.next
    const fairMs = Math.min(maxWaitMs, (chance * pace.spread * tookMs) / (1 + losses - unexplained))
    yield* pause(Math.min(stated === undefined ? fairMs : (1 + chance) * stated(losses), deadlineMs - nowMs))
  }
})
