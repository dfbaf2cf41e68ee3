/** Runs SQL as the current session. All but {@link execute} are read-only, and refuse anything but a single query. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Batch from "./Batch.js"
import { collect } from "./internal/collect.js"
import { type Options, QueryEngine, type WriteResult } from "./QueryEngine.js"
import type { QueryError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { Statement } from "./Sql.js"

const read = (
  statement: Statement,
  isCollected: boolean
): Stream.Stream<Batch.Batch, QueryError, QueryEngine | Session> =>
  QueryEngine.pipe(
    Effect.flatMap((engine) => engine.execute(statement, { readOnly: true, isCollected })),
    Effect.map((result) => result.batches),
    Stream.unwrapScoped
  )

/** A query's result as batches of columns, the fastest form. Ending the stream early cancels the query. */
export const batches = (statement: Statement): Stream.Stream<Batch.Batch, QueryError, QueryEngine | Session> =>
  read(statement, false)

/** A query's rows, decoded as they arrive, in bounded memory. */
export const stream = <A, I = unknown, R = never>(
  decoder: Batch.Decoder<A, I, R>,
  statement: Statement
): Stream.Stream<A, QueryError, QueryEngine | Session | R> =>
  batches(statement).pipe(Stream.mapEffect(Batch.decode(decoder)), Stream.flattenIterables)

/** All of a query's rows, decoded. A result that would fill a quarter of the heap fails with `LimitExceeded`. */
export const rows = <A, I = unknown, R = never>(
  decoder: Batch.Decoder<A, I, R>,
  statement: Statement
): Effect.Effect<Array<A>, QueryError, QueryEngine | Session | R> =>
  collect(read(statement, true), Batch.decode(decoder))

/** What the last statement gave. */
export interface Outcome {
  readonly rows: ReadonlyArray<Batch.Row>
  /** Present after a statement that writes rows. */
  readonly write: WriteResult | undefined
}

/** Runs statements of any kind, separated by `;`. */
export const execute = (
  statement: Statement,
  options?: Options
): Effect.Effect<Outcome, QueryError, QueryEngine | Session> =>
  Effect.gen(function* () {
    const engine = yield* QueryEngine
    const result = yield* engine.execute(statement, { ...options, isCollected: true })
    const collected = yield* collect(result.batches, (batch) => Effect.succeed(Batch.toRows(batch)))
    return { rows: collected, write: result.write }
  }).pipe(Effect.scoped)
