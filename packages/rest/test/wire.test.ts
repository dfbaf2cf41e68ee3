import { Action, Catalog, Catalogs, Resolver, SessionCatalog, SessionContext, Transaction } from "@effect-iceberg/core"
import * as Storage from "@effect-iceberg/storage/Storage"
import * as CatalogSuite from "@effect-iceberg/testing/CatalogSuite"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { AuthSession, RestCatalog } from "../src/index.js"
import * as Protocol from "../src/private/Protocol.js"
import { definition, edited, failure, hangUp, jsonReply, startLake, startWithTable, subjectOf } from "./harness.js"

const config = /v1\/config/
const loads = /GET .*tables\/t$/
const commits = /POST .*tables\/t$/
const configured = (lake, edit) => lake.on(config, async (forward) => edited(await forward(), edit))
const withoutKeys = ({ "idempotency-key-lifetime": _, ...rest }) => rest

let suiteContext = SessionContext.make()
CatalogSuite.run(
  "the REST client against our server",
  Layer.unwrapScoped(
    Effect.gen(function* () {
      const lake = yield* startLake()
      suiteContext = (yield* lake.user("suite")).context
      return RestCatalog.layer({ ...lake.options, properties: { "rest-page-size": "2" } })
    })
  ),
  { session: () => suiteContext }
)

describe("the wire", () => {
  it.scopedLive("escapes nested namespaces and slashes in names", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const name = { namespace: ["ns", "b"], name: "some/table" }
      yield* asAlice(Effect.zipRight(catalog.createNamespace(name.namespace), catalog.createTable(name, definition)))
      const table = yield* asAlice(catalog.loadTable(name))
      expect(lake.seen(/^GET/).at(-1).url).toBe("/v1/iceberg/namespaces/ns%1Fb/tables/some%2Ftable")
      expect(table.metadata.location).not.toContain("some/table")
    })
  )

  it.scopedLive("puts the client's properties over the defaults and under the overrides", () =>
    Effect.gen(function* () {
      const lake = yield* startLake()
      configured(lake, () => ({
        defaults: { "header.A": "default", "header.B": "default", "header.C": "default" },
        overrides: { "header.C": "override", prefix: "a/b", "namespace-separator": "%2E" }
      }))
      lake.on(/namespaces/, () => jsonReply(200, { namespace: ["x", "y"], properties: null }))
      const catalog = yield* lake.connect({ properties: { "header.B": "own", "header.C": "own" } })
      const asAlice = yield* lake.user("alice")
      expect(yield* asAlice(catalog.namespaceExists(["x", "y"]))).toBe(true)
      const [{ headers, line }] = lake.seen(/namespaces/)
      expect([line, headers.a, headers.b, headers.c]).toEqual([
        "GET /v1/a/b/namespaces/x%2Ey",
        "default",
        "own",
        "override"
      ])

      // This server lists no endpoints, so it has no views.
      expect(yield* asAlice(catalog.listViews(["x"]))).toEqual([])
      expect(lake.seen(/views/)).toEqual([])
    })
  )

  it.scopedLive("follows pages, and refuses pages that go in a circle", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable({}, { properties: { "rest-page-size": "2" } })
      yield* asAlice(Effect.forEach("abcd", (name) => catalog.createTable(`ns.${name}`, definition)))
      expect((yield* asAlice(catalog.listTables(["ns"]))).map(({ name }) => name).join("")).toBe("abcdt")
      expect(lake.seen(/^GET/)).toHaveLength(3)
      lake.on(/^GET/, () => jsonReply(200, { identifiers: [], "next-page-token": "again" }))
      expect((yield* Effect.flip(asAlice(catalog.listTables(["ns"]))))._tag).toBe("Malformed")
    })
  )

  it.scopedLive("keeps a snapshot id beyond 2^53 through a commit, a load and time travel", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const snapshotId = 9007199254740993n
      const { identifier, metadata } = yield* asAlice(catalog.loadTable("ns.t"))
      const manifestList = `${metadata.location}/list.avro`
      const snapshot = {
        snapshotId,
        sequenceNumber: 1n,
        timestampMs: Date.now(),
        manifestList,
        summary: { operation: "append" }
      }
      yield* asAlice(
        catalog.updateTable({ identifier, requirements: [], updates: [{ action: "add-snapshot", snapshot }] })
      )
      const table = yield* asAlice(catalog.loadTable("ns.t"))
      const tagged = yield* asAlice(Transaction.apply(table, Action.createTag("then", { at: { snapshotId } })))
      expect(tagged.table.metadata.refs.get("then").snapshotId).toBe(snapshotId)
      expect(lake.seen(commits).at(-1).body).toContain(":9007199254740993")
    })
  )

  it.scopedLive("a missing table, a refused table and an unknown catalog are different errors", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const asOutsider = yield* lake.user("outsider", { limits: [{ catalog: "iceberg", namespace: ["other"] }] })
      expect((yield* Effect.flip(asAlice(catalog.loadTable("ns.absent"))))._tag).toBe("NoSuchTable")
      expect((yield* Effect.flip(asOutsider(catalog.loadTable("ns.t"))))._tag).toBe("Forbidden")
      expect((yield* Effect.flip(lake.connect({ warehouse: "absent" })))._tag).toBe("NoSuchCatalog")
    })
  )

  it.scopedLive("the plain catalog and the configured layer connect too", () =>
    Effect.gen(function* () {
      const { asAlice, lake } = yield* startWithTable()
      yield* Effect.flatMap(Catalog.Catalog, (plain) => plain.loadTable("ns.t")).pipe(
        Effect.provide(RestCatalog.layerPlain(lake.options))
      )
      yield* Effect.flatMap(SessionCatalog.SessionCatalog, (shared) => asAlice(shared.loadTable("ns.t"))).pipe(
        Effect.provide(RestCatalog.layerConfig),
        Effect.withConfigProvider(
          ConfigProvider.fromJson({ ICEBERG_URI: `${lake.url}/`, ICEBERG_CREDENTIAL: lake.options.credential })
        )
      )
      expect(lake.seen(loads).map(subjectOf)).toEqual(["client:service", "client:alice"])
    })
  )
})

