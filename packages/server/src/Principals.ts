/** The clients and users that the server knows. A change holds from the next request on, in every server process. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Database from "@effect-iceberg/sql-catalog/Database"
import * as Lookup from "@effect-iceberg/sql-catalog/private/Lookup"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Struct from "effect/Struct"
import { randomUUID } from "node:crypto"
import * as Secrets from "./internal/auth/secrets.js"
import { migrate, stored } from "./internal/database.js"
import { checkPrincipal } from "./internal/names.js"
import { checkSettings } from "./internal/roles/settings.js"
import * as RoleStore from "./internal/roles/store.js"
import type * as Rights from "./Rights.js"

/** A user's name. The issuer is an OpenID Connect provider's URL, or the id of an impersonating client. */
export interface UserName {
  readonly issuer: string
  readonly subject: string
}

/** Someone who can be given rights. */
export type Principal = { readonly kind: "client"; readonly id: string } | ({ readonly kind: "user" } & UserName)

/** The payload of a trusted issuer's JWT. */
export type Claims = Readonly<Record<string, unknown>>

/** What `:name` stands for in a grant's filter. A list serves after `IN`. */
export type Attribute = string | number | boolean | ReadonlyArray<string | number | boolean>

/** What a user is given. */
export interface UserSettings {
  /** Its own, beside those of its roles. */
  readonly scopes?: ReadonlyArray<Rights.Scope> | undefined
  /** Where its own scopes hold. By default, everywhere. */
  readonly limits?: ReadonlyArray<Rights.Place> | undefined
  readonly roles?: ReadonlyArray<string> | undefined
  /** They outrank the claims of the same name. */
  readonly attributes?: Readonly<Record<string, Attribute>> | undefined
}

/** What a client is given. */
export interface ClientSettings extends UserSettings {
  /** Whether it may exchange an unsigned JWT that names one of its own users. */
  readonly impersonator?: boolean | undefined
  /** Whether it is trusted to apply row filters and masks, and so gets the files of restricted tables. */
  readonly engine?: boolean | undefined
  /** Whether it may use the admin routes. */
  readonly admin?: boolean | undefined
}

/** A principal's rights at present. */
export interface Standing extends Rights.Rights, Pick<ClientSettings, "admin" | "engine" | "impersonator"> {
  /** What its roles give, beside its own scopes. */
  readonly grants?: ReadonlyArray<Rights.Grant> | undefined
  /** Tokens that were issued under another generation are refused, so a name that is added again starts afresh. */
  readonly generation?: string | undefined
  /** Once a client's secret has been rotated, those that still hold. A token from any other is not renewed. */
  readonly secretIds?: ReadonlyArray<string> | undefined
}

/** A program that has a secret. */
export interface Client extends ClientSettings {
  readonly id: string
  readonly scopes: ReadonlyArray<Rights.Scope>
  readonly impersonator: boolean
}

/** A person or a program that another party vouches for. */
export interface User extends UserName, UserSettings {
  readonly scopes: ReadonlyArray<Rights.Scope>
}

/** Adding a name that is taken, changing one that is missing, or naming a missing role fails with `Invalid`. */
export interface Service {
  /** Gives the credential, `ID:SECRET`. Only its hash is kept, so it cannot be shown again. */
  readonly addClient: (id: string, settings: ClientSettings) => Effect.Effect<Redacted.Redacted, CatalogError>
  /** Replaces all of its settings. Its secret and its tokens stay. */
  readonly setClient: (id: string, settings: ClientSettings) => Effect.Effect<void, CatalogError>
  /** Gives a new credential. The old secret ends at once, or after the grace. */
  readonly rotateSecret: (
    id: string,
    options?: { readonly grace?: Duration.DurationInput | undefined }
  ) => Effect.Effect<Redacted.Redacted, CatalogError>
  readonly listClients: Effect.Effect<ReadonlyArray<Client>, CatalogError>
  readonly removeClient: (id: string) => Effect.Effect<void, CatalogError>
  readonly addUser: (name: UserName, settings: UserSettings) => Effect.Effect<void, CatalogError>
  /** Replaces all of its settings. Its tokens stay. */
  readonly setUser: (name: UserName, settings: UserSettings) => Effect.Effect<void, CatalogError>
  readonly listUsers: Effect.Effect<ReadonlyArray<User>, CatalogError>
  readonly removeUser: (name: UserName) => Effect.Effect<void, CatalogError>
  /** `undefined` for a principal that has no entry, and whose claims make it a member of no role. */
  readonly find: (principal: Principal, claims?: Claims) => Effect.Effect<Standing | undefined, CatalogError>
  readonly verifySecret: (id: string, secret: Redacted.Redacted) => Effect.Effect<boolean, CatalogError>
}

