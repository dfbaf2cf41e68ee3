/** Restricts each session to its own rows and columns, on every read and write through a `SessionCatalog`. */
import type * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CatalogError } from "./CatalogError.js"
import * as Policies from "./private/Policies.js"
import type { Session } from "./Session.js"
import type { SessionContext } from "./SessionContext.js"

/** The service that {@link layer} provides. Where there are several, all apply. */
export interface Policy {
  readonly _: unique symbol
}

/** The table that is being loaded: its `catalog`, `namespace`, `name` and `metadata`. */
export interface Subject extends Policies.Subject {}

/** A row filter and column masks, or `undefined` for the whole table. */
export type Restrictions = ReadRestrictions.Input | undefined

/** What a session may see of a table. It is asked on each load, and may refuse the table with `Forbidden`. */
export type Rule<R = never> = (
  session: SessionContext,
  table: Subject
) => Restrictions | Effect.Effect<Restrictions, CatalogError, R>

/**
 * Provide it to your catalog and engine, or merge it with them. It adds to the restrictions that the catalog sends.
 *
 * @example
 * Policy.layer((session) => ({ where: Expression.equal("tenant", session.properties["tenant"]) }))
 */
export const layer = <R = never>(rule: Rule<R | Session>): Layer.Layer<Policy, never, Exclude<R, Session>> =>
  Layer.effect(
    Policies.freshTag<Policy>(),
    Effect.map(
      Effect.context<Exclude<R, Session>>(),
      (services) => (session, table) =>
        Effect.suspend(() => {
          const answer = rule(session, table)
          return Effect.isEffect(answer) ? answer : Effect.succeed(answer)
        }).pipe(
          // The request's own services, such as its session and span, win over those of the layer.
          Effect.mapInputContext(
            (ofRequest: Context.Context<Session>) => Context.merge(services, ofRequest) as Context.Context<R | Session>
          )
        )
    )
  )
