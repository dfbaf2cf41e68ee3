/** The admin routes, written once for the server and for its client. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type * as Admin from "../../Admin.js"
import { ClientSettings, Role, Scopes, strict, UserSettings } from "../roles/definition.js"

/** A request's fields are the path's parameters, and then the JSON body of a POST or PUT, or else the query. */
export interface Operation<Request, Reply> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE"
  readonly path: string
  readonly request: Schema.Schema<Request, Request>
  readonly reply: Schema.Schema<Reply, Reply>
  readonly run: (admin: Admin.Service, request: Request) => Effect.Effect<Reply, CatalogError>
}

const operation = <Request, Reply>(
  method: Operation<Request, Reply>["method"],
  path: string,
  request: Schema.Schema<Request>,
  reply: Schema.Schema<Reply>,
  run: Operation<Request, Reply>["run"]
): Operation<Request, Reply> => ({ method, path: `/admin/v1/${path}`, request, reply, run })

const id = { id: Schema.String }
const name = { name: Schema.String }
const userName = { issuer: Schema.String, subject: Schema.String }

const Nothing = strict({})
const ClientRequest = strict({ ...id, ...ClientSettings.fields })
const UserRequest = strict({ ...userName, ...UserSettings.fields })
const Credential = Schema.Struct({ credential: Schema.String })

const Clients = Schema.Struct({
  clients: Schema.Array(Schema.Struct({ ...ClientRequest.fields, scopes: Scopes, impersonator: Schema.Boolean }))
})
const Users = Schema.Struct({ principals: Schema.Array(Schema.Struct({ ...UserRequest.fields, scopes: Scopes })) })
const Roles = Schema.Struct({ roles: Schema.Array(Schema.Struct({ ...name, ...Role.fields })) })

const revealed = Effect.map((credential: Redacted.Redacted) => ({ credential: Redacted.value(credential) }))

export const operations = {
  listRoles: operation("GET", "roles", Nothing, Roles, (admin) => Effect.bindTo(admin.listRoles, "roles")),
  setRole: operation(
    "PUT",
    "roles/{name}",
    strict({ ...name, ...Role.fields }),
    Schema.Void,
    (admin, { name, ...role }) => admin.setRole(name, role)
  ),
  removeRole: operation("DELETE", "roles/{name}", strict(name), Schema.Void, (admin, { name }) =>
    admin.removeRole(name)
  ),

  listClients: operation("GET", "clients", Nothing, Clients, (admin) => Effect.bindTo(admin.listClients, "clients")),
  addClient: operation("POST", "clients", ClientRequest, Credential, (admin, { id, ...settings }) =>
    revealed(admin.addClient(id, settings))
  ),
  setClient: operation("PUT", "clients/{id}", ClientRequest, Schema.Void, (admin, { id, ...settings }) =>
    admin.setClient(id, settings)
  ),
  rotateSecret: operation(
    "POST",
    "clients/{id}/rotate",
    strict({ ...id, "grace-seconds": Schema.optional(Schema.JsonNumber.pipe(Schema.nonNegative())) }),
    Credential,
    (admin, request) =>
      revealed(admin.rotateSecret(request.id, { grace: Duration.seconds(request["grace-seconds"] ?? 0) }))
  ),
  removeClient: operation("DELETE", "clients/{id}", strict(id), Schema.Void, (admin, { id }) => admin.removeClient(id)),

  // A user's name is no part of the path, where a subject such as `..` could not stand.
  listUsers: operation("GET", "principals", Nothing, Users, (admin) => Effect.bindTo(admin.listUsers, "principals")),
  addUser: operation("POST", "principals", UserRequest, Schema.Void, (admin, { issuer, subject, ...settings }) =>
    admin.addUser({ issuer, subject }, settings)
  ),
  setUser: operation("PUT", "principals", UserRequest, Schema.Void, (admin, { issuer, subject, ...settings }) =>
    admin.setUser({ issuer, subject }, settings)
  ),
  removeUser: operation("DELETE", "principals", strict(userName), Schema.Void, (admin, user) => admin.removeUser(user)),

  rotateKeys: operation("POST", "keys/rotate", Nothing, Schema.Struct({ kid: Schema.String }), (admin) =>
    Effect.bindTo(admin.rotateKeys, "kid")
  )
}

export type Name = keyof typeof operations

export const hasBody = (method: string): boolean => method === "POST" || method === "PUT"
