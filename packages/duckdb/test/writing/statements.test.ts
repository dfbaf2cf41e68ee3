import { sql } from "@effect-iceberg/core"
import { TableMetadata, Type } from "@effect-iceberg/format"
import { Faults, Lakehouse, Properties, Recorder } from "@effect-iceberg/testing"
import { Effect, Either, FastCheck as fc } from "effect"
import { describe, expect, it } from "vitest"
import { parse } from "../../src/internal/syntax/parse.js"
import { cells, counts, failure, inLake, layouts, load, modes, run, tasks } from "../harness.js"

describe("scripts", () => {
  it(
    "splits only at semicolons outside quotes and comments",
    inLake(function* () {
      const script = `\ufeff-- a;
      CREATE TABLE "a;b" (s VARCHAR); /* x; /* y; */ z; */
      INSERT INTO "a;b" VALUES ('it''s;'), ($q$;'$q$), (E'\\';');;
      SELECT s FROM "a;b" ORDER BY s; -- done`
      expect(yield* cells(script)).toEqual([["';"], [";'"], ["it's;"]])
    })
  )

  it.each([
    ["INSERT INTO t VALUES (1", /line 2, column 24: expected \)/],
    ["SELECT 1 +", /Parser Error/],
    ["UPDATE t SET a = 1 + WHERE true", /Parser Error/],
    ["DELETE FROM t WHERE a = 1) OR (true", /expected the end/],
    ["SELECT 'a", /never closed/],
    ["SELECT $1", /has no value/],
    ["BEGIN; DELETE FROM t", /needs a COMMIT/],
    ["COMMIT", /needs a BEGIN/],
    ["BEGIN; DROP TABLE t; COMMIT", /Unsupported.*DROP TABLE within a transaction/],
    ["COPY t TO 'x'", /Unsupported.*COPY/],
    ["SET threads = 1", /Unsupported.*SET/],
    ["CREATE INDEX i ON t (a)", /Unsupported.*CREATE INDEX/],
    ["CREATE TABLE u (a INTERVAL)", /Unsupported.*INTERVAL/],
    ["CREATE TABLE u (a INT UNIQUE)", /Unsupported.*UNIQUE/],
    ["CREATE TABLE u (a TIMESTAMP DEFAULT now())", /Unsupported.*not a constant/]
  ])("runs nothing of a script that ends in %s", (bad, message) =>
    inLake(function* () {
      expect(yield* failure(`CREATE TABLE t (a INT);\n${bad}`)).toMatch(message)
      expect(yield* cells("SHOW TABLES")).toEqual([])
    })()
  )

  it("parses or refuses any run of tokens", () => {
    const words =
      `CREATE ALTER DROP TABLE INSERT INTO VALUES MERGE USING ON WHEN MATCHED THEN UPDATE SET DELETE FROM WITH AS
      ADD COLUMN STRUCT INT CASE END AT BEGIN COMMIT t a . , ( ) [ ] = 1 'x' " $1 ; /*`.split(/\s+/)
    const heads = [
      "",
      "CREATE TABLE t (",
      "ALTER TABLE t",
      "MERGE INTO t USING s ON a",
      "INSERT INTO t",
      "UPDATE t SET"
    ]
    fc.assert(
      fc.property(fc.constantFrom(...heads), fc.array(fc.constantFrom(...words), { maxLength: 20 }), (head, rest) => {
        const parsed = parse([head, ...rest].join(" "), [1])
        return Either.isRight(parsed) || ["InvalidStatement", "Unsupported"].includes(parsed.left._tag)
      }),
      Properties.parameters(2000)
    )
    expect(Either.isLeft(parse(`CREATE TABLE t (a ${"LIST(".repeat(100_000)}`, []))).toBe(true)
    expect(Either.isLeft(parse(`DELETE FROM t WHERE ${"(".repeat(100_000)}`, []))).toBe(true)
  })

  it(
    "allows a read-only call one query and nothing else",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS a")
      for (const text of ["DELETE FROM t", "WITH x AS (SELECT 1) DELETE FROM t", "SELECT 1; SELECT 2", "OPTIMIZE t"]) {
        expect(yield* failure(text, { readOnly: true })).toMatch(/read-only/)
      }
      expect(yield* failure("DELETE FROM t", { readonly: true })).toMatch(/^Invalid.*no option "readonly"/)
      expect(yield* failure("DELETE FROM t", { readOnly: null })).toMatch(/^Invalid.*true or false/)
      expect((yield* run("SELECT a FROM t;", { readOnly: true })).rows).toEqual([{ a: 1 }])
    })
  )

  it(
    "lets no expression of a write read a file",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 'x' AS a")
      const file = "(SELECT content FROM read_text('package.json'))"
      for (const text of [
        `INSERT INTO t VALUES (${file})`,
        `UPDATE t SET a = ${file}`,
        `DELETE FROM t WHERE a = ${file}`,
        `MERGE INTO t USING ${file} s ON true WHEN MATCHED THEN DELETE`,
        `CREATE TABLE u AS ${file}`
      ]) {
        expect(yield* failure(text)).toMatch(/read_text/)
      }
    })
  )
})

