/** A scan's tasks as plain data, for an engine in another process or language. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Json from "@effect-iceberg/format/private/Json"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { CatalogError } from "./CatalogError.js"
import type { PresignedUrl } from "./FileIO.js"
import { schemaForSpec } from "./internal/manifests/specs.js"
import * as Scan from "./Scan.js"
import type { Table } from "./Table.js"

/** Whoever holds it can read the file until it expires, so it shows only in the JSON form. */
const Presigned = Schema.Struct({
  url: Schema.Redacted(Schema.String),
  headers: Json.StringMap,
  expiresAtMs: Schema.Number
})

const fileFields = {
  location: Schema.String,
  format: Schema.String,
  /** A hint: some writers record it wrongly. */
  sizeInBytes: Schema.Int,
  recordCount: Schema.Int,
  presigned: Schema.optionalWith(Presigned, { exact: true })
}

const DeleteFile = Schema.Union(
  Schema.Struct({ kind: Schema.Literal("position-deletes"), ...fileFields }),
  Schema.Struct({ kind: Schema.Literal("equality-deletes"), ...fileFields, equalityIds: Schema.Array(Schema.Int) }),
  Schema.Struct({ kind: Schema.Literal("deletion-vector"), ...fileFields, offset: Schema.Int, length: Schema.Int })
)

const PartitionValue = Schema.Struct({
  name: Schema.String,
  /** Under `identity`, `value` is that column's value in a file that lacks the column. */
  transform: Schema.String,
  sourceId: Schema.Int,
  /** As `Datum.format` prints it. */
  value: Schema.NullOr(Schema.String)
})

/** One data file with its deletes. A task needs no other task, so each can go to a different worker. */
export const Task = Schema.Struct({
  ...fileFields,
  splitOffsets: Schema.Array(Schema.Int),
  partition: Schema.Array(PartitionValue),
  sequenceNumber: Schema.BigInt,
  firstRowId: Schema.NullOr(Schema.BigInt),
  deletes: Schema.Array(DeleteFile)
})

/** One data file with its deletes. */
export type Task = typeof Task.Type

/** A planned scan. Its encoded form is JSON, with 64-bit integers as text. */
export const PortableScan = Schema.Struct({
  catalog: Schema.String,
  namespace: Schema.Array(Schema.String),
  table: Schema.String,
  snapshotId: Schema.NullOr(Schema.BigInt),
  /** The text of Iceberg's JSON form, since a default value may not survive `JSON.parse`. */
  schema: Schema.String,
  /** The table's name mapping as JSON text, for files that have no field ids. */
  nameMapping: Schema.NullOr(Schema.String),
  tasks: Schema.Array(Task)
})

/** A planned scan. */
export type PortableScan = typeof PortableScan.Type

/** The form that `JSON.stringify` takes. It holds the presigned URLs in the clear. */
export const toJson: (scan: PortableScan) => typeof PortableScan.Encoded = Schema.encodeSync(PortableScan)

type Urls = ReadonlyMap<string, PresignedUrl>

const describeFile = (file: DataFile, urls: Urls): Schema.Struct.Type<typeof fileFields> => {
  const signed = urls.get(file.location)
  return {
    location: file.location,
    format: file.format,
    sizeInBytes: file.sizeInBytes,
    recordCount: file.recordCount,
    ...(signed && { presigned: { url: signed.url, headers: signed.headers, expiresAtMs: signed.expiresAtMs } })
  }
}

const describeDeletes = (file: DataFile, urls: Urls): typeof DeleteFile.Type => {
  const common = describeFile(file, urls)
  if (file.content === "equality-deletes") return { kind: file.content, ...common, equalityIds: file.equalityIds ?? [] }
  if (file.format !== "PUFFIN") return { kind: "position-deletes", ...common }
  return { kind: "deletion-vector", ...common, offset: file.contentOffset ?? 0, length: file.contentSizeInBytes ?? 0 }
}

const partitionDescriber = (
  metadata: TableMetadata,
  schema: TableSchema.TableSchema
): ((file: DataFile) => Task["partition"]) => {
  const fieldsBySpec = new Map(
    metadata.specs.map((spec) => {
      const types = PartitionSpec.resultTypes(spec, schemaForSpec(metadata, spec, schema))
      return [spec.specId, spec.fields.map((field, index) => ({ ...field, type: types[index]! }))]
    })
  )
  return (file) =>
    (fieldsBySpec.get(file.specId) ?? []).map(({ name, transform, sourceId, type }, index) => {
      const datum = file.partition[index] ?? null
      const value = datum === null ? null : Datum.format(type, datum)
      return { name, transform: Transform.format(transform), sourceId, value }
    })
}

/**
 * Plans a scan and, where the catalog signs, asks it for a URL to each file. No storage credential is ever included.
 * The filter only prunes files: the engine still applies it to the rows.
 */
export const plan = <R>(table: Table<R>, options?: Scan.Options): Effect.Effect<PortableScan, CatalogError, R> =>
  Effect.gen(function* () {
    const { snapshot, schema, tasks } = yield* Scan.plan(table, options)

    const locations = new Set<string>()
    for (const task of tasks) for (const file of [task.file, ...task.deletes]) locations.add(file.location)
    const wanted = [...locations]
    const presigned = wanted.length > 0 ? yield* table.files.presign(wanted) : undefined
    const urls: Urls = new Map(presigned?.map((url, index) => [wanted[index]!, url]))
    const describePartition = partitionDescriber(table.metadata, schema)

    return {
      catalog: table.catalogName,
      namespace: table.identifier.namespace,
      table: table.identifier.name,
      snapshotId: snapshot?.snapshotId ?? null,
      schema: Json.stringify(Schema.encodeSync(TableSchema.FromJson)(schema)),
      nameMapping: table.metadata.properties["schema.name-mapping.default"] ?? null,
      tasks: tasks.map(({ file, sequenceNumber, deletes }) => ({
        ...describeFile(file, urls),
        splitOffsets: file.splitOffsets ?? [],
        partition: describePartition(file),
        sequenceNumber,
        firstRowId: file.firstRowId ?? null,
        deletes: deletes.map((deleteFile) => describeDeletes(deleteFile, urls))
      }))
    }
  })
