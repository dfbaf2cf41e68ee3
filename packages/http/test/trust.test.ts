import { CatalogError, Errors, Session, SessionCatalog, SessionContext, StorageError } from "@effect-iceberg/core"
import { SqlCatalog } from "@effect-iceberg/sql-catalog"
import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiGroup } from "@effect/platform"
import { HttpApp, HttpRouter, HttpServer, HttpServerResponse } from "@effect/platform"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { FileSystem } from "@effect/platform/FileSystem"
import { describe, expect, it } from "@effect/vitest"
import { Data, Effect, Layer, Logger, LogLevel, Schema, Stream } from "effect"
import { createServer } from "node:http"
import { Authenticator, HttpErrors, HttpSession } from "../src/index.js"

const admin = SessionContext.make({ identity: "admin" })
const listening = NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })

const who = Session.current.pipe(
  Effect.map((context) => context.identity),
  Effect.catchAllDefect((defect) => Effect.succeed(defect._tag))
)

const get = (path, headers = {}) =>
  Effect.flatMap(HttpServer.HttpServer, ({ address }) =>
    Effect.promise(async () => (await fetch(`http://127.0.0.1:${address.port}${path}`, { headers })).text())
  )

describe("a session that was installed around a server", () => {
  it.scopedLive("does not reach a route that has no middleware, while a request's own does", () =>
    Effect.gen(function* () {
      const handler = Effect.map(who, HttpServerResponse.text)
      const inner = HttpRouter.empty.pipe(HttpRouter.get("/who", handler))
      const router = HttpRouter.empty.pipe(
        HttpRouter.mountApp("/private", inner),
        HttpRouter.use(HttpSession.middleware(Authenticator.bearer(() => Effect.succeed({ identity: "alice" })))),
        HttpRouter.get("/public", handler),
        HttpRouter.get("/forked", Effect.flatten(Effect.forkDaemon(handler))),
        HttpRouter.get("/streamed", HttpServerResponse.stream(Stream.encodeText(Stream.fromEffect(who))))
      )
      yield* Session.withSession(Layer.build(HttpServer.serve(router)), admin)
      for (const path of ["/public", "/forked", "/streamed"]) expect(yield* get(path)).toBe("SessionMissing")
      expect(yield* get("/private/who", { authorization: "Bearer t" })).toBe("alice")
    }).pipe(Effect.provide(listening))
  )

  it.scopedLive("does not reach an HttpApi handler that is not bound", () =>
    Effect.gen(function* () {
      const Api = HttpApi.make("api").add(
        HttpApiGroup.make("group").add(HttpApiEndpoint.get("who", "/who").addSuccess(Schema.String))
      )
      const group = HttpApiBuilder.group(Api, "group", (handlers) => handlers.handle("who", () => who))
      const server = HttpApiBuilder.serve().pipe(Layer.provide(HttpApiBuilder.api(Api)), Layer.provide(group))
      yield* Session.withSession(Layer.build(server), admin)
      expect(yield* get("/who")).toBe('"SessionMissing"')
    }).pipe(Effect.provide(listening))
  )
})

it.scopedLive("a token that nobody has checked opens no embedded catalog", () =>
  Effect.gen(function* () {
    const warehouse = yield* (yield* FileSystem).makeTempDirectoryScoped()
    const list = SessionCatalog.SessionCatalog.pipe(
      Effect.flatMap((catalog) => catalog.listNamespaces()),
      Effect.match({ onFailure: (error) => error._tag, onSuccess: () => "listed" }),
      Effect.map(HttpServerResponse.text)
    )
    const router = HttpRouter.empty.pipe(
      HttpRouter.get("/unchecked", HttpSession.middleware(Authenticator.bearer())(list)),
      HttpRouter.get("/checked", HttpSession.middleware(Authenticator.bearer(() => Effect.succeed({})))(list))
    )
    yield* Layer.build(Layer.provide(HttpServer.serve(router), SqlCatalog.layer({ warehouse })))
    expect(yield* get("/unchecked", { authorization: "Bearer x" })).toBe("Unauthenticated")
    expect(yield* get("/checked", { authorization: "Bearer x" })).toBe("listed")
  }).pipe(Effect.provide([listening, NodeFileSystem.layer]))
)

it.scopedLive("a failure is answered with its status and a body that tells nothing more", () =>
  Effect.gen(function* () {
    class Forbidden extends Data.TaggedError("Forbidden") {}
    const failures = {
      expired: new CatalogError.Unauthenticated({ reason: "secret" }),
      unknown: new CatalogError.CommitStateUnknown({ reason: "secret", snapshotIds: [], replayable: false }),
      storage: new StorageError.StorageFailure({ operation: "read", location: "s3://secret", reason: "secret" }),
      own: new Forbidden()
    }
    const router = HttpRouter.empty.pipe(
      HttpRouter.get(
        "/:name",
        Effect.flatMap(HttpRouter.params, ({ name }) => failures[name])
      ),
      HttpRouter.use(HttpErrors.respond),
      HttpRouter.catchAll(() => HttpServerResponse.text("left alone", { status: 418 }))
    )
    const handle = HttpApp.toWebHandler(Logger.withMinimumLogLevel(router, LogLevel.None))
    const replies = yield* Effect.forEach(Object.keys(failures), (name) =>
      Effect.promise(() => handle(new Request(`http://127.0.0.1/${name}`)))
    )
    expect(replies.map(({ status }) => status)).toEqual([401, 500, 503, 418])
    for (const reply of replies) expect(yield* Effect.promise(() => reply.text())).not.toContain("secret")
    expect(Object.values(failures).map(Errors.isRetryable)).toEqual([false, false, true, false])
  })
)
