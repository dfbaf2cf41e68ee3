/** The real server and the real client in one process, with a proxy in front of the catalog and one in front of S3. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { QueryEngine } from "@effect-iceberg/core/QueryEngine"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import type { TableWriter } from "@effect-iceberg/core/TableWriter"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import type { ObjectStore } from "@effect-iceberg/interop/Minio"
import * as Process from "@effect-iceberg/interop/Process"
import * as Protocol from "@effect-iceberg/rest/private/Protocol"
import * as RestCatalog from "@effect-iceberg/rest/RestCatalog"
import { Principals } from "@effect-iceberg/server/Principals"
import * as Rights from "@effect-iceberg/server/Rights"
import * as Server from "@effect-iceberg/server/Server"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import { Audit, parties } from "./Audit.js"
import * as Batched from "./Batched.js"
import type * as Http from "./Http.js"
import * as Observers from "./Observers.js"
import * as Proxy from "./Proxy.js"
import * as Witness from "./Witness.js"

/** The three ways to reach storage with no key of one's own. */
export const delegations = {
  vending: {},
  signing: { "header.X-Iceberg-Access-Delegation": "remote-signing" },
  presigning: { "header.X-Iceberg-Access-Delegation": "remote-signing", "signer.form": "presigned" }
} as const

export type Delegation = keyof typeof delegations

/** The three ways for a session to sign in. */
export const signIns = ["credential", "token", "exchange"] as const

export type Client = Context.Context<RestCatalog.Services | QueryEngine | TableWriter | Batched.Batched>

export interface User {
  readonly name: string
  /** Runs an effect in a new session of this user. */
  readonly run: <A, E, R>(
    effect: Effect.Effect<A, E, R>,
    signIn?: (typeof signIns)[number]
  ) => Effect.Effect<A, E, Exclude<R, Session.Session>>
}

export interface Options {
  readonly store: (nowMs: () => number) => Effect.Effect<ObjectStore, never, Scope>
  readonly faultFor: (request: Http.Request) => Proxy.Fault | undefined
  /** How many times faster backoffs pass. */
  readonly haste: number
}

export interface World {
  readonly audit: Audit
  readonly serverClock: Observers.JumpingClock
  readonly clientClock: Observers.JumpingClock
  readonly addUser: (name: string, rights?: Partial<Rights.Rights>) => Effect.Effect<User, CatalogError>
  /** Builds a client with empty caches, for all users to share. */
  readonly connect: (delegation: Delegation, engine?: DuckDbEngine.Options) => Effect.Effect<Client, QueryError, Scope>
  /** Waits until nothing is on its way to the server or the store. */
  readonly settled: Effect.Effect<void>
}

export const start = ({ store, faultFor, haste }: Options): Effect.Effect<World, CatalogError, Scope> =>
  Effect.gen(function* () {
    yield* Witness.install
    const serverClock = Observers.makeClock(haste)
    const clientClock = Observers.makeClock(haste)
    const { endpoint, location, properties } = yield* store(serverClock.nowMs)
    const audit = new Audit(properties["s3.access-key-id"])
    audit.noteSecret(properties["s3.secret-access-key"] ?? "")

    const storeProxy = yield* Proxy.start({
      upstream: endpoint,
      faultFor,
      onRequest: audit.onStoreRequest,
      onReply: audit.onStoreReply
    })
    const server = yield* Server.layer({
      warehouse: yield* Process.tempFolder,
      location,
      properties: { ...properties, "s3.endpoint": storeProxy.url }
    }).pipe(Layer.provide(serverClock.layer), Layer.build, Witness.as(parties.server))
    const upstream = Context.get(server, Server.Server).url
    const catalogProxy = yield* Proxy.start({
      upstream,
      faultFor,
      onRequest: audit.onCatalogRequest,
      onReply: audit.onCatalogReply
    })

    const addClient = (name: string, rights?: Partial<Rights.Rights>): Effect.Effect<string, CatalogError> =>
      Context.get(server, Principals)
        .addClient(name, { scopes: Rights.allScopes, ...rights })
        .pipe(
          Effect.map(Redacted.value),
          Effect.tap((credential) => audit.noteSecret(credential))
        )

    /** Signs in as the application's own front door would, past the proxy. */
    const tokenFor = (credential: string): Effect.Effect<string> =>
      Effect.promise(async () => {
        const reply = await fetch(`${upstream}/v1/oauth/tokens`, {
          method: "POST",
          headers: { authorization: `Basic ${btoa(credential)}` },
          body: new URLSearchParams({ grant_type: "client_credentials" })
        })
        return reply.text()
      }).pipe(
        Effect.flatMap(Protocol.endpoints.token.reply.decode),
        Effect.map((issued) => issued.access_token),
        Effect.tap((token) => audit.noteSecret(token)),
        Effect.orDie
      )

    const userOf = (name: string, credential: string): User => ({
      name,
      run: (effect, signIn = "credential") =>
        Effect.gen(function* () {
          const key = signIn === "exchange" ? Protocol.tokenTypes.accessToken : signIn
          const secret = signIn === "credential" ? credential : yield* tokenFor(credential)
          // Only the credentials tell these sessions apart, which is the hardest case for a cache.
          const context = SessionContext.make({ sessionId: "same", identity: "same", credentials: { [key]: secret } })
          return yield* effect.pipe(Session.withSession(context), Witness.as(name), Effect.provide(clientClock.layer))
        })
    })

    const credential = yield* addClient(parties.service)
    return {
      audit,
      serverClock,
      clientClock,
      addUser: (name, rights) => Effect.map(addClient(name, rights), (own) => userOf(name, own)),
      connect: (delegation, engine) =>
        Batched.layer(["remove-orphans"]).pipe(
          Layer.provideMerge(DuckDbEngine.layer(engine)),
          Layer.provideMerge(
            RestCatalog.layer({ uri: catalogProxy.url, credential, properties: delegations[delegation] })
          ),
          Layer.build,
          Effect.provide(clientClock.layer),
          Witness.as(parties.service)
        ),
      settled: Effect.zipRight(catalogProxy.settled, storeProxy.settled)
    }
  })
