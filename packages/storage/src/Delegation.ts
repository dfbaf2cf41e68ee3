/**
 * Lends out a part of this process's access to the clouds: as credentials for one folder, as signatures and as
 * presigned URLs. It is the storage half of a catalog server, and does not decide who may have what.
 */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Grant, PresignedUrl } from "@effect-iceberg/core/FileIO"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { canVend, publicSettings } from "./internal/delegation/settings.js"
import { resolveOwn } from "./internal/honoured.js"
import { loadOnce } from "./internal/loadOnce.js"
import * as Location from "./Location.js"

/** A folder, and what may be done in it. */
export interface Loan {
  readonly folder: string
  readonly access: "read" | "read-write"
  /** Who borrows it, for the cloud's audit log. */
  readonly borrower: string
}

/** A short-lived credential that the cloud itself confines to one folder. Its `config` has each spelling of each name. */
export interface Credential extends Grant {
  readonly expiresAtMs: number
}

/** An S3 request, decoded. */
export interface S3Request {
  readonly method: string
  /** The bucket's URL, in the style that the client chose. */
  readonly bucketUrl: string
  /** Empty in a request about the bucket. */
  readonly key: string
  readonly query: ReadonlyMap<string, string>
  /** By their names in lower case. */
  readonly headers: ReadonlyMap<string, string>
}

/** What to presign. */
export interface ObjectRequest {
  readonly method: "GET" | "HEAD" | "PUT" | "DELETE"
  readonly location: string
}

/**
 * The ways to lend. Where a method takes a credential, it signs with that in place of the process's own keys. Those sign
 * no write for an S3 store that obeys headers which a signature leaves out.
 */
export interface Delegation {
  /** What a client must know to reach a location's store, such as the endpoint. Nothing in it is secret. */
  readonly settings: (location: string) => Readonly<Record<string, string>>
  /** False for local files, and for S3 with no STS to ask. */
  readonly canVend: (location: string) => boolean
  /** Asks the cloud, each time it is run. */
  readonly vend: (loan: Loan) => Effect.Effect<Credential, CatalogError>
  /** Takes apart a URI of `bucket` at the configured endpoint. Any other URI fails with `Forbidden`. */
  readonly parseS3Uri: (
    bucket: string,
    uri: string
  ) => Effect.Effect<Pick<S3Request, "bucketUrl" | "key" | "query">, CatalogError>
  /** The keys in the body of a bulk delete. A body that says anything more fails with `Forbidden`. */
  readonly parseS3Deletion: (body: string) => Effect.Effect<ReadonlyArray<string>, CatalogError>
  /** Signs every header of the request. The URI is written anew, so that the store reads it as it was checked. */
  readonly signS3: (
    request: S3Request,
    credential?: Credential
  ) => Effect.Effect<{ readonly uri: string; readonly headers: Readonly<Record<string, string>> }, CatalogError>
  /** A URL for one method on one object, for at most 15 minutes. */
  readonly presign: (request: ObjectRequest, credential?: Credential) => Effect.Effect<PresignedUrl, CatalogError>
}

/** Makes the service from the process's storage properties. Its connections close with the scope. */
export const make = (given: Readonly<Record<string, string>>): Effect.Effect<Delegation, never, Scope> =>
  Effect.gen(function* () {
    const properties = resolveOwn(given)
    const lender = yield* loadOnce(
      () => import("./internal/delegation/lender.js"),
      ({ makeLender }) => makeLender(properties)
    )
    const forCloud = <A>(location: string, otherwise: A, use: (location: Location.Remote) => A): A => {
      const parsed = Either.getOrUndefined(Location.parse(location))
      return parsed === undefined || parsed.store === "file" ? otherwise : use(parsed)
    }
    return {
      settings: (location) => forCloud(location, {}, (remote) => publicSettings(properties, remote)),
      canVend: (location) => forCloud(location, false, (remote) => canVend(properties, remote)),
      vend: (loan) => Effect.flatMap(lender, ({ vend }) => vend(loan)),
      parseS3Uri: (bucket, uri) => Effect.flatMap(lender, ({ parseS3Uri }) => parseS3Uri(bucket, uri)),
      parseS3Deletion: (body) => Effect.flatMap(lender, ({ parseS3Deletion }) => parseS3Deletion(body)),
      signS3: (request, credential) => Effect.flatMap(lender, ({ signS3 }) => signS3(request, credential)),
      presign: (request, credential) => Effect.flatMap(lender, ({ presign }) => presign(request, credential))
    }
  })
