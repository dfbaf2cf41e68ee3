import { Catalog } from "@effect-iceberg/core/Catalog"
import { Catalogs } from "@effect-iceberg/core/Catalogs"
import { FileIO } from "@effect-iceberg/core/FileIO"
import * as Session from "@effect-iceberg/core/Session"
import { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as Type from "@effect-iceberg/format/Type"
import * as Storage from "@effect-iceberg/storage/Storage"
import * as CatalogSuite from "@effect-iceberg/testing/CatalogSuite"
import { SqlClient } from "@effect/sql/SqlClient"
import { afterAll, describe, expect, it } from "@effect/vitest"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import Libsql from "libsql"
import { fork } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, relative } from "node:path"
import * as Database from "../src/Database.js"
import * as Components from "../src/private/Components.js"
import * as SqlCatalog from "../src/SqlCatalog.js"
import { Warehouse } from "../src/Warehouse.js"

const scratch = mkdtempSync(join(tmpdir(), "sql-catalog-"))
afterAll(() => rmSync(scratch, { recursive: true }))
const folder = () => mkdtempSync(join(scratch, "a %41?é-"))

const schema = TableSchema.make({ id: Type.long })
const id = (name) => ({ namespace: ["ns"], name })
const pathOf = (location) => location.replace(/^file:(\/\/)?/, "")
const filesIn = (location) =>
  readdirSync(pathOf(location), { recursive: true, withFileTypes: true }).flatMap((entry) =>
    entry.isFile() ? entry.name : []
  )
const failure = (effect) => Effect.map(Effect.flip(effect), (error) => `${error._tag}: ${error.message}`)
const setProperties = (name, updates) => ({
  identifier: id(name),
  requirements: [],
  updates: [{ action: "set-properties", updates }]
})

/** Opens a warehouse as one more process would. `wrap` may change the files that the catalog sees. */
const open = (options, wrap = (files) => files) =>
  Effect.gen(function* () {
    const fileIO = Layer.effect(
      FileIO,
      Effect.map(FileIO, (real) => ({ open: (access) => wrap(real.open(access)) }))
    )
    const parts = Layer.merge(Database.layer(options), Layer.provide(fileIO, Storage.layer))
    const context = yield* Layer.build(Layer.provideMerge(SqlCatalog.layerServices(options), parts))
    const catalog = Context.get(context, SessionCatalog)
    const [warehouse, catalogs, sql] = [Warehouse, Catalogs, SqlClient].map((tag) => Context.get(context, tag))
    if (!(yield* catalog.namespaceExists(["ns"]))) yield* catalog.createNamespace(["ns"])
    return { catalog, catalogs, warehouse, sql }
  })

const test = (title, body) =>
  it.scopedLive(title, () =>
    Session.withSession(
      Effect.gen(() => body(folder())),
      SessionContext.make({ identity: "a" })
    )
  )

CatalogSuite.run("SQLite", SqlCatalog.layer({ warehouse: folder() }))
CatalogSuite.run(
  "in memory, confined",
  SqlCatalog.layer({ warehouse: folder(), database: ":memory:", confineLocations: true })
)

describe("layers", () => {
  test("the plain catalog and the configured one open the same warehouse", function* (warehouse) {
    yield* Effect.provide(
      Effect.flatMap(Catalog, (catalog) => catalog.createNamespace(["a"])),
      SqlCatalog.layerPlain({ warehouse })
    )
    const listed = yield* Effect.flatMap(SessionCatalog, (catalog) => catalog.listNamespaces()).pipe(
      Effect.provide(SqlCatalog.layerConfig),
      Effect.withConfigProvider(ConfigProvider.fromJson({ ICEBERG_WAREHOUSE: warehouse }))
    )
    expect(listed).toEqual([["a"]])
  })

  test("a database that cannot be opened is a typed error without the URL", function* (warehouse) {
    writeFileSync(join(warehouse, "catalog.db"), "This is no database, though it is long enough to be taken for one.")
    expect(yield* failure(open({ warehouse }))).toMatch(/^CatalogUnavailable.*not a database/)
    expect(yield* failure(open({ warehouse, database: "mysql://u:secret@h/d" }))).toMatch(
      /^CatalogUnavailable(?!.*secret)/
    )
  })
})

