/** Queries for the rows that a table of changes makes. They read raw values, so no SQL of the caller's is in them. */
import type { DuckDBType } from "@duckdb/node-api"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Expression } from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { quoteName } from "../sql/types.js"
import * as TableScan from "../table/TableScan.js"
import { type Clause, having, isAmong, valueAfter } from "./clauses.js"
import { lineageNames, place, scanOf, type Workspace } from "./Workspace.js"

export interface ChangeTable {
  readonly name: string
  readonly clauses: ReadonlyArray<Clause>
  /** Of the clauses' slots. */
  readonly types: ReadonlyMap<string, DuckDBType>
  /** Every row that changes matches it. */
  readonly filter: Expression
}

const columnsAfter = (
  fields: ReadonlyArray<Type.Field>,
  clauses: ReadonlyArray<Clause>,
  { types }: ChangeTable,
  oldValue: (field: Type.Field) => string | undefined
): Either.Either<ReadonlyArray<string>, QueryError> =>
  Either.all(
    fields.map((field) =>
      Either.gen(function* () {
        const old = oldValue(field)
        const cases: Array<string> = []
        for (const clause of clauses) {
          const value = yield* valueAfter(clause, field, old, types)
          if (value !== old) cases.push(`WHEN ${clause.number} THEN ${value}`)
        }
        return old !== undefined && cases.length === 0
          ? old
          : `CASE change.clause ${cases.join(" ")} ELSE ${old ?? "NULL"} END`
      })
    )
  )

export const insertedRows = ({ fields }: TableSchema, changes: ChangeTable): Either.Either<string, QueryError> => {
  const inserts = having(changes.clauses, "insert")
  return Either.map(
    columnsAfter(fields, inserts, changes, () => undefined),
    (columns) => `SELECT ${columns.join(", ")} FROM ${changes.name} AS change WHERE ${isAmong(inserts)}`
  )
}

export interface Wanted {
  /** Updated rows come as they will be, and deleted ones as they were. `remaining` is all but the deleted. */
  readonly rows: "updated" | "deleted" | "remaining"
  /** Whether the two lineage columns follow the table's. */
  readonly lineage: boolean
}

/** Rows of these files. The query runs until the scope closes. */
export const storedRows = <R>(
  workspace: Workspace<R>,
  changes: ChangeTable,
  tasks: ReadonlyArray<Task>,
  { lineage, rows }: Wanted
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.gen(function* () {
    const { fields } = workspace.schema
    const updates = rows === "deleted" ? [] : having(changes.clauses, "update")
    const isReplaced = (field: Type.Field): boolean =>
      rows === "updated" && updates.every(({ settings }) => settings.some(({ path }) => path.at(-1) === field))

    const scan = scanOf(workspace, {
      access: "raw",
      columns: fields.filter((field) => !isReplaced(field)).map(({ name }) => name),
      filter: rows === "remaining" ? undefined : changes.filter,
      metadataColumns: lineage ? { ...place, ...lineageNames } : place
    })
    const previous = yield* TableScan.openBatch(workspace, scan, tasks)
    const columns = yield* columnsAfter(fields, updates, changes, (field) =>
      isReplaced(field) ? undefined : `previous.${quoteName(field.name)}`
    )
    // An updated row keeps its id. With no sequence number of its own, it takes that of the commit.
    const lineageColumns = lineage
      ? [
          `previous.${lineageNames.rowId}`,
          `CASE WHEN change.clause IS NULL THEN previous.${lineageNames.lastUpdated} END`
        ]
      : []

    // A delete that joins may have found a row twice.
    const changed = rows === "deleted" ? "SELECT DISTINCT file, pos, clause" : "SELECT *"
    const taken = isAmong(rows === "deleted" ? having(changes.clauses, "delete") : updates)
    return `SELECT ${[...columns, ...lineageColumns].join(", ")}
      FROM (${previous}) AS previous LEFT JOIN (${changed} FROM ${changes.name} WHERE clause > 0) AS change
        ON change.file = previous.${place.file} AND change.pos = previous.${place.position}
      WHERE ${taken} ${rows === "remaining" ? "OR change.clause IS NULL" : ""}`
  })
