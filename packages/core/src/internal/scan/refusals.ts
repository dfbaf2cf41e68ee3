/** What a scan refuses by name, since reading on would give wrong rows, or tell of hidden ones. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import { Forbidden } from "../../CatalogError.js"
import type { Task } from "../../Scan.js"
import type { Table } from "../../Table.js"

const opaqueTypes = (type: Type.Type): Array<string> =>
  type.kind === "opaque" && !Type.isVariant(type) && !Type.isGeometry(type)
    ? [type.name]
    : Type.children(type).flatMap((child) => opaqueTypes(child.type))

export const refuseColumns = (
  schema: TableSchema,
  columns: ReadonlyArray<string> | undefined
): Invalid | Unsupported | undefined => {
  const byName = new Map(schema.fields.map((field) => [field.name, field]))
  for (const name of columns ?? byName.keys()) {
    const field = byName.get(name)
    if (field === undefined) return new Invalid({ reason: `The table has no column "${name}"` })
    const [opaque] = opaqueTypes(field.type)
    if (opaque !== undefined) return new Unsupported({ feature: `the type ${opaque}, in column "${name}"` })
  }
  return undefined
}

const refuseFile = (file: DataFile): Unsupported | undefined => {
  if (file.keyMetadata?.length) return new Unsupported({ feature: `encryption, in ${file.location}` })
  if (file.format === "PARQUET" || (file.format === "PUFFIN" && file.content === "position-deletes")) return undefined
  const role = file.content === "data" ? "data" : "delete"
  return new Unsupported({ feature: `${file.format} ${role} files, such as ${file.location}` })
}

export const refuseFiles = (files: ReadonlyArray<DataFile>): Unsupported | undefined => {
  for (const file of files) {
    const refusal = refuseFile(file)
    if (refusal !== undefined) return refusal
  }
  return undefined
}

export const refuseTask = ({ deletes, file }: Task): Unsupported | undefined => refuseFile(file) ?? refuseFiles(deletes)

/** For what shows a table's files or their statistics. */
export const refuseRestricted = <R>(table: Table<R>, what: string): Forbidden | undefined =>
  table.restrictions &&
  new Forbidden({
    reason: `${Identifier.format(table.identifier)} has a row filter or masks for this caller, which ${what} would get around`
  })
