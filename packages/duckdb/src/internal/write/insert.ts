/** Adds rows: plainly, or in place of those with the same key. */
import type { DuckDBType } from "@duckdb/node-api"
import * as Action from "@effect-iceberg/core/Action"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { qualified, sameKeys } from "../syntax/fragments.js"
import type { Columns, OnConflict, Outcome, Rows, When } from "../syntax/rowChange.js"
import type { Fragment, Path } from "../syntax/syntax.js"
import { quoteName } from "../sql/types.js"
import { convert, defaultOf, hasStruct, invalid, targetColumns } from "./assignment.js"
import { merge } from "./rowChanges.js"
import type { Source } from "./selection.js"
import { type Destination, keep, noRows, sum, type Workspace } from "./Workspace.js"

/** A query with the table's columns, in their order, names and types. */
export interface TableRows {
  readonly query: string
  /** The columns that were given a value rather than their default. */
  readonly given: ReadonlyArray<Type.Field>
}

/** A value is absent where the statement says `DEFAULT`. */
type Values = ReadonlyArray<ReadonlyArray<Fragment | undefined>>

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

/** Makes the rows of a runnable query fit the table. */
export const fitRows = <R>(
  { parameters, sandbox, schema }: Workspace<R>,
  query: string,
  columns: Columns
): Effect.Effect<TableRows, QueryError> =>
  Effect.flatMap(sandbox.describe(query, parameters), (values) => fit(schema.fields, query, columns, values))

/** The types of the values that go to columns with structs, by their text. Other casts need none. */
const structTypes = Effect.fnUntraced(function* <R>(
  { parameters, prepare, sandbox }: Workspace<R>,
  targets: ReadonlyArray<Type.Field>,
  rows: Values
) {
  const indexes = targets.flatMap(({ type }, index) => (hasStruct(type) ? index : []))
  const values = [...new Set(rows.flatMap((row) => indexes.flatMap((index) => row[index] ?? [])))]
  if (values.length === 0) return new Map<Fragment, DuckDBType | undefined>()
  const query = yield* prepare(`SELECT ${values.map((value, index) => `${value} AS c${index}`).join(", ")}`)
  const columns = yield* sandbox.describe(query, parameters)
  return new Map(values.map((value, index) => [value, columns[index]?.type]))
})

/** Each value is cast on its own, since a common type for a column's values could round some of them. */
const fitValues = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, rows: Values, columns: Columns) {
  if (columns === "by-name") return yield* invalid("BY NAME needs a query: VALUES has no column names")
  const { fields } = workspace.schema
  const first = rows[0] ?? []
  const targets = first.length === 0 ? fields : yield* targetColumns(fields, columns, first.map(String))
  const odd = rows.findIndex((row) => row.length !== first.length)
  if (odd >= 0) return yield* invalid(`Row ${odd + 1} of VALUES does not have ${first.length} values like the first`)

  const types = yield* structTypes(workspace, targets, rows)
  const cell = (value: Fragment | undefined, field: Type.Field): Either.Either<string, QueryError> =>
    value === undefined ? Either.right(defaultOf(field)) : convert(value, types.get(value), field)
  const tuples = yield* Either.all(
    rows.map((row) => Either.all(targets.map((field, index) => cell(row[index], field))))
  )
  const values = `SELECT * FROM (VALUES ${tuples.map((cells) => `(${cells.join(", ")})`).join(", ")})`
  return yield* fit(
    fields,
    yield* workspace.prepare(values),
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
    ? Effect.flatMap(workspace.prepare(rows.query), (query) => fitRows(workspace, query, columns))
    : fitValues(workspace, rows.rows, columns)

export const appendFiles = <R>(
  { options, transaction }: Destination<R>,
  files: ReadonlyArray<DataFile>
): Effect.Effect<Counts, QueryError, R> =>
  Effect.as(transaction.add(Action.append(files, options)), {
    ...noRows,
    rowsInserted: sum(files, (file) => file.recordCount)
  })

/** Runs the source of a merge once, so that it is the same each time that it is read. */
export const keepSource = <R>(
  workspace: Workspace<R>,
  query: string,
  alias: string
): Effect.Effect<Source, QueryError> =>
  Effect.gen(function* () {
    const table = yield* keep(workspace, query)
    return { table, alias, columns: yield* workspace.sandbox.describe(`FROM ${table}`) }
  })

const keysOf = (
  schema: TableSchema.TableSchema,
  names: ReadonlyArray<string> | undefined
): Either.Either<ReadonlyArray<Path>, QueryError> =>
  Either.gen(function* () {
    const paths =
      names === undefined
        ? schema.identifierFieldIds.map((id) => TableSchema.pathTo(schema, id) ?? [])
        : (yield* targetColumns(schema.fields, names, names)).map((field) => [field])
    if (paths.length === 0)
      return yield* invalid("An upsert needs key columns: name them, or give the table a primary key")
    return paths.map((path) => path.map(({ name }) => name))
  })

/** A merge on the key, whose source goes by `excluded`. Of new rows that share a key, `DO NOTHING` keeps one. */
export const upsert = <R>(
  workspace: Workspace<R>,
  rows: TableRows,
  alias: string,
  conflict: OnConflict
): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const keys = yield* keysOf(workspace.schema, conflict.keys)
    const source = yield* keepSource(workspace, rows.query, "excluded")
    const key = keys.map((path) => qualified(source.table, path))
    const keyed = `FROM ${source.table} WHERE ${key.map((value) => `${value} IS NOT NULL`).join(" AND ")}`

    const outcome: Outcome =
      conflict.outcome === "replace"
        ? {
            kind: "update",
            assignments: rows.given.map(({ name }) => ({ path: [name], value: qualified(source.alias, [name]) }))
          }
        : conflict.outcome

    const repeated = `SELECT 1 ${keyed} GROUP BY ${key.join(", ")} HAVING count(*) > 1 LIMIT 1`
    let distinct = source
    if ((yield* workspace.sandbox.rows(repeated)).length > 0) {
      if (outcome.kind !== "nothing") {
        const names = keys.map((path) => path.join(".")).join(", ")
        return yield* new ExecutionFailure({ reason: `Two of the new rows have the same key (${names})` })
      }
      const firsts = `FROM ${source.table} QUALIFY row_number() OVER (PARTITION BY ${key.join(", ")}) = 1
        OR ${key.map((value) => `${value} IS NULL`).join(" OR ")}`
      distinct = yield* keepSource(workspace, firsts, source.alias)
    }

    const whens: Array<When> = [
      { side: "source", condition: undefined, outcome: { kind: "copy", columns: "by-position" } }
    ]
    if (outcome.kind !== "nothing") whens.push({ side: "both", condition: conflict.condition, outcome })
    return yield* merge(workspace, { alias, source: distinct, on: sameKeys(alias, source.alias, keys), whens })
  })
