/** Rows, held by column. */
import type * as Datum from "@effect-iceberg/format/Datum"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { rowObjects } from "./internal/rowObjects.js"
import * as Rows from "./private/Rows.js"
import type { RowMismatch } from "./QueryError.js"

/**
 * A cell. Primitives are `Datum.Value`s: 64-bit integers are `bigint`, and decimals, dates and times are exact text.
 * A struct is an object, a list an array, and a map a `Map`.
 */
export type Value = Datum.Value | null | ReadonlyArray<Value> | ReadonlyMap<Value, Value> | Row

/** A row or a struct, by column name. */
export interface Row {
  readonly [column: string]: Value
}

/** A column of a result. Names are distinct within one result. */
export interface Column {
  readonly name: string
  /** The SQL type, as the engine spells it. */
  readonly type: string
}

/** A run of rows. */
export interface Batch {
  readonly columns: ReadonlyArray<Column>
  readonly rowCount: number
  /** For each column, its `rowCount` cells. */
  readonly values: ReadonlyArray<ReadonlyArray<Value>>
}

/** The batch's rows as objects. */
export const toRows = (batch: Batch): Array<Row> => rowObjects(batch)

/** Turns a row into an `A`: a `Schema`, or a function that throws on a row that does not fit. */
export type Decoder<A, I = unknown, R = never> = Schema.Schema<A, I, R> | ((row: Row) => A)

/** Decodes the rows of a batch. */
export const decode = <A, I, R>(
  decoder: Decoder<A, I, R>
): ((batch: Batch) => Effect.Effect<ReadonlyArray<A>, RowMismatch, R>) => {
  const step = Rows.decoder(decoder)
  return (batch) => step(toRows(batch), 0)
}

/** Decodes batches as they arrive. An error numbers its row from the start of the stream. */
export const decodeStream = <A, I, R, E, R2>(
  decoder: Decoder<A, I, R>,
  batches: Stream.Stream<Batch, E, R2>
): Stream.Stream<A, E | RowMismatch, R | R2> =>
  Stream.suspend(() => {
    const step = Rows.counting(Rows.decoder(decoder))
    return Stream.flattenIterables(Stream.mapEffect(batches, (batch) => step(toRows(batch))))
  })
