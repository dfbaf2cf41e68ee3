/** What a row filter costs beside the same filter in the query, and what filtered files cost an untrusted engine. */
import { Policy, Query, Scan, Session, SessionCatalog, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { Expression } from "@effect-iceberg/format"
import * as Cli from "@effect-iceberg/interop/Cli"
import * as Process from "@effect-iceberg/interop/Process"
import { RestCatalog } from "@effect-iceberg/rest"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import * as Recorder from "@effect-iceberg/testing/Recorder"
import { Duration, Effect, Either, Layer } from "effect"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import { effort } from "../effort.js"
import type { Finding } from "../Finding.js"
import * as Race from "../Race.js"

const rows = effort(10_000_000, 1_000_000)
const tenant = "t3"
const byHand = "the filter in the query"

const owner = Session.withSession(SessionContext.make({ identity: "owner" }))
const member = Session.withSession(SessionContext.make({ identity: "member" }))
const policy = Policy.layer(({ identity }) =>
  identity === "member" ? { where: Expression.equal("tenant", tenant) } : undefined
)

/** Each takes the condition that a query without a policy needs, and a number that makes its values new. */
const queries = {
  "An aggregate over a tenant's rows": (own: ReturnType<typeof sql>, index: number) =>
    sql`SELECT kind, count(*), sum(amount), max(name) FROM bench.events WHERE ${own} AND id >= ${index} GROUP BY kind ORDER BY kind`,
  "A look-up": (own: ReturnType<typeof sql>, index: number) =>
    sql`SELECT id, name FROM bench.events WHERE ${own} AND id = ${((index * 7919) % (rows / 10)) * 10 + 3}`
}

type Text = (typeof queries)[keyof typeof queries]

const timed = <A, E, R>(work: Effect.Effect<A, E, R>) =>
  Effect.map(Effect.timed(work), ([time, value]) => ({ ms: Duration.toMillis(time), value }))

const bothWays = (text: Text, index: number) =>
  [
    member(Query.rows(Object.values, text(sql`true`, index))),
    owner(Query.rows(Object.values, text(sql`tenant = ${tenant}`, index)))
  ] as const

const race = Effect.fnUntraced(function* (measure: string, text: Text) {
  const runs = effort(120, 30)
  const times: [Array<number>, Array<number>] = [[], []]
  for (let index = 0; index < runs; index++) {
    const [restricted, filtered] = bothWays(text, index)
    const [ours, theirs] = [yield* timed(restricted), yield* timed(filtered)]
    yield* Answers.agree(theirs.value, ours.value)
    if (3 * index < runs) continue
    times[0].push(ours.ms)
    times[1].push(theirs.ms)
  }
  const against = { name: byHand, value: Either.right(Race.median(times[1])) }
  return {
    measure: `${measure} under a policy, warm`,
    unit: "ms",
    ours: Race.median(times[0]),
    against
  } satisfies Finding
})

const filesOf = Effect.fnUntraced(function* <E, R>(query: Effect.Effect<unknown, E, R>) {
  yield* Effect.zipRight(Recorder.clear, query)
  const locations = (yield* Recorder.fileCalls).flatMap((call) => call.locations)
  return [...new Set(locations)].filter((name) => name.endsWith(".parquet")).sort()
})

const filesRead = Effect.gen(function* () {
  const [restricted, filtered] = bothWays(queries["An aggregate over a tenant's rows"], 0)
  const [ours, theirs] = [yield* filesOf(restricted), yield* filesOf(filtered)]
  yield* Answers.agree([theirs], [ours])
  return {
    measure: "Data files read",
    unit: "",
    ours: ours.length,
    against: { name: byHand, value: Either.right(theirs.length) }
  } satisfies Finding
})

const plans = Effect.fnUntraced(function* (warehouse: string) {
  const role = join(yield* Process.tempFolder, "role.json")
  const grant = { namespace: ["bench"], table: "events", scopes: ["table:read", "table:data"] }
  const grants = [
    { scopes: ["catalog:read"] },
    { ...grant, where: `tenant = '${tenant}'`, masks: { name: "mask-alphanum" } }
  ]
  writeFileSync(role, JSON.stringify({ grants }))
  yield* Cli.run(["role", "set", "member", "--file", role, "--warehouse", warehouse])
  const credential = (yield* Cli.run(["client", "add", "member", "--role", "member", "--warehouse", warehouse])).trim()
  const { url } = yield* Cli.serve(["--warehouse", warehouse])

  const plan = Effect.flatMap(SessionCatalog.SessionCatalog, (catalog) =>
    Effect.flatMap(catalog.loadTable("bench.events"), (table) => timed(Scan.plan(table)))
  )
  const [first, ...repeats] = yield* Effect.replicateEffect(plan, 11).pipe(
    Session.withSession(SessionContext.make({ identity: "member", credentials: { credential } })),
    Effect.provide(RestCatalog.layer({ uri: url, credential }))
  )
  yield* Answers.agree([[rows / 10]], [[Race.sum(first?.value.tasks.map(({ file }) => file.recordCount) ?? [])]])
  const of = `an untrusted engine, of a tenth of ${rows.toLocaleString("en")} rows`
  return [
    { measure: `A first plan for ${of}`, unit: "ms", ours: first?.ms ?? NaN },
    { measure: "The same plan again", unit: "ms", ours: Race.median(repeats.map(({ ms }) => ms)) }
  ] satisfies Array<Finding>
})

export const policies: Case = Effect.gen(function* () {
  const warehouse = yield* Process.tempFolder
  const catalog = Layer.provide(SqlCatalog.layer({ warehouse }), policy)
  const engine = DuckDbEngine.layer({ resultCacheBytes: 0 })

  const times = yield* Effect.gen(function* () {
    yield* owner(
      Query.execute(sql`CREATE SCHEMA bench;
        CREATE TABLE bench.events (id BIGINT, tenant TEXT, kind INT, amount DOUBLE, name TEXT) PARTITIONED BY (tenant);
        INSERT INTO bench.events SELECT range, 't' || range % 10, range % 16, range / 4, 'name ' || range FROM range(${rows})`)
    )
    return yield* Effect.forEach(Object.entries(queries), ([measure, text]) => race(measure, text))
  }).pipe(Effect.provide(Layer.provideMerge(engine, catalog)))
  const files = yield* Effect.provide(filesRead, Layer.provideMerge(engine, Recorder.around(catalog)))
  return [...times, files, ...(yield* plans(warehouse))]
})
