/** What the commands that run the engine share. */
import type { Catalogs } from "@effect-iceberg/core/Catalogs"
import type { WriteResult } from "@effect-iceberg/core/QueryEngine"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { type Parsed, text, UsageError } from "./arguments.js"
import { connect, connectionFlags } from "./connection.js"
import { type Format, formatRows } from "./formats.js"

export const engineFlags = { ...connectionFlags, namespace: text, timezone: text } as const

export type Services = DuckDbEngine.Services | Catalogs | Session.Session

/**
 * From `ICEBERG_ENGINE_*`. The process runs only its own user's statements, so one that runs away harms nobody else, and
 * needs no child process.
 */
export const engineOptions: Effect.Effect<DuckDbEngine.Options, UsageError> = Effect.mapBoth(DuckDbEngine.config, {
  onFailure: (error) =>
    new UsageError({ message: `${"path" in error ? error.path.join("_") : "ICEBERG_ENGINE_*"}: ${error.message}` }),
  onSuccess: (options): DuckDbEngine.Options => ({ ...options, isolation: "instance" })
})

export const withEngine = Effect.fnUntraced(function* <A>(
  flags: Parsed<typeof engineFlags>["values"],
  use: Effect.Effect<A, Error, Services>
) {
  const connection = yield* connect(flags)
  const options = yield* engineOptions
  const { namespace, timezone } = flags
  const properties = Record.filter({ namespace, timezone }, (value) => value !== undefined)
  return yield* use.pipe(
    Session.withSession(SessionContext.make({ properties })),
    Effect.provide(Layer.provideMerge(DuckDbEngine.layer(options), connection))
  )
})

export const formatWrite = (format: Format, write: WriteResult): string =>
  formatRows(
    format,
    ["snapshot_id", "rows_inserted", "rows_updated", "rows_deleted"],
    [[write.snapshotId ?? null, write.rowsInserted, write.rowsUpdated, write.rowsDeleted]]
  )
