/** What the routes of tables and of views do alike. */
import { CommitStateUnknown, Forbidden, NoSuchTable, NoSuchView } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { TableUpdate } from "@effect-iceberg/format/TableUpdate"
import type { ViewUpdate } from "@effect-iceberg/format/ViewUpdate"
import { endpoints } from "@effect-iceberg/rest/private/Protocol"
import * as Claims from "@effect-iceberg/sql-catalog/private/Claims"
import * as Location from "@effect-iceberg/storage/Location"
import * as Effect from "effect/Effect"
import * as Rights from "../../Rights.js"
import { answer, noContent, Refusal } from "../http/answer.js"
import { pageOf } from "./paging.js"
import { authorizeMove, writeAccessOf } from "./rights.js"
import { type Call, inCatalog, permits, type Result, type Route, route, targetOf } from "./route.js"

export type Kind = "Table" | "View"

export const nameTaken = (message: string): Refusal =>
  new Refusal({ code: 409, type: "AlreadyExistsException", message })

export const list = (kind: Kind): Route =>
  route(endpoints[`list${kind}s`], (call) => ({
    targets: [targetOf(call)],
    run: inCatalog(call, (catalog) => catalog[`list${kind}s`](call.identifier.namespace)).pipe(
      Effect.flatMap((all) => pageOf(call, all, (identifier) => targetOf(call, identifier))),
      Effect.map(({ items, next }) => answer(endpoints[`list${kind}s`], { identifiers: items, ...next }))
    )
  }))

export const checkExists = (call: Call, kind: Kind): Result<void> => {
  const { identifier } = call
  return Effect.flatMap(
    inCatalog(call, (catalog) => (kind === "Table" ? catalog.tableExists(identifier) : catalog.viewExists(identifier))),
    (found) => (found ? Effect.void : Effect.fail(new (kind === "Table" ? NoSuchTable : NoSuchView)({ identifier })))
  )
}

export const exists = (kind: Kind): Route =>
  route(endpoints.tableExists, (call) => ({
    targets: [targetOf(call)],
    run: Effect.as(checkExists(call, kind), noContent)
  }))

export const rename = (kind: Kind): Route =>
  route(endpoints[`rename${kind}`], (call, { source, destination }) => ({
    targets: [targetOf(call, source), targetOf(call, destination)],
    run: authorizeMove(call, source, destination).pipe(
      Effect.zipRight(inCatalog(call, (catalog) => catalog[`rename${kind}`](source, destination))),
      Effect.catchTag("AlreadyExists", (error) =>
        nameTaken(`Cannot rename ${Identifier.format(source)} to ${error.subject}. ${error.kind} already exists`)
      ),
      Effect.as(noContent)
    ),
    replay: Effect.succeed(noContent)
  }))

const readScopes = ["table:read", "table:data"] as const

/** A caller may take the files that another table left only if it could have renamed that table, and gain no right. */
export const claiming = (call: Call): (<A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) =>
  Claims.judgedBy((former, claimant) =>
    Effect.gen(function* () {
      if ((yield* writeAccessOf({ ...call, catalog: former.catalog }, former)) !== "all") return false
      if (former.catalog === call.catalog && !(yield* Effect.isSuccess(authorizeMove(call, former, claimant))))
        return false
      return yield* Effect.every(readScopes, (scope) =>
        Effect.zipWith(permits(call, scope, former), permits(call, scope, claimant), (had, has) => had || !has)
      )
    })
  )

/** Says, in the words that Java's clients know, when the other kind of entry holds the name. */
export const creating = <A>(call: Call, kind: Kind, effect: Result<A>): Result<A> =>
  Effect.mapError(claiming(call)(effect), (error) =>
    error._tag === "AlreadyExists" && error.kind !== kind
      ? nameTaken(`${error.kind} with same name already exists: ${error.subject}`)
      : error
  )

/** Reads the reply to a change that has landed. A failure here must not pass for the failure of that change. */
export const afterLanding = <A>(effect: Result<A>): Result<A> =>
  Effect.mapError(
    effect,
    (error) =>
      new CommitStateUnknown({
        reason: `The change was made, but its result cannot be shown. ${error.message}`,
        snapshotIds: [],
        replayable: true
      })
  )

/** A commit may repeat in its body the name that its path has. */
export const checkSameName = (call: Call, named: Identifier.Identifier | undefined): Result<void> =>
  named === undefined || Identifier.key(named) === Identifier.key(call.identifier)
    ? Effect.void
    : new Invalid({
        reason: `The body names ${Identifier.format(named)}, but the path names ${Identifier.format(call.identifier)}`
      })

const checkUnder = (call: Call, limits: ReadonlyArray<Rights.Place>, location: string): Result<void> =>
  Effect.gen(function* () {
    for (const { catalog, namespace } of limits) {
      if (catalog !== call.catalog) continue
      const folder = yield* call.services.warehouse.namespaceLocation(catalog, namespace)
      if (Location.contains(folder, location) && !Location.contains(location, folder)) return
    }
    return yield* new Forbidden({ reason: `the location ${location} is not under a namespace of ${call.identity}` })
  })

/** A principal with limits may name only locations under its namespaces. The catalog makes the other checks. */
export const checkLocation = (call: Call, location: string | undefined): Result<void> => {
  const { limits } = call.caller.rights
  return limits === undefined || !location ? Effect.void : checkUnder(call, limits, location)
}

export const checkMoves = (call: Call, updates: ReadonlyArray<TableUpdate | ViewUpdate>): Result<void> =>
  Effect.forEach(
    updates.filter((update) => update.action === "set-location"),
    ({ location }) => checkLocation(call, location),
    { discard: true }
  )

/**
 * The location that a registered file names is not known yet. The catalog requires it to hold the file, and not to
 * hold the folder of the path's namespace. So it lies under any limit that holds both of those.
 */
export const checkRegistered = (call: Call, metadataLocation: string): Result<void> => {
  const { limits, scopes } = call.caller.rights
  const around = limits?.filter((limit) => Rights.reaches({ scopes, limits: [limit] }, targetOf(call)))
  return around === undefined ? Effect.void : checkUnder(call, around, metadataLocation)
}
