/** Describes a Parquet file that another program wrote as a data file of a table, if every reader would read it right. */
import type { Options } from "@effect-iceberg/core/Importer"
import type { ColumnMetrics, DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { NameMapping } from "@effect-iceberg/format/private/NameMapping"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Column, Leaf } from "../parquet/Column.js"
import type { Footer } from "../parquet/footer.js"
import { type Statistics, statisticsOf, toMetrics } from "../parquet/statistics.js"
import { metricsModes } from "../write/settings.js"
import { fieldFor } from "./fit.js"
import { option } from "./sources.js"

export const typeOf = (column: Column): Type.Type => {
  if (column.kind === "leaf") return column.type
  if (column.kind === "variant") return Type.variant
  if (column.kind === "struct")
    return Type.struct(column.children.map((child) => ({ name: child.name, type: typeOf(child) })))
  const [first = Type.unknown, second = Type.unknown] = column.children.map(typeOf)
  return column.kind === "list" ? Type.list(first) : Type.map(first, second)
}

/** The field for each of a group's columns. Those of a list or a map go by position. */
const pairs = (columns: ReadonlyArray<Column>, fields: ReadonlyArray<Type.Field>, isStruct: boolean) =>
  columns.map((column, index) => ({ column, field: isStruct ? fieldFor(fields, column.name) : fields[index] }))

/** Adds the file's own spellings, since other readers match names exactly. */
export const withNamesOf = (
  mapping: NameMapping,
  columns: ReadonlyArray<Column>,
  fields: ReadonlyArray<Type.Field>,
  isStruct = true
): NameMapping => {
  const paired = pairs(columns, fields, isStruct)
  const isFree = (name: string): boolean => isStruct && !mapping.some(({ names }) => names.includes(name))
  const known = mapping.map((mapped) => {
    const { column, field } = paired.find((one) => one.field !== undefined && one.field.id === mapped.fieldId) ?? {}
    if (column === undefined || field === undefined) return mapped
    return {
      fieldId: field.id,
      names: isFree(column.name) ? [...mapped.names, column.name] : mapped.names,
      fields:
        column.kind === "leaf" || column.kind === "variant"
          ? mapped.fields
          : withNamesOf(mapped.fields, column.children, Type.children(field.type), column.kind === "struct")
    }
  })
  // A name without an id says that the column is left out on purpose.
  const ignored = paired.filter(({ column, field }) => field === undefined && isFree(column.name))
  return [...known, ...ignored.map(({ column }) => ({ fieldId: undefined, names: [column.name], fields: [] }))]
}

/** A column that readers would take for another field, or pass over, since the mapping has its name from earlier. */
export const misnamed = (
  mapping: NameMapping,
  columns: ReadonlyArray<Column>,
  fields: ReadonlyArray<Type.Field>,
  isStruct = true
): ReadonlyArray<Column> =>
  pairs(columns, fields, isStruct).flatMap(({ column, field }) => {
    if (column.id !== undefined) return []
    const mapped = mapping.find(({ fieldId, names }) =>
      isStruct ? names.includes(column.name) : fieldId === field?.id
    )
    if (field === undefined) return fields.some(({ id }) => id === mapped?.fieldId) ? [column] : []
    if (mapped?.fieldId !== field.id) return [column]
    return column.kind === "leaf" || column.kind === "variant"
      ? []
      : misnamed(mapped.fields, column.children, Type.children(field.type), column.kind === "struct")
  })

export const notInPlace = (location: string, cause: string): Invalid =>
  new Invalid({ reason: `${location} cannot be added in place, but may be imported as a copy: ${cause}` })

class Unfit extends Error {}

/** The field of each leaf. Throws `Unfit`. */
const leafFields = (
  columns: ReadonlyArray<Column>,
  fields: ReadonlyArray<Type.Field>,
  isStruct: boolean,
  { formatVersion, ignoresUnknown }: { readonly formatVersion: number; readonly ignoresUnknown: boolean }
): ReadonlyArray<readonly [Leaf, Type.Field]> => {
  const paired = pairs(columns, fields, isStruct)
  const missing = fields.find(
    (field) => field.required && field.initialDefault === undefined && !paired.some((one) => one.field === field)
  )
  if (missing !== undefined) throw new Unfit(`it lacks the required column ${missing.name}`)

  return paired.flatMap(({ column, field }, index) => {
    if (field === undefined) {
      if (ignoresUnknown && column.id === undefined) return []
      throw new Unfit(
        `it has the column ${column.name}, which the table lacks. Add it, or give ${option("ignoreUnknownColumns")}`
      )
    }
    const { type } = field
    if (paired.findIndex((one) => one.field === field) < index)
      throw new Unfit(`it has two columns named ${field.name}`)
    // Readers go by ids where a file has them.
    if (column.id !== undefined && column.id !== field.id) {
      throw new Unfit(`its column ${column.name} has the field id ${column.id}, and the table's has ${field.id}`)
    }
    const otherType = (): Unfit =>
      new Unfit(`its column ${column.name} is ${Type.format(typeOf(column))}, and the table's is ${Type.format(type)}`)
    if (column.kind === "variant" ? !Type.isVariant(type) : column.kind !== "leaf" && column.kind !== type.kind)
      throw otherType()
    if (column.kind === "variant") return []
    if (column.kind !== "leaf")
      return leafFields(column.children, Type.children(type), column.kind === "struct", {
        formatVersion,
        ignoresUnknown
      })

    if (
      !Type.isPrimitive(type) ||
      (Type.format(column.type) !== Type.format(type) && !Type.canPromote(column.type, type, formatVersion))
    )
      throw otherType()
    if (column.bounds === "unusable" && (column.type.kind === "int" || column.type.kind === "long")) {
      throw new Unfit(`its column ${column.name} is unsigned, which Iceberg does not have`)
    }
    return [[column, field] as const]
  })
}

