/** A query's result as the bytes of a file, in bounded memory. Each stream is fit to be the body of an HTTP response. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Exporter } from "./Exporter.js"
import { ownedBySession } from "./internal/owner.js"
import { toReadError } from "./internal/readError.js"
import * as TextFormats from "./private/TextFormats.js"
import { QueryEngine } from "./QueryEngine.js"
import type { ReadError } from "./QueryError.js"
import type { Session } from "./Session.js"
import type { Statement } from "./Sql.js"

/** The media type of each format. */
export const contentTypes = {
  parquet: "application/vnd.apache.parquet",
  arrow: "application/vnd.apache.arrow.stream",
  csv: "text/csv; charset=utf-8",
  ndjson: "application/x-ndjson"
} as const

const binary = (
  format: "parquet" | "arrow",
  statement: Statement
): Stream.Stream<Uint8Array, ReadError, Exporter | Session> =>
  Effect.all([Exporter, ownedBySession("This export")]).pipe(
    Effect.map(([exporter, guard]) => Stream.tap(exporter[format](statement), () => guard)),
    Stream.unwrap,
    Stream.mapError(toReadError)
  )

const text = (
  format: TextFormats.Format,
  statement: Statement
): Stream.Stream<Uint8Array, ReadError, QueryEngine | Session> =>
  Effect.flatMap(QueryEngine, (engine) => engine.execute(statement, { readOnly: true })).pipe(
    Effect.map(({ batches, columns }) => {
      const printer = format(columns)
      return Stream.concat(Stream.map(batches, printer.batch), Stream.sync(printer.end))
    }),
    Stream.unwrapScoped,
    Stream.filter((piece) => piece !== ""),
    Stream.encodeText,
    Stream.mapError(toReadError)
  )

/** One Parquet file. It is written to the engine's temporary folder first, within `spillBytes`. */
export const parquet = (statement: Statement): Stream.Stream<Uint8Array, ReadError, Exporter | Session> =>
  binary("parquet", statement)

/** Arrow's IPC stream format. */
export const arrow = (statement: Statement): Stream.Stream<Uint8Array, ReadError, Exporter | Session> =>
  binary("arrow", statement)

/** How CSV is written. */
export interface CsvOptions {
  /** Leaves text as it is. By default, text that a spreadsheet would run as a formula gets a `'` before it. */
  readonly exact?: boolean | undefined
}

/** A header and rows, in UTF-8. NULL is an empty field, and an empty string is `""`. */
export const csv = (
  statement: Statement,
  options: CsvOptions = {}
): Stream.Stream<Uint8Array, ReadError, QueryEngine | Session> =>
  text(TextFormats.csv(options.exact === true), statement)

/** A JSON object on each line. Decimals, integers beyond 2^53, NaN and the infinities are strings. */
export const ndjson = (statement: Statement): Stream.Stream<Uint8Array, ReadError, QueryEngine | Session> =>
  text(TextFormats.ndjson, statement)
