/** No caller's statements, however slow, large, nested or unread, hang, starve or kill another's. */
import { Query, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Lakehouse } from "@effect-iceberg/testing"
import { Deferred, Effect, Fiber, ManagedRuntime, Stream } from "effect"
import { readFile } from "node:fs/promises"
import { afterAll, describe, expect, it } from "vitest"
import * as References from "../../src/internal/analyze/references.js"
import { respell } from "../../src/internal/analyze/spelling.js"
import * as Places from "../../src/internal/driver/Places.js"
import { findName } from "../../src/internal/sql/names.js"
import { cells, failure } from "../harness.js"

const as = (options) => Session.withSession(SessionContext.make(options))
const asAlice = as({ identity: "alice" })
const asBob = as({ identity: "bob" })

const lakeWith = (engine) => {
  const runtime = ManagedRuntime.make(Lakehouse.layerWith({ engine }))
  afterAll(() => runtime.dispose())
  return (body) => () => runtime.runPromise(Effect.gen(body).pipe(Effect.scoped, asAlice))
}

const inLake = lakeWith({})
// Two places for each caller, and no child process to start.
const inSmallLake = lakeWith({ concurrentQueries: 4, isolation: "instance" })

const stalling = sql`SELECT range FROM range(1e12::BIGINT) WHERE range < 3000000 OR hash(range) = 5`
const endless = sql`SELECT range AS k FROM range(1e12::BIGINT)`
const groups = sql`SELECT range % 5000 AS k, count(*) AS n FROM range(100000) GROUP BY ALL`
const count = (statement) =>
  Effect.map(
    Query.rows((row) => row, statement),
    ({ length }) => length
  )

/** Forks a reader of the stream, and waits for its first batch. */
const begin = (statement, onBatch) =>
  Effect.gen(function* () {
    const started = yield* Deferred.make()
    const read = Stream.runForEach(Query.batches(statement), () =>
      Effect.zipRight(Deferred.succeed(started, 0), onBatch)
    )
    yield* Effect.raceFirst(Deferred.await(started), Fiber.join(yield* Effect.forkScoped(read)))
  })

const othersRun = Effect.gen(function* () {
  expect(yield* cells(sql`SELECT ${1}`)).toEqual([[1]])
  expect(yield* count(groups)).toBe(5000)
  expect(yield* Stream.runCount(Stream.take(Query.batches(endless), 3))).toBe(3)
  expect(yield* Effect.promise(() => readFile(import.meta.filename, "utf8"))).toContain("othersRun")
})

describe("streams that stall", () => {
  it(
    "leave threads for other statements, also their own caller's",
    inLake(function* () {
      for (const identity of ["alice", "carol", "dave"]) yield* as({ identity })(begin(stalling, Effect.void))
      yield* Effect.sleep(500)
      yield* othersRun
    })
  )

  it(
    "leave threads for other callers where no child process may start",
    inSmallLake(function* () {
      yield* Effect.replicateEffect(begin(stalling, Effect.void), 2, { concurrency: 2 })
      yield* Effect.sleep(500)
      yield* asBob(othersRun)
    })
  )

  it(
    "move to a child process with their tables, time zone and deletes",
    inLake(function* () {
      yield* Query.execute(sql`CREATE SCHEMA moved;
        CREATE TABLE moved.t WITH ('write.delete.mode' = 'merge-on-read') AS SELECT range AS k FROM range(9000);
        DELETE FROM moved.t WHERE k % 3 = 0`)
      const statement = sql`SELECT a.k, hour(to_timestamp(a.k)) AS h FROM moved.t a JOIN moved.t b USING (k) ORDER BY k`
      const read = as({ identity: "bob", properties: { timezone: "Asia/Tokyo" } })(cells(statement))
      const expected = yield* read
      expect([expected.length, expected[0]]).toEqual([6000, [1n, 9n]])
      yield* Effect.replicateEffect(begin(endless, Effect.never), 2)
      expect(yield* read).toEqual(expected)
    })
  )
})

