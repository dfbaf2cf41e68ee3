import * as Action from "@effect-iceberg/core/Action"
import { Catalog } from "@effect-iceberg/core/Catalog"
import { CatalogUnavailable, CommitConflict, CommitStateUnknown, Forbidden } from "@effect-iceberg/core/CatalogError"
import { FileIO } from "@effect-iceberg/core/FileIO"
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import * as Middleware from "@effect-iceberg/core/Middleware"
import * as RowChanges from "@effect-iceberg/core/private/RowChanges"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Table from "@effect-iceberg/core/Table"
import * as Transaction from "@effect-iceberg/core/Transaction"
import * as Type from "@effect-iceberg/format/Type"
import * as SqlCatalog from "@effect-iceberg/sql-catalog/SqlCatalog"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import { describe, expect, it } from "@effect/vitest"
import * as Arr from "effect/Array"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/TestClock"
import { readFileSync, writeFileSync } from "node:fs"
import * as T from "./tables.js"
import { addRows, create, filesOf, idsIn, inLake, insert, intercepted, latestIds } from "./tables.js"

const unknown = (replayable = false) => new CommitStateUnknown({ reason: "504", snapshotIds: [], replayable })
const conflict = new CommitConflict({ reason: "409" })
const expireAll = (table) => Maintenance.expireSnapshots(table, { olderThanMs: Infinity })
const addColumn = (column) => Action.updateSchema([{ kind: "add", column, type: Type.long }])

/** A catalog on a backend whose commits and file calls the test can see. */
const onBackend = (warehouse, body, updateTable = (send, commit, options) => send(commit, options)) =>
  Effect.gen(function* () {
    const backend = yield* (yield* Warehouse).backend("iceberg")
    const storage = yield* FileIO
    const fileCalls = []
    const record = (call, proceed) => Effect.suspend(() => (fileCalls.push(call.operation), proceed))
    const catalog = yield* SessionCatalog.make({
      ...backend,
      updateTable: (commit, options) => updateTable(backend.updateTable, commit, options)
    }).pipe(Effect.provideService(FileIO, { open: (access) => Middleware.wrapFiles(storage.open(access), record) }))
    yield* catalog.createNamespace(["db"])
    yield* Effect.gen(() => body(catalog, fileCalls))
  }).pipe(Effect.provide(SqlCatalog.layerServices({ warehouse }).pipe(Layer.provide(Database.layerMemory))))

