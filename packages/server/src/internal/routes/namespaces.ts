import { NoSuchNamespace } from "@effect-iceberg/core/CatalogError"
import type { Namespace } from "@effect-iceberg/format/Identifier"
import { decodeNamespace, endpoints } from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import type { Target } from "../../Authorizer.js"
import { answer, noContent, Refusal } from "../http/answer.js"
import { pageOf } from "./paging.js"
import { inCatalog, route, targetOf } from "./route.js"

export const listNamespaces = route(endpoints.listNamespaces, (call) => {
  const parent = decodeNamespace(call.query.get("parent") ?? "")
  const passing = (namespace: Namespace): Target => ({ catalog: call.catalog, namespace, passing: true })
  return {
    targets: [passing(parent)],
    run: inCatalog(call, (catalog) => catalog.listNamespaces(parent)).pipe(
      Effect.flatMap((all) => pageOf(call, all, passing)),
      Effect.map(({ items, next }) => answer(endpoints.listNamespaces, { namespaces: items, ...next }))
    )
  }
})

export const createNamespace = route(endpoints.createNamespace, (call, request) => {
  const created = answer(endpoints.createNamespace, request)
  return {
    targets: [targetOf(call, request)],
    run: inCatalog(call, (catalog) =>
      Effect.as(catalog.createNamespace(request.namespace, request.properties), created)
    ),
    replay: Effect.succeed(created)
  }
})

export const loadNamespace = route(endpoints.loadNamespace, (call) => {
  const { namespace } = call.identifier
  return {
    targets: [targetOf(call)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        const stored = yield* catalog.getNamespace(namespace)
        // Trino chooses a new table's location itself, and cannot create one unless the namespace has a location.
        const location = yield* call.services.warehouse.namespaceLocation(call.catalog, namespace)
        return answer(endpoints.loadNamespace, { namespace, properties: { location, ...stored } })
      })
    )
  }
})

export const namespaceExists = route(endpoints.namespaceExists, (call) => {
  const { namespace } = call.identifier
  return {
    targets: [targetOf(call)],
    run: Effect.flatMap(
      inCatalog(call, (catalog) => catalog.namespaceExists(namespace)),
      (exists) => (exists ? Effect.succeed(noContent) : new NoSuchNamespace({ namespace }))
    )
  }
})

export const updateNamespace = route(endpoints.updateNamespace, (call, { removals = [], updates = {} }) => ({
  targets: [targetOf(call)],
  run: inCatalog(call, (catalog) =>
    Effect.gen(function* () {
      const both = removals.find((key) => Object.hasOwn(updates, key))
      if (both !== undefined) {
        const message = `Cannot both set and remove the property ${both}`
        return yield* new Refusal({ code: 422, type: "UnprocessableEntityException", message })
      }
      const changes = yield* catalog.updateNamespace(call.identifier.namespace, { updates, removals })
      return answer(endpoints.updateNamespace, changes)
    })
  ),
  replay: Effect.sync(() =>
    answer(endpoints.updateNamespace, { updated: Object.keys(updates), removed: removals, missing: [] })
  ),
  keepsReply: true
}))

export const dropNamespace = route(endpoints.dropNamespace, (call) => ({
  targets: [targetOf(call)],
  run: inCatalog(call, (catalog) => Effect.as(catalog.dropNamespace(call.identifier.namespace), noContent)),
  replay: Effect.succeed(noContent)
}))
