/** Decides what callers may do. Provide your own to take rights from another system, or to add rules. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { holds } from "./internal/auth/decisions.js"
import * as Principals from "./Principals.js"
import type * as Rights from "./Rights.js"

/** The bearer of a valid token. */
export interface Caller {
  readonly principal: Principals.Principal
  /** Those who obtained the token on the principal's behalf, by exchange. */
  readonly actors: ReadonlyArray<Principals.Principal>
  /** Those of the JWT by which a trusted issuer vouched for the principal, also after an exchange. Otherwise empty. */
  readonly claims: Principals.Claims
  /**
   * The scopes that the token, the principal and every actor all allow. Where roles give different scopes in different
   * places, the limits are the namespaces in which the caller has all of its `table:` scopes in full.
   */
  readonly rights: Rights.Rights
  /** The principal's, then each actor's. */
  readonly standings: ReadonlyArray<Principals.Standing>
  /** Whether the token was issued to a client that is trusted to apply row filters and masks. */
  readonly isEngine: boolean
}

/** A catalog, a namespace, or a table or view in one. */
export interface Target extends Rights.Place {
  /** The table's or the view's. */
  readonly name?: string | undefined
  /** Set where the caller only finds its way: it reads the configuration, or lists catalogs or namespaces. */
  readonly passing?: boolean | undefined
}

/** The server asks on every request, and remembers no answer. */
export interface Service {
  /**
   * A principal that has no standing gets no token, and its tokens stop working. A trusted issuer's user comes with its
   * JWT's claims. The filters and masks of the standing's grants apply whatever `permits` says.
   */
  readonly standingOf: (
    principal: Principals.Principal,
    claims?: Principals.Claims
  ) => Effect.Effect<Principals.Standing | undefined, CatalogError>
  /** Whether a scope that the caller has holds for this target. It is also asked for each entry of a listing. */
  readonly permits: (caller: Caller, scope: Rights.Scope, target: Target) => Effect.Effect<boolean, CatalogError>
}

/** The server's decisions. */
export class Authorizer extends Context.Tag("@effect-iceberg/server/Authorizer")<Authorizer, Service>() {}

/** The standard decisions: the rights and roles that `Principals` holds, for every party to the token. */
export const make: Effect.Effect<Service, never, Principals.Principals> = Effect.map(
  Principals.Principals,
  (principals) => ({
    standingOf: principals.find,
    permits: ({ standings }, scope, target) =>
      Effect.succeed(standings.every((standing) => holds(standing, scope, target)))
  })
)

/** Provides the standard decisions. */
export const layer: Layer.Layer<Authorizer, never, Principals.Principals> = Layer.effect(Authorizer, make)
