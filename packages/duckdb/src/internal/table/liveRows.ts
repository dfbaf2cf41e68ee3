/** The rows of some tasks that no delete has removed, as SQL over files in a sandbox. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type * as Expression from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { quoteName, typeSql } from "../sql/types.js"
import type { Reader } from "./Context.js"
import * as Deletes from "./deletes.js"
import { isStored, type MetadataNames, metadataSql, named } from "./metadataColumns.js"
import { select } from "./select.js"

export interface Projection {
  readonly schema: TableSchema
  /** The top-level columns to read. The relation has the others too, but they hold NULL. */
  readonly columns: ReadonlyArray<string> | undefined
  readonly metadataColumns: MetadataNames | undefined
  /** Rows that do not match may be left out. */
  readonly filter: Expression.Bound
  /** The rows beyond this many may be left out. */
  readonly rowLimit: number | undefined
}

const output = (value: string, { name, type }: Type.Field): string =>
  `CAST(${value} AS ${typeSql(type)}) AS ${quoteName(name)}`

/** A relation with the columns of a scan, and no rows. */
export const empty = (schema: TableSchema, metadataColumns?: MetadataNames): string =>
  `SELECT ${[...schema.fields, ...named(metadataColumns)].map((field) => output("NULL", field)).join(", ")} WHERE false`

const rowsOf = Effect.fnUntraced(function* <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  { columns, filter, metadataColumns, rowLimit, schema }: Projection
) {
  const exclusions = tasks[0]?.deletes.length ? yield* Deletes.exclusions(reader, table, schema, tasks) : []
  const read = new Set(schema.fields.filter(({ name }) => columns?.includes(name) ?? true))
  const metadata = named(metadataColumns)
  const fields = Object.fromEntries([
    ...Array.from(read, (field) => [`field${field.id}`, field] as const),
    ...metadata.filter(({ column }) => isStored(column)).map((field) => [field.column, field] as const),
    ...exclusions.flatMap((exclusion) => Object.entries(exclusion.fields))
  ])
  const files = tasks.map(({ file }) => file)
  const rows = yield* select(reader, table, files, {
    fields,
    filter,
    rowLimit: exclusions.length === 0 ? rowLimit : undefined
  })
  if (rows === undefined) return []

  const outputs = [
    ...schema.fields.map((field) => output(read.has(field) ? `data.field${field.id}` : "NULL", field)),
    ...metadata.map((field) => output(metadataSql(field.column, tasks), field))
  ]
  return [`SELECT ${outputs.join(", ")} FROM (${rows}) AS data ${exclusions.map(({ join }) => join).join(" ")}`]
})

export const liveRows = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  projection: Projection
): Effect.Effect<string, QueryError, R> =>
  Effect.map(
    // Files without deletes are spared the joins.
    Effect.forEach(Arr.partition(tasks, ({ deletes }) => deletes.length > 0).filter(Arr.isNonEmptyArray), (some) =>
      rowsOf(reader, table, some, projection)
    ),
    (parts) => parts.flat().join(" UNION ALL ") || empty(projection.schema, projection.metadataColumns)
  )
