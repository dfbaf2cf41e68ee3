import * as Loopback from "@effect-iceberg/interop/Loopback"
import * as Vending from "@effect-iceberg/server/Vending"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/TestClock"
import { createHash } from "node:crypto"

const writer = { principal: "ann", location: "s3://b/ns/t1", access: "read-write" }
const reader = { ...writer, access: "read" }
const keys = { "s3.access-key-id": "OWN", "s3.secret-access-key": "SECRET", "s3.region": "us-east-1" }
const asking = (delegation) => ({ delegation, baseUrl: "http://catalog", tablePath: "v1/c/namespaces/n/tables/t" })

const make = (properties) =>
  Effect.flatMap(Layer.build(Vending.layer({ properties })), (built) => Effect.provide(Vending.Vending, built))

/** Signing for AWS sends no request. */
const endpoint = "https://s3.us-east-1.amazonaws.com"
const withoutSts = make({ ...keys, "s3.path-style-access": "true", "client.sts.enabled": "false" })

/** The nth credential ends n hours after the test clock's start. */
const withSts = Effect.gen(function* () {
  const { url, received } = yield* Loopback.serve((_, response) =>
    response.end(`<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>LENT${received.length}</AccessKeyId>
      <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
      <Expiration>${new Date(received.length * 3600_000).toISOString()}</Expiration>
      </Credentials></AssumeRoleResult></AssumeRoleResponse>`)
  )
  return { url, vending: yield* make({ ...keys, "s3.endpoint": url }) }
})

const request = (line, headers = {}, body?) => {
  const [method, target] = line.split(" ")
  const values = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]]))
  return {
    method,
    uri: target.startsWith("/") ? endpoint + target : target,
    region: "us-east-1",
    headers: values,
    body
  }
}

const deletion = (...objects) =>
  `<Delete>${objects.map((key) => `<Object><Key>${key}</Key></Object>`).join("")}</Delete>`

describe("vending", () => {
  it.scoped("keeps a credential for each principal, table and access, until it nears its end", () =>
    Effect.gen(function* () {
      const { vending } = yield* withSts
      const keyFor = (permit) =>
        Effect.map(vending.credentials(permit), ([{ config }]) => Redacted.value(config)["s3.access-key-id"])
      expect(yield* Effect.all([keyFor(writer), keyFor(writer)], { concurrency: 2 })).toEqual(["LENT1", "LENT1"])
      const others = [reader, { ...writer, principal: "bob" }, { ...writer, location: "s3://b/ns/t10" }]
      expect(yield* Effect.forEach(others, keyFor)).toEqual(["LENT2", "LENT3", "LENT4"])
      yield* TestClock.adjust("49 minutes")
      expect(yield* keyFor(writer)).toBe("LENT1")
      yield* TestClock.adjust("2 minutes")
      expect(yield* keyFor(writer)).toBe("LENT5")
    })
  )

  it.scoped("answers a load in the form that was asked for", () =>
    Effect.gen(function* () {
      const { vending, url } = yield* withSts
      const settings = {
        "s3.endpoint": url,
        "s3.path-style-access": "true",
        "s3.region": "us-east-1",
        "client.region": "us-east-1"
      }
      const [vended, signed, bare] = yield* Effect.forEach(
        ["remote-signing, vended-credentials", "remote-signing", undefined],
        (header) => vending.load(writer, asking(header))
      )
      expect(vended.credentials.map(({ prefix }) => prefix)).toEqual([writer.location])
      expect(Redacted.value(vended.config)).toEqual({
        ...settings,
        ...Redacted.value(vended.credentials[0].config),
        "client.refresh-credentials-endpoint": "v1/c/namespaces/n/tables/t/credentials"
      })
      expect(Redacted.value(signed.config)).toMatchObject({
        ...settings,
        "s3.remote-signing-enabled": "true",
        "signer.endpoint": "v1/c/namespaces/n/tables/t/sign"
      })
      expect([signed.credentials, bare.credentials, Redacted.value(bare.config)]).toEqual([[], [], settings])
      expect(JSON.stringify([vended, signed].map(({ config }) => Redacted.value(config)))).not.toMatch(/OWN|SECRET/)
    })
  )

  it.scoped("offers signing where there is no STS, and grants a local folder", () =>
    Effect.gen(function* () {
      const vending = yield* withoutSts
      const { config } = yield* vending.load(writer, asking("vended-credentials"))
      expect(Redacted.value(config)["s3.remote-signing-enabled"]).toBe("true")
      const [grant] = yield* vending.credentials({ ...reader, location: "file:///w/t" })
      expect([grant.prefix, Redacted.value(grant.config)]).toEqual(["file:///w/t", { "file.access": "read" }])
    })
  )
})

