/** 1,000 identities share one client, 64 at a time, on MinIO. Each round, every one of them acts once. */
import * as Minio from "@effect-iceberg/interop/Minio"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Chaos from "../Chaos.js"
import * as Resources from "../Resources.js"
import type { Scenario } from "../Scenario.js"

const users = 1000

/** The caches fill during the first half of these, so a shorter run cannot show that memory levels off. */
const fullRounds = 24

export const identities: Scenario = ({ seed, scale }) =>
  Effect.gen(function* () {
    const samples: Array<Resources.Sample> = []
    const report = yield* Chaos.run({
      seed,
      store: () => Minio.start,
      delegation: "vending",
      clients: [{}],
      users,
      inFlight: 64,
      rounds: Math.ceil(fullRounds * scale),
      operationsPerRound: users,
      writeShare: 0.02,
      faultShare: 0.005,
      afterRound: Effect.flatMap(Effect.promise(Resources.sample), (sample) =>
        Console.error(`round ${samples.push(sample)}: ${JSON.stringify(sample)}`)
      )
    }).pipe(Logger.withMinimumLogLevel(LogLevel.None))

    return {
      figures: {
        ...report.changes,
        reads: report.reads,
        refusals: report.refusals,
        faults: report.faults,
        "requests checked": Array.from(report.requests.values()).reduce((total, count) => total + count),
        ...Object.fromEntries(Resources.measures.map((name) => [name, samples.map((one) => one[name]).join(", ")]))
      },
      violations: [...report.violations, ...(samples.length >= fullRounds ? Resources.stillGrowing(samples) : [])]
    }
  })
