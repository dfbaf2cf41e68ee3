import {
  DataLakeSASPermissions,
  DirectorySASPermissions,
  generateDataLakeSASQueryParameters,
  StorageSharedKeyCredential
} from "@azure/storage-file-datalake"
import * as GcsEmulator from "@effect-iceberg/interop/GcsEmulator"
import * as Loopback from "@effect-iceberg/interop/Loopback"
import * as Delegation from "@effect-iceberg/storage/Delegation"
import { afterEach, beforeEach, describe, expect, it, vi } from "@effect/vitest"
import { Storage as GoogleStorage } from "@google-cloud/storage"
import { SignatureV4 } from "@smithy/signature-v4"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { createHash, createHmac } from "node:crypto"

const now = new Date("2026-03-01T12:00:00Z")
const oddKey = "t/day=1 2/a+b%20(é)*'.parquet"
const loan = (folder, access = "read") => ({ folder, access, borrower: "user:https://idp#ann" })
const queryOf = (url) => Object.fromEntries(new URLSearchParams(url.replace(/.*\?/, "")))
const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body.toString()))

beforeEach(() => void vi.useFakeTimers({ now, toFake: ["Date"] }))
afterEach(() => void vi.useRealTimers())

describe("S3", () => {
  const own = {
    "s3.access-key-id": "ID",
    "s3.secret-access-key": "SECRET",
    "s3.session-token": "a/b+c=",
    "s3.region": "eu-west-1"
  }
  const host = "b.s3.eu-west-1.amazonaws.com"
  const path = "/t/day%3D1%202/a%2Bb%2520%28%C3%A9%29%2A%27.parquet"

  function Sha256(secret) {
    const hash = secret === undefined ? createHash("sha256") : createHmac("sha256", secret)
    return { update: (data) => hash.update(data), digest: async () => hash.digest() }
  }
  const reference = (service) =>
    new SignatureV4({
      credentials: { accessKeyId: "ID", secretAccessKey: "SECRET", sessionToken: "a/b+c=" },
      region: "eu-west-1",
      service,
      sha256: Sha256,
      uriEscapePath: false
    })

  const sts = Loopback.serve((_, response) =>
    response.end(`<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials>
      <AccessKeyId>LENT</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>
        token
      </SessionToken><Expiration>2026-03-01T13:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
  )

  it.scoped("signs as AWS's signer does", () =>
    Effect.gen(function* () {
      const delegation = yield* Delegation.make(own)
      const query = { uploadId: "a b/c", partNumber: "2", "part-number": "" }
      const headers = { "x-amz-meta-a": " x  y ", "x-amz-content-sha256": "UNSIGNED-PAYLOAD" }
      const maps = { query: new Map(Object.entries(query)), headers: new Map(Object.entries(headers)) }
      const signed = yield* delegation.signS3({ method: "PUT", bucketUrl: `https://${host}`, key: oddKey, ...maps })
      const expected = yield* Effect.promise(() =>
        reference("s3").sign({ method: "PUT", path, query, headers: { ...headers, host } })
      )
      expect(signed.headers).toEqual(expected.headers)
    })
  )

  it.scoped("presigns as AWS's signer does", () =>
    Effect.gen(function* () {
      const { url } = yield* (yield* Delegation.make(own)).presign({ method: "GET", location: `s3://b/${oddKey}` })
      const unsigned = new Set(["x-amz-content-sha256"])
      const expected = yield* Effect.promise(() =>
        reference("s3").presign(
          { method: "GET", path, headers: { host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD" } },
          { expiresIn: 900, unhoistableHeaders: unsigned, unsignableHeaders: unsigned }
        )
      )
      expect(Redacted.value(url).split("?")[0]).toBe(`https://${host}${path}`)
      expect(queryOf(Redacted.value(url))).toEqual(expected.query)
    })
  )

  it.scoped("assumes the role under a policy that no name can widen", () =>
    Effect.gen(function* () {
      const { url, received } = yield* sts
      const role = { "client.sts.endpoint": url, "client.assume-role.arn": "arn:aws:iam::1:role/r" }
      const delegation = yield* Delegation.make({ ...own, ...role })
      const vended = yield* delegation.vend(loan('s3://b/*?${x}"東/'))

      const { Policy, ...form } = formOf(received[0])
      const keys = '${*}${?}${$}{x}"東/*'
      expect(form).toEqual({
        Action: "AssumeRole",
        Version: "2011-06-15",
        RoleArn: "arn:aws:iam::1:role/r",
        RoleSessionName: "iceberg-user-https-idp-ann",
        DurationSeconds: "3600"
      })
      expect(Policy).toMatch(/^[ -~]+$/)
      expect(JSON.parse(Policy).Statement).toEqual([
        { Effect: "Allow", Action: ["s3:GetObject"], Resource: `arn:aws:s3:::b/${keys}` },
        {
          Effect: "Allow",
          Action: ["s3:ListBucket"],
          Resource: "arn:aws:s3:::b",
          Condition: { StringLike: { "s3:prefix": keys } }
        },
        { Effect: "Allow", Action: ["s3:GetBucketLocation"], Resource: "arn:aws:s3:::b" }
      ])
      expect(Redacted.value(vended.config)).toMatchObject({
        "s3.access-key-id": "LENT",
        "s3.session-token": "token",
        "s3.session-token-expires-at-ms": String(now.getTime() + 3600_000),
        "client.region": "eu-west-1"
      })

      const { host, "content-type": type, authorization } = received[0].headers
      const request = { method: "POST", path: "/", headers: { host, "content-type": type }, body: received[0].body }
      expect(authorization).toBe((yield* Effect.promise(() => reference("sts").sign(request))).headers.authorization)
    })
  )

  it.scoped.each(["t*", "t?", "t$", "a//t", "a/../t", "t\n", "x".repeat(1000)])(
    "lends nothing for %j on another store",
    (key) =>
      Effect.gen(function* () {
        const { url, received } = yield* sts
        const delegation = yield* Delegation.make({ ...own, "s3.endpoint": url })
        expect(["Forbidden", "Invalid"]).toContain((yield* Effect.flip(delegation.vend(loan(`s3://b/${key}`))))._tag)
        expect(received).toEqual([])
      })
  )

  it.scoped("reports a refusal by STS as its own fault, and quotes nothing of it", () =>
    Effect.gen(function* () {
      const { url } = yield* Loopback.serve((_, response) =>
        response.writeHead(403).end("<Code>AccessDenied</Code>SECRET")
      )
      const error = yield* Effect.flip((yield* Delegation.make({ ...own, "s3.endpoint": url })).vend(loan("s3://b/t")))
      expect(error.message).toBe("The catalog is unavailable: STS AssumeRole: the store answered 403 AccessDenied")
    })
  )
})

describe("GCS", () => {
  it.scoped("downscopes its token to the folder", () =>
    Effect.gen(function* () {
      const { url, received } = yield* GcsEmulator.tokenExchange
      const delegation = yield* Delegation.make({
        "gcs.sts.endpoint": url,
        "gcs.oauth2.token": GcsEmulator.sourceToken
      })
      const config = Redacted.value((yield* delegation.vend(loan('gs://b/t1") || ("\\'))).config)
      yield* delegation.vend(loan("gs://b/t1", "read-write"))

      const [reading, writing] = received.map(
        (one) => JSON.parse(formOf(one).options).accessBoundary.accessBoundaryRules
      )
      const literal = String.raw`t1\") || (\"\\/`
      expect(reading).toEqual([
        {
          availableResource: "//storage.googleapis.com/projects/_/buckets/b",
          availablePermissions: ["inRole:roles/storage.objectViewer"],
          availabilityCondition: {
            expression:
              `resource.name.startsWith("projects/_/buckets/b/objects/${literal}") || ` +
              `api.getAttribute("storage.googleapis.com/objectListPrefix", "").startsWith("${literal}")`
          }
        }
      ])
      expect(writing[0].availablePermissions).toEqual(["inRole:roles/storage.objectUser"])
      expect(writing[0].availabilityCondition.expression).toContain('startsWith("projects/_/buckets/b/folders/t1/")')
      const expiry = String(now.getTime() + 3600_000)
      expect(config).toMatchObject({ "gcs.oauth2.token-expires-at": expiry, "gcs.oauth2.token-expires-at-ms": expiry })
      expect(JSON.stringify(config)).not.toContain(GcsEmulator.sourceToken)
    })
  )

  it.scoped("asks for no token where the store needs none", () =>
    Effect.gen(function* () {
      const { url, received } = yield* GcsEmulator.tokenExchange
      const delegation = yield* Delegation.make({ "gcs.sts.endpoint": url, "gcs.no-auth": "true" })
      const { config } = yield* delegation.vend(loan("gs://b/t"))
      expect([Redacted.value(config), received]).toEqual([{ "gcs.no-auth": "true" }, []])
    })
  )

  it.scoped("presigns as Google's SDK does", () =>
    Effect.gen(function* () {
      const credentials = GcsEmulator.serviceAccount()
      const delegation = yield* Delegation.make({
        "gcs.credentials-json": JSON.stringify(credentials),
        "gcs.project-id": "p"
      })
      const file = new GoogleStorage({ credentials, projectId: "p" }).bucket("b").file(oddKey)
      for (const [method, action] of Object.entries({ GET: "read", PUT: "write", DELETE: "delete" })) {
        const { url } = yield* delegation.presign({ method, location: `gs://b/${oddKey}` })
        const [expected] = yield* Effect.promise(() =>
          file.getSignedUrl({ version: "v4", action, expires: now.getTime() + 900_000 })
        )
        expect(Redacted.value(url)).toBe(expected)
      }
    })
  )
})

describe("ADLS", () => {
  const root = "abfss://c@account.dfs.core.windows.net"
  const secret = Buffer.from("the account's key").toString("base64")
  const lent = {
    signedObjectId: "oid",
    signedTenantId: "tid",
    signedStartsOn: new Date("2026-03-01T11:45:00Z"),
    signedExpiresOn: new Date("2026-03-02T12:00:00Z"),
    signedService: "b",
    signedVersion: "2025-07-05",
    value: secret
  }
  const lender = Loopback.serve((_, response) =>
    response.end(`<?xml version="1.0" encoding="utf-8"?><UserDelegationKey><SignedOid>oid</SignedOid><SignedTid>tid</SignedTid>
      <SignedStart>2026-03-01T11:45:00Z</SignedStart><SignedExpiry>2026-03-02T12:00:00Z</SignedExpiry>
      <SignedService>b</SignedService><SignedVersion>2025-07-05</SignedVersion><Value>${secret}</Value></UserDelegationKey>`)
  )

  const withAccountKey = (values) =>
    generateDataLakeSASQueryParameters(values, new StorageSharedKeyCredential("account", secret))
  const withLentKey = (values) => generateDataLakeSASQueryParameters(values, lent, "account")

  it.scoped.each([
    { key: "an account key", properties: { "adls.account-key": secret }, reference: withAccountKey },
    {
      key: "a connection string",
      properties: { "adls.connection-string": `AccountName=account;AccountKey=${secret}` },
      reference: withAccountKey
    },
    { key: "a user delegation key", properties: { "adls.token": "entra" }, reference: withLentKey }
  ])("signs with $key as Azure's SDK does", ({ properties, reference }) =>
    Effect.gen(function* () {
      const { url, received } = yield* lender
      const delegation = yield* Delegation.make({ ...properties, "adls.endpoint": url })
      const expected = (seconds, values) => {
        const common = {
          version: "2025-07-05",
          fileSystemName: "c",
          expiresOn: new Date(now.getTime() + seconds * 1000)
        }
        return queryOf(reference({ ...common, ...values }).toString())
      }

      for (const [access, letters] of Object.entries({ read: "rl", "read-write": "racwdl" })) {
        const config = Redacted.value((yield* delegation.vend(loan(`${root}/a b/é/t1/`, access))).config)
        const permissions = DirectorySASPermissions.parse(letters)
        for (const suffix of ["", ".account", ".account.dfs.core.windows.net"]) {
          expect(queryOf(config[`adls.sas-token${suffix}`])).toEqual(
            expected(3600, { pathName: "a b/é/t1", isDirectory: true, directoryDepth: 3, permissions })
          )
          expect(config[`adls.sas-token-expires-at-ms${suffix}`]).toBe(String(now.getTime() + 3600_000))
        }
      }
      const presigned = yield* delegation.presign({ method: "PUT", location: `${root}/${oddKey}` })
      expect(queryOf(Redacted.value(presigned.url))).toEqual(
        expected(900, { pathName: oddKey, permissions: DataLakeSASPermissions.parse("cw") })
      )
      expect(received.length).toBe(reference === withLentKey ? 1 : 0)
    })
  )

  it.scoped("addresses no host that only a location names", () =>
    Effect.gen(function* () {
      const delegation = yield* Delegation.make({ "adls.account-key": secret })
      const error = yield* Effect.flip(delegation.presign({ method: "GET", location: "abfss://c@account.invalid/f" }))
      expect(error.message).toContain("account.invalid is not a host of Azure Storage")
    })
  )
})

it.scoped("the settings for clients hold no secret", () =>
  Effect.gen(function* () {
    const names = ["s3.secret-access-key", "s3.sse.key", "gcs.oauth2.token", "gcs.credentials-json", "adls.account-key"]
    const delegation = yield* Delegation.make({
      ...Object.fromEntries(names.map((name) => [name, "SECRET"])),
      "s3.sse.type": "custom",
      "client.region": "eu-west-1",
      "adls.connection-string": "AccountKey=SECRET",
      "adls.connection-string.account": "http://127.0.0.1/account?sig=SECRET"
    })
    const all = ["s3://b/t", "gs://b/t", "abfss://c@account.dfs.core.windows.net/t", "/t"].map(delegation.settings)
    expect(JSON.stringify(all)).not.toContain("SECRET")
    expect(all[0]).toMatchObject({ "s3.region": "eu-west-1", "client.region": "eu-west-1" })
    expect(all[2]).toMatchObject({ "adls.endpoint": "http://127.0.0.1/account" })
  })
)

describe("writes that the process's own keys would sign", () => {
  const presignPut = (statusOf) =>
    Effect.gen(function* () {
      const { url, received } = yield* Loopback.serve(({ headers }, response) =>
        response.writeHead(statusOf("x-amz-copy-source" in headers)).end()
      )
      const keys = { "s3.access-key-id": "id", "s3.secret-access-key": "secret" }
      const delegation = yield* Delegation.make({ ...keys, "s3.endpoint": url })
      const put = Effect.either(delegation.presign({ method: "PUT", location: "s3://b/t/f" }))
      const outcomes = (yield* Effect.all([put, put])).map((result) => result.left?._tag ?? "signed")
      return [outcomes, received.map(({ method }) => method).join()]
    })

  it.scoped("are signed once the store has shown that it refuses an unsigned header", () =>
    Effect.gen(function* () {
      expect(yield* presignPut((added) => (added ? 403 : 404))).toEqual([["signed", "signed"], "GET,GET,GET,GET"])
      expect(yield* presignPut(() => 404)).toEqual([["Forbidden", "Forbidden"], "GET,GET"])
      // A store that refuses everything has shown nothing, and is asked again.
      expect(yield* presignPut(() => 403)).toEqual([["CatalogUnavailable", "CatalogUnavailable"], "GET,GET"])
    })
  )
})
