import { Catalogs, CatalogError, Session, SessionCatalog } from "@effect-iceberg/core"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { Warehouse } from "@effect-iceberg/sql-catalog"
import { Storage } from "@effect-iceberg/storage"
import { HttpApp, HttpRouter } from "@effect/platform"
import { SqlClient } from "@effect/sql"
import { Clock, Effect, Layer, Logger, LogLevel, Redacted } from "effect"
import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { Rights, Server, Vending } from "../src/index.js"
import { firstSnapshot, schema, send, setProperties, start, viewOf } from "./harness.js"

let server
let admin
/** Runs around each call to the catalog. */
let fault

const faulty = Layer.effect(
  Catalogs.Catalogs,
  Effect.map(Catalogs.Catalogs, (catalogs) => ({
    ...catalogs,
    get: (name) =>
      Effect.map(catalogs.get(name), (catalog) =>
        SessionCatalog.withMiddleware(catalog, (call, proceed) => fault?.(call, proceed) ?? proceed)
      )
  }))
)

const inject = (around) => {
  fault = around
  onTestFinished(() => void (fault = undefined))
}

beforeAll(async () => {
  server = await start({ replace: faulty, maxBodyBytes: 100_000 })
  admin = (await server.client()).api
})
afterAll(() => server.remove())

const ok = async (reply) => {
  const { status, text, body } = await reply
  expect(status, text).toBeLessThan(300)
  return body
}
const refusal = ({ status, body }) => `${status} ${body.error.type}: ${body.error.message}`
const makeNamespace = (...namespace) => ok(admin("POST namespaces", { namespace }))
const makeTable = (namespace, name, more) => ok(admin(`POST namespaces/${namespace}/tables`, { name, schema, ...more }))
const limitedTo = (...namespace) => server.client({ limits: [{ catalog: "iceberg", namespace }] })
const folder = (path) => `file://${server.warehouse}/${path}`

/** A well-formed request to each endpoint, about things in one namespace. */
const requestTo = (name, { prefix = "iceberg", namespace }) => {
  const identifier = { namespace, name: "t" }
  const rename = { source: identifier, destination: { namespace, name: "u" } }
  const register = { name: "t", "metadata-location": folder("none/metadata/0.metadata.json") }
  const bodies = {
    createCatalog: { name: prefix },
    createNamespace: { namespace },
    updateNamespace: {},
    createTable: { name: "t", schema },
    registerTable: register,
    updateTable: setProperties({}),
    updateTables: { "table-changes": [{ identifier, ...setProperties({}) }] },
    renameTable: rename,
    reportMetrics: { "report-type": "scan-report" },
    batchCredentials: { identifiers: [identifier] },
    sign: { method: "GET", uri: "http://127.0.0.1/b/k", region: "us-east-1", headers: {} },
    presign: { requests: [] },
    planScan: {},
    fetchScanTasks: { "plan-task": "0-e30" },
    createView: viewOf("t"),
    registerView: register,
    updateView: { updates: [] },
    renameView: rename
  }
  const endpoint = Protocol.endpoints[name]
  const path = Effect.runSync(Protocol.pathOf(endpoint, { prefix, planId: "0-e30", ...identifier }))
  const query = { config: `?warehouse=${prefix}`, listNamespaces: `?parent=${namespace.join("%1F")}` }[name] ?? ""
  return [`${endpoint.method} ${String(path)}${query}`, bodies[name]]
}