describe("results that nobody reads", () => {
  it(
    "count against their credentials where there is no identity",
    inSmallLake(function* () {
      const bearer = (token) => as({ credentials: { token } })
      yield* bearer("a")(Effect.replicateEffect(begin(endless, Effect.never), 2))
      yield* bearer("b")(othersRun)
    })
  )

  it(
    "leave places for a third caller, and for their own caller's queries",
    inSmallLake(function* () {
      const greedy = Effect.replicateEffect(begin(endless, Effect.never), 4, { concurrency: 4 })
      yield* Effect.forkScoped(greedy)
      yield* Effect.sleep(200)
      yield* Effect.forkScoped(asBob(greedy))
      yield* Effect.sleep(200)
      yield* as({ identity: "carol" })(othersRun)
      expect(yield* count(groups)).toBe(5000)
    })
  )

  it(
    "hold no place once DuckDB has finished them",
    inSmallLake(function* () {
      for (const statement of [sql`SELECT 1 LIMIT 1`, groups]) {
        yield* Effect.replicateEffect(begin(statement, Effect.never), 6)
      }
      yield* othersRun
    })
  )
})

describe("nested statements finish", () => {
  const firstBatch = Stream.take(Query.batches(endless), 1)
  const eightOf = (effect) => Effect.replicateEffect(effect, 8, { concurrency: 8 })

  it(
    "a query and a stream inside each of many streams",
    inSmallLake(function* () {
      const inner = Stream.mapEffect(firstBatch, () => count(groups))
      const outer = Stream.runCollect(Stream.flatMap(firstBatch, () => inner))
      expect((yield* eightOf(outer)).map((counts) => [...counts])).toEqual(Array(8).fill([5000]))
    })
  )

  it(
    "a stream inside each of many upserts",
    inSmallLake(function* () {
      yield* Query.execute(sql`CREATE SCHEMA fed`)
      const upsert = Effect.fnUntraced(function* (name) {
        yield* Query.execute(sql`CREATE TABLE ${sql.identifier("fed", name)} (k BIGINT)`)
        const rows = Stream.take(
          Query.stream((row) => row, endless),
          10
        )
        return (yield* Write.upsert(`fed.${name}`, rows, { keys: ["k"] })).rowsInserted
      })
      expect(yield* Effect.forEach(["a", "b", "c", "d", "e"], upsert, { concurrency: 5 })).toEqual(Array(5).fill(10))
    })
  )
})

describe("places", () => {
  const claims = (total) => {
    const places = Places.make(total, 1000)
    const granted = []
    const claim = (caller, count, rest = {}) => {
      for (let n = 0; n < count; n++) {
        places.claim({ caller, depth: 0, isPaced: true, ...rest }, (place) => granted.push({ caller, place }))
      }
      return granted.filter((one) => one.caller === caller).length
    }
    return { claim, granted }
  }

  it("go to each caller up to half of what is free, and never past the total", () => {
    const { claim } = claims(32)
    expect("a b c d e f g".split(" ").map((caller) => claim(caller, 100))).toEqual([16, 8, 4, 2, 1, 1, 0])
  })

  it("are there for what the holders wait for, even when all are taken", () => {
    const { claim } = claims(1)
    expect(claim("a", 2)).toBe(1)
    expect([claim("b", 2, { isPaced: false }), claim("c", 2, { depth: 1 })]).toEqual([1, 1])
  })

  it("go to callers in turn, however many claims one has made", () => {
    const { claim, granted } = claims(1)
    claim("a", 50)
    claim("b", 1)
    for (const turn of [0, 1]) granted[turn].place.leave()
    expect(granted.map(({ caller }) => caller)).toEqual(["a", "a", "b"])
  })
})

