/** Table metadata while a commit's updates are applied to it. */
import type { Mutable } from "effect/Types"
import { Unsupported } from "../../FormatError.js"
import * as PartitionSpec from "../../PartitionSpec.js"
import * as SortOrder from "../../SortOrder.js"
import type { FormatVersion, TableMetadata } from "../../TableMetadata.js"
import * as TableProperties from "../../TableProperties.js"
import * as TableSchema from "../../TableSchema.js"
import * as Rules from "./rules.js"
import { check, orThrow } from "./rules.js"

export interface Draft {
  readonly table: Mutable<TableMetadata>
  readonly nowMs: number
  readonly lastAdded: { schema?: number; spec?: number; "sort order"?: number }
  readonly addedSnapshots: Set<bigint>
}

export const formatVersionOf = (version: number): FormatVersion => {
  if (version > Rules.latestFormatVersion) throw new Unsupported({ feature: `table format version ${version}` })
  check(version === 1 || version === 2 || version === 3, `Invalid format version: ${version}`)
  return version
}

export const emptyTable = (formatVersion: FormatVersion): TableMetadata => ({
  formatVersion,
  tableUuid: undefined,
  location: "",
  lastSequenceNumber: 0n,
  lastUpdatedMs: 0,
  lastColumnId: 0,
  schemas: [],
  currentSchemaId: 0,
  specs: [],
  defaultSpecId: 0,
  lastPartitionId: Rules.highestPartitionId([]),
  sortOrders: [],
  defaultSortOrderId: 0,
  properties: {},
  snapshots: [],
  refs: new Map(),
  snapshotLog: [],
  metadataLog: [],
  nextRowId: formatVersion < 3 ? undefined : 0n,
  statistics: [],
  partitionStatistics: [],
  encryptionKeys: []
})

export const upgrade = ({ table }: Draft, version: number): void => {
  check(version >= table.formatVersion, `Cannot downgrade v${table.formatVersion} table to v${version}`)
  table.formatVersion = formatVersionOf(version)
  if (version >= 3) table.nextRowId ??= 0n
}

export const resolveId = (draft: Draft, kind: keyof Draft["lastAdded"], id: number): number => {
  const resolved = id === Rules.lastAdded ? draft.lastAdded[kind] : id
  check(resolved !== undefined, `Cannot set last added ${kind}: no ${kind} has been added`)
  return resolved
}

const schemaOf = ({ table }: Draft): TableSchema.TableSchema => {
  const schema = table.schemas.find(({ schemaId }) => schemaId === table.currentSchemaId)
  check(schema !== undefined, "The table has no current schema")
  return schema
}

export const addSchema = (draft: Draft, schema: TableSchema.TableSchema): void => {
  const { table } = draft
  orThrow(TableSchema.validate(schema, table.formatVersion))
  const { schemas, schemaId } = Rules.addSchema(table.schemas, schema)
  table.schemas = schemas
  table.lastColumnId = Math.max(table.lastColumnId, TableSchema.highestFieldId(schema))
  draft.lastAdded.schema = schemaId
}

const sameSpec = Rules.sameJson(PartitionSpec.FromJson)

/** Specs that differ only in their ids partition alike. */
const withoutIds = (spec: PartitionSpec.PartitionSpec): PartitionSpec.PartitionSpec => ({
  specId: 0,
  fields: spec.fields.map((field) => ({ ...field, fieldId: 1000 }))
})

export const addSpec = (draft: Draft, spec: PartitionSpec.PartitionSpec): void => {
  const { table } = draft
  const equal = table.specs.find((known) => sameSpec(withoutIds(known), withoutIds(spec)))
  draft.lastAdded.spec =
    equal?.specId ??
    Rules.nextId(
      table.specs.map((known) => known.specId),
      0
    )
  if (equal !== undefined) return

  orThrow(PartitionSpec.validate(spec, schemaOf(draft)))
  check(
    table.formatVersion > 1 || spec.fields.every((field, index) => field.fieldId === 1000 + index),
    "Spec does not use sequential IDs that are required in v1"
  )
  table.specs = [...table.specs, { ...spec, specId: draft.lastAdded.spec }]
  table.lastPartitionId = Math.max(table.lastPartitionId, Rules.highestPartitionId([spec]))
}

const sameOrder = Rules.sameJson(SortOrder.FromJson)

export const addSortOrder = (draft: Draft, order: SortOrder.SortOrder): void => {
  const { table } = draft
  const equal = table.sortOrders.find((known) => sameOrder(known, { ...order, orderId: known.orderId }))
  // Id 0 is kept for the unsorted order.
  const freshId =
    order.fields.length === 0
      ? 0
      : Rules.nextId(
          table.sortOrders.map((known) => known.orderId),
          1
        )
  draft.lastAdded["sort order"] = equal?.orderId ?? freshId
  if (equal !== undefined) return

  const added = { ...order, orderId: freshId }
  orThrow(SortOrder.validate(added, schemaOf(draft)))
  table.sortOrders = [...table.sortOrders, added]
}

/** These describe the metadata itself, and are never stored as properties. */
const reservedProperties = [
  "format-version",
  "uuid",
  "snapshot-count",
  "current-snapshot-id",
  "current-snapshot-summary",
  "current-snapshot-timestamp-ms",
  "current-schema",
  "default-partition-spec",
  "default-sort-order"
]

export const setProperties = (draft: Draft, updates: Rules.Properties): void => {
  orThrow(TableProperties.check(updates))
  if ("format-version" in updates) upgrade(draft, TableProperties.getOrDefault(updates, "format-version"))
  draft.table.properties = { ...draft.table.properties, ...Rules.withoutKeys(updates, reservedProperties) }
}

/** The default spec and sort order must fit the current schema, whichever of the three changed. */
export const checkLayout = (draft: Draft): void => {
  const { table } = draft
  const schema = schemaOf(draft)
  const spec = table.specs.find(({ specId }) => specId === table.defaultSpecId)
  const order = table.sortOrders.find(({ orderId }) => orderId === table.defaultSortOrderId)
  check(spec !== undefined, `Cannot set default partition spec to unknown spec: ${table.defaultSpecId}`)
  check(order !== undefined, `Cannot set default sort order to unknown order: ${table.defaultSortOrderId}`)
  orThrow(PartitionSpec.validate(spec, schema))
  orThrow(SortOrder.validate(order, schema))
}
