/** How a session appears to Trino. */
import { Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"

/** How requests authenticate to the coordinator. */
export type Authentication =
  /** As the service, which Trino must allow to impersonate its users. */
  | { readonly kind: "password"; readonly username: string; readonly password: Redacted.Redacted }
  /** The same, with a JWT. */
  | { readonly kind: "token"; readonly token: Redacted.Redacted }
  /** As the caller, with the session's `token`. */
  | { readonly kind: "session" }

export interface Settings {
  readonly catalog: string
  readonly authentication: Authentication | undefined
}

export interface Caller {
  /** For every request, by their names in lower case. */
  readonly headers: Readonly<Record<string, string>>
  /** Takes every secret that was sent out of a text. */
  readonly scrub: (text: string) => string
}

// Trino puts a JWT of its own under this name, and fails on a second one with both in its message.
const reservedCredential = "urn:ietf:params:oauth:token-type:jwt"

// Anything else is refused by Node, or reaches Trino as other text, which could be another user's name.
const headerText = /^[\x21-\x7e]([\x20-\x7e]*[\x21-\x7e])?$/
const credentialName = /^[\w.:-]+$/

const authorizationOf = (
  authentication: Authentication | undefined,
  context: SessionContext.SessionContext
): Either.Either<{ readonly header?: string; readonly secrets: ReadonlyArray<string> }, Unauthenticated> => {
  if (authentication === undefined) return Either.right({ secrets: [] })
  if (authentication.kind === "password") {
    const password = Redacted.value(authentication.password)
    const pair = Buffer.from(`${authentication.username}:${password}`).toString("base64")
    return Either.right({ header: `Basic ${pair}`, secrets: [password, pair] })
  }
  const token = authentication.kind === "token" ? authentication.token : context.credentials["token"]
  return token === undefined
    ? Either.left(new Unauthenticated({ reason: "the session has no token for Trino" }))
    : Either.right({ header: `Bearer ${Redacted.value(token)}`, secrets: [Redacted.value(token)] })
}

const formEncode = (text: string): string => new URLSearchParams({ "": text }).toString().slice(1)

export const callerOf = (
  context: SessionContext.SessionContext,
  settings: Settings
): Either.Either<Caller, Unauthenticated | Unsupported | Invalid> =>
  Either.gen(function* () {
    const { identity, properties } = context
    if (!identity) return yield* Either.left(new Unauthenticated({ reason: "Trino needs a session with an identity" }))
    if (Object.keys(context.catalogCredentials).length > 0) {
      const feature = "catalogCredentials on Trino, which offers a query's credentials to all of its catalogs"
      return yield* Either.left(new Unsupported({ feature }))
    }

    const credentials = Object.entries(context.credentials).map(([name, it]) => [name, Redacted.value(it)] as const)
    const refused = credentials.find(([name]) => name === reservedCredential || !credentialName.test(name))
    if (refused) return yield* Either.left(new Unsupported({ feature: `a credential named ${refused[0]} on Trino` }))

    const catalog = properties["catalog"] ?? settings.catalog
    const { namespace, timezone = "UTC" } = properties
    const { header: authorization, secrets } = yield* authorizationOf(settings.authentication, context)
    for (const [name, value] of Object.entries({ identity, catalog, namespace, timezone, authorization })) {
      if (value === undefined || headerText.test(value)) continue
      const reason = `Trino takes the session's ${name} only as printable ASCII, with no space at either end`
      return yield* Either.left(new Invalid({ reason }))
    }

    const hidden = [...secrets, ...credentials.flatMap(([, secret]) => [secret, secret.slice(secret.indexOf(":") + 1)])]
      .flatMap((secret) => (secret === "" ? [] : [secret, formEncode(secret)]))
      .sort((a, b) => b.length - a.length)

    return {
      headers: {
        "x-trino-user": identity,
        // Trino keeps one catalog token for each user and source. Without the digest, a second session that names the
        // same identity would run on the first one's credentials.
        "x-trino-source": `effect-iceberg/${SessionContext.fingerprint(context, catalog)}`,
        "x-trino-catalog": catalog,
        ...(namespace !== undefined && { "x-trino-schema": namespace }),
        "x-trino-extra-credential": credentials.map(([name, secret]) => `${name}=${formEncode(secret)}`).join(","),
        "x-trino-time-zone": timezone,
        "x-trino-trace-token": formEncode(context.sessionId),
        // Without it, Trino rounds times to milliseconds.
        "x-trino-client-capabilities": "PARAMETRIC_DATETIME",
        ...(authorization !== undefined && { authorization })
      },
      scrub: (text) => hidden.reduce((scrubbed, secret) => scrubbed.replaceAll(secret, "<redacted>"), text)
    }
  })
