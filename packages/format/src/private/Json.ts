/** JSON that keeps 64-bit integers exact. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { Malformed } from "../FormatError.js"
import { explain } from "../internal/json/explain.js"
import { parseExact } from "../internal/json/parse.js"
import { print } from "../internal/json/print.js"
import { isLong, isStringMap } from "../internal/json/wire.js"

/**
 * Like `JSON.parse`, but an integer beyond 2^53 is a `bigint`. Nesting is limited to 512 levels. The error never
 * quotes the input.
 */
export const parse = (text: string): Either.Either<unknown, Malformed> =>
  Either.try({
    try: () => parseExact(text),
    catch: (error) =>
      new Malformed({ what: "JSON", reason: error instanceof RangeError ? error.message : "it is cut or is not JSON" })
  })

/** Like `JSON.stringify`, but a `bigint` is written as a number, digit for digit. */
export const stringify = (value: unknown): string => print(value) ?? "null"

/** A 64-bit integer in parsed JSON. */
export const Long: Schema.Schema<bigint, number | bigint> = Schema.transform(
  Schema.declare(isLong, { description: "a 64-bit integer" }),
  Schema.BigIntFromSelf,
  { strict: true, decode: (value) => BigInt(value), encode: (value) => value }
)

/** An object of strings, such as a table's properties. Unlike `Schema.Record`, it keeps a key named `__proto__`. */
export const StringMap: Schema.Schema<Readonly<Record<string, string>>> = Schema.declare(isStringMap, {
  description: "an object of strings"
})

/** Decodes parsed JSON. The error names the path and what was expected, and never quotes the input. */
export const decode = <A, I>(
  schema: Schema.Schema<A, I>,
  what: string
): ((json: unknown) => Either.Either<A, Malformed>) => {
  const run = ParseResult.decodeUnknownEither(schema)
  return (json) => Either.mapLeft(run(json), (issue) => new Malformed({ what, reason: explain(issue) }))
}
