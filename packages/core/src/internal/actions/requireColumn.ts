import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import { type Action, makeAction, type Updates } from "../commit/action.js"
import { latestOfOthers } from "../commit/history.js"
import { conflict } from "../commit/snapshot.js"
import { addSchema, lastAdded } from "./layout.js"

export const requireColumn = (fieldId: number): Action =>
  makeAction("requireColumn", ({ start, workspace }) => {
    if (TableSchema.fieldById(TableMetadata.currentSchema(start.metadata), fieldId) === undefined) {
      return new Invalid({ reason: `The table has no field ${fieldId}` })
    }
    const require = (field: Type.Field): Type.Field =>
      field.id === fieldId ? { ...field, required: true } : { ...field, type: Type.mapChildren(field.type, require) }

    return Effect.succeed((table) => {
      const { metadata } = table
      const moved = [...metadata.refs].find(
        ([name, { type }]) =>
          type === "branch" &&
          latestOfOthers(workspace, metadata, name) !== latestOfOthers(workspace, start.metadata, name)
      )
      if (moved !== undefined) return conflict(table, `the branch "${moved[0]}" changed after its rows were checked`)

      const schema = TableMetadata.currentSchema(metadata)
      const updates: Updates = [
        addSchema(metadata, { ...schema, fields: schema.fields.map(require) }),
        { action: "set-current-schema", schemaId: lastAdded }
      ]
      return Effect.succeed(updates)
    })
  })
