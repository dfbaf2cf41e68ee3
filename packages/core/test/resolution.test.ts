import {
  Catalog,
  Catalogs,
  MetadataTable,
  Provider,
  Query,
  Resolver,
  Scan,
  Session,
  SessionCatalog,
  SessionContext,
  sql,
  Table,
  Transaction,
  Write
} from "@effect-iceberg/core"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import { Faults, Lakehouse, Recorder } from "@effect-iceberg/testing"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Deferred, Effect, Layer, Stream } from "effect"

const alice = SessionContext.make({ identity: "alice" })
const bob = SessionContext.make({ identity: "bob" })
const asAlice = Session.withSession(alice)
const asBob = Session.withSession(bob)
const definition = { schema: TableSchema.make({ id: Type.long }) }
const sales = (name) => ({ namespace: ["sales"], name })

const Seeded = Layer.tap(Lakehouse.layerWith({ catalogs: ["iceberg", "archive"] }), (context) =>
  Query.execute(sql`
    CREATE SCHEMA sales; CREATE SCHEMA sales_eu; CREATE SCHEMA archive.old;
    CREATE TABLE sales.orders (id BIGINT); INSERT INTO sales.orders VALUES (1), (2);
    CREATE TABLE sales.lines (id BIGINT); INSERT INTO sales.lines VALUES (2), (3);
    CREATE TABLE sales.inbox (id BIGINT); CREATE TABLE sales.unused (id BIGINT);
    CREATE TABLE archive.old.orders (id BIGINT); INSERT INTO archive.old.orders VALUES (2);
    CREATE VIEW sales.big AS SELECT id FROM sales.orders WHERE id > 1`).pipe(
    Session.withSession(SessionContext.make({ identity: "admin" })),
    Effect.provide(context)
  )
)

const catalogCalls = Effect.map(Recorder.catalogCalls, (calls) =>
  calls.map(({ operation, names }) => `${operation} ${names.join(", ")}`.trim())
)
const ids = (statement) => Query.rows((row) => row.id, statement)
const tagOf = (effect) => Effect.map(Effect.flip(effect), (error) => error._tag)

