/** The token endpoint, whose errors follow RFC 6749 and not Iceberg. */
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { LRUCache } from "lru-cache"
import { identityOf } from "../../Principals.js"
import * as OAuth from "../auth/oauth.js"
import { subjectOf } from "../auth/authority.js"
import { type Answer, answer, failed } from "../http/answer.js"
import type { Audit } from "../http/audit.js"
import { readBody, type Request } from "../http/request.js"

const maxBodyBytes = 64 * 1024

/** Past this many wrong secrets from one address in a window, further wrong ones get 429. Right ones always pass. */
const maxFailures = 20
const windowSeconds = 10
const maxAddresses = 10_000

const refusal = (status: number, error: string, description: string, headers?: Answer["headers"]): Answer => ({
  status,
  body: Protocol.tokenErrorBody.encode({ error, error_description: description }),
  headers,
  reason: description
})

export const make = (parts: OAuth.Parts): ((request: Request, audit: Audit) => Effect.Effect<Answer>) => {
  const failures = new LRUCache<string, { count: number; readonly untilMs: number }>({ max: maxAddresses })

  const unknownClient = (request: Request, audit: Audit, description: string): Effect.Effect<Answer> =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      const address = request.remoteAddress()
      const known = failures.get(address)
      const window =
        known !== undefined && now < known.untilMs ? known : { count: 0, untilMs: now + windowSeconds * 1000 }
      failures.set(address, window)
      if (++window.count <= maxFailures) {
        return refusal(401, "invalid_client", description, { "www-authenticate": 'Basic realm="effect-iceberg"' })
      }
      audit.isQuiet = window.count > maxFailures + 1
      return refusal(429, "invalid_client", `Too many failures. ${description}`, { "retry-after": `${windowSeconds}` })
    })

  return (request, audit) =>
    Effect.gen(function* () {
      const form = yield* Protocol.endpoints.token.request.decode(yield* readBody(request, maxBodyBytes))
      const granted = yield* OAuth.grant(parts, form, request.headers["authorization"])
      audit.notes["session.identity"] = identityOf(subjectOf(granted.authority))
      audit.notes["grant"] = form.grant_type
      return answer(Protocol.endpoints.token, yield* OAuth.replyOf(parts, granted), { pragma: "no-cache" })
    }).pipe(
      Effect.catchAll((error) => {
        if (error._tag === "OAuthError") {
          return error.code === "invalid_client"
            ? unknownClient(request, audit, error.description)
            : Effect.succeed(refusal(400, error.code, error.description))
        }
        const { status, headers } = failed(error)
        return Effect.succeed(
          refusal(status, status < 500 ? "invalid_request" : "temporarily_unavailable", error.message, headers)
        )
      })
    )
}
