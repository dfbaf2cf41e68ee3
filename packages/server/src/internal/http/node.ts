/**
 * Answers Node's requests directly. The way through `@effect/platform` adds a scope, a span and several wrappers to each,
 * which together cost more than loading a table does.
 */
import * as Headers from "@effect/platform/Headers"
import * as HttpTraceContext from "@effect/platform/HttpTraceContext"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http"
import { TLSSocket } from "node:tls"
import type { Answer } from "./answer.js"
import { withoutSession } from "./audit.js"
import { cut, type Handler, headersOf, originOf, type Request } from "./request.js"

/** What is past the limit is read and dropped, so that the caller can finish sending and then get the refusal. */
const read = (message: IncomingMessage, maxBytes: number): ReturnType<Request["read"]> =>
  Effect.async((resume) => {
    if (message.destroyed) return resume(cut())
    const chunks: Array<Uint8Array> = []
    let size = 0
    const collect = (chunk: Buffer): void => {
      chunks.push(chunk)
      size += chunk.length
      if (size <= maxBytes) return
      message.off("data", collect)
      resume(Effect.succeed(chunks))
    }
    message.on("data", collect)
    message.on("end", () => resume(Effect.succeed(chunks)))
    message.on("close", () => message.readableEnded || resume(cut()))
  })

const requestOf = (message: IncomingMessage): Request => {
  // Node joins repeated headers into one text, but for `set-cookie`, which no route reads.
  const headers = message.headers as Request["headers"]
  return {
    method: message.method ?? "",
    url: message.url ?? "",
    headers,
    remoteAddress: () => message.socket.remoteAddress ?? "",
    baseUrl: originOf(headers, message.socket instanceof TLSSocket),
    read: (maxBytes) => read(message, maxBytes)
  }
}

const send = (response: ServerResponse, answer: Answer): void => {
  const headers = headersOf(answer)
  if (answer.body !== undefined) headers["content-length"] = String(Buffer.byteLength(answer.body))
  response.writeHead(answer.status, headers).end(answer.body)
}

/** The span holds no header or query, so no secret. */
const traced =
  (handle: Handler): Handler =>
  (request) =>
    Effect.useSpan(
      `http.server ${request.method}`,
      {
        kind: "server",
        parent: Option.getOrUndefined(HttpTraceContext.fromHeaders(Headers.fromInput(request.headers))),
        attributes: { "http.request.method": request.method, "url.path": request.url.split("?", 1)[0] },
        captureStackTrace: false
      },
      (span) =>
        Effect.tap(Effect.withParentSpan(handle(request), span), ({ status }) =>
          span.attribute("http.response.status_code", status)
        )
    )

/**
 * Requests keep the loggers, the tracer and the clock of whoever starts the server, and none of its services, so no
 * session either. A request runs to its end even if its caller leaves, as a commit must.
 */
export const toListener = (given: Handler): Effect.Effect<RequestListener> =>
  Effect.gen(function* () {
    const handle = (yield* FiberRef.get(FiberRef.currentTracerEnabled)) ? traced(given) : given
    const runtime = yield* Effect.interruptible(withoutSession(Effect.runtime()))
    const fork = Runtime.runFork(Runtime.updateContext(runtime, Context.empty))
    return (message, response) =>
      fork(Effect.map(handle(requestOf(message)), (answer) => send(response, answer))).addObserver(
        (exit) => exit._tag === "Failure" && response.destroy()
      )
  })
