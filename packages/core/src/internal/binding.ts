import type { Identifier } from "@effect-iceberg/format/Identifier"
import type { Effect } from "effect/Effect"
import type { CatalogBackend } from "../CatalogBackend.js"
import type { CatalogError, SessionMismatch } from "../CatalogError.js"
import type { Table } from "../Table.js"
import type { FileCache } from "./fileCache.js"

export const BindingId: unique symbol = Symbol("@effect-iceberg/core/Binding")

/** What ties a table to the catalog that loaded it, and to the caller that it was loaded for. */
export interface Binding<R> {
  /** Fails unless the running fiber has the table's own session. */
  readonly guard: Effect<void, SessionMismatch, R>
  /** The same object for all tables of one catalog. Run `guard` before calling it. */
  readonly backend: CatalogBackend<R>
  readonly load: (identifier: Identifier) => Effect<Table<R>, CatalogError, R>
  readonly cache: FileCache
  readonly whyNotOwned: Effect<string | undefined, CatalogError, R>
}
