import type { TableRequirement } from "@effect-iceberg/format/TableRequirement"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type { TableUpdate } from "@effect-iceberg/format/TableUpdate"
import type { ViewUpdate } from "@effect-iceberg/format/ViewUpdate"
import * as Schema from "effect/Schema"

interface Commit {
  readonly requirements: ReadonlyArray<TableRequirement | { readonly type: "assert-view-uuid" }>
  readonly updates: ReadonlyArray<TableUpdate | ViewUpdate>
}

/** Writes `last-column-id` into each `add-schema`. It is deprecated, but Java sends it and Nessie 0.99 needs it. */
export const withLastColumnIds = <A extends Commit, I extends { readonly updates: ReadonlyArray<unknown> }>(
  commit: Schema.Schema<A, I>
): Schema.Schema<A, unknown> =>
  Schema.transform(Schema.Unknown, commit, {
    strict: false,
    decode: (json) => json,
    encode: (json, { requirements, updates }) => {
      let last = requirements.find((one) => one.type === "assert-last-assigned-field-id")?.lastAssignedFieldId ?? 0
      const written = updates.map((update, index) => {
        if (update.action !== "add-schema") return json.updates[index]
        last = Math.max(last, TableSchema.highestFieldId(update.schema))
        return Object.assign({ "last-column-id": last }, json.updates[index])
      })
      return { ...json, updates: written }
    }
  })
