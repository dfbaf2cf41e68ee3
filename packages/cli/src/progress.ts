import { fstatSync } from "node:fs"
import type { Progress } from "@effect-iceberg/core/QueryEngine"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import type { Scope } from "effect/Scope"
import { say } from "./streams.js"

export interface Reporter {
  readonly onProgress: (progress: Progress) => Effect.Effect<void>
  readonly onRows: (count: number) => void
}

const everySeconds = 2

/** Says on standard error how far the work has come, until the scope closes. Short work says nothing. */
export const reporterWhen = (goesToFile: boolean): Effect.Effect<Reporter, never, Scope> =>
  Effect.gen(function* () {
    const startMs = yield* Clock.currentTimeMillis
    const isSaved = goesToFile || fstatSync(process.stdout.fd).isFile()
    let latest: Progress | undefined
    let rows = 0

    const report = Effect.gen(function* () {
      // Rows on a terminal or in a pager show that the work goes on, and a report would land among them.
      if (rows > 0 && !isSaved) return
      const seconds = Math.round(((yield* Clock.currentTimeMillis) - startMs) / 1000)
      const mebibytes = Math.round((yield* Metric.value(Telemetry.fetchedBytes)).count / 2 ** 20)
      const parts = [`running for ${seconds} s`]
      if (mebibytes > 0) parts.push(`${mebibytes} MiB fetched`)
      if (rows > 0) parts.push(`${rows} rows printed`)
      if (latest) parts.push(`${latest.task}: ${latest.done}${latest.total === undefined ? "" : ` of ${latest.total}`}`)
      latest = undefined
      yield* say(parts.join(", "))
    })
    yield* report.pipe(Effect.delay(everySeconds * 1000), Effect.forever, Effect.forkScoped)

    return {
      onProgress: (progress) => Effect.sync(() => (latest = progress)),
      onRows: (count) => (rows += count)
    }
  })

/** For results on standard output. */
export const reporter: Effect.Effect<Reporter, never, Scope> = reporterWhen(false)
