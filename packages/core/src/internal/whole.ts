/** Items that are in memory already. Running a stream costs more than a small query, so whoever can reads them directly. */
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/** Found by the stream itself, so that whatever wraps the stream cannot be passed by. */
const known = new WeakMap<object, Effect.Effect<ReadonlyArray<unknown>, unknown, unknown>>()

/** A stream of all that one effect gives. */
export const whole = <A, E, R>(items: Effect.Effect<ReadonlyArray<A>, E, R>): Stream.Stream<A, E, R> => {
  // Most are never run, and so need not be built.
  const stream = Stream.suspend(() =>
    Stream.unwrap(Effect.map(items, (all) => Stream.fromChunk(Chunk.unsafeFromArray(all))))
  )
  known.set(stream, items)
  return stream
}

/** The effect that `whole` made this stream of, if it did. */
export const wholeOf = <A, E, R>(stream: Stream.Stream<A, E, R>): Effect.Effect<ReadonlyArray<A>, E, R> | undefined =>
  known.get(stream) as Effect.Effect<ReadonlyArray<A>, E, R> | undefined

/** As `Stream.runForEachChunk`. */
export const forEachChunk = <A, E, R, E2, R2>(
  stream: Stream.Stream<A, E, R>,
  use: (items: Iterable<A>) => Effect.Effect<unknown, E2, R2>
): Effect.Effect<unknown, E | E2, R | R2> => {
  const items = wholeOf(stream)
  return items === undefined ? Stream.runForEachChunk(stream, use) : Effect.flatMap(items, use)
}
