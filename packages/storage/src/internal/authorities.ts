/** Decides by whose authority each file of one table is reached, and keeps the table's grants fresh. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Access, Grant, Signer } from "@effect-iceberg/core/FileIO"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import { AccessDenied } from "@effect-iceberg/core/StorageError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Location from "../Location.js"
import { expiryOf, hasCredential, type Properties, settingsOf } from "./properties.js"
import { type StoreName, storeOfScheme } from "./schemes.js"
import type { Named } from "./Store.js"

/** The files of a store whose formatted location starts with `prefix`. */
interface Reach {
  readonly store: StoreName
  readonly prefix: string
  /** The path of a local folder. */
  readonly folder?: string | undefined
}

interface Granted extends Reach {
  readonly kind: "grant"
  readonly properties: Properties
  readonly expiresAtMs: number
  /** Set on first use, when the time that is left is known. */
  renewAtMs?: number
}

export type Authority<R> =
  | Granted
  | { readonly kind: "signer"; readonly properties: Properties; readonly signer: Signer<R> }
  | { readonly kind: "own"; readonly tableSettings: Properties; readonly folder?: string | undefined }

export interface Authorities<R> {
  /** All that the catalog said of the table's storage. */
  readonly config: Properties
  /** The process's settings, under the table's. */
  readonly settings: Properties
  /** The authority as it stands, with no I/O. */
  readonly find: (file: Named<Location.Location>) => Either.Either<Authority<R>, AccessDenied>
  /** The authority for a request now: a grant near its end is renewed first. */
  readonly fresh: (file: Named<Location.Location>) => Effect.Effect<Authority<R>, CatalogError, R>
  /** Replaces a grant that the store refused, unless another request already has. */
  readonly renew: (stale: Authority<R>) => Effect.Effect<void, CatalogError, R>
  readonly signerFor: (file: Location.Location) => Signer<R> | undefined
}

const longestMarginMs = 5 * 60_000

/** Keeps a wrong clock, or a catalog that is down, from costing one renewal for each request. */
const pauseMs = 10_000

const reachOf = (prefix: string): Reach | undefined => {
  const wholeStore = storeOfScheme(prefix.replace(/:(?:\/\/)?$/, ""))
  if (wholeStore !== undefined) return { store: wholeStore, prefix: "" }
  const parsed = Location.parse(prefix)
  if (Either.isLeft(parsed)) return undefined
  const folder = parsed.right.store === "file" ? parsed.right.path : undefined
  return { store: parsed.right.store, prefix: Location.join(Location.normalize(prefix), ""), folder }
}

const reaches = (reach: Reach, file: Location.Location): boolean =>
  reach.store === file.store && `${Location.format(file)}/`.startsWith(reach.prefix)

/** Halfway to the end, but no sooner than five minutes before it. */
const renewalTime = (grant: Granted, nowMs: number): number =>
  grant.expiresAtMs - Math.min(longestMarginMs, Math.max(pauseMs, (grant.expiresAtMs - nowMs) / 2))

export const makeAuthorities = <R>(access: Access<R>, ownSettings: Properties): Authorities<R> => {
  const tableSettings = settingsOf(Redacted.value(access.config))
  const settings = { ...ownSettings, ...tableSettings }

  const prepare = (grants: ReadonlyArray<Grant>): ReadonlyArray<Granted> =>
    grants
      .flatMap((grant): Array<Granted> => {
        const reach = reachOf(grant.prefix)
        const config = Redacted.value(grant.config)
        if (reach === undefined || !hasCredential(reach.store, config)) return []
        const properties = { ...settings, ...config, ...settingsOf(config) }
        return [{ kind: "grant", ...reach, properties, expiresAtMs: expiryOf(reach.store, config) }]
      })
      .sort((a, b) => b.prefix.length - a.prefix.length)

  let given = access.grants
  let planned = access.planGrants?.()
  // Of two grants with one prefix, the plan's comes first.
  let grants = prepare([...(planned ?? []), ...given])
  const setGrants = (ofTable: ReadonlyArray<Grant>): void => {
    given = ofTable
    planned = access.planGrants?.()
    grants = prepare([...(planned ?? []), ...given])
  }

  const signerReaches = access.signer
    ? [access.signer.prefix, ...(access.signer.otherPrefixes ?? [])].flatMap((prefix) => reachOf(prefix) ?? [])
    : []
  const signing: Authority<R> | undefined = access.signer && {
    kind: "signer",
    properties: settings,
    signer: access.signer
  }
  const ownReaches =
    typeof access.ownKeys === "boolean" ? [] : access.ownKeys.flatMap((folder) => reachOf(folder) ?? [])
  const own = (file: Location.Location): Authority<R> | undefined => {
    const reach = ownReaches.find((candidate) => reaches(candidate, file))
    return access.ownKeys === true || reach ? { kind: "own", tableSettings, folder: reach?.folder } : undefined
  }
  const renewals = SingleFlight.make<void, CatalogError>()

  const signerFor: Authorities<R>["signerFor"] = (file) =>
    file.store !== "file" && signerReaches.some((reach) => reaches(reach, file)) ? access.signer : undefined

  const uncovered = ["the catalog granted nothing that covers it", access.advice].filter(Boolean).join(". ")
  const find: Authorities<R>["find"] = (file) => {
    if (planned !== access.planGrants?.()) setGrants(given)
    return Either.fromNullable(
      grants.find((grant) => reaches(grant, file)) ?? (signerFor(file) === undefined ? own(file) : signing),
      () => new AccessDenied({ location: file.text, reason: uncovered })
    )
  }

  const renew: Authorities<R>["renew"] = (stale) =>
    Effect.suspend(() => {
      if (access.renew === undefined || !grants.some((grant) => grant === stale)) return Effect.void
      const replace = Effect.zipWith(access.renew, Clock.currentTimeMillis, (renewed, nowMs) => {
        setGrants(renewed)
        for (const grant of grants) grant.renewAtMs = Math.max(renewalTime(grant, nowMs), nowMs + pauseMs)
      })
      return renewals("grants", replace)
    })

  const fresh: Authorities<R>["fresh"] = (file) =>
    Effect.clockWith((clock) =>
      Effect.flatMap(find(file), (authority): Effect.Effect<Authority<R>, CatalogError, R> => {
        if (authority.kind !== "grant") return Effect.succeed(authority)
        const nowMs = clock.unsafeCurrentTimeMillis()
        authority.renewAtMs ??= renewalTime(authority, nowMs)
        if (nowMs < authority.renewAtMs) return Effect.succeed(authority)
        return renew(authority).pipe(
          Effect.catchIf(
            (error) => error._tag === "CatalogUnavailable" && nowMs < authority.expiresAtMs,
            () => Effect.sync(() => void (authority.renewAtMs = nowMs + pauseMs))
          ),
          Effect.flatMap(() => find(file))
        )
      })
    )

  return { config: Redacted.value(access.config), settings, find, fresh, renew, signerFor }
}
