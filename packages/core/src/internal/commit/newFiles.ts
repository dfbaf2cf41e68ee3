/** Checks that new files suit the table, which may have changed since they were written. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { isDeepStrictEqual } from "node:util"
import type { ValidationConflict } from "../../CommitError.js"
import type { Table } from "../../Table.js"
import type { Origin } from "./action.js"
import { fileKey } from "./manifestWriter.js"
import { conflict } from "./snapshot.js"

type Metadata = TableMetadata.TableMetadata

const versionProblem = (formatVersion: number, file: DataFile): string | undefined => {
  if (file.content === "data") return undefined
  if (formatVersion === 1) return "delete files need format version 2"
  if (file.format === "PUFFIN") return formatVersion < 3 ? "deletion vectors need format version 3" : undefined
  return file.content === "position-deletes" && formatVersion >= 3
    ? "format version 3 takes deletion vectors, and no position delete files"
    : undefined
}

const problemWith = (metadata: Metadata, file: DataFile): string | undefined => {
  const spec = TableMetadata.specById(metadata, file.specId)
  if (spec === undefined) return `the table has no partition spec ${file.specId}`
  if (spec.fields.length !== file.partition.length) return `its partition does not have ${spec.fields.length} values`
  if (![file.recordCount, file.sizeInBytes].every((count) => Number.isSafeInteger(count) && count >= 0)) {
    return "its record count and size must be whole numbers"
  }
  return versionProblem(metadata.formatVersion, file)
}

/** Refuses files that never suited the table. */
export const checkNewFiles = (metadata: Metadata, files: ReadonlyArray<DataFile>): Effect.Effect<void, Invalid> => {
  const seen = new Set<string>()
  for (const file of files) {
    const problem = seen.has(fileKey(file)) ? "it is listed twice" : problemWith(metadata, file)
    if (problem !== undefined) return new Invalid({ reason: `Cannot add ${file.location}: ${problem}` })
    seen.add(fileKey(file))
  }
  return Effect.void
}

/** The fields of `now` that need a value, and that a file of the schema `then` may have none for. */
export const newlyRequired = (
  then: TableSchema.TableSchema,
  now: ReadonlyArray<Type.Field>
): ReadonlyArray<Type.Field> =>
  now.flatMap((field) => {
    const old = TableSchema.fieldById(then, field.id)
    if (old === undefined) return field.required && field.initialDefault === undefined ? [field] : []
    return [...(field.required && !old.required ? [field] : []), ...newlyRequired(then, Type.children(field.type))]
  })

const driftOf = (base: Metadata, then: Metadata, now: Metadata, files: ReadonlyArray<DataFile>): string | undefined => {
  // The transaction's own columns, specs and orders get other ids when someone else has taken theirs.
  if (then.lastColumnId > base.lastColumnId && now.lastColumnId !== then.lastColumnId) {
    return "other columns were added, and took the ids that the new files use"
  }
  for (const id of new Set(files.map((file) => file.specId))) {
    const fieldsIn = (metadata: Metadata): unknown =>
      TableMetadata.specById(metadata, id)?.fields.map((field) => [field.sourceId, field.fieldId, field.transform])
    if (!isDeepStrictEqual(fieldsIn(then), fieldsIn(now))) return `partition spec ${id} is not what the new files use`
  }
  for (const id of new Set(files.map((file) => file.sortOrderId))) {
    const fieldsIn = ({ sortOrders }: Metadata): unknown =>
      sortOrders
        .find((order) => order.orderId === id)
        ?.fields.map((field) => [field.sourceId, field.transform, field.direction, field.nullOrder])
    if (!isDeepStrictEqual(fieldsIn(then), fieldsIn(now))) return `sort order ${id} is not what the new files use`
  }

  const required = newlyRequired(TableMetadata.currentSchema(then), TableMetadata.currentSchema(now).fields)
  for (const file of files) {
    const problem = versionProblem(now.formatVersion, file)
    if (problem !== undefined) return `the table was upgraded, and ${problem}`
    const unmet = file.content === "data" && required.find((field) => file.columns.get(field.id)?.nullCount !== 0)
    if (unmet) return `column "${unmet.name}" became required, and ${file.location} may lack values for it`
  }
  return undefined
}

/** Refuses files that a change of schema, spec or format version has made wrong. */
export const checkStillSuited = <R>(
  { base, start }: Origin<R>,
  table: Table<R>,
  files: ReadonlyArray<DataFile>
): Effect.Effect<void, ValidationConflict> => {
  const drift = files.length === 0 ? undefined : driftOf(base.metadata, start.metadata, table.metadata, files)
  return drift === undefined ? Effect.void : conflict(table, drift)
}
