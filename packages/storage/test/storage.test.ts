import { CatalogUnavailable, Forbidden } from "@effect-iceberg/core/CatalogError"
import * as Loopback from "@effect-iceberg/interop/Loopback"
import * as Process from "@effect-iceberg/interop/Process"
import * as Location from "@effect-iceberg/storage/Location"
import * as Storage from "@effect-iceberg/storage/Storage"
import { afterEach, describe, expect, it, vi } from "@effect/vitest"
import { Deferred, Effect, Either, Fiber, Redacted, Schedule, Stream, TestClock } from "effect"
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { once } from "node:events"
import { createServer } from "node:http"
import { connect } from "node:net"
import { inspect } from "node:util"
import { s3BucketUrl } from "../src/internal/address.js"

const MiB = 2 ** 20
const minutes = 60_000
const digits = Buffer.from("0123456789")
const text = (bytes) => Buffer.from(bytes).toString()

const grant = (prefix, config = {}) => ({ prefix, config: Redacted.make(config) })
const keys = (id, more = {}) => ({ "s3.access-key-id": id, "s3.secret-access-key": "SECRET", ...more })
const keyOf = ({ headers }) => /Credential=([^/]+)/.exec(headers.authorization ?? "")?.[1]
const refuse = (response, status, code) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`)
const giveDigits = (_, response) => response.end(digits)

const open = ({ config = {}, ...access }, properties = {}) =>
  Effect.map(Storage.make({ properties }), (fileIO) =>
    fileIO.open({ cacheScope: "", grants: [], ownKeys: false, ...access, config: Redacted.make(config) })
  )

/** A handle whose three clouds are all one scripted server. */
const against = (answer, access = {}) =>
  Effect.gen(function* () {
    const { url, received } = yield* Loopback.serve(answer)
    const files = yield* open({
      config: { "s3.endpoint": url, "gcs.service.host": url, "adls.endpoint": url },
      grants: [
        grant("s3://", keys("id", { "s3.session-token": "SECRET" })),
        grant("gs://", { "gcs.oauth2.token": "SECRET" }),
        grant("abfss://", { "adls.sas-token": "sig=SECRET" })
      ],
      ...access
    })
    return { files, received, url }
  })

/** Answers each request with the next step, and then repeats the last. */
const script = (...steps) => {
  let next = 0
  return (request, response) => steps[Math.min(next++, steps.length - 1)](request, response)
}

/** Lets the waits between retries pass. */
const hurried = (effect) => {
  const tick = Effect.zipRight(
    Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 2))),
    TestClock.adjust("1 second")
  )
  return Effect.raceFirst(effect, Effect.repeat(tick, Schedule.forever))
}

const multipart = (onPart) => (request, response) => {
  if (request.query.has("uploads")) {
    return response.end("<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
  }
  if (request.method === "PUT")
    return onPart(request, response.setHeader("etag", `"${request.query.get("partNumber")}"`))
  return response.end("<CompleteMultipartUploadResult><ETag>e</ETag></CompleteMultipartUploadResult>")
}

/** A proxy whose every tunnel ends at one server of the test. */
const startProxy = (target) =>
  Effect.gen(function* () {
    const hosts = []
    const server = createServer().on("connect", ({ url }, socket) => {
      hosts.push(url)
      const upstream = connect(Number(new URL(target).port), "127.0.0.1").on("error", () => socket.destroy())
      socket.on("error", () => upstream.destroy()).write("HTTP/1.1 200 OK\r\n\r\n")
      socket.pipe(upstream).pipe(socket)
    })
    yield* Effect.acquireRelease(
      Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
      () => Effect.sync(() => server.close())
    )
    return { hosts, url: `http://127.0.0.1:${server.address().port}` }
  })

const azure = "abfss://c@account.dfs.core.windows.net"

afterEach(() => vi.unstubAllEnvs())

