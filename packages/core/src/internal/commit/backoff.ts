/** The waits that a table's properties ask for. */
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Schedule from "effect/Schedule"

/** Each wait doubles. Jitter adds up to as much again, and so this stops at half of the longest. */
const doubling = (retry: number, minWaitMs: number, maxWaitMs: number): number =>
  Math.min(minWaitMs * 2 ** Math.min(retry, 50), maxWaitMs / 2)

/** The wait before each retry of a commit, without its jitter, or `undefined` if the table leaves that to us. */
export const statedWaits = (properties: TableProperties.Properties): ((retry: number) => number) | undefined => {
  const retries = TableProperties.getOrDefault(properties, "commit.retry.num-retries")
  const minWaitMs = TableProperties.getOrDefault(properties, "commit.retry.min-wait-ms")
  const maxWaitMs = TableProperties.getOrDefault(properties, "commit.retry.max-wait-ms")
  if ((retries ?? minWaitMs ?? maxWaitMs) === undefined) return undefined
  return (retry) => doubling(retry, minWaitMs ?? 100, maxWaitMs ?? 60_000)
}

/** When to look again for a commit whose outcome is unknown. */
export const statusChecks = (properties: TableProperties.Properties): Schedule.Schedule<unknown> => {
  const get = (name: "num-retries" | "min-wait-ms" | "max-wait-ms" | "total-timeout-ms"): number =>
    TableProperties.getOrDefault(properties, `commit.status-check.${name}`)

  return Schedule.recurs(get("num-retries")).pipe(
    Schedule.addDelay((retry) => doubling(retry, get("min-wait-ms"), get("max-wait-ms"))),
    Schedule.jitteredWith({ min: 1, max: 2 }),
    Schedule.upTo(get("total-timeout-ms"))
  )
}
