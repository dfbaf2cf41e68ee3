/** Rewrites small files, and files with deletes, into fewer and clean ones. */
import * as Action from "@effect-iceberg/core/Action"
import * as Compaction from "@effect-iceberg/core/private/Compaction"
import { checkUnrestricted } from "@effect-iceberg/core/private/RowChanges"
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type * as TableWriter from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { Expression } from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import { quoteName } from "../sql/types.js"
import * as TableScan from "../table/TableScan.js"
import { lineageOf, writeData } from "./dataFiles.js"
import type { Workspace } from "./Workspace.js"

const rewrite = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  scan: TableScan.TableScan<R>,
  tasks: ReadonlyArray<Task>
) {
  const lineage = lineageOf(scan.table.metadata)
  // The filter chose the files. All their rows are carried over.
  const rows = yield* TableScan.openBatch(workspace, { ...scan, metadataColumns: lineage }, tasks)
  const columns = [...workspace.schema.fields.map(({ name }) => name), ...Object.values(lineage ?? {})].map(quoteName)
  return yield* writeData(workspace, `SELECT ${columns.join(", ")} FROM (${rows})`, { lineage: lineage !== undefined })
}, Effect.scoped)

export const compact = <R>(
  workspace: Workspace<R>,
  filter: Expression,
  options: Pick<TableWriter.CompactOptions, "all" | "worthwhile" | "onProgress">
): Effect.Effect<TableWriter.Compaction, QueryError, R> =>
  Effect.gen(function* () {
    const { engine, table, transaction } = workspace
    yield* checkUnrestricted(table, "compact")
    // A branch that does not exist yet starts from `main`.
    const { branch = "main" } = workspace.options
    const at = table.metadata.refs.has(branch) ? { ref: branch } : undefined
    const scan: TableScan.TableScan<R> = { table, at, access: "raw" }
    const tasks = yield* TableScan.plan({ ...scan, filter })
    const groups = yield* Compaction.groups(table.metadata, tasks, options, engine.limits.compactionGroupBytes)
    const removed = groups.flat().map((task) => task.file)

    const added: Array<DataFile> = []
    let done = 0
    const report = Effect.suspend(
      () => options.onProgress?.({ task: "compact", done, total: removed.length }) ?? Effect.void
    )
    yield* report
    for (const group of groups) {
      added.push(...(yield* rewrite(workspace, scan, group)))
      done += group.length
      yield* report
    }
    if (groups.length > 0) yield* transaction.add(Action.rewriteFiles({ ...workspace.options, added, removed }))

    const size = (file: DataFile): number => file.sizeInBytes
    return {
      filesRemoved: removed.length,
      filesAdded: added.length,
      bytesRemoved: sum(removed, size),
      bytesAdded: sum(added, size)
    }
  })
