/** The server as an `HttpApp`, for an application's own HTTP server. */
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpIncomingMessage from "@effect/platform/HttpIncomingMessage"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { IncomingMessage } from "node:http"
import { TLSSocket } from "node:tls"
import type { Answer } from "./answer.js"
import { withoutSession } from "./audit.js"
import { cut, type Handler, headersOf, originOf, type Request } from "./request.js"

/** Where the app is mounted, the original URL has a prefix that `url` lacks. */
const baseUrlOf = ({ headers, originalUrl, source, url }: HttpServerRequest): string => {
  const mount = originalUrl.endsWith(url) ? originalUrl.slice(0, -url.length) : ""
  if (/^https?:/.test(mount)) return mount
  return originOf(headers, source instanceof IncomingMessage && source.socket instanceof TLSSocket) + mount
}

/** Ending the stream closes the socket, so that is left to the request's scope, which outlasts the reply. */
const reader =
  (request: HttpServerRequest, scope: Scope.Scope): Request["read"] =>
  (maxBytes) =>
    Effect.gen(function* () {
      // The application's own middleware may have read the body already, which only this way gives again.
      if (request.headers["content-length"] !== undefined) {
        const whole = HttpIncomingMessage.withMaxBodySize(request.arrayBuffer, Option.some(maxBytes))
        return [new Uint8Array(yield* Effect.mapError(whole, cut))]
      }
      const pull = Effect.catchAll(Effect.asSome(yield* Scope.extend(Stream.toPull(request.stream), scope)), (end) =>
        Option.isNone(end) ? Effect.succeedNone : cut()
      )
      const chunks: Array<Uint8Array> = []
      for (let size = 0; size <= maxBytes;) {
        const next = yield* pull
        if (Option.isNone(next)) break
        for (const chunk of next.value) {
          size += chunk.length
          chunks.push(chunk)
        }
      }
      return chunks
    })

const responseOf = (answer: Answer): HttpServerResponse.HttpServerResponse => {
  const options = { status: answer.status, headers: headersOf(answer) }
  return answer.body === undefined
    ? HttpServerResponse.empty(options)
    : HttpServerResponse.uint8Array(Buffer.from(answer.body), options)
}

export const toApp = (handle: Handler): HttpApp.Default<never, Scope.Scope> =>
  Effect.flatMap(Effect.zip(HttpServerRequest, Effect.scope), ([request, scope]) =>
    handle({
      method: request.method,
      url: request.url,
      headers: request.headers,
      remoteAddress: () => Option.getOrElse(request.remoteAddress, () => ""),
      baseUrl: baseUrlOf(request),
      read: reader(request, scope)
    })
  ).pipe(Effect.map(responseOf), withoutSession)
