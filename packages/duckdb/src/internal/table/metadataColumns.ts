/** The columns that say where a row lies, and its lineage. */
import type { Task } from "@effect-iceberg/core/Scan"
import * as MetadataColumns from "@effect-iceberg/format/private/MetadataColumns"
import type * as Type from "@effect-iceberg/format/Type"
import * as Record from "effect/Record"
import { quoteText } from "../sql/types.js"
import { perFile } from "./select.js"

export const metadataFields = {
  file: MetadataColumns.file,
  position: MetadataColumns.position,
  rowId: MetadataColumns.rowId,
  lastUpdated: MetadataColumns.lastUpdated
}

export type MetadataColumn = keyof typeof metadataFields

export type MetadataNames = Readonly<Partial<Record<MetadataColumn, string>>>

const entries = Record.toEntries(metadataFields)

/** Those that have a name, in the order in which a relation gives them. */
export const named = (names: MetadataNames = {}): ReadonlyArray<Type.Field & { readonly column: MetadataColumn }> =>
  entries
    .filter(([column]) => names[column] !== undefined)
    .map(([column, field]) => ({ ...field, name: names[column] ?? field.name, column }))

/** Lineage is stored in a file once its rows have been rewritten, and is inherited until then. */
export const isStored = (column: MetadataColumn): boolean => column === "rowId" || column === "lastUpdated"

const ofTask = (tasks: ReadonlyArray<Task>, value: (task: Task) => string | bigint | undefined): string =>
  perFile(
    tasks.map((task) => String(value(task) ?? "NULL")),
    "data.file"
  )

/** Over the relation `data`, whose `file` is an index into the tasks. */
export const metadataSql = (column: MetadataColumn, tasks: ReadonlyArray<Task>): string => {
  switch (column) {
    case "file":
      return ofTask(tasks, ({ file }) => quoteText(file.location))
    case "position":
      return "data.pos"
    case "rowId":
      return `coalesce(data.rowId, ${ofTask(tasks, ({ file }) => file.firstRowId)} + data.pos)`
    case "lastUpdated": {
      const inherited = ofTask(tasks, (task) => (task.file.firstRowId === undefined ? undefined : task.sequenceNumber))
      return `coalesce(data.lastUpdated, ${inherited})`
    }
  }
}