/** The directory of principals. */
export class Principals extends Context.Tag("@effect-iceberg/server/Principals")<Principals, Service>() {}

/** The identity in sessions and logs, `client:ID` or `user:ISSUER#SUBJECT`. No two principals share one. */
export const identityOf = (principal: Principal): string =>
  principal.kind === "client" ? `client:${principal.id}` : `user:${principal.issuer}#${principal.subject}`

interface Row {
  readonly standing: string
  readonly secret_hash: string
  readonly former_secret_hash: string | null
  readonly former_secret_ends_ms: number | string | null
}

const selectOne = `
  SELECT standing, secret_hash, former_secret_hash, former_secret_ends_ms FROM effect_iceberg_principals
  WHERE identity = $1`

type Settings = ClientSettings & Rights.Rights

const entryOf = (row: Pick<Row, "standing">): Settings & Pick<Standing, "generation"> => JSON.parse(row.standing)

const liveHashes = (row: Row, nowMs: number): ReadonlyArray<string> =>
  row.former_secret_hash !== null && nowMs < Number(row.former_secret_ends_ms)
    ? [row.secret_hash, row.former_secret_hash]
    : [row.secret_hash]

const missing = (principal: Principal): Invalid => new Invalid({ reason: `${identityOf(principal)} does not exist` })

