/** Requests to the clouds: how they are encoded, and when they are tried again. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Scope } from "effect/Scope"
import * as Pool from "../../private/Http.js"
import { first, type Properties } from "../properties.js"

export { type FileBody, type Headers, type Request, type Response, splitUrl } from "../../private/Http.js"

/** A failure that another attempt may not meet. */
export class Transient extends Data.TaggedError("Transient")<{
  readonly reason: string
  /** Set where the store asks for fewer requests: the least wait that it wants, which may be 0. */
  readonly throttledMs?: number | undefined
}> {}

export type Http = (request: Pool.Request) => Effect.Effect<Pool.Response, Transient>

const maxFaults = 6
const longestThrottleMs = 120_000
const longestPauseMs = 20_000

/**
 * After a fault it tries again at once, for a pooled connection that the store had closed, and then five times in three
 * seconds. Throttling lasts while a store scales up, so that is waited out for two minutes.
 */
export const retryTransient = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  const attempt = (faults: number, throttles: number, throttledForMs: number): Effect.Effect<A, E, R> =>
    Effect.catchAll(self, (error) => {
      if (!(error instanceof Transient)) return Effect.fail(error)
      return Effect.flatMap(Random.nextRange(0.8, 1.2), (jitter) => {
        if (error.throttledMs === undefined) {
          if (faults === maxFaults) return Effect.fail(error)
          const next = attempt(faults + 1, throttles, throttledForMs)
          return faults === 0 ? next : Effect.delay(next, 50 * 2 ** faults * jitter)
        }
        const waitMs = Math.max(error.throttledMs, Math.min(200 * 2 ** throttles, longestPauseMs) * jitter)
        return throttledForMs + waitMs > longestThrottleMs
          ? Effect.fail(error)
          : Effect.delay(attempt(faults, throttles + 1, throttledForMs + waitMs), waitMs)
      })
    })
  return attempt(0, 0, 0)
}

export const isTransient = (status: number): boolean =>
  status === 408 || status === 429 || (status >= 500 && status !== 501)

/** The strict percent-encoding that all three clouds sign. */
export const encode = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`)

export const encodePath = (key: string): string => encode(key).replaceAll("%2F", "/")

export type Query = Readonly<Record<string, string | undefined>>

export const encodeQuery = (query: Query): string =>
  Object.entries(query)
    .flatMap(([name, value]) => (value === undefined ? [] : [`${encode(name)}=${encode(value)}`]))
    .join("&")

export const withQuery = (url: string, query: string): string =>
  query === "" ? url : `${url}${url.includes("?") ? "&" : "?"}${query}`

export const httpOver =
  (send: Pool.Send): Http =>
  (request) =>
    Effect.mapError(
      send(request),
      ({ code }) => new Transient({ reason: `the request to ${URL.parse(request.url)?.host} failed with ${code}` })
    )

export const makeHttp = (properties: Properties): Effect.Effect<Http, never, Scope> =>
  Pool.make({
    connections: 64,
    maxBodyBytes: 2 ** 31 - 1,
    silenceMs: 60_000,
    proxy: first(properties, "http-client.proxy-endpoint")
  }).pipe(Effect.map(httpOver))
