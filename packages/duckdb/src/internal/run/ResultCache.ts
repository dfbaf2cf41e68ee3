/** The results of repeated queries. Snapshots never change, so an entry is exact for as long as its key can be made. */
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import type { Result } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Session } from "@effect-iceberg/core/Session"
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { LRUCache } from "lru-cache"
import { hash } from "node:crypto"
import { deserialize, serialize } from "node:v8"
import { attempt } from "../analyze/attempt.js"
import type { Binding } from "../analyze/Binding.js"
import { withValues } from "../analyze/Pushdown.js"
import * as Stubs from "../analyze/Stubs.js"
import * as TableScan from "../table/TableScan.js"

/** Results are held as bytes: their size is then known, and no caller can change what another will get. */
export type ResultCache = LRUCache<string, Uint8Array>

/** `undefined` keeps nothing. */
export const make = (maxBytes: number): ResultCache | undefined =>
  maxBytes < 1 ? undefined : new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ length }) => length + 512 })

/**
 * Names everything that a result depends on, from tables that the catalog has just granted to this caller. Views are part
 * of the bound text. `undefined` where the same key might give other rows.
 */
export const keyOf = (
  { isVolatile, readsClock, segments }: Binding<Session>,
  parameters: ReadonlyArray<Parameter>,
  timezone: string
): Effect.Effect<string | undefined, QueryError, Session> =>
  Effect.gen(function* () {
    const stubs = Stubs.of(segments)
    if (isVolatile || readsClock || stubs.size === 0) return undefined
    // The text with its parameters as well, since those can be the names of columns.
    const parts = [
      timezone,
      Stubs.querySql(segments, stubs),
      yield* attempt(() => withValues(segments, stubs, parameters))
    ]
    for (const relation of stubs.keys()) {
      const rows = relation.kind === "table" ? yield* TableScan.resultKey(relation) : undefined
      if (rows === undefined) return undefined
      parts.push(rows)
    }
    return hash("sha256", JSON.stringify(parts))
  })

interface Entry {
  readonly columns: ReadonlyArray<Column>
  readonly batches: ReadonlyArray<Batch>
}

export const get = (entries: ResultCache, key: string): Result | undefined => {
  const bytes = entries.get(key)
  if (bytes === undefined) return undefined
  // Byte arrays come back as views of what they were read from.
  const { batches, columns }: Entry = deserialize(Buffer.from(bytes))
  return { columns, batches: Stream.fromChunk(Chunk.unsafeFromArray(batches)), write: undefined }
}

/** So that one result does not push out all the others. */
export const set = (entries: ResultCache, key: string, entry: Entry): void => {
  const bytes = serialize(entry)
  if (bytes.length <= entries.maxSize / 16) entries.set(key, bytes)
}
