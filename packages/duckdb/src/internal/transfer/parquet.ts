/** Parquet as rows. Its columns have types, but one of text may go to a column of another. */
import { DuckDBTypeId } from "@duckdb/node-api"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { quoteText } from "../sql/types.js"
import { type Column, type Examination, type FileRows, withoutNulls } from "./columns.js"

export const examineParquet = ({ file, options, path, sandbox }: Examination): Effect.Effect<FileRows, QueryError> => {
  const read = (from: string): string => `read_parquet(${quoteText(from)}, hive_partitioning = false)`
  const explain = (error: QueryError): QueryError =>
    error instanceof ExecutionFailure
      ? new ExecutionFailure({ reason: error.reason.replace(/['"][^'"]*import_\w+['"]/, file.label) })
      : error

  return Effect.mapBoth(sandbox.describe(`FROM ${read(path)}`), {
    onFailure: (error) =>
      error instanceof ExecutionFailure
        ? new Invalid({ reason: `${file.label} is not Parquet: ${explain(error).message}` })
        : error,
    onSuccess: (described) => {
      const columns = described.map(({ name, type }, index): Column => {
        const raw = `c${index}`
        if (type.typeId !== DuckDBTypeId.VARCHAR) return { kind: "typed", name, sql: raw, type }
        return { kind: "text", name, raw, sql: withoutNulls(raw, options.nulls), declared: Type.string }
      })
      const from = (lent: string): string =>
        `FROM ${read(lent)} AS given(${described.map((_, index) => `c${index}`).join(", ")})`
      return {
        file,
        columns,
        usualSeparator: ".",
        rows: from,
        numbered: (lent) => `SELECT *, row_number() OVER () AS ordinal ${from(lent)}`,
        placeOf: (_, __, ordinal) => Effect.succeed(`row ${ordinal}`),
        explain
      }
    }
  })
}
