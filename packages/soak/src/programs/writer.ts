/** Four writers that change two tables over REST until the process is killed. */
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as RestCatalog from "@effect-iceberg/rest/RestCatalog"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import * as Batched from "../Batched.js"
import type * as Ledger from "../Ledger.js"
import * as Scenario from "../Scenario.js"

const kinds = ["insert", "insert", "insert", "insert", "insert", "increment", "increment", "compact"] as const
const batchedKinds = ["append", "append", "append", "append", "upsert", "maintain"] as const

const writer = Effect.fnUntraced(function* (credential: string, index: number) {
  const tables = [yield* Config.string("TABLE")]
  const context = SessionContext.make({ credentials: { credential } })
  for (let n = 0; ; n++) {
    const id = `${process.pid}-${index}-${n}`
    // Several calls at once, so that a kill finds batches of more than one.
    const changes: ReadonlyArray<Ledger.Change> = (yield* Random.nextBoolean)
      ? [{ id, kind: yield* Random.choice(kinds), tables }]
      : (yield* Effect.replicateEffect(Random.choice(batchedKinds), 3)).map((kind, part) => ({
          id: `${id}-${part}`,
          kind,
          tables: [Batched.table]
        }))
    const landed = yield* Session.withSession(
      Effect.forEach(changes, Scenario.attempt, { concurrency: "unbounded" }),
      context
    )
    if (landed.includes(false)) yield* Effect.sleep("200 millis")
  }
})

// The server may be down when this starts.
const Lake = Batched.layer().pipe(
  Layer.provideMerge(DuckDbEngine.layer()),
  Layer.provide(Layer.retry(RestCatalog.layerConfig, Schedule.spaced(200)))
)

await Config.array(Config.string(), "WRITERS").pipe(
  Effect.flatMap((credentials) => Effect.forEach(credentials, writer, { concurrency: "unbounded" })),
  Effect.provide(Lake),
  Effect.runPromise
)
