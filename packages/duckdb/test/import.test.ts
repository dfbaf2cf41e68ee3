import { DuckDBInstance } from "@duckdb/node-api"
import { Export, sql, Write } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { Effect, Layer, Stream } from "effect"
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { afterAll, describe, expect, it } from "vitest"
import { thresholds } from "../src/internal/limits.js"
import { cells, failure, inLake, inSession, lakeWith, load, run, tasks } from "./harness.js"

const folder = mkdtempSync(join(tmpdir(), "import [*] "))
afterAll(() => rmSync(folder, { recursive: true }))

let count = 0
const saved = (content, extension = "csv") => {
  const path = join(folder, `f${count++}.${extension}`)
  writeFileSync(path, content)
  return path
}

const plain = DuckDBInstance.create().then((instance) => instance.connect())
const parquetOf = (query, options = "") =>
  Effect.promise(async () => {
    const path = join(folder, `f${count++}.parquet`)
    await (await plain).run(`COPY (${query}) TO '${path}' (FORMAT parquet ${options})`)
    return path
  })

const typesOf = (table) =>
  Effect.map(cells(`DESCRIBE ${table}`), (rows) => rows.map((row) => row.slice(0, 2).map(String).join(" ")).join(", "))
const refusal = (...args) =>
  Effect.map(Effect.flip(Write.import(...args)), ({ message }) => message.replaceAll(folder, ""))

const header = "id,name,zip,total,day,at,paid"
const clean = `${header}
9007199254740993,"Müller, Ann",01234,1234.5,2026-01-31,2026-01-31 13:05:00,true
2,,99501,-0.25,2026-02-01,2026-02-01 00:00:07,false
`
const types = "id long, name string, zip string, total double, day date, at timestamp, paid boolean"
const rows = [
  [9007199254740993n, "Müller, Ann", "01234", 1234.5, "2026-01-31", "2026-01-31T13:05:00.000000", true],
  [2n, null, "99501", -0.25, "2026-02-01", "2026-02-01T00:00:07.000000", false]
]
const withDates = (spell) => clean.replace(/2026-(\d\d)-(\d\d)/g, (_, month, day) => spell(day, month))
const semicolons = clean.replace(/,(?! Ann)/g, ";")

// The second lake goes by the first row of a file, as it would by the first thousands of a large one.
const inHastyLake = lakeWith({ [thresholds]: { sampledImportBytes: 0, sampledRows: 1 } })

describe("a file as people save it gives the table of a clean one", () => {
  it.each([
    ["clean", clean],
    [
      "a byte-order mark, CRLF and empty rows",
      `\ufeff${clean.replace("\n2", "\n\n,,,,,,\n2").replaceAll("\n", "\r\n")},,,,,,\r\n`
    ],
    ["mixed line ends, and a line of spaces", clean.replace("\n2", "\r\n   \n2")],
    ["semicolons and decimal commas", semicolons.replace("1234.5", "1.234,5").replace("-0.25", "−0,25")],
    ["a title", `"Orders\nof 2026"\n\nExported,today\n\n${clean}`],
    [
      "spaces, quotes and a last empty column",
      clean
        .replace(/,(?! Ann)/g, ", ")
        .replace(" 99501", '"99501"')
        .replaceAll("\n", ",\n")
    ],
    [
      "thousands and brackets",
      clean.replace("1234.5", '"1,234.50"').replace("-0.25", "(0.25)").replace("true", "TRUE")
    ],
    ["the day first", withDates((day, month) => `${day}/${month}/2026`)],
    [
      "the month first",
      withDates((day, month) => `${Number(month)}/${Number(day)}/2026`).replace("13:05:00", "1:05 PM")
    ],
    ["the month by name", withDates((day, month) => `${day} ${month === "01" ? "Jan" : "February"} 2026`)],
    ["another encoding", Buffer.from(`\ufeff${clean}`, "utf16le"), { encoding: "utf-16" }],
    ["two-digit years", withDates((day, month) => `${day}.${month}.26`), { dateFormat: "DD.MM.YY" }],
    [
      "no header",
      clean.replace(",,", ",n/a,").slice(header.length + 1),
      { columns: header.split(","), nulls: ["n/a"] }
    ],
    [
      "a date format with a time",
      withDates((day, month) => `${day}/${month}/2026`),
      { dateFormat: "dd/MM/yyyy HH:mm:ss" }
    ],
    ["totals", `${clean}Total,,,1234.25\n`, { footerRows: 1 }]
  ])("%s", (_, content, options) =>
    inLake(function* () {
      expect((yield* Write.import("t", saved(content), options)).rowsInserted).toBe(2)
      expect([yield* typesOf("t"), yield* cells("FROM t")]).toEqual([types, rows])
    })()
  )

  it(
    "compressed, from a stream, and as JSON, in one commit",
    inLake(function* () {
      yield* run(`CREATE TABLE t (${types.replace("at ", '"at" ')}, source TEXT DEFAULT 'file')`)
      const objects = rows.map(
        (row) =>
          `{${header
            .toUpperCase()
            .split(",")
            .map((key, at) => `"${key}":${typeof row[at] === "bigint" ? row[at] : JSON.stringify(row[at])}`)
            .join(",")}}`
      )
      const files = [
        saved(gzipSync(clean), "CSV.gz"),
        saved(`\ufeff[${objects.join(",\n")}]`, "json"),
        saved(objects.join("\r\n"), "jsonl")
      ]
      yield* Write.import("t", files)
      yield* Write.import("t", Stream.fromIterable([...Buffer.from(clean)].map((byte) => Uint8Array.of(byte))), {
        format: "csv"
      })
      expect(yield* cells("SELECT *, count(*) FROM t GROUP BY ALL ORDER BY id DESC")).toEqual(
        rows.map((row) => [...row, "file", 4n])
      )
      expect((yield* load("t")).metadata.snapshots).toHaveLength(2)
    })
  )
})

