import { Session, SessionContext } from "@effect-iceberg/core"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { SqlClient } from "@effect/sql"
import { Effect, Layer } from "effect"
import * as Jose from "jose"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { Authorizer, Principals, Rights } from "../src/index.js"
import { schema, start } from "./harness.js"
import { startProvider } from "./provider.js"

let server
let provider

beforeAll(async () => {
  provider = await startProvider()
  server = await start({
    issuers: [provider.url, `${provider.url}/other`].map((issuer) => ({ issuer, audience: "lake" }))
  })
})
afterAll(async () => {
  provider.stop()
  await server.remove()
})

const signIn = (client, scope) =>
  server.grant({ grant_type: "client_credentials", ...client.form, ...(scope && { scope }) })
const refresh = (token, more) => server.grant({ grant_type: "refresh_token", refresh_token: token, ...more })
const exchange = (token, bearer, more) =>
  server.grant(
    { grant_type: Protocol.tokenExchange, subject_token: token, subject_token_type: Protocol.tokenTypes.jwt, ...more },
    bearer && { authorization: `Bearer ${bearer}` }
  )
const outcome = ({ status, body }) => [status, body.error ?? body.scope]
const statusOf = async (token, route = "GET /v1/config") => (await server.as(token)(route)).status
const addUser = (issuer, subject, rights) => server.run(server.principals.addUser({ issuer, subject }, rights))
const readers = { scopes: ["catalog:read", "table:read"] }

describe("client credentials", () => {
  it("gives an RS256 token that the published keys verify", async () => {
    const { body, headers } = await signIn(await server.client(readers, "etl"))
    expect(body).toMatchObject({ token_type: "Bearer", expires_in: 3600, scope: "catalog:read table:read" })
    expect(body.refresh_token).toBeUndefined()
    expect(headers.get("cache-control")).toBe("no-store")

    const keys = (await server.as()("GET /.well-known/jwks.json")).body
    expect(keys.keys[0].d).toBeUndefined()
    const { payload, protectedHeader } = await Jose.jwtVerify(body.access_token, Jose.createLocalJWKSet(keys))
    expect([protectedHeader.alg, payload.sub]).toEqual(["RS256", "client:etl"])
    expect([protectedHeader.typ, payload.client_id]).toEqual(["at+jwt", "etl"])
  })

  it("takes the secret as HTTP Basic", async () => {
    const { form } = await server.client(readers, "a@b")
    const authorization = `Basic ${btoa(`a%40b:${form.client_secret}`)}`
    expect((await server.grant({ grant_type: "client_credentials" }, { authorization })).status).toBe(200)
  })

  it("grants the scopes that are asked for, and no others", async () => {
    const client = await server.client(readers)
    expect(outcome(await signIn(client, "catalog"))).toEqual([200, "catalog:read table:read"])
    expect(outcome(await signIn(client, "sign"))).toEqual([200, "table:read"])
    expect(outcome(await signIn(client, "table:write"))).toEqual([400, "invalid_scope"])
    expect(outcome(await signIn(client, "everything"))).toEqual([400, "invalid_scope"])
    const narrow = await signIn(client, "table:read")
    expect(outcome(narrow)).toEqual([200, "table:read"])
    expect(await statusOf(narrow.body.access_token)).toBe(403)
  })

  it("refuses in the terms of RFC 6749", async () => {
    const { form } = await server.client()
    const grant_type = "client_credentials"
    expect(outcome(await server.grant({ grant_type, ...form, client_secret: "x" }))).toEqual([401, "invalid_client"])
    expect(outcome(await server.grant({ grant_type, ...form, client_id: "no\0" }))).toEqual([401, "invalid_client"])
    expect(outcome(await server.grant({ grant_type, client_id: form.client_id }))).toEqual([401, "invalid_client"])
    expect(outcome(await server.grant({ grant_type: "password", ...form }))).toEqual([400, "unsupported_grant_type"])
    expect(outcome(await server.grant(form))).toEqual([400, "invalid_request"])
    expect(outcome(await server.grant({ grant_type, padding: "x".repeat(70_000) }))).toEqual([413, "invalid_request"])
  })

  it("slows a flood of wrong secrets, and still admits the right one", async () => {
    const client = await server.client()
    const wrong = () => server.grant({ grant_type: "client_credentials", client_id: client.id, client_secret: "x" })
    server.advance(10)
    const linesBefore = server.logs.length
    const replies = await Promise.all(Array.from({ length: 60 }, wrong))

    expect(replies.filter(({ status }) => status === 401)).toHaveLength(20)
    expect(replies.filter(({ status, headers }) => status === 429 && headers.has("retry-after"))).toHaveLength(40)
    expect(server.logs.length - linesBefore).toBe(21)
    expect((await signIn(client)).status).toBe(200)
    server.advance(10)
    expect((await wrong()).status).toBe(401)
  })
})