describe("a commit", () => {
  it.live("refreshes exactly once before its update, under the very context of its caller", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      const calls = []
      const recording = SessionCatalog.withMiddleware(catalog, (call, proceed) =>
        Effect.flatMap(Session.current, (context) => (calls.push([call.operation, context === T.alice]), proceed))
      )
      const table = yield* recording.loadTable("db.t")
      calls.length = 0

      const committed = yield* insert(table, [1, 2], { summary: { "request-id": "r1" } })
      expect(calls).toEqual([
        ["loadTable", true],
        ["updateTable", true]
      ])
      expect(committed).toMatchObject({ addedRecords: 2, deletedRecords: 0, attempts: 1 })
      expect(committed.table.metadata.snapshots).toMatchObject([
        { snapshotId: committed.snapshotId, summary: { "request-id": "r1" } }
      ])
    })
  )

  it.live("writes one manifest and one list for an append, and reads nothing back", () =>
    inLake(function* (_, warehouse) {
      yield* onBackend(warehouse, function* (catalog, fileCalls) {
        const table = yield* create(catalog, { "commit.manifest.min-count-to-merge": "3" })
        for (const id of [1, 2, 3, 4]) yield* insert(table, [id])
        expect(fileCalls.filter((operation) => operation !== "locate")).toEqual(Arr.replicate("write", 12))
      })
    })
  )

  it.live("works on the plain catalog, with no session", () =>
    inLake(function* (_, warehouse) {
      const program = Effect.gen(function* () {
        const catalog = yield* Catalog
        yield* catalog.createNamespace(["db"])
        return yield* idsIn((yield* insert(yield* create(catalog), [1])).table)
      }).pipe(Effect.provide(SqlCatalog.layerPlain({ warehouse })))
      expect(yield* Effect.promise(() => Effect.runPromise(program))).toEqual([1])
    })
  )

  it.live("is refused under another session, and once it has ended", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog)
      const transaction = yield* Transaction.begin(table)
      const asBob = Session.withSession(SessionContext.make({ identity: "bob" }))
      const uses = [transaction.current, transaction.own("x"), transaction.add(addColumn("x"))]
      for (const use of [...uses, Transaction.commit(transaction), Transaction.begin(table)]) {
        expect((yield* Effect.flip(asBob(use)))._tag).toBe("SessionMismatch")
      }
      yield* Transaction.commit(transaction)
      for (const use of [...uses, Transaction.commit(transaction)]) {
        expect((yield* Effect.flip(use)).message).toMatch(/has ended/)
      }
    })
  )

  it.live("refuses a table that was dropped and made again", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog)
      yield* catalog.dropTable("db.t")
      yield* create(catalog)
      expect((yield* Effect.flip(insert(table, [1])))._tag).toBe("TableReplaced")
      expect(filesOf(table)).toEqual([])
    })
  )

  it.live("takes a current-snapshot-id of -1 for no snapshot", () =>
    inLake(function* (_, warehouse) {
      const sent = []
      const body = function* (catalog) {
        const path = T.pathOf((yield* create(catalog)).metadataLocation)
        const copy = path.replace(/[^/]*$/, "00001-copy.metadata.json")
        writeFileSync(copy, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), "current-snapshot-id": -1 }))
        yield* catalog.dropTable("db.t")
        const { table } = yield* insert(yield* catalog.registerTable("db.t", copy), [1])
        expect(sent[0].requirements).toContainEqual({ type: "assert-ref-snapshot-id", ref: "main", snapshotId: null })
        expect(table.metadata.snapshots[0].parentSnapshotId).toBeUndefined()
      }
      yield* onBackend(warehouse, body, (send, commit, options) => (sent.push(commit), send(commit, options)))
    })
  )

  it.live("creates a staged table with its rows, and the loser of a race leaves no file", () =>
    inLake(function* (catalog) {
      const [first, second] = yield* Effect.replicateEffect(catalog.stageTable("db.t", T.definition()), 2)
      yield* Transaction.run(first, (tx) => Effect.zipRight(tx.add(addColumn("x")), addRows(tx, [1])))
      expect((yield* Effect.flip(insert(second, [2])))._tag).toBe("AlreadyExists")
      expect(yield* idsIn(yield* catalog.loadTable("db.t"))).toEqual([1])
      expect(filesOf(second)).toEqual([])
    })
  )

  it.live("lands on several tables together or on none", () =>
    inLake(function* (catalog) {
      const [a, b] = [yield* create(catalog, {}, "db.a"), yield* create(catalog, {}, "db.b")]
      const both = (through, id) =>
        Effect.gen(function* () {
          const tables = [yield* through.loadTable("db.a"), yield* through.loadTable("db.b")]
          const transactions = yield* Effect.forEach(tables, Transaction.begin)
          for (const transaction of transactions) yield* addRows(transaction, [id])
          return yield* Transaction.commitAll(transactions)
        }).pipe(Effect.scoped)

      const once = (send, count) =>
        count === 1 ? Effect.zipRight(insert(b, [9]), send) : Effect.zipRight(send, unknown())
      const committed = yield* both(intercepted(catalog, once, null), 1)
      expect(committed.map(({ attempts }) => attempts)).toEqual([2, 2])
      yield* Effect.flip(
        both(
          intercepted(catalog, () => new Forbidden({ reason: "no" }), null),
          2
        )
      )
      const [, last] = yield* both(catalog, 3)
      expect([yield* latestIds(a), yield* idsIn(last.table)]).toEqual([
        [1, 3],
        [1, 3, 9]
      ])
      expect([filesOf(a).length, filesOf(b).length]).toEqual([6, 9])
    })
  )
})

