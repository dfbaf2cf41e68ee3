/** Checks the JWTs of outside OpenID Connect providers. */
import { CatalogUnavailable, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Jose from "jose"
import { allScopes, type Scope } from "../../Rights.js"
import { expired, invalid } from "./accessTokens.js"
import type { Party } from "./authority.js"

/** An OpenID Connect provider whose JWTs the server accepts. */
export interface Issuer {
  /** Exactly as in the `iss` claim. */
  readonly issuer: string
  /** What the `aud` claim must hold. */
  readonly audience: string
  /** Where its keys are. By default its discovery document says. */
  readonly jwksUri?: string | undefined
}

/** What a JWT whose signature holds says. */
export interface Verified {
  readonly party: Party
  readonly scopes: ReadonlyArray<Scope>
  readonly endsMs: number
}

export type Verify = (token: string) => Effect.Effect<Verified, Unauthenticated | CatalogUnavailable>

const timeoutMs = 5000

/** Another machine's clock may run ahead. A token's end is not put off. */
const clockToleranceSeconds = 60

const decodeDiscovery = Schema.decodeUnknownSync(Schema.Struct({ issuer: Schema.String, jwks_uri: Schema.String }))

const discover = async (issuer: string): Promise<string> => {
  const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`
  const document = decodeDiscovery(await (await fetch(url, { signal: AbortSignal.timeout(timeoutMs) })).json())
  if (document.issuer !== issuer) throw new Error("The discovery document names another issuer")
  return document.jwks_uri
}

/** Nothing is fetched until the first token comes, and a failure is not remembered. */
const keysOf = ({ issuer, jwksUri }: Issuer): Jose.JWTVerifyGetKey => {
  let keySet: Promise<Jose.JWTVerifyGetKey> | undefined
  const open = async (): Promise<Jose.JWTVerifyGetKey> =>
    Jose.createRemoteJWKSet(new URL(jwksUri ?? (await discover(issuer))), { timeoutDuration: timeoutMs })

  return async (header, token) => {
    try {
      return await (
        await (keySet ??= open())
      )(header, token)
    } catch (error) {
      const { JOSENotSupported, JWKSMultipleMatchingKeys, JWKSNoMatchingKey } = Jose.errors
      if ([JOSENotSupported, JWKSMultipleMatchingKeys, JWKSNoMatchingKey].some((kind) => error instanceof kind))
        throw error
      keySet = undefined
      throw new CatalogUnavailable({ reason: `the keys of the issuer ${issuer} could not be fetched` })
    }
  }
}

const refusal = (error: unknown): Unauthenticated | CatalogUnavailable => {
  if (error instanceof CatalogUnavailable) return error
  if (error instanceof Jose.errors.JWTExpired) return expired()
  return error instanceof Jose.errors.JWTClaimValidationFailed
    ? new Unauthenticated({ reason: `the token's ${error.claim} claim is not accepted` })
    : invalid()
}

/** A JWT that names none of our scopes, as one with only `openid`, sets no ceiling. Okta and Entra ID write `scp`. */
const scopesOf = ({ scope, scp }: Jose.JWTPayload): ReadonlyArray<Scope> => {
  const words = [scope, scp].flat().flatMap((claim) => (typeof claim === "string" ? claim.split(/[\s,]+/) : []))
  const named = allScopes.filter((ours) => words.includes(ours))
  return named.length > 0 ? named : allScopes
}

/** By issuer. One that is listed several times has several audiences. */
export const make = (issuers: ReadonlyArray<Issuer>): ReadonlyMap<string, Verify> =>
  new Map(
    issuers.map((trusted) => {
      const { issuer } = trusted
      const keys = keysOf(trusted)
      const audience = issuers.filter((other) => other.issuer === issuer).map((other) => other.audience)
      const verify: Verify = (token) =>
        Effect.gen(function* () {
          const currentDate = new Date(yield* Clock.currentTimeMillis)
          const checks = { issuer, audience, currentDate, clockTolerance: clockToleranceSeconds }
          const { payload } = yield* Effect.tryPromise({
            try: () => Jose.jwtVerify(token, keys, checks),
            catch: refusal
          })
          if (typeof payload.sub !== "string" || payload.exp === undefined) {
            return yield* new Unauthenticated({ reason: "the token needs the claims sub and exp" })
          }
          const party: Party = { principal: { kind: "user", issuer, subject: payload.sub }, claims: payload }
          return { party, scopes: scopesOf(payload), endsMs: payload.exp * 1000 }
        })
      return [issuer, verify]
    })
  )
