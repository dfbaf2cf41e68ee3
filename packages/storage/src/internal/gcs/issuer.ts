/** Lends access to GCS: by a token that is downscoped to an access boundary, and by V4 signed URLs. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Loan } from "../../Delegation.js"
import { gcsEndpoint, parseEndpoint } from "../address.js"
import type { File } from "../cloud/Cloud.js"
import { encodePath, encodeQuery, withQuery } from "../cloud/http.js"
import { readJson } from "../cloud/replies.js"
import { ask, keyPrefix, type MakeIssuer } from "../delegation/Issuer.js"
import { expiryOf, first } from "../properties.js"
import { canonicalRequest, compactTime, hostOf, sha256 } from "../s3/sigv4.js"

const Exchanged = Schema.Struct({ access_token: Schema.String, expires_in: Schema.optional(Schema.Number) })

const accessToken = "urn:ietf:params:oauth:token-type:access_token"

const accessBoundary = (folder: File, access: Loan["access"]): object => {
  const bucket = `projects/_/buckets/${folder.bucket}`
  const prefix = keyPrefix(folder)
  // A JSON string is also a string of the condition language.
  const under = (kind: string): string => `resource.name.startsWith(${JSON.stringify(`${bucket}/${kind}/${prefix}`)})`
  // In a bucket with a hierarchical namespace, a write also creates the folders on its way.
  const objects = (access === "read" ? ["objects"] : ["objects", "folders"]).map(under).join(" || ")
  const listings = `api.getAttribute("storage.googleapis.com/objectListPrefix", "").startsWith(${JSON.stringify(prefix)})`
  const rule = {
    availableResource: `//storage.googleapis.com/${bucket}`,
    // Unlike objectAdmin, objectUser cannot make an object public.
    availablePermissions: [`inRole:roles/storage.${access === "read" ? "objectViewer" : "objectUser"}`],
    availabilityCondition: { expression: `${objects} || ${listings}` }
  }
  return { accessBoundary: { accessBoundaryRules: [rule] } }
}

export const gcsIssuer: MakeIssuer = (http, own) => ({
  vend: (folder, loan, seconds) =>
    Effect.gen(function* () {
      const properties = yield* own.credentials(folder)
      const token = first(properties, "gcs.oauth2.token")
      if (token === undefined) return { config: { "gcs.no-auth": "true" }, expiresAtMs: Date.now() + seconds * 1000 }

      const endpoint = first(properties, "gcs.sts.endpoint") ?? "https://sts.googleapis.com"
      const form = encodeQuery({
        grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
        subject_token_type: accessToken,
        requested_token_type: accessToken,
        subject_token: token,
        options: JSON.stringify(accessBoundary(folder, loan.access))
      })
      const request = {
        method: "POST",
        url: `${yield* parseEndpoint("gcs.sts.endpoint", endpoint)}/v1/token`,
        headers: { "content-type": "application/x-www-form-urlencoded" },
        body: Buffer.from(form)
      }
      const reply = yield* ask(http, "Google's token exchange", request, readJson(Exchanged))

      // With no lifetime in the reply, the token ends with the one that it came from.
      const expiresAtMs =
        reply.expires_in === undefined
          ? Math.min(expiryOf("gcs", properties), Date.now() + seconds * 1000)
          : Date.now() + reply.expires_in * 1000
      const project = first(properties, "gcs.project-id")
      const config = {
        "gcs.oauth2.token": reply.access_token,
        "gcs.oauth2.token-type": "Bearer",
        "gcs.oauth2.token-expires-at": String(expiresAtMs),
        "gcs.oauth2.token-expires-at-ms": String(expiresAtMs),
        ...(project === undefined ? {} : { "gcs.project-id": project })
      }
      return { config, expiresAtMs }
    }),

  presign: (file, method, seconds) =>
    Effect.gen(function* () {
      const time = compactTime(new Date())
      const scope = `${time.slice(0, 8)}/auto/storage/goog4_request`
      const query = encodeQuery({
        "X-Goog-Algorithm": "GOOG4-RSA-SHA256",
        "X-Goog-Credential": `${yield* own.googleAccount(file)}/${scope}`,
        "X-Goog-Date": time,
        "X-Goog-Expires": String(seconds),
        "X-Goog-SignedHeaders": "host"
      })
      const url = withQuery(`${yield* gcsEndpoint(own.properties)}/${file.bucket}/${encodePath(file.key)}`, query)
      const canonical = canonicalRequest(method, url, { host: hostOf(url) }, "UNSIGNED-PAYLOAD")
      const signature = yield* own.googleSign(file, ["GOOG4-RSA-SHA256", time, scope, sha256(canonical)].join("\n"))
      return { url: `${url}&X-Goog-Signature=${Buffer.from(signature, "base64").toString("hex")}`, headers: {} }
    })
})
