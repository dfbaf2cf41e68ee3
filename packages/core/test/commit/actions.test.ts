import * as Action from "@effect-iceberg/core/Action"
import * as FileLocation from "@effect-iceberg/core/FileLocation"
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import * as Scan from "@effect-iceberg/core/Scan"
import * as Table from "@effect-iceberg/core/Table"
import * as Transaction from "@effect-iceberg/core/Transaction"
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import { describe, expect, it } from "@effect/vitest"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as TestClock from "effect/TestClock"
import { existsSync, mkdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import * as T from "./tables.js"
import {
  addRows,
  change,
  compact,
  create,
  filesOf,
  idsIn,
  inLake,
  insert,
  latestIds,
  race,
  summaryOf
} from "./tables.js"

const { apply } = Transaction
const add = (action) => (transaction) => transaction.add(action)
const addColumn = (column) => Action.updateSchema([{ kind: "add", column, type: Type.long }])
const messageOf = (effect) => Effect.map(Effect.flip(effect), (error) => `${error._tag}: ${error.message}`)
const edit = (table, body) => Effect.flatMap(Table.refresh(table), (fresh) => Transaction.run(fresh, body))
const onRead = { mode: "merge-on-read" }

/** Files [1, 2] and [3, 4] in zone 0, and [5, 6] in zone 1. */
const filled = (catalog, properties = {}) =>
  Effect.flatMap(create(catalog, properties), (table) =>
    Transaction.run(table, (tx) =>
      Effect.all([addRows(tx, [1, 2]), addRows(tx, [3, 4]), addRows(tx, [5, 6], { zone: 1 })])
    )
  ).pipe(Effect.map(({ table }) => table))

const rowIds = (table) =>
  Effect.map(T.read(table), (tasks) => Object.fromEntries(tasks.map(({ all, file }) => [all[0], file.firstRowId])))

describe("append", () => {
  for (const version of ["1", "2", "3"]) {
    it.live(`merges manifests and keeps totals, numbers and history, in version ${version}`, () =>
      inLake(function* (catalog) {
        const table = yield* create(catalog, { "format-version": version, "commit.manifest.min-count-to-merge": "3" })
        const commits = yield* Effect.forEach(Arr.range(1, 5), (id) => insert(table, [id], { zone: id % 2 }))
        const last = commits[4]

        expect(summaryOf(last)).toMatchObject({
          operation: "append",
          "added-data-files": "1",
          "added-records": "1",
          "changed-partition-count": "1",
          "total-data-files": "5",
          "total-records": "5",
          "total-files-size": "15",
          "total-delete-files": "0"
        })
        expect((yield* Scan.plan(last.table)).report.manifestsRead).toBe(1)
        for (const { all, sequenceNumber } of yield* T.read(last.table)) {
          expect(sequenceNumber).toBe(version === "1" ? 0n : BigInt(all[0]))
        }
        if (version === "3") expect(yield* rowIds(last.table)).toEqual({ 1: 0n, 2: 1n, 3: 2n, 4: 5n, 5: 6n })
        expect(yield* idsIn(last.table, { snapshotId: commits[2].snapshotId })).toEqual([1, 2, 3])
        const appended = yield* T.read(last.table, { appendedAfter: commits[1].snapshotId })
        expect(appended.flatMap((task) => task.live)).toEqual([3, 4, 5])
      })
    )
  }

  it.live("honours the write paths, and keeps a partition's text out of the path", () =>
    inLake(function* (catalog, warehouse) {
      const paths = { "write.data.path": `${warehouse}/d/`, "write.metadata.path": `${warehouse}/m` }
      const { table } = yield* insert(yield* create(catalog, paths), [1])
      expect(table.metadata.snapshots[0].manifestList).toContain(`${warehouse}/m/snap-`)
      expect((yield* T.read(table))[0].file.location).toContain(`${warehouse}/d/zone=0/`)

      const terms = [{ column: "note", transform: Transform.identity }]
      const { metadata } = (yield* apply(table, Action.updateSpec([{ kind: "set", terms }]))).table
      const location = FileLocation.forData(metadata, { extension: "parquet", partition: ["../../x"] })
      expect(dirname(dirname(location))).toBe(`${warehouse}/d`)
    })
  )

  it.live("refuses bad input by its cause", () =>
    inLake(function* (catalog) {
      const table = (yield* apply(yield* filled(catalog), Action.createTag("v1"))).table
      const { file } = (yield* T.read(table))[0]
      for (const [action, cause] of [
        [Action.append([file, file]), /listed twice/],
        [Action.append([{ ...file, specId: 7 }]), /no partition spec 7/],
        [Action.append([{ ...file, content: "position-deletes" }]), /delete file/],
        [Action.append([file], { branch: "v1" }), /tag, not a branch/],
        [Action.append([file], { summary: { "total-records": "0" } }), /set by the commit/],
        [Action.rewriteFiles({ added: [file], removed: [] }), /cannot add rows/],
        [Action.setProperties({ "commit.manifest.min-count-to-merge": "many" }), /must be a whole number/],
        [Action.upgradeFormat(1), /downgrade/],
        [Action.createTag("v1"), /already exists/],
        [Action.removeRef("main"), /cannot be removed/],
        [Action.removeRef("v1", { type: "branch" }), /is a tag/],
        [Action.expireSnapshots({ retainLast: 0 }), /at least 1/],
        [Action.expireSnapshots({ snapshotIds: [table.metadata.refs.get("v1").snapshotId] }), /points at it/]
      ]) {
        expect(yield* messageOf(apply(table, action))).toMatch(cause)
      }
      expect(yield* apply(table, Action.append([]))).toMatchObject({ snapshotId: undefined, addedRecords: 0 })
    })
  )
})

const snapshotLevel = { "write.update.isolation-level": "snapshot", "write.delete.isolation-level": "snapshot" }
const v3 = { "format-version": "3" }
const rollBack = (tx) => tx.add(Action.rollback({ snapshotId: tx.base.metadata.snapshots[1].snapshotId }))
const upgrade = add(Action.upgradeFormat(3))
const widen = add(Action.updateSchema([{ kind: "widen", column: "zone", to: Type.long }]))
const rename = add(Action.updateSchema([{ kind: "rename", column: "id", to: "key" }]))
const spec = (column) => Action.updateSpec([{ kind: "set", terms: [{ column, transform: Transform.identity }] }])
const update =
  (id, options = {}) =>
  (tx) =>
    change(tx, id, { to: id * 10, ...options })
const remove =
  (id, options = {}) =>
  (tx) =>
    change(tx, id, options)
const append =
  (ids, options = {}) =>
  (tx) =>
    addRows(tx, ids, options)
const byKey = (id) => (tx) => T.deleteByKey(tx, id)
const both = (first, second) => (tx) => Effect.zipRight(first(tx), second(tx))

describe("beside another commit", () => {
  const cases = [
    ["an update and a matching append", {}, update(1), append([1]), /may hold rows/],
    ["the same under snapshot isolation", snapshotLevel, update(1), append([1]), [1, 2, 3, 4, 5, 6, 10]],
    ["an update and an append that its bounds rule out", {}, update(1), append([7]), [2, 3, 4, 5, 6, 7, 10]],
    [
      "an update and a matching append that was compacted",
      {},
      remove(5, { zone: 1 }),
      both(append([5], { zone: 1 }), compact),
      /may hold/
    ],
    ["updates in two partitions", {}, update(1), update(5, { zone: 1 }), [2, 3, 4, 6, 10, 50]],
    ["the same on read", v3, update(1, onRead), update(5, { zone: 1, ...onRead }), [2, 3, 4, 6, 10, 50]],
    ["two rewrites of one file", snapshotLevel, update(1), update(2), /no longer in the table/],
    ["a rewrite and a position delete", {}, update(1), remove(2, onRead), /deleted rows of/],
    ["a rewrite and an equality delete", {}, remove(1), byKey(2), /deleted rows of/],
    ["a position delete and a compaction", {}, remove(1, onRead), compact, /no longer in the table/],
    [
      "an update on read and a delete of its row",
      snapshotLevel,
      update(1, onRead),
      remove(1, onRead),
      /may delete rows/
    ],
    ["two position deletes in one file", {}, remove(1, onRead), remove(2, onRead), [3, 4, 5, 6]],
    ["two vectors for one file", v3, remove(1, onRead), remove(2, onRead), /deleted rows of/],
    ["vectors for two files", v3, remove(1, onRead), remove(3, onRead), [2, 4, 5, 6]],
    ["a delete and a rollback", {}, remove(1), rollBack, /rolled back/],
    ["a compaction and an append", {}, compact, append([7]), [1, 2, 3, 4, 5, 6, 7]],
    ["a compaction and a position delete", {}, compact, remove(1, onRead), /deleted rows of/],
    ["a compaction and a vector", v3, compact, remove(1, onRead), /deleted rows of/],
    ["a compaction and an equality delete", {}, compact, byKey(1), [2, 3, 4, 5, 6]],
    ["two compactions", {}, compact, compact, /no longer in the table/],
    ["a compaction and a rewrite of manifests", v3, compact, add(Action.rewriteManifests()), [1, 2, 3, 4, 5, 6]],
    [
      "a later action and a delete before the first",
      {},
      both(append([7]), update(1)),
      remove(2, onRead),
      /deleted rows/
    ],
    [
      "an update of the transaction's own rows",
      {},
      both(append([7]), update(7)),
      append([8]),
      [1, 2, 3, 4, 5, 6, 8, 70]
    ],
    ["the same, when the rows get other row ids", v3, both(append([7]), update(7)), append([8]), /other row ids/],
    ["an append and a widened partition column", {}, append([7]), widen, [1, 2, 3, 4, 5, 6, 7]],
    ["a delete and a renamed filter column", {}, remove(1), both(rename, append([9])), [2, 3, 4, 5, 6, 9]],
    ["an append and a new spec", {}, append([7]), add(spec("id")), [1, 2, 3, 4, 5, 6, 7]],
    ["an append and an upgrade", { "format-version": "1" }, append([7]), upgrade, [1, 2, 3, 4, 5, 6, 7]],
    ["a position delete and an upgrade", {}, remove(1, onRead), upgrade, /was upgraded/],
    [
      "files of a new column and another new column",
      {},
      both(add(addColumn("a")), append([7])),
      add(addColumn("b")),
      /took the ids/
    ],
    [
      "files of a new spec and another new spec",
      {},
      both(add(spec("id")), append([7])),
      add(spec("note")),
      /partition spec 1/
    ]
  ]

  for (const [name, properties, mine, theirs, expected] of cases) {
    it.live(name, () =>
      inLake(function* (catalog) {
        const table = yield* filled(catalog, properties)
        if (Array.isArray(expected))
          return expect(yield* idsIn((yield* race(table, mine, theirs)).table)).toEqual(expected)

        const error = yield* Effect.flip(race(table, mine, theirs))
        expect([error._tag, error.reason]).toEqual(["ValidationConflict", expect.stringMatching(expected)])
        expect((yield* Maintenance.removeOrphanFiles(table, { minAge: 0, allowRecent: true })).orphans).toEqual([])
      })
    )
  }

  for (const properties of [{}, v3]) {
    it.live(
      `compaction and expiry beside writers and deleters lose and revive no row ${JSON.stringify(properties)}`,
      () =>
        inLake(function* (catalog) {
          const table = yield* create(catalog, { ...properties, "commit.manifest.min-count-to-merge": "3" })
          const redo = (body) =>
            Effect.retry(edit(table, body), { while: ({ _tag }) => /Conflict|NotFound/.test(_tag) })
          const writer = (first, deleter) =>
            Effect.forEach(Arr.range(first, first + 4), (id) =>
              Effect.zipRight(insert(table, [id, id + 100]), redo(deleter(id + 100)))
            )
          const upkeep = Effect.zipRight(
            redo(compact),
            Maintenance.expireSnapshots(table, { olderThanMs: Infinity, retainLast: 4 })
          )
          const work = [
            writer(0, remove),
            writer(5, (id) => remove(id, onRead)),
            writer(10, byKey),
            Effect.repeatN(upkeep, 4)
          ]
          yield* Effect.all(work, { concurrency: "unbounded" })

          const last = yield* edit(table, compact)
          expect(yield* idsIn(last.table)).toEqual(Arr.range(0, 14))
          expect(summaryOf(last)).toMatchObject({ "total-records": "15", "total-delete-files": "0" })
        })
    )
  }
})

describe("row changes and rewrites", () => {
  it.live("a new vector replaces the old, and goes with its data file", () =>
    inLake(function* (catalog) {
      const table = yield* filled(catalog, v3)
      yield* edit(table, remove(1, onRead))
      const second = yield* edit(table, remove(2, onRead))
      expect(summaryOf(second)).toMatchObject({
        operation: "delete",
        "added-dvs": "1",
        "removed-dvs": "1",
        "total-position-deletes": "2"
      })

      const blind = (tx) =>
        Effect.gen(function* () {
          const { deletes } = (yield* T.read(tx.base)).find((task) => task.deletes.length > 0)
          const added = [{ ...deletes[0], contentOffset: 99 }]
          yield* tx.add(
            Action.changeRows({ operation: "delete", readFilter: Expression.alwaysTrue, added, removed: [] })
          )
        })
      expect(yield* messageOf(edit(table, blind))).toMatch(/another deletion vector/)

      const compacted = yield* edit(table, compact)
      expect(summaryOf(compacted)).toMatchObject({
        operation: "replace",
        "total-delete-files": "0",
        "total-records": "4"
      })
      expect((yield* rowIds(compacted.table))[5]).toBe(4n)
    })
  )

  it.live("a delete file stays while any data file needs it", () =>
    inLake(function* (catalog) {
      const table = yield* filled(catalog)
      yield* edit(table, byKey(3))
      const only = (id) => (tx) => compact(tx, (tasks) => tasks.filter((task) => task.all.includes(id)))
      const first = yield* edit(table, only(1))
      expect([yield* idsIn(first.table), summaryOf(first)["total-delete-files"]]).toEqual([[1, 2, 4, 5, 6], "1"])
      const second = yield* edit(table, only(4))
      expect([yield* idsIn(second.table), summaryOf(second)["total-delete-files"]]).toEqual([[1, 2, 4, 5, 6], "0"])
    })
  )

  it.live("rewriteManifests groups by partition, and keeps sequence numbers and row ids", () =>
    inLake(function* (catalog) {
      const table = yield* filled(catalog, v3)
      const before = (yield* insert(table, [7], { zone: 0 })).table
      const small = Action.setProperties({ "commit.manifest.target-size-bytes": "2000" })
      const after = (yield* apply(table, small, Action.rewriteManifests())).table
      const numbers = (tasks) => Object.fromEntries(tasks.map((task) => [task.all[0], task.sequenceNumber]))
      expect(numbers(yield* T.read(after))).toEqual(numbers(yield* T.read(before)))
      expect(yield* rowIds(after)).toEqual(yield* rowIds(before))
      expect((yield* Scan.plan(after, { filter: T.inZone(1) })).report).toMatchObject({
        manifestsRead: 1,
        manifestsPruned: 1
      })
    })
  )

  it.live("an upgrade from version 1 gives the old rows their ids at the next commit", () =>
    inLake(function* (catalog) {
      const table = yield* filled(catalog, { "format-version": "1" })
      const upgraded = (yield* edit(table, both(upgrade, append([7])))).table
      expect(yield* rowIds(upgraded)).toEqual({ 7: 0n, 5: 1n, 3: 3n, 1: 5n })
      expect(yield* idsIn((yield* edit(table, remove(1, onRead))).table)).toEqual([2, 3, 4, 5, 6, 7])
    })
  )
})

describe("metadata", () => {
  it.live("several actions land as one, and the transaction reads its own", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog, { old: "x" })
      const { metadata } = (yield* Transaction.run(table, (tx) =>
        Effect.gen(function* () {
          yield* Effect.all([tx.add(addColumn("extra")), addRows(tx, [1]), addRows(tx, [2])])
          yield* Effect.flip(tx.add(addColumn("extra")))
          yield* tx.add(Action.setSortOrder([{ column: "extra" }]))
          yield* tx.add(Action.removeProperties(["old"]))
          yield* tx.add(Action.createTag("both"))
          expect([yield* idsIn(yield* tx.current), yield* latestIds(table)]).toEqual([[1, 2], []])
        })
      )).table
      expect(TableMetadata.defaultSortOrder(metadata).fields).toMatchObject([{ sourceId: 4 }])
      expect([metadata.properties.old, metadata.metadataLog.length, filesOf(table).length]).toEqual([undefined, 1, 6])
      expect(yield* latestIds(table, { ref: "both" })).toEqual([1, 2])
    })
  )

  it.live("a replaced table has new columns and rows, and keeps its history", () =>
    inLake(function* (catalog) {
      const table = yield* filled(catalog, { kept: "x" })
      const schema = TableSchema.make({ extra: Type.long, id: Type.int, zone: Type.string })
      const replace = (tx) =>
        Effect.gen(function* () {
          yield* tx.add(Action.replaceTable({ schema, properties: { "format-version": "3" } }))
          yield* tx.add(Action.append([yield* T.write(tx, [9], { partition: [] })]))
        })
      const replaced = yield* race(table, replace, append([7]))
      const { metadata } = replaced.table

      expect(TableMetadata.currentSchema(metadata).fields.map((field) => field.id)).toEqual([4, 1, 5])
      expect([metadata.formatVersion, metadata.properties.kept, summaryOf(replaced)["total-records"]]).toEqual([
        3,
        "x",
        "1"
      ])
      expect(yield* latestIds(table)).toEqual([9])
      expect(yield* latestIds(table, { snapshotId: table.metadata.snapshots[0].snapshotId })).toEqual([1, 2])

      const again = (yield* apply(replaced.table, Action.replaceTable(T.definition()))).table
      expect([yield* idsIn(again), TableMetadata.defaultSpec(again.metadata).fields]).toMatchObject([
        [],
        [{ name: "zone", sourceId: 6 }]
      ])
      expect(yield* messageOf(race(table, replace, add(addColumn("late"))))).toMatch(/took the ids/)
    })
  )

  it.live("branches are written, fast-forwarded, rolled back and removed", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog)
      yield* apply(table, Action.createBranch("dev", { minSnapshotsToKeep: 7 }))
      const first = yield* insert(table, [1], { branch: "dev" })
      expect([yield* latestIds(table), first.table.metadata.refs.get("dev").minSnapshotsToKeep]).toEqual([[], 7])

      yield* edit(table, add(Action.fastForward("main", "dev")))
      yield* insert(table, [2])
      const aside = yield* insert(table, [3], { branch: "dev" })
      expect(yield* messageOf(edit(table, add(Action.fastForward("main", "dev"))))).toMatch(/not an ancestor/)
      expect(yield* messageOf(edit(table, add(Action.rollback({ snapshotId: aside.snapshotId }))))).toMatch(
        /not an ancestor/
      )
      yield* edit(table, add(Action.rollback({ snapshotId: first.snapshotId })))
      expect([yield* latestIds(table), yield* latestIds(table, { ref: "dev" })]).toEqual([[1], [1, 3]])

      const late = race(table, append([4], { branch: "dev" }), add(Action.removeRef("dev")))
      expect(yield* messageOf(late)).toMatch(/"dev" was removed/)
    })
  )
})

