import {
  Catalogs,
  Policy,
  Query,
  QueryEngine,
  Session,
  SessionCatalog,
  SessionContext,
  sql,
  Write
} from "@effect-iceberg/core"
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import { Expression } from "@effect-iceberg/format"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { DuckDbEngine } from "../src/index.js"

const warehouse = mkdtempSync(join(tmpdir(), "policy-layers-"))
afterAll(() => rmSync(warehouse, { recursive: true }))

const Catalog = SqlCatalog.layer({ warehouse })
const Engine = DuckDbEngine.layer()
const Lake = Layer.provideMerge(Engine, Catalog)
const Tenancy = Policy.layer((session) => ({ where: Expression.equal("tenant", session.identity) }))

const asA = Session.withSession(SessionContext.make({ identity: "a" }))
const ids = Query.rows((row) => row.id, sql`SELECT id FROM app.events ORDER BY id`)
const failureUnder = (policy, effect = ids) => Effect.flip(effect).pipe(asA, Effect.provide(Layer.merge(Lake, policy)))

beforeAll(() =>
  Query.execute(
    sql`CREATE SCHEMA app; CREATE TABLE app.events AS FROM (VALUES (1, 'a'), (2, 'b'), (3, 'a')) AS t(id, tenant)`
  ).pipe(asA, Effect.provide(Lake), Effect.runPromise)
)

describe("a policy", () => {
  it.live.each([
    ["beneath both", Layer.provide(Lake, Tenancy)],
    ["beneath the catalog alone", Layer.provideMerge(Engine, Layer.provide(Catalog, Tenancy))],
    ["beneath the engine alone", Layer.provideMerge(Layer.provide(Engine, Tenancy), Catalog)],
    ["beside them", Layer.merge(Tenancy, Lake)],
    ["beneath several catalogs", Layer.provideMerge(Engine, Catalogs.layer([Layer.provide(Catalog, Tenancy)]))],
    [
      "beside one that allows all",
      Layer.mergeAll(
        Lake,
        Tenancy,
        Policy.layer(() => undefined)
      )
    ]
  ])("holds for SQL and for Write when it is %s", ([, layer]) =>
    Effect.gen(function* () {
      expect(yield* ids).toEqual([1, 3])
      expect((yield* Write.delete("app.events", { where: sql`id = 2` })).rowsDeleted).toBe(0)
    }).pipe(asA, Effect.provide(layer))
  )

  it.live("may use services and refuse, and adds to another", () =>
    Effect.gen(function* () {
      class Least extends Context.Tag("Least")() {}
      const Recent = Policy.layer(() => Effect.map(Least, (id) => ({ where: Expression.greaterThan("id", id) })))
      const both = Layer.mergeAll(Lake, Tenancy, Layer.provide(Recent, Layer.succeed(Least, 1)))
      expect(yield* Effect.provide(asA(ids), both)).toEqual([3])
      expect((yield* failureUnder(Policy.layer(() => new Forbidden({ reason: "no" }))))._tag).toBe("Forbidden")
    })
  )

  it.live.each([
    [() => ({ filter: Expression.alwaysFalse }), "it must give"],
    [async () => ({ where: Expression.alwaysFalse }), "it must give"],
    [() => null, "it must give"],
    [() => ({ where: null }), "it must give"],
    [() => ({ where: sql`tenant = 'a'` }), "it must give"],
    [() => ({ where: Expression.equal("tenant", undefined) }), "a value is undefined"],
    [() => ({ where: Expression.equal("Tenant", "a") }), "No column is named"],
    [() => ({ masks: { id: "show-last-4" } }), "it is of type int"]
  ])("fails the read where its answer is not understood: %#", ([rule, cause]) =>
    Effect.map(failureUnder(Policy.layer(rule)), (error) => expect(error.message).toContain(cause))
  )

  it.live("keeps a restricted session from taking the table away", () =>
    Effect.gen(function* () {
      const catalog = yield* SessionCatalog.SessionCatalog
      const { metadataLocation } = yield* catalog.loadTable("app.events")
      for (const attempt of [
        Query.execute(sql`DROP TABLE app.events`),
        Query.execute(sql`DROP TABLE app.events PURGE`),
        Query.execute(sql`ALTER TABLE app.events RENAME TO mine`),
        Query.execute(sql`CREATE OR REPLACE TABLE app.events (id INTEGER, tenant VARCHAR)`),
        catalog.registerTable("app.events", metadataLocation, { overwrite: true })
      ]) {
        expect((yield* Effect.flip(attempt))._tag).toBe("Forbidden")
      }
    }).pipe(asA, Effect.provide(Layer.provide(Lake, Tenancy)))
  )

  it.live("stops an engine that cannot apply it", () =>
    Effect.gen(function* () {
      const Other = Layer.effect(QueryEngine.QueryEngine, QueryEngine.make({ execute: () => Effect.die("it ran") }))
      const catalogs = Catalogs.layer([Layer.provide(Catalog, Tenancy)])
      for (const layer of [Layer.provide(Other, Tenancy), Layer.merge(Other, Tenancy), Layer.merge(Other, catalogs)]) {
        expect((yield* Effect.flip(Effect.provide(asA(ids), layer)))._tag).toBe("Unsupported")
      }
    })
  )
})
