/** Maintenance deletes only what the table owns, and all that it was asked to erase. */
import { Action, Maintenance, SessionCatalog, Transaction } from "@effect-iceberg/core"
import { Effect, Stream } from "effect"
import { expect, it } from "vitest"
import { appendFiles, dataFilesOf } from "./served.js"
import { embedded, serve, warehouseIn, withCatalog } from "./world.js"

const expire = (name) => `EXPIRE SNAPSHOTS FROM ${name} OLDER THAN now() + INTERVAL 1 DAY`
const onTable = (name, use) => withCatalog((catalog) => Effect.flatMap(catalog.loadTable(name), use))

export const maintenance = (store) => {
  it("a forced orphan removal in a second warehouse stops at the owner's later commits", async () => {
    const [first, second] = [warehouseIn(store()), warehouseIn(store())]
    await embedded(first, "CREATE SCHEMA db; CREATE TABLE db.t AS SELECT 1 AS id")
    const { metadataLocation } = await embedded(first, onTable("db.t", Effect.succeed))
    await embedded(
      second,
      withCatalog((catalog) =>
        Effect.all([catalog.createNamespace(["db"]), catalog.registerTable("db.t", metadataLocation)])
      )
    )
    await embedded(first, "INSERT INTO db.t VALUES (2)")

    const removal = embedded(second, "REMOVE ORPHAN FILES FROM db.t OLDER THAN now() + INTERVAL 1 DAY FORCE")
    await expect(removal).rejects.toThrow("newer than the table's own")
    expect(await embedded(first, "FROM db.t ORDER BY id")).toEqual([[1], [2]])
  })

  it("a file that was added in place outlasts compaction, expiry, orphan removal and erasure", async () => {
    const world = await serve(store())
    const [file] = await world.sales.run(dataFilesOf("sales.t"))
    const added = `${(await world.load("sales.t")).location}/theirs/a.parquet`
    await world.write(added, await world.read(file.location))
    await world.sales.run(appendFiles("sales.t", [{ ...file, location: added }]))

    await world.sales.run(`OPTIMIZE sales.t; ${expire("sales.t")}`)
    const anyAge = { minAge: 0, allowRecent: true }
    const { remainingFiles } = await world.sales.run(onTable("sales.t", (table) => Maintenance.erase(table, anyAge)))
    expect(remainingFiles).toEqual([added])
    await expect(world.read(file.location)).rejects.toMatchObject({ _tag: "FileNotFound" })
    expect([(await world.read(added)).length, await world.sales.run("FROM sales.t")]).toEqual([
      file.sizeInBytes,
      [[1], [1]]
    ])
  })

  it("upkeep passes through a namespace that only leads to the caller's own", async () => {
    const world = await serve(store())
    await world.admin.run(`CREATE SCHEMA "hr.eu"; CREATE TABLE "hr.eu".t (id INT)`)
    const inner = await world.addClient("eu", { limits: [{ catalog: "iceberg", namespace: ["hr", "eu"] }] })
    const visited = async (namespace) =>
      Array.from(await inner.run(Stream.runCollect(Maintenance.maintainAll({ namespace }))), (one) => one.identifier)
    expect(await visited(undefined)).toEqual([{ namespace: ["hr", "eu"], name: "t" }])
    await expect(visited(["sales"])).rejects.toThrow("Forbidden")
  })

  it("a tag that is made between an expiry's load and its commit keeps its snapshot", async () => {
    const world = await serve(store())
    await world.sales.run("INSERT OVERWRITE sales.t VALUES (2)")
    const racing = withCatalog((catalog) =>
      Effect.gen(function* () {
        const table = yield* catalog.loadTable("sales.t")
        const at = { snapshotId: table.metadata.snapshots[0].snapshotId }
        const tagOnce = yield* Effect.once(Transaction.apply(table, Action.createTag("late", { at })))
        const raced = SessionCatalog.withMiddleware(catalog, ({ operation }, proceed) =>
          operation === "updateTable" ? Effect.zipRight(tagOnce, proceed) : proceed
        )
        return yield* Maintenance.expireSnapshots(yield* raced.loadTable("sales.t"), { olderThanMs: Infinity })
      })
    )
    expect((await world.sales.run(racing)).expiredSnapshots).toEqual([])
    expect(await world.sales.run("FROM sales.t AT (VERSION => 'late')")).toEqual([[1]])
  })
}
