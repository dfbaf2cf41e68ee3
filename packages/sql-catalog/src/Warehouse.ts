/** All the catalogs in one database, for whoever administers or serves them. Nothing here asks who is calling. */
import type { CatalogBackend, Properties } from "@effect-iceberg/core/CatalogBackend"
import { AlreadyExists, type CatalogError } from "@effect-iceberg/core/CatalogError"
import { FileIO, type Files } from "@effect-iceberg/core/FileIO"
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { Identifier, Namespace } from "@effect-iceberg/format/Identifier"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Location from "@effect-iceberg/storage/Location"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Database from "./Database.js"
import * as Components from "./private/Components.js"
import * as Backend from "./internal/backend.js"
import * as Catalogs from "./internal/catalogs.js"
import * as Confinement from "./internal/confinement.js"
import type { CatalogEnvironment, Environment } from "./internal/environment.js"
import * as Homes from "./internal/homes.js"
import * as Locations from "./internal/locations.js"
import * as Locks from "./internal/locks.js"
import * as MetadataFiles from "./internal/metadataFiles.js"
import { migrations } from "./internal/migrations.js"
import * as Names from "./internal/names.js"
import { confinedComponent } from "./internal/rows.js"
import { operation } from "./internal/sql.js"

/** A named catalog. */
export interface CatalogInfo {
  readonly name: string
  /** Its storage root. */
  readonly location: string
  readonly properties: Properties
}

/** The operations on whole catalogs, and the checks that a server needs. */
export interface Service {
  /** The catalog that always exists. */
  readonly defaultName: string
  readonly listCatalogs: Effect.Effect<ReadonlyArray<CatalogInfo>, CatalogError>
  readonly loadCatalog: (name: string) => Effect.Effect<CatalogInfo, CatalogError>
  /** The property `location` is its storage root, by default the folder `NAME.catalog` in the warehouse's. */
  readonly createCatalog: (name: string, properties?: Properties) => Effect.Effect<CatalogInfo, CatalogError>
  /** Refuses a catalog that has a namespace, and the default one. */
  readonly dropCatalog: (name: string) => Effect.Effect<void, CatalogError>
  /** The operations of one catalog. */
  readonly backend: (name: string) => Effect.Effect<CatalogBackend<never>, CatalogError>
  /** This process's own access to storage, in one folder only. */
  readonly filesIn: (folder: string) => Files<never>
  /** The folder that holds the default locations of a namespace and of those below it. */
  readonly namespaceLocation: (catalog: string, namespace: Namespace) => Effect.Effect<string, CatalogError>
  /**
   * Fails with `Forbidden` unless the table lies inside its catalog's root, writes under its own location, and
   * overlaps no other table or view. Call it before giving out access to the location: another program, or this one
   * without `confineLocations`, may have registered anything. The table may be a staged one.
   */
  readonly checkLocation: (
    catalog: string,
    identifier: Identifier,
    metadata: TableMetadata
  ) => Effect.Effect<void, CatalogError>
  /** Fails with `Forbidden` unless a table that was staged here could still be created here. */
  readonly checkStaged: (
    catalog: string,
    identifier: Identifier,
    metadata: TableMetadata
  ) => Effect.Effect<void, CatalogError>
}

/** The warehouse. `SqlCatalog.layerServices` provides it. */
export class Warehouse extends Context.Tag("@effect-iceberg/sql-catalog/Warehouse")<Warehouse, Service>() {}

/** Where a warehouse keeps things. */
export interface Options extends Database.Options {
  /** The default catalog's name, `iceberg` unless given. */
  readonly name?: string | undefined
  /** The storage root, such as `s3://lake/warehouse`. The default is the warehouse folder. */
  readonly location?: string | undefined
  /** This process's storage properties, such as `s3.endpoint` and its keys. */
  readonly properties?: Properties | undefined
  /**
   * For callers who are not trusted: a new or changed location must lie inside the catalog's root and overlap no other
   * table's or view's, and write paths must lie under it. From then on, every process that opens the database reaches
   * each table's files only in that table's folders.
   */
  readonly confineLocations?: boolean | undefined
  /**
   * The folder that this warehouse lay in before, to say that it was moved and not copied. It takes over the tables
   * that lie outside that folder, as in a cloud. Giving it once is enough.
   */
  readonly movedFrom?: string | undefined
  /** The most memory that parsed metadata may keep. The default is 256 MiB. */
  readonly metadataCacheBytes?: number | undefined
}

