/** Brings a result into types that Parquet and Arrow hold exactly. */
import * as Duck from "@duckdb/node-api"
import type { TypedColumn } from "../driver/Driver.js"
import { distinctNames } from "../driver/results/vectors.js"
import { quoteName } from "../sql/types.js"

const Id = Duck.DuckDBTypeId

export type BinaryFormat = "parquet" | "arrow"

const exported = (type: Duck.DuckDBType, format: BinaryFormat): Duck.DuckDBType => {
  switch (type.typeId) {
    // A sum of integers is one, and DuckDB would write it as a double.
    case Id.HUGEINT:
    case Id.UHUGEINT:
      return Duck.DECIMAL(38, 0)
    case Id.ENUM:
    case Id.UNION:
    case Id.BIT:
    case Id.BIGNUM:
    case Id.TIME_TZ:
      return Duck.VARCHAR
    // Parquet's own has neither a sign nor microseconds.
    case Id.INTERVAL:
      return format === "parquet" ? Duck.VARCHAR : type
    case Id.VARIANT:
      return format === "parquet" ? type : new Duck.DuckDBVarCharType("JSON")
    case Id.LIST:
    case Id.ARRAY:
      return Duck.LIST(exported(type.valueType, format))
    case Id.MAP:
      return Duck.MAP(exported(type.keyType, format), exported(type.valueType, format))
    case Id.STRUCT:
      return new Duck.DuckDBStructType(
        distinctNames(type.entryNames),
        type.entryTypes.map((entry) => exported(entry, format))
      )
    default:
      return type
  }
}

const sqlOf = (type: Duck.DuckDBType): string => {
  switch (type.typeId) {
    case Id.LIST:
      return `${sqlOf(type.valueType)}[]`
    case Id.MAP:
      return `MAP(${sqlOf(type.keyType)}, ${sqlOf(type.valueType)})`
    case Id.STRUCT:
      return `STRUCT(${type.entryTypes.map((entry, at) => `${quoteName(type.entryNames[at] ?? "")} ${sqlOf(entry)}`).join(", ")})`
    default:
      return type.alias ?? type.toString()
  }
}

/** The query with distinct names and those types, and its columns. */
export const exportedQuery = (
  query: string,
  given: ReadonlyArray<TypedColumn>,
  format: BinaryFormat
): { readonly sql: string; readonly columns: ReadonlyArray<TypedColumn> } => {
  const names = distinctNames(given.map(({ name }) => name))
  const columns = given.map(({ type }, index) => ({
    name: names[index] ?? "",
    type: exported(type, format),
    was: type
  }))
  const values = columns.map(({ name, type, was }, index) => {
    const value = sqlOf(type) === sqlOf(was) ? `#${index + 1}` : `CAST(#${index + 1} AS ${sqlOf(type)})`
    return `${value} AS ${quoteName(name)}`
  })
  return { sql: `SELECT ${values.join(", ")} FROM (${query}\n)`, columns }
}