/** Keeps the principals in the database, whose tables it brings up to date. */
export const make: Effect.Effect<Service, CatalogError, SqlClient> = Effect.gen(function* () {
  yield* migrate
  const sql = yield* SqlClient
  const roles = RoleStore.make(sql)

  const select = (principal: Principal): Effect.Effect<Row | undefined, CatalogError> =>
    Either.isLeft(checkPrincipal(principal))
      ? Effect.succeed(undefined)
      : stored(Lookup.first<Row>(sql, selectOne, [identityOf(principal)]))

  const existing = (principal: Principal): Effect.Effect<Row, CatalogError> =>
    Effect.flatMap(select(principal), (row) => (row === undefined ? missing(principal) : Effect.succeed(row)))

  const add = (
    principal: Principal,
    given: ClientSettings,
    secretHash: string | null
  ): Effect.Effect<void, CatalogError> =>
    Effect.gen(function* () {
      yield* checkPrincipal(principal)
      const standing = JSON.stringify({ ...(yield* checkSettings(roles, principal, given)), generation: randomUUID() })
      const row = { identity: identityOf(principal), standing, secret_hash: secretHash }
      const added = yield* stored(
        sql`INSERT INTO effect_iceberg_principals ${sql.insert(row)} ON CONFLICT DO NOTHING RETURNING 1`
      )
      if (added.length === 0) return yield* new Invalid({ reason: `${row.identity} already exists` })
    })

  // The swap fails if the name was removed and added meanwhile, whose new generation must stay.
  const set = (principal: Principal, given: ClientSettings): Effect.Effect<void, CatalogError> =>
    Effect.gen(function* () {
      const row = yield* existing(principal)
      const standing = { ...(yield* checkSettings(roles, principal, given)), generation: entryOf(row).generation }
      const changed = yield* stored(sql`
        UPDATE effect_iceberg_principals SET standing = ${JSON.stringify(standing)}
        WHERE identity = ${identityOf(principal)} AND standing = ${row.standing} RETURNING 1`)
      if (changed.length === 0) yield* set(principal, given)
    })

  const remove = (principal: Principal): Effect.Effect<void, CatalogError> =>
    Effect.zipRight(
      existing(principal),
      Effect.asVoid(stored(sql`DELETE FROM effect_iceberg_principals WHERE identity = ${identityOf(principal)}`))
    )

  /** A role's member gets tokens with no entry. Those ended when it was given one, and must not hold again without it. */
  const removeUser = ({ issuer, subject }: UserName): Effect.Effect<void, CatalogError> => {
    const user: Principal = { kind: "user", issuer, subject }
    const revoke = sql`
      DELETE FROM effect_iceberg_refresh_families WHERE replace(warrant, ${JSON.stringify(user)}, '') <> warrant`
    return Effect.all([existing(user), stored(revoke), remove(user)], { discard: true })
  }

  const list = <A>(
    kind: Principal["kind"],
    read: (name: string, settings: Settings) => A
  ): Effect.Effect<ReadonlyArray<A>, CatalogError> =>
    Effect.map(
      stored(sql<{ identity: string; standing: string }>`
        SELECT identity, standing FROM effect_iceberg_principals WHERE identity LIKE ${`${kind}:%`} ORDER BY identity`),
      (rows) => rows.map((row) => read(row.identity.slice(kind.length + 1), Struct.omit(entryOf(row), "generation")))
    )

  const withNewSecret = (
    id: string,
    store: (hash: string) => Effect.Effect<unknown, CatalogError>
  ): Effect.Effect<Redacted.Redacted, CatalogError> =>
    Effect.flatMap(Effect.sync(Secrets.generate), (secret) =>
      Effect.as(store(Secrets.hash(secret)), Redacted.make(`${id}:${secret}`))
    )

  const replaceSecret = (id: string, graceMs: number, hash: string): Effect.Effect<void, CatalogError> =>
    Effect.gen(function* () {
      if (!Number.isFinite(graceMs)) return yield* new Invalid({ reason: "An old secret's grace must end" })
      const client: Principal = { kind: "client", id }
      yield* existing(client)
      // Without a grace the old secret must end even for a machine whose clock is behind.
      const endsMs = graceMs > 0 ? (yield* Clock.currentTimeMillis) + Math.ceil(graceMs) : 0
      yield* stored(sql`
        UPDATE effect_iceberg_principals
        SET former_secret_hash = secret_hash, former_secret_ends_ms = ${endsMs}, secret_hash = ${hash}
        WHERE identity = ${identityOf(client)}`)
    })

  const standingOf = (row: Row): Effect.Effect<Standing & Settings> =>
    row.former_secret_hash === null
      ? Effect.succeed(entryOf(row))
      : Effect.map(Clock.currentTimeMillis, (now) => ({
          ...entryOf(row),
          secretIds: liveHashes(row, now).map(Secrets.idOf)
        }))

  const withGrants = (
    entry: (Standing & Settings) | undefined,
    jwt: RoleStore.Holder["jwt"]
  ): Effect.Effect<Standing | undefined, CatalogError> =>
    entry?.roles === undefined && jwt === undefined
      ? Effect.succeed(entry)
      : Effect.map(roles.grantsOf({ roles: entry?.roles, attributes: entry?.attributes, jwt }), (grants) =>
          grants === undefined ? entry : { scopes: [], ...entry, grants }
        )

  return {
    addClient: (id, settings) => withNewSecret(id, (hash) => add({ kind: "client", id }, settings, hash)),
    setClient: (id, settings) => set({ kind: "client", id }, settings),
    rotateSecret: (id, options) =>
      withNewSecret(id, (hash) => replaceSecret(id, Duration.toMillis(options?.grace ?? 0), hash)),
    listClients: list("client", (id, settings) => ({ id, ...settings, impersonator: settings.impersonator ?? false })),
    removeClient: (id) => remove({ kind: "client", id }),

    addUser: (name, settings) => add({ ...name, kind: "user" }, settings, null),
    setUser: (name, settings) => set({ ...name, kind: "user" }, settings),
    listUsers: list("user", (name, settings) => {
      const end = name.indexOf("#")
      return { issuer: name.slice(0, end), subject: name.slice(end + 1), ...settings }
    }),
    removeUser,

    find: (principal, claims) => {
      const jwt = principal.kind === "user" && claims !== undefined ? { issuer: principal.issuer, claims } : undefined
      return Effect.flatMap(select(principal), (row) =>
        row === undefined
          ? withGrants(undefined, Either.isRight(checkPrincipal(principal)) ? jwt : undefined)
          : Effect.flatMap(standingOf(row), (entry) => withGrants(entry, jwt))
      )
    },
    verifySecret: (id, secret) =>
      Effect.zipWith(
        select({ kind: "client", id }),
        Clock.currentTimeMillis,
        (row, now) =>
          row !== undefined && liveHashes(row, now).some((hash) => Secrets.matches(Redacted.value(secret), hash))
      )
  }
})

/** The principals of a database that is already open. */
export const layer: Layer.Layer<Principals, CatalogError, SqlClient> = Layer.effect(Principals, make)

/** The principals of a warehouse, whether or not a server is running on it. */
export const layerWarehouse = (options: Database.Options): Layer.Layer<Principals, CatalogError> =>
  Layer.provide(layer, Database.layer(options))
