import { type CatalogError, CatalogUnavailable, CommitStateUnknown } from "@effect-iceberg/core/CatalogError"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { v7 as uuidV7 } from "uuid"
import type { Proof, Request } from "../../Authentication.js"
import * as Protocol from "../../private/Protocol.js"
import { complaintIn } from "./complaint.js"
import { type Properties, reveal, type Settings } from "./settings.js"
import { type HttpReply, type HttpRequest, type NoReply, type Transport, withoutSecrets } from "./transport.js"

/** A catalog as its `/v1/config` describes it. */
export interface Server {
  readonly name: string
  /** The server's defaults, then the client's properties, then the server's overrides. */
  readonly properties: Properties
  readonly settings: Settings
  readonly endpoints: ReadonlySet<string>
  readonly takesIdempotencyKeys: boolean
  /** Whether the configuration, which was read as the service, held storage keys. They are not among `properties`. */
  readonly sharesKeys: boolean
}

export interface Call<Body> extends Omit<Protocol.ErrorSubject, "catalog"> {
  readonly body: Body
  readonly planId?: string | undefined
  /** Already escaped. */
  readonly query?: Readonly<Record<string, string | undefined>> | undefined
  readonly headers?: Properties | undefined
  /** Takes the place of the endpoint's own URL. */
  readonly url?: string | undefined
  readonly idempotencyKey?: string | undefined
}

export interface Api<R> {
  readonly server: Server
  readonly offers: (endpoint: { readonly id: string }) => boolean
  /** Gives the undecoded reply of a success or a 304. */
  readonly send: <A, B>(endpoint: Protocol.Endpoint<A, B>, call: Call<A>) => Effect.Effect<HttpReply, CatalogError, R>
  readonly call: <A, B>(endpoint: Protocol.Endpoint<A, B>, call: Call<A>) => Effect.Effect<B, CatalogError, R>
}

/** Makes the proof for one request. */
export type Prove<R> = (request: Request) => Effect.Effect<Proof, CatalogError, R>

/** Whether the catalog did not take the form of a request, so that another form may do. */
export const isRefusal = ({ _tag }: CatalogError): boolean => _tag === "Invalid" || _tag === "Unsupported"

const { batchCredentials, fetchScanTasks, planScan, sign } = Protocol.endpoints

/** These are POSTs only because they have a body. */
const readingPosts = new Set([sign.id, batchCredentials.id, planScan.id, fetchScanTasks.id])

const maxRedirects = 5

const unknownOutcome = (reason: string): CommitStateUnknown =>
  new CommitStateUnknown({ reason, snapshotIds: [], replayable: false })

const failureOf = (request: HttpRequest, { reason, stage }: NoReply): CatalogError => {
  if (stage === "unsendable") return new Invalid({ reason })
  if (stage === "unsent" || request.method === "GET") return new CatalogUnavailable({ reason })
  return request.repeat === "commit"
    ? unknownOutcome(reason)
    : new CatalogUnavailable({ reason: `${reason}; the request may have been carried out` })
}

const errorModelOf = (reply: HttpReply, proof: Proof): Protocol.ErrorModel => {
  const said = complaintIn(reply)
  const secrets = Object.values(proof.headers)
    .filter(Redacted.isRedacted)
    .map((value) => reveal(value).split(" ").at(-1))
  return {
    code: reply.status,
    type: said.type,
    message: said.message === undefined ? `HTTP ${reply.status}` : withoutSecrets(said.message, secrets)
  }
}

/** A proof goes only to the origin that it was made for, or to that host over HTTPS. */
const redirected = (request: HttpRequest, reply: HttpReply, count: number): Either.Either<HttpRequest, Invalid> => {
  const from = new URL(request.url)
  const to = URL.parse(reply.header("location") ?? "", from.href)
  const isUpgrade = from.protocol === "http:" && to?.protocol === "https:" && to.hostname === from.hostname
  if (to === null || (to.origin !== from.origin && !isUpgrade)) {
    const reason = `The catalog redirects to ${to?.origin}, and credentials go only to ${from.origin}: change its uri`
    return Either.left(new Invalid({ reason }))
  }
  return count < maxRedirects
    ? Either.right({ ...request, url: to.origin + to.pathname + to.search })
    : Either.left(new Invalid({ reason: `The catalog redirected more than ${maxRedirects} times` }))
}