it.scopedLive("a catalog runs over the application's own HttpClient", () =>
  Effect.gen(function* () {
    const { asAlice, lake } = yield* startWithTable()
    const parts = Layer.merge(AuthSession.layer(lake.options), Storage.layer).pipe(
      Layer.provideMerge(FetchHttpClient.layer)
    )
    const catalog = yield* Effect.provide(RestCatalog.make(lake.options), yield* Layer.build(parts))
    yield* asAlice(catalog.createTable("ns.a", definition))
    const twice = yield* asAlice(Effect.replicateEffect(catalog.loadTable("ns.t"), 2))
    expect([twice[1].metadata, lake.seen(loads).map(({ status }) => status)]).toEqual([twice[0].metadata, [200, 304]])
  })
)

describe("retries", () => {
  it.scopedLive("a read is sent again after a reset, a 5xx and a 429, and gives up on a long Retry-After", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      for (const reply of [hangUp, failure(502), failure(429, { "retry-after": "0" })]) lake.on(loads, () => reply, 1)
      yield* asAlice(catalog.loadTable("ns.t"))
      lake.on(loads, () => failure(503, { "retry-after": "3600" }))
      expect((yield* Effect.flip(asAlice(catalog.loadTable("ns.t"))))._tag).toBe("CatalogUnavailable")
      expect(lake.seen(loads)).toHaveLength(5)
    })
  )

  it.scopedLive("a silent server times out", () =>
    Effect.gen(function* () {
      const { asAlice, lake } = yield* startWithTable()
      configured(lake, (reply) => ({
        ...reply,
        overrides: { ...reply.overrides, "rest.client.socket-timeout-ms": "50", "rest.client.max-retries": "0" }
      }))
      const catalog = yield* lake.connect()
      lake.on(loads, () => new Promise(() => {}))
      expect((yield* Effect.flip(asAlice(catalog.loadTable("ns.t")))).message).toContain("timed out")
    })
  )

  it.scopedLive("a create whose reply is lost is repeated under its key, and not at all without keys", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const creates = /POST .*tables$/
      const loseReply = () => lake.on(creates, (forward) => forward().then(() => hangUp), 1)
      loseReply()
      yield* asAlice(catalog.createTable("ns.a", definition))
      const [first, second] = lake.seen(creates).map((request) => request.headers[Protocol.headers.idempotencyKey])
      expect(first).toMatch(/^[\da-f]{8}-[\da-f]{4}-7/)
      expect(second).toBe(first)

      configured(lake, withoutKeys)
      loseReply()
      const error = yield* Effect.flip(asAlice((yield* lake.connect()).createTable("ns.b", definition)))
      expect(error.message).toContain("may have been carried out")
      expect(lake.seen(creates).map((request) => Protocol.headers.idempotencyKey in request.headers)).toEqual([
        true,
        true,
        false
      ])
    })
  )
})

