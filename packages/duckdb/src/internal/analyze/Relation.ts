/** What a name in a query stands for, once it is resolved. */
import type * as MetadataTable from "@effect-iceberg/core/MetadataTable"
import type { Table } from "@effect-iceberg/core/Table"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import type { MetadataNames } from "../table/TableScan.js"

/** The columns that a query sees: those of a schema, and then some by which nothing is pruned. */
export interface Columns {
  readonly schema: TableSchema
  readonly hidden: ReadonlyArray<Pick<Type.Field, "name" | "type">>
}

/** A table's rows at one snapshot. */
export interface TableRows<R> extends Columns {
  readonly kind: "table"
  readonly table: Table<R>
  readonly at: Selector | undefined
  readonly metadataColumns: MetadataNames
}

export interface MetadataRows<R> extends Columns {
  readonly kind: "metadata"
  readonly table: Table<R>
  readonly at: Selector | undefined
  readonly metadataTable: MetadataTable.Kind
}

/** What happened to a table's rows between two snapshots. The columns that say how and when are the hidden ones. */
export interface ChangeRows<R> extends Columns {
  readonly kind: "changes"
  readonly table: Table<R>
  readonly after: Selector | undefined
  readonly to: Selector | undefined
}

/** The table that a row change writes to. Its rows are supplied later, under this name. */
export interface Target extends Columns {
  readonly kind: "target"
  readonly name: string
}

export type Relation<R> = TableRows<R> | MetadataRows<R> | ChangeRows<R> | Target

/** A query whose names are resolved: SQL, relations, and the numbers of parameters. */
export type Segments<A extends Columns> = ReadonlyArray<string | A | number>

export const render = <A extends Columns>(
  segments: Segments<A>,
  relation: (relation: A) => string,
  parameter: (position: number) => string = (position) => `$${position}`
): string => {
  let sql = ""
  for (const segment of segments) {
    sql += typeof segment === "string" ? segment : typeof segment === "number" ? parameter(segment) : relation(segment)
  }
  return sql
}