describe("the database", () => {
  test("adopts another program's tables from before views existed", function* (warehouse) {
    const table = yield* (yield* open({ warehouse: folder() })).catalog.createTable(id("t"), { schema })
    const db = new Libsql(join(warehouse, "catalog.db"))
    db.exec(`CREATE TABLE iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
      table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000),
      PRIMARY KEY (catalog_name, table_namespace, table_name))`)
    db.prepare("INSERT INTO iceberg_tables VALUES ('iceberg', 'a.b', 't', ?, NULL)").run([table.metadataLocation])

    const { catalog } = yield* open({ warehouse })
    expect(yield* catalog.listNamespaces(["a"])).toEqual([["a", "b"]])
    expect((yield* catalog.loadTable("a.b.t")).metadata).toEqual(table.metadata)
  })

  test("migrates once, all or nothing, and refuses a later release's tables", function* (warehouse) {
    const { sql } = yield* open({ warehouse })
    const migrate = (...steps) => Effect.provideService(Components.migrate("app", steps), SqlClient, sql)
    const [first, second] = [sql`CREATE TABLE app (n INTEGER)`, sql`INSERT INTO app VALUES (${true})`]
    expect(yield* failure(migrate(first, sql`NONSENSE`))).toContain("CatalogUnavailable")
    yield* migrate(first)
    yield* Effect.all([migrate(first, second), migrate(first, second)], { concurrency: 2 })
    expect(yield* sql`SELECT n FROM app`).toEqual([{ n: 1 }])
    expect(yield* failure(migrate(first))).toContain("Unsupported: Not supported: version 2 of the app tables")
  })

  test("waits for another writer's lock without stopping readers or the event loop", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const other = new Libsql(join(warehouse, "catalog.db"))
    other.exec("BEGIN IMMEDIATE")
    expect(yield* catalog.listNamespaces()).toEqual([["ns"]])
    const waiting = yield* Effect.fork(catalog.createNamespace(["b"]))
    yield* Effect.sleep(30)
    expect(waiting.unsafePoll()).toBeNull()
    expect(yield* catalog.listNamespaces()).toEqual([["ns"]])
    other.exec("COMMIT")
    yield* Fiber.join(waiting)
    expect(yield* catalog.namespaceExists(["b"])).toBe(true)
  })

  test("fails calls that come after its layer has closed", function* (warehouse) {
    const { catalog } = yield* Effect.scoped(open({ warehouse }))
    expect(yield* failure(catalog.createNamespace(["late"]))).toContain("it has been closed")
  })

  test("lands a companion statement together with the change, or neither", function* (warehouse) {
    const { catalog, sql } = yield* open({ warehouse })
    yield* sql`CREATE TABLE done (request TEXT PRIMARY KEY)`
    const once = (request) => Components.alongside(sql`INSERT INTO done VALUES (${request})`)
    yield* once("a")(catalog.createTable(id("t"), { schema }))
    const { metadata } = yield* once("b")(catalog.updateTable(setProperties("t", { n: "1" })))

    expect(yield* failure(once("b")(catalog.updateTable(setProperties("t", { n: "2" }))))).toMatch(
      /^CatalogUnavailable/
    )
    expect(yield* failure(once("c")(catalog.dropNamespace(["ns"])))).toMatch(/^NotEmpty/)
    expect((yield* catalog.loadTable(id("t"))).metadata).toEqual(metadata)
    expect(yield* sql`SELECT request FROM done`).toEqual([{ request: "a" }, { request: "b" }])
  })

  test("stays out of a transaction that the application has open on its own database", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const own = Context.get(yield* Layer.build(Database.layerMemory), SqlClient)
    expect(yield* own.withTransaction(catalog.listNamespaces())).toEqual([["ns"]])
  })

  test("keeps the files of a commit whose outcome it does not know", function* (warehouse) {
    const { catalog, sql } = yield* open({ warehouse })
    const { metadata } = yield* catalog.createTable(id("t"), { schema })
    // A deferred constraint makes COMMIT itself fail.
    yield* sql`CREATE TABLE trap (n INTEGER PRIMARY KEY, parent INTEGER REFERENCES trap DEFERRABLE INITIALLY DEFERRED)`
    yield* sql`CREATE TRIGGER spring AFTER UPDATE ON iceberg_tables BEGIN INSERT INTO trap VALUES (1, 2); END`
    expect(yield* failure(catalog.updateTable(setProperties("t", { a: "1" })))).toContain("CommitStateUnknown")
    expect(filesIn(metadata.location)).toHaveLength(2)

    yield* sql`DROP TRIGGER spring`
    yield* catalog.updateTable(setProperties("t", { b: "1" }))
    expect((yield* catalog.loadTable(id("t"))).metadata.properties).toEqual({ ...metadata.properties, b: "1" })
  })
})

