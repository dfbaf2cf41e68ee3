import * as Action from "@effect-iceberg/core/Action"
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as Table from "@effect-iceberg/core/Table"
import * as Transaction from "@effect-iceberg/core/Transaction"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { compact, create, filesOf, inLake, insert, latestIds, pathOf, read } from "./tables.js"

const everything = { olderThanMs: Infinity }
const anyAge = { minAge: 0, allowRecent: true }
const messageOf = (effect) => Effect.map(Effect.flip(effect), (error) => error.message)
const compacted = (table) => Effect.flatMap(Table.refresh(table), (fresh) => Transaction.run(fresh, compact))

const put = (path, content) => {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return path
}

/** Puts a changed copy of the table's metadata beside it. */
const plant = ({ metadata, metadataLocation }, changes) =>
  put(
    `${dirname(pathOf(metadataLocation))}/00009-${randomUUID()}.metadata.json`,
    TableMetadata.encode({ ...metadata, ...changes })
  )

const after = ({ metadata, metadataLocation }, ...later) => ({
  metadataLog: [metadataLocation, ...later].map((metadataFile) => ({ metadataFile, timestampMs: 1 })),
  lastUpdatedMs: metadata.lastUpdatedMs
})

/** A catalog whose backend the test changes. */
const onBackend = (change, body) =>
  inLake(function* (_, warehouse) {
    yield* Effect.gen(function* () {
      const backend = yield* (yield* Warehouse).backend("iceberg")
      const catalog = yield* SessionCatalog.make({ ...backend, ...change(backend) })
      yield* catalog.createNamespace(["db"])
      yield* Effect.gen(() => body(catalog))
    }).pipe(Effect.provide(SqlCatalog.layerServices({ warehouse }).pipe(Layer.provide(Database.layerMemory))))
  })

describe("a table that its catalog does not own", () => {
  const disowning = (backend) => ({
    loadTable: (name) =>
      Effect.map(backend.loadTable(name), (table) => ({ ...table, whyNotOwned: Effect.succeed("it is on loan") }))
  })

  it.live("is refused expiry and orphan removal, with the cause, unless the caller owns it", () =>
    onBackend(disowning, function* (catalog) {
      const table = yield* create(catalog)
      yield* Effect.all([insert(table, [1]), insert(table, [2]), compacted(table)])
      const before = filesOf(table)
      expect(yield* messageOf(Maintenance.expireSnapshots(table, everything))).toMatch(/on loan.*FORCE/)
      expect(yield* messageOf(Maintenance.removeOrphanFiles(table, anyAge))).toMatch(/on loan.*FORCE/)
      expect([filesOf(table), (yield* Table.refresh(table)).metadata.snapshots.length]).toEqual([before, 3])

      const forced = yield* Maintenance.expireSnapshots(table, { ...everything, force: true })
      expect(forced.deletedFiles.filter((file) => file.endsWith(".json"))).toHaveLength(2)
      expect(yield* latestIds(table)).toEqual([1, 2])
    })
  )

  it.live("stops even a forced orphan removal at its owner's commit, though it has committed since", () =>
    onBackend(disowning, function* (catalog) {
      const { table } = yield* insert(yield* create(catalog), [1])
      plant(table, after(table))
      yield* insert(table, [2])
      expect(yield* messageOf(Maintenance.removeOrphanFiles(table, { ...anyAge, force: true }))).toMatch(
        /another catalog/
      )
    })
  )
})

describe("a file that was added in place", () => {
  for (const folder of ["../../elsewhere", "imported", "data"]) {
    it.live(`outlasts expiry and orphan removal in ${folder}, unless the caller owns it`, () =>
      inLake(function* (catalog) {
        const { table } = yield* insert(yield* create(catalog), [1])
        const location = put(new URL(`${folder}/a.json`, `file://${pathOf(table.metadata.location)}/`).pathname, "[9]")
        const add = Transaction.apply(table, Action.append([{ ...(yield* read(table))[0].file, location }]))
        yield* Effect.all([add, compacted(table)])

        expect((yield* Maintenance.expireSnapshots(table, everything)).sparedFiles).toEqual([location])
        yield* Maintenance.removeOrphanFiles(table, anyAge)
        expect(existsSync(location)).toBe(true)

        yield* Effect.all([add, compacted(table), Maintenance.expireSnapshots(table, { ...everything, force: true })])
        expect(existsSync(location)).toBe(false)
      })
    )
  }
})

