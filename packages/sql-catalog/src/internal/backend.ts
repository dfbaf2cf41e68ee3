/** The operations of one named catalog. They need no session: whoever can open the database may do anything. */
import type { CatalogBackend, LoadedTable } from "@effect-iceberg/core/CatalogBackend"
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Access, Properties } from "@effect-iceberg/core/FileIO"
import * as InPlace from "@effect-iceberg/core/private/InPlace"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import { register } from "./commit.js"
import * as Entries from "./entries.js"
import type { CatalogEnvironment } from "./environment.js"
import * as Kinds from "./kinds.js"
import * as Namespaces from "./namespaces.js"
import * as Ownership from "./ownership.js"
import { foldersOf } from "./places.js"
import type { Entry, Place } from "./rows.js"
import { operation, query } from "./sql.js"
import * as Tables from "./tables.js"
import * as Views from "./views.js"

/** This process's own keys and file system, in these folders only or else everywhere. */
export const ownAccess = (
  cacheScope: string,
  config: Properties,
  folders: ReadonlyArray<string> | undefined,
  { advice, forbidden }: Pick<Access<never>, "advice" | "forbidden"> = {}
): Access<never> => ({ cacheScope, config, grants: [], ownKeys: folders ?? true, advice, forbidden })

const servedAdvice = `The database is served, so a table reaches only its own folders. If this file rightly belongs to the table, add its folder to the table property ${InPlace.property}, from embedded code`

const stateOf = <M extends Kinds.Metadata>({ metadata, metadataLocation }: Kinds.Stored<M>): Kinds.Stored<M> => ({
  metadata,
  metadataLocation
})

export const make = (env: CatalogEnvironment): CatalogBackend<never> => {
  // A server's callers write manifests, and this process's rights are wider than theirs.
  const accessTo = (metadata: TableMetadata, place: Place, whyReadOnly?: string): Access<never> =>
    ownAccess(`sql ${place.entryId}`, env.storageProperties, place.isServed ? foldersOf(place, metadata) : undefined, {
      advice: place.isServed ? servedAdvice : undefined,
      forbidden: { write: whyReadOnly }
    })

  const granted = (
    name: Identifier,
    table: Effect.Effect<Entry<TableMetadata>, CatalogError>
  ): Effect.Effect<LoadedTable<never>, CatalogError> =>
    Effect.map(table, (entry) => ({
      metadata: entry.metadata,
      metadataLocation: entry.metadataLocation,
      access: accessTo(entry.metadata, entry.place, Ownership.whyReadOnly(env, entry)),
      entryId: entry.place.entryId,
      whyNotOwned: Effect.suspend(() => query(env.sql, Ownership.whyNotOwned(env, name, entry)))
    }))

  const plain = <M extends Kinds.Metadata>(
    entry: Effect.Effect<Kinds.Stored<M>, CatalogError | SqlError>
  ): Effect.Effect<Kinds.Stored<M>, CatalogError> => Effect.map(operation(entry), stateOf)

  return {
    name: env.catalog,

    listNamespaces: (parent) => query(env.sql, Namespaces.list(env, parent)),
    createNamespace: (namespace, properties) => operation(Namespaces.create(env, namespace, properties)),
    getNamespace: (namespace) => query(env.sql, Namespaces.properties(env, namespace)),
    namespaceExists: (namespace) => query(env.sql, Namespaces.exists(env, namespace)),
    updateNamespace: (namespace, { updates, removals }) =>
      operation(Namespaces.update(env, namespace, updates, removals)),
    dropNamespace: (namespace) => operation(Namespaces.drop(env, namespace)),

    listTables: (namespace) => query(env.sql, Entries.list(env, "TABLE", namespace)),
    createTable: (name, definition) => granted(name, operation(Tables.create(env, name, definition))),
    stageTable: (name, definition) =>
      Effect.map(operation(Tables.stage(env, name, definition)), ({ metadata, place }) => ({
        metadata,
        metadataLocation: undefined,
        access: accessTo(metadata, place)
      })),
    registerTable: (name, location, options) =>
      granted(name, operation(register(env, Kinds.table, name, location, options?.overwrite))),
    loadTable: (name) => granted(name, query(env.sql, Entries.load(env, Kinds.table, name))),
    tableExists: (name) => query(env.sql, Entries.exists(env, "TABLE", name)),
    renameTable: (from, to) => operation(Entries.rename(env, Kinds.table, from, to)),
    dropTable: (name) => operation(Entries.drop(env, Kinds.table, name)),
    // Purging reads manifests, whose code a catalog otherwise has no need to load.
    purgeTable: (name, options) =>
      Effect.flatMap(
        Effect.promise(() => import("./purge.js")),
        ({ purge }) => operation(purge(env, name, options))
      ),
    updateTable: (commit) => plain(Tables.update(env, commit)),
    updateTables: (commits) => operation(Tables.updateAll(env, commits)),

    listViews: (namespace) => query(env.sql, Entries.list(env, "VIEW", namespace)),
    createView: (name, definition) => plain(Views.create(env, name, definition)),
    registerView: (name, location) => plain(register(env, Kinds.view, name, location)),
    loadView: (name) => plain(query(env.sql, Entries.load(env, Kinds.view, name))),
    viewExists: (name) => query(env.sql, Entries.exists(env, "VIEW", name)),
    renameView: (from, to) => operation(Entries.rename(env, Kinds.view, from, to)),
    dropView: (name) => operation(Entries.drop(env, Kinds.view, name)),
    updateView: (commit) => plain(Views.update(env, commit))
  }
}
