/** Turns a token into a caller. A signature is checked once; whether its bearer still has rights is asked every time. */
import { type CatalogError, Forbidden, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Jose from "jose"
import { LRUCache } from "lru-cache"
import type * as Authorizer from "../../Authorizer.js"
import { identityOf, type Standing } from "../../Principals.js"
import * as Rights from "../../Rights.js"
import { type AccessTokens, expired, invalid, ownIssuer, type Verified } from "./accessTokens.js"
import { type Authority, holderOf, isClient, type Party, subjectOf } from "./authority.js"
import { rightsOf } from "./decisions.js"
import type * as Issuers from "./issuers.js"
import type { RefreshTokens } from "./refreshTokens.js"

/** A caller, with the authority that admitted it. */
export interface Admitted extends Authorizer.Caller {
  readonly authority: Authority
}

/** Someone who has just proved who it is, and the bounds that came with the proof. */
export interface Proof extends Partial<Pick<Authority, "scopes" | "endsMs">> {
  readonly party: Omit<Party, "generation">
}

export interface Authenticator {
  /** A principal that has no standing is `Forbidden`. */
  readonly admit: (proof: Proof) => Effect.Effect<Admitted, CatalogError>
  /** For an authority from earlier. One that no longer holds is `Unauthenticated`. */
  readonly readmit: (authority: Authority) => Effect.Effect<Admitted, CatalogError>
  /** `clientId` is a client that has shown its secret. A token that was issued to it may have expired. */
  readonly authenticate: (token: string, clientId?: string) => Effect.Effect<Admitted, CatalogError>
}

export interface Parts {
  readonly authorizer: Authorizer.Service
  readonly accessTokens: AccessTokens
  readonly refreshTokens: RefreshTokens
  readonly issuers: ReadonlyMap<string, Issuers.Verify>
}

const verifiedTokenBytes = 16 * 1024 * 1024

/** So that a key that its issuer has withdrawn does not serve for all of a long token's life. */
const verifiedTokenLifetimeMs = 10 * 60_000

/** The token of an `Authorization: Bearer` header. */
export const bearerOf = (header: string | undefined): string | undefined => /^Bearer +(\S+)$/i.exec(header ?? "")?.[1]

const admitted = (authority: Authority, standings: ReadonlyArray<Standing>): Admitted => {
  const { parties } = authority
  const holder = holderOf(authority)
  return {
    principal: subjectOf(authority),
    actors: parties.slice(1).map((party) => party.principal),
    claims: parties[0].claims ?? {},
    rights: standings.map(rightsOf).reduce(Rights.intersect, { scopes: authority.scopes }),
    standings,
    isEngine: parties.some((party, index) => isClient(party, holder) && standings[index]?.engine === true),
    authority
  }
}

export const make = ({ accessTokens, authorizer, issuers, refreshTokens }: Parts): Authenticator => {
  const verified = new LRUCache<string, Verified | Issuers.Verified>({
    maxSize: verifiedTokenBytes,
    // What a token says takes more room than its text.
    sizeCalculation: (_, token) => 2 * token.length + 512,
    ttl: verifiedTokenLifetimeMs
  })

  const verify = (token: string): Effect.Effect<Verified | Issuers.Verified, CatalogError> =>
    Effect.gen(function* () {
      const { iss = "" } = yield* Effect.try({ try: () => Jose.decodeJwt(token), catch: invalid })
      const check = iss === ownIssuer ? accessTokens.verify : issuers.get(iss)
      if (check === undefined) return yield* new Unauthenticated({ reason: "the token's issuer is not trusted" })
      const result = yield* check(token)
      verified.set(token, result)
      return result
    })

  const admit: Authenticator["admit"] = ({ endsMs, party, scopes = Rights.allScopes }) =>
    Effect.flatMap(authorizer.standingOf(party.principal, party.claims), (standing) => {
      if (standing === undefined) {
        return new Forbidden({ reason: `${identityOf(party.principal)} is not a known principal` })
      }
      const parties = [{ ...party, generation: standing.generation }] as const
      return Effect.succeed(admitted({ parties, scopes, families: [], endsMs }, [standing]))
    })

  const readmit: Authenticator["readmit"] = Effect.fnUntraced(function* (authority) {
    if (authority.endsMs !== undefined && authority.endsMs <= (yield* Clock.currentTimeMillis)) {
      return yield* new Unauthenticated({ reason: "the JWT that the token came from has expired" })
    }
    const standings: Array<Standing> = []
    for (const { claims, generation, principal } of authority.parties) {
      const standing = yield* authorizer.standingOf(principal, claims)
      if (standing === undefined || standing.generation !== generation) {
        return yield* new Unauthenticated({ reason: `${identityOf(principal)} has been removed` })
      }
      standings.push(standing)
    }
    for (const family of authority.families) {
      if (!(yield* refreshTokens.isLive(family))) return yield* new Unauthenticated({ reason: "the token is revoked" })
    }
    return admitted(authority, standings)
  })

  const accept = (found: Verified | Issuers.Verified, clientId?: string): Effect.Effect<Admitted, CatalogError> =>
    Effect.clockWith((clock) => {
      const now = clock.unsafeCurrentTimeMillis()
      if ("party" in found) return found.endsMs > now ? admit(found) : expired()
      const isRenewable = clientId !== undefined && clientId === holderOf(found.authority)
      return found.expiresMs > now || isRenewable ? readmit(found.authority) : expired()
    })

  return {
    admit,
    readmit,
    authenticate: (token, clientId) =>
      Effect.suspend(() => {
        const known = verified.get(token)
        return known === undefined
          ? Effect.flatMap(verify(token), (found) => accept(found, clientId))
          : accept(known, clientId)
      })
  }
}
