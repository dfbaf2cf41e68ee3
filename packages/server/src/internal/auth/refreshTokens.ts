/**
 * Rotating refresh tokens. A token is `FAMILY.SECRET`, and a family is one row with the hash of its latest token. So a
 * token of a known family with another hash has been used before, however long ago.
 */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { makeSweeper, stored } from "../database.js"
import { Authority } from "./authority.js"
import * as Secrets from "./secrets.js"

/** A family ends when none of its tokens has been used for this long. */
const idleLifetimeMs = 30 * 24 * 3600 * 1000

export interface Family {
  /** It lists this family, so that its access tokens end with it. */
  readonly authority: Authority
  /** The client that asked for it, if a client did. */
  readonly clientId: string | undefined
}

export interface RefreshTokens {
  readonly start: (family: Family) => Effect.Effect<{ token: string; authority: Authority }, CatalogError>
  /** The family of a token that has not been used. A used one revokes its family. */
  readonly find: (token: string) => Effect.Effect<Family | undefined, CatalogError>
  /** The next token. If another request has used this one meanwhile, the family is revoked. */
  readonly rotate: (token: string) => Effect.Effect<string | undefined, CatalogError>
  readonly isLive: (family: string) => Effect.Effect<boolean, CatalogError>
}

const AuthorityJson = Schema.parseJson(Authority)

const prefixOf = (token: string): string => token.split(".", 1).join()

// Access tokens name their family, and must not let their readers revoke it.
const familyOf = (token: string): string => Secrets.hash(prefixOf(token))

interface Row {
  readonly token_hash: string
  readonly client_id: string | null
  readonly authority: string
}

export const make = (sql: SqlClient): RefreshTokens => {
  const sweep = makeSweeper(sql, "effect_iceberg_refresh_families")

  const select = (family: string): Effect.Effect<Row | undefined, CatalogError> =>
    Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      const [row] = yield* stored(sql<Row>`
        SELECT token_hash, client_id, warrant AS authority FROM effect_iceberg_refresh_families
        WHERE family = ${family} AND expires_ms > ${now}`)
      return row
    })

  const revoke = (token: string): Effect.Effect<undefined, CatalogError> =>
    stored(sql`DELETE FROM effect_iceberg_refresh_families WHERE family = ${familyOf(token)}`).pipe(
      Effect.zipRight(Effect.logWarning("A refresh token was used twice, so its family is revoked")),
      Effect.as(undefined)
    )

  return {
    start: (given) =>
      Effect.gen(function* () {
        yield* sweep
        const token = `${Secrets.generate()}.${Secrets.generate()}`
        const family = familyOf(token)
        const authority = { ...given.authority, families: [...given.authority.families, family] }
        const row = {
          family,
          token_hash: Secrets.hash(token),
          client_id: given.clientId ?? null,
          warrant: Schema.encodeSync(AuthorityJson)(authority),
          expires_ms: (yield* Clock.currentTimeMillis) + idleLifetimeMs
        }
        yield* stored(sql`INSERT INTO effect_iceberg_refresh_families ${sql.insert(row)}`)
        return { token, authority }
      }),

    find: (token) =>
      Effect.gen(function* () {
        const row = yield* select(familyOf(token))
        if (row === undefined) return undefined
        if (!Secrets.matches(token, row.token_hash)) return yield* revoke(token)
        return { authority: Schema.decodeSync(AuthorityJson)(row.authority), clientId: row.client_id ?? undefined }
      }),

    rotate: (token) =>
      Effect.gen(function* () {
        const next = `${prefixOf(token)}.${Secrets.generate()}`
        const expiresMs = (yield* Clock.currentTimeMillis) + idleLifetimeMs
        const changed = yield* stored(sql`
          UPDATE effect_iceberg_refresh_families SET token_hash = ${Secrets.hash(next)}, expires_ms = ${expiresMs}
          WHERE family = ${familyOf(token)} AND token_hash = ${Secrets.hash(token)} RETURNING 1`)
        return changed.length > 0 ? next : yield* revoke(token)
      }),

    isLive: (family) => Effect.map(select(family), (row) => row !== undefined)
  }
}
