/** Catalogs that are services of AWS, such as Glue and S3 Tables. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import * as Aws from "@effect-iceberg/storage/private/Aws"
import type { Send } from "@effect-iceberg/storage/private/Http"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { LRUCache } from "lru-cache"
import type { AwsRole, Proof, Request } from "../../Authentication.js"
import type { Scheme } from "./schemes.js"
import { awsKeysIn, type Properties, reveal } from "./settings.js"

export interface Options {
  readonly properties: Properties
  readonly catalogName: string
  readonly send: Send
  readonly roleOf: ((context: SessionContext.SessionContext) => AwsRole | undefined) | undefined
  /** For a gateway in front of a catalog that wants a proof of its own. */
  readonly inner: Scheme
}

/** Longer than the five minutes at which storage renews keys, so that it gets new ones when it does. */
const marginMs = 10 * 60_000

/** The region in a host such as `glue.eu-west-1.amazonaws.com`. */
const regionIn = (uri: string | undefined): string | undefined =>
  /^(?:glue|s3tables)\.([a-z]+(?:-[a-z]+)+-\d+)\./.exec(URL.parse(uri ?? "")?.host ?? "")?.[1]

export const sigv4 = ({ catalogName, inner, properties, roleOf, send }: Options): Scheme => {
  const aws = Aws.make(send, { ...properties, ...awsKeysIn(properties, "rest") })
  const scope = {
    region: properties["rest.signing-region"] ?? regionIn(properties["uri"]) ?? aws.region,
    service:
      properties["rest.signing-name"] ?? /\/\/(glue|s3tables)\./.exec(properties["uri"] ?? "")?.[1] ?? "execute-api"
  }
  const assumed = new LRUCache<string, Aws.Assumption>({ max: 10_000 })
  const assuming = SingleFlight.make<Aws.Assumption, CatalogError>()

  const keysOfRole = (role: AwsRole, borrower: string): Effect.Effect<Properties, CatalogError> =>
    Effect.flatMap(Clock.currentTimeMillis, (nowMs) => {
      const { arn, externalId, tags } = role
      const key = JSON.stringify([borrower, arn, externalId, tags])
      const kept = assumed.get(key)
      if (kept !== undefined && nowMs < kept.expiresAtMs - marginMs) return Effect.succeed(kept.config)
      const assume = Effect.tap(
        aws.assumeRole({ arn, externalId, tags, borrower, seconds: 3600 }),
        (fresh) => void assumed.set(key, fresh)
      )
      return Effect.map(assuming(key, assume), ({ config }) => config)
    })

  const keysOf = (context: SessionContext.SessionContext): Effect.Effect<Properties, CatalogError> | undefined => {
    const credentials = Record.map(SessionContext.credentialsFor(context, catalogName), reveal)
    const own = awsKeysIn(credentials, "rest") ?? awsKeysIn(credentials, "s3")
    if (own !== undefined) return Effect.succeed(own)
    // Nothing else would check who such a session is.
    const role = context.verified ? roleOf?.(context) : undefined
    return role && keysOfRole(role, context.identity ?? "")
  }

  const sign = (request: Request, keys: Properties, proof: Proof): Either.Either<Proof, CatalogError> => {
    // The signature needs the authorization header, so another one moves aside as it does in Java.
    const moved = Record.mapEntries(proof.headers, (value, name) => [
      name.toLowerCase() === "authorization" ? "original-authorization" : name.toLowerCase(),
      reveal(value)
    ])
    const covered = { ...request, headers: { ...request.headers, ...moved }, body: request.body ?? "" }
    return Either.map(Aws.sign(covered, keys, scope), ({ host: _, ...headers }) => ({
      headers: Record.map(headers, (value, name) =>
        /authorization$|security-token$/.test(name) ? Redacted.make(value) : value
      ),
      discard: proof.discard
    }))
  }

  return {
    service: (request) =>
      Effect.flatMap(Effect.zip(aws.ownKeys, inner.service(request)), ([keys, proof]) => sign(request, keys, proof)),
    caller: (context, request) => {
      const found = keysOf(context)
      if (found === undefined) {
        const needs = "rest.access-key-id and rest.secret-access-key among its credentials, or a role from assumeRole"
        return new Unauthenticated({ reason: `for catalog ${catalogName}, a session needs ${needs}` })
      }
      return Effect.flatMap(Effect.zip(found, inner.caller(context, request)), ([keys, proof]) =>
        sign(request, keys, proof)
      )
    },
    storageKeys: (context) =>
      Effect.map(keysOf(context) ?? Effect.succeed(undefined), (config) =>
        config ? [{ prefix: "s3://", config }] : []
      )
  }
}
