/** Clients that the server does not trust read only their tenant's rows, and the store keeps them from the rest. */
import { FileIO } from "@effect-iceberg/core"
import { Storage } from "@effect-iceberg/storage"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, Stream } from "effect"
import { apiOf, send } from "../../../server/test/harness.js"
import * as Azurite from "../../src/Azurite.js"
import * as GcsEmulator from "../../src/GcsEmulator.js"
import * as Minio from "../../src/Minio.js"
import * as Postgres from "../../src/Postgres.js"
import * as Process from "../../src/Process.js"
import * as Programs from "../../src/Programs.js"
import * as Python from "../../src/Python.js"
import { modes } from "../storage/lake.js"
import { rowsOfA, startTenants } from "./tenants.js"

const stores = {
  MinIO: Minio.start,
  Azurite: Azurite.startWithDirectories,
  "the GCS emulator": GcsEmulator.start,
  "a folder with PostgreSQL": Effect.all({
    database: Postgres.start,
    location: Process.tempFolder,
    properties: Effect.succeed({})
  })
}

const filesWith = (properties, grants) =>
  Effect.map(Layer.build(Storage.layerWith({ properties })), (services) =>
    Context.get(services, FileIO.FileIO).open({
      cacheScope: "",
      config: Redacted.make(properties),
      grants,
      ownKeys: grants.length === 0
    })
  )

/** The first file of a plan, and the credential that came with it. */
const planAs = (uri: string, credential: string) =>
  Effect.promise(async () => {
    const [client_id, client_secret] = credential.split(":")
    const form = new URLSearchParams({ grant_type: "client_credentials", client_id, client_secret })
    const api = apiOf(uri, (await send(`${uri}/v1/oauth/tokens`, { method: "POST", body: form })).body.access_token)
    const table = "namespaces/app/tables/events"
    const { body } = await api(`POST ${table}/plan`, {}, { "x-iceberg-access-delegation": "vended-credentials" })
    return {
      file: body["file-scan-tasks"][0]["data-file"]["file-path"],
      credential: body["storage-credentials"][0].config,
      metadataFile: (await api(`GET ${table}`)).body["metadata-location"]
    }
  })

it.scopedLive.each(Object.keys(stores))(
  "our client reads its tenant's rows on %s, and they go with the table",
  (name) =>
    Effect.gen(function* () {
      const store = yield* stores[name]
      const { a, owner, sql } = yield* startTenants(store)
      for (const [mode, properties] of Object.entries(modes)) {
        if (name === "MinIO" || mode !== "signed headers") {
          expect(yield* sql(a, "FROM app.events ORDER BY id", properties), mode).toEqual(rowsOfA)
        }
      }

      const files = yield* filesWith(store.properties, [])
      const count = Stream.runCount(files.list(`${store.location}/filtered.copies`))
      expect(yield* count).toBe(1)
      yield* sql(owner, "DROP TABLE app.events")
      expect(yield* count).toBe(0)
    })
)

it.scopedLive("PyIceberg reads the same rows, and MinIO refuses it the raw files and another tenant's", () =>
  Effect.gen(function* () {
    const store = yield* Minio.start
    const { a, b, owner, uri } = yield* startTenants(store)
    const read = yield* Python.run(yield* Programs.pyiceberg, new URL("read.py", import.meta.url), {
      uri,
      credential: a
    })
    expect(read).toEqual({ all: rowsOfA, by_raw_value: [], before_the_delete: [1, 3, 4] })

    const [mine, theirs, raw] = yield* Effect.forEach([a, b, owner], (credential) => planAs(uri, credential))
    // The credential is offered for the whole bucket, so that only MinIO can refuse it.
    const files = yield* filesWith({}, [{ prefix: store.location, config: Redacted.make(mine.credential) }])
    expect((yield* files.read(mine.file)).length).toBeGreaterThan(0)
    const attempts = [
      ...[theirs.file, raw.file, raw.metadataFile].map(files.read),
      files.write(mine.file, new Uint8Array(1)),
      files.delete([mine.file]),
      Stream.runDrain(files.list(`${store.location}/filtered.copies`))
    ]
    for (const attempt of attempts) {
      expect(yield* Effect.flip(attempt)).toMatchObject({
        _tag: "AccessDenied",
        reason: expect.stringMatching(/Access ?Denied/)
      })
    }
  })
)
