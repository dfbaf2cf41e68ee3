import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Send } from "@effect-iceberg/storage/private/Http"
import { isTrue } from "@effect-iceberg/storage/private/StorageProperties"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Protocol from "../../private/Protocol.js"
import { type Api, makeApi, type Prove, type Server } from "./api.js"
import { hasStorageKeys, isStorageKey } from "./grants.js"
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
    ...(isTrue(properties["view-endpoints-supported"]) ? views : [])
  ].map((endpoint) => endpoint.id)
}

/** The configuration as the catalog gives it to whoever `api` acts for. */
export const readConfig = <R>(api: Api<R>): Effect.Effect<Protocol.Reply<"config">, CatalogError, R> => {
  const warehouse = api.server.properties["warehouse"]
  return api.call(config, { body: undefined, query: { warehouse: warehouse && encodeURIComponent(warehouse) } })
}

/** Reads `/v1/config`, under the service's own proof. */
export const discover = (
  name: string,
  own: Properties,
  send: Send,
  prove: Prove<never>
): Effect.Effect<Server, CatalogError> =>
  Effect.gen(function* () {
    const settings = yield* settingsOf(own)
    const unknown: Server = {
      name: own["warehouse"] ?? name,
      properties: own,
      settings,
      endpoints: new Set([config.id]),
      takesIdempotencyKeys: false,
      sharesKeys: false
    }
    const reply = yield* readConfig(makeApi(unknown, makeTransport(send, settings), prove))

    const merged = { ...reply.defaults, ...own, ...reply.overrides }
    const properties = Record.filter(merged, (_, key) => !isStorageKey(key))
    const listed = reply.endpoints?.length ? reply.endpoints : assumedEndpoints(properties)
    return {
      name,
      properties,
      // How to authenticate is the application's choice, and no override of the server's.
      settings: yield* settingsOf({ ...properties, "rest.auth.type": settings.authType, "rest.sigv4-enabled": "" }),
      endpoints: new Set([config.id, ...listed]),
      takesIdempotencyKeys: reply["idempotency-key-lifetime"] !== undefined,
      sharesKeys: hasStorageKeys({ ...reply.defaults, ...reply.overrides })
    }
  }).pipe(withOpaqueSpan("iceberg.catalog.config"))
