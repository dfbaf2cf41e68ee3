/** The admin routes. No scope opens them. */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as UniqueKeys from "@effect-iceberg/format/private/UniqueKeys"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type * as Admin from "../../Admin.js"
import { identityOf } from "../../Principals.js"
import { allScopes } from "../../Rights.js"
import { type Name, type Operation, operations } from "../admin/operations.js"
import type { Admitted } from "../auth/authenticator.js"
import { type Answer, type Failure, noContent } from "../http/answer.js"
import type { Audit } from "../http/audit.js"

/** A token that was narrowed, or exchanged for someone, may have been handed on, so it carries no such power. */
export const authorize = ({ actors, authority, principal, standings }: Admitted): Either.Either<void, Forbidden> => {
  if (principal.kind !== "client" || standings[0]?.admin !== true) {
    return Either.left(new Forbidden({ reason: `${identityOf(principal)} is not a client marked as an admin` }))
  }
  return actors.length === 0 && authority.scopes.length === allScopes.length
    ? Either.void
    : Either.left(new Forbidden({ reason: "administration needs the client's own token, asked for with no scope" }))
}

export interface Request {
  /** From the path and the query. */
  readonly parameters: Readonly<Record<string, string>>
  readonly body: string
}

type Route = (admin: Admin.Service, request: Request, audit: Audit) => Effect.Effect<Answer, Failure>

const routeOf =
  <A, B>({ request, run }: Operation<A, B>): Route =>
  (admin, { body, parameters }, audit) =>
    Effect.gen(function* () {
      const json = body === "" ? {} : yield* Json.parse(body)
      if (!Predicate.isRecord(json)) return yield* new Invalid({ reason: "The request's body must be a JSON object" })
      yield* UniqueKeys.check(body)
      const fields = { ...json, ...parameters }
      const names = ["name", "id", "issuer", "subject"].map((key) => fields[key])
      audit.notes["target"] = names.filter(Predicate.isString).join("#")
      const reply = yield* run(admin, yield* Json.decode(request, "request")(fields))
      return reply === undefined ? noContent : { status: 200, body: Json.stringify(reply) }
    })

export const routes: Readonly<Record<Name, Route>> = {
  listRoles: routeOf(operations.listRoles),
  setRole: routeOf(operations.setRole),
  removeRole: routeOf(operations.removeRole),
  listClients: routeOf(operations.listClients),
  addClient: routeOf(operations.addClient),
  setClient: routeOf(operations.setClient),
  rotateSecret: routeOf(operations.rotateSecret),
  removeClient: routeOf(operations.removeClient),
  listUsers: routeOf(operations.listUsers),
  addUser: routeOf(operations.addUser),
  setUser: routeOf(operations.setUser),
  removeUser: routeOf(operations.removeUser),
  rotateKeys: routeOf(operations.rotateKeys)
}

export const isRoute = (name: string): name is Name => Object.hasOwn(routes, name)
