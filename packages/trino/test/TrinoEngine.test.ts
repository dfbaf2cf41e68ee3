// The coordinator here is a fake, for what is sent and for faults. The interop suite `trino` runs a real one.
import { Policy, Query, QueryEngine, Session, SessionContext, sql } from "@effect-iceberg/core"
import { describe, expect, it } from "@effect/vitest"
import { BigDecimal, ConfigProvider, Deferred, Effect, Either, Fiber, Layer, Redacted, Stream, TestClock } from "effect"
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { inspect } from "node:util"
import { prepare } from "../src/internal/script.js"
import { TrinoEngine } from "../src/index.js"

const secret = "marker secret,=é"
const alice = { identity: "alice", credentials: { credential: `alice:${secret}` } }

const queued = { id: "q", nextUri: "http://127.0.0.1:1/v1/statement/q/1" }
const column = (rawType) => ({ name: "n", type: rawType, typeSignature: { rawType, arguments: [] } })
const page = (more) => ({ id: "q", columns: [column("bigint")], data: [[1]], ...more })

/** Answers in turn with a page, a status or a function of the response. */
const coordinator = (...answers) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const requests = []
      const server = createServer(async (request, response) => {
        requests.push({ line: `${request.method} ${request.url}`, headers: request.headers, body: await text(request) })
        const answer = request.method === "DELETE" ? 204 : answers.shift()
        if (typeof answer === "function") answer(response)
        else if (typeof answer === "number") response.writeHead(answer).end(secret)
        else if (answer === undefined) response.destroy()
        else response.end(typeof answer === "string" ? answer : JSON.stringify(answer))
      }).listen(0, "127.0.0.1")
      await once(server, "listening")
      return { server, requests, url: `http://127.0.0.1:${server.address().port}` }
    }),
    ({ server }) => Effect.sync(() => server.close().closeAllConnections())
  )

const on =
  ({ url }, session = alice, options = {}) =>
  (program) =>
    program.pipe(
      Session.withSession(SessionContext.make(session)),
      Effect.provide(TrinoEngine.layer({ url, ...options }))
    )

const select = Query.rows((row) => row, sql`SELECT 1`)

describe("statements", () => {
  const texts = (statement) => Either.getOrThrow(prepare(statement, false)).map((command) => command.text.trim())
  const refusal = (statement, readOnly = false) => Either.getOrThrow(Either.flip(prepare(statement, readOnly))).message

  it("splits only at semicolons that end a statement, and gives each its own parameters", () => {
    expect(texts(sql`SELECT ';''', ";" /* ; */ -- ;\n, ${"a'b"};; SELECT ${null} IN ${[1, 2.5]}; -- end`)).toEqual([
      `EXECUTE IMMEDIATE 'SELECT '';'''''', ";" /* ; */ -- ;\n, ?' USING 'a''b'`,
      "EXECUTE IMMEDIATE ' SELECT ? IN (?, ?)' USING NULL, 1, DOUBLE '2.5'"
    ])
    const routine = "WITH FUNCTION f() RETURNS int BEGIN RETURN 1; END SELECT f()"
    expect(texts(sql.unsafe(`USE a; ${routine};`))).toEqual(["USE a", routine])
  })

  it("writes decimals in full", () => {
    const decimals = [BigDecimal.make(-5n, 20), BigDecimal.make(12n, -3), BigDecimal.make(990n, 2)]
    expect(texts(sql`SELECT ${decimals}`)[0]).toContain(
      "ARRAY[DECIMAL '-0.00000000000000000005', DECIMAL '12000', DECIMAL '9.90']"
    )
  })

  it("refuses what it could only misread", () => {
    expect(refusal(sql`SELECT '${1}'`)).toMatch(/inside quotes/)
    expect(refusal(sql`SELECT ?1?, ${1}`)).toMatch(/out of place/)
    expect(refusal(sql`SELECT 'a`)).toMatch(/never closed/)
    expect(refusal(sql`; -- nothing`)).toMatch(/no statement/)
    expect(refusal(sql`SET ROLE admin`)).toMatch(/SET ROLE/)
    expect(refusal(sql`SELECT ${10n ** 38n}`)).toMatch(/38 digits/)
    expect(refusal(sql`SELECT ${"\ud800"}`)).toMatch(/surrogate/)
    expect(refusal(sql`SELECT ${new Date(NaN)}`)).toMatch(/invalid Date/)
    for (const statement of ["SELECT 1; SELECT 2", "-- SELECT\rDROP TABLE t", "CALL p()", "EXECUTE IMMEDIATE 'x'"]) {
      expect(refusal(sql.unsafe(statement), true)).toMatch(/single query/)
    }
  })
})

