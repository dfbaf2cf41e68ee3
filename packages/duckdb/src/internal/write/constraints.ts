/** What Iceberg asks of a value beyond what DuckDB's type does. */
import type * as Type from "@effect-iceberg/format/Type"
import { quoteName, quoteText, typeSql } from "../sql/types.js"

interface Violation {
  readonly condition: string
  readonly message: string
}

const inItems = (list: string, field: Type.Field, path: string): ReadonlyArray<Violation> => {
  const item = `__iceberg_item_${field.id}`
  return violations(field, item, `${path}.${field.name}`).map(({ condition, message }) => ({
    condition: `len(list_filter(${list}, lambda ${item}: ${condition})) > 0`,
    message
  }))
}

const ofType = (type: Type.Type, value: string, path: string): ReadonlyArray<Violation> => {
  const violation = (condition: string, problem: string): Array<Violation> => [
    { condition, message: `Column ${path} ${problem}` }
  ]
  switch (type.kind) {
    case "struct":
      return type.fields
        .flatMap((field) =>
          violations(field, `struct_extract(${value}, ${quoteText(field.name)})`, `${path}.${field.name}`)
        )
        .map(({ condition, message }) => ({ condition: `${value} IS NOT NULL AND ${condition}`, message }))
    case "list":
      return inItems(value, type.element, path)
    case "map":
      return [
        ...inItems(`map_keys(${value})`, { ...type.key, required: false }, path),
        ...inItems(`map_values(${value})`, type.value, path)
      ]
    case "fixed":
      return violation(`octet_length(${value}) <> ${type.length}`, `takes exactly ${type.length} bytes`)
    case "time":
      return violation(`${value} = TIME '24:00:00'`, "cannot hold the time 24:00:00")
    case "unknown":
      return violation(`${value} IS NOT NULL`, "has the type unknown, and holds only NULL")
    case "date":
    case "timestamp":
    case "timestamptz":
    case "timestamp_ns":
    case "timestamptz_ns":
      return violation(
        `(${value} = 'infinity'::${typeSql(type)} OR ${value} = '-infinity'::${typeSql(type)})`,
        "cannot hold infinity"
      )
    default:
      return []
  }
}

const violations = (field: Type.Field, value: string, path: string): ReadonlyArray<Violation> => [
  ...(field.required
    ? [{ condition: `${value} IS NULL`, message: `Column ${path} is required, and cannot be NULL` }]
    : []),
  ...ofType(field.type, value, path)
]

/** An expression that gives `value`, but fails on a row that the columns cannot hold. */
export const guarded = (columns: ReadonlyArray<Type.Field>, value: string): string => {
  const cases = columns
    .flatMap((column) => violations(column, quoteName(column.name), column.name))
    .map(({ condition, message }) => `WHEN ${condition} THEN error(${quoteText(message)})`)
  return cases.length === 0 ? value : `CASE ${cases.join(" ")} ELSE ${value} END`
}
