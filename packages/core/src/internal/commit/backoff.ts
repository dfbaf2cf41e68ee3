/** How long a commit waits, and how often it tries. */
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Schedule from "effect/Schedule"

interface Limits {
  readonly retries: number
  readonly minWaitMs: number
  readonly maxWaitMs: number
  readonly totalMs: number
}

/** Each wait doubles, and jitter adds up to as much again. */
const exponential = ({ retries, minWaitMs, maxWaitMs, totalMs }: Limits): Schedule.Schedule<unknown> =>
  Schedule.recurs(retries).pipe(
    Schedule.addDelay((retry) => Math.min(minWaitMs * 2 ** Math.min(retry, 50), maxWaitMs / 2)),
    Schedule.jitteredWith({ min: 1, max: 2 }),
    Schedule.upTo(totalMs)
  )

export const afterConflict = (properties: TableProperties.Properties): Schedule.Schedule<unknown> =>
  exponential({
    retries: TableProperties.getOrDefault(properties, "commit.retry.num-retries") ?? 4,
    minWaitMs: TableProperties.getOrDefault(properties, "commit.retry.min-wait-ms") ?? 100,
    maxWaitMs: TableProperties.getOrDefault(properties, "commit.retry.max-wait-ms") ?? 60_000,
    totalMs: TableProperties.getOrDefault(properties, "commit.retry.total-timeout-ms")
  })

export const statusChecks = (properties: TableProperties.Properties): Schedule.Schedule<unknown> =>
  exponential({
    retries: TableProperties.getOrDefault(properties, "commit.status-check.num-retries"),
    minWaitMs: TableProperties.getOrDefault(properties, "commit.status-check.min-wait-ms"),
    maxWaitMs: TableProperties.getOrDefault(properties, "commit.status-check.max-wait-ms"),
    totalMs: TableProperties.getOrDefault(properties, "commit.status-check.total-timeout-ms")
  })
