import { Query, Session, SessionCatalog, SessionContext, sql, Write } from "@effect-iceberg/core"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import { CatalogSuite, Faults, Lakehouse, Recorder } from "@effect-iceberg/testing"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Option, TestClock } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const alice = SessionContext.make({ identity: "alice" })
const asBob = Session.withSession(SessionContext.make({ identity: "bob" }))

const setUp = Query.execute(sql`CREATE SCHEMA a; CREATE TABLE a.t (id INTEGER); INSERT INTO a.t VALUES (1)`)
const insert = Write.append("a.t", [{ id: 2 }])
const ids = Query.rows((row) => row.id, sql`SELECT id FROM a.t ORDER BY id`)
const tagOf = (effect) => Effect.map(Effect.flip(effect), (error) => error._tag)
const commits = Effect.map(
  Recorder.catalogCalls,
  (all) => all.filter((call) => call.operation === "updateTable").length
)

const inLake = (layer, body) =>
  Effect.all([setUp, Recorder.clear, Effect.gen(body)]).pipe(Session.withSession(alice), Effect.provide(layer))
const test = (name, body) => it.effect(name, () => inLake(Lakehouse.layer, body))

CatalogSuite.run("the lakehouse's catalog", Lakehouse.layerCatalog)

describe("the lakehouse, under the test clock", () => {
  test("says who made each call", function* () {
    expect(yield* asBob(ids)).toEqual([1])
    expect(yield* Recorder.catalogCalls).toMatchObject([{ identity: "bob", operation: "loadTable", names: ["a.t"] }])
    expect(new Set((yield* Recorder.fileCalls).map((call) => call.identity))).toEqual(new Set(["bob"]))
  })

  test("grants a table its own files and no others", function* () {
    yield* Query.execute(sql`CREATE TABLE a.t1 (id INTEGER)`)
    const catalog = yield* SessionCatalog.SessionCatalog
    const [table, other] = yield* Effect.all([catalog.loadTable("a.t"), catalog.loadTable("a.t1")])
    expect(yield* table.files.read(table.metadataLocation)).not.toHaveLength(0)
    expect(yield* tagOf(table.files.read(other.metadataLocation))).toBe("AccessDenied")
    expect(yield* tagOf(table.files.delete([other.metadataLocation]))).toBe("AccessDenied")
  })

  test("a commit is retried after conflicts", function* () {
    yield* Faults.conflict({ times: 2 })
    yield* insert
    expect([yield* ids, yield* commits, yield* Faults.pending]).toEqual([[1, 2], 3, 0])
  })

  test("a commit that always conflicts leaves no file behind", function* () {
    const before = yield* Lakehouse.files
    expect(before).toHaveLength(5)
    yield* Faults.conflict({ times: Infinity })
    expect(yield* tagOf(insert)).toBe("CommitConflict")
    expect(yield* Lakehouse.files).toEqual(before)
  })

  test("a lost reply is a success, with the rows there once", function* () {
    yield* Faults.lostReply()
    yield* insert
    expect([yield* ids, yield* commits]).toEqual([[1, 2], 1])
  })

  test("a lost request is an unknown outcome, which deletes no file", function* () {
    yield* Faults.lostRequest()
    expect(yield* tagOf(insert)).toBe("CommitStateUnknown")
    expect((yield* Lakehouse.files).filter((file) => file.endsWith(".parquet"))).toHaveLength(2)
    expect(yield* ids).toEqual([1])
  })

  test("an expired token strikes only the identity that it targets", function* () {
    yield* Faults.expiredToken({ identity: "bob" })
    expect(yield* ids).toEqual([1])
    expect(yield* asBob(tagOf(ids))).toBe("Unauthenticated")
    expect(yield* asBob(ids)).toEqual([1])
  })

  test("an expired credential is renewed under the caller's session", function* () {
    yield* Faults.expiredCredential({ location: ".parquet" })
    expect(yield* asBob(ids)).toEqual([1])
    expect((yield* Recorder.fileCalls).filter((call) => call.operation === "renew")).toMatchObject([
      { identity: "bob" }
    ])
  })

  test("a cut body is an error, and the next query is whole", function* () {
    yield* Faults.cutBody({ location: ".parquet" })
    expect(yield* tagOf(ids)).toBe("StorageFailure")
    expect(yield* ids).toEqual([1])
  })

  test("a slow body waits for the clock", function* () {
    yield* Faults.slowBody("1 minute")
    const query = yield* Effect.fork(ids)
    yield* Faults.struck
    yield* TestClock.adjust("59 seconds")
    expect(Option.isNone(yield* Fiber.poll(query))).toBe(true)
    yield* TestClock.adjust("1 second")
    expect(yield* Fiber.join(query)).toEqual([1])
  })
})

it.scopedLive("the recorder and the faults go around an application's own layers", () =>
  Effect.gen(function* () {
    const warehouse = mkdtempSync(join(tmpdir(), "lakehouse-"))
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(warehouse, { recursive: true })))
    const Own = SqlCatalog.layer({ warehouse }).pipe(Faults.around, Recorder.around)

    yield* inLake(Layer.provideMerge(DuckDbEngine.layer(), Own), function* () {
      yield* Faults.conflict()
      yield* insert
      expect([yield* ids, yield* commits]).toEqual([[1, 2], 2])
      expect((yield* Recorder.fileCalls).map((call) => call.operation)).toContain("upload")

      yield* Faults.expiredCredential()
      expect(yield* tagOf(insert)).toBe("AccessDenied")
      expect((yield* Recorder.calls).filter((call) => call.session !== alice)).toEqual([])
    })
  })
)
