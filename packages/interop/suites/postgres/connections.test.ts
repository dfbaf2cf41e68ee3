/** A PostgreSQL that is silent, that has a certificate of its own making, or that grants little. */
import { Catalog } from "@effect-iceberg/core"
import { Database, SqlCatalog } from "@effect-iceberg/sql-catalog"
import { SqlClient } from "@effect/sql/SqlClient"
import { Effect, Exit, Layer, Option, Scope } from "effect"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { schema, setProperties, start } from "../../../server/test/harness.js"
import * as Postgres from "../../src/Postgres.js"
import * as Process from "../../src/Process.js"

const scope = Effect.runSync(Scope.make())
const run = (effect) => Effect.runPromise(Scope.extend(effect, scope))

let postgres: Postgres.Server
let warehouse: string
beforeAll(async () => {
  postgres = await run(Postgres.startServer)
  warehouse = await run(Process.tempFolder)
})
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

const execute = (text: string, url = postgres.url) =>
  run(
    Effect.provide(
      Effect.flatMap(SqlClient, (sql) => sql.unsafe(text)),
      Database.layerPostgres(url)
    )
  )

const addNamespace = (database: string, name: string) =>
  Effect.flatMap(Catalog.Catalog, (catalog) => catalog.createNamespace([name])).pipe(
    Effect.provide(SqlCatalog.layerPlain({ warehouse, database })),
    run
  )

/** Stops the server's processes, and gives the function that lets them go on. */
const freeze = async () => {
  const backends = await execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
  const signal = (name: string) => {
    // A backend may have ended since.
    for (const pid of [postgres.pid, ...backends.map((row) => row.pid)])
      Option.liftThrowable(() => process.kill(pid, name))()
  }
  signal("SIGSTOP")
  onTestFinished(() => signal("SIGCONT"))
  return () => signal("SIGCONT")
}

it.each(["disable", "require"])("a silent database gives 503, and then recovers, with sslmode=%s", async (mode) => {
  const server = await start({ warehouse, database: `${postgres.url}?sslmode=${mode}`, databaseTimeout: "3 seconds" })
  const { api } = await server.client({}, mode)
  const table = `namespaces/${mode}/tables/t`
  await api("POST namespaces", { namespace: [mode] })
  await api(`POST namespaces/${mode}/tables`, { name: "t", schema })

  const resume = await freeze()
  const routes = ["GET /health", ...Array.from({ length: 20 }, () => `GET ${table}`)]
  const replies = await Promise.all([
    ...routes.map((route) => api(route)),
    api(`POST ${table}`, setProperties({ a: "1" }))
  ])
  expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([503]))

  resume()
  expect((await api("GET /health")).status).toBe(200)
  expect((await api(`POST ${table}`, setProperties({ b: "1" }))).body.metadata.properties).not.toHaveProperty("a")
  await server.stop()
})

it("a read of a silent database can be interrupted, and a change ends by itself", async () => {
  const layer = SqlCatalog.layerPlain({ warehouse, database: postgres.url, databaseTimeout: "4 seconds" })
  const catalog = await run(Effect.provide(Catalog.Catalog, await run(Layer.build(layer))))
  await freeze()

  const order: Array<string> = []
  const read = Effect.timeout(catalog.listNamespaces(), "100 millis")
  const note = (effect) => Effect.map(Effect.flip(effect), ({ _tag }) => order.push(_tag))
  await run(Effect.all([note(read), note(catalog.createNamespace(["late"]))], { concurrency: 2 }))
  expect(order).toEqual(["TimeoutException", "CatalogUnavailable"])
})

it("sslmode means what it does to libpq", async () => {
  const usesTls = (query: string) =>
    execute("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", `${postgres.url}?${query}`)
  expect(await usesTls("sslmode=require")).toEqual([{ ssl: true }])
  expect(await usesTls(`sslmode=verify-ca&sslrootcert=${postgres.certificate}`)).toEqual([{ ssl: true }])
  await expect(usesTls("sslmode=verify-full")).rejects.toThrow("sslrootcert=FILE")
})

it("a role that may not create tables is told what to do, and then works", async () => {
  await execute("CREATE DATABASE narrow")
  await execute("CREATE ROLE app LOGIN")
  const asOwner = postgres.url.replace(/postgres$/, "narrow")
  const asApp = asOwner.replace("iceberg@", "app@")
  await expect(addNamespace(asApp, "a")).rejects.toThrow(/permission denied.*make it with a role that may/)

  await addNamespace(asOwner, "a")
  await execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app", asOwner)
  await addNamespace(asApp, "b")
  expect(await execute("SELECT DISTINCT namespace FROM iceberg_namespace_properties", asApp)).toHaveLength(2)
})
