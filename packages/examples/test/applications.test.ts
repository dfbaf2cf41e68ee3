import { Query, Session, SessionContext, sql, Telemetry, Write } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { Faults, Lakehouse } from "@effect-iceberg/testing"
import { HttpServer } from "@effect/platform"
import { NodeHttpServer } from "@effect/platform-node"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer, ManagedRuntime, Metric, Option, Tracer } from "effect"
import { createServer } from "node:http"
import { DemoCatalog, Tokens } from "../src/orders/demoCatalog.js"
import { Orders } from "../src/orders/service.js"
import { openLake } from "../src/promises.js"

describe("the orders service", () => {
  const listener = NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })
  const runtime = ManagedRuntime.make(Layer.provideMerge(Orders, Layer.merge(listener, DemoCatalog)))
  let url
  let tokens
  beforeAll(async () => {
    url = await runtime.runPromise(HttpServer.addressFormattedWith(Effect.succeed))
    tokens = await runtime.runPromise(Tokens)
  })
  afterAll(() => runtime.dispose())

  const call = (token, path, body) =>
    fetch(`${url}/${path}`, {
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      ...(body && { method: "POST", body: JSON.stringify(body) })
    })
  const json = async (...request) => (await call(...request)).json()
  const status = async (...request) => (await call(...request)).status

  const big = { id: "9007199254740993", tenant: "acme", region: "o'hare", total: "0.1" }
  const many = Array.from({ length: 5000 }, (_, id) => ({
    id: String(id),
    tenant: "globex",
    region: "eu",
    total: "1.01"
  }))

  it("ingests and queries for two tenants of one table at once", async () => {
    const { acme, globex } = tokens
    const ingested = [json(acme, "orders", [big]), json(globex, "orders", many), json(acme, "orders", [big])]
    expect(await Promise.all(ingested)).toEqual([{ inserted: 1 }, { inserted: 5000 }, { inserted: 1 }])

    const revenues = [json(acme, "revenue"), json(globex, "revenue"), json(globex, "revenue?region=o'hare")]
    expect(await Promise.all(revenues)).toEqual([
      [{ region: "o'hare", revenue: "0.20" }],
      [{ region: "eu", revenue: "5050.00" }],
      []
    ])
  })

  it("streams each tenant its own orders", async () => {
    const download = async (tenant) => {
      const text = await (await call(tokens[tenant], "orders")).text()
      return JSON.parse(`[${text.trimEnd().replaceAll("\n", ",")}]`)
    }
    expect(await Promise.all([download("acme"), download("globex")])).toEqual([[big, big], many])
  })

  it("refuses an order for another tenant, and a forged token", async () => {
    expect(await status(tokens.globex, "orders", [many[0], big])).toBe(403)
    for (const [path, body] of [["revenue"], ["orders"], ["orders", [big]]]) {
      expect(await Promise.all(["forged", undefined].map((token) => status(token, path, body)))).toEqual([401, 401])
    }
  })

  it("stores nothing of a request with a bad order, and says which", async () => {
    const refusal = await call(tokens.acme, "orders", [big, { ...big, total: "1.001" }])
    expect([refusal.status, (await refusal.json()).message]).toEqual([
      422,
      expect.stringContaining("Row 2 does not fit at total")
    ])
    expect(await status(tokens.acme, "orders", [big, { ...big, id: String(2n ** 63n) }])).toBe(422)
    expect(await json(tokens.acme, "revenue")).toEqual([{ region: "o'hare", revenue: "0.20" }])
  })
})