describe("requests", () => {
  it.scopedLive("carry the caller on every page, to the configured host, and keep 64 bits", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator(queued, JSON.stringify(page()).replace("[[1]]", "[[9007199254740993]]"))
      const authentication = { kind: "password", username: "service", password: Redacted.make("pw") }
      expect(yield* on(fake, alice, { authentication })(select)).toEqual([{ n: 9007199254740993n }])

      expect(fake.requests.map(({ line }) => line)).toEqual(["POST /v1/statement", "GET /v1/statement/q/1"])
      for (const { headers } of fake.requests) {
        expect(headers).toMatchObject({
          authorization: `Basic ${btoa("service:pw")}`,
          "x-trino-user": "alice",
          "x-trino-extra-credential": "credential=alice%3Amarker+secret%2C%3D%C3%A9"
        })
      }
    })
  )

  it.scopedLive("stay on the configured host when the next page's path could be read as another", () =>
    Effect.gen(function* () {
      const other = yield* coordinator(page())
      const fake = yield* coordinator({ id: "q", nextUri: `page:@${new URL(other.url).host}/1` }, page())
      yield* on(fake)(select)
      expect(other.requests).toEqual([])
      expect(fake.requests).toHaveLength(2)
    })
  )

  it.scopedLive("take their settings from the environment", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator(page())
      const environment = { TRINO_URL: fake.url, TRINO_CATALOG: "lake", TRINO_AUTHENTICATION: "session" }
      yield* select.pipe(
        Session.withSession(SessionContext.make({ identity: "bob", credentials: { token: "t" } })),
        Effect.provide(TrinoEngine.layerConfig),
        Effect.withConfigProvider(ConfigProvider.fromJson(environment))
      )
      expect(fake.requests[0].headers).toMatchObject({ authorization: "Bearer t", "x-trino-catalog": "lake" })

      const error = yield* Effect.flip(Layer.build(TrinoEngine.layer({ url: "http://me:marker@127.0.0.1" })))
      expect([error._tag, error.message.includes("marker")]).toEqual(["Invalid", false])
    })
  )

  it.scopedLive("are not sent for what Trino cannot honour", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator()
      const tagOf = (session, program = select) => Effect.map(Effect.flip(on(fake, session)(program)), (e) => e._tag)
      expect(yield* tagOf({})).toBe("Unauthenticated")
      for (const identity of ["alice ", "a\r\nb", "älice"]) expect(yield* tagOf({ identity })).toBe("Invalid")
      expect(yield* tagOf({ ...alice, catalogCredentials: { hr: { token: "t" } } })).toBe("Unsupported")
      expect(yield* tagOf({ ...alice, credentials: { "a=b,token": "t" } })).toBe("Unsupported")
      expect(yield* tagOf(alice, Query.execute(sql`DELETE FROM t`, { summary: { id: "1" } }))).toBe("Unsupported")
      expect(fake.requests).toEqual([])
    })
  )

  it.scopedLive("are not sent beside a Policy, wherever it is provided", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator()
      const [engine, policy] = [TrinoEngine.layer({ url: fake.url }), Policy.layer(() => undefined)]
      for (const layer of [Layer.merge(engine, policy), Layer.provide(engine, policy)]) {
        const error = yield* Effect.flip(
          select.pipe(Session.withSession(SessionContext.make(alice)), Effect.provide(layer))
        )
        expect(error.message).toContain("beside a Policy")
      }
      expect(fake.requests).toEqual([])
    })
  )

  it.scopedLive("carry what earlier statements of their script changed, and no other script's", () =>
    Effect.gen(function* () {
      const changing = (headers) => (response) => response.writeHead(200, headers).end(JSON.stringify(page()))
      const fake = yield* coordinator(
        changing({
          "x-trino-set-schema": "s",
          "x-trino-set-session": ["a=1", "b=2"],
          "x-trino-added-prepare": "p=SELECT+1"
        }),
        changing({ "x-trino-clear-session": "a", "x-trino-deallocated-prepare": "p" }),
        page(),
        page()
      )
      yield* on(fake)(Effect.zip(Query.execute(sql`SELECT 1; SELECT 2; SELECT 3`), select))
      const sent = fake.requests.map(({ headers }) =>
        ["schema", "session", "prepared-statement"].map((name) => headers[`x-trino-${name}`] ?? "").join("|")
      )
      expect(sent).toEqual(["||", "s|a=1,b=2|p=SELECT+1", "s|b=2|", "||"])
    })
  )

  it.scopedLive("give their result to no other session", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator(page())
      const stolen = QueryEngine.QueryEngine.pipe(
        Effect.flatMap((engine) => engine.execute(sql`SELECT 1`)),
        Effect.flatMap(({ batches }) => Session.withSession(Stream.runDrain(batches), SessionContext.make(alice)))
      )
      expect((yield* Effect.flip(on(fake)(stolen)))._tag).toBe("SessionMismatch")
    })
  )
})

