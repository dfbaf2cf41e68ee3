/** The earlier form of `TableScan`, until its last caller has moved. */
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { Expression } from "@effect-iceberg/format/Expression"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Record from "effect/Record"
import * as TableScan from "./TableScan.js"

export const extraTypes = Record.map(TableScan.metadataFields, ({ type }) => type)

export type Extra = TableScan.MetadataColumn

export interface Options {
  readonly schema: TableSchema
  readonly at?: Selector | undefined
  readonly columns?: ReadonlyArray<string> | undefined
  readonly filter?: Expression | undefined
  readonly rowLimit?: number | undefined
  readonly extras?: TableScan.MetadataNames | undefined
}

export const empty = (options: Options): string => TableScan.empty(options.schema, options.extras)

export const lasting = <R>(
  context: TableScan.Context,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
): ReturnType<typeof TableScan.open<R>> =>
  TableScan.open(context, { ...options, table, metadataColumns: options.extras }, tasks)

export const ofTasks = <R>(
  context: TableScan.Context,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
): ReturnType<typeof TableScan.openScoped<R>> =>
  TableScan.openScoped(context, { ...options, table, metadataColumns: options.extras }, tasks)

export const ofDeletedPositions = TableScan.deletedPositions
