/** A server whose clients `sales` and `hr` are each limited to a namespace, and the programs around it. */
import { FileIO, Middleware, Query, Session, SessionCatalog, SessionContext, sql } from "@effect-iceberg/core"
import { DuckDbEngine } from "@effect-iceberg/duckdb"
import * as Json from "@effect-iceberg/format/private/Json"
import { RestCatalog } from "@effect-iceberg/rest"
import { Database, SqlCatalog } from "@effect-iceberg/sql-catalog"
import { Storage } from "@effect-iceberg/storage"
import { Cause, Effect, Exit, Layer, Logger, LogLevel, Redacted, Stream } from "effect"
import { createHash, randomUUID } from "node:crypto"
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { apiOf, start } from "../harness.js"

/** Rejects with the error itself. */
const run = async (effect) => {
  const exit = await Effect.runPromiseExit(Logger.withMinimumLogLevel(effect, LogLevel.Error))
  if (Exit.isFailure(exit)) throw Cause.squash(exit.cause)
  return exit.value
}

export const withCatalog = (use) => Effect.flatMap(SessionCatalog.SessionCatalog, use)

export const rowsOf = (text) => Effect.map(Query.execute(sql.unsafe(text)), ({ rows }) => rows.map(Object.values))

export const tempFolder = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "effect-iceberg-")))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** `store` has the `location` and `properties` of a bucket. Without one, tables lie in the warehouse's folder. */
export const warehouseIn = (store, warehouse = tempFolder()) => {
  const location = store && `${store.location}/${randomUUID()}`
  return { warehouse, location, properties: store?.properties }
}

/** Storage that notes each file that it has read, written or deleted. */
const recording = ({ properties }, touched) => {
  const note = ({ locations, operation }, proceed) =>
    Effect.tap(proceed, () => operation === "list" || touched.push(...locations))
  return Effect.map(FileIO.FileIO, (real) => ({
    open: (access) => Middleware.wrapFiles(real.open(access), note)
  })).pipe(Layer.effect(FileIO.FileIO), Layer.provide(Storage.layerWith({ properties })))
}

const engine = () => DuckDbEngine.layer({ isolation: "instance" })

/** Runs a program, or SQL, as a process of its own that opens the database. */
export const embedded = (options, program, touched = []) => {
  const parts = Layer.merge(Database.layer(options), recording(options, touched))
  const catalog = Layer.provideMerge(SqlCatalog.layerServices(options), parts)
  return (typeof program === "string" ? rowsOf(program) : program).pipe(
    Session.withSession(SessionContext.make({ identity: "job" })),
    Effect.provide(Layer.provideMerge(engine(), catalog)),
    run
  )
}

/** Storage with the root's own keys, to see what is there and to do what a vended credential allows. */
export const storageOf = ({ location, properties = {}, warehouse }) => {
  const access = { cacheScope: "test", config: Redacted.make(properties), grants: [], ownKeys: true }
  const use = (work) =>
    run(
      Effect.provide(
        Effect.flatMap(FileIO.FileIO, (fileIO) => work(fileIO.open(access))),
        Storage.layerWith({ properties })
      )
    )
  const listing = (files, folder) =>
    Effect.map(Stream.runCollect(files.list(folder)), (all) =>
      Array.from(all, (file) => String(file.location)).toSorted()
    )
  const read = (at) => use((files) => files.read(at))
  const write = (at, content) => use((files) => files.write(at, Buffer.from(content)))
  return {
    root: location ?? `file://${warehouse}`,
    read,
    write,
    remove: (at) => use((files) => files.delete([at])),
    list: (folder) => use((files) => listing(files, folder)),
    /** Each file below a folder, with its digest. */
    contents: (folder) =>
      use((files) =>
        Effect.flatMap(
          listing(files, folder),
          Effect.forEach((at) =>
            Effect.map(files.read(at), (bytes) => [at, createHash("md5").update(bytes).digest("hex")])
          )
        )
      ),
    edit: async (at, change) => {
      const json = Effect.runSync(Json.parse(Buffer.from(await read(at)).toString()))
      await write(at, Json.stringify({ ...json, ...change(json) }))
    }
  }
}

const delegation = { "x-iceberg-access-delegation": "vended-credentials" }

export const serve = async (store) => {
  const options = warehouseIn(store)
  const touched = []
  const boot = () => {
    const catalog = SqlCatalog.layerServices({ ...options, confineLocations: true })
    return start({ ...options, replace: Layer.provide(catalog, recording(options, touched)) })
  }
  let server = await boot()
  onTestFinished(() => server.stop())

  const addClient = async (id, rights) => {
    const { form, token } = await server.client(rights, id)
    const api = (route, body) => apiOf(server.url, token)(route, body, delegation)
    const credential = `${form.client_id}:${form.client_secret}`
    return {
      api,
      /** The options of a REST layer that connects as this client. */
      connection: () => ({ uri: server.url, credential }),
      /** Runs a program, or SQL, through our REST client. */
      run: (program) =>
        (typeof program === "string" ? rowsOf(program) : program).pipe(
          Session.withSession(SessionContext.make({ credentials: { credential } })),
          Effect.provide(Layer.provideMerge(engine(), RestCatalog.layer({ uri: server.url, credential }))),
          run
        )
    }
  }
  const limitedTo = (name) => addClient(name, { limits: [{ catalog: "iceberg", namespace: [name] }] })
  const [admin, sales, hr] = [await addClient("admin"), await limitedTo("sales"), await limitedTo("hr")]
  await admin.run(`
    CREATE SCHEMA sales; CREATE SCHEMA hr;
    CREATE TABLE sales.t AS SELECT 1 AS id; CREATE TABLE hr.pay AS SELECT 7 AS id`)

  return {
    ...storageOf(options),
    options,
    admin,
    sales,
    hr,
    addClient,
    touched,
    job: (program) => embedded(options, program, touched),
    load: async (name) => {
      const { body } = await admin.api(`GET namespaces/${name.replace(".", "/tables/")}`)
      return { location: body.metadata.location, file: body["metadata-location"] }
    },
    restart: async () => {
      await server.stop()
      server = await boot()
    }
  }
}
