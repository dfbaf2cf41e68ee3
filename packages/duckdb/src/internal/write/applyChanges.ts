/** Carries out a table of row changes, by copy-on-write or by merge-on-read. */
import * as Action from "@effect-iceberg/core/Action"
import { checked } from "@effect-iceberg/core/private/RowChanges"
import { sum } from "@effect-iceberg/core/private/sum"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Effect from "effect/Effect"
import * as TableScan from "../table/TableScan.js"
import { admit, isWatched } from "./changedRows.js"
import { type Clause, having, isAmong } from "./clauses.js"
import { lineageOf, writeData } from "./dataFiles.js"
import { writeDeletes } from "./deleteFiles.js"
import { type ChangeTable, insertedRows, storedRows } from "./rowsAfter.js"
import { mergesOnRead } from "./settings.js"
import { inBatches, noRows, type Workspace } from "./Workspace.js"

type Operation = Action.RowChange["operation"]

export interface Changes<R> {
  /** A temporary table with `file` and `pos` (null for a new row), `clause`, and the clauses' slots. */
  readonly table: string
  readonly clauses: ReadonlyArray<Clause>
  readonly operation: Operation
  /** What was searched, and in which files. */
  readonly scan: TableScan.TableScan<R>
  readonly tasks: ReadonlyArray<Task>
  /** What it means when a row is there twice. */
  readonly repeats: "impossible" | "harmless" | "refused"
}

export interface Applied {
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
  readonly counts: Counts
}

export const nothingApplied: Applied = { added: [], removed: [], counts: noRows }

/** A file that loses rows. */
interface Hit {
  readonly task: Task
  readonly updated: number
  readonly deleted: number
}

const survey = Effect.fnUntraced(function* <R>({ sandbox }: Workspace<R>, changes: Changes<R>) {
  const count = (effect: Clause["effect"], rows: string): string =>
    `count(${rows}) FILTER (${isAmong(having(changes.clauses, effect))})`
  const rows = yield* sandbox.rows(
    `SELECT file, ${count("insert", "*")} AS inserted, ${count("update", "*")} AS updated,
       ${count("delete", changes.repeats === "harmless" ? "DISTINCT pos" : "*")} AS deleted,
       ${changes.repeats === "refused" ? "count(pos) > count(DISTINCT pos)" : "false"} AS repeats
     FROM ${changes.table} AS change GROUP BY file`
  )
  if (rows.some((row) => row["repeats"] === true)) {
    return yield* new ExecutionFailure({ reason: "A row of the target table matches more than one row of the source" })
  }

  const byFile = new Map(rows.map((row) => [row["file"], row]))
  const hits = changes.tasks.flatMap((task): ReadonlyArray<Hit> => {
    const row = byFile.get(task.file.location)
    const [updated, deleted] = [Number(row?.["updated"] ?? 0), Number(row?.["deleted"] ?? 0)]
    return updated + deleted > 0 ? [{ task, updated, deleted }] : []
  })
  const counts = {
    rowsInserted: sum(rows, (row) => Number(row["inserted"])),
    rowsUpdated: sum(hits, ({ updated }) => updated),
    rowsDeleted: sum(hits, ({ deleted }) => deleted)
  }
  return { counts, hits }
})

/** The files that have no row left. A manifest's counts only pick the files that are worth counting. */
const emptied = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, hits: ReadonlyArray<Hit>) {
  const likely = hits.filter(({ deleted, task: { deletes, file }, updated }) => {
    const isUnknown = deletes.some(({ content }) => content === "equality-deletes")
    return isUnknown || updated + deleted + sum(deletes, ({ recordCount }) => recordCount) >= file.recordCount
  })
  const live = yield* TableScan.rowCounts(workspace, workspace.table, tasksOf(likely))
  return new Set(likely.filter(({ deleted, task, updated }) => updated + deleted === live.get(task)))
})

const tasksOf = (hits: ReadonlyArray<Hit>): ReadonlyArray<Task> => hits.map(({ task }) => task)

