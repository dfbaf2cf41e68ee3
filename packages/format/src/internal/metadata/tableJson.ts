/** The JSON of table metadata in versions 1 to 3. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Malformed, type Unsupported } from "../../FormatError.js"
import * as Json from "../../private/Json.js"
import * as PartitionSpec from "../../PartitionSpec.js"
import type { Ref } from "../../Snapshot.js"
import * as SortOrder from "../../SortOrder.js"
import type { TableMetadata } from "../../TableMetadata.js"
import * as TableSchema from "../../TableSchema.js"
import { isObject } from "../json/parse.js"
import { once } from "../json/print.js"
import * as Wire from "../json/wire.js"
import { checkVersion } from "./file.js"
import { EncryptionKeyJson, PartitionStatisticsJson, RefsJson, StatisticsJson } from "./partsJson.js"
import { highestPartitionId, latestFormatVersion } from "./rules.js"
import { MetadataLogJson, SnapshotLogJson, SnapshotsJson } from "./snapshotJson.js"

const what = "table metadata"

const writeSchema = once(Wire.objectWriter(TableSchema.FromJson))
const readSchema = Json.decode(TableSchema.FromJson, what)

/** Every field that some version may leave out is optional here. */
const Stored = Wire.struct(
  {
    formatVersion: Schema.Literal(1, 2, 3),
    tableUuid: Wire.optional(Schema.String),
    location: Schema.String,
    lastSequenceNumber: Wire.optional(Json.Long),
    lastUpdatedMs: Schema.Int,
    lastColumnId: Schema.Int,
    currentSchemaId: Wire.optional(Schema.Int),
    schemas: Wire.optional(Wire.list((json) => Either.mapLeft(readSchema(json), (error) => error.reason), writeSchema)),
    defaultSpecId: Wire.optional(Schema.Int),
    specs: Wire.optional(Schema.Array(PartitionSpec.FromJson)),
    lastPartitionId: Wire.optional(Schema.Int),
    defaultSortOrderId: Wire.optional(Schema.Int),
    sortOrders: Wire.optional(Schema.Array(SortOrder.FromJson)),
    properties: Wire.optional(Json.StringMap),
    currentSnapshotId: Wire.optional(Json.Long),
    nextRowId: Wire.optional(Json.Long),
    refs: Wire.optional(RefsJson),
    snapshots: Wire.optional(SnapshotsJson),
    statistics: Wire.optional(Schema.Array(StatisticsJson)),
    partitionStatistics: Wire.optional(Schema.Array(PartitionStatisticsJson)),
    encryptionKeys: Wire.optional(Schema.Array(EncryptionKeyJson)),
    snapshotLog: Wire.optional(SnapshotLogJson),
    metadataLog: Wire.optional(MetadataLogJson)
  },
  { specs: "partition-specs" }
)
type Stored = typeof Stored.Type

const readStored = Json.decode(Stored, what)
const writeStored = Wire.objectWriter(Stored)
const writeSpec = Wire.objectWriter(PartitionSpec.FromJson)

/** Version 1 may have a single schema and spec in place of the lists, and no sort orders. */
const withVersion1Lists = (json: unknown): unknown => {
  if (!isObject(json) || json["format-version"] !== 1) return json
  const { schema, "partition-spec": fields } = json
  const lists = { ...json, "last-sequence-number": 0 }

  if (!json.schemas && isObject(schema)) {
    Object.assign(lists, { schemas: [schema], "current-schema-id": schema["schema-id"] ?? 0 })
  }
  if (!json["partition-specs"] && Array.isArray(fields)) {
    Object.assign(lists, { "partition-specs": [{ "spec-id": 0, fields }], "default-spec-id": 0 })
  }
  if (!json["sort-orders"]) {
    Object.assign(lists, { "sort-orders": [{ "order-id": 0, fields: [] }], "default-sort-order-id": 0 })
  }
  return lists
}

const malformed = (reason: string): Either.Either<never, Malformed> => Either.left(new Malformed({ what, reason }))

const required = <A>(value: A | undefined, key: string): Either.Either<A, Malformed> =>
  value === undefined ? malformed(`${key}: is missing`) : Either.right(value)