describe("signing", () => {
  it.scoped("uses the table's own credential where there is one", () =>
    Effect.gen(function* () {
      const { vending, url } = yield* withSts
      const { headers } = yield* vending.sign(reader, request(`GET ${url}/b/ns/t1/f`))
      expect(headers.authorization[0]).toContain("Credential=LENT1/")
    })
  )

  it.scoped.each([
    [reader, "GET /b/ns/t1/f", { Range: "bytes=0-9", "User-Agent": "any" }],
    [reader, "HEAD https://b.s3.us-east-1.amazonaws.com/ns/t1/f"],
    [reader, "GET /b?list-type=2&prefix=ns%2Ft1%2F&delimiter=%2F&encoding-type=url"],
    [writer, "PUT /b/ns/t1/f?x-id=PutObject", { "x-amz-checksum-crc32": "AAAAAA==" }],
    [writer, "PUT /b/ns/t1/f", { "x-amz-copy-source": "/b/ns/t1/a%20b" }],
    [writer, "POST /b/ns/t1/f?uploads"],
    [writer, "DELETE /b/ns/t1/f?uploadId=u"]
  ])("signs what stays inside the table (%#)", ([permit, ...parts]) =>
    Effect.gen(function* () {
      const { headers } = yield* (yield* withoutSts).sign(permit, request(...parts))
      expect(headers.authorization[0]).toMatch(/^AWS4-HMAC-SHA256 Credential=OWN\/.*Signature=\w{64}$/)
    })
  )

  it.scoped("gives back a URI that has one reading, and binds a bulk delete to its body", () =>
    Effect.gen(function* () {
      const vending = yield* withoutSts
      expect((yield* vending.sign(reader, request("GET /b/ns/t1/a+b=(c)"))).uri).toBe(
        `${endpoint}/b/ns/t1/a%2Bb%3D%28c%29`
      )
      const body = `<?xml version="1.0" encoding="UTF-8"?>\n<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
        <Object><Key>ns/t1/a&amp;b</Key></Object>
        <Quiet>true</Quiet></Delete>`
      const { headers } = yield* vending.sign(
        writer,
        request("POST /b?delete", { "x-amz-content-sha256": "UNSIGNED-PAYLOAD" }, body)
      )
      expect(headers["x-amz-content-sha256"]).toEqual([createHash("sha256").update(body).digest("hex")])
    })
  )

  const outside = "outside the table's location"
  const plainList = "a plain list"
  it.scoped.each([
    [outside, "GET /b/ns/t10/f"],
    [outside, "PUT /b/ns/t1"],
    [outside, "GET /b/ns/t1/../t2/f"],
    [outside, "GET /b/ns/t1/%2E%2E%2Ft2/f"],
    [outside, "GET /b/ns/t1/..%5Ct2/f"],
    [outside, "GET /b?list-type=2"],
    [outside, "GET /b?list-type=2&prefix=ns/t1"],
    [outside, "PUT /b/ns/t1/f", { "X-Amz-Copy-Source": "b/ns/t2/f" }],
    [outside, "PUT /b/ns/t1/f", { "x-amz-copy-source": "other/ns/t1/f" }],
    [outside, "POST /b?delete", {}, deletion("ns/t1/f", "ns/t2/f")],
    ["bucket", "GET /b2/ns/t1/f"],
    ["bucket", "GET http://other.invalid:9000/b/ns/t1/f"],
    ["bucket", "DELETE /b"],
    ["bucket", "POST /b"],
    ["UTF-8", "GET /b/ns/t1/%FF"],
    ["repeats", "GET /b?prefix=ns/t1/&prefix=ns/"],
    ['"acl"', "PUT /b/ns/t1/f?acl"],
    ['"policy"', "GET /b?policy&prefix=ns/t1/"],
    ['"versionId"', "DELETE /b/ns/t1/f?versionId=1"],
    ["x-amz-acl", "PUT /b/ns/t1/f", { "x-amz-acl": "public-read" }],
    ["x-amz-grant-read", "PUT /b/ns/t1/f", { "x-amz-grant-read": "id=1" }],
    ["snowball", "PUT /b/ns/t1/f", { "x-amz-meta-snowball-auto-extract": "true" }],
    ["x-amz-copy-source", "PUT /b/ns/t1/f", { "X-Amz-Copy-Source": "b/ns/t2/f", "x-amz-copy-source": "b/ns/t1/g" }],
    ["range", "GET /b/ns/t1/f", { range: "bytes=0-1\nhost:other" }],
    ["only with its body", "POST /b?delete"],
    [plainList, "POST /b?delete", {}, deletion("ns/t1/f</Key><Key>ns/t2/f")],
    [plainList, "POST /b?delete", {}, deletion("ns/t1<!-- -->/f")],
    [plainList, "POST /b?delete", {}, deletion("ns/t1/&#46;&#46;/t2/f")],
    [plainList, "POST /b?delete", {}, deletion("ns/t1/f") + deletion("ns/t2/f")],
    [
      plainList,
      "POST /b?delete",
      {},
      deletion("ns/t1/f").replace("</Delete>", "<x:Object><x:Key>k</x:Key></x:Object></Delete>")
    ]
  ])("refuses, saying %s: %s", ([reason, ...parts]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip((yield* withoutSts).sign(writer, request(...parts)))
      expect([error._tag, error.message]).toEqual(["Forbidden", expect.stringContaining(reason)])
    })
  )

  it.scoped("signs no write for a reader, and presigns only objects of the table", () =>
    Effect.gen(function* () {
      const vending = yield* withoutSts
      const presign = (permit, method, location) =>
        vending.presign(permit, [
          { method: "GET", location: "s3://b/ns/t1/f" },
          { method, location }
        ])
      const refused = [
        ...["PUT /b/ns/t1/f", "DELETE /b/ns/t1/f", "POST /b/ns/t1/f?uploads"].map((line) =>
          vending.sign(reader, request(line))
        ),
        presign(reader, "PUT", "s3://b/ns/t1/f"),
        presign(writer, "POST", "s3://b/ns/t1/f"),
        presign(writer, "GET", "s3://b/ns/t10/f"),
        presign(writer, "GET", "s3://b/ns/t1/../t2/f")
      ]
      for (const attempt of refused) expect((yield* Effect.flip(attempt))._tag).toBe("Forbidden")
      const [, { url }] = yield* presign(writer, "PUT", "s3a://b/ns/t1/a?b")
      expect(Redacted.value(url)).toContain(`${endpoint}/b/ns/t1/a%3Fb?X-Amz-Algorithm=`)
    })
  )
})
