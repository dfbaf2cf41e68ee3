/** The table properties that shape a write. */
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import type { SortOrder } from "@effect-iceberg/format/SortOrder"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import { mebibyte } from "../numbers.js"

type Properties = TableMetadata["properties"]

export { mebibyte }

const wholeNumber = <A>(
  properties: Properties,
  key: string,
  fallback: A,
  least = 1
): Either.Either<number | A, Invalid> => {
  const text = properties[key]?.trim()
  if (text === undefined) return Either.right(fallback)
  return /^-?\d+$/.test(text) && Number(text) >= least
    ? Either.right(Math.min(Number(text), Number.MAX_SAFE_INTEGER))
    : Either.left(
        new Invalid({ reason: `The table property ${key} is "${text}", not a whole number from ${least} up` })
      )
}

const oneOf = <const A extends string>(
  properties: Properties,
  key: string,
  choices: readonly [A, ...Array<A>]
): Either.Either<A, Unsupported> => {
  const text = properties[key]?.trim().toLowerCase() ?? choices[0]
  return Either.fromNullable(
    choices.find((choice) => choice === text),
    () => new Unsupported({ feature: `${key} = ${text} (it can be ${choices.join(", ")})` })
  )
}

export interface FileSettings {
  readonly codec: string
  readonly level: number | undefined
  readonly targetBytes: number
  readonly rowGroupBytes: number
  readonly rowGroupRows: number
  readonly bloomFilters: boolean
}

export const fileSettings = (properties: Properties): Either.Either<FileSettings, Invalid | Unsupported> =>
  Either.all({
    format: oneOf(properties, "write.format.default", ["parquet"]),
    codec: oneOf(properties, "write.parquet.compression-codec", [
      "zstd",
      "snappy",
      "gzip",
      "brotli",
      "lz4",
      "lz4_raw",
      "uncompressed"
    ]),
    level: wholeNumber(properties, "write.parquet.compression-level", undefined, -7),
    targetBytes: wholeNumber(properties, "write.target-file-size-bytes", 512 * mebibyte),
    rowGroupBytes: wholeNumber(properties, "write.parquet.row-group-size-bytes", 128 * mebibyte),
    rowGroupRows: wholeNumber(properties, "write.parquet.row-group-limit", 122_880),
    bloomFilters: Either.right(
      Object.entries(properties).some(
        ([key, value]) => key.startsWith("write.parquet.bloom-filter-enabled.column.") && value.toLowerCase() === "true"
      )
    )
  })

/** Version 1 has no delete files. */
export const mergesOnRead = (
  metadata: TableMetadata,
  operation: "delete" | "update" | "merge" | "overwrite"
): Either.Either<boolean, Unsupported> =>
  Either.map(
    oneOf(metadata.properties, `write.${operation === "overwrite" ? "delete" : operation}.mode`, [
      "copy-on-write",
      "merge-on-read"
    ]),
    (mode) => mode === "merge-on-read" && metadata.formatVersion > 1
  )

/** What a manifest keeps of a column: nothing, counts, or counts and bounds of at most this length. */
export type MetricsMode = "none" | "counts" | number

const truncated = 16

const metricsMode = (properties: Properties, key: string): Either.Either<MetricsMode | undefined, Invalid> => {
  const text = properties[key]?.trim().toLowerCase()
  if (text === undefined || text === "none" || text === "counts") return Either.right(text)
  const length = text === "full" ? Infinity : Number(/^truncate\((\d+)\)$/.exec(text)?.[1])
  return length > 0
    ? Either.right(length)
    : Either.left(
        new Invalid({ reason: `The table property ${key} is "${text}", not none, counts, truncate(n) or full` })
      )
}

/** The primitive fields at any depth, those nearer the top first. */
export const primitiveFields = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<Type.Field> =>
  fields.length === 0
    ? []
    : [
        ...fields.filter((field) => Type.isPrimitive(field.type)),
        ...primitiveFields(fields.flatMap((field) => Type.children(field.type)))
      ]

/** By field id. Unless the table says otherwise, its first 100 fields and its sort keys have bounds. */
export const metricsModes = (
  properties: Properties,
  schema: TableSchema.TableSchema,
  order: SortOrder
): Either.Either<ReadonlyMap<number, MetricsMode>, Invalid> =>
  Either.gen(function* () {
    const stated = yield* metricsMode(properties, "write.metadata.metrics.default")
    const inferred = yield* wholeNumber(properties, "write.metadata.metrics.max-inferred-column-defaults", 100, 0)
    const modes = new Map<number, MetricsMode>()
    for (const [index, { id }] of primitiveFields(schema.fields).entries()) {
      const own = yield* metricsMode(properties, `write.metadata.metrics.column.${TableSchema.nameOf(schema, id)}`)
      const fallback = stated ?? (index < inferred ? truncated : "none")
      const isSortKey = order.fields.some((key) => key.sourceId === id && key.transform.kind !== "bucket")
      modes.set(id, own ?? (isSortKey && typeof fallback === "string" ? truncated : fallback))
    }
    return modes
  })
