/** Who may take a location in which a dropped or moved table left its files. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"

/** A table's name, in any catalog of the database. */
export interface Name extends Identifier {
  readonly catalog: string
}

/** Whether the caller may have, under the name `claimant`, the files that `former` left. */
export type Judge = (former: Name, claimant: Name) => Effect.Effect<boolean, CatalogError>

const inSameNamespace: Judge = (former, claimant) =>
  Effect.succeed(former.catalog === claimant.catalog && former.namespace.join(".") === claimant.namespace.join("."))

/** The catalog knows no rights, so by itself it lets files pass only within a namespace. */
export const judge: FiberRef.FiberRef<Judge> = FiberRef.unsafeMake(inSameNamespace, { join: (parent) => parent })

/** Has a server's own rules decide the claims that an operation makes. */
export const judgedBy =
  (rules: Judge) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.locally(self, judge, rules)