describe("Location", () => {
  it.each([
    ["file:/x/y", "file:///x/y"],
    ["file://localhost/x/y/", "file:///x/y"],
    ["/x//z/../y", "file:///x/y"],
    ["file:///", "file:///"],
    ["x/a%20b", `file://${process.cwd()}/x/a%20b`],
    ["S3A://b/k?#/", "s3://b/k?#"],
    ["wasbs://c@Account.blob.core.windows.net/k", `${azure}/k`]
  ])("spells %s as %s", (location, normal) => expect(Location.normalize(location)).toBe(normal))

  it.each([
    ["s3://b/t1", "s3a://b/t1/x", true],
    ["s3://b/t1/", "s3://b/t1", true],
    ["s3://b", "s3://b/t1", true],
    ["/", "file:/x", true],
    ["s3://b/t1", "s3://b/t10/x", false],
    ["s3://b", "s3://b2/x", false],
    ["s3://b/t1", "gs://b/t1/x", false],
    ["s3://b/t1", "s3://b/t1/../t2/x", false],
    ["s3://b/t1", "s3://b/t1/..\\t2", false],
    ["/w/t1", "/w/t1/../t2", false]
  ])("%s contains %s: %s", (folder, location, inside) => expect(Location.contains(folder, location)).toBe(inside))

  it("finds overlaps in both directions", () => {
    expect(Location.overlaps("file:/w/t1/x", "/w/t1")).toBe(true)
    expect(Location.overlaps("/w/t1", "/w/t2/../t1/x")).toBe(true)
    expect(Location.overlaps("s3://b/t1", "s3://b/t10")).toBe(false)
  })

  it.each([
    "",
    "file://host/x",
    "s3://b@host/k",
    "s3:/k",
    "s3://b/a/./k",
    "abfss://account/k",
    `${azure}/a\\b`,
    "/a\0"
  ])("refuses %j", (location) => expect(Either.flip(Location.parse(location)).right?._tag).toBe("Invalid"))

  it("refuses an unknown scheme by name", () =>
    expect(Location.parse("hdfs://node/x").left.message).toContain("Not supported: the storage scheme hdfs"))
})

describe("local files", () => {
  it.scoped("links an upload, and leaves no temporary file behind", () =>
    Effect.gen(function* () {
      const folder = yield* Process.tempFolder
      const files = yield* open({ ownKeys: true })
      writeFileSync(`${folder}/source`, digits)
      yield* files.upload(`file:${folder}/t/a%20b`, `${folder}/source`)
      yield* Effect.flip(files.write(`${folder}/t/g`, Stream.concat(Stream.succeed(digits), Stream.fail("broke"))))
      expect(readdirSync(`${folder}/t`)).toEqual(["a%20b"])
      expect(statSync(`${folder}/t/a%20b`).ino).toBe(statSync(`${folder}/source`).ino)
      expect((yield* files.locate(`file://${folder}/t/a%20b`)).localPath).toBe(`${folder}/t/a%20b`)
      expect((yield* Effect.flip(files.readRange(`${folder}/source`, -1, 2)))._tag).toBe("Invalid")
      expect((yield* Effect.flip(files.readRange(`${folder}/source`, 0, 2 ** 40)))._tag).toBe("StorageFailure")
    })
  )

  it.scoped.each([
    ["a grant", (folder) => ({ grants: [grant(folder)] })],
    ["a grant beside the process's own keys", (folder) => ({ grants: [grant(folder)], ownKeys: true })],
    ["the process's own keys for one folder", (folder) => ({ ownKeys: [folder] })]
  ])("follow no link out of %s", ([, accessTo]) =>
    Effect.gen(function* () {
      const root = yield* Process.tempFolder
      for (const name of ["real/t1/own", "real/t10"]) mkdirSync(`${root}/${name}`, { recursive: true })
      writeFileSync(`${root}/real/t10/f`, "theirs")
      writeFileSync(`${root}/real/t1/own/f`, "mine")
      // The way to the folder may have links, as may the folder where they stay inside it.
      symlinkSync(`${root}/real`, `${root}/lake`)
      const table = `${root}/lake/t1`
      for (const [name, target] of Object.entries({
        data: "../t10",
        f: "../t10/f",
        g: "../t10/f",
        in: "own",
        loop: "loop"
      })) {
        symlinkSync(target, `${table}/${name}`)
      }
      const files = yield* open(accessTo(table))

      const escapes = [
        ...["f", "data/f"].flatMap((name) => [
          files.read(`${table}/${name}`),
          files.readRange(`${table}/${name}`, 0, 1),
          files.readTail(`${table}/${name}`, 1),
          files.locate(`${table}/${name}`)
        ]),
        files.write(`${table}/data/f`, digits),
        files.write(`${table}/data/new/g`, digits),
        files.upload(`${table}/data/h`, `${table}/own/f`),
        files.delete([`${table}/data/f`]),
        Stream.runDrain(files.list(`${table}/data`))
      ]
      for (const escape of escapes) expect((yield* Effect.flip(escape)).message).toContain("a symbolic link leads out")
      expect((yield* Effect.flip(files.read(`${table}/loop`)))._tag).toBe("StorageFailure")

      expect(text(yield* files.read(`${table}/in/f`))).toBe("mine")
      expect(yield* Stream.runCount(files.list(table))).toBe(1)
      yield* files.write(`${table}/f`, digits)
      yield* files.delete([`${table}/g`, `${table}/data`])
      expect([readdirSync(`${root}/real/t10`), readFileSync(`${root}/real/t10/f`, "utf8")]).toEqual([["f"], "theirs"])
    })
  )

  it.scoped("are reached with the process's own keys only in the folders that are named", () =>
    Effect.gen(function* () {
      const root = yield* Process.tempFolder
      const files = yield* open({ ownKeys: [`${root}/t1`, "s3://"] })
      yield* files.write(`${root}/t1/f`, digits)
      expect((yield* Effect.flip(files.write(`${root}/t10/f`, digits)))._tag).toBe("AccessDenied")
    })
  )

  it.scoped("take a partition's folders with them, and a write beside the deletion still lands", () =>
    Effect.gen(function* () {
      const root = yield* Process.tempFolder
      const files = yield* open({ ownKeys: true })
      const churn = (name) =>
        Effect.zipRight(
          files.write(`${root}/data/a=1/b=2/${name}`, digits),
          files.delete([`${root}/data/a=1/b=2/${name}`])
        )
      yield* Effect.forEach("fg", (name) => Effect.repeatN(churn(name), 10), { concurrency: 2 })
      expect(readdirSync(`${root}/data`)).toEqual([])
    })
  )

  it.scoped("cannot be changed under a grant to read", () =>
    Effect.gen(function* () {
      const folder = yield* Process.tempFolder
      writeFileSync(`${folder}/f`, digits)
      const files = yield* open({ grants: [grant(folder, { "file.access": "read" })] })
      expect((yield* Effect.flip(files.write(`${folder}/g`, digits)))._tag).toBe("AccessDenied")
      expect((yield* Effect.flip(files.delete([`${folder}/f`])))._tag).toBe("AccessDenied")
      expect(text(yield* files.read(`${folder}/f`))).toBe("0123456789")
    })
  )
})

