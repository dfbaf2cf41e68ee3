/** A load of the table, a write of 100 rows and a commit, on the local disk with a SQLite catalog. */
import * as Process from "@effect-iceberg/interop/Process"
import { Array, Effect, Either } from "effect"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import * as Contestant from "../Contestant.js"
import * as Events from "../data/events.js"
import type { Finding } from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"

const count = 100
const timedAppends = 30

export const append: Case = Effect.gen(function* () {
  const source = { warehouse: yield* Process.tempFolder, tables: {} }
  const askUs = yield* Contestant.open(Contestant.ours, source)
  const execute = (sql: string) => askUs({ op: "query", sql, tables: [] })
  yield* execute("CREATE SCHEMA bench")
  const askPeer = yield* Effect.either(Contestant.open(Contestant.pyIceberg, source))
  const rowsIn = new Map<string, number>()

  const appendTo = Effect.fnUntraced(function* (ask: Contestant.Ask, table: string, times: number) {
    if (!rowsIn.has(table)) yield* execute(`CREATE TABLE ${table} (id BIGINT, name VARCHAR, amount DOUBLE)`)
    const start = rowsIn.get(table) ?? 0
    const firstIds = Array.makeBy(times, (index) => start + index * count)
    const runs = yield* Effect.forEach(firstIds, (firstId) => ask({ op: "append", table, firstId, count }))

    rowsIn.set(table, start + times * count)
    const { rows } = yield* execute(`SELECT count(*), sum(id) FROM ${table}`)
    yield* Answers.agree([Events.tallyOf(start + times * count)], rows)
    return 1000 / Race.total([runs])
  })

  const compare = Effect.fnUntraced(function* (
    measure: string,
    ourTable: string,
    theirTable: string,
    theirAppends: number
  ) {
    const ours = yield* appendTo(askUs, ourTable, timedAppends)
    const value = yield* Effect.either(Effect.flatMap(askPeer, (ask) => appendTo(ask, theirTable, theirAppends)))
    const against = { name: Contestant.pyIceberg.name, value }
    return { measure, unit: "/s", ours, against } satisfies Finding
  })

  // Both go on from the same history, whose making also warms our process.
  const history = effort(1000, 200)
  yield* appendTo(askUs, "old", history)
  if (Either.isRight(askPeer)) yield* Effect.ignore(appendTo(askPeer.right, "warm_up", timedAppends))
  return [
    yield* compare("Appends to a new table, warm", "ours", "theirs", timedAppends),
    // PyIceberg takes seconds for each of these.
    yield* compare(`Appends after ${history} commits, warm`, "old", "old", 5)
  ]
})
