/** The rows of some tasks that no delete has removed, as SQL over files in a sandbox. */
import { traverse } from "@effect-iceberg/core/private/traverse"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type * as Expression from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { quoteName, typeSql } from "../sql/types.js"
import type { Reader } from "./Context.js"
import * as Deletes from "./deletes.js"
import { isStored, type MetadataNames, metadataSql, named } from "./metadataColumns.js"
import { readAs, select } from "./select.js"

export interface Projection {
  readonly schema: TableSchema
  /** The top-level columns to read. The relation has the others too, but they hold NULL. */
  readonly columns: ReadonlyArray<string> | undefined
  readonly metadataColumns: MetadataNames | undefined
  /** Rows that do not match may be left out. */
  readonly filter: Expression.Bound
  /** The rows beyond this many may be left out. */
  readonly rowLimit: number | undefined
  /** Whether the rows go into new files that replace these. */
  readonly isRewritten: boolean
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
  { columns, filter, isRewritten, metadataColumns, rowLimit, schema }: Projection
) {
  const files = tasks.map(({ file }) => file)
  const isRead = ({ name }: Type.Field): boolean => columns?.includes(name) ?? true
  const metadata = named(metadataColumns)
  const exclusions = tasks[0]?.deletes.length ? yield* Deletes.exclusions(reader, table, tasks, { schema, filter }) : []
  if (exclusions.length === 0 && metadata.length === 0) {
    const outputs = schema.fields.map((field) => ({ name: quoteName(field.name), field, isRead: isRead(field) }))
    return yield* select(reader, table, files, { outputs, withPositions: false, filter, rowLimit, isRewritten })
  }

  const keys = new Map(exclusions.flatMap((exclusion) => exclusion.keys).map((key) => [key.name, key]))
  const rows = yield* select(reader, table, files, {
    outputs: [
      ...schema.fields.filter(isRead).map((field) => readAs(`field${field.id}`, field)),
      ...metadata.filter(({ column }) => isStored(column)).map((field) => readAs(field.column, field)),
      ...keys.values()
    ],
    withPositions: true,
    isRewritten,
    filter,
    rowLimit: exclusions.length === 0 ? rowLimit : undefined
  })
  if (rows === undefined) return undefined

  const outputs = [
    ...schema.fields.map((field) => output(isRead(field) ? `data.field${field.id}` : "NULL", field)),
    ...metadata.map((field) => output(metadataSql(field.column, tasks), field))
  ]
  const joins = exclusions.map(({ join }) => join).join(" ")
  const kept = exclusions.flatMap(({ where }) => where ?? []).join(" AND ")
  return `SELECT ${outputs.join(", ")} FROM (${rows}) AS data ${joins}${kept && ` WHERE ${kept}`}`
})

export const liveRows = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  projection: Projection
): Effect.Effect<string, QueryError, R> =>
  Effect.map(
    traverse(Deletes.groups(table, tasks), (some) => rowsOf(reader, table, some, projection)),
    (parts) =>
      parts.filter((sql) => sql !== undefined).join(" UNION ALL ") ||
      empty(projection.schema, projection.metadataColumns)
  )
