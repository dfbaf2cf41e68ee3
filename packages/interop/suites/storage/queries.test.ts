import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Azurite from "../../src/Azurite.js"
import { makeClock } from "../../src/Clock.js"
import * as GcsEmulator from "../../src/GcsEmulator.js"
import * as Minio from "../../src/Minio.js"
import { shared } from "../../src/Shared.js"
import { askerOf, modes, run, startLake, watch } from "./lake.js"

const azurite = shared(Azurite.startWithDirectories)

const stores = {
  MinIO: shared(Minio.start),
  "Azurite with an account key": azurite,
  "Azurite with a delegation key": Effect.map(azurite, (store) => ({ ...store, properties: store.delegating })),
  "the GCS emulator": shared(GcsEmulator.start)
}

const cities = ["100%", "São Paulo", "a+b=(c)"]
const create = "CREATE SCHEMA n; CREATE TABLE n.t (id INT, city VARCHAR) PARTITIONED BY (city)"
const insert = `INSERT INTO n.t VALUES ${cities.map((city, id) => `(${id}, '${city}')`).join()}`
const rows = cities.map((city, id) => ({ id, city }))

const paths = Object.keys(stores).flatMap((store) =>
  Object.keys(modes)
    .filter((mode) => store.startsWith("MinIO") || mode !== "signed headers")
    .map((mode) => [store, mode])
)

it.scopedLive.each(paths)("a client with no keys inserts and queries on %s, asking for %s", ([store, mode]) =>
  Effect.gen(function* () {
    const lake = yield* startLake(yield* stores[store])
    const as = yield* lake.connect(modes[mode], DuckDbEngine.layer())
    yield* run(`${create}; ${insert}; CREATE TABLE n.copy AS FROM n.t`).pipe(as("writer"))

    const joined = run("SELECT id, t.city FROM n.t JOIN n.copy USING (id) ORDER BY id")
    expect(yield* joined.pipe(as("reader"))).toEqual(rows)
    expect((yield* Effect.flip(joined.pipe(as("browser")))).message).toMatch(/^Forbidden.*scope table:data/)
    expect(lake.asked("/sign").length > 0).toBe(mode !== "vending")
  })
)

it.scopedLive("a query over ten tables makes one request for credentials", () =>
  Effect.gen(function* () {
    const lake = yield* startLake(yield* stores.MinIO)
    const as = yield* lake.connect({}, DuckDbEngine.layer())
    const ids = Array.from({ length: 10 }, (_, id) => id)
    yield* run(`CREATE SCHEMA n; ${ids.map((id) => `CREATE TABLE n.t${id} AS SELECT ${id} AS id`).join(";")}`).pipe(
      as("writer")
    )

    const union = `${ids.map((id) => `SELECT id FROM n.t${id}`).join(" UNION ALL ")} ORDER BY id`
    expect(yield* run(union).pipe(as("reader"))).toEqual(ids.map((id) => ({ id })))
    expect(lake.asked("/credentials/batch").map(askerOf)).toEqual([expect.stringContaining("reader")])
    expect(lake.asked("/credentials")).toEqual([])
  })
)

it.scopedLive("a write and a scan outlive their credential, and renew it as their caller", () => {
  const { clock, skipMinutes } = makeClock()
  return Effect.gen(function* () {
    const minio = yield* stores.MinIO
    let expiresAt
    const front = yield* watch(minio.endpoint, ({ method, target }) => {
      if (!expiresAt?.test(`${method} ${target}`)) return
      expiresAt = undefined
      skipMinutes(61)
    })
    const lake = yield* startLake({ ...minio, properties: { ...minio.properties, "s3.endpoint": front.url } })
    const keysUsed = (since) =>
      new Set(
        front.received
          .slice(since)
          .filter(({ headers }) => "x-amz-security-token" in headers)
          .map(({ headers }) => headers["x-amz-security-token"])
      ).size

    expiresAt = /^PUT .*\.parquet$/
    yield* run(`${create}; ${insert}`).pipe((yield* lake.connect({}, DuckDbEngine.layer()))("writer"))
    expect(lake.asked("/credentials").map(askerOf)).toEqual([expect.stringContaining("writer")])
    expect(keysUsed(0)).toBe(2)

    // The store's time did not move, so the scan starts from the true time again.
    skipMinutes(-61)
    expiresAt = /^GET .*\.avro$/
    const [requests, loads] = [front.received.length, lake.asked("/tables/t").length]
    const scan = run("SELECT * FROM n.t ORDER BY id").pipe((yield* lake.connect({}, DuckDbEngine.layer()))("reader"))
    expect(yield* scan).toEqual(rows)
    expect(lake.asked("/credentials").slice(1).map(askerOf)).toEqual([expect.stringContaining("reader")])
    expect(keysUsed(requests)).toBe(2)
    // One load, so the snapshot cannot have moved.
    expect(lake.asked("/tables/t").length).toBe(loads + 1)
  }).pipe(Effect.withClock(clock))
})
