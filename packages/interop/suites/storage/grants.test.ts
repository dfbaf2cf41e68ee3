import { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Vending from "@effect-iceberg/server/Vending"
import * as Storage from "@effect-iceberg/storage/Storage"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, Stream } from "effect"
import { randomBytes, randomUUID } from "node:crypto"
import * as Azurite from "../../src/Azurite.js"
import { makeClock } from "../../src/Clock.js"
import * as Minio from "../../src/Minio.js"
import * as Programs from "../../src/Programs.js"
import * as Python from "../../src/Python.js"
import { askerOf, modes, startLake } from "./lake.js"

const Store = Context.GenericTag("Store")
const live = { excludeTestServices: true, timeout: "15 minutes" }
const digits = Buffer.from("0123456789")
const schema = TableSchema.make({ id: Type.long })

/** A handle that tries these properties on any file, so that only the store can refuse. */
const unconfined = (properties) =>
  Effect.map(Storage.make(), (fileIO) => {
    const config = Redacted.make(properties)
    return fileIO.open({
      cacheScope: "",
      config,
      grants: ["s3", "abfss"].map((prefix) => ({ prefix, config })),
      ownKeys: false
    })
  })

const vendingOf = (properties) =>
  Effect.flatMap(Layer.build(Vending.layer({ properties })), (built) => Effect.provide(Vending.Vending, built))

const expectStoreRefuses = (effect) =>
  Effect.map(Effect.flip(effect), (error) =>
    expect(error).toMatchObject({ _tag: "AccessDenied", reason: expect.stringContaining("the store answered") })
  )

const confinesCredentials = (properties) =>
  Effect.gen(function* () {
    const store = yield* Store
    const table = `${store.location}/${randomUUID()}/é "(1)'+%/t1`
    const neighbour = `${table}0`
    const owner = yield* unconfined(store.properties)
    yield* owner.write(`${neighbour}/f`, digits)

    const vending = yield* vendingOf(properties)
    const lent = (access) =>
      Effect.flatMap(vending.credentials({ principal: "ann", location: table, access }), ([{ config }]) =>
        unconfined({ ...vending.settings(table), ...Redacted.value(config) })
      )
    const [writer, reader] = [yield* lent("read-write"), yield* lent("read")]

    yield* writer.write(`${table}/f`, digits)
    expect(yield* reader.read(`${table}/f`)).toEqual(digits)
    expect(yield* Stream.runCount(reader.list(table))).toBe(1)
    yield* expectStoreRefuses(reader.write(`${table}/g`, digits))
    yield* expectStoreRefuses(reader.delete([`${table}/f`]))
    yield* expectStoreRefuses(writer.read(`${neighbour}/f`))
    yield* expectStoreRefuses(writer.write(`${neighbour}/g`, digits))
    yield* expectStoreRefuses(writer.delete([`${neighbour}/f`, `${neighbour}/g`]))
    yield* expectStoreRefuses(Stream.runDrain(writer.list(neighbour)))
    yield* expectStoreRefuses(Stream.runDrain(writer.list(store.location)))
    expect(yield* owner.read(`${neighbour}/f`)).toEqual(digits)
  })

const newTable = (how = "createTable") =>
  Effect.gen(function* () {
    const catalog = yield* SessionCatalog
    yield* catalog.createNamespace(["n"])
    const table = yield* catalog[how]("n.t", { schema })
    return { table, files: table.files, at: (name) => `${table.metadata.location}/${name}` }
  })

const readFile = (name) =>
  SessionCatalog.pipe(
    Effect.flatMap((catalog) => catalog.loadTable("n.t")),
    Effect.flatMap(({ files, metadata }) => files.read(`${metadata.location}/${name}`))
  )

