/** What the table routes give a caller with a row filter, masks, or leave only to append. */
import { Maintenance, Session, SessionContext } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import { RestCatalog } from "@effect-iceberg/rest"
import { Effect, Layer, ManagedRuntime } from "effect"
import { existsSync, rmSync } from "node:fs"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { setProperties, start } from "./harness.js"
import { embedded, rowsOf, storageOf, withCatalog } from "./trust/world.js"

const copier = () => DuckDbEngine.layerCopier({ isolation: "instance" })
const credentialOf = ({ form }) => `${form.client_id}:${form.client_secret}`

let server
let admin
let runtime

beforeAll(async () => {
  server = await start({ replace: copier() })
  admin = await server.client()
  const catalog = RestCatalog.layer({ uri: server.url, credential: credentialOf(admin) })
  runtime = ManagedRuntime.make(Layer.provideMerge(DuckDbEngine.layer({ isolation: "instance" }), catalog))
  await run(admin, "CREATE SCHEMA app")
})
afterAll(async () => {
  await runtime.dispose()
  await server.remove()
})

const run = (client, program) =>
  runtime.runPromise(
    Session.withSession(
      typeof program === "string" ? rowsOf(program) : program,
      SessionContext.make({ credentials: { credential: credentialOf(client) } })
    )
  )

let tables = 0

/** A table of two tenants, and clients that have the grant on it. */
const shared = async (grant = {}, properties = "") => {
  const table = `t${++tables}`
  const name = `app.${table}`
  await run(
    admin,
    `CREATE TABLE ${name} (id INT, tenant VARCHAR, email VARCHAR) PARTITIONED BY (tenant, truncate(3, email))
       TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read' ${properties});
     INSERT INTO ${name} VALUES (1, 'a', 'ann@a.io'), (2, 'b', 'bob@b.io'), (3, 'a', 'ann@c.io'), (4, 'a', 'zoe@a.io');
     DELETE FROM ${name} WHERE id = 3`
  )
  const scopes = ["table:read", "table:write", "table:data"]
  const terms = { where: "tenant = :tenant", masks: { email: "mask-alphanum" }, ...grant }
  const setRole = (changes = {}) =>
    server.run(
      server.roles.set(table, {
        grants: [{ scopes: ["catalog:read"] }, { namespace: ["app"], table, scopes, ...terms, ...changes }]
      })
    )
  await setRole()
  const member = (tenant, engine = false) =>
    server.client({ scopes: [], roles: [table], attributes: { tenant }, engine })
  return { name, path: `namespaces/app/tables/${table}`, member, setRole }
}

const filesOf = ({ body }) => body["file-scan-tasks"].map((task) => task["data-file"]["file-path"])
const plan = async ({ api }, path, request = {}) => filesOf(await api(`POST ${path}/plan`, request))
const exists = (location) => existsSync(location.replace("file://", ""))

