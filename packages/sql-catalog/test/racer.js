// One of several processes that open a new warehouse together and commit to one table.
import { Catalog } from "@effect-iceberg/core/Catalog"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import * as Effect from "effect/Effect"
import { once } from "node:events"

const [warehouse, racer, rounds, database] = process.argv.slice(2)
const unlessExists = Effect.catchTag("AlreadyExists", () => Effect.void)

const race = Effect.gen(function* () {
  const catalog = yield* Catalog
  yield* unlessExists(catalog.createNamespace(["race"]))
  yield* unlessExists(catalog.createTable("race.t", { schema: TableSchema.make({ id: Type.long }) }))

  const append = (snapshotId) =>
    Effect.flatMap(catalog.loadTable("race.t"), ({ identifier, metadata }) => {
      const snapshot = {
        snapshotId,
        parentSnapshotId: metadata.refs.get("main")?.snapshotId,
        sequenceNumber: metadata.lastSequenceNumber + 1n,
        timestampMs: Date.now(),
        manifestList: "unread.avro",
        summary: { operation: "append" }
      }
      const updates = [
        { action: "add-snapshot", snapshot },
        { action: "set-snapshot-ref", name: "main", ref: { type: "branch", snapshotId } }
      ]
      return catalog.updateTable({ identifier, requirements: TableRequirement.forUpdates(metadata, updates), updates })
    })

  for (let round = 0; round < Number(rounds); round++) {
    yield* Effect.retry(append(BigInt(1000 * Number(racer) + round)), {
      while: (error) => error._tag === "CommitConflict"
    })
    // This one is not retried here: the catalog itself must apply it again when it loses the swap.
    const updates = [{ action: "set-properties", updates: { [`race.${racer}.${round}`]: "" } }]
    yield* catalog.updateTable({ identifier: { namespace: ["race"], name: "t" }, requirements: [], updates })
  }
})

process.send("ready")
await once(process, "message")
await Effect.runPromise(Effect.provide(race, SqlCatalog.layerPlain({ warehouse, database })))
process.disconnect()