interface Measured {
  readonly statistics: Statistics
  readonly countsNulls: boolean
  readonly countsNans: boolean
}

/** The one partition that the statistics prove all rows to be in. Throws `Unfit`. */
const partitionOf = (
  { fields }: PartitionSpec.PartitionSpec,
  columns: ReadonlyMap<number, Measured>
): PartitionSpec.Partition =>
  fields.map(({ name, sourceId, transform }) => {
    const column = columns.get(sourceId)
    if (column === undefined || transform.kind === "void") return null
    const { nullCount, range, type, valueCount } = column.statistics
    if (column.countsNulls && nullCount === valueCount) return null

    // Bounds that were cut short still enclose the values, so equal ends prove as much as exact ones.
    const isOrdered = transform.kind !== "bucket" && transform.kind !== "unknown"
    const ends = range && transform.kind !== "unknown" ? [range.lower, range.upper] : []
    const [lower, upper] = ends.map((end) => Transform.apply(transform, type)(end))
    const areEqual = (pair: ReadonlyArray<PartitionSpec.Partition[number] | undefined>): boolean =>
      new Set(pair.map((value) => PartitionSpec.key(0, [value ?? null]))).size === 1
    const isOne = lower !== undefined && areEqual(isOrdered ? [lower, upper] : ends)
    if (isOne && column.countsNulls && nullCount === 0 && (column.countsNans || !Type.isFloating(type))) return lower
    throw new Unfit(`its statistics do not show that all its rows have one value of the partition field ${name}`)
  })

export const describeFile = (
  metadata: TableMetadata.TableMetadata,
  location: string,
  footer: Footer,
  { ignoreUnknownColumns = false }: Options
): Either.Either<DataFile, Invalid> => {
  const schema = TableMetadata.currentSchema(metadata)
  const spec = TableMetadata.defaultSpec(metadata)
  return Either.flatMap(
    metricsModes(metadata.properties, schema, TableMetadata.defaultSortOrder(metadata)),
    (modes) => {
      try {
        const fields = new Map(
          leafFields(footer.columns, schema.fields, true, {
            formatVersion: metadata.formatVersion,
            ignoresUnknown: ignoreUnknownColumns
          })
        )
        const measured = new Map<number, Measured>()
        const metrics = new Map<number, ColumnMetrics>()
        for (const stored of footer.leaves) {
          const { chunks, leaf } = stored
          const field = fields.get(leaf)
          if (field === undefined || !Type.isPrimitive(field.type)) continue
          const all = statisticsOf(stored, field.type)
          const statistics = leaf.bounds === "unusable" ? { ...all, range: undefined } : all
          const countsNulls = !leaf.hasDefinitionLevels || chunks.every(({ nullCount }) => nullCount !== undefined)
          const countsNans = chunks.every(({ nanCount }) => nanCount !== undefined)
          if (field.required && schema.fields.includes(field) && !(countsNulls && statistics.nullCount === 0)) {
            throw new Unfit(`its statistics do not show that the required column ${field.name} has no NULL`)
          }
          const { nanCount, nullCount, ...rest } = toMetrics(statistics, modes.get(field.id) ?? "counts")
          metrics.set(field.id, {
            ...rest,
            nullCount: countsNulls ? nullCount : undefined,
            nanCount: countsNans ? nanCount : undefined
          })
          measured.set(field.id, { statistics, countsNulls, countsNans })
        }
        return Either.right({
          content: "data",
          format: "PARQUET",
          location,
          specId: spec.specId,
          partition: partitionOf(spec, measured),
          recordCount: footer.rowCount,
          sizeInBytes: footer.fileSize,
          splitOffsets: footer.leaves[0]?.chunks.map(({ start }) => start),
          columns: metrics
        })
      } catch (error) {
        if (!(error instanceof Unfit)) throw error
        return Either.left(notInPlace(location, error.message))
      }
    }
  )
}
