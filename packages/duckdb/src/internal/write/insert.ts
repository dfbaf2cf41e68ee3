/** Makes new rows fit a table, and appends their files. */
import type { DuckDBType } from "@duckdb/node-api"
import * as Action from "@effect-iceberg/core/Action"
import { checked } from "@effect-iceberg/core/private/RowChanges"
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { quoteName } from "../sql/types.js"
import type { Columns, Rows } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { convert, convertOnce, defaultOf, hasStruct, invalid, targetColumns } from "./assignment.js"
import { type Destination, noRows, prepare, type Workspace } from "./Workspace.js"

/** A query with the table's columns, in their order, names and types. */
export interface TableRows {
  readonly query: string
  /** The columns that were given a value rather than their default. */
  readonly given: ReadonlyArray<Type.Field>
}

type Values = Extract<Rows, { kind: "values" }>

const fit = (
  fields: ReadonlyArray<Type.Field>,
  query: string,
  columns: Columns,
  values: ReadonlyArray<{ readonly name: string; readonly type?: DuckDBType }>
): Either.Either<TableRows, QueryError> =>
  Either.gen(function* () {
    const given = yield* targetColumns(
      fields,
      columns,
      values.map(({ name }) => name)
    )
    const fitted = yield* Either.all(
      fields.map((field) => {
        const index = given.indexOf(field)
        const value =
          index < 0 ? Either.right(defaultOf(field)) : convert(`given.c${index}`, values[index]?.type, field)
        return Either.map(value, (text) => `${text} AS ${quoteName(field.name)}`)
      })
    )
    const names = values.map((_, index) => `c${index}`)
    return { query: `SELECT ${fitted.join(", ")} FROM (${query}) AS given(${names.join(", ")})`, given }
  })

/** Makes the rows of a runnable query fit the table. `like` is a query of the same types that is quicker to plan. */
export const fitRows = <R>(
  { parameters, sandbox, schema }: Workspace<R>,
  query: string,
  columns: Columns,
  like: string = query
): Effect.Effect<TableRows, QueryError> =>
  Effect.flatMap(sandbox.describe(like, parameters), (values) => fit(schema.fields, query, columns, values))

/** The types of the values that go to columns with structs, by their text. Other casts need none. */
const structTypes = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  targets: ReadonlyArray<Type.Field>,
  rows: Values["rows"]
) {
  const indexes = targets.flatMap(({ type }, index) => (hasStruct(type) ? index : []))
  const values = [...new Set(rows.flatMap((row) => indexes.flatMap((index) => row[index] ?? [])))]
  if (values.length === 0) return new Map<Fragment, DuckDBType | undefined>()
  const query = yield* prepare(workspace, `SELECT ${values.map((value, index) => `${value} AS c${index}`).join(", ")}`)
  const columns = yield* workspace.sandbox.describe(query, workspace.parameters)
  return new Map(values.map((value, index) => [value, columns[index]?.type]))
})

/** Each value is cast on its own, since a common type for a column's values could round some of them. */
const fitValues = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  { modifiers, rows }: Values,
  columns: Columns
) {
  if (columns === "by-name") return yield* invalid("BY NAME needs a query: VALUES has no column names")
  const { fields } = workspace.schema
  const first = rows[0] ?? []
  const targets = first.length === 0 ? fields : yield* targetColumns(fields, columns, first.map(String))
  const odd = rows.findIndex((row) => row.length !== first.length)
  if (odd >= 0) return yield* invalid(`Row ${odd + 1} of VALUES does not have ${first.length} values like the first`)

  const types = yield* structTypes(workspace, targets, rows)
  const cell = (value: Fragment | undefined, field: Type.Field): Either.Either<string, QueryError> =>
    value === undefined ? Either.right(defaultOf(field)) : convertOnce(value, types.get(value), field)
  const tuples = yield* Either.all(
    rows.map((row) => Either.all(targets.map((field, index) => cell(row[index], field))))
  )
  const values = `SELECT * FROM (VALUES ${tuples.map((cells) => `(${cells.join(", ")})`).join(", ")}) ${modifiers}`
  return yield* fit(
    fields,
    yield* prepare(workspace, values),
    columns,
    targets.map(({ name }) => ({ name }))
  )
})

export const rowsOf = <R>(
  workspace: Workspace<R>,
  rows: Rows,
  columns: Columns
): Effect.Effect<TableRows, QueryError, R> =>
  rows.kind === "query"
    ? Effect.flatMap(prepare(workspace, rows.query), (query) => fitRows(workspace, query, columns))
    : fitValues(workspace, rows, columns)

export const appendFiles = <R>(
  { options, transaction }: Destination<R>,
  files: ReadonlyArray<DataFile>
): Effect.Effect<Counts, QueryError, R> =>
  Effect.as(transaction.add(checked(Action.append(files, options))), {
    ...noRows,
    rowsInserted: sum(files, (file) => file.recordCount)
  })
