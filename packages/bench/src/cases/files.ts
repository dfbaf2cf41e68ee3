/** A million rows from CSV and from Parquet into a new table, and from a table into Arrow. Then ten times as many. */
import * as Cli from "@effect-iceberg/interop/Cli"
import * as Process from "@effect-iceberg/interop/Process"
import { Array, Effect, Either } from "effect"
import { join } from "node:path"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import * as Events from "../data/events.js"
import * as Recipes from "../data/recipes.js"
import { effort } from "../effort.js"
import { type Finding, mebibytes } from "../Finding.js"
import * as Race from "../Race.js"
import type { Request, Source, Timed } from "../workers/protocol.js"

const million = 1_000_000

const formats = ["csv", "parquet"] as const

/** DuckDB's defaults do more work than a table's. */
const likeOurs = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"

const orders = (count: number): string =>
  `SELECT range AS id, 'name ' || hash(range) % 100000 AS name, hash(range) % 1000000 / 100 AS amount,
     range % 16 AS kind, TIMESTAMP '2026-01-01' + to_seconds(range) AS placed FROM range(${count})`

const digest = (relation: string): string =>
  `SELECT count(*), sum(id), max(name), sum(round(amount * 100)), sum(epoch(placed)) FROM ${relation}`

const query = (sql: string): Request => ({ op: "query", sql, tables: [] })

const beside = (measure: string, ours: Array<Timed>, name: string, theirs: Array<Timed>): Finding => ({
  measure,
  unit: "ms",
  ours: Race.total([ours]),
  against: { name, value: Either.right(Race.total([theirs])) }
})

/** Each size has a process of its own. */
const growth = Effect.fnUntraced(function* (work: string, at: (count: number) => readonly [Source, Request]) {
  const peakAt = (count: number) =>
    Effect.map(Contestant.once(Contestant.ours, ...at(count)), ({ counts }) => mebibytes(counts["peakBytes"] ?? NaN))
  return {
    measure: `${work} ten million rows, peak memory`,
    unit: "MiB",
    ours: yield* peakAt(10 * million),
    against: { name: "a tenth of them", value: Either.right(yield* peakAt(million)) }
  } satisfies Finding
})

const imports = Effect.gen(function* () {
  const source = { warehouse: yield* Process.tempFolder, tables: {} }
  yield* Cli.run(["sql", "--warehouse", source.warehouse, "CREATE SCHEMA bench"])
  const ours = yield* Contestant.open(Contestant.ours, source)
  const plain = yield* Contestant.open(Contestant.plainDuckDb, source)
  const pathOf = (name: string): string => join(source.warehouse, name)

  const findings: Array<Finding> = []
  for (const format of formats) {
    const importOf = (count: number, round: number | string): Request => ({
      op: "import",
      table: `${format}_${count}_${round}`,
      path: pathOf(`${count}.${format}`)
    })
    for (const count of [million, 10 * million]) {
      yield* plain(query(`COPY (${orders(count)}) TO '${pathOf(`${count}.${format}`)}'`))
    }
    const turn = Effect.fnUntraced(function* (round: number) {
      const copy = `'${pathOf("copy.parquet")}'`
      const imported = yield* ours(importOf(million, round))
      const copied = yield* plain(query(`COPY (FROM '${pathOf(`${million}.${format}`)}') TO ${copy} (${likeOurs})`))
      const table = `${format}_${million}_${round}`
      yield* Answers.agree((yield* plain(query(digest(copy)))).rows, (yield* ours(query(digest(table)))).rows)
      return [imported, copied] as const
    })
    const [imported, copied] = Array.unzip(yield* Effect.forEach(Array.range(1, effort(7, 3)), turn))
    findings.push(
      beside(`Import a million rows of ${format}`, imported, "plain DuckDB's COPY", copied),
      yield* growth(`From ${format},`, (count) => [source, importOf(count, "alone")])
    )
  }
  return findings
})

const toArrow = Effect.gen(function* () {
  const sourceOf = (count: number) => Recipes.local({ events: { kind: "events", files: 1, rowsPerFile: count } })
  const [small, large] = [yield* sourceOf(million), yield* sourceOf(10 * million)]
  const sql = "SELECT * FROM events"

  const runs = Effect.fnUntraced(function* (contestant: Contestant.Contestant, op: "arrow" | "objects", count: number) {
    const ask = yield* Contestant.start(contestant)
    yield* ask({ op: "open", source: small, repeats: true })
    const checked = Effect.tap(ask({ op, sql }), ({ rows }) => Answers.agree([Events.tallyOf(million)], rows))
    return yield* Effect.replicateEffect(checked, count)
  }, Effect.scoped)

  const batches = yield* runs(Contestant.ours, "arrow", effort(7, 3))
  const objects = yield* runs(Contestant.plainDuckDb, "objects", effort(3, 1))
  return [
    beside("A million rows to Arrow's record batches", batches, "getRowObjectsJS", objects),
    yield* growth("To Arrow,", (count) => [count === million ? small : large, { op: "arrow", sql }])
  ]
})

export const files: Case = Effect.zipWith(Effect.scoped(imports), toArrow, (ofImports, ofArrow) => [
  ...ofImports,
  ...ofArrow
])
