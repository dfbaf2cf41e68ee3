/** One reply of Trino's client protocol. */
import type { Malformed } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"

export interface TypeSignature {
  readonly rawType: string
  readonly arguments: ReadonlyArray<
    | { readonly kind: "TYPE"; readonly value: TypeSignature }
    | { readonly kind: "NAMED_TYPE"; readonly value: NamedType }
    | { readonly kind: "LONG" | "VARIABLE" }
  >
}

interface NamedType {
  readonly fieldName?: { readonly name: string } | null | undefined
  readonly typeSignature: TypeSignature
}

const TypeSignature: Schema.Schema<TypeSignature> = Schema.suspend(() => Signature)

const Signature = Schema.Struct({
  rawType: Schema.String,
  arguments: Schema.Array(
    Schema.Union(
      Schema.Struct({ kind: Schema.Literal("TYPE"), value: TypeSignature }),
      Schema.Struct({
        kind: Schema.Literal("NAMED_TYPE"),
        value: Schema.Struct({
          fieldName: Schema.optional(Schema.NullOr(Schema.Struct({ name: Schema.String }))),
          typeSignature: TypeSignature
        })
      }),
      Schema.Struct({ kind: Schema.Literal("LONG", "VARIABLE") })
    )
  )
})

/** A Java exception. */
export interface Cause {
  readonly type: string
  readonly message?: string | undefined
  readonly cause?: Cause | undefined
}

const Cause: Schema.Schema<Cause> = Schema.Struct({
  type: Schema.String,
  message: Schema.optional(Schema.String),
  cause: Schema.optional(Schema.suspend(() => Cause))
})

const Failure = Schema.Struct({
  message: Schema.optional(Schema.String),
  errorName: Schema.String,
  errorType: Schema.String,
  failureInfo: Schema.optional(Cause)
})

export type Failure = typeof Failure.Type

// Cells are checked as they are converted, so that no schema runs for each of them.
const Rows = Schema.declare(
  (rows): rows is ReadonlyArray<ReadonlyArray<unknown>> => Array.isArray(rows) && rows.every(Array.isArray),
  { description: "a list of rows" }
)

const Page = Schema.Struct({
  id: Schema.String,
  /** Absent from the last page. */
  nextUri: Schema.optional(Schema.URL),
  columns: Schema.optional(
    Schema.Array(Schema.Struct({ name: Schema.String, type: Schema.String, typeSignature: TypeSignature }))
  ),
  data: Schema.optional(Rows),
  stats: Schema.optional(Schema.Struct({ totalSplits: Schema.Number, completedSplits: Schema.Number })),
  error: Schema.optional(Failure),
  updateType: Schema.optional(Schema.String),
  updateCount: Schema.optional(Json.Long)
})

export type Page = typeof Page.Type

const decodeParsed = Json.decode(Page, "reply from Trino")

export const decodePage = (text: string): Either.Either<Page, Malformed> =>
  Either.flatMap(Json.parse(text), decodeParsed)
