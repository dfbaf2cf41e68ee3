/** The changes that a commit asks a catalog to make. */
import type { Either } from "effect/Either"
import * as Schema from "effect/Schema"
import type { FormatError } from "./FormatError.js"
import * as Wire from "./internal/json/wire.js"
import { applyTableUpdates } from "./internal/metadata/applyTableUpdates.js"
import * as Parts from "./internal/metadata/partsJson.js"
import * as Rules from "./internal/metadata/rules.js"
import * as Snapshots from "./internal/metadata/snapshotUpdates.js"
import * as Json from "./private/Json.js"
import * as PartitionSpec from "./PartitionSpec.js"
import * as Snapshot from "./Snapshot.js"
import * as SortOrder from "./SortOrder.js"
import * as TableMetadata from "./TableMetadata.js"
import type { TableSchema } from "./TableSchema.js"

/** One change to a table. An id of -1 means the schema, spec or order that the same commit added last. */
export type TableUpdate =
  | { readonly action: "assign-uuid"; readonly uuid: string }
  | { readonly action: "upgrade-format-version"; readonly formatVersion: number }
  | {
      readonly action: "add-schema"
      readonly schema: TableSchema
      /** The table's highest column id after the update. The specification has dropped it, and Nessie needs it. */
      readonly lastColumnId?: number | undefined
    }
  | { readonly action: "set-current-schema"; readonly schemaId: number }
  | { readonly action: "remove-schemas"; readonly schemaIds: ReadonlyArray<number> }
  | { readonly action: "add-spec"; readonly spec: PartitionSpec.PartitionSpec }
  | { readonly action: "set-default-spec"; readonly specId: number }
  | { readonly action: "remove-partition-specs"; readonly specIds: ReadonlyArray<number> }
  | { readonly action: "add-sort-order"; readonly sortOrder: SortOrder.SortOrder }
  | { readonly action: "set-default-sort-order"; readonly sortOrderId: number }
  | { readonly action: "add-snapshot"; readonly snapshot: Snapshot.Snapshot }
  | { readonly action: "set-snapshot-ref"; readonly name: string; readonly ref: Snapshot.Ref }
  | { readonly action: "remove-snapshots"; readonly snapshotIds: ReadonlyArray<bigint> }
  | { readonly action: "remove-snapshot-ref"; readonly name: string }
  | { readonly action: "set-location"; readonly location: string }
  | { readonly action: "set-properties"; readonly updates: Readonly<Record<string, string>> }
  | { readonly action: "remove-properties"; readonly removals: ReadonlyArray<string> }
  | { readonly action: "set-statistics"; readonly statistics: TableMetadata.StatisticsFile }
  | { readonly action: "remove-statistics"; readonly snapshotId: bigint }
  | { readonly action: "set-partition-statistics"; readonly partitionStatistics: TableMetadata.PartitionStatisticsFile }
  | { readonly action: "remove-partition-statistics"; readonly snapshotId: bigint }
  | { readonly action: "add-encryption-key"; readonly encryptionKey: TableMetadata.EncryptionKey }
  | { readonly action: "remove-encryption-key"; readonly keyId: string }

/** What {@link applyAll} needs from its surroundings. */
export interface ApplyOptions {
  readonly nowMs: number
  /** The file that the base was read from, which goes into the metadata log. */
  readonly baseLocation?: string | undefined
}

/**
 * The table after the updates. With no base, the updates create the table. No change returns `base` itself.
 *
 * A schema, spec or order that the table already has keeps its id. The property `format-version` upgrades the table;
 * it and the other reserved properties are not stored.
 */
export const applyAll = (
  base: TableMetadata.TableMetadata | undefined,
  updates: ReadonlyArray<TableUpdate>,
  options: ApplyOptions
): Either<TableMetadata.TableMetadata, FormatError> => Rules.attempt(() => applyTableUpdates(base, updates, options))

