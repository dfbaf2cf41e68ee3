import * as Backup from "@effect-iceberg/server/Backup"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as Effect from "effect/Effect"
import { existingWarehouse } from "../administration.js"
import { atMost, type Command, parse, required, warehouseFlags } from "../arguments.js"
import { say } from "../streams.js"

export const backup: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, warehouseFlags)
  yield* atMost(1, positionals)
  const file = yield* required(positionals[0], "the FILE to write")
  yield* Effect.provide(Backup.write(file), Database.layer(yield* existingWarehouse(values)))
  yield* say(`wrote ${file}`)
})
