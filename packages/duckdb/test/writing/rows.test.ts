import { DuckDBInstance } from "@duckdb/node-api"
import { Catalog, Query, Scan, sql, Transaction, Write } from "@effect-iceberg/core"
import { Datum, Expression, PartitionSpec, TableSchema, Transform, Type } from "@effect-iceberg/format"
import { Arbitraries, Lakehouse, Properties } from "@effect-iceberg/testing"
import { DateTime, Effect, Either, FastCheck as fc, Option, Schema, Stream } from "effect"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { cells, create, inAnyOrder, inLake, inSession, layouts, load, modes, run, tasks } from "../harness.js"

const boundsOf = (file, id, type) =>
  [file.columns.get(id).lowerBound, file.columns.get(id).upperBound].map(
    (bytes) => bytes && Either.getOrThrow(Datum.fromBytes(type, bytes))
  )

/** The rows as they are stored, with the columns that a table does not show. */
const readParquet = (bytes) =>
  Effect.promise(async () => {
    const folder = await mkdtemp(join(tmpdir(), "stored-"))
    const instance = await DuckDBInstance.create()
    try {
      await writeFile(join(folder, "file.parquet"), bytes)
      const connection = await instance.connect()
      return (
        await connection.runAndReadAll("FROM read_parquet($1) ORDER BY id", [join(folder, "file.parquet")])
      ).getRowObjects()
    } finally {
      instance.closeSync()
      await rm(folder, { recursive: true })
    }
  })