describe("names", () => {
  test("refuses those that it could not tell apart or store", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    yield* catalog.createNamespace(["a", "b"])
    yield* catalog.createTable(id("t"), { schema })
    expect(yield* failure(catalog.createNamespace(["c.d"]))).toContain("cannot hold a dot")
    for (const namespace of [["a.b"], ["A"], ["ns\0"], []])
      expect(yield* catalog.namespaceExists(namespace)).toBe(false)
    expect(yield* catalog.tableExists(id("t\0u"))).toBe(false)
    for (const name of ["", "t\0u", "\ud800", "x".repeat(256)]) {
      expect(yield* failure(catalog.createTable(id(name), { schema }))).toMatch(/^Invalid/)
    }
  })

  test("gives any name a safe location that ends in the UUID", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    yield* catalog.createNamespace(["a/b"])
    for (const name of ["..", "表".repeat(255)]) {
      const { metadata } = yield* catalog.createTable({ namespace: ["a/b"], name }, { schema })
      expect(relative(warehouse, pathOf(metadata.location))).toMatch(
        new RegExp(`^a~2fb/[\\w~]+-${metadata.tableUuid}$`)
      )
    }
  })
})

describe("commits", () => {
  test("reads a metadata file once, and notices when it is gone", function* (warehouse) {
    const created = yield* (yield* open({ warehouse })).catalog.createTable(id("t"), { schema })
    let reads = 0
    const { catalog } = yield* open({ warehouse }, (files) => ({ ...files, read: (at) => (reads++, files.read(at)) }))
    yield* Effect.replicateEffect(catalog.loadTable(id("t")), 3)
    expect(reads).toBe(1)
    rmSync(pathOf(created.metadataLocation))
    expect(yield* failure(catalog.loadTable(id("t")))).toMatch(/^FileNotFound/)
    yield* catalog.purgeTable(id("t"))
    expect(yield* catalog.tableExists(id("t"))).toBe(false)
  })

  test("on a lost swap, checks the requirements again and leaves no file behind", function* (warehouse) {
    const rival = (yield* open({ warehouse })).catalog
    const interruptions = []
    const { catalog } = yield* open({ warehouse }, (files) => ({
      ...files,
      write: (at, bytes) => Effect.zipRight(interruptions.pop() ?? Effect.void, files.write(at, bytes))
    }))
    const a = yield* catalog.createTable(id("a"), { schema })
    const b = yield* catalog.createTable(id("b"), { schema })

    interruptions.push(rival.updateTable(setProperties("a", { first: "" })))
    const { metadata } = yield* catalog.updateTable(setProperties("a", { second: "" }))
    expect(metadata.properties).toMatchObject({ first: "", second: "" })

    interruptions.push(Effect.zipRight(rival.dropTable(id("b")), rival.createTable(id("b"), { schema })))
    const sameB = {
      ...setProperties("b", {}),
      requirements: [{ type: "assert-table-uuid", uuid: b.metadata.tableUuid }]
    }
    expect(yield* failure(catalog.updateTables([setProperties("a", { third: "" }), sameB]))).toContain(
      "UUID does not match"
    )
    expect((yield* catalog.loadTable(id("a"))).metadata).toEqual(metadata)
    expect(filesIn(a.metadata.location)).toHaveLength(3)
  })

  test("compresses metadata, and deletes what leaves the log", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const properties = {
      "write.metadata.compression-codec": "gzip",
      "write.metadata.delete-after-commit.enabled": "true",
      "write.metadata.previous-versions-max": "1"
    }
    yield* catalog.createTable(id("t"), { schema, properties })
    for (const n of ["1", "2", "3"]) yield* catalog.updateTable(setProperties("t", { n }))
    const { metadata, metadataLocation } = yield* catalog.loadTable(id("t"))
    const names = filesIn(metadata.location).map((name) => name.replace(/-[^.]+/, ""))
    expect(names.toSorted()).toEqual(["00002.gz.metadata.json", "00003.gz.metadata.json"])
    expect(readFileSync(pathOf(metadataLocation))[0]).toBe(0x1f)
    expect(
      yield* failure(catalog.updateTable(setProperties("t", { "write.metadata.compression-codec": "lz4" })))
    ).toMatch(/^Invalid/)
  })

  test("registers a relative path as an absolute one, and over a table only when asked", function* (warehouse) {
    const elsewhere = yield* (yield* open({ warehouse: folder() })).catalog.createTable(id("t"), { schema })
    const { catalog } = yield* open({ warehouse })
    yield* catalog.createTable(id("t"), { schema })
    yield* catalog.registerTable(id("t"), relative(".", pathOf(elsewhere.metadataLocation)), { overwrite: true })
    expect((yield* catalog.loadTable(id("t"))).metadataLocation).toBe(elsewhere.metadataLocation)
  })

  test("sees at once what another process has done to a table that it has loaded", function* (warehouse) {
    const [{ catalog }, { catalog: other }] = [yield* open({ warehouse }), yield* open({ warehouse })]
    expect(yield* catalog.tableExists(id("t"))).toBe(false)
    yield* other.createTable(id("t"), { schema })
    expect((yield* catalog.loadTable(id("t"))).metadata.properties.n).toBeUndefined()
    yield* other.updateTable(setProperties("t", { n: "1" }))
    expect((yield* catalog.loadTable(id("t"))).metadata.properties.n).toBe("1")
    yield* other.dropTable(id("t"))
    expect(yield* failure(catalog.loadTable(id("t")))).toMatch(/^NoSuchTable/)
  })

  test("loses nothing when processes start and commit at once", function* (warehouse) {
    const [racers, rounds] = [[1, 2, 3], 15]
    const start = (racer) =>
      fork(new URL("racer.js", import.meta.url), [warehouse, `${racer}`, `${rounds}`], { execArgv: [] })
    const children = yield* Effect.forEach(racers, (racer) =>
      Effect.acquireRelease(
        Effect.sync(() => start(racer)),
        (child) => Effect.sync(() => child.kill())
      )
    )
    const all = (event) => Effect.promise(() => Promise.all(children.map((child) => once(child, event))))
    yield* all("message")
    for (const child of children) child.send("go")
    expect((yield* all("exit")).map(([code]) => code)).toEqual([0, 0, 0])

    const { metadata } = yield* (yield* open({ warehouse })).catalog.loadTable("race.t")
    const commits = racers.length * rounds
    expect(Array.from(TableMetadata.ancestors(metadata, metadata.refs.get("main").snapshotId))).toHaveLength(commits)
    expect(Object.keys(metadata.properties).filter((key) => key.startsWith("race."))).toHaveLength(commits)
    expect(filesIn(join(warehouse, "race"))).toHaveLength(2 * commits + 1)
  })
})