describe("scopes", () => {
  const open = ["token", "jwks", "health"]
  const routesByScope = {
    "catalog:read": "config listCatalogs loadCatalog",
    "catalog:write": "createCatalog dropCatalog",
    "namespace:read": "listNamespaces loadNamespace namespaceExists",
    "namespace:write": "createNamespace updateNamespace dropNamespace",
    "table:read": "listTables loadTable tableExists reportMetrics listViews loadView viewExists",
    "table:write":
      "createTable registerTable updateTable updateTables renameTable dropTable unregisterTable createView registerView updateView renameView dropView",
    "table:data": "loadCredentials batchCredentials sign presign planScan fetchPlan cancelPlan fetchScanTasks"
  }
  const guarded = Object.keys(Protocol.endpoints).filter((name) => !open.includes(name))
  const holders = new Map()

  beforeAll(async () => {
    for (const scope of Rights.allScopes) holders.set(scope, (await server.client({ scopes: [scope] })).api)
  })

  it.each(guarded)("%s needs a token, and its own scope alone", async (name) => {
    const needed = Object.keys(routesByScope).filter((scope) => routesByScope[scope].split(" ").includes(name))
    expect(needed, "a route has exactly one scope").toHaveLength(1)
    const request = requestTo(name, { namespace: ["scoped"] })

    const anonymous = await server.as()(...request)
    expect([anonymous.status, anonymous.headers.get("www-authenticate")]).toEqual([401, "Bearer"])
    for (const [scope, api] of holders) {
      const { status, text } = await api(...request)
      if (scope === needed[0]) expect([200, 204, 400, 404, 409], text).toContain(status)
      else
        expect([status, text]).toEqual([403, request[0].startsWith("HEAD") ? "" : expect.stringContaining(needed[0])])
    }
  })

  it("keeps every route within a principal's catalogs and namespaces", async () => {
    const { api } = await limitedTo("mine")
    for (const name of guarded.filter((name) => name !== "listCatalogs")) {
      expect([name, (await api(...requestTo(name, { prefix: "other", namespace: ["mine"] }))).status]).toEqual([
        name,
        403
      ])
      if (name === "config" || name === "loadCatalog") continue
      const { status, body } = await api(...requestTo(name, { namespace: ["mine2"] }))
      expect([name, body?.results?.[0].error.code ?? status]).toEqual([name, 403])
    }
  })
})

describe("limits", () => {
  it("lists only what a principal may reach, and the way to it", async () => {
    for (const namespace of ["org", "org.eu", "org.eu.paris", "org.us"]) await makeNamespace(...namespace.split("."))
    await ok(admin("POST /v1/catalogs", { name: "hidden" }))
    const { api } = await limitedTo("org", "eu")

    expect((await ok(api("GET /v1/catalogs"))).catalogs.map(({ name }) => name)).toEqual(["iceberg"])
    expect((await ok(api("GET namespaces"))).namespaces).toEqual([["org"]])
    expect((await ok(api("GET namespaces?parent=org"))).namespaces).toEqual([["org", "eu"]])
    await ok(api("POST namespaces/org%1Feu%1Fparis/tables", { name: "t", schema }))
    expect((await api("GET namespaces/org")).status).toBe(403)
    expect((await api("GET namespaces/org/tables")).status).toBe(403)

    const [inside, outside] = [
      ["org", "eu", "paris"],
      ["org", "us"]
    ].map((namespace) => ({ namespace, name: "t" }))
    expect((await api("POST tables/rename", { source: inside, destination: outside })).status).toBe(403)
    expect((await api("POST tables/rename", { source: outside, destination: inside })).status).toBe(403)
    const changes = [inside, outside].map((identifier) => ({ identifier, ...setProperties({ a: "b" }) }))
    expect((await api("POST transactions/commit", { "table-changes": changes })).status).toBe(403)
    const disguised = await api("POST namespaces/org%1Feu%1Fparis/tables/t", changes[1])
    expect(refusal(disguised)).toMatch(/^400 .* The body names org.us.t/)
  })

  it("lets a limited principal name only locations under its namespaces", async () => {
    await makeNamespace("loc")
    await makeNamespace("loc2")
    const dropped = await makeTable("loc2", "gone")
    await ok(admin("DELETE namespaces/loc2/tables/gone"))
    const { api } = await limitedTo("loc")
    await ok(api("POST namespaces/loc/tables", { name: "t", schema, location: `file:${server.warehouse}/loc/here` }))

    for (const location of [folder("loc2/x"), folder("loc"), folder("loc/../loc2/x"), dropped.metadata.location]) {
      const move = { requirements: [], updates: [{ action: "set-location", location }] }
      const replies = [
        await api("POST namespaces/loc/tables", { name: "u", schema, location }),
        await api("POST namespaces/loc/tables", { name: "u", schema, location, "stage-create": true }),
        await api("POST namespaces/loc/views", { ...viewOf("v"), location }),
        await api("POST namespaces/loc/tables/t", move),
        await api("POST transactions/commit", {
          "table-changes": [{ identifier: { namespace: ["loc"], name: "t" }, ...move }]
        })
      ]
      expect(replies.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403])
    }
    const register = { name: "back", "metadata-location": dropped["metadata-location"] }
    expect((await api("POST namespaces/loc/register", register)).status).toBe(403)
    await ok(admin("POST namespaces/loc/register", register))
  })

  it("keeps every table inside the root and apart from the others", async () => {
    await makeNamespace("apart")
    const { location, "table-uuid": uuid } = (await makeTable("apart", "t")).metadata
    const create = (name, location) => admin("POST namespaces/apart/tables", { name, schema, location })

    expect(location.endsWith(uuid)).toBe(true)
    expect(refusal(await create("u", `${server.warehouse}-outside`))).toMatch(/^403 .* not inside the storage root/)
    expect(refusal(await create("u", `${location}/data`))).toMatch(/^403 .* overlaps/)
    expect(refusal(await create("t", location))).toBe("409 AlreadyExistsException: Table already exists: apart.t")
  })
})