describe("bearers", () => {
  it("refuses one that is altered, unsigned or expired", async () => {
    const { token } = await server.client(readers)
    const [header, , signature] = token.split(".")
    const claims = Jose.decodeJwt(token)
    const wider = Jose.base64url.encode(JSON.stringify({ ...claims, exp: claims.exp + 1 }))

    expect(await statusOf(token)).toBe(200)
    for (const bad of ["junk", `${header}.${wider}.${signature}`, new Jose.UnsecuredJWT(claims).encode()]) {
      expect(await statusOf(bad)).toBe(401)
    }
    server.advance(3601)
    expect(await statusOf(token)).toBe(401)
  })

  it("ends a removed client's tokens at once, even if its id is added again", async () => {
    const client = await server.client()
    const { refresh_token } = (await signIn(client, "offline_access")).body
    expect(await statusOf(client.token)).toBe(200)

    const remove = Effect.flatMap(Principals.Principals, (principals) => principals.removeClient(client.id))
    await Effect.runPromise(Effect.provide(remove, Principals.layerWarehouse(server)))
    expect(await statusOf(client.token)).toBe(401)

    const successor = await server.client({}, client.id)
    expect(await statusOf(client.token)).toBe(401)
    expect(outcome(await refresh(refresh_token))).toEqual([400, "invalid_grant"])
    expect(outcome(await exchange(client.token, successor.token))).toEqual([400, "invalid_request"])
  })

  it("keeps tokens across a restart, and takes none of another server's", async () => {
    const first = await start({ tokenLifetime: "1 minute" })
    const { token } = await first.client({}, "same")
    await first.stop()
    const second = await start({ warehouse: first.warehouse })
    onTestFinished(second.remove)
    await server.client({}, "same")

    expect((await second.as(token)("GET /v1/config")).status).toBe(200)
    expect(await statusOf(token)).toBe(401)
    second.advance(61)
    expect((await second.as(token)("GET /v1/config")).status).toBe(401)
  })
})

