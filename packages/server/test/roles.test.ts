import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { Effect, Layer } from "effect"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { Authorizer } from "../src/index.js"
import { firstSnapshot, setProperties, start, viewOf } from "./harness.js"
import { startProvider } from "./provider.js"

let server
let provider
let owner
let count = 0

const schemaOf = (...names) => ({
  type: "struct",
  fields: names.map((name, index) => ({ id: index + 1, name, type: "string", required: false }))
})
const schema = schemaOf("tenant", "email", "kind")

const read = ["table:read", "table:data"]
const write = [...read, "table:write"]

beforeAll(async () => {
  provider = await startProvider()
  server = await start({
    issuers: [provider.url, `${provider.url}/other`].map((issuer) => ({ issuer, audience: "lake" }))
  })
  owner = (await server.client()).api
})
afterAll(async () => {
  provider.stop()
  await server.remove()
})

/** A new namespace with the tables `events` and `other`. */
const makeNamespace = async () => {
  const name = `n${++count}`
  await owner("POST namespaces", { namespace: [name] })
  for (const table of ["events", "other"]) await owner(`POST namespaces/${name}/tables`, { name: table, schema })
  const events = `namespaces/${name}/tables/events`
  return { name, namespace: [name], events, on: (terms) => ({ namespace: [name], table: "events", ...terms }) }
}

const setRole = async (grants, members?, name = `role${++count}`) => {
  await server.run(server.roles.set(name, { grants, members }))
  return name
}

const holder = async (grants, settings = {}) =>
  server.client({ scopes: [], roles: [await setRole(grants)], ...settings })

const statuses = (api, ...routes) => Promise.all(routes.map(async (route) => (await api(...[route].flat())).status))

const rename = (api, [from, fromName], [to, toName]) =>
  api("POST tables/rename", {
    source: { namespace: [from], name: fromName },
    destination: { namespace: [to], name: toName }
  })

const exchange = async (token, client) => {
  const form = { grant_type: Protocol.tokenExchange, subject_token: token, subject_token_type: Protocol.tokenTypes.jwt }
  return (await server.grant({ ...form, ...client.form })).body.access_token
}

/** What an engine is told to apply. */
const restrictions = async (api, path) => {
  const { body, status } = await api(`GET ${path}`)
  expect(status).toBe(200)
  const { "required-row-filter": filter, "required-column-projections": masks } = body["read-restrictions"] ?? {}
  const values = [...(JSON.stringify(filter) ?? "").matchAll(/"value":"(\w+)"/g)].map(([, value]) => value)
  return filter === undefined
    ? "none"
    : [filter.type ?? filter, ...values, ...masks.map((mask) => `${mask["field-id"]}:${mask.action}`)].join(" ")
}

describe("a grant on one table", () => {
  it("opens that table or view, and listings show nothing else", async () => {
    const { events, name, namespace, on } = await makeNamespace()
    for (const view of ["shown", "hidden"]) await owner(`POST namespaces/${name}/views`, viewOf(view))
    const scopes = ["catalog:read", "namespace:read", ...write]
    const { api } = await holder([on({ scopes }), { namespace, table: "shown", scopes: ["table:read"] }])
    const base = `namespaces/${name}`

    expect((await api("GET namespaces")).body.namespaces).toEqual([namespace])
    expect((await api(`GET ${base}/tables`)).body.identifiers).toEqual([{ namespace, name: "events" }])
    expect((await api(`GET ${base}/views`)).body.identifiers).toEqual([{ namespace, name: "shown" }])
    expect(
      await statuses(api, "GET /v1/config", `GET ${events}`, `GET ${base}/views/shown`, [
        `POST ${events}`,
        setProperties({})
      ])
    ).toEqual([200, 200, 200, 200])
    expect(
      await statuses(
        api,
        `GET ${base}/tables/other`,
        `HEAD ${base}/tables/missing`,
        `GET ${base}/tables/other/credentials`,
        `GET ${base}/views/hidden`,
        `DELETE ${base}/views/shown`,
        `GET ${base}%1Fbelow/tables/events`,
        [`POST ${base}/tables`, { name: "new", schema }],
        [`POST ${base}/tables`, { name: "", schema }]
      )
    ).toEqual(Array(8).fill(403))
  })

  it("follows it through renames, and not a new table under its old name", async () => {
    const [first, second] = [await makeNamespace(), await makeNamespace()]
    const { api } = await holder([first.on({ scopes: read })])
    const moved = `namespaces/${second.name}/tables/moved`
    await rename(owner, [first.name, "events"], [second.name, "moved"])
    await owner(`POST namespaces/${first.name}/tables`, { name: "events", schema })

    expect(await statuses(api, `GET ${moved}`, `GET ${first.events}`)).toEqual([200, 403])
    await owner(`DELETE ${moved}`)
    await owner(`POST namespaces/${second.name}/tables`, { name: "moved", schema })
    expect(await statuses(api, `GET ${moved}`)).toEqual([403])
  })
})

