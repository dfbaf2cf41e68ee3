import * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import type { ViewUpdate } from "@effect-iceberg/format/ViewUpdate"
import { expect } from "../vitest.js"
import * as Effect from "effect/Effect"
import { expectFailure, schema, type Test, test } from "./harness.js"

const version = (sql: string): ViewMetadata.Version => ({
  versionId: 1,
  schemaId: 0,
  timestampMs: Date.now(),
  summary: {},
  representations: [{ type: "sql", sql, dialect: "duckdb" }],
  defaultNamespace: ["sales"]
})

const definition: ViewMetadata.Definition = { schema, version: version("SELECT 1, 'a'") }

export const viewTests: ReadonlyArray<Test> = [
  test("creates, lists, loads and drops a view", ["views"], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      yield* catalog.createView(named("v"), definition)
      const { metadata } = yield* catalog.loadView(named("v"))
      expect(ViewMetadata.currentVersion(metadata).representations).toEqual(definition.version.representations)
      expect(ViewMetadata.currentSchema(metadata).fields).toEqual(schema.fields)
      expect(yield* catalog.listViews(namespace)).toEqual([named("v")])
      yield* expectFailure(catalog.createView(named("v"), definition), "AlreadyExists")
      yield* expectFailure(catalog.dropNamespace(namespace), "NotEmpty")

      yield* catalog.dropView(named("v"))
      expect(yield* catalog.viewExists(named("v"))).toBe(false)
      yield* expectFailure(catalog.loadView(named("v")), "NoSuchView")
    })
  ),

  test("shares names with tables, and is never taken for one", ["views"], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      yield* catalog.createView(named("v"), definition)
      yield* catalog.createTable(named("t"), { schema })

      yield* expectFailure(catalog.createTable(named("v"), { schema }), "AlreadyExists")
      yield* expectFailure(catalog.createView(named("t"), definition), "AlreadyExists")
      yield* expectFailure(catalog.loadTable(named("v")), "NoSuchTable")
      yield* expectFailure(catalog.dropTable(named("v")), "NoSuchTable")
      yield* expectFailure(catalog.loadView(named("t")), "NoSuchView")
      yield* expectFailure(catalog.dropView(named("t")), "NoSuchView")
      expect(yield* catalog.listTables(namespace)).toEqual([named("t")])
      expect(yield* catalog.listViews(namespace)).toEqual([named("v")])
    })
  ),

  test("replaces a view's query, unless it is another view by now", ["views"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const identifier = named("v")
      const { viewUuid } = (yield* catalog.createView(identifier, definition)).metadata
      const updates: ReadonlyArray<ViewUpdate> = [
        { action: "add-view-version", version: version("SELECT 2, 'b'") },
        { action: "set-current-view-version", versionId: -1 }
      ]
      yield* catalog.updateView({ identifier, viewUuid, updates })
      const { metadata } = yield* catalog.loadView(identifier)
      expect(ViewMetadata.currentVersion(metadata)).toMatchObject({
        versionId: 2,
        representations: [{ sql: "SELECT 2, 'b'" }]
      })

      yield* catalog.dropView(identifier)
      yield* catalog.createView(identifier, definition)
      yield* expectFailure(catalog.updateView({ identifier, viewUuid, updates }), "CommitConflict")
    })
  ),

  test("renames a view, but not onto a table", ["views", "rename"], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      yield* catalog.createView(named("a"), definition)
      yield* catalog.createTable(named("t"), { schema })
      yield* expectFailure(catalog.renameView(named("a"), named("t")), "AlreadyExists")
      yield* catalog.renameView(named("a"), named("b"))
      expect(yield* catalog.listViews(namespace)).toEqual([named("b")])
    })
  ),

  test("registers a dropped view", ["views", "register"], ({ catalog, named }) =>
    Effect.gen(function* () {
      const view = yield* catalog.createView(named("a"), definition)
      yield* catalog.dropView(named("a"))
      yield* catalog.registerView(named("b"), view.metadataLocation)
      expect((yield* catalog.loadView(named("b"))).metadata.viewUuid).toBe(view.metadata.viewUuid)
    })
  )
]
