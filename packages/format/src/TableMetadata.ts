/** A table's metadata file. */
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import { type FormatError, Invalid } from "./FormatError.js"
import * as Wire from "./internal/json/wire.js"
import { applyTableUpdates } from "./internal/metadata/applyTableUpdates.js"
import { readFile, reasonOf, writeFile } from "./internal/metadata/file.js"
import * as Rules from "./internal/metadata/rules.js"
import { readTable, writeTable } from "./internal/metadata/tableJson.js"
import type { PartitionSpec } from "./PartitionSpec.js"
import type { Ref, Selector, Snapshot } from "./Snapshot.js"
import type { SortOrder } from "./SortOrder.js"
import * as TableProperties from "./TableProperties.js"
import * as TableSchema from "./TableSchema.js"

/** The versions of the table format that this library reads. */
export type FormatVersion = 1 | 2 | 3

/** Everything that a catalog knows of a table. It is never changed in place: a commit makes a new one. */
export interface TableMetadata {
  readonly formatVersion: FormatVersion
  /** Early version 1 tables have none. */
  readonly tableUuid: string | undefined
  readonly location: string
  readonly lastSequenceNumber: bigint
  readonly lastUpdatedMs: number
  readonly lastColumnId: number
  readonly schemas: ReadonlyArray<TableSchema.TableSchema>
  readonly currentSchemaId: number
  readonly specs: ReadonlyArray<PartitionSpec>
  readonly defaultSpecId: number
  readonly lastPartitionId: number
  readonly sortOrders: ReadonlyArray<SortOrder>
  readonly defaultSortOrderId: number
  readonly properties: Readonly<Record<string, string>>
  readonly snapshots: ReadonlyArray<Snapshot>
  /** `main` is the current snapshot. */
  readonly refs: ReadonlyMap<string, Ref>
  readonly snapshotLog: ReadonlyArray<SnapshotLogEntry>
  readonly metadataLog: ReadonlyArray<MetadataLogEntry>
  /** Version 3 only. */
  readonly nextRowId: bigint | undefined
  readonly statistics: ReadonlyArray<StatisticsFile>
  readonly partitionStatistics: ReadonlyArray<PartitionStatisticsFile>
  readonly encryptionKeys: ReadonlyArray<EncryptionKey>
}

/** When a snapshot became the current one. */
export interface SnapshotLogEntry {
  readonly snapshotId: bigint
  readonly timestampMs: number
}

/** An earlier metadata file, and when it was written. */
export interface MetadataLogEntry {
  readonly metadataFile: string
  readonly timestampMs: number
}

/** A file of statistics for each partition of one snapshot. */
export interface PartitionStatisticsFile {
  readonly snapshotId: bigint
  readonly statisticsPath: string
  readonly fileSizeInBytes: number
}

/** A Puffin file of statistics for one snapshot. */
export interface StatisticsFile extends PartitionStatisticsFile {
  readonly fileFooterSizeInBytes: number
  readonly keyMetadata?: string | undefined
  readonly blobMetadata: ReadonlyArray<{
    readonly type: string
    readonly snapshotId: bigint
    readonly sequenceNumber: bigint
    readonly fields: ReadonlyArray<number>
    readonly properties?: Readonly<Record<string, string>> | undefined
  }>
}