describe("a doubt or a bad row is named, and nothing is made", () => {
  it.each([
    [
      clean.replaceAll("2026-01-31", "03/04/2026").replaceAll("2026-02-01", "01/02/2026"),
      /Column day of .* the day or the month.*--date-format/
    ],
    ["a;b\nx;1.234\ny;5\n", /Column b of .*--decimal-separator/],
    [Buffer.from(clean, "latin1"), /not UTF-8.*--encoding/],
    [`${clean}\n3,"a\nb",1,1,,,\n4,short\n`, /line 7 of .* 7 fields/],
    [`${clean}3,a,1,1,,,,extra\n`, /line 4 of .* fields/],
    [`${clean}3,"open,1,1,,,\n`, /line 4 of .* quote/],
    [`${clean}  \n"open,a,1,1,,,\n4,a,1,1,,,\n`, /line 5 of .* quote/],
    [`${clean.replace("\n2", "\r\n2")}3,a,1,1,,,"open\n4,a,1,1,,,\n`, /line 4 of .* quote/],
    [`${semicolons}3;"open;1;1;;;\n`, /quote/],
    [`${clean}Total,,,1234.25,,,\n`, /totals.*--footer-rows/],
    [clean.replace("\n", "\n,,,EUR,,,\n"), /units/],
    [clean.slice(header.length + 1), /data rather than a header.*--columns/],
    [`${clean}\n\ufeff${clean}`, /line 5 of .* repeats the header/],
    ["name\nDoe, John\nRoe, Jane\n", /could be a title or the header.*--skip-lines/],
    ["name, first;total, EUR\nx, y;1,5\nz, w;2,5\n", /what separates.*--delimiter/],
    ['weight,sizes\n1.234,"1,5"\n', /Column weight of .*--decimal-separator/],
    [`${clean}Total,,,1234.25,,,\nExported today,,,,,,\n`, /totals.*--footer-rows\) 2/],
    [Buffer.from("a,b\n1,2\n", "utf16le"), /not UTF-8.*--encoding/],
    ["a,A\n1,2\n", /two columns named a/],
    ["", /is empty/]
  ])("%#", (content, message) =>
    inLake(function* () {
      expect(yield* refusal("t", saved(content))).toMatch(message)
      expect(yield* failure("FROM t")).toMatch(/^NoSuchTable/)
    })()
  )

  it.each([
    ["INT", "1e2", 100, "1.5"],
    ["INT", "12.0", 12, "3000000000"],
    ["DECIMAL(5, 2)", "1.500", "1.50", "1.005"],
    ["DECIMAL(5, 2)", "0E-8", "0.00", "1E-8"],
    ["DOUBLE[]", "[1.5]", [1.5], '"[""1,234""]"'],
    ["DOUBLE", "NaN", NaN, "1e400"],
    ["DOUBLE", "0e-400", 0, "1e-400"],
    ["FLOAT", "0.000", 0, "1e-50"],
    ["DATE", "2026/1/2 00:00", "2026-01-02", "2026-01-02 10:00"],
    ["DATE", "31.01.2026", "2026-01-31", "01/02/03"],
    ["TIMESTAMP", "2026-01-02T10:00+02:00", "2026-01-02T08:00:00.000000", "2026-01-02 10:00:00.1234567"],
    ["TIMESTAMPTZ", "2026-01-02T10:00:00.5Z", "2026-01-02T10:00:00.500000Z", "46023"],
    ["BLOB", "00fF", Uint8Array.of(0, 255), "xyz"],
    ["STRUCT(a INT[])", '"{""A"":[1,null]}"', { a: [1, null] }, '"{""a"":[1.5]}"'],
    ["MAP(INT, DATE)", '"{""1"":""2026-01-02""}"', new Map([[1, "2026-01-02"]]), "[1]"],
    ["TEXT NOT NULL", "a", "a", ""]
  ])("%s takes %s, and refuses what it would cut", (type, good, value, bad) =>
    inLake(function* () {
      yield* run(`CREATE TABLE t (k TEXT, v ${type})`)
      const file = `Title\n\nk,v\n"a\n\nb",${good}\n\n`
      expect(yield* refusal("t", saved(`${file}c,${bad}\n`))).toMatch(/at v: line 8 of/)
      yield* Write.import("t", saved(file))
      expect(yield* cells("SELECT v FROM t")).toEqual([[value]])
    })()
  )

  it(
    "in a new table, keeps as text what a double would make zero",
    inLake(function* () {
      yield* Write.import("t", saved("p\n0.5\n1e-400\n"))
      expect(yield* cells("FROM t ORDER BY p")).toEqual([["0.5"], ["1e-400"]])
    })
  )

  it(
    "in JSON and in Parquet",
    inLake(function* () {
      yield* run("CREATE TABLE t (k INT, d DECIMAL(30, 2))")
      expect(yield* refusal("t", saved('{"k":1}\n\n{"k":"x"}\n', "ndjson"))).toMatch(/at k: line 3 of/)
      expect(yield* refusal("t", saved('[{"k":1},{"d":1.0000000000000000001}]', "json"))).toMatch(/at d: record 2 of/)
      expect(yield* refusal("t", saved('[{"k":1},2]', "json"))).toMatch(/record 2 of .* not a JSON object/)
      expect(yield* refusal("t", saved('{"k":1}\n{"k":}\n', "ndjson"))).toMatch(/not valid JSON, near line 2/)
      expect(yield* refusal("t", saved('[{"k":1,"z":2}]', "json"))).toMatch(/column z.*--ignore-unknown-columns/)
      expect(yield* refusal("t", yield* parquetOf("SELECT unnest([1, 2.5]::DOUBLE[]) AS K"))).toMatch(/at k: row 2 of/)
      yield* run("CREATE TABLE floats (f FLOAT)")
      const tiny = yield* parquetOf("SELECT unnest([0, 0.1, 1e-50]::DOUBLE[]) AS f")
      expect(yield* refusal("floats", tiny)).toMatch(/at f: row 3 of/)
      expect(yield* refusal("t", saved("k\n1\n", "parquet"))).toMatch(/is not Parquet/)
      expect(yield* refusal("t", join(folder, "absent.csv"))).toMatch(/Could not read/)
      expect(yield* cells("SELECT count(*) FROM t")).toEqual([[0n]])
    })
  )
})

