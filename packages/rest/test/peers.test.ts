// Each catalog here is a mock with the manners that its source or its users' reports show.
import { TableRequirement, TableSchema, Type, ViewMetadata } from "@effect-iceberg/format"
import * as Json from "@effect-iceberg/format/private/Json"
import * as Loopback from "@effect-iceberg/interop/Loopback"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Either } from "effect"
import { fileURLToPath } from "node:url"
import {
  as,
  asAlice,
  failureOf,
  keyOf,
  keys,
  location,
  metadataOf,
  modesOf,
  refusal,
  schema,
  startPeer,
  temporary
} from "./mock.js"

const thisFile = fileURLToPath(import.meta.url)
const vended = (prefix, config) => ({ "storage-credentials": [{ prefix, config }] })
const elsewhere = metadataOf({ properties: { "write.data.path": "s3://lake/data/t", "write.metadata.path": "/tmp" } })

describe("Polaris", () => {
  it.scopedLive("has a credential that is labelled with the location tried on the data path too", () =>
    Effect.gen(function* () {
      const { read, store } = yield* startPeer((_, loaded) =>
        loaded({ metadata: elsewhere, ...vended(location, temporary("lent")) })
      )
      yield* read("s3://lake/data/t/f")
      expect(store.received.map(keyOf)).toEqual(["lent"])
      for (const file of ["s3://lake/data/t2/f", "/tmp/f"])
        expect(yield* failureOf(read(file))).toContain("granted nothing")
    }).pipe(asAlice)
  )

  const cannotVend = () => {
    let exists = false
    return ({ line, mode }, loaded) => {
      if (mode === "remote-signing")
        return refusal(400, "IllegalArgumentException", "Unsupported access delegation mode")
      if (line.startsWith("POST") && exists) return refusal(409, "AlreadyExistsException", "Table already exists")
      exists ||= line.startsWith("POST")
      const message = "Credential vending was requested for table ns.t, but no credentials are available"
      return mode === undefined ? loaded() : refusal(400, "IllegalArgumentException", message)
    }
  }

  it.scopedLive("that cannot vend still creates and loads, and the error about a file says what to set", () =>
    Effect.gen(function* () {
      const { catalog, drain, read, store } = yield* startPeer(cannotVend())
      yield* asAlice(catalog.createTable("ns.t", { schema }))
      expect(yield* failureOf(asAlice(catalog.createTable("ns.t", { schema })))).toContain("AlreadyExists")
      expect(yield* failureOf(asAlice(read()))).toMatch(/neither credentials nor signing.*ownKeys/)
      drain()
      const withKeys = as({ token: "bob", ...keys("bob") })
      yield* withKeys(Effect.zip(read(), read()))
      expect(modesOf(drain())).toEqual(["vended-credentials", undefined, undefined])
      expect(store.received.map(keyOf)).toEqual(["bob", "bob"])
    })
  )

  it.scopedLive("over a flat catalog refuses a parent, which then has no children", () =>
    Effect.gen(function* () {
      const { catalog } = yield* startPeer(({ query }) =>
        query.has("parent") ? refusal(400, "BadRequestException", "multipart namespaces") : { namespaces: [["a"]] }
      )
      expect([yield* catalog.listNamespaces(), yield* catalog.listNamespaces(["a"])]).toEqual([[["a"]], []])
    }).pipe(asAlice)
  )
})

describe("a write path outside the location", () => {
  it.scopedLive.each([
    ["keys that no store confines", vended(location, keys("lasting"))],
    ["our own server", { ...vended(location, temporary("lent")), config: { "effect-iceberg.entry-id": "1" } }]
  ])("is not followed with %s", ([, reply]) =>
    Effect.gen(function* () {
      const { read, store } = yield* startPeer((_, loaded) => loaded({ metadata: elsewhere, ...reply }))
      expect(yield* failureOf(read("s3://lake/data/t/f"))).toContain("granted nothing")
      expect(store.received).toEqual([])
    }).pipe(asAlice)
  )

  it.scopedLive("is cached for each caller apart", () =>
    Effect.gen(function* () {
      const { catalog } = yield* startPeer((_, loaded) =>
        loaded({ metadata: elsewhere, ...vended(location, temporary("lent")) })
      )
      const located = Effect.flatMap(catalog.loadTable("ns.t"), ({ files }) => files.locate("s3://lake/data/t/f"))
      expect(yield* asAlice(located)).not.toEqual(yield* as({ token: "bob" })(located))
    })
  )
})