/** A wrapped key of an encrypted table. It is kept for other engines; this library reads no encrypted file. */
export interface EncryptionKey {
  readonly keyId: string
  /** Base64. */
  readonly encryptedKeyMetadata: string
  readonly encryptedById?: string | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** What a new table is made from. The property `format-version` picks the version, 2 by default. */
export interface Definition {
  readonly schema: TableSchema.TableSchema
  readonly spec?: PartitionSpec | undefined
  readonly sortOrder?: SortOrder | undefined
  readonly location?: string | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** The first metadata of a table. Columns and partition fields are numbered afresh. */
export const make = (
  definition: Definition & { readonly location: string },
  options: { readonly tableUuid: string; readonly nowMs: number }
): Either.Either<TableMetadata, FormatError> =>
  Rules.attempt(() => {
    const { schema, ids } = TableSchema.withFreshIds(definition.schema)
    const renumber = <A extends { readonly sourceId: number }>(field: A): A => {
      const sourceId = ids.get(field.sourceId)
      Rules.check(sourceId !== undefined, `Cannot find source column with id ${field.sourceId}`)
      return { ...field, sourceId }
    }
    const partitionFields = (definition.spec?.fields ?? []).map((field, index) => ({ ...field, fieldId: 1000 + index }))
    const properties = { ...TableProperties.initial, ...definition.properties }
    const formatVersion = Rules.orThrow(TableProperties.get(properties, "format-version"))

    return applyTableUpdates(
      undefined,
      [
        { action: "assign-uuid", uuid: options.tableUuid },
        { action: "upgrade-format-version", formatVersion },
        { action: "add-schema", schema },
        { action: "add-spec", spec: { specId: 0, fields: partitionFields.map(renumber) } },
        {
          action: "add-sort-order",
          sortOrder: { orderId: 1, fields: definition.sortOrder?.fields.map(renumber) ?? [] }
        },
        { action: "set-default-sort-order", sortOrderId: Rules.lastAdded },
        { action: "set-location", location: definition.location },
        { action: "set-properties", updates: properties }
      ],
      options
    )
  })

/** The schema with this id, if the table still has it. */
export const schemaById = (metadata: TableMetadata, id: number): TableSchema.TableSchema | undefined =>
  metadata.schemas.find((schema) => schema.schemaId === id)

/** The schema that new rows are written with. */
export const currentSchema = (metadata: TableMetadata): TableSchema.TableSchema =>
  Rules.present(schemaById(metadata, metadata.currentSchemaId), "current schema")

/** The partition spec with this id, if the table still has it. */
export const specById = (metadata: TableMetadata, id: number): PartitionSpec | undefined =>
  metadata.specs.find((spec) => spec.specId === id)

/** The partition spec that new files are written with. */
export const defaultSpec = (metadata: TableMetadata): PartitionSpec =>
  Rules.present(specById(metadata, metadata.defaultSpecId), "default partition spec")

/** The order that new files are written in. */
export const defaultSortOrder = (metadata: TableMetadata): SortOrder =>
  Rules.present(
    metadata.sortOrders.find((order) => order.orderId === metadata.defaultSortOrderId),
    "default sort order"
  )

/** The snapshot with this id, unless it has expired. */
export const snapshotById = (metadata: TableMetadata, id: bigint): Snapshot | undefined =>
  metadata.snapshots.findLast((snapshot) => snapshot.snapshotId === id)

/** The head of the `main` branch. A table that was never written to has none. */
export const currentSnapshot = (metadata: TableMetadata): Snapshot | undefined => {
  const main = metadata.refs.get("main")
  return main && snapshotById(metadata, main.snapshotId)
}

/** A snapshot and its surviving ancestors, newest first. */
export function* ancestors(metadata: TableMetadata, id: bigint | undefined): Iterable<Snapshot> {
  const unvisited = new Map(metadata.snapshots.map((snapshot) => [snapshot.snapshotId, snapshot]))
  while (id !== undefined) {
    const snapshot = unvisited.get(id)
    if (snapshot === undefined) return
    // Damaged metadata may hold a cycle.
    unvisited.delete(id)
    yield snapshot
    id = snapshot.parentSnapshotId
  }
}

const selectedId = (metadata: TableMetadata, selector: Selector): Either.Either<bigint, Invalid> => {
  if ("snapshotId" in selector) return Either.right(selector.snapshotId)
  if ("ref" in selector) {
    const reason = `The table has no branch or tag named "${selector.ref}"`
    return Either.fromNullable(metadata.refs.get(selector.ref)?.snapshotId, () => new Invalid({ reason }))
  }
  const entry = metadata.snapshotLog.findLast(({ timestampMs }) => timestampMs <= selector.timestampMs)
  const time = new Date(selector.timestampMs).toJSON() ?? selector.timestampMs
  return Either.fromNullable(
    entry?.snapshotId,
    () => new Invalid({ reason: `The table has no snapshot as of ${time}` })
  )
}

/** What a read sees: a branch or no selector takes the current schema, the others their snapshot's. */
export const select = (
  metadata: TableMetadata,
  selector?: Selector
): Either.Either<{ snapshot: Snapshot | undefined; schema: TableSchema.TableSchema }, Invalid> => {
  const current = currentSchema(metadata)
  if (selector === undefined || ("ref" in selector && selector.ref === "main")) {
    return Either.right({ snapshot: currentSnapshot(metadata), schema: current })
  }
  return Either.flatMap(selectedId(metadata, selector), (id) => {
    const snapshot = snapshotById(metadata, id)
    if (snapshot === undefined) return Either.left(new Invalid({ reason: `The table has no snapshot ${id}` }))

    const isBranch = "ref" in selector && metadata.refs.get(selector.ref)?.type === "branch"
    const own = isBranch || snapshot.schemaId === undefined ? undefined : schemaById(metadata, snapshot.schemaId)
    return Either.right({ snapshot, schema: own ?? current })
  })
}

/** The specification's JSON form, over what `Json.parse` gives and `Json.stringify` takes. */
export const FromJson: Schema.Schema<TableMetadata, unknown> = Wire.codec(
  (json) => Either.mapLeft(readTable(json), reasonOf),
  writeTable
)

/** Reads a metadata file, gzipped or not, of at most 256 MiB once decompressed. */
export const decode = (bytes: Uint8Array): Either.Either<TableMetadata, FormatError> =>
  Either.flatMap(readFile(bytes, "table metadata"), readTable)

/** The bytes of a metadata file. */
export const encode = (metadata: TableMetadata, options?: { readonly gzip?: boolean | undefined }): Uint8Array =>
  writeFile(writeTable(metadata), options?.gzip ?? false)
