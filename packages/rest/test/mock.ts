/** A scripted catalog with one table on a scripted S3 store, for peers that cannot run in a test. */
import { Session, SessionCatalog, SessionContext } from "@effect-iceberg/core"
import { TableMetadata, TableSchema, Type } from "@effect-iceberg/format"
import * as Json from "@effect-iceberg/format/private/Json"
import * as Loopback from "@effect-iceberg/interop/Loopback"
import { Context, Effect, Either, Layer, Schema } from "effect"
import { RestCatalog } from "../src/index.js"

export const location = "s3://lake/ns/t"
export const schema = TableSchema.make({ id: Type.long, region: Type.string })

export const metadataOf = (changes = {}) =>
  Either.getOrThrow(
    TableMetadata.make(
      { schema, location, ...changes },
      { tableUuid: "9c12d441-03fe-4693-9a96-a0705ddf69c1", nowMs: 1 }
    )
  )

export const keys = (id) => ({ "s3.access-key-id": id, "s3.secret-access-key": "secret" })
export const temporary = (id) => ({ ...keys(id), "s3.session-token": "token" })
export const refusal = (code, type, message) => [code, { error: { code, type, message } }]
export const keyOf = ({ headers }) =>
  /Credential=([^/]+)/.exec(headers.authorization ?? "")?.[1] ?? headers.authorization

export const as = (credentials, more = {}) => Session.withSession(SessionContext.make({ credentials, ...more }))
export const asAlice = as({ token: "alice" })

/** `answer(request, loaded)` gives a body, or a status with a body and headers. `loaded(reply)` is a load's reply. */
export const startPeer = (answer, { config = {}, options = {} } = {}) =>
  Effect.gen(function* () {
    const store = yield* Loopback.serve(({ method, query }, response) =>
      response.end(query.has("delete") ? "<DeleteResult/>" : method === "GET" ? "data" : "")
    )
    const loaded = ({ config: own = {}, metadata = metadataOf(), ...rest } = {}) => ({
      "metadata-location": `${metadata.location}/metadata/1.json`,
      metadata: Schema.encodeSync(TableMetadata.FromJson)(metadata),
      config: { "s3.endpoint": store.url, ...own },
      ...rest
    })
    const server = yield* Loopback.serve((request, response) => {
      const path = request.target.split("?")[0]
      const call = {
        ...request,
        line: `${request.method} ${path}`,
        mode: request.headers["x-iceberg-access-delegation"],
        json: Either.getOrUndefined(Json.parse(request.body.toString()))
      }
      const reply = path.endsWith("/v1/config")
        ? typeof config === "function"
          ? config(call)
          : config
        : answer(call, loaded)
      const [status, body, headers] = Array.isArray(reply) ? reply : [200, reply]
      response.writeHead(status, headers).end(typeof body === "string" ? body : Json.stringify(body ?? {}))
    })
    const services = yield* Layer.build(RestCatalog.layer({ uri: server.url, ...options }))
    const catalog = Context.get(services, SessionCatalog.SessionCatalog)
    return {
      catalog,
      store,
      server,
      /** The requests since the configuration, which it forgets. */
      drain: () => server.received.splice(0).filter(({ target }) => !target.includes("/v1/config")),
      read: (file = `${location}/f`, name = "ns.t") =>
        Effect.flatMap(catalog.loadTable(name), ({ files }) => files.read(file))
    }
  })

export const modesOf = (requests) =>
  requests
    .filter(({ target }) => /tables(\/\w+)?$/.test(target))
    .map(({ headers }) => headers["x-iceberg-access-delegation"])

export const failureOf = (effect) => Effect.map(Effect.flip(effect), (error) => `${error._tag}: ${error.message}`)