describe("a file that its first rows misrepresent", () => {
  it.each([
    ["1", "007", "STRING", ["1", "007"]],
    ["1", "2.5", "DOUBLE", [1, 2.5]],
    ["1", "1".repeat(25), "DECIMAL(38, 0)", ["1", "1".repeat(25)]],
    ["0.5", "9007199254740993", "STRING", ["0.5", "9007199254740993"]],
    ["0.5", "9007199254740993.0", "STRING", ["0.5", "9007199254740993.0"]],
    ["0.5", "12345678901234.567", "STRING", ["0.5", "12345678901234.567"]],
    ["0.30000000000000004", "1.000000000000000056e-01", "DOUBLE", [0.30000000000000004, 0.1]],
    ["0.5", "-01.5", "STRING", ["0.5", "-01.5"]],
    ["true", "1", "STRING", ["true", "1"]],
    ["01/02/2026", "01/13/2026", "DATE", ["2026-01-02", "2026-01-13"]],
    ["2026-01-02", "2026-01-02 00:01", "TIMESTAMP", ["2026-01-02T00:00:00.000000", "2026-01-02T00:01:00.000000"]],
    ["1.5", "2.5", "DOUBLE", [1.5, 2.5]]
  ])("%s, then %s", (first, second, type, values) =>
    inHastyLake(function* () {
      yield* Write.import("t", saved(`k,v\na,${first}\nb,${second}\n`))
      expect([yield* typesOf("t"), (yield* cells("SELECT v FROM t")).flat()]).toEqual([
        `k string, v ${type.toLowerCase()}`,
        values
      ])
    })()
  )

  it(
    "is refused for a doubt or a bad row further down",
    inHastyLake(function* () {
      yield* run("CREATE TABLE t (k INT, v DOUBLE)")
      expect(yield* refusal("t", saved("k;v\n1;5\n2;1.234\n"))).toMatch(/--decimal-separator/)
      expect(yield* refusal("t", saved("k,v\n1,5\n2.5,1\n"))).toMatch(/at k: line 3/)
      expect(yield* refusal("u", saved("k,v\na,b\nk,v\n"))).toMatch(/line 3 of .* repeats the header/)
      expect(yield* cells("SELECT count(*) FROM t")).toEqual([[0n]])
    })
  )
})

