/** A whole lakehouse in memory: the SQL catalog, storage that enforces grants, and DuckDB, with a recorder and faults. */
import * as Catalog from "@effect-iceberg/core/Catalog"
import type { CatalogBackend, LoadedTable } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import * as Catalogs from "@effect-iceberg/core/Catalogs"
import { FileIO, type Grant } from "@effect-iceberg/core/FileIO"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import type { Definition } from "@effect-iceberg/format/TableMetadata"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as Warehouse from "@effect-iceberg/sql-catalog/Warehouse"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import * as Faults from "./Faults.js"
import * as MemoryFileIO from "./MemoryFileIO.js"
import * as Recorder from "./Recorder.js"

/** What {@link layerCatalog} provides. */
export type CatalogServices =
  | SessionCatalog.SessionCatalog
  | Catalogs.Catalogs
  | Catalog.Catalog
  | FileIO
  | Recorder.Recorder
  | Faults.Faults

/** What {@link layer} provides. */
export type Services = CatalogServices | DuckDbEngine.Services

/** How the lakehouse is set up. */
export interface Options {
  /** The names of its catalogs. The first is the default, and without this option the only one is `iceberg`. */
  readonly catalogs?: Arr.NonEmptyReadonlyArray<string> | undefined
  readonly engine?: DuckDbEngine.Options | undefined
}

const root = "s3://lakehouse"
const noProperties = Redacted.make({})

// A test clock stands still, so a commit that waited before its next attempt would wait for ever.
const noWaiting = { "commit.retry.min-wait-ms": "0", "commit.status-check.min-wait-ms": "0" }

/** As a REST catalog does, grants each table's location and nothing else. */
const vending = (backend: CatalogBackend<never>): CatalogBackend<never> => {
  const granted = Effect.map((table: LoadedTable<never>): LoadedTable<never> => {
    const grants: ReadonlyArray<Grant> = [{ prefix: table.metadata.location, config: noProperties }]
    return { ...table, access: { ...table.access, grants, renew: Effect.succeed(grants), ownKeys: false } }
  })
  const eager = (definition: Definition): Definition => ({
    ...definition,
    properties: { ...noWaiting, ...definition.properties }
  })
  return {
    ...backend,
    createTable: (name, definition) => granted(backend.createTable(name, eager(definition))),
    stageTable: (name, definition) => granted(backend.stageTable(name, eager(definition))),
    registerTable: (name, location, options) => granted(backend.registerTable(name, location, options)),
    loadTable: (name) => granted(backend.loadTable(name))
  }
}

const catalogsOf = ({ catalogs = ["iceberg"] }: Options): Layer.Layer<CatalogServices, CatalogError> =>
  Effect.gen(function* () {
    const [name, ...otherNames] = catalogs
    const warehouse = yield* Warehouse.make({ warehouse: root, location: root, name })
    const backend = vending(yield* warehouse.backend(name))
    const main = yield* SessionCatalog.make(backend)
    const others = yield* Effect.forEach(otherNames, (other) =>
      warehouse.createCatalog(other).pipe(
        Effect.zipRight(warehouse.backend(other)),
        Effect.flatMap((backend) => SessionCatalog.make(vending(backend)))
      )
    )
    return Context.make(SessionCatalog.SessionCatalog, main).pipe(
      Context.add(Catalogs.Catalogs, Catalogs.make(Arr.prepend(others, main))),
      Context.add(Catalog.Catalog, yield* Catalog.make(backend))
    )
  }).pipe(
    Layer.effectContext,
    Layer.provide(Database.layerMemory),
    // Not the shared layer object, or two lakehouses in one program would share their files.
    Layer.provideMerge(Layer.effect(FileIO, MemoryFileIO.make)),
    Faults.around,
    Recorder.around
  )

/** An empty lakehouse with the given options. */
export const layerWith = (options: Options): Layer.Layer<Services> =>
  DuckDbEngine.layer(options.engine).pipe(Layer.provideMerge(catalogsOf(options)), Layer.orDie)

/**
 * An empty lakehouse. It runs under the test clock: its tables retry their commits without waiting.
 *
 * @example
 * it.effect("counts orders", () => program.pipe(Session.withSession(alice), Effect.provide(Lakehouse.layer)))
 */
export const layer: Layer.Layer<Services> = layerWith({})

/** An empty lakehouse with no engine, for tests that run no SQL or bring their own engine. */
export const layerCatalog: Layer.Layer<CatalogServices> = Layer.orDie(catalogsOf({}))

/** The location of every file in the lakehouse, in order. Looking is not recorded, and meets no fault. */
export const files: Effect.Effect<ReadonlyArray<string>, never, FileIO> = FileIO.pipe(
  Effect.flatMap((fileIO) =>
    Stream.runCollect(
      fileIO.open<never>({ cacheScope: "", config: noProperties, grants: [], ownKeys: true }).list(root)
    )
  ),
  Effect.map((all) => Array.from(all, ({ location }) => location).toSorted()),
  Effect.orDie
)
