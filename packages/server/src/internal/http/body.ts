/** Reads a request's body, within a limit. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Failure, Refusal } from "./answer.js"

const tooLarge = (maxBytes: number): Refusal =>
  new Refusal({ code: 413, type: "BadRequestException", message: `The request's body is over ${maxBytes} bytes` })

const cut = (): Invalid => new Invalid({ reason: "The request's body could not be read" })

/** Ending the stream closes the socket, so that is left to the request's scope, which outlasts the reply. */
const readChunks = (
  request: HttpServerRequest.HttpServerRequest,
  maxBytes: number
): Effect.Effect<string, Failure, Scope> =>
  Effect.gen(function* () {
    const pull = Effect.catchAll(Effect.asSome(yield* Stream.toPull(request.stream)), (end) =>
      Option.isNone(end) ? Effect.succeedNone : cut()
    )
    const chunks: Array<Uint8Array> = []
    let size = 0
    for (let next = yield* pull; Option.isSome(next); next = yield* pull) {
      for (const chunk of next.value) {
        size += chunk.length
        chunks.push(chunk)
      }
      if (size > maxBytes) return yield* tooLarge(maxBytes)
    }
    return Buffer.concat(chunks).toString()
  })

export const readBody = (
  request: HttpServerRequest.HttpServerRequest,
  maxBytes: number
): Effect.Effect<string, Failure, Scope> => {
  if (request.method !== "POST" && request.method !== "PUT") return Effect.succeed("")
  const { "content-encoding": encoding = "identity", "content-length": length } = request.headers
  if (encoding !== "identity") {
    return new Refusal({ code: 415, type: "BadRequestException", message: "A request's body cannot be compressed" })
  }
  if (length === undefined) return readChunks(request, maxBytes)
  if (Number(length) > maxBytes) return tooLarge(maxBytes)
  return request.text.pipe(HttpServerRequest.withMaxBodySize(Option.some(maxBytes)), Effect.mapError(cut))
}
