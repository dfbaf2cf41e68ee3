/** Gets an application's rows into a sandbox, in bounded memory. */
import { forEachChunk } from "@effect-iceberg/core/private/Results"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Session from "@effect-iceberg/core/Session"
import type * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { type Limits, mebibyte } from "../limits.js"
import { asBytes, fromBytesSql, holdsOpaque } from "../sql/opaque.js"
import { quoteName, typeSql } from "../sql/types.js"
import { chunkRows } from "./Driver.js"
import { type RowChunk, rowEncoder } from "./rowChunks.js"
import type { Sandbox } from "./Sandbox.js"

/** Hands over the rows in runs of about `stagingBytes`. */
export const forEachRun = Effect.fnUntraced(function* <E, R, R2>(
  engine: { readonly limits: Limits },
  fields: ReadonlyArray<Type.Field>,
  rows: Stream.Stream<unknown, E, R>,
  use: (chunks: ReadonlyArray<RowChunk>) => Effect.Effect<unknown, QueryError, R2>
): Effect.fn.Return<void, QueryError | E, R | R2> {
  const encode = rowEncoder(engine, fields, (yield* Session.observed)?.properties["timezone"] ?? "UTC")
  let waiting: Array<unknown> = []
  let chunks: Array<RowChunk> = []
  let bytes = 0
  // Wide rows make short chunks, so that few of them wait as objects.
  let chunkLength = 8

  const flush = Effect.suspend(() => {
    const run = chunks
    chunks = []
    bytes = 0
    return run.length > 0 ? use(run) : Effect.void
  })
  const pack = Effect.flatMap(
    Effect.suspend(() => encode(waiting)),
    (chunk) => {
      chunkLength = Math.min(chunkRows, 16 * chunkLength, Math.ceil((waiting.length * 4 * mebibyte) / chunk.bytes))
      waiting = []
      chunks.push(chunk)
      bytes += chunk.bytes
      return bytes >= engine.limits.stagingBytes ? flush : Effect.void
    }
  )
  const take = (arrived: Iterator<unknown>): Effect.Effect<unknown, QueryError, R2> => {
    for (let row = arrived.next(); !row.done; row = arrived.next()) {
      if (waiting.push(row.value) >= chunkLength) return Effect.flatMap(pack, () => take(arrived))
    }
    return Effect.void
  }

  yield* forEachChunk(rows, (arrived) => take(arrived[Symbol.iterator]()))
  if (waiting.length > 0) yield* pack
  yield* flush
})

/** A temporary table with these columns, and a way to add to it. */
export const stage = Effect.fnUntraced(function* (
  { sandbox }: { readonly sandbox: Sandbox },
  fields: ReadonlyArray<Type.Field>
) {
  const create = (typeOf: (type: Type.Type) => Type.Type): Effect.Effect<string, QueryError> => {
    const name = sandbox.uniqueName("rows")
    const columns = fields.map(
      (field) => `${quoteName(field.name)} ${field.type.kind === "unknown" ? "INTEGER" : typeSql(typeOf(field.type))}`
    )
    return Effect.as(sandbox.run(`CREATE TEMP TABLE ${name} (${columns.join(", ")})`), name)
  }
  const table = yield* create((type) => type)
  const inbox = fields.some(({ type }) => holdsOpaque(type)) ? yield* create(asBytes) : table
  const values = fields.map(({ name, type }) =>
    holdsOpaque(type) ? fromBytesSql(quoteName(name), type) : quoteName(name)
  )
  const convert =
    inbox === table
      ? Effect.void
      : sandbox.run(`INSERT INTO ${table} SELECT ${values.join(", ")} FROM ${inbox}; DELETE FROM ${inbox}`)

  const add = (chunks: ReadonlyArray<RowChunk>): Effect.Effect<void, QueryError> =>
    Effect.forEach(
      Arr.chunksOf(chunks, 32),
      (some) =>
        sandbox.append(
          inbox,
          some.map(({ chunk }) => chunk)
        ),
      { discard: true }
    ).pipe(Effect.zipRight(convert))
  return { table, add }
})