describe("definitions", () => {
  it(
    "creates, describes, lists, renames and drops",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE Orders (
        Id BIGINT PRIMARY KEY, ts TIMESTAMP WITH TIME ZONE COMMENT 'when', total DECIMAL(12,2) DEFAULT 9.5 NOT NULL,
        tags VARCHAR[], s STRUCT<a: INT NOT NULL, m: MAP(TEXT, FIXED(3))>
      ) PARTITIONED BY (day(TS), bucket(16, id)) SORTED BY (total DESC) WITH ('k' = 'v', 'format-version' = 3)`)
      yield* run("CREATE TABLE IF NOT EXISTS orders (x INT)")
      expect(yield* failure("CREATE TABLE orders (x INT)")).toMatch(/^AlreadyExists/)
      expect(yield* cells("DESCRIBE orders")).toEqual([
        ["Id", "long", false, true, null, "bucket[16]", null],
        ["ts", "timestamptz", true, false, null, "day", "when"],
        ["total", "decimal(12, 2)", false, false, "9.50", null, null],
        ["tags", "list<string>", true, false, null, null, null],
        ["s", "struct<a: int, m: map<string, fixed[3]>>", true, false, null, null, null]
      ])
      expect(yield* cells("SHOW PROPERTIES orders")).toEqual(
        expect.arrayContaining([
          ["k", "v"],
          ["format-version", "3"]
        ])
      )

      yield* run(`CREATE SCHEMA "${namespace}.inner"; ALTER TABLE orders RENAME TO "${namespace}.inner".moved`)
      expect(yield* cells("SHOW SCHEMAS")).toContainEqual([`${namespace}.inner`])
      expect(yield* cells(`SHOW TABLES FROM iceberg."${namespace}.inner"`)).toEqual([[`${namespace}.inner`, "moved"]])
      expect(yield* failure(`DROP SCHEMA "${namespace}.inner"`)).toMatch(/^NotEmpty/)
      yield* run(`DROP TABLE "${namespace}.inner".moved PURGE; DROP SCHEMA "${namespace}.inner"`)
      yield* run("DROP TABLE IF EXISTS orders; DROP SCHEMA IF EXISTS nope; ALTER TABLE IF EXISTS nope ADD a INT")
      expect(yield* failure("DROP TABLE orders")).toMatch(/^NoSuchTable/)
    })
  )

  it(
    "makes a table with its rows or not at all, and replaces one atomically",
    inLake(function* () {
      const before = yield* Lakehouse.files
      expect(yield* failure("CREATE TABLE t AS SELECT ('1' || x)::INT AS a FROM (VALUES ('x')) v(x)")).toMatch(
        /convert/
      )
      expect(yield* cells("SHOW TABLES")).toEqual([])
      expect(yield* Lakehouse.files).toEqual(before)

      expect(
        yield* counts("CREATE TABLE t PARTITIONED BY (b) AS SELECT range AS a, range % 2 AS b FROM range(4)")
      ).toEqual([4, 0, 0])
      const first = TableMetadata.currentSnapshot((yield* load("t")).metadata).snapshotId
      yield* run("CREATE OR REPLACE TABLE t AS SELECT 'n' || max(a) AS name FROM t")
      expect(yield* cells("FROM t")).toEqual([["n3"]])
      expect(yield* cells(`SELECT count(b) FROM t AT (VERSION => ${first})`)).toEqual([[4n]])
    })
  )

  it(
    "evolves columns at any depth",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT NOT NULL, s STRUCT(a INT, b TEXT), l STRUCT(x FLOAT)[]);
      INSERT INTO t VALUES (1, {a: 1, b: 'x'}, [{x: 1.5}]);
      ALTER TABLE t SET ('format-version' = 3), ADD COLUMN c TEXT NOT NULL DEFAULT 'old' AFTER ID, ALTER id TYPE BIGINT,
        ALTER id DROP NOT NULL, RENAME S.A TO z, DROP COLUMN s.b, ADD s.n INT DEFAULT 7, ALTER l.element.x TYPE DOUBLE,
        ALTER c SET DEFAULT 'new', DROP COLUMN IF EXISTS nope, ADD COLUMN IF NOT EXISTS c INT;
      COMMENT ON COLUMN t.c IS 'note';
      INSERT INTO t (s) VALUES ({z: 2})`)
      expect(yield* cells("FROM t ORDER BY id")).toEqual([
        [1n, "old", { z: 1, n: 7 }, [{ x: 1.5 }]],
        [null, "new", { z: 2, n: 7 }, null]
      ])
      expect(TableMetadata.currentSchema((yield* load("t")).metadata).fields[1]).toMatchObject({
        doc: "note",
        type: Type.string
      })
      expect(yield* failure("ALTER TABLE t ADD d INT, ALTER id TYPE INT")).toMatch(/^Invalid/)
      expect(yield* cells("DESCRIBE t")).toHaveLength(4)
    })
  )

  it(
    "evolves partitioning, and changes rows across specs",
    inLake(function* () {
      yield* run(`CREATE TABLE t (a INT, b INT) PARTITIONED BY (b) ${modes(2, "merge-on-read")};
      INSERT INTO t VALUES (1, 1), (2, 1);
      ALTER TABLE t DROP PARTITION FIELD b, ADD PARTITION FIELD truncate(10, a) AS tens, SET SORTED BY (a DESC);
      INSERT INTO t VALUES (11, 1), (12, 2);
      DELETE FROM t WHERE a IN (1, 11);
      OPTIMIZE t`)
      expect(yield* cells("FROM t ORDER BY a")).toEqual([
        [2, 1],
        [12, 2]
      ])
      expect(
        (yield* tasks("t"))
          .map(({ deletes, file }) => [file.partition[0], deletes.length])
          .sort(([a], [b]) => Number(a) - Number(b))
      ).toEqual([
        [0, 0],
        [10, 0]
      ])
    })
  )

  it(
    "writes to branches, tags and rolls back",
    inLake(function* () {
      const first = (yield* run("CREATE TABLE t AS SELECT 1 AS a")).write.snapshotId
      yield* run(`ALTER TABLE t CREATE TAG v1 RETAIN 7 DAYS, CREATE BRANCH audit WITH SNAPSHOT RETENTION 2 SNAPSHOTS 1 DAYS;
      INSERT INTO t AT (BRANCH => 'audit') VALUES (2); UPDATE t AT (BRANCH => 'audit') SET a = a * 10`)
      expect(yield* cells("FROM t")).toEqual([[1]])
      expect(yield* failure("INSERT INTO t AT (BRANCH => 'v1') VALUES (2)")).toMatch(/tag/)
      yield* run("ALTER TABLE t FAST FORWARD main TO audit, DROP BRANCH audit")
      expect(yield* cells("FROM t ORDER BY a")).toEqual([[10], [20]])
      yield* run(sql`ALTER TABLE t ROLLBACK TO (VERSION => ${first})`)
      expect(yield* cells("FROM t")).toEqual([[1]])
      expect([...(yield* load("t")).metadata.refs.keys()].sort()).toEqual(["main", "v1"])
    })
  )

  it(
    "creates, replaces and drops views",
    inLake(function* (namespace) {
      yield* run("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v (b) AS SELECT a + 1 FROM t -- note")
      expect((yield* run("FROM v")).rows).toEqual([{ b: 2 }])
      yield* run("CREATE OR REPLACE VIEW v AS SELECT 'x' AS c FROM t; CREATE VIEW IF NOT EXISTS v AS SELECT 1")
      expect((yield* run("FROM v")).rows).toEqual([{ c: "x" }])
      expect((yield* cells("DESCRIBE v"))[0].slice(0, 2)).toEqual(["c", "string"])
      expect(yield* failure("DELETE FROM v")).toMatch(/NoSuchTable|view/)
      expect(yield* cells("ALTER VIEW v RENAME TO w; SHOW VIEWS")).toEqual([[namespace, "w"]])
      expect(yield* cells("DROP VIEW w; SHOW VIEWS")).toEqual([])
    })
  )
})

