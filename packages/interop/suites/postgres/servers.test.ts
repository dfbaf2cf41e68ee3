/** Two server processes on one PostgreSQL behave as one. */
import { Principals, Rights, Roles, Server } from "@effect-iceberg/server"
import { Effect, Exit, Layer, Redacted, Scope } from "effect"
import { randomUUID } from "node:crypto"
import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, expect, it } from "vitest"
import { apiOf, firstSnapshot, schema, send, setProperties } from "../../../server/test/harness.js"
import * as Postgres from "../../src/Postgres.js"
import * as Process from "../../src/Process.js"

const scope = Effect.runSync(Scope.make())
const run = (effect) => Effect.runPromise(Scope.extend(effect, scope))
const script = fileURLToPath(new URL("serve.ts", import.meta.url))

let store
let servers
let principals
let apis

const serve = Effect.gen(function* () {
  const args = ["--import", "tsx", "-C", "@effect-iceberg/source", script, store.warehouse, store.database]
  const running = yield* Process.start(process.execPath, args)
  return {
    ...running,
    url: yield* Process.waitUntil(running, () => /listening on (\S+)\n/.exec(running.stdout())?.[1])
  }
})

const grant = ({ url }, form) => send(`${url}/v1/oauth/tokens`, { method: "POST", body: new URLSearchParams(form) })

const signIn = async (id, scope = "catalog") => {
  const credential = Redacted.value(await run(principals.addClient(id, { scopes: Rights.allScopes })))
  const form = { grant_type: "client_credentials", client_id: id, client_secret: credential.split(":")[1], scope }
  return (await grant(servers[0], form)).body
}

/** Sends requests to both servers in turn, all at once. */
const race = async (count, request) => {
  const replies = await Promise.all(Array.from({ length: count }, (_, index) => request(apis[index % 2], index)))
  return replies.map(({ status }) => status).sort((a, b) => a - b)
}

const makeTable = async (name) => {
  expect((await apis[0]("POST namespaces/db/tables", { name, schema })).status).toBe(200)
  return `namespaces/db/tables/${name}`
}

beforeAll(async () => {
  store = await run(Effect.all({ warehouse: Process.tempFolder, database: Postgres.start }))
  // They start together on an empty database, so they race to migrate it and to make the signing key.
  servers = await run(Effect.all([serve, serve], { concurrency: 2 }))
  principals = await run(
    Effect.provide(Principals.Principals, await run(Layer.build(Principals.layerWarehouse(store))))
  )
  const { access_token } = await signIn("admin")
  apis = servers.map(({ url }) => apiOf(url, access_token))
  await apis[1]("POST namespaces", { namespace: ["db"] })
})
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

it("share a key, and refuse a removed client together", async () => {
  const keySets = await Promise.all(apis.map((api) => api("GET /.well-known/jwks.json")))
  expect(keySets[0].body).toEqual(keySets[1].body)

  const { access_token } = await signIn("leaver")
  const ask = (_, index) => apiOf(servers[index].url, access_token)("GET namespaces/db")
  expect(await race(2, ask)).toEqual([200, 200])
  await run(principals.removeClient("leaver"))
  expect(await race(2, ask)).toEqual([401, 401])
})

it("take a removed role from its holders, and end a removed user", async () => {
  const roles = await run(Effect.provide(Roles.Roles, await run(Layer.build(Server.layerServices(store)))))
  const role = { grants: [{ namespace: ["db"], scopes: ["namespace:read"] }] }
  await run(roles.set("readers", role))
  const credential = Redacted.value(await run(principals.addClient("holder", { roles: ["readers"] })))
  const form = { grant_type: "client_credentials", client_id: "holder", client_secret: credential.split(":")[1] }
  const { access_token } = (await grant(servers[0], form)).body
  const ask = (_, index) => apiOf(servers[index].url, access_token)("GET namespaces/db")
  expect(await race(2, ask)).toEqual([200, 200])

  await run(Effect.zipRight(roles.remove("readers"), roles.set("readers", role)))
  expect(await race(2, ask)).toEqual([403, 403])

  const user = { issuer: "https://login.example.com", subject: "o'neil" }
  await run(Effect.zipRight(principals.addUser(user, { roles: ["readers"] }), principals.removeUser(user)))
  expect(await run(principals.listUsers)).toEqual([])
})

it("spend a refresh token once", async () => {
  const { refresh_token } = await signIn("refresher", "offline_access")
  const statuses = await race(6, (_, index) =>
    grant(servers[index % 2], { grant_type: "refresh_token", refresh_token })
  )
  expect(statuses).toEqual([200, 400, 400, 400, 400, 400])
})

it("give a name or a location to one table", async () => {
  const location = `${store.warehouse}/db/contested`
  expect(await race(4, (api) => api("POST namespaces/db/tables", { name: "same", schema }))).toEqual([
    200, 409, 409, 409
  ])
  expect(
    await race(4, (api, index) => api("POST namespaces/db/tables", { name: `n${index}`, schema, location }))
  ).toEqual([200, 403, 403, 403])
})

it("apply every commit whose requirements hold, and one of those that conflict", async () => {
  const path = await makeTable("busy")
  expect(await race(60, (api, index) => api(`POST ${path}`, setProperties({ [`p${index}`]: "" })))).toEqual(
    Array(60).fill(200)
  )
  expect(await race(4, (api, index) => api(`POST ${path}`, firstSnapshot(index + 1)))).toEqual([200, 409, 409, 409])

  for (const api of apis) {
    const { metadata } = (await api(`GET ${path}`)).body
    expect(Object.keys(metadata.properties).filter((key) => /^p\d/.test(key))).toHaveLength(60)
    expect(metadata.snapshots).toHaveLength(1)
  }
})

it("apply a request once under its idempotency key, and all report success", async () => {
  for (let round = 0; round < 10; round++) {
    const path = await makeTable(`keyed${round}`)
    for (const commit of [firstSnapshot(1), setProperties({ a: "b" })]) {
      const key = { "idempotency-key": randomUUID() }
      expect(await race(6, (api) => api(`POST ${path}`, commit, key))).toEqual(Array(6).fill(200))
    }
    expect((await apis[1](`GET ${path}`)).body.metadata["metadata-log"]).toHaveLength(2)
  }
})

it("renew a table that the other staged", async () => {
  await apis[0]("POST namespaces/db/tables", { name: "staged", schema, "stage-create": true })
  expect((await apis[1]("GET namespaces/db/tables/staged/credentials")).body["storage-credentials"]).toHaveLength(1)
})

it("settle the commits of one that is killed", async () => {
  const paths = await Promise.all(Array.from({ length: 40 }, (_, index) => makeTable(`killed${index}`)))
  const requests = paths.map((path) => [`POST ${path}`, firstSnapshot(1), { "idempotency-key": randomUUID() }])

  const firstTries = requests.map((request) => apis[0](...request))
  await Promise.race(firstTries)
  servers[0].child.kill("SIGKILL")
  await Promise.allSettled(firstTries)

  for (const request of requests) {
    const { status, body } = await apis[1](...request)
    expect([status, body.metadata["metadata-log"].length]).toEqual([200, 1])
  }
})