describe("grants in several places", () => {
  it("keep their scopes apart, and no rename or location carries one across", async () => {
    const [own, blind] = [await makeNamespace(), await makeNamespace()]
    const { api } = await holder([
      { namespace: own.namespace, scopes: write },
      { namespace: blind.namespace, scopes: ["table:write"] }
    ])
    const location = `${server.warehouse}/${blind.name}/left`

    expect(await statuses(api, `GET ${own.events}/credentials`, `GET ${blind.events}/credentials`)).toEqual([200, 403])
    expect((await rename(api, [blind.name, "events"], [own.name, "taken"])).body.error.message).toContain("would gain")
    expect(await statuses(api, [`POST namespaces/${own.name}/tables`, { name: "t", schema, location }])).toEqual([403])
    expect((await rename(api, [own.name, "other"], [blind.name, "given"])).status).toBe(204)
  })

  it("let an append-only writer do nothing but commit", async () => {
    const { events, name, namespace } = await makeNamespace()
    const { api } = await holder([{ namespace, scopes: write, only: ["append"] }])
    const refusals = [
      await api(`DELETE ${events}`),
      await rename(api, [name, "events"], [name, "renamed"]),
      await api(`POST namespaces/${name}/tables`, { name: "new", schema }),
      await api(`POST namespaces/${name}/views`, viewOf("new"))
    ]
    for (const { body } of refusals) expect(body.error.message).toContain("it may only append")
  })
})