describe("grants", () => {
  it.scoped("each file takes the longest prefix, in a bulk delete too", () =>
    Effect.gen(function* () {
      const grants = [grant("s3://b", keys("outer")), grant("s3://b/x", keys("inner")), grant("s3://b/x/y", {})]
      const { files, received } = yield* against((_, response) => response.end("<DeleteResult/>"), { grants })
      const locations = ["s3://b/f", "s3a://b/x/f", "s3://b/xy/f", "s3://b/x/y/f"]
      yield* Effect.forEach(locations, files.read)
      expect(received.map(keyOf)).toEqual(["outer", "inner", "outer", "inner"])

      yield* files.delete(locations)
      const deleted = received.slice(4).map(
        (one) =>
          `${keyOf(one)} ${text(one.body)
            .match(/(?<=<Key>)[^<]+/g)
            .join()}`
      )
      expect(deleted.toSorted((a, b) => a.localeCompare(b))).toEqual(["inner x/f,x/y/f", "outer f,xy/f"])
    })
  )

  const spellings = [
    ["s3://b", (n, at) => keys(`n${n}`, { "s3.session-token-expires-at-ms": at })],
    ["gs://b", (n, at) => ({ "gcs.oauth2.token": `=n${n}`, "gcs.oauth2.token-expires-at": at })],
    ["gs://b", (n, at) => ({ "gcs.oauth2.token": `=n${n}`, "gcs.oauth2.token-expires-at-ms": at })],
    ...["", ".account", ".account.dfs.core.windows.net"].map((suffix) => [
      azure,
      (n, at) => ({ [`adls.sas-token${suffix}`]: `sig=n${n}`, [`adls.sas-token-expires-at-ms${suffix}`]: at })
    ])
  ]

  it.scoped.each(spellings)("one on %s is renewed once near its end, for all who wait (%#)", ([prefix, config]) =>
    Effect.gen(function* () {
      let renewals = 0
      const vend = () => [grant(prefix, config(renewals, String((renewals + 1) * 60 * minutes)))]
      const renew = Effect.zipRight(
        Effect.yieldNow(),
        Effect.sync(() => (renewals++, vend()))
      )
      const { files, received } = yield* against(giveDigits, { grants: vend(), renew })
      const readAll = Effect.forEach(["a", "b", "c"], (name) => files.read(Location.join(prefix, name)), {
        concurrency: 3
      })
      yield* TestClock.adjust("50 minutes")
      yield* readAll
      yield* TestClock.adjust("6 minutes")
      yield* readAll
      const used = received.map(({ headers, target }) => /=n(\d)/.exec(`${headers.authorization} ${target}`)[1])
      expect([renewals, used.join("")]).toEqual([1, "000111"])
    })
  )

  it.scoped("one that still holds outlasts an outage of the catalog, but not its refusal", () =>
    Effect.gen(function* () {
      const failures = [new CatalogUnavailable({ reason: "down" }), new Forbidden({ reason: "revoked" })]
      const grants = [grant("s3://b", keys("id", { "s3.session-token-expires-at-ms": String(60 * minutes) }))]
      const { files } = yield* against(giveDigits, { grants, renew: Effect.suspend(() => failures.shift()) })
      yield* files.read("s3://b/f")
      yield* TestClock.adjust("56 minutes")
      yield* files.read("s3://b/f")
      yield* files.read("s3://b/f")
      yield* TestClock.adjust("1 minute")
      expect((yield* Effect.flip(files.read("s3://b/f")))._tag).toBe("Forbidden")
    })
  )

  it.scoped("one that the store calls expired is renewed in the middle of an upload", () =>
    Effect.gen(function* () {
      let renewals = 0
      const answer = multipart((request, response) =>
        keyOf(request) === "old" && request.query.get("partNumber") !== "1"
          ? refuse(response, 400, "ExpiredToken")
          : response.end()
      )
      const renew = Effect.sync(() => (renewals++, [grant("s3://b", keys("new"))]))
      const { files, received } = yield* against(answer, { grants: [grant("s3://b", keys("old"))], renew })
      yield* files.write("s3://b/f", new Uint8Array(17 * MiB))
      expect(renewals).toBe(1)
      expect(keyOf(received.at(-1))).toBe("new")
      expect(text(received.at(-1).body).match(/(?<=<PartNumber>)\d/g)).toEqual(["1", "2", "3"])
    })
  )

  it.scoped("a refusal that outlasts one renewal is final", () =>
    Effect.gen(function* () {
      const renew = Effect.succeed([grant("s3://b", keys("new"))])
      const { files, received } = yield* against((_, response) => refuse(response, 400, "ExpiredToken"), { renew })
      expect((yield* Effect.flip(files.read("s3://b/f")))._tag).toBe("AccessDenied")
      expect(received.map(keyOf)).toEqual(["id", "new"])
    })
  )
})

