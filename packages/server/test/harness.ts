/** A real server on a free port, with a clock that tests move, and plain HTTP calls to it. */
import * as Json from "@effect-iceberg/format/private/Json"
import { Clock, Effect, Layer, Logger, ManagedRuntime, Redacted, Tracer } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Principals, Rights, Roles, Server } from "../src/index.js"

export const schema = { type: "struct", fields: [{ id: 1, name: "id", type: "long", required: false }] }

export const viewOf = (name) => ({
  name,
  schema,
  "view-version": {
    "version-id": 1,
    "schema-id": 0,
    "timestamp-ms": 1,
    summary: {},
    representations: [{ type: "sql", sql: "SELECT 1 AS id", dialect: "duckdb" }],
    "default-namespace": []
  }
})

export const setProperties = (updates) => ({ requirements: [], updates: [{ action: "set-properties", updates }] })

/** A commit that adds a table's first snapshot, and so can land only once. */
export const firstSnapshot = (id) => ({
  requirements: [{ type: "assert-ref-snapshot-id", ref: "main", "snapshot-id": null }],
  updates: [
    {
      action: "add-snapshot",
      snapshot: {
        "snapshot-id": id,
        "sequence-number": 1,
        "timestamp-ms": Date.now(),
        "manifest-list": "file:///list.avro",
        summary: { operation: "append" }
      }
    },
    { action: "set-snapshot-ref", "ref-name": "main", type: "branch", "snapshot-id": id }
  ]
})

export const send = async (url, init) => {
  const response = await fetch(url, init)
  const text = await response.text()
  const body = text === "" ? undefined : Effect.runSync(Json.parse(text))
  return { status: response.status, headers: response.headers, text, body }
}

/** Calls such as `api("GET /v1/config")`. A path with no leading slash is below the default catalog. */
export const apiOf =
  (url, token) =>
  (route, body, headers = {}) => {
    const [method, path] = route.split(" ")
    return send(url + (path.startsWith("/") ? path : `/v1/iceberg/${path}`), {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: body === undefined || typeof body === "string" ? body : Json.stringify(body)
    })
  }

const observers = (lines, clock) => {
  const logger = Logger.map(Logger.logfmtLogger, (line) => void lines.logs.push(line))
  const native = Effect.runSync(Effect.tracer)
  const tracer = Tracer.make({
    span: (...args) => {
      const span = native.span(...args)
      lines.spans.push(span)
      return span
    },
    context: (run) => run()
  })
  const now = () => Date.now() + clock.aheadMs
  return Layer.mergeAll(
    Logger.replace(Logger.defaultLogger, logger),
    Layer.setTracer(tracer),
    Layer.setClock(Object.assign(Clock.make(), { unsafeCurrentTimeMillis: now, currentTimeMillis: Effect.sync(now) }))
  )
}

/** `replace` is a layer that stands between the standard services and the listener. `around` wraps its start. */
export const start = async ({ replace = Layer.empty, around = (effect) => effect, ...given } = {}) => {
  const options = { ...given, warehouse: given.warehouse ?? mkdtempSync(join(tmpdir(), "effect-iceberg-")) }
  const lines = { logs: [], spans: [] }
  const clock = { aheadMs: 0 }
  const runtime = ManagedRuntime.make(
    Layer.scopedContext(around(Layer.build(Server.layerListener(options)))).pipe(
      Layer.provide(replace),
      Layer.provideMerge(Server.layerServices(options)),
      Layer.provide(observers(lines, clock))
    )
  )
  const { url, metricsUrl } = await runtime.runPromise(Server.Server)
  const principals = await runtime.runPromise(Principals.Principals)
  let clients = 0

  const grant = (form, headers) =>
    send(`${url}/v1/oauth/tokens`, { method: "POST", body: new URLSearchParams(form), headers })

  /** Adds a client, and signs it in. */
  const client = async (rights = {}, id = `client${++clients}`) => {
    const credential = await Effect.runPromise(principals.addClient(id, { scopes: Rights.allScopes, ...rights }))
    const form = { client_id: id, client_secret: Redacted.value(credential).split(":")[1] }
    const token = (await grant({ grant_type: "client_credentials", ...form })).body.access_token
    return { id, form, token, api: apiOf(url, token) }
  }

  return {
    ...lines,
    url,
    metricsUrl,
    warehouse: options.warehouse,
    principals,
    roles: await runtime.runPromise(Roles.Roles),
    run: runtime.runPromise,
    grant,
    client,
    as: (token) => apiOf(url, token),
    now: () => Date.now() + clock.aheadMs,
    advance: (seconds) => void (clock.aheadMs += seconds * 1000),
    stop: () => runtime.dispose(),
    remove: async () => {
      await runtime.dispose()
      rmSync(options.warehouse, { recursive: true, force: true })
    }
  }
}