describe("conflicts", () => {
  it.live("two writers from one base both land, with the same manifest and a new list", () =>
    inLake(function* (catalog) {
      const base = yield* create(catalog)
      let firstTry
      const table = yield* intercepted(catalog, (send, count) => {
        firstTry ??= filesOf(base)
        return count === 1 ? Effect.zipRight(insert(base, [2]), send) : send
      })
      const committed = yield* insert(table, [1])

      const [theirs, mine] = committed.table.metadata.snapshots
      expect([committed.attempts, mine.parentSnapshotId, mine.sequenceNumber]).toEqual([2, theirs.snapshotId, 2n])
      expect(yield* latestIds(base)).toEqual([1, 2])
      expect(filesOf(base)).toHaveLength(6)
      expect(Arr.difference(firstTry, filesOf(base))).toEqual([expect.stringMatching(/snap-/)])
    })
  )

  it.live("a commit to another branch takes the sequence number, and the retry gets the next", () =>
    inLake(function* (catalog) {
      const base = (yield* insert(yield* create(catalog, { "format-version": "3" }), [1])).table
      const other = insert(base, [2], { branch: "dev" })
      const table = yield* intercepted(catalog, (send, count) => (count === 1 ? Effect.zipRight(other, send) : send))
      const { metadata } = (yield* insert(table, [3])).table
      expect(metadata.snapshots.at(-1)).toMatchObject({ sequenceNumber: 3n, firstRowId: 2n, addedRows: 1n })
    })
  )

  it.live("stop after commit.retry.num-retries, and leave no file", () =>
    inLake(function* (catalog) {
      yield* create(catalog, { "commit.retry.num-retries": "2" })
      let sent = 0
      const table = yield* intercepted(catalog, (_, count) => ((sent = count), conflict))
      expect((yield* Effect.flip(insert(table, [1])))._tag).toBe("CommitConflict")
      expect([sent, filesOf(table)]).toEqual([3, []])
    })
  )

  it.live("a resent commit that meets 409 finds its own snapshot, even with no retry left", () =>
    inLake(function* (catalog) {
      yield* create(catalog, { "commit.retry.num-retries": "0" })
      const { table } = yield* insert(yield* intercepted(catalog, (send) => Effect.zipRight(send, conflict)), [1])
      expect([yield* latestIds(table), table.metadata.snapshots.length]).toEqual([[1], 1])
    })
  )

  it.live("a refused request that lands during the retry counts once, and keeps its files", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      let late
      const table = yield* intercepted(catalog, (send, count) =>
        count === 1 ? ((late = send), conflict) : Effect.zipRight(late, send)
      )
      expect((yield* insert(table, [1])).table.metadata.snapshots).toHaveLength(1)
      expect(yield* latestIds(table)).toEqual([1])
    })
  )

  it.live("fibers of one process queue, so all get through at the first attempt", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog, { "commit.retry.num-retries": "4" })
      const ids = Arr.range(1, 30)
      yield* Effect.forEach(ids, (id) => insert(table, [id]), { concurrency: "unbounded" })
      expect(yield* latestIds(table)).toEqual(ids)
    })
  )

  it.effect("a stalled commit loses its place in the queue", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      const stalled = yield* Deferred.make()
      const table = yield* intercepted(catalog, (send, count) =>
        count === 1 ? Effect.zipRight(Deferred.succeed(stalled, true), Effect.never) : send
      )
      yield* Effect.fork(insert(table, [1]))
      yield* stalled
      const waiting = yield* Effect.fork(insert(table, [2]))
      yield* TestClock.adjust("3 seconds")
      expect(yield* idsIn((yield* Fiber.join(waiting)).table)).toEqual([2])
    })
  )
})

describe("a column that is made required", () => {
  const requireNote = RowChanges.requireColumn(3)

  it.live("conflicts with a write to any branch, whichever comes first", () =>
    inLake(function* (catalog) {
      const base = yield* create(catalog)
      const raced = yield* intercepted(catalog, (send, count) =>
        count === 1 ? Effect.zipRight(insert(base, [1]), send) : send
      )
      expect((yield* Effect.flip(Transaction.apply(raced, requireNote)))._tag).toBe("ValidationConflict")

      const require = (transaction) => transaction.add(requireNote)
      const write = (transaction) => addRows(transaction, [2], { branch: "dev" })
      expect((yield* Effect.flip(T.race(base, require, write))).message).toMatch(/"dev" changed/)
      expect((yield* Effect.flip(T.race(base, write, require))).message).toMatch(/became required/)

      const unchecked = Action.updateSchema([{ kind: "make-required", column: "zone" }])
      expect((yield* Effect.flip(Transaction.apply(base, unchecked))).message).toMatch(/SET NOT NULL/)
    })
  )
})