it.layer(Seeded)("with a recording catalog", (it) => {
  const test = (name, body) =>
    it.effect(name, () =>
      Effect.all([Recorder.clear, Faults.clear]).pipe(Effect.zipRight(Effect.scoped(Effect.gen(body))))
    )

  describe("sessions", () => {
    test("a call that is forced to run without one fails before any I/O", function* () {
      const catalog = yield* SessionCatalog.SessionCatalog
      const table = yield* asAlice(catalog.loadTable("sales.orders"))
      yield* Recorder.clear

      const forced = [
        catalog.listNamespaces(),
        catalog.loadTable("sales.orders"),
        catalog.loadTables(["sales.orders", "sales.lines"]),
        catalog.dropTable("sales.orders"),
        Resolver.resolve([sales("orders")], "iceberg"),
        Query.execute(sql`SELECT * FROM sales.orders`),
        Query.execute(sql`INSERT INTO sales.orders VALUES (9)`),
        Write.append("sales.orders", [{ id: 9n }]),
        Scan.plan(table),
        table.files.read(table.metadataLocation),
        Transaction.apply(table)
      ]
      for (const effect of forced) {
        expect(Cause.squash(yield* Effect.flip(Effect.sandbox(effect)))._tag).toBe("SessionMissing")
      }
      expect(yield* Recorder.calls).toEqual([])
    })

    test("the same context object reaches every call, through retries and renewals", function* () {
      yield* Faults.conflict()
      yield* Faults.lostReply()
      yield* Faults.expiredCredential({ times: 3 })
      yield* asAlice(
        Query.execute(sql`
          CREATE TABLE sales.copy (id BIGINT); INSERT INTO sales.copy SELECT id FROM sales.orders;
          DELETE FROM sales.copy WHERE id = 1; SELECT * FROM sales."copy$files"; SELECT * FROM sales.big;
          DROP TABLE sales.copy`)
      )
      const calls = yield* Recorder.calls
      expect(calls.map((call) => call.operation)).toEqual(
        expect.arrayContaining(["createTable", "loadTable", "loadView", "updateTable", "readTail", "write", "renew"])
      )
      expect(calls.filter((call) => call.session !== alice)).toEqual([])
      expect(yield* Faults.pending).toBe(0)
    })

    test("concurrent resolutions never mix identities", function* () {
      const contexts = Array.from({ length: 40 }, (_, n) =>
        SessionContext.make({ sessionId: "same", identity: `u${n}` })
      )
      const nameOf = (context) => (contexts.indexOf(context) % 2 === 0 ? "orders" : "lines")
      // No load goes on until all have begun, so that every one overlaps every other.
      const allArrived = yield* Deferred.make()
      let arrived = 0
      yield* Faults.onCatalog(
        (_, proceed) =>
          Effect.zipRight(
            ++arrived === contexts.length ? Deferred.succeed(allArrived, undefined) : allArrived,
            proceed
          ),
        { times: contexts.length }
      )
      yield* Effect.forEach(
        contexts,
        (context) =>
          Resolver.resolve([sales(nameOf(context))], "iceberg").pipe(
            Effect.flatMap((provider) => provider.table(sales(nameOf(context)))),
            Effect.flatMap((table) => Scan.plan(table)),
            Session.withSession(context)
          ),
        { concurrency: "unbounded" }
      )

      const calls = yield* Recorder.calls
      for (const context of contexts) {
        const own = calls.filter((call) => call.session === context)
        expect(own.filter((call) => call.kind === "catalog")).toHaveLength(1)
        expect(own.length).toBeGreaterThan(1)
        for (const call of own) expect((call.names ?? call.locations).join()).toContain(nameOf(context))
      }
      expect(calls.every((call) => contexts.includes(call.session))).toBe(true)
    })

    test("what was resolved for one session is refused under another, even an equal one", function* () {
      const provider = yield* asAlice(Resolver.resolve([sales("orders"), sales("big")], "iceberg"))
      const table = yield* asAlice(provider.table("sales.orders"))
      const transaction = yield* asAlice(Transaction.begin(table))
      // The manifests are then in the cache, where no storage call would stand in the way.
      yield* asAlice(Scan.plan(table))
      yield* Recorder.clear

      const uses = [
        provider.table("sales.orders"),
        provider.view("sales.big"),
        Table.refresh(table),
        Scan.plan(table),
        Stream.runDrain(Scan.tasks(table)),
        Stream.runDrain(MetadataTable.rows(table, "snapshots")),
        table.files.read(table.metadataLocation),
        Stream.runDrain(table.files.list(table.metadata.location)),
        Transaction.begin(table),
        transaction.current,
        transaction.own(`${table.metadata.location}/data/x`),
        Transaction.commit(transaction),
        Write.append(table, [{ id: 9n }]),
        Write.append(transaction, [{ id: 9n }])
      ]
      for (const other of [bob, SessionContext.make(alice)]) {
        const refusals = yield* Session.withSession(Effect.forEach(uses, tagOf), other)
        expect(refusals).toEqual(uses.map(() => "SessionMismatch"))
      }
      expect(yield* Recorder.calls).toEqual([])
    })

    test("a stream of rows keeps its session when another consumes it", function* () {
      const rows = (context, name) =>
        Session.withSessionStream(Query.batches(sql`SELECT id FROM ${sql.identifier("sales", name)}`), context)
      yield* asBob(Stream.runDrain(Stream.merge(rows(alice, "orders"), rows(bob, "lines"))))

      const calls = yield* Recorder.calls
      const pairs = calls.map(
        (call) => `${call.identity} ${/orders|lines/.exec((call.names ?? call.locations)[0])?.[0]}`
      )
      expect(new Set(pairs)).toEqual(new Set(["alice orders", "bob lines"]))
    })
  })

  describe("resolution", () => {
    test("only the referenced tables load, each once, and nothing is listed", function* () {
      const found = yield* asAlice(
        ids(sql`
          WITH unused AS (SELECT id FROM sales.orders)
          SELECT id FROM unused JOIN sales.lines USING (id)
          WHERE id IN (SELECT id FROM iceberg.SALES.Orders) AND EXISTS (FROM sales."orders$snapshots")`)
      )
      expect(found).toEqual([2n])
      expect((yield* catalogCalls).toSorted()).toEqual(["loadTable sales.lines", "loadTable sales.orders"])
      expect((yield* Recorder.fileCalls).map((call) => call.operation)).not.toContain("list")
    })

    test("scans and metadata tables load nothing afterwards, and see no later commit", function* () {
      const provider = yield* asAlice(Resolver.resolve([sales("inbox$files")], "iceberg"))
      const before = yield* asAlice(Effect.flatMap(provider.table("sales.inbox"), Scan.plan))
      yield* asBob(Write.append("sales.inbox", [{ id: 1n }]))
      yield* Recorder.clear

      const table = yield* asAlice(provider.table("sales.inbox"))
      expect((yield* asAlice(Scan.plan(table))).tasks).toEqual(before.tasks)
      for (const kind of ["snapshots", "history", "refs", "manifests", "files", "partitions"]) {
        yield* asAlice(Stream.runDrain(MetadataTable.rows(table, kind)))
      }
      expect(yield* catalogCalls).toEqual([])
    })

    test("nothing is kept between queries", function* () {
      yield* asAlice(Effect.replicateEffect(ids(sql`SELECT id FROM sales.orders`), 2))
      expect(yield* catalogCalls).toEqual(["loadTable sales.orders", "loadTable sales.orders"])
    })

    test("an insert refreshes exactly once before its update", function* () {
      const inserts = [
        Query.execute(sql`INSERT INTO sales.inbox VALUES (1)`),
        Write.append("sales.inbox", [{ id: 1n }])
      ]
      for (const insert of inserts) {
        yield* Effect.zipRight(Recorder.clear, asAlice(insert))
        expect(yield* catalogCalls).toEqual([
          "loadTable sales.inbox",
          "loadTable sales.inbox",
          "updateTable sales.inbox"
        ])
      }
    })

    test("another catalog's references give an empty provider, and cause no I/O", function* () {
      const references = [
        { catalog: "archive", namespace: ["old"], name: "orders" },
        { catalog: "unknown", name: "bare" }
      ]
      for (const name of ["iceberg", "missing"]) {
        const provider = yield* asAlice(Resolver.resolve(references, name))
        expect(provider.namespaces()).toEqual([])
        expect(provider.tableExists("old.orders")).toBe(false)
      }
      expect(yield* Recorder.calls).toEqual([])
    })

    test("one query spans catalogs, and each is asked only for its own tables", function* () {
      expect(yield* asAlice(ids(sql`SELECT id FROM sales.lines JOIN archive.old.orders USING (id)`))).toEqual([2n])
      const asked = (yield* Recorder.catalogCalls).map(({ catalog, names }) => `${catalog}.${names[0]}`)
      expect(asked.toSorted()).toEqual(["archive.old.orders", "iceberg.sales.lines"])
    })

    test("a session's properties fill in the catalog and the namespace", function* () {
      const archivist = SessionContext.make({ properties: { catalog: "archive", namespace: "old" } })
      const providers = yield* Session.withSession(Resolver.resolveAll([{ name: "orders" }]), archivist)
      expect([...providers.keys()]).toEqual(["archive"])
      expect(providers.get("archive").tableNames(["old"])).toEqual(["orders"])
      expect(yield* asAlice(tagOf(Resolver.resolveAll([{ name: "orders" }])))).toBe("Invalid")
    })

    test("a missing table, a refused table and a missing catalog are different errors", function* () {
      yield* Faults.forbidden({ identity: "bob", table: "sales.orders", times: Infinity })
      const failure = (...references) => asBob(tagOf(Resolver.resolveAll(references)))
      expect(yield* failure(sales("nothing"))).toBe("NoSuchTable")
      expect(yield* failure(sales("orders"))).toBe("Forbidden")
      expect(yield* failure(sales("nothing"), sales("orders"))).toBe("Forbidden")
      expect(yield* failure({ ...sales("orders"), catalog: "nowhere" })).toBe("NoSuchCatalog")
      expect(yield* asBob(tagOf(ids(sql`SELECT id FROM sales.big`)))).toBe("Forbidden")
      expect(yield* asAlice(ids(sql`SELECT id FROM sales.big`))).toEqual([2n])
    })

    test("two catalogs cannot be routed under one name", function* () {
      const one = Layer.succeed(SessionCatalog.SessionCatalog, yield* SessionCatalog.SessionCatalog)
      expect((yield* Effect.flip(Layer.build(Catalogs.layer([one, one])))).message).toBe(
        "Two catalogs are named iceberg"
      )
    })
  })

  describe("the plain provider", () => {
    test("lists eagerly, and refreshes on every scan", function* () {
      const provider = yield* Provider.makePlain
      expect((yield* catalogCalls).filter((call) => !call.startsWith("listNamespaces")).toSorted()).toEqual([
        "listTables sales",
        "listTables sales_eu"
      ])
      yield* Recorder.clear
      expect(provider.namespaces()).toEqual([["sales"], ["sales_eu"]])
      expect(provider.tableNames(["sales"])).toEqual(expect.arrayContaining(["orders", "lines", "unused"]))

      const files = Effect.map(Effect.flatMap(provider.table("sales.inbox"), Scan.plan), (plan) => plan.tasks.length)
      const before = yield* files
      yield* asBob(Write.append("sales.inbox", [{ id: 1n }]))
      expect(yield* files).toBe(before + 1)
      const own = (yield* Recorder.catalogCalls).filter((call) => call.session === undefined)
      expect(own.map((call) => call.operation)).toEqual(["loadTable", "loadTable"])
    })

    test("registers and deregisters tables", function* () {
      const provider = yield* Provider.makePlain
      const exists = Effect.all([
        Effect.sync(() => provider.tableExists("sales_eu.new")),
        (yield* Catalog.Catalog).tableExists("sales_eu.new")
      ])
      yield* provider.register("sales_eu.new", definition)
      expect(yield* exists).toEqual([true, true])
      yield* provider.deregister("sales_eu.new")
      expect(yield* exists).toEqual([false, false])
      expect(yield* tagOf(provider.table("sales_eu.new"))).toBe("NoSuchTable")
    })

    test("passes over a namespace that is dropped while it is listed", function* () {
      const catalog = yield* Catalog.Catalog
      const stale = {
        ...catalog,
        listNamespaces: (parent) =>
          Effect.map(catalog.listNamespaces(parent), (found) => (parent ? found : [["dropped"], ...found]))
      }
      expect(yield* tagOf(catalog.listNamespaces(["dropped"]))).toBe("NoSuchNamespace")
      const provider = yield* Effect.provideService(Provider.makePlain, Catalog.Catalog, stale)
      expect(provider.namespaces()).toEqual(expect.arrayContaining([["sales"], ["sales_eu"]]))
    })

    test("ends its listing on a catalog that ignores the parent", function* () {
      const catalog = yield* Catalog.Catalog
      const flat = { ...catalog, listNamespaces: () => catalog.listNamespaces() }
      const provider = yield* Effect.provideService(Provider.makePlain, Catalog.Catalog, flat)
      expect(provider.namespaces()).toEqual([["sales"], ["sales_eu"]])
    })
  })
})
