/** Answers a request whose query or write failed. */
import * as Errors from "@effect-iceberg/core/Errors"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"

/** The error's status, with a JSON body that is safe to show. */
export const toResponse = (error: QueryError): HttpServerResponse.HttpServerResponse => {
  const { body, status } = Errors.toHttp(error)
  return HttpServerResponse.unsafeJson(body, { status })
}

/**
 * Turns this library's errors into responses, for a handler of an `HttpApi` or for `HttpRouter.use`, and leaves the
 * application's own alone. The body says little, so the error is logged: as a warning, or as an error from status 500.
 */
export const respond = <A, E, R>(
  handler: Effect.Effect<A, E, R>
): Effect.Effect<A | HttpServerResponse.HttpServerResponse, Exclude<E, QueryError>, R> =>
  Effect.catchIf(
    handler,
    (error): error is E & QueryError => Errors.isQueryError(error),
    (error) => {
      const response = toResponse(error)
      return Effect.as(
        (response.status >= 500 ? Effect.logError : Effect.logWarning)(`${error._tag}: ${error.message}`),
        response
      )
    }
  ) as Effect.Effect<A | HttpServerResponse.HttpServerResponse, Exclude<E, QueryError>, R>
