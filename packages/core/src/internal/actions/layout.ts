/** The actions that change a table's columns, partitioning and sort order. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SchemaChange from "@effect-iceberg/format/SchemaChange"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Either from "effect/Either"
import { type Action, metadataAction, type Updates } from "../commit/action.js"

/** In an update, the id of whatever the update before it added. */
export const lastAdded = -1

export const addSchema = (metadata: TableMetadata.TableMetadata, schema: TableSchema.TableSchema): Updates[number] => ({
  action: "add-schema",
  schema,
  lastColumnId: Math.max(metadata.lastColumnId, TableSchema.highestFieldId(schema))
})

export const updateSchema = (changes: ReadonlyArray<SchemaChange.SchemaChange>): Action =>
  metadataAction("updateSchema", (metadata) =>
    Either.gen(function* () {
      if (changes.some(({ kind }) => kind === "make-required")) {
        const reason = "A column becomes required by ALTER TABLE ... SET NOT NULL, which checks its rows first"
        return yield* Either.left(new Invalid({ reason }))
      }
      const schema = yield* SchemaChange.apply(metadata, changes)
      const mapping = yield* NameMapping.updatedProperties(metadata.properties, schema)
      const updates: Updates = [addSchema(metadata, schema), { action: "set-current-schema", schemaId: lastAdded }]
      return Object.keys(mapping).length === 0 ? updates : [...updates, { action: "set-properties", updates: mapping }]
    })
  )

export const specUpdates = (metadata: TableMetadata.TableMetadata, spec: PartitionSpec.PartitionSpec): Updates =>
  TableMetadata.specById(metadata, spec.specId) === undefined
    ? [
        { action: "add-spec", spec },
        { action: "set-default-spec", specId: lastAdded }
      ]
    : [{ action: "set-default-spec", specId: spec.specId }]

export const updateSpec = (changes: ReadonlyArray<PartitionSpec.Change>): Action =>
  metadataAction("updateSpec", (metadata) =>
    Either.map(PartitionSpec.evolve(metadata, changes), (spec) => specUpdates(metadata, spec))
  )

export const setSortOrder = (terms: ReadonlyArray<SortOrder.Term>): Action =>
  metadataAction("setSortOrder", (metadata) =>
    Either.map(SortOrder.make(TableMetadata.currentSchema(metadata), terms), (sortOrder) => [
      { action: "add-sort-order", sortOrder },
      { action: "set-default-sort-order", sortOrderId: lastAdded }
    ])
  )
