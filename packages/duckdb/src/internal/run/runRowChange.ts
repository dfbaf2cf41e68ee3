/** Runs the statements that change rows. */
import { collect } from "@effect-iceberg/core/private/Results"
import type { Session } from "@effect-iceberg/core/Session"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { quoteName } from "../sql/types.js"
import type { Insert, Merge, RowChange, Rows } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { fragmentsOf } from "../write/clauses.js"
import { shareCommonTables } from "../write/commonTables.js"
import { writeData } from "../write/dataFiles.js"
import { appendFiles, rowsOf } from "../write/insert.js"
import { merge, sourceOf } from "../write/merge.js"
import { modify } from "../write/modify.js"
import { returning } from "../write/returning.js"
import { standingFor } from "../write/target.js"
import { upsert } from "../write/upsert.js"
import { keep, keepRows, prepare, type Workspace } from "../write/Workspace.js"
import { nothing, type Run, type Running, workspaceOf } from "./Run.js"

const selecting = (values: ReadonlyArray<Fragment | undefined>): Fragment =>
  `SELECT ${["1", ...values.filter((value) => value !== undefined)].join(", ")}`

const textOf = (rows: Rows): Fragment => (rows.kind === "query" ? rows.query : selecting(rows.rows.flat()))

const insert = Effect.fnUntraced(function* (given: Workspace<Session>, statement: Insert) {
  const { onConflict: conflict, replace, target } = statement
  const { alias } = target
  const later =
    conflict && conflict.outcome !== "replace"
      ? fragmentsOf([{ condition: conflict.condition, outcome: conflict.outcome }])
      : [replace?.where].filter((where) => where !== undefined)
  const workspace =
    later.length === 0 ? given : yield* shareCommonTables(given, textOf(statement.rows), selecting(later))

  const rows = yield* rowsOf(workspace, statement.rows, statement.columns)
  if (conflict)
    return yield* upsert(workspace, {
      table: yield* keepRows(workspace, rows.query),
      given: rows.given,
      alias,
      conflict
    })

  const files = yield* writeData(workspace, rows.query)
  if (replace === undefined) return yield* appendFiles(workspace, files)
  // An insert returns its new rows, and not those that they replace.
  return yield* modify(
    { ...workspace, returned: undefined },
    { alias, selection: replace, outcome: { kind: "delete" }, replacements: files }
  )
})

const runMerge = Effect.fnUntraced(function* (given: Workspace<Session>, { join, source, target, whens }: Merge) {
  const query = `SELECT * FROM ${source.relation}`
  const workspace = yield* shareCommonTables(
    given,
    query,
    `${selecting(fragmentsOf(whens))} FROM (SELECT 1) JOIN (SELECT 1) ${join}`
  )
  const kept = yield* keep(workspace, yield* prepare(workspace, query))
  const rows = yield* sourceOf(workspace, kept, yield* workspace.sandbox.describe(`FROM ${kept}`))
  return yield* merge(workspace, {
    alias: target.alias,
    source: rows,
    sourceAlias: source.alias,
    relation: source.name ? standingFor(source.name, rows.table) : `${rows.table} AS ${quoteName(source.alias)}`,
    join,
    whens
  })
})

const change = (workspace: Workspace<Session>, statement: RowChange) => {
  switch (statement.kind) {
    case "insert":
      return insert(workspace, statement)
    case "merge":
      return runMerge(workspace, statement)
    case "modify": {
      const { from, outcome, target, where } = statement
      return modify(workspace, { alias: target.alias, selection: { where }, outcome, from })
    }
  }
}

export const changeRows = (run: Run, statement: RowChange): Running =>
  Effect.gen(function* () {
    const { alias, branch, table } = statement.target
    const workspace = yield* workspaceOf(run, yield* run.writes.on(table), { branch })
    const returned = statement.returning && (yield* returning(workspace, alias, statement.returning))
    const counts = yield* change({ ...workspace, with: statement.with, returned: returned?.table }, statement)
    const write = { ...counts, snapshotId: undefined }
    if (returned === undefined) return { ...nothing, write }

    const { batches, columns } = yield* run.sandbox.stream(returned.query, run.parameters)
    // The sandbox closes before the commit, and a failure here has to stop the commit.
    const held = yield* collect(batches, (batch) => Effect.succeed([batch]))
    return { columns, batches: Stream.fromIterable(held), write }
  })
