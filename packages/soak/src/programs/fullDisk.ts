/** Writes to an embedded warehouse while its disk, which also holds the temporary files, fills and empties. */
import * as Query from "@effect-iceberg/core/Query"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { sql } from "@effect-iceberg/core/Sql"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import { rmSync, statfsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Batched from "../Batched.js"
import * as Ledger from "../Ledger.js"
import * as Scenario from "../Scenario.js"

const { disk, rounds, seed } = Effect.runSync(
  Config.all({ disk: Config.string("DISK"), rounds: Config.integer("ROUNDS"), seed: Config.integer("SEED") })
)
const ballast = join(disk, "ballast")
const tables = ["soak.events"] as const

const leaveFree = (blocks: number): void => {
  rmSync(ballast, { force: true })
  const { bavail, bsize } = statfsSync(disk)
  writeFileSync(ballast, Buffer.alloc(Math.max(0, bavail - blocks) * bsize))
}

const write = Effect.gen(function* () {
  yield* Query.execute(sql`CREATE SCHEMA soak`)
  yield* Ledger.createTable(tables[0], "'format-version' = 2")

  // Each round frees one block at a time until a change fits, so that each of its files in turn meets the full disk.
  for (let round = 0; round < rounds; round++) {
    const kind = yield* Random.choice(["insert", "insert", "increment", "compact"] as const)
    for (let blocks = 0, landed = false; !landed; blocks++) {
      if (blocks > 200) return yield* Effect.dieMessage("writes did not recover when there was room again")
      leaveFree(blocks)
      landed = yield* Scenario.attempt({ id: `${round}-${blocks}`, kind, tables })
    }
  }
  rmSync(ballast)
})

process.env["TMPDIR"] = disk
await write.pipe(
  Session.withSession(SessionContext.make()),
  Effect.withRandom(Random.make(seed)),
  Effect.provide(
    Batched.layer().pipe(
      Layer.provideMerge(DuckDbEngine.layer()),
      Layer.provide(SqlCatalog.layer({ warehouse: join(disk, "lake") }))
    )
  ),
  Effect.runPromise
)