describe("faults", () => {
  /** Runs the test clock until the effect is done, so that retries take no time. */
  const hurried = (effect) =>
    Effect.raceFirst(
      effect,
      Effect.forever(
        Effect.zipRight(
          TestClock.adjust(200),
          Effect.promise(() => new Promise(setImmediate))
        )
      )
    )
  const patient = { requestTimeout: "1000 days" }

  it.scoped("asks again for a page that was refused or lost, and gives its rows once", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator(503, queued, page(queued), undefined, 429, page({ data: [[2]] }))
      expect(yield* hurried(on(fake, alice, patient)(select))).toEqual([{ n: 1n }, { n: 2n }])
    })
  )

  it.scoped("waits as long as Retry-After says", () =>
    Effect.gen(function* () {
      const fake = yield* coordinator((response) => response.writeHead(429, { "retry-after": "20" }).end(), page())
      yield* hurried(on(fake, alice, patient)(select))
      expect(yield* TestClock.currentTimeMillis).toBeGreaterThanOrEqual(20_000)
    })
  )

  it.scoped("does not claim that a write failed when the cluster went away during it", () =>
    Effect.gen(function* () {
      const outcome = (...answers) =>
        Effect.flatMap(coordinator(...answers), (fake) =>
          Effect.flip(hurried(on(fake, alice, patient)(Query.execute(sql`DELETE FROM t`))))
        )
      const [unsent, lost] = [yield* outcome(), yield* outcome(queued)]
      expect([unsent._tag, lost._tag]).toEqual(["ExecutionFailure", "CommitStateUnknown"])
      expect(inspect([unsent, lost], { depth: null })).not.toContain("marker")
    })
  )

  const failed = (errorName, type) => ({
    id: "q",
    error: { errorName, errorType: "EXTERNAL", message: secret, failureInfo: { type, message: secret } }
  })

  it.scopedLive.each([
    ["Unauthenticated", 401],
    ["Forbidden", 403],
    ["ExecutionFailure", 500],
    ["ExecutionFailure", 307],
    ["Malformed", `<html>${secret}`],
    ["Malformed", page({ data: [[secret]] })],
    ["LimitExceeded", failed("EXCEEDED_LOCAL_MEMORY_LIMIT", "io.trino.ExceededMemoryLimitException")],
    ["CommitConflict", failed("ICEBERG_COMMIT_ERROR", "org.apache.iceberg.exceptions.CommitFailedException")],
    ["CommitStateUnknown", failed("ICEBERG_COMMIT_ERROR", "org.apache.iceberg.exceptions.CommitStateUnknownException")],
    ["ExecutionFailure", failed("GENERIC_INTERNAL_ERROR", "java.lang.IllegalStateException")]
  ])("gives a typed error with no secret in it (%#)", ([tag, answer]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(on(yield* coordinator(queued, answer))(Query.execute(sql`SELECT 1`)))
      expect(error._tag).toBe(tag)
      expect(inspect(error, { depth: null })).not.toContain("marker")
    })
  )

  it.scopedLive("cancels a query that is interrupted while it waits for a page", () =>
    Effect.gen(function* () {
      const asked = yield* Deferred.make()
      const fake = yield* coordinator(queued, () => Deferred.unsafeDone(asked, Effect.void))
      const fiber = yield* Effect.fork(on(fake)(select))
      yield* asked
      yield* Fiber.interrupt(fiber)
      expect(fake.requests.at(-1).line).toBe("DELETE /v1/statement/q/1")
    })
  )
})
