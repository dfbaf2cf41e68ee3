/** `DELETE`, `UPDATE`, `MERGE` and overwrites. Each finds its rows in one query, and then has them applied. */
import * as Action from "@effect-iceberg/core/Action"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Pruning from "@effect-iceberg/format/Pruning"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Outline from "../analyze/Outline.js"
import * as Relation from "../table/Relation.js"
import { columnsRead } from "../syntax/fragments.js"
import type { Outcome, When } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { fold, quoteName } from "../sql/types.js"
import { type Applied, applyChanges, type Changes } from "./applyChanges.js"
import { findName } from "./assignment.js"
import { choice, type Clause, clausesOf } from "./clauses.js"
import { joinFilter, select, type Selection, type Source } from "./selection.js"
import { mergesOnRead } from "./settings.js"
import { extras, keep, planTasks, sum, type Workspace } from "./Workspace.js"

type Operation = Parameters<typeof Action.changeRows>[0]["operation"]

interface Search extends Pick<Changes, "clauses" | "tasks" | "repeats"> {
  readonly operation: Operation
  readonly alias: string
  readonly filter: Expression.Expression
  /** The caller's SQL, beside that of the clauses, that may read the target's columns. */
  readonly reads: ReadonlyArray<Fragment | undefined>
  readonly locals: ReadonlyArray<string>
  /** What follows `FROM` to give the rows of one side, where `target` is the table with its alias. */
  readonly rowsOf: (side: When["side"], target: string) => string
}

const searchQuery = ({ alias, clauses, rowsOf }: Search, view: string): string => {
  const place = (side: When["side"]): string =>
    side === "source"
      ? "NULL::VARCHAR AS __iceberg_f, NULL::BIGINT AS __iceberg_p"
      : `${quoteName(alias)}.${extras.file} AS __iceberg_f, ${quoteName(alias)}.${extras.position} AS __iceberg_p`

  const sides = Object.values(Arr.groupBy(clauses, ({ side }) => side)).map((group) => {
    const { side } = group[0]
    // A matched row that no clause takes still counts when it matches twice.
    return `SELECT __iceberg_f AS file, __iceberg_p AS pos, __iceberg_change.* FROM (
      SELECT ${place(side)}, ${choice(group)} AS __iceberg_change FROM ${rowsOf(side, `${view} AS ${quoteName(alias)}`)}
    ) ${side === "both" ? "" : "WHERE __iceberg_change.clause > 0"}`
  })
  return sides.join(" UNION ALL BY NAME ")
}

const fragmentsOf = (clause: Clause): ReadonlyArray<Fragment | undefined> =>
  clause.side === "source" ? [] : [clause.condition, clause.error, ...clause.settings.map(({ value }) => value)]

/** The target's rows carry their file and position here, which an expression over a whole row would take in. */
const checkSearch = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, alias: string, query: string) {
  const { wholeRows } = yield* Outline.of(workspace, query)
  const isWholeRow = wholeRows.has(fold(alias)) && findName(workspace.schema.fields, alias) === undefined
  if (!isWholeRow && !wholeRows.has("*")) return
  return yield* new Unsupported({
    feature: `COLUMNS, or ${alias} as a whole row, in a change of rows: name the columns`
  })
})

const findChanges = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, search: Search) {
  const { schema, table } = workspace
  const view = workspace.sandbox.uniqueName("rows")
  const query = searchQuery(search, view)
  yield* checkSearch(workspace, search.alias, query)
  const fragments = [...search.reads, ...search.clauses.flatMap(fragmentsOf)].filter((text) => text !== undefined)
  const relation = yield* Relation.ofTasks(workspace, table, search.tasks, {
    schema,
    columns: columnsRead(
      fragments,
      search.alias,
      schema.fields.map(({ name }) => name)
    ),
    filter: search.filter,
    extras: { file: extras.file, position: extras.position }
  })
  yield* workspace.sandbox.run(`CREATE TEMP VIEW ${view} AS ${relation}`)
  return yield* keep(workspace, yield* workspace.prepare(query, [view, ...search.locals]))
}, Effect.scoped)

const change = <R>(workspace: Workspace<R>, search: Search): Effect.Effect<Applied, QueryError, R> =>
  Effect.gen(function* () {
    const mergeOnRead = yield* mergesOnRead(workspace.table.metadata, search.operation)
    return yield* applyChanges(workspace, { ...search, mergeOnRead, table: yield* findChanges(workspace, search) })
  })

