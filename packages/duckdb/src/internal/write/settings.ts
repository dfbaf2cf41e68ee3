/** The table properties that shape a write. */
import { type Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import type { SortOrder } from "@effect-iceberg/format/SortOrder"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"

export interface FileSettings {
  readonly codec: string
  readonly level: number | undefined
  readonly targetBytes: number
  readonly rowGroupBytes: number
  readonly rowGroupRows: number
  readonly bloomFilters: boolean
}

const bloomFilter = "write.parquet.bloom-filter-enabled.column."

export const fileSettings = (
  properties: TableProperties.Properties
): Either.Either<FileSettings, Invalid | Unsupported> =>
  Either.gen(function* () {
    const format = yield* TableProperties.get(properties, "write.format.default")
    const codec = yield* TableProperties.get(properties, "write.parquet.compression-codec")
    if (format !== "parquet" || codec === "lzo") {
      const setting = codec === "lzo" ? "write.parquet.compression-codec = lzo" : `write.format.default = ${format}`
      return yield* Either.left(new Unsupported({ feature: `writing to a table with ${setting}` }))
    }
    const bloomFilters = Object.keys(properties)
      .filter((key) => key.startsWith(bloomFilter))
      .map((key) => TableProperties.getForColumn(properties, bloomFilter, key.slice(bloomFilter.length)))
    return {
      codec,
      level: yield* TableProperties.get(properties, "write.parquet.compression-level"),
      targetBytes: yield* TableProperties.get(properties, "write.target-file-size-bytes"),
      rowGroupBytes: yield* TableProperties.get(properties, "write.parquet.row-group-size-bytes"),
      rowGroupRows: yield* TableProperties.get(properties, "write.parquet.row-group-limit"),
      bloomFilters: (yield* Either.all(bloomFilters)).includes(true)
    }
  })

/** Version 1 has no delete files. */
export const mergesOnRead = (
  { formatVersion, properties }: TableMetadata,
  operation: "delete" | "update" | "merge" | "overwrite"
): Either.Either<boolean, Invalid> =>
  Either.map(
    TableProperties.get(properties, `write.${operation === "overwrite" ? "delete" : operation}.mode`),
    (mode) => mode === "merge-on-read" && formatVersion > 1
  )

/** The primitive fields at any depth, those nearer the top first. */
export const primitiveFields = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<Type.Field> =>
  fields.length === 0
    ? []
    : [
        ...fields.filter((field) => Type.isPrimitive(field.type)),
        ...primitiveFields(fields.flatMap((field) => Type.children(field.type)))
      ]

const defaultBoundLength = 16

/** By field id. Unless the table says otherwise, its first 100 fields and its sort keys have bounds. */
export const metricsModes = (
  properties: TableProperties.Properties,
  schema: TableSchema.TableSchema,
  order: SortOrder
): Either.Either<ReadonlyMap<number, TableProperties.MetricsMode>, Invalid> =>
  Either.gen(function* () {
    const stated = yield* TableProperties.get(properties, "write.metadata.metrics.default")
    const inferred = yield* TableProperties.get(properties, "write.metadata.metrics.max-inferred-column-defaults")
    const modes = new Map<number, TableProperties.MetricsMode>()
    for (const [index, { id }] of primitiveFields(schema.fields).entries()) {
      const name = TableSchema.nameOf(schema, id) ?? ""
      const own = yield* TableProperties.getForColumn(properties, "write.metadata.metrics.column.", name)
      const fallback = stated ?? (index < inferred ? defaultBoundLength : "none")
      const isSortKey = order.fields.some((key) => key.sourceId === id && key.transform.kind !== "bucket")
      modes.set(id, own ?? (isSortKey && typeof fallback === "string" ? defaultBoundLength : fallback))
    }
    return modes
  })
