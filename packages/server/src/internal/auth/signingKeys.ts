/** The RSA keys of the access tokens. The newest signs, and each is retired by the next. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Jose from "jose"
import { createPrivateKey, createPublicKey, generateKeyPair, type KeyObject } from "node:crypto"
import { promisify } from "node:util"
import { stored } from "../database.js"

interface KeyPair {
  readonly kid: string
  readonly privateKey: KeyObject
  readonly publicKey: KeyObject
  readonly jwk: Readonly<Record<string, string>>
}

export interface SigningKey extends KeyPair {
  /** No token that the server signed with it lasts longer. So a retired key that leaks is soon worth nothing. */
  readonly lastExpiryMs: number
}

export interface SigningKeys {
  readonly current: Effect.Effect<SigningKey, CatalogError>
  /** The newest first. The database is asked each time, so a rotation holds at once in every process. */
  readonly all: Effect.Effect<ReadonlyArray<SigningKey>, CatalogError>
}

interface Row {
  readonly number: number
  readonly private_key: string
  readonly created_ms: number | string | null
  /** The longest life that any process gives to tokens of this key. */
  readonly lifetime_seconds: number | string | null
}

/** Allows for a token that was being signed during the rotation, and for the clocks of several machines. */
const marginMs = 60_000

const generate = Effect.promise(async () => {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 })
  return privateKey.export({ type: "pkcs8", format: "pem" }).toString()
})

const parse = async (pem: string): Promise<KeyPair> => {
  const privateKey = createPrivateKey(pem)
  const publicKey = createPublicKey(privateKey)
  const { n = "", e = "" } = publicKey.export({ format: "jwk" })
  const kid = await Jose.calculateJwkThumbprint({ kty: "RSA", n, e })
  return { kid, privateKey, publicKey, jwk: { kty: "RSA", use: "sig", alg: "RS256", kid, n, e } }
}

/** Adds a key, and gives its id. */
export const rotate = (sql: SqlClient): Effect.Effect<string, CatalogError> =>
  Effect.gen(function* () {
    const pem = yield* generate
    const now = yield* Clock.currentTimeMillis
    const added = yield* stored(sql`
      INSERT INTO effect_iceberg_signing_keys (number, private_key, created_ms)
      VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM effect_iceberg_signing_keys), ${pem}, ${now})
      ON CONFLICT DO NOTHING RETURNING 1`)
    return added.length === 0 ? yield* rotate(sql) : (yield* Effect.promise(() => parse(pem))).kid
  })

export const make = (sql: SqlClient, lifetimeSeconds: number): SigningKeys => {
  const pairs = new Map<string, KeyPair>()
  const rows = stored(sql<Row>`
    SELECT number, private_key, created_ms, lifetime_seconds FROM effect_iceberg_signing_keys ORDER BY number DESC`)

  const keyOf = (row: Row, successor: Row | undefined): Effect.Effect<SigningKey> =>
    Effect.gen(function* () {
      const pair = pairs.get(row.private_key) ?? (yield* Effect.promise(() => parse(row.private_key)))
      pairs.set(row.private_key, pair)
      const retiredMs = successor === undefined ? Infinity : Number(successor.created_ms)
      return { ...pair, lastExpiryMs: retiredMs + 1000 * Number(row.lifetime_seconds ?? lifetimeSeconds) + marginMs }
    })

  const current: SigningKeys["current"] = Effect.gen(function* () {
    const found = yield* rows
    if (!Arr.isNonEmptyReadonlyArray(found)) {
      // Of processes that start together on a new database, the first to store its key wins.
      const pem = yield* generate
      yield* stored(
        sql`INSERT INTO effect_iceberg_signing_keys (number, private_key) VALUES (1, ${pem}) ON CONFLICT DO NOTHING`
      )
      return yield* current
    }
    const [newest] = found
    if (Number(newest.lifetime_seconds) < lifetimeSeconds) {
      yield* stored(sql`
        UPDATE effect_iceberg_signing_keys SET lifetime_seconds = ${lifetimeSeconds}
        WHERE number = ${newest.number} AND COALESCE(lifetime_seconds, 0) < ${lifetimeSeconds}`)
    }
    return yield* keyOf(newest, undefined)
  })

  return {
    current,
    all: Effect.flatMap(rows, (found) => Effect.forEach(found, (row, index) => keyOf(row, found[index - 1])))
  }
}
