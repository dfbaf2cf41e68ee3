/** Row filters and masks, on every way to rows. */
import { Policy, Read, Scan, Session, SessionContext } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Recorder } from "@effect-iceberg/testing"
import { Chunk, Effect, Stream } from "effect"
import { createHash } from "node:crypto"
import { describe, expect, it } from "vitest"
import { thresholds } from "../../src/internal/limits.js"
import { cells, failure, lakeWith, load, modes, run } from "../harness.js"

const rules = new WeakMap()
const policy = Policy.layer((session) => rules.get(session))

const restricted = (restrictions) => (effect) =>
  Effect.flatMap(Session.current, ({ properties }) => {
    const session = SessionContext.make({ identity: "bob", properties })
    rules.set(session, restrictions)
    return Session.withSession(effect, session)
  })

const where = Expression.equal("tenant", "a")
const asTenant = restricted({ where, masks: { email: "mask-alphanum" } })
const people = `CREATE TABLE t AS FROM (VALUES (1, 'a', 'ann@x.io', '10'), (2, 'b', 'bo@y.io', 'secret'), (3, 'a', 'cy@z.io', '30'))
  AS v(id, tenant, email, note)`

const sha = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest()

describe.each([
  ["a small table", {}],
  ["a large table", { materializedBytes: 0 }]
])("the restrictions of %s", (_, sizes) => {
  const inLake = lakeWith({ [thresholds]: { ...sizes, waveFiles: 1 } }, policy)

  it(
    "hold in queries, views, time travel and Read",
    inLake(function* () {
      yield* run(`${people}; CREATE VIEW v AS SELECT id, email FROM t`)
      const first = (yield* load("t")).metadata.refs.get("main").snapshotId
      yield* run("INSERT INTO t VALUES (4, 'b', 'di@y.io', '')")
      const visible = [
        [1, "xxx@x.xx"],
        [3, "xx@x.xx"]
      ]
      yield* Effect.gen(function* () {
        expect(yield* cells("SELECT id, email FROM t ORDER BY id")).toEqual(visible)
        expect(yield* cells("FROM v ORDER BY id")).toEqual(visible)
        expect(yield* cells("SELECT id, email FROM t LIMIT 2")).toEqual(visible)
        expect(yield* cells(`SELECT id, email FROM t AT (VERSION => ${first}) ORDER BY id`)).toEqual(visible)
        expect(yield* cells("SELECT count(*) FROM t")).toEqual([[2n]])
        const read = Read.stream((row) => Object.values(row), yield* load("t"), { columns: ["id", "email"] })
        expect(Chunk.toArray(yield* Stream.runCollect(read))).toEqual(visible)
      }).pipe(asTenant)
    })
  )

  it(
    "let the filter see raw values, and the caller's predicates only masked ones",
    inLake(function* () {
      yield* run(people)
      expect(yield* asTenant(cells("SELECT id FROM t WHERE email = 'ann@x.io'"))).toEqual([])
      expect(yield* asTenant(cells("SELECT id FROM t WHERE email = 'xx@x.xx' OR id = 9"))).toEqual([[3]])
      const hidingTenant = restricted({ where, masks: { tenant: "replace-with-null" } })
      expect(yield* hidingTenant(cells("SELECT id, tenant FROM t WHERE tenant IS NULL ORDER BY id"))).toEqual([
        [1, null],
        [3, null]
      ])
    })
  )

  it(
    "keep hidden rows from the caller's expressions and from statistics",
    inLake(function* () {
      yield* run(`${people}; INSERT INTO t VALUES (777, 'b', '', 'hidden'), (5, 'a', '', '50')`)
      const asEither = restricted({ where: Expression.or(where, Expression.equal("id", -1)) })
      yield* Effect.gen(function* () {
        expect(yield* cells("SELECT sum(id) FROM t WHERE note::INT > 0")).toEqual([[9n]])
        expect(yield* cells("SELECT count(*) FROM t WHERE CASE WHEN id = 2 THEN error(note) ELSE true END")).toEqual([
          [3n]
        ])
        const statistics = yield* Effect.either(cells("SELECT stats(id)::TEXT, stats(note)::TEXT FROM t ORDER BY id"))
        expect(JSON.stringify(statistics)).not.toMatch(/777|secret|hidden/)
      }).pipe(asEither)
    })
  )

  it(
    "prune files as the same filter would",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT, tenant TEXT, email TEXT) PARTITIONED BY (tenant);
        INSERT INTO t VALUES (1, 'a', ''), (2, 'b', ''), (3, 'c', '')`)
      yield* Recorder.clear
      expect(yield* asTenant(cells("SELECT id FROM t"))).toEqual([[1]])
      const files = (yield* Recorder.fileCalls)
        .flatMap(({ locations }) => locations)
        .filter((name) => name.endsWith(".parquet"))
      expect(new Set(files.map((name) => /tenant=\w/.exec(name)[0]))).toEqual(new Set(["tenant=a"]))
    })
  )

  it(
    "come before a LIMIT",
    inLake(function* () {
      yield* run(`CREATE TABLE t WITH ('write.parquet.row-group-limit' = 2048) AS
        SELECT range AS id, if(range < 4096, 'b', 'a') AS tenant, '' AS email FROM range(4100)`)
      expect(yield* asTenant(cells("SELECT id FROM t LIMIT 2"))).toHaveLength(2)
    })
  )

  it(
    "come after deletes",
    inLake(function* () {
      yield* run(`${people.replace(" AS FROM", ` ${modes(3, "merge-on-read")} AS FROM`)}; DELETE FROM t WHERE id = 1`)
      expect(yield* asTenant(cells("SELECT id FROM t"))).toEqual([[3]])
    })
  )
})

const inLake = lakeWith({}, policy)

describe("a restricted caller", () => {
  it(
    "is refused what shows files, positions or statistics",
    inLake(function* () {
      yield* run(people)
      yield* Effect.gen(function* () {
        const statements = [
          ...["files", "partitions", "manifests"].map((kind) => `FROM "t$${kind}"`),
          ...["_file", "_pos", "_row_id", "_last_updated_sequence_number"].map((column) => `SELECT ${column} FROM t`),
          "EXPLAIN FROM t",
          "EXPLAIN ANALYZE FROM t"
        ]
        for (const statement of statements) expect(yield* failure(statement), statement).toMatch(/^Forbidden/)
        const table = yield* load("t")
        expect(yield* Effect.flip(Scan.plan(table))).toMatchObject({ _tag: "Forbidden" })
        expect(yield* Effect.flip(Stream.runDrain(Scan.tasks(table)))).toMatchObject({ _tag: "Forbidden" })
        expect(yield* cells('SELECT operation, summary FROM "t$snapshots"')).toEqual([["append", new Map()]])
      }).pipe(asTenant)
    })
  )

  it(
    "cannot travel to before a column of the filter, nor to the raw values of a renamed one",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 'ann' AS mail; ALTER TABLE t RENAME mail TO email, ADD tenant TEXT")
      const past = `FROM t AT (VERSION => ${(yield* load("t")).metadata.refs.get("main").snapshotId})`
      expect(yield* asTenant(failure(past))).toMatch(/row filter cannot be applied/)
      expect(yield* restricted({ masks: { email: "mask-alphanum" } })(cells(past))).toEqual([["xxx"]])
    })
  )
})

describe("masks", () => {
  const littleEndian = (value, bytes) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer, 0, bytes)
  const cases: Array<[mask: string, type: string, value: string, masked: unknown]> = [
    ["mask-alphanum", "TEXT", "'Ab9 é😀(,.-@)\n_'", "xxnxxx(,.-@)xx"],
    ["mask-alphanum", "TEXT", "NULL", null],
    ["show-first-4", "TEXT", "'a😀cd-12'", "a😀cd-nn"],
    ["show-first-4", "TEXT", "'abc'", "abc"],
    ["show-last-4", "TEXT", "'4111-ab😀d'", "nnnn-ab😀d"],
    ["show-last-4", "TEXT", "'abc'", "abc"],
    ["replace-with-null", "INT[]", "[1]", null],
    ["mask-to-fixed-value", "TEXT", "NULL", "XXXXXXXX"],
    ["mask-to-fixed-value", "DECIMAL(5, 2)", "1.5", "0.00"],
    ["mask-to-fixed-value", "TIMESTAMPTZ", "now()", "1970-01-01T00:00:00.000000Z"],
    ["mask-to-fixed-value", "UUID", "uuid()", "00000000-0000-0000-0000-000000000000"],
    ["mask-to-fixed-value", "MAP(TEXT, INT)", "MAP {'a': 1}", new Map()],
    [
      "mask-to-fixed-value",
      "STRUCT(b BOOLEAN, d DATE, l INT[], t TIME, x BLOB)",
      "NULL",
      { b: false, d: "1970-01-01", l: [], t: "00:00:00.000000", x: new Uint8Array() }
    ],
    ["truncate-to-year", "DATE", "'1969-07-20'", "1969-01-01"],
    ["truncate-to-year", "TIMESTAMP_NS", "'2023-12-31 23:59:59.999999999'", "2023-01-01T00:00:00.000000000"],
    ["truncate-to-month", "TIMESTAMP", "'2024-02-29 12:00'", "2024-02-01T00:00:00.000000"],
    ["truncate-to-month", "TIMESTAMPTZ", "'2024-03-01 01:00:00+00'", "2024-03-01T00:00:00.000000Z"],
    ["truncate-to-month", "TIMESTAMPTZ_NS", "'2024-03-01 01:00:00+00'", "2024-03-01T00:00:00.000000000Z"],
    ["sha-256-global", "TEXT", "'é'", sha(Buffer.from("é")).toString("hex")],
    ["sha-256-global", "INT", "-2", sha(littleEndian(-2, 4)).readInt32LE()],
    ["sha-256-global", "BIGINT", "258", sha(littleEndian(258, 8)).readBigInt64LE()],
    ["sha-256-global", "BLOB", "'ab'", new Uint8Array(sha(Buffer.from("ab")))],
    ["sha-256-global", "INT", "NULL", null]
  ]

  it(
    "give what the specification says, in any session's zone",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE t (${cases.map(([, type], at) => `c${at} ${type}`).join(", ")}) WITH ('format-version' = 3);
        INSERT INTO t VALUES (${cases.map(([, , value]) => value).join(", ")})`)
      const inNewYork = Session.withSession(
        SessionContext.make({ identity: "alice", properties: { namespace, timezone: "America/New_York" } })
      )
      const [row] = yield* cells("FROM t").pipe(
        restricted({ masks: cases.map(([mask], at) => [`c${at}`, mask]) }),
        inNewYork
      )
      cases.forEach(([mask, type, , masked], at) => expect(row[at], `${mask} on ${type}`).toEqual(masked))
    })
  )

  it(
    "reach into structs, lists and the values of maps",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT, p STRUCT(name TEXT, age INT), l STRUCT(name TEXT)[], m MAP(TEXT, TEXT));
        INSERT INTO t VALUES (1, {name: 'ann', age: 3}, [{name: 'bo'}, NULL], MAP {'key': 'cy'}), (2, NULL, NULL, NULL)`)
      const masks = { "p.name": "mask-alphanum", "l.element.name": "mask-to-fixed-value", "m.value": "mask-alphanum" }
      expect(yield* restricted({ masks })(cells("FROM t WHERE p.name = 'xxx' OR k = 2 ORDER BY k"))).toEqual([
        [1, { name: "xxx", age: 3 }, [{ name: "XXXXXXXX" }, null], new Map([["key", "xx"]])],
        [2, null, null, null]
      ])
    })
  )

  it(
    "with a salt agree within one query or Read, and not between two",
    inLake(function* () {
      yield* run(`CREATE TABLE t (s TEXT, n INT) PARTITIONED BY (n); INSERT INTO t SELECT 'same', range FROM range(6);
        CREATE TABLE u AS SELECT 'same' AS s`)
      yield* Effect.gen(function* () {
        const joined = cells("SELECT DISTINCT s FROM t JOIN u USING (s)")
        const [first, second] = [yield* joined, yield* joined]
        expect(first).toEqual([[expect.stringMatching(/^[\da-f]{64}$/)]])
        expect(second).not.toEqual(first)
        const read = yield* Stream.runCollect(Read.stream((row) => row["s"], yield* load("t")))
        expect(new Set(read).size).toBe(1)
      }).pipe(restricted({ masks: { s: "sha-256-query-local" } }))
    })
  )
})
