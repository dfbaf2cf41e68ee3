/**
 * Applies a request at most once under its `Idempotency-Key`.
 *
 * A key is written in the very transaction that changes the catalog, and a refusal is written before it is sent. The
 * primary key lets only one of those happen. So there is no claim to hold or to time out: a try that crashed left
 * either both its change and its key or neither, and of tries that race, all report what the first to finish did.
 */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Components from "@effect-iceberg/sql-catalog/private/Components"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Secrets from "../auth/secrets.js"
import { makeSweeper, stored } from "../database.js"
import { type Answer, failed, type Failure, Refusal } from "./answer.js"

/** What clients are told. Keys are kept for twice as long, to allow for clocks and queues. */
export const advertisedLifetime = "PT30M"
const keptMs = 60 * 60_000

export interface Attempt<R> {
  readonly key: string
  readonly identity: string
  /** All that the request says. */
  readonly request: string
  /** Changes the catalog in at most one transaction. */
  readonly run: Effect.Effect<Answer, Failure, R>
  /** The reply for a change that landed earlier. */
  readonly replay: Effect.Effect<Answer, Failure, R>
  /** Whether the first reply is worth a second write, because `replay` can only come close to it. */
  readonly keepsReply: boolean
}

export type Once = <R>(attempt: Attempt<R>) => Effect.Effect<Answer, Failure, R>

interface Row {
  readonly request_hash: string
  readonly status: number | null
  readonly body: string | null
}

const uuidPattern = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/

const reused = (): Refusal =>
  new Refusal({
    code: 422,
    type: "UnprocessableEntityException",
    message: "The Idempotency-Key has been used for another request"
  })

export const make = (sql: SqlClient): Once => {
  const sweep = makeSweeper(sql, "effect_iceberg_idempotency_keys")

  return <R>({ identity, keepsReply, replay, run, ...attempt }: Attempt<R>) =>
    Effect.gen(function* () {
      const key = attempt.key.toLowerCase()
      if (!uuidPattern.test(key)) return yield* new Invalid({ reason: "The Idempotency-Key must be a UUID" })
      const hash = Secrets.hash(attempt.request)
      const isThisKey = sql`idempotency_key = ${key} AND identity = ${identity}`

      const earlierAnswer: Effect.Effect<Answer | undefined, Failure, R> = Effect.flatMap(
        stored(sql<Row>`SELECT request_hash, status, body FROM effect_iceberg_idempotency_keys WHERE ${isThisKey}`),
        ([row]) => {
          if (row === undefined) return Effect.succeed(undefined)
          if (row.request_hash !== hash) return reused()
          return row.status === null ? replay : Effect.succeed({ status: row.status, body: row.body ?? undefined })
        }
      )

      yield* sweep
      const earlier = yield* earlierAnswer
      if (earlier !== undefined) return earlier

      const expiresMs = (yield* Clock.currentTimeMillis) + keptMs
      const insert = (refusal?: Answer) => sql`
        INSERT INTO effect_iceberg_idempotency_keys (idempotency_key, identity, request_hash, status, body, expires_ms)
        VALUES (${key}, ${identity}, ${hash}, ${refusal?.status ?? null}, ${refusal?.body ?? null}, ${expiresMs})`

      const outcome = yield* Effect.either(run.pipe(Components.alongside(insert())))
      if (Either.isRight(outcome)) {
        const { body = null, status } = outcome.right
        const keep = sql`UPDATE effect_iceberg_idempotency_keys SET status = ${status}, body = ${body} WHERE ${isThisKey}`
        if (keepsReply) yield* Effect.ignore(keep)
        return outcome.right
      }

      const refusal = failed(outcome.left)
      if (refusal.status < 500) {
        const written = yield* stored(sql`${insert(refusal)} ON CONFLICT DO NOTHING RETURNING 1`)
        if (written.length > 0) return refusal
      }
      // A purge can drop its table and then fail to delete the files, which the first reply must say.
      return outcome.left._tag === "StorageFailure" ? refusal : ((yield* earlierAnswer) ?? refusal)
    })
}
