/** The record of the filtered copies, which all processes share, and their bounds in age and size. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Components from "@effect-iceberg/sql-catalog/private/Components"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { stored } from "../database.js"

const firstTable: Components.Migration = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql`
    CREATE TABLE effect_iceberg_filtered_copies (
      folder TEXT PRIMARY KEY,
      copy_key TEXT NOT NULL,
      files TEXT,
      bytes BIGINT NOT NULL,
      used_ms BIGINT NOT NULL,
      expires_ms BIGINT NOT NULL
    )`
  yield* sql`CREATE INDEX effect_iceberg_filtered ON effect_iceberg_filtered_copies (copy_key)`
})

/** A finished copy. `files` describes its data files. */
export interface Copy {
  readonly folder: string
  readonly files: string
}

export interface Store {
  /** A copy that will stay for at least this long, unless it is pushed out. */
  readonly find: (key: string, forMs: number) => Effect.Effect<Copy | undefined, CatalogError>
  /** Comes before the first file, so that those of a process that dies are deleted too. */
  readonly begin: (key: string, folder: string, maxAgeMs: number) => Effect.Effect<void, CatalogError>
  /** Pushes out the copies that were used least lately, until all fit. `false` if this one has been removed meanwhile. */
  readonly finish: (copy: Copy, bytes: number, maxTotalBytes: number) => Effect.Effect<boolean, CatalogError>
  readonly remove: (folder: string) => Effect.Effect<void, CatalogError>
  readonly removeExpired: Effect.Effect<void, CatalogError>
}

/** Spares most plans a write. */
const useResolutionMs = 60_000

export const make: Effect.Effect<Store, CatalogError, SqlClient | Warehouse> = Effect.gen(function* () {
  const [sql, warehouse] = [yield* SqlClient, yield* Warehouse]
  yield* Components.migrate("filtered copies", [firstTable])
  const table = sql("effect_iceberg_filtered_copies")

  // The row goes last, so that a removal that is cut short is taken up again.
  const remove: Store["remove"] = (folder) =>
    Effect.gen(function* () {
      const files = warehouse.filesIn(folder)
      yield* stored(sql`UPDATE ${table} SET files = NULL, expires_ms = 0 WHERE folder = ${folder}`)
      const listed = yield* Stream.runCollect(files.list(folder))
      yield* files.delete(Array.from(listed, (file) => file.location))
      yield* stored(sql`DELETE FROM ${table} WHERE folder = ${folder}`)
    })

  /** One store that is down must not keep the copies in the others. */
  const removeAll = (rows: ReadonlyArray<{ readonly folder: string }>): Effect.Effect<void> =>
    Effect.forEach(
      rows,
      ({ folder }) =>
        Effect.catchAll(remove(folder), (error) =>
          Effect.logWarning(`Could not delete a filtered copy: ${error.message}`)
        ),
      { concurrency: 8, discard: true }
    )

  return {
    find: (key, forMs) =>
      Effect.gen(function* () {
        const now = yield* Clock.currentTimeMillis
        const [row] = yield* stored(sql<Copy & { readonly used_ms: number | string }>`
          SELECT folder, files, used_ms FROM ${table}
          WHERE copy_key = ${key} AND files IS NOT NULL AND expires_ms > ${now + forMs} ORDER BY expires_ms DESC LIMIT 1`)
        if (row !== undefined && Number(row.used_ms) < now - useResolutionMs) {
          yield* stored(sql`UPDATE ${table} SET used_ms = ${now} WHERE folder = ${row.folder}`)
        }
        return row
      }),

    begin: (key, folder, maxAgeMs) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const row = { folder, copy_key: key, bytes: 0, used_ms: now, expires_ms: now + maxAgeMs }
        return Effect.asVoid(stored(sql`INSERT INTO ${table} ${sql.insert(row)}`))
      }),

    finish: ({ files, folder }, bytes, maxTotalBytes) =>
      Effect.gen(function* () {
        const now = yield* Clock.currentTimeMillis
        const updated = yield* stored(sql`
          UPDATE ${table} SET files = ${files}, bytes = ${bytes}, used_ms = ${now}
          WHERE folder = ${folder} AND expires_ms > ${now} RETURNING 1`)
        const excess = yield* stored(sql<{ folder: string }>`
          SELECT folder FROM (
            SELECT folder, sum(bytes) OVER (ORDER BY used_ms DESC, folder) AS total FROM ${table}
            WHERE folder <> ${folder} AND files IS NOT NULL
          ) AS others WHERE total > ${maxTotalBytes - bytes}`)
        yield* removeAll(excess)
        return updated.length > 0
      }),

    remove,

    removeExpired: Effect.flatMap(Clock.currentTimeMillis, (now) =>
      Effect.flatMap(stored(sql<{ folder: string }>`SELECT folder FROM ${table} WHERE expires_ms <= ${now}`), removeAll)
    )
  }
})

/** Deletes old copies once a minute, also on a server that nobody calls. */
export const layerSweeper: Layer.Layer<never, CatalogError, SqlClient | Warehouse> = Layer.scopedDiscard(
  Effect.flatMap(make, ({ removeExpired }) =>
    Effect.ignoreLogged(removeExpired).pipe(
      Effect.delay("1 minute"),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )
  )
)
