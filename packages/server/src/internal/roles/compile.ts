/** Checks a role's grants against the catalog, and replaces the names of tables and columns by their ids. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Warehouse from "@effect-iceberg/sql-catalog/Warehouse"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Grant } from "../../Roles.js"
import { stored } from "../database.js"
import type { StoredGrant } from "./store.js"
import * as Where from "./where.js"

const maxWhereLength = 64 * 1024

const problemWith = ({ masks, namespace = [], only, scopes, table, where }: Grant): string | undefined => {
  if (scopes.length === 0) return "It names no scope"
  if (namespace.some((level) => level.includes("."))) return 'A namespace is a list of levels, such as ["a", "b"]'
  if (only !== undefined && !scopes.includes("table:write")) return '"only" limits table:write, which it does not give'
  if (table === undefined) {
    return where === undefined && masks === undefined ? undefined : '"where" and "masks" need a "table"'
  }
  if (namespace.length === 0) return 'A "table" needs its "namespace"'
  if (where !== undefined && where.length > maxWhereLength) return `"where" is over ${maxWhereLength} characters`
  const wider = scopes.find((scope) => scope === "catalog:write" || scope === "namespace:write")
  return wider && `${wider} cannot be given on one table`
}

const restrictionsOf = (
  { masks, where }: Grant,
  metadata: TableMetadata.TableMetadata
): Either.Either<Pick<StoredGrant, "filter" | "masks">, Invalid> =>
  Either.all({
    filter: where === undefined ? Either.right(undefined) : Where.parse(where, TableMetadata.currentSchema(metadata)),
    masks: Either.map(ReadRestrictions.make({ masks }, metadata), (checked) => checked && [...checked.masks])
  })

const known = (entryId: string | null | undefined): Either.Either<string, Invalid> =>
  Either.fromNullable(entryId, () => new Invalid({ reason: "The catalog has no id for it yet: try again" }))

export const compile = (
  sql: SqlClient,
  warehouse: Warehouse.Service,
  catalog: string,
  grant: Grant
): Effect.Effect<StoredGrant, CatalogError> =>
  Effect.gen(function* () {
    const reason = problemWith(grant)
    if (reason !== undefined) return yield* new Invalid({ reason })
    const { namespace = [], scopes, table: name } = grant
    const appendOnly = grant.only !== undefined
    if (name === undefined) return { catalog, namespace, scopes, appendOnly }

    const identifier = { namespace, name }
    const backend = yield* warehouse.backend(catalog)
    if (yield* backend.viewExists(identifier)) {
      if (appendOnly || grant.where !== undefined || grant.masks !== undefined) {
        const reason = `${Identifier.format(identifier)} is a view, which runs with its reader's rights: restrict its tables`
        return yield* new Invalid({ reason })
      }
      // Loading gives an id to an entry that another program made.
      yield* backend.loadView(identifier)
      const [row] = yield* stored(sql<{ entry_id: string | null }>`
        SELECT entry_id FROM iceberg_tables
        WHERE catalog_name = ${catalog} AND table_namespace = ${namespace.join(".")} AND table_name = ${name}`)
      return { catalog, namespace, scopes, table: { entryId: yield* known(row?.entry_id), uuid: undefined } }
    }

    const { entryId, metadata } = yield* backend.loadTable(identifier)
    const { filter, masks } = yield* restrictionsOf(grant, metadata)
    const table = { entryId: yield* known(entryId), uuid: metadata.tableUuid }
    const namedMasks = Object.entries(grant.masks ?? {}).map(([name, mask]) => ({
      name,
      mask,
      id: TableSchema.fieldByName(TableMetadata.currentSchema(metadata), name)?.id
    }))
    return { catalog, namespace, scopes, appendOnly, table, filter, masks, namedMasks }
  })
