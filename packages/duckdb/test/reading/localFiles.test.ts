/** What the engine does with footers, and with its own copies of files. */
import { Query, Read, sql, Telemetry, Write } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Faults, Recorder } from "@effect-iceberg/testing"
import { Deferred, Effect, Metric, Stream } from "effect"
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, it } from "vitest"
import { thresholds } from "../../src/internal/limits.js"
import * as Footer from "../../src/internal/parquet/footer.js"
import { cells, failure, lakeWith, load, modes, run } from "../harness.js"
import { commit, parquet, withFooter } from "./files.js"

// DuckDB would take this folder's name for the value of a column.
const temporaryDirectory = mkdtempSync(join(tmpdir(), "k=copies-"))
afterAll(() => rmSync(temporaryDirectory, { recursive: true, force: true }))

const inLake = lakeWith({ temporaryDirectory, cacheBytes: 1_000_000, [thresholds]: { requestBytes: 10_000 } })

const copies = () =>
  readdirSync(temporaryDirectory).flatMap((engine) =>
    readdirSync(join(temporaryDirectory, engine))
      .filter((name) => name.startsWith("copy-"))
      .map((name) => join(temporaryDirectory, engine, name))
  )

const fetched = Effect.map(Metric.value(Telemetry.fetchedBytes), (state) => state.count)
const noise = (rows) => `SELECT range AS k, (hash(range) >> 1)::BIGINT AS noise FROM range(${rows})`

describe("statistics that the format leaves undefined", () => {
  const binary = (text) => ({ type: 8, value: Buffer.from(text) })
  const bounds = (statistics, fields) => {
    for (const id of [1, 2, 5, 6]) statistics.delete(id)
    for (const [id, text] of Object.entries(fields)) statistics.fields.push({ id: Number(id), ...binary(text) })
  }

  it.each([
    ["in the old fields, sorted as signed bytes", (_, statistics) => bounds(statistics, { 1: "Visby", 2: "Mölndal" })],
    [
      "with no column order",
      (root, statistics) => {
        root.delete(7)
        bounds(statistics, { 5: "Visby", 6: "Mölndal" })
      }
    ],
    ["with a minimum above the maximum", (_, statistics) => bounds(statistics, { 5: "A", 6: "Z" })]
  ])("%s decide nothing", (_, change) =>
    inLake(function* () {
      yield* run("CREATE TABLE t (town TEXT)")
      yield* commit(
        yield* parquet(
          "SELECT unnest(['Mora', 'Mölndal', 'Visby']) AS town",
          "FIELD_IDS {town: 1}",
          {},
          withFooter(change)
        )
      )
      expect(yield* cells("FROM t WHERE town = 'Mora'")).toEqual([["Mora"]])
    })()
  )
})

it(
  "a scan of many files fetches its next wave while this one is read, and no further",
  lakeWith({ [thresholds]: { waveFiles: 1 } })(function* () {
    yield* run("CREATE TABLE t PARTITIONED BY (k) AS SELECT range AS k FROM range(4)")
    const touched = new Set()
    const second = yield* Deferred.make()
    const note = ({ locations }, proceed) =>
      Effect.tap(proceed, () => (touched.add(locations[0]).size === 2 ? Deferred.succeed(second, 0) : Effect.void))
    yield* Faults.onFiles(note, { times: Infinity, operations: ["readTail"], location: ".parquet" })

    const batches = Query.batches(sql`FROM t`).pipe(
      Stream.tap(() => Effect.timeout(Deferred.await(second), "20 seconds")),
      Stream.map(({ values }) => [values[0][0], touched.size])
    )
    const seen = [...(yield* Stream.runCollect(batches))]
    expect(new Set(seen.map(([k]) => k))).toEqual(new Set([0n, 1n, 2n, 3n]))
    expect(seen[0][1]).toBe(2)
  })
)

it(
  "a file whose columns have the table's types in another order is read by their ids",
  inLake(function* () {
    yield* run("CREATE TABLE t (a INT, b INT)")
    yield* commit(yield* parquet("SELECT 2 AS a, 1 AS b", "FIELD_IDS {a: 2, b: 1}"))
    expect(yield* cells("FROM t")).toEqual([[1, 2]])
  })
)

