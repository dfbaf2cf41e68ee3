/** What a store's refusal teaches about a bucket, as the properties that would have avoided it. */
import type { Call } from "../cloud/Cloud.js"
import type { Response } from "../cloud/http.js"
import { errorCode } from "../cloud/replies.js"
import type { Properties } from "../properties.js"

/** How stores such as Alibaba's and Volcengine's refuse a bucket's name in the path. */
const pathStyleRefusals = new Set([
  "SecondLevelDomainForbidden",
  "PathStyleDomainForbidden",
  "VirtualHostDomainRequired",
  "InvalidPathAccess",
  "PathStyleRequestNotAllowed"
])

/** A bucket with Object Lock takes no content without a checksum. */
const checksumRefusals = new Set(["InvalidRequest", "MissingContentMD5"])

export const correctionOf = (call: Call, response: Response): Properties | undefined => {
  const code = errorCode(response) ?? ""
  if (pathStyleRefusals.has(code)) return { "s3.path-style-access": "false" }
  if (call.method === "PUT" && checksumRefusals.has(code)) return { "s3.checksum-enabled": "true" }
  const region = response.header("x-amz-bucket-region")
  return region !== undefined && [301, 307, 400].includes(response.status) ? { "s3.region": region } : undefined
}
