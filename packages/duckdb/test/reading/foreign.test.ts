/** Tables whose files other writers made. */
import { Telemetry } from "@effect-iceberg/core"
import { Datum, Type } from "@effect-iceberg/format"
import { Effect, Metric } from "effect"
import { describe, expect, it } from "vitest"
import { cells, counts, failure, inLake, inSession, load, modes, run } from "../harness.js"
import { commit, equality, keys, parquet } from "./files.js"

const remaining = Effect.map(cells("SELECT k FROM t ORDER BY k"), (rows) => rows.flat())

describe("deletes", () => {
  it(
    "by equality remove the key and leave NULL, unless NULL is the key",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (2), (NULL)")
      yield* commit(yield* keys("1", equality))
      expect(yield* remaining).toEqual([2, null])
      yield* commit(yield* keys("NULL", equality))
      expect(yield* remaining).toEqual([2])
      expect(yield* cells("INSERT INTO t VALUES (1); SELECT count(*) FROM t")).toEqual([[2n]])
    })
  )

  it(
    "at the sequence number of the data spare a row by equality, and remove it by position",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      const data = yield* keys("1, 2, 3")
      const positions = yield* parquet(
        `SELECT '${data.location}' AS file_path, 1::BIGINT AS pos`,
        "FIELD_IDS {file_path: 2147483546, pos: 2147483545}",
        { content: "position-deletes", referencedDataFile: data.location }
      )
      yield* commit(data, yield* keys("1", equality), positions)
      expect(yield* remaining).toEqual([1, 3])
      expect(yield* cells("FROM t LIMIT 2")).toHaveLength(2)
    })
  )

  it(
    "by equality stay in their partition and before their sequence number, whatever else is read with them",
    inLake(function* () {
      yield* run(
        "CREATE TABLE t (k INT, p TEXT) PARTITIONED BY (p); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (1, 'b'), (2, 'b')"
      )
      yield* commit(yield* keys("1", { ...equality, partition: ["a"] }))
      yield* run("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
      yield* commit(yield* keys("2", { ...equality, partition: ["b"] }))
      yield* commit(yield* keys("7", { ...equality, partition: ["a"] }))
      yield* run("INSERT INTO t VALUES (2, 'b')")
      expect((yield* cells("SELECT p || k FROM t ORDER BY 1")).flat()).toEqual(["a1", "a2", "b1", "b2"])
    })
  )

  it(
    "by equality reach every partition from a spec that has none",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT, p TEXT); ALTER TABLE t ADD PARTITION FIELD p;
        INSERT INTO t VALUES (1, 'a'), (2, 'a'), (1, 'b'), (3, 'b')`)
      yield* commit(yield* keys("1", equality))
      expect(yield* remaining).toEqual([2, 3])
    })
  )

  it(
    "by equality still hold after their column is widened, and dropped",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, s TEXT); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'a')")
      yield* commit(
        yield* parquet("SELECT 'a' AS s, 1 AS k", "FIELD_IDS {k: 1, s: 2}", { ...equality, equalityIds: [1, 2] })
      )
      expect(yield* cells("ALTER TABLE t ALTER k TYPE BIGINT; SELECT sum(k) FROM t")).toEqual([[3n]])
      expect(yield* cells("ALTER TABLE t DROP k; FROM t ORDER BY s")).toEqual([["a"], ["b"]])
      expect(yield* cells("OPTIMIZE t FULL; FROM t ORDER BY s")).toEqual([["a"], ["b"]])
    })
  )
})

describe.each([2, 3])("tables of version %i that all have deletes", (version) => {
  it(
    "are read in one query",
    inLake(function* () {
      const names = ["a", "b", "c", "d", "e", "f"]
      for (const name of names) {
        yield* run(`CREATE TABLE ${name} ${modes(version, "merge-on-read")} AS SELECT range::INT AS k FROM range(3);
          DELETE FROM ${name} WHERE k = 1`)
      }
      const answers = yield* Effect.replicateEffect(cells(`FROM ${names.join(" NATURAL JOIN ")} ORDER BY k`), 5)
      expect(answers).toEqual(answers.map(() => [[0], [2]]))
    })
  )
})

describe("columns", () => {
  it(
    "go by id at every depth",
    inLake(function* () {
      yield* run(`CREATE TABLE t (a INT, p STRUCT(x INT, y TEXT), l STRUCT(x FLOAT)[], m MAP(TEXT, STRUCT(x INT)))
          WITH ('format-version' = 3);
        INSERT INTO t VALUES (1, {x: 2, y: 'y'}, [{x: 0.5}, NULL], MAP {'k': {x: 3}}), (2, NULL, NULL, NULL);
        ALTER TABLE t RENAME a TO b, ADD a INT DEFAULT 9, DROP p.y, RENAME p.x TO y, ADD p.x TEXT DEFAULT 'new',
          ALTER l.element.x TYPE DOUBLE, RENAME l.element.x TO z, RENAME m.value.x TO z`)
      expect((yield* run("FROM t ORDER BY b")).rows).toEqual([
        { b: 1, a: 9, p: { y: 2, x: "new" }, l: [{ z: 0.5 }, null], m: new Map([["k", { z: 3 }]]) },
        { b: 2, a: 9, p: null, l: null, m: null }
      ])
      expect(yield* cells("SELECT b FROM t WHERE a = 9 AND p.x = 'new' AND p.y = 2")).toEqual([[1]])
    })
  )

  it(
    "go by the name mapping in a file without ids, and without one the file is refused",
    inLake(function* () {
      yield* run("CREATE TABLE t (a INT, p STRUCT(x INT))")
      yield* commit(yield* parquet("SELECT {old: 2} AS p, 1 AS first, 3 AS extra", ""))
      expect(yield* failure("FROM t")).toMatch(/^Unsupported.*schema.name-mapping.default/)
      const mapping = [
        { "field-id": 1, names: ["a", "first"] },
        { "field-id": 2, names: ["p"], fields: [{ "field-id": 3, names: ["old"] }] }
      ]
      yield* run(`ALTER TABLE t SET ('schema.name-mapping.default' = '${JSON.stringify(mapping)}')`)
      expect(yield* cells("FROM t")).toEqual([[1, { x: 2 }]])
    })
  )

  it(
    "that a file lacks come from its identity partition, false and zero included",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, b BOOLEAN, m DECIMAL(16, 11), s TEXT) PARTITIONED BY (b, m, s)")
      yield* commit(
        yield* keys("1", { partition: [false, 0n, ""] }),
        yield* keys("2", { partition: [null, null, "it's"] })
      )
      expect(yield* cells("FROM t ORDER BY k")).toEqual([
        [1, false, "0.00000000000", ""],
        [2, null, null, "it's"]
      ])
    })
  )
})

const mapping = (...fields) => `ALTER TABLE t SET ('schema.name-mapping.default' = '${JSON.stringify(fields)}')`

describe("a column without a field id", () => {
  it(
    "is found whatever its case, at any depth, and survives a rewrite",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, userid TEXT, p STRUCT(zipcode INT))")
      yield* run(
        mapping(
          { "field-id": 1, names: ["k"] },
          { "field-id": 2, names: ["userid"] },
          { "field-id": 3, names: ["p"], fields: [{ "field-id": 4, names: ["zipcode"] }] }
        )
      )
      yield* commit(
        yield* parquet(`SELECT range::INT AS k, 'u' || k AS "userId", {"zipCode": k} AS "P" FROM range(2)`, "")
      )
      expect(yield* cells("DELETE FROM t WHERE k = 0; FROM t")).toEqual([[1, "u1", { zipcode: 1 }]])
    })
  )

  it(
    "goes by the one field that ever had its name, beside columns with ids or a mapping that lacks it",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, s TEXT)")
      yield* commit(
        yield* parquet("SELECT 1 AS k, 'one' AS s", ""),
        yield* parquet("SELECT 2 AS k, 'two' AS s", "FIELD_IDS {k: 1}")
      )
      const both = [
        [1, "one"],
        [2, "two"]
      ]
      expect(yield* cells("ALTER TABLE t RENAME s TO text; FROM t ORDER BY k")).toEqual(both)
      expect(yield* failure("ALTER TABLE t ADD s TEXT; FROM t")).toMatch(/^Unsupported.*name-mapping/)
    })
  )

  it(
    "that the table lacks stops a rewrite, until the mapping lets it go",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT); ${mapping({ "field-id": 1, names: ["k"] })}`)
      yield* commit(yield* parquet("SELECT range::INT AS k, 'kept' AS note FROM range(2)", ""))
      const table = yield* load("t")
      expect(yield* remaining).toEqual([0, 1])
      expect(yield* failure("DELETE FROM t WHERE k = 0")).toMatch(/^Malformed.*column note.*would lose it/)
      expect((yield* load("t")).metadataLocation).toBe(table.metadataLocation)
      yield* run(`${mapping({ "field-id": 1, names: ["k"] }, { names: ["note"] })}; DELETE FROM t WHERE k = 0`)
      expect(yield* remaining).toEqual([1])
    })
  )
})

