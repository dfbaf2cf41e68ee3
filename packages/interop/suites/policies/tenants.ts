/** Our server on an object store, with one table that the tenants `a` and `b` share. */
import { Session, SessionContext } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { Principals, Rights, Roles, Server } from "@effect-iceberg/server"
import { Context, Effect, Layer, Logger, LogLevel, Redacted } from "effect"
import * as Process from "../../src/Process.js"
import { run } from "../storage/lake.js"

const fill = `
  CREATE SCHEMA app;
  CREATE TABLE app.events (id INT, tenant VARCHAR, email VARCHAR) PARTITIONED BY (tenant, truncate(3, email))
    TBLPROPERTIES ('write.delete.mode' = 'merge-on-read');
  INSERT INTO app.events VALUES (1, 'a', 'ann@a.io'), (2, 'b', 'bob@b.io'), (3, 'a', 'ann@c.io'), (4, 'a', 'zoe7@a.io');
  DELETE FROM app.events WHERE id = 3`

const role = {
  grants: [
    { scopes: ["catalog:read", "namespace:read"] },
    {
      namespace: ["app"],
      table: "events",
      scopes: ["table:read", "table:data"],
      where: "tenant = :tenant",
      masks: { email: "mask-alphanum" }
    }
  ]
}

/** What every client must give the tenant `a`. */
export const rowsOfA = [
  { id: 1, tenant: "a", email: "xxx@x.xx" },
  { id: 4, tenant: "a", email: "xxxn@x.xx" }
]

export const startTenants = ({ database, location, properties }) =>
  Effect.gen(function* () {
    const warehouse = yield* Process.tempFolder
    const server = yield* Server.layer({ warehouse, database, location, properties }).pipe(
      Layer.provide(DuckDbEngine.layerCopier()),
      Layer.build,
      Logger.withMinimumLogLevel(LogLevel.Warning)
    )
    const uri = Context.get(server, Server.Server).url
    const add = (id, rights) =>
      Effect.map(Context.get(server, Principals.Principals).addClient(id, rights), Redacted.value)
    const owner = yield* add("owner", { scopes: Rights.allScopes })

    /** Runs SQL through a client of ours that holds no storage key. */
    const sql = (credential, text, clientProperties = {}) =>
      run(text).pipe(
        Session.withSession(SessionContext.make({ credentials: { credential } })),
        Effect.provide(
          Layer.provide(
            DuckDbEngine.layer({ isolation: "instance" }),
            RestCatalog.layer({ uri, credential, properties: clientProperties })
          )
        )
      )

    yield* sql(owner, fill)
    yield* Context.get(server, Roles.Roles).set("tenant", role)
    const member = (tenant) => add(tenant, { scopes: [], roles: ["tenant"], attributes: { tenant } })
    return { uri, sql, owner, a: yield* member("a"), b: yield* member("b") }
  })
