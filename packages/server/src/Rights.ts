/** What a principal may do, and where. */
import type { Expression } from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Mask } from "@effect-iceberg/format/ReadRestrictions"
import * as Either from "effect/Either"

/** Every scope. None implies another. */
export const allScopes = [
  "catalog:read",
  "catalog:write",
  "namespace:read",
  "namespace:write",
  "table:read",
  "table:write",
  "table:data"
] as const

/** Leave for one kind of operation. */
export type Scope = (typeof allScopes)[number]

/** A namespace with those below it. The empty namespace is the whole catalog. */
export interface Place {
  readonly catalog: string
  readonly namespace: Identifier.Namespace
}

/** Scopes, and the places in which they hold. */
export interface Rights {
  readonly scopes: ReadonlyArray<Scope>
  /** Without limits the scopes hold everywhere. With an empty list they hold nowhere. */
  readonly limits?: ReadonlyArray<Place> | undefined
}

/** Scopes in one place, as a role gives them to one principal. */
export interface Grant extends Place {
  readonly scopes: ReadonlyArray<Scope>
  /** Narrows it to one table or view of the namespace, by its present name. With `uuid`, it must be that very table. */
  readonly table?: { readonly name: string; readonly uuid?: string | undefined } | undefined
  /** Limits `table:write` to commits that add rows. */
  readonly appendOnly?: boolean | undefined
  /** The rows that show, with the principal's attributes filled in. */
  readonly where?: Expression | undefined
  /** By field id. */
  readonly masks?: ReadonlyMap<number, Mask> | undefined
  /** The same by name, each with the id of the column that had it. Once that is dropped, the mask goes by the name. */
  readonly namedMasks?:
    | ReadonlyArray<{ readonly name: string; readonly mask: Mask; readonly id?: number | undefined }>
    | undefined
}

/** Reads scopes that spaces or commas separate. It skips `offline_access`, which anyone may ask for. */
export const parseScopes = (text: string): Either.Either<ReadonlyArray<Scope>, Invalid> => {
  const names = text.split(/[\s,]+/).filter((name) => name !== "" && name !== "offline_access")
  const unknown = names.find((name) => !allScopes.some((scope) => scope === name))
  return unknown === undefined
    ? Either.right(allScopes.filter((scope) => names.includes(scope)))
    : Either.left(new Invalid({ reason: `Unknown scope ${unknown}: the scopes are ${allScopes.join(" ")}` }))
}

/** Whether `inner` is `outer` or lies below it. */
export const contains = (outer: Place, inner: Place): boolean =>
  outer.catalog === inner.catalog && Identifier.isWithin(inner.namespace, outer.namespace)

/** Whether the place lies within the limits. */
export const reaches = ({ limits }: Rights, place: Place): boolean =>
  limits === undefined || limits.some((limit) => contains(limit, place))

/** Whether the place lies within the limits, or on the way to one of them. */
export const passesThrough = (rights: Rights, place: Place): boolean =>
  reaches(rights, place) || (rights.limits ?? []).some((limit) => contains(place, limit))

/** What both allow. */
export const intersect = (a: Rights, b: Rights): Rights => ({
  scopes: a.scopes.filter((scope) => b.scopes.includes(scope)),
  limits:
    a.limits === undefined || b.limits === undefined
      ? (a.limits ?? b.limits)
      : [...a.limits.filter((limit) => reaches(b, limit)), ...b.limits.filter((limit) => reaches(a, limit))]
})
