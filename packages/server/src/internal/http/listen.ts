/** Serves the app on a port, until the scope closes. */
import { CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import { once } from "node:events"
import * as Http from "node:http"
import * as Https from "node:https"
import { toListener } from "./node.js"
import type { Handler } from "./request.js"

/** Longer than clients and load balancers keep an idle connection, so that they never write to one as it closes. */
const keepAliveTimeout = 75_000

/** Some providers' JWTs list every group of their user. */
const maxHeaderSize = 64 * 1024

const drainMs = 5000

/** Lets the requests in flight finish, for a while. */
const stop = async (server: Http.Server | Https.Server): Promise<void> => {
  const closeIdle = setInterval(() => server.closeIdleConnections(), 20)
  const closeAll = setTimeout(() => server.closeAllConnections(), drainMs)
  await once(server.close(), "close")
  clearInterval(closeIdle)
  clearTimeout(closeAll)
}

/** A certificate chain and its private key, in PEM. */
export interface Tls {
  readonly cert: string
  readonly key: Redacted.Redacted
}

export interface Address {
  readonly host: string
  readonly port: number
  readonly tls: Tls | undefined
}

const create = (
  tls: Tls | undefined,
  handler: Http.RequestListener
): Effect.Effect<Http.Server | Https.Server, Invalid> =>
  tls === undefined
    ? Effect.sync(() => Http.createServer({ keepAliveTimeout, maxHeaderSize }, handler))
    : Effect.try({
        try: () => {
          const key = Redacted.value(tls.key)
          // Node takes an empty one for none, and would then fail every handshake.
          if (tls.cert === "" || key === "") throw new Error("one is empty")
          return Https.createServer({ keepAliveTimeout, maxHeaderSize, cert: tls.cert, key }, handler)
        },
        catch: (error) =>
          new Invalid({
            reason: `TLS needs a certificate and its unencrypted key, both in PEM: ${error instanceof Error ? error.message : ""}`
          })
      })

/** Gives the URL. */
export const listen = (
  handle: Handler,
  { host, port, tls }: Address
): Effect.Effect<string, CatalogUnavailable | Invalid, Scope> =>
  Effect.gen(function* () {
    const server = yield* create(tls, yield* toListener(handle))
    yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: () => once(server.listen(port, host), "listening"),
        catch: (error) =>
          new CatalogUnavailable({ reason: error instanceof Error ? error.message : `cannot listen on port ${port}` })
      }),
      () => Effect.promise(() => stop(server))
    )
    const address = server.address()
    const bound = typeof address === "object" && address !== null ? address.port : port
    return `${tls === undefined ? "http" : "https"}://${host.includes(":") ? `[${host}]` : host}:${bound}`
  })