describe("the process's own keys", () => {
  it.scoped("serve only with leave, and only at the process's own endpoint", () =>
    Effect.gen(function* () {
      const [ours, theirs] = yield* Effect.all([Loopback.serve(giveDigits), Loopback.serve(giveDigits)])
      const config = {
        ...keys("theirs"),
        "s3.endpoint": theirs.url,
        "gcs.service.host": theirs.url,
        "adls.endpoint": theirs.url
      }
      const own = { ...keys("own"), "gcs.oauth2.token": "own", "adls.token": "own" }
      const located = { ...own, "s3.endpoint": ours.url }

      expect((yield* Effect.flip((yield* open({ config }, located)).read("s3://b/f")))._tag).toBe("AccessDenied")
      yield* (yield* open({ config, ownKeys: true }, located)).read("s3://b/f")
      const unlocated = yield* open({ config, ownKeys: true }, own)
      for (const location of ["s3://b/f", "gs://b/f", `${azure}/f`]) {
        expect((yield* Effect.flip(unlocated.read(location))).message).toContain("its catalog names an endpoint")
      }
      expect([ours.received.map(keyOf), theirs.received]).toEqual([["own"], []])
    })
  )

  it.scoped("come from the default chain where no property gives them", () =>
    Effect.gen(function* () {
      const folder = yield* Process.tempFolder
      writeFileSync(`${folder}/credentials`, "[default]\naws_access_key_id=profile\naws_secret_access_key=SECRET\n")
      vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", `${folder}/credentials`).stubEnv("AWS_CONFIG_FILE", `${folder}/none`)
      vi.stubEnv("AWS_PROFILE", undefined).stubEnv("AWS_ACCESS_KEY_ID", undefined)
      const { url, received } = yield* Loopback.serve(giveDigits)
      const files = yield* open({ ownKeys: true }, { "s3.endpoint": url })
      yield* files.read("s3://b/f")
      vi.stubEnv("AWS_ACCESS_KEY_ID", "environment").stubEnv("AWS_SECRET_ACCESS_KEY", "SECRET")
      yield* files.read("s3://b/f")
      expect(received.map(keyOf)).toEqual(["profile", "environment"])
    })
  )
})

