/** The table that takes rows through an appender, while upkeep compacts it and expires all but its last snapshots. */
import * as Appender from "@effect-iceberg/core/Appender"
import type { Catalogs } from "@effect-iceberg/core/Catalogs"
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import { TableWriter } from "@effect-iceberg/core/TableWriter"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

export const table = "common.batched"

export const properties = "'history.expire.max-snapshot-age-ms' = 0, 'history.expire.min-snapshots-to-keep' = 4"

/** One client's way to the table, which all its users share. */
export class Batched extends Context.Tag("Batched")<
  Batched,
  Appender.Appender<{ readonly change: string; readonly n: number }> & {
    readonly maintain: Effect.Effect<unknown, QueryError, Session>
  }
>() {}

/** `skip` is for runs whose clocks jump by days, where the files of a running write would pass for orphans. */
export const layer = (
  skip: ReadonlyArray<Maintenance.Task> = []
): Layer.Layer<Batched, QueryError, Catalogs | SessionCatalog | TableWriter> =>
  Layer.scoped(
    Batched,
    Effect.gen(function* () {
      const catalog = yield* SessionCatalog
      const maintain = catalog.loadTable(table).pipe(
        Effect.flatMap((loaded) => Maintenance.maintain(loaded, { skip })),
        Effect.provideService(TableWriter, yield* TableWriter)
      )
      return { ...(yield* Appender.make(table, { keys: ["change", "n"] })), maintain }
    })
  )
