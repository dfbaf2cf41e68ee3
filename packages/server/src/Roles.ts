/** Named lists of grants, down to rows and columns. A change holds from the next request on, in every server process. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Invalid, type Malformed } from "@effect-iceberg/format/FormatError"
import type { Namespace } from "@effect-iceberg/format/Identifier"
import * as Json from "@effect-iceberg/format/private/Json"
import type { Mask } from "@effect-iceberg/format/ReadRestrictions"
import { Warehouse } from "@effect-iceberg/sql-catalog/Warehouse"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { randomUUID } from "node:crypto"
import { migrate, stored } from "./internal/database.js"
import { checkName } from "./internal/names.js"
import { compile } from "./internal/roles/compile.js"
import * as Definition from "./internal/roles/definition.js"
import * as RoleStore from "./internal/roles/store.js"
import type { Scope } from "./Rights.js"

/** The users of a trusted issuer whose JWT has this claim, as the value or in a list. They need no entry of their own. */
export interface Member {
  readonly issuer: string
  /** Its name, or a dotted path such as `realm_access.roles`. */
  readonly claim: string
  readonly value: string | number | boolean
}

/** Scopes in a catalog, in a namespace with those below it, or on one table or view. */
export interface Grant {
  /** By default, the warehouse's default catalog. */
  readonly catalog?: string | undefined
  /** Without it, the grant covers the catalog. */
  readonly namespace?: Namespace | undefined
  /** It must exist. The grant follows it through renames, and ends when it is dropped. */
  readonly table?: string | undefined
  readonly scopes: ReadonlyArray<Scope>
  /** Limits `table:write` to commits that add rows. */
  readonly only?: readonly ["append"] | undefined
  /** The table's rows that show, such as `tenant = :tenant AND kind <> 'internal'`. */
  readonly where?: string | undefined
  /** By column name. */
  readonly masks?: Readonly<Record<string, Mask>> | undefined
}

/** What a role gives, and who has it beside the principals that name it. */
export interface Role {
  readonly members?: ReadonlyArray<Member> | undefined
  readonly grants: ReadonlyArray<Grant>
}

/** A role as it was set. */
export interface Named extends Role {
  readonly name: string
}

/** A role that does not fit the catalog, or removing one that is missing, fails with `Invalid` and changes nothing. */
export interface Service {
  /** Adds a role, or replaces it. */
  readonly set: (name: string, role: Role) => Effect.Effect<void, CatalogError>
  readonly list: Effect.Effect<ReadonlyArray<Named>, CatalogError>
  /** The principals that name it lose it for good. */
  readonly remove: (name: string) => Effect.Effect<void, CatalogError>
}

/** The roles. */
export class Roles extends Context.Tag("@effect-iceberg/server/Roles")<Roles, Service>() {}

/** Checks the form of a role's JSON, over what `JSON.parse` gives. An unknown key is refused. */
export const fromJson: (json: unknown) => Either.Either<Role, Malformed> = Json.decode(Definition.Role, "role")

/** Keeps the roles in the catalog's database, whose tables it brings up to date. */
export const make: Effect.Effect<Service, CatalogError, SqlClient | Warehouse> = Effect.gen(function* () {
  yield* migrate
  const sql = yield* SqlClient
  const warehouse = yield* Warehouse

  const change = <A>(statement: Effect.Effect<A, SqlError>): Effect.Effect<A, CatalogError> =>
    stored(
      sql.withTransaction(
        Effect.zipRight(sql`UPDATE effect_iceberg_roles_revision SET revision = ${randomUUID()}`, statement)
      )
    )

  /** Or a later role of that name would go to them unasked. */
  const takeFromHolders = Effect.fnUntraced(function* (name: string) {
    const rows = yield* sql<{
      identity: string
      standing: string
    }>`SELECT identity, standing FROM effect_iceberg_principals`
    for (const { identity, standing } of rows) {
      const entry: Pick<RoleStore.Holder, "roles"> = JSON.parse(standing)
      if (!entry.roles?.includes(name)) continue
      const next = JSON.stringify({ ...entry, roles: entry.roles.filter((one) => one !== name) })
      yield* sql`UPDATE effect_iceberg_principals SET standing = ${next} WHERE identity = ${identity} AND standing = ${standing}`
    }
  })

  const check = (grant: Grant, index: number): Effect.Effect<RoleStore.StoredGrant, CatalogError> =>
    Effect.mapError(compile(sql, warehouse, grant.catalog ?? warehouse.defaultName, grant), (error) =>
      error._tag === "Invalid" || error._tag === "NoSuchTable" || error._tag === "NoSuchCatalog"
        ? new Invalid({ reason: `grants[${index}]: ${error.message}` })
        : error
    )

  return {
    set: (name, given) =>
      Effect.gen(function* () {
        yield* checkName("A role's name", name)
        const role = yield* Either.mapLeft(fromJson(given), ({ message }) => new Invalid({ reason: message }))
        const stranger = role.members?.find(({ issuer }) => !/^https?:\/\//.test(issuer))
        if (stranger !== undefined) {
          return yield* new Invalid({ reason: `A member's issuer is a provider's URL, not "${stranger.issuer}"` })
        }
        const grants = yield* Effect.forEach(role.grants, check)
        const row = { name, definition: JSON.stringify(role), grants: JSON.stringify(grants) }
        yield* change(sql`
          INSERT INTO effect_iceberg_roles ${sql.insert(row)}
          ON CONFLICT (name) DO UPDATE SET definition = excluded.definition, grants = excluded.grants`)
      }),

    list: Effect.map(RoleStore.make(sql).all, (roles) =>
      Array.from(roles.values(), ({ definition, name }) => ({ name, ...definition }))
    ),

    remove: (name) =>
      Effect.gen(function* () {
        yield* checkName("A role's name", name)
        const removed = yield* change(
          Effect.zipLeft(sql`DELETE FROM effect_iceberg_roles WHERE name = ${name} RETURNING 1`, takeFromHolders(name))
        )
        if (removed.length === 0) return yield* new Invalid({ reason: `The role ${name} does not exist` })
      })
  }
})

/** The roles of a warehouse that is already open. */
export const layer: Layer.Layer<Roles, CatalogError, SqlClient | Warehouse> = Layer.effect(Roles, make)