/**
 * Why the updates were built for an earlier state of the table, if they were: a commit to another branch has taken
 * their sequence number or row ids. No requirement can say this, and a catalog reports it as a conflict.
 */
export const staleness = (
  base: TableMetadata.TableMetadata,
  updates: ReadonlyArray<TableUpdate>
): string | undefined => {
  const first = updates.find((update) => update.action === "add-snapshot")
  return first && Snapshots.staleness(base, first.snapshot)
}

/** The updates that create this staged table. */
export const forCreate = (staged: TableMetadata.TableMetadata): ReadonlyArray<TableUpdate> => [
  ...(staged.tableUuid === undefined ? [] : [{ action: "assign-uuid", uuid: staged.tableUuid } as const]),
  { action: "upgrade-format-version", formatVersion: staged.formatVersion },
  { action: "add-schema", schema: TableMetadata.currentSchema(staged), lastColumnId: staged.lastColumnId },
  { action: "set-current-schema", schemaId: Rules.lastAdded },
  { action: "add-spec", spec: TableMetadata.defaultSpec(staged) },
  { action: "set-default-spec", specId: Rules.lastAdded },
  { action: "add-sort-order", sortOrder: TableMetadata.defaultSortOrder(staged) },
  { action: "set-default-sort-order", sortOrderId: Rules.lastAdded },
  { action: "set-location", location: staged.location },
  { action: "set-properties", updates: staged.properties }
]

const action = Schema.Literal
const refName = { name: "ref-name" }

/** On the wire, the fields of the ref lie beside its name. */
const SetSnapshotRef = Schema.transform(
  Wire.struct({ action: action("set-snapshot-ref"), name: Schema.String, ...Parts.refFields }, refName),
  Schema.typeSchema(
    Schema.Struct({ action: action("set-snapshot-ref"), name: Schema.String, ref: Schema.Struct(Parts.refFields) })
  ),
  {
    strict: true,
    decode: ({ action, name, ...ref }) => ({ action, name, ref }),
    encode: ({ action, name, ref }) => ({ action, name, ...ref })
  }
)

/** The REST specification's JSON form. */
export const FromJson: Schema.Schema<TableUpdate, unknown> = Schema.Union(
  ...Parts.sharedUpdates,
  SetSnapshotRef,
  Wire.struct({ action: action("set-current-schema"), schemaId: Schema.Int }),
  Wire.struct({ action: action("remove-schemas"), schemaIds: Schema.Array(Schema.Int) }),
  Wire.struct({ action: action("add-spec"), spec: PartitionSpec.FromJson }),
  Wire.struct({ action: action("set-default-spec"), specId: Schema.Int }),
  Wire.struct({ action: action("remove-partition-specs"), specIds: Schema.Array(Schema.Int) }),
  Wire.struct({ action: action("add-sort-order"), sortOrder: SortOrder.FromJson }),
  Wire.struct({ action: action("set-default-sort-order"), sortOrderId: Schema.Int }),
  Wire.struct({ action: action("add-snapshot"), snapshot: Snapshot.FromJson }),
  Wire.struct({ action: action("remove-snapshots"), snapshotIds: Schema.Array(Json.Long) }),
  Wire.struct({ action: action("remove-snapshot-ref"), name: Schema.String }, refName),
  Wire.struct({ action: action("set-statistics"), statistics: Parts.StatisticsJson }),
  Wire.struct({ action: action("remove-statistics"), snapshotId: Json.Long }),
  Wire.struct({ action: action("set-partition-statistics"), partitionStatistics: Parts.PartitionStatisticsJson }),
  Wire.struct({ action: action("remove-partition-statistics"), snapshotId: Json.Long }),
  Wire.struct({ action: action("add-encryption-key"), encryptionKey: Parts.EncryptionKeyJson }),
  Wire.struct({ action: action("remove-encryption-key"), keyId: Schema.String })
)
