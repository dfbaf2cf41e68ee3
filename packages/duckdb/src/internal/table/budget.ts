/** The bytes that a query may read, checked against its plans before any data file is opened. */
import { LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Scan from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import type { Limits } from "../limits.js"
import { sum } from "../write/Workspace.js"

export interface Planned<R> {
  readonly table: Table<R>
  readonly options: Scan.Options
  readonly tasks: ReadonlyArray<Scan.Task>
}

const bytesOf = (tasks: ReadonlyArray<Scan.Task>, sizeOf = (file: DataFile): number => file.sizeInBytes): number =>
  sum(tasks, ({ file }) => sizeOf(file)) +
  sum([...new Set(tasks.flatMap(({ deletes }) => deletes))], (file) => file.contentSizeInBytes ?? file.sizeInBytes)

/** Plans again, this time with the size of each column. */
const columnBytes = <R>({ options, table, tasks }: Planned<R>): Effect.Effect<number, QueryError, R> =>
  Effect.map(Scan.plan(table, { ...options, statistics: true }), ({ schema, tasks: detailed }) => {
    const isRead = (id: number): boolean =>
      options.columns?.includes(TableSchema.pathTo(schema, id)?.[0]?.name ?? "") ?? true
    const locations = new Set(tasks.map(({ file }) => file.location))
    return bytesOf(
      detailed.filter(({ file }) => locations.has(file.location)),
      ({ columns, sizeInBytes }) =>
        Math.max(0, sizeInBytes - sum([...columns], ([id, { size = 0 }]) => (isRead(id) ? 0 : size)))
    )
  })

export const check = <R>(
  { fetchBytes }: Limits,
  plans: ReadonlyArray<Planned<R>>
): Effect.Effect<void, QueryError, R> =>
  Effect.gen(function* () {
    if (sum(plans, ({ tasks }) => bytesOf(tasks)) <= fetchBytes) return
    const bytes = sum(yield* Effect.forEach(plans, columnBytes), (count) => count)
    if (bytes <= fetchBytes) return
    const reason = `the query would read ${bytes} bytes, and may read ${fetchBytes}: filter it, or select fewer columns`
    return yield* new LimitExceeded({ limit: "fetch", reason })
  })