describe("restrictions", () => {
  const engine = { engine: true, attributes: { tenant: "acme" } }
  const ofTenant = { scopes: read, where: "tenant = :tenant", masks: { email: "mask-alphanum" } }

  it("follow their columns through renames, and refuse the table once the filter's column is gone", async () => {
    const { events, on } = await makeNamespace()
    const { api } = await holder([on(ofTenant)], engine)
    const evolve = (next) =>
      owner(`POST ${events}`, {
        requirements: [],
        updates: [
          { action: "add-schema", schema: next },
          { action: "set-current-schema", "schema-id": -1 }
        ]
      })
    expect(await restrictions(api, events)).toBe("eq acme 2:mask-alphanum")

    await evolve(schemaOf("email", "tenant", "kind"))
    expect(await restrictions(api, events)).toBe("eq acme 2:mask-alphanum")
    expect((await api(`GET ${events}`)).body["read-restrictions"]["required-row-filter"].left.id).toBe(1)

    await evolve({ ...schema, fields: schema.fields.slice(1) })
    expect((await api(`GET ${events}`)).body.error).toMatchObject({
      code: 403,
      message: expect.stringContaining("must be set again")
    })
  })

  it("join within one principal, where only an unrestricted grant of the data wins", async () => {
    const { events, namespace, on } = await makeNamespace()
    const of = async (...grants) => restrictions((await holder([on(ofTenant), ...grants], engine)).api, events)
    const ofKind = on({ scopes: read, where: "kind = 'open'", masks: { kind: "replace-with-null" } })

    expect(await of(ofKind)).toBe("or acme open 2:mask-alphanum 3:replace-with-null")
    expect(await of({ namespace, scopes: ["table:read", "table:write"] })).toBe("eq acme 2:mask-alphanum")
    expect(await of({ namespace, scopes: read })).toBe("none")
  })

  it("all apply across the parties to an exchange, each with its own attributes", async () => {
    const { events, on } = await makeNamespace()
    await setRole([on(ofTenant)], [{ issuer: provider.url, claim: "team", value: events }])
    const service = await holder([on({ scopes: read, where: "kind = :tenant" })], engine)
    const token = await exchange(await provider.sign({ sub: "ann", team: events, tenant: "globex" }), service)
    expect(await restrictions(server.as(token), events)).toBe("and globex acme 2:mask-alphanum")
  })

  it("come with the files only while an engine holds the token", async () => {
    const { events, on } = await makeNamespace()
    const [trusted, plain] = [await server.client({ engine: true }), await server.client()]
    const user = await holder([on(ofTenant)], { attributes: { tenant: "acme" } })
    const getsRawFiles = async (token) => {
      const { body } = await server.as(token)(`GET ${events}`)
      return body["storage-credentials"]?.some(({ prefix }) => prefix === body.metadata.location) ?? false
    }
    const held = await exchange(user.token, trusted)
    const others = [
      user.token,
      await exchange(user.token, plain),
      await exchange(held, plain),
      await exchange(held, user)
    ]

    expect(await getsRawFiles(held)).toBe(true)
    expect(await Promise.all(others.map(getsRawFiles))).toEqual([false, false, false, false])
    await server.run(server.principals.setClient(trusted.id, { scopes: read }))
    expect(await getsRawFiles(held)).toBe(false)
  })

  it("keep a writer from the table itself, and from rows that it may only read", async () => {
    const { events, name, on } = await makeNamespace()
    const writing = on({ ...ofTenant, scopes: write })
    const reasonOf = async (reply) => (await reply).body.error.message
    const commit = ({ api }) => api(`POST ${events}`, firstSnapshot(1))

    const { api } = await holder([writing], engine)
    expect(await reasonOf(api(`DELETE ${events}`))).toContain("may only change rows")
    expect(await reasonOf(rename(api, [name, "events"], [name, "events"]))).toContain("may only change rows")
    expect(await reasonOf(commit(await holder([writing])))).toContain("only through a client marked as an engine")
    for (const wider of [on({ scopes: read }), on({ scopes: read, where: "kind = 'open'" })]) {
      expect(await reasonOf(commit(await holder([writing, wider], engine)))).toContain("do not cover")
    }
  })
})

describe("members by a claim", () => {
  it("need no entry, and only their issuer's word counts", async () => {
    const { events, on } = await makeNamespace()
    const members = ["groups", "realm.roles"].map((claim) => ({ issuer: provider.url, claim, value: "support" }))
    const role = await setRole([on({ scopes: read })], members)
    const statusWith = async (claims) =>
      (await server.as(await provider.sign({ sub: "sam", ...claims }))(`GET ${events}`)).status

    for (const claims of [{ groups: "support" }, { groups: ["a", "support"] }, { realm: { roles: ["support"] } }]) {
      expect(await statusWith(claims)).toBe(200)
    }
    for (const claims of [{}, { groups: "supporters" }, { groups: ["support"], iss: `${provider.url}/other` }]) {
      expect(await statusWith(claims)).toBe(403)
    }
    await server.run(server.roles.remove(role))
    expect(await statusWith({ groups: "support" })).toBe(403)
  })

  it("take attributes from their claims, unless their entry has its own", async () => {
    const { events, on } = await makeNamespace()
    await setRole(
      [on({ scopes: read, where: "tenant = :tenant" })],
      [{ issuer: provider.url, claim: "t", value: events }]
    )
    const engine = await server.client({ engine: true })
    const seenBy = async (claims) =>
      restrictions(server.as(await exchange(await provider.sign({ t: events, ...claims }), engine)), events)
    await server.run(
      server.principals.addUser({ issuer: provider.url, subject: "set" }, { attributes: { tenant: "b" } })
    )

    expect(await seenBy({ sub: "free", tenant: "a" })).toBe("eq a")
    expect(await seenBy({ sub: "set", tenant: "a" })).toBe("eq b")
    expect(await seenBy({ sub: "free" })).toBe("false")
  })

  it("show their claims to an application's Authorizer, also after an exchange", async () => {
    const replace = Layer.effect(
      Authorizer.Authorizer,
      Effect.map(Authorizer.make, (standard) => ({
        standingOf: (principal, claims) =>
          claims?.staff ? Effect.succeed({ scopes: read }) : standard.standingOf(principal),
        permits: ({ claims }, _, { namespace }) => Effect.succeed(namespace[0] === claims.department)
      }))
    )
    const custom = await start({ replace, issuers: [{ issuer: provider.url, audience: "lake" }] })
    onTestFinished(custom.remove)
    const jwt = await provider.sign({ sub: "kim", staff: true, department: "hr" })
    const form = { grant_type: Protocol.tokenExchange, subject_token: jwt, subject_token_type: Protocol.tokenTypes.jwt }
    const exchanged = (await custom.grant({ ...form, ...(await custom.client()).form })).body.access_token

    for (const token of [jwt, exchanged]) {
      expect(await statuses(custom.as(token), "GET namespaces/hr/tables", "GET namespaces/it/tables")).toEqual([
        404, 403
      ])
    }
  })
})

