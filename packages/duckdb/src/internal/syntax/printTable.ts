/** A table's definition as the statements that would make another like it, wherever the catalog puts new tables. */
import * as InPlace from "@effect-iceberg/core/private/InPlace"
import * as Datum from "@effect-iceberg/format/Datum"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import { literalSql, quoteName, typeSql } from "../sql/types.js"

/** Our parser takes one token for a text, and knows no expression such as `chr(0)`. */
const text = (value: string): string => `'${value.replaceAll("'", "''")}'`

const pathSql = (path: ReadonlyArray<Type.Field>): string => path.map(({ name }) => quoteName(name)).join(".")

const declared = (type: Type.Type): string => {
  switch (type.kind) {
    case "struct":
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${member(field)}`).join(", ")})`
    case "list":
      return type.element.required || type.element.doc !== undefined
        ? `LIST(${member(type.element)})`
        : `${declared(type.element.type)}[]`
    case "map":
      return `MAP(${member({ ...type.key, required: false })}, ${member(type.value)})`
    case "fixed":
      return `FIXED(${type.length})`
    case "unknown":
      return "UNKNOWN"
    case "opaque": {
      const crs = type.name.includes("(") ? Type.crsOf(type) : undefined
      return crs === undefined ? type.name.toUpperCase() : `GEOMETRY(${text(crs)})`
    }
    default:
      return typeSql(type)
  }
}

const defaultOf = ({ type, writeDefault: value = null }: Type.Field): string | undefined => {
  if (value === null || !Type.isPrimitive(type)) return undefined
  if (value instanceof Uint8Array && type.kind !== "uuid")
    return text(Datum.format(type, value).replace(/../g, "\\x$&"))
  return typeof value === "string" ? text(value) : literalSql(type, value)
}

const member = ({ doc, required, type }: Type.Field, defaultSql?: string): string =>
  [
    declared(type),
    required && "NOT NULL",
    defaultSql && `DEFAULT ${defaultSql}`,
    doc !== undefined && `COMMENT ${text(doc)}`
  ]
    .filter(Boolean)
    .join(" ")

const termSql = (schema: TableSchema.TableSchema, sourceId: number, transform: Transform.Transform): string => {
  const column = pathSql(TableSchema.pathTo(schema, sourceId) ?? [])
  if (transform.kind === "identity") return column
  if (transform.kind === "bucket") return `bucket(${transform.count}, ${column})`
  return transform.kind === "truncate"
    ? `truncate(${transform.width}, ${column})`
    : `${Transform.format(transform)}(${column})`
}

/** `CREATE TABLE` has no place for the default of a field within a column. */
const innerDefaults = (path: ReadonlyArray<Type.Field>, field: Type.Field): ReadonlyArray<string> => {
  const value = path.length === 0 ? undefined : defaultOf(field)
  return [
    ...(value === undefined ? [] : [`ALTER ${pathSql([...path, field])} SET DEFAULT ${value}`]),
    ...Type.children(field.type).flatMap((child) => innerDefaults([...path, field], child))
  ]
}

/** These belong to the table's own files, and would tie a new table to them. */
const ownProperties: ReadonlyArray<string> = [NameMapping.property, InPlace.property, ...TableProperties.writePaths]

const clause = (words: string, items: ReadonlyArray<string>): ReadonlyArray<string> =>
  items.length === 0 ? [] : [`${words} (${items.join(", ")})`]

const block = (items: ReadonlyArray<string>): string => `(\n  ${items.join(",\n  ")}\n)`

/** `name` is SQL already. */
export const printTable = (name: string, metadata: TableMetadata.TableMetadata): string => {
  const schema = TableMetadata.currentSchema(metadata)
  const keys = schema.identifierFieldIds.map((id) => TableSchema.pathTo(schema, id) ?? [])
  const primaryKey = clause("PRIMARY KEY", keys.map(pathSql))
  const isKeyNested = keys.some((path) => path.length > 1)

  const partitioning = TableMetadata.defaultSpec(metadata)
    .fields.filter(({ transform }) => transform.kind !== "void")
    .map(({ name: alias, sourceId, transform }) => {
      const term = termSql(schema, sourceId, transform)
      return term === quoteName(alias) ? term : `${term} AS ${quoteName(alias)}`
    })
  const sorting = TableMetadata.defaultSortOrder(metadata).fields.map(
    ({ direction, nullOrder, sourceId, transform }) =>
      `${termSql(schema, sourceId, transform)} ${direction === "asc" ? "ASC" : "DESC"} NULLS ${nullOrder === "nulls-first" ? "FIRST" : "LAST"}`
  )
  const properties = Object.entries({ ...metadata.properties, "format-version": String(metadata.formatVersion) })
    .filter(([key]) => !ownProperties.includes(key))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => `${text(key)} = ${text(value)}`)

  const columns = schema.fields.map((field) => `${quoteName(field.name)} ${member(field, defaultOf(field))}`)
  const creation = [
    `CREATE TABLE ${name} ${block([...columns, ...(isKeyNested ? [] : primaryKey)])}`,
    ...clause("PARTITIONED BY", partitioning),
    ...clause("SORTED BY", sorting),
    `WITH ${block(properties)}`
  ].join("\n")
  const later = [
    ...schema.fields.flatMap((field) => innerDefaults([], field)),
    ...(isKeyNested ? [`ADD ${primaryKey[0]}`] : [])
  ]
  return later.length === 0 ? creation : `${creation};\nALTER TABLE ${name} ${later.join(", ")}`
}