describe("INSERT", () => {
  it(
    "casts each struct of VALUES on its own",
    inLake(function* () {
      yield* run(`CREATE TABLE t (p STRUCT(a BIGINT, s TEXT));
        INSERT INTO t VALUES ({a: 9007199254740993, s: 1}), ({s: 2.5, a: 1e3}), ((1, 'x')), (NULL), (DEFAULT)`)
      expect(yield* cells("SELECT p.a, p.s FROM t WHERE p IS NOT NULL ORDER BY 1")).toEqual([
        [1n, "x"],
        [1000n, "2.5"],
        [9007199254740993n, "1"]
      ])
    })
  )

  it(
    "takes column lists, names, defaults and parameters",
    inLake(function* () {
      yield* run(sql`CREATE TABLE t (a BIGINT, b TEXT DEFAULT ${"it's"}, c DOUBLE);
      INSERT INTO t VALUES (${9007199254740993n}, ${"'; --"}, 1), (1e0, DEFAULT, NULL);
      INSERT INTO t (C, a) SELECT 2, 2;
      INSERT INTO t BY NAME SELECT 'x' AS b, 3 AS a;
      WITH s AS (SELECT 4 AS a) INSERT INTO t (a) FROM s;
      INSERT INTO t DEFAULT VALUES`)
      expect(yield* cells("FROM t ORDER BY a")).toEqual([
        [1n, "it's", null],
        [2n, "it's", 2],
        [3n, "x", null],
        [4n, "it's", null],
        [9007199254740993n, "'; --", 1],
        [null, "it's", null]
      ])
      expect((yield* run("INSERT INTO t FROM t WHERE false")).write).toMatchObject({
        snapshotId: undefined,
        rowsInserted: 0
      })
    })
  )

  it(
    "gives the fields of a ROW to a struct by position, at any depth",
    inLake(function* () {
      yield* run(`CREATE TABLE t (s STRUCT(a INT, b STRUCT(c TEXT, d BIGINT)), l STRUCT(x INT, y INT)[]);
      INSERT INTO t VALUES (ROW(1, ROW('x', 2)), [(3, 4)])`)
      expect(yield* cells("FROM t")).toEqual([[{ a: 1, b: { c: "x", d: 2n } }, [{ x: 3, y: 4 }]]])
      expect(yield* failure("INSERT INTO t (s) VALUES (ROW(1))")).toMatch(/2 columns .* cannot take 1 values/)
    })
  )

  it(
    "refuses what the table cannot hold, and leaves no file",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT NOT NULL DEFAULT 0, s STRUCT(a INT NOT NULL, b INT), l LIST(STRUCT(x INT NOT NULL)),
      m MAP(TEXT, INT NOT NULL), f FIXED(2), d DATE)`)
      const before = yield* Lakehouse.files
      for (const [values, message] of [
        ["(id) VALUES (1), (NULL)", /id is required/],
        ["(s) VALUES ({a: NULL, b: 1})", /s\.a is required/],
        ["(l) VALUES ([NULL, {x: NULL}])", /l\.element\.x is required/],
        ["(m) VALUES (MAP {'k': NULL})", /m\.value is required/],
        ["(s) VALUES ({a: 1, typo: 2})", /no column typo/],
        ["(f) VALUES ('abc')", /exactly 2 bytes/],
        ["(d) VALUES ('infinity')", /infinity/],
        ["(id) VALUES (1e10)", /out of range/],
        ["(id, ID) VALUES (1, 2)", /twice/],
        ["VALUES (1)", /6 columns/],
        ["(id) VALUES (1), (1, 2)", /Row 2/],
        ["BY NAME SELECT 1 AS nope", /no column nope/]
      ]) {
        expect(yield* failure(`INSERT INTO t ${values}`)).toMatch(message)
      }
      expect(yield* failure(`INSERT INTO "t$files" VALUES (1)`)).toMatch(/metadata table/)
      expect(yield* Lakehouse.files).toEqual(before)
      yield* run("ALTER TABLE t SET ('commit.retry.num-retries' = 4)")
      const altered = yield* Lakehouse.files
      yield* Faults.conflict({ times: 5 })
      expect(yield* failure("INSERT INTO t DEFAULT VALUES")).toMatch(/^CommitConflict/)
      expect(yield* Lakehouse.files).toEqual(altered)
      expect(yield* counts("INSERT INTO t (s, l) VALUES (NULL, [NULL])")).toEqual([1, 0, 0])
    })
  )

  it(
    "loads its table once, refreshes once, and records the summary",
    inLake(function* () {
      yield* run("CREATE TABLE t AS SELECT 1 AS a")
      yield* Recorder.clear
      const { write } = yield* run("INSERT INTO t SELECT a + 1 FROM t", { summary: { request: "r1" } })
      expect((yield* Recorder.catalogCalls).map((call) => call.operation)).toEqual([
        "loadTable",
        "loadTable",
        "updateTable"
      ])
      expect(TableMetadata.currentSnapshot((yield* load("t")).metadata)).toMatchObject({
        snapshotId: write.snapshotId,
        summary: { request: "r1" }
      })
    })
  )
})

describe.each(layouts)("row changes in version %i by %s", (version, mode) => {
  const setUp = `CREATE TABLE t (id INT PRIMARY KEY, part TEXT, n INT DEFAULT -1) PARTITIONED BY (part) ${modes(version, mode)};
    INSERT INTO t VALUES (1, 'a', 10), (2, 'a', 20), (3, 'a', 30), (4, 'b', 40), (5, 'b', NULL)`

  it(
    "merges with every form of WHEN",
    inLake(function* () {
      yield* run(setUp)
      expect(
        yield* counts(`MERGE INTO t USING (VALUES (1, 0), (2, 5), (3, 6), (6, 60), (7, 0), (8, 1)) AS s(id, n) ON t.id = s.id
        WHEN MATCHED AND s.n = 0 THEN DELETE
        WHEN MATCHED AND s.n = 6 THEN DO NOTHING
        WHEN MATCHED THEN UPDATE SET n = CASE WHEN s.n > 0 THEN t.n + s.n END, part = 'c'
        WHEN NOT MATCHED AND n > 1 THEN INSERT VALUES (id, 'c', n)
        WHEN NOT MATCHED BY TARGET AND n = 1 THEN INSERT (id) VALUES (s.id)
        WHEN NOT MATCHED BY SOURCE AND n IS NULL THEN UPDATE SET n = DEFAULT
        WHEN NOT MATCHED BY SOURCE THEN DELETE`)
      ).toEqual([2, 2, 2])
      const expected = [
        [2, "c", 25],
        [3, "a", 30],
        [5, "b", -1],
        [6, "c", 60],
        [8, null, -1]
      ]
      expect(yield* cells("FROM t ORDER BY id")).toEqual(expected)

      const twice = "(VALUES (2), (2)) s(id)"
      expect(yield* failure(`MERGE INTO t USING ${twice} USING (id) WHEN MATCHED THEN DELETE`)).toMatch(
        /more than one row/
      )
      expect(yield* failure(`UPDATE t SET n = 0 FROM ${twice} WHERE s.id = t.id`)).toMatch(/more than one row/)
      expect(yield* failure("MERGE INTO t USING t AS s USING (id) WHEN MATCHED THEN ERROR 'no'")).toMatch(/no/)
      expect(yield* cells("FROM t ORDER BY id")).toEqual(expected)
      expect(yield* counts(`DELETE FROM t USING ${twice} WHERE s.id = t.id`)).toEqual([0, 0, 1])
    })
  )

  it(
    "drops files whose rows all go, and otherwise follows the mode",
    inLake(function* () {
      yield* run(setUp)
      yield* Recorder.clear
      expect(yield* counts("DELETE FROM t WHERE part = 'b'")).toEqual([0, 0, 2])
      expect(
        (yield* Recorder.fileCalls).flatMap((call) => call.locations).filter((file) => /parquet|puffin/.test(file))
      ).toEqual([])

      const [original] = yield* tasks("t")
      yield* run("DELETE FROM t WHERE id = 1; DELETE FROM t WHERE n % 20 = 0")
      const [{ deletes, file }, ...others] = yield* tasks("t")
      expect(others).toEqual([])
      expect(file.location === original.file.location).toBe(mode === "merge-on-read")
      expect(deletes.map(({ format, recordCount }) => [format, recordCount])).toEqual(
        mode === "merge-on-read" ? [[version === 3 ? "PUFFIN" : "PARQUET", 2]] : []
      )
      expect(yield* counts("TRUNCATE t")).toEqual([0, 0, 1])
      expect(yield* tasks("t")).toEqual([])
    })
  )

  it(
    "upserts and overwrites",
    inLake(function* () {
      yield* run(setUp)
      expect(yield* counts("INSERT OR REPLACE INTO t (id, n) VALUES (1, 11), (6, 66)")).toEqual([1, 1, 0])
      expect(yield* counts("INSERT OR IGNORE INTO t (id) VALUES (1), (7), (7)")).toEqual([1, 0, 0])
      expect(
        yield* counts(
          "INSERT INTO t VALUES (2, 'z', 2), (3, 'z', 0) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n WHERE excluded.n > 0"
        )
      ).toEqual([0, 1, 0])
      expect(yield* failure("INSERT OR REPLACE INTO t (id) VALUES (9), (9)")).toMatch(/same key/)
      expect(yield* counts("INSERT INTO t REPLACE WHERE part = 'b' VALUES (8, 'b', 88)")).toEqual([1, 0, 2])
      expect(yield* cells("FROM t ORDER BY id")).toEqual([
        [1, "a", 11],
        [2, "a", 22],
        [3, "a", 30],
        [6, null, 66],
        [7, null, -1],
        [8, "b", 88]
      ])
      expect(yield* counts("INSERT OVERWRITE t FROM t WHERE id = 1")).toEqual([1, 0, 6])
    })
  )
})

describe("row changes", () => {
  it(
    "sets fields within structs, and reads subqueries",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT, s STRUCT(a INT, b STRUCT(c INT, d INT))) WITH ('format-version' = 1);
      INSERT INTO t VALUES (1, {a: 1, b: {c: 2, d: 3}}), (2, NULL), (3, NULL);
      UPDATE t AS x SET s.b.c = x.id * 100, x.id = -id WHERE id BETWEEN 1 AND 2 AND id < (SELECT max(id) FROM t)`)
      expect(yield* cells("FROM t ORDER BY id")).toEqual([
        [-2, { a: null, b: { c: 200, d: null } }],
        [-1, { a: 1, b: { c: 100, d: 3 } }],
        [3, null]
      ])
      expect(yield* failure("UPDATE t SET s.a = 1, s = NULL")).toMatch(/set twice/)
      expect(yield* failure("DELETE FROM t WHERE nope = 1")).toMatch(/^InvalidStatement.*nope/s)
    })
  )

  it(
    "commits several tables at once, reading its own writes, or not at all",
    inLake(function* () {
      yield* run("CREATE TABLE a AS SELECT 100 AS n; CREATE TABLE b (n INT NOT NULL)")
      const transfer = "BEGIN; UPDATE a SET n = n - 30; INSERT INTO b SELECT 100 - n FROM a;"
      yield* run(`${transfer} ROLLBACK`)
      expect(yield* failure(`${transfer} INSERT INTO b VALUES (NULL); COMMIT`)).toMatch(/required/)
      expect(yield* cells("FROM a UNION ALL FROM b")).toEqual([[100]])

      yield* Recorder.clear
      expect(yield* counts(`${transfer} ALTER TABLE b ADD m INT; UPDATE b SET m = n + 1; COMMIT`)).toEqual([1, 2, 0])
      expect((yield* Recorder.catalogCalls).filter((call) => /update/.test(call.operation))).toMatchObject([
        { operation: "updateTables" }
      ])
      expect(yield* cells("FROM a, b")).toEqual([[70, 30, 31]])
      expect(
        yield* cells("BEGIN; CREATE TABLE c (n INT); INSERT INTO c VALUES (1); INSERT INTO c FROM c; COMMIT; FROM c")
      ).toEqual([[1], [1]])
    })
  )

  it(
    "compacts, expires snapshots and removes orphans, reporting progress",
    inLake(function* () {
      yield* run("CREATE TABLE t (a INT, p INT) PARTITIONED BY (p)")
      for (const a of [1, 2, 3]) yield* run(`INSERT INTO t VALUES (${a}, 0), (${a}, 1)`)
      const progress = []
      const onProgress = (step) => Effect.sync(() => progress.push(step))

      expect((yield* run("OPTIMIZE t WHERE p = 0", { onProgress })).rows).toMatchObject([
        { files_removed: 3n, files_added: 1n }
      ])
      expect(progress.at(-1)).toEqual({ task: "compact", done: 3, total: 3 })
      expect((yield* run("OPTIMIZE t; OPTIMIZE t")).write.snapshotId).toBeUndefined()
      expect(yield* failure("OPTIMIZE t WHERE nope = 1")).toMatch(/nope/)

      const expire = "EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 MINUTE RETAIN LAST 1"
      expect((yield* run(`${expire} DRY RUN; ${expire}`, { onProgress })).rows).toMatchObject([
        { snapshots_expired: 4n }
      ])
      expect(progress.map(({ task }) => task)).toContain("delete-files")

      const table = yield* load("t")
      const orphan = `${table.metadata.location}/data/stray.parquet`
      yield* table.files.write(orphan, new Uint8Array(3))
      yield* Effect.sleep(5)
      expect(yield* cells("REMOVE ORPHAN FILES FROM t")).toEqual([])
      expect(yield* failure("REMOVE ORPHAN FILES FROM t OLDER THAN now()")).toMatch(/^Invalid/)
      expect(yield* cells("REMOVE ORPHAN FILES FROM t OLDER THAN now() FORCE")).toEqual([[orphan, 3n]])
      expect(yield* cells("SELECT sum(a)::INT FROM t")).toEqual([[12]])
    })
  )
})
