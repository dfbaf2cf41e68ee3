/** AWS's token service, and that of the stores which speak its API. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { awsEndpoint, parseEndpoint, s3Region } from "../address.js"
import { encodeQuery, type Http } from "../cloud/http.js"
import { readXml } from "../cloud/replies.js"
import { ask } from "../delegation/Issuer.js"
import { first, type Properties } from "../properties.js"
import { signingOf } from "./cloud.js"
import { sha256, signHeaders } from "./sigv4.js"

const Assumed = Schema.Struct({
  AssumeRoleResponse: Schema.Struct({
    AssumeRoleResult: Schema.Struct({
      Credentials: Schema.Struct({
        AccessKeyId: Schema.Trim,
        SecretAccessKey: Schema.Trim,
        SessionToken: Schema.Trim,
        Expiration: Schema.compose(Schema.Trim, Schema.Date)
      })
    })
  })
})

export interface AssumeRole {
  readonly arn: string | undefined
  readonly externalId: string | undefined
  /** Who gets the keys, for the audit log. */
  readonly borrower: string
  readonly seconds: number
  readonly policy?: string | undefined
  readonly tags?: Properties | undefined
}

/** Temporary keys under the names `s3.*`. */
export interface Assumption {
  readonly config: Properties
  readonly expiresAtMs: number
}

const sessionName = (borrower: string): string => `iceberg-${borrower.replace(/[^\w+=,.@-]+/g, "-")}`.slice(0, 64)

/** `properties` hold the keys that ask. */
export const assumeRole = (
  http: Http,
  properties: Properties,
  role: AssumeRole
): Effect.Effect<Assumption, CatalogError> =>
  Effect.gen(function* () {
    const region = first(properties, "client.assume-role.region") ?? s3Region(properties)
    const custom = first(properties, "client.sts.endpoint", "s3.endpoint")
    const url = yield* custom === undefined ? awsEndpoint("sts", region) : parseEndpoint("client.sts.endpoint", custom)
    const tags = Object.entries(role.tags ?? {}).flatMap(([key, value], index): Array<[string, string]> => [
      [`Tags.member.${index + 1}.Key`, key],
      [`Tags.member.${index + 1}.Value`, value]
    ])
    const form = encodeQuery({
      Action: "AssumeRole",
      Version: "2011-06-15",
      RoleArn: role.arn,
      RoleSessionName: sessionName(role.borrower),
      ExternalId: role.externalId,
      DurationSeconds: String(Math.max(900, role.seconds)),
      Policy: role.policy,
      ...Object.fromEntries(tags)
    })
    const unsigned = {
      method: "POST",
      url,
      headers: { "content-type": "application/x-www-form-urlencoded", "x-amz-content-sha256": sha256(form) }
    }
    const headers = signHeaders(unsigned, { ...(yield* signingOf(properties)), region, service: "sts" })
    const reply = yield* ask(
      http,
      "STS AssumeRole",
      { ...unsigned, headers, body: Buffer.from(form) },
      readXml(Assumed)
    )

    const keys = reply.AssumeRoleResponse.AssumeRoleResult.Credentials
    const expiresAtMs = keys.Expiration.getTime()
    const config = {
      "s3.access-key-id": keys.AccessKeyId,
      "s3.secret-access-key": keys.SecretAccessKey,
      "s3.session-token": keys.SessionToken,
      "s3.session-token-expires-at-ms": String(expiresAtMs)
    }
    return { config, expiresAtMs }
  })
