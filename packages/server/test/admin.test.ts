import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { Database } from "@effect-iceberg/sql-catalog"
import { SqlClient } from "@effect/sql"
import { Effect, Redacted } from "effect"
import * as Jose from "jose"
import { createPrivateKey } from "node:crypto"
import { cpSync, mkdtempSync, renameSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { Admin, Backup, Rights } from "../src/index.js"
import { schema, setProperties, start } from "./harness.js"

let server
let root

beforeAll(async () => {
  server = await start({ metricsPort: 0 })
  root = await server.client({ scopes: [], admin: true })
})
afterAll(() => server.remove())

const remote = (use, { form, id } = root) => {
  const layer = Admin.layerRemote({ uri: server.url, credential: `${id}:${form.client_secret}` })
  return Effect.runPromise(Effect.provide(Effect.flatMap(Admin.Admin, use), layer))
}

const signIn = (form, scope = "catalog") => server.grant({ grant_type: "client_credentials", ...form, scope })
const statusOf = async (token, on = server) => (await on.as(token)("GET /v1/config")).status
const exchange = (token, form, bearer?) =>
  server.grant(
    { grant_type: Protocol.tokenExchange, subject_token: token, subject_token_type: Protocol.tokenTypes.jwt, ...form },
    bearer && { authorization: `Bearer ${bearer}` }
  )
const formOf = (credential) => {
  const [client_id, client_secret] = Redacted.value(credential).split(":")
  return { client_id, client_secret }
}

describe("the admin routes", () => {
  it("manage roles, clients and users", () =>
    remote((admin) =>
      Effect.gen(function* () {
        const role = { grants: [{ scopes: ["catalog:read"] }] }
        const user = { issuer: "https://login.test/a?b", subject: ".." }
        yield* admin.setRole("reader", role)
        const form = formOf(yield* admin.addClient("a@b", { scopes: ["table:read"], engine: true }))
        yield* admin.setClient("a@b", { roles: ["reader"], attributes: { n: [1, "b"] } })
        yield* admin.addUser(user, { scopes: ["table:read"] })
        yield* admin.setUser(user, { roles: ["reader"] })

        expect((yield* Effect.promise(() => signIn(form))).body.scope).toBe("catalog:read")
        expect(yield* admin.listRoles).toEqual([{ name: "reader", ...role }])
        expect(yield* admin.listUsers).toEqual([{ ...user, scopes: [], roles: ["reader"] }])
        const client = { id: "a@b", scopes: [], roles: ["reader"], attributes: { n: [1, "b"] }, impersonator: false }
        expect(yield* admin.listClients).toContainEqual(client)
        expect(server.logs.join()).toMatch(/setClient.*target=a@b/)
        expect(server.logs.join()).not.toContain(form.client_secret)

        yield* Effect.all([admin.removeClient("a@b"), admin.removeUser(user), admin.removeRole("reader")])
        for (const [attempt, cause] of [
          [admin.setClient("a@b", {}), "client:a@b does not exist"],
          [admin.rotateSecret("a@b"), "client:a@b does not exist"],
          [admin.removeUser(user), "does not exist"],
          [admin.removeRole("reader"), "The role reader does not exist"],
          [admin.addClient("c", { roles: ["reader"] }), "The role reader does not exist"],
          [admin.addClient("c", { limit: [] }), "limit: is not allowed"],
          [admin.addUser(user, { admin: true }), "admin: is not allowed"],
          [admin.setRole("r", { grants: [{ ...role.grants[0], wher: "a" }] }), "grants[0].wher: is not allowed"]
        ]) {
          expect(yield* Effect.flip(attempt)).toMatchObject({ _tag: "Invalid", reason: expect.stringContaining(cause) })
        }
      })
    ))

  it("take a removed role from its holders, who do not get a new one of that name", () =>
    remote((admin) =>
      Effect.gen(function* () {
        const role = { grants: [{ scopes: ["catalog:read"] }] }
        yield* Effect.all([admin.setRole("gone", role), admin.setRole("kept", { grants: [] })])
        const { id, token } = yield* Effect.promise(() => server.client({ scopes: [], roles: ["gone", "kept"] }))
        yield* Effect.all([admin.removeRole("gone"), admin.setRole("gone", role)])

        expect(yield* Effect.promise(() => statusOf(token))).toBe(403)
        expect((yield* admin.listClients).find((client) => client.id === id).roles).toEqual(["kept"])
      })
    ))

  it("refuse a key that is given twice, whose first value would be lost", async () => {
    const put = (body) => server.as(root.token)("PUT /admin/v1/roles/twice", body)
    const grant = '"scopes": ["table:read"], "namespace": ["}\\": {"]'
    expect((await put(`{ "grants": [{ ${grant} }, { ${grant} }] }`)).status).toBe(204)
    const reply = await put(`{ "grants": [{ ${grant}, "n\\u0061mespace" : [] }] }`)
    expect([reply.status, reply.body?.error.message]).toEqual([400, expect.stringContaining('"namespace" twice')])
  })

  it("open only to an admin client's own, whole token", async () => {
    const [full, other] = [await server.client(), await server.client({ admin: true })]
    const ask = async (token) => (await server.as(token)("POST /admin/v1/clients", { id: "x", admin: true })).status
    const tokens = [
      full.token,
      (await signIn(other.form, "table:read")).body.access_token,
      (await exchange(full.token, other.form)).body.access_token,
      (await exchange(other.token, full.form)).body.access_token
    ]
    expect(await Promise.all([undefined, ...tokens].map(ask))).toEqual([401, 403, 403, 403, 403])
    expect((await remote((admin) => Effect.flip(admin.rotateKeys), full))._tag).toBe("Forbidden")

    expect(await ask(other.token)).toBe(200)
    await remote((admin) => admin.setClient(other.id, { scopes: Rights.allScopes }))
    expect(await ask(other.token)).toBe(403)
  })
})

describe("rotating a secret", () => {
  it("ends the old one at once, and its tokens cannot be renewed without the new", async () => {
    const client = await server.client()
    const { refresh_token } = (await signIn(client.form, "offline_access")).body
    const refresh = (form) => server.grant({ grant_type: "refresh_token", refresh_token, ...form })
    const form = formOf(await remote((admin) => admin.rotateSecret(client.id)))

    expect([(await signIn(client.form)).status, await statusOf(client.token)]).toEqual([401, 200])
    expect([(await exchange(client.token, {}, client.token)).status, (await refresh({})).status]).toEqual([400, 400])
    const renewed = (await exchange(client.token, form)).body.access_token
    expect([(await exchange(renewed, {}, renewed)).status, (await refresh(form)).status]).toEqual([200, 200])
  })

  it("keeps the old one for the grace", async () => {
    const client = await server.client()
    const form = formOf(await remote((admin) => admin.rotateSecret(client.id, { grace: "10 minutes" })))
    const outcomes = async () =>
      [await signIn(client.form), await exchange(client.token, {}, client.token), await signIn(form)].map(
        (one) => one.status
      )

    expect(await outcomes()).toEqual([200, 200, 200])
    server.advance(601)
    expect(await outcomes()).toEqual([401, 400, 200])
  })
})

it("signs with a rotated key in every process, and takes the old key only for tokens that it can have signed", async () => {
  const first = await start({ tokenLifetime: "2 hours" })
  const second = await start({ warehouse: first.warehouse })
  onTestFinished(() => second.stop().then(first.remove))
  const kids = async () => (await second.as()("GET /.well-known/jwks.json")).body.keys.map(({ kid }) => kid)
  const before = await first.client()
  const header = Jose.decodeProtectedHeader(before.token)
  const [{ private_key }] = await first.run(
    Effect.flatMap(SqlClient.SqlClient, (sql) => sql`SELECT private_key FROM effect_iceberg_signing_keys`)
  )

  const kid = await first.run(Effect.flatMap(Admin.make, (admin) => admin.rotateKeys))
  const after = await second.client({}, "after")
  expect([Jose.decodeProtectedHeader(after.token).kid, await kids()]).toEqual([kid, [kid, header.kid]])
  second.advance(7000)
  expect([await statusOf(before.token, second), await statusOf(after.token, first)]).toEqual([200, 200])

  const overlong = await new Jose.SignJWT({ ...Jose.decodeJwt(before.token), exp: 4e9 })
    .setProtectedHeader(header)
    .sign(createPrivateKey(private_key))
  expect(await statusOf(overlong, second)).toBe(401)
  second.advance(300)
  expect(await kids()).toEqual([kid])
})

it("counts and times requests on a port of its own, with no name of a caller's", async () => {
  const { api } = await server.client()
  const scrape = async () => (await fetch(server.metricsUrl)).text()
  const valueOf = (text, name) =>
    Number(
      text
        .split("\n")
        .find((line) => line.startsWith(`${name} `))
        ?.split(" ")[1] ?? 0
    )
  const missing = 'iceberg_server_requests_total{operation="loadTable",status="404"}'
  const timed = 'iceberg_server_request_duration_seconds_bucket{operation="loadTable",le="+Inf"}'

  const before = await scrape()
  for (const name of ["secret1", "secret2"]) await api(`GET namespaces/secret/tables/${name}`)
  const after = await scrape()
  expect([missing, timed].map((name) => valueOf(after, name) - valueOf(before, name))).toEqual([2, 2])
  expect(after).not.toContain("secret")
  for (const line of after.trimEnd().split("\n")) {
    expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+)$/)
  }
  expect((await api("GET /metrics")).status).toBe(404)
})