describe("commits", () => {
  /** A snapshot without rows is enough to count how often a commit lands. */
  const commitOnce = (catalog) =>
    Effect.flatMap(catalog.loadTable("ns.t"), (table) =>
      Transaction.apply(table, Action.append([], { summary: { request: "1" } }))
    )

  const afterLanding = (reply) => (forward) => forward().then(() => reply)

  it.scopedLive.each([
    ["a 504 after it landed", afterLanding(failure(504)), 1],
    ["a dropped socket after it landed", afterLanding(hangUp), 1],
    ["a cut reply after it landed", afterLanding({ status: 200, headers: {}, text: '{"metadata' }), 1],
    ["a 409 to a copy that a proxy sent again", afterLanding(failure(409)), 1],
    ["a dropped socket before it arrived", () => hangUp, 2]
  ])("a commit lands once despite %s", ([, fault, sends]) =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      lake.on(commits, fault, 1)
      const { snapshotId } = yield* asAlice(commitOnce(catalog))
      const { files, metadata } = yield* asAlice(catalog.loadTable("ns.t"))
      expect(metadata.snapshots.map((snapshot) => snapshot.snapshotId)).toEqual([snapshotId])
      expect((yield* asAlice(files.read(metadata.snapshots[0].manifestList))).length).toBeGreaterThan(0)
      expect(lake.seen(commits)).toHaveLength(sends)
      expect(new Set(lake.seen(commits).map((request) => request.headers[Protocol.headers.idempotencyKey])).size).toBe(
        1
      )
    })
  )

  it.scopedLive("without idempotency keys a lost commit is unknown, is not sent again, and can still land", () =>
    Effect.gen(function* () {
      const { asAlice, lake } = yield* startWithTable()
      configured(lake, withoutKeys)
      const catalog = yield* lake.connect()
      yield* asAlice(
        Effect.flatMap(catalog.loadTable("ns.t"), (table) =>
          Transaction.apply(table, Action.setProperties({ "commit.status-check.num-retries": "0" }))
        )
      )
      lake.forget()
      let land
      lake.on(commits, (forward) => ((land = forward), hangUp))
      const error = yield* Effect.flip(asAlice(commitOnce(catalog)))
      expect([error._tag, lake.seen(commits).length]).toEqual(["CommitStateUnknown", 1])

      yield* Effect.promise(() => land())
      const { files, metadata } = yield* asAlice(catalog.loadTable("ns.t"))
      expect(metadata.snapshots.map((snapshot) => snapshot.snapshotId)).toEqual(error.snapshotIds)
      yield* asAlice(files.read(metadata.snapshots[0].manifestList))
    })
  )
})

describe("grants", () => {
  it.scopedLive("ten tables take one batch request for credentials", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const references = Array.from({ length: 10 }, (_, index) => ({ namespace: ["ns"], name: `t${index}` }))
      yield* asAlice(Effect.forEach(references, (name) => catalog.createTable(name, definition)))
      lake.forget()
      const provider = yield* asAlice(Resolver.resolve(references, "iceberg")).pipe(
        Effect.provideService(Catalogs.Catalogs, Catalogs.make([catalog]))
      )
      for (const name of references) {
        yield* asAlice(Effect.flatMap(provider.table(name), (table) => table.files.read(table.metadataLocation)))
      }
      expect(lake.seen(/credentials/).map((request) => request.line)).toEqual([
        "POST /v1/iceberg/tables/credentials/batch"
      ])
      expect(lake.seen()).toHaveLength(11)
    })
  )

  it.scopedLive("files that nothing grants are refused, unless the process opted in to its own keys", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const asLooker = yield* lake.user("looker", { scopes: ["table:read"] })
      const read = (from, location?) =>
        Effect.flatMap(from.loadTable("ns.t"), (table) => table.files.read(location ?? table.metadataLocation))
      const other = yield* asAlice(catalog.createTable("ns.other", definition))

      yield* asAlice(read(catalog))
      expect((yield* Effect.flip(asAlice(read(catalog, other.metadataLocation))))._tag).toBe("AccessDenied")
      expect((yield* Effect.flip(asLooker(read(catalog)))).message).toMatch(/^Forbidden.*scope table:data/)
      const asReader = yield* lake.user("reader", { scopes: ["table:read", "table:data"] })
      const write = Effect.flatMap(catalog.loadTable("ns.t"), (table) => table.files.delete([table.metadataLocation]))
      expect((yield* Effect.flip(asReader(write))).message).toMatch(/^Forbidden.*scope table:write/)
      const plain = yield* Effect.provide(Catalog.Catalog, yield* Layer.build(RestCatalog.layerPlain(lake.options)))
      expect((yield* Effect.flip(read(plain, other.metadataLocation)))._tag).toBe("AccessDenied")
      yield* asLooker(read(yield* lake.connect({ ownKeys: true })))
    })
  )
})
