import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import type { Proof } from "../../Authentication.js"
import * as Protocol from "../../Protocol.js"
import { makeApi, type Server } from "./api.js"
import { type Properties, settingsOf } from "./settings.js"
import { withOpaqueSpan } from "./span.js"
import { makeTransport } from "./transport.js"

const { config } = Protocol.endpoints

/** What a server that lists no endpoints is taken to have. */
const assumedEndpoints = (properties: Properties): ReadonlyArray<string> => {
  const { createView, dropView, listViews, loadView, renameView, updateView } = Protocol.endpoints
  const views = [listViews, loadView, createView, updateView, renameView, dropView]
  return [
    ...Object.values(Protocol.endpoints).filter((endpoint) => endpoint.assumed),
    ...(properties["view-endpoints-supported"] === "true" ? views : [])
  ].map((endpoint) => endpoint.id)
}

/** Reads `/v1/config`, under the service's own proof. */
export const discover = (
  name: string,
  own: Properties,
  prove: Effect.Effect<Proof, CatalogError>
): Effect.Effect<Server, CatalogError, HttpClient> =>
  Effect.gen(function* () {
    const settings = yield* settingsOf(own)
    const warehouse = own["warehouse"]
    const unknown: Server = {
      name: warehouse ?? name,
      properties: own,
      settings,
      endpoints: new Set([config.id]),
      takesIdempotencyKeys: false
    }
    const reply = yield* makeApi(unknown, yield* makeTransport(settings), prove).call(config, {
      body: undefined,
      query: { warehouse: warehouse && encodeURIComponent(warehouse) }
    })

    const properties = { ...reply.defaults, ...own, ...reply.overrides }
    return {
      name,
      properties,
      settings: yield* settingsOf(properties),
      endpoints: new Set(reply.endpoints?.length ? reply.endpoints : assumedEndpoints(properties)),
      takesIdempotencyKeys: reply["idempotency-key-lifetime"] !== undefined
    }
  }).pipe(withOpaqueSpan("iceberg.catalog.config"))
