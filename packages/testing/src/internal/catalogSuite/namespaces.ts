import { expect } from "../vitest.js"
import * as Effect from "effect/Effect"
import { expectFailure, freshNamespace, schema, type Test, test } from "./harness.js"

export const namespaceTests: ReadonlyArray<Test> = [
  test("creates, lists and drops a namespace", [], ({ catalog, namespace }) =>
    Effect.gen(function* () {
      expect(yield* catalog.namespaceExists(namespace)).toBe(true)
      expect(yield* catalog.listNamespaces()).toContainEqual(namespace)
      yield* expectFailure(catalog.createNamespace(namespace), "AlreadyExists")

      yield* catalog.dropNamespace(namespace)
      expect(yield* catalog.namespaceExists(namespace)).toBe(false)
      expect(yield* catalog.listNamespaces()).not.toContainEqual(namespace)
    })
  ),

  test("says that a namespace is missing", [], ({ catalog }) =>
    Effect.gen(function* () {
      const missing = freshNamespace()
      yield* expectFailure(catalog.getNamespace(missing), "NoSuchNamespace")
      yield* expectFailure(catalog.dropNamespace(missing), "NoSuchNamespace")
    })
  ),

  test("neither lists nor creates tables in a missing namespace", ["requiredNamespaces"], ({ catalog }) =>
    Effect.gen(function* () {
      const missing = freshNamespace()
      yield* expectFailure(catalog.listTables(missing), "NoSuchNamespace")
      yield* expectFailure(catalog.createTable({ namespace: missing, name: "t" }, { schema }), "NoSuchNamespace")
    })
  ),

  test("keeps a namespace that holds a table", [], ({ catalog, namespace, named }) =>
    Effect.gen(function* () {
      yield* catalog.createTable(named("t"), { schema })
      yield* expectFailure(catalog.dropNamespace(namespace), "NotEmpty")
      yield* catalog.dropTable(named("t"))
      yield* catalog.dropNamespace(namespace)
    })
  ),

  test("stores properties, and forgets them with the namespace", ["namespaceProperties"], ({ catalog }) =>
    Effect.gen(function* () {
      const namespace = freshNamespace()
      yield* catalog.createNamespace(namespace, { owner: "O'Brien; --", ["__proto__"]: "é" })
      const entries = Object.entries(yield* catalog.getNamespace(namespace))
      expect(entries).toContainEqual(["owner", "O'Brien; --"])
      expect(entries).toContainEqual(["__proto__", "é"])

      yield* catalog.dropNamespace(namespace)
      yield* catalog.createNamespace(namespace)
      expect(yield* catalog.getNamespace(namespace)).not.toHaveProperty("owner")
    })
  ),

  test("sets and removes properties", ["namespaceProperties", "namespacePropertyUpdates"], ({ catalog, namespace }) =>
    Effect.gen(function* () {
      yield* catalog.updateNamespace(namespace, { updates: { a: "1", b: "2" } })
      const changes = yield* catalog.updateNamespace(namespace, { updates: { a: "3" }, removals: ["b", "c"] })
      expect(changes).toEqual({ updated: ["a"], removed: ["b"], missing: ["c"] })
      const properties = yield* catalog.getNamespace(namespace)
      expect([properties.a, properties.b]).toEqual(["3", undefined])

      yield* expectFailure(catalog.updateNamespace(namespace, { updates: { a: "4" }, removals: ["a"] }), "Invalid")
      yield* expectFailure(catalog.updateNamespace(freshNamespace(), { updates: { a: "1" } }), "NoSuchNamespace")
      yield* catalog.updateNamespace(namespace, { removals: ["a"] })
      expect(yield* catalog.namespaceExists(namespace)).toBe(true)
    })
  ),

  test("lists one level of nested namespaces at a time", ["nestedNamespaces"], ({ catalog, namespace }) =>
    Effect.gen(function* () {
      const child = [...namespace, "a"]
      const grandchild = [...child, "b"]
      // Its name starts like its sibling's, and it is no child of it.
      const sibling = [...namespace, "ab"]
      for (const created of [child, grandchild, sibling]) yield* catalog.createNamespace(created)
      yield* catalog.createTable({ namespace: grandchild, name: "t" }, { schema })

      expect(new Set(yield* catalog.listNamespaces(namespace))).toEqual(new Set([child, sibling]))
      expect(yield* catalog.listNamespaces(child)).toEqual([grandchild])
      expect(yield* catalog.listNamespaces()).not.toContainEqual(child)
      expect(yield* catalog.listTables(child)).toEqual([])
      yield* expectFailure(catalog.dropNamespace(child), "NotEmpty")
      yield* expectFailure(catalog.listNamespaces([...namespace, "c"]), "NoSuchNamespace")
    })
  ),

  test("takes no character of a name as a wildcard", ["nestedNamespaces", "unusualNames"], ({ catalog, namespace }) =>
    Effect.gen(function* () {
      yield* catalog.createNamespace([...namespace, "abc"])
      yield* catalog.createNamespace([...namespace, "abc", "d"])
      for (const level of ["a_c", "a%", "a*"]) expect(yield* catalog.namespaceExists([...namespace, level])).toBe(false)
    })
  )
]
