/** Reads a loaded table's rows without SQL, under a session or on the plain path. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import * as Batch from "./Batch.js"
import { check } from "./internal/options.js"
import { toReadError } from "./internal/readError.js"
import * as ReadRules from "./internal/scan/rules.js"
import type { ReadError } from "./QueryError.js"
import type { Table } from "./Table.js"
import { type Options, TableReader } from "./TableReader.js"

/** The rows as batches of columns. Files are fetched as the stream is pulled. */
export const batches = <R>(
  table: Table<R>,
  options: Options = {}
): Stream.Stream<Batch.Batch, ReadError, TableReader | R> =>
  Effect.zipRight(check("a read", ReadRules.scan, options), TableReader).pipe(
    Effect.map((reader) => Stream.mapError(reader.read(table, options), toReadError)),
    Stream.unwrap
  )

/** The rows, decoded as they arrive. With `appendedAfter`, those appended between that snapshot and the one at `at`. */
export const stream = <A, R, I = unknown, R2 = never>(
  decoder: Batch.Decoder<A, I, R2>,
  table: Table<R>,
  options?: Options
): Stream.Stream<A, ReadError, TableReader | R | NoInfer<R2>> => Batch.decodeStream(decoder, batches(table, options))
