/** The six million rows of TPC-H's `lineitem`, from Parquet into Parquet with Zstandard. */
import * as Cli from "@effect-iceberg/interop/Cli"
import * as Process from "@effect-iceberg/interop/Process"
import { Array, Effect, Either } from "effect"
import { join } from "node:path"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import * as Recipes from "../data/recipes.js"
import * as Tpch from "../data/tpch.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"

/** DuckDB's defaults do more work than a table's. */
const likeOurs = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"

const digest = (relation: string): string =>
  `SELECT count(*), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) FROM ${relation}`

export const bulkInsert: Case = Effect.gen(function* () {
  const { tables } = yield* Recipes.local(yield* Tpch.recipes)
  const warehouse = yield* Process.tempFolder
  yield* Cli.run(["sql", "--warehouse", warehouse, "CREATE SCHEMA bench"])
  yield* Cli.run(["register", "--warehouse", warehouse, "bench.lineitem", tables["lineitem"]?.metadata ?? ""])

  const sqlOf = (contestant: Contestant.Contestant) =>
    Effect.map(Contestant.open(contestant, { warehouse, tables }), (ask) => {
      return (sql: string) => ask({ op: "query", sql, tables: [] })
    })
  const ours = yield* sqlOf(Contestant.ours)
  const plain = yield* sqlOf(Contestant.plainDuckDb)

  const round = Effect.fnUntraced(function* (name: string) {
    const file = `'${join(warehouse, `${name}.parquet`)}'`
    yield* ours(`CREATE TABLE ${name} AS FROM lineitem LIMIT 0`)
    const inserted = yield* ours(`INSERT INTO ${name} SELECT * FROM lineitem`)
    const copied = yield* plain(`COPY (SELECT * FROM lineitem) TO ${file} (${likeOurs})`)
    yield* Answers.agree((yield* plain(digest(file))).rows, (yield* ours(digest(name))).rows)
    return [inserted, copied] as const
  })
  const [inserts, copies] = Array.unzip(yield* Effect.forEach(["a", "b", "c"].slice(0, effort(3, 1)), round))

  return [
    {
      measure: "INSERT and commit",
      unit: "ms",
      ours: Race.total([inserts]),
      against: { name: "plain DuckDB's COPY", value: Either.right(Race.total([copies])) }
    }
  ]
})
