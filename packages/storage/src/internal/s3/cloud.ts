/** Amazon S3, and the stores that speak its API. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { AccessDenied, StorageFailure } from "@effect-iceberg/core/StorageError"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { createHash, subtle } from "node:crypto"
import { createReadStream } from "node:fs"
import { unescape } from "node:querystring"
import * as Location from "../../Location.js"
import { expressZone, s3BucketUrl, s3Region } from "../address.js"
import type { Call, Cloud, File } from "../cloud/Cloud.js"
import { encodePath, encodeQuery, type Headers, Transient } from "../cloud/http.js"
import { escapeXml, orEmpty, readXml } from "../cloud/replies.js"
import { attempt } from "../local.js"
import { encryptionOf, first, isTrue, kmsKeyOf, type Properties, tagPrefix } from "../properties.js"
import { correctionOf } from "./corrections.js"
import { keysOf, sha256, type Signing, signHeaders } from "./sigv4.js"

const Started = Schema.Struct({ InitiateMultipartUploadResult: Schema.Struct({ UploadId: Schema.String }) })

const Completed = Schema.Struct({ CompleteMultipartUploadResult: Schema.Struct({ ETag: Schema.String }) })

const Listed = Schema.Struct({
  ListBucketResult: Schema.Struct({
    Contents: Schema.optional(
      Schema.Array(Schema.Struct({ Key: Schema.String, Size: Schema.NumberFromString, LastModified: Schema.Date }))
    ),
    EncodingType: Schema.optional(Schema.String),
    NextContinuationToken: Schema.optional(Schema.String)
  })
})

const Deleted = Schema.Struct({
  DeleteResult: orEmpty(
    Schema.Struct({ Error: Schema.optional(Schema.Array(Schema.Struct({ Key: Schema.String, Code: Schema.String }))) })
  )
})

const encryptions = new Map([
  ["s3", "AES256"],
  ["kms", "aws:kms"],
  ["dsse-kms", "aws:kms:dsse"]
])

/** The headers of a request that creates an object. */
export const creationHeaders = (properties: Properties): Either.Either<Headers, Unsupported> => {
  const type = encryptionOf(properties)
  const encryption = encryptions.get(type)
  if (type !== "none" && encryption === undefined)
    return Either.left(new Unsupported({ feature: `s3.sse.type=${type}` }))
  const key = kmsKeyOf(properties)
  const storageClass = first(properties, "s3.write.storage-class")
  const acl = first(properties, "s3.acl")
  const tags = Object.entries(properties).flatMap(([name, value]): Array<[string, string]> =>
    name.startsWith(tagPrefix) ? [[name.slice(tagPrefix.length), value]] : []
  )
  return Either.right({
    ...(acl === undefined ? {} : { "x-amz-acl": acl }),
    ...(tags.length === 0 ? {} : { "x-amz-tagging": encodeQuery(Object.fromEntries(tags)) }),
    ...(encryption === undefined ? {} : { "x-amz-server-side-encryption": encryption }),
    ...(key === undefined ? {} : { "x-amz-server-side-encryption-aws-kms-key-id": key }),
    ...(storageClass === undefined ? {} : { "x-amz-storage-class": storageClass })
  })
}

export const payerHeader = (properties: Properties): Headers =>
  isTrue(properties["s3.requester-pays"]) ? { "x-amz-request-payer": "requester" } : {}

export const signingOf = (properties: Properties, bucket = ""): Either.Either<Signing, Invalid> =>
  Either.map(
    Either.fromNullable(
      keysOf(properties),
      () => new Invalid({ reason: "Signing for AWS needs both an access-key-id and a secret-access-key" })
    ),
    (keys) => ({
      keys,
      region: s3Region(properties),
      service: expressZone(bucket) ? "s3express" : "s3",
      date: new Date()
    })
  )

const emptyHash = sha256("")

/** The store checks the content against this hash. A large one is computed off the event loop. */
const payloadHash = (body: Call["body"]): Effect.Effect<string> => {
  if (body === undefined) return Effect.succeed(emptyHash)
  if (!(body instanceof Uint8Array)) return Effect.succeed("UNSIGNED-PAYLOAD")
  if (body.length < 1 << 18) return Effect.succeed(sha256(body))
  return Effect.promise(async () => Buffer.from(await subtle.digest("SHA-256", body)).toString("hex"))
}

const md5Of = (body: NonNullable<Call["body"]>): Effect.Effect<string, CatalogError> =>
  body instanceof Uint8Array
    ? Effect.succeed(createHash("md5").update(body).digest("base64"))
    : attempt("write", body.path, async () => {
        const hash = createHash("md5")
        for await (const bytes of createReadStream(body.path)) hash.update(bytes)
        return hash.digest("base64")
      })

