import { Session, SessionCatalog, SessionContext, Table, Transaction, Action } from "@effect-iceberg/core"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted } from "effect"
import { Authentication, AuthSession, RestCatalog } from "../src/index.js"
import * as Protocol from "../src/private/Protocol.js"
import { edited, failure, grantOf, jsonReply, startLake, startWithTable, subjectOf } from "./harness.js"

const tokens = /oauth\/tokens/
const loads = /GET .*tables\/t$/
const minuteTokens = { tokenLifetime: "60 seconds" }
const as = (options) => Session.withSession(SessionContext.make(options))

const tokenFor = (lake, credential) =>
  Effect.promise(async () => {
    const [client_id, client_secret] = credential.split(":")
    const body = new URLSearchParams({ grant_type: "client_credentials", client_id, client_secret })
    return (await (await fetch(`${lake.url}/v1/oauth/tokens`, { method: "POST", body })).json()).access_token
  })

const unsignedJwt = (sub, exp?) =>
  `${[{ alg: "none" }, { sub, exp }].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`

describe("tokens", () => {
  it.scopedLive("the configuration is read as the service, and the rest as the caller", () =>
    Effect.gen(function* () {
      const lake = yield* startLake()
      const catalog = yield* lake.connect()
      yield* (yield* lake.user("alice"))(catalog.listNamespaces())
      expect(lake.seen(/^GET/).map(subjectOf)).toEqual(["client:service", "client:alice"])
    })
  )

  it.scopedLive("an outage of the token endpoint across the expiry does not stop later calls", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable(minuteTokens, {
        properties: { "rest.client.max-retries": "1" }
      })
      const load = asAlice(catalog.loadTable("ns.t"))
      yield* load
      let down = true
      lake.on(tokens, (forward) => (down ? failure(503) : forward()))
      lake.advance(55)
      yield* load
      lake.advance(10)
      expect((yield* Effect.flip(load))._tag).toBe("CatalogUnavailable")
      down = false
      lake.advance(15)
      yield* load
      expect(new Set(lake.seen(loads).map((request) => request.headers.authorization)).size).toBe(2)
    })
  )

  it.scopedLive("a provider with only client_credentials serves several lifetimes", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable(minuteTokens)
      for (let lifetime = 0; lifetime < 3; lifetime++) {
        yield* asAlice(catalog.loadTable("ns.t"))
        lake.advance(61)
      }
      expect(lake.seen(tokens).map(grantOf)).toEqual(Array(3).fill("client_credentials"))
      expect(lake.seen(loads).map((request) => request.status)).not.toContain(401)
    })
  )

  it.scopedLive("a refresh token is used and rotated, and the credential stands in when it is refused", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable(minuteTokens, {
        properties: { scope: "catalog offline_access" }
      })
      const later = Effect.suspend(() => (lake.advance(61), asAlice(catalog.loadTable("ns.t"))))
      lake.on(tokens, async (forward) => edited(await forward(), ({ issued_token_type: _, ...rest }) => rest), 3)
      yield* Effect.repeatN(later, 2)
      lake.on(tokens, () => jsonReply(400, { error: "invalid_grant" }), 1)
      yield* later
      const [first, refresh] = ["client_credentials", "refresh_token"]
      expect(lake.seen(tokens).map(grantOf)).toEqual([first, refresh, refresh, refresh, first])
    })
  )

  it.scopedLive.each([401, 419])("a %i renews once and replays once", (status) =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      lake.on(loads, () => failure(status), 3)
      expect((yield* Effect.flip(asAlice(catalog.loadTable("ns.t"))))._tag).toBe("Unauthenticated")
      expect([lake.seen(loads).length, lake.seen(tokens).length]).toEqual([2, 2])
      yield* asAlice(catalog.loadTable("ns.t"))
      expect([lake.seen(loads).length, lake.seen(tokens).length]).toEqual([4, 3])
    })
  )

  it.scopedLive("interrupting the first caller leaves the shared token request to the others", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const [arrived, released] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
      lake.on(tokens, (forward) =>
        Effect.runPromise(Effect.zipRight(arrived.open, released.await)).then(() => forward())
      )
      const first = yield* Effect.fork(asAlice(catalog.loadTable("ns.t")))
      yield* arrived.await
      const second = yield* Effect.fork(asAlice(catalog.loadTable("ns.t")))
      yield* Fiber.interrupt(first)
      yield* released.open
      yield* Fiber.join(second)
      expect(lake.seen(tokens)).toHaveLength(1)
    })
  )

  it.scopedLive("a secret that the endpoint echoes stays out of the error", () =>
    Effect.gen(function* () {
      const { catalog, lake } = yield* startWithTable()
      lake.on(tokens, (_, request) => jsonReply(401, { error: "invalid_client", error_description: request.body }))
      const error = yield* Effect.flip(
        as({ credentials: { credential: "a:s3cret+/ =value" } })(catalog.listNamespaces())
      )
      expect(error.message).toContain("invalid_client")
      expect(error.message + JSON.stringify(error)).not.toContain("s3cret")
    })
  )
})

