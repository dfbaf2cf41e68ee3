/** Iceberg's filters in DuckDB's SQL. */
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import { literalSql, quoteName, quoteText } from "./types.js"

/** The field with this id, as an expression over columns that have the schema's names. */
export const valueOf = (schema: TableSchema.TableSchema, id: number): string => {
  const [column, ...below] = TableSchema.pathTo(schema, id) ?? []
  return below.reduce(
    (value, { name }) => `struct_extract(${value}, ${quoteText(name)})`,
    quoteName(column?.name ?? "")
  )
}

/** The top-level columns that a filter reads. */
export const columnsOf = (filter: Expression.Bound, schema: TableSchema.TableSchema): ReadonlyArray<string> =>
  [...Expression.fieldIds(filter)].flatMap((id) => TableSchema.pathTo(schema, id)?.[0]?.name ?? [])

const comparisons = { eq: "=", "not-eq": "<>", lt: "<", "lt-eq": "<=", gt: ">", "gt-eq": ">=" }

export const conditionOf = (filter: Expression.Bound, schema: TableSchema.TableSchema): string => {
  if ("operands" in filter)
    return `(${filter.operands.map((one) => conditionOf(one, schema)).join(` ${filter.kind} `)})`
  if (filter.kind !== "predicate") return filter.kind

  const value = valueOf(schema, filter.fieldId)
  const literals = filter.datums.map((datum) => literalSql(filter.type, datum)).join(", ")
  const not = filter.operator.startsWith("not-") ? "NOT " : ""
  switch (filter.operator) {
    case "is-null":
    case "not-null":
      return `(${value} IS ${not}NULL)`
    case "is-nan":
    case "not-nan":
      return `(${not}isnan(${value}))`
    case "in":
    case "not-in":
      return `(${value} ${not}IN (${literals}))`
    case "starts-with":
    case "not-starts-with":
      return `(${not}starts_with(${value}, ${literals}))`
    default:
      return `(${value} ${comparisons[filter.operator]} ${literals})`
  }
}
