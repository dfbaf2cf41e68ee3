/** Carries out a table of row changes, by copy-on-write or by merge-on-read. */
import type { DuckDBType } from "@duckdb/node-api"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Relation from "../table/Relation.js"
import { quoteName } from "../sql/types.js"
import { type Clause, valueAfter } from "./clauses.js"
import { lineageOf, writeData } from "./dataFiles.js"
import { writeDeletes } from "./deleteFiles.js"
import { mebibyte } from "./settings.js"
import { extras, inBatches, noRows, type Workspace } from "./Workspace.js"

export interface Changes {
  /** A temporary table with `file` and `pos` (null for a new row), `clause`, and the clauses' slots. */
  readonly table: string
  readonly clauses: ReadonlyArray<Clause>
  /** The files that were searched. */
  readonly tasks: ReadonlyArray<Task>
  readonly mergeOnRead: boolean
  /** What it means when a row is there twice. */
  readonly repeats: "impossible" | "harmless" | "refused"
}

export interface Applied {
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
  readonly counts: Counts
}

interface Hits {
  readonly rowsUpdated: number
  readonly rowsDeleted: number
}

type Types = ReadonlyMap<string, DuckDBType>

const batchBytes = 512 * mebibyte

const having = ({ clauses }: Changes, effect: Clause["effect"]): ReadonlyArray<Clause> =>
  clauses.filter((clause) => clause.effect === effect)

const isAmong = (clauses: ReadonlyArray<Clause>): string =>
  clauses.length === 0 ? "false" : `change.clause IN (${clauses.map(({ number }) => number).join(", ")})`

const survey = Effect.fnUntraced(function* <R>({ sandbox }: Workspace<R>, changes: Changes) {
  const count = (effect: Clause["effect"], rows: string): string =>
    `count(${rows}) FILTER (${isAmong(having(changes, effect))})`
  const rows = yield* sandbox.rows(
    `SELECT file, ${count("insert", "*")} AS inserted, ${count("update", "*")} AS updated,
       ${count("delete", changes.repeats === "harmless" ? "DISTINCT pos" : "*")} AS deleted,
       ${changes.repeats === "refused" ? "count(pos) > count(DISTINCT pos)" : "false"} AS repeats
     FROM ${changes.table} AS change GROUP BY file`
  )
  if (rows.some((row) => row["repeats"] === true)) {
    return yield* new ExecutionFailure({ reason: "A row of the target table matches more than one row of the source" })
  }

  const counts = { ...noRows }
  const hits = new Map<unknown, Hits>()
  for (const row of rows) {
    const hit = { rowsUpdated: Number(row["updated"]), rowsDeleted: Number(row["deleted"]) }
    counts.rowsInserted += Number(row["inserted"])
    counts.rowsUpdated += hit.rowsUpdated
    counts.rowsDeleted += hit.rowsDeleted
    if (hit.rowsUpdated + hit.rowsDeleted > 0) hits.set(row["file"], hit)
  }
  return { counts, hitsOf: (task: Task): Hits | undefined => hits.get(task.file.location) }
})

/** How many rows each file has left after its deletes. */
const liveRows = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, tasks: ReadonlyArray<Task>) {
  const counted = new Map<unknown, number>()
  const thinned = tasks.filter((task) => task.deletes.length > 0)
  if (thinned.length > 0) {
    const options = { schema: workspace.schema, columns: [], extras: { file: "file" } }
    const relation = yield* Relation.ofTasks(workspace, workspace.table, thinned, options)
    const rows = yield* workspace.sandbox.rows(`SELECT file, count(*) AS live FROM (${relation}) GROUP BY file`)
    for (const row of rows) counted.set(row["file"], Number(row["live"]))
  }
  return ({ file }: Task): number => counted.get(file.location) ?? file.recordCount
}, Effect.scoped)

const columnsAfter = (
  fields: ReadonlyArray<Type.Field>,
  clauses: ReadonlyArray<Clause>,
  types: Types,
  oldValue: (field: Type.Field) => string | undefined
): Either.Either<ReadonlyArray<string>, QueryError> =>
  Either.all(
    fields.map((field) =>
      Either.gen(function* () {
        const old = oldValue(field)
        const cases: Array<string> = []
        for (const clause of clauses) {
          const value = yield* valueAfter(clause, field, old, types)
          if (value !== old) cases.push(`WHEN ${clause.number} THEN ${value}`)
        }
        return old !== undefined && cases.length === 0
          ? old
          : `CASE change.clause ${cases.join(" ")} ELSE ${old ?? "NULL"} END`
      })
    )
  )

