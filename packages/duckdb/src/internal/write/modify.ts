/** `DELETE`, `UPDATE` and overwrites. Each finds its rows in one query, and then has them applied. */
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import type { Outcome } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import * as TableScan from "../table/TableScan.js"
import { applyChanges, nothingApplied, record } from "./applyChanges.js"
import { changesOf, choice, clausesOf } from "./clauses.js"
import type { Selection } from "./selection.js"
import * as Target from "./target.js"
import { keep, place, type Workspace } from "./Workspace.js"

export interface Modification {
  readonly alias: string
  readonly selection: Selection
  readonly outcome: Outcome
  /** Other tables that the condition and the new values read. */
  readonly from?: Fragment | undefined
  /** For an overwrite: files that join the table in the same snapshot. */
  readonly replacements?: ReadonlyArray<DataFile> | undefined
}

const everyRow = { columns: [], filter: Expression.alwaysTrue, exact: true }

/** Deletes, updates or overwrites the selected rows. */
export const modify = <R>(
  workspace: Workspace<R>,
  { alias, from: others, outcome, replacements, selection }: Modification
): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const isDelete = outcome.kind === "delete"
    const operation = replacements ? "overwrite" : isDelete ? "delete" : "update"
    const clauses = yield* clausesOf([{ side: "both", condition: undefined, outcome }], {
      fields: workspace.schema.fields,
      alias
    })

    const { where } = selection
    const target = Target.targetOf(workspace, alias)
    const from = others === undefined ? target.relation : `${target.relation}, ${others}`
    const read =
      isDelete && where === undefined && others === undefined
        ? everyRow
        : yield* Target.read(workspace, target, { from, where, value: isDelete ? undefined : choice(clauses) })
    const filter = selection.filter ?? read.filter

    const isExact = others === undefined && (read.exact || selection.filter !== undefined)
    const dropsFiles = isDelete && isExact && workspace.returned === undefined
    const scan = Target.visibleRows(workspace, { columns: read.columns, filter })
    const planned = yield* TableScan.plan({ ...scan, statistics: dropsFiles && where !== undefined })
    const whole = dropsFiles ? yield* TableScan.wholeFiles(workspace, scan, planned) : new Map<Task, number>()
    const tasks = planned.filter((task) => !whole.has(task))

    let applied = nothingApplied
    if (tasks.length > 0 || !dropsFiles) {
      const search = changesOf(
        `SELECT ${place.file}, ${place.position}, ${choice(clauses)} FROM ${from} WHERE ${where ?? "true"}`
      )
      const table = yield* Target.open(workspace, target, { scan, tasks }, search).pipe(
        Effect.flatMap((query) => keep(workspace, query)),
        Effect.scoped
      )
      const repeats = others === undefined ? "impossible" : isDelete ? "harmless" : "refused"
      applied = yield* applyChanges(workspace, { table, clauses, operation, scan, tasks, repeats })
    }

    return yield* record(workspace, operation, scan, {
      added: [...applied.added, ...(replacements ?? [])],
      removed: [...applied.removed, ...Array.from(whole.keys(), ({ file }) => file)],
      counts: {
        rowsInserted: sum(replacements ?? [], ({ recordCount }) => recordCount),
        rowsUpdated: applied.counts.rowsUpdated,
        rowsDeleted: applied.counts.rowsDeleted + sum([...whole.values()], (rows) => rows)
      }
    })
  })