describe("orphan removal", () => {
  it.live("in a folder that a user chose, takes only what a writer of the table could have left", () =>
    inLake(function* (catalog, warehouse) {
      const { schemas } = (yield* create(catalog)).metadata
      const location = `${warehouse}/chosen`
      const table = yield* catalog.createTable("db.chosen", { schema: schemas[0], location })
      const names = ["notes.txt", `photos/${randomUUID()}.jpg`, "data/2024.parquet", `data/${randomUUID()}.parquet`]
      const files = names.map((name) => put(`${location}/${name}`, ""))

      yield* Maintenance.removeOrphanFiles(table, anyAge)
      expect(files.map(existsSync)).toEqual([true, true, true, false])
      yield* Maintenance.removeOrphanFiles(table, { ...anyAge, force: true })
      expect(files.map(existsSync)).toEqual([true, true, false, false])
    })
  )

  it.live("stops at metadata that is not a leftover of the table's own, even when forced", () =>
    inLake(function* (catalog) {
      const first = yield* create(catalog)
      const { table } = yield* insert(first, [1])
      const theirs = put(`${pathOf(table.metadata.location)}/data/theirs.json`, "[2]")
      for (const [changes, cause] of [
        [{ tableUuid: randomUUID() }, /another table's/],
        [after(table), /newer/],
        [{ lastSequenceNumber: 9n }, /newer/],
        [after(first, "/t/00001-theirs.metadata.json"), /another catalog/]
      ]) {
        const planted = plant(table, changes)
        const message = yield* messageOf(Maintenance.removeOrphanFiles(table, { ...anyAge, force: true }))
        expect([message, existsSync(theirs)]).toEqual([expect.stringMatching(cause), true])
        expect(message).toContain(planted)
        rmSync(planted)
      }
    })
  )

  it.live("passes a commit in flight, and takes failed commits, old metadata and cut files", () =>
    inLake(function* (catalog) {
      const keepOne = { "write.metadata.previous-versions-max": "1" }
      const first = yield* create(catalog, { ...keepOne, "write.metadata.delete-after-commit.enabled": "false" })
      const { table } = yield* insert(first, [1])
      const inFlight = plant(table, after(table))
      expect((yield* Maintenance.removeOrphanFiles(table)).orphans).toEqual([])

      const cut = put(`${dirname(inFlight)}/00002-cut.metadata.json`, '{"format-version"')
      yield* insert(table, [2])
      const { orphans } = yield* Maintenance.removeOrphanFiles(table, anyAge)
      expect(new Set(orphans.map(({ location }) => pathOf(location)))).toEqual(
        new Set([pathOf(first.metadataLocation), inFlight, cut])
      )
    })
  )
})

describe("a tag that is made while its snapshot expires", () => {
  it.live("keeps its files on a catalog that drops the tag with the snapshot", () => {
    let tagged
    const careless = (backend) => ({
      updateTable: (commit) => {
        const removal = commit.updates.find(({ action }) => action === "remove-snapshots")
        if (removal === undefined) return backend.updateTable(commit)
        tagged = removal.snapshotIds[0]
        const tag = { action: "set-snapshot-ref", name: "late", ref: { type: "tag", snapshotId: tagged } }
        const untag = { action: "remove-snapshot-ref", name: "late" }
        return Effect.zipRight(
          backend.updateTable({ ...commit, updates: [tag] }),
          backend.updateTable({ ...commit, updates: [untag, ...commit.updates] })
        )
      }
    })
    return onBackend(careless, function* (catalog) {
      const { table, snapshotId } = yield* insert(yield* create(catalog), [1])
      yield* Effect.all([insert(table, [2]), compacted(table)])
      const { deletedFiles } = yield* Maintenance.expireSnapshots(table, everything)

      const needed = [table.metadata.snapshots[0].manifestList, (yield* read(table))[0].file.location]
      expect([tagged, needed.map((file) => existsSync(pathOf(file)))]).toEqual([snapshotId, [true, true]])
      expect(deletedFiles.filter((file) => file.endsWith(".json"))).toHaveLength(1)
    })
  })
})
