/** SQL that reads a table's fields from a file's columns: by field id at every depth, whatever has changed since. */
import { Malformed } from "@effect-iceberg/format/FormatError"
import type { NameMapping } from "@effect-iceberg/format/NameMapping"
import * as Type from "@effect-iceberg/format/Type"
import { literalSql, quoteName, typeSql } from "../sql/types.js"
import type { Column } from "../parquet/Column.js"

export interface Source {
  readonly location: string
  /** The value of a field that the file lacks, if its partition has one. */
  readonly fromPartition: (field: Type.Field) => string | undefined
}

const childNames = { list: ["element"], map: ["key", "value"], struct: [] }

/** Gives ids to the columns of a file that has none. */
export const withMapping = (
  columns: ReadonlyArray<Column>,
  mapping: NameMapping,
  names: ReadonlyArray<string> = []
): ReadonlyArray<Column> =>
  columns.map((column, index) => {
    const mapped = mapping.find((field) => field.names.includes(names[index] ?? column.name))
    const id = mapped?.fieldId
    if (column.kind === "leaf") return { ...column, id }
    return { ...column, id, children: withMapping(column.children, mapped?.fields ?? [], childNames[column.kind]) }
  })

const isTimestamp = ({ kind }: Type.Primitive): boolean => kind.startsWith("timestamp")
const isZoned = ({ kind }: Type.Primitive): boolean => kind.startsWith("timestamptz")
const isInteger = ({ kind }: Type.Primitive): boolean => kind === "int" || kind === "long"
const isBytes = ({ kind }: Type.Primitive): boolean => kind === "binary" || kind === "fixed"

/** What has to happen before the cast. `undefined` where the file holds another kind of value. */
const convert = (value: string, from: Type.Primitive, to: Type.Primitive): string | undefined => {
  if (from.kind === "unknown") return "NULL"
  // Both kinds count from the epoch in UTC, where a cast would apply the session's zone.
  if (isTimestamp(from) && isTimestamp(to)) return isZoned(from) === isZoned(to) ? value : `timezone('UTC', ${value})`
  if (isBytes(from) && to.kind === "string") return `decode(${value})`
  if (from.kind === "string" && isBytes(to)) return `encode(${value})`
  const castsExactly =
    Type.canPromote(from, to, 3) ||
    (isInteger(from) && isInteger(to)) ||
    (from.kind === "decimal" && to.kind === "decimal" && from.scale === to.scale) ||
    ([from, to].every((type) => isBytes(type) || type.kind === "uuid") && from.kind !== "uuid") ||
    (from.kind === "uuid" && isBytes(to))
  return castsExactly ? value : undefined
}

const absent = (field: Type.Field, source: Source): string =>
  source.fromPartition(field) ?? literalSql(field.type, field.initialDefault ?? null)

const present = (field: Type.Field, column: Column, value: string, source: Source, depth: number): string => {
  const { type } = field
  const mismatch = (): never => {
    const held = column.kind === "leaf" ? Type.format(column.type) : column.kind
    const reason = `its column ${column.name} holds ${held}, where the table has ${Type.format(type)}`
    throw new Malformed({ what: `data file ${source.location}`, reason })
  }
  if (type.kind === "unknown") return "NULL"
  if (column.kind === "leaf") {
    const converted = Type.isPrimitive(type) ? convert(value, column.type, type) : undefined
    return converted ?? (column.type.kind === "unknown" ? "NULL" : mismatch())
  }

  const [first, second] = column.children
  const item = `item${depth}`
  const child = (inner: Type.Field, from: Column | undefined, text: string): string =>
    from === undefined ? mismatch() : present(inner, from, text, source, depth + 1)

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
    const member = index < 0 ? absent(inner, source) : child(inner, column.children[index], text)
    isUnchanged &&= index === position && member === text && column.children[index]?.name === inner.name
    return `${quoteName(inner.name)} := ${member}`
  })
  return isUnchanged ? value : `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.join(", ")}) END`
}

/** The name under which a query sees the file's top-level column at this index. */
export const columnAlias = (index: number): string => `column${index}`

/** Throws `Malformed` if the file holds the field as a type that cannot become the table's. */
export const project = (field: Type.Field, columns: ReadonlyArray<Column>, source: Source): string => {
  const index = columns.findIndex(({ id }) => id === field.id)
  const column = columns[index]
  const value = column === undefined ? absent(field, source) : present(field, column, columnAlias(index), source, 0)
  return `CAST(${value} AS ${typeSql(field.type)})`
}