describe("purge", () => {
  /** Commits a snapshot whose manifest names these files, and writes them. */
  const addFiles = (catalog, { identifier, metadata, files }, locations) =>
    Effect.gen(function* () {
      const shared = { formatVersion: 2, snapshotId: 1n, sequenceNumber: 1n }
      const entries = locations.map((location) => ({
        status: "added",
        snapshotId: 1n,
        file: {
          content: "data",
          location,
          format: "parquet",
          specId: 0,
          partition: [],
          recordCount: 1,
          sizeInBytes: 1,
          columns: new Map()
        }
      }))
      const manifest = yield* Manifest.encode(entries, { ...shared, content: "data", spec: metadata.specs[0], schema })
      const [manifestAt, manifestList] = ["m", "list"].map((name) => `${metadata.location}/metadata/${name}.avro`)
      yield* files.write(manifestAt, manifest.bytes)
      yield* files.write(manifestList, (yield* ManifestList.encode([manifest.describe(manifestAt, 1n)], shared)).bytes)
      for (const location of locations) yield* files.write(location, Buffer.from("x"))
      const snapshot = { ...shared, timestampMs: 1, manifestList, summary: { operation: "append" } }
      yield* catalog.updateTable({ identifier, requirements: [], updates: [{ action: "add-snapshot", snapshot }] })
    })

  test("in a chosen folder, deletes only the table's own files inside it", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const home = folder()
    const table = yield* catalog.createTable(id("t"), { schema, location: `${home}/t` })
    yield* catalog.createTable(id("inner"), { schema, location: `${home}/t/inner` })
    yield* addFiles(
      catalog,
      table,
      ["t/data/own", "t10/outside", "t/../climbs", "t/inner/theirs"].map((name) => `${home}/${name}`)
    )
    writeFileSync(`${home}/t/notes`, "")

    yield* catalog.purgeTable(id("t"))
    expect(filesIn(home).toSorted()).toEqual([expect.stringMatching(/^00000/), "climbs", "notes", "outside", "theirs"])
    expect(yield* catalog.loadTable(id("inner"))).toBeDefined()
  })

  test("cannot be aimed at another table's files by a location among them", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const { metadata } = yield* catalog.createTable(id("t"), { schema })
    yield* catalog.createTable(id("moved"), { schema })
    for (const location of ["data", "data/day=1", "metadata"].map((folder) => `${metadata.location}/${folder}`)) {
      for (const attempt of [
        catalog.createTable(id("new"), { schema, location }),
        catalog.stageTable(id("new"), { schema, location }),
        catalog.updateTable({
          identifier: id("moved"),
          requirements: [],
          updates: [{ action: "set-location", location }]
        })
      ]) {
        expect(yield* failure(attempt)).toContain("among the files of another table")
      }
    }
  })

  test("empties a default location, unless the table is registered twice or shares its data", function* (warehouse) {
    const { catalog } = yield* open({ warehouse })
    const { metadata, metadataLocation } = yield* catalog.createTable(id("t"), { schema })
    writeFileSync(`${pathOf(metadata.location)}/orphan`, "")
    yield* catalog.registerTable(id("twin"), metadataLocation)
    expect(yield* failure(catalog.purgeTable(id("twin")))).toContain("shares its location")
    yield* catalog.dropTable(id("twin"))
    expect(filesIn(warehouse + "/ns")).toHaveLength(2)
    yield* catalog.purgeTable(id("t"))
    expect(filesIn(warehouse + "/ns")).toEqual([])

    const sharing = yield* catalog.createTable(id("t"), { schema, properties: { "gc.enabled": "false" } })
    yield* addFiles(catalog, sharing, [`${sharing.metadata.location}/data/shared`])
    yield* catalog.purgeTable(id("t"))
    expect(filesIn(warehouse + "/ns")).toEqual(["shared"])
  })
})

