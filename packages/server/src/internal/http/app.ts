/** The way of a request: route, token, scope, body, limits, session, catalog, log. */
import { Forbidden, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import { traverse } from "@effect-iceberg/core/private/traverse"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import type * as Admin from "../../Admin.js"
import { identityOf } from "../../Principals.js"
import { operations } from "../admin/operations.js"
import { type Admitted, bearerOf } from "../auth/authenticator.js"
import type * as OAuth from "../auth/oauth.js"
import { stored } from "../database.js"
import { batchCredentials, loadCredentials, sign } from "../routes/access.js"
import * as AdminRoutes from "../routes/admin.js"
import * as Catalogs from "../routes/catalogs.js"
import * as Namespaces from "../routes/namespaces.js"
import { authorizeWrite } from "../routes/rights.js"
import { authorize, type Call, describe, type Route, type Services } from "../routes/route.js"
import { type GuardedName, openRoutes, scopes } from "../routes/scopes.js"
import * as Tables from "../routes/tables.js"
import * as Token from "../routes/token.js"
import * as Views from "../routes/views.js"
import { type Answer, answer, failed, type Failure, Refusal } from "./answer.js"
import * as Audit from "./audit.js"
import * as Idempotency from "./idempotency.js"
import * as Metrics from "./metrics.js"
import { type Handler, readBody, type Request } from "./request.js"
import * as Router from "./router.js"

export interface Parts {
  readonly sql: SqlClient
  readonly admin: Admin.Service
  readonly auth: OAuth.Parts
  readonly services: Services
  readonly publicUrl: string | undefined
  readonly maxBodyBytes: number
}

interface Authenticated {
  readonly caller: Admitted
  readonly identity: string
  readonly session: SessionContext.SessionContext
}

const routes: Readonly<Record<GuardedName, Route>> = {
  ...Catalogs,
  ...Namespaces,
  ...Tables,
  ...Views,
  loadCredentials,
  batchCredentials,
  sign
}

const findRoute = Router.make([
  ...[...openRoutes, ...Record.keys(scopes)].map((name) => ({ ...Protocol.endpoints[name], name })),
  ...Record.keys(operations).map((name) => ({ ...operations[name], name }))
])

const splitUrl = (url: string): readonly [path: string, query: string] => {
  const mark = url.indexOf("?")
  return mark < 0 ? [url, ""] : [url.slice(0, mark), url.slice(mark + 1)]
}

const answerTo = (cause: Cause.Cause<Failure>): Effect.Effect<Answer> => {
  const failure = Cause.failureOption(cause)
  if (Option.isSome(failure)) return Effect.succeed(failed(failure.value))
  const message = "The server failed: its log has the cause"
  const refusal = new Refusal({ code: 500, type: "InternalServerError", message })
  return Effect.as(Effect.logError("A request failed", cause), failed(refusal))
}

export const make = ({ admin, auth, maxBodyBytes, publicUrl, services, sql }: Parts): Handler => {
  const once = Idempotency.make(sql)
  const token = Token.make(auth)

  const authenticate = (request: Request, audit: Audit.Audit): Effect.Effect<Authenticated, Failure> => {
    const bearer = bearerOf(request.headers["authorization"])
    if (bearer === undefined) return new Unauthenticated({ reason: "the request needs Authorization: Bearer" })
    return Effect.map(auth.authenticator.authenticate(bearer), (caller) => {
      const identity = identityOf(caller.principal)
      const session = SessionContext.make({ identity, credentials: { token: bearer } })
      audit.notes["session.identity"] = identity
      audit.notes["session.id"] = session.sessionId
      audit.notes["actors"] = caller.actors.map(identityOf).join(" ")
      return { caller, identity, session }
    })
  }

  const serveAdmin = (
    request: Request,
    { name, parameters }: Router.Match<keyof typeof operations>,
    audit: Audit.Audit
  ): Effect.Effect<Answer, Failure> =>
    Effect.gen(function* () {
      const { caller, session } = yield* authenticate(request, audit)
      yield* AdminRoutes.authorize(caller)
      const query = Object.fromEntries(new URLSearchParams(splitUrl(request.url)[1]))
      const given = { parameters: { ...query, ...parameters }, body: yield* readBody(request, maxBodyBytes) }
      return yield* Session.withSession(AdminRoutes.routes[name](admin, given, audit), session)
    })

  const serveGuarded = Effect.fnUntraced(function* (
    request: Request,
    { name, parameters }: Router.Match<GuardedName>,
    audit: Audit.Audit
  ): Effect.fn.Return<Answer, Failure> {
    const { caller, identity, session } = yield* authenticate(request, audit)
    const scope = scopes[name]
    if (!caller.rights.scopes.includes(scope))
      return yield* new Forbidden({ reason: `the token lacks the scope ${scope}` })

    const call: Call = {
      services,
      caller,
      identity,
      scope,
      catalog: parameters["prefix"] ?? "",
      identifier: {
        namespace: Protocol.decodeNamespace(parameters["namespace"] ?? ""),
        name: parameters["table"] ?? parameters["view"] ?? ""
      },
      planId: parameters["plan-id"] ?? "",
      query: new URLSearchParams(splitUrl(request.url)[1]),
      headers: request.headers,
      baseUrl: publicUrl ?? request.baseUrl
    }
    const body = yield* readBody(request, maxBodyBytes)
    const { keepsReply = false, replay, run, targets } = yield* routes[name](call, body)
    audit.notes["target"] = targets.map(describe).join(" ")

    const key = request.headers[Protocol.headers.idempotencyKey]
    const perform =
      key === undefined || replay === undefined
        ? run
        : once({ key, identity, request: `${name} ${request.url} ${body}`, run, replay, keepsReply })
    const permitted = traverse(targets, (target) =>
      scope === "table:write"
        ? authorizeWrite(call, target, name === "updateTable" || name === "updateTables")
        : authorize(call, target)
    )
    return yield* Session.withSession(Effect.zipRight(permitted, perform), session)
  })

  const serve = (request: Request, audit: Audit.Audit): Effect.Effect<Answer, Failure> =>
    Effect.flatMap(findRoute(request.method, splitUrl(request.url)[0]), ({ name, parameters }) => {
      audit.operation = name
      switch (name) {
        case "token":
          return token(request, audit)
        case "jwks":
          return Effect.map(auth.accessTokens.publicKeys, (keys) => answer(Protocol.endpoints.jwks, { keys }))
        case "health":
          audit.isQuiet = true
          return Effect.as(stored(sql`SELECT 1`), answer(Protocol.endpoints.health, { status: "ok" }))
        default:
          return AdminRoutes.isRoute(name)
            ? serveAdmin(request, { name, parameters }, audit)
            : serveGuarded(request, { name, parameters }, audit)
      }
    })

  return (request) => {
    const audit: Audit.Audit = { operation: "request", notes: {}, isQuiet: false }
    const startMs = performance.now()
    const finish = (reply: Answer): Effect.Effect<Answer> => {
      Metrics.record(audit.operation, reply.status, (performance.now() - startMs) / 1000)
      return Effect.as(Audit.log(audit, reply), reply)
    }
    return Effect.matchCauseEffect(
      Effect.suspend(() => serve(request, audit)),
      { onSuccess: finish, onFailure: (cause) => Effect.flatMap(answerTo(cause), finish) }
    )
  }
}
