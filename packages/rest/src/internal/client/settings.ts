import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { authTypeOf } from "../../private/authTypeOf.js"

export type Properties = Readonly<Record<string, string>>

/** Where the catalog is, and how the service itself signs in. */
export interface Connection {
  /** The catalog's URL, without `/v1`. It may also be given as the property `uri`, as may the next three. */
  readonly uri?: string | undefined
  /** Picks one of the server's catalogs. */
  readonly warehouse?: string | undefined
  /** The service's own `id:secret`. */
  readonly credential?: string | Redacted.Redacted | undefined
  /** A fixed bearer token for the service. */
  readonly token?: string | Redacted.Redacted | undefined
  /** Iceberg's standard properties, such as `scope`, `oauth2-server-uri`, `header.*` and `s3.endpoint`. */
  readonly properties?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
}

export const reveal = (value: string | Redacted.Redacted): string =>
  typeof value === "string" ? value : Redacted.value(value)

export const propertiesOf = ({ credential, properties, token, uri, warehouse }: Connection): Properties =>
  Record.map(
    { ...properties, ...Record.filter({ uri, warehouse, credential, token }, (value) => value !== undefined) },
    reveal
  )

/** The AWS keys under `rest.*` or `s3.*`, by the names that storage reads. */
export const awsKeysIn = (values: Properties, family: "rest" | "s3"): Properties | undefined =>
  values[`${family}.access-key-id`] === undefined
    ? undefined
    : Object.fromEntries(
        ["access-key-id", "secret-access-key", "session-token"].map((name) => [
          `s3.${name}`,
          values[`${family}.${name}`] ?? ""
        ])
      )

const authTypes = ["oauth2", "basic", "sigv4", "none"] as const

export interface Settings {
  /** With no trailing slash. */
  readonly uri: string
  readonly authType: (typeof authTypes)[number]
  readonly headers: Properties
  readonly timeoutMs: number
  readonly maxRetries: number
  /** How long a scan plan may take to be ready. */
  readonly planTimeoutMs: number
}

/** The error leaves the text out, since a URL may hold a password. */
export const httpUrl = (name: string, text: string | undefined, base?: string): Either.Either<string, Invalid> => {
  const url = text !== undefined && URL.canParse(text, base) ? new URL(text, base) : undefined
  return url !== undefined && /^https?:$/.test(url.protocol) && url.username === "" && url.password === ""
    ? Either.right(url.href)
    : Either.left(new Invalid({ reason: `${name} must be an http or https URL, with no user name or password` }))
}

const count = (properties: Properties, name: string, fallback: number): Either.Either<number, Invalid> => {
  const text = properties[name] ?? String(fallback)
  return /^\d+$/.test(text)
    ? Either.right(Number(text))
    : Either.left(new Invalid({ reason: `${name} must be a whole number, not "${text}"` }))
}

export const settingsOf = (properties: Properties): Either.Either<Settings, Invalid | Unsupported> =>
  Either.gen(function* () {
    const type = authTypeOf(properties)
    const authType = authTypes.find((known) => known === type)
    if (authType === undefined) {
      return yield* Either.left(
        new Unsupported({ feature: `rest.auth.type=${type}: give an authentication function instead` })
      )
    }
    const headers = Object.entries(properties)
      .filter(([key]) => key.startsWith("header."))
      .map(([key, value]): [string, string] => [key.slice("header.".length).toLowerCase(), value])
    // It would stand in for any session that has no credentials of its own.
    if (headers.some(([name]) => name === "authorization")) {
      return yield* Either.left(new Invalid({ reason: "Give the service's bearer as token, not header.Authorization" }))
    }
    return {
      uri: (yield* httpUrl("The catalog's uri", properties["uri"])).replace(/\/+$/, ""),
      authType,
      headers: Object.fromEntries(headers),
      timeoutMs: yield* count(properties, "rest.client.socket-timeout-ms", 60_000),
      maxRetries: yield* count(properties, "rest.client.max-retries", 5),
      planTimeoutMs: yield* count(properties, "rest-scan-planning.poll-timeout-ms", 300_000)
    }
  })
