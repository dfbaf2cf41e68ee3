/** Names all that a scan's rows depend on, for a cache of results. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import type { TableScan } from "./plan.js"

/**
 * Fails unless this caller may read the snapshot's files. The key holds the caller where storage tells callers apart.
 * `undefined` where equal keys would not mean equal rows: under a random salt, or where the catalog picks the files.
 */
export const resultKey = <R>({
  at,
  table
}: Pick<TableScan<R>, "at" | "table">): Effect.Effect<string | undefined, QueryError, R> =>
  Effect.gen(function* () {
    const { files, metadata, planner, restrictions } = table
    const { schema, snapshot } = yield* TableMetadata.select(metadata, at)
    const isSalted = restrictions !== undefined && [...restrictions.masks.values()].includes("sha-256-query-local")
    if (planner !== undefined || isSalted || snapshot?.manifestList === undefined) return undefined
    return JSON.stringify([
      (yield* files.locate(snapshot.manifestList)).cacheKey,
      metadata.tableUuid,
      // Erasure removes old schemas, whose ids may then come again.
      metadata.lastColumnId,
      schema.fields.map(({ id, name, type }) => [id, name, Type.format(type)]),
      // Files without field ids are read by the names of every schema so far.
      metadata.schemas.length,
      metadata.properties[NameMapping.property],
      restrictions && (yield* ReadRestrictions.key(restrictions, metadata))
    ])
  })
