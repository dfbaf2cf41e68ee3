/** A request as the routes see it, whether it came to our own listener or to an application's HTTP server. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import { type Answer, type Failure, Refusal } from "./answer.js"

export interface Request {
  readonly method: string
  /** The path below the mount, and the query. */
  readonly url: string
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | undefined>>
  readonly remoteAddress: () => string
  /** The server's URL as this caller knows it. */
  readonly baseUrl: string
  /** The body's bytes. It stops once there are more than `maxBytes`. */
  readonly read: (maxBytes: number) => Effect.Effect<ReadonlyArray<Uint8Array>, Invalid>
}

export type Handler = (request: Request) => Effect.Effect<Answer>

export const originOf = (headers: Request["headers"], isTls: boolean): string =>
  `${isTls || headers["x-forwarded-proto"] === "https" ? "https" : "http"}://${headers["host"] ?? "localhost"}`

export const cut = (): Invalid => new Invalid({ reason: "The request's body could not be read" })

const tooLarge = (maxBytes: number): Refusal =>
  new Refusal({ code: 413, type: "BadRequestException", message: `The request's body is over ${maxBytes} bytes` })

const noBody = Effect.succeed("")

export const readBody = ({ headers, method, read }: Request, maxBytes: number): Effect.Effect<string, Failure> => {
  if (method !== "POST" && method !== "PUT") return noBody
  const { "content-encoding": encoding = "identity", "content-length": length } = headers
  if (encoding !== "identity") {
    return new Refusal({ code: 415, type: "BadRequestException", message: "A request's body cannot be compressed" })
  }
  if (Number(length) > maxBytes) return tooLarge(maxBytes)
  return Effect.flatMap(read(maxBytes), (chunks) => {
    const bytes = Buffer.concat(chunks)
    return bytes.length > maxBytes ? tooLarge(maxBytes) : Effect.succeed(bytes.toString())
  })
}

/** Replies are for one caller, and many hold credentials. */
export const headersOf = ({ body, headers }: Answer): Record<string, string> =>
  body === undefined
    ? { "cache-control": "no-store", ...headers }
    : { "cache-control": "no-store", "content-type": "application/json", ...headers }
