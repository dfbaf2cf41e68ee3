/** What a caller may do with one table, beyond having a scope for it. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import { currentSchema, type TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Target } from "../../Authorizer.js"
import * as Decisions from "../auth/decisions.js"
import { authorize, type Call, describe, permits, targetOf } from "./route.js"

export type { WriteAccess } from "../auth/decisions.js"

type Restrictions = ReadRestrictions.ReadRestrictions | undefined

const hasNoGrants = ({ caller }: Call): boolean => caller.standings.every(({ grants }) => !grants?.length)

const termsOfParties = ({ caller }: Call, target: Target): ReadonlyArray<ReadonlyArray<Decisions.Terms>> =>
  caller.standings.map((standing) => Decisions.termsOn(standing, target))

/** A masked column that no schema has any more cannot be read. One that has taken a dropped one's name takes its mask. */
const bind = (
  { masks = new Map(), namedMasks = [], where }: Decisions.Terms,
  metadata: TableMetadata
): Either.Either<Restrictions, Invalid> => {
  const { schemas } = metadata
  const byId = [...masks].filter(([id]) => schemas.some((schema) => TableSchema.fieldById(schema, id)))
  const byName = namedMasks
    .filter(({ id }) => id === undefined || !TableSchema.fieldById(currentSchema(metadata), id))
    .filter(({ name }) => schemas.some((schema) => TableSchema.fieldByName(schema, name)))
    .map(({ mask, name }) => [name, mask] as const)
  return Either.zipWith(
    ReadRestrictions.make({ where, masks: byId }, metadata),
    ReadRestrictions.make({ masks: byName }, metadata),
    (...both) => ReadRestrictions.all(both, metadata)
  )
}

const restrictionsOfParty = (
  terms: ReadonlyArray<Decisions.Terms>,
  metadata: TableMetadata
): Either.Either<Restrictions, { readonly reason: string }> => {
  // Field ids mean nothing in another table, as one that was registered over this name is.
  const fitting = terms.filter(({ table }) => table?.uuid === undefined || table.uuid === metadata.tableUuid)
  const needsThem = ({ scopes }: Decisions.Terms): boolean =>
    scopes.some((scope) => !fitting.some((one) => one.scopes.includes(scope)))
  if (terms.some(needsThem)) return Either.left({ reason: "It was replaced after the role was set" })

  return Either.map(Either.all(Decisions.restricting(fitting).map((one) => bind(one, metadata))), (each) =>
    Arr.isNonEmptyReadonlyArray(each) ? ReadRestrictions.any(each, metadata) : undefined
  )
}

/** The row filter and masks of every party to the token, together. One that no longer fits the table is a refusal. */
export const restrictionsOf = (
  call: Call,
  identifier: Identifier.Identifier,
  metadata: TableMetadata
): Effect.Effect<Restrictions, Forbidden> => {
  if (hasNoGrants(call)) return Effect.succeed(undefined)
  const parties = termsOfParties(call, targetOf(call, identifier))
  return Either.mapBoth(Either.all(parties.map((terms) => restrictionsOfParty(terms, metadata))), {
    onRight: (each) => ReadRestrictions.all(each, metadata),
    onLeft: ({ reason }) =>
      new Forbidden({
        reason: `a role of ${call.identity} no longer fits ${Identifier.format(identifier)}, and must be set again. ${reason}`
      })
  })
}

interface Writing {
  readonly access: Decisions.WriteAccess
  /** Why it is no more than that. */
  readonly limit: string
}

const limits: Readonly<Record<Decisions.WriteAccess, string>> = {
  none: "it sees rows that its grants of table:write do not cover",
  append: "it may only append",
  rows: "a caller with a row filter or masks may only change rows",
  all: ""
}

const writingOf = (call: Call, target: Target): Writing => {
  if (hasNoGrants(call)) return { access: "all", limit: "" }
  const parties = termsOfParties(call, target)
  if (!call.caller.isEngine && parties.some((terms) => Decisions.restricting(terms).length > 0)) {
    return {
      access: "none",
      limit: "a caller with a row filter or masks writes only through a client marked as an engine"
    }
  }
  const each = parties.map(Decisions.writeAccessOf)
  const access = Decisions.writeAccesses.find((one) => each.includes(one)) ?? "none"
  return { access, limit: limits[access] }
}

/** Why a caller that has `table:write` on the table can commit nothing to it. */
export const whyReadOnly = (call: Call, target: Target): string | undefined => {
  const { access, limit } = writingOf(call, target)
  return access === "none" ? limit : undefined
}

export const writeAccessOf = (
  call: Call,
  identifier: Identifier.Identifier
): Effect.Effect<Decisions.WriteAccess, CatalogError> => {
  const target = targetOf(call, identifier)
  return Effect.map(permits(call, "table:write", target), (writes) =>
    writes ? writingOf(call, target).access : "none"
  )
}

/** For `table:write`. A commit's updates are then checked against the access, and anything else needs all of it. */
export const authorizeWrite = (call: Call, target: Target, isCommit: boolean): Effect.Effect<void, CatalogError> =>
  Effect.flatMap(authorize(call, target), () => {
    if (target.passing) return Effect.void
    const { access, limit } = writingOf(call, target)
    return access === "all" || (isCommit && access !== "none")
      ? Effect.void
      : new Forbidden({ reason: `${call.identity} may not make this change to ${describe(target)}: ${limit}` })
  })

/** Rights may differ by namespace, so a rename could otherwise turn leave to write a table into leave to read it. */
export const authorizeMove = (
  call: Call,
  source: Identifier.Identifier,
  destination: Identifier.Identifier
): Effect.Effect<void, CatalogError> =>
  Effect.gen(function* () {
    const [from, to] = [targetOf(call, source), targetOf(call, destination)]
    for (const scope of Decisions.tableScopes) {
      // The token's own scopes do not count here: a narrow one could move the table for a wide one to read.
      const gains = call.caller.standings.some(
        (standing) => Decisions.holds(standing, scope, to) && !Decisions.holds(standing, scope, from)
      )
      if (gains) {
        return yield* new Forbidden({
          reason: `${call.identity} would gain ${scope} on ${describe(from)} by renaming it`
        })
      }
    }
  })
