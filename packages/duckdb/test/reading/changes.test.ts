/** The changelog, as a stream and as the relation behind `table_changes`. */
import { Changes, Policy, Read, Scan, Session, SessionContext, Write } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Properties, Recorder } from "@effect-iceberg/testing"
import { Chunk, Effect, FastCheck as fc, Fiber, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { cells, inAnyOrder, lakeWith, layouts, load, modes, run } from "../harness.js"
import { commit, equality, keys } from "./files.js"

const inLake = lakeWith(
  {},
  Policy.layer(({ identity }) =>
    identity === "bob"
      ? { where: Expression.equal("tenant", "a"), masks: { secret: "mask-to-fixed-value" } }
      : undefined
  )
)

const head = Effect.map(load("t"), ({ metadata }) => metadata.refs.get("main").snapshotId)
const collect = (options?) =>
  Effect.flatMap(load("t"), (table) =>
    Effect.map(Stream.runCollect(Changes.stream(Object.values, table, options)), Chunk.toArray)
  )
const brief = (options?) => Effect.map(collect(options), (changes) => changes.map(({ row, type }) => [type, ...row]))

/** The changes that some statements make. */
const changesOf = (statements) =>
  Effect.gen(function* () {
    const after = yield* head
    yield* run(statements)
    return yield* brief({ after })
  })

describe.each(layouts)("in version %i with %s", (version, mode) => {
  const step = fc.oneof(
    fc
      .array(fc.nat(5), { minLength: 1, maxLength: 4 })
      .map((ks) => `INSERT INTO t (k, n) SELECT unnest([${ks.join()}]), 0`),
    fc.nat(5).map((k) => `UPDATE t SET n = n + k % 2 WHERE k <= ${k}`),
    fc.nat(5).map((k) => `UPDATE t SET k = (k + 1) % 6 WHERE k = ${k}`),
    fc.nat(5).map((k) => `DELETE FROM t WHERE k = ${k} OR n > 1`),
    fc.nat(5).map(
      (k) => `MERGE INTO t USING (SELECT ${k} AS k UNION SELECT 1) s ON t.k = s.k
        WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT (k, n) VALUES (s.k, 1)`
    ),
    fc.constantFrom(
      "OPTIMIZE t FULL",
      "ALTER TABLE t ADD COLUMN IF NOT EXISTS extra TEXT",
      "ALTER TABLE t ALTER n TYPE BIGINT"
    ),
    fc.nat(5).map((k) => ({ deleteKey: k }))
  )

  it(
    "the changes, replayed onto the first snapshot, give each later one",
    inLake(function* () {
      const { numRuns, seed } = Properties.parameters(1)
      for (const steps of fc.sample(fc.array(step, { minLength: 7, maxLength: 7 }), {
        numRuns,
        seed: seed + version + mode.length
      })) {
        yield* run(`DROP TABLE IF EXISTS t; CREATE TABLE t (k INT, n INT) ${modes(version, mode)};
          INSERT INTO t SELECT range % 4, 0 FROM range(7)`)
        const first = yield* head
        for (const one of steps) {
          yield* typeof one === "string" ? run(one) : Effect.flatMap(keys(String(one.deleteKey), equality), commit)
        }

        const rowsAt = (id) =>
          Effect.map(cells(`SELECT [k, n]::INT[] FROM t AT (VERSION => ${id})`), (rows) => inAnyOrder(rows.flat()))
        const rows = yield* rowsAt(first)
        const commits = Changes.commits((row) => [row["k"], Number(row["n"])], yield* load("t"), { after: first })
        for (const { changes, snapshot } of yield* Stream.runCollect(commits)) {
          const found = Chunk.toArray(yield* Stream.runCollect(changes))
          for (const { row, type } of found) {
            if (type === "INSERT" || type === "UPDATE_AFTER") rows.push(fc.stringify(row))
            else
              expect(rows.splice(rows.indexOf(fc.stringify(row)), 1), fc.stringify(steps)).toEqual([fc.stringify(row)])
          }
          const expected = yield* rowsAt(snapshot.snapshotId)
          expect(rows.toSorted(), fc.stringify(steps)).toEqual(expected)
        }
      }
    })
  )

  it(
    "an update pairs by row id or by identifier, and rows that were carried over do not show",
    inLake(function* () {
      yield* run(
        `CREATE TABLE t (k INT NOT NULL, x DOUBLE) ${modes(version, mode)}; INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)`
      )
      const [before, after] = version === 3 ? ["UPDATE_BEFORE", "UPDATE_AFTER"] : ["DELETE", "INSERT"]
      expect(yield* changesOf("UPDATE t SET x = CASE k WHEN 2 THEN '-0.0'::DOUBLE ELSE x END WHERE k >= 2")).toEqual([
        [before, 2, 0],
        [after, 2, -0]
      ])
      expect(
        yield* changesOf(`ALTER TABLE t ADD PRIMARY KEY (k); OPTIMIZE t FULL;
          MERGE INTO t USING (VALUES (1), (3), (4)) s(k) ON t.k = s.k WHEN MATCHED AND t.k = 3 THEN DELETE
          WHEN MATCHED THEN UPDATE SET x = 5 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 9)`)
      ).toEqual([
        ["DELETE", 3, 0],
        ["UPDATE_BEFORE", 1, 0],
        ["UPDATE_AFTER", 1, 5],
        ["INSERT", 4, 9]
      ])
    })
  )
})

describe("changes", () => {
  it(
    "read only the files that changed",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT, p INT) PARTITIONED BY (p) ${modes(3, "merge-on-read")};
        INSERT INTO t SELECT range, range % 3 FROM range(9); DELETE FROM t WHERE k = 0`)
      const after = yield* head
      yield* run("DELETE FROM t WHERE k = 1")
      yield* Recorder.clear
      expect(yield* brief({ after, columns: ["k"] })).toEqual([["DELETE", 1]])
      const files = (yield* Recorder.fileCalls)
        .flatMap(({ locations }) => locations)
        .filter((name) => name.endsWith(".parquet"))
      expect([...new Set(files)]).toEqual([expect.stringContaining("p=1")])
    })
  )

  it(
    "keep an update's two rows in order when it changes the identifier",
    inLake(function* () {
      yield* run(`CREATE TABLE t (k INT PRIMARY KEY) ${modes(3, "copy-on-write")}; INSERT INTO t VALUES (5)`)
      expect(yield* changesOf("UPDATE t SET k = 1")).toEqual([
        ["UPDATE_BEFORE", 5],
        ["UPDATE_AFTER", 1]
      ])
    })
  )

  it(
    "start at a time before the first commit, but not at one before the table was replaced",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      expect(yield* brief({ after: { timestampMs: 0 } })).toEqual([["INSERT", 1]])
      const after = { timestampMs: (yield* load("t")).metadata.lastUpdatedMs }
      yield* Effect.sleep("2 millis")
      for (const statement of [
        "CREATE OR REPLACE TABLE t (k INT)",
        "INSERT INTO t VALUES (2)",
        "EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 DAY"
      ]) {
        yield* run(statement)
        expect((yield* Effect.flip(collect({ after })))._tag, statement).toBe("Invalid")
      }
    })
  )

  it(
    "refuse an option that is misspelt or of the wrong kind, as reads and scans do",
    inLake(function* () {
      const id = yield* Effect.zipRight(run("CREATE TABLE t AS SELECT 1 AS k"), head)
      const table = yield* load("t")
      const attempts = [
        ...[{ from: id }, { after: null }, { after: String(id) }, { to: id }, { follow: "soon" }].map(collect),
        ...[{ appendAfter: id }, { at: id }, { at: { snapshotId: Number(id) } }].flatMap((options) => [
          Stream.runDrain(Read.batches(table, options)),
          Stream.runDrain(Scan.tasks(table, options)),
          Scan.plan(table, options)
        ])
      ]
      for (const attempt of attempts) expect((yield* Effect.flip(attempt)).message).toMatch(/option/)
    })
  )

  it(
    "resume after the last whole commit, and follow the table",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS k")
      const first = yield* head
      yield* run("INSERT INTO t VALUES (2), (3)")
      const second = yield* head
      expect((yield* collect()).map(({ resumeAfter, snapshotId }) => [snapshotId, resumeAfter])).toEqual([
        [first, first],
        [second, first],
        [second, second]
      ])

      const following = Changes.stream(Object.values, yield* load("t"), { after: second, follow: "5 millis" })
      const fiber = yield* Effect.fork(Stream.runCollect(Stream.take(following, 2)))
      yield* run("OPTIMIZE t; DELETE FROM t WHERE k = 1; INSERT INTO t VALUES (4)")
      expect(Chunk.toArray(yield* Fiber.join(fiber)).map(({ row, type }) => [type, ...row])).toEqual([
        ["DELETE", 1],
        ["INSERT", 4]
      ])
    })
  )

  it(
    "fail where history has a gap, and start from the oldest snapshot where none is named",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT unnest([1, 2]) AS k")
      const first = yield* head
      const second = yield* Effect.zipRight(run("INSERT INTO t VALUES (3)"), head)
      yield* run("DELETE FROM t WHERE k = 1; EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 DAY RETAIN LAST 1")
      expect((yield* Effect.flip(collect({ after: first }))).message).toMatch(/expired/)
      expect((yield* Effect.flip(collect({ after: second }))).message).toMatch(/parent has expired/)
      expect(inAnyOrder(yield* brief())).toEqual(
        inAnyOrder([
          ["INSERT", 2],
          ["INSERT", 3]
        ])
      )
    })
  )

  it(
    "of a restricted table tell only of what the caller sees",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE t (k INT, tenant TEXT, secret INT) ${modes(3, "copy-on-write")};
        INSERT INTO t VALUES (1, 'a', 7), (2, 'b', 7), (3, 'a', 7), (4, 'b', 7)`)
      const after = yield* head
      yield* run(`UPDATE t SET secret = 8; DELETE FROM t WHERE k = 4; UPDATE t SET tenant = if(k = 2, 'a', 'b') WHERE k > 1;
        INSERT INTO t VALUES (5, 'b', 7), (6, 'a', 7)`)
      const asBob = Session.withSession(SessionContext.make({ identity: "bob", properties: { namespace } }))
      expect(yield* asBob(brief({ after }))).toEqual([
        ["DELETE", 3, "a", 0],
        ["INSERT", 2, "a", 0],
        ["INSERT", 6, "a", 0]
      ])

      const commits = Effect.flatMap(load("t"), (table) => Stream.runCollect(Changes.commits(Object.values, table)))
      const [{ snapshot }] = yield* asBob(commits)
      expect([snapshot.summary, snapshot.addedRows]).toEqual([{ operation: "append" }, 0n])
    })
  )

  it(
    "are what appendedAfter points to over an upsert",
    inLake(function* () {
      yield* run(
        "CREATE TABLE t (k INT NOT NULL, s TEXT); ALTER TABLE t ADD PRIMARY KEY (k); INSERT INTO t VALUES (1, 'a')"
      )
      const appendedAfter = yield* head
      yield* Write.upsert(yield* load("t"), [
        { k: 1, s: "b" },
        { k: 2, s: "c" }
      ])
      const read = (options?) =>
        Effect.flatMap(load("t"), (table) =>
          Stream.runCollect(Read.stream(Object.values, table, { appendedAfter, ...options }))
        )
      expect((yield* Effect.flip(read())).message).toMatch(/Changes.stream/)
      expect(Chunk.toArray(yield* read({ skipOverwrites: true }))).toEqual([])
    })
  )
})
