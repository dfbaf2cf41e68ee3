import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import { expect } from "../vitest.js"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import { expectFailure, freshNamespace, schema, type Test, test } from "./harness.js"

export const tableTests: ReadonlyArray<Test> = [
  test("creates a table and loads it as it was defined", [], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      const spec = yield* PartitionSpec.make(schema, [{ column: "id", transform: { kind: "bucket", count: 4 } }])
      const byData = {
        sourceId: 2,
        transform: { kind: "identity" },
        direction: "desc",
        nullOrder: "nulls-last"
      } as const
      const sortOrder = { orderId: 1, fields: [byData] }
      const created = yield* catalog.createTable(named("t"), { schema, spec, sortOrder, properties: { owner: "a" } })
      const { metadata, metadataLocation } = yield* catalog.loadTable(named("t"))

      expect([metadata.tableUuid, metadataLocation]).toEqual([created.metadata.tableUuid, created.metadataLocation])
      expect(TableMetadata.currentSchema(metadata).fields).toEqual(schema.fields)
      expect(TableMetadata.defaultSpec(metadata).fields).toEqual(spec.fields)
      expect(TableMetadata.defaultSortOrder(metadata).fields).toEqual([byData])
      expect(TableMetadata.currentSnapshot(metadata)).toBeUndefined()
      expect(metadata).toMatchObject({ formatVersion: 2, properties: { owner: "a" } })
      expect(yield* catalog.tableExists(named("t"))).toBe(true)
      expect(yield* catalog.listTables(namespace)).toEqual([named("t")])
    })
  ),

  test("creates a table of version 3", ["formatVersion3"], ({ catalog, named }) =>
    Effect.gen(function* () {
      yield* catalog.createTable(named("t"), { schema, properties: { "format-version": "3" } })
      expect((yield* catalog.loadTable(named("t"))).metadata).toMatchObject({ formatVersion: 3, nextRowId: 0n })
    })
  ),

  test("says that a table is missing", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      expect(yield* catalog.tableExists(named("t"))).toBe(false)
      yield* expectFailure(catalog.loadTable(named("t")), "NoSuchTable")
      yield* expectFailure(catalog.dropTable(named("t")), "NoSuchTable")
      yield* expectFailure(catalog.purgeTable(named("t")), "NoSuchTable")
    })
  ),

  test("loads several tables, each with its own outcome", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      for (const name of ["a", "c"]) yield* catalog.createTable(named(name), { schema })
      const results = yield* catalog.loadTables(["c", "b", "a"].map(named))
      const outcomes = results.map(
        Either.match({ onLeft: (error) => error._tag, onRight: (table) => table.identifier.name })
      )
      expect(outcomes).toEqual(["c", "NoSuchTable", "a"])
    })
  ),

  test("gives a name to exactly one of those who create it at once", ["concurrentWriters"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const [failures, created] = yield* Effect.partition(
        [1, 2, 3, 4],
        () => catalog.createTable(named("t"), { schema }),
        {
          concurrency: "unbounded"
        }
      )
      expect(failures.map((error) => error._tag)).toEqual(["AlreadyExists", "AlreadyExists", "AlreadyExists"])
      expect((yield* catalog.loadTable(named("t"))).metadata.tableUuid).toBe(created[0]?.metadata.tableUuid)
    })
  ),

  test(
    "keeps unusual names as they are, each with files of its own",
    ["unusualNames"],
    ({ catalog, namespace, named }) =>
      Effect.gen(function* () {
        const names = ["some/table", "../up", "a b+c=d", "50%25", 'it\'s "x"; --', "*?$#", "表é😀", "__proto__"]
        for (const name of names) {
          const { files, metadata } = yield* catalog.createTable(named(name), { schema })
          expect(metadata.location.split("/")).not.toContain("..")
          yield* files.write(`${metadata.location}/data/name`, Buffer.from(name))
        }
        for (const name of names) {
          const { files, metadata } = yield* catalog.loadTable(named(name))
          expect(Buffer.from(yield* files.read(`${metadata.location}/data/name`)).toString()).toBe(name)
        }
        expect(new Set(yield* catalog.listTables(namespace))).toEqual(new Set(names.map(named)))
      })
  ),

  test("renames a table, also into another namespace", ["rename"], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      const created = yield* catalog.createTable(named("a"), { schema })
      const target = { namespace: freshNamespace(), name: "b" }
      yield* expectFailure(catalog.renameTable(named("a"), target), "NoSuchNamespace")
      yield* catalog.createNamespace(target.namespace)
      yield* catalog.renameTable(named("a"), target)

      expect((yield* catalog.loadTable(target)).metadata.tableUuid).toBe(created.metadata.tableUuid)
      expect(yield* catalog.listTables(namespace)).toEqual([])
      yield* expectFailure(catalog.renameTable(named("a"), named("c")), "NoSuchTable")

      const successor = yield* catalog.createTable(named("a"), { schema })
      expect(successor.metadata.location).not.toBe(created.metadata.location)
      yield* expectFailure(catalog.renameTable(named("a"), target), "AlreadyExists")
    })
  ),

  test("keeps a dropped table's files, from which it can be registered", ["register"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const { metadata, metadataLocation = "" } = yield* catalog.createTable(named("a"), { schema })
      yield* expectFailure(catalog.registerTable(named("a"), metadataLocation), "AlreadyExists")
      yield* catalog.dropTable(named("a"))
      yield* catalog.registerTable(named("b"), metadataLocation)

      const registered = yield* catalog.loadTable(named("b"))
      expect([registered.metadata.tableUuid, registered.metadataLocation]).toEqual([
        metadata.tableUuid,
        metadataLocation
      ])
      expect(yield* catalog.tableExists(named("a"))).toBe(false)
    })
  ),

  test("purges a table's files and no other's", ["purge"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const purged = yield* catalog.createTable(named("t1"), { schema })
      const kept = yield* catalog.createTable(named("t10"), { schema })
      yield* catalog.purgeTable(named("t1"))

      expect(yield* catalog.tableExists(named("t1"))).toBe(false)
      expect(yield* Stream.runCount(kept.files.list(kept.metadata.location))).toBeGreaterThan(0)
      // A catalog that signs each request has nothing to sign for any more.
      const left = yield* Effect.either(purged.files.read(purged.metadataLocation ?? ""))
      expect(Either.isLeft(left)).toBe(true)
    })
  ),

  test("creates a staged table only when it is committed, and only once", ["stagedCreate"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const identifier = named("t")
      const stage = catalog.stageTable(identifier, { schema, properties: { owner: "a" } })
      const commit = (staged: TableMetadata.TableMetadata): ReturnType<typeof catalog.updateTable> =>
        catalog.updateTable({
          identifier,
          requirements: [{ type: "assert-create" }],
          updates: TableUpdate.forCreate(staged)
        })

      const [winner, loser] = yield* Effect.all([stage, stage])
      expect(winner.metadataLocation).toBeUndefined()
      expect(yield* catalog.tableExists(identifier)).toBe(false)

      yield* commit(winner.metadata)
      const refusal = yield* Effect.either(commit(loser.metadata))
      expect(["AlreadyExists", "CommitConflict"]).toContain(Either.isLeft(refusal) && refusal.left._tag)
      yield* expectFailure(stage, "AlreadyExists")

      const { tableUuid, location } = winner.metadata
      expect((yield* catalog.loadTable(identifier)).metadata).toMatchObject({
        tableUuid,
        location,
        properties: { owner: "a" }
      })
    })
  )
]