describe("maintenance", () => {
  it.effect("expiry follows the limits of the table and of each ref", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog, { "history.expire.min-snapshots-to-keep": "2" })
      const ids = []
      for (const id of Arr.range(0, 6)) ids.push((yield* insert(table, [id])).snapshotId)
      const at = (index) => ({ snapshotId: ids[index] })
      yield* apply(
        yield* Table.refresh(table),
        Action.createTag("kept", { at: at(0) }),
        Action.createTag("brief", { at: at(1), maxRefAgeMs: 1000 }),
        Action.createBranch("old", { at: at(3), minSnapshotsToKeep: 1 })
      )
      expect((yield* Maintenance.expireSnapshots(table)).expiredSnapshots).toEqual([])

      yield* TestClock.adjust("6 days")
      const expired = yield* Maintenance.expireSnapshots(table)
      expect(expired.expiredSnapshots).toEqual([ids[1], ids[2], ids[4]])
      expect(new Set(expired.table.metadata.refs.keys())).toEqual(new Set(["kept", "main", "old"]))
      expect(expired.deletedFiles).toEqual(Arr.replicate(expect.stringMatching(/snap-/), 3))
    })
  )

  it.live("expiry deletes only what nothing retained reaches, and nothing outside the table", () =>
    inLake(function* (catalog, warehouse) {
      const table = yield* filled(catalog)
      const outside = join(warehouse, "imported.json")
      writeFileSync(outside, "[9]")
      yield* apply(table, Action.createTag("keep", { at: { snapshotId: table.metadata.snapshots[0].snapshotId } }))
      yield* apply(
        table,
        Action.append([{ ...(yield* T.read(table))[0].file, location: outside, partition: [0], recordCount: 1 }])
      )
      yield* edit(table, compact)

      const [before, steps] = [filesOf(table), new Set()]
      const onProgress = ({ step }) => Effect.sync(() => steps.add(step))
      const dry = yield* Maintenance.expireSnapshots(table, { olderThanMs: Infinity, dryRun: true })
      expect([filesOf(table), (yield* Table.refresh(table)).metadata.snapshots.length]).toEqual([before, 5])
      const real = yield* Maintenance.expireSnapshots(table, { olderThanMs: Infinity, onProgress })

      expect(real.deletedFiles.toSorted()).toEqual(dry.deletedFiles.toSorted())
      expect(real.deletedFiles.filter((file) => file.endsWith(".json"))).toHaveLength(1)
      expect([...steps]).toEqual(["read-manifest-lists", "read-manifests", "delete-files"])
      expect([yield* latestIds(table), yield* latestIds(table, { ref: "keep" })]).toEqual([
        [1, 2, 3, 4, 5, 6, 9],
        [1, 2]
      ])
      expect(existsSync(outside)).toBe(true)
      expect((yield* Maintenance.removeOrphanFiles(table, { minAge: 0, allowRecent: true })).orphans).toEqual([])
    })
  )

  it.live("orphan removal spares young, hidden and differently spelled files, and other tables", () =>
    inLake(function* (catalog, warehouse) {
      const table = yield* filled(catalog)
      const root = T.pathOf(table.metadata.location)
      const put = (path, seconds = 0) => {
        mkdirSync(dirname(path), { recursive: true })
        writeFileSync(path, "[7]")
        utimesSync(path, seconds, seconds)
        return path
      }
      const orphans = [put(`${root}/data/zone=0/lost.json`), put(`${root}/metadata/lost.avro`)]
      const spared = ["data/_SUCCESS", "metadata/version-hint.text", "data/a.json", "data/b.json", "data/c.json"]
        .concat("inner/metadata/0.metadata.json", "inner/data/x.json")
        .map((path) => put(`${root}/${path}`))
        .concat(put(`${root}0/sibling.json`), put(`${root}/data/young.json`, Date.now() / 1000 - 3600))
      symlinkSync(root, `${warehouse}/link`)
      const { file } = (yield* T.read(table))[0]
      const spellings = [`file:${root}/data/a.json`, `${root}//data/b.json`, `${warehouse}/link/data/c.json`]
      yield* apply(table, Action.append(spellings.map((location) => ({ ...file, location }))))

      const dry = yield* Maintenance.removeOrphanFiles(table, { dryRun: true, force: true })
      const found = dry.orphans.map(({ location }) => T.pathOf(location))
      expect([found.sort((a, b) => a.localeCompare(b)), dry.bytes]).toEqual([orphans, 6])
      expect(orphans.every(existsSync)).toBe(true)
      yield* Maintenance.removeOrphanFiles(table, { force: true })
      expect([orphans.some(existsSync), spared.every(existsSync)]).toEqual([false, true])
      expect(yield* messageOf(Maintenance.removeOrphanFiles(table, { minAge: "1 hour" }))).toMatch(/allowRecent/)
    })
  )

  it.live("gc.enabled=false refuses both", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog)
      yield* apply(table, Action.setProperties({ "gc.enabled": "false" }))
      expect(yield* messageOf(Maintenance.expireSnapshots(table))).toMatch(/gc.enabled/)
      expect(yield* messageOf(Maintenance.removeOrphanFiles(table))).toMatch(/gc.enabled/)
    })
  )
})
