/** Random statements give the same results and tables as in plain DuckDB. `PROPERTY_SCALE` runs more. */
import { Properties } from "@effect-iceberg/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { thresholds } from "../src/internal/limits.js"
import { generator, pool } from "./generator.js"
import { lakeWith, layouts, modes, run } from "./harness.js"
import { judge, onEngine } from "./judge.js"

// So that a change spans several batches, and its keys prune by their range.
const inLake = lakeWith({ [thresholds]: { changeBatchBytes: 1, listedKeys: 2 } })

const { numRuns, seed } = Properties.parameters(2)
const statementsPerRun = 24

/**
 * Where the manual refuses a row with two matches, DuckDB takes one of them. And it meets a comparison of a struct with a
 * number, as a mistaken name makes, only if a row gets that far.
 */
const isRefusedByDesign = ({ error }) => /more than one row of the source|Unimplemented type for cast/.test(error)

const scenario = Effect.fnUntraced(function* (namespace, index) {
  const random = generator(seed * 1000 + index)
  const { expectSame, expectSameTables, onDuckDb } = yield* judge(namespace)
  const log = []
  const both = Effect.fnUntraced(function* (ours, theirs = ours) {
    log.push(ours)
    yield* run(ours)
    expect((yield* onDuckDb(theirs)).error).toBeUndefined()
  })

  // Only the keyed table takes upserts, for which DuckDB needs a constraint, and it takes no other change.
  const [keyed, ...others] = random.some(pool, 4).map(random.table)
  const [plain, viewName] = [others.slice(0, 2), others[2].name]
  for (const table of [keyed, ...plain]) {
    const columns = `${random.definition(table)}${table === keyed ? `, PRIMARY KEY (${table.columns[0].name})` : ""}`
    const creation = `CREATE TABLE ${table.name} (${columns})`
    // Many small files, so that a wrong filter loses rows.
    const partitioning = `PARTITIONED BY (${random.pick([table.columns[0].name, `truncate(2, ${table.columns[1].name})`])})`
    yield* both(`${creation} ${partitioning} ${modes(...layouts[index % layouts.length])}`, creation)
    const rows = random.times(5, (key) => `(${[key, ...random.cells(table)].join(", ")})`)
    yield* both(`INSERT INTO ${table.name} VALUES ${rows.join(", ")}`)
  }

  const tables = [keyed, ...plain]
  const view = random.view(tables)
  if ((yield* onDuckDb(view.sql)).error === undefined) {
    yield* both(`CREATE VIEW ${viewName} AS ${view.sql}`)
    tables.push({ name: viewName, columns: view.columns })
  }

  let compared = 0
  for (let step = 0; step < statementsPerRun; step++) {
    const kind = random.pick(["query", "insert", "update", "update", "delete", "merge", "merge", "merge", "upsert"])
    const table = kind === "upsert" ? keyed : random.pick(plain)
    const sql = kind === "query" ? random.query(tables) : random.change(kind, tables, table)
    // A statement that DuckDB refuses may still have one meaning, so only those that it runs are compared.
    yield* onDuckDb("BEGIN")
    const theirs = yield* onDuckDb(sql)
    const ours = theirs.error === undefined ? yield* onEngine(sql) : undefined
    const isCompared = ours !== undefined && !isRefusedByDesign(ours)
    yield* onDuckDb(isCompared ? "COMMIT" : "ROLLBACK")
    if (!isCompared) continue

    compared++
    const context = [...log, sql].join(";\n")
    expectSame(ours, theirs, context)
    if (kind === "query") continue
    log.push(sql)
    yield* expectSameTables(context, [table.name])
  }
  expect(compared).toBeGreaterThan(statementsPerRun / 4)
}, Effect.scoped)

it.each(Array.from({ length: numRuns }, (_, index) => index))("agrees with DuckDB in scenario %i", (index) =>
  inLake(function* (namespace) {
    yield* scenario(namespace, index)
  })()
)