describe("signers", () => {
  it.scoped("a file that was signed for one handle is asked for again by the next, whose refusal surfaces", () =>
    Effect.gen(function* () {
      const { url, received } = yield* Loopback.serve(giveDigits)
      const fileIO = yield* Storage.make()
      const config = Redacted.make({ "s3.endpoint": url })
      const read = (sign) =>
        fileIO
          .open({
            cacheScope: "",
            config,
            grants: [],
            signer: { prefix: "s3://b/t", form: "headers", sign },
            ownKeys: false
          })
          .read("s3://b/t/f")
      yield* read(({ uri }) => Effect.succeed({ uri, headers: { Authorization: ["first"] } }))
      expect((yield* Effect.flip(read(() => new Forbidden({ reason: "not for you" }))))._tag).toBe("Forbidden")
      expect(received.map(({ headers }) => headers.authorization)).toEqual(["first"])
    })
  )

  it.scoped("a presigned URL serves one handle until it nears its end or is refused", () =>
    Effect.gen(function* () {
      let signatures = 0
      const { url, received } = yield* Loopback.serve((request, response) =>
        received.length === 5 ? refuse(response, 403, "AccessDenied") : giveDigits(request, response)
      )
      const presign = (requests) =>
        Effect.map(TestClock.currentTimeMillis, (now) =>
          requests.map((one) => ({
            ...one,
            url: Redacted.make(`${url}/${++signatures}`),
            headers: {},
            expiresAtMs: now + 15 * minutes
          }))
        )
      const fileIO = yield* Storage.make()
      const signer = { prefix: "gs://b/t", form: "presigned", presign }
      const access = { cacheScope: "", config: Redacted.make({}), grants: [], signer, ownKeys: false }
      const [first, second] = [fileIO.open(access), fileIO.open(access)]
      yield* Effect.forEach([first, first, second], (files) => files.read("gs://b/t/f"))
      yield* TestClock.adjust("14 minutes")
      yield* Effect.forEach([first, first], (files) => files.read("gs://b/t/f"))
      expect(received.map(({ target }) => target)).toEqual(["/1", "/1", "/2", "/3", "/3", "/4"])
      expect((yield* Effect.flip(Stream.runDrain(first.list("gs://b/t"))))._tag).toBe("Unsupported")
      expect((yield* first.presign(["gs://b/t/x", "gs://b/t/y"])).map(({ location }) => location)).toEqual([
        "gs://b/t/x",
        "gs://b/t/y"
      ])
    })
  )
})

