/** Vended credentials, kept for each principal, table and access until they near their end. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import type { Credential, Delegation } from "@effect-iceberg/storage/Delegation"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { LRUCache } from "lru-cache"
import type { Permit } from "../../Vending.js"

/** Longer than the five minutes at which clients ask again, so that they get a new one when they do. */
const marginMs = 10 * 60_000

export const makeCredentials = (
  delegation: Delegation
): ((permit: Permit) => Effect.Effect<Credential, CatalogError>) => {
  const kept = new LRUCache<string, { readonly credential: Credential; readonly untilMs: number }>({ max: 20_000 })
  const requests = SingleFlight.make<Credential, CatalogError>()

  return ({ principal, location, access }) =>
    Effect.flatMap(Clock.currentTimeMillis, (nowMs) => {
      const key = JSON.stringify([principal, location, access])
      const found = kept.get(key)
      if (found !== undefined && nowMs < found.untilMs) return Effect.succeed(found.credential)
      const vend = Effect.tap(delegation.vend({ folder: location, access, borrower: principal }), (credential) => {
        const untilMs = credential.expiresAtMs - Math.min(marginMs, (credential.expiresAtMs - nowMs) / 2)
        kept.set(key, { credential, untilMs })
      })
      return requests(key, vend)
    })
}