/** Shows the row filter and `RETURNING` the stored rows that change, before any file is written. */
const admitStored = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  changes: ChangeTable,
  hits: ReadonlyArray<Hit>
) {
  for (const [action, rows] of [
    ["UPDATE", "updated"],
    ["DELETE", "deleted"]
  ] as const) {
    if (!isWatched(workspace, action)) continue
    for (const batch of inBatches(
      tasksOf(hits.filter((hit) => hit[rows] > 0)),
      workspace.engine.limits.changeBatchBytes
    )) {
      yield* storedRows(workspace, changes, batch, { rows, lineage: false }).pipe(
        Effect.flatMap((query) => admit(workspace, action, query)),
        Effect.scoped
      )
    }
  }
})

/** New rows go with the first batch, so that a small change makes one file in each partition. */
const writeRows = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  changes: ChangeTable,
  tasks: ReadonlyArray<Task>,
  { hasInserts, rows }: { readonly hasInserts: boolean; readonly rows: "updated" | "remaining" }
) {
  const inserted = hasInserts ? yield* insertedRows(workspace.schema, changes) : undefined
  if (tasks.length === 0) return inserted === undefined ? [] : yield* writeData(workspace, inserted)

  const lineage = lineageOf(workspace.table.metadata) !== undefined
  const added =
    inserted &&
    `UNION ALL SELECT *${lineage ? ", NULL, NULL" : ""} FROM (${yield* admit(workspace, "INSERT", inserted)})`
  const files = yield* Effect.forEach(inBatches(tasks, workspace.engine.limits.changeBatchBytes), (batch, index) =>
    storedRows(workspace, changes, batch, { rows, lineage }).pipe(
      Effect.flatMap((stored) =>
        writeData(workspace, added && index === 0 ? `${stored} ${added}` : stored, { lineage })
      ),
      Effect.scoped
    )
  )
  return files.flat()
})

export const applyChanges = <R>(workspace: Workspace<R>, changes: Changes<R>): Effect.Effect<Applied, QueryError, R> =>
  Effect.gen(function* () {
    const { engine, sandbox, table } = workspace
    const mergeOnRead = yield* mergesOnRead(table.metadata, changes.operation)
    const { counts, hits } = yield* survey(workspace, changes)
    if (hits.length === 0 && counts.rowsInserted === 0) return nothingApplied

    const hasSlots = changes.clauses.some(({ settings }) => settings.length > 0)
    const slots = hasSlots ? yield* sandbox.describe(`FROM ${changes.table}`) : []
    const found: ChangeTable = {
      name: changes.table,
      clauses: changes.clauses,
      types: new Map(slots.map(({ name, type }) => [name, type])),
      filter: yield* TableScan.pruningFilter(changes.scan)
    }
    yield* admitStored(workspace, found, hits)

    const gone = yield* emptied(workspace, hits)
    const carried = hits.filter((hit) => hit.updated > 0 || (!mergeOnRead && !gone.has(hit)))
    const dataFiles = yield* writeRows(workspace, found, tasksOf(carried), {
      hasInserts: counts.rowsInserted > 0,
      rows: mergeOnRead ? "updated" : "remaining"
    })

    const marked = mergeOnRead ? hits.filter((hit) => !gone.has(hit)) : []
    const positions = `SELECT file AS file_path, pos FROM ${changes.table} WHERE clause > 0`
    const lost = new Map(marked.map(({ deleted, task, updated }) => [task, updated + deleted]))
    const deletes = yield* Effect.forEach(inBatches(tasksOf(marked), engine.limits.changeBatchBytes), (batch) =>
      writeDeletes(workspace, batch, { positions, counts: lost })
    )

    const dropped = (mergeOnRead ? [...gone] : hits).map(({ task }) => task.file)
    return {
      added: [...dataFiles, ...deletes.flatMap(({ added }) => added)],
      removed: [...dropped, ...deletes.flatMap(({ removed }) => removed)],
      counts
    }
  })

/** Adds the change to the transaction. A commit conflicts with it where it touches what the scan read. */
export const record = <R>(
  { options, transaction }: Workspace<R>,
  operation: Operation,
  scan: TableScan.TableScan<R>,
  { added, counts, removed }: Applied
): Effect.Effect<Counts, QueryError, R> =>
  Effect.flatMap(TableScan.pruningFilter(scan), (readFilter) =>
    Effect.as(
      transaction.add(checked(Action.changeRows({ ...options, operation, readFilter, added, removed }))),
      counts
    )
  )