describe("sessions", () => {
  it.scopedLive("one session id with two tokens sends each its own", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      for (const { credential } of [asAlice, yield* lake.user("bob")]) {
        const token = yield* tokenFor(lake, credential)
        yield* as({ sessionId: "same", credentials: { token, credential: "ignored:ignored" } })(
          catalog.loadTable("ns.t")
        )
      }
      expect(lake.seen(loads).map(subjectOf)).toEqual(["client:alice", "client:bob"])
    })
  )

  it.scopedLive("a thousand contexts of one principal make one token request, and none while idle", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      lake.on(/^HEAD/, () => ({ status: 204, headers: {}, text: "" }))
      const call = () =>
        as({ identity: "alice", credentials: { credential: asAlice.credential } })(catalog.tableExists("ns.t"))
      yield* Effect.all(Array.from({ length: 1000 }, call), { concurrency: 50 })
      lake.advance(7200)
      yield* Effect.sleep("50 millis")
      expect(lake.seen(tokens)).toHaveLength(1)
    })
  )

  it.scopedLive("a table that one user loaded and another reloaded with a 304 commits as the second", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const asBob = yield* lake.user("bob")
      yield* asAlice(catalog.loadTable("ns.t"))
      const table = yield* asBob(Effect.flatMap(catalog.loadTable("ns.t"), Table.refresh))
      yield* asBob(Transaction.apply(table, Action.setProperties({ a: "b" })))
      expect(lake.seen(loads).map((request) => request.status)).toEqual([200, 200, 304, 304])
      expect(lake.seen(/POST .*tables\/t$/).map(subjectOf)).toEqual(["client:bob"])
    })
  )

  it.scopedLive("a session with no credentials for this catalog sends nothing", () =>
    Effect.gen(function* () {
      const { asAlice, catalog, lake } = yield* startWithTable()
      const own = { credential: asAlice.credential }
      for (const context of [{ identity: "alice" }, { catalogCredentials: { other: own } }]) {
        expect((yield* Effect.flip(as(context)(catalog.loadTable("ns.t"))))._tag).toBe("Unauthenticated")
      }
      expect(lake.seen()).toEqual([])
      yield* as({ credentials: { token: "for-others" }, catalogCredentials: { iceberg: own } })(
        catalog.loadTable("ns.t")
      )
      expect(JSON.stringify(lake.seen())).not.toContain("for-others")
    })
  )

  it.scopedLive(
    "a subject token is exchanged with the service as actor, also after the service's token went stale",
    () =>
      Effect.gen(function* () {
        const { catalog, lake } = yield* startWithTable()
        yield* lake.principals.addUser({ issuer: "service", subject: "carol" }, { scopes: ["table:read"] })
        lake.on(tokens, () => jsonReply(401, { error: "invalid_client" }), 1)
        const exchanging = (subject) => as({ credentials: { [Protocol.tokenTypes.jwt]: unsignedJwt(subject) } })
        yield* exchanging("carol")(catalog.loadTable("ns.t"))
        expect(lake.seen(tokens).map(grantOf)).toEqual([
          Protocol.tokenExchange,
          "client_credentials",
          Protocol.tokenExchange
        ])
        expect(lake.seen(loads).map(subjectOf)).toEqual(["user:service#carol"])
        expect((yield* Effect.flip(exchanging("mallory")(catalog.loadTable("ns.t"))))._tag).toBe("Unauthenticated")
      })
  )

  it.scopedLive("what a JWT yielded is not served once it has expired, however long the endpoint made it last", () =>
    Effect.gen(function* () {
      const { catalog, lake } = yield* startWithTable()
      const issued = {
        access_token: yield* tokenFor(lake, lake.options.credential),
        refresh_token: "r",
        token_type: "bearer"
      }
      lake.on(tokens, () => jsonReply(200, issued), 1)
      lake.on(tokens, () => jsonReply(400, { error: "invalid_request" }))
      const jwt = unsignedJwt("carol", Date.now() / 1000 + 100)
      const load = () => as({ credentials: { [Protocol.tokenTypes.jwt]: jwt } })(catalog.loadTable("ns.t"))
      yield* Effect.zip(load(), load())
      lake.advance(101)
      expect((yield* Effect.flip(load()))._tag).toBe("Unauthenticated")
      expect(lake.seen(tokens).map(grantOf).slice(1)).toEqual([Protocol.tokenExchange, Protocol.tokenExchange])
    })
  )

  it.scopedLive("a job acts for a user from a refresh token, across its rotations and a restart", () =>
    Effect.gen(function* () {
      const { lake } = yield* startWithTable(minuteTokens)
      let stored
      const onRefreshToken = (next) => Effect.sync(() => void (stored = next))
      const startProcess = Layer.build(RestCatalog.layer({ ...lake.options, onRefreshToken }))
      const job = (held) =>
        Effect.flatMap(SessionCatalog.SessionCatalog, (catalog) => catalog.loadTable("ns.t")).pipe(
          as({ credentials: { "refresh-token": held } })
        )
      const token = yield* tokenFor(lake, (yield* lake.user("erin")).credential)
      const first = yield* startProcess
      const original = yield* AuthSession.offlineToken("iceberg").pipe(
        as({ credentials: { token } }),
        Effect.provide(first)
      )
      // A session that still holds a replaced token must not spend it again.
      for (const held of [() => original, () => stored, () => original]) {
        lake.advance(120)
        yield* Effect.provide(job(held()), first)
      }
      yield* Effect.provide(job(stored), yield* startProcess)
      expect(lake.seen(loads).map(subjectOf)).toEqual(Array(4).fill("client:erin"))
      expect(lake.seen(tokens).filter((request) => grantOf(request) === "refresh_token")).toHaveLength(4)
    })
  )

  it.scopedLive("the service mode adds the session's headers, and they stay text", () =>
    Effect.gen(function* () {
      const authentication = Authentication.asService(({ identity }) => ({ "x-user": identity }))
      const { catalog, lake } = yield* startWithTable({}, { authentication })
      yield* as({ identity: "dave" })(catalog.loadTable("ns.t"))
      const error = yield* Effect.flip(as({ identity: "dave\r\nx-admin: yes" })(catalog.loadTable("ns.t")))
      expect(error._tag).toBe("Invalid")
      expect(lake.seen(loads).map((request) => [subjectOf(request), request.headers["x-user"]])).toEqual([
        ["client:service", "dave"]
      ])
    })
  )

  it.scopedLive("an application's own authentication gets the very context", () =>
    Effect.gen(function* () {
      const lake = yield* startLake()
      const token = yield* tokenFor(lake, (yield* lake.user("erin")).credential)
      const seen = []
      const catalog = yield* lake.connect({
        authentication: ({ context }) =>
          Effect.sync(() => (seen.push(context), { headers: { Authorization: Redacted.make(`Bearer ${token}`) } }))
      })
      const context = SessionContext.make()
      yield* Session.withSession(catalog.listNamespaces(), context)
      expect(seen[0]).toBe(context)
      expect(subjectOf(lake.seen(/namespaces/)[0])).toBe("client:erin")
    })
  )
})
