/** Installs every program ahead of the suites, and prints how long each took. */
import * as Console from "effect/Console"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import {
  compatibilityKit,
  gcsEmulator,
  minio,
  miniStack,
  nessie,
  postgres,
  pyiceberg,
  pyspark,
  referenceServerJars,
  seaweedFs,
  sparkJars,
  trino,
  trinoJava
} from "./Programs.js"
import * as Release from "./Release.js"

// Maven and micromamba each keep one cache that only one process may write, so a queue has one installer.
const queues: ReadonlyArray<Readonly<Record<string, Effect.Effect<string>>>> = [
  { minio, postgres, seaweedFs, trinoJava },
  { compatibilityKit, sparkJars, trino, nessie, referenceServerJars },
  { pyiceberg, gcsEmulator, pyspark, miniStack, release: Release.binary }
]

const install = ([name, program]: readonly [string, Effect.Effect<string>]) =>
  Effect.flatMap(Effect.timed(program), ([took]) =>
    Console.log(`Installed ${name} in ${Duration.toSeconds(took).toFixed(0)} s`)
  )

await Effect.runPromise(
  Effect.forEach(queues, (queue) => Effect.forEach(Object.entries(queue), install), { concurrency: "unbounded" })
)
