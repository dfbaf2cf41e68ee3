/**
 * Loads and commits over 32 connections, each with a table of its own. Both servers keep their state on the local disk.
 * Ours checks a token for each request, and SeaweedFS has none to check.
 */
import * as Process from "@effect-iceberg/interop/Process"
import * as SeaweedFs from "@effect-iceberg/interop/SeaweedFs"
import { Array, Cause, Effect, Either, Schema } from "effect"
import { createInterface } from "node:readline"
import { Pool } from "undici"
import * as Answers from "../Answers.js"
import type { Case } from "../Case.js"
import { Unable, workerPath } from "../Contestant.js"
import * as Lake from "../data/lake.js"
import type { Finding } from "../Finding.js"
import { effort } from "../effort.js"
import * as Race from "../Race.js"

const connections = 32
const windowMs = effort(1000, 600)

const schema = {
  type: "struct",
  fields: Array.makeBy(16, (index) => ({ id: index + 1, name: `c${index}`, type: "long", required: false }))
}

const read = <A, I>(schema: Schema.Schema<A, I>) => Schema.decodeUnknownSync(Schema.parseJson(schema))
const Properties = Schema.Record({ key: Schema.String, value: Schema.String })
const readToken = read(Schema.Struct({ access_token: Schema.String }))
const readConfig = read(Schema.Struct({ defaults: Properties, overrides: Properties }))
const readTable = read(
  Schema.Struct({ metadata: Schema.Struct({ "table-uuid": Schema.String, properties: Schema.optional(Properties) }) })
)

/** Gives the body of a successful reply. */
type Send = (path: string, body?: unknown) => Promise<string>

const connect = (uri: string, headers: Readonly<Record<string, string>>) =>
  Effect.acquireRelease(
    Effect.sync(() => new Pool(uri, { connections })),
    (pool) => Effect.promise(() => pool.destroy())
  ).pipe(
    Effect.map((pool): Send => async (path, body) => {
      const reply = await pool.request({
        path,
        headers: { "content-type": "application/json", ...headers },
        ...(body === undefined ? { method: "GET" } : { method: "POST", body: JSON.stringify(body) })
      })
      const text = await reply.body.text()
      if (reply.statusCode !== 200) throw new Error(`${path} gave ${reply.statusCode}: ${text}`)
      return text
    })
  )

/** Node takes some thousands of requests to compile a server's code, and a server runs for far longer. */
const warmUpWindows = effort(8, 2)

/** The median rate of three windows, after those that warm up. */
const rateOf = async (requests: ReadonlyArray<() => Promise<unknown>>): Promise<number> => {
  const rates: Array<number> = []
  while (rates.length < warmUpWindows + 3) {
    const start = performance.now()
    let count = 0
    const loop = async (request: () => Promise<unknown>) => {
      for (; performance.now() - start < windowMs; count++) await request()
    }
    await Promise.all(requests.map(loop))
    rates.push((count * 1000) / (performance.now() - start))
  }
  return Race.median(rates.slice(warmUpWindows))
}

const makeTable = async (send: Send, tables: string, name: string) => {
  const path = `${tables}/${name}`
  const { metadata } = readTable(await send(tables, { name, schema }))
  const requirements = [{ type: "assert-table-uuid", uuid: metadata["table-uuid"] }]
  let commits = 0
  return {
    load: () => send(path),
    commit: () => send(path, { requirements, updates: [{ action: "set-properties", updates: { n: `${++commits}` } }] }),
    lostCommits: async () => commits - Number(readTable(await send(path)).metadata.properties?.["n"])
  }
}

const drive = async (send: Send, warehouse: string) => {
  const config = readConfig(await send(`/v1/config?warehouse=${encodeURIComponent(warehouse)}`))
  const prefix = config.overrides["prefix"] ?? config.defaults["prefix"]
  const namespaces = prefix === undefined ? "/v1/namespaces" : `/v1/${prefix}/namespaces`
  await send(namespaces, { namespace: ["bench"] })
  const tables = []
  while (tables.length < connections) {
    tables.push(await makeTable(send, `${namespaces}/bench/tables`, `t${tables.length}`))
  }

  return {
    reply: (await tables[0]?.load()) ?? "",
    Loads: await rateOf(tables.map((table) => table.load)),
    Commits: await rateOf(tables.map((table) => table.commit)),
    lost: await Promise.all(tables.map((table) => table.lostCommits()))
  }
}

const measure = (uri: string, warehouse: string, headers: Readonly<Record<string, string>>) =>
  connect(uri, headers).pipe(
    Effect.andThen((send) => Effect.promise(() => drive(send, warehouse))),
    Effect.tap(({ lost }) => Answers.agree([lost.map(() => 0)], [lost]))
  )

const ourServer = Effect.gen(function* () {
  const { credential, uri } = yield* Lake.serve(yield* Process.tempFolder, "driver")
  const [id = "", secret = ""] = credential.split(":")
  const body = new URLSearchParams({ grant_type: "client_credentials", client_id: id, client_secret: secret })
  const reply = yield* Effect.promise(async () =>
    (await fetch(`${uri}/v1/oauth/tokens`, { method: "POST", body })).text()
  )
  return yield* measure(uri, "iceberg", { authorization: `Bearer ${readToken(reply).access_token}` })
}).pipe(Effect.scoped)

const seaweedFs = SeaweedFs.start.pipe(
  Effect.flatMap(({ catalogUri, location }) => measure(catalogUri, location, {})),
  Effect.scoped,
  Effect.catchAllDefect((defect) => new Unable({ message: Cause.pretty(Cause.die(defect)) }))
)

const bareNode = Effect.fnUntraced(function* (reply: string) {
  const { child } = yield* Process.start(process.execPath, [workerPath("bare"), reply], { interactive: true })
  const port = yield* Effect.promise(() => createInterface({ input: child.stdout! })[Symbol.asyncIterator]().next())
  const send = yield* connect(`http://127.0.0.1:${port.value}`, {})
  return yield* Effect.promise(() => rateOf(Array.replicate(() => send("/"), connections)))
}, Effect.scoped)

export const server: Case = Effect.gen(function* () {
  const ours = yield* ourServer
  const theirs = yield* Effect.either(seaweedFs)
  const bare = { name: "the same bytes from node:http", value: Either.right(yield* bareNode(ours.reply)) }
  const rates = (["Loads", "Commits"] as const).map((measure): Finding => ({
    measure,
    unit: "/s",
    ours: ours[measure],
    against: { name: "SeaweedFS", value: Either.map(theirs, (rates) => rates[measure]) }
  }))
  return [{ measure: "Loads", unit: "/s", ours: ours.Loads, against: bare }, ...rates]
})
