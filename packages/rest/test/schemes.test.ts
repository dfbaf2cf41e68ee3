import * as Loopback from "@effect-iceberg/interop/Loopback"
import { describe, expect, it } from "@effect/vitest"
import { SignatureV4 } from "@smithy/signature-v4"
import { Effect, Tracer } from "effect"
import { createHash, createHmac } from "node:crypto"
import { inspect } from "node:util"
import { Authentication } from "../src/index.js"
import { as, asAlice, failureOf, keyOf, keys, schema, startPeer } from "./mock.js"

const table = (_, loaded) => loaded()

class Sha256 {
  constructor(secret) {
    this.hash = secret === undefined ? createHash("sha256") : createHmac("sha256", secret)
  }
  update(bytes) {
    this.hash.update(bytes)
  }
  async digest() {
    return this.hash.digest()
  }
}

/** The header that AWS's own signer makes for a request that was received. */
const signedByAws = async ({ body, headers, method, query, target }) => {
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(";")
  const credentials = { accessKeyId: keyOf({ headers }), secretAccessKey: "secret" }
  const signer = new SignatureV4({ credentials, region: "eu-west-1", service: "s3tables", sha256: Sha256 })
  const signingDate = new Date(headers["x-amz-date"].replace(/(....)(..)(..T..)(..)(..)/, "$1-$2-$3:$4:$5"))
  const covered = names.filter((name) => name !== "x-amz-content-sha256").map((name) => [name, headers[name]])
  const request = {
    method,
    body,
    path: target.split("?")[0],
    query: Object.fromEntries(query),
    headers: Object.fromEntries(covered)
  }
  return (await signer.sign(request, { signingDate })).headers.authorization
}

const arn = "arn:aws:s3tables:eu-west-1:1:bucket/b"
const awsKeys = (id) => ({ "rest.access-key-id": id, "rest.secret-access-key": "secret" })
const signing = { "rest.signing-name": "s3tables", "rest.signing-region": "eu-west-1", ...awsKeys("service") }
const startSigned = (options = {}, properties = { "rest.auth.type": "sigv4" }, answer = table) =>
  startPeer(answer, {
    config: { overrides: { prefix: encodeURIComponent(arn) } },
    options: { warehouse: arn, ...options, properties: { ...signing, ...properties } }
  })

