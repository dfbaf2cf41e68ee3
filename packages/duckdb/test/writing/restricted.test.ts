/** A restricted caller changes only the rows that it sees, and learns nothing of the others. */
import { sql, Write } from "@effect-iceberg/core"
import { Expression } from "@effect-iceberg/format"
import { Lakehouse, Properties } from "@effect-iceberg/testing"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { comparable } from "../../../testing/src/internal/sqlCases.js"
import { thresholds } from "../../src/internal/limits.js"
import { generator, pool } from "../generator.js"
import { cells, counts, failure, inSession, lakeWith, layouts, modes, policy, restricted, run } from "../harness.js"
import { onEngine } from "../judge.js"

const inLake = lakeWith({}, policy)
const inLargeLake = lakeWith({ [thresholds]: { materializedBytes: 0, changeBatchBytes: 1 } }, policy)

const asTenant = restricted({
  where: Expression.equal("tenant", "a"),
  masks: { email: "mask-alphanum", "card.pin": "replace-with-null" }
})

const people = (
  layout = ""
) => `CREATE TABLE t (id INT PRIMARY KEY, tenant TEXT, email TEXT, card STRUCT(kind TEXT, pin INT)) ${layout};
  INSERT INTO t VALUES (1, 'a', 'ann@x', {kind: 'v', pin: 11}), (2, 'b', 'bo@y', {kind: 'v', pin: 22}),
    (3, 'a', 'cy@z', {kind: 'v', pin: 33}), (4, NULL, 'di@y', NULL)`

const stored = cells("SELECT concat_ws(' ', id, tenant, email, card.kind, card.pin) FROM t ORDER BY ALL").pipe(
  Effect.map((rows) => rows.flat())
)
const hidden = ["2 b bo@y v 22", "4 di@y"]

describe.each([
  [2, "copy-on-write"],
  [3, "merge-on-read"]
])("a restricted caller in version %i by %s", (version, mode) => {
  it(
    "keeps hidden rows, and the raw values that it does not set",
    inLake(function* () {
      yield* run(people(modes(version, mode)))
      yield* Effect.gen(function* () {
        expect(yield* cells("UPDATE t SET card.kind = email WHERE email LIKE 'xxx@%' RETURNING email, card")).toEqual([
          ["xxx@x", { kind: "xxx@x", pin: null }]
        ])
        expect(yield* counts("DELETE FROM t WHERE email = 'cy@z' OR card.pin = 33 OR id = 2")).toEqual([0, 0, 0])
        expect(
          yield* Write.upsert(
            "t",
            [2, 3].map((id) => ({ id, tenant: "a" }))
          )
        ).toMatchObject({ rowsInserted: 1, rowsUpdated: 1 })
        expect(yield* Write.update("t", { set: { email: "new" }, where: sql`id = 2` })).toMatchObject({
          rowsUpdated: 1
        })
      }).pipe(asTenant)
      expect(yield* stored).toEqual(["1 a ann@x xxx@x 11", "2 a new", hidden[0], "3 a cy@z v 33", hidden[1]])

      const merge = `MERGE INTO t USING (VALUES (1), (4)) s(id) USING (id) WHEN MATCHED THEN UPDATE SET id = 5
        WHEN NOT MATCHED THEN INSERT (id, tenant) VALUES (id, 'a') WHEN NOT MATCHED BY SOURCE THEN DELETE RETURNING email`
      expect((yield* asTenant(cells(merge))).flat()).toEqual(expect.arrayContaining(["xxx@x", "xx@x", "xxx", null]))
      expect(yield* stored).toEqual([hidden[0], "4 a", hidden[1], "5 a ann@x xxx@x 11"])

      expect(yield* asTenant(counts("INSERT OVERWRITE t (id, tenant) VALUES (6, 'a')"))).toEqual([1, 0, 2])
      expect(yield* asTenant(Write.overwrite("t", [{ id: 7, tenant: "a" }]))).toMatchObject({ rowsDeleted: 1 })
      expect(yield* asTenant(counts("TRUNCATE t"))).toEqual([0, 0, 1])
      expect(yield* stored).toEqual(hidden)
    })
  )
})

