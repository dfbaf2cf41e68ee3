import { type CatalogError, CatalogUnavailable, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Protocol from "../../private/Protocol.js"
import type { Properties } from "./settings.js"
import { type Transport, withoutSecrets } from "./transport.js"

export interface Token {
  readonly access: Redacted.Redacted
  readonly refresh: Redacted.Redacted | undefined
  readonly renewAtMs: number
  readonly expiresAtMs: number
}

export interface TokenRequest {
  readonly form: Protocol.Request<"token">
  readonly bearer?: Redacted.Redacted | undefined
  readonly maxRetries?: number | undefined
}

/** The token endpoint refused the client or its bearer, rather than the grant. */
export class ClientRefused extends Unauthenticated {}

export type TokenEndpoint = (request: TokenRequest) => Effect.Effect<Token, CatalogError>

const assumedLifetimeMs = 3_600_000
const longestMarginMs = 300_000

/** Splits `id:secret`. As in Java, a credential with no colon is a secret alone. */
export const clientOf = (credential: string): Pick<Protocol.Request<"token">, "client_id" | "client_secret"> => {
  const colon = credential.indexOf(":")
  return colon < 0
    ? { client_secret: credential }
    : { client_id: credential.slice(0, colon), client_secret: credential.slice(colon + 1) }
}

export const makeTokenEndpoint = (transport: Transport, url: string, headers: Properties): TokenEndpoint =>
  Effect.fn("iceberg.token")(function* ({ bearer, form, maxRetries }) {
    yield* Effect.annotateCurrentSpan("oauth.grant_type", form.grant_type)
    const askedAtMs = yield* Clock.currentTimeMillis
    const reply = yield* transport({
      method: "POST",
      url,
      headers: { ...headers, ...(bearer && { authorization: `Bearer ${Redacted.value(bearer)}` }) },
      body: { text: Protocol.endpoints.token.request.encode(form) ?? "", type: "application/x-www-form-urlencoded" },
      repeat: "safe",
      maxRetries
    }).pipe(Effect.mapError(({ reason }) => new CatalogUnavailable({ reason: `the token endpoint: ${reason}` })))

    if (reply.status !== 200) {
      const { error, error_description } = Either.getOrElse(Protocol.tokenErrorBody.decode(reply.text), () => ({
        error: `HTTP ${reply.status}`,
        error_description: undefined
      }))
      const secrets = [form.client_secret, form.refresh_token, form.subject_token, form.actor_token]
      const said = withoutSecrets(error_description === undefined ? error : `${error}: ${error_description}`, secrets)
      const reason = `the token endpoint answered ${said}`
      if (reply.status >= 500 || reply.status === 429) return yield* new CatalogUnavailable({ reason })
      return yield* reply.status === 401 ? new ClientRefused({ reason }) : new Unauthenticated({ reason })
    }

    const issued = yield* Protocol.endpoints.token.reply.decode(reply.text)
    const lifetimeMs = issued.expires_in === undefined ? assumedLifetimeMs : issued.expires_in * 1000
    // A provider that does not rotate refresh tokens leaves the old one in force.
    const refresh = issued.refresh_token ?? form.refresh_token
    return {
      access: Redacted.make(issued.access_token),
      refresh: refresh === undefined ? undefined : Redacted.make(refresh),
      renewAtMs: askedAtMs + lifetimeMs - Math.min(lifetimeMs / 10, longestMarginMs),
      expiresAtMs: askedAtMs + lifetimeMs
    }
  })
