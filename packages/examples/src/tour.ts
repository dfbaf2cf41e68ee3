/** What `npm start` runs: a catalog server, one shared client, and two tenants on one table at once. */
import { Catalogs, type Middleware, Query, Session, SessionCatalog, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { Identifier } from "@effect-iceberg/format"
import { RestCatalog } from "@effect-iceberg/rest"
import { Principals, Rights, Roles, Server } from "@effect-iceberg/server"
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Exit, Layer } from "effect"
import { DemoServer } from "./demoServer.js"

const calls: Array<{ identity: string | undefined; call: string; subject: string; outcome: string }> = []

const audit: Middleware.Middleware<Middleware.CatalogCall, Session.Session> = (call, proceed) =>
  Effect.onExit(proceed, (exit) =>
    Effect.map(Session.current, ({ identity }) => {
      const subject = call.namespace?.join(".") ?? call.identifiers.map(Identifier.format).join(", ")
      calls.push({ identity, call: call.operation, subject, outcome: Exit.isSuccess(exit) ? "ok" : "failed" })
    })
  )

/** Built once. Its own credential may read the catalog's configuration and nothing else. */
const Lake = Effect.gen(function* () {
  const { url } = yield* Server.Server
  const principals = yield* Principals.Principals
  const credential = yield* principals.addClient("tour", { scopes: ["catalog:read"] })
  const audited = Effect.map(SessionCatalog.SessionCatalog, (catalog) => SessionCatalog.withMiddleware(catalog, audit))
  return DuckDbEngine.layer().pipe(
    Layer.provide(Catalogs.layerSingle(audited)),
    Layer.provide(RestCatalog.layer({ uri: url, credential }))
  )
}).pipe(Layer.unwrapEffect)

const signUp = (identity: string, settings: Principals.ClientSettings) =>
  Principals.Principals.pipe(
    Effect.flatMap((principals) => principals.addClient(identity, settings)),
    Effect.map((credential) => SessionContext.make({ identity, credentials: { credential } }))
  )

const createTables = Query.execute(sql`
  CREATE SCHEMA sales;
  CREATE SCHEMA hr;
  CREATE TABLE sales.orders (tenant VARCHAR NOT NULL, card VARCHAR, total DECIMAL(12, 2)) PARTITIONED BY (tenant);
  CREATE TABLE hr.salaries AS SELECT 'alice' AS name, 5000.00 AS amount`)

const tenantRole: Roles.Role = {
  grants: [
    {
      namespace: ["sales"],
      table: "orders",
      scopes: ["table:read", "table:write", "table:data"],
      where: "tenant = :tenant",
      masks: { card: "show-last-4" }
    }
  ]
}

const order = (tenant: string, card: string, total: string) =>
  Query.execute(sql`INSERT INTO sales.orders VALUES (${tenant}, ${card}, ${total})`)

const show = <R>(query: Effect.Effect<Query.Outcome, Error, R>) =>
  Effect.gen(function* () {
    const { identity } = yield* Session.current
    const text = yield* Effect.match(query, {
      onSuccess: ({ rows, write }) => (write ? `inserted ${write.rowsInserted}` : JSON.stringify(rows)),
      onFailure: (error) => error.message
    })
    yield* Console.log(`  ${identity}: ${text}`)
  })

const tour = Effect.gen(function* () {
  const operator = yield* signUp("operator", { scopes: Rights.allScopes })
  yield* Session.withSession(createTables, operator)
  yield* (yield* Roles.Roles).set("tenant", tenantRole)

  // These clients are this program, so they are trusted to apply the role. Others get filtered copies of the files.
  const tenant = (name: string) => signUp(name, { roles: ["tenant"], attributes: { tenant: name }, engine: true })
  const [acme, globex] = [yield* tenant("acme"), yield* tenant("globex")]
  const asEach = <R>(query: Effect.Effect<Query.Outcome, Error, R>) =>
    Effect.forEach([operator, acme, globex], (context) => Session.withSession(show(query), context), { concurrency: 3 })

  yield* Console.log("Two tenants add an order to one table, and one tries to add the other's:")
  yield* Session.withSession(show(order("acme", "4111111111111111", "9.99")), acme)
  yield* Session.withSession(show(order("globex", "5500000000000004", "120.50")), globex)
  yield* Session.withSession(show(order("acme", "5500000000000004", "0.01")), globex)

  yield* Console.log("\nEveryone runs the same query at once:")
  yield* asEach(Query.execute(sql`SELECT * FROM sales.orders ORDER BY tenant`))
  yield* Console.log("\nAnd asks for the salaries:")
  yield* asEach(Query.execute(sql`FROM hr.salaries`))
  yield* Console.log("\nWho made each catalog call:")
  yield* Console.table(calls)
})

tour.pipe(Effect.provide(Layer.provideMerge(Lake, DemoServer)), NodeRuntime.runMain)
