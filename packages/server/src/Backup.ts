/** Copies a SQLite database that is in use. A plain copy of its file would miss what is still in the write-ahead log. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import { open, rm } from "node:fs/promises"
import { resolve } from "node:path"
import { stored } from "./internal/database.js"

/** Writes the database as of one moment to a new file, which only its owner can read. */
export const write = (path: string): Effect.Effect<void, CatalogError, SqlClient> =>
  Effect.flatMap(SqlClient, (sql) => {
    if (sql.onDialectOrElse({ pg: () => true, orElse: () => false })) {
      return new Invalid({ reason: "Back up a PostgreSQL database with pg_dump" })
    }
    const failed = (error: unknown): Invalid =>
      new Invalid({ reason: `Cannot write the backup: ${error instanceof Error ? error.message : String(error)}` })
    return Effect.acquireUseRelease(
      Effect.tryPromise({ try: () => open(path, "wx", 0o600), catch: failed }),
      // SQLite does not flush the copy.
      (file) =>
        Effect.zipRight(
          stored(sql`VACUUM INTO ${resolve(path)}`),
          Effect.tryPromise({ try: () => file.sync(), catch: failed })
        ),
      (file, exit) =>
        Effect.promise(async () => {
          await file.close()
          if (exit._tag === "Failure") await rm(path, { force: true })
        })
    )
  })