layer(Layer.scoped(Store, Minio.start), live)("MinIO", (it) => {
  it.scoped("refuses a vended credential on another table, and a reader's write", () =>
    Effect.flatMap(Store, ({ properties }) => confinesCredentials(properties))
  )

  it.scoped("copies nothing from another table under a header that a signature leaves out", () =>
    Effect.gen(function* () {
      const store = yield* Store
      yield* (yield* unconfined(store.properties)).write("s3://lake/copy/t2/f", digits)
      const permit = { principal: "ann", location: "s3://lake/copy/t1", access: "read-write" }
      const [{ url }] = yield* (yield* vendingOf(store.properties)).presign(permit, [
        { method: "PUT", location: `${permit.location}/f` }
      ])
      const copy = { method: "PUT", headers: { "x-amz-copy-source": "/lake/copy/t2/f" } }
      expect((yield* Effect.promise(() => fetch(Redacted.value(url), copy))).status).toBe(403)
    })
  )

  it.scoped("has reads signed with no STS, but no writes, since it obeys headers that a signature leaves out", () =>
    Effect.gen(function* () {
      const store = yield* Store
      const permit = { principal: "ann", location: "s3://lake/unsigned/t1", access: "read-write" }
      const location = `${permit.location}/f`
      yield* (yield* unconfined(store.properties)).write(location, digits)
      const vending = yield* vendingOf({ ...store.properties, "client.sts.enabled": "false" })
      const uri = `${store.endpoint}/lake/unsigned/t1/f`
      for (const method of ["PUT", "DELETE"]) {
        const asked = [
          vending.presign(permit, [{ method, location }]),
          vending.sign(permit, { method, uri, region: "us-east-1", headers: {} })
        ]
        for (const ask of asked) expect((yield* Effect.flip(ask)).message).toContain("writes are not signed")
      }
      const [{ url }] = yield* vending.presign(permit, [{ method: "GET", location }])
      expect(yield* Effect.promise(async () => (await fetch(Redacted.value(url))).text())).toBe("0123456789")
    })
  )

  it.scoped("lists and deletes more than a page", () =>
    Effect.gen(function* () {
      const files = yield* unconfined((yield* Store).properties)
      const locations = Array.from({ length: 1100 }, (_, index) => `s3://lake/many/${index}`)
      yield* Effect.forEach(locations, (location) => files.write(location, digits), { concurrency: 16 })
      expect(yield* Stream.runCount(files.list("s3://lake/many"))).toBe(1100)
      yield* files.delete(locations)
      expect(yield* Stream.runCount(files.list("s3://lake/many"))).toBe(0)
    })
  )

  it.scoped.each(Object.keys(modes))("takes the files of a staged table by %s", (mode) =>
    Effect.gen(function* () {
      const as = yield* (yield* startLake(yield* Store)).connect(modes[mode])
      yield* Effect.gen(function* () {
        const { table, files, at } = yield* newTable("stageTable")
        expect(table.metadataLocation).toBeUndefined()
        yield* files.write(at("f"), digits)
        expect(yield* files.read(at("f"))).toEqual(digits)
      }).pipe(as("writer"))
    })
  )

  it.scoped("gets a new credential with a conditional load, once the old one has expired", () => {
    const { clock, skipMinutes } = makeClock()
    return Effect.gen(function* () {
      const lake = yield* startLake(yield* Store, { tokenLifetime: "1 day" })
      const as = yield* lake.connect()
      yield* Effect.flatMap(newTable(), ({ files, at }) => files.write(at("f"), digits)).pipe(as("writer"))
      yield* readFile("f").pipe(as("reader"))

      const { authorization } = lake.asked("/tables/t").at(-1).headers
      const load = (headers) =>
        Effect.promise(() =>
          fetch(`${lake.url}/v1/iceberg/namespaces/n/tables/t`, {
            headers: { authorization, "x-iceberg-access-delegation": "vended-credentials", ...headers }
          })
        )
      const keyOf = (reply) => Effect.promise(async () => (await reply.json()).config["s3.access-key-id"])
      const first = yield* load({})
      const condition = { "if-none-match": first.headers.get("etag") }
      expect((yield* load(condition)).status).toBe(304)
      skipMinutes(61)
      const second = yield* load(condition)
      expect(second.status).toBe(200)
      expect(yield* keyOf(second)).not.toBe(yield* keyOf(first))
    }).pipe(Effect.withClock(clock))
  })

  it.scoped("says in the specification's form that it signs, and only to who asked for that", () =>
    Effect.gen(function* () {
      const lake = yield* startLake(yield* Store)
      const as = yield* lake.connect()
      yield* as("writer")(
        Effect.zipRight(
          newTable(),
          Effect.flatMap(SessionCatalog, (all) => all.loadTable("n.t"))
        )
      )
      const { authorization } = lake.asked("/tables/t").at(-1).headers
      const load = (delegation) =>
        Effect.promise(async () => {
          const headers = { authorization, "x-iceberg-access-delegation": delegation }
          return (await fetch(`${lake.url}/v1/iceberg/namespaces/n/tables/t`, { headers })).json()
        })
      expect((yield* load("remote-signing"))["remote-signing-config"]).toEqual({ properties: {}, headers: {} })
      expect(yield* load("vended-credentials")).not.toHaveProperty("remote-signing-config")
    })
  )

  it.scoped.each(["signed headers", "presigned URLs"])("has each user's read signed for that user, by %s", (mode) =>
    Effect.gen(function* () {
      const lake = yield* startLake(yield* Store)
      const as = yield* lake.connect(modes[mode])
      yield* Effect.flatMap(newTable(), ({ files, at }) => files.write(at("f"), digits)).pipe(as("writer"))
      yield* readFile("f").pipe(as("writer"))
      yield* readFile("f").pipe(as("reader"))
      expect(lake.asked("/sign").map(askerOf)).toEqual(
        ["writer", "writer", "reader"].map((id) => expect.stringContaining(id))
      )
      expect((yield* Effect.flip(readFile("f").pipe(as("browser")))).message).toMatch(/^Forbidden.*scope table:data/)

      const write = Effect.flatMap(SessionCatalog, (catalog) => catalog.loadTable("n.t")).pipe(
        Effect.flatMap(({ files, metadata }) => files.write(`${metadata.location}/f`, digits))
      )
      expect((yield* Effect.flip(write.pipe(as("reader"))))._tag).toBe("Forbidden")
    })
  )

  it.scoped("has two PUTs to one URI signed apart, the second with a renewed catalog token", () => {
    const { clock, skipMinutes } = makeClock()
    return Effect.gen(function* () {
      const lake = yield* startLake(yield* Store)
      const as = yield* lake.connect(modes["signed headers"])
      yield* Effect.gen(function* () {
        const { files, at } = yield* newTable()
        yield* files.write(at("f"), Buffer.from("first"))
        skipMinutes(61)
        yield* files.write(at("f"), digits)
        expect(yield* files.read(at("f"))).toEqual(digits)
      }).pipe(as("writer"))

      const [first, second, read] = lake.asked("/sign")
      const hashOf = ({ body }) => JSON.parse(body.toString()).headers["x-amz-content-sha256"]
      expect(hashOf(second)).not.toEqual(hashOf(first))
      expect(second.headers.authorization).not.toBe(first.headers.authorization)
      expect(read.headers.authorization).toBe(second.headers.authorization)
    }).pipe(Effect.withClock(clock))
  })

  it.scoped.each(["vended-credentials", "remote-signing"])("serves PyIceberg with no keys, by %s", (delegation) =>
    Effect.gen(function* () {
      const store = yield* Store
      const lake = yield* startLake(store)
      const input = { uri: lake.url, endpoint: store.endpoint, credentials: lake.credentials, delegation }
      const result = yield* Python.run(yield* Programs.pyiceberg, new URL("keyless.py", import.meta.url), input)
      expect(result).toEqual({ ids: [1, 2, 3], large_bytes: 60 * 2 ** 20, reader_may_write: false })
      expect(lake.asked("/sign").length > 0).toBe(delegation === "remote-signing")
    })
  )
})

layer(Layer.scoped(Store, Azurite.startWithDirectories), live)("Azurite", (it) => {
  it.scoped.each(["properties", "delegating"])("confines a directory SAS, from the server's %s", (kind) =>
    Effect.flatMap(Store, (store) => confinesCredentials(store[kind]))
  )

  it.scoped("takes an upload that outlives its SAS in real time", () =>
    Effect.gen(function* () {
      const store = yield* Store
      const lake = yield* startLake({ ...store, properties: { ...store.delegating, "vending.lifetime-seconds": "6" } })
      const bytes = randomBytes(20 * 2 ** 20)
      const halves = [bytes.subarray(0, bytes.length / 2), bytes.subarray(bytes.length / 2)]
      const slowly = Stream.concat(Stream.succeed(halves[0]), Effect.as(Effect.sleep("7 seconds"), halves[1]))
      yield* Effect.gen(function* () {
        const { files, at } = yield* newTable()
        yield* files.write(at("f"), slowly)
        expect(Buffer.compare(yield* files.read(at("f")), bytes)).toBe(0)
      }).pipe((yield* lake.connect())("writer"))
      expect(lake.asked("/credentials").length).toBeGreaterThan(0)
    })
  )
})
