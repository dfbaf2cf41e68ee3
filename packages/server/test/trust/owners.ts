/** Only a table's owner deletes its files. */
import { cpSync, renameSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { schema } from "../harness.js"
import { appendFiles, dataFilesOf } from "./served.js"
import { embedded, serve, storageOf, tempFolder, warehouseIn, withCatalog } from "./world.js"

const loaded = (options, name) =>
  embedded(
    options,
    withCatalog((catalog) => catalog.loadTable(name))
  )

const register = (options, name, file) =>
  embedded(
    options,
    withCatalog((catalog) => catalog.registerTable(name, file))
  )

/** A warehouse with the table `db.t`, which has two snapshots. */
const withTable = async (store, folder) => {
  const options = warehouseIn(store, folder)
  await embedded(options, "CREATE SCHEMA db; CREATE TABLE db.t AS SELECT 1 AS id; INSERT INTO db.t VALUES (2)")
  const { metadata, metadataLocation } = await loaded(options, "db.t")
  const files = () => storageOf(options).contents(metadata.location)
  return { options, location: metadata.location, file: metadataLocation, files, before: await files() }
}

const deletions = (name) => [
  `DROP TABLE ${name} PURGE`,
  `EXPIRE SNAPSHOTS FROM ${name} OLDER THAN now() + INTERVAL 1 DAY`,
  `REMOVE ORPHAN FILES FROM ${name}`
]

export const owners = (store) => {
  it("a table that was registered in a second warehouse stays the first one's", async () => {
    const { before, file, files, options } = await withTable(store())
    const second = warehouseIn(store())
    await embedded(second, "CREATE SCHEMA db")
    await register(second, "db.t", file)
    await embedded(
      second,
      `ALTER TABLE db.t SET TBLPROPERTIES ('write.metadata.previous-versions-max' = '1');
       INSERT OVERWRITE db.t VALUES (3); INSERT INTO db.t VALUES (4)`
    )
    for (const statement of deletions("db.t")) {
      await expect(embedded(second, statement)).rejects.toThrow(/registered from outside.*FORCE/)
    }
    expect(await files()).toEqual(expect.arrayContaining(before))
    expect(await embedded(options, "FROM db.t ORDER BY id")).toEqual([[1], [2]])

    await embedded(second, "DROP TABLE db.t PURGE FORCE")
    expect(await files()).toEqual([])
  })

  it("two entries in one location delete nothing until one is gone", async () => {
    const { before, file, files, location, options } = await withTable(store())
    await register(options, "db.twin", file)
    await embedded(options, `CREATE TABLE db.guest (id INT) LOCATION '${location}'`)
    for (const statement of ["db.t", "db.twin", "db.guest"].flatMap(deletions)) {
      await expect(embedded(options, statement)).rejects.toThrow("shares its location")
    }
    await embedded(options, "DROP TABLE db.guest PURGE FORCE; DROP TABLE db.twin")
    expect(await files()).toEqual(before)
    await embedded(options, "DROP TABLE db.t PURGE")
    expect(await files()).toEqual([])
  })

  it("a server tells its clients what it does not own", async () => {
    const world = await serve(store())
    const theirs = await withTable(store())
    await register(world.options, "sales.theirs", theirs.file)
    const { body } = await world.admin.api("GET namespaces/sales/tables/theirs")
    expect(body["storage-credentials"]).toBeUndefined()
    expect(body.config["effect-iceberg.not-owned"]).toContain("registered from outside")
    await expect(world.admin.run("DROP TABLE sales.theirs PURGE FORCE")).rejects.toMatchObject({ _tag: "Forbidden" })
    expect((await world.admin.api("POST namespaces/sales/tables", { name: "more", schema })).status).toBe(200)
    expect(await theirs.files()).toEqual(theirs.before)
  })

  it("a purge spares the files that were added in place", async () => {
    const { files, location, options } = await withTable(store())
    const [file] = await embedded(options, dataFilesOf("db.t"))
    const storage = storageOf(options)
    const added = `${location}/theirs/a.parquet`
    await storage.write(added, await storage.read(file.location))
    await embedded(options, appendFiles("db.t", [{ ...file, location: added }]))
    await embedded(options, "DROP TABLE db.t PURGE")
    expect((await files()).map(([at]) => at)).toEqual([added])
  })

  it("a purge spares the data where gc.enabled is not true, however another program spelled it", async () => {
    for (const value of ["false ", "no"]) {
      const { file, location, options } = await withTable(store())
      const storage = storageOf(options)
      await storage.edit(file, ({ properties }) => ({ properties: { ...properties, "gc.enabled": value } }))
      await embedded(options, "DROP TABLE db.t PURGE")
      expect(await storage.list(`${location}/data`), value).toHaveLength(2)
    }
  })

  it("a copy of a warehouse changes no file of the original's, and says why", async () => {
    const { before, files, options } = await withTable(store())
    const copy = { ...options, warehouse: join(tempFolder(), "restored") }
    cpSync(options.warehouse, copy.warehouse, { recursive: true })

    const changes = ["INSERT INTO db.t VALUES (3)", "ALTER TABLE db.t ADD COLUMN n INT", "DROP TABLE db.t PURGE FORCE"]
    for (const statement of [...changes, ...deletions("db.t")]) {
      await expect(embedded(copy, statement)).rejects.toThrow(`copied or moved from ${options.warehouse}`)
    }
    const inOriginal = `CREATE TABLE db.u (id INT) LOCATION '${options.warehouse}/u'`
    await expect(embedded(copy, inOriginal)).rejects.toThrow("copied or moved")
    expect(await embedded(copy, "DROP TABLE db.t; CREATE TABLE db.t AS SELECT 5; FROM db.t")).toEqual([[5]])
    expect(await files()).toEqual(before)
  })

  it("a warehouse that was moved says so, and works again once it is told", async () => {
    const parent = tempFolder()
    const { options } = await withTable(store(), join(parent, "before"))
    const moved = { ...options, warehouse: join(parent, "after") }
    renameSync(options.warehouse, moved.warehouse)
    const insert = "INSERT INTO db.t VALUES (3); SELECT max(id) FROM db.t"
    await expect(embedded(moved, insert)).rejects.toThrow(`copied or moved from ${options.warehouse}`)

    if (store() === undefined) symlinkSync(moved.warehouse, options.warehouse)
    else await embedded({ ...moved, movedFrom: options.warehouse }, "SELECT 1")
    expect(await embedded(moved, insert)).toEqual([[3]])
    await embedded(moved, "DROP TABLE db.t PURGE")
  })
}
