/** The tables of one catalog, as an engine sees them. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import type * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import { Catalog } from "./Catalog.js"
import type { View } from "./CatalogBackend.js"
import type { CatalogError } from "./CatalogError.js"
import { makeProvider, refreshing } from "./internal/provider.js"
import * as Listing from "./private/Listing.js"
import type { Session } from "./Session.js"
import type { Table } from "./Table.js"

/** Knows its names without I/O. `Resolver.resolve` makes one for a query, and {@link makePlain} one for a program. */
export interface Provider<R = Session> {
  readonly catalogName: string
  readonly namespaces: () => ReadonlyArray<Identifier.Namespace>
  readonly tableNames: (namespace: Identifier.Namespace) => ReadonlyArray<string>
  readonly tableExists: (name: Identifier.Input) => boolean
  /** From a resolved provider, the table exactly as it was loaded. From a plain one, the table as it is now. */
  readonly table: (name: Identifier.Input) => Effect.Effect<Table<R>, CatalogError, R>
  /** The view of this name, if resolution found one there instead of a table. */
  readonly view: (name: Identifier.Input) => Effect.Effect<View | undefined, CatalogError, R>
}

/** A provider for a program with one identity. */
export interface PlainProvider extends Provider<never> {
  /** Creates the table in the catalog, and knows it from then on. */
  readonly register: (
    name: Identifier.Input,
    definition: TableMetadata.Definition
  ) => Effect.Effect<Table<never>, CatalogError>
  /** Drops the table from the catalog, keeping its files. */
  readonly deregister: (name: Identifier.Input) => Effect.Effect<void, CatalogError>
}

/** Lists every namespace and table of the plain `Catalog` now. Each later use of a table loads it afresh. */
export const makePlain: Effect.Effect<PlainProvider, CatalogError, Catalog> = Effect.gen(function* () {
  const catalog = yield* Catalog
  const namespaces = yield* Listing.namespaces(catalog)
  const listed = yield* Listing.inEach(namespaces, (namespace) => catalog.listTables(namespace))
  const sources = new Map(listed.map((table) => [Identifier.key(table), refreshing(catalog, table)]))

  return {
    ...makeProvider<never>({ catalogName: catalog.name, guard: Effect.void, namespaces, sources, views: new Map() }),
    register: (name, definition) =>
      Effect.tap(catalog.createTable(name, definition), ({ identifier }) => {
        sources.set(Identifier.key(identifier), refreshing(catalog, identifier))
      }),
    deregister: (name) =>
      Effect.map(catalog.dropTable(name), () => {
        sources.delete(Identifier.key(Identifier.from(name)))
      })
  }
})
