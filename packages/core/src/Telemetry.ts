/** The spans and metrics of a query's steps. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import { spanned } from "./private/Spans.js"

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

type Durations = Readonly<Record<Exit.Exit<unknown, unknown>["_tag"], typeof stepDuration>>

/** Tagging a metric costs more than updating it. */
const durations = new Map<Step, Durations>()

const durationsOf = (name: Step): Durations => {
  const tagged = (outcome: string): typeof stepDuration =>
    Metric.fromMetricKey(
      MetricKey.taggedWithLabels(durationKey, [MetricLabel.make("step", name), MetricLabel.make("outcome", outcome)])
    )
  const made = { Success: tagged("success"), Failure: tagged("failure") }
  durations.set(name, made)
  return made
}

/** Runs an effect as a step: within its span, and timed. */
export const step =
  (name: Step, attributes?: Readonly<Record<string, unknown>>) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.withFiberRuntime((fiber) => {
      const clock = Context.get(fiber.currentDefaultServices, Clock.Clock)
      const start = clock.unsafeCurrentTimeNanos()
      return Effect.onExit(spanned(fiber.currentTracer, self, `iceberg.${name}`, attributes), (exit) => {
        const ms = Number(clock.unsafeCurrentTimeNanos() - start) / 1e6
        const metric = (durations.get(name) ?? durationsOf(name))[exit._tag]
        metric.unsafeUpdate(ms, fiber.getFiberRef(FiberRef.currentMetricLabels))
        return Effect.void
      })
    })