const checksum: Cloud["checksum"] = ({ body, method }, properties) =>
  method === "PUT" && body !== undefined && isTrue(properties["s3.checksum-enabled"])
    ? Effect.map(md5Of(body), (md5) => ({ "content-md5": md5 }))
    : undefined

const pathOf = (file: File): string => `/${encodePath(file.key)}`

const startUpload: Cloud["startUpload"] = (send, file) =>
  Effect.gen(function* () {
    const path = pathOf(file)
    const started = yield* send("write", file, { method: "POST", path, query: { uploads: "" } }, readXml(Started))
    const query = { uploadId: started.InitiateMultipartUploadResult.UploadId }
    return {
      concurrency: 4,
      put: ({ index, bytes }) => {
        if (bytes.length === 0) return Effect.succeed([])
        const partNumber = String(index + 1)
        return send("write", file, { method: "PUT", path, query: { ...query, partNumber }, body: bytes }, (response) =>
          Either.map(
            Either.fromNullable(response.header("etag"), () => new Transient({ reason: "a part got no ETag" })),
            (etag) => [`<Part><PartNumber>${partNumber}</PartNumber><ETag>${escapeXml(etag)}</ETag></Part>`]
          )
        )
      },
      complete: (parts) => {
        const body = Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`)
        // S3 may answer 200 and still report an error in the body.
        return Effect.asVoid(send("write", file, { method: "POST", path, query, body }, readXml(Completed)))
      },
      abort: send("write", file, { method: "DELETE", path, query, accept: [404] }, () => Either.void)
    }
  })

const listPage: Cloud["listPage"] = (send, folder, prefix, token) => {
  const query = { "list-type": "2", prefix, "encoding-type": "url", "continuation-token": token }
  return send("list", folder, { method: "GET", path: "/", query }, readXml(Listed)).pipe(
    Effect.map(({ ListBucketResult: { Contents = [], EncodingType, NextContinuationToken } }) => ({
      entries: Contents.map(({ Key, Size, LastModified }) => ({
        name: EncodingType === "url" ? unescape(Key.replaceAll("+", " ")) : Key,
        size: Size,
        modifiedMs: LastModified.getTime()
      })),
      next: NextContinuationToken
    }))
  )
}

const deletionFailure = (location: string, code: string): CatalogError | Transient => {
  const reason = `the store answered ${code}`
  if (code === "InternalError") return new Transient({ reason })
  if (code === "SlowDown") return new Transient({ reason, throttledMs: 0 })
  return code === "AccessDenied"
    ? new AccessDenied({ location, reason })
    : new StorageFailure({ operation: "delete", location, reason })
}

const removeMany: Cloud["removeMany"] = (send, files) => {
  const objects = files.map(({ key }) => `<Object><Key>${escapeXml(key)}</Key></Object>`)
  const body = Buffer.from(`<Delete><Quiet>true</Quiet>${objects.join("")}</Delete>`)
  // Directory buckets take no MD5.
  const headers: Headers = expressZone(files[0].bucket)
    ? { "x-amz-checksum-sha256": createHash("sha256").update(body).digest("base64") }
    : { "content-md5": createHash("md5").update(body).digest("base64") }
  return send("delete", files[0], { method: "POST", path: "/", query: { delete: "" }, headers, body }, (response) =>
    Either.flatMap(readXml(Deleted)(response), ({ DeleteResult }) => {
      const error = DeleteResult?.Error?.find(({ Code }) => Code !== "NoSuchKey")
      if (error === undefined) return Either.void
      return Either.left(deletionFailure(Location.format({ ...files[0], key: error.Key }), error.Code))
    })
  )
}

export const s3: Cloud = {
  baseUrl: s3BucketUrl,
  prepare: (call, properties) =>
    Effect.zipWith(
      call.presignAs === "PUT" || call.query?.["uploads"] !== undefined
        ? creationHeaders(properties)
        : Effect.succeed({}),
      payloadHash(call.body),
      (creation, hash) => ({ ...call.headers, ...creation, ...payerHeader(properties), "x-amz-content-sha256": hash })
    ),
  checksum,
  correctionOf,
  authorize: (request, properties, file) =>
    isTrue(properties["s3.anonymous"])
      ? Either.right(request)
      : Either.map(signingOf(properties, file.bucket), (signing) => ({
          ...request,
          headers: signHeaders(request, signing)
        })),
  suffixRanges: true,
  get: (file) => ({ method: "GET", path: pathOf(file), presignAs: "GET" }),
  put: (file) => ({ method: "PUT", path: pathOf(file), presignAs: "PUT" }),
  remove: (file) => ({ method: "DELETE", path: pathOf(file), presignAs: "DELETE" }),
  startUpload,
  listPage,
  removeMany
}
