import { Query, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Lakehouse } from "@effect-iceberg/testing"
import { BigDecimal, Effect, Exit, Fiber, ManagedRuntime, Stream } from "effect"
import { fork } from "node:child_process"
import { once } from "node:events"
import { subscribe } from "node:diagnostics_channel"
import { tmpdir } from "node:os"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import * as Pool from "../../src/internal/driver/Pool.js"
import * as Sandbox from "../../src/internal/driver/Sandbox.js"
import { defaultThresholds } from "../../src/internal/limits.js"
import { cells, failure, inLake, inSession, run } from "../harness.js"

const children = []
subscribe("child_process", (message) => children.push(message.process))
const living = () => children.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null)

const runtime = ManagedRuntime.make(Lakehouse.layerWith({ engine: { isolation: "process", memoryBytes: 2 ** 26 } }))
const isolated = (body) => runtime.runPromise(Effect.gen(body).pipe(Effect.scoped, inSession({ namespace: "n" })))
const asBob = Session.withSession(SessionContext.make({ identity: "bob" }))

beforeAll(() => runtime.runPromise(run("CREATE SCHEMA n; CREATE TABLE n.one AS SELECT 1 AS k").pipe(asBob)))
afterAll(() => runtime.dispose())

describe("a statement in a process of its own", () => {
  it("gives what it gives in ours", async () => {
    const work = function* (namespace) {
      yield* run(`CREATE TABLE t AS SELECT range AS id, range::DECIMAL(20, 3) AS amount, uuid '${"0a".repeat(16)}' AS u,
        {leaf: ['a', NULL], kind: MAP {1: 'x'::BLOB}} AS nested FROM range(5000)`)
      const nested = { leaf: ["\ufeffa"], kind: new Map([[2, Uint8Array.of(0, 255)]]) }
      yield* Write.append(`${namespace}.t`, [{ id: -(2n ** 63n), amount: "0.001", u: null, nested }])
      yield* run(sql`UPDATE t SET amount = ${BigDecimal.unsafeFromString("-1.5")} WHERE id IN ${[1n, 2n]}`)
      return [
        yield* cells("FROM t ORDER BY id"),
        yield* cells(sql`SELECT ${new Date(5)}, ${-0}, ${[[1], null]}, ${Uint8Array.of(1)}`),
        yield* cells('SELECT sum(record_count) FROM "t$files"'),
        yield* failure("SELECT 'x'::INT FROM t"),
        yield* failure("SELECT missing FROM t")
      ]
    }
    const expected = await inLake(work)()
    expect(expected[0]).toHaveLength(5001)
    expect(await isolated(() => work("n"))).toEqual(expected)
  })

  it.each([
    "SELECT len(range(200000000 + k)) FROM one",
    "SELECT len(range(200000000)) FROM one",
    "SELECT max(repeat('x', 10000000 + range)) FROM range(2000)",
    "SELECT range(10000000)",
    "SELECT repeat('x', 70000000)"
  ])("takes no more memory than its own, and others go on: %s", (statement) =>
    isolated(function* () {
      const before = process.resourceUsage().maxRSS * 1024
      const [error, other] = yield* Effect.all([failure(statement), asBob(cells("FROM n.one"))], { concurrency: 2 })
      expect(error).toMatch(/^LimitExceeded.*memory/)
      expect(process.resourceUsage().maxRSS * 1024 - before).toBeLessThan(2 ** 29)
      expect([other, yield* cells("FROM one")]).toEqual([[[1]], [[1]]])
    })
  )

  it("hands over wide rows in small batches, and cuts a long error", () =>
    isolated(function* () {
      const batches = Query.batches(sql`SELECT range AS k, repeat('x', 20000) FROM range(2100)`)
      const keys = yield* Stream.runCollect(Stream.map(batches, ({ values }) => values[0]))
      expect([...keys].flat()).toEqual(Array.from({ length: 2100 }, (_, k) => BigInt(k)))
      expect(Math.max(...[...keys].map(({ length }) => length))).toBeLessThan(300)
      expect((yield* failure("SELECT error(repeat('x', 1000000))")).length).toBeLessThan(100_000)
    }))

  it("can be interrupted within a function, and left half read", () =>
    isolated(function* () {
      const endless = "SELECT levenshtein(repeat('a', 1000000 + k), repeat('b', 1000000)) FROM one"
      const runaway = yield* Effect.fork(run(endless))
      yield* Effect.sleep("1 second")
      expect(Exit.isInterrupted(yield* Fiber.interrupt(runaway))).toBe(true)
      expect(yield* Query.batches(sql`FROM range(1000000000000)`).pipe(Stream.take(2), Stream.runCount)).toBe(2)
      expect(yield* cells("FROM one")).toEqual([[1]])
    }))

  it("gets a new process if the idle ones have died", () =>
    isolated(function* () {
      expect(yield* cells("FROM one")).toEqual([[1]])
      const exits = living().map((child) => (child.ref(), child.kill("SIGKILL"), once(child, "exit")))
      expect((yield* Effect.promise(() => Promise.all(exits))).length).toBeGreaterThan(0)
      expect(yield* cells("FROM one")).toEqual([[1]])
    }))

  it("keeps its process through a stall after a result that it read to the end", () =>
    isolated(function* () {
      const limits = { ...defaultThresholds, isolation: "process", threads: 1, concurrentQueries: 1, timeMs: 60_000 }
      const all = { ...limits, memoryBytes: 2 ** 26, spillBytes: 0 }
      const sandbox = yield* Sandbox.make(yield* Pool.make(tmpdir(), all), all, {})
      const child = children.at(-1)
      yield* sandbox.run("CREATE TEMP TABLE kept AS SELECT 7 AS k")
      yield* Effect.flatMap(sandbox.stream("FROM range(5000)"), ({ batches }) => Stream.runDrain(batches)).pipe(
        Effect.tap(() => child.kill("SIGSTOP")),
        Effect.tap(() => void setTimeout(() => child.kill("SIGCONT"), 1300)),
        Effect.scoped
      )
      expect(yield* sandbox.rows("FROM kept")).toEqual([{ k: 7 }])
    }))

  it("takes wide appended rows, a few at a time", () =>
    isolated(function* () {
      yield* run("CREATE TABLE wide (k INT, s TEXT)")
      const s = "x".repeat(100_000)
      yield* Write.upsert(
        "wide",
        Array.from({ length: 200 }, (_, k) => ({ k, s })),
        { keys: ["k"] }
      )
      expect(yield* cells("SELECT count(*), min(len(s)) FROM wide")).toEqual([[200n, 100_000n]])
    }))
})

