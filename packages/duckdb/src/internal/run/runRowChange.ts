/** Runs the statements that change rows. */
import type { Session } from "@effect-iceberg/core/Session"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import * as Effect from "effect/Effect"
import { writeData } from "../write/dataFiles.js"
import { appendFiles, keepSource, rowsOf, upsert } from "../write/insert.js"
import { merge, modify } from "../write/rowChanges.js"
import { select } from "../write/selection.js"
import type { Workspace } from "../write/Workspace.js"
import { type Run, type Running, workspaceOf } from "./Run.js"
import type { Insert, RowChange } from "../syntax/rowChange.js"

const insert = Effect.fnUntraced(function* (workspace: Workspace<Session>, statement: Insert) {
  const { alias } = statement.target
  const rows = yield* rowsOf(workspace, statement.rows, statement.columns)
  if (statement.onConflict) return yield* upsert(workspace, rows, alias, statement.onConflict)

  const files = yield* writeData(workspace, rows.query)
  if (statement.replace === undefined) return yield* appendFiles(workspace, files)
  const selection = yield* select(workspace, alias, statement.replace.where)
  return yield* modify(workspace, { alias, selection, outcome: { kind: "delete" }, replacements: files })
})

export const runRowChange = (run: Run, statement: RowChange): Running<Counts> =>
  Effect.gen(function* () {
    const { alias, branch, table } = statement.target
    const workspace = yield* workspaceOf(run, yield* run.writes.on(table), { branch, prefix: statement.prefix })
    switch (statement.kind) {
      case "insert":
        return yield* insert(workspace, statement)
      case "modify":
        return yield* modify(workspace, {
          ...statement,
          alias,
          selection: yield* select(workspace, alias, statement.where, statement.from !== undefined)
        })
      case "merge": {
        const query = yield* workspace.prepare(`SELECT * FROM ${statement.source.relation}`)
        const source = yield* keepSource(workspace, query, statement.source.alias)
        return yield* merge(workspace, { ...statement, alias, source })
      }
    }
  })
