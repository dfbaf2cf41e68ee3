/** What one write works with. */
import type { SnapshotOptions } from "@effect-iceberg/core/Action"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Table } from "@effect-iceberg/core/Table"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Query from "../analyze/Query.js"
import { stage } from "../driver/staging.js"
import { checkNames } from "../sql/names.js"
import type { With } from "../syntax/rowChange.js"
import type { Context, TableScan } from "../table/TableScan.js"

/** The table that is written to, as the transaction held it when the write began. */
export interface Destination<R> {
  readonly transaction: Transaction<R>
  readonly table: Table<R>
  readonly schema: TableSchema
  readonly options: SnapshotOptions
}

export interface Workspace<R> extends Destination<R>, Query.Context<R> {
  readonly parameters: ReadonlyArray<Parameter>
  /** The statement's leading `WITH` clause. */
  readonly with?: With | undefined
  /** The temporary tables that the statement's SQL has been made to name. */
  readonly locals?: ReadonlyArray<string> | undefined
  /** The temporary table that gathers the changed rows, for a statement with `RETURNING`. */
  readonly returned?: string | undefined
}

/** As much of a workspace as writing files takes. */
export interface Sink<R> extends Pick<Workspace<R>, "sandbox" | "parameters" | "table" | "schema" | "returned"> {
  readonly engine: Context["engine"]
  readonly transaction: Pick<Transaction<R>, "own">
}

export const destination = <R>(
  transaction: Transaction<R>,
  { branch, summary }: SnapshotOptions
): Effect.Effect<Destination<R>, QueryError, R> =>
  Effect.flatMap(transaction.current, (table) => {
    const schema = TableMetadata.currentSchema(table.metadata)
    return Effect.as(checkNames(schema.fields), { transaction, table, schema, options: { branch, summary } })
  })

/** A scan of the branch that is written to. One that does not exist yet starts from `main`. */
export const scanOf = <R>(
  { options: { branch }, table }: Destination<R>,
  options: Omit<TableScan<R>, "table" | "at">
): TableScan<R> => ({
  ...options,
  table,
  at: branch !== undefined && table.metadata.refs.has(branch) ? { ref: branch } : undefined
})

/** A query as a part of the statement: under its `WITH` clause, and with its parameters. */
export const queryOf = <R>({ parameters, with: clause }: Workspace<R>, text: string): Query.Query => {
  if (clause === undefined || clause.tables.length === 0) return { text, parameters }
  const definitions = clause.tables.map(({ definition }) => definition).join(", ")
  return { text: `WITH ${clause.isRecursive ? "RECURSIVE " : ""}${definitions} SELECT * FROM (${text})`, parameters }
}

/** Checks a query that holds a caller's SQL, and makes it runnable. `locals` are temporary tables and views. */
export const prepare = <R>(
  workspace: Workspace<R>,
  text: string,
  locals: ReadonlyArray<string> = []
): Effect.Effect<string, QueryError, R> =>
  Query.prepare(workspace, queryOf(workspace, text), [...(workspace.locals ?? []), ...locals])

/** Runs a query into a temporary table, and gives its name. */
export const keep = <R>({ parameters, sandbox }: Sink<R>, query: string): Effect.Effect<string, QueryError> => {
  const name = sandbox.uniqueName("rows")
  return Effect.as(sandbox.run(`CREATE TEMP TABLE ${name} AS ${query}`, parameters), name)
}

/** As {@link keep}, for a query with the table's columns. Its values lose any collation, which a cast leaves on them. */
export const keepRows = <R>(sink: Sink<R>, query: string): Effect.Effect<string, QueryError> =>
  Effect.flatMap(stage(sink, sink.schema.fields), ({ table }) =>
    Effect.as(sink.sandbox.run(`INSERT INTO ${table} SELECT * FROM (${query})`, sink.parameters), table)
  )

export const noRows: Counts = { rowsInserted: 0, rowsUpdated: 0, rowsDeleted: 0 }

/** The names under which a write reads the metadata columns. */
export const place = { file: "__iceberg_file", position: "__iceberg_position" } as const
export const lineageNames = { rowId: "__iceberg_row_id", lastUpdated: "__iceberg_last_updated" } as const

/** Runs of tasks that each reach `bytes`, but for the last, so that only one run is on the local disk at a time. */
export const inBatches = (tasks: ReadonlyArray<Task>, bytes: number): ReadonlyArray<ReadonlyArray<Task>> => {
  const batches: Array<Array<Task>> = []
  let size = Infinity
  for (const task of tasks) {
    if (size >= bytes) {
      batches.push([])
      size = 0
    }
    batches.at(-1)?.push(task)
    size += task.file.sizeInBytes
  }
  return batches
}