describe("SigV4", () => {
  it.scopedLive.each([{ "rest.auth.type": "sigv4" }, { "rest.sigv4-enabled": "true" }])(
    "signs as AWS does under %j: the configuration as the service, the rest and the files as the session",
    (properties) =>
      Effect.gen(function* () {
        const { catalog, read, server, store } = yield* startSigned({}, properties)
        yield* Effect.all([
          catalog.createTable({ namespace: ["a b", "é"], name: "t" }, { schema }),
          catalog.listNamespaces(["it's (a)*", "b+c"]),
          read()
        ]).pipe(as(awsKeys("alice")))
        expect(yield* failureOf(asAlice(read()))).toContain("a session needs rest.access-key-id")
        expect([...server.received, ...store.received].map(keyOf)).toEqual([
          "service",
          "alice",
          "alice",
          "alice",
          "alice"
        ])
        for (const one of server.received)
          expect(one.headers.authorization).toBe(yield* Effect.promise(() => signedByAws(one)))
      })
  )

  it.scopedLive("assumes a role once for each session that the application vouches for", () =>
    Effect.gen(function* () {
      const sts = yield* Loopback.serve(({ body }, response) =>
        response.end(`<AssumeRoleResponse><AssumeRoleResult><Credentials>
          <AccessKeyId>${new URLSearchParams(body.toString()).get("Tags.member.1.Value")}</AccessKeyId>
          <SecretAccessKey>secret</SecretAccessKey><SessionToken>session-token</SessionToken>
          <Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
      )
      const assumeRole = ({ identity }) => ({ arn: "arn:aws:iam::1:role/r", tags: { user: identity } })
      const { drain, read, store } = yield* startSigned(
        { assumeRole },
        { "rest.auth.type": "sigv4", "client.sts.endpoint": sts.url }
      )
      for (const identity of ["ann", "bob", "ann"]) yield* as({}, { identity })(read())
      expect(yield* failureOf(as({ token: "unchecked" })(read()))).toContain("Unauthenticated")
      expect(sts.received.map(keyOf)).toEqual(["service", "service"])
      for (const requests of [drain(), store.received]) expect(requests.map(keyOf)).toEqual(["ann", "bob", "ann"])
    })
  )

  it.scopedLive("uses the service's keys for a session only under asService", () =>
    Effect.gen(function* () {
      const authentication = Authentication.asService(({ identity }) => ({ "X-User": identity }))
      const { catalog, drain } = yield* startSigned({ authentication })
      yield* as({}, { identity: "dave" })(catalog.tableExists("ns.t"))
      const [request] = drain()
      expect([keyOf(request), request.headers["x-user"]]).toEqual(["service", "dave"])
      expect(request.headers.authorization).toContain("x-user")
    })
  )

  it.scopedLive("moves a bearer aside, and keeps a session token that AWS echoes out of the error", () =>
    Effect.gen(function* () {
      const echo = ({ headers }) => [403, { message: `The canonical string has ${headers["x-amz-security-token"]}` }]
      const { drain, read } = yield* startSigned({ token: "service" }, { "rest.auth.type": "sigv4" }, echo)
      const error = yield* failureOf(
        as({ ...awsKeys("alice"), "rest.session-token": "marker-token", token: "alice" })(read())
      )
      expect(error).toContain("has <redacted>")
      expect(drain()[0].headers["original-authorization"]).toBe("Bearer alice")
    })
  )
})

describe("other schemes", () => {
  it.scopedLive("basic authentication covers the configuration, and each session brings its own", () =>
    Effect.gen(function* () {
      const user = (name) => ({ "rest.auth.basic.username": name, "rest.auth.basic.password": "pw" })
      const { catalog, server } = yield* startPeer(table, {
        options: { properties: { "rest.auth.type": "basic", ...user("service") } }
      })
      yield* as(user("alice"))(catalog.tableExists("ns.t"))
      expect(yield* failureOf(asAlice(catalog.tableExists("ns.t")))).toContain("Unauthenticated")
      expect(server.received.map(keyOf)).toEqual([`Basic ${btoa("service:pw")}`, `Basic ${btoa("alice:pw")}`])
    })
  )

  it.scopedLive("an application's own functions see each request", () =>
    Effect.gen(function* () {
      const stamp = (who, { body, method, url }) =>
        Effect.succeed({
          headers: { authorization: `${who} ${method} ${new URL(url).pathname} ${body?.includes("ns")}` }
        })
      const options = {
        serviceAuthentication: (request) => stamp("service", request),
        authentication: ({ request }) => stamp("caller", request)
      }
      const { catalog, server } = yield* startPeer(table, { options })
      yield* asAlice(catalog.createNamespace(["ns"]))
      expect(server.received.map(keyOf)).toEqual([
        "service GET /v1/config undefined",
        "caller POST /v1/namespaces true"
      ])
    })
  )

  it.scopedLive("a token that nobody checked does not act as the service", () =>
    Effect.gen(function* () {
      const options = { token: "service", authentication: Authentication.asService(() => ({})) }
      const { drain, read } = yield* startPeer(table, { options })
      expect(yield* failureOf(as({ token: "x" })(read()))).toContain("Unauthenticated")
      expect(drain()).toEqual([])
    })
  )
})

it.scopedLive("no span ends with a secret", () =>
  Effect.gen(function* () {
    const spans = []
    const standard = yield* Effect.tracer
    const tracer = Tracer.make({
      ...standard,
      context: (run) => run(),
      span: (...parts) => spans[spans.push(standard.span(...parts)) - 1]
    })
    const answer = ({ json, line }, loaded) => {
      if (line.endsWith("/tokens")) return { access_token: "marker", refresh_token: "marker", token_type: "bearer" }
      if (line.endsWith("/sign")) return { uri: json.uri, headers: { authorization: ["marker"] } }
      return loaded({
        config: { token: "marker" },
        "remote-signing-config": {},
        "storage-credentials": [{ prefix: "s3://x", config: keys("marker") }]
      })
    }
    yield* Effect.flatMap(startPeer(answer, { options: { credential: "service:marker" } }), ({ read }) =>
      as({ credential: "alice:marker" })(read())
    ).pipe(Effect.withTracer(tracer))
    expect(spans.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["iceberg.catalog.config", "iceberg.token", "iceberg.load", "iceberg.sign"])
    )
    expect(
      inspect(
        spans.map(({ attributes, status }) => [attributes, status.exit?.value]),
        { depth: null }
      )
    ).not.toContain("marker")
  })
)