describe("JSON", () => {
  const json = (text) => saved(text, "ndjson")

  it(
    "keeps every digit of its numbers",
    inLake(function* () {
      const long = "12345678901234567890.12"
      const text = String.raw`{"x":1.10,"y":"\\\":1.10"}`
      yield* run("CREATE TABLE t (d DECIMAL(30, 2), l DECIMAL(30, 2)[], s TEXT, o TEXT, f DOUBLE)")
      yield* Write.import("t", [
        json(`{"d":${long},"l":[-${long}, 1E2],"s":1.10,"f":-Infinity,"o":${text}}`),
        saved(`l\n[${long}]\n`)
      ])
      expect(yield* cells("FROM t ORDER BY d")).toEqual([
        [long, [`-${long}`, "100.00"], "1.10", text, -Infinity],
        [null, [long], null, null, null]
      ])
      yield* Write.import("u", json(`{"long":${long},"short":1.50}`))
      expect(yield* cells("FROM u")).toEqual([[long, 1.5]])
      expect(yield* refusal("v", json('{"o":[0.5,9007199254740993]}'))).toMatch(/at o: line 1/)
    })
  )

  it(
    "is refused where one of its values would be lost or misread",
    inLake(function* () {
      yield* run("CREATE TABLE t (k DOUBLE, s STRUCT(a INT), m MAP(INT, INT), v VARIANT) WITH ('format-version' = '3')")
      for (const [text, message] of [
        ['{"k":1}\n{"k":1,"k":2}', /line 2 of .* a key twice/],
        ['{"s":{"a":1,"A":2}}', /at s: line 1/],
        ['{"m":{"1":1,"01":2}}', /at m: line 1/],
        ['{"v":[{"a":1,"a":2}]}', /at v: line 1/],
        ['{"v":[123456789012345678901234]}', /at v: line 1/],
        ['{"k":1.234}\n{"k":"1,5"}', /Column k of .* decimal comma/],
        [`{"v":"${"x".repeat(33 * 2 ** 20)}"}`, /^[^/]*\/f\d+.ndjson has an object of more than 16 MiB$/]
      ]) {
        expect(yield* refusal("t", json(text))).toMatch(message)
      }
      yield* Write.import("t", json('{"v":{"a":1.50,"A":[9007199254740993,"\\":"]}}'))
      expect(yield* cells("SELECT v::JSON::TEXT FROM t")).toEqual([[expect.stringContaining('"a":1.5')]])
    })
  )

  it(
    "does not clear, in an upsert, what only some objects leave out",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k, 'kept' AS a")
      const [file, upsert] = [json('{"k":1}\n{"k":2,"a":"new"}'), { mode: "upsert", keys: ["k"] }]
      expect(yield* refusal("t", file, upsert)).toMatch(/lack the key a.*--exact/)
      yield* Write.import("t", file, { ...upsert, exact: true })
      expect(yield* cells("SELECT a FROM t ORDER BY k")).toEqual([[null], ["new"]])
    })
  )
})

