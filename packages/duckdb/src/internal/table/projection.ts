/** SQL that reads a table's fields from a file's columns: by field id at every depth, whatever has changed since. */
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import { literalSql, quoteName, typeSql } from "../sql/types.js"
import type { Column } from "../parquet/Column.js"
import { physicalTypes } from "../parquet/ids.js"
import { convert } from "./conversions.js"

/** The files that one scan reads. */
export interface Origin {
  readonly int96InNanos: boolean
  readonly location: string
  /** The value of a field that the file lacks, if its partition has one. */
  readonly fromPartition: (field: Type.Field) => string | undefined
}

const absent = (field: Type.Field, origin: Origin): string =>
  origin.fromPartition(field) ?? literalSql(field.type, field.initialDefault ?? null)

const present = (field: Type.Field, column: Column, value: string, origin: Origin, depth: number): string => {
  const { type } = field
  const mismatch = (): never => {
    const held = column.kind === "leaf" ? Type.format(column.type) : column.kind
    const reason = `its column ${column.name} holds ${held}, where the table has ${Type.format(type)}`
    throw new Malformed({ what: `data file ${origin.location}`, reason })
  }
  if (type.kind === "unknown") return "NULL"
  if (column.kind === "leaf") {
    const stored = column.physical === physicalTypes.int96 && origin.int96InNanos ? Type.timestampNs : column.type
    const converted = Type.isPrimitive(type) ? convert(value, stored, type, column.inNanos) : undefined
    return converted ?? (column.type.kind === "unknown" ? "NULL" : mismatch())
  }

  if (Type.isVariant(type)) {
    if (column.kind === "variant") return value
    // Before Parquet had an annotation for it, a variant was a plain group of its two parts.
    const isPlain =
      column.kind === "struct" &&
      column.children
        .map(({ name }) => name)
        .sort()
        .join() === "metadata,value"
    return isPlain
      ? `variant_bytes_to_variant(struct_extract(${value}, 'metadata') || struct_extract(${value}, 'value'))`
      : mismatch()
  }

  const [first, second] = column.children
  const item = `item${depth}`
  const child = (inner: Type.Field, from: Column | undefined, text: string): string =>
    from === undefined ? mismatch() : present(inner, from, text, origin, depth + 1)

  if (type.kind === "list" && column.kind === "list") {
    const element = child(type.element, first, item)
    return element === item ? value : `list_transform(${value}, lambda ${item}: ${element})`
  }
  if (type.kind === "map" && column.kind === "map") {
    const [keyText, valueText] = [`struct_extract_at(${item}, 1)`, `struct_extract_at(${item}, 2)`]
    const [key, entry] = [child(type.key, first, keyText), child(type.value, second, valueText)]
    if (key === keyText && entry === valueText) return value
    const entries = `list_transform(map_entries(${value}), lambda ${item}: struct_pack(key := ${key}, value := ${entry}))`
    return `map_from_entries(${entries})`
  }
  if (type.kind !== "struct" || column.kind !== "struct") return mismatch()

  let isUnchanged = type.fields.length === column.children.length
  const members = type.fields.map((inner, position) => {
    const index = column.children.findIndex(({ id }) => id === inner.id)
    const text = `struct_extract_at(${value}, ${index + 1})`
    const member = index < 0 ? absent(inner, origin) : child(inner, column.children[index], text)
    isUnchanged &&= index === position && member === text && column.children[index]?.name === inner.name
    return `${quoteName(inner.name)} := ${member}`
  })
  return isUnchanged ? value : `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.join(", ")}) END`
}

/** The name under which a query sees the file's top-level column at this index. */
export const columnAlias = (index: number): string => `c${index}`

/** Whether DuckDB gives the field's very values for this column. */
export const isAsStored = (field: Type.Field, column: Column | undefined): boolean =>
  column?.kind === "leaf" && column.id === field.id && column.isNative && typeSql(column.type) === typeSql(field.type)

/** Throws `Malformed` if the file holds the field as a type that cannot become the table's. */
export const project = (field: Type.Field, columns: ReadonlyArray<Column>, origin: Origin): string => {
  const index = columns.findIndex(({ id }) => id === field.id)
  const column = columns[index]
  if (isAsStored(field, column)) return columnAlias(index)
  const value = column === undefined ? absent(field, origin) : present(field, column, columnAlias(index), origin, 0)
  return `CAST(${value} AS ${typeSql(field.type)})`
}