describe("confined locations", () => {
  const confined = (warehouse, wrap) => open({ warehouse, confineLocations: true }, wrap)

  test("lie inside the root and apart, however they are spelled or given", function* (root) {
    const { catalog } = yield* confined(root)
    yield* catalog.createTable(id("t1"), { schema, location: `file:${root}/x/t1` })
    yield* catalog.createTable(id("t10"), { schema, location: `file://${root}/x/t10` })
    const staged = yield* catalog.stageTable(id("new"), { schema })

    const paths = [
      "",
      "-other",
      "/x",
      "/x/t1",
      "/x//t1/",
      "/x/t1/in",
      "/y/../x/t1",
      "/y/%2e%2e/x",
      "/ns",
      "/catalog.db-journal"
    ]
    for (const location of [
      ...paths.map((path) => `file://${root}${path}`),
      `${root}/x/t1`,
      "s3://bucket/t",
      "relative"
    ]) {
      const move = { action: "set-location", location }
      const attempts = [
        catalog.createTable(id("new"), { schema, location }),
        catalog.stageTable(id("new"), { schema, location }),
        catalog.updateTable({ identifier: id("t10"), requirements: [], updates: [move] }),
        catalog.updateTable({
          identifier: id("new"),
          requirements: [{ type: "assert-create" }],
          updates: [...TableUpdate.forCreate(staged.metadata), move]
        })
      ]
      for (const attempt of attempts) expect(yield* failure(attempt), location).toMatch(/^Forbidden/)
    }
    expect(filesIn(`${root}/x`)).toHaveLength(2)
    expect(yield* failure(catalog.createTable(id("t10"), { schema, location: `${root}/x/t1` }))).toMatch(
      /^AlreadyExists/
    )
  })

  test("hold the write paths and the registered file", function* (root) {
    const { catalog } = yield* confined(root)
    const { metadata, metadataLocation } = yield* catalog.createTable(id("t"), { schema })
    for (const key of ["write.data.path", "write.metadata.path"]) {
      expect(yield* failure(catalog.updateTable(setProperties("t", { [key]: `${root}/other` })))).toContain(
        `${key} must lie under`
      )
      yield* catalog.updateTable(setProperties("t", { [key]: `${metadata.location}/inside` }))
    }
    expect(yield* failure(catalog.registerTable(id("twin"), metadataLocation))).toContain("overlaps")
    expect(yield* failure(catalog.registerTable(id("u"), `${scratch}/missing.json`))).toContain(
      "not inside the storage root"
    )
    writeFileSync(`${root}/loose.json`, TableMetadata.encode({ ...metadata, location: `${root}/free` }))
    expect(yield* failure(catalog.registerTable(id("u"), `${root}/loose.json`))).toContain("outside the location")
  })

  test("leave room for the catalogs to come", function* (root) {
    const { catalog } = yield* confined(root)
    for (const location of [`${root}/later.catalog`, `${root}/later.catalog/a/t`]) {
      expect(yield* failure(catalog.stageTable(id("t"), { schema, location }))).toContain("another catalog")
    }
  })

  test("go to one of two processes that ask at once", function* (root) {
    const rival = (yield* confined(root)).catalog
    const { catalog } = yield* confined(root, (files) => ({
      ...files,
      write: (at, bytes) =>
        Effect.zipRight(rival.createTable(id("first"), { schema, location: `${root}/x/in` }), files.write(at, bytes))
    }))
    expect(yield* failure(catalog.createTable(id("second"), { schema, location: `${root}/x` }))).toContain("overlaps")
    expect(filesIn(`${root}/x`)).toHaveLength(1)
  })

  test("are checked again against what other programs have registered", function* (root) {
    const reads = []
    const { catalog, warehouse, sql } = yield* confined(root, (files) => ({
      ...files,
      read: (at) => (reads.push(at), files.read(at))
    }))
    const { metadata } = yield* catalog.createTable(id("t"), { schema })
    const check = warehouse.checkLocation("iceberg", id("t"), metadata)
    const foreign = (name, location) => {
      writeFileSync(`${root}/${name}.json`, TableMetadata.encode({ ...metadata, location }))
      return `${root}/${name}.json`
    }
    const insert = (name, at) =>
      sql`INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ('py', 'a', ${name}, ${at})`

    yield* insert("apart", foreign("apart", `${root}/apart`))
    yield* insert("lost", `${root}/lost/metadata/gone.json`)
    yield* Effect.replicateEffect(check, 3)
    expect(reads).toHaveLength(2)
    expect(yield* failure(catalog.createTable(id("u"), { schema, location: `${root}/lost/u` }))).toContain("overlaps")

    yield* sql`UPDATE iceberg_tables SET metadata_location = ${foreign("moved", `${metadata.location}/in`)} WHERE table_name = 'apart'`
    expect(yield* failure(check)).toContain("overlaps")
    yield* sql`DELETE FROM iceberg_tables WHERE table_name = 'apart'`
    yield* check

    const outside = yield* (yield* open({ warehouse: root })).catalog.createTable(id("far"), {
      schema,
      location: folder()
    })
    expect(yield* failure(warehouse.checkLocation("iceberg", id("far"), outside.metadata))).toContain("not inside")
    expect(yield* failure(catalog.purgeTable(id("far")))).toContain("not inside")
    expect(existsSync(pathOf(outside.metadataLocation))).toBe(true)
  })
})