describe("Gravitino", () => {
  it.scopedLive("is asked for one kind of delegation at a time", () =>
    Effect.gen(function* () {
      const { drain, read } = yield* startPeer(({ line, mode }, loaded) => {
        if (mode === "remote-signing") return refusal(406, "UnsupportedOperationException", "no remote signing")
        if (mode !== "vended-credentials") return refusal(400, "IllegalArgumentException", "is illegal")
        return loaded(line.endsWith("/t") ? { metadata: elsewhere, config: temporary("lent") } : {})
      })
      yield* read("s3://lake/data/t/f")
      expect(modesOf(drain())).toEqual(["vended-credentials"])
      // For a table with no credentials, it is asked to sign only once.
      for (const _ of [1, 2])
        expect(yield* failureOf(read(`${location}/f`, "ns.bare"))).toContain("neither credentials")
      expect(modesOf(drain())).toEqual(["vended-credentials", "remote-signing", "vended-credentials"])
    }).pipe(asAlice)
  )
})

describe("Lakekeeper", () => {
  it.scopedLive("purges unless it is told not to", () =>
    Effect.gen(function* () {
      const purged = []
      const { catalog } = yield* startPeer(
        ({ query }) => (purged.push(query.get("purgeRequested") !== "false"), [204, ""])
      )
      yield* Effect.zip(catalog.dropTable("ns.t"), catalog.purgeTable("ns.t"))
      expect(purged).toEqual([false, true])
    }).pipe(asAlice)
  )
})

describe("a catalog that only signs, as Nessie does", () => {
  const signing = ({ json, line, mode }, loaded) => {
    if (line.endsWith("/sign")) {
      return json.method === "POST"
        ? refusal(403, "Forbidden", "URI not allowed")
        : { uri: json.uri, headers: { authorization: ["signed"] } }
    }
    return loaded({
      config: { "s3.remote-signing-enabled": String(mode === "remote-signing"), "s3.signer.endpoint": "v1/sign" }
    })
  }

  it.scopedLive("is found out once, and signs deletes one by one", () =>
    Effect.gen(function* () {
      const { catalog, drain, read, store } = yield* startPeer(signing)
      yield* Effect.zip(read(), read(`${location}/f`, "ns.other"))
      expect(modesOf(drain())).toEqual(["vended-credentials", "remote-signing", "remote-signing"])
      yield* (yield* catalog.loadTable("ns.t")).files.delete([`${location}/a`, `${location}/b`])
      expect(store.received.map((one) => `${one.method} ${keyOf(one)}`).slice(2)).toEqual([
        "DELETE signed",
        "DELETE signed"
      ])
    }).pipe(asAlice)
  )

  it.scopedLive.each(["createTable", "stageTable"])("gives access to the files of a first %s", (operation) =>
    Effect.gen(function* () {
      const { catalog, drain } = yield* startPeer(signing)
      yield* (yield* catalog[operation]("ns.t", { schema })).files.write(`${location}/f`, new Uint8Array(1))
      expect(drain().filter(({ body }) => body.includes('"stage-create":false')).length).toBeLessThan(2)
    }).pipe(asAlice)
  )

  it.scopedLive("is sent the last column id, which a dropped column may have had", () =>
    Effect.gen(function* () {
      const { catalog, drain } = yield* startPeer((_, loaded) => loaded())
      const updates = [TableSchema.make({ id: Type.long }), schema].map((one) => ({
        action: "add-schema",
        schema: one
      }))
      const requirements = TableRequirement.forUpdates({ ...metadataOf(), lastColumnId: 7 }, updates)
      for (const asserted of [requirements, []]) {
        yield* catalog.updateTable({ identifier: { namespace: ["ns"], name: "t" }, requirements: asserted, updates })
      }
      const sent = drain().map(({ body }) => JSON.parse(body).updates.map((update) => update["last-column-id"]))
      expect(sent).toEqual([
        [7, 7],
        [1, 2]
      ])
    }).pipe(asAlice)
  )
})

describe("Cloudflare R2", () => {
  it.scopedLive.each([false, true])(
    "means its bucket by the prefix /, and never this machine (ownKeys: %s)",
    (ownKeys) =>
      Effect.gen(function* () {
        const credentials = [
          { prefix: "/", config: keys("r2") },
          { prefix: "file:///", config: { "file.access": "read" } }
        ]
        const { read, store } = yield* startPeer((_, loaded) => loaded({ "storage-credentials": credentials }), {
          options: { ownKeys }
        })
        yield* read("s3://lake/__r2_data_catalog/f")
        expect(store.received.map(keyOf)).toEqual(["r2"])
        for (const file of [thisFile, "s3://other/f"]) expect(yield* failureOf(read(file))).toContain("AccessDenied")
      }).pipe(asAlice)
  )

  it.scopedLive("would open only the table's folder for a local table", () =>
    Effect.gen(function* () {
      const metadata = metadataOf({ location: fileURLToPath(new URL(".", import.meta.url)) })
      const { read } = yield* startPeer((_, loaded) => loaded({ metadata, ...vended("/", keys("r2")) }))
      yield* read(thisFile)
      expect(yield* failureOf(read(fileURLToPath(new URL("../package.json", import.meta.url))))).toContain(
        "AccessDenied"
      )
    }).pipe(asAlice)
  )
})