describe("S3's settings and manners", () => {
  const withOwn = (answer, properties = {}, config = {}) =>
    Effect.gen(function* () {
      const { url, received } = yield* Loopback.serve(answer)
      const files = yield* open({ ownKeys: true, config }, { ...keys("own"), "s3.endpoint": url, ...properties })
      return { files, received }
    })

  it.scoped("an ACL, tags and requester-pays are sent", () =>
    Effect.gen(function* () {
      const properties = {
        "s3.acl": "bucket-owner-full-control",
        "s3.write.tags.a b": "c&d",
        "s3.requester-pays": "true"
      }
      const { files, received } = yield* withOwn(giveDigits, properties)
      yield* Effect.zip(files.write("s3://b/f", digits), files.read("s3://b/f"))
      expect(
        received.map(({ headers }) => ["acl", "tagging", "request-payer"].map((name) => headers[`x-amz-${name}`]))
      ).toEqual([
        ["bucket-owner-full-control", "a%20b=c%26d", "requester"],
        [undefined, undefined, "requester"]
      ])
    })
  )

  it.scoped("a catalog's KMS key is used however its type is spelt", () =>
    Effect.gen(function* () {
      const { files, received } = yield* withOwn(giveDigits, {}, { "s3.sse.type": "KMS", "s3.sse.key": "ours" })
      yield* files.write("s3://b/f", digits)
      expect(received[0].headers["x-amz-server-side-encryption-aws-kms-key-id"]).toBe("ours")
    })
  )

  it.scoped.each([
    ["s3.multipart.threshold", { "s3.multipart.threshold": "2" }, {}],
    ["s3.access-points.b", {}, { "s3.access-points.b": "arn", "s3.crt.enabled": "true" }],
    ["s3.delete-enabled with another value than true or false", { "s3.delete-enabled": "no" }, {}],
    ["s3.sse.key without s3.sse.type=kms", { "s3.sse.key": "k" }, {}],
    ["without an access-key-id", { "s3.access-key-id": "", "s3.anonymous": "true", "s3.session-token": "t" }, {}],
    ["s3.delete-enabled is false", {}, { "s3.delete-enabled": "false" }]
  ])("a request is refused by name for %s", ([name, own, lent]) =>
    Effect.gen(function* () {
      const { files, received } = yield* withOwn(giveDigits, own, lent)
      expect((yield* Effect.flip(files.delete(["s3://b/f"]))).message.slice(-name.length)).toBe(name)
      expect(received).toEqual([])
    })
  )

  it.scoped("AWS_ENDPOINT_URL_S3 and AWS_ENDPOINT_URL name the endpoint", () =>
    Effect.gen(function* () {
      const { url, received } = yield* Loopback.serve(giveDigits)
      for (const name of ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]) {
        vi.stubEnv(name, `${url}/${name}`)
        // The proxy keeps a request that missed the endpoint on this machine.
        const properties = { ...keys("own"), "s3.proxy-uri": (yield* startProxy(url)).url }
        yield* (yield* open({ ownKeys: true }, properties)).read("s3://b/f")
      }
      expect(received.map(({ target }) => target)).toEqual(["/AWS_ENDPOINT_URL/b/f", "/AWS_ENDPOINT_URL_S3/b/f"])
    })
  )

  it.scoped("a bucket with Object Lock is given checksums from its first refusal on", () =>
    Effect.gen(function* () {
      const { files, received } = yield* withOwn(({ headers }, response) =>
        headers["content-md5"] ? response.end() : refuse(response, 400, "InvalidRequest")
      )
      yield* Effect.zip(files.write("s3://b/f", digits), files.write("s3://b/g", digits))
      const md5 = "eB5eJF1ptWaXm4bijSPyxw=="
      expect(received.map(({ headers }) => headers["content-md5"])).toEqual([undefined, md5, md5])
    })
  )

  it.scoped("SlowDown is waited out for as long as Retry-After says, and not for ever", () =>
    Effect.gen(function* () {
      const { files, received } = yield* withOwn(({ target }, response) =>
        received.length > 8 && target === "/b/f"
          ? response.end(digits)
          : refuse(response.setHeader("retry-after", target === "/b/f" ? "5" : "600"), 503, "SlowDown")
      )
      yield* hurried(files.read("s3://b/f"))
      expect(yield* TestClock.currentTimeMillis).toBeGreaterThanOrEqual(40_000)
      expect((yield* Effect.flip(files.read("s3://b/g"))).message).toContain("503 SlowDown")
    })
  )

  it.scoped.each(["s3.proxy-uri", "HTTP_PROXY"])(
    "a store that takes only virtual hosts is reached, through %s",
    (setting) =>
      Effect.gen(function* () {
        const { url, received } = yield* Loopback.serve(({ target }, response) =>
          target === "/f" ? response.end(digits) : refuse(response, 403, "SecondLevelDomainForbidden")
        )
        const proxy = yield* startProxy(url)
        const endpoint = url.replace("127.0.0.1", "store.localhost")
        for (const name of ["http_proxy", "NO_PROXY", "no_proxy"]) vi.stubEnv(name, undefined)
        if (setting === "HTTP_PROXY") vi.stubEnv(setting, proxy.url)
        const files = yield* open({ ownKeys: true }, { ...keys("own"), "s3.endpoint": endpoint, [setting]: proxy.url })
        yield* Effect.zip(files.read("s3://a.b/f"), files.read("s3://a.b/f"))
        expect(received.map(({ target }) => target)).toEqual(["/a.b/f", "/f", "/f"])
        expect(proxy.hosts.at(-1)).toBe(`a.b.${new URL(endpoint).host}`)
      })
  )

  it.each([
    ["b--use1-az4--x-s3", "us-east-1", "b--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com"],
    ["b", "eusc-de-east-1", "b.s3.eusc-de-east-1.amazonaws.eu"],
    ["b", "us-isob-east-1", "b.s3.us-isob-east-1.sc2s.sgov.gov"],
    ["b", "cn-north-1", "b.s3.cn-north-1.amazonaws.com.cn"]
  ])("the bucket %s in %s is at %s", (bucket, region, host) =>
    expect(s3BucketUrl({ "s3.region": region }, { bucket }).right).toBe(`https://${host}`)
  )
})

