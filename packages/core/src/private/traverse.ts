import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"

/** `Effect.forEach`, for paths where there is mostly one item, whose own work may cost less than a loop or a fiber. */
export const traverse = <A, B, E, R>(
  items: ReadonlyArray<A>,
  run: (item: A) => Effect.Effect<B, E, R>,
  concurrency: number = 1
): Effect.Effect<ReadonlyArray<B>, E, R> => {
  if (!Arr.isNonEmptyReadonlyArray(items)) return Effect.succeed([])
  return items.length === 1
    ? Effect.flatMap(
        Effect.suspend(() => run(items[0])),
        (result) => Effect.succeed([result])
      )
    : Effect.forEach(items, run, { concurrency })
}
