import * as Action from "@effect-iceberg/core/Action"
import * as Appender from "@effect-iceberg/core/Appender"
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import * as Policy from "@effect-iceberg/core/Policy"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Transaction from "@effect-iceberg/core/Transaction"
import * as Write from "@effect-iceberg/core/Write"
import * as Expression from "@effect-iceberg/format/Expression"
import { Faults, Recorder } from "@effect-iceberg/testing"
import { Array as Arr, Deferred, Effect, Exit, Fiber, Schema, Scope, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { cells, inLake, inSession, load, run } from "../harness.js"

const create = run("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)")
const contents = cells("FROM t ORDER BY id")
const together = (effects) => Effect.all(effects, { concurrency: "unbounded" })
const snapshots = Effect.map(load("t"), ({ metadata }) => metadata.snapshots)
const messageOf = (effect) => Effect.map(Effect.flip(effect), (error) => `${error._tag}: ${error.message}`)
const commits = Effect.map(Recorder.catalogCalls, (calls) =>
  calls.filter(({ operation }) => operation === "updateTable")
)
const as = (identity, namespace) => Session.withSession(SessionContext.make({ identity, properties: { namespace } }))

/** A batch is written when it holds this many rows, and never because time has passed. */
const byCount = (maxRows, options = {}) => Appender.make("t", { maxRows, maxDelay: "1 hour", ...options })

const inScope = (body) =>
  inLake(function* (namespace) {
    yield* Effect.scoped(Effect.gen(() => body(namespace)))
  })

describe("Write", () => {
  it(
    "refuses rows and options that it would misread, and changes nothing",
    inLake(function* () {
      yield* run("CREATE TABLE t (id INT, note TEXT); INSERT INTO t VALUES (1, 'kept')")
      const rows = [{ id: 2 }]
      const schema = Schema.Struct({ id: Schema.optional(Schema.Number), note: Schema.optional(Schema.String) })
      const pending = rows.map(async (row) => row)
      for (const [write, cause] of [
        [Write.overwrite("t", pending), /Promise/],
        [Write.overwrite("t", Stream.fromIterable(pending), { schema }), /Promise/],
        [Write.overwrite("t", rows.map(Effect.succeed)), /Effect/],
        [Write.overwrite("t", new Set(rows)), /array/],
        [Write.overwrite("t", Promise.resolve(rows)), /array/],
        [Write.overwrite("t", rows, { where: null }), /where .* must be an Expression/],
        [Write.overwrite("t", rows, { where: "id = 2" }), /where .* must be an Expression/],
        [Write.overwrite("t", rows, { filter: Expression.equal("id", 2) }), /no option "filter"/],
        [Write.overwrite("t", rows, null), /must be an object/],
        [Write.append("t", [{ id: 2, nte: "x" }], { schema }), /nte/],
        [Write.append("t", rows, { brnch: "dev" }), /no option "brnch"/],
        [Write.upsert("t", rows, { keys: "id" }), /keys .* must be an array/],
        [Write.delete("t", {}), /where .* must be/],
        [Write.update("t", { set: { id: 3 }, where: undefined }), /where .* must be/],
        [Maintenance.expireSnapshots(yield* load("t"), { dryrun: true }), /no option "dryrun"/]
      ]) {
        expect(yield* messageOf(write)).toMatch(cause)
      }
      expect([yield* contents, (yield* snapshots).length]).toEqual([[[1, "kept"]], 1])
    })
  )

  it(
    "queues the row changes of one process, so that none is done twice",
    inLake(function* () {
      yield* create
      yield* Recorder.clear
      const ids = Arr.range(1, 8)
      yield* together(
        ids.map((id) =>
          id % 2 === 0
            ? Write.upsert("t", Stream.make({ id }, { id: 100 + id }))
            : run(`INSERT INTO t VALUES (${id}, NULL), (${100 + id}, NULL) ON CONFLICT DO UPDATE SET note = 'again'`)
        )
      )
      const loads = (yield* Recorder.catalogCalls).filter(({ operation }) => operation.startsWith("loadTable"))
      expect([loads.length, (yield* commits).length, (yield* contents).length]).toEqual([16, 8, 16])
    })
  )

  it(
    "keeps trying after a lost race, but not for ever at a conflict that nothing explains",
    inLake(function* () {
      yield* create
      yield* Faults.conflict({ times: 12 })
      yield* Write.append("t", [{ id: 1 }])
      yield* Faults.conflict({ times: Infinity })
      const refusal = yield* Effect.ensuring(messageOf(Write.append("t", [{ id: 2 }])), Faults.clear)
      expect([refusal, yield* contents]).toEqual([expect.stringMatching(/^CommitConflict/), [[1, null]]])
    })
  )
})

describe("an appender", () => {
  it(
    "puts many calls into one file and one commit, and never two authorities",
    inScope(function* (namespace) {
      yield* create
      yield* Recorder.clear
      const appender = yield* byCount(10)
      const identityOf = (id) => (id % 2 === 0 ? "ann" : "bob")
      const receipts = yield* together(
        Arr.range(1, 20).map((id) => as(identityOf(id), namespace)(appender.append([{ id, note: identityOf(id) }])))
      )

      expect((yield* commits).map(({ identity }) => String(identity)).sort()).toEqual(["ann", "bob"])
      expect((yield* snapshots).map(({ summary }) => summary["added-data-files"])).toEqual(["1", "1"])
      expect(new Set(receipts.map(({ snapshotId }, index) => `${index % 2} ${snapshotId}`)).size).toBe(2)
      const first = (yield* snapshots)[0].snapshotId
      expect(yield* cells(`SELECT count(DISTINCT note), count(*) FROM t AT (VERSION => ${first})`)).toEqual([[1n, 10n]])
    })
  )

  it(
    "fails only the call with a bad row, and drops only the call that was interrupted",
    inScope(function* () {
      yield* create
      const appender = yield* byCount(6)
      const leaver = yield* Effect.fork(appender.append([{ id: 99 }]))
      yield* Effect.yieldNow()
      const stayer = yield* Effect.fork(appender.append([{ id: 1 }]))
      yield* Effect.zipRight(Effect.yieldNow(), Fiber.interrupt(leaver))
      const others = [[{ id: 2 }], [{ id: 3 }, { id: "three" }], [{ id: 4 }], [{ note: "no id" }]]
      const exits = yield* together(others.map((rows) => Effect.exit(appender.append(rows))))
      yield* Fiber.join(stayer)
      expect(exits.map(Exit.isSuccess)).toEqual([true, false, true, false])
      expect((yield* contents).map(([id]) => id)).toEqual([1, 2, 4])
    })
  )

  it(
    "upserts as if in turn, and still refuses a bad row that a later one replaces",
    inScope(function* () {
      yield* Effect.zipRight(create, Write.append("t", [{ id: 1, note: "old" }]))
      const appender = yield* byCount(3)
      const upsert = (...rows) => together(rows.map(([id, note]) => Effect.isSuccess(appender.upsert([{ id, note }]))))
      expect(yield* upsert([1, "a"], [2, "b"], [1, "c"])).toEqual([true, true, true])
      expect((yield* snapshots).length).toBe(2)
      expect(yield* upsert([2, {}], [2, "d"], [3, "e"])).toEqual([false, true, true])
      expect((yield* cells("SELECT id || note FROM t ORDER BY id")).flat()).toEqual(["1c", "2d", "3e"])
    })
  )

  it(
    "holds calls back while its batches are full, and writes them all when its scope closes",
    inLake(function* () {
      yield* create
      const [scope, gate] = [yield* Scope.make(), yield* Deferred.make()]
      const appender = yield* Scope.extend(byCount(100, { maxBytes: 2500 }), scope)
      yield* Faults.onCatalog((_, proceed) => Effect.zipRight(gate, proceed), { operations: ["updateTable"] })
      const calls = yield* Effect.fork(
        together(Arr.range(1, 7).map((id) => appender.append([{ id, note: "x".repeat(1000) }])))
      )
      yield* Faults.struck
      const closing = yield* Effect.fork(Scope.close(scope, Exit.void))
      yield* Effect.yieldNow()
      expect(yield* messageOf(appender.append([{ id: 8 }]))).toMatch(/scope has closed/)

      yield* Effect.zipRight(Deferred.succeed(gate, true), Fiber.join(closing))
      expect((yield* snapshots).map(({ summary }) => summary["added-records"])).toEqual(["2", "2", "2", "1"])
      expect(yield* Fiber.join(calls)).toHaveLength(7)
    })
  )

  it(
    "tells every call of an unknown outcome, and sends nothing again",
    inScope(function* () {
      yield* create
      const appender = yield* byCount(2)
      yield* Effect.zipRight(Recorder.clear, Faults.lostRequest())
      const messages = yield* together([1, 2].map((id) => messageOf(appender.append([{ id }]))))
      expect(messages).toEqual(Arr.replicate(expect.stringMatching(/^CommitStateUnknown/), 2))
      expect(yield* commits).toHaveLength(1)
    })
  )
})

describe("a restricted session", () => {
  const restricted = Effect.provide(Policy.layer(() => ({ where: Expression.equal("note", "mine") })))

  it(
    "appends only rows that pass its filter, whatever shares the appender",
    inScope(function* () {
      yield* create
      const appender = yield* Appender.make("t")
      const attempt = (id, note) => Effect.isSuccess(appender.append([{ id, note }]))
      const confined = restricted(together([attempt(2, "mine"), attempt(3, "theirs")]))
      expect(yield* together([attempt(1, "theirs"), confined])).toEqual([true, [true, false]])
      expect((yield* contents).map(([id]) => id)).toEqual([1, 2])
    })
  )

  it(
    "cannot alter, maintain or roll back the table, or give it files",
    inLake(function* (namespace) {
      yield* Effect.zipRight(create, Write.append("t", [{ id: 1, note: "theirs" }]))
      const before = yield* load("t")
      const { snapshotId } = before.metadata.snapshots[0]
      const refusals = Effect.gen(function* () {
        const table = yield* load("t")
        const actions = [
          Action.setProperties({ a: "b" }),
          Action.updateSchema([{ kind: "drop", column: "note" }]),
          Action.rollback({ snapshotId }),
          Action.createTag("mine"),
          Action.append([]),
          Action.changeRows({ operation: "delete", readFilter: Expression.alwaysTrue, added: [], removed: [] }),
          Action.rewriteManifests(),
          Action.expireSnapshots()
        ]
        const attempts = [
          ...actions.map((action) => Transaction.apply(table, action)),
          Write.compact(table),
          Write.append(table, [{ id: 2, note: "mine" }], { branch: "new" }),
          Maintenance.expireSnapshots(table, { force: true }),
          Maintenance.removeOrphanFiles(table, { dryRun: true }),
          Maintenance.maintain(table, { dryRun: true }),
          Maintenance.erase(table),
          run("OPTIMIZE t")
        ]
        return yield* Effect.forEach(attempts, messageOf)
      })
      for (const message of yield* refusals.pipe(restricted, inSession({ namespace }))) {
        expect(message).toMatch(/^Forbidden.*restricted/)
      }
      expect((yield* load("t")).metadataLocation).toBe(before.metadataLocation)
    })
  )
})
