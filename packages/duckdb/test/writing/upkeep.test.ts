import { Maintenance, Query, Session, SessionCatalog, SessionContext, sql, Write } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { Array as Arr, Effect, Either, Layer, ManagedRuntime, Queue, Stream } from "effect"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { inflateRawSync } from "node:zlib"
import { afterAll, describe, expect, it } from "vitest"
import { lakeWith, load as loadTable, modes } from "../harness.js"

const folder = mkdtempSync(join(tmpdir(), "upkeep-"))
const runtime = ManagedRuntime.make(
  Layer.provideMerge(DuckDbEngine.layer({ isolation: "instance" }), SqlCatalog.layer({ warehouse: folder }))
)
afterAll(() => runtime.dispose().then(() => rmSync(folder, { recursive: true })))

let namespaces = 0
const run = (text) => Effect.map(Query.execute(sql.unsafe(text)), ({ rows }) => rows.map((row) => Object.values(row)))
const contextIn = (namespace) => SessionContext.make({ identity: "upkeep", properties: { namespace } })

const inLake = (body) => () => {
  const namespace = `n${namespaces++}`
  const program = Effect.gen(function* () {
    const catalog = yield* SessionCatalog.SessionCatalog
    yield* catalog.createNamespace([namespace])
    yield* Effect.gen(() => body(catalog.loadTable(`${namespace}.t`), namespace))
  })
  return runtime.runPromise(Session.withSession(program, contextIn(namespace)))
}

const trickle = (count, table = "t") => Effect.forEach(Arr.range(1, count), (id) => Write.append(table, [{ id }]))
const stepsOf = (load, options?) =>
  Effect.flatMap(load, (table) => Maintenance.maintain(table, options)).pipe(
    Effect.map(({ steps }) => steps.map(({ task, outcome }) => `${task} ${outcome}`))
  )
