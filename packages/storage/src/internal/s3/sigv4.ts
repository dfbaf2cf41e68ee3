/** AWS Signature Version 4. Signatures are dated by the system's clock, since the store checks them against its own. */
import { LRUCache } from "lru-cache"
import { createHmac, hash } from "node:crypto"
import { unescape } from "node:querystring"
import { encode, encodePath, encodeQuery, type Headers, type Request, splitUrl, withQuery } from "../cloud/http.js"
import { first, type Properties } from "../properties.js"

export interface Keys {
  readonly id: string
  readonly secret: string
  readonly token: string | undefined
}

export interface Signing {
  readonly keys: Keys
  readonly region: string
  /** Such as `s3`, `sts` or `glue`. */
  readonly service: string
  readonly date: Date
}

export const keysOf = (properties: Properties): Keys | undefined => {
  const id = first(properties, "s3.access-key-id")
  const secret = first(properties, "s3.secret-access-key")
  return id === undefined || secret === undefined
    ? undefined
    : { id, secret, token: first(properties, "s3.session-token") }
}

export const sha256 = (content: string | Uint8Array): string => hash("sha256", content)

const hmac = (key: string | Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest()

/** `20261225T215022Z` */
export const compactTime = (date: Date): string => date.toISOString().replace(/[-:]|\.\d+/g, "")

const byName = ([a]: ReadonlyArray<string>, [b]: ReadonlyArray<string>): number =>
  a === b ? 0 : `${a}` < `${b}` ? -1 : 1

const signedNames = (headers: Headers): string => Object.keys(headers).sort().join(";")

/** The form of a request that is signed, which Google shares. The URL must be encoded as `encode` does it. */
export const canonicalRequest = (method: string, url: string, headers: Headers, payloadHash: string): string => {
  const { path, query } = splitUrl(url)
  const pairs = query === "" ? [] : query.split("&").map((pair) => pair.split("="))
  return [
    method,
    path,
    pairs
      .sort(byName)
      .map(([name, value = ""]) => `${name}=${value}`)
      .join("&"),
    ...Object.entries(headers)
      .sort(byName)
      .map(([name, value]) => `${name}:${value.trim().replace(/\s+/g, " ")}`),
    "",
    signedNames(headers),
    payloadHash
  ].join("\n")
}

export const hostOf = (url: string): string => splitUrl(url).origin.replace(/^.*\/\//, "")

const scopeOf = ({ region, service }: Signing, time: string): string =>
  `${time.slice(0, 8)}/${region}/${service}/aws4_request`

/** Deriving a key costs more than signing with it, and it holds for a day. */
const derivedKeys = new LRUCache<string, string | Buffer>({ max: 4096 })

const signature = (secret: string, time: string, scope: string, canonical: string): string => {
  const name = `${scope}\n${secret}`
  const key = derivedKeys.get(name) ?? scope.split("/").reduce<string | Buffer>(hmac, `AWS4${secret}`)
  derivedKeys.set(name, key)
  return hmac(key, ["AWS4-HMAC-SHA256", time, scope, sha256(canonical)].join("\n")).toString("hex")
}

/** S3 signs a URL as it is sent. Every other service escapes the path a second time, and normalizes the query. */
const urlToSign = (url: string, service: string): string => {
  if (service === "s3" || service === "s3express") return url
  const { origin, path, query } = splitUrl(url)
  return withQuery(
    origin + encodePath(path),
    query.replace(/[^&=]+/g, (text) => encode(unescape(text)))
  )
}

/** The request's headers, all signed. Their names are in lower case, and `x-amz-content-sha256` is among them. */
export const signHeaders = (request: Omit<Request, "body">, signing: Signing): Headers => {
  const { keys } = signing
  const time = compactTime(signing.date)
  const scope = scopeOf(signing, time)
  const headers: Headers = {
    ...request.headers,
    host: hostOf(request.url),
    "x-amz-date": time,
    ...(keys.token === undefined ? {} : { "x-amz-security-token": keys.token })
  }
  const canonical = canonicalRequest(
    request.method,
    urlToSign(request.url, signing.service),
    headers,
    headers["x-amz-content-sha256"] ?? ""
  )
  const fields = [
    `Credential=${keys.id}/${scope}`,
    `SignedHeaders=${signedNames(headers)}`,
    `Signature=${signature(keys.secret, time, scope, canonical)}`
  ]
  return { ...headers, authorization: `AWS4-HMAC-SHA256 ${fields.join(", ")}` }
}

/** A URL that stands for the request for some seconds. Its user must send the same headers. */
export const presignUrl = (request: Omit<Request, "body">, signing: Signing, seconds: number): string => {
  const time = compactTime(signing.date)
  const scope = scopeOf(signing, time)
  const headers = { ...request.headers, host: hostOf(request.url) }
  const query = encodeQuery({
    "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
    "X-Amz-Credential": `${signing.keys.id}/${scope}`,
    "X-Amz-Date": time,
    "X-Amz-Expires": String(seconds),
    "X-Amz-Security-Token": signing.keys.token,
    "X-Amz-SignedHeaders": signedNames(headers)
  })
  const url = withQuery(request.url, query)
  const canonical = canonicalRequest(request.method, url, headers, "UNSIGNED-PAYLOAD")
  return `${url}&X-Amz-Signature=${signature(signing.keys.secret, time, scope, canonical)}`
}