describe("refresh tokens", () => {
  it("rotate, and reuse revokes the family with all that came from it", async () => {
    const client = await server.client(readers)
    const first = (await signIn(client, "catalog offline_access")).body
    const unrelated = (await signIn(client, "offline_access")).body
    const second = (await refresh(first.refresh_token, client.form)).body
    const exchanged = (await exchange(second.access_token, second.access_token)).body
    expect(second.refresh_token).not.toBe(first.refresh_token)
    expect(await statusOf(exchanged.access_token)).toBe(200)

    expect(outcome(await refresh(first.refresh_token))).toEqual([400, "invalid_grant"])
    expect(outcome(await refresh(second.refresh_token))).toEqual([400, "invalid_grant"])
    expect([await statusOf(second.access_token), await statusOf(exchanged.access_token)]).toEqual([401, 401])
    expect((await refresh(unrelated.refresh_token)).status).toBe(200)
  })

  it("never widen, and are not spent by a refusal", async () => {
    const [client, other] = [await server.client(), await server.client()]
    const { refresh_token } = (await signIn(client, "catalog:read table:read offline_access")).body
    expect(outcome(await refresh(refresh_token, { scope: "table:write" }))).toEqual([400, "invalid_scope"])
    expect(outcome(await refresh(refresh_token, other.form))).toEqual([400, "invalid_grant"])

    const narrow = await refresh(refresh_token, { scope: "table:read" })
    expect(outcome(narrow)).toEqual([200, "table:read offline_access"])
    const whole = await refresh(narrow.body.refresh_token, { scope: "catalog" })
    expect(outcome(whole)).toEqual([200, "catalog:read table:read offline_access"])
  })

  it("serve one of several requests that race, and end when idle for 30 days", async () => {
    const client = await server.client()
    const raced = (await signIn(client, "offline_access")).body.refresh_token
    const replies = await Promise.all([1, 2, 3, 4].map(() => refresh(raced)))
    expect(replies.filter(({ status }) => status === 200)).toHaveLength(1)

    const idle = (await signIn(client, "offline_access")).body.refresh_token
    server.advance(30 * 24 * 3600)
    expect(outcome(await refresh(idle))).toEqual([400, "invalid_grant"])
  })
})

describe("exchange", () => {
  it("renews a live token that is its own bearer, as Java does", async () => {
    let token = (await signIn(await server.client(), "catalog:read")).body.access_token
    for (let round = 0; round < 10; round++) {
      server.advance(3000)
      const reply = await exchange(token, token, { scope: "catalog" })
      expect(outcome(reply)).toEqual([200, "catalog:read"])
      token = reply.body.access_token
    }
    expect(outcome(await exchange(token, token, { scope: "table:read" }))).toEqual([400, "invalid_scope"])
    expect(outcome(await exchange(token))).toEqual([401, "invalid_client"])
    const saml = { subject_token_type: Protocol.tokenTypes.saml2 }
    expect(outcome(await exchange(token, token, saml))).toEqual([400, "invalid_request"])
    server.advance(3601)
    expect(outcome(await exchange(token, (await server.client()).token))).toEqual([400, "invalid_request"])
  })

  it("gives what both the subject and the actor have, for as long as both exist", async () => {
    const limits = (...names) => names.map((name) => ({ catalog: "iceberg", namespace: name.split(".") }))
    await addUser(provider.url, "alice", { scopes: ["namespace:read", "table:read"], limits: limits("a", "b") })
    const service = await server.client({ scopes: ["namespace:read", "table:write"], limits: limits("b.x", "c") })
    const actor = { actor_token: service.token, actor_token_type: Protocol.tokenTypes.accessToken }

    const reply = await exchange(await provider.sign({ sub: "alice" }), service.token, actor)
    expect(outcome(reply)).toEqual([200, "namespace:read"])
    const token = (await exchange(reply.body.access_token, reply.body.access_token)).body.access_token
    const statuses = ["a", "b", "b%1Fx", "c"].map((name) => statusOf(token, `GET namespaces/${name}`))
    expect(await Promise.all(statuses)).toEqual([403, 403, 404, 403])
    expect(server.logs.at(-1)).toContain(`actors=client:${service.id}`)

    await server.run(server.principals.removeClient(service.id))
    expect(await statusOf(token, "GET namespaces")).toBe(401)
  })

  it("takes an unsigned JWT only from an impersonator, and only for its own users", async () => {
    const [trino, plain] = [await server.client({ impersonator: true }, "trino"), await server.client({}, "plain")]
    for (const issuer of ["trino", "plain"]) await addUser(issuer, "bob", readers)
    await addUser(provider.url, "root", { scopes: Rights.allScopes })
    const unsigned = (claims) => new Jose.UnsecuredJWT({ iss: "434", ...claims }).encode()

    const bob = await exchange(unsigned({ sub: "bob" }), trino.token)
    expect(outcome(bob)).toEqual([200, "catalog:read table:read"])
    expect(Jose.decodeJwt(bob.body.access_token).sub).toBe("user:trino#bob")

    for (const [token, bearer] of [
      [unsigned({ sub: "bob" }), plain.token],
      [unsigned({ sub: "bob" }), bob.body.access_token],
      [unsigned({ sub: "bob", exp: 1 }), trino.token],
      [unsigned({ sub: "plain" }), trino.token],
      [unsigned({ sub: "root", iss: provider.url }), trino.token]
    ]) {
      expect(outcome(await exchange(token, bearer))).toEqual([400, "invalid_request"])
    }
  })
})