describe("several catalogs", () => {
  test("are created, kept apart, found by other processes and dropped", function* (root) {
    const { catalog, warehouse } = yield* open({ warehouse: root, confineLocations: true })
    const { catalogs } = yield* open({ warehouse: root, confineLocations: true })
    expect(yield* failure(catalogs.get("eu"))).toMatch(/^NoSuchCatalog/)
    const info = yield* warehouse.createCatalog("eu", { owner: "a" })
    expect(info).toEqual({ name: "eu", location: `file://${root}/eu.catalog`, properties: { owner: "a" } })
    expect(yield* warehouse.listCatalogs).toEqual([
      info,
      { name: "iceberg", location: `file://${root}`, properties: {} }
    ])
    for (const name of ["eu", "iceberg"])
      expect(yield* failure(warehouse.createCatalog(name))).toMatch(/^AlreadyExists/)
    expect(yield* failure(warehouse.createCatalog("far", { location: scratch }))).toMatch(/^Forbidden/)

    const eu = yield* catalogs.get("eu")
    yield* eu.createNamespace(["ns"])
    const { metadata } = yield* eu.createTable(id("t"), { schema })
    expect(metadata.location).toContain(`${yield* warehouse.namespaceLocation("eu", ["ns"])}/t-`)
    expect(yield* catalog.listTables(["ns"])).toEqual([])
    expect(yield* failure(catalog.createTable(id("t"), { schema, location: `${info.location}/t` }))).toMatch(
      /^Forbidden/
    )

    expect(yield* failure(warehouse.dropCatalog("eu"))).toMatch(/^NotEmpty/)
    yield* eu.dropTable(id("t"))
    yield* eu.dropNamespace(["ns"])
    yield* warehouse.dropCatalog("eu")
    expect(yield* failure(catalogs.get("eu"))).toMatch(/^NoSuchCatalog/)
    expect(yield* failure(eu.createNamespace(["late"]))).toMatch(/^NoSuchCatalog/)
  })
})