const record = <R>(
  { options, transaction }: Workspace<R>,
  operation: Operation,
  readFilter: Expression.Expression,
  { added, counts, removed }: Applied
): Effect.Effect<Counts, QueryError, R> =>
  Effect.as(transaction.add(Action.changeRows({ ...options, operation, readFilter, added, removed })), counts)

/** Whether a file's partition and statistics prove that all of its rows are selected, and so how many. */
const coveredBy = Effect.fnUntraced(function* <R>({ schema, table }: Workspace<R>, filter: Expression.Expression) {
  const bound = yield* Expression.bind(filter, schema)
  const tests = new Map(table.metadata.specs.map((spec) => [spec.specId, Pruning.allRowsMatch(bound, spec, schema)]))
  return ({ deletes, file }: Task): boolean =>
    deletes.length === 0 && tests.get(file.specId)?.(file.partition, file) === true
})

export interface Modification {
  readonly alias: string
  readonly selection: Selection
  readonly outcome: Outcome
  /** Other tables that the condition and the new values read. */
  readonly from?: Fragment | undefined
  readonly locals?: ReadonlyArray<string> | undefined
  /** For an overwrite: files that join the table in the same snapshot. */
  readonly replacements?: ReadonlyArray<DataFile> | undefined
}

/** Deletes, updates or overwrites the selected rows. */
export const modify = <R>(
  workspace: Workspace<R>,
  { alias, from, locals = [], outcome, replacements, selection }: Modification
): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const { filter, where } = selection
    const isDelete = outcome.kind === "delete"
    const operation = replacements ? "overwrite" : isDelete ? "delete" : "update"
    const clauses = yield* clausesOf([{ side: "both", condition: undefined, outcome }], { ...workspace.schema, alias })

    const skipsReading = isDelete && selection.exact && from === undefined
    const planned = yield* planTasks(workspace, { filter, statistics: skipsReading && where !== undefined })
    const [tasks, whole] = Arr.partition(planned, skipsReading ? yield* coveredBy(workspace, filter) : () => false)

    const applied = yield* change(workspace, {
      operation,
      alias,
      clauses,
      tasks,
      filter,
      locals,
      reads: [where, from],
      repeats: from === undefined ? "impossible" : isDelete ? "harmless" : "refused",
      rowsOf: (_, target) => `${target}${from === undefined ? "" : `, ${from}`} WHERE ${where ?? "true"}`
    })

    const rowCount = (file: DataFile): number => file.recordCount
    const dropped = whole.map((task) => task.file)
    return yield* record(workspace, operation, filter, {
      added: [...applied.added, ...(replacements ?? [])],
      removed: [...applied.removed, ...dropped],
      counts: {
        rowsInserted: sum(replacements ?? [], rowCount),
        rowsUpdated: applied.counts.rowsUpdated,
        rowsDeleted: applied.counts.rowsDeleted + sum(dropped, rowCount)
      }
    })
  })

export interface Merger {
  readonly alias: string
  readonly source: Source
  readonly on: Fragment
  readonly whens: ReadonlyArray<When>
}

export const merge = <R>(
  workspace: Workspace<R>,
  { alias, on, source, whens }: Merger
): Effect.Effect<Counts, QueryError, R> =>
  Effect.gen(function* () {
    const columns = source.columns.map(({ name }) => name)
    const clauses = yield* clausesOf(whens, { ...workspace.schema, alias, source: { alias: source.alias, columns } })
    const unmatched = yield* Effect.forEach(
      whens.filter(({ side }) => side === "target"),
      ({ condition }) => Effect.map(select(workspace, alias, condition), (selection) => selection.filter)
    )
    const filter = Expression.or(yield* joinFilter(workspace, alias, source, on), ...unmatched)

    const sourceRows = `${source.table} AS ${quoteName(source.alias)}`
    const applied = yield* change(workspace, {
      operation: "merge",
      alias,
      clauses,
      filter,
      tasks: yield* planTasks(workspace, { filter }),
      locals: [source.table],
      reads: [on],
      repeats: "refused",
      rowsOf: (side, target) =>
        side === "source"
          ? `${sourceRows} ANTI JOIN ${target} ON ${on}`
          : `${target} ${side === "target" ? "ANTI" : "INNER"} JOIN ${sourceRows} ON ${on}`
    })
    return yield* record(workspace, "merge", filter, applied)
  })
