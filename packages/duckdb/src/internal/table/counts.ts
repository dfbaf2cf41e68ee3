/** How many rows files hold, from the files themselves: a manifest's counts and bounds are only hints. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as RowGroups from "../parquet/rowGroups.js"
import type { Reader } from "./Context.js"
import * as Fetch from "./fetch.js"
import { liveRows } from "./liveRows.js"

/** What each file has left after its deletes. */
export const liveCounts = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>
): Effect.Effect<ReadonlyMap<Task, number>, QueryError, R> =>
  Effect.gen(function* () {
    const [intact, thinned] = Arr.partition(tasks, ({ deletes }) => deletes.length > 0)
    const footers = yield* Fetch.footers(
      reader,
      table.files,
      intact.map(({ file }) => file)
    )
    const counts = new Map(
      Arr.zip(
        intact,
        footers.map(({ rowCount }) => rowCount)
      )
    )
    if (thinned.length === 0) return counts

    const rows = yield* liveRows(reader, table, thinned, {
      schema: { ...TableMetadata.currentSchema(table.metadata), fields: [] },
      columns: [],
      metadataColumns: { file: "file" },
      filter: Expression.alwaysTrue,
      rowLimit: undefined,
      isRewritten: false
    })
    const counted = yield* reader.sandbox.rows(`SELECT file, count(*) AS live FROM (${rows}) GROUP BY file`)
    const byLocation = new Map(counted.map((row) => [row["file"], Number(row["live"])]))
    for (const task of thinned) counts.set(task, byLocation.get(task.file.location) ?? 0)
    return counts
  })

/** The files without deletes whose every row matches. Where that rests on a manifest's bounds, the footer must agree. */
export const covered = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  { filter, schema }: { readonly filter: Expression.Bound; readonly schema: TableSchema }
): Effect.Effect<ReadonlyMap<Task, number>, QueryError, R> => {
  const tests = new Map(table.metadata.specs.map((spec) => [spec.specId, Pruning.allRowsMatch(filter, spec, schema)]))
  const whole = new Map<Task, number>()
  const claimed: Array<Task> = []
  for (const task of tasks) {
    const { deletes, file } = task
    const test = deletes.length === 0 ? tests.get(file.specId) : undefined
    const { partition, recordCount } = file
    if (recordCount > 0 && test?.(partition, { recordCount, columns: new Map() })) whole.set(task, recordCount)
    else if (test?.(partition, file)) claimed.push(task)
  }
  return Effect.map(
    Fetch.footers(
      reader,
      table.files,
      claimed.map(({ file }) => file)
    ),
    (footers) => {
      for (const [task, footer] of Arr.zip(claimed, footers)) {
        const metricsOf = RowGroups.metricsFor(filter, footer.columns)
        const test = tests.get(task.file.specId)
        const agrees = footer.rowGroups.every(
          (group) => group.rowCount === 0 || test?.(task.file.partition, metricsOf(group))
        )
        if (agrees) whole.set(task, footer.rowCount)
      }
      return whole
    }
  )
}
