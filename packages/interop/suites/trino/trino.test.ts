import { Export, Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { EngineSuite } from "@effect-iceberg/testing"
import { TrinoEngine } from "@effect-iceberg/trino"
import { expect, layer } from "@effect/vitest"
import { BigDecimal, Chunk, Context, DateTime, Effect, Fiber, Layer, Schedule, Stream } from "effect"
import * as S3Lake from "../../src/S3Lake.js"
import { shared } from "../../src/Shared.js"
import * as Trino from "../../src/Trino.js"

class Cluster extends Context.Tag("Cluster")<Cluster, { url; engine }>() {}

const start = Effect.gen(function* () {
  const lake = yield* S3Lake.S3Lake
  const credential = yield* lake.addClient("trino", { impersonator: true })
  yield* lake.addUser("trino", "alice", "sales")
  yield* lake.addUser("trino", "bob", "hr")
  yield* lake.addUser("trino", "suite", undefined)
  yield* S3Lake.asOwner(Query.execute(sql`CREATE TABLE sales.t AS SELECT 1 AS n; CREATE TABLE hr.t AS SELECT 2 AS n`))
  const url = yield* Trino.start({ catalogUri: lake.uri, credential, s3Endpoint: lake.s3Endpoint })
  return { url, engine: yield* Layer.build(TrinoEngine.layer({ url })) }
}).pipe(Layer.scoped(Cluster), Layer.provideMerge(S3Lake.layer))

const services = shared(Layer.build(start))
const cluster = Layer.effectContext(services)

EngineSuite.run("Trino", Layer.effectContext(Effect.map(services, (built) => Context.get(built, Cluster).engine)), {
  without: ["transactions", "mergeCounts", "mergeBySource", "snapshotIds"]
})

/** The one change that moves a program from the embedded engine to the cluster. */
const onTrino = (options) => (program) =>
  Effect.flatMap(Cluster, ({ engine }) =>
    program.pipe(Effect.provide(engine), Session.withSession(SessionContext.make(options)))
  )
const asAlice = onTrino({ identity: "alice" })
const asBob = onTrino({ identity: "bob" })
const embedded = S3Lake.asOwner

const rows = (statement) => Query.rows((row) => row, statement)
const tagOf = (effect) => Effect.map(Effect.flip(effect), (error) => error._tag)

const instant = DateTime.unsafeMake("2024-01-31T12:00:00.123Z")
const hostile = `'); DROP TABLE sales.t; -- ? \\ "größe" 😀\n/*`

const insert = (table, id) => sql`
  INSERT INTO ${sql.identifier("sales", table)} VALUES (
    ${id}, ${hostile}, ${BigDecimal.unsafeFromString("-12345678901234567890.0123456789")}, ${0.1}, ${true},
    ${new Uint8Array([0, 255])}, DATE '1969-12-31', TIME '23:59:59.999999', TIMESTAMP '1969-12-31 23:59:59.999999',
    ${instant}, CAST('f79c3e09-677c-4bbd-a479-3f349cb785e7' AS UUID), ${[9007199254740993n, null]},
    MAP(${["a"]}, ARRAY[1]), ROW(1, 'x')
  )`

const inserted = (id) => ({
  id,
  text: hostile,
  amount: "-12345678901234567890.0123456789",
  ratio: 0.1,
  flag: true,
  bytes: new Uint8Array([0, 255]),
  on_date: "1969-12-31",
  at_time: "23:59:59.999999",
  stamp: "1969-12-31T23:59:59.999999",
  instant: "2024-01-31T12:00:00.123000Z",
  token: "f79c3e09-677c-4bbd-a479-3f349cb785e7",
  items: [9007199254740993n, null],
  counts: new Map([["a", 1]]),
  point: { x: 1, y: "x" }
})

const stateOf = (marker) =>
  rows(sql`SELECT state, error_code FROM system.runtime.queries WHERE query LIKE ${`/* ${marker} */%`}`).pipe(asAlice)

const awaitState = (marker, state) =>
  Effect.repeat(stateOf(marker), { until: ([query]) => query?.state === state, schedule: Schedule.spaced(200) }).pipe(
    Effect.timeout("60 seconds"),
    Effect.zipRight(stateOf(marker))
  )

const endless = "FROM TABLE(sequence(start => 1, stop => 1000000000000))"

layer(cluster, { excludeTestServices: true, timeout: "15 minutes" })("Trino with our server and MinIO", (it) => {
  it.effect("reads what the embedded engine wrote, and the other way round, with every type exact", () =>
    Effect.gen(function* () {
      const common = `id BIGINT NOT NULL, text VARCHAR, amount DECIMAL(38, 10), ratio DOUBLE, flag BOOLEAN,
        bytes VARBINARY, on_date DATE`
      const byTrino = `CREATE TABLE sales.by_trino (${common}, at_time TIME(6), stamp TIMESTAMP(6),
        instant TIMESTAMP(6) WITH TIME ZONE, token UUID, items ARRAY(BIGINT), counts MAP(VARCHAR, INTEGER),
        point ROW(x INTEGER, y VARCHAR)) WITH (partitioning = ARRAY['day(instant)'])`
      const byUs = `CREATE TABLE sales.by_us (${common}, at_time TIME, stamp TIMESTAMP, instant TIMESTAMPTZ, token UUID,
        items BIGINT[], counts MAP(VARCHAR, INTEGER), point STRUCT(x INTEGER, y VARCHAR)) PARTITIONED BY (bucket(4, id))`
      yield* asAlice(Query.execute(sql.unsafe(byTrino)))
      yield* embedded(Query.execute(sql.unsafe(byUs)))

      const [low, high] = [-(2n ** 63n), 2n ** 53n + 1n]
      for (const table of ["by_trino", "by_us"]) {
        const { write } = yield* asAlice(Query.execute(insert(table, low)))
        expect(write).toEqual({ snapshotId: undefined, rowsInserted: 1, rowsUpdated: 0, rowsDeleted: 0 })
        yield* embedded(Query.execute(insert(table, high)))

        const program = rows(sql`
          SELECT * FROM ${sql.identifier("sales", table)} WHERE id IN ${[low, high]} AND text = ${hostile}
          ORDER BY id LIMIT ${5}`)
        expect(yield* asAlice(program)).toEqual([inserted(low), inserted(high)])
        expect(yield* embedded(program)).toEqual([inserted(low), inserted(high)])
      }
    })
  )

  it.effect("sees the other engine's updates and deletes", () =>
    Effect.gen(function* () {
      yield* embedded(
        Query.execute(sql`
          CREATE TABLE sales.stock (id INTEGER, units INTEGER) WITH ('format-version' = 2, 'write.delete.mode' = 'merge-on-read');
          INSERT INTO sales.stock VALUES (1, 10), (2, 20), (3, 30), (4, 40);
          DELETE FROM sales.stock WHERE id = 1`)
      )
      const update = yield* asAlice(Query.execute(sql`USE sales; UPDATE stock SET units = ${0} WHERE id < ${3}`))
      const removal = yield* asAlice(Query.execute(sql`DELETE FROM sales.stock WHERE id = 3`))
      expect([update.write.rowsUpdated, removal.write.rowsDeleted]).toEqual([1, 1])

      const program = rows(sql`SELECT * FROM sales.stock ORDER BY id`)
      const expected = [
        { id: 2, units: 0 },
        { id: 4, units: 40 }
      ]
      expect([yield* asAlice(program), yield* embedded(program)]).toEqual([expected, expected])
    })
  )

  it.effect("serves two users at once, and our catalog refuses each the other's table", () =>
    Effect.gen(function* () {
      const read = (namespace) =>
        rows(sql`SELECT current_user AS who, n FROM ${sql.identifier(namespace, "t")}`).pipe(
          Effect.catchTag("Forbidden", () => Effect.succeed("forbidden"))
        )
      const round = [asAlice(read("sales")), asBob(read("sales")), asAlice(read("hr")), asBob(read("hr"))]
      const expected = [[{ who: "alice", n: 1 }], "forbidden", "forbidden", [{ who: "bob", n: 2 }]]
      expect(yield* Effect.all([...round, ...round], { concurrency: "unbounded" })).toEqual([...expected, ...expected])

      expect(yield* tagOf(asBob(Query.execute(sql`INSERT INTO sales.t VALUES (3)`)))).toBe("Forbidden")
      expect(yield* tagOf(onTrino({ identity: "mallory" })(read("sales")))).toBe("Unauthenticated")
    })
  )

  it.effect("authorizes by the session's own credentials, and lends them to no other session of that identity", () =>
    Effect.gen(function* () {
      const lake = yield* S3Lake.S3Lake
      const credential = yield* lake.addClient("carol", { namespace: "sales" })
      const asCarol = (credentials) => onTrino({ identity: "carol", credentials })(rows(sql`SELECT n FROM sales.t`))
      expect(yield* asCarol({ credential })).toEqual([{ n: 1 }])
      for (const credentials of [{ token: "marker-secret" }, { credential: "carol:marker-secret" }, {}]) {
        const error = yield* Effect.flip(asCarol(credentials))
        expect(error._tag).toBe("Unauthenticated")
        expect(JSON.stringify(error)).not.toContain("marker-secret")
      }
    })
  )

  it.effect("follows the session's namespace and time zone, and gives instants in UTC", () =>
    Effect.gen(function* () {
      const statement = sql`
        SELECT n, current_timezone() AS zone, with_timezone(TIMESTAMP '2024-07-01 12:00:00.123456789', current_timezone()) AS at,
          nan() AS n, ${-0} AS zero, ${2n ** 70n} AS huge, ${-Infinity} AS low FROM t`
      const properties = { namespace: "sales", timezone: "America/New_York" }
      expect(yield* onTrino({ identity: "alice", properties })(rows(statement))).toEqual([
        {
          n: 1,
          zone: "America/New_York",
          at: "2024-07-01T16:00:00.123456789Z",
          n_1: NaN,
          zero: -0,
          huge: String(2n ** 70n),
          low: -Infinity
        }
      ])
    })
  )

  it.effect("fails as the embedded engine does", () =>
    Effect.gen(function* () {
      for (const [text, tag] of [
        ["SELEC 1", "InvalidStatement"],
        ["SELECT nothing FROM sales.t", "InvalidStatement"],
        ["SELECT * FROM sales.missing", "NoSuchTable"],
        ["SELECT * FROM missing.sales.t", "NoSuchCatalog"],
        ["CREATE TABLE sales.t (n INTEGER)", "AlreadyExists"],
        ["DROP SCHEMA sales", "NotEmpty"],
        ["SELECT CAST('x' || CAST(n AS VARCHAR) AS INTEGER) FROM sales.t", "ExecutionFailure"]
      ]) {
        const failing = tagOf(Query.execute(sql.unsafe(text)))
        expect([text, yield* asAlice(failing), yield* embedded(failing)]).toEqual([text, tag, tag])
      }
      const slow = `SET SESSION query_max_run_time = '1s'; SET SESSION query_priority = 2; SELECT sum(sequential_number % 2) ${endless}`
      expect(yield* asAlice(Effect.flip(Query.execute(sql.unsafe(slow))))).toMatchObject({ limit: "time" })
    })
  )

  it.effect("writes nothing in a read-only query", () =>
    Effect.gen(function* () {
      for (const text of [
        "DELETE FROM sales.t",
        "EXPLAIN ANALYZE DELETE FROM sales.t",
        "WITH x AS (SELECT 1) DELETE FROM sales.t",
        "(DELETE FROM sales.t)",
        "WITH FUNCTION f() RETURNS int RETURN 1 SELECT f(); DELETE FROM sales.t",
        "/* /* */ DELETE FROM sales.t -- */ SELECT 1"
      ]) {
        expect([text, yield* asAlice(tagOf(rows(sql.unsafe(text))))]).toEqual([text, "InvalidStatement"])
      }
      expect(yield* asAlice(rows(sql`SELECT * FROM sales.t`))).toEqual([{ n: 1 }])
    })
  )

  it.effect("exports CSV and NDJSON", () =>
    Effect.gen(function* () {
      const query = sql`SELECT DECIMAL '1.50' AS d, '' AS s, DATE '2026-01-31' AS t, ARRAY[1] AS l`
      const text = (bytes) => asAlice(Stream.mkString(Stream.decodeText(bytes)))
      expect(yield* text(Export.csv(query))).toBe('d,s,t,l\n1.50,"",2026-01-31,[1]\n')
      expect(yield* text(Export.ndjson(query))).toBe('{"d":"1.50","s":"","t":"2026-01-31","l":[1]}\n')
    })
  )

  it.effect("streams a result of many pages", () =>
    Effect.gen(function* () {
      const statement = sql`SELECT * FROM TABLE(sequence(start => 1, stop => ${500_000}))`
      const batches = Chunk.toArray(yield* asAlice(Stream.runCollect(Query.batches(statement))))
      expect(batches.length).toBeGreaterThan(1)
      expect(batches.flatMap(({ values }) => values[0]).reduce((sum, n) => sum + n)).toBe((500_000n * 500_001n) / 2n)
    })
  )

  it.effect("cancels the query on the cluster when its fiber is interrupted, or its stream ends early", () =>
    Effect.gen(function* () {
      const cancelled = [{ state: "FAILED", error_code: "USER_CANCELED" }]
      const busy = rows(sql.unsafe(`/* busy */ SELECT sum(sequential_number % 2) ${endless}`))
      const fiber = yield* Effect.fork(asAlice(busy))
      yield* awaitState("busy", "RUNNING")
      yield* Fiber.interrupt(fiber)
      expect(yield* awaitState("busy", "FAILED")).toEqual(cancelled)

      yield* asAlice(Stream.runHead(Query.batches(sql.unsafe(`/* long */ SELECT * ${endless}`))))
      expect(yield* awaitState("long", "FAILED")).toEqual(cancelled)
    })
  )
})