/** Older writers name the current snapshot only in `current-snapshot-id`, where -1 means none. */
const refsOf = ({
  currentSnapshotId,
  refs = new Map()
}: Stored): Either.Either<ReadonlyMap<string, Ref>, Malformed> => {
  const main = refs.get("main")
  if (currentSnapshotId === undefined || currentSnapshotId === (main?.snapshotId ?? -1n)) return Either.right(refs)
  if (main !== undefined) return malformed("current-snapshot-id is not the snapshot of the main branch")
  return Either.right(new Map(refs).set("main", { type: "branch", snapshotId: currentSnapshotId }))
}

const inconsistency = (table: TableMetadata): string | undefined => {
  if (!table.schemas.some((schema) => schema.schemaId === table.currentSchemaId)) {
    return `no schema has the current-schema-id ${table.currentSchemaId}`
  }
  if (!table.specs.some((spec) => spec.specId === table.defaultSpecId)) {
    return `no partition spec has the default-spec-id ${table.defaultSpecId}`
  }
  if (!table.sortOrders.some((order) => order.orderId === table.defaultSortOrderId)) {
    return `no sort order has the default-sort-order-id ${table.defaultSortOrderId}`
  }

  const unfound = new Set(Array.from(table.refs.values(), (ref) => ref.snapshotId))
  for (const { snapshotId, sequenceNumber } of table.snapshots) {
    unfound.delete(snapshotId)
    if (sequenceNumber > table.lastSequenceNumber) return `snapshot ${snapshotId} is ahead of last-sequence-number`
  }
  const [missing] = unfound
  return missing === undefined ? undefined : `a branch or tag names snapshot ${missing}, which the table does not have`
}

export const readTable = (json: unknown): Either.Either<TableMetadata, Malformed | Unsupported> =>
  Either.gen(function* () {
    yield* checkVersion(json, "table", latestFormatVersion)
    const stored = yield* readStored(withVersion1Lists(json))
    const { formatVersion } = stored
    const specs = yield* required(stored.specs, "partition-specs")

    const table: TableMetadata = {
      formatVersion,
      tableUuid: formatVersion === 1 ? stored.tableUuid : yield* required(stored.tableUuid, "table-uuid"),
      location: stored.location,
      lastSequenceNumber: yield* required(stored.lastSequenceNumber, "last-sequence-number"),
      lastUpdatedMs: stored.lastUpdatedMs,
      lastColumnId: stored.lastColumnId,
      schemas: yield* required(stored.schemas, "schemas"),
      currentSchemaId: yield* required(stored.currentSchemaId, "current-schema-id"),
      specs,
      defaultSpecId: yield* required(stored.defaultSpecId, "default-spec-id"),
      lastPartitionId: stored.lastPartitionId ?? highestPartitionId(specs),
      sortOrders: yield* required(stored.sortOrders, "sort-orders"),
      defaultSortOrderId: yield* required(stored.defaultSortOrderId, "default-sort-order-id"),
      properties: stored.properties ?? {},
      snapshots: stored.snapshots ?? [],
      refs: yield* refsOf(stored),
      snapshotLog: stored.snapshotLog ?? [],
      metadataLog: stored.metadataLog ?? [],
      nextRowId: formatVersion < 3 ? undefined : yield* required(stored.nextRowId, "next-row-id"),
      statistics: stored.statistics ?? [],
      partitionStatistics: stored.partitionStatistics ?? [],
      encryptionKeys: stored.encryptionKeys ?? []
    }
    const problem = inconsistency(table)
    return problem === undefined ? table : yield* malformed(problem)
  })

export const writeTable: (table: TableMetadata) => object = once((table) => {
  const { formatVersion } = table
  const json = writeStored({
    ...table,
    lastSequenceNumber: formatVersion === 1 ? undefined : table.lastSequenceNumber,
    // Readers that predate version 3 expect -1 when there is no snapshot.
    currentSnapshotId: table.refs.get("main")?.snapshotId ?? (formatVersion < 3 ? -1n : undefined),
    encryptionKeys: table.encryptionKeys.length === 0 ? undefined : table.encryptionKeys
  })
  if (formatVersion > 1) return json

  const schema = table.schemas.find(({ schemaId }) => schemaId === table.currentSchemaId)
  const spec = table.specs.find(({ specId }) => specId === table.defaultSpecId)
  return { ...json, schema: schema && writeSchema(schema), "partition-spec": spec && writeSpec(spec).fields }
})
