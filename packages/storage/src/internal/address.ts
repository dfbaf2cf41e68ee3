/** Where each cloud's requests go. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import type { Remote } from "../Location.js"
import { first, isTrue, type Properties, settingsOf } from "./properties.js"

/** An endpoint without its trailing slash. The error does not quote it, in case it holds a secret. */
export const parseEndpoint = (name: string, value: string): Either.Either<string, Invalid> => {
  const url = URL.parse(value)
  return url !== null && /^https?:$/.test(url.protocol)
    ? Either.right(url.origin + url.pathname.replace(/\/$/, ""))
    : Either.left(new Invalid({ reason: `${name} must be an http:// or https:// URL` }))
}

export const s3Region = (properties: Properties): string =>
  first(properties, "s3.region", "client.region") ??
  (process.env["AWS_REGION"] || process.env["AWS_DEFAULT_REGION"] || "us-east-1")

/** By the start of a region's name. */
const partitions = [
  { regions: "cn-", name: "aws-cn", domain: "amazonaws.com.cn" },
  { regions: "eusc-", name: "aws-eusc", domain: "amazonaws.eu" },
  { regions: "eu-isoe-", name: "aws-iso-e", domain: "cloud.adc-e.uk" },
  { regions: "us-gov-", name: "aws-us-gov", domain: "amazonaws.com" },
  { regions: "us-iso-", name: "aws-iso", domain: "c2s.ic.gov" },
  { regions: "us-isob-", name: "aws-iso-b", domain: "sc2s.sgov.gov" },
  { regions: "us-isof-", name: "aws-iso-f", domain: "csp.hci.ic.gov" }
]

export const partitionOf = (region: string): { readonly name: string; readonly domain: string } =>
  partitions.find(({ regions }) => region.startsWith(regions)) ?? { name: "aws", domain: "amazonaws.com" }

/** The endpoint of an AWS service. The region becomes part of a host's name, so it is checked. */
export const awsEndpoint = (service: string, region: string): Either.Either<string, Invalid> =>
  /^[a-z]{2,4}(?:-[a-z]+)+-\d+$/.test(region)
    ? Either.right(`https://${service}.${region}.${partitionOf(region).domain}`)
    : Either.left(new Invalid({ reason: `${JSON.stringify(region)} is not an AWS region` }))

/** The zone of an S3 Express directory bucket, which its name holds. */
export const expressZone = (bucket: string): string | undefined =>
  /--([a-z0-9]+(?:-[a-z0-9]+)+)--x-s3$/.exec(bucket)?.[1]

export const s3Endpoint = (properties: Properties): Either.Either<string, Invalid> => {
  const custom = first(properties, "s3.endpoint")
  return custom === undefined ? awsEndpoint("s3", s3Region(properties)) : parseEndpoint("s3.endpoint", custom)
}

export const virtualHost = (endpoint: string, bucket: string): string => endpoint.replace("//", `//${bucket}.`)

/** Unless the properties say, AWS is addressed by virtual host and any other endpoint by path. */
export const s3BucketUrl = (properties: Properties, { bucket }: Remote): Either.Either<string, Invalid> => {
  const isAws = first(properties, "s3.endpoint") === undefined
  const zone = isAws ? expressZone(bucket) : undefined
  if (zone !== undefined) {
    return Either.map(awsEndpoint(`s3express-${zone}`, s3Region(properties)), (endpoint) =>
      virtualHost(endpoint, bucket)
    )
  }
  return Either.map(s3Endpoint(properties), (endpoint) => {
    const style = isTrue(properties["s3.force-virtual-addressing"])
      ? "false"
      : first(properties, "s3.path-style-access")
    const byPath = style === undefined ? !isAws : isTrue(style)
    // AWS's certificates cover no name with a dot in it.
    const isLabel = (isAws ? /^[a-z0-9-]+$/ : /^[a-z0-9.-]+$/).test(bucket)
    const canBeHost = isLabel && !/\/\/(?:[\d.]+|\[.*\]|localhost)(?:[:/]|$)/.test(endpoint)
    return byPath || !canBeHost ? `${endpoint}/${bucket}` : virtualHost(endpoint, bucket)
  })
}

export const gcsEndpoint = (properties: Properties): Either.Either<string, Invalid> =>
  parseEndpoint("gcs.service.host", first(properties, "gcs.service.host") ?? "https://storage.googleapis.com")

export const accountOf = (file: Remote): string => file.host.replace(/\..*/, "")

/** A property's spellings for one Azure account, the most specific first. */
export const forAccount = (name: string, file: Remote): ReadonlyArray<string> => [
  `${name}.${file.host}`,
  `${name}.${file.host.replace(".dfs.", ".blob.")}`,
  `${name}.${accountOf(file)}`
]

const azureHost =
  /^[a-z0-9-]+\.dfs\.(?:core\.(?:windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)|fabric\.microsoft\.com)$/

/** The endpoint that the properties name for a file's store, if any. */
export const customEndpoint = (properties: Properties, file: Remote): string | undefined => {
  switch (file.store) {
    case "s3":
      return first(properties, "s3.endpoint")
    case "gcs":
      return first(properties, "gcs.service.host")
    case "adls":
      return first(settingsOf(properties), ...forAccount("adls.connection-string", file), "adls.endpoint")
  }
}

/** The account's blob endpoint. A location alone can send a credential to none but Azure's own hosts. */
export const adlsEndpoint = (properties: Properties, file: Remote): Either.Either<string, Invalid> => {
  const custom = customEndpoint(properties, file)
  if (custom === undefined && !azureHost.test(file.host)) {
    return Either.left(
      new Invalid({ reason: `${file.host} is not a host of Azure Storage: set adls.endpoint to use it` })
    )
  }
  return parseEndpoint("adls.endpoint", (custom ?? `https://${file.host}`).replace(".dfs.", ".blob."))
}