it("holds a change of rights from the next request, in another process and against a cached reply", async () => {
  const { events, on } = await makeNamespace()
  const role = await setRole([on({ scopes: ["table:read"] })])
  const { id, token } = await server.client({ scopes: [], roles: [role], engine: true })
  const second = await start({ warehouse: server.warehouse })
  onTestFinished(second.stop)
  let etag
  const load = async () => {
    const { headers, status } = await second.as(token)(`GET ${events}`, undefined, etag && { "if-none-match": etag })
    etag = headers.get("etag") ?? etag
    return status
  }
  const set = (settings) => server.run(server.principals.setClient(id, { engine: true, ...settings }))
  expect([await load(), await load()]).toEqual([200, 304])

  await setRole([on({ scopes: read, where: "tenant = :tenant" })], undefined, role)
  expect([await load(), await load()]).toEqual([200, 304])
  expect(await statuses(second.as(token), `GET ${events}/credentials`)).toEqual([200])
  await set({ roles: [role], attributes: { tenant: "a" } })
  expect([await load(), await load()]).toEqual([200, 304])
  await set({ scopes: ["catalog:read"] })
  expect(await statuses(second.as(token), `GET ${events}`, `GET ${events}/credentials`)).toEqual([403, 403])
})

it("refuses a bad role with its cause, and keeps the one before", async () => {
  const { name, namespace, on } = await makeNamespace()
  await owner(`POST namespaces/${name}/views`, viewOf("view"))
  const good = on({ scopes: read })
  const role = await setRole([good])

  for (const [grant, cause] of [
    [{ ...good, filter: "tenant = 'a'" }, "grants[1].filter: is not allowed"],
    [{ ...good, where: null }, "grants[1].where"],
    [{ ...good, where: "" }, "grants[1]: Expected a column"],
    [{ ...good, where: "tenat = 'a'" }, 'No column is named "tenat"'],
    [{ ...good, masks: { email: "hide" } }, '"hide" is not a mask'],
    [{ ...good, masks: { mail: "mask-alphanum" } }, 'No column is named "mail"'],
    [{ ...good, masks: { email: "truncate-to-year" } }, "it is of type string"],
    [{ ...good, table: "event" }, "Table does not exist"],
    [{ ...good, catalog: "none" }, "Catalog does not exist"],
    [{ ...good, table: "view", where: "id = 1" }, "is a view"],
    [{ ...good, scopes: ["table:reed"] }, "grants[1].scopes[0]"],
    [{ ...good, scopes: [] }, "no scope"],
    [{ ...good, scopes: ["namespace:write"] }, "cannot be given on one table"],
    [{ ...good, only: ["append"] }, "limits table:write"],
    [{ ...good, scopes: write, only: ["delete"] }, 'expected "append"'],
    [{ namespace, scopes: read, where: "tenant = 'a'" }, 'need a "table"'],
    [{ namespace: ["a.b"], scopes: read }, "a list of levels"],
    [{ table: "events", scopes: read }, 'needs its "namespace"']
  ]) {
    const error = await server.run(Effect.flip(server.roles.set(role, { grants: [good, grant] })))
    expect([error._tag, error.message]).toEqual(["Invalid", expect.stringContaining(cause)])
  }
  expect(await server.run(server.roles.list)).toContainEqual({ name: role, grants: [good] })
})
