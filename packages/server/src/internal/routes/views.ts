import type { View } from "@effect-iceberg/core/CatalogBackend"
import { CommitConflict } from "@effect-iceberg/core/CatalogError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import { endpoints } from "@effect-iceberg/rest/private/Protocol"
import * as Effect from "effect/Effect"
import { type Answer, answer, noContent, Refusal } from "../http/answer.js"
import * as Entries from "./entries.js"
import { type Call, inCatalog, type Result, route, targetOf } from "./route.js"

export const listViews = Entries.list("View")
export const viewExists = Entries.exists("View")
export const renameView = Entries.rename("View")

const loaded = ({ metadata, metadataLocation }: View): Answer =>
  answer(endpoints.loadView, { "metadata-location": metadataLocation, metadata, config: {} })

/** Java's clients leave some checks of a view to the server, and expect the exception that their own would throw. */
const saved = (save: Result<View>): Result<Answer> =>
  save.pipe(
    Effect.catchTag("Invalid", ({ message }) => new Refusal({ code: 400, type: "IllegalArgumentException", message })),
    Effect.map(loaded)
  )

const load = (call: Call, identifier: Identifier): Result<Answer> =>
  inCatalog(call, (catalog) => Effect.map(catalog.loadView(identifier), loaded))

export const loadView = route(endpoints.loadView, (call) => ({
  targets: [targetOf(call)],
  run: load(call, call.identifier)
}))

export const createView = route(endpoints.createView, (call, { name, "view-version": version, ...definition }) => {
  const identifier = { namespace: call.identifier.namespace, name }
  return {
    targets: [targetOf(call, identifier)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        yield* Entries.checkLocation(call, definition.location)
        return yield* saved(Entries.creating(call, "View", catalog.createView(identifier, { ...definition, version })))
      })
    ),
    replay: Entries.afterLanding(load(call, identifier))
  }
})

export const registerView = route(endpoints.registerView, (call, { name, "metadata-location": location }) => {
  const identifier = { namespace: call.identifier.namespace, name }
  return {
    targets: [targetOf(call, identifier)],
    run: inCatalog(call, (catalog) =>
      Effect.gen(function* () {
        yield* Entries.checkRegistered(call, location)
        return loaded(yield* Entries.creating(call, "View", catalog.registerView(identifier, location)))
      })
    ),
    replay: Entries.afterLanding(load(call, identifier))
  }
})

export const updateView = route(endpoints.updateView, (call, { identifier, requirements, updates }) => ({
  targets: [targetOf(call)],
  run: inCatalog(call, (catalog) =>
    Effect.gen(function* () {
      yield* Entries.checkSameName(call, identifier)
      yield* Entries.checkMoves(call, updates)
      const [viewUuid, other] = new Set(requirements.map(({ uuid }) => uuid.toLowerCase()))
      if (other !== undefined) return yield* new CommitConflict({ reason: "Requirement failed: a view has one UUID" })
      return yield* saved(
        Entries.claiming(call)(catalog.updateView({ identifier: call.identifier, viewUuid, updates }))
      )
    })
  ),
  replay: Entries.afterLanding(load(call, call.identifier))
}))

export const dropView = route(endpoints.dropView, (call) => ({
  targets: [targetOf(call)],
  run: inCatalog(call, (catalog) => Effect.as(catalog.dropView(call.identifier), noContent)),
  replay: Effect.succeed(noContent)
}))
