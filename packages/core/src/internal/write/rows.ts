/** Takes in an application's rows. */
import { currentSchema } from "@effect-iceberg/format/TableMetadata"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { counting, encoder as schemaEncoder, toCells } from "../../private/Rows.js"
import { type QueryError, RowMismatch } from "../../QueryError.js"
import type { Transaction } from "../../Transaction.js"
import type { Rows } from "../../Write.js"
import { whole } from "../whole.js"

export const isStream = <A, E, R>(rows: Rows<A, E, R>): rows is Stream.Stream<A, E, R> =>
  Predicate.hasProperty(rows, Stream.StreamTypeId) || Effect.isEffect(rows)

/** These have no keys of their own, and would pass for a row that leaves out every column. */
const isPending = (row: unknown): boolean => row instanceof Promise || Effect.isEffect(row)

/** Checks and encodes rows, of which the first has the index `offset` in its write. */
export const encoder = <A, I, R>(
  schema: Schema.Schema<A, I, R> | undefined
): ((rows: ReadonlyArray<A>, offset: number) => Effect.Effect<ReadonlyArray<unknown>, RowMismatch, R>) => {
  const encodeAll = schema && schemaEncoder(schema)
  return (rows, offset) => {
    if (!Array.isArray(rows))
      return new RowMismatch({ during: "write", reason: "the rows must be an array, or a Stream" })
    const pending = rows.findIndex(isPending)
    if (pending >= 0) {
      const reason = "it is a Promise or an Effect: pass its result"
      return new RowMismatch({ during: "write", row: offset + pending + 1, reason })
    }
    return encodeAll === undefined ? Effect.succeed(rows) : encodeAll(rows, offset)
  }
}

/** The rows as a stream of what the writer takes for the transaction's table. */
export const encoded = <A, I, E, R, R2, Owner>(
  transaction: Transaction<Owner>,
  rows: Rows<A, E, R>,
  schema: Schema.Schema<A, I, R2> | undefined
): Stream.Stream<unknown, QueryError | E, R | R2 | Owner> => {
  const fields = Effect.map(transaction.current, ({ metadata }) => currentSchema(metadata).fields)
  if (!isStream(rows)) {
    return whole(Effect.flatMap(fields, (columns) => Effect.map(encoder(schema)(rows, 0), toCells(schema, columns))))
  }
  return Stream.unwrap(
    Effect.map(fields, (columns) => {
      const [next, fit] = [counting(encoder(schema)), toCells(schema, columns)]
      return Stream.mapChunksEffect(rows, (chunk) =>
        Effect.map(next(Chunk.toReadonlyArray(chunk)), (some) => Chunk.unsafeFromArray(fit(some)))
      )
    })
  )
}