describe("a client with its secret", () => {
  it("exchanges its own expired token, as Java does, for one that is no wider", async () => {
    const [client, other] = [await server.client(), await server.client()]
    const token = (await signIn(client, "catalog:read")).body.access_token
    server.advance(7200)

    const renewed = await exchange(token, undefined, { ...client.form, scope: "catalog" })
    expect(outcome(renewed)).toEqual([200, "catalog:read"])
    expect([await statusOf(token), await statusOf(renewed.body.access_token)]).toEqual([401, 200])
    const wider = { ...client.form, scope: "table:write" }
    expect(outcome(await exchange(token, undefined, wider))).toEqual([400, "invalid_scope"])
    expect(outcome(await exchange(token, undefined, other.form))).toEqual([400, "invalid_request"])
    expect(outcome(await exchange(token, renewed.body.access_token))).toEqual([400, "invalid_request"])
  })

  it("renews the expired token that it got for one of its users, but not a revoked one", async () => {
    const client = await server.client({ impersonator: true })
    await addUser(client.id, "bob", readers)
    const bob = (await exchange(new Jose.UnsecuredJWT({ sub: "bob" }).encode(), client.token)).body.access_token
    const revoked = (await signIn(client, "offline_access")).body
    for (const _ of [1, 2]) await refresh(revoked.refresh_token)
    server.advance(7200)

    const { sub, client_id } = Jose.decodeJwt((await exchange(bob, undefined, client.form)).body.access_token)
    expect([sub, client_id]).toEqual([`user:${client.id}#bob`, client.id])
    expect(outcome(await exchange(revoked.access_token, undefined, client.form))).toEqual([400, "invalid_request"])
  })
})

