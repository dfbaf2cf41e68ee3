/** A table at one snapshot, as a query sees it. */
import type { Table } from "@effect-iceberg/core/Table"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Record from "effect/Record"
import { type Extra, extraTypes, type Options } from "../table/Relation.js"

export interface Source {
  /** The view that holds its rows. */
  readonly name: string
  readonly table: Table
  readonly at: Selector | undefined
  readonly schema: TableSchema
  /** Hidden columns appear only in a query that names them. */
  readonly extras: NonNullable<Options["extras"]>
}

const hiddenNames: Readonly<Record<Extra, string>> = {
  file: "_file",
  position: "_pos",
  rowId: "_row_id",
  lastUpdated: "_last_updated_sequence_number"
}

export const extrasOf = (schema: TableSchema, names: ReadonlySet<string>): Source["extras"] =>
  Record.filter(
    hiddenNames,
    (name) => names.has(name) && !schema.fields.some((field) => field.name.toLowerCase() === name)
  )

export const columnsOf = ({
  extras,
  schema
}: Pick<Source, "extras" | "schema">): ReadonlyArray<Pick<Type.Field, "name" | "type">> => [
  ...schema.fields,
  ...Record.toEntries(extraTypes).flatMap(([extra, type]) => {
    const name = extras[extra]
    return name === undefined ? [] : { name, type }
  })
]
