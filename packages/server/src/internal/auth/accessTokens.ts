/** The server's own JWTs, in the profile of RFC 9068. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Jose from "jose"
import { randomUUID } from "node:crypto"
import { identityOf } from "../../Principals.js"
import type { Scope } from "../../Rights.js"
import { Authority, holderOf, subjectOf } from "./authority.js"
import * as SigningKeys from "./signingKeys.js"

/** The issuer and the audience. The key, which only processes on one database share, is what tells servers apart. */
export const ownIssuer = "effect-iceberg"

/** A token whose signature holds. It may have expired. */
export interface Verified {
  readonly authority: Authority
  readonly expiresMs: number
}

export interface AccessTokens {
  /** The keys of which a token may still be live, as JWKs. */
  readonly publicKeys: Effect.Effect<ReadonlyArray<Readonly<Record<string, string>>>, CatalogError>
  /** `scopes` are what the token gives at present. */
  readonly sign: (
    authority: Authority,
    scopes: ReadonlyArray<Scope>
  ) => Effect.Effect<{ readonly token: string; readonly expiresIn: number }, CatalogError>
  readonly verify: (token: string) => Effect.Effect<Verified, CatalogError>
}

export const expired = (): Unauthenticated => new Unauthenticated({ reason: "the token has expired" })
export const invalid = (): Unauthenticated => new Unauthenticated({ reason: "the token is not valid" })

const decodeClaims = Schema.decodeUnknownSync(Schema.Struct({ warrant: Authority, exp: Schema.Number }))

const check = async (token: string, keys: ReadonlyArray<SigningKeys.SigningKey>): Promise<Verified | undefined> => {
  const { kid } = Jose.decodeProtectedHeader(token)
  const key = keys.find((one) => one.kid === kid)
  if (key === undefined) return undefined
  await Jose.compactVerify(token, key.publicKey, { algorithms: ["RS256"] })
  const { warrant: authority, exp } = decodeClaims(Jose.decodeJwt(token))
  return exp * 1000 <= key.lastExpiryMs ? { authority, expiresMs: exp * 1000 } : undefined
}

export const make = (sql: SqlClient, lifetimeSeconds: number): Effect.Effect<AccessTokens, CatalogError> => {
  const keys = SigningKeys.make(sql, lifetimeSeconds)
  return Effect.as(keys.current, {
    publicKeys: Effect.zipWith(keys.all, Clock.currentTimeMillis, (all, now) =>
      all.filter((key) => key.lastExpiryMs > now).map((key) => key.jwk)
    ),

    sign: (authority, scopes) =>
      Effect.gen(function* () {
        const { kid, privateKey } = yield* keys.current
        const now = (yield* Clock.currentTimeMillis) / 1000
        // Rounded up, so that the token lasts for all of `expires_in`.
        const exp = Math.min(Math.ceil(now) + lifetimeSeconds, (authority.endsMs ?? Infinity) / 1000)
        const subject = identityOf(subjectOf(authority))
        const claims = { client_id: holderOf(authority) ?? subject, scope: scopes.join(" "), warrant: authority }
        const token = yield* Effect.promise(() =>
          new Jose.SignJWT(claims)
            .setProtectedHeader({ alg: "RS256", kid, typ: "at+jwt" })
            .setIssuer(ownIssuer)
            .setAudience(ownIssuer)
            .setSubject(subject)
            .setJti(randomUUID())
            .setIssuedAt(Math.floor(now))
            .setExpirationTime(exp)
            .sign(privateKey)
        )
        return { token, expiresIn: Math.max(0, Math.floor(exp - now)) }
      }),

    verify: (token) =>
      keys.all.pipe(
        Effect.flatMap((all) => Effect.tryPromise({ try: () => check(token, all), catch: invalid })),
        Effect.filterOrFail((verified) => verified !== undefined, invalid)
      )
  })
}