describe("a copy", () => {
  it(
    "names no bloom filter, since it holds none",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      const file = yield* parquet(
        "SELECT (range % 3)::INT AS k FROM range(999)",
        "FIELD_IDS {k: 1}, WRITE_BLOOM_FILTER true"
      )
      const { footer } = yield* Footer.read((yield* load("t")).files, file)
      const copied = Footer.parse(Footer.endOfCopy(footer).subarray(0, -8), footer.start)
      expect([footer.hasIndexes, copied.hasIndexes, copied.rowCount]).toEqual([true, false, 999])
    })
  )

  it(
    "is put together from the parts that it was fetched in",
    inLake(function* () {
      yield* run(`CREATE TABLE t AS ${noise(50_000)}`)
      yield* Recorder.clear
      expect(yield* cells("SELECT bit_xor(noise * (k % 2)) FROM t")).toEqual(
        yield* cells(`SELECT bit_xor(noise * (k % 2)) FROM (${noise(50_000)})`)
      )
      const reads = (yield* Recorder.fileCalls).filter(({ operation }) => operation === "readRange")
      expect(reads.length).toBeGreaterThan(30)
    })
  )

  it(
    "that was removed from the disk is fetched again",
    inLake(function* () {
      yield* run(`CREATE TABLE t AS ${noise(20_000)}`)
      const before = yield* cells("SELECT bit_xor(noise) FROM t")
      expect(copies()).not.toEqual([])
      for (const path of copies()) rmSync(path)
      expect(yield* cells("SELECT bit_xor(noise) FROM t")).toEqual(before)
    })
  )

  it(
    "makes way for later ones, and is right when it is needed again",
    inLake(function* () {
      const answers = []
      for (const name of ["a", "b", "c"]) {
        answers.push(yield* cells(`CREATE TABLE ${name} AS ${noise(50_000)}; SELECT bit_xor(noise) FROM ${name}`))
      }
      const start = yield* fetched
      expect(yield* cells("SELECT bit_xor(noise) FROM c")).toEqual(answers[2])
      expect(yield* fetched).toBe(start)
      expect(yield* cells("SELECT bit_xor(noise) FROM a")).toEqual(answers[0])
      expect((yield* fetched) - start).toBeGreaterThan(300_000)
      expect(copies().length).toBeLessThanOrEqual(2)
    })
  )

  it(
    "goes when its file is deleted",
    inLake(function* () {
      yield* run(
        "CREATE TABLE t WITH ('write.parquet.compression-codec' = 'uncompressed') AS SELECT 'to be erased' AS s; FROM t"
      )
      const holders = () => copies().filter((path) => readFileSync(path).includes("to be erased"))
      expect(holders()).toHaveLength(1)
      yield* run(
        "DELETE FROM t; INSERT INTO t VALUES ('other'); EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 DAY RETAIN LAST 1"
      )
      expect(holders()).toEqual([])
    })
  )

  it(
    "goes when the table says that another process has erased something",
    inLake(function* () {
      yield* run(
        "CREATE TABLE t WITH ('write.parquet.compression-codec' = 'uncompressed') AS SELECT 'erased afar' AS s; FROM t"
      )
      const holders = () => copies().filter((path) => readFileSync(path).includes("erased afar"))
      expect(holders()).toHaveLength(1)
      yield* run("DELETE FROM t; ALTER TABLE t SET ('effect-iceberg.erased-at' = '1'); FROM t")
      expect(holders()).toEqual([])
    })
  )
})

describe.each([2, 3])("position deletes of version %i", (version) => {
  it(
    "hold in every row group that a filter leaves, and in none that it does not",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k BIGINT) ${modes(version, "merge-on-read")}`)
      yield* commit(yield* parquet("SELECT range AS k FROM range(10240)", "FIELD_IDS {k: 1}, ROW_GROUP_SIZE 2048"))
      yield* run("DELETE FROM t WHERE k % 3 = 0 OR k % 32 = 31")
      for (const where of ["true", "k IN (2047, 2048, 2050)", "k BETWEEN 4090 AND 6150", "k = 3 OR k = 10238"]) {
        expect(yield* cells(`SELECT count(*), sum(k) FROM t WHERE ${where}`)).toEqual(
          yield* cells(
            `SELECT count(*), sum(k) FROM range(10240) AS r(k) WHERE (${where}) AND k % 3 <> 0 AND k % 32 <> 31`
          )
        )
      }
      expect(yield* cells("DELETE FROM t WHERE k < 2048; FROM t LIMIT 1")).toHaveLength(1)
    })
  )

  it(
    "stay with their own file, when one change makes several",
    inLake(function* () {
      yield* run(`CREATE TABLE t PARTITIONED BY (truncate(3, k)) ${modes(version, "merge-on-read")} AS FROM range(6) r(k);
        DELETE FROM t WHERE k IN (0, 4)`)
      expect(yield* cells("FROM t WHERE k < 3 ORDER BY k")).toEqual([[1n], [2n]])
      expect(yield* cells("FROM t WHERE k >= 3 ORDER BY k")).toEqual([[3n], [5n]])
    })
  )
})

describe("the byte budget", () => {
  const inTightLake = lakeWith({ fetchBytes: 10 })

  it(
    "holds on every way to rows",
    inTightLake(function* () {
      yield* run("CREATE TABLE t AS SELECT range AS k FROM range(3); INSERT INTO t VALUES (3), (4)")
      for (const statement of [
        "FROM t",
        "FROM t LIMIT 1",
        "UPDATE t SET k = 9 WHERE k = 1",
        "DELETE FROM t WHERE k = 1",
        "OPTIMIZE t"
      ]) {
        expect(yield* failure(statement)).toMatch(/^LimitExceeded.*fetch/)
      }
      const table = yield* load("t")
      expect(yield* Effect.flip(Stream.runDrain(Read.batches(table)))).toMatchObject({ limit: "fetch" })
      expect(yield* Effect.flip(Write.delete(table, { where: Expression.equal("k", 1) }))).toMatchObject({
        limit: "fetch"
      })
    })
  )

  it(
    "goes by footers where a manifest makes a file look small",
    inTightLake(function* () {
      yield* run("CREATE TABLE t (k BIGINT)")
      yield* commit(yield* parquet("SELECT 1::BIGINT AS k", "FIELD_IDS {k: 1}", { sizeInBytes: 1 }))
      expect(yield* failure("FROM t")).toMatch(/^LimitExceeded.*fetch/)
    })
  )
})
