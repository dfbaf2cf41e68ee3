/** Lends access to S3: by STS `AssumeRole` with a session policy, and by presigning. */
import { Forbidden } from "@effect-iceberg/core/CatalogError"
import * as Effect from "effect/Effect"
import type { Loan } from "../../Delegation.js"
import { expressZone, partitionOf, s3BucketUrl, s3Region } from "../address.js"
import type { File } from "../cloud/Cloud.js"
import { encodePath } from "../cloud/http.js"
import { keyPrefix, type MakeIssuer } from "../delegation/Issuer.js"
import { first, type Properties, tagPrefix, usesKms } from "../properties.js"
import { creationHeaders, payerHeader, signingOf } from "./cloud.js"
import { presignUrl } from "./sigv4.js"
import { assumeRole } from "./sts.js"

const maxPolicyLength = 2048

/** What a policy would take for a wildcard or a variable. */
const special = /[*?$]/g

const sessionPolicy = (properties: Properties, folder: File, access: Loan["access"]): string => {
  const bucket = `arn:${partitionOf(s3Region(properties)).name}:s3:::${folder.bucket}`
  const keys = `${keyPrefix(folder).replace(special, (character) => `\${${character}}`)}*`
  const writes = access === "read-write"
  const objectActions = writes
    ? ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"]
    : ["s3:GetObject"]
  const statements: Array<object> = [
    { Action: objectActions, Resource: `${bucket}/${keys}` },
    { Action: ["s3:ListBucket"], Resource: bucket, Condition: { StringLike: { "s3:prefix": keys } } },
    { Action: ["s3:GetBucketLocation"], Resource: bucket }
  ]
  if (writes && Object.keys(properties).some((name) => name.startsWith(tagPrefix))) {
    statements.push({ Action: ["s3:PutObjectTagging"], Resource: `${bucket}/${keys}` })
  }
  const acl = first(properties, "s3.acl")
  if (writes && acl !== undefined) {
    const Condition = { StringEquals: { "s3:x-amz-acl": acl } }
    statements.push({ Action: ["s3:PutObjectAcl"], Resource: `${bucket}/${keys}`, Condition })
  }
  if (usesKms(properties)) {
    statements.push({
      Action: writes ? ["kms:Decrypt", "kms:GenerateDataKey"] : ["kms:Decrypt"],
      Resource: "*",
      Condition: { StringLike: { "kms:ViaService": "s3.*" } }
    })
  }
  const policy = { Version: "2012-10-17", Statement: statements.map((rule) => ({ Effect: "Allow", ...rule })) }
  // STS takes only Latin-1 in a policy's text.
  return JSON.stringify(policy).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
}

export const s3Issuer: MakeIssuer = (http, own) => ({
  vend: (folder, loan, seconds) =>
    Effect.gen(function* () {
      const properties = yield* own.credentials(folder)
      const s3Endpoint = first(properties, "s3.endpoint")
      // Only AWS is known to honour the escapes.
      if (s3Endpoint !== undefined && folder.key.search(special) >= 0) {
        return yield* new Forbidden({ reason: `no policy of this store can name ${folder.text}, which has *, ? or $` })
      }
      if (expressZone(folder.bucket) !== undefined) {
        return yield* new Forbidden({
          reason: `no policy can confine a credential to a folder of the directory bucket ${folder.bucket}`
        })
      }
      const policy = sessionPolicy(properties, folder, loan.access)
      if (policy.length > maxPolicyLength) {
        return yield* new Forbidden({ reason: `${folder.text} is too long for a session policy` })
      }

      const { config, expiresAtMs } = yield* assumeRole(http, properties, {
        arn: first(properties, "client.assume-role.arn"),
        externalId: first(properties, "client.assume-role.external-id"),
        borrower: loan.borrower,
        seconds,
        policy
      })
      const region = s3Region(properties)
      return { config: { ...config, "s3.region": region, "client.region": region }, expiresAtMs }
    }),

  presign: (file, method, seconds, credential) =>
    Effect.gen(function* () {
      const properties = credential === undefined ? yield* own.credentials(file) : { ...own.properties, ...credential }
      const url = `${yield* s3BucketUrl(properties, file)}/${encodePath(file.key)}`
      const headers = { ...payerHeader(properties), ...(method === "PUT" && (yield* creationHeaders(properties))) }
      return { url: presignUrl({ method, url, headers }, yield* signingOf(properties, file.bucket), seconds), headers }
    })
})
