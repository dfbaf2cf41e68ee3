/** `SET NOT NULL`, which holds only if no branch has a NULL in the column. */
import type { Action } from "@effect-iceberg/core/Action"
import * as RowChanges from "@effect-iceberg/core/private/RowChanges"
import { ExecutionFailure } from "@effect-iceberg/core/QueryError"
import type { Table } from "@effect-iceberg/core/Table"
import type * as Type from "@effect-iceberg/format/Type"
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { quoteName, quoteText } from "../sql/types.js"
import * as TableScan from "../table/TableScan.js"
import type { Run, Running } from "./Run.js"

/** Whether the last field of the path is NULL somewhere in the value of its first. One whose parent is NULL does not count. */
const holdsNull = (value: string, [{ type }, inner, ...rest]: NonEmptyReadonlyArray<Type.Field>): string => {
  if (inner === undefined) return `${value} IS NULL`
  if (type.kind === "struct") {
    return `${value} IS NOT NULL AND ${holdsNull(`struct_extract(${value}, ${quoteText(inner.name)})`, [inner, ...rest])}`
  }
  const items = type.kind !== "map" ? value : inner === type.key ? `map_keys(${value})` : `map_values(${value})`
  const item = `item${inner.id}`
  return `len(list_filter(${items}, lambda ${item}: ${holdsNull(item, [inner, ...rest])})) > 0`
}

/** The rows are read, since a manifest's counts are only hints. A write between this and the commit is a conflict. */
export const requireColumn = (
  run: Run,
  table: Table,
  path: NonEmptyReadonlyArray<Type.Field>
): Running<Action | undefined> =>
  Effect.gen(function* () {
    const [column] = path
    const field = path.at(-1) ?? column
    if (field.required) return undefined

    for (const [ref, { type }] of table.metadata.refs) {
      if (type !== "branch") continue
      const scan = { table, at: { ref }, columns: [column.name] }
      yield* Stream.runForEach(TableScan.waves(run, scan, 4), (tasks) =>
        Effect.gen(function* () {
          const rows = yield* TableScan.openBatch(run, scan, tasks)
          const nulls = yield* run.sandbox.rows(
            `SELECT 1 FROM (${rows}) WHERE ${holdsNull(quoteName(column.name), path)} LIMIT 1`
          )
          if (nulls.length === 0) return
          const where = ref === "main" ? "" : ` on the branch ${ref}`
          const reason = `Column ${path.map(({ name }) => name).join(".")} holds a NULL${where}, so it cannot be made NOT NULL`
          return yield* new ExecutionFailure({ reason })
        }).pipe(Effect.scoped)
      )
    }
    return RowChanges.requireColumn(field.id)
  })
