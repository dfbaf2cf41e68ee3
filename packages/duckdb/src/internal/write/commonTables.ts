/** Gives a query of a `WITH` clause one result, although a change that reads new rows and then old ones runs in two steps. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import * as Query from "../analyze/Query.js"
import { fold } from "../sql/names.js"
import { quoteName } from "../sql/types.js"
import type { CommonTable } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { keep, prepare, type Workspace } from "./Workspace.js"

/** Those that a query reads, directly or through later ones. */
const readBy = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  tables: ReadonlyArray<CommonTable>,
  query: Fragment
) {
  const names = new Set<string>()
  const note = (text: Fragment): Effect.Effect<void, QueryError> =>
    Effect.map(Query.inspect(workspace, text), (found) => {
      for (const parts of found.tables) names.add(fold(parts.join(".")))
    })

  const read = new Set<CommonTable>()
  yield* note(query)
  for (const table of tables.toReversed()) {
    if (!names.has(fold(table.name))) continue
    read.add(table)
    yield* note(table.query)
  }
  return read
})

/** Runs the common tables that both queries read, and gives the workspace in which their names stand for the results. */
export const shareCommonTables = <R>(
  workspace: Workspace<R>,
  first: Fragment,
  second: Fragment
): Effect.Effect<Workspace<R>, QueryError, R> =>
  Effect.gen(function* () {
    const { isRecursive = false, tables: written = [] } = workspace.with ?? {}
    if (written.length === 0) return workspace
    const [early, late] = [yield* readBy(workspace, written, first), yield* readBy(workspace, written, second)]

    const tables: Array<CommonTable> = []
    const locals = [...(workspace.locals ?? [])]
    for (const table of written) {
      if (!early.has(table) || !late.has(table)) {
        tables.push(table)
        continue
      }
      const name = quoteName(table.name)
      const upToHere = { ...workspace, locals, with: { isRecursive, tables: [...tables, table] } }
      const kept = yield* keep(workspace, yield* prepare(upToHere, `FROM ${name}`))
      locals.push(kept)
      tables.push({ name: table.name, query: `FROM ${kept}`, definition: `${name} AS (FROM ${kept})` })
    }
    return { ...workspace, locals, with: { isRecursive, tables } }
  })
