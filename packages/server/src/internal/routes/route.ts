/** What the routes are made of. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type * as Catalogs from "@effect-iceberg/core/Catalogs"
import type { Session } from "@effect-iceberg/core/Session"
import type * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import type { Malformed } from "@effect-iceberg/format/FormatError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import type * as Protocol from "@effect-iceberg/rest/private/Protocol"
import type * as Warehouse from "@effect-iceberg/sql-catalog/Warehouse"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Authorizer from "../../Authorizer.js"
import { identityOf } from "../../Principals.js"
import type { Scope } from "../../Rights.js"
import type * as Vending from "../../Vending.js"
import type { Copies } from "../filtered/copies.js"
import type { Answer, Failure } from "../http/answer.js"
import type { Request } from "../http/request.js"
import type { StagedTables } from "./staged.js"

export interface Services {
  readonly authorizer: Authorizer.Service
  readonly catalogs: Catalogs.Service
  readonly warehouse: Warehouse.Service
  readonly vending: Vending.Service
  readonly staged: StagedTables
  readonly copies: Copies
}

/** One request, from a caller who has the route's scope. */
export interface Call {
  readonly services: Services
  readonly caller: Authorizer.Caller
  readonly identity: string
  readonly scope: Scope
  readonly catalog: string
  /** From the path. The parts that it lacks are empty. */
  readonly identifier: Identifier
  readonly planId: string
  readonly query: URLSearchParams
  readonly headers: Request["headers"]
  /** The server's URL as this caller knows it. */
  readonly baseUrl: string
}

export type Result<A> = Effect.Effect<A, Failure, Session>

/** A {@link Result} as a generator. */
export type Steps<A> = Effect.fn.Return<A, Failure, Session>

/** What a request would do. Nothing runs until the caller is permitted every target. */
export interface Plan {
  readonly targets: ReadonlyArray<Authorizer.Target>
  readonly run: Result<Answer>
  /** The reply when this change has landed before, under the same `Idempotency-Key`. Only changes have one. */
  readonly replay?: Result<Answer> | undefined
  /** Whether to store the first reply, because `replay` can only come close to it. */
  readonly keepsReply?: boolean | undefined
}

export type Route = (call: Call, body: string) => Either.Either<Plan, Failure>

export const route =
  <A>(
    endpoint: { readonly request: Pick<Protocol.Codec<A>, "decode"> },
    plan: (call: Call, request: A) => Plan
  ): Route =>
  (call, body): Either.Either<Plan, Malformed> =>
    Either.map(endpoint.request.decode(body), (request) => plan(call, request))

/** Runs an operation of the path's catalog. */
export const inCatalog = <A>(call: Call, use: (catalog: SessionCatalog.Service) => Result<A>): Result<A> =>
  Effect.flatMap(
    Effect.suspend(() => call.services.catalogs.get(call.catalog)),
    use
  )

/** A namespace, table or view of the path's catalog. By default, the one that the path names. */
export const targetOf = (
  call: Call,
  { namespace, name }: Pick<Authorizer.Target, "namespace" | "name"> = call.identifier
): Authorizer.Target => ({ catalog: call.catalog, namespace, name: name === "" ? undefined : name })

export const describe = ({ catalog, namespace, name }: Authorizer.Target): string =>
  [catalog, ...namespace, ...(name === undefined ? [] : [name])].join(".")

export const permits = (call: Call, scope: Scope, target: Authorizer.Target): Effect.Effect<boolean, CatalogError> =>
  call.caller.rights.scopes.includes(scope)
    ? call.services.authorizer.permits(call.caller, scope, target)
    : Effect.succeed(false)

export const authorize = (call: Call, target: Authorizer.Target): Effect.Effect<void, CatalogError> =>
  Effect.flatMap(permits(call, call.scope, target), (permitted) =>
    permitted
      ? Effect.void
      : new Forbidden({
          reason: `${identityOf(call.caller.principal)} may not use ${call.scope} on ${describe(target)}`
        })
  )