describe("what an outside JWT yields", () => {
  const lasting = (seconds) => provider.sign({ sub: "erin", exp: Math.ceil(server.now() / 1000) + seconds })
  const offline = { scope: "catalog offline_access" }
  beforeAll(() => addUser(provider.url, "erin", { scopes: Rights.allScopes }))

  it("ends with it, however it is exchanged and renewed", async () => {
    const [client, jwt] = [await server.client(), await lasting(100)]
    const own = (await exchange(jwt, jwt, offline)).body
    const served = (await exchange(jwt, client.token, offline)).body
    const withSecret = (await exchange(jwt, undefined, client.form)).body
    const asActor = (await exchange(client.token, undefined, { actor_token: jwt })).body
    const again = (await exchange(withSecret.access_token, withSecret.access_token)).body
    const refreshed = (await refresh(own.refresh_token)).body
    const all = [own, served, withSecret, asActor, again, refreshed]
    const statuses = () => Promise.all(all.map(({ access_token }) => statusOf(access_token)))
    expect(await statuses()).toEqual(Array(6).fill(200))
    expect(Math.max(...all.map(({ expires_in }) => expires_in))).toBeLessThanOrEqual(101)

    server.advance(102)
    expect(await statuses()).toEqual(Array(6).fill(401))
    expect(outcome(await refresh(refreshed.refresh_token))).toEqual([400, "invalid_grant"])
    expect(outcome(await refresh(served.refresh_token, client.form))).toEqual([400, "invalid_grant"])
    for (const token of [jwt, withSecret.access_token]) {
      expect(outcome(await exchange(token, undefined, { ...client.form, ...offline }))).toEqual([
        400,
        "invalid_request"
      ])
    }
  })

  it("outlasts it when a client with its secret asks for offline_access", async () => {
    const client = await server.client()
    const first = (await exchange(await lasting(100), undefined, { ...client.form, ...offline })).body
    server.advance(7200)
    const { access_token } = (await refresh(first.refresh_token, client.form)).body
    expect([await statusOf(access_token), Jose.decodeJwt(access_token).sub]).toEqual([200, `user:${provider.url}#erin`])
  })

  it("stays ended once a member's entry has come and gone", async () => {
    const members = [{ issuer: provider.url, claim: "sub", value: "max" }]
    await server.run(server.roles.set("members", { members, grants: [{ scopes: ["catalog:read"] }] }))
    const client = await server.client()
    const { body } = await exchange(await provider.sign({ sub: "max" }), undefined, { ...client.form, ...offline })
    expect(await statusOf(body.access_token)).toBe(200)

    await addUser(provider.url, "max", { scopes: [] })
    await server.run(server.principals.removeUser({ issuer: provider.url, subject: "max" }))
    expect([await statusOf(body.access_token), (await refresh(body.refresh_token, client.form)).status]).toEqual([
      401, 400
    ])
  })

  it.each([
    [{ scope: "openid table:read" }, "table:read"],
    [{ scp: ["table:read", "catalog:read"] }, "catalog:read table:read"],
    [{ scope: "openid catalog" }, Rights.allScopes.join(" ")]
  ])("has no scope beyond those that it names: %j", async (claims, scopes) => {
    const [client, jwt] = [await server.client(), await provider.sign({ sub: "erin", ...claims })]
    expect(outcome(await exchange(jwt, client.token))).toEqual([200, scopes])
    const purge = await statusOf(jwt, "DELETE namespaces/a/tables/t?purgeRequested=true")
    expect(purge).toBe(scopes.includes("table:write") ? 404 : 403)
  })
})

describe("outside issuers", () => {
  it("serve as bearers for known users, checked for key, audience and expiry", async () => {
    await addUser(provider.url, "carol", readers)
    const { id } = await server.client()
    const stranger = (await Jose.generateKeyPair("ES256")).privateKey
    const token = await provider.sign({ sub: "carol" })

    expect(await statusOf(token)).toBe(200)
    expect(await statusOf(await provider.sign({ sub: id }))).toBe(403)
    expect(await statusOf(await provider.sign({ sub: "carol" }, stranger))).toBe(401)
    for (const claims of [{ aud: "other" }, { exp: 1 }, { exp: undefined }, { iss: `${provider.url}/untrusted` }]) {
      expect(await statusOf(await provider.sign({ sub: "carol", ...claims }))).toBe(401)
    }
    await server.run(server.principals.removeUser({ issuer: provider.url, subject: "carol" }))
    expect(await statusOf(token)).toBe(403)
  })

  it("are an outage when down, not a bad token, and are asked again", async () => {
    const iss = `${provider.url}/other`
    await addUser(iss, "dan", readers)
    const token = await provider.sign({ iss, sub: "dan" })
    provider.state.isDown = true
    expect(await statusOf(token)).toBe(503)
    provider.state.isDown = false
    expect(await statusOf(token)).toBe(200)
  })
})

it("lists principals, and refuses names that are taken, missing or malformed", async () => {
  const program = Effect.gen(function* () {
    const principals = yield* Principals.Principals
    const limits = [{ catalog: "c", namespace: ["n"] }]
    yield* principals.addClient("a", { ...readers, limits, impersonator: true })
    yield* principals.addUser({ issuer: "a", subject: "x#y" }, readers)
    expect(yield* principals.listClients).toEqual([{ id: "a", ...readers, limits, impersonator: true }])
    expect(yield* principals.listUsers).toEqual([{ issuer: "a", subject: "x#y", ...readers }])

    for (const [attempt, message] of [
      [principals.addClient("a", readers), "client:a already exists"],
      [principals.addClient("a:b", readers), "A client's id"],
      [principals.addClient("b", { scopes: ["table:reed"] }), "Unknown scope table:reed"],
      [principals.removeUser({ issuer: "a#x", subject: "y" }), "does not exist"]
    ]) {
      expect((yield* Effect.flip(attempt)).message).toContain(message)
    }
  })
  await Effect.runPromise(Effect.provide(program, Principals.layerWarehouse({ warehouse: ".", database: ":memory:" })))
})

