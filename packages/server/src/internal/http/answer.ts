/** Replies, before they become HTTP responses. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Data from "effect/Data"

export interface Answer {
  readonly status: number
  /** JSON, unless the headers give another `content-type`. */
  readonly body?: string | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** Why the request was refused, for the log. */
  readonly reason?: string | undefined
}

/** A failure of HTTP or of the protocol, which no `CatalogError` stands for. */
export class Refusal extends Data.TaggedError("Refusal")<Protocol.ErrorModel & Pick<Answer, "headers">> {}

export type Failure = CatalogError | Refusal

export const answer = <A>(
  endpoint: { readonly reply: Protocol.Codec<A> },
  reply: A,
  headers?: Answer["headers"]
): Answer => {
  const body = endpoint.reply.encode(reply)
  return { status: body === undefined ? 204 : 200, body, headers }
}

export const noContent: Answer = { status: 204 }

const headersByStatus = new Map<number, Answer["headers"]>([
  [401, { "www-authenticate": "Bearer" }],
  [503, { "retry-after": "1" }]
])

export const failed = (failure: Failure): Answer => {
  const { code, message, type } = failure._tag === "Refusal" ? failure : Protocol.toErrorModel(failure)
  return {
    status: code,
    body: Protocol.errorBody.encode({ error: { message, type, code } }),
    headers: failure._tag === "Refusal" ? failure.headers : headersByStatus.get(code),
    reason: message
  }
}
