/** A loaded table: exact metadata, and the files that its caller was granted. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { ReadRestrictions } from "@effect-iceberg/format/ReadRestrictions"
import * as Effect from "effect/Effect"
import type { ForceOptions, TableState } from "./CatalogBackend.js"
import { type CatalogError, Forbidden, type SessionMismatch, TableReplaced } from "./CatalogError.js"
import type { Files } from "./FileIO.js"
import { type Binding, BindingId } from "./internal/binding.js"
import type { ScanPlanner } from "./ScanPlanner.js"
import type { Session } from "./Session.js"

/**
 * An immutable view of a table. `R` is `Session` when a `SessionCatalog` loaded it: it then works only under the very
 * context that it was loaded for. From a plain `Catalog`, `R` is `never`.
 */
export interface Table<R = Session> extends TableState {
  readonly catalogName: string
  readonly identifier: Identifier.Identifier
  /** The catalog's own id for the entry, where it tells one. It follows a rename, and no client can choose it. */
  readonly entryId?: string | undefined
  /** What the catalog and the application's `Policy` let this caller see, where that is not the whole table. */
  readonly restrictions?: ReadRestrictions | undefined
  readonly files: Files<R>
  /** Present where the catalog plans this caller's scans. */
  readonly planner?: ScanPlanner<R> | undefined
  readonly [BindingId]: Binding<R>
}

/** Fails unless the table was loaded for the running session. Scans, transactions and `files` all do this themselves. */
export const checkOwner = <R>(table: Table<R>): Effect.Effect<void, SessionMismatch, R> => table[BindingId].guard

/** Why the catalog does not own the table's files, or `undefined` when it does. */
export const whyNotOwned = <R>(table: Table<R>): Effect.Effect<string | undefined, CatalogError, R> =>
  Effect.zipRight(checkOwner(table), table[BindingId].whyNotOwned)

/** Fails with `Forbidden` unless the table's files may be deleted. `work` completes "cannot", as "expire snapshots of". */
export const checkOwnsFiles = <R>(
  table: Table<R>,
  work: string,
  options: ForceOptions = {}
): Effect.Effect<void, CatalogError, R> =>
  Effect.flatMap(whyNotOwned(table), (why) =>
    why === undefined || options.force
      ? Effect.void
      : new Forbidden({
          reason: `cannot ${work} ${Identifier.format(table.identifier)}, whose files this catalog does not own: ${why}. If they are yours, say so with FORCE`
        })
  )

/** Loads the table again. One that was dropped and made anew under the same name is refused. */
export const refresh = <R>(table: Table<R>): Effect.Effect<Table<R>, CatalogError, R> =>
  checkOwner(table).pipe(
    Effect.zipRight(table[BindingId].load(table.identifier)),
    Effect.filterOrFail(
      (fresh) => table.metadata.tableUuid === undefined || fresh.metadata.tableUuid === table.metadata.tableUuid,
      () => new TableReplaced({ identifier: table.identifier })
    )
  )