it(
  "a new table takes the nested types of JSON, and the types and key that are given",
  inLake(function* () {
    const file = saved('[{"k":1,"a/b":"12","o":{"x":[1]},"n":null,"d":1.5},{"k":2,"o":{"x":[2.5],"y":true}}]', "json")
    yield* Write.import("t", file, { mode: "upsert", keys: ["K"], types: { d: "DECIMAL(9, 2)" } })
    expect(yield* typesOf("t")).toBe(
      "k long, a/b string, o struct<x: list<double>, y: boolean>, n string, d decimal(9, 2)"
    )
    expect(yield* Write.import("t", saved("k,d\n2,7\n3,8\n"), { mode: "upsert" })).toMatchObject({
      rowsInserted: 1,
      rowsUpdated: 1
    })
    expect(yield* Write.import("t", saved("k\n4\n"), { mode: "overwrite", where: sql`k = 3` })).toMatchObject({
      rowsDeleted: 1
    })
    expect(yield* cells('SELECT k, "a/b", o, d FROM t ORDER BY k')).toEqual([
      [1n, "12", { x: [1], y: null }, "1.50"],
      [2n, null, { x: [2.5], y: true }, "7.00"],
      [4n, null, null, null]
    ])
  })
)

it(
  "a new table keeps IP addresses as text, and a byte order that was not named is refused",
  inLake(function* () {
    const bigEndian = Buffer.from("\ufeffa,b\n1,2\n", "utf16le").swap16()
    expect(yield* refusal("t", saved(bigEndian), { encoding: "utf-16" })).toMatch(/is not utf-16/)
    yield* Write.import("t", saved("ip\n192.168.100.200\n10.100.200.255\n"))
    expect(yield* cells("FROM t ORDER BY ip")).toEqual([["10.100.200.255"], ["192.168.100.200"]])
  })
)

it(
  "a title above a table of text is passed over where an empty line or the table's columns show it",
  inLake(function* () {
    yield* Write.import("t", saved("People\n\nlast,first\nDoe,John\n"))
    yield* Write.import("t", saved("People\nlast,first\nRoe,Jane\n"))
    expect(yield* cells("SELECT last FROM t ORDER BY 1")).toEqual([["Doe"], ["Roe"]])
  })
)

it(
  "a new table from several Parquet files rounds none of them",
  inLake(function* () {
    const files = (...values) => Effect.forEach(values, (value) => parquetOf(`SELECT ${value} AS v`))
    yield* Write.import("t", yield* files("1::FLOAT", "0.123456789012::DOUBLE"))
    expect(yield* cells("FROM t ORDER BY v")).toEqual([[0.123456789012], [1]])
    expect(yield* refusal("u", yield* files("1::DOUBLE", "12345678901234567890.12"))).toMatch(/at v: row 1.*exactly$/)
  })
)

it(
  "a new table gets its namespace too, unless the file is refused",
  inLake(function* (namespace) {
    const inner = `${namespace}_new`
    expect(yield* refusal(`${inner}.t`, saved("1,2\n"))).toMatch(/header/)
    expect(yield* failure(`SHOW TABLES FROM ${inner}`)).toMatch(/^NoSuchNamespace/)
    yield* Write.import(`${inner}.t`, saved('{"":1}', "json"))
    expect(yield* typesOf(`${inner}.t`)).toBe("column1 long")
  })
)

it(
  "what is exported comes back the same",
  inLake(function* () {
    yield* run(`CREATE TABLE t AS FROM (VALUES
      (-9223372036854775808, ' =a,"b"\n', 0.1::FLOAT, 12345678901234567890.12, TIMESTAMPTZ '2026-01-02 03:04:05.678901Z',
        TIME '01:02:03', uuid(), '\\x00'::BLOB, {'l': [9007199254740993], 'm': MAP {'k': 1.5}}),
      (NULL, '', 'NaN', NULL, NULL, NULL, NULL, NULL, NULL), (1, NULL, NULL, 0, NULL, NULL, NULL, NULL, {'l': [], 'm': NULL}))`)
    const query = sql`FROM t`
    const streams = {
      csv: Export.csv(query, { exact: true }),
      ndjson: Export.ndjson(query),
      parquet: Export.parquet(query)
    }
    for (const [format, bytes] of Object.entries(streams)) {
      yield* run(`CREATE TABLE ${format} AS FROM t LIMIT 0`)
      yield* Write.import(format, bytes, { format, exact: true })
      expect(yield* cells(`FROM ${format}`), format).toEqual(yield* cells(query))
    }
  })
)