it("follows an application's own Authorizer", async () => {
  const replace = Layer.effect(
    Authorizer.Authorizer,
    Effect.map(Authorizer.make, (standard) => ({
      standingOf: (principal) => (principal.kind === "user" ? Effect.succeed(readers) : standard.standingOf(principal)),
      permits: (caller, _, { name }) => Effect.succeed(caller.principal.kind === "client" || name !== "salaries")
    }))
  )
  const custom = await start({ replace, issuers: [{ issuer: provider.url, audience: "lake" }] })
  onTestFinished(custom.remove)
  const { api } = await custom.client()
  await api("POST namespaces", { namespace: ["hr"] })
  for (const name of ["salaries", "teams"]) await api("POST namespaces/hr/tables", { name, schema })

  const anyone = custom.as(await provider.sign({ sub: "anyone" }))
  expect((await anyone("GET namespaces/hr/tables")).body.identifiers).toEqual([{ namespace: ["hr"], name: "teams" }])
  expect((await anyone("GET namespaces/hr/tables/salaries")).status).toBe(403)
})

it("lets no request see a session that was installed around the server", async () => {
  const seen = []
  const replace = Layer.effect(
    Authorizer.Authorizer,
    Effect.map(Authorizer.make, (standard) => ({
      ...standard,
      standingOf: (principal) =>
        Effect.zipRight(
          Effect.map(Session.observed, (context) => seen.push(context?.identity)),
          standard.standingOf(principal)
        )
    }))
  )
  const inner = await start({ replace, around: Session.withSession(SessionContext.make({ identity: "starter" })) })
  onTestFinished(inner.remove)

  expect((await (await inner.client()).api("GET namespaces")).status).toBe(200)
  expect((await inner.as()("GET namespaces")).status).toBe(401)
  expect(seen).toEqual([undefined, undefined])
  expect(inner.logs.filter((line) => line.includes("starter"))).toEqual([])
})

it("keeps secrets out of replies to failures, logs, spans and the database", async () => {
  const marker = "MARKER-SECRET"
  const client = await server.client()
  const { access_token, refresh_token } = (await signIn(client, "offline_access")).body
  const replies = [
    await server.grant({ grant_type: "client_credentials", client_id: marker, client_secret: marker }),
    await server.grant({ grant_type: "client_credentials" }, { authorization: `Basic ${marker}` }),
    await refresh(marker),
    await exchange(marker, client.token),
    await exchange(`${marker}.`, marker, { actor_token: marker }),
    await server.as(marker)("GET /v1/config"),
    await server.as(access_token)("POST namespaces", `{"namespace": "${marker}"}`),
    await server.as(access_token)("POST namespaces", `{"${marker}`)
  ]
  const tables = Effect.flatMap(SqlClient.SqlClient, (sql) =>
    Effect.all([sql`SELECT * FROM effect_iceberg_principals`, sql`SELECT * FROM effect_iceberg_refresh_families`])
  )
  const seen = JSON.stringify([
    replies.map(({ text }) => text),
    server.logs,
    server.spans.map((span) => [span.name, ...span.attributes.values()].map(String)),
    await server.run(tables)
  ])

  expect(replies.every(({ status }) => status >= 400)).toBe(true)
  expect(seen).toContain(`client:${client.id}`)
  for (const secret of [marker, client.form.client_secret, access_token, ...refresh_token.split(".")]) {
    expect(seen).not.toContain(secret)
  }
})
