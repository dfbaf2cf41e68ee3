/** Decodes and encodes rows, so that what a `Schema` wrote, it reads back. */
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as ParseResult from "effect/ParseResult"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { Decoder, Row } from "../Batch.js"
import { fromCell, toCell } from "../internal/rows/cells.js"
import { faultOf, losesNothing, mismatchOf } from "../internal/rows/mismatch.js"
import * as Shape from "../internal/rows/Shape.js"
import { RowMismatch } from "../QueryError.js"
import * as Session from "../Session.js"

export { kindOf } from "../internal/rows/mismatch.js"

/** Works on a run of rows, which `before` rows came before. */
type Step<From, To, R> = (rows: ReadonlyArray<From>, before: number) => Effect.Effect<ReadonlyArray<To>, RowMismatch, R>

const schemaDecoder = <A, I, R>(schema: Schema.Schema<A, I, R>): Step<Row, A, R> => {
  const read = fromCell(Shape.of(schema.ast))
  const decodeAll = ParseResult.decodeUnknown(Schema.Array(schema))
  return (rows, before) =>
    Effect.flatMap(Session.observed, (session) => {
      const timezone = session?.properties["timezone"] ?? "UTC"
      return Effect.mapError(decodeAll(read ? rows.map((row) => read(row, timezone)) : rows), (issue) =>
        mismatchOf(issue, "read", before)
      )
    })
}

const functionDecoder =
  <A>(decode: (row: Row) => A): Step<Row, A, never> =>
  (rows, before) =>
    Effect.suspend(() => {
      const decoded: Array<A> = []
      try {
        for (const row of rows) decoded.push(decode(row))
        return Effect.succeed(decoded)
      } catch (error) {
        const fault = ParseResult.isParseError(error) ? faultOf(error.issue) : { reason: "its decoder threw" }
        const row = before + decoded.length + 1
        return new RowMismatch({ ...fault, during: "read", row, thrown: Redacted.make(error) })
      }
    })

const decoders = new WeakMap<object, Step<Row, unknown, unknown>>()

const isSchema = <A, I, R>(decoder: Decoder<A, I, R>): decoder is Schema.Schema<A, I, R> => Schema.isSchema(decoder)

/** A schema is compiled once. */
export const decoder = <A, I, R>(given: Decoder<A, I, R>): Step<Row, A, R> => {
  if (!isSchema(given)) return functionDecoder(given)
  const step = decoders.get(given) ?? schemaDecoder(given)
  decoders.set(given, step)
  return step as Step<Row, A, R>
}

/** Makes a step count the rows of one run of a stream. */
export const counting = <From, To, R>(
  step: Step<From, To, R>
): ((rows: ReadonlyArray<From>) => Effect.Effect<ReadonlyArray<To>, RowMismatch, R>) => {
  let seen = 0
  return (rows) => step(rows, (seen += rows.length) - rows.length)
}

/** Encodes rows. A key that the schema lacks is refused, since it would be lost. */
export const encoder = <A, I, R>(schema: Schema.Schema<A, I, R>): Step<A, I, R> => {
  const encodeAll = ParseResult.encode(Schema.Array(schema))
  return (rows, before) =>
    encodeAll(rows, { onExcessProperty: "error", errors: "all" }).pipe(
      Effect.catchIf(losesNothing, () => encodeAll(rows)),
      Effect.mapError((issue) => mismatchOf(issue, "write", before))
    )
}

/** Fits a schema's encoded rows to a table with these columns. */
export const toCells = (
  schema: Pick<Schema.Schema.Any, "ast"> | undefined,
  fields: ReadonlyArray<Type.Field>
): ((encoded: ReadonlyArray<unknown>) => ReadonlyArray<unknown>) => {
  const write = schema && toCell(Shape.of(schema.ast), { kind: "struct", fields })
  return (encoded) => (write ? encoded.map((row) => write(row)) : encoded)
}
