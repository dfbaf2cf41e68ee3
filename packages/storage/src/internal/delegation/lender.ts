/** The parts of `Delegation` that are loaded with the first table in a cloud. */
import { type CatalogError, CatalogUnavailable, Forbidden } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import type { Delegation } from "../../Delegation.js"
import * as Location from "../../Location.js"
import { s3BucketUrl } from "../address.js"
import { adlsIssuer } from "../adls/issuer.js"
import type { File } from "../cloud/Cloud.js"
import { encodePath, makeHttp } from "../cloud/http.js"
import { makeOwn } from "../cloud/own.js"
import { gcsIssuer } from "../gcs/issuer.js"
import { refuseOwn } from "../honoured.js"
import { first, type Properties } from "../properties.js"
import { s3Issuer } from "../s3/issuer.js"
import { parseDeletion, parseUri, signRequest } from "../s3/requests.js"
import { makeWriteCheck } from "../s3/unsignedHeaders.js"

const presignedSeconds = 900

/** Stores fold empty segments and trailing dots away, and a line break would shift the fields of a signature. */
const isAmbiguous = ({ store, key }: File): boolean =>
  /^\/|\/\/|\p{Cc}/u.test(key) || (store === "adls" && /\.(?:\/|$)/.test(key))

const remote = (properties: Properties, text: string): Either.Either<File, CatalogError> =>
  Either.flatMap(Location.parse(text), (location): Either.Either<File, CatalogError> => {
    if (location.store === "file") return Either.left(new Invalid({ reason: `${text} is not in a cloud` }))
    const refusal = refuseOwn(properties, location.store)
    if (refusal !== undefined) return Either.left(refusal)
    const file = { ...location, text }
    return isAmbiguous(file)
      ? Either.left(new Forbidden({ reason: `the store may take ${JSON.stringify(text)} for another location` }))
      : Either.right(file)
  })

const lifetimeOf = (properties: Properties): Either.Either<number, Invalid> => {
  const seconds = Number(first(properties, "vending.lifetime-seconds", "client.assume-role.timeout-sec") ?? 3600)
  return Number.isInteger(seconds) && seconds > 0 && seconds <= 43_200
    ? Either.right(seconds)
    : Either.left(new Invalid({ reason: "vending.lifetime-seconds must be a whole number from 1 to 43200" }))
}

/** That the lender has no keys says nothing about the borrower's rights. */
const asOwnFault = <A>(self: Effect.Effect<A, CatalogError>): Effect.Effect<A, CatalogError> =>
  Effect.catchTag(self, "AccessDenied", ({ reason }) => new CatalogUnavailable({ reason }))

export const makeLender = (
  properties: Properties
): Effect.Effect<Omit<Delegation, "settings" | "canVend">, never, Scope> =>
  Effect.map(makeHttp(properties), (http) => {
    const own = makeOwn(properties)
    const issuers = { s3: s3Issuer(http, own), gcs: gcsIssuer(http, own), adls: adlsIssuer(http, own) }
    const checkWrite = makeWriteCheck(http)

    /** The process's own keys reach every table, so only the signature confines a request that they sign. */
    const ownS3Keys = (method: string, url: string): Effect.Effect<Properties, CatalogError> =>
      Effect.tap(asOwnFault(own.credentials({ store: "s3", text: url })), (keys) =>
        method === "GET" || method === "HEAD" ? Effect.void : checkWrite(keys, url)
      )

    return {
      vend: (loan) =>
        Effect.gen(function* () {
          const folder = yield* remote(properties, Location.normalize(loan.folder))
          const { config, expiresAtMs } = yield* issuers[folder.store].vend(folder, loan, yield* lifetimeOf(properties))
          return { prefix: loan.folder, config: Redacted.make(config), expiresAtMs }
        }).pipe(asOwnFault),

      parseS3Uri: (bucket, uri) => parseUri(properties, bucket, uri),

      parseS3Deletion: parseDeletion,

      signS3: (request, credential) =>
        Effect.flatMap(
          credential === undefined
            ? ownS3Keys(request.method, `${request.bucketUrl}/${encodePath(request.key)}`)
            : Effect.succeed({ ...properties, ...Redacted.value(credential.config) }),
          (keys) => signRequest(keys, request)
        ),

      presign: ({ method, location }, credential) =>
        Effect.gen(function* () {
          const file = yield* remote(properties, location)
          if (file.key === "") return yield* new Forbidden({ reason: `${location} is not an object` })
          if (file.store === "s3" && credential === undefined) {
            yield* ownS3Keys(method, `${yield* s3BucketUrl(properties, file)}/${encodePath(file.key)}`)
          }
          const expiresAtMs = Math.min(Date.now() + presignedSeconds * 1000, credential?.expiresAtMs ?? Infinity)
          const keys = credential && Redacted.value(credential.config)
          const { url, headers } = yield* issuers[file.store].presign(file, method, presignedSeconds, keys)
          return { method, location, url: Redacted.make(url), headers, expiresAtMs }
        }).pipe(asOwnFault)
    }
  })
