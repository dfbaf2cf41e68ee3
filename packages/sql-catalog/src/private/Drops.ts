/** Dropping a table only in the state that it was last seen in. */
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"

export const expectedMetadata: FiberRef.FiberRef<string | undefined> = FiberRef.unsafeMake<string | undefined>(
  undefined,
  { join: (parent) => parent }
)

/** Makes a drop fail with `CommitConflict` unless the table still points to this metadata file. */
export const onlyAt =
  (metadataLocation: string | undefined) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.locally(self, expectedMetadata, metadataLocation)
