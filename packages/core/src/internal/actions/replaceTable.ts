import type { Invalid } from "@effect-iceberg/format/FormatError"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SchemaChange from "@effect-iceberg/format/SchemaChange"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { randomUUID } from "node:crypto"
import { type Action, makeAction, type Updates } from "../commit/action.js"
import { conflict } from "../commit/snapshot.js"
import { addSchema, lastAdded, specUpdates } from "./layout.js"
import { propertyUpdates } from "./settings.js"

type Metadata = TableMetadata.TableMetadata

/** Whether the stored values of a field can be read as this type. */
const canBecome = (metadata: Metadata, { id, type: from }: Type.Field, to: Type.Type): boolean => {
  if (!Type.isPrimitive(from) || !Type.isPrimitive(to)) return from.kind === to.kind
  if (!Type.canPromote(from, to, metadata.formatVersion)) return false
  if (from.kind !== "date" || to.kind === "date") return true
  // A date that gains a time could change its partition.
  const column = TableSchema.pathTo(TableMetadata.currentSchema(metadata), id)?.map(({ name }) => name) ?? []
  return Either.isRight(SchemaChange.apply(metadata, [{ kind: "widen", column, to }]))
}

/** A column keeps its id under the same name and the same or a wider type, so that other branches still read it. */
const renumber = (metadata: Metadata, schema: TableSchema.TableSchema) => {
  const ids = new Map<number, number>()
  let lastId = metadata.lastColumnId

  const assign = (field: Type.Field, siblings: ReadonlyArray<Type.Field>): Type.Field => {
    const old = siblings.find((one) => one.name === field.name && canBecome(metadata, one, field.type))
    const id = old?.id ?? ++lastId
    ids.set(field.id, id)
    const children = old === undefined ? [] : Type.children(old.type)
    return { ...field, id, type: Type.mapChildren(field.type, (child) => assign(child, children)) }
  }

  const fields = schema.fields.map((field) => assign(field, TableMetadata.currentSchema(metadata).fields))
  const idOf = (id: number): number => ids.get(id)!
  const schemaId = Math.max(...metadata.schemas.map((known) => known.schemaId)) + 1
  return { idOf, schema: { schemaId, fields, identifierFieldIds: schema.identifierFieldIds.map(idOf) } }
}

const layoutUpdates = (metadata: Metadata, model: Metadata): Either.Either<Updates, Invalid> => {
  const modelSchema = TableMetadata.currentSchema(model)
  const { schema, idOf } = renumber({ ...metadata, formatVersion: model.formatVersion }, modelSchema)
  const terms = TableMetadata.defaultSpec(model).fields.map(({ sourceId, transform, name }) => ({
    column: TableSchema.pathTo(modelSchema, sourceId)?.map((field) => field.name) ?? [],
    transform,
    name
  }))
  const order = TableMetadata.defaultSortOrder(model)
  const sortOrder = { ...order, fields: order.fields.map((field) => ({ ...field, sourceId: idOf(field.sourceId) })) }
  const withSchema = { ...metadata, schemas: [...metadata.schemas, schema], currentSchemaId: schema.schemaId }

  return Either.map(PartitionSpec.evolve(withSchema, [{ kind: "set", terms }]), (spec) => [
    addSchema(metadata, schema),
    { action: "set-current-schema", schemaId: lastAdded },
    ...specUpdates(metadata, spec),
    { action: "add-sort-order", sortOrder },
    { action: "set-default-sort-order", sortOrderId: lastAdded }
  ])
}

export const replaceTable = (definition: TableMetadata.Definition): Action =>
  makeAction("replaceTable", ({ start: { metadata } }) =>
    Effect.gen(function* () {
      const { location = metadata.location, properties = {} } = definition
      // Making it as a new table checks the definition, and numbers its columns.
      const model = yield* TableMetadata.make(
        { ...definition, location, properties: { "format-version": String(metadata.formatVersion), ...properties } },
        { tableUuid: randomUUID(), nowMs: 0 }
      )
      const updates: Updates = [
        ...(yield* propertyUpdates(metadata, properties)),
        ...(yield* layoutUpdates(metadata, model)),
        ...(location === metadata.location ? [] : [{ action: "set-location", location } as const]),
        { action: "remove-snapshot-ref", name: "main" }
      ]
      return (table) =>
        table.metadata.lastColumnId === metadata.lastColumnId && table.metadata.specs.length === metadata.specs.length
          ? Effect.succeed(updates)
          : conflict(table, "columns or partition specs were added, and took the ids of the new ones")
    })
  )
