import { Policy, Query, Scan, Session, SessionCatalog, SessionContext, sql } from "@effect-iceberg/core"
import { PartitionSpec } from "@effect-iceberg/format"
import { Lakehouse } from "@effect-iceberg/testing"
import { Effect, Either, FastCheck as fc, Layer, ManagedRuntime } from "effect"

let namespaces = 0
const runtimes = new Map()

/** This module outlives a test file, and the lakehouses that the file used should not. */
export const closeLakes = async () => {
  for (const runtime of runtimes.values()) await runtime.dispose()
  runtimes.clear()
}

export const run = (statement, options?) =>
  Query.execute(typeof statement === "string" ? sql.unsafe(statement) : statement, options)

export const inSession = (properties) => Session.withSession(SessionContext.make({ identity: "alice", properties }))

/** Gives {@link inLake} for a lakehouse of these engine options, which is built by the first test that uses it. */
export const lakeWith = (engine, layer = Layer.empty) => {
  const lakehouse = Lakehouse.layerWith({
    catalogs: ["iceberg", "other"],
    // A query that a test repeats should reach the engine again.
    engine: { isolation: "instance", resultCacheBytes: 0, ...engine }
  })

  return (body) => () => {
    const namespace = `n${namespaces++}`
    const runtime = runtimes.get(lakehouse) ?? ManagedRuntime.make(Layer.provideMerge(lakehouse, layer))
    runtimes.set(lakehouse, runtime)
    return runtime.runPromise(
      Effect.zipRight(
        run(`CREATE SCHEMA ${namespace}`),
        Effect.gen(() => body(namespace))
      ).pipe(inSession({ namespace }))
    )
  }
}

/** Runs a generator in a namespace of its own, which is the session's default. */
export const inLake = lakeWith({})

/** The rows of a query, each as an array. */
export const cells = (statement) => Effect.map(run(statement), ({ rows }) => rows.map((row) => Object.values(row)))

/** Inserted, updated and deleted. */
export const counts = (statement) =>
  Effect.map(run(statement), ({ write }) => [write.rowsInserted, write.rowsUpdated, write.rowsDeleted])

export const failure = (statement, options?) =>
  Effect.map(Effect.flip(run(statement, options)), (error) => `${error._tag}: ${error.message}`)

export const create = (namespace, schema, terms = [], properties = {}) =>
  Effect.flatMap(SessionCatalog.SessionCatalog, (catalog) =>
    catalog.createTable(`${namespace}.t`, {
      schema,
      spec: Either.getOrThrow(PartitionSpec.make(schema, terms)),
      properties
    })
  )

export const load = (name) =>
  Effect.gen(function* () {
    const { properties } = yield* Session.current
    return yield* (yield* SessionCatalog.SessionCatalog).loadTable({ namespace: [properties.namespace], name })
  })

export const tasks = (name) =>
  Effect.flatMap(load(name), (table) => Effect.map(Scan.plan(table, { statistics: true }), (plan) => plan.tasks))

export const modes = (version, mode) =>
  `WITH ('format-version' = ${version}, 'write.delete.mode' = '${mode}', 'write.update.mode' = '${mode}',
    'write.merge.mode' = '${mode}')`

export const layouts = [2, 3].flatMap((version) => ["copy-on-write", "merge-on-read"].map((mode) => [version, mode]))

export const inAnyOrder = (items) => items.map((item) => fc.stringify(item)).sort()

const rules = new WeakMap()

/** For {@link lakeWith}. It restricts the sessions of {@link restricted}, and no other. */
export const policy = Policy.layer((session, table) => {
  const rule = rules.get(session)
  return typeof rule === "function" ? rule(table) : rule
})

/** Runs an effect in the same namespace under these restrictions, or those that a function gives for each table. */
export const restricted = (restrictions) => (effect) =>
  Effect.flatMap(Session.current, ({ properties }) => {
    const session = SessionContext.make({ identity: "bob", properties })
    rules.set(session, restrictions)
    return Session.withSession(effect, session)
  })
