/** A catalog's operations, declared once. Implement them to get a `SessionCatalog` or a plain `Catalog`. */
import type { Identifier, Namespace } from "@effect-iceberg/format/Identifier"
import type { ReadRestrictions } from "@effect-iceberg/format/ReadRestrictions"
import type * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableRequirement } from "@effect-iceberg/format/TableRequirement"
import type { TableUpdate } from "@effect-iceberg/format/TableUpdate"
import type * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import type { ViewUpdate } from "@effect-iceberg/format/ViewUpdate"
import type { Effect } from "effect/Effect"
import type { Either } from "effect/Either"
import type { CatalogError } from "./CatalogError.js"
import type { Access } from "./FileIO.js"
import type { ScanPlanner } from "./ScanPlanner.js"

/** The properties of a namespace. */
export type Properties = Readonly<Record<string, string>>

/** A table as the catalog holds it. */
export interface TableState {
  readonly metadata: TableMetadata.TableMetadata
  /** A staged table has none yet. */
  readonly metadataLocation: string | undefined
}

/** A table, with what this caller may do with its files. */
export interface LoadedTable<R> extends TableState {
  readonly access: Access<R>
  /** The rows and columns that this caller may see, where that is not all of them. */
  readonly restrictions?: ReadRestrictions | undefined
  /**
   * The catalog's own id for the entry. It follows a rename, is new each time that a table is created or registered,
   * and no client can choose it, as one can a table's UUID.
   */
  readonly entryId?: string | undefined
  /** Present where the catalog plans this caller's scans, and its manifests are not to be read. */
  readonly planner?: ScanPlanner<R> | undefined
  /** Asks why the catalog does not own the table's files. It owns them where this, or its answer, is `undefined`. */
  readonly whyNotOwned?: Effect<string | undefined, CatalogError, R> | undefined
}

/** For work that deletes a table's files. */
export interface ForceOptions {
  /** Says that the caller owns the files, although the catalog does not. */
  readonly force?: boolean | undefined
}

/** A view as the catalog holds it. */
export interface View {
  readonly metadata: ViewMetadata.ViewMetadata
  readonly metadataLocation: string
}

/** Changes to one table, and what must hold for them to land. */
export interface TableCommit {
  readonly identifier: Identifier
  readonly requirements: ReadonlyArray<TableRequirement>
  readonly updates: ReadonlyArray<TableUpdate>
}

/** Changes to one view. They land only while the view has `viewUuid`, where that is given. */
export interface ViewCommit {
  readonly identifier: Identifier
  readonly viewUuid?: string | undefined
  readonly updates: ReadonlyArray<ViewUpdate>
}

/** How a commit is sent. */
export interface CommitOptions {
  /** A UUIDv7 that stays the same when the same commit is sent again. */
  readonly idempotencyKey?: string | undefined
}

/** What became of the keys in a change of namespace properties. */
export interface PropertyChanges {
  readonly updated: ReadonlyArray<string>
  readonly removed: ReadonlyArray<string>
  readonly missing: ReadonlyArray<string>
}

/** The operations, generic in their requirement `R`, the tables `T` that they give and the `Name`s that they take. */
export interface Operations<R, T, Name> {
  /** The catalog's name in SQL and in a session's `catalogCredentials`. */
  readonly name: string

  /** The namespaces directly below `parent`, or the top-level ones. */
  readonly listNamespaces: (parent?: Namespace) => Effect<ReadonlyArray<Namespace>, CatalogError, R>
  readonly createNamespace: (namespace: Namespace, properties?: Properties) => Effect<void, CatalogError, R>
  readonly getNamespace: (namespace: Namespace) => Effect<Properties, CatalogError, R>
  readonly namespaceExists: (namespace: Namespace) => Effect<boolean, CatalogError, R>
  readonly updateNamespace: (
    namespace: Namespace,
    changes: { readonly updates?: Properties | undefined; readonly removals?: ReadonlyArray<string> | undefined }
  ) => Effect<PropertyChanges, CatalogError, R>
  readonly dropNamespace: (namespace: Namespace) => Effect<void, CatalogError, R>

  readonly listTables: (namespace: Namespace) => Effect<ReadonlyArray<Identifier>, CatalogError, R>
  readonly createTable: (name: Name, definition: TableMetadata.Definition) => Effect<T, CatalogError, R>
  /** Prepares a table that exists only once a transaction on it commits. */
  readonly stageTable: (name: Name, definition: TableMetadata.Definition) => Effect<T, CatalogError, R>
  readonly registerTable: (
    name: Name,
    metadataLocation: string,
    options?: { readonly overwrite?: boolean | undefined }
  ) => Effect<T, CatalogError, R>
  readonly loadTable: (name: Name) => Effect<T, CatalogError, R>
  readonly tableExists: (name: Name) => Effect<boolean, CatalogError, R>
  readonly renameTable: (from: Name, to: Name) => Effect<void, CatalogError, R>
  /** Forgets the table and keeps its files. */
  readonly dropTable: (name: Name) => Effect<void, CatalogError, R>
  /** Drops the table and deletes its files. It refuses a table whose files the catalog does not own. */
  readonly purgeTable: (name: Name, options?: ForceOptions) => Effect<void, CatalogError, R>
  /** Sends a commit once. It fails with `CommitStateUnknown` whenever the commit might have landed. */
  readonly updateTable: (commit: TableCommit, options?: CommitOptions) => Effect<TableState, CatalogError, R>
  /** As `updateTable`, for several tables: all land or none does. */
  readonly updateTables: (commits: ReadonlyArray<TableCommit>, options?: CommitOptions) => Effect<void, CatalogError, R>

  readonly listViews: (namespace: Namespace) => Effect<ReadonlyArray<Identifier>, CatalogError, R>
  readonly createView: (name: Name, definition: ViewMetadata.Definition) => Effect<View, CatalogError, R>
  readonly registerView: (name: Name, metadataLocation: string) => Effect<View, CatalogError, R>
  readonly loadView: (name: Name) => Effect<View, CatalogError, R>
  readonly viewExists: (name: Name) => Effect<boolean, CatalogError, R>
  readonly renameView: (from: Name, to: Name) => Effect<void, CatalogError, R>
  readonly dropView: (name: Name) => Effect<void, CatalogError, R>
  readonly updateView: (commit: ViewCommit) => Effect<View, CatalogError, R>
}

/** What a catalog implements. `R` is `Session` where it acts for a caller, and `never` where it has one identity. */
export interface CatalogBackend<R> extends Operations<R, LoadedTable<R>, Identifier> {
  /** For a catalog that can load a query's tables with fewer requests together. The results are in order. */
  readonly loadTables?:
    | ((
        identifiers: ReadonlyArray<Identifier>
      ) => Effect<ReadonlyArray<Either<LoadedTable<R>, CatalogError>>, CatalogError, R>)
    | undefined
}