/** The updated rows of these files and, for copy-on-write, the rows that stay as they are. */
const carriedRows = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  changes: Changes,
  types: Types,
  tasks: ReadonlyArray<Task>
) {
  const { schema, table } = workspace
  const updates = having(changes, "update")
  const isReplaced = (field: Type.Field): boolean =>
    changes.mergeOnRead && updates.every(({ settings }) => settings.some(({ path }) => path.at(-1) === field))

  const lineage = lineageOf(table.metadata)
  const relation = yield* Relation.ofTasks(workspace, table, tasks, {
    schema,
    columns: schema.fields.filter((field) => !isReplaced(field)).map(({ name }) => name),
    extras: { file: extras.file, position: extras.position, ...lineage }
  })
  const columns = yield* columnsAfter(schema.fields, updates, types, (field) =>
    isReplaced(field) ? undefined : `previous.${quoteName(field.name)}`
  )
  // An updated row keeps its id. With no sequence number of its own, it takes that of the commit.
  const lineageColumns = lineage
    ? [`previous.${lineage.rowId}`, `CASE WHEN change.clause IS NULL THEN previous.${lineage.lastUpdated} END`]
    : []

  return `SELECT ${[...columns, ...lineageColumns].join(", ")}
    FROM (${relation}) AS previous LEFT JOIN (FROM ${changes.table} WHERE clause > 0) AS change
      ON change.file = previous.${extras.file} AND change.pos = previous.${extras.position}
    WHERE ${isAmong(updates)} ${changes.mergeOnRead ? "" : "OR change.clause IS NULL"}`
})

/** New rows go with the first batch, so that a small change makes one file in each partition. */
const writeRows = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  changes: Changes,
  tasks: ReadonlyArray<Task>,
  hasInserts: boolean
) {
  const batches = inBatches(tasks, batchBytes)
  if (batches.length === 0 && !hasInserts) return []

  const slots = yield* workspace.sandbox.describe(`FROM ${changes.table}`)
  const types = new Map(slots.map(({ name, type }) => [name, type]))
  const lineage = batches.length > 0 && lineageOf(workspace.table.metadata) !== undefined

  const newRows: Array<string> = []
  if (hasInserts) {
    const inserts = having(changes, "insert")
    const columns = yield* columnsAfter(workspace.schema.fields, inserts, types, () => undefined)
    newRows.push(`SELECT ${columns.join(", ")}${lineage ? ", NULL, NULL" : ""}
      FROM ${changes.table} AS change WHERE ${isAmong(inserts)}`)
  }
  if (batches.length === 0) return yield* writeData(workspace, newRows.join(""))

  const files = yield* Effect.forEach(batches, (batch, index) =>
    carriedRows(workspace, changes, types, batch).pipe(
      Effect.map((carried) => [carried, ...(index === 0 ? newRows : [])].join(" UNION ALL ")),
      Effect.flatMap((query) => writeData(workspace, query, { lineage })),
      Effect.scoped
    )
  )
  return files.flat()
})

export const applyChanges = <R>(workspace: Workspace<R>, changes: Changes): Effect.Effect<Applied, QueryError, R> =>
  Effect.gen(function* () {
    const { counts, hitsOf } = yield* survey(workspace, changes)
    const touched = changes.tasks.filter((task) => hitsOf(task) !== undefined)
    const live = yield* liveRows(workspace, touched)
    const updated = (task: Task): number => hitsOf(task)?.rowsUpdated ?? 0
    const keepsRows = (task: Task): boolean => updated(task) + (hitsOf(task)?.rowsDeleted ?? 0) < live(task)

    const carried = touched.filter((task) => updated(task) > 0 || (!changes.mergeOnRead && keepsRows(task)))
    const marked = new Set(changes.mergeOnRead ? touched.filter(keepsRows) : [])
    const dataFiles = yield* writeRows(workspace, changes, carried, counts.rowsInserted > 0)
    const deletes = yield* Effect.forEach(inBatches([...marked], batchBytes), (batch) =>
      writeDeletes(workspace, batch, `SELECT file AS file_path, pos FROM ${changes.table} WHERE clause > 0`)
    )

    const gone = touched.filter((task) => !marked.has(task)).map((task) => task.file)
    return {
      added: [...dataFiles, ...deletes.flatMap(({ added }) => added)],
      removed: [...gone, ...deletes.flatMap(({ removed }) => removed)],
      counts
    }
  })
