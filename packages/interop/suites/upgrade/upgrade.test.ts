/** Today's code opens, whole, what the last release stored, and still owns its tables. */
import { Effect, Exit, Scope } from "effect"
import { cpSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { apiOf, send, start } from "../../../server/test/harness.js"
import { embedded, storageOf } from "../../../server/test/trust/world.js"
import * as Postgres from "../../src/Postgres.js"
import * as Process from "../../src/Process.js"
import * as Release from "../../src/Release.js"

const scope = Effect.runSync(Scope.make())
const run = (effect) => Effect.runPromise(Scope.extend(effect, scope))

let binary: string
beforeAll(async () => {
  binary = await run(Release.binary)
})
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

const versions = [1, 2, 3]

const tableOf = (version: number) => `
  CREATE TABLE sales.v${version} (id BIGINT, region VARCHAR) PARTITIONED BY (region) TBLPROPERTIES (
    'format-version' = '${version}', 'write.delete.mode' = '${version === 1 ? "copy-on-write" : "merge-on-read"}');
  INSERT INTO sales.v${version} VALUES (1, 'eu'), (2, 'eu'), (3, 'us');
  DELETE FROM sales.v${version} WHERE id = 2;`

const script = `
  CREATE SCHEMA sales; CREATE SCHEMA hr; ${versions.map(tableOf).join("")}
  CREATE VIEW sales.europe AS SELECT id FROM sales.v3 WHERE region = 'eu';
  CREATE TABLE sales.moved AS SELECT 7 AS id; ALTER TABLE sales.moved RENAME TO hr.pay`

const grant = (url: string, form) => send(`${url}/v1/oauth/tokens`, { method: "POST", body: new URLSearchParams(form) })

/** Fills a warehouse by the release's own binary. */
const makeWarehouse = Effect.fnUntraced(function* (database: string | undefined) {
  const [warehouse, foreign, copy] = yield* Effect.replicateEffect(Process.tempFolder, 3)
  const store = ["--warehouse", warehouse, ...(database ? ["--database", database] : [])]
  const release = (...args: Array<string>) => Process.run(process.execPath, [binary, ...args])

  yield* release("sql", ...store, script)
  yield* release("sql", "--warehouse", foreign, "CREATE SCHEMA db; CREATE TABLE db.t AS SELECT 9 AS id")
  const theirs = readdirSync(foreign, { recursive: true })
    .map(String)
    .filter((name) => name.endsWith(".metadata.json"))
  yield* release("register", ...store, "sales.theirs", join(foreign, theirs.toSorted().at(-1)))

  const rights = ["--scope", "catalog:read table:read table:data", "--namespace", "sales"]
  const [client_id, client_secret] = (yield* release("client", "add", "analyst", ...store, ...rights)).trim().split(":")
  const tokens = yield* Effect.scoped(
    Effect.gen(function* () {
      const server = yield* Process.start(process.execPath, [binary, "serve", ...store, "--port", "0"])
      const url = yield* Process.waitUntil(server, () => /listening on (\S+)\n/.exec(server.stdout())?.[1])
      const form = { grant_type: "client_credentials", client_id, client_secret, scope: "catalog offline_access" }
      return (yield* Effect.promise(() => grant(url, form))).body
    })
  )
  cpSync(warehouse, copy, { recursive: true })
  return { options: { warehouse, database }, copy, client: { client_id, client_secret }, tokens }
})

describe.each([
  ["SQLite", Effect.succeed(undefined)],
  ["PostgreSQL", Postgres.start]
])("a warehouse of the last release, on %s", (_, database) => {
  let made
  beforeAll(async () => {
    made = await run(Effect.flatMap(database, makeWarehouse))
  })
  const sql = (text: string) => embedded(made.options, text)
  const files = (folder: string) => storageOf(made.options).contents(join(made.options.warehouse, folder))

  it("is told from a copy that was made before the upgrade", async () => {
    const before = await files("sales")
    for (const statement of ["INSERT INTO sales.v2 VALUES (4, 'eu')", "DROP TABLE sales.v2 PURGE"]) {
      await expect(embedded({ ...made.options, warehouse: made.copy }, statement)).rejects.toThrow("copied or moved")
    }
    expect(await files("sales")).toEqual(before)
  })

  it("has its tables, deletes, history and views", async () => {
    for (const version of versions) {
      expect(await sql(`SELECT id::INT, region FROM sales.v${version} ORDER BY id`)).toEqual([
        [1, "eu"],
        [3, "us"]
      ])
      expect(await sql(`SELECT count(*)::INT FROM sales."v${version}$snapshots"`)).toEqual([[2]])
    }
    expect(
      await sql("SELECT id::INT FROM sales.europe UNION ALL FROM hr.pay UNION ALL FROM sales.theirs ORDER BY 1")
    ).toEqual([[1], [7], [9]])
  })

  it("keeps its clients, their limits and their tokens", async () => {
    const server = await start(made.options)
    try {
      const { client, tokens } = made
      const signedIn = await grant(server.url, { grant_type: "client_credentials", ...client })
      const refresh = { grant_type: "refresh_token", refresh_token: tokens.refresh_token, ...client }
      const refreshed = await grant(server.url, refresh)
      for (const { access_token } of [tokens, signedIn.body, refreshed.body]) {
        const api = apiOf(server.url, access_token)
        expect((await api("GET namespaces/sales/tables/v3")).body["storage-credentials"]).toHaveLength(1)
        expect((await api("GET namespaces/hr/tables/pay")).status).toBe(403)
        expect((await api("DELETE namespaces/sales/tables/v3")).status).toBe(403)
      }
      if (!made.options.database) expect(statSync(join(made.options.warehouse, "catalog.db")).mode & 0o777).toBe(0o600)
    } finally {
      await server.stop()
    }
  })

  it("still owns the tables that it made, and not the one that it registered", async () => {
    for (const name of versions.map((version) => `sales.v${version}`)) {
      await sql(`INSERT OVERWRITE ${name} VALUES (4, 'eu')`)
      const [[expired, deleted]] = await sql(`EXPIRE SNAPSHOTS FROM ${name} OLDER THAN now() + INTERVAL 1 DAY`)
      expect([Number(expired), deleted > 0]).toEqual([2, true])
      expect(await sql(`REMOVE ORPHAN FILES FROM ${name}; SELECT id::INT FROM ${name}`)).toEqual([[4]])
      await sql(`DROP TABLE ${name} PURGE`)
    }
    await sql("DROP TABLE hr.pay PURGE")
    expect((await files("sales")).filter(([at]) => !at.includes("/europe-"))).toEqual([])
    await expect(sql("DROP TABLE sales.theirs PURGE")).rejects.toThrow("registered from outside")
  })
})
