/** The stored roles, and the grants that they give one principal. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Mask } from "@effect-iceberg/format/ReadRestrictions"
import * as Lookup from "@effect-iceberg/sql-catalog/private/Lookup"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Claims, UserSettings } from "../../Principals.js"
import type * as Rights from "../../Rights.js"
import type { Member, Role } from "../../Roles.js"
import { stored } from "../database.js"
import * as Filter from "./filter.js"

/** A grant with its names resolved, as JSON can hold it. */
export interface StoredGrant extends Pick<
  Rights.Grant,
  "appendOnly" | "catalog" | "namedMasks" | "namespace" | "scopes"
> {
  /** The catalog's own id follows a rename, and no client can choose it. */
  readonly table?: { readonly entryId: string; readonly uuid: string | undefined } | undefined
  readonly filter?: Filter.Filter | undefined
  readonly masks?: ReadonlyArray<readonly [number, Mask]> | undefined
}

export interface StoredRole {
  readonly name: string
  readonly definition: Role
  readonly grants: ReadonlyArray<StoredGrant>
}

/** A principal, as roles see it. */
export interface Holder extends Pick<UserSettings, "attributes" | "roles"> {
  /** The trusted issuer that vouches for it, with what it says. */
  readonly jwt: { readonly issuer: string; readonly claims: Claims } | undefined
}

export interface RoleStore {
  /** In order of name. */
  readonly all: Effect.Effect<ReadonlyMap<string, StoredRole>, CatalogError>
  /** `undefined` if it has no role. */
  readonly grantsOf: (holder: Holder) => Effect.Effect<ReadonlyArray<Rights.Grant> | undefined, CatalogError>
}

const own = (record: unknown, key: string): unknown =>
  Predicate.isRecord(record) && Object.hasOwn(record, key) ? record[key] : undefined

/** By its whole name, which may be a URL, or else by a path such as Keycloak's `realm_access.roles`. */
const claimOf = (claims: Claims | undefined, name: string): unknown =>
  own(claims, name) ?? name.split(".").reduce<unknown>(own, claims)

const isMember = ({ jwt }: Holder, { claim, issuer, value }: Member): boolean =>
  jwt?.issuer === issuer && [claimOf(jwt.claims, claim)].flat().includes(value)

interface Entry {
  readonly entry_id: string
  readonly catalog_name: string
  readonly table_namespace: string
  readonly table_name: string
}

/** Nothing if its table has been dropped. */
const resolve = (
  { appendOnly, catalog, filter, masks, namedMasks, namespace, scopes, table }: StoredGrant,
  entries: ReadonlyMap<string, Entry>,
  attributes: Filter.Attributes
): ReadonlyArray<Rights.Grant> => {
  if (table === undefined) return [{ catalog, namespace, scopes, appendOnly }]
  const entry = entries.get(table.entryId)
  if (entry?.catalog_name !== catalog) return []
  return [
    {
      catalog,
      namespace: entry.table_namespace.split("."),
      table: { name: entry.table_name, uuid: table.uuid },
      scopes,
      appendOnly,
      where: filter && Filter.fill(filter, attributes),
      masks: masks && new Map(masks),
      namedMasks
    }
  ]
}

export const make = (sql: SqlClient): RoleStore => {
  let known: { readonly revision: string | undefined; readonly roles: ReadonlyMap<string, StoredRole> } | undefined

  const load = Effect.map(
    stored(
      sql<{ name: string; definition: string; grants: string }>`
        SELECT name, definition, grants FROM effect_iceberg_roles ORDER BY name`
    ),
    (rows) =>
      new Map(
        rows.map(({ definition, grants, name }): [string, StoredRole] => [
          name,
          { name, definition: JSON.parse(definition), grants: JSON.parse(grants) }
        ])
      )
  )

  // Every change of a role changes the revision. It is read first, so the roles are never older than it says.
  const all: RoleStore["all"] = Effect.flatMap(
    stored(Lookup.first<{ revision: string }>(sql, "SELECT revision FROM effect_iceberg_roles_revision", [])),
    (row) =>
      known !== undefined && known.revision === row?.revision
        ? Effect.succeed(known.roles)
        : Effect.map(load, (roles) => (known = { revision: row?.revision, roles }).roles)
  )

  const entriesOf = (ids: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Entry>, CatalogError> =>
    ids.length === 0
      ? Effect.succeed([])
      : stored(sql<Entry>`
          SELECT entry_id, catalog_name, table_namespace, table_name FROM iceberg_tables
          WHERE ${sql.in("entry_id", [...new Set(ids)])}`)

  return {
    all,
    grantsOf: (holder) =>
      Effect.gen(function* () {
        const held = [...(yield* all).values()].filter(
          ({ definition, name }) =>
            holder.roles?.includes(name) || definition.members?.some((member) => isMember(holder, member))
        )
        if (held.length === 0) return undefined

        const grants = held.flatMap((role) => role.grants)
        const found = yield* entriesOf(grants.flatMap(({ table }) => table?.entryId ?? []))
        const entries = new Map(found.map((entry) => [entry.entry_id, entry]))
        // What an administrator has set outranks what a JWT says.
        const attributes: Filter.Attributes = (name) =>
          own(holder.attributes, name) ?? claimOf(holder.jwt?.claims, name)
        return grants.flatMap((grant) => resolve(grant, entries, attributes))
      })
  }
}