describe("data files", () => {
  const options = { extremes: false }

  it("hold any rows of any schema", () =>
    fc.assert(
      fc.asyncProperty(
        Arbitraries.schema({ formatVersion: 3 }).chain((schema) =>
          fc.tuple(
            fc.constant(schema),
            Arbitraries.partitionTerms(schema),
            fc.array(Arbitraries.row(schema, options), { maxLength: 6 })
          )
        ),
        ([schema, terms, rows]) =>
          inLake(function* (namespace) {
            yield* Write.append(yield* create(namespace, schema, terms, { "format-version": "3" }), rows)
            expect(inAnyOrder((yield* run("INSERT INTO t FROM t; OPTIMIZE t FULL; FROM t")).rows)).toEqual(
              inAnyOrder([...rows, ...rows])
            )
          })()
      ),
      Properties.parameters(13)
    ))

  const types = [
    "boolean",
    "int",
    "long",
    "float",
    "double",
    "decimal(9,2)",
    "decimal(18,18)",
    "decimal(38,4)",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "timestamp_ns",
    "timestamptz_ns",
    "string",
    "uuid",
    "fixed[5]",
    "binary"
  ]
  const transforms = ["identity", "bucket[1000003]", "truncate[3]", "year", "month", "day", "hour"].map(Transform.parse)

  it.each(types)("have the partitions and bounds that the format gives for %s", (name) =>
    inLake(function* (namespace) {
      const type = Type.parse(name)
      const datums = fc.sample(Arbitraries.datum(type, options), Properties.parameters(8))
      const accepted = transforms.filter((transform) => Transform.accepts(transform, type))
      const columns = accepted.map((_, index) => ({ name: `c${index}`, type }))
      const terms = accepted.map((transform, index) => ({ column: `c${index}`, transform }))
      const table = yield* create(namespace, TableSchema.make(columns), terms, {
        "format-version": "3",
        "write.metadata.metrics.default": "full"
      })

      // Each row has one column that is not null, and so tries one transform.
      yield* Write.append(
        table,
        columns.flatMap(({ name }) => datums.map((datum) => ({ [name]: Datum.toValue(type)(datum) })))
      )
      const partitions = accepted.flatMap((transform, index) =>
        datums.map((datum) =>
          accepted.map((_, other) => (other === index ? Transform.apply(transform, type)(datum) : null))
        )
      )
      const files = (yield* tasks("t")).map(({ file }) => file)
      const key = (partition) => PartitionSpec.key(0, partition)
      expect(inAnyOrder(files.flatMap((file) => Array(file.recordCount).fill(key(file.partition))))).toEqual(
        inAnyOrder(partitions.map(key))
      )
      expect(files).toHaveLength(new Set(partitions.map(key)).size)

      for (const file of files.filter(
        ({ partition: [value] }) => value !== null && value !== 0 && !Number.isNaN(value)
      )) {
        expect(boundsOf(file, 1, type)).toEqual([file.partition[0], file.partition[0]])
      }
    })()
  )

  it(
    "sort by a bucket as the format computes it",
    inLake(function* () {
      yield* run(`CREATE TABLE t (n BIGINT, d DECIMAL(20, 2), s TEXT) SORTED BY (bucket(3, n), bucket(5, d) DESC, bucket(1009, s));
      INSERT INTO t SELECT (range - 150) * 99999999977, (range - 150) * 1.28, repeat('é', range % 7) || range FROM range(300)`)
      const bucket = (count, type, value) =>
        Transform.apply(Transform.bucket(count), type)(Either.getOrThrow(Datum.fromValue(type, value)))
      const keys = (yield* cells("FROM t")).map(
        ([n, d, s]) =>
          bucket(3, Type.long, n) * 1e5 - bucket(5, Type.decimal(20, 2), d) * 1e4 + bucket(1009, Type.string, s)
      )
      expect(keys).toEqual(keys.toSorted((a, b) => a - b))
    })
  )

  it(
    "count nulls and NaNs, and cut long bounds as the properties say",
    inLake(function* () {
      yield* run(`CREATE TABLE t (d DOUBLE, s TEXT, c INT, n INT, r STRUCT(x INT), l INT[])
        WITH ('write.metadata.metrics.column.c' = 'counts', 'write.metadata.metrics.column.n' = 'none');
      INSERT INTO t VALUES ('nan', repeat('😀', 300), 1, 1, NULL, [1]), (0, NULL, 2, 2, {x: NULL}, []), (2, NULL, 3, 3, {x: 5}, NULL)`)
      const [{ file }] = yield* tasks("t")
      expect(file.columns.get(1)).toMatchObject({ valueCount: 3, nullCount: 0, nanCount: 1 })
      expect(boundsOf(file, 1, Type.double)).toEqual([-0, 2])
      expect(boundsOf(file, 2, Type.string)).toEqual(["😀".repeat(16), `${"😀".repeat(15)}😁`])
      expect([file.columns.get(3).valueCount, file.columns.get(3).lowerBound, file.columns.get(4).valueCount]).toEqual([
        3,
        undefined,
        undefined
      ])
      expect(file.columns.get(7)).toMatchObject({ valueCount: 3, nullCount: 2 })
      expect(file.columns.get(8).lowerBound).toBeUndefined()
      expect(file.splitOffsets).toEqual([4])
    })
  )

  it(
    "have bounds that span all their row groups",
    inLake(function* () {
      yield* run(`CREATE TABLE t WITH ('write.parquet.row-group-limit' = 2048) AS
        SELECT range AS up, -range AS down FROM range(5000)`)
      const [{ file }] = yield* tasks("t")
      expect(file.splitOffsets.length).toBeGreaterThan(1)
      expect([1, 2].flatMap((id) => boundsOf(file, id, Type.long))).toEqual([0n, 4999n, -4999n, 0n])
    })
  )

  it(
    "end near the target size, with fixed columns in several row groups",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id BIGINT, h FIXED(16), few FIXED(1)[])
        WITH ('write.target-file-size-bytes' = 200000, 'write.parquet.row-group-limit' = 2048);
      INSERT INTO t SELECT range, unhex(md5(range::TEXT)), [encode((range % 3)::TEXT), NULL] FROM range(40000)`)
      const files = (yield* tasks("t")).map(({ file }) => file)
      expect(files.length).toBeGreaterThan(2)
      expect(Math.max(...files.map((file) => file.sizeInBytes))).toBeLessThan(400_000)
      expect(
        yield* cells("SELECT count(*) FROM t WHERE h = unhex(md5(id::TEXT)) AND few[1] = encode((id % 3)::TEXT)")
      ).toEqual([[40000n]])
    })
  )
})

describe("Write", () => {
  it(
    "appends a stream of encoded rows in one snapshot, or none of it",
    inLake(function* () {
      yield* run("CREATE TABLE t (id BIGINT NOT NULL, ts TIMESTAMPTZ, note TEXT DEFAULT 'none')")
      const schema = Schema.Struct({
        id: Schema.Int,
        at: Schema.propertySignature(Schema.Date).pipe(Schema.fromKey("ts"))
      })
      const rows = Stream.map(Stream.range(1, 5000), (id) => ({ id, at: new Date(id) }))

      const before = yield* Lakehouse.files
      expect(yield* Effect.flip(Write.append("t", Stream.concat(rows, Stream.fail("cut")), { schema }))).toBe("cut")
      for (const [row, message] of [
        [{ id: 1.5 }, /id: long cannot hold/],
        [{}, /id: is required/],
        [{ id: 1, typo: 1 }, /typo/],
        [7, /object/]
      ]) {
        expect(yield* Effect.flip(Write.append("t", [row]))).toMatchObject({
          _tag: "RowMismatch",
          message: expect.stringMatching(message)
        })
      }
      expect(yield* Lakehouse.files).toEqual(before)

      expect(yield* Write.append("t", rows, { schema })).toMatchObject({ rowsInserted: 5000 })
      expect(yield* cells("SELECT count(*), max(ts), max(note) FROM t")).toEqual([
        [5000n, "1970-01-01T00:00:05.000000Z", "none"]
      ])
      expect((yield* load("t")).metadata.snapshots).toHaveLength(1)
    })
  )

  it(
    "stores an instant as a parameter does, in any zone",
    inLake(function* (namespace) {
      yield* run(
        "CREATE TABLE t (id INT, ts TIMESTAMP, ns TIMESTAMP_NS, l TIMESTAMP[], z TIMESTAMPTZ) WITH ('format-version' = 3)"
      )
      const at = new Date("2024-07-01T02:30:00Z")
      yield* Effect.all([
        run(sql`INSERT INTO t VALUES (1, ${at}, ${at}, ${[at]}, ${at}), (2, NULL, NULL, NULL, NULL)`),
        Write.update("t", { set: { ts: at, ns: at, l: [at], z: at }, where: sql`id = 2` }),
        Write.append("t", [{ id: 3, ts: at, ns: DateTime.unsafeMake(at), l: [at], z: at }])
      ]).pipe(inSession({ namespace, timezone: "America/New_York" }))
      const local = "2024-06-30T22:30:00.000000"
      expect(yield* cells("SELECT DISTINCT ts, ns, l, z FROM t")).toEqual([
        [local, `${local}000`, [local], "2024-07-01T02:30:00.000000Z"]
      ])
    })
  )

  it(
    "takes no promise, option or other object without keys for a struct or a map",
    inLake(function* () {
      yield* run("CREATE TABLE t (s STRUCT(a INT), m MAP(TEXT, INT))")
      for (const value of [
        Promise.resolve({ a: 1 }),
        Option.none(),
        Option.some({ a: 1 }),
        /a/,
        new Date(0),
        new Set()
      ]) {
        for (const row of [{ s: value }, { m: value }]) {
          expect((yield* Effect.flip(Write.append("t", [row])))._tag).toBe("RowMismatch")
        }
      }
    })
  )

  it(
    "changes a plain table in one transaction",
    inLake(function* (namespace) {
      yield* run("CREATE TABLE t (id INT PRIMARY KEY, n INT, tags TEXT[])")
      const table = yield* (yield* Catalog.Catalog).loadTable(`${namespace}.t`)
      yield* Transaction.run(table, (transaction) =>
        Effect.all([
          Write.append(transaction, [
            { id: 1, n: 1 },
            { id: 2, n: 2 }
          ]),
          Write.upsert(transaction, [
            { id: 2, n: 20 },
            { id: 3, n: 3 }
          ]),
          Write.update(transaction, { set: { n: sql`n + ${100}`, tags: ["x"] }, where: sql`id > ${1}` }),
          Write.delete(transaction, { where: Expression.equal("id", 3) })
        ])
      )
      expect(yield* cells("FROM t ORDER BY id")).toEqual([
        [1, 1, null],
        [2, 120, ["x"]]
      ])
      for (const where of [sql`id IN (SELECT id FROM t)`, sql`true) OR (true`]) {
        expect((yield* Effect.flip(Write.delete("t", { where })))._tag).toBe("InvalidStatement")
      }
    })
  )

  it(
    "conflicts with a change to the same rows, and not with one to others",
    inLake(function* () {
      yield* run("CREATE TABLE t (id INT PRIMARY KEY, p INT) PARTITIONED BY (p); INSERT INTO t VALUES (1, 1), (2, 2)")
      const stale = yield* load("t")
      yield* run("UPDATE t SET id = 10 WHERE p = 1")
      expect((yield* Effect.flip(Write.delete(stale, { where: Expression.equal("p", 1) })))._tag).toBe(
        "ValidationConflict"
      )
      expect(yield* Write.upsert(stale, [{ id: 2, p: 3 }])).toMatchObject({ rowsUpdated: 1 })
    })
  )

  it(
    "conflicts with a new row that its condition or its keys would have met",
    inLake(function* () {
      yield* run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
      const stale = yield* load("t")
      yield* run("INSERT INTO t VALUES (2)")
      for (const write of [Write.upsert(stale, [{ id: 2 }]), Write.delete(stale, { where: sql`id < 3` })]) {
        expect((yield* Effect.flip(write))._tag).toBe("ValidationConflict")
      }
      expect(yield* cells("FROM t ORDER BY id")).toEqual([[1], [2]])
    })
  )

  it(
    "pipes a query into an append",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT range AS id FROM range(3000)")
      const doubled = Query.stream((row) => row, sql`SELECT id * 2 AS id FROM t`)
      expect(yield* Write.append("t", doubled)).toMatchObject({ rowsInserted: 3000 })
    })
  )
})

describe.each(layouts)("version %i by %s", (version, mode) => {
  const id = fc.integer({ min: 0, max: 11 })
  const row = fc.record({ id, p: fc.option(fc.nat(2)), n: fc.nat(9) }, { noNullPrototype: true })
  const rows = fc.uniqueArray(row, { selector: (one) => one.id, minLength: 1, maxLength: 6 })
  const schema = TableSchema.make({ id: Type.int, p: Type.int, n: Type.int })
  const condition = fc.oneof(
    id.map((k) => [`id < ${k}`, Expression.lessThan("id", k)]),
    fc.nat(2).map((k) => [`p = ${k}`, Expression.equal("p", k)]),
    fc
      .nat(9)
      .map((k) => [
        `n + 0 > ${k} AND p <> 1`,
        Expression.and(Expression.greaterThan("n", k), Expression.notEqual("p", 1))
      ])
  )
  const values = (given) => `VALUES ${given.map(({ id, n, p }) => `(${id}, ${p}::INT, ${n})`).join(", ")}`
  const without = (model, filter) => model.filter((one) => !Arbitraries.matches(filter, schema)(one))
  const find = (given, one) => given.find(({ id }) => id === one.id)
  const updated = (model, filter) =>
    model.map((one) => (Arbitraries.matches(filter, schema)(one) ? { ...one, n: one.n + 1, p: one.n % 3 } : one))

  const operations = {
    insert: (model, given) => [run(`INSERT INTO t ${values(given)}`), [...model, ...given]],
    append: (model, given) => [Write.append("t", given), [...model, ...given]],
    deleteSql: (model, _, [where, filter]) => [run(`DELETE FROM t WHERE ${where}`), without(model, filter)],
    delete: (model, _, [, where]) => [Write.delete("t", { where }), without(model, where)],
    update: (model, _, [where, filter]) => [
      run(`UPDATE t SET n = n + 1, p = n % 3 WHERE ${where}`),
      updated(model, filter)
    ],
    overwrite: (model, given, [, where]) => [
      Write.overwrite("t", given, { where }),
      [...without(model, where), ...given]
    ],
    upsert: (model, given) => [
      Write.upsert("t", given, { keys: ["id"] }),
      [...model.map((one) => find(given, one) ?? one), ...given.filter((one) => !find(model, one))]
    ],
    merge: (model, given) => [
      run(`MERGE INTO t USING (${values(given)}) s(id, p, n) ON s.id = t.id
        WHEN MATCHED AND s.n < 3 THEN DELETE WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *`),
      [
        ...model.flatMap((one) => {
          const match = find(given, one)
          return !match ? [one] : match.n < 3 ? [] : [{ ...one, n: one.n + match.n }]
        }),
        ...given.filter((one) => !find(model, one))
      ]
    ],
    compact: (model) => [Write.compact("t"), model],
    repartition: (model, [{ n }]) => [run(`ALTER TABLE t SET PARTITIONED BY (${n % 2 ? "p" : "bucket(2, id)"})`), model]
  }

  const names = Object.keys(operations)

  it("matches a plain model at every snapshot", () =>
    fc.assert(
      fc.asyncProperty(
        rows,
        // Every operation comes once in each run.
        fc.shuffledSubarray(names, { minLength: names.length }),
        fc.array(fc.tuple(rows, condition), { minLength: names.length, maxLength: names.length }),
        (first, order, inputs) =>
          inLake(function* () {
            yield* run(`CREATE TABLE t (id INT, p INT, n INT) ${modes(version, mode)}`)
            const steps = order.map((name, index) => [name, ...inputs[index]])
            const history = new Map()
            let model = []
            for (const [name, given, where] of [["insert", first], ...steps]) {
              const [effect, next] = operations[name](model, given, where)
              const result = yield* effect
              const write = "rows" in result ? result.write : result
              expect((write?.rowsInserted ?? 0) - (write?.rowsDeleted ?? 0)).toBe(next.length - model.length)
              if (write?.snapshotId !== undefined) history.set(write.snapshotId, next)
              else expect(inAnyOrder(next)).toEqual(inAnyOrder(model))
              model = next
            }
            for (const [snapshotId, expected] of history) {
              expect(inAnyOrder((yield* run(`FROM t AT (VERSION => ${snapshotId})`)).rows)).toEqual(
                inAnyOrder(expected)
              )
            }
          })()
      ),
      Properties.parameters(1)
    ))

  it(
    "loses none of the concurrent updates of a counter",
    inLake(function* () {
      yield* run(`CREATE TABLE t ${modes(version, mode)} AS SELECT range AS id, 0 AS n FROM range(2)`)
      yield* Effect.all(Array(5).fill(run("UPDATE t SET n = n + 1 WHERE id = 0")), { concurrency: "unbounded" })
      expect(yield* cells("SELECT n FROM t ORDER BY id")).toEqual([[5], [0]])
    })
  )

  it(
    "neither loses nor revives a row when it compacts beside writers and deleters",
    inLake(function* () {
      yield* run(`CREATE TABLE t ${modes(version, mode)} AS SELECT range::INT AS id FROM range(6)`)
      const each = (work) => Effect.forEach([0, 1, 2, 3], work)
      yield* Effect.all(
        [
          each((k) => Write.append("t", [{ id: 10 + k }])),
          each((k) => run(`DELETE FROM t WHERE id = ${k}`)),
          each(() => run("OPTIMIZE t FULL"))
        ],
        { concurrency: "unbounded" }
      )
      expect((yield* cells("FROM t ORDER BY id")).flat()).toEqual([4, 5, 10, 11, 12, 13])
    })
  )
})

describe.each(["copy-on-write", "merge-on-read"])("version 3 by %s", (mode) => {
  it(
    "keeps row lineage through updates and compaction",
    inLake(function* () {
      yield* run(`CREATE TABLE t ${modes(3, mode)} AS SELECT range::INT AS id, 0 AS n FROM range(3);
      UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t WHERE id = 0; INSERT INTO t VALUES (3, 0); OPTIMIZE t`)
      const table = yield* load("t")
      const [{ file }] = (yield* Scan.plan(table)).tasks
      const stored = yield* readParquet(yield* table.files.read(file.location))
      expect(stored.map((one) => [one.id, one._last_updated_sequence_number])).toEqual([
        [1, 2n],
        [2, 1n],
        [3, 4n]
      ])
      expect(stored.map((one) => one._row_id).slice(0, 2)).toEqual([1n, 2n])
      expect(stored[2]._row_id).toBeGreaterThan(2n)
    })
  )
})