describe("Unity", () => {
  it.scopedLive("has a prefix with a slash, credentials in the configuration, and no views", () =>
    Effect.gen(function* () {
      const { catalog, drain, read, store } = yield* startPeer((_, loaded) => loaded({ config: temporary("unity") }), {
        config: {
          overrides: { prefix: "catalogs/main" },
          endpoints: ["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"]
        }
      })
      yield* read()
      expect([yield* catalog.listViews(["ns"]), yield* catalog.viewExists("ns.v")]).toEqual([[], false])
      for (const call of [catalog.loadView("ns.v"), catalog.dropView("ns.v")])
        expect(yield* failureOf(call)).toContain("NoSuchView")
      expect(drain().map(({ target }) => target)).toEqual(["/v1/catalogs/main/namespaces/ns/tables/t"])
      expect(store.received.map(keyOf)).toEqual(["unity"])
    }).pipe(asAlice)
  )
})

describe("any catalog", () => {
  it.scopedLive.each([
    ["OneLake", { Error: { Code: "Denied", Message: "the cause" } }],
    ["Azure", { error: { code: "Denied", message: "the cause" } }],
    ["Google", [{ error: { code: 403, message: "the cause", status: "PERMISSION_DENIED" } }]],
    ["AWS", { __type: "AccessDeniedException", Message: "the cause" }],
    ["Databricks", { error_code: "PERMISSION_DENIED", message: "the cause" }],
    ["a gateway", "the cause\n"]
  ])("keeps the message in an error of %s", ([, body]) =>
    Effect.gen(function* () {
      const { read } = yield* startPeer(() => [403, body, { "content-type": "text/plain" }])
      expect(yield* failureOf(read())).toBe("Forbidden: Forbidden: the cause")
    }).pipe(asAlice)
  )

  it.scopedLive("may have nulls, flags and numbers in its configuration", () =>
    Effect.gen(function* () {
      const odd = { unset: null, "s3.path-style-access": true, "rest-page-size": 5 }
      const { read } = yield* startPeer(
        (_, loaded) => loaded({ config: odd, ...vended(location, { ...keys("k"), ...odd }) }),
        {
          config: { defaults: odd, overrides: { prefix: null } }
        }
      )
      expect(Buffer.from(yield* read()).toString()).toBe("data")
    }).pipe(asAlice)
  )

  it.scopedLive("lends the storage keys in its defaults only to a caller who is given them too", () =>
    Effect.gen(function* () {
      const config = ({ headers }) => {
        const who = headers.authorization.replace("Bearer ", "")
        return who === "bob" ? refusal(403, "Forbidden", "no") : { defaults: keys(`for-${who}`) }
      }
      const { read, store } = yield* startPeer((_, loaded) => loaded(), { config, options: { token: "service" } })
      yield* asAlice(read())
      expect(yield* failureOf(as({ token: "bob" })(read()))).toContain("AccessDenied")
      expect(store.received.map(keyOf)).toEqual(["for-alice"])
    })
  )

  it.scopedLive("is followed through a redirect, but no credential leaves its origin", () =>
    Effect.gen(function* () {
      const other = yield* Loopback.serve((_, response) => response.end())
      const { catalog, drain } = yield* startPeer(({ line, target }, loaded) => {
        if (line.endsWith("/away")) return [307, "", { location: other.url }]
        if (line.endsWith("/loop")) return [302, "", { location: target }]
        return target.startsWith("/moved") ? loaded({ config: keys("k") }) : [308, "", { location: `/moved${target}` }]
      })
      yield* catalog.createTable("ns.t", { schema })
      const [first, second] = drain()
      expect([second.method, second.body, second.headers.authorization]).toEqual(["POST", first.body, "Bearer alice"])
      expect(yield* failureOf(catalog.loadTable("ns.away"))).toContain(`redirects to ${other.url}`)
      expect(yield* failureOf(catalog.loadTable("ns.loop"))).toContain("more than 5 times")
      expect(other.received).toEqual([])
    }).pipe(asAlice)
  )

  it.scopedLive("may have a view with a representation that is not SQL, which is kept", () =>
    Effect.gen(function* () {
      const representations = [
        { type: "sql", sql: "SELECT 1", dialect: "spark" },
        { type: "substrait", plan: "AA==" }
      ]
      const version = {
        "version-id": 1,
        "schema-id": 0,
        "timestamp-ms": 1,
        summary: {},
        "default-namespace": [],
        representations
      }
      const { catalog } = yield* startPeer(
        (_, loaded) => ({
          "metadata-location": "s3://lake/v/1.json",
          metadata: {
            "view-uuid": "v",
            "format-version": 1,
            location,
            "current-version-id": 1,
            "version-log": [],
            versions: [version],
            schemas: loaded().metadata.schemas
          }
        }),
        { config: { defaults: { "view-endpoints-supported": "true" } } }
      )
      const { metadata } = yield* catalog.loadView("ns.v")
      expect(ViewMetadata.currentVersion(metadata).representations).toEqual([representations[0]])
      const written = Either.getOrThrow(Json.parse(Buffer.from(ViewMetadata.encode(metadata)).toString()))
      expect(written.versions[0].representations).toEqual(representations)
    }).pipe(asAlice)
  )

  it.scopedLive("has its read restrictions passed on, and fails the load with one that is not understood", () =>
    Effect.gen(function* () {
      const { catalog } = yield* startPeer(({ line }, loaded) => {
        const action = line.endsWith("/t") ? "show-last-4" : "scramble"
        return loaded({
          config: keys("k"),
          "read-restrictions": { "required-column-projections": [{ "field-id": 2, action }] }
        })
      })
      expect([...(yield* catalog.loadTable("ns.t")).restrictions.masks]).toEqual([[2, "show-last-4"]])
      expect(yield* failureOf(catalog.loadTable("ns.odd"))).toMatch(/^Malformed.*read-restrictions/)
    }).pipe(asAlice)
  )

  it.scopedLive("is sent what its remote-signing-config asks for", () =>
    Effect.gen(function* () {
      const { drain, read } = yield* startPeer(({ json, line }, loaded) =>
        line.endsWith("/sign")
          ? { uri: json.uri, headers: {} }
          : loaded({ "remote-signing-config": { properties: { a: "b" }, headers: { "X-Signer": ["c"] } } })
      )
      yield* read()
      const { body, headers, target } = drain().at(-1)
      expect([target, headers["x-signer"], JSON.parse(body).properties]).toEqual([
        "/v1/namespaces/ns/tables/t/sign",
        "c",
        { a: "b" }
      ])
    }).pipe(asAlice)
  )

  it.scopedLive("serves no cached file of a table that was registered again", () =>
    Effect.gen(function* () {
      const { catalog } = yield* startPeer((_, loaded) => loaded({ config: keys("k") }))
      const before = yield* (yield* catalog.loadTable("ns.t")).files.locate(`${location}/f`)
      const after = yield* (yield* catalog.registerTable("ns.t", `${location}/1.json`)).files.locate(`${location}/f`)
      expect(after.cacheKey).not.toBe(before.cacheKey)
    }).pipe(asAlice)
  )

  it.scopedLive.each([
    ["rest.client.proxy.hostname", { properties: { "rest.client.proxy.hostname": "127.0.0.1" } }],
    ["rest.sigv4-enabled with another value", { properties: { "rest.sigv4-enabled": "yes" } }],
    ["rest.signing-name without rest.auth.type=sigv4", { properties: { "rest.signing-name": "glue" } }],
    ["rest.auth.basic.username without", { properties: { "rest.auth.basic.username": "u" } }],
    ["rest.secret-access-key without", { properties: { "rest.secret-access-key": "s" } }],
    ["signer.form with another value", { properties: { "signer.form": "presgined" } }],
    ["client.assume-role.arn on a client", { properties: { "client.assume-role.arn": "arn:aws:iam::1:role/r" } }],
    ["assumeRole without rest.auth.type=sigv4", { assumeRole: () => undefined }]
  ])("is not contacted with the setting %s", ([refusal, options]) =>
    Effect.map(failureOf(startPeer(() => ({}), { options })), (failure) => expect(failure).toContain(refusal))
  )

  it.scopedLive("is not contacted with a storage property that would have no effect", () =>
    Effect.gen(function* () {
      const options = { properties: { "s3.acceleration-enabled": "true", "s3.endpont": "x" } }
      expect(yield* failureOf(startPeer(() => ({}), { options }))).toContain("s3.acceleration-enabled, s3.endpont")
    })
  )
})
