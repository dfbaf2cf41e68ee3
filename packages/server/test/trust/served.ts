/** What a client of the server can do to tables that are not its own: nothing. */
import { Action, Catalog, Scan, Transaction } from "@effect-iceberg/core"
import { RestCatalog } from "@effect-iceberg/rest"
import { Effect } from "effect"
import { chmodSync, readdirSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { schema, setProperties } from "../harness.js"
import { rowsOf, serve, tempFolder, withCatalog } from "./world.js"

const table = "namespaces/sales/tables/t"
const withProperties = (more) => (json) => ({ properties: { ...json.properties, ...more } })
const pathOf = (location) => location.replace("file://", "")

const expectRefused = ({ status, text }, cause = "") =>
  expect([status, text]).toEqual([403, expect.stringContaining(cause)])

export const dataFilesOf = (name) =>
  withCatalog((catalog) => Effect.flatMap(catalog.loadTable(name), Scan.plan)).pipe(
    Effect.map(({ tasks }) => tasks.map((task) => task.file))
  )

export const appendFiles = (name, files) =>
  withCatalog((catalog) => Effect.flatMap(catalog.loadTable(name), (to) => Transaction.apply(to, Action.append(files))))

export const served = (store) => {
  it("a metadata file that names another location gives no access, and harms no other table", async () => {
    const world = await serve(store())
    const { admin, hr, root, sales } = world
    const [own, other] = [await world.load("sales.t"), await world.load("hr.pay")]
    const before = await world.contents(other.location)

    for (const location of [`${root}/finance`, root, `${other.location}/data`]) {
      await world.edit(own.file, () => ({ location }))
      await world.restart()
      for (const route of [`GET ${table}`, `GET ${table}/credentials`, `DELETE ${table}?purgeRequested=true`]) {
        expectRefused(await sales.api(route), "sales.t")
      }
      expectRefused(await sales.api(`POST ${table}`, setProperties({ a: "1" })), "sales.t")
      await expect(world.job("DROP TABLE sales.t PURGE FORCE")).rejects.toThrow("sales.t names the location")
      expect(await hr.run("FROM hr.pay")).toEqual([[7]])
    }

    expect((await sales.api(`DELETE ${table}`)).status).toBe(204)
    const again = { name: "t", "metadata-location": own.file }
    expectRefused(await sales.api("POST namespaces/sales/register", again))
    expect(await admin.run("CREATE SCHEMA finance; CREATE TABLE finance.t AS SELECT 3; FROM finance.t")).toEqual([[3]])
    expect(await world.contents(other.location)).toEqual(before)
  })

  it("forged write paths and metadata logs make nobody write or delete elsewhere", async () => {
    const world = await serve(store())
    const [own, other] = [await world.load("sales.t"), await world.load("hr.pay")]
    const [before, disk] = [await world.contents(other.location), tempFolder()]

    await world.edit(own.file, withProperties({ "write.metadata.path": disk, "write.data.path": other.location }))
    await world.restart()
    expectRefused(await world.sales.api(`POST ${table}`, setProperties({ a: "1" })), "must lie under")
    await expect(world.job("INSERT INTO sales.t VALUES (2)")).rejects.toThrow("denied")
    await expect(world.job("ALTER TABLE sales.t SET TBLPROPERTIES ('a' = '1')")).rejects.toThrow("must lie under")
    expect(readdirSync(disk)).toEqual([])

    await world.edit(own.file, () => ({
      properties: { "write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "1" },
      "metadata-log": [{ "timestamp-ms": 1, "metadata-file": other.file }]
    }))
    await world.restart()
    expect((await world.sales.api(`POST ${table}`, setProperties({ a: "1" }))).status).toBe(200)
    expect((await world.sales.api(`DELETE ${table}?purgeRequested=true`)).status).toBe(204)
    expect(await world.contents(other.location)).toEqual(before)
  })

  it("a child namespace's folder is no table's, whichever comes first", async () => {
    const { admin, root, sales } = await serve(store())
    const create = (name, staged, location = `${root}/sales/${name}`) =>
      sales.api("POST namespaces/sales/tables", { name, schema, location, "stage-create": staged })

    const addChild = (name) => admin.api("POST namespaces", { namespace: ["sales", name] })

    await addChild("eu")
    for (const staged of [true, false]) expectRefused(await create("eu", staged), "folder of a namespace")

    for (const [name, staged] of Object.entries({ us: true, uk: false })) {
      expect((await create(name, staged)).status).toBe(200)
      expectRefused(await create("x", staged, `${root}/sales/${name}.namespace`))
      expectRefused(await create("x", staged, `${root}/sales/${name}/x`), "overlaps")
      await addChild(name)
      const { body } = await admin.api(`POST namespaces/sales%1F${name}/tables`, { name: "later", schema })
      expect(body.metadata.location).toContain(`${root}/sales/${name}.namespace/later-`)
    }
  })

  it("the files that a table left under another name go only to who had rights to that name", async () => {
    const world = await serve(store())
    const { admin, hr, sales } = world
    const staged = await sales.api("POST namespaces/sales/tables", { name: "s", schema, "stage-create": true })
    const { location: stagedAt } = staged.body.metadata
    await admin.api("POST namespaces/hr/tables", { name: "s", schema, location: stagedAt })
    await admin.run("DROP TABLE hr.s; ALTER TABLE sales.t RENAME TO hr.t")
    await hr.run("INSERT INTO hr.t VALUES (8)")
    const { file, location } = await world.load("hr.t")
    await hr.run("DROP TABLE hr.t")

    const register = { name: "t", "metadata-location": file }
    expectRefused(await sales.api("POST namespaces/sales/register", register), "former table")
    expectRefused(await sales.api("GET namespaces/sales/tables/s/credentials"), "former table")
    for (const at of [location, `${location}/data`]) {
      const request = { name: "t", schema, location: at, "stage-create": true }
      expectRefused(await sales.api("POST namespaces/sales/tables", request), "former table")
    }
    expect((await admin.api("POST namespaces/sales/register", register)).status).toBe(200)
    expect(await sales.run("FROM sales.t ORDER BY id")).toEqual([[1], [8]])
  })

  it("the rows of a purged table come back from no cache", async () => {
    const world = await serve(store())
    for (const run of [world.sales.run, world.job]) {
      await run("CREATE OR REPLACE TABLE sales.t AS SELECT 1 AS id")
      const { file, location } = await world.load("sales.t")
      const metadata = await world.list(`${location}/metadata`)
      const saved = await Promise.all(metadata.map(world.read))
      const program = Effect.gen(function* () {
        yield* rowsOf("FROM sales.t; DROP TABLE sales.t PURGE")
        yield* Effect.promise(() => Promise.all(metadata.map((at, index) => world.write(at, saved[index]))))
        yield* withCatalog((catalog) => catalog.registerTable("sales.t", file))
        return yield* rowsOf("FROM sales.t")
      })
      await expect(run(program)).rejects.toMatchObject({ _tag: "FileNotFound" })
    }
  })

  it("no job, embedded or remote, follows a manifest into another table's files", async () => {
    const world = await serve(store())
    const theirs = await world.hr.run(dataFilesOf("hr.pay"))
    await world.sales.run(appendFiles("sales.t", theirs))
    await world.job("ALTER TABLE sales.t SET TBLPROPERTIES ('a' = '1')")
    for (const statement of ["OPTIMIZE sales.t FULL", "FROM sales.t"]) {
      await expect(world.job(statement)).rejects.toMatchObject({ _tag: "AccessDenied" })
      await expect(world.admin.run(statement)).rejects.toMatchObject({ _tag: "AccessDenied" })
    }

    // This layer has the root's keys at hand, and has not been told to use them.
    const plain = RestCatalog.layerPlain({ ...world.admin.connection(), properties: world.options.properties })
    const refusal = Effect.flatMap(Catalog.Catalog, (catalog) => catalog.loadTable("sales.t")).pipe(
      Effect.flatMap(({ files }) => Effect.flip(files.read(theirs[0].location)))
    )
    expect(await Effect.runPromise(Effect.provide(refusal, plain))).toMatchObject({ _tag: "AccessDenied" })
  })

  it("an embedded job keeps the write paths that it set itself", async () => {
    const world = await serve(store())
    const elsewhere = `${world.root}-data`.replace(/^file:.*/, tempFolder)
    await world.job(`ALTER TABLE sales.t SET TBLPROPERTIES ('write.data.path' = '${elsewhere}')`)
    expect(await world.job("INSERT INTO sales.t VALUES (2); FROM sales.t ORDER BY id")).toEqual([[1], [2]])
    expect(await world.list(elsewhere)).toHaveLength(1)
  })

  it("leave to write shows nothing of a table", async () => {
    const world = await serve(store())
    const { api } = await world.addClient("writer", { scopes: ["table:write"] })
    expectRefused(await api(`POST ${table}`, { requirements: [], updates: [] }), "table:read")

    const { file } = await world.load("sales.t")
    const replies = [
      await api(`POST ${table}`, setProperties({})),
      await api(`POST ${table}`, setProperties({ a: "1" })),
      await api("POST namespaces/sales/register", { name: "t", "metadata-location": file, overwrite: true })
    ]
    for (const { status, text } of replies) {
      expect(status).toBe(200)
      expect(text).not.toMatch(/"name":"id"|records/)
    }
  })

  it("an expiry conflicts with a ref that was made since its load", async () => {
    const { sales } = await serve(store())
    const first = (await sales.api(`GET ${table}`)).body.metadata["current-snapshot-id"]
    await sales.run("INSERT INTO sales.t VALUES (2)")
    const commit = (...updates) => sales.api(`POST ${table}`, { requirements: [], updates })
    await commit({ action: "set-snapshot-ref", "ref-name": "kept", type: "tag", "snapshot-id": first })

    const expiry = { action: "remove-snapshots", "snapshot-ids": [first] }
    expect(await commit(expiry)).toMatchObject({ status: 409, text: expect.stringContaining("the tag kept") })
    expect((await commit({ action: "remove-snapshot-ref", "ref-name": "kept" }, expiry)).status).toBe(200)
  })
}

export const servedFromDisk = () => {
  it("a link in a table's folder leads nowhere, and neither does one in its place", async () => {
    const world = await serve()
    const [own, other] = [await world.load("sales.t"), await world.load("hr.pay")]
    const [folder, before] = [pathOf(own.location), await world.contents(other.location)]
    const [file] = await world.hr.run(dataFilesOf("hr.pay"))

    symlinkSync(pathOf(other.location), join(folder, "link"))
    await world.sales.run(
      appendFiles("sales.t", [{ ...file, location: file.location.replace(other.location, `${own.location}/link`) }])
    )
    for (const run of [world.sales.run, world.job]) await expect(run("FROM sales.t")).rejects.toThrow("link leads out")
    const redirect = setProperties({ "write.metadata.path": `${own.location}/link` })
    expect((await world.sales.api(`POST ${table}`, redirect)).text).toContain("link leads out")

    renameSync(folder, `${folder}-aside`)
    symlinkSync(`${folder}-aside`, folder)
    expectRefused(await world.sales.api(`GET ${table}`), "link")
    rmSync(folder)
    symlinkSync(pathOf(other.location), `${folder}-link`)
    renameSync(`${folder}-aside`, folder)
    const through = { name: "u", schema, location: `${own.location}-link/u` }
    expectRefused(await world.sales.api("POST namespaces/sales/tables", through))

    const chosen = `${world.root}/sales/chosen`
    await world.sales.api("POST namespaces/sales/tables", { name: "chosen", schema, location: chosen })
    symlinkSync(join(pathOf(other.location), "data"), join(pathOf(chosen), "data"))
    await world.sales.run(
      appendFiles("sales.chosen", [{ ...file, location: file.location.replace(other.location, chosen) }])
    )
    const forget = { action: "remove-properties", removals: ["effect-iceberg.in-place-folders"] }
    await world.sales.api("POST namespaces/sales/tables/chosen", { requirements: [], updates: [forget] })
    await world.sales.run("DROP TABLE sales.t PURGE; DROP TABLE sales.chosen PURGE")
    expect(await world.contents(other.location)).toEqual(before)
  })

  it("the database is its owner's alone", async () => {
    const { options, restart } = await serve()
    const files = ["", "-wal", "-shm"].map((suffix) => join(options.warehouse, `catalog.db${suffix}`))
    const modes = () => files.map((file) => statSync(file).mode & 0o777)
    expect(modes()).toEqual([0o600, 0o600, 0o600])
    for (const file of files) chmodSync(file, 0o644)
    await restart()
    expect(modes()).toEqual([0o600, 0o600, 0o600])
  })
}
