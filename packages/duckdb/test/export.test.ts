import { Export, Policy, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Arrow } from "@effect-iceberg/duckdb"
import { Expression } from "@effect-iceberg/format"
import { Table, tableFromIPC } from "apache-arrow"
import { Effect, Stream } from "effect"
import { tmpdir } from "node:os"
import * as Embedded from "../src/internal/driver/Embedded.js"
import { expect, it } from "vitest"
import { cells, inLake, lakeWith, run } from "./harness.js"

const bytesOf = (stream) => Effect.map(Stream.runCollect(stream), (pieces) => Buffer.concat([...pieces]))
const textOf = (stream) => Effect.map(bytesOf(stream), String)
const plain = (table) =>
  JSON.parse(JSON.stringify(table.toArray(), (_, value) => (typeof value === "bigint" ? Number(value) : value)))

const nested = sql`SELECT range AS k, CASE WHEN k % 3 > 0 THEN repeat('é', k % 40) END AS s, nullif(k % 2 = 0, k % 5 = 0) AS b,
  CASE WHEN k % 4 > 0 THEN [{'n': k, 't': [s, 'x']}, NULL][2 - k % 2:] END AS l, MAP {'k': k} AS m
  FROM range(5000) WHERE k % 7 > 0 ORDER BY k % 3 = 0 AND k > 2400, k`

it.each(["instance", "process"])("Arrow holds the rows of a query that ran in a separate %s", (isolation) =>
  (isolation === "instance" ? inLake : inIsolatedLake)(function* () {
    const { rows } = yield* run(nested)
    const expected = plain({ toArray: () => rows.map((row) => ({ ...row, m: Object.fromEntries(row.m) })) })
    expect(plain(tableFromIPC(yield* bytesOf(Export.arrow(nested))))).toEqual(expected)
    expect(plain(new Table([...(yield* Stream.runCollect(Arrow.recordBatches(nested)))]))).toEqual(expected)
  })()
)

const inIsolatedLake = lakeWith({ isolation: "process" })

it(
  "an empty result keeps its columns, and a sum stays exact",
  inLake(function* () {
    const none = sql`SELECT 1 AS a, 'x' AS b WHERE false`
    const described = (schema) => schema.fields.map(({ name, type }) => `${name} ${type}`)
    expect(described(tableFromIPC(yield* bytesOf(Export.arrow(none))).schema)).toEqual(["a Int32", "b Utf8"])
    const batches = [...(yield* Stream.runCollect(Arrow.recordBatches(none)))]
    expect(batches.map(({ numRows, schema }) => [numRows, described(schema)])).toEqual([[0, ["a Int32", "b Utf8"]]])
    expect([yield* textOf(Export.csv(none)), yield* textOf(Export.ndjson(none))]).toEqual(["a,b\n", ""])
    yield* Write.import("t", Export.parquet(none), { format: "parquet" })
    expect((yield* cells("DESCRIBE t")).map(([name]) => name)).toEqual(["a", "b"])

    yield* Write.import("sums", Export.parquet(sql`SELECT sum(${2n ** 62n + 1n}) AS s FROM range(3)`), {
      format: "parquet"
    })
    expect(yield* cells("FROM sums")).toEqual([[String(3n * (2n ** 62n + 1n))]])
  })
)

const inRestrictedLake = lakeWith(
  { spillBytes: 2 ** 20 },
  Policy.layer(({ identity }) =>
    Effect.succeed(
      identity === "bob" ? { where: Expression.equal("k", 1), masks: { s: "replace-with-null" } } : undefined
    )
  )
)

it(
  "every format shows only what its caller may see, and changes nothing",
  inRestrictedLake(function* (namespace) {
    yield* run("CREATE TABLE t AS FROM (VALUES (1, 'secret'), (2, 'secret')) AS v(k, s)")
    const asBob = Session.withSessionStream(SessionContext.make({ identity: "bob", properties: { namespace } }))
    const query = sql`FROM t`
    expect(yield* textOf(asBob(Export.csv(query)))).toBe("k,s\n1,\n")
    expect(yield* textOf(asBob(Export.ndjson(query)))).toBe('{"k":1,"s":null}\n')
    expect(plain(tableFromIPC(yield* bytesOf(asBob(Export.arrow(query)))))).toEqual([{ k: 1, s: null }])
    yield* Write.import("seen", asBob(Export.parquet(query)), { format: "parquet" })
    expect(yield* cells("FROM seen")).toEqual([[1, null]])

    for (const format of [Export.csv, Export.ndjson, Export.arrow, Export.parquet]) {
      for (const statement of [sql`DELETE FROM t`, sql`SELECT 1) TO 'x' --`]) {
        expect((yield* Effect.flip(bytesOf(format(statement))))._tag).toBe("InvalidStatement")
      }
    }
  })
)

it(
  "a Parquet file stops at the limit on disk",
  inRestrictedLake(function* () {
    const endless = Export.parquet(sql`SELECT hash(range) FROM range(1e12::BIGINT)`)
    expect(yield* Effect.flip(Stream.runDrain(endless))).toMatchObject({ _tag: "LimitExceeded", limit: "disk" })
  })
)

// The deadlock itself takes a loaded machine and dozens of tries.
it("no thread writes in the background, where it could deadlock with a write that is given up", async () => {
  const settings = { files: tmpdir(), spill: tmpdir(), threads: 2, memoryBytes: 2 ** 26, spillBytes: 0 }
  const database = await Embedded.open(settings)
  const driver = await database.connect("")
  expect(await driver.ask("SELECT current_setting('async_threads')::TEXT")).toBe("0")
  await driver.close()
  await database.close()
})