describe("a restricted caller", () => {
  it(
    "writes no row that its filter would hide",
    inLake(function* () {
      yield* run(people())
      const before = yield* Lakehouse.files
      for (const statement of [
        "INSERT INTO t (id, tenant) VALUES (5, 'a'), (6, 'b')",
        "INSERT INTO t (id) VALUES (5)",
        "INSERT OVERWRITE t (id, tenant) VALUES (5, 'b')",
        "INSERT OR REPLACE INTO t (id, tenant) VALUES (1, 'b')",
        "INSERT OR REPLACE INTO t (id, tenant) VALUES (1, 'a'), (2, 'b')",
        "UPDATE t SET tenant = NULL WHERE id = 1",
        "INSERT INTO t (id, tenant) VALUES (5, 'A' COLLATE NOCASE)",
        "INSERT INTO t (id, tenant) SELECT 5, 'á' COLLATE NOACCENT",
        "UPDATE t SET tenant = 'A' COLLATE NOCASE WHERE id = 1",
        "MERGE INTO t USING (SELECT 9 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT (id) VALUES (id)",
        "CREATE OR REPLACE TABLE t AS FROM t",
        "INSERT INTO t AT (BRANCH => 'new') (id, tenant) VALUES (5, 'a')"
      ]) {
        expect(yield* asTenant(failure(statement)), statement).toMatch(/^Forbidden/)
      }
      for (const write of [Write.append, Write.overwrite, Write.upsert]) {
        expect((yield* asTenant(Effect.flip(write("t", [{ id: 1, tenant: "b" }]))))._tag).toBe("Forbidden")
      }
      expect(yield* Lakehouse.files).toEqual(before)
    })
  )

  it(
    "reaches no row's file or position, and upserts by no masked key",
    inLake(function* () {
      yield* run(people())
      for (const value of ["t", "#6", "__iceberg_position", "t.__iceberg_file", "(SELECT u FROM (SELECT t.*) u)"]) {
        expect(yield* asTenant(failure(`UPDATE t SET email = ${value}`))).toMatch(/^Unsupported/)
      }
      const upsert = "INSERT INTO t (id, tenant, email) VALUES (1, 'a', 'ann@x') ON CONFLICT (email) DO NOTHING"
      expect(yield* asTenant(failure(upsert))).toMatch(/^Unsupported.*masked/)
    })
  )

  it(
    "drops a file unread only if it sees all of it",
    inLake(function* () {
      yield* run(people("PARTITIONED BY (truncate(3, id))"))
      expect(yield* asTenant(counts("DELETE FROM t WHERE id >= 0"))).toEqual([0, 0, 2])
      expect(yield* stored).toEqual(hidden)
    })
  )
})

const { numRuns, seed } = Properties.parameters(1)

/** Two lakes agree in what the caller sees. The hidden values of one are like the visible ones, and of the other 777x. */
const scenario = Effect.fnUntraced(function* (namespace, index) {
  const random = generator(seed * 1000 + index, { failing: true })
  const [first, second, viewName] = random.some(pool, 3)
  const tables = [first, second].map(random.table)
  const restrictionsOf = ({ columns: [, filtered, { fields, name }] }) => ({
    where: Expression.lessThan(filtered.name, 5),
    masks: { [fields ? `${name}.${fields[0]}` : name]: index % 2 ? "replace-with-null" : "mask-to-fixed-value" }
  })
  const asCaller = restricted(({ name }) => restrictionsOf(tables.find((table) => table.name === name)))
  const worlds = [
    { name: namespace, secret: () => random.below(5), hiddenRows: 2 },
    { name: `${namespace}_twin`, secret: () => 7770 + random.below(10), hiddenRows: 5 }
  ].map((world) => ({ ...world, within: inSession({ namespace: world.name }) }))
  yield* run(`CREATE SCHEMA ${worlds[1].name}`)

  for (const table of tables) {
    const [key, , { fields }] = table.columns
    const visible = random.times(4, (id) => [id, random.below(5), random.below(5)])
    for (const { hiddenRows, secret, within } of worlds) {
      const row = ([id, filtered, shown]) => `(${id}, ${filtered}, ${fields ? `(${secret()}, ${shown})` : secret()})`
      const rows = [...visible, ...random.times(hiddenRows, () => [secret(), 5 + secret(), secret()])].map(row)
      const layout = `PARTITIONED BY (bucket(2, ${key.name})) ${modes(...layouts[(2 * index + tables.indexOf(table)) % 4])}`
      yield* within(
        run(
          `CREATE TABLE ${table.name} (${random.definition(table)}) ${layout}; INSERT INTO ${table.name} VALUES ${rows.join(", ")}`
        )
      )
    }
  }

  const readable = [...tables]
  const view = random.view(tables)
  const made = yield* Effect.forEach(worlds, ({ within }) => within(onEngine(`CREATE VIEW ${viewName} AS ${view.sql}`)))
  if (made[0].error === undefined) readable.push({ name: viewName, columns: view.columns })

  const hiddenRows = Effect.forEach(worlds, ({ within }) =>
    Effect.forEach(tables, ({ columns, name }) =>
      within(cells(`FROM ${name} WHERE ${columns[1].name} >= 5 ORDER BY ALL`))
    )
  )
  const before = yield* hiddenRows

  const seenIn = ({ name, within }, statement) =>
    Effect.map(within(asCaller(onEngine(statement))), ({ counts, error, rows }) => {
      expect(JSON.stringify([error, rows]), statement).not.toMatch(/\b777\d\b/)
      // Which of several failing rows comes first is not defined.
      const failed = error?.startsWith("ExecutionFailure") ? "ExecutionFailure" : error?.replaceAll(name, "")
      return { failed, counts, rows: rows && comparable(rows) }
    })
  const expectSame = Effect.fnUntraced(function* (statement) {
    const [one, other] = yield* Effect.forEach(worlds, (world) => seenIn(world, statement))
    expect(one, statement).toEqual(other)
  })

  for (let step = 0; step < 16; step++) {
    const kind = random.pick(["query", "query", "insert", "update", "update", "delete", "merge", "merge", "upsert"])
    yield* expectSame(kind === "query" ? random.query(readable) : random.change(kind, readable, random.pick(tables)))
  }
  for (const { name } of tables) yield* expectSame(`FROM ${name}`)
  expect(yield* hiddenRows).toEqual(before)
})

it.each(Array.from({ length: numRuns }, (_, index) => index))(
  "tells nothing of hidden rows and masked values in scenario %i",
  (index) =>
    (index % 4 === 1 || index % 4 === 2 ? inLargeLake : inLake)(function* (namespace) {
      yield* scenario(namespace, index)
    })()
)