describe("faults", () => {
  const reset = (_, response) => response.destroy()
  const cutBody = (_, response) =>
    response.writeHead(200, { "content-length": 10 }).write("01234", () => response.destroy())
  const range = (header, body) => (_, response) => response.writeHead(206, { "content-range": header }).end(body)

  it.scoped.each(["s3://b/f", "gs://b/f", `${azure}/f`])(
    "resets, throttling, 5xx and cut bodies are retried: %s",
    (location) =>
      Effect.gen(function* () {
        const statuses = [429, 503, 500].map((status) => (_, response) => refuse(response, status, "SlowDown"))
        const { files } = yield* against(script(reset, ...statuses, cutBody, giveDigits))
        expect(text(yield* hurried(files.read(location)))).toBe("0123456789")
      })
  )

  it.scoped.each([
    ["a cut body", cutBody],
    [
      "a body with no length",
      (_, response) => response.socket.end("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n01234567")
    ],
    ["a short range", range("bytes 2-5/10", "23")],
    ["a part of the range", range("bytes 2-3/10", "23")],
    ["another range", range("bytes 3-6/10", "3456")],
    ["a refusal that quotes a secret", (_, response) => response.writeHead(500).end("<Message>SECRET</Message>")]
  ])("%s ends as an error with no secret in it", ([, answer]) =>
    Effect.gen(function* () {
      const { files, received } = yield* against(answer)
      const error = yield* hurried(Effect.flip(files.readRange(`${azure}/f`, 2, 4)))
      expect([error._tag, received.length]).toEqual(["StorageFailure", 7])
      expect(inspect(error, { depth: 10 }) + JSON.stringify(error)).not.toContain("SECRET")
    })
  )

  it.scoped("a refusal, a missing bucket and a redirect are not retried", () =>
    Effect.gen(function* () {
      const { files, received } = yield* against(
        script(
          (_, response) => refuse(response, 403, "AccessDenied"),
          (_, response) => refuse(response, 404, "NoSuchBucket"),
          (_, response) => response.writeHead(307, { location: "/elsewhere" }).end()
        )
      )
      const errors = yield* Effect.replicateEffect(Effect.flip(files.read("s3://b/f")), 3)
      expect(errors.map(({ _tag, reason }) => `${_tag}: ${reason}`)).toEqual([
        "AccessDenied: the store answered 403 AccessDenied",
        "StorageFailure: the store answered 404 NoSuchBucket",
        "StorageFailure: the store answered 307"
      ])
      expect(received.length).toBe(3)
    })
  )

  it.scoped("a bucket in another region is found there", () =>
    Effect.gen(function* () {
      const moved = (_, response) => response.writeHead(301, { "x-amz-bucket-region": "eu-west-1" }).end()
      const { files, received } = yield* against(script(moved, giveDigits))
      yield* Effect.replicateEffect(files.read("s3://b/f"), 2)
      expect(received.map(({ headers }) => headers.authorization.includes("/eu-west-1/"))).toEqual([false, true, true])
    })
  )

  it.scoped("a multipart upload is aborted when a part fails, and when it is interrupted", () =>
    Effect.gen(function* () {
      const failing = yield* against(multipart((_, response) => refuse(response, 403, "AccessDenied")))
      expect((yield* Effect.flip(failing.files.write("s3://b/f", new Uint8Array(9 * MiB))))._tag).toBe("AccessDenied")

      const reached = yield* Deferred.make()
      const stalling = yield* against(multipart(() => Deferred.unsafeDone(reached, Effect.void)))
      const writing = yield* Effect.fork(stalling.files.write("s3://b/f", new Uint8Array(9 * MiB)))
      yield* Effect.zipRight(reached, Fiber.interrupt(writing))

      for (const { received } of [failing, stalling]) {
        const others = received
          .filter(({ method }) => method !== "PUT")
          .map(({ method, target }) => `${method} ${target}`)
        expect(others).toEqual(["POST /b/f?uploads=", "DELETE /b/f?uploadId=u"])
      }
    })
  )

  it.scoped("an error inside a 200 is an error", () =>
    Effect.gen(function* () {
      const { files } = yield* against((request, response) => {
        if (request.query.has("delete")) {
          return response.end("<DeleteResult><Error><Key>g</Key><Code>AccessDenied</Code></Error></DeleteResult>")
        }
        const isCompletion = request.method === "POST" && request.query.has("uploadId")
        return isCompletion
          ? refuse(response, 200, "InternalError")
          : multipart((_, part) => part.end())(request, response)
      })
      expect((yield* hurried(Effect.flip(files.write("s3://b/f", new Uint8Array(8 * MiB)))))._tag).toBe(
        "StorageFailure"
      )
      expect(yield* Effect.flip(files.delete(["s3://b/f", "s3://b/g"]))).toMatchObject({
        _tag: "AccessDenied",
        location: "s3://b/g"
      })
    })
  )

  it.scoped("a resumable upload sends again what GCS did not keep", () =>
    Effect.gen(function* () {
      const kept = (last) => (_, response) => response.writeHead(308, { range: `bytes=0-${last}` }).end()
      const start = ({ headers }, response) =>
        response.writeHead(200, { location: `http://${headers.host}/?upload_id=u` }).end()
      const { files, received } = yield* against(script(start, kept(MiB - 1), kept(8 * MiB - 1), giveDigits))
      yield* files.write("gs://b/f", new Uint8Array(8 * MiB + 1))
      expect(received.slice(1).map(({ headers, body }) => [headers["content-range"], body.length])).toEqual([
        ["bytes 0-8388607/*", 8 * MiB],
        ["bytes 1048576-8388607/*", 7 * MiB],
        ["bytes 8388608-8388608/8388609", 1]
      ])
    })
  )

  const time = "2026-01-01T00:00:00Z"
  it.scoped.each([
    [
      "s3://b",
      "continuation-token",
      (name, next) =>
        `<ListBucketResult><Contents><Key>${name}</Key><Size>1</Size><LastModified>${time}</LastModified></Contents><NextContinuationToken>${next}</NextContinuationToken></ListBucketResult>`
    ],
    [
      "gs://b",
      "pageToken",
      (name, nextPageToken) => JSON.stringify({ items: [{ name, size: "1", updated: time }], nextPageToken })
    ],
    [
      azure,
      "marker",
      (name, next) =>
        `\uFEFF<EnumerationResults><Blobs><Blob><Name>${name}</Name><Properties><Content-Length>1</Content-Length><Last-Modified>${time}</Last-Modified></Properties></Blob></Blobs><NextMarker>${next}</NextMarker></EnumerationResults>`
    ]
  ])("a listing of %s follows its pages, and takes no cut page", ([root, parameter, page]) =>
    Effect.gen(function* () {
      const bodies = [page("t/a", "p+1"), page("t/folder/", "p2"), page("t/b", "").slice(0, -25), page("t/b", "")]
      const { files, received } = yield* against((_, response) => response.end(bodies.shift()))
      const listed = yield* Stream.runCollect(files.list(Location.join(root, "t")))
      expect(Array.from(listed, ({ location }) => location)).toEqual(
        ["t/a", "t/b"].map((name) => Location.join(root, name))
      )
      expect(received.map(({ query }) => query.get(parameter))).toEqual([null, "p+1", "p2", "p2"])
    })
  )

  it.scoped("connections are bounded and used again", () =>
    Effect.gen(function* () {
      const sockets = new Set()
      const { files } = yield* against((_, response) => (sockets.add(response.socket), response.end(digits)))
      yield* Effect.replicateEffect(files.read("s3://b/f"), 200, { concurrency: "unbounded" })
      expect(sockets.size).toBeLessThanOrEqual(64)
    })
  )
})
