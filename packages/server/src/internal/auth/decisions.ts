/** The standard reading of a standing: its own scopes, and the grants of its roles. */
import * as Arr from "effect/Array"
import { isDeepStrictEqual } from "node:util"
import type { Target } from "../../Authorizer.js"
import type { Standing } from "../../Principals.js"
import * as Rights from "../../Rights.js"

/** What a caller may commit to a table, from least to most. `rows` leaves the table itself as it is. */
export const writeAccesses = ["none", "append", "rows", "all"] as const

export type WriteAccess = (typeof writeAccesses)[number]

/** A grant, once it is known to cover the table in question. */
export type Terms = Omit<Rights.Grant, keyof Rights.Place>

export const tableScopes = Rights.allScopes.filter((scope) => scope.startsWith("table:"))

const covers = (grant: Rights.Grant, target: Target): boolean =>
  Rights.contains(grant, target) &&
  (grant.table === undefined || (target.name === grant.table.name && Rights.contains(target, grant)))

/** A caller may pass on its way to a grant, and may read the namespace of its table, whose listing shows only that. */
const leadsTo = (grant: Rights.Grant, scope: Rights.Scope, target: Target): boolean =>
  target.name === undefined &&
  Rights.contains(target, grant) &&
  (target.passing === true || (scope.endsWith(":read") && Rights.contains(grant, target)))

/** Whether the scope holds for the target. */
export const holds = (standing: Standing, scope: Rights.Scope, target: Target): boolean =>
  (standing.scopes.includes(scope) && (target.passing ? Rights.passesThrough : Rights.reaches)(standing, target)) ||
  (standing.grants ?? []).some(
    (grant) => grant.scopes.includes(scope) && (covers(grant, target) || leadsTo(grant, scope, target))
  )

/**
 * The scopes that hold anywhere, and the namespaces in which all of the `table:` ones hold in full. Only there may the
 * caller choose a table's location, since it could otherwise reach files through a table that it has more rights on.
 */
export const rightsOf = (standing: Standing): Rights.Rights => {
  const { grants = [], limits } = standing
  if (grants.length === 0) return standing

  const scopes = Rights.allScopes.filter((scope) => [standing, ...grants].some((one) => one.scopes.includes(scope)))
  const whole = grants.filter((grant) => grant.table === undefined && grant.appendOnly !== true)
  const placesOf = (scope: Rights.Scope): Rights.Rights["limits"] => {
    const own = standing.scopes.includes(scope) ? limits : []
    return own && [...own, ...whole.filter((grant) => grant.scopes.includes(scope))]
  }
  return tableScopes
    .filter((scope) => scope === "table:write" || scopes.includes(scope))
    .map((scope): Rights.Rights => ({ scopes, limits: placesOf(scope) }))
    .reduce(Rights.intersect)
}

/** All that a standing says of one table. */
export const termsOn = (standing: Standing, target: Target): ReadonlyArray<Terms> => [
  ...(Rights.reaches(standing, target) ? [{ scopes: standing.scopes }] : []),
  ...(standing.grants ?? []).filter((grant) => covers(grant, target))
]

const hasFilter = ({ where }: Terms): boolean => where !== undefined && where.kind !== "true"

const restricts = (terms: Terms): boolean => hasFilter(terms) || (terms.masks?.size ?? 0) > 0

const giving = (all: ReadonlyArray<Terms>, scope: Rights.Scope): ReadonlyArray<Terms> =>
  all.filter(({ scopes }) => scopes.includes(scope))

/** The grants that decide what shows. Leave to list a table, or to write to it, lifts no restriction on its rows. */
const reading = (all: ReadonlyArray<Terms>): ReadonlyArray<Terms> =>
  (["table:data", "table:read", "table:write"] as const)
    .map((scope) => giving(all, scope))
    .find(Arr.isNonEmptyReadonlyArray) ?? []

/** The grants whose filters and masks apply. There are none if an unrestricted one wins. */
export const restricting = (all: ReadonlyArray<Terms>): ReadonlyArray<Terms> => {
  const deciding = reading(all)
  return deciding.every(restricts) ? deciding : []
}

/** For a party that has `table:write` on the table. */
export const writeAccessOf = (all: ReadonlyArray<Terms>): WriteAccess => {
  const writing = giving(all, "table:write")
  const changing = writing.filter(({ appendOnly }) => appendOnly !== true)
  // Where no grant gives the scope, an `Authorizer` of the application's has.
  if (restricting(all).length === 0 && (writing.length === 0 || !changing.every(restricts))) return "all"

  // An engine lets a caller change the rows that it sees, so those must all be its to change.
  const coverWhatShows = (grants: ReadonlyArray<Terms>): boolean =>
    grants.length > 0 &&
    reading(all).every((seen) => grants.some((one) => !hasFilter(one) || isDeepStrictEqual(one.where, seen.where)))
  if (coverWhatShows(changing)) return "rows"
  return coverWhatShows(writing) ? "append" : "none"
}
