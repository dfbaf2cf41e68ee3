/** What an operator would set up beforehand: a catalog server, one table, one role, and a client for each tenant. */
import { Session, SessionContext } from "@effect-iceberg/core"
import { RestCatalog } from "@effect-iceberg/rest"
import { Principals, Rights, Roles, Server } from "@effect-iceberg/server"
import { Context, Effect, Layer, Redacted, Schema } from "effect"
import { DemoServer } from "../demoServer.js"
import { OrdersTable } from "./api.js"

/** A bearer token of each tenant. */
export class Tokens extends Context.Tag("Tokens")<Tokens, { readonly acme: string; readonly globex: string }>() {}

const Token = Schema.Struct({ access_token: Schema.String })

const signIn = (uri: string, credential: Redacted.Redacted) =>
  Effect.promise(async () => {
    const reply = await fetch(`${uri}/v1/oauth/tokens`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(Redacted.value(credential))}` },
      body: new URLSearchParams({ grant_type: "client_credentials" })
    })
    return Schema.decodeUnknownSync(Token)(await reply.json()).access_token
  })

const scopes = ["table:read", "table:write", "table:data"] as const

const setUp = Effect.gen(function* () {
  const { url: uri } = yield* Server.Server
  const principals = yield* Principals.Principals

  // The service is trusted to apply row filters. A token that it exchanges has no more than its user's rights.
  const credential = yield* principals.addClient("orders-service", {
    scopes: ["catalog:read", ...scopes],
    engine: true
  })
  const Catalog = RestCatalog.layer({ uri, credential })

  const operator = yield* principals.addClient("operator", { scopes: Rights.allScopes })
  yield* OrdersTable.create.pipe(
    Session.withSession(SessionContext.make({ credentials: { credential: operator } })),
    Effect.provide(Catalog)
  )

  yield* (yield* Roles.Roles).set("tenant", {
    grants: [{ namespace: ["sales"], table: "orders", scopes, where: "tenant = :tenant" }]
  })
  const addTenant = (tenant: string) =>
    Effect.flatMap(principals.addClient(tenant, { roles: ["tenant"], attributes: { tenant } }), (own) =>
      signIn(uri, own)
    )

  return Layer.merge(
    Catalog,
    Layer.effect(Tokens, Effect.all({ acme: addTenant("acme"), globex: addTenant("globex") }))
  )
})

/** Stands where a deployment has `RestCatalog.layerConfig`. */
export const DemoCatalog = Layer.provide(Layer.unwrapEffect(setUp), DemoServer)
