/** Lends a caller short-lived access to one table's files. The server's own keys never leave it. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Grant, PresignedUrl, Properties, SignRequest } from "@effect-iceberg/core/FileIO"
import * as Delegation from "@effect-iceberg/storage/Delegation"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { checkObjects, checkS3Request } from "./internal/vending/checks.js"
import { makeCredentials } from "./internal/vending/credentials.js"
import { fileGrant, mechanismOf, refreshConfig, signerConfig, storeOf } from "./internal/vending/reply.js"

/** Who may do what with which files. The routes decide this, and check the location, before they call the service. */
export interface Permit {
  /** Tells principals apart. Credentials are cached under it. */
  readonly principal: string
  /** The table's location. */
  readonly location: string
  readonly access: "read" | "read-write"
}

/** How a client wants access, and where it asks again. */
export interface LoadRequest {
  /** The `X-Iceberg-Access-Delegation` header. */
  readonly delegation: string | undefined
  /** The catalog's URL as the client knows it, without `/v1`. */
  readonly baseUrl: string
  /** The table's route, percent-encoded and with no leading slash: `v1/iceberg/namespaces/a/tables/t`. */
  readonly tablePath: string
}

/** The storage part of a load or create reply. */
export interface LoadReply {
  readonly config: Properties
  /** The reply's `storage-credentials`. Empty unless credentials were vended. */
  readonly credentials: ReadonlyArray<Grant>
}

/** Vending and signing. A request that reaches beyond its permit fails with `Forbidden`. */
export interface Service {
  /** The `config` for a caller that gets no access: the endpoint, the region and the like. */
  readonly settings: (location: string) => Readonly<Record<string, string>>
  readonly load: (permit: Permit, request: LoadRequest) => Effect.Effect<LoadReply, CatalogError>
  /** The `storage-credentials` of the credentials and batch routes. */
  readonly credentials: (permit: Permit) => Effect.Effect<ReadonlyArray<Grant>, CatalogError>
  /** Signs an S3 request in Apache's form. */
  readonly sign: (
    permit: Permit,
    request: SignRequest
  ) => Effect.Effect<Pick<SignRequest, "uri" | "headers">, CatalogError>
  /** Presigns `GET`, `HEAD`, `PUT` and `DELETE` of objects, in any of the three clouds. */
  readonly presign: (
    permit: Permit,
    requests: ReadonlyArray<{ readonly method: string; readonly location: string }>
  ) => Effect.Effect<ReadonlyArray<PresignedUrl>, CatalogError>
}

/** The service that the table routes call. */
export class Vending extends Context.Tag("@effect-iceberg/server/Vending")<Vending, Service>() {}

/** What the server lends from. */
export interface Options {
  /** The server's storage properties, such as `s3.endpoint`, its keys and `client.assume-role.arn`. */
  readonly properties?: Readonly<Record<string, string>> | undefined
}

const make = (delegation: Delegation.Delegation): Service => {
  const vend = makeCredentials(delegation)

  const credentials: Service["credentials"] = (permit) => {
    const local = fileGrant(permit.location, permit.access)
    if (local !== undefined) return Effect.succeed([local])
    return delegation.canVend(permit.location) ? Effect.map(vend(permit), (vended) => [vended]) : Effect.succeed([])
  }

  // Some S3 stores obey headers that a signature leaves out, such as a copy's source. Signing with the table's own
  // credential has the store confine the request as well.
  const signingCredential = (permit: Permit): Effect.Effect<Delegation.Credential | undefined, CatalogError> =>
    storeOf(permit.location) === "s3" && delegation.canVend(permit.location) ? vend(permit) : Effect.succeed(undefined)

  const load: Service["load"] = Effect.fnUntraced(function* (permit, request) {
    const settings = delegation.settings(permit.location)
    const local = fileGrant(permit.location, permit.access)
    if (local !== undefined) return { config: Redacted.make(settings), credentials: [local] }

    switch (mechanismOf(request.delegation, delegation.canVend(permit.location))) {
      case "vending": {
        const vended = yield* vend(permit)
        const refresh = refreshConfig(permit.location, request.tablePath)
        return {
          config: Redacted.make({ ...settings, ...Redacted.value(vended.config), ...refresh }),
          credentials: [vended]
        }
      }
      case "signing": {
        const signer = signerConfig(permit.location, request.baseUrl, request.tablePath)
        return { config: Redacted.make({ ...settings, ...signer }), credentials: [] }
      }
      case "none":
        return { config: Redacted.make(settings), credentials: [] }
    }
  })

  return {
    settings: delegation.settings,
    load,
    credentials,
    sign: (permit, request) =>
      Effect.gen(function* () {
        const checked = yield* checkS3Request(delegation, permit, request)
        const { uri, headers } = yield* delegation.signS3(checked, yield* signingCredential(permit))
        return { uri, headers: Record.map(headers, (value) => [value]) }
      }),
    presign: (permit, requests) =>
      Effect.gen(function* () {
        const checked = yield* checkObjects(permit, requests)
        const credential = yield* signingCredential(permit)
        return yield* Effect.forEach(checked, (request) => delegation.presign(request, credential), { concurrency: 16 })
      })
  }
}

/** Provides `Vending`. It calls no cloud until a table there is loaded. */
export const layer = (options: Options = {}): Layer.Layer<Vending> =>
  Layer.scoped(Vending, Effect.map(Delegation.make(options.properties ?? {}), make))