describe("storage access", () => {
  const accessOf = (body) => body["storage-credentials"]?.map(({ prefix, config }) => [prefix, config["file.access"]])
  beforeAll(() => makeNamespace("data"))

  it("needs table:data, and is read-only without table:write", async () => {
    const { location } = (await makeTable("data", "t")).metadata
    const load = async (...scopes) => ok((await server.client({ scopes })).api("GET namespaces/data/tables/t"))

    expect(accessOf(await load("table:read", "table:write"))).toBeUndefined()
    expect(accessOf(await load("table:read", "table:data"))).toEqual([[expect.stringContaining(location), "read"]])
    expect(accessOf(await ok(admin("GET namespaces/data/tables/t/credentials")))[0][1]).toBe("read-write")
  })

  it("answers a batch in order, with an error for each table that fails", async () => {
    await makeTable("data", "batched")
    const identifiers = ["data.none", "data.batched", "other.t"].map((text) => ({
      namespace: [text.split(".")[0]],
      name: text.split(".")[1]
    }))
    const { results } = await ok((await limitedTo("data")).api("POST tables/credentials/batch", { identifiers }))

    expect(results.map(({ identifier }) => identifier)).toEqual(identifiers)
    expect(results.map((result) => result.error?.code ?? accessOf(result).length)).toEqual([404, 1, 403])
    const tooMany = { identifiers: Array.from({ length: 1001 }, () => identifiers[0]) }
    expect(refusal(await admin("POST tables/credentials/batch", tooMany))).toMatch(/^400 .* at most 1000/)
  })

  it("is renewed for a staged table only for its creator, and for a day", async () => {
    const [creator, other] = [await server.client(), await server.client()]
    const staged = await ok(creator.api("POST namespaces/data/tables", { name: "s", schema, "stage-create": true }))
    const route = "GET namespaces/data/tables/s/credentials"

    expect(staged["metadata-location"]).toBeUndefined()
    expect(accessOf(await ok(creator.api(route)))).toEqual(accessOf(staged))
    expect((await other.api(route)).status).toBe(404)

    server.advance(24 * 3600)
    onTestFinished(() => server.advance(-24 * 3600))
    const { access_token } = (await server.grant({ grant_type: "client_credentials", ...creator.form })).body
    expect((await server.as(access_token)(route)).status).toBe(404)
  })

  it("is never kept from renewal by a 304", async () => {
    // Stands in for a cloud, whose credential changes each hour.
    const replace = Layer.effect(
      Vending.Vending,
      Effect.map(Vending.Vending, (vending) => ({
        ...vending,
        load: ({ location }) =>
          Effect.map(Clock.currentTimeMillis, (now) => {
            const config = Redacted.make({ token: String(Math.floor((now - startMs) / 3_600_000)) })
            return { config, credentials: [{ prefix: location, config }] }
          })
      }))
    )
    const startMs = Date.now()
    const cloud = await start({ replace, tokenLifetime: "1 day" })
    onTestFinished(cloud.remove)
    const { api } = await cloud.client()
    await ok(api("POST namespaces", { namespace: ["a"] }))
    const etag = (await api("POST namespaces/a/tables", { name: "t", schema })).headers.get("etag")
    const reload = () => api("GET namespaces/a/tables/t", undefined, { "if-none-match": etag })

    expect((await reload()).status).toBe(304)
    cloud.advance(3600)
    expect((await ok(reload()))["storage-credentials"][0].config).toEqual({ token: "1" })
  })

  it("is withheld for a table that was registered elsewhere without the server", async () => {
    const { metadata } = await makeTable("data", "source")
    mkdirSync(`${server.warehouse}/foreign`)
    const file = `${server.warehouse}/foreign/0.metadata.json`
    writeFileSync(
      file,
      JSON.stringify({ ...metadata, "table-uuid": randomUUID(), location: `${server.warehouse}-outside` })
    )
    const embedded = Effect.flatMap(Warehouse.make({ warehouse: server.warehouse }), (warehouse) =>
      warehouse.backend("iceberg")
    )
    await server.run(
      embedded.pipe(
        Effect.flatMap((catalog) => catalog.registerTable({ namespace: ["data"], name: "foreign" }, file)),
        Effect.provide(Storage.layer)
      )
    )

    expect(accessOf(await ok(admin("GET namespaces/data/tables/foreign")))).toBeUndefined()
    expect((await admin("GET namespaces/data/tables/foreign/credentials")).status).toBe(403)
    expect((await admin("POST namespaces/data/tables/foreign/sign", { requests: [] })).status).toBe(403)
  })
})

