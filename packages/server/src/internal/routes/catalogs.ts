/** The configuration, and whole catalogs. */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import { endpoints } from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { Target } from "../../Authorizer.js"
import { answer, noContent } from "../http/answer.js"
import { advertisedLifetime } from "../http/idempotency.js"
import { permits, route, targetOf } from "./route.js"
import { scopes } from "./scopes.js"
import { mayBeFiltered } from "./visible.js"

/** A catalog's name is the prefix of its paths, where these would mean something else. */
export const checkCatalogName = (name: string): Effect.Effect<void, Invalid> =>
  ["catalogs", "config", "oauth", ".", ".."].includes(name)
    ? new Invalid({ reason: `The catalog name ${name} is reserved` })
    : Effect.void

const passing = (catalog: string): Target => ({ catalog, namespace: [], passing: true })

const served = Record.keys(scopes)
  .map((name) => endpoints[name])
  .filter(({ path }) => path.startsWith("/v1/{prefix}"))
  .map(({ id }) => id)

export const config = route(endpoints.config, (call) => {
  const {
    query,
    services: { catalogs }
  } = call
  const name = query.get("warehouse") || catalogs.defaultName
  return {
    targets: [passing(name)],
    run: Effect.gen(function* () {
      yield* catalogs.get(name)
      return answer(endpoints.config, {
        // PyIceberg looks for this only here.
        defaults: mayBeFiltered(call) ? { "scan-planning-mode": "server" } : {},
        overrides: { prefix: encodeURIComponent(name) },
        endpoints: served,
        "idempotency-key-lifetime": advertisedLifetime
      })
    })
  }
})

export const listCatalogs = route(endpoints.listCatalogs, (call) => ({
  targets: [],
  run: call.services.warehouse.listCatalogs.pipe(
    Effect.flatMap((all) => Effect.filter(all, ({ name }) => permits(call, call.scope, passing(name)))),
    Effect.map((catalogs) => answer(endpoints.listCatalogs, { catalogs }))
  )
}))

export const loadCatalog = route(endpoints.loadCatalog, ({ catalog, services }) => ({
  targets: [passing(catalog)],
  run: Effect.map(services.warehouse.loadCatalog(catalog), (info) => answer(endpoints.loadCatalog, info))
}))

export const createCatalog = route(endpoints.createCatalog, ({ caller, services }, { name, properties }) => ({
  targets: [{ catalog: name, namespace: [] }],
  run: Effect.gen(function* () {
    yield* checkCatalogName(name)
    // The root of one catalog could take in the folders of another.
    const isUnlimited = caller.standings.every(
      ({ limits, scopes }) => limits === undefined && scopes.includes("catalog:write")
    )
    if (properties["location"] !== undefined && !isUnlimited) {
      return yield* new Forbidden({ reason: "only a principal without limits may choose a catalog's location" })
    }
    return answer(endpoints.createCatalog, yield* services.warehouse.createCatalog(name, properties))
  }),
  replay: Effect.map(services.warehouse.loadCatalog(name), (info) => answer(endpoints.createCatalog, info)),
  keepsReply: true
}))

export const dropCatalog = route(endpoints.dropCatalog, (call) => ({
  targets: [targetOf(call)],
  run: Effect.as(call.services.warehouse.dropCatalog(call.catalog), noContent),
  replay: Effect.succeed(noContent)
}))
