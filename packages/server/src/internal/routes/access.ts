/** The routes for credentials and signatures. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import type { Permit } from "../../Vending.js"
import { answer } from "../http/answer.js"
import { type Credentials, permitFor, permitForStaged, reveal } from "./lending.js"
import { authorize, type Call, inCatalog, type Result, type Route, route, targetOf } from "./route.js"
import { load } from "./visible.js"

const { endpoints } = Protocol

const maxBatchSize = 1000
const concurrentVends = 16

/** For the table, or else for each table that the caller has staged under that name. */
const permitsFor = (call: Call, identifier: Identifier): Result<Arr.NonEmptyReadonlyArray<Permit>> =>
  load(call, identifier).pipe(
    Effect.flatMap((table) => permitFor(call, table)),
    Effect.map(Arr.of),
    Effect.catchTag("NoSuchTable", (missing) =>
      call.services.staged.find(call, identifier).pipe(
        Effect.filterOrFail(Arr.isNonEmptyReadonlyArray, () => missing),
        Effect.flatMap((staged) => Effect.forEach(staged, (metadata) => permitForStaged(call, identifier, metadata)))
      )
    )
  )

const credentialsOf = (call: Call, identifier: Identifier): Result<Credentials> =>
  permitsFor(call, identifier).pipe(
    Effect.flatMap((all) => Effect.forEach(all, (permit) => call.services.vending.credentials(permit))),
    Effect.map((grants) => reveal(grants.flat()))
  )

export const loadCredentials = route(endpoints.loadCredentials, (call) => ({
  targets: [targetOf(call)],
  run: Effect.map(credentialsOf(call, call.identifier), (credentials) =>
    answer(endpoints.loadCredentials, { "storage-credentials": credentials })
  )
}))

type BatchResult = Protocol.Reply<"batchCredentials">["results"][number]

const batchResult = (call: Call, identifier: Identifier): Result<BatchResult> =>
  authorize(call, targetOf(call, identifier)).pipe(
    Effect.zipRight(credentialsOf(call, identifier)),
    Effect.match({
      onSuccess: (credentials) => ({ identifier, "storage-credentials": credentials }),
      onFailure: (error) => ({ identifier, error: error._tag === "Refusal" ? error : Protocol.toErrorModel(error) })
    })
  )

export const batchCredentials = route(endpoints.batchCredentials, (call, { identifiers }) => ({
  targets: [{ catalog: call.catalog, namespace: [], passing: true }],
  run: inCatalog(call, () =>
    Effect.gen(function* () {
      if (identifiers.length > maxBatchSize) {
        return yield* new Invalid({ reason: `A batch may name at most ${maxBatchSize} tables` })
      }
      const results = yield* Effect.forEach(identifiers, (identifier) => batchResult(call, identifier), {
        concurrency: concurrentVends
      })
      return answer(endpoints.batchCredentials, { results })
    })
  )
}))

const withAnyPermit = <A>(call: Call, use: (permit: Permit) => Result<A>): Result<A> =>
  Effect.flatMap(permitsFor(call, call.identifier), (all) => Effect.firstSuccessOf(all.map((permit) => use(permit))))

const signHeaders = route(endpoints.sign, (call, request) => ({
  targets: [targetOf(call)],
  run: Effect.map(
    withAnyPermit(call, (permit) => call.services.vending.sign(permit, request)),
    (signed) => answer(endpoints.sign, signed)
  )
}))

const presign = route(endpoints.presign, (call, { requests }) => ({
  targets: [targetOf(call)],
  run: Effect.map(
    withAnyPermit(call, (permit) => call.services.vending.presign(permit, requests)),
    (urls) =>
      answer(endpoints.presign, {
        urls: urls.map(({ expiresAtMs, headers, location, method, url }) => ({
          method,
          location,
          url: Redacted.value(url),
          "expires-at-ms": expiresAtMs,
          ...(Object.keys(headers).length > 0 && { headers })
        }))
      })
  )
}))

/** The route has two forms. A body that fits neither is reported as the one that it looks like. */
export const sign: Route = (call, body) =>
  Either.orElse(signHeaders(call, body), (error) =>
    body.includes('"requests"') ? presign(call, body) : Either.left(error)
  )
