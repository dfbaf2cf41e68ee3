/** What the parts of the catalog are given. */
import type { NoSuchCatalog } from "@effect-iceberg/core/CatalogError"
import type { Files, Properties } from "@effect-iceberg/core/FileIO"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { Effect } from "effect/Effect"
import type { Homes } from "./homes.js"
import type { Locks } from "./locks.js"
import type { MetadataFiles } from "./metadataFiles.js"

/** Shared by all catalogs of one database. */
export interface Environment {
  readonly sql: SqlClient
  /** This process's own access to storage, in these folders only or else everywhere. */
  readonly filesIn: (folders: ReadonlyArray<string> | undefined) => Files<never>
  readonly homes: Homes
  readonly metadataFiles: MetadataFiles
  readonly locks: Locks
  readonly storageProperties: Properties
  /** The storage root of the warehouse. */
  readonly root: string
  /** Where a SQLite database would be. */
  readonly databaseFile: string
  readonly confineLocations: boolean
}

/** For one named catalog. */
export interface CatalogEnvironment extends Environment {
  readonly catalog: string
  readonly catalogRoot: string
  /** Fails once the catalog has been dropped. */
  readonly stillExists: Effect<unknown, NoSuchCatalog | SqlError>
}
