/** Statements as parsed. Queries and expressions stay text, for DuckDB to read. */
import type { Action } from "@effect-iceberg/core/Action"
import type { Reference } from "@effect-iceberg/core/Reference"
import type { Namespace } from "@effect-iceberg/format/Identifier"
import type * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Position } from "@effect-iceberg/format/SchemaChange"
import type * as SortOrder from "@effect-iceberg/format/SortOrder"
import type * as Type from "@effect-iceberg/format/Type"
import type { RowChange } from "./rowChange.js"

/** SQL with balanced brackets, in which `$n` is the script's nth parameter. */
export type Fragment = string

/** A column, or a field below one, in the letter case that it was written in. */
export type Path = ReadonlyArray<string>

export type Properties = Readonly<Record<string, string>>

export interface NamespaceName {
  readonly catalog: string | undefined
  readonly namespace: Namespace
}

/** The table that a statement writes rows to. */
export interface Target {
  readonly table: Reference
  readonly branch: string | undefined
  readonly alias: string
}

export interface Column {
  readonly name: string
  readonly type: Type.Type
  readonly required: boolean
  readonly doc: string | undefined
  readonly default: Fragment | undefined
}

export interface CreateTable {
  readonly kind: "create-table"
  readonly table: Reference
  readonly ifExists: "fail" | "keep" | "replace"
  readonly columns: ReadonlyArray<Column>
  /** New names for the query's columns. */
  readonly names: ReadonlyArray<string>
  readonly primaryKey: ReadonlyArray<string>
  readonly partitioning: ReadonlyArray<PartitionSpec.Term>
  readonly sorting: ReadonlyArray<SortOrder.Term>
  readonly location: string | undefined
  readonly properties: Properties
  readonly query: Fragment | undefined
}

export interface CreateView {
  readonly kind: "create-view"
  readonly view: Reference
  readonly ifExists: "fail" | "keep" | "replace"
  readonly names: ReadonlyArray<string>
  readonly properties: Properties
  readonly query: Fragment
}

export type Version = { readonly snapshotId: bigint } | { readonly ref: string } | { readonly timestamp: Fragment }

export interface Retention {
  readonly maxRefAgeMs?: number | undefined
  readonly minSnapshotsToKeep?: number | undefined
  readonly maxSnapshotAgeMs?: number | undefined
}

export type Alteration =
  /** One that needs neither the table's columns nor the engine to be understood. */
  | { readonly kind: "action"; readonly action: Action }
  | {
      readonly kind: "add-column"
      readonly parent: Path
      readonly column: Column
      readonly position: Position | undefined
      readonly ifNotExists: boolean
    }
  | { readonly kind: "drop-column"; readonly path: Path; readonly ifExists: boolean }
  | { readonly kind: "rename-column"; readonly path: Path; readonly to: string }
  | { readonly kind: "widen"; readonly path: Path; readonly to: Type.Primitive }
  | { readonly kind: "make-optional"; readonly path: Path }
  | { readonly kind: "make-required"; readonly path: Path }
  | { readonly kind: "set-default"; readonly path: Path; readonly value: Fragment | undefined }
  | { readonly kind: "set-doc"; readonly path: Path; readonly doc: string | undefined }
  | { readonly kind: "move"; readonly path: Path; readonly position: Position }
  | { readonly kind: "set-primary-key"; readonly paths: ReadonlyArray<Path> }
  | { readonly kind: "partitioning"; readonly change: PartitionSpec.Change }
  | { readonly kind: "sorting"; readonly terms: ReadonlyArray<SortOrder.Term> }
  | {
      readonly kind: "create-ref"
      readonly type: "branch" | "tag"
      readonly name: string
      readonly ifExists: "fail" | "keep" | "replace"
      readonly at: Version | undefined
      readonly retention: Retention
    }
  | { readonly kind: "rollback"; readonly to: Version; readonly branch: string | undefined }

export interface AlterTable {
  readonly kind: "alter-table"
  readonly table: Reference
  readonly ifExists: boolean
  readonly alterations: ReadonlyArray<Alteration>
}

/** Statements that go straight to the catalog. */
export type CatalogChange =
  | {
      readonly kind: "create-schema"
      readonly name: NamespaceName
      readonly ifNotExists: boolean
      readonly properties: Properties
    }
  | {
      readonly kind: "alter-schema"
      readonly name: NamespaceName
      readonly updates: Properties
      readonly removals: ReadonlyArray<string>
    }
  | { readonly kind: "drop-schema"; readonly name: NamespaceName; readonly ifExists: boolean }
  | {
      readonly kind: "drop"
      readonly operation: "dropTable" | "purgeTable" | "dropView"
      readonly name: Reference
      readonly ifExists: boolean
      /** The caller says that the files are theirs to delete, where the catalog cannot tell. */
      readonly force: boolean
    }
  | {
      readonly kind: "rename"
      readonly operation: "renameTable" | "renameView"
      readonly name: Reference
      readonly to: Reference
      readonly ifExists: boolean
    }

export type Listing =
  | { readonly kind: "show-schemas"; readonly catalog: string | undefined }
  | { readonly kind: "show"; readonly operation: "listTables" | "listViews"; readonly from: NamespaceName | undefined }
  | { readonly kind: "show-properties" | "show-create"; readonly table: Reference }
  | { readonly kind: "describe"; readonly name: Reference }

export type Upkeep =
  | {
      readonly kind: "optimize"
      readonly target: Target
      readonly where: Fragment | undefined
      readonly all: boolean
    }
  | {
      readonly kind: "expire-snapshots"
      readonly table: Reference
      readonly olderThan: Fragment | undefined
      readonly retainLast: number | undefined
      readonly force: boolean
      readonly dryRun: boolean
    }
  | {
      readonly kind: "remove-orphans"
      readonly table: Reference
      readonly olderThan: Fragment | undefined
      readonly force: boolean
      readonly dryRun: boolean
    }

export type Statement =
  | { readonly kind: "query"; readonly query: Fragment }
  | { readonly kind: "explain"; readonly query: Fragment; readonly analyze: boolean }
  | RowChange
  | CreateTable
  | CreateView
  | AlterTable
  | CatalogChange
  | Listing
  | Upkeep

/** What runs as a unit: one statement, or those from `BEGIN` to `COMMIT` or `ROLLBACK`. */
export interface Block {
  readonly statements: ReadonlyArray<Statement>
  readonly end: "commit" | "rollback" | undefined
}

export interface Script {
  readonly blocks: ReadonlyArray<Block>
  /** A query for each fragment, which parses only if the fragment does. */
  readonly checks: ReadonlyArray<string>
}
