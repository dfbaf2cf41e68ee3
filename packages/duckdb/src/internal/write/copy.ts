/** The `COPY` statement that writes rows as Iceberg's Parquet files. */
import type { PartitionSpec } from "@effect-iceberg/format/PartitionSpec"
import type { SortOrder } from "@effect-iceberg/format/SortOrder"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type { Transform } from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import { valueOf } from "../sql/condition.js"
import { copyOptions, storedSql } from "../sql/opaque.js"
import { quoteName, quoteText } from "../sql/types.js"
import { guarded } from "./constraints.js"
import { type FileSettings, primitiveFields } from "./settings.js"
import { folderKey, sortKey } from "./transformSql.js"

export interface Layout {
  readonly schema: TableSchema.TableSchema
  readonly spec: PartitionSpec
  readonly order: SortOrder
  readonly settings: FileSettings
}

/** The lengths of the `fixed` fields, by id. */
export const fixedLengths = (schema: TableSchema.TableSchema): ReadonlyMap<number, number> =>
  new Map(primitiveFields(schema.fields).flatMap(({ id, type }) => (type.kind === "fixed" ? [[id, type.length]] : [])))

const fieldIds = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<string> =>
  fields.map(({ id, name, type }) => {
    const members = [`__duckdb_field_id: ${id}`, ...fieldIds(Type.children(type))]
    return `${quoteText(name)}: ${Type.isPrimitive(type) ? id : `{${members.join(", ")}}`}`
  })

const keyOf = (
  { schema }: Layout,
  { sourceId, transform }: { readonly sourceId: number; readonly transform: Transform },
  key: typeof sortKey
): string | undefined => {
  const type = TableSchema.fieldById(schema, sourceId)?.type ?? Type.unknown
  const isConstant = transform.kind === "void" || type.kind === "unknown" || !Type.isPrimitive(type)
  return isConstant ? undefined : key(transform, type, valueOf(schema, sourceId))
}

const fileOptions = ({ schema, settings }: Layout): ReadonlyArray<string> => {
  // The pages of `fixed` columns are rewritten afterwards, and gzip is the codec that Node has.
  const hasFixed = fixedLengths(schema).size > 0
  const codec = hasFixed && settings.codec !== "uncompressed" ? "gzip" : settings.codec
  return [
    "FORMAT parquet",
    "PARQUET_VERSION 'V1'",
    `COMPRESSION ${quoteText(codec)}`,
    ...(codec === "zstd" ? [`COMPRESSION_LEVEL ${settings.level ?? 1}`] : []),
    `FILE_SIZE_BYTES ${settings.targetBytes}`,
    `ROW_GROUP_SIZE ${settings.rowGroupRows}`,
    // A file ends only where a row group does.
    `ROW_GROUP_SIZE_BYTES ${Math.min(settings.rowGroupBytes, settings.targetBytes)}`,
    `WRITE_BLOOM_FILTER ${settings.bloomFilters && !hasFixed}`
  ]
}

/** `query` has the schema's columns in order, and in their types. */
export const copyStatement = (layout: Layout, query: string, folder: string): string => {
  const { fields } = layout.schema
  const stored = fields.filter((field) => field.type.kind !== "unknown")
  const columns = stored.map(
    (field, index) =>
      `${index === 0 ? guarded(fields, storedSql(field)) : storedSql(field)} AS ${quoteName(field.name)}`
  )

  const keys = layout.spec.fields.flatMap((field) => keyOf(layout, field, folderKey) ?? [])
  const keyNames = keys.map((_, index) => `__iceberg_key_${index}`)
  const ordering = layout.order.fields.flatMap((field) => {
    const key = keyOf(layout, field, sortKey)
    return key === undefined ? [] : `${key} ${field.direction} ${field.nullOrder.replace("-", " ")}`
  })

  const options = [
    ...fileOptions(layout),
    ...copyOptions(stored),
    `FIELD_IDS {${fieldIds(stored).join(", ")}}`,
    ...(keys.length > 0 ? [`PARTITION_BY (${keyNames.join(", ")})`] : []),
    ...(ordering.length > 0 ? [`ORDER_BY (${ordering.join(", ")})`] : [])
  ]
  return `COPY (
    SELECT ${[...columns, ...keys.map((key, index) => `${key} AS ${keyNames[index]}`)].join(", ")}
    FROM (${query}) AS __iceberg_rows(${fields.map((field) => quoteName(field.name)).join(", ")})
  ) TO ${quoteText(folder)} (${options.join(", ")})`
}