const rootOf = ({ metadata }) => metadata.location.replace(/^file:\/*/, "/")

const orphanIn = (table, content, ageSeconds) => {
  const path = join(rootOf(table), "data", `lost-${ageSeconds}.parquet`)
  mkdirSync(join(path, ".."), { recursive: true })
  writeFileSync(path, content)
  utimesSync(path, Date.now() / 1000 - ageSeconds, Date.now() / 1000 - ageSeconds)
  return path
}

describe("upkeep", () => {
  it(
    "does what a table needs, says so first in a dry run, and then finds nothing to do",
    inLake(function* (load) {
      yield* run("CREATE TABLE t (id INT)")
      yield* trickle(2)
      expect(yield* stepsOf(load)).toEqual([])

      yield* trickle(4)
      yield* run("ALTER TABLE t SET PROPERTIES ('history.expire.max-snapshot-age-ms' = 0)")
      const before = yield* load
      orphanIn(before, "x", 4 * 86_400)
      const due = ["compact due", "rewrite-manifests due", "expire-snapshots due", "remove-orphans due"]
      expect(yield* stepsOf(load, { dryRun: true })).toEqual(due)
      expect((yield* load).metadataLocation).toBe(before.metadataLocation)

      expect(yield* stepsOf(load)).toEqual(["compact done", "expire-snapshots done", "remove-orphans done"])
      expect([yield* stepsOf(load), yield* run("SELECT count(*) FROM t")]).toEqual([[], [[6n]]])
      expect(readdirSync(join(rootOf(before), "data"))).toHaveLength(1)
    })
  )

  it(
    "merges deletes, and the manifests of files that stay",
    inLake(function* (load) {
      yield* run(`CREATE TABLE t (id INT, n INT) PARTITIONED BY (id) ${modes(2, "merge-on-read")}`)
      yield* trickle(6)
      yield* run("INSERT INTO t VALUES (9, 1), (9, 2); DELETE FROM t WHERE n = 1")
      expect(yield* stepsOf(load)).toEqual(["compact done", "rewrite-manifests done"])
      const counts = `SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM "t$files"), count(*) FROM "t$manifests"`
      expect(yield* run(counts)).toEqual([[7n, 7n, 1n]])
    })
  )

  it(
    "is safe beside writers and a second copy of itself",
    inLake(function* (load) {
      yield* run("CREATE TABLE t (id INT) WITH ('history.expire.max-snapshot-age-ms' = 0)")
      yield* trickle(5)
      const rounds = Effect.repeatN(stepsOf(load), 2)
      yield* Effect.all([rounds, rounds, trickle(12)], { concurrency: "unbounded" })
      expect(yield* run("SELECT count(*), sum(id)::INT FROM t")).toEqual([[17n, 15 + 78]])
    })
  )

  it(
    "goes through a namespace, past a table that fails, and leaves alone what it does not own",
    inLake(function* (load, namespace) {
      const catalog = yield* SessionCatalog.SessionCatalog
      yield* run(
        "CREATE TABLE t (id INT); CREATE TABLE broken AS SELECT 1 AS id; CREATE TABLE kept (id INT) WITH ('gc.enabled' = false)"
      )
      yield* trickle(5)
      yield* catalog.registerTable(`${namespace}.twin`, (yield* load).metadataLocation)
      rmSync(join(rootOf(yield* catalog.loadTable(`${namespace}.broken`)), "metadata"), { recursive: true })

      const results = yield* Stream.runCollect(Maintenance.maintainAll({ namespace: [namespace] }))
      const details = Array.from(results, ({ identifier, steps }) => [
        identifier.name,
        Either.match(steps, { onLeft: ({ _tag }) => _tag, onRight: (all) => `${all[0].outcome}: ${all[0].detail}` })
      ])
      expect(Object.fromEntries(details)).toEqual({
        broken: "FileNotFound",
        kept: expect.stringMatching(/^skipped.*gc.enabled/),
        t: expect.stringMatching(/^skipped.*does not own/),
        twin: expect.stringMatching(/^skipped.*does not own/)
      })
    })
  )

  it(
    "runs on a schedule, under its own session, and outlives a round that fails",
    inLake(function* (_, namespace) {
      yield* Effect.zipRight(run("CREATE TABLE t (id INT)"), trickle(5))
      const seen = yield* Queue.unbounded()
      const context = contextIn(namespace)
      let rounds = 0
      const layer = Maintenance.layer({
        namespace: [namespace],
        every: "1 millis",
        session: Effect.suspend(() => (rounds++ === 0 ? Effect.fail("no token") : Effect.succeed(context))),
        onResult: ({ steps }) =>
          Effect.flatMap(Session.observed, (session) => Queue.offer(seen, [session === context, steps.right.length]))
      })
      expect(Array.from(yield* Effect.provide(Queue.takeN(seen, 2), layer))).toEqual([
        [true, 1],
        [true, 0]
      ])
    })
  )
})

/** The blocks of an Avro file, inflated. Each ends with the marker that ends the file, and starts with two numbers. */
const avroBlocks = (bytes) =>
  bytes
    .toString("latin1")
    .split(bytes.subarray(-16).toString("latin1"))
    .slice(1, -1)
    .map((block) => inflateRawSync(Buffer.from(block.replace(/^(?:[\x80-\xff]*[^\x80-\xff]){2}/, ""), "latin1")))

/** The kinds of file under the table whose path or bytes hold this text. Its Parquet files are not compressed. */
const holders = (table, text) => {
  const files = readdirSync(rootOf(table), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const holding = files
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((path) => {
      const bytes = readFileSync(path)
      return [path, bytes, ...(path.endsWith(".avro") ? avroBlocks(bytes) : [])].some((part) => part.includes(text))
    })
  return [...new Set(holding.map((path) => path.split(".").at(-1)!))].sort()
}

describe("erasure", () => {
  const people = (version, mode, partitioning = "") =>
    run(`CREATE TABLE t (id INT, email TEXT, passport TEXT DEFAULT NULL) ${partitioning} ${modes(version, mode)};
      ALTER TABLE t SET PROPERTIES ('write.parquet.compression-codec' = 'uncompressed', 'write.summary.partition-limit' = 9);
      INSERT INTO t VALUES (1, 'aa@secret', 'P-0001'), (2, 'bb@public', 'P-0002');
      INSERT INTO t VALUES (3, 'cc@public', 'P-0003')`)

  for (const [version, mode] of [
    [2, "copy-on-write"],
    [2, "merge-on-read"],
    [3, "merge-on-read"]
  ]) {
    it(
      `leaves a deleted value in no file, by statements, in version ${version} with ${mode}`,
      inLake(function* (load) {
        yield* Effect.zipRight(people(version, mode), run("DELETE FROM t WHERE id = 1"))
        expect(holders(yield* load, "aa@secret")).toEqual(["avro", "parquet"])
        yield* run(
          `OPTIMIZE t; ALTER TABLE t REWRITE MANIFESTS; EXPIRE SNAPSHOTS FROM t OLDER THAN now() + INTERVAL 1 DAY`
        )
        expect([holders(yield* load, "aa@secret"), yield* run("SELECT id FROM t ORDER BY id")]).toEqual([
          [],
          [[2], [3]]
        ])
      })
    )
  }

  for (const [version, cleansUp] of [
    [1, true],
    [3, false]
  ]) {
    it(
      `leaves no trace of a partition's value or of a dropped column, in version ${version}`,
      inLake(function* (load) {
        yield* people(version, "merge-on-read", "PARTITIONED BY (email)")
        yield* run(`ALTER TABLE t SET PROPERTIES ('write.metadata.delete-after-commit.enabled' = ${cleansUp});
          DELETE FROM t WHERE id = 1; ALTER TABLE t DROP COLUMN passport`)
        const before = yield* load
        orphanIn(before, "aa@secret", 4 * 86_400)
        const traces = () => ["secret", "P-000", "passport"].map((text) => holders(before, text))
        const everywhere = ["avro", "json", "parquet"]
        expect(traces()).toEqual([everywhere, ["avro", "parquet"], everywhere])

        expect(yield* Maintenance.erase(before)).toMatchObject({ rewrittenFiles: 2, remainingFiles: [] })
        expect(traces()).toEqual([[], [], []])
        expect((yield* load).metadata.properties).not.toHaveProperty("write.metadata.previous-versions-max")
        yield* run("ALTER TABLE t ADD COLUMN passport TEXT; INSERT INTO t VALUES (4, 'dd@public', 'new')")
        expect(yield* run("SELECT passport FROM t ORDER BY id")).toEqual([[null], [null], ["new"]])
      })
    )
  }

  it(
    "expires the history in whatever order the catalog lists it",
    inLake(function* (load, namespace) {
      yield* Effect.zipRight(people(2, "copy-on-write"), run("DELETE FROM t WHERE id = 1"))
      const reversed = (state) => ({
        ...state,
        metadata: { ...state.metadata, snapshots: state.metadata.snapshots.toReversed() }
      })
      const catalog = SessionCatalog.withMiddleware(yield* SessionCatalog.SessionCatalog, ({ operation }, proceed) =>
        operation === "updateTable" ? Effect.map(proceed, reversed) : proceed
      )
      yield* Maintenance.erase(yield* catalog.loadTable(`${namespace}.t`))
      expect(holders(yield* load, "aa@secret")).toEqual([])
    })
  )

  it(
    "that is cut short and run again leaves the table's properties as they were",
    inLake(function* (load, namespace) {
      const limit = "write.metadata.previous-versions-max"
      yield* run(`CREATE TABLE t WITH ('${limit}' = 7) AS SELECT 1 AS id`)
      const stopOnceLowered = (state) => (state.metadata.properties[limit] === "1" ? Effect.die("cut") : Effect.void)
      const catalog = SessionCatalog.withMiddleware(yield* SessionCatalog.SessionCatalog, ({ operation }, proceed) =>
        operation === "updateTable" ? Effect.tap(proceed, stopOnceLowered) : proceed
      )
      yield* Effect.exit(Maintenance.erase(yield* catalog.loadTable(`${namespace}.t`)))
      expect((yield* load).metadata.properties[limit]).toBe("1")
      yield* Maintenance.erase(yield* load)
      expect(Object.entries((yield* load).metadata.properties).filter(([key]) => key.endsWith("-max"))).toEqual([
        [limit, "7"]
      ])
    })
  )

  it(
    "names, and does not delete, what lies unreached in a write path outside the location",
    inLake(function* (load) {
      const outer = mkdtempSync(join(folder, "outer-"))
      yield* run(`CREATE TABLE t (id INT) WITH ('write.data.path' = '${outer}', 'write.metadata.path' = '${outer}/m');
        INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1`)
      const lost = orphanIn({ metadata: { location: outer } }, "aa@secret", 4 * 86_400)
      expect((yield* Maintenance.erase(yield* load)).remainingFiles).toEqual([expect.stringContaining(lost)])
      expect([readFileSync(lost, "utf8"), yield* run("FROM t")]).toEqual(["aa@secret", [[2]]])
    })
  )

  const temporaryDirectory = mkdtempSync(join(folder, "engine-"))
  it(
    "leaves no value in the engine's copies of remote files",
    lakeWith({ temporaryDirectory })(function* () {
      const copies = () => holders({ metadata: { location: temporaryDirectory } }, "aa@secret")
      yield* Effect.zipRight(people(2, "merge-on-read"), run("SELECT max(email) FROM t; DELETE FROM t WHERE id = 1"))
      expect(copies()).not.toEqual([])
      yield* Maintenance.erase(yield* loadTable("t"))
      expect(copies()).toEqual([])
    })
  )

  it(
    "refuses while a tag keeps the history, and names the files that it had to leave",
    inLake(function* (load) {
      yield* Effect.zipRight(
        people(2, "copy-on-write"),
        run("ALTER TABLE t CREATE TAG audit; DELETE FROM t WHERE id = 1")
      )
      const table = yield* load
      expect((yield* Effect.flip(Maintenance.erase(table))).message).toMatch(/branches and tags.*audit/)
      yield* run("ALTER TABLE t DROP TAG audit")
      const young = orphanIn(table, "aa@secret", 60)
      expect((yield* Maintenance.erase(table)).remainingFiles).toEqual([expect.stringContaining(young)])
      expect((yield* Maintenance.erase(table, { minAge: 0, allowRecent: true })).remainingFiles).toEqual([])
      expect(holders(table, "aa@secret")).toEqual([])
    })
  )
})
