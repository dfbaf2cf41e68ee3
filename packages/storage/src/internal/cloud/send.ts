/** Sends one table's calls: under the right authority, again after a passing fault, and again after an expiry. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { retryAfterMs } from "@effect-iceberg/core/private/RetryAfter"
import { AccessDenied, FileNotFound, StorageFailure } from "@effect-iceberg/core/StorageError"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { LRUCache } from "lru-cache"
import { customEndpoint, s3Region } from "../address.js"
import type { Authorities, Authority } from "../authorities.js"
import { refuseLent } from "../honoured.js"
import { first, type Properties } from "../properties.js"
import type { Call, Cloud, File, Send } from "./Cloud.js"
import {
  encodeQuery,
  type Http,
  isTransient,
  type Request,
  type Response,
  retryTransient,
  Transient,
  withQuery
} from "./http.js"
import type { Own } from "./own.js"
import { describeRefusal, errorCode } from "./replies.js"
import { makePresigner, signHeaders, usesPresignedUrls } from "./signer.js"

/** What the handles of one process share. */
export interface Shared {
  readonly http: Http
  readonly own: Own
  readonly cloudOf: (file: File) => Cloud
  /** The refusal of the process's own properties for a cloud, if any. */
  readonly refusals: Readonly<Record<File["store"], CatalogError | undefined>>
  /** What refusals have taught about each bucket, by its endpoint and name. */
  readonly corrections: LRUCache<string, Properties>
}

const expiryCodes = new Set([
  "ExpiredToken",
  "InvalidToken",
  "TokenRefreshRequired",
  // MinIO forgets an expired key.
  "InvalidAccessKeyId",
  "InvalidTokenId",
  "AuthenticationFailed",
  "AuthorizationFailure"
])

const mayHaveExpired = (response: Response): boolean =>
  response.status === 401 || (response.status >= 400 && expiryCodes.has(errorCode(response) ?? ""))

const throttleOf = (response: Response): number | undefined =>
  retryAfterMs(response.header("retry-after")) ??
  (response.status === 429 || /^(?:SlowDown|ServerBusy)/.test(errorCode(response) ?? "") ? 0 : undefined)

const failureOf = (operation: string, location: string, response: Response): CatalogError | Transient => {
  const reason = describeRefusal(response)
  const code = errorCode(response)
  if (isTransient(response.status) || code === "RequestTimeout")
    return new Transient({ reason, throttledMs: throttleOf(response) })
  if (response.status === 403 || mayHaveExpired(response)) return new AccessDenied({ location, reason })
  const isBucketMissing = code === "NoSuchBucket" || code === "ContainerNotFound"
  return response.status === 404 && operation === "read" && !isBucketMissing
    ? new FileNotFound({ location })
    : new StorageFailure({ operation, location, reason })
}

/** The process's keys go only to its own endpoint. The table's settings fill in a region, and how objects are stored. */
const ownProperties = (own: Own, table: Properties, file: File): Effect.Effect<Properties, AccessDenied> => {
  if (customEndpoint(table, file) !== undefined && customEndpoint(own.properties, file) === undefined) {
    const reason = "its catalog names an endpoint, and the process's own keys go only to one that the process names"
    return Effect.fail(new AccessDenied({ location: file.text, reason }))
  }
  const region = first(own.properties, "s3.region", "client.region") ?? first(table, "s3.region")
  const writing = Record.filter(table, (_, name) => /^s3\.(?:sse\.|write\.|checksum-enabled$)/.test(name))
  return Effect.map(own.credentials(file), (found) => ({
    ...writing,
    ...found,
    ...(region && { "s3.region": region })
  }))
}

export const makeSend = <R>(shared: Shared, authorities: Authorities<R>): Send<R> => {
  const { cloudOf, corrections, http, own } = shared
  const presigner = makePresigner<R>()
  const refusals = new Map<File["store"], CatalogError | undefined>()

  const refusalFor = ({ store }: File): CatalogError | undefined => {
    if (!refusals.has(store)) refusals.set(store, shared.refusals[store] ?? refuseLent(authorities.config, store))
    return refusals.get(store)
  }

  const bucketKey = (file: File, authority: Authority<R>): string =>
    `${file.store} ${customEndpoint(authority.kind === "own" ? own.properties : authority.properties, file)} ${file.bucket}`

  const authorize = (file: File, plain: Call, authority: Authority<R>): Effect.Effect<Request, CatalogError, R> =>
    Effect.gen(function* () {
      const cloud = cloudOf(file)
      const given =
        authority.kind === "own" ? yield* ownProperties(own, authority.tableSettings, file) : authority.properties
      const learned = corrections.get(bucketKey(file, authority))
      const properties = learned === undefined ? given : { ...given, ...learned }
      const checksum = cloud.checksum?.(plain, properties)
      const call = checksum === undefined ? plain : { ...plain, headers: { ...plain.headers, ...(yield* checksum) } }
      if (authority.kind === "signer" && usesPresignedUrls(authority, file)) {
        return yield* presigner.authorize(authority.signer, file, call)
      }
      const request: Request = {
        method: call.method,
        url: withQuery((yield* cloud.baseUrl(properties, file)) + call.path, encodeQuery(call.query ?? {})),
        headers: yield* cloud.prepare(call, properties),
        body: call.body
      }
      return authority.kind === "signer"
        ? yield* signHeaders(authority.signer, request, s3Region(properties))
        : yield* cloud.authorize(request, properties, file)
    })

  /** What to do before a refused call is worth one more try, if anything. */
  const remedy = (
    file: File,
    call: Call,
    authority: Authority<R>,
    response: Response
  ): Effect.Effect<void, CatalogError, R> | undefined => {
    const correction = mayHaveExpired(response) ? undefined : cloudOf(file).correctionOf?.(call, response)
    if (correction !== undefined) {
      const key = bucketKey(file, authority)
      return Effect.sync(() => void corrections.set(key, { ...corrections.get(key), ...correction }))
    }
    if (authority.kind === "signer" && [400, 401, 403].includes(response.status)) return presigner.forget(file)
    return authority.kind === "grant" && mayHaveExpired(response) ? authorities.renew(authority) : undefined
  }

  const isAnswer = (call: Call, { status }: Response): boolean =>
    (status >= 200 && status < 300) || call.accept?.includes(status) === true

  const exchange = (file: File, call: Call, mayReplay: boolean): Effect.Effect<Response, CatalogError | Transient, R> =>
    Effect.gen(function* () {
      const refusal = refusalFor(file)
      if (refusal !== undefined) return yield* refusal
      const authority = yield* authorities.fresh(file)
      const response = yield* http(yield* authorize(file, call, authority))
      const cure = mayReplay && !isAnswer(call, response) ? remedy(file, call, authority, response) : undefined
      return cure === undefined ? response : yield* Effect.zipRight(cure, exchange(file, call, false))
    })

  return (operation, file, call, read) =>
    exchange(file, call, true).pipe(
      Effect.filterOrFail(
        (response) => isAnswer(call, response),
        (response) => failureOf(operation, file.text, response)
      ),
      Effect.flatMap(read),
      retryTransient,
      Effect.catchTag("Transient", ({ reason }) => new StorageFailure({ operation, location: file.text, reason }))
    )
}