describe("the wire", () => {
  beforeAll(() => makeNamespace("wire"))

  it("serves each catalog under its name", async () => {
    await ok(admin("POST /v1/catalogs", { name: "a b/c" }))
    const config = await ok(admin("GET /v1/config?warehouse=a+b%2Fc"))
    expect(config).toMatchObject({ overrides: { prefix: "a%20b%2Fc" }, "idempotency-key-lifetime": "PT30M" })
    expect(config.endpoints).toContain("POST /v1/{prefix}/tables/credentials/batch")

    await ok(admin("POST /v1/a%20b%2Fc/namespaces", { namespace: ["only"] }))
    expect((await admin("GET namespaces/only")).status).toBe(404)
    expect((await admin("DELETE /v1/catalogs/a%20b%2Fc")).status).toBe(409)
    await ok(admin("DELETE /v1/a%20b%2Fc/namespaces/only"))
    await ok(admin("DELETE /v1/catalogs/a%20b%2Fc"))
    expect(refusal(await admin("GET /v1/config?warehouse=a+b%2Fc"))).toMatch(/^404 NoSuchWarehouseException/)
    for (const name of ["catalogs", "config", "oauth"]) {
      expect(refusal(await admin("POST /v1/catalogs", { name }))).toMatch(/^400 .* is reserved/)
    }
  })

  it("reports a namespace's folder, under which a limited principal may put a table", async () => {
    const { api } = await limitedTo("wire")
    const { location } = (await ok(api("GET namespaces/wire"))).properties
    expect(location).toBe(folder("wire"))
    await ok(api("POST namespaces/wire/tables", { name: "placed", schema, location: `${location}/placed` }))
  })

  it("keeps names, keys and 64-bit ids exact", async () => {
    const created = await makeTable("wire", "some/table +é", { properties: JSON.parse('{"__proto__": "kept"}') })
    expect(created.metadata.location).not.toContain("some/")
    await ok(admin("POST namespaces/wire/tables/some%2Ftable%20%2B%C3%A9", firstSnapshot(9007199254740993n)))

    const { text } = await admin("GET namespaces/wire/tables/some%2Ftable+%2B%C3%A9")
    expect(text).toContain('"current-snapshot-id":9007199254740993')
    expect(text).toContain('"__proto__":"kept"')
  })

  it("pages by name, so that a change between pages skips nothing", async () => {
    await makeNamespace("paged")
    for (const name of "edcba") await makeTable("paged", name)
    const page = async (query) => {
      const body = await ok(admin(`GET namespaces/paged/tables?${query}`))
      return [body.identifiers.map(({ name }) => name).join(""), body["next-page-token"]]
    }

    expect(await page("pageSize=2")).toEqual(["abcde", undefined])
    const [first, token] = await page("pageSize=2&pageToken=")
    await ok(admin("DELETE namespaces/paged/tables/a"))
    expect([first, await page(`pageSize=3&pageToken=${token}`)]).toEqual(["ab", ["cde", undefined]])
  })

  it("answers 304 until the table or the access to it changes", async () => {
    await makeTable("wire", "tagged")
    const load = (etag, query = "") =>
      admin(`GET namespaces/wire/tables/tagged${query}`, undefined, { "if-none-match": etag })
    const before = (await load('"none"')).headers.get("etag")
    expect((await load(before)).status).toBe(304)

    await ok(admin("POST namespaces/wire/tables/tagged", firstSnapshot(1n)))
    const unlink = { requirements: [], updates: [{ action: "remove-snapshot-ref", "ref-name": "main" }] }
    const after = (await admin("POST namespaces/wire/tables/tagged", unlink)).headers.get("etag")
    expect((await load(before)).body.metadata.snapshots).toHaveLength(1)
    expect((await load(after)).status).toBe(304)
    const reader = await server.client({ scopes: ["table:read", "table:data"] })
    expect((await reader.api("GET namespaces/wire/tables/tagged", undefined, { "if-none-match": after })).status).toBe(
      200
    )
    expect((await load(after, "?snapshots=refs")).body.metadata.snapshots).toHaveLength(0)
  })

  it("commits to several tables, or to none", async () => {
    for (const name of ["one", "two"]) await makeTable("wire", name)
    await ok(admin("POST namespaces/wire/tables/two", firstSnapshot(1n)))
    const changes = ["one", "two"].map((name) => ({ identifier: { namespace: ["wire"], name }, ...firstSnapshot(2n) }))

    expect(refusal(await admin("POST transactions/commit", { "table-changes": changes }))).toMatch(/^409 CommitFailed/)
    expect((await ok(admin("GET namespaces/wire/tables/one"))).metadata.snapshots).toEqual([])
  })

  it("deletes files only when a purge is requested", async () => {
    const [kept, purged] = [await makeTable("wire", "kept"), await makeTable("wire", "purged")]
    await ok(admin("DELETE namespaces/wire/tables/kept?purgeRequested=False"))
    await ok(admin("DELETE namespaces/wire/tables/purged?purgeRequested=True"))
    expect([kept, purged].map((table) => existsSync(new URL(table["metadata-location"])))).toEqual([true, false])
  })

  it.each([
    ["POST namespaces", '{"namespace": [', /^400 BadRequestException: Malformed JSON/],
    ["POST namespaces", "[".repeat(5000), /^400 BadRequestException: Malformed JSON/],
    ["POST namespaces", { namespace: "a" }, /^400 .* namespace: expected an array/],
    ["POST namespaces", { namespace: ["a.b"] }, /^400 .* cannot hold a dot/],
    ["POST namespaces/wire/properties", { updates: { a: "1" }, removals: ["a"] }, /^422 .* both set and remove/],
    ["POST namespaces/wire/tables", { name: "t" }, /^400 .* schema/],
    ["POST namespaces/wire/tables/t", { updates: [{ action: "explode" }] }, /^400 .* updates\[0\]/],
    ["POST namespaces/wire/tables/t/sign", { requests: [{}] }, /^400 .* requests\[0\].method: is missing/],
    ["POST namespaces/wire/tables/t/metrics", { "report-type": "scan-report" }, /^404 NoSuchTableException/],
    ["GET namespaces/%E0%A4%A", undefined, /^400 .* not valid Unicode/],
    ["GET namespaces/a%00b", undefined, /^404 NoSuchNamespaceException/],
    ["GET namespaces?pageToken=&pageSize=0", undefined, /^400 .* pageSize/],
    ["GET namespaces?pageToken=!", undefined, /^400 .* pageToken/],
    ["DELETE namespaces/wire/tables/t?purgeRequested=yes", undefined, /^400 .* purgeRequested/],
    ["GET /v2/config", undefined, /^404 NotFoundException: There is no route/],
    ["PUT namespaces", undefined, /^405 /],
    ["POST namespaces", "x".repeat(2_000_000), /^413 .* over 100000 bytes/]
  ])("refuses bad request %#, %s", async (route, body, expected) => {
    expect(refusal(await admin(route, body))).toMatch(expected)
  })

  it("reads a body of unstated length, within the same limit", async () => {
    const headers = { authorization: `Bearer ${(await server.client()).token}` }
    const post = (text) =>
      send(`${server.url}/v1/iceberg/namespaces`, {
        method: "POST",
        headers,
        body: new Blob([text]).stream(),
        duplex: "half"
      })
    expect((await post('{"namespace": ["chunkéd"]}')).body.namespace).toEqual(["chunkéd"])
    expect((await post(" ".repeat(110_000))).status).toBe(413)
  })

  it("calls the catalog as the bearer, and logs who did what", async () => {
    const clients = [await server.client(), await server.client()]
    const seen = []
    inject((call, proceed) =>
      Effect.zipRight(
        Effect.tap(Session.current, ({ identity }) => void seen.push([call.namespace[0], identity])),
        proceed
      )
    )
    await Promise.all(clients.map(({ api, id }) => ok(api("POST namespaces", { namespace: [id] }))))

    expect(Object.fromEntries(seen)).toEqual(Object.fromEntries(clients.map(({ id }) => [id, `client:${id}`])))
    const line = server.logs.find((line) => line.includes(`target=iceberg.${clients[0].id}`))
    for (const part of ["message=createNamespace", `session.identity=client:${clients[0].id}`, "status=200"]) {
      expect(line).toContain(part)
    }
  })

  it("keeps a defect's cause for the log", async () => {
    inject(() => Effect.die(new Error("inner detail")))
    expect(refusal(await admin("GET namespaces"))).toBe(
      "500 InternalServerError: The server failed: its log has the cause"
    )
    expect(server.logs.at(-2)).toContain("inner detail")
  })

  it("can be mounted in an application's router", async () => {
    const app = Logger.withMinimumLogLevel(await server.run(Server.make()), LogLevel.None)
    const handle = HttpApp.toWebHandler(HttpRouter.mountApp(HttpRouter.empty, "/lake", app))
    const init = {
      method: "POST",
      body: '{"namespace": ["mounted"]}',
      headers: { authorization: `Bearer ${(await server.client()).token}` }
    }

    expect(await (await handle(new Request("http://127.0.0.1/lake/health"))).json()).toEqual({ status: "ok" })
    expect((await handle(new Request("http://127.0.0.1/lake/v1/iceberg/namespaces", init))).status).toBe(200)
    await ok(admin("HEAD namespaces/mounted"))
  })
})

