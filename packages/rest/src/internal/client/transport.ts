import { retryAfterMs } from "@effect-iceberg/core/private/RetryAfter"
import type { NoResponse, Send } from "@effect-iceberg/storage/private/Http"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Properties, Settings } from "./settings.js"

export interface HttpRequest {
  readonly method: "GET" | "HEAD" | "POST" | "DELETE"
  readonly url: string
  readonly headers: Properties
  readonly body?: { readonly text: string; readonly type: string } | undefined
  /**
   * What happens after a try that may have reached the server: `safe` requests are sent again, and `invited` ones only
   * when a 503 carries `Retry-After`. A `commit` never is, since its caller first looks whether it landed.
   */
  readonly repeat: "safe" | "invited" | "commit"
  readonly maxRetries?: number | undefined
}

export interface HttpReply {
  readonly status: number
  readonly header: (name: string) => string | undefined
  readonly text: string
}

/** No reply came. `stage` says whether the server may have seen the request. */
export class NoReply extends Data.TaggedError("NoReply")<{
  readonly reason: string
  readonly stage: "unsendable" | "unsent" | "sent"
}> {}

export type Transport = (request: HttpRequest) => Effect.Effect<HttpReply, NoReply>

const connectionFailures = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"])
const transientStatuses = new Set([408, 500, 502, 503, 504])
const longestWaitMs = 30_000
const decoder = new TextDecoder()

const noReply = (url: string, { code }: NoResponse): NoReply => {
  return code === "UND_ERR_INVALID_ARG"
    ? new NoReply({ stage: "unsendable", reason: "A token or header holds a character that HTTP cannot carry" })
    : new NoReply({
        stage: connectionFailures.has(code) ? "unsent" : "sent",
        reason: `no reply from ${new URL(url).origin} (${code})`
      })
}

const mayRepeat = ({ repeat }: HttpRequest, outcome: HttpReply | NoReply): boolean => {
  if (outcome instanceof NoReply) return outcome.stage === "unsent" || (outcome.stage === "sent" && repeat === "safe")
  if (outcome.status === 429) return true
  return repeat === "safe"
    ? transientStatuses.has(outcome.status)
    : repeat === "invited" && outcome.status === 503 && outcome.header("retry-after") !== undefined
}

/** Sends requests with a time-out, and repeats them where that is safe. Any status is a reply. */
export const makeTransport = (send: Send, settings: Settings): Transport => {
  const attempt = (request: HttpRequest, retries: number): Effect.Effect<HttpReply, NoReply> => {
    const { body, headers, method, url } = request
    const after = (outcome: HttpReply | NoReply): Effect.Effect<HttpReply, NoReply> => {
      const result = outcome instanceof NoReply ? Effect.fail(outcome) : Effect.succeed(outcome)
      if (retries >= (request.maxRetries ?? settings.maxRetries) || !mayRepeat(request, outcome)) return result
      const askedMs = outcome instanceof NoReply ? 0 : (retryAfterMs(outcome.header("retry-after")) ?? 0)
      if (askedMs > longestWaitMs) return result
      return Effect.flatMap(Random.nextRange(0.5, 1), (share) =>
        Effect.delay(
          attempt(request, retries + 1),
          Math.max(askedMs, Math.min(100 * 2 ** retries, longestWaitMs) * share)
        )
      )
    }
    const content = body && { headers: { ...headers, "content-type": body.type }, body: Buffer.from(body.text) }
    return Effect.matchEffect(send({ method, url, headers, ...content }, settings.timeoutMs), {
      onFailure: (error) => after(noReply(url, error)),
      onSuccess: ({ body: bytes, header, status }) => after({ status, header, text: decoder.decode(bytes) })
    })
  }
  return (request) => attempt(request, 0)
}

/** A server's words, without any secret that it echoed. */
export const withoutSecrets = (text: string, secrets: Iterable<string | undefined>): string => {
  let clean = text
  for (const secret of secrets) {
    // Anything shorter would match ordinary words.
    if (secret === undefined || secret.length < 6) continue
    const inForm = new URLSearchParams({ "": secret }).toString().slice(1)
    clean = clean.replaceAll(secret, "<redacted>").replaceAll(inForm, "<redacted>")
  }
  return clean
}