describe("an unknown outcome", () => {
  it.live("is success when the snapshot is there", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      const table = yield* intercepted(catalog, (send) => Effect.zipRight(send, unknown()))
      const committed = yield* insert(table, [1])
      expect([yield* latestIds(table), committed.attempts, filesOf(table).length]).toEqual([[1], 1, 3])
    })
  )

  it.live("stays unknown while the commit can still land, and deletes nothing", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      const held = []
      const table = yield* intercepted(catalog, (send) => (held.push(send), unknown()))
      const error = yield* Effect.flip(insert(table, [1]))
      expect([error._tag, held.length]).toEqual(["CommitStateUnknown", 1])

      const { metadata } = yield* held[0]
      expect(error.snapshotIds).toEqual([metadata.snapshots[0].snapshotId])
      expect(yield* latestIds(table)).toEqual([1])
    })
  )

  it.live("is retried once a requirement can no longer hold", () =>
    inLake(function* (catalog) {
      const base = yield* create(catalog)
      const table = yield* intercepted(catalog, (send, count) =>
        count === 1 ? Effect.zipRight(insert(base, [2]), unknown()) : send
      )
      expect((yield* insert(table, [1])).attempts).toBe(2)
      expect([yield* latestIds(base), filesOf(base).length]).toEqual([[1, 2], 6])
    })
  )

  it.live("is replayed under the same UUIDv7, and a new attempt has a new key", () =>
    inLake(function* (_, warehouse) {
      const keys = []
      const replies = [unknown(true), new CatalogUnavailable({ reason: "503" }), conflict]
      const body = function* (catalog) {
        expect(yield* idsIn((yield* insert(yield* create(catalog), [1])).table)).toEqual([1])
        expect(keys.map((key) => key === keys[0])).toEqual([true, true, true, false])
        expect(keys[0]).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/)
      }
      yield* onBackend(warehouse, body, (send, commit, options) => {
        keys.push(options.idempotencyKey)
        return replies.shift() ?? send(commit, options)
      })
    })
  )

  for (const version of ["1", "2"]) {
    it.live(`never lands twice though its snapshot has expired, in version ${version}`, () =>
      inLake(function* (catalog) {
        const base = (yield* insert(yield* create(catalog, { "format-version": version }), [0])).table
        const after = (...work) =>
          intercepted(catalog, (send) => Effect.all([send, ...work, expireAll(base), unknown()]))
        yield* insert(yield* after(insert(base, [2]), insert(base, [3])), [1])
        expect(yield* latestIds(base)).toEqual([0, 1, 2, 3])

        const compact = Effect.flatMap(Table.refresh(base), (table) => Transaction.run(table, T.compact))
        const traceless = insert(yield* after(compact, insert(base, [5])), [4])
        expect((yield* Effect.flip(traceless))._tag).toBe("CommitStateUnknown")
        expect(yield* latestIds(base)).toEqual([0, 1, 2, 3, 4, 5])
      })
    )
  }

  it.live("of a commit with no snapshot is judged by the table's state", () =>
    inLake(function* (catalog) {
      const base = yield* create(catalog)
      const landed = yield* intercepted(catalog, (send) => Effect.zipRight(send, unknown()))
      expect((yield* Transaction.apply(landed, addColumn("x"))).table.metadata.schemas).toHaveLength(2)

      const overtaken = yield* intercepted(catalog, (send, count) =>
        count === 1 ? Effect.zipRight(Transaction.apply(base, addColumn("y")), unknown()) : send
      )
      expect((yield* Transaction.apply(overtaken, addColumn("z"))).table.metadata.lastColumnId).toBe(6)

      const undone = yield* intercepted(catalog, (send) =>
        Effect.all([send, Transaction.apply(base, Action.setProperties({ a: "later" })), unknown()])
      )
      const error = yield* Effect.flip(Transaction.apply(undone, Action.setProperties({ a: "earlier" })))
      expect([error._tag, (yield* Table.refresh(base)).metadata.properties.a]).toEqual(["CommitStateUnknown", "later"])
    })
  )

  it.live("of a staged create is success when the table is ours", () =>
    inLake(function* (catalog) {
      const faulty = intercepted(catalog, (send) => Effect.zipRight(send, unknown()), null)
      const { table } = yield* insert(yield* faulty.stageTable("db.t", T.definition()), [1])
      expect(yield* latestIds(table)).toEqual([1])
    })
  )
})

describe("failure and interruption", () => {
  const interruptAt = (program) =>
    Effect.gen(function* () {
      const reached = yield* Deferred.make()
      const fiber = yield* Effect.fork(program(Effect.zipRight(Deferred.succeed(reached, true), Effect.never)))
      yield* reached
      yield* Fiber.interrupt(fiber)
    })

  it.live("before the commit is sent remove its files", () =>
    inLake(function* (catalog) {
      const table = yield* create(catalog)
      const then = (next) => Transaction.run(table, (tx) => Effect.zipRight(addRows(tx, [1]), next))
      yield* Effect.flip(then(Effect.fail("no")))
      yield* interruptAt(then)
      expect(filesOf(table)).toEqual([])
    })
  )

  it.live("while it is in flight remove nothing, and free the queue", () =>
    inLake(function* (catalog) {
      yield* create(catalog)
      let inFlight, pause
      const table = yield* intercepted(catalog, (send, count) => (count === 1 ? ((inFlight = send), pause) : send))
      yield* interruptAt((stop) => ((pause = stop), insert(table, [1])))
      yield* inFlight
      expect(yield* idsIn((yield* insert(table, [2])).table)).toEqual([1, 2])
    })
  )
})
