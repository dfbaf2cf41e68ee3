/** Pooled HTTP in one Effect operation. A failure keeps only a code, since URLs and headers carry credentials. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import { createReadStream } from "node:fs"
import { Agent, type Dispatcher, EnvHttpProxyAgent, ProxyAgent } from "undici"

/** By their names in lower case. */
export type Headers = Readonly<Record<string, string>>

/** A body that is read from disk on each attempt. */
export interface FileBody {
  readonly path: string
  readonly size: number
}

/** One request. */
export interface Request {
  readonly method: string
  /** Percent-encoded, and sent exactly as it is. */
  readonly url: string
  readonly headers: Headers
  readonly body?: Uint8Array | FileBody | undefined
}

/** A whole reply, of any status. */
export interface Response {
  readonly status: number
  readonly header: (name: string) => string | undefined
  readonly body: Buffer
}

/** No whole reply came. `code` is the system's or undici's, such as `ECONNREFUSED`. */
export class NoResponse extends Data.TaggedError("NoResponse")<{ readonly code: string }> {}

/** Sends a request once. The time-out covers all of it, and also fires where the fiber cannot be interrupted. */
export type Send = (request: Request, timeoutMs?: number) => Effect.Effect<Response, NoResponse>

/** How a pool connects. */
export interface Options {
  /** To one host. */
  readonly connections: number
  readonly maxBodyBytes: number
  /** The longest pause within a reply. By default there is no limit. */
  readonly silenceMs?: number | undefined
  /** Takes the place of `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  readonly proxy?: string | undefined
}

/** Splits a URL without normalizing it, as `URL` would. */
export const splitUrl = (url: string): { readonly origin: string; readonly path: string; readonly query: string } => {
  const [, origin = "", path, query = ""] = /^([^/]*\/\/[^/?]*)([^?]*)\??(.*)$/s.exec(url) ?? []
  return { origin, path: path || "/", query }
}

/** The code of an error from Node or undici. */
export const noResponse = (error: unknown): NoResponse =>
  new NoResponse({ code: Predicate.hasProperty(error, "code") ? String(error.code) : "a broken connection" })

/** The failure of a request that took too long. */
export const timedOut = (timeoutMs: number): NoResponse => new NoResponse({ code: `timed out after ${timeoutMs} ms` })

const coded = (code: string): Error => Object.assign(new Error(code), { code })

/** Copies each piece as it comes. Pieces that waited for the reply's end would cost a full garbage collection. */
class Body {
  /** As the reply's header says, if it does. */
  expected = 0
  length = 0
  #room = Buffer.alloc(0)

  add(piece: Buffer): void {
    const end = this.length + piece.length
    if (end > this.#room.length) {
      const larger = Buffer.allocUnsafeSlow(end <= this.expected ? this.expected : 2 * end)
      this.#room.copy(larger, 0, 0, this.length)
      this.#room = larger
    }
    this.length += piece.copy(this.#room, this.length)
  }

  /** Holds on to no spare room. */
  bytes(): Buffer {
    return this.length === this.#room.length ? this.#room : Buffer.from(this.#room.subarray(0, this.length))
  }
}

const sender =
  (dispatcherFor: (origin: string) => Dispatcher, maxBodyBytes: number): Send =>
  ({ method, url, headers, body }, timeoutMs) =>
    Effect.async((resume) => {
      const { origin, path, query } = splitUrl(url)
      const content = new Body()
      let head: Omit<Response, "body"> | undefined
      let running: Dispatcher.DispatchController | undefined
      let isAbandoned = false

      const abandon = (): void => {
        isAbandoned = true
        clearTimeout(timer)
        running?.abort(coded("ABORTED"))
      }
      const finish = (outcome: Effect.Effect<Response, NoResponse>): void => {
        clearTimeout(timer)
        if (!isAbandoned) resume(outcome)
      }
      const fail = (error: unknown): void => finish(Effect.fail(noResponse(error)))
      const expire = (ms: number): void => {
        abandon()
        resume(Effect.fail(timedOut(ms)))
      }
      const timer =
        timeoutMs === undefined ? undefined : setTimeout(expire, Math.min(timeoutMs, 2 ** 31 - 1), timeoutMs)
      const tooLarge = `a reply of over ${maxBodyBytes} bytes`

      const handler: Dispatcher.DispatchHandler = {
        onRequestStart: (controller) => {
          running = controller
          if (isAbandoned) controller.abort(coded("ABORTED"))
        },
        onResponseStart: (controller, status, fields) => {
          head = { status, header: (name) => fields[name]?.toString() }
          content.expected = Number(fields["content-length"]) || 0
          if (content.expected > maxBodyBytes) controller.abort(coded(tooLarge))
        },
        onResponseData: (controller, chunk) => {
          if (content.length + chunk.length > maxBodyBytes) controller.abort(coded(tooLarge))
          else content.add(chunk)
        },
        onResponseEnd: () =>
          head === undefined
            ? fail(undefined)
            : finish(Effect.succeed({ status: head.status, header: head.header, body: content.bytes() })),
        onResponseError: (_, error) => fail(error)
      }

      const sent =
        body === undefined || body instanceof Uint8Array
          ? { headers, body: body ?? null }
          : { headers: { ...headers, "content-length": String(body.size) }, body: createReadStream(body.path) }
      try {
        dispatcherFor(origin).dispatch({ origin, path: query ? `${path}?${query}` : path, method, ...sent }, handler)
      } catch (error) {
        fail(error)
      }
      return Effect.sync(abandon)
    })

const loopback = /^https?:\/\/(?:localhost|127\.[\d.]+|\[::1\])(?::\d+)?$/
const proxyVariables = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]

/** Opens a pool, which closes with the scope. Redirects are not followed: a credential goes only where it was addressed. */
export const make = ({ connections, maxBodyBytes, proxy, silenceMs = 0 }: Options): Effect.Effect<Send, never, Scope> =>
  Effect.gen(function* () {
    const pool = { connections, connectTimeout: 10_000, headersTimeout: silenceMs, bodyTimeout: silenceMs }
    const direct = new Agent(pool)
    let proxied: Dispatcher | undefined
    yield* Effect.addFinalizer(() => Effect.promise(() => Promise.all([direct.destroy(), proxied?.destroy()])))

    const hasVariable = proxyVariables.some((name) => process.env[name])
    // Made on first use, so that a bad address of a proxy fails a request and is no defect.
    const dispatcherFor = (origin: string): Dispatcher => {
      if (proxy !== undefined) return (proxied ??= new ProxyAgent({ ...pool, uri: proxy }))
      return hasVariable && !loopback.test(origin) ? (proxied ??= new EnvHttpProxyAgent(pool)) : direct
    }
    return sender(dispatcherFor, maxBodyBytes)
  })