describe("Parquet in place", () => {
  const inPlace = { inPlace: true }
  const inWarehouse = (body) => () =>
    Effect.runPromise(
      Effect.zipRight(run("CREATE SCHEMA n"), Effect.gen(body)).pipe(
        inSession({ namespace: "n" }),
        Effect.provide(
          Layer.provideMerge(
            DuckDbEngine.layer({ isolation: "instance" }),
            SqlCatalog.layer({ warehouse: join(folder, `lake${count++}`) })
          )
        )
      )
    )

  it(
    "is refused where the table's readers have no access",
    inLake(function* () {
      expect(yield* refusal("t", yield* parquetOf("SELECT 1 AS k"), inPlace)).toMatch(/no access to/)
    })
  )

  it(
    "is read by name, pruned by its statistics, and outlives the table",
    inWarehouse(function* () {
      const first = yield* parquetOf("SELECT range::INT AS k, {'a': [range]} AS s FROM range(10)")
      const second = yield* parquetOf("SELECT {'A': [7::BIGINT]} AS S, 100 AS K")
      yield* Write.import("t", first, inPlace)
      yield* Write.import("t", second, inPlace)
      expect(yield* refusal("t", first, inPlace)).toMatch(/already in the table/)
      expect((yield* tasks("t")).map(({ file }) => file.location)).toEqual(expect.arrayContaining([first, second]))
      expect((yield* load("t")).metadata.properties["schema.name-mapping.default"]).toContain('["k","K"]')

      yield* run("ALTER TABLE t RENAME k TO id")
      expect(yield* cells("FROM t WHERE id > 50")).toEqual([[100, { a: [7n] }]])
      expect((yield* run("EXPLAIN FROM t WHERE id > 50")).rows).toMatchObject([{ files_pruned: 1 }])
      expect(
        yield* refusal("t", yield* parquetOf("SELECT 1 AS id, 2 AS k"), { ...inPlace, ignoreUnknownColumns: true })
      ).toMatch(/name k stands for another column/)
      yield* run("DROP TABLE t PURGE")
      expect([first, second].map(existsSync)).toEqual([true, true])
    })
  )

  it(
    "is refused in the folders whose files maintenance deletes",
    inWarehouse(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      const home = (yield* load("t")).metadata.location.replace(/^file:/, "")
      for (const inner of ["data", "data/more", "metadata"]) {
        const path = join(home, inner, `${crypto.randomUUID()}.parquet`)
        cpSync(yield* parquetOf("SELECT 2 AS k"), path)
        expect(yield* refusal("t", path, inPlace)).toMatch(/among the table's own files/)
      }
    })
  )

  it(
    "goes to its partition, and is refused where a reader would misread it",
    inWarehouse(function* () {
      yield* run("CREATE TABLE t (k BIGINT NOT NULL, d DATE) PARTITIONED BY (month(d))")
      yield* run("INSERT INTO t VALUES (0, NULL)")
      const days = (length) => `SELECT 1 AS k, DATE '2026-01-01' + range::INT AS d FROM range(${length})`
      expect(yield* Write.import("t", yield* parquetOf(days(31)), { ...inPlace, mode: "overwrite" })).toMatchObject({
        rowsInserted: 31,
        rowsDeleted: 1
      })
      expect((yield* tasks("t")).map(({ file }) => file.partition)).toEqual([[56 * 12]])
      expect(yield* cells("SELECT sum(k) FROM t WHERE k = 1")).toEqual([[31n]])

      for (const [query, options, message] of [
        [days(32), "", /one value of the partition field/],
        ["SELECT NULL::BIGINT AS k", "", /required column k/],
        ["SELECT 1.5::DOUBLE AS k", "", /k is double, and the table's is long/],
        ["SELECT 1 AS k, 2 AS z", "", /column z/],
        ["SELECT 1 AS k", ", FIELD_IDS {k: 2}", /field id 2/]
      ]) {
        expect(yield* refusal("t", yield* parquetOf(query, options), inPlace)).toMatch(message)
      }
    })
  )
})
