/** Names all that a scan's rows depend on beside its schema, for a cache of results. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { TableScan } from "./plan.js"

/**
 * Fails unless this caller may read the snapshot's files. The key holds the caller where storage tells callers apart.
 * `undefined` where equal keys would not mean equal rows: under a random salt, or where the catalog picks the files.
 */
export const resultKey = Effect.fnUntraced(function* <R>({
  at,
  table
}: Pick<TableScan<R>, "at" | "table">): Effect.fn.Return<string | undefined, QueryError, R> {
  const { files, metadata, planner, restrictions } = table
  const { snapshot } = yield* TableMetadata.select(metadata, at)
  const isSalted = restrictions !== undefined && [...restrictions.masks.values()].includes("sha-256-query-local")
  if (planner !== undefined || isSalted || snapshot?.manifestList === undefined) return undefined
  return JSON.stringify([
    (yield* files.locate(snapshot.manifestList)).cacheKey,
    metadata.tableUuid,
    // Erasure removes old schemas, whose ids may then come again.
    metadata.lastColumnId,
    // Files without field ids are read by the names of every schema so far.
    metadata.schemas.length,
    metadata.properties[NameMapping.property],
    restrictions && (yield* ReadRestrictions.key(restrictions, metadata))
  ])
})
