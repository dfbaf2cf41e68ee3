/** Which storage properties have an effect. One that would not is refused by name. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import { encryptionOf, first, isTrue, type Properties } from "./properties.js"
import type { StoreName } from "./schemes.js"

const storeOf = (name: string): StoreName | undefined => {
  if (/^(?:s3|client|http-client)\./.test(name)) return "s3"
  return name.startsWith("gcs.") ? "gcs" : name.startsWith("adls.") ? "adls" : undefined
}

/** PyIceberg's spellings, and the ones that this package reads. */
const aliases: Properties = {
  "client.access-key-id": "s3.access-key-id",
  "client.secret-access-key": "s3.secret-access-key",
  "client.session-token": "s3.session-token",
  "s3.proxy-uri": "http-client.proxy-endpoint"
}

const honoured = new Set([
  ...Object.entries(aliases).flat(),
  ...[
    ["endpoint", "region", "path-style-access", "force-virtual-addressing", "anonymous", "session-token-expires-at-ms"],
    ["sse.type", "sse.key", "acl", "write.storage-class", "requester-pays", "checksum-enabled", "delete-enabled"],
    ["remote-signing-enabled", "signer", "signer.uri", "signer.endpoint"]
  ].flatMap((names) => names.map((name) => `s3.${name}`)),
  ...["region", "sts.endpoint", "sts.enabled"].map((name) => `client.${name}`),
  ...["arn", "external-id", "region", "timeout-sec"].map((name) => `client.assume-role.${name}`),
  ...[
    ["service.host", "project-id", "user-project", "credentials-json", "no-auth", "sts.endpoint"],
    ["oauth2.token", "oauth2.token-type", "oauth2.token-expires-at", "oauth2.token-expires-at-ms"]
  ].flatMap((names) => names.map((name) => `gcs.${name}`)),
  ...[
    "endpoint",
    "token",
    "account-name",
    "account-key",
    "auth.shared-key.account.name",
    "auth.shared-key.account.key"
  ].map((name) => `adls.${name}`)
])

const honouredFamily = /^(?:s3\.write\.tags\..|adls\.(?:sas-token|sas-token-expires-at-ms|connection-string)(?:$|\..))/

/** What happens anyway, and so may be asked for. */
const alwaysOn = new Set(["s3.cross-region-access-enabled", "s3.resolve-region", "client.refresh-credentials-enabled"])

const isHonoured = (name: string, value: string): boolean =>
  honoured.has(name) ||
  honouredFamily.test(name) ||
  value === "" ||
  (alwaysOn.has(name) ? isTrue(value) : /[.-]enabled$/.test(name) && value.toLowerCase() === "false")

const flag =
  /^(?:s3\.(?:path-style-access|force-virtual-addressing|anonymous|requester-pays)|gcs\.no-auth|.*[.-]enabled)$/

/** Why a property that we know would have no effect as it is given, in words that follow its name. */
const unmet = (name: string, value: string, properties: Properties): string | undefined => {
  if (value === "") return undefined
  if (flag.test(name) && !/^(?:true|false)$/i.test(value)) return "with another value than true or false"
  if (name === "s3.sse.key" && ["none", "s3"].includes(encryptionOf(properties))) return "without s3.sse.type=kms"
  // The default chain would sign instead, perhaps as someone else.
  const hasKeyId = first(properties, "s3.access-key-id", "client.access-key-id") !== undefined
  return !hasKeyId && /^(?:s3|client)\.(?:secret-access-key|session-token)$/.test(name)
    ? "without an access-key-id"
    : undefined
}

/** These change where data goes, who may reach it or how it is protected. */
const consequential =
  /^(?:s3\.(?:access-points\.|access-grants\.enabled|delete\.tags\.|write\.(?:table|namespace)-tag-enabled|sse\.md5|server-side-encryption|sse-kms-key-id|role-arn)|gcs\.(?:encryption-key|decryption-key|kms|impersonate\.|requester-pays))/

const refusal = (properties: Properties, applies: (name: string) => boolean): Unsupported | undefined => {
  const names = Object.entries(properties).flatMap(([name, value]) => {
    if (!applies(name)) return []
    if (!isHonoured(name, value)) return [name]
    const why = unmet(name, value, properties)
    return why === undefined ? [] : [`${name} ${why}`]
  })
  if (names.length === 0) return undefined
  return new Unsupported({ feature: `the storage ${names.length > 1 ? "properties" : "property"} ${names.join(", ")}` })
}

/** Each of the process's own properties must have an effect: those of one store, or by default of all. */
export const refuseOwn = (properties: Properties, store?: StoreName): Unsupported | undefined =>
  refusal(properties, (name) => storeOf(name) !== undefined && (store === undefined || storeOf(name) === store))

/** A catalog speaks to many clients at once, so what only tunes another one, or names its classes, is passed over. */
export const refuseLent = (properties: Properties, store: StoreName): Unsupported | undefined =>
  refusal(properties, (name) => storeOf(name) === store && consequential.test(name))

/** The process's properties under one spelling each, over the endpoints that AWS's environment variables give. */
export const resolveOwn = (given: Properties): Properties => {
  const resolved: Record<string, string> = { ...given }
  const orElse = (name: string, value: string | undefined): void => {
    if (value && first(resolved, name) === undefined) resolved[name] = value
  }
  const hasS3Keys = first(given, "s3.access-key-id") !== undefined
  for (const [alias, name] of Object.entries(aliases)) {
    // Keys are not mixed from two sets.
    if (!hasS3Keys || !alias.startsWith("client.")) orElse(name, given[alias])
  }
  const { env } = process
  if (!isTrue(env["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"]) && first(given, "s3.endpoint") === undefined) {
    orElse("s3.endpoint", env["AWS_ENDPOINT_URL_S3"] || env["AWS_ENDPOINT_URL"])
    orElse("client.sts.endpoint", env["AWS_ENDPOINT_URL_STS"] || env["AWS_ENDPOINT_URL"])
  }
  return resolved
}
