/** The client of the admin routes. */
import { type CatalogError, CatalogUnavailable, Forbidden, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Json from "@effect-iceberg/format/private/Json"
import * as AuthSession from "@effect-iceberg/rest/AuthSession"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import { HttpClient } from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type * as Admin from "../../Admin.js"
import { hasBody, type Operation, operations } from "./operations.js"

const timeout = Duration.minutes(1)

const failureOf = (status: number, body: string): CatalogError => {
  const reason = Either.match(Protocol.errorBody.decode(body), {
    onLeft: () => `the server answered ${status}`,
    onRight: ({ error }) => error.message
  })
  if (status === 401) return new Unauthenticated({ reason })
  if (status === 403) return new Forbidden({ reason })
  return status < 500 ? new Invalid({ reason }) : new CatalogUnavailable({ reason })
}

const requestOf = (
  uri: string,
  { method, path }: Pick<Operation<never, never>, "method" | "path">,
  fields: Readonly<Record<string, unknown>>
): HttpClientRequest.HttpClientRequest => {
  const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => encodeURIComponent(String(fields[name])))
  const rest = Record.filter(fields, (_, name) => !path.includes(`{${name}}`))
  const request = HttpClientRequest.make(method)(uri.replace(/\/+$/, "") + filled)
  return hasBody(method)
    ? HttpClientRequest.bodyUnsafeJson(request, rest)
    : HttpClientRequest.setUrlParams(request, Record.map(rest, String))
}

const concealed = Effect.map(({ credential }: { readonly credential: string }) => Redacted.make(credential))

/** A change is sent once: a repeat of one whose reply was lost could replace a secret that nobody has seen. */
export const make = (options: Admin.RemoteOptions): Effect.Effect<Admin.Service, CatalogError, HttpClient> =>
  Effect.gen(function* () {
    const http = yield* HttpClient
    const tokens = yield* AuthSession.make(options)

    const send = <Request extends object, Reply>(
      operation: Operation<Request, Reply>,
      fields: NoInfer<Request>
    ): Effect.Effect<Reply, CatalogError> =>
      Effect.gen(function* () {
        const bearer = yield* tokens.service
        if (bearer === undefined) return yield* new Unauthenticated({ reason: "give an admin client's credential" })
        const request = requestOf(options.uri, operation, Object.fromEntries(Object.entries(fields)))
        const [status, body] = yield* http.execute(HttpClientRequest.bearerToken(request, bearer.token)).pipe(
          Effect.flatMap((response) => Effect.map(response.text, (text) => [response.status, text] as const)),
          Effect.timeout(timeout),
          // The error holds the request, and so the token.
          Effect.mapError(
            () => new CatalogUnavailable({ reason: `no answer to ${operation.method} ${operation.path}` })
          )
        )
        if (status >= 300) return yield* failureOf(status, body)
        return yield* Json.decode(operation.reply, "reply")(body === "" ? undefined : yield* Json.parse(body))
      })

    return {
      listRoles: Effect.map(send(operations.listRoles, {}), ({ roles }) => roles),
      setRole: (name, role) => send(operations.setRole, { ...role, name }),
      removeRole: (name) => send(operations.removeRole, { name }),

      listClients: Effect.map(send(operations.listClients, {}), ({ clients }) => clients),
      addClient: (id, settings) => concealed(send(operations.addClient, { ...settings, id })),
      setClient: (id, settings) => send(operations.setClient, { ...settings, id }),
      rotateSecret: (id, given) =>
        concealed(send(operations.rotateSecret, { id, "grace-seconds": Duration.toSeconds(given?.grace ?? 0) })),
      removeClient: (id) => send(operations.removeClient, { id }),

      listUsers: Effect.map(send(operations.listUsers, {}), ({ principals }) => principals),
      addUser: (name, settings) => send(operations.addUser, { ...settings, ...name }),
      setUser: (name, settings) => send(operations.setUser, { ...settings, ...name }),
      removeUser: ({ issuer, subject }) => send(operations.removeUser, { issuer, subject }),

      rotateKeys: Effect.map(send(operations.rotateKeys, {}), ({ kid }) => kid)
    }
  })