describe("promise code", () => {
  const lake = openLake(Layer.provideMerge(DuckDbEngine.layer(), DemoCatalog))
  afterAll(() => lake.close())

  it("runs, iterates, fails and cancels as its caller", async () => {
    const tokens = await lake.run(SessionContext.make(), Tokens)
    const [acme, globex] = [tokens.acme, tokens.globex].map((token) =>
      SessionContext.make({ credentials: { [Protocol.tokenTypes.accessToken]: token } })
    )
    await lake.run(
      acme,
      Write.append(
        "sales.orders",
        [1n, 2n].map((id) => ({ id, tenant: "acme", region: "eu", total: 1 }))
      )
    )

    const ids = Query.stream((row) => row.id, sql`SELECT id FROM sales.orders ORDER BY id`)
    const collect = async (caller) => {
      const seen = []
      for await (const id of lake.iterate(caller, ids)) seen.push(id)
      return seen
    }
    expect(await collect(acme)).toEqual([1n, 2n])
    expect(await collect(globex)).toEqual([])
    await expect(collect(SessionContext.make())).rejects.toMatchObject({ _tag: "Unauthenticated" })
    await expect(lake.run(globex, Query.execute(sql`DROP TABLE sales.orders`))).rejects.toMatchObject({
      _tag: "Forbidden"
    })

    const controller = new AbortController()
    const abortSoon = Effect.sync(() => setImmediate(() => controller.abort()))
    const endless = Effect.zipRight(abortSoon, Query.execute(sql`SELECT sum(range) FROM range(1000000000000000)`))
    await expect(lake.run(acme, endless, controller)).rejects.toMatchObject({ name: "AbortError" })
  })
})

describe("telemetry", () => {
  const steps = ["resolve", "load", "plan", "fetch", "execute", "commit-attempt"]

  const count = (step, outcome) =>
    Metric.value(Telemetry.stepDuration.pipe(Metric.tagged("step", step), Metric.tagged("outcome", outcome))).pipe(
      Effect.map((state) => state.count)
    )

  it.live("has a span and a duration for each step, and for each attempt to commit", () =>
    Effect.gen(function* () {
      yield* Query.execute(sql`CREATE SCHEMA sales; CREATE TABLE sales.orders (id INTEGER, note VARCHAR)`)

      const spans = []
      const native = yield* Effect.tracer
      const tracer = Tracer.make({
        context: (run, fiber) => native.context(run, fiber),
        span: (...parts) => spans[spans.push(native.span(...parts)) - 1]
      })
      yield* Faults.conflict()
      yield* Query.execute(sql`INSERT INTO sales.orders VALUES (1, ${"marker-value"})`).pipe(
        Effect.zipRight(Query.rows((row) => row, sql`SELECT id FROM sales.orders WHERE note = ${"marker-value"}`)),
        Effect.withSpan("request"),
        Effect.withTracer(tracer)
      )

      const named = (step) => spans.filter((span) => span.name === `iceberg.${step}`)
      expect(steps.filter((step) => named(step).length === 0)).toEqual([])
      expect(
        named("commit-attempt").map((span) => [span.attributes.get("iceberg.commit.attempt"), span.status.exit._tag])
      ).toEqual([
        [1, "Failure"],
        [2, "Success"]
      ])

      const rootOf = (span) => Option.match(span.parent, { onNone: () => span.name, onSome: rootOf })
      for (const span of spans) {
        expect([rootOf(span), span.status._tag]).toEqual(["request", "Ended"])
        expect(Object.fromEntries(span.attributes)).toMatchObject({ "session.identity": "alice", "session.id": "r1" })
        expect([...span.attributes.values()].join()).not.toContain("marker")
      }

      for (const step of steps) expect(yield* count(step, "success")).toBeGreaterThan(0)
      expect(yield* count("commit-attempt", "failure")).toBe(1)
      expect((yield* Metric.value(Telemetry.fetchedBytes)).count).toBeGreaterThan(0)
    }).pipe(
      // The label keeps these metrics apart from those of the other tests.
      Effect.tagMetrics("test", "telemetry"),
      Session.withSession(
        SessionContext.make({ identity: "alice", sessionId: "r1", credentials: { token: "marker" } })
      ),
      Effect.provide(Lakehouse.layer)
    )
  )
})
