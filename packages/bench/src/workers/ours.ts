/** effect-iceberg, with its default settings. */
import { type Batch, Query, Scan, Session, SessionCatalog, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Arrow, DuckDbEngine } from "@effect-iceberg/duckdb"
import { Expression } from "@effect-iceberg/format"
import { RestCatalog } from "@effect-iceberg/rest"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { Chunk, Duration, Effect, identity, Layer, ManagedRuntime, Stream } from "effect"
import { monitorEventLoopDelay } from "node:perf_hooks"
import type { Query as QueryRequest, Request } from "./protocol.js"
import { type Client, serve, tally } from "./serve.js"

const sessionOf = (credential: string | undefined): SessionContext.SessionContext =>
  SessionContext.make({
    identity: credential?.split(":")[0],
    credentials: credential === undefined ? {} : { credential },
    properties: { namespace: "bench" }
  })

const load = (table: string) =>
  Effect.flatMap(SessionCatalog.SessionCatalog, (catalog) => catalog.loadTable(`bench.${table}`))

/** What an application that had this text in its source would pass. */
const written = (pieces: ReadonlyArray<string>, values: ReadonlyArray<number | string> = []) =>
  sql(Object.assign([...pieces], { raw: pieces }), ...values)

const query = ({ isUnsafe, sql: text, template = { pieces: [text], values: [] } }: QueryRequest) => {
  const { pieces, values } = template
  const statement = isUnsafe ? sql.unsafe(pieces.join("?"), values) : written(pieces, values)
  return Effect.map(Query.execute(statement), ({ rows }) => rows.map(Object.values))
}

const crowd = Effect.fnUntraced(function* ({ credentials, inFlight, queries }: Extract<Request, { op: "crowd" }>) {
  const delay = monitorEventLoopDelay({ resolution: 1 })
  delay.enable()
  const results = yield* Effect.forEach(
    queries,
    (request, index) =>
      query(request).pipe(Session.withSession(sessionOf(credentials[index % credentials.length])), Effect.timed),
    { concurrency: inFlight }
  )
  delay.disable()

  const latencies = results.map(([time]) => Duration.toMillis(time)).sort((a, b) => a - b)
  return {
    rows: results.flatMap(([, rows]) => rows),
    counts: {
      p99Ms: latencies[Math.floor(latencies.length * 0.99)] ?? 0,
      loopDelayP99Ms: delay.percentile(99) / 1e6
    }
  }
})

const answer = Effect.fnUntraced(function* (request: Parameters<Client["answer"]>[0]) {
  switch (request.op) {
    case "query":
      return { rows: yield* query(request) }

    case "plan": {
      const { from, to } = request
      const filter = Expression.and(Expression.greaterThanOrEqual("id", from), Expression.lessThan("id", to))
      const { tasks } = yield* Scan.plan(yield* load(request.table), { filter })
      return { rows: tasks.map(({ file }) => [file.location]) }
    }

    case "tasks":
      return { rows: [[yield* Stream.runCount(Scan.tasks(yield* load(request.table)))]] }

    case "objects":
      return { rows: [tally(yield* Query.rows(identity<Batch.Row>, written([request.sql])))] }

    case "stream": {
      const tallies = yield* Query.stream(identity<Batch.Row>, written([request.sql])).pipe(
        Stream.mapChunks((rows) => Chunk.of(tally(Chunk.toReadonlyArray(rows)))),
        Stream.runFold({ count: 0, sum: 0 }, (total, [count, sum]) => ({
          count: total.count + count,
          sum: total.sum + sum
        }))
      )
      return { rows: [[tallies.count, tallies.sum]] }
    }

    case "arrow": {
      let [count, sum] = [0, 0]
      yield* Stream.runForEach(Arrow.recordBatches(written([request.sql])), (batch) =>
        Effect.sync(() => {
          const ids: BigInt64Array = batch.getChild("id")?.toArray()
          count += batch.numRows
          // The ids are small, so their low words are all of them, and no BigInt is made.
          const words = new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length)
          for (let at = 0; at < words.length; at += 2) sum += words[at]!
        })
      )
      return { rows: [[count, sum]] }
    }

    case "import":
      return { rows: [[(yield* Write.import(`bench.${request.table}`, request.path)).rowsInserted]] }

    case "append": {
      const ids = Array.from({ length: request.count }, (_, index) => request.firstId + index)
      const rows = ids.map((id) => ({ id, name: `name ${id}`, amount: id / 4 }))
      yield* Write.append(`bench.${request.table}`, rows)
      return { rows: [] }
    }

    case "crowd":
      return yield* crowd(request)
  }
})

await serve(async (source, repeats) => {
  const catalog = "uri" in source ? RestCatalog.layer(source) : SqlCatalog.layer({ warehouse: source.warehouse })
  const runtime = ManagedRuntime.make(
    Layer.provideMerge(DuckDbEngine.layer(repeats ? { resultCacheBytes: 0 } : {}), catalog)
  )
  await runtime.runtime()
  const credential = "uri" in source ? source.credential : undefined
  return {
    answer: (request) => runtime.runPromise(Session.withSession(answer(request), sessionOf(credential))),
    close: () => runtime.dispose()
  }
})
