/** What the server measures, as Effect metrics, and all of the process's metrics in Prometheus's text format. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import type { MetricPair } from "effect/MetricPair"
import * as MetricState from "effect/MetricState"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import type { Handler } from "./request.js"

const requests = MetricKey.counter("iceberg_server_requests_total", {
  description: "Requests that have been answered",
  incremental: true
})

const durations = MetricKey.histogram(
  "iceberg_server_request_duration_seconds",
  MetricBoundaries.fromIterable([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30]),
  "The time from a request's headers to its answer"
)

const makeRecorder = (operation: string, status: number): ((seconds: number) => void) => {
  const labels = [MetricLabel.make("operation", operation), MetricLabel.make("status", String(status))]
  const count = Metric.fromMetricKey(MetricKey.taggedWithLabels(requests, labels))
  const duration = Metric.fromMetricKey(MetricKey.taggedWithLabels(durations, labels.slice(0, 1)))
  return (seconds) => {
    count.unsafeUpdate(1, [])
    duration.unsafeUpdate(seconds, [])
  }
}

const recorders = new Map<string, (seconds: number) => void>()

/** No label comes from a caller, so their number is bounded and they name no table or principal. */
export const record = (operation: string, status: number, seconds: number): void => {
  const key = `${operation} ${status}`
  const recorder = recorders.get(key) ?? makeRecorder(operation, status)
  recorders.set(key, recorder)
  recorder(seconds)
}

const nameOf = (text: string): string => text.replace(/\W/g, "_")

const escape = (text: string): string => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")

const sample = (name: string, labels: ReadonlyArray<MetricLabel.MetricLabel>, value: number | bigint): string => {
  const pairs = labels.map(({ key, value }) => `${nameOf(key)}="${escape(value).replaceAll('"', '\\"')}"`)
  return `${name}${pairs.length === 0 ? "" : `{${pairs.join(",")}}`} ${value}`
}

const samplesOf = (name: string, { metricKey: { tags }, metricState: state }: MetricPair.Untyped): Array<string> => {
  if (MetricState.isCounterState(state)) return [sample(name, tags, state.count)]
  if (MetricState.isGaugeState(state)) return [sample(name, tags, state.value)]
  if (!MetricState.isHistogramState(state)) return []
  const bucket = (bound: string, count: number): string =>
    sample(`${name}_bucket`, [...tags, MetricLabel.make("le", bound)], count)
  return [
    ...state.buckets.filter(([bound]) => Number.isFinite(bound)).map(([bound, count]) => bucket(String(bound), count)),
    bucket("+Inf", state.count),
    sample(`${name}_sum`, tags, state.sum),
    sample(`${name}_count`, tags, state.count)
  ]
}

const typeOf = ({ metricState: state }: MetricPair.Untyped): string =>
  MetricState.isCounterState(state) ? "counter" : MetricState.isGaugeState(state) ? "gauge" : "histogram"

const family = (name: string, type: string, help: string, samples: ReadonlyArray<string>): string =>
  samples.length === 0 ? "" : [`# HELP ${name} ${escape(help)}`, `# TYPE ${name} ${type}`, ...samples, ""].join("\n")

const ofProcess = (): ReadonlyArray<string> => {
  const { system, user } = process.cpuUsage()
  const { heapUsed, rss } = process.memoryUsage()
  return (
    [
      ["process_cpu_seconds_total", "counter", "Processor time", (system + user) / 1e6],
      ["process_resident_memory_bytes", "gauge", "Resident memory", rss],
      ["process_start_time_seconds", "gauge", "When the process started", performance.timeOrigin / 1000],
      ["nodejs_heap_size_used_bytes", "gauge", "The heap in use", heapUsed]
    ] as const
  ).map(([name, type, help, value]) => family(name, type, help, [sample(name, [], value)]))
}

const exposition = Effect.map(Metric.snapshot, (pairs) => {
  const families = Record.collect(
    Arr.groupBy(pairs, ({ metricKey }) => nameOf(metricKey.name)),
    (name, group) =>
      family(
        name,
        typeOf(group[0]),
        Option.getOrElse(group[0].metricKey.description, () => name),
        group.flatMap((pair) => samplesOf(name, pair))
      )
  )
  return [...families, ...ofProcess()].join("")
})

const headers = { "content-type": "text/plain; version=0.0.4" }

export const handle: Handler = ({ method, url }) =>
  method === "GET" && url.split("?")[0] === "/metrics"
    ? Effect.map(exposition, (body) => ({ status: 200, body, headers }))
    : Effect.succeed({ status: 404, body: "The metrics are at /metrics\n", headers })
