import type { Signer } from "@effect-iceberg/core/FileIO"
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import { isTrue } from "@effect-iceberg/storage/private/StorageProperties"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Protocol from "../../private/Protocol.js"
import type { Api } from "./api.js"
import { filesFolder, writeFolders } from "./grants.js"
import { httpUrl, type Properties } from "./settings.js"
import { withOpaqueSpan } from "./span.js"

const urlsPerRequest = 100

/** The signer that a load reply offers, if any. No signature is kept: each request is signed for its own caller. */
export const signerOf = <R>(
  api: Api<R>,
  identifier: Identifier,
  loaded: Protocol.Reply<"loadTable">,
  config: Properties
): Signer<R> | undefined => {
  const signing = loaded["remote-signing-config"]
  const signsHeaders = signing !== undefined || isTrue(config["s3.remote-signing-enabled"])
  const presigns = config["signer.presign"] === "true"
  if (!signsHeaders && !presigns) return undefined

  const { properties, settings } = api.server
  const named = config["signer.endpoint"] ?? config["s3.signer.endpoint"]
  const base = (config["signer.uri"] ?? config["s3.signer.uri"] ?? settings.uri).replace(/\/*$/, "/")
  const parts = { ...identifier, prefix: properties["prefix"], separator: properties["namespace-separator"] }
  const path = named === undefined ? Protocol.pathOf(Protocol.endpoints.sign, parts) : Either.right(named)
  const headers = Record.map(signing?.headers ?? {}, (values) => values.join(", "))
  const ask = <A, B>(endpoint: Protocol.Endpoint<A, B>, body: A) =>
    Effect.flatMap(
      Either.flatMap(path, (text) => httpUrl("The signer's endpoint", text.replace(/^\//, ""), base)),
      (url) => api.call(endpoint, { ...identifier, url, headers, body })
    ).pipe(withOpaqueSpan("iceberg.sign"))

  const presignAll: Signer<R>["presign"] = (requests) =>
    ask(Protocol.endpoints.presign, { requests }).pipe(
      Effect.filterOrFail(
        ({ urls }) => urls.length === requests.length,
        () => new Malformed({ what: "presign reply", reason: "it has not one URL for each request" })
      ),
      Effect.map(({ urls }) =>
        urls.map(({ headers = {}, location, method, url, "expires-at-ms": expiresAtMs }) => ({
          method,
          location,
          url: Redacted.make(url),
          headers,
          expiresAtMs
        }))
      )
    )

  return {
    prefix: filesFolder(loaded),
    otherPrefixes: writeFolders(loaded),
    form: signsHeaders && config["signer.form"] !== "presigned" ? "headers" : "presigned",
    sign: (request) => ask(Protocol.endpoints.sign, { ...request, properties: signing?.properties }),
    presign: (requests) =>
      presigns
        ? Effect.map(Effect.forEach(Arr.chunksOf(requests, urlsPerRequest), presignAll), Arr.flatten)
        : new Unsupported({ feature: `presigned URLs on catalog ${api.server.name}` })
  }
}