describe("idempotency keys", () => {
  const newKey = () => ({ "idempotency-key": randomUUID() })
  const commitTo = async (name) => {
    await makeTable("once", name)
    const request = [`POST namespaces/once/tables/${name}`, firstSnapshot(7n), newKey()]
    return () => admin(...request)
  }
  const snapshotsOf = async (name) => (await ok(admin(`GET namespaces/once/tables/${name}`))).metadata.snapshots.length
  const lostReply = new CatalogError.CommitStateUnknown({ reason: "lost", snapshotIds: [], replayable: false })
  beforeAll(() => makeNamespace("once"))

  it("give every kind of change its first reply again", async () => {
    const rename = (from, to) => ({
      source: { namespace: ["k"], name: from },
      destination: { namespace: ["k"], name: to }
    })
    const twice = async (route, body) => {
      const key = newKey()
      const first = await ok(admin(route, body, key))
      expect(await ok(admin(route, body, key)), route).toEqual(first)
      return first
    }

    await twice("POST /v1/catalogs", { name: "keyed" })
    await twice("DELETE /v1/catalogs/keyed")
    await twice("POST namespaces", { namespace: ["k"], properties: { a: "1" } })
    await twice("POST namespaces/k/properties", { removals: ["a", "b"] })
    await twice("POST namespaces/k/tables", { name: "t", schema })
    await twice("POST transactions/commit", {
      "table-changes": [{ identifier: { namespace: ["k"], name: "t" }, ...firstSnapshot(1n) }]
    })
    const table = await twice("POST namespaces/k/tables/t", setProperties({ a: "1" }))
    await twice("POST tables/rename", rename("t", "u"))
    await twice("DELETE namespaces/k/tables/u")
    await twice("POST namespaces/k/register", { name: "t", "metadata-location": table["metadata-location"] })
    await twice("POST namespaces/k/views", viewOf("v"))
    const view = await twice("POST namespaces/k/views/v", setProperties({ a: "1" }))
    await twice("POST views/rename", rename("v", "w"))
    await twice("DELETE namespaces/k/views/w")
    await twice("POST namespaces/k/register-view", { name: "v", "metadata-location": view["metadata-location"] })
    await twice("DELETE namespaces/k/views/v")
    const purged = await makeTable("k", "p")
    await twice("DELETE namespaces/k/tables/p?purgeRequested=true")
    expect(existsSync(new URL(purged["metadata-location"]))).toBe(false)
    await twice("DELETE namespaces/k/tables/t")
    await twice("DELETE namespaces/k")
  })

  it("never turn a change that has nothing to act on into a success", async () => {
    const changes = Object.keys(Protocol.endpoints).filter((name) => /^(drop|update|rename|register)/.test(name))
    for (const name of changes) {
      const [route, body] = requestTo(name, {
        prefix: name === "dropCatalog" ? "absent" : "iceberg",
        namespace: ["absent"]
      })
      const key = newKey()
      expect([name, (await admin(route, body, key)).status, (await admin(route, body, key)).status]).toEqual([
        name,
        404,
        404
      ])
    }
  })

  it("apply once, and report success to all, when tries race", async () => {
    const commit = await commitTo("raced")
    const replies = await Promise.all(Array.from({ length: 8 }, commit))
    expect(replies.map(({ status }) => status)).toEqual(Array(8).fill(200))
    expect(await snapshotsOf("raced")).toBe(1)
  })

  it("keep a slow first try from landing after its replay and a later change", async () => {
    await makeTable("once", "slow")
    const [arrived, released] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
    const request = ["POST namespaces/once/tables/slow", setProperties({ a: "old" }), newKey()]
    inject((_, proceed) => arrived.open.pipe(Effect.zipRight(released.await), Effect.zipRight(proceed)))
    const slow = admin(...request)
    await Effect.runPromise(arrived.await)

    fault = undefined
    await ok(admin(...request))
    await ok(admin(request[0], setProperties({ a: "new" })))
    released.unsafeOpen()
    expect((await ok(slow)).metadata.properties.a).toBe("new")
  })

  it("settle a first try that crashed, before or after it landed", async () => {
    const crashes = {
      before: () => Effect.die("crash"),
      after: (_, proceed) => Effect.zipRight(proceed, Effect.die("crash"))
    }
    for (const [name, crash] of Object.entries(crashes)) {
      const commit = await commitTo(name)
      inject(crash)
      expect((await commit()).status).toBe(500)
      fault = undefined
      await ok(commit())
      expect(await snapshotsOf(name)).toBe(1)
    }
  })

  it("settle a commit whose reply the database lost", async () => {
    const commit = await commitTo("lost")
    inject((call, proceed) => (call.operation === "updateTable" ? Effect.zipRight(proceed, lostReply) : proceed))
    expect((await ok(commit())).metadata.snapshots).toHaveLength(1)
  })

  it("never call a commit that landed a failure, even when its table is gone", async () => {
    const commit = await commitTo("gone")
    await ok(commit())
    await ok(admin("DELETE namespaces/once/tables/gone"))
    expect(refusal(await commit())).toMatch(/^500 CommitStateUnknownException: The change was made/)
  })

  it("repeat a refusal, and belong to one principal and one request", async () => {
    const key = newKey()
    const create = (api, name = "t") => api("POST namespaces/later/tables", { name, schema }, key)
    expect((await create(admin)).status).toBe(404)
    await makeNamespace("later")

    expect((await create(admin)).status).toBe(404)
    expect(refusal(await create(admin, "u"))).toMatch(/^422 .* another request/)
    await ok(create((await server.client()).api))
    expect(refusal(await admin("DELETE namespaces/later", undefined, { "idempotency-key": "1" }))).toMatch(
      /^400 .* UUID/
    )
  })

  it("are deleted once they have expired", async () => {
    server.advance(3 * 24 * 3600)
    await ok((await server.client()).api("POST namespaces", { namespace: ["swept"] }, newKey()))
    const rows = Effect.flatMap(SqlClient.SqlClient, (sql) => sql`SELECT 1 FROM effect_iceberg_idempotency_keys`)
    expect(await server.run(rows)).toHaveLength(1)
  })
})