describe("many values", () => {
  const numbers = (length) => Array.from({ length }, (_, n) => n)

  it(
    "are refused as parameters past a limit, with the remedy",
    inSmallLake(function* () {
      const error = yield* failure(sql`FROM range(3) WHERE range IN ${sql.list(numbers(150_000))}`)
      expect(error).toMatch(/^LimitExceeded.*10000 parameters, not 150000: pass an array/)
      expect(yield* failure(sql`SELECT ${numbers(1_000_001)}`)).toMatch(/^LimitExceeded.*1000000 items/)
    })
  )

  it(
    "work as one array",
    inSmallLake(function* () {
      yield* Query.execute(sql`CREATE SCHEMA many; CREATE TABLE many.t AS SELECT range * 1000 AS k FROM range(200)`)
      expect(yield* cells(sql`SELECT count(*) FROM many.t WHERE k IN ${numbers(150_000)}`)).toEqual([[150n]])
    })
  )
})

describe("long SQL", () => {
  const many = (length, text, separator = " ") => Array.from({ length }, (_, index) => text(index)).join(separator)

  it(
    "is refused past a limit, wherever it is given",
    inSmallLake(function* () {
      yield* Query.execute(sql`CREATE SCHEMA long; CREATE TABLE long.t (k INT)`)
      const tooLong = /^InvalidStatement.*more than 500000 tokens/
      expect(yield* failure(`SELECT ${",".repeat(500_000)}`)).toMatch(tooLong)
      expect(yield* failure("FROM table_changes(repeat('a.', 250001), NULL)")).toMatch(tooLong)
      expect(yield* failure(`ALTER TABLE long.t ${many(1001, (n) => `ADD c${n} INT`, ",")}`)).toMatch(/at most 1000/)
      const where = sql.unsafe(",".repeat(500_001))
      expect((yield* Effect.flip(Write.delete("long.t", { where }))).message).toMatch(/more than 500000 tokens/)
    })
  )

  it(
    "is refused where views multiply it",
    inSmallLake(function* () {
      yield* Query.execute(sql.unsafe(`CREATE SCHEMA big; CREATE VIEW big.v AS SELECT '${"x".repeat(100_000)}' AS k`))
      const reading = (times) => `SELECT count(*) FROM (${many(times, () => "FROM big.v", " UNION ALL ")})`
      expect(yield* cells(reading(2))).toEqual([[2n]])
      expect(yield* failure(reading(41))).toMatch(/^LimitExceeded.*4000000 characters/)
    })
  )

  // Were the work quadratic, each of these would hold the event loop for many minutes.
  it("is respelled in one pass", () => {
    expect(respell(many(200_000, () => "PIVOT"))).toHaveLength(200_000)
    expect(respell(many(100_000, () => "PIVOT ("))).toHaveLength(200_000)
    expect(() => respell(many(100_000, () => "t AT (VERSION =>"))).toThrow(/never closed/)
  })

  it("has its columns found without a search", () => {
    const columns = Array.from({ length: 50_000 }, (_, index) => ({ name: `c${index}` }))
    expect(columns.every((column, index) => findName(columns, `C${index}`) === column)).toBe(true)
  })

  it("has its common tables found in one pass", () => {
    const table = (index) => ({ type: "BASE_TABLE", qualified_name: { path: [`c${index}`] } })
    const map = Array.from({ length: 100_000 }, (_, index) => ({ key: `c${index + 1}`, value: table(index) }))
    expect(References.find({ cte_map: { map } }).tables.map(({ parts }) => parts)).toEqual([["c0"]])
  })
})

it(
  "wide rows come a few mebibytes at a time",
  inSmallLake(function* () {
    const wide = sql`SELECT range AS k, repeat('x', 10000) || range AS s, [repeat('y', 10000), range::TEXT] AS l FROM range(2100)`
    const batches = [...(yield* Stream.runCollect(Query.batches(wide)))]
    expect(Math.max(...batches.map(({ rowCount }) => rowCount))).toBeLessThan(300)
    const [keys, texts, lists] = [0, 1, 2].map((column) => batches.flatMap(({ values }) => values[column]))
    const expected = Array.from({ length: 2100 }, (_, k) => String(k))
    expect([keys.map(String), texts.map((s) => s.slice(10000)), lists.map((l) => l[1])]).toEqual(
      Array(3).fill(expected)
    )
  })
)
