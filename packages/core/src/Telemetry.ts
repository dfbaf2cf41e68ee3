/** The spans and metrics of a query's steps. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import { withSpan } from "./internal/spans.js"

/** A step of a query or a write. Each is a span named `iceberg.STEP`. */
export type Step = "resolve" | "load" | "plan" | "fetch" | "execute" | "commit-attempt"

const durationKey = MetricKey.histogram(
  "iceberg_step_duration_ms",
  MetricBoundaries.exponential({ start: 0.5, factor: 2, count: 20 }),
  "The duration of a step of a query or a write, in milliseconds"
)

/** How long each step took, tagged with `step` and with `outcome` (`success` or `failure`). No tag names a caller. */
export const stepDuration: Metric.Metric.Histogram<number> = Metric.fromMetricKey(durationKey)

/** Bytes of data files that engines fetched from storage. */
export const fetchedBytes: Metric.Metric.Counter<number> = Metric.counter("iceberg_fetched_bytes", {
  description: "Bytes of data files fetched from storage",
  incremental: true
})

const durations = new Map<string, typeof stepDuration>()

/** Tagging a metric costs more than updating it. */
const durationOf = (name: Step, exit: Exit.Exit<unknown, unknown>): typeof stepDuration => {
  const outcome = Exit.isSuccess(exit) ? "success" : "failure"
  const key = `${name} ${outcome}`
  const metric =
    durations.get(key) ??
    Metric.fromMetricKey(
      MetricKey.taggedWithLabels(durationKey, [MetricLabel.make("step", name), MetricLabel.make("outcome", outcome)])
    )
  durations.set(key, metric)
  return metric
}

/** Runs an effect as a step: within its span, and timed. */
export const step =
  (name: Step, attributes?: Readonly<Record<string, unknown>>) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.clockWith((clock) => {
      const start = clock.unsafeCurrentTimeNanos()
      return Effect.onExit(withSpan(self, `iceberg.${name}`, attributes), (exit) =>
        Metric.update(durationOf(name, exit), Number(clock.unsafeCurrentTimeNanos() - start) / 1e6)
      )
    })