it("a child ends although its application left before it had started", async () => {
  const child = fork(new URL("../../dist/child.js", import.meta.url), { execArgv: [] })
  child.disconnect()
  try {
    expect(await once(child, "exit", { signal: AbortSignal.timeout(20_000) })).toEqual([null, "SIGKILL"])
  } finally {
    child.kill("SIGKILL")
  }
})

describe("by default", () => {
  const withDefaults = (body) => () =>
    Effect.runPromise(
      Effect.gen(body).pipe(inSession({}), Effect.provide(Lakehouse.layerWith({ engine: { memoryBytes: 2 ** 26 } })))
    )

  it(
    "only text from outside the program runs in a child process, in a query as in Write",
    withDefaults(function* () {
      const started = children.length
      yield* run(
        sql`CREATE SCHEMA n; CREATE TABLE ${sql.identifier("n", "t")} AS SELECT ${sql.join([1])} AS k, 'a' AS s`
      )
      expect(yield* cells(sql`SELECT k FROM n.t WHERE k IN ${sql.list([1])} OR k IN ${sql.list([])}`)).toEqual([[1]])
      expect(children).toHaveLength(started)

      yield* Write.update("n.t", { where: sql.unsafe("k = 1"), set: { s: "\ufeffb" } })
      expect(children).toHaveLength(started + 1)
      const greedy = sql.unsafe("len(range(200000000 + k))")
      expect(yield* failure(sql`SELECT ${greedy} FROM n.t`)).toMatch(/^LimitExceeded.*killed/)
      expect(yield* cells(sql`FROM n.t`)).toEqual([[1, "\ufeffb"]])
    })
  )
})