const isRedirect = ({ method }: HttpRequest, { status }: HttpReply): boolean =>
  [301, 302, 307, 308].includes(status) || (status === 303 && method === "GET")

const withProof = (request: HttpRequest, proof: Proof): HttpRequest => {
  const headers = { ...request.headers }
  for (const [name, value] of Object.entries(proof.headers)) headers[name.toLowerCase()] = reveal(value)
  return { ...request, headers }
}

/** Calls the server's endpoints, with a proof that is read anew for each request. */
export const makeApi = <R>(server: Server, transport: Transport, prove: Prove<R>): Api<R> => {
  const { properties, settings } = server
  const offers: Api<R>["offers"] = (endpoint) => server.endpoints.has(endpoint.id)

  const urlOf = (endpoint: { readonly path: string }, call: Call<unknown>): Either.Either<string, Invalid> => {
    const parts = { ...call, prefix: properties["prefix"], separator: properties["namespace-separator"] }
    const query = Object.entries(call.query ?? {})
      .flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]))
      .join("&")
    return Either.map(Protocol.pathOf(endpoint, parts), (path) => `${settings.uri}${path}${query && `?${query}`}`)
  }

  const requestOf = <A, B>(endpoint: Protocol.Endpoint<A, B>, call: Call<A>, url: string): HttpRequest => {
    const reads = endpoint.method === "GET" || endpoint.method === "HEAD" || readingPosts.has(endpoint.id)
    const keyed = !reads && server.takesIdempotencyKeys
    const text = endpoint.request.encode(call.body)
    return {
      method: endpoint.method,
      url,
      headers: {
        accept: "application/json",
        ...settings.headers,
        ...call.headers,
        ...(keyed && { [Protocol.headers.idempotencyKey]: call.idempotencyKey ?? uuidV7() })
      },
      body: text === undefined ? undefined : { text, type: "application/json" },
      repeat: endpoint.conflict === "Commit" ? "commit" : reads || keyed ? "safe" : "invited"
    }
  }

  const send: Api<R>["send"] = (endpoint, call) => {
    const exchange = (
      request: HttpRequest,
      mayReplay: boolean,
      redirects: number
    ): Effect.Effect<HttpReply, CatalogError, R> =>
      Effect.flatMap(
        prove({ method: request.method, url: request.url, headers: request.headers, body: request.body?.text }),
        (proof) =>
          Effect.matchEffect(transport(withProof(request, proof)), {
            onFailure: (error) => Effect.fail(failureOf(request, error)),
            onSuccess: (reply): Effect.Effect<HttpReply, CatalogError, R> => {
              if (reply.status < 300 || reply.status === 304) return Effect.succeed(reply)
              if ((reply.status === 401 || reply.status === 419) && mayReplay && proof.discard !== undefined) {
                return Effect.zipRight(proof.discard, exchange(request, false, redirects))
              }
              if (isRedirect(request, reply)) {
                return Effect.flatMap(redirected(request, reply, redirects), (next) =>
                  exchange(next, mayReplay, redirects + 1)
                )
              }
              const { destination, name, namespace } = call
              const subject = { catalog: server.name, namespace, name, destination }
              return Protocol.fromErrorModel(endpoint, errorModelOf(reply, proof), subject)
            }
          })
      )

    // Each run is a new request, with an idempotency key of its own.
    return Effect.suspend(() => {
      if (call.url !== undefined) return exchange(requestOf(endpoint, call, call.url), true, 0)
      if (!offers(endpoint)) return new Unsupported({ feature: `${endpoint.id} on catalog ${server.name}` })
      const url = urlOf(endpoint, call)
      return Either.isLeft(url) ? url.left : exchange(requestOf(endpoint, call, url.right), true, 0)
    })
  }

  const call: Api<R>["call"] = (endpoint, parts) =>
    Effect.flatMap(send(endpoint, parts), (reply) =>
      Either.mapLeft(endpoint.reply.decode(reply.text), (error) =>
        endpoint.conflict === "Commit" ? unknownOutcome(error.message) : error
      )
    )

  return { server, offers, send, call }
}
