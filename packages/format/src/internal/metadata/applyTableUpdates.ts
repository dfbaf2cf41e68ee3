/** Applies a commit's updates to a table. Throws what `Rules.attempt` catches. */
import type { MetadataLogEntry, TableMetadata } from "../../TableMetadata.js"
import * as TableProperties from "../../TableProperties.js"
import type { ApplyOptions, TableUpdate } from "../../TableUpdate.js"
import * as Rules from "./rules.js"
import { check } from "./rules.js"
import * as Snapshots from "./snapshotUpdates.js"
import * as Drafts from "./tableDraft.js"

const without = <A extends { readonly snapshotId: bigint }>(files: ReadonlyArray<A>, id: bigint): ReadonlyArray<A> =>
  files.filter((file) => file.snapshotId !== id)

const apply = (draft: Drafts.Draft, update: TableUpdate): void => {
  const { table } = draft
  switch (update.action) {
    case "assign-uuid":
      check((table.tableUuid ?? update.uuid).toLowerCase() === update.uuid.toLowerCase(), "Cannot reassign uuid")
      table.tableUuid ??= Rules.checkedUuid(update.uuid)
      return
    case "upgrade-format-version":
      return Drafts.upgrade(draft, update.formatVersion)
    case "add-schema":
      return Drafts.addSchema(draft, update.schema)
    case "set-current-schema":
      table.currentSchemaId = Drafts.resolveId(draft, "schema", update.schemaId)
      return check(
        table.schemas.some((schema) => schema.schemaId === table.currentSchemaId),
        `Cannot set current schema to unknown schema: ${update.schemaId}`
      )
    case "remove-schemas":
      check(!update.schemaIds.includes(table.currentSchemaId), "Cannot remove the current schema")
      table.schemas = table.schemas.filter((schema) => !update.schemaIds.includes(schema.schemaId))
      return
    case "add-spec":
      return Drafts.addSpec(draft, update.spec)
    case "set-default-spec":
      table.defaultSpecId = Drafts.resolveId(draft, "spec", update.specId)
      return
    case "remove-partition-specs":
      check(!update.specIds.includes(table.defaultSpecId), "Cannot remove the default partition spec")
      table.specs = table.specs.filter((spec) => !update.specIds.includes(spec.specId))
      return
    case "add-sort-order":
      return Drafts.addSortOrder(draft, update.sortOrder)
    case "set-default-sort-order":
      table.defaultSortOrderId = Drafts.resolveId(draft, "sort order", update.sortOrderId)
      return
    case "add-snapshot":
      return Snapshots.addSnapshot(draft, update.snapshot)
    case "set-snapshot-ref":
      return Snapshots.setRef(draft, update.name, update.ref)
    case "remove-snapshots":
      return Snapshots.removeSnapshots(draft, update.snapshotIds)
    case "remove-snapshot-ref":
      table.refs = new Map(Array.from(table.refs).filter(([name]) => name !== update.name))
      return
    case "set-location":
      table.location = Rules.cleanLocation(update.location)
      return
    case "set-properties":
      return Drafts.setProperties(draft, update.updates)
    case "remove-properties":
      table.properties = Rules.withoutKeys(table.properties, update.removals)
      return
    case "set-statistics":
      table.statistics = [...without(table.statistics, update.statistics.snapshotId), update.statistics]
      return
    case "remove-statistics":
      table.statistics = without(table.statistics, update.snapshotId)
      return
    case "set-partition-statistics": {
      const file = update.partitionStatistics
      table.partitionStatistics = [...without(table.partitionStatistics, file.snapshotId), file]
      return
    }
    case "remove-partition-statistics":
      table.partitionStatistics = without(table.partitionStatistics, update.snapshotId)
      return
    case "add-encryption-key":
      if (table.encryptionKeys.some((key) => key.keyId === update.encryptionKey.keyId)) return
      table.encryptionKeys = [...table.encryptionKeys, update.encryptionKey]
      return
    case "remove-encryption-key":
      table.encryptionKeys = table.encryptionKeys.filter((key) => key.keyId !== update.keyId)
  }
}

/** A new table starts at the version that its updates ask for, which may be below the default. */
const initialTable = (updates: ReadonlyArray<TableUpdate>): TableMetadata => {
  const asked = updates.find((update) => update.action === "upgrade-format-version")
  return Drafts.emptyTable(Drafts.formatVersionOf(asked?.formatVersion ?? 2))
}

const metadataLogAfter = (table: TableMetadata, previous: MetadataLogEntry): ReadonlyArray<MetadataLogEntry> => {
  const max = Math.max(1, TableProperties.getOrDefault(table.properties, "write.metadata.previous-versions-max"))
  return [...table.metadataLog, previous].slice(-max)
}

const sameLayout = (one: TableMetadata, other: TableMetadata): boolean =>
  one.currentSchemaId === other.currentSchemaId &&
  one.defaultSpecId === other.defaultSpecId &&
  one.defaultSortOrderId === other.defaultSortOrderId

export const applyTableUpdates = (
  base: TableMetadata | undefined,
  updates: ReadonlyArray<TableUpdate>,
  { nowMs, baseLocation }: ApplyOptions
): TableMetadata => {
  const table = { ...(base ?? initialTable(updates)) }
  const draft: Drafts.Draft = { table, nowMs, lastAdded: {}, addedSnapshots: new Set() }
  for (const update of updates) apply(draft, update)
  if (base !== undefined && !Rules.differs(base, table)) return base

  if (base === undefined) {
    check(table.location !== "", "Cannot create a table with no location")
    if (table.specs.length === 0) Drafts.addSpec(draft, { specId: 0, fields: [] })
    if (table.sortOrders.length === 0) Drafts.addSortOrder(draft, { orderId: 0, fields: [] })
  }
  check(
    table.formatVersion === 1 || table.tableUuid !== undefined,
    `UUID is required in format v${table.formatVersion}`
  )
  if (base === undefined || !sameLayout(base, table)) Drafts.checkLayout(draft)

  table.snapshotLog = Snapshots.withoutIntermediates(draft)
  table.lastUpdatedMs = Math.max(nowMs, table.lastUpdatedMs, table.snapshotLog.at(-1)?.timestampMs ?? 0)
  if (base !== undefined && baseLocation !== undefined) {
    table.metadataLog = metadataLogAfter(table, { metadataFile: baseLocation, timestampMs: base.lastUpdatedMs })
  }
  return table
}
