/** What one write works with. */
import type { SnapshotOptions } from "@effect-iceberg/core/Action"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Scan from "@effect-iceberg/core/Scan"
import type { Parameter } from "@effect-iceberg/core/Sql"
import type { Table } from "@effect-iceberg/core/Table"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import type { Engine } from "../Engine.js"
import type { Sandbox } from "../driver/Sandbox.js"
import { checkNames } from "../sql/types.js"

/** The table that is written to, as the transaction held it when the write began. */
export interface Destination<R> {
  readonly transaction: Transaction<R>
  readonly table: Table<R>
  readonly schema: TableSchema
  readonly options: SnapshotOptions
}

export interface Workspace<R> extends Destination<R> {
  readonly engine: Engine
  readonly sandbox: Sandbox
  readonly parameters: ReadonlyArray<Parameter>
  /** Checks a query that holds a caller's SQL, and makes it runnable. `locals` are temporary tables and views. */
  readonly prepare: (query: string, locals?: ReadonlyArray<string>) => Effect.Effect<string, QueryError, R>
}

export const destination = <R>(
  transaction: Transaction<R>,
  { branch, summary }: SnapshotOptions
): Effect.Effect<Destination<R>, QueryError, R> =>
  Effect.flatMap(transaction.current, (table) => {
    const schema = TableMetadata.currentSchema(table.metadata)
    return Effect.as(checkNames(schema.fields), { transaction, table, schema, options: { branch, summary } })
  })

/** A branch that does not exist yet starts from `main`. */
export const planTasks = <R>(
  { options: { branch }, table }: Destination<R>,
  options: Pick<Scan.Options, "filter" | "statistics">
): Effect.Effect<ReadonlyArray<Scan.Task>, QueryError, R> => {
  const at = branch !== undefined && table.metadata.refs.has(branch) ? { ref: branch } : undefined
  return Effect.map(Scan.plan(table, { ...options, at }), (plan) => plan.tasks)
}

/** Runs a query into a temporary table, and gives its name. */
export const keep = <R>({ parameters, sandbox }: Workspace<R>, query: string): Effect.Effect<string, QueryError> => {
  const name = sandbox.uniqueName("rows")
  return Effect.as(sandbox.run(`CREATE TEMP TABLE ${name} AS ${query}`, parameters), name)
}

export { sum } from "../numbers.js"

export const noRows: Counts = { rowsInserted: 0, rowsUpdated: 0, rowsDeleted: 0 }

/** The names of what a write reads and writes beside the table's own columns. */
export const extras = {
  file: "__iceberg_file",
  position: "__iceberg_position",
  rowId: "__iceberg_row_id",
  lastUpdated: "__iceberg_last_updated"
} as const

/** Runs of tasks that each reach `bytes`, but for the last, so that only one run is on the local disk at a time. */
export const inBatches = (tasks: ReadonlyArray<Scan.Task>, bytes: number): ReadonlyArray<ReadonlyArray<Scan.Task>> => {
  const batches: Array<Array<Scan.Task>> = []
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
