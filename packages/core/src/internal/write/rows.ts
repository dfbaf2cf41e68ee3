/** Takes in an application's rows. */
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { RowMismatch } from "../../QueryError.js"
import type { Rows } from "../../Write.js"
import { rowMismatch } from "../rowMismatch.js"

export const isStream = <A, E, R>(rows: Rows<A, E, R>): rows is Stream.Stream<A, E, R> =>
  Predicate.hasProperty(rows, Stream.StreamTypeId) || Effect.isEffect(rows)

/** These have no keys of their own, and would pass for a row that leaves out every column. */
const isPending = (row: unknown): boolean => row instanceof Promise || Effect.isEffect(row)

/** Checks and encodes rows, of which the first has the index `offset` in its write. */
export const encoder = <A, I, R>(
  schema: Schema.Schema<A, I, R> | undefined
): ((rows: ReadonlyArray<A>, offset: number) => Effect.Effect<ReadonlyArray<unknown>, RowMismatch, R>) => {
  // A key that the schema does not know is most likely an optional one, misspelt.
  const encodeAll = schema && Schema.encode(Schema.Array(schema), { onExcessProperty: "error" })
  return (rows, offset) => {
    if (!Array.isArray(rows)) return new RowMismatch({ reason: "the rows must be an array, or a Stream" })
    const pending = rows.findIndex(isPending)
    if (pending >= 0) {
      return new RowMismatch({ reason: `row ${offset + pending + 1} is a Promise or an Effect: pass its result` })
    }
    return encodeAll === undefined ? Effect.succeed(rows) : Effect.mapError(encodeAll(rows), rowMismatch)
  }
}

/** The rows as a stream of what the writer takes. */
export const encoded = <A, I, E, R, R2>(
  rows: Rows<A, E, R>,
  schema: Schema.Schema<A, I, R2> | undefined
): Stream.Stream<unknown, RowMismatch | E, R | R2> =>
  Stream.suspend(() => {
    const encode = encoder(schema)
    if (!isStream(rows))
      return Stream.unwrap(Effect.map(encode(rows, 0), (all) => Stream.fromChunk(Chunk.unsafeFromArray(all))))
    let seen = 0
    return Stream.mapChunksEffect(rows, (chunk) => {
      seen += chunk.length
      return Effect.map(encode(Chunk.toReadonlyArray(chunk), seen - chunk.length), Chunk.unsafeFromArray)
    })
  })
