/** The two ways in which requests leave: through a pool of the layer's own, or through the application's `HttpClient`. */
import * as Http from "@effect-iceberg/storage/private/Http"
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import { isHttpMethod } from "@effect/platform/HttpMethod"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"

export const ownPool: Effect.Effect<Http.Send, never, Scope> = Http.make({
  connections: 128,
  maxBodyBytes: 256 * 1024 * 1024
})

export const overHttpClient: Effect.Effect<Http.Send, never, HttpClient.HttpClient> = Effect.map(
  HttpClient.HttpClient,
  (httpClient) => {
    // The client's own spans would record headers and URLs.
    const client = HttpClient.withTracerDisabledWhen(httpClient, () => true)
    return ({ body, headers, method, url }, timeoutMs = 60_000) =>
      HttpClientRequest.make(isHttpMethod(method) ? method : "GET")(url, { headers }).pipe(
        HttpClientRequest.setBody(
          body instanceof Uint8Array ? HttpBody.uint8Array(body, headers["content-type"]) : HttpBody.empty
        ),
        client.execute,
        Effect.flatMap((response) =>
          Effect.map(response.arrayBuffer, (bytes) => ({
            status: response.status,
            header: (name: string) => response.headers[name],
            body: Buffer.from(bytes)
          }))
        ),
        Effect.mapError((error) => Http.noResponse(error.cause)),
        // A time-out interrupts, which it must also be able to do within a finalizer.
        Effect.interruptible,
        Effect.timeoutFail({ duration: timeoutMs, onTimeout: () => Http.timedOut(timeoutMs) })
      )
  }
)
