/** A service that writes a few rows at a time, with default settings. Each line of input is a job. */
import { Appender, Query, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { Array, Duration, Effect, Layer, ManagedRuntime } from "effect"
import { createInterface } from "node:readline"

export type Lake = { readonly warehouse: string } | { readonly uri: string; readonly credential: string }

export type Job =
  | { readonly op: "sql"; readonly text: string }
  | { readonly op: "sum"; readonly table: string; readonly from: number }
  | {
      readonly op: "append" | "batch" | "upsert"
      readonly table: string
      readonly callers: number
      readonly identities: number
      readonly callsEach: number
      readonly rowsPerCall: number
      readonly firstId: number
    }

export interface Done {
  readonly ms: number
  readonly rows: ReadonlyArray<ReadonlyArray<number>>
  readonly failures: ReadonlyArray<string>
  readonly slowestMs: number
}

const lake: Lake = JSON.parse(process.argv[2] ?? "")
const catalog = "uri" in lake ? RestCatalog.layer(lake) : SqlCatalog.layer(lake)
const runtime = ManagedRuntime.make(Layer.provideMerge(DuckDbEngine.layer(), catalog))

/** Each request has a context of its own, as it would in a service. */
const as = (identity: number) =>
  Session.withSession(
    SessionContext.make({
      identity: `user${identity}`,
      credentials: "uri" in lake ? { credential: lake.credential } : {},
      properties: { namespace: "bench" }
    })
  )

const write = Effect.fnUntraced(function* (job: Extract<Job, { readonly callers: number }>) {
  const { callers, callsEach, firstId, identities, op, rowsPerCall, table } = job
  const appender = yield* Appender.make(table)
  const failures: Array<string> = []
  let slowestMs = 0

  const call = (caller: number, round: number) => {
    const start = firstId + (round * callers + caller) * rowsPerCall
    const rows = Array.makeBy(rowsPerCall, (index) => ({ id: start + index, name: `name ${start + index}` }))
    const written =
      op === "batch" ? appender.append(rows) : op === "append" ? Write.append(table, rows) : Write.upsert(table, rows)
    return written.pipe(
      as(caller % identities),
      Effect.catchAll((error) => Effect.succeed(failures.push(`${error._tag}: ${error.message}`))),
      Effect.timed,
      Effect.map(([took]) => (slowestMs = Math.max(slowestMs, Duration.toMillis(took))))
    )
  }
  yield* Effect.forEach(
    Array.range(0, callers - 1),
    (caller) => Effect.forEach(Array.range(0, callsEach - 1), (round) => Effect.suspend(() => call(caller, round))),
    { concurrency: "unbounded" }
  )
  return { rows: [], failures, slowestMs }
}, Effect.scoped)

const query = (job: Exclude<Job, { readonly callers: number }>) =>
  Query.execute(
    job.op === "sql"
      ? sql.unsafe(job.text)
      : sql`SELECT count(*), sum(id) FROM ${sql.identifier(job.table)} WHERE id >= ${job.from}`
  ).pipe(
    as(0),
    Effect.map(({ rows }) => ({ rows: rows.map((row) => Object.values(row).map(Number)), failures: [], slowestMs: 0 }))
  )

for await (const line of createInterface({ input: process.stdin })) {
  const job: Job = JSON.parse(line)
  const start = performance.now()
  const result = await ("callers" in job ? runtime.runPromise(write(job)) : runtime.runPromise(query(job)))
  console.log(JSON.stringify({ ...result, ms: performance.now() - start } satisfies Done))
}
await runtime.dispose()