/** Opens the warehouse, and brings the catalog's tables in the database up to date. */
export const make = (options: Options): Effect.Effect<Service, CatalogError, SqlClient | FileIO> =>
  Effect.gen(function* () {
    const defaultName = options.name ?? "iceberg"
    yield* Names.check("catalog's name", defaultName)
    const root = options.location ?? options.warehouse
    yield* Location.parse(root)
    yield* Components.migrate("catalog", migrations)
    if (options.confineLocations) yield* Components.migrate(confinedComponent, [Effect.void])

    const storageProperties = Redacted.make(options.properties ?? {})
    const fileIO = yield* FileIO
    const filesIn: Environment["filesIn"] = (folders) =>
      fileIO.open(Backend.ownAccess("sql", storageProperties, folders))
    const sql = yield* SqlClient
    const { movedFrom, warehouse } = options
    const holdsDatabase = options.database === undefined && sql.onDialectOrElse({ pg: () => false, orElse: () => true })
    const env: Environment = {
      sql,
      filesIn,
      homes: yield* operation(Homes.make(sql, { warehouse, holdsDatabase, movedFrom })),
      metadataFiles: MetadataFiles.make(filesIn, options.metadataCacheBytes ?? 256 * 1024 * 1024),
      locks: Locks.make(),
      storageProperties,
      // A root that is spelled with `..` would not even contain itself.
      root: Location.contains(root, root) ? Locations.absolute(root) : Location.normalize(root),
      databaseFile: Location.join(Locations.absolute(options.warehouse), "catalog.db"),
      confineLocations: options.confineLocations ?? false
    }

    const fixed = (yield* operation(Catalogs.find(env, defaultName))) ?? Catalogs.implicit(env, defaultName)
    const loadCatalog: Service["loadCatalog"] = (name) =>
      name === defaultName ? Effect.succeed(fixed) : operation(Catalogs.load(env, name))

    const environmentOf = ({ location, name }: CatalogInfo): CatalogEnvironment => ({
      ...env,
      catalog: name,
      catalogRoot: location,
      stillExists: name === defaultName ? Effect.void : Catalogs.load(env, name)
    })
    const main = Effect.succeed(environmentOf(fixed))
    const enter = (name: string): Effect.Effect<CatalogEnvironment, CatalogError> =>
      name === defaultName ? main : Effect.map(loadCatalog(name), environmentOf)

    return {
      defaultName,
      listCatalogs: operation(Catalogs.list(env, fixed)),
      loadCatalog,
      createCatalog: (name, properties = {}) =>
        name === defaultName
          ? new AlreadyExists({ kind: "Catalog", subject: name })
          : operation(Catalogs.create(env, name, properties)),
      dropCatalog: (name) =>
        name === defaultName
          ? new Invalid({ reason: `The default catalog ${name} cannot be dropped` })
          : operation(Catalogs.drop(env, name)),
      backend: (name) => Effect.map(enter(name), Backend.make),
      filesIn: (folder) => filesIn([folder]),
      namespaceLocation: (catalog, namespace) =>
        Effect.flatMap(enter(catalog), (env) => operation(Confinement.namespaceFolder(env, namespace))),
      checkLocation: (catalog, identifier, metadata) =>
        Effect.flatMap(enter(catalog), (env) => operation(Confinement.check(env, identifier, metadata))),
      checkStaged: (catalog, identifier, metadata) =>
        Effect.flatMap(enter(catalog), (env) => operation(Confinement.checkNew(env, identifier, metadata)))
    }
  })
