/** One caller's requests to the coordinator. It lasts for one script, so `USE` and `SET SESSION` reach no other. */
import { Forbidden, Unauthenticated } from "@effect-iceberg/core/CatalogError"
import { retryAfterMs } from "@effect-iceberg/core/private/RetryAfter"
import { ExecutionFailure, type QueryError } from "@effect-iceberg/core/QueryError"
import * as HttpBody from "@effect/platform/HttpBody"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Random from "effect/Random"
import type { Caller } from "./caller.js"
import { decodePage, type Page } from "./page.js"

export interface Cluster {
  readonly url: URL
  readonly client: HttpClient
  readonly sessionProperties: Readonly<Record<string, string>>
  readonly requestTimeout: Duration.Duration
}

export interface Connection {
  /** Queues a statement. Trino starts it only when its first page is asked for, so sending it again is harmless. */
  readonly submit: (text: string) => Effect.Effect<Page, QueryError>
  /** Asking for the same page twice gives the same page. */
  readonly advance: (nextUri: URL) => Effect.Effect<Page, QueryError>
  readonly cancel: (nextUri: URL) => Effect.Effect<void>
}

interface Reply {
  readonly status: number
  readonly body: string
  readonly headers: Readonly<Record<string, string | undefined>>
}

const cancelTimeout = Duration.seconds(5)
const maxRetries = 5
const longestWaitMs = 30_000
const overloaded = new Set([429, 502, 503, 504])

const listed = (header: string | undefined): ReadonlyArray<string> =>
  header?.split(",").map((item) => item.trim()) ?? []

/** Trino keeps no session: each reply says how it changed, and each request carries all of it. */
const makeSessionState = (properties: Cluster["sessionProperties"]) => {
  const defaults: Record<string, string> = {}
  const session = new Map(
    Object.entries(properties).map(([name, value]) => [name, `${name}=${encodeURIComponent(value)}`])
  )
  const prepared = new Map<string, string>()
  const change = (pairs: Map<string, string>, added: string | undefined, removed: string | undefined): void => {
    for (const pair of listed(added)) pairs.set(pair.replace(/=.*/s, ""), pair)
    for (const name of listed(removed)) pairs.delete(name)
  }
  return {
    note: ({ headers }: Reply): void => {
      for (const name of ["catalog", "schema"]) {
        const value = headers[`x-trino-set-${name}`]
        if (value !== undefined) defaults[`x-trino-${name}`] = value
      }
      change(session, headers["x-trino-set-session"], headers["x-trino-clear-session"])
      change(prepared, headers["x-trino-added-prepare"], headers["x-trino-deallocated-prepare"])
    },
    headers: (): Readonly<Record<string, string>> => ({
      ...defaults,
      "x-trino-session": [...session.values()].join(","),
      "x-trino-prepared-statement": [...prepared.values()].join(",")
    })
  }
}

export const make = (cluster: Cluster, caller: Caller): Connection => {
  const state = makeSessionState(cluster.sessionProperties)

  const unreachable = (why: string): ExecutionFailure =>
    new ExecutionFailure({ reason: `Trino at ${cluster.url.origin} is unavailable: ${why}` })

  const send = (
    method: "GET" | "POST" | "DELETE",
    url: string,
    text?: string
  ): Effect.Effect<Reply, ExecutionFailure> =>
    Effect.suspend(() =>
      HttpClientRequest.make(method)(url, { headers: { ...caller.headers, ...state.headers() } }).pipe(
        HttpClientRequest.setBody(
          text === undefined ? HttpBody.empty : HttpBody.text(text, "text/plain; charset=utf-8")
        ),
        cluster.client.execute
      )
    ).pipe(
      Effect.flatMap((response) =>
        Effect.map(response.text, (body) => ({ status: response.status, headers: response.headers, body }))
      ),
      // The client's error holds the request, credentials and all.
      Effect.mapError(({ cause }) =>
        unreachable(Predicate.hasProperty(cause, "code") ? String(cause.code) : "the request failed")
      ),
      Effect.timeoutFail({
        duration: cluster.requestTimeout,
        onTimeout: () => unreachable(`no answer in ${Duration.format(cluster.requestTimeout)}`)
      })
    )

  const pageOf = ({ body, status }: Reply): Effect.Effect<Page, QueryError> => {
    if (status === 200) return decodePage(body)
    const reason = `Trino answered ${status}: ${caller.scrub(body).slice(0, 300).trim()}`
    if (status === 401) return new Unauthenticated({ reason })
    return status === 403 ? new Forbidden({ reason }) : new ExecutionFailure({ reason })
  }

  const fetchPage = Effect.fnUntraced(function* (method: "GET" | "POST", url: string, text?: string) {
    for (let retries = 0; ; retries++) {
      const outcome = yield* Effect.merge(send(method, url, text))
      const isReply = !(outcome instanceof ExecutionFailure)
      if (isReply && !overloaded.has(outcome.status)) {
        state.note(outcome)
        return yield* pageOf(outcome)
      }
      const askedMs = (isReply && retryAfterMs(outcome.headers["retry-after"])) || 0
      if (retries === maxRetries || askedMs > longestWaitMs) {
        return yield* isReply ? unreachable(`it answered ${outcome.status}`) : outcome
      }
      yield* Effect.sleep(Math.max(askedMs, 100 * 2 ** retries * (yield* Random.nextRange(0.8, 1.2))))
    }
  })

  // Credentials go to the configured host only, whatever a reply names.
  const onCluster = (uri: URL): string => `${cluster.url.origin}/${uri.pathname.replace(/^\//, "")}${uri.search}`

  return {
    submit: (text) => fetchPage("POST", `${cluster.url.href.replace(/\/+$/, "")}/v1/statement`, text),
    advance: (nextUri) => fetchPage("GET", onCluster(nextUri)),
    cancel: (nextUri) =>
      send("DELETE", onCluster(nextUri)).pipe(
        Effect.filterOrFail((reply) => reply.status < 300 || reply.status === 404),
        Effect.retry({ times: 1 }),
        Effect.timeout(cancelTimeout),
        // The calling fiber may be interrupted already, and the time-out needs one that can still be.
        Effect.interruptible,
        Effect.forkDaemon,
        Effect.flatMap(Fiber.join),
        Effect.catchAll(() => Effect.logWarning("A Trino query could not be cancelled, and runs until Trino drops it"))
      )
  }
}
