/** What must still be true of a table for a commit to land. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Wire from "./internal/json/wire.js"
import * as Json from "./private/Json.js"
import type { Ref } from "./Snapshot.js"
import type { TableMetadata } from "./TableMetadata.js"
import type { TableUpdate } from "./TableUpdate.js"

/** One condition of a commit. A `snapshotId` of `null` means that the branch or tag must not exist. */
export type TableRequirement =
  | { readonly type: "assert-create" }
  | { readonly type: "assert-table-uuid"; readonly uuid: string }
  | { readonly type: "assert-ref-snapshot-id"; readonly ref: string; readonly snapshotId: bigint | null }
  | { readonly type: "assert-last-assigned-field-id"; readonly lastAssignedFieldId: number }
  | { readonly type: "assert-current-schema-id"; readonly currentSchemaId: number }
  | { readonly type: "assert-last-assigned-partition-id"; readonly lastAssignedPartitionId: number }
  | { readonly type: "assert-default-spec-id"; readonly defaultSpecId: number }
  | { readonly type: "assert-default-sort-order-id"; readonly defaultSortOrderId: number }

const changed = (what: string, expected: number, actual: number): string | undefined =>
  expected === actual ? undefined : `${what} changed: expected id ${expected} != ${actual}`

const refChanged = (name: string, expected: bigint | null, ref: Ref | undefined): string | undefined => {
  if (expected === (ref?.snapshotId ?? null)) return undefined
  if (ref === undefined) return `branch or tag ${name} is missing, expected ${expected}`
  if (expected === null) return `${ref.type} ${name} was created concurrently`
  return `${ref.type} ${name} has changed: expected id ${expected} != ${ref.snapshotId}`
}

const difference = (requirement: TableRequirement, table: TableMetadata): string | undefined => {
  switch (requirement.type) {
    case "assert-create":
      return "table already exists"
    case "assert-table-uuid":
      return requirement.uuid.toLowerCase() === table.tableUuid?.toLowerCase()
        ? undefined
        : `UUID does not match: expected ${requirement.uuid} != ${table.tableUuid}`
    case "assert-ref-snapshot-id":
      return refChanged(requirement.ref, requirement.snapshotId, table.refs.get(requirement.ref))
    case "assert-last-assigned-field-id":
      return changed("last assigned field id", requirement.lastAssignedFieldId, table.lastColumnId)
    case "assert-current-schema-id":
      return changed("current schema", requirement.currentSchemaId, table.currentSchemaId)
    case "assert-last-assigned-partition-id":
      return changed("last assigned partition id", requirement.lastAssignedPartitionId, table.lastPartitionId)
    case "assert-default-spec-id":
      return changed("default partition spec", requirement.defaultSpecId, table.defaultSpecId)
    case "assert-default-sort-order-id":
      return changed("default sort order", requirement.defaultSortOrderId, table.defaultSortOrderId)
  }
}

const holdsWithNoTable = (requirement: TableRequirement): boolean =>
  requirement.type === "assert-create" ||
  (requirement.type === "assert-ref-snapshot-id" && requirement.snapshotId === null)

/** Why the requirement does not hold, or `undefined` when it does. The wording is the one that Java's clients know. */
export const violation = (requirement: TableRequirement, metadata: TableMetadata | undefined): string | undefined => {
  if (metadata === undefined)
    return holdsWithNoTable(requirement) ? undefined : "Requirement failed: table does not exist"
  const reason = difference(requirement, metadata)
  return reason && `Requirement failed: ${reason}`
}

const forUpdate = (base: TableMetadata, update: TableUpdate): ReadonlyArray<TableRequirement> => {
  const sameRef = (ref: string): TableRequirement => ({
    type: "assert-ref-snapshot-id",
    ref,
    snapshotId: base.refs.get(ref)?.snapshotId ?? null
  })
  // A commit to any branch could have used the schema or spec that is being removed.
  const sameBranches = (): ReadonlyArray<TableRequirement> =>
    Array.from(base.refs).flatMap(([name, ref]) => (ref.type === "branch" ? [sameRef(name)] : []))
  const sameSchema: TableRequirement = { type: "assert-current-schema-id", currentSchemaId: base.currentSchemaId }
  const sameSpec: TableRequirement = { type: "assert-default-spec-id", defaultSpecId: base.defaultSpecId }

  switch (update.action) {
    case "set-snapshot-ref":
    case "remove-snapshot-ref":
      return [sameRef(update.name)]
    case "add-schema":
      return [{ type: "assert-last-assigned-field-id", lastAssignedFieldId: base.lastColumnId }]
    case "set-current-schema":
      return [sameSchema]
    case "remove-schemas":
      return [sameSchema, ...sameBranches()]
    case "add-spec":
      return [{ type: "assert-last-assigned-partition-id", lastAssignedPartitionId: base.lastPartitionId }]
    case "set-default-spec":
      return [sameSpec]
    case "remove-partition-specs":
      return [sameSpec, ...sameBranches()]
    case "set-default-sort-order":
      return [{ type: "assert-default-sort-order-id", defaultSortOrderId: base.defaultSortOrderId }]
    default:
      return []
  }
}

/** The requirements that make these updates safe to apply to a later state of `base`. */
export const forUpdates = (
  base: TableMetadata,
  updates: ReadonlyArray<TableUpdate>
): ReadonlyArray<TableRequirement> => {
  const requirements = new Map<string, TableRequirement>()
  if (base.tableUuid !== undefined) requirements.set("uuid", { type: "assert-table-uuid", uuid: base.tableUuid })
  for (const requirement of updates.flatMap((update) => forUpdate(base, update))) {
    requirements.set(Json.stringify(requirement), requirement)
  }
  return Array.from(requirements.values())
}

const type = Schema.Literal

/** Clients say "no snapshot" with `null`, with -1, or by leaving the field out. */
const ExpectedSnapshotId = Schema.optionalToRequired(Schema.NullOr(Json.Long), Schema.NullOr(Schema.BigIntFromSelf), {
  decode: (id) => (Option.isNone(id) || id.value === -1n ? null : id.value),
  encode: Option.some
})

/** The REST specification's JSON form. */
export const FromJson: Schema.Schema<TableRequirement, unknown> = Schema.Union(
  Wire.struct({ type: type("assert-create") }),
  Wire.struct({ type: type("assert-table-uuid"), uuid: Schema.String }),
  Wire.struct({ type: type("assert-ref-snapshot-id"), ref: Schema.String, snapshotId: ExpectedSnapshotId }),
  Wire.struct({ type: type("assert-last-assigned-field-id"), lastAssignedFieldId: Schema.Int }),
  Wire.struct({ type: type("assert-current-schema-id"), currentSchemaId: Schema.Int }),
  Wire.struct({ type: type("assert-last-assigned-partition-id"), lastAssignedPartitionId: Schema.Int }),
  Wire.struct({ type: type("assert-default-spec-id"), defaultSpecId: Schema.Int }),
  Wire.struct({ type: type("assert-default-sort-order-id"), defaultSortOrderId: Schema.Int })
)
