/**
 * Runs the files of `cases/`, each case in a namespace of its own, which `$schema` stands for. Plain DuckDB runs each
 * statement too. Both must give the same rows, and after a write their tables must be equal.
 *
 * | Annotation                          | Means                                                               |
 * | ----------------------------------- | ------------------------------------------------------------------- |
 * | `-- rows: [[1, "a"]]`               | The result, in place of DuckDB's                                    |
 * | `-- error: pattern`                 | It fails with `Tag: message` matching this, whatever DuckDB does    |
 * | `-- counts: [1, 0, 0]`              | The rows inserted, updated and deleted                              |
 * | `-- order: exact`                   | The order of the rows counts                                        |
 * | `-- duckdb: statement`, or `skip`   | What DuckDB runs in its place                                       |
 * | `-- judge: none`, after a title     | DuckDB runs nothing of this case                                    |
 * | `-- timezone: name`, after a title  | The session's time zone                                             |
 */
import { Effect } from "effect"
import { readdirSync } from "node:fs"
import { describe, it } from "vitest"
import * as SqlCases from "../../testing/src/internal/sqlCases.js"
import { inLake, inSession } from "./harness.js"
import { judge, onEngine } from "./judge.js"

const folder = new URL("cases/", import.meta.url)

const runCase = Effect.fnUntraced(function* (file, { annotations: { judge: judging, timezone }, steps }, namespace) {
  const { expectSame, expectSameTables, onDuckDb } = yield* judge(namespace, timezone)

  for (const { annotations, line, sql } of steps.map((step) => SqlCases.inNamespace(step, namespace))) {
    const { duckdb = sql, error, rows } = annotations
    const context = `${file}:${line}: ${sql}`
    const ours = yield* onEngine(sql)
    SqlCases.expectStated(ours, annotations, context)
    const isSettled = error !== undefined || (rows !== undefined && ours.counts === undefined)
    if (isSettled || judging === "none" || duckdb === "skip") continue

    const theirs = yield* onDuckDb(duckdb)
    expectSame(ours, duckdb === sql && rows === undefined ? theirs : { error: theirs.error }, context, annotations)
    if (ours.counts !== undefined && !sql.startsWith("CREATE")) yield* expectSameTables(context)
  }
}, Effect.scoped)

describe.each(readdirSync(folder))("%s", (file) => {
  for (const one of SqlCases.read(new URL(file, folder))) {
    const { timezone } = one.annotations
    it(
      one.title,
      inLake(function* (namespace) {
        yield* runCase(file, one, namespace).pipe(inSession(timezone ? { namespace, timezone } : { namespace }))
      })
    )
  }
})