describe("a restricted caller that is not an engine", () => {
  it("reads only its rows, masked, at any snapshot", async () => {
    const { member, name, path } = await shared()
    const [a, b] = [await member("a"), await member("b")]
    expect(await run(a, `FROM ${name} ORDER BY id`)).toEqual([
      [1, "a", "xxx@x.xx"],
      [4, "a", "xxx@x.xx"]
    ])
    expect(await run(b, `SELECT id FROM ${name} WHERE email <> 'bob@b.io'`)).toEqual([[2]])
    expect(await run(await member("nobody"), `FROM ${name}`)).toEqual([])

    const [first] = (await a.api(`GET ${path}`)).body.metadata.snapshots
    await run(admin, `ALTER TABLE ${name} DROP COLUMN id; ALTER TABLE ${name} ADD COLUMN n INT DEFAULT 5`)
    expect(await run(a, `SELECT id FROM ${name} AT (VERSION => ${first["snapshot-id"]}) ORDER BY id`)).toEqual([
      [1],
      [3],
      [4]
    ])
    expect(await run(b, `FROM ${name}`)).toEqual([["b", "xxx@x.xx", 5]])
  })

  it("sees no column that has taken the name of a masked one, even once erasure has removed that", async () => {
    const { member, name } = await shared({ masks: { id: "sha-256-global" } })
    const b = await member("b")
    await run(admin, `ALTER TABLE ${name} DROP COLUMN id`)
    await run(
      admin,
      withCatalog((catalog) => Effect.flatMap(catalog.loadTable(name), Maintenance.erase))
    )
    await run(admin, `ALTER TABLE ${name} ADD COLUMN id VARCHAR DEFAULT 'raw'`)
    expect(await run(b, `SELECT id FROM ${name}`)).toEqual([[expect.stringMatching(/^[0-9a-f]{64}$/)]])

    await run(admin, `ALTER TABLE ${name} DROP COLUMN id; ALTER TABLE ${name} ADD COLUMN id DATE`)
    await expect(run(b, `FROM ${name}`)).rejects.toThrow("must be set again")
  })

  it("is told why it cannot write", async () => {
    const { member, name } = await shared()
    await expect(run(await member("a"), `INSERT INTO ${name} VALUES (5, 'a', '')`)).rejects.toThrow(
      "marked as an engine"
    )
  })

  it("is told no count, is lent only its copies, and cannot commit", async () => {
    const { member, path } = await shared()
    const a = await member("a")
    const { body, text } = await a.api(`GET ${path}`)
    expect(body.config["scan-planning-mode"]).toBe("server")
    expect((await a.api("GET /v1/config")).body.defaults).toEqual({ "scan-planning-mode": "server" })
    expect(text).not.toMatch(/records|files-size|data-files|read-restrictions|(row-id|added-rows)":[1-9]/)

    const [{ config, prefix }] = body["storage-credentials"]
    expect([prefix.includes("/filtered.copies/"), config]).toEqual([true, { "file.access": "read" }])
    expect((await a.api(`GET ${path}/credentials`)).body["storage-credentials"]).toEqual([{ config, prefix }])
    const planned = await a.api(`POST ${path}/plan`, { "stats-fields": ["email"] })
    expect(filesOf(planned)).toEqual([expect.stringContaining(prefix)])
    expect(planned.text.toLowerCase()).not.toMatch(/ann|zoe|616e6e|7a6f65/)

    for (const route of [`POST ${path}`, `DELETE ${path}`, `POST ${path}/unregister`]) {
      expect((await a.api(route, setProperties({ a: "1" }))).status).toBe(403)
    }
    const inCopies = { name: "x", schema: body.metadata.schemas[0], location: `${prefix}/x` }
    expect((await admin.api("POST namespaces/app/tables", inCopies)).status).toBe(403)
  })

  it("shares a copy with equal restrictions, for as long as they and the snapshot hold", async () => {
    const { member, name, path, setRole } = await shared()
    const [a, again, b] = [await member("a"), await member("a"), await member("b")]
    const [first, second] = await Promise.all([plan(a, path), plan(again, path)])
    expect([second, await plan(a, path)]).toEqual([first, first])
    expect(await plan(a, path, { filter: { type: "gt", term: "id", value: 4 } })).toEqual([])
    expect(await plan(b, path)).not.toEqual(first)

    rmSync(first[0].replace("file://", ""))
    expect((await plan(a, path)).map(exists)).toEqual([true])
    await run(admin, `INSERT INTO ${name} VALUES (5, 'a', 'eve@a.io')`)
    expect(await run(a, `SELECT max(id) FROM ${name}`)).toEqual([[5]])
    await setRole({ where: "tenant = :tenant AND id < 2" })
    expect(await run(a, `SELECT max(id) FROM ${name}`)).toEqual([[1]])

    await setRole({ masks: { email: "sha-256-query-local" } })
    expect(await run(b, `SELECT email FROM ${name}`)).not.toEqual(await run(b, `SELECT email FROM ${name}`))
  })

  it("loses its copies with their snapshot and with their table, whoever removes those", async () => {
    const job = (statement) => embedded({ warehouse: server.warehouse }, statement)
    for (const change of [(statement) => run(admin, statement), job]) {
      const { member, name, path } = await shared()
      const a = await member("a")
      const old = await plan(a, path)
      await change(`DELETE FROM ${name} WHERE id = 1`)
      const current = await plan(a, path)
      await change(`EXPIRE SNAPSHOTS FROM ${name} OLDER THAN now() + INTERVAL 1 DAY`)
      expect([...old, ...current].map(exists)).toEqual([false, true])
      await change(`DROP TABLE ${name} ${change === job ? "PURGE" : ""}`)
      expect(current.map(exists)).toEqual([false])
    }
  })

  /** Runs `use` with a second process on the same warehouse. */
  const withServer = async (options, use) => {
    const other = await start({ warehouse: server.warehouse, replace: copier(), ...options })
    await use(other, ({ token }) => ({ api: other.as(token) })).finally(other.stop)
  }

  it("is refused past a limit or without an engine, and copies stay within their bounds", async () => {
    const { member, path } = await shared()
    const [a, b] = [await member("a"), await member("b")]
    await withServer({ replace: Layer.empty }, async (_, as) => {
      for (const route of [`GET ${path}`, `GET ${path}/credentials`, `POST ${path}/plan`]) {
        const reply = await as(a).api(route, route.startsWith("POST") ? {} : undefined)
        expect(reply).toMatchObject({ status: 403, text: expect.stringContaining("no engine") })
      }
    })
    await withServer({ filteredCopies: { maxScanBytes: 10 } }, async (_, as) => {
      const reply = await as(a).api(`POST ${path}/plan`, {})
      expect(reply).toMatchObject({ status: 400, text: expect.stringContaining("more than 10 bytes") })
    })

    const [task] = (await a.api(`POST ${path}/plan`, {})).body["file-scan-tasks"]
    const maxTotalBytes = Math.floor(1.5 * task["data-file"]["file-size-in-bytes"])
    await withServer({ filteredCopies: { maxTotalBytes, maxAge: "20 minutes" } }, async (other, as) => {
      const copies = () => storageOf({ warehouse: server.warehouse }).list(`file://${server.warehouse}/filtered.copies`)
      const first = await plan(as(b), path)
      expect(await copies()).toEqual(first)
      other.advance(21 * 60)
      const second = await plan(as(b), path)
      expect([await copies(), first.map(exists)]).toEqual([second, [false]])
    })
  })
})

describe("an engine", () => {
  it("gets the files with their restrictions, and changes only rows", async () => {
    const { member, name, path, setRole } = await shared()
    const engine = await member("a", true)
    const { body, headers } = await engine.api(`GET ${path}`)
    expect(body["storage-credentials"][0].prefix).toBe(body.metadata.location)
    expect(body["read-restrictions"]["required-column-projections"]).toEqual([
      { "field-id": 3, action: "mask-alphanum" }
    ])
    expect(await run(engine, `DELETE FROM ${name} WHERE id < 3; FROM ${name}`)).toEqual([[4, "a", "xxx@x.xx"]])
    expect(await run(admin, `SELECT id FROM ${name} ORDER BY id`)).toEqual([[2], [4]])

    const back = {
      action: "set-snapshot-ref",
      "ref-name": "main",
      type: "branch",
      "snapshot-id": body.metadata["current-snapshot-id"]
    }
    for (const commit of [setProperties({ a: "1" }), { requirements: [], updates: [back] }]) {
      expect((await engine.api(`POST ${path}`, commit)).status).toBe(403)
    }

    const tag = (await engine.api(`GET ${path}`)).headers.get("etag")
    expect(tag).not.toBe(headers.get("etag"))
    await setRole({ masks: {} })
    expect((await engine.api(`GET ${path}`, undefined, { "if-none-match": tag })).status).toBe(200)
  })
})

describe("a caller that may only append", () => {
  const appendOnly = { where: undefined, masks: undefined, only: ["append"] }

  it("adds rows, also where that merges manifests or loses a race", async () => {
    const { member, name } = await shared(appendOnly, ", 'commit.manifest.min-count-to-merge' = '2'")
    const writers = [await member("a"), await member("b")]
    await Promise.all([5, 6, 7, 8].map((id) => run(writers[id % 2], `INSERT INTO ${name} VALUES (${id}, 'a', 'x')`)))
    expect(await run(admin, `SELECT count(*)::INT FROM ${name}`)).toEqual([[7]])
  })

  it("removes none, whatever its snapshot calls itself", async () => {
    const { member, name, path } = await shared(appendOnly)
    const writer = await member("a")
    for (const statement of [
      `DELETE FROM ${name} WHERE id = 1`,
      `TRUNCATE ${name}`,
      `ALTER TABLE ${name} ADD COLUMN n INT`
    ]) {
      await expect(run(writer, statement)).rejects.toThrow("may only append")
    }

    // The owner makes each snapshot on a branch, and the writer passes it off as an append to main.
    await run(admin, `INSERT INTO ${name} VALUES (5, 'c', 'x'), (6, 'c', 'x')`)
    for (const [branch, condition] of Object.entries({ row: "id = 5", file: "tenant = 'c'" })) {
      await run(
        admin,
        `ALTER TABLE ${name} CREATE BRANCH ${branch}; DELETE FROM ${name} AT (BRANCH => '${branch}') WHERE ${condition}`
      )
      const { metadata } = (await admin.api(`GET ${path}`)).body
      const snapshot = {
        ...metadata.snapshots.at(-1),
        "snapshot-id": 1,
        "sequence-number": metadata["last-sequence-number"] + 1,
        "first-row-id": metadata["next-row-id"],
        summary: { operation: "append" }
      }
      const commit = { requirements: [], updates: [{ action: "add-snapshot", snapshot }] }
      const together = { "table-changes": [{ identifier: { namespace: ["app"], name: name.slice(4) }, ...commit }] }
      for (const reply of [
        await writer.api(`POST ${path}`, commit),
        await writer.api("POST transactions/commit", together)
      ]) {
        expect(reply).toMatchObject({
          status: 403,
          text: expect.stringContaining("remove a file or add a delete file")
        })
      }
    }
  })
})

describe("the plan routes", () => {
  it("give any table's tasks with their deletes, in pages that keep to one snapshot", async () => {
    const { name, path } = await shared()
    const whole = await admin.api(`POST ${path}/plan`, {})
    expect(whole.body).toMatchObject({ status: "completed", "delete-files": [{ content: "position-deletes" }] })
    expect(
      await plan(admin, path, { filter: { type: "eq", term: "TENANT", value: "b" }, "case-sensitive": false })
    ).toHaveLength(1)

    // A filter this long leaves room for two tasks in a page.
    const filter = { type: "not-eq", term: "email", value: "x".repeat(3_500_000) }
    const first = await admin.api(`POST ${path}/plan`, { filter })
    await run(admin, `INSERT INTO ${name} VALUES (5, 'c', 'x')`)
    const second = await admin.api(`POST ${path}/tasks`, { "plan-task": first.body["plan-tasks"][0] })
    expect([...filesOf(first), ...filesOf(second)]).toEqual(filesOf(whole))

    const again = `${path}/plan/${whole.body["plan-id"]}`
    expect(filesOf(await admin.api(`GET ${again}`))).toEqual(filesOf(whole))
    expect((await admin.api(`DELETE ${again}`)).status).toBe(204)
    expect((await admin.api(`GET ${path}/plan/unknown`)).body.error.type).toBe("NoSuchPlanIdException")

    const ids = (await admin.api(`GET ${path}`)).body.metadata.snapshots.map((one) => one["snapshot-id"])
    expect(await plan(admin, path, { "start-snapshot-id": ids[1], "end-snapshot-id": ids[2] })).toHaveLength(1)
    for (const request of [
      { "snapshot-id": 1 },
      { "end-snapshot-id": ids[2] },
      { filter: { type: "is-null", term: "no" } }
    ]) {
      expect((await admin.api(`POST ${path}/plan`, request)).status).toBe(400)
    }
  })
})

it("unregister forgets a table, keeps its files and says where they are", async () => {
  const { name, path } = await shared()
  const key = { "idempotency-key": crypto.randomUUID() }
  const { body } = await admin.api(`POST ${path}/unregister`, undefined, key)
  expect((await admin.api(`POST ${path}/unregister`, undefined, key)).body).toEqual(body)
  expect((await admin.api(`POST ${path}/unregister`)).status).toBe(404)
  await admin.api("POST namespaces/app/register", {
    name: name.slice(4),
    "metadata-location": body["metadata-location"]
  })
  expect(await run(admin, `SELECT count(*)::INT FROM ${name}`)).toEqual([[3]])
})
