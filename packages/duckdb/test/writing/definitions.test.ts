import { TableMetadata, TableSchema } from "@effect-iceberg/format"
import { Arbitraries, Properties } from "@effect-iceberg/testing"
import { Effect, FastCheck as fc } from "effect"
import { describe, expect, it } from "vitest"
import { cells, create, failure, inLake, load, modes, run } from "../harness.js"

describe("SHOW CREATE TABLE", () => {
  /** Fields go by their paths, since a new table has new ids. */
  const definitionOf = ({ metadata }) => {
    const schema = TableMetadata.currentSchema(metadata)
    const byPath = (key, value) => {
      if (key === "sourceId") return TableSchema.pathTo(schema, value).map(({ name }) => name)
      if (key === "identifierFieldIds") return value.map((id) => byPath("sourceId", id))
      if (["id", "fieldId", "schemaId", "initialDefault"].includes(key)) return undefined
      return typeof value === "bigint" ? String(value) : value
    }
    const { formatVersion, properties } = metadata
    const layout = [TableMetadata.defaultSpec(metadata).fields, TableMetadata.defaultSortOrder(metadata).fields]
    return JSON.parse(JSON.stringify({ schema, layout, formatVersion, properties }, byPath))
  }

  const expectRoundTrip = Effect.gen(function* () {
    const before = definitionOf(yield* load("t"))
    const [[text]] = yield* cells("SHOW CREATE TABLE t")
    yield* run("DROP TABLE t PURGE")
    yield* run(text)
    expect(definitionOf(yield* load("t"))).toEqual(before)
    expect(yield* cells("SHOW CREATE TABLE t")).toEqual([[text]])
    return text
  })

  it(
    "gives a statement that reads well",
    inLake(function* (namespace) {
      yield* run(`CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMPTZ COMMENT 'when', tags TEXT[])
        PARTITIONED BY (day(at)) SORTED BY (id DESC)`)
      expect(yield* expectRoundTrip).toContain(`CREATE TABLE "${namespace}"."t" (
  "id" BIGINT NOT NULL,
  "at" TIMESTAMPTZ COMMENT 'when',
  "tags" VARCHAR[],
  PRIMARY KEY ("id")
)
PARTITIONED BY (day("at") AS "at_day")
SORTED BY ("id" DESC NULLS LAST)
WITH (`)
    })
  )

  it(
    "keeps odd names, defaults, inner fields and what was altered",
    inLake(function* () {
      yield* run(`CREATE TABLE t ("a ""b" TEXT DEFAULT 'it''s; --' COMMENT 'o''c', "primary" DECIMAL(9, 2) DEFAULT -1.5,
          x FIXED(2) DEFAULT '\\x00a', u UUID DEFAULT '00000000-0000-0000-0000-000000000001', f DOUBLE DEFAULT 'nan',
          z TIMESTAMPTZ_NS DEFAULT '2001-02-03 04:05:06.000000007+00', d DATE DEFAULT '0044-03-15 (BC)', gone INT, n UNKNOWN,
          v VARIANT, g GEOMETRY, h GEOMETRY('srid:3857')[],
          s STRUCT("k.k" INT NOT NULL COMMENT 'key', l LIST(INT NOT NULL), m MAP(TEXT, STRUCT(b BOOLEAN) NOT NULL), e INT) NOT NULL)
        PARTITIONED BY ("a ""b" , bucket(4, s."k.k"), truncate(2, "primary") AS cut) COMMENT 'the ''table'''
        WITH ('format-version' = 3, 'own''s' = 'x');
        ALTER TABLE t DROP gone, ADD PRIMARY KEY (s."k.k"), ALTER s.e SET DEFAULT 7, RENAME "a ""b" TO "Ü", ADD late INT FIRST,
          SET SORTED BY (year(d) NULLS LAST, s.e DESC NULLS FIRST)`)
      yield* expectRoundTrip
    })
  )

  it("makes the same table again, for any schema and partitioning", () =>
    fc.assert(
      fc.asyncProperty(
        Arbitraries.schema({ formatVersion: 3, nesting: 2 }).chain((schema) =>
          fc.tuple(fc.constant(schema), Arbitraries.partitionTerms(schema))
        ),
        ([schema, terms]) =>
          inLake(function* (namespace) {
            const kept = terms.filter(({ transform }) => transform.kind !== "void")
            yield* create(namespace, schema, kept, { "format-version": "3" })
            yield* expectRoundTrip
          })()
      ),
      { ...Properties.parameters(8), endOnFailure: true }
    ))
})

describe("SET NOT NULL", () => {
  const refusal = (path) => failure(`ALTER TABLE t ALTER ${path} SET NOT NULL`)

  it(
    "looks at the live rows of every branch, and then holds for new ones",
    inLake(function* () {
      yield* run(`CREATE TABLE t (id INT, a INT) ${modes(2, "merge-on-read")}; INSERT INTO t VALUES (1, 1), (2, NULL);
        ALTER TABLE t CREATE BRANCH b, CREATE TAG old, ADD late INT`)
      expect(yield* refusal("A")).toMatch(/^ExecutionFailure.*Column a holds a NULL/)
      expect(yield* refusal("late")).toContain("holds a NULL")
      expect(yield* refusal("nope")).toMatch(/^InvalidStatement.*no column nope/)
      yield* run("DELETE FROM t WHERE id = 2")
      expect(yield* refusal("a")).toContain("on the branch b")
      yield* run("ALTER TABLE t DROP BRANCH b, ALTER a SET NOT NULL, ALTER COLUMN a SET NOT NULL")
      expect(yield* failure("INSERT INTO t (id) VALUES (3)")).toContain("required")
      expect(yield* cells("SELECT id FROM t AT (VERSION => 'old') WHERE a IS NULL")).toEqual([[2]])
      yield* run("BEGIN; UPDATE t SET late = 0; ALTER TABLE t ALTER late SET NOT NULL; COMMIT")
      expect((yield* run("DESCRIBE t")).rows.map(({ nullable }) => nullable)).toEqual([true, false, false])
    })
  )

  it(
    "reaches into structs, lists and maps, where a NULL parent does not count",
    inLake(function* () {
      yield* run(`CREATE TABLE t (s STRUCT(whole INT, holed INT), l STRUCT(whole INT, holed INT)[], m MAP(TEXT, INT));
        INSERT INTO t VALUES ({whole: 1, holed: NULL}, [{whole: 1, holed: NULL}, NULL], MAP {'k': NULL}), (NULL, NULL, NULL)`)
      for (const path of ["s", "s.holed", "l.element", "l.element.holed", "m.value"]) {
        expect(yield* refusal(path)).toContain(`Column ${path} holds a NULL`)
      }
      yield* run("ALTER TABLE t ALTER s.whole SET NOT NULL, ALTER l.element.whole SET NOT NULL")
      expect(yield* failure("INSERT INTO t (l) VALUES ([{whole: NULL, holed: 1}])")).toContain("required")
    })
  )

  it(
    "and an insert of NULL never both succeed",
    inLake(function* () {
      for (const name of ["t", "u", "v"]) {
        yield* run(`CREATE TABLE ${name} AS SELECT 1 AS a`)
        const racers = [`ALTER TABLE ${name} ALTER a SET NOT NULL`, `INSERT INTO ${name} VALUES (NULL)`]
        const outcomes = yield* Effect.forEach(
          name === "u" ? racers.toReversed() : racers,
          (text) => Effect.isSuccess(run(text)),
          {
            concurrency: 2
          }
        )
        expect(outcomes.filter(Boolean)).toHaveLength(1)
      }
    })
  )
})
