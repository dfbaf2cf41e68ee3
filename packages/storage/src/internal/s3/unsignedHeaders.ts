/**
 * Whoever holds a signature can add headers to the request. AWS refuses an `x-amz-*` header that was not signed. A
 * store that obeys one, as MinIO does, would turn a signed PUT into a copy of any file that the signer's keys can read.
 */
import { type CatalogError, CatalogUnavailable, Forbidden } from "@effect-iceberg/core/CatalogError"
import * as SingleFlight from "@effect-iceberg/core/private/SingleFlight"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Http, isTransient, type Request, retryTransient, Transient } from "../cloud/http.js"
import { first, type Properties } from "../properties.js"
import { signingOf } from "./cloud.js"
import { presignUrl, signHeaders } from "./sigv4.js"

/** Fails unless a write to the object at `url` may be signed with the process's own keys. */
export type WriteCheck = (keys: Properties, url: string) => Effect.Effect<void, CatalogError>

const refusal = new Forbidden({
  reason:
    "writes are not signed for this store, which does not refuse headers that a signature leaves out: " +
    "give the server the store's STS, so that each signature is confined to its table"
})

/** Asks the store once, by reading an object that does not exist with and without such a header. */
export const makeWriteCheck = (http: Http): WriteCheck => {
  const probes = SingleFlight.make<boolean, CatalogError>()
  let isStrict: boolean | undefined

  const statusOf = (request: Request): Effect.Effect<number, Transient> =>
    http(request).pipe(
      Effect.flatMap(({ status }) =>
        isTransient(status) ? new Transient({ reason: `it answered ${status}` }) : Effect.succeed(status)
      ),
      retryTransient
    )

  const probe = (keys: Properties, url: string): Effect.Effect<boolean, CatalogError> =>
    Effect.gen(function* () {
      const signing = yield* signingOf(keys)
      const absent = { method: "GET", url: url.replace(/[^/]*$/, randomUUID()), headers: {} }
      const forms = [
        {
          ...absent,
          headers: signHeaders({ ...absent, headers: { "x-amz-content-sha256": "UNSIGNED-PAYLOAD" } }, signing)
        },
        { ...absent, url: presignUrl(absent, signing, 60) }
      ]
      for (const request of forms) {
        const plain = yield* statusOf(request)
        if (plain !== 404) return yield* new Transient({ reason: `it answered ${plain} for a missing object` })
        const added = yield* statusOf({
          ...request,
          headers: { ...request.headers, "x-amz-copy-source": "/none/none" }
        })
        if (added !== 403) return (isStrict = false)
      }
      return (isStrict = true)
    }).pipe(
      Effect.timeoutFail({ duration: "20 seconds", onTimeout: () => new Transient({ reason: "it did not answer" }) }),
      Effect.catchTag(
        "Transient",
        ({ reason }) => new CatalogUnavailable({ reason: `the store's handling of signatures is unknown: ${reason}` })
      )
    )

  return (keys, url) =>
    Effect.suspend(() => {
      if (first(keys, "s3.endpoint") === undefined) return Effect.void
      const verdict = isStrict === undefined ? probes("", probe(keys, url)) : Effect.succeed(isStrict)
      return Effect.flatMap(verdict, (strict) => (strict ? Effect.void : refusal))
    })
}