describe("a stored value", () => {
  const conversions = [
    ["19705::USMALLINT", "DATE", "2023-12-14"],
    ["-1::INT", "DATE", "1969-12-31"],
    ["7::TINYINT", "INT", 7],
    ["4000000000::UINTEGER", "BIGINT", 4000000000n],
    ["5::INT", "DECIMAL(9, 2)", "5.00"],
    ["9007199254740995", "DOUBLE", 9007199254740994],
    ["0.1::DOUBLE", "FLOAT", 0.09999999403953552],
    ["1.5::DECIMAL(4, 1)", "DECIMAL(9, 3)", "1.500"],
    ["1.259::DECIMAL(5, 3)", "DECIMAL(9, 2)", "1.25"],
    ["-1.251::DECIMAL(5, 3)", "DECIMAL(9, 2)", "-1.26"],
    ["-1.5::DECIMAL(5, 3)", "INT", -2],
    ["'2023-12-31 23:59:59.999999999'::TIMESTAMP_NS", "TIMESTAMP", "2023-12-31T23:59:59.999999"],
    ["'1969-12-31 23:59:59.999999999'::TIMESTAMP_NS", "TIMESTAMP", "1969-12-31T23:59:59.999999"],
    ["'2023-12-31 23:59:59.999999999+00'::TIMESTAMPTZ_NS", "TIMESTAMPTZ", "2023-12-31T23:59:59.999999Z"],
    ["'2023-12-31 23:59:59.999999999'::TIMESTAMP_NS", "DATE", "2023-12-31"],
    ["'2023-12-31 23:59:59.999999999'::TIMESTAMP_NS", "TIMESTAMPTZ_NS", "2023-12-31T23:59:59.999999999Z"],
    ["'23:59:59.999999999'::TIME_NS", "TIME", "23:59:59.999999"],
    ["'2024-01-01 01:02:03.456'::TIMESTAMP_MS", "TIMESTAMP", "2024-01-01T01:02:03.456000"],
    ["'2024-01-01 01:02:03.456'::TIMESTAMP_MS", "TIMESTAMPTZ", "2024-01-01T01:02:03.456000Z"],
    ["'2024-01-01 01:02:03+00'::TIMESTAMPTZ", "TIMESTAMP", "2024-01-01T01:02:03.000000"],
    ["'2024-01-01 01:02:03+00'::TIMESTAMPTZ", "DATE", "2024-01-01"],
    ["DATE '2024-01-01'", "TIMESTAMPTZ", "2024-01-01T00:00:00.000000Z"],
    ["'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "UUID", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
    ["'[1]'::JSON", "TEXT", "[1]"]
  ]

  it(
    "is exact where its column can hold it, and floored where it cannot, in any session's zone",
    inLake(function* (namespace) {
      const each = (write) => conversions.map(write).join(", ")
      yield* run(`CREATE TABLE t (${each(([, type], at) => `c${at} ${type}`)}) WITH ('format-version' = 3)`)
      yield* commit(
        yield* parquet(
          `SELECT ${each(([value], at) => `${value} AS c${at}`)}`,
          `FIELD_IDS {${each((_, at) => `c${at}: ${at + 1}`)}}`
        )
      )
      const [row] = yield* cells("FROM t").pipe(inSession({ namespace, timezone: "America/New_York" }))
      expect(row).toEqual(conversions.map(([, , value]) => value))
    })
  )

  it(
    "in milliseconds is not pruned as if it were in microseconds",
    inLake(function* () {
      yield* run("CREATE TABLE t (moment TIMESTAMP)")
      const moments = "SELECT (TIMESTAMP '2024-01-01' + to_seconds(range))::TIMESTAMP_MS AS moment FROM range(5000)"
      yield* commit(yield* parquet(moments, "FIELD_IDS {moment: 1}, ROW_GROUP_SIZE 2048"))
      expect(yield* cells("SELECT count(*) FROM t WHERE moment >= '2024-01-01 01:00:00'")).toEqual([[1400n]])
    })
  )

  it(
    "that is not UTF-8 leaves the other rows readable, and can be deleted",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, s TEXT)")
      const asLatin1 = (bytes) =>
        Buffer.from(bytes.toString("latin1").replaceAll("cafX", "caf\xe9").replace("DuckDB", "Others"), "latin1")
      const rows = "FROM (VALUES (1, 'tea'), (2, 'cafX')) AS v(k, s)"
      yield* commit(yield* parquet(rows, "FIELD_IDS {k: 1, s: 2}, COMPRESSION uncompressed", {}, asLatin1))
      expect(yield* cells("SELECT s FROM t ORDER BY k")).toEqual([["tea"], ["caf?"]])
      expect(yield* cells("DELETE FROM t WHERE k = 2; FROM t")).toEqual([[1, "tea"]])
    })
  )
})

