/** Locations that hold no entry and yet are not free: a table left its files there, or one is staged there. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Identifier } from "@effect-iceberg/format/Identifier"
import type { SqlError } from "@effect/sql/SqlError"
import type { Fragment } from "@effect/sql/Statement"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Claims from "../private/Claims.js"
import type { CatalogEnvironment, Environment } from "./environment.js"
import * as Locations from "./locations.js"
import * as Places from "./places.js"

/** A server renews a staged table's credentials for a day, and the last of them lasts at most half a day more. */
const stagedMs = 36 * 3600 * 1000

interface Row {
  readonly catalog_name: string
  readonly table_namespace: string
  readonly table_name: string
  readonly expires_ms: unknown
}

const insert = (env: CatalogEnvironment, { name, namespace }: Identifier, key: string, expiresMs: number | null) =>
  env.sql`
    INSERT INTO effect_iceberg_reservations (location_key, catalog_name, table_namespace, table_name, expires_ms)
    VALUES (${key}, ${env.catalog}, ${namespace.join(".")}, ${name}, ${expiresMs})`

/** For when an entry takes the folder, or a purge has emptied it. */
export const release = ({ sql }: Environment, key: string): Effect.Effect<unknown, SqlError> =>
  sql`DELETE FROM effect_iceberg_reservations WHERE location_key = ${key}`

/** Notes whose files a folder holds, for as long as nobody takes it. */
export const leave = (
  env: CatalogEnvironment,
  identifier: Identifier,
  key: string | null
): Effect.Effect<unknown, SqlError> =>
  key === null ? Effect.void : Effect.zipRight(release(env, key), insert(env, identifier, key, null))

/** Keeps other tables out of a folder while a credential for a staged one may reach it. */
export const stage = (env: CatalogEnvironment, identifier: Identifier, key: string): Effect.Effect<unknown, SqlError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    Effect.zipRight(
      env.sql`DELETE FROM effect_iceberg_reservations WHERE expires_ms <= ${now}`,
      insert(env, identifier, key, now + stagedMs)
    )
  )

const inForce = ({ sql }: Environment, now: number): Fragment => sql`(expires_ms IS NULL OR expires_ms > ${now})`

/** Whether exactly this folder is an entry's, or reserved. */
export const isTaken = (env: Environment, key: string): Effect.Effect<boolean, SqlError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    Effect.map(
      env.sql`
        SELECT 1 FROM iceberg_tables WHERE location_key = ${key}
        UNION ALL SELECT 1 FROM effect_iceberg_reservations WHERE location_key = ${key} AND ${inForce(env, now)} LIMIT 1`,
      (rows) => rows.length > 0
    )
  )

/** Refuses a location that overlaps a reserved one, unless the caller may have it. The refusal names nobody. */
export const check = (
  env: CatalogEnvironment,
  identifier: Identifier,
  location: string
): Effect.Effect<void, CatalogError | SqlError> =>
  Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const judge = yield* FiberRef.get(Claims.judge)
    const rows = yield* env.sql<Row>`
      SELECT DISTINCT catalog_name, table_namespace, table_name, expires_ms FROM effect_iceberg_reservations
      WHERE ${Places.overlapping(env, Locations.keyOf(location))} AND ${inForce(env, now)}`

    for (const { catalog_name: catalog, table_namespace: namespace, table_name: name, expires_ms: expiry } of rows) {
      if (catalog === env.catalog && namespace === identifier.namespace.join(".") && name === identifier.name) continue
      if (expiry !== null) {
        return yield* new Forbidden({ reason: `the location ${location} overlaps that of a staged table` })
      }
      const former = { catalog, namespace: namespace.split("."), name }
      if (!(yield* judge(former, { catalog: env.catalog, ...identifier }))) {
        return yield* new Forbidden({
          reason: `the location ${location} holds the files of a former table that the caller has no rights to`
        })
      }
    }
  })
