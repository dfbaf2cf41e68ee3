/** A result that is in memory already. Running a stream costs more than a small query, so whoever can reads it directly. */
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Batch } from "../Batch.js"

type Batches<E, R> = Stream.Stream<Batch, E, R>

export interface Whole<E, R> {
  readonly batches: ReadonlyArray<Batch>
  /** Has to succeed before they are read. */
  readonly guard: Effect.Effect<void, E, R>
}

/** Found by the stream itself, so that whatever wraps the stream cannot be passed by. */
const known = new WeakMap<object, Whole<unknown, unknown>>()

export const whole = <E = never, R = never>(
  batches: ReadonlyArray<Batch>,
  guard: Effect.Effect<void, E, R> = Effect.void
): Batches<E, R> => {
  const stream = Stream.unwrap(Effect.map(guard, () => Stream.fromChunk(Chunk.unsafeFromArray(batches))))
  known.set(stream, { batches, guard })
  return stream
}

/** What `whole` made this stream of, if it did. The guard has the stream's own error and needs. */
export const wholeOf = <E, R>(stream: Batches<E, R>): Whole<E, R> | undefined =>
  known.get(stream) as Whole<E, R> | undefined