describe("a manifest's hints", () => {
  const bounds = (type, lower, upper, rest = {}) => ({
    columns: new Map([
      [1, { nullCount: 0, lowerBound: Datum.toBytes(type, lower), upperBound: Datum.toBytes(type, upper), ...rest }]
    ])
  })

  it.each([
    ["no rows", { recordCount: 0 }],
    ["too few rows", { recordCount: 1 }],
    ["only nulls, beside bounds", bounds(Type.int, 1, 3, { nullCount: 3 })],
    ["bounds in the wrong order", bounds(Type.int, 3, 1)]
  ])("of %s lose no row", (_, hints) =>
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      yield* commit(yield* keys("1, 2, 3", hints))
      expect(yield* cells("SELECT k FROM t WHERE k = 2")).toEqual([[2]])
      expect(yield* counts("DELETE FROM t WHERE k IN (SELECT 2)")).toEqual([0, 0, 1])
      expect(yield* remaining).toEqual([1, 3])
    })()
  )

  it(
    "of too many rows do not cut a LIMIT short",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      yield* commit(
        yield* keys("1", { recordCount: 100 }),
        yield* keys("2", { recordCount: 100 }),
        yield* keys("3", { recordCount: 100 })
      )
      expect(yield* cells("FROM t LIMIT 3")).toHaveLength(3)
    })
  )

  it(
    "never alone prove that a whole file may be dropped",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      yield* commit(yield* keys("1, 2, 9", bounds(Type.int, 1, 2)))
      expect(yield* counts("DELETE FROM t WHERE k < 5")).toEqual([0, 0, 2])
      expect(yield* remaining).toEqual([9])
    })
  )

  it(
    "of a timestamp cut down to the millisecond reach the rest of it, on data and on delete files",
    inLake(function* () {
      yield* run("CREATE TABLE t (moment TIMESTAMP)")
      const moments = (micros, hints) =>
        parquet(`SELECT make_timestamp(unnest([${micros}])) AS moment`, "FIELD_IDS {moment: 1}", hints)
      yield* commit(yield* moments("1000000, 1080500", bounds(Type.timestamp, 1000000n, 1080000n)))
      expect(yield* cells("SELECT count(*) FROM t WHERE moment > '1970-01-01 00:00:01.080'")).toEqual([[1n]])
      yield* commit(yield* moments("1080500", { ...equality, ...bounds(Type.timestamp, 1080500n, 1080500n) }))
      expect(yield* cells("SELECT count(*) FROM t")).toEqual([[1n]])
    })
  )

  it(
    "on a delete file that are impossible spare no row",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      yield* commit(yield* keys("1, 2, 3", bounds(Type.int, 1, 3)))
      yield* commit(
        yield* keys("1", { ...equality, recordCount: 0, columns: new Map([[1, { nullCount: 0 }]]) }),
        yield* keys("2", { ...equality, ...bounds(Type.int, 9, 8) })
      )
      expect(yield* remaining).toEqual([3])
    })
  )
})

