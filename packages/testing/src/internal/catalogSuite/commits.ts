import type { TableCommit } from "@effect-iceberg/core/CatalogBackend"
import type { Table } from "@effect-iceberg/core/Table"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type { TableUpdate } from "@effect-iceberg/format/TableUpdate"
import * as Type from "@effect-iceberg/format/Type"
import { expect } from "../vitest.js"
import * as Effect from "effect/Effect"
import { expectFailure, schema, type Test, test } from "./harness.js"

const commitOf = ({ identifier, metadata }: Table, ...updates: ReadonlyArray<TableUpdate>): TableCommit => ({
  identifier,
  requirements: TableRequirement.forUpdates(metadata, updates),
  updates
})

const setProperty = (table: Table, key: string): TableCommit =>
  commitOf(table, { action: "set-properties", updates: { [key]: "set" } })

/** A catalog does not open manifest lists, so none is written. */
const append = (table: Table, snapshotId: bigint, branch = "main"): TableCommit => {
  const { location, lastSequenceNumber, refs } = table.metadata
  const snapshot = {
    snapshotId,
    parentSnapshotId: refs.get("main")?.snapshotId,
    sequenceNumber: lastSequenceNumber + 1n,
    timestampMs: Date.now(),
    manifestList: `${location}/metadata/snap-${snapshotId}.avro`,
    summary: { operation: "append" }
  }
  return commitOf(
    table,
    { action: "add-snapshot", snapshot },
    { action: "set-snapshot-ref", name: branch, ref: { type: "branch", snapshotId } }
  )
}

const snapshotIds = (table: Table): ReadonlyArray<bigint> =>
  table.metadata.snapshots.map((snapshot) => snapshot.snapshotId)

export const commitTests: ReadonlyArray<Test> = [
  test("keeps a snapshot id digit for digit, and logs the earlier metadata", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      const created = yield* catalog.createTable(named("t"), { schema })
      const committed = yield* catalog.updateTable(append(created, 9007199254740993n))
      const { metadata, metadataLocation } = yield* catalog.loadTable(named("t"))

      expect(TableMetadata.currentSnapshot(metadata)?.snapshotId).toBe(9007199254740993n)
      expect(metadataLocation).toBe(committed.metadataLocation)
      expect(metadata.metadataLog.map((entry) => entry.metadataFile)).toEqual([created.metadataLocation])
    })
  ),

  test("evolves the schema, and refuses a change that was built on the old one", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      const table = yield* catalog.createTable(named("t"), { schema })
      const adding = (column: string): TableCommit =>
        commitOf(
          table,
          {
            action: "add-schema",
            schema: {
              ...TableSchema.make({ id: Type.required(Type.long), data: Type.string, [column]: Type.int }),
              schemaId: 1
            }
          },
          { action: "set-current-schema", schemaId: -1 }
        )
      yield* catalog.updateTable(adding("first"))
      yield* expectFailure(catalog.updateTable(adding("second")), "CommitConflict")

      const { fields } = TableMetadata.currentSchema((yield* catalog.loadTable(named("t"))).metadata)
      expect(fields.map((field) => field.name)).toEqual(["id", "data", "first"])
    })
  ),

  test("refuses an append that was built on an earlier snapshot", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      const base = yield* catalog.createTable(named("t"), { schema })
      yield* catalog.updateTable(append(base, 1n))
      yield* expectFailure(catalog.updateTable(append(base, 2n)), "CommitConflict")
      expect(snapshotIds(yield* catalog.loadTable(named("t")))).toEqual([1n])
    })
  ),

  test("lands exactly one of the appends that race from one base", ["concurrentWriters"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const base = yield* catalog.createTable(named("t"), { schema })
      const [failures, landed] = yield* Effect.partition(
        [1n, 2n, 3n, 4n],
        (id) => Effect.as(catalog.updateTable(append(base, id)), id),
        {
          concurrency: "unbounded"
        }
      )
      expect(failures.map((error) => error._tag)).toEqual(["CommitConflict", "CommitConflict", "CommitConflict"])
      expect(snapshotIds(yield* catalog.loadTable(named("t")))).toEqual(landed)
    })
  ),

  test("lands all of the racing commits that do not conflict", ["reappliedCommits"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const base = yield* catalog.createTable(named("t"), { schema })
      const keys = ["a", "b", "c", "d"]
      yield* Effect.forEach(keys, (key) => catalog.updateTable(setProperty(base, key)), { concurrency: "unbounded" })
      const { properties } = (yield* catalog.loadTable(named("t"))).metadata
      expect(keys.filter((key) => key in properties)).toEqual(keys)
    })
  ),

  test("reports a sequence number that another branch took as a conflict", ["reappliedCommits"], ({ catalog, named }) =>
    Effect.gen(function* () {
      yield* catalog.updateTable(append(yield* catalog.createTable(named("t"), { schema }), 1n))
      const base = yield* catalog.loadTable(named("t"))
      yield* catalog.updateTable(append(base, 2n, "audit"))
      yield* expectFailure(catalog.updateTable(append(base, 3n)), "CommitConflict")
    })
  ),

  test("refuses a commit to a table that was dropped, or made again", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      const old = yield* catalog.createTable(named("t"), { schema })
      yield* catalog.dropTable(named("t"))
      yield* expectFailure(catalog.updateTable(setProperty(old, "a")), "NoSuchTable")
      yield* catalog.createTable(named("t"), { schema })
      yield* expectFailure(catalog.updateTable(setProperty(old, "a")), "CommitConflict")
    })
  ),

  test("applies none of a commit's updates if one is invalid", [], ({ catalog, named }) =>
    Effect.gen(function* () {
      const table = yield* catalog.createTable(named("t"), { schema })
      const commit = commitOf(
        table,
        { action: "set-properties", updates: { a: "1" } },
        { action: "set-current-schema", schemaId: 7 }
      )
      yield* expectFailure(catalog.updateTable(commit), "Invalid")
      expect((yield* catalog.loadTable(named("t"))).metadataLocation).toBe(table.metadataLocation)
    })
  ),

  test("commits to several tables, all or none", ["multiTableCommits"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const a = yield* catalog.createTable(named("a"), { schema })
      const b = yield* catalog.createTable(named("b"), { schema })
      yield* catalog.updateTables([append(a, 1n), append(b, 2n)])

      const freshA = yield* catalog.loadTable(named("a"))
      yield* expectFailure(catalog.updateTables([append(freshA, 3n), append(b, 4n)]), "CommitConflict")
      const after = yield* Effect.forEach([a, b], ({ identifier }) => catalog.loadTable(identifier))
      expect(after.map(snapshotIds)).toEqual([[1n], [2n]])
    })
  )
]
