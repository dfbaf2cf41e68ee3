/** Tables on MinIO, behind our server in a process of its own, which vends credentials for them. */
import * as Cli from "@effect-iceberg/interop/Cli"
import * as Minio from "@effect-iceberg/interop/Minio"
import * as Process from "@effect-iceberg/interop/Process"
import { Principals, Rights } from "@effect-iceberg/server"
import { Effect, Redacted, type Scope } from "effect"
import { cpSync } from "node:fs"
import { join } from "node:path"
import type { RestSource, Tables } from "../workers/protocol.js"
import * as Recipes from "./recipes.js"

/** Gives their credentials. */
export const addClients = (warehouse: string, ids: ReadonlyArray<string>): Effect.Effect<Array<string>, Error> =>
  Principals.Principals.pipe(
    Effect.flatMap((principals) => Effect.forEach(ids, (id) => principals.addClient(id, { scopes: Rights.allScopes }))),
    Effect.map((credentials) => credentials.map(Redacted.value)),
    Effect.provide(Principals.layerWarehouse({ warehouse }))
  )

/** Our server over a warehouse, and a client of it. */
export const serve = (
  warehouse: string,
  client: string,
  store?: Minio.ObjectStore,
  flags: ReadonlyArray<string> = []
): Effect.Effect<RestSource, Error, Scope.Scope> =>
  Effect.gen(function* () {
    const [credential = ""] = yield* addClients(warehouse, [client])
    const conf = Object.entries(store?.properties ?? {}).flatMap(([name, value]) => ["--conf", `${name}=${value}`])
    const location = store === undefined ? [] : ["--location", store.location]
    const { url } = yield* Cli.serve(["--warehouse", warehouse, ...location, ...conf, ...flags])
    return { uri: url, credential }
  })

export interface Lake {
  readonly source: RestSource
  readonly tables: Tables
  /** This run's copy of the catalog. */
  readonly warehouse: string
}

export const start = (recipes: Recipes.Recipes): Effect.Effect<Lake, Error, Scope.Scope> =>
  Effect.gen(function* () {
    const { folder, tables } = yield* Recipes.cached({ onMinio: recipes }, (folder) =>
      Minio.startIn(folder).pipe(
        Effect.flatMap((store) => serve(join(folder, "catalog"), "maker", store)),
        Effect.flatMap((source) => Recipes.make(source, recipes))
      )
    )
    const warehouse = yield* Process.tempFolder
    const original = join(folder, "catalog")
    cpSync(original, warehouse, { recursive: true })
    const source = yield* serve(warehouse, "reader", yield* Minio.startIn(folder), ["--moved-from", original])
    return { source, tables, warehouse }
  })