describe("a file", () => {
  it.each([
    ["in ORC", () => keys("1", { format: "ORC" }), /^Unsupported.*ORC/],
    ["that is encrypted", () => keys("1", { keyMetadata: new Uint8Array(1) }), /^Unsupported.*encrypt/],
    ["of another type", () => parquet("SELECT 'one' AS k", "FIELD_IDS {k: 1}"), /^Malformed.*holds string/],
    [
      "that is cut",
      () => parquet("SELECT 1 AS k", "FIELD_IDS {k: 1}", {}, (all) => all.subarray(0, -3)),
      /^Malformed.*cut/
    ]
  ])("%s is refused", (_, file, error) =>
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT)")
      yield* commit(yield* file())
      expect(yield* failure("FROM t")).toMatch(error)
    })()
  )

  it(
    "is fetched only as far as a query needs it, and once, whatever size its manifest claims",
    inLake(function* () {
      yield* run("CREATE TABLE t (k BIGINT, a BIGINT, b TEXT)")
      const file = yield* parquet(
        "SELECT range AS k, (hash(range) >> 1)::BIGINT AS a, md5(range::TEXT) AS b FROM range(204800)",
        "FIELD_IDS {k: 1, a: 2, b: 3}, ROW_GROUP_SIZE 20480"
      )
      yield* commit({ ...file, sizeInBytes: 1234 })
      const count = Effect.map(Metric.value(Telemetry.fetchedBytes), (state) => state.count)
      const shareFetched = (query, answer) =>
        Effect.gen(function* () {
          const before = yield* count
          expect(yield* cells(query)).toEqual([[answer]])
          return ((yield* count) - before) / file.sizeInBytes
        })

      expect(yield* shareFetched("SELECT count(a) FROM t WHERE k IN (5, 100000)", 2n)).toBeLessThan(0.08)
      expect(yield* shareFetched("SELECT count(a) FROM t WHERE k IN (6, 100001)", 2n)).toBe(0)
      expect(yield* shareFetched("SELECT count(DISTINCT a) FROM t", 204800n)).toBeLessThan(0.25)
      expect(yield* shareFetched("SELECT count(DISTINCT b) FROM t", 204800n)).toBeGreaterThan(0.5)
    })
  )
})
