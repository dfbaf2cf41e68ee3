/** AWS's keys and signatures, for a catalog that is one of its services. Keys go by the names `s3.*`. */
import { type CatalogError, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { s3Region } from "../internal/address.js"
import { type Headers, httpOver, type Request } from "../internal/cloud/http.js"
import { makeOwn } from "../internal/cloud/own.js"
import { resolveOwn } from "../internal/honoured.js"
import type { Properties } from "../internal/properties.js"
import { signingOf } from "../internal/s3/cloud.js"
import { sha256, signHeaders } from "../internal/s3/sigv4.js"
import { type AssumeRole, assumeRole, type Assumption } from "../internal/s3/sts.js"
import type { Send } from "./Http.js"

export type { Assumption }

/** The process's standing with AWS. */
export interface Aws {
  readonly region: string
  /** From the properties, or else from the default chain. */
  readonly ownKeys: Effect.Effect<Properties, CatalogError>
  /** Asks STS with the process's own keys. */
  readonly assumeRole: (role: AssumeRole) => Effect.Effect<Assumption, CatalogError>
}

/** Sends nothing until keys are needed. */
export const make = (send: Send, given: Properties): Aws => {
  const properties = resolveOwn(given)
  const ownKeys = makeOwn(properties)
    .credentials({ store: "s3", text: "" })
    .pipe(Effect.mapError(({ reason }) => new Unauthenticated({ reason })))
  return {
    region: s3Region(properties),
    ownKeys,
    assumeRole: (role) => Effect.flatMap(ownKeys, (keys) => assumeRole(httpOver(send), keys, role))
  }
}

/** The headers that make up a request's signature, with those that it covers. */
export const sign = (
  request: Omit<Request, "body"> & { readonly body: string },
  keys: Properties,
  scope: { readonly region: string; readonly service: string }
): Either.Either<Headers, CatalogError> =>
  Either.map(signingOf(keys), (signing) => {
    const headers = { ...request.headers, "x-amz-content-sha256": sha256(request.body) }
    return signHeaders({ method: request.method, url: request.url, headers }, { ...signing, ...scope })
  })