it("restores a backup that was taken while the server ran", async () => {
  const [live, vault] = [await start(), mkdtempSync(join(tmpdir(), "effect-iceberg-"))]
  const { warehouse } = live
  const { api, token } = await live.client()
  const table = "namespaces/a/tables/t"
  await api("POST namespaces", { namespace: ["a"] })
  await api("POST namespaces/a/tables", { name: "t", schema })
  await live.run(live.roles.set("r", { grants: [{ namespace: ["a"], table: "t", scopes: ["table:read"] }] }))
  const reader = await live.client({ scopes: [], roles: ["r"] })

  const file = join(vault, "it's.db")
  const backUp = Effect.provide(Backup.write(file), Database.layer({ warehouse }))
  await Effect.runPromise(backUp)
  await api(`POST ${table}`, setProperties({ late: "" }))
  cpSync(join(warehouse, "a"), join(vault, "a"), { recursive: true })
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect((await Effect.runPromise(Effect.flip(backUp))).message).toContain("already exists")

  await live.remove()
  renameSync(file, join(vault, "catalog.db"))
  cpSync(vault, warehouse, { recursive: true })
  rmSync(vault, { recursive: true })
  const restored = await start({ warehouse })
  onTestFinished(restored.remove)

  expect((await restored.as(reader.token)(`GET ${table}`)).body.metadata.properties).not.toHaveProperty("late")
  expect((await restored.as(token)(`POST ${table}`, setProperties({ a: "b" }))).status).toBe(200)
  expect((await restored.as(token)(`DELETE ${table}?purgeRequested=true`)).status).toBe(204)
})
