/** Runs SQL as the current session. All but {@link execute} are read-only, and refuse anything but a single query. */
import * as Effect from "effect/Effect"
import { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import * as Batch from "./Batch.js"
import { collect } from "./internal/collect.js"
import { callback, check, flag, type Rules } from "./internal/options.js"
import { toReadError } from "./internal/readError.js"
import { summary } from "./internal/write/rules.js"
import * as Rows from "./private/Rows.js"
import { type Options, QueryEngine, type Result, type WriteResult } from "./QueryEngine.js"
import type { QueryError, ReadError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { Statement } from "./Sql.js"

type Requirements = QueryEngine | Session

const start = (statement: Statement, options: Options): Effect.Effect<Result, QueryError, Requirements | Scope> =>
  Effect.flatMap(QueryEngine, (engine) => engine.execute(statement, options))

/** The statement lasts for as long as `use`, which does not see its scope. */
const started = <A, E, R>(
  statement: Statement,
  options: Options,
  use: (result: Result) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | QueryError, R | Requirements> =>
  Effect.scopedWith((scope) => Effect.flatMap(Effect.provideService(start(statement, options), Scope, scope), use))

/** A query's result as batches of columns, the fastest form. Ending the stream early cancels the query. */
export const batches = (statement: Statement): Stream.Stream<Batch.Batch, ReadError, Requirements> =>
  Stream.mapError(
    Stream.unwrapScoped(
      Effect.map(start(statement, { readOnly: true, isCollected: false }), (result) => result.batches)
    ),
    toReadError
  )

/** A query's rows, decoded as they arrive, in bounded memory. */
export const stream = <A, I = unknown, R = never>(
  decoder: Batch.Decoder<A, I, R>,
  statement: Statement
): Stream.Stream<A, ReadError, Requirements | NoInfer<R>> => Batch.decodeStream(decoder, batches(statement))

/** All of a query's rows, decoded. A result that would fill a quarter of the heap fails with `LimitExceeded`. */
export const rows = <A, I = unknown, R = never>(
  decoder: Batch.Decoder<A, I, R>,
  statement: Statement
): Effect.Effect<Array<A>, ReadError, Requirements | NoInfer<R>> =>
  started(statement, { readOnly: true, isCollected: true }, (result) => {
    const decode = Rows.counting(Rows.decoder(decoder))
    return collect(result.batches, (batch) => decode(Batch.toRows(batch)))
  }).pipe(Effect.mapError(toReadError))

/** What the last statement gave. */
export interface Outcome {
  readonly rows: ReadonlyArray<Batch.Row>
  /** Present after a statement that writes rows. */
  readonly write: WriteResult | undefined
}

/** A misspelt `readOnly` would let a write through. */
const rules: Rules<Options> = { readOnly: flag, isCollected: flag, summary, onProgress: callback }

/** Runs statements of any kind, separated by `;`. */
export const execute = (
  statement: Statement,
  options?: Options
): Effect.Effect<Outcome, QueryError, QueryEngine | Session> =>
  Effect.flatMap(check("Query.execute", rules, options), () =>
    started(statement, { ...options, isCollected: true }, ({ batches, write }) =>
      Effect.map(
        collect(batches, (batch) => Effect.succeed(Batch.toRows(batch))),
        (collected) => ({ rows: collected, write })
      )
    )
  )
