/** Storage properties under Iceberg's names: which are settings, which are credentials, and their other spellings. */
import type { StoreName } from "./schemes.js"

export type Properties = Readonly<Record<string, string>>

/** The first of these properties that has a value. */
export const first = (properties: Properties, ...names: ReadonlyArray<string>): string | undefined =>
  names.map((name) => properties[name]).find((value) => value !== undefined && value !== "")

export const isTrue = (value: string | undefined): boolean => value?.toLowerCase() === "true"

export const encryptionOf = (properties: Properties): string =>
  first(properties, "s3.sse.type")?.toLowerCase() ?? "none"

export const usesKms = (properties: Properties): boolean => encryptionOf(properties).endsWith("kms")

/** With any other type, the key is the secret itself and not its name. */
export const kmsKeyOf = (properties: Properties): string | undefined =>
  usesKms(properties) ? first(properties, "s3.sse.key") : undefined

/** The fields of an Azure connection string. */
export const connectionString = (properties: Properties): ReadonlyMap<string, string> => {
  const fields = properties["adls.connection-string"]?.matchAll(/([^;=]+)=([^;]*)/g) ?? []
  return new Map(Array.from(fields, ([, name = "", value = ""]) => [name.trim(), value]))
}

export const tagPrefix = "s3.write.tags."

const plainSettings = new Set([
  "s3.endpoint",
  "s3.path-style-access",
  "s3.sse.type",
  "s3.write.storage-class",
  "s3.acl",
  "s3.requester-pays",
  "s3.checksum-enabled",
  "s3.delete-enabled",
  "gcs.service.host",
  "gcs.project-id",
  "gcs.user-project",
  "adls.endpoint"
])

/** What says where a store is and how to write to it. Nothing that is not known to be harmless passes. */
export const settingsOf = (properties: Properties): Properties => {
  const settings: Record<string, string> = {}
  for (const [name, value] of Object.entries(properties)) {
    if ((plainSettings.has(name) || name.startsWith(tagPrefix)) && value !== "") settings[name] = value
    // Java's form is an endpoint, which may end in a SAS.
    if (name.startsWith("adls.connection-string.") && /^https?:/.test(value))
      settings[name] = value.replace(/\?.*/s, "")
  }
  if (isTrue(properties["s3.force-virtual-addressing"])) settings["s3.path-style-access"] = "false"
  const region = first(properties, "s3.region", "client.region")
  if (region !== undefined) settings["s3.region"] = settings["client.region"] = region
  const blobEndpoint = connectionString(properties).get("BlobEndpoint")
  if (blobEndpoint !== undefined) settings["adls.endpoint"] ??= blobEndpoint
  const kmsKey = kmsKeyOf(properties)
  if (kmsKey !== undefined) settings["s3.sse.key"] = kmsKey
  return settings
}

const adlsCredential = /^adls\.(?:sas-token(?:\..+)?|token|account-key|auth\.shared-key\.account\.key)$/

/** Whether the properties say how to authenticate to a store, or that there is no need to. */
export const hasCredential = (store: StoreName, properties: Properties): boolean => {
  switch (store) {
    case "file":
      return true
    case "s3":
      return first(properties, "s3.access-key-id") !== undefined || isTrue(properties["s3.anonymous"])
    case "gcs":
      return first(properties, "gcs.oauth2.token") !== undefined || isTrue(properties["gcs.no-auth"])
    case "adls":
      return (
        Object.entries(properties).some(([name, value]) => value !== "" && adlsCredential.test(name)) ||
        ["AccountKey", "SharedAccessSignature"].some((field) => connectionString(properties).has(field))
      )
  }
}

const expiryNames: Readonly<Record<StoreName, string | undefined>> = {
  file: undefined,
  s3: "s3.session-token-expires-at-ms",
  gcs: "gcs.oauth2.token-expires-at",
  adls: "adls.sas-token-expires-at-ms"
}

/** When the credential ends, under any spelling. Infinite where nothing says. */
export const expiryOf = (store: StoreName, properties: Properties): number => {
  const prefix = expiryNames[store]
  const times = Object.entries(properties)
    .filter(([name]) => prefix !== undefined && name.startsWith(prefix))
    .map(([, value]) => Number(value))
  return Math.min(...times.filter((time) => time > 0))
}
