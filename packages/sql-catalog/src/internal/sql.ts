/** How the catalog runs its statements, and what their failures become. */
import { CatalogUnavailable } from "@effect-iceberg/core/CatalogError"
import { type SqlClient, TransactionConnection } from "@effect/sql/SqlClient"
import { SqlError } from "@effect/sql/SqlError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"

const untrustedCertificate =
  "Name its authority's certificate with sslrootcert=FILE in the URL, or encrypt without a check by sslmode=require"

/** By PostgreSQL's code for an error, or Node's. */
const remedies = new Map([
  [
    "42501",
    "The first start of each release creates and alters tables, so make it with a role that may. After that a role needs only SELECT, INSERT, UPDATE and DELETE on them"
  ],
  ["DEPTH_ZERO_SELF_SIGNED_CERT", untrustedCertificate],
  ["SELF_SIGNED_CERT_IN_CHAIN", untrustedCertificate],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", untrustedCertificate],
  ["UNABLE_TO_GET_ISSUER_CERT_LOCALLY", untrustedCertificate]
])

/** A driver's error may hold the URL and the parameters, so only its message is kept. */
export const unavailable = ({ cause, message }: SqlError): CatalogUnavailable => {
  if (!(cause instanceof Error) || cause.message === "") return new CatalogUnavailable({ reason: message })
  const remedy = "code" in cause ? remedies.get(String(cause.code)) : undefined
  return new CatalogUnavailable({ reason: `its database failed: ${cause.message}${remedy ? `. ${remedy}` : ""}` })
}

/** `withTransaction` reports a failed COMMIT or ROLLBACK as a defect. */
export const catchEndFailure = <A, E, R, E2>(
  effect: Effect.Effect<A, E, R>,
  onError: (error: SqlError) => E2
): Effect.Effect<A, E | E2, R> =>
  Effect.catchSomeDefect(effect, (defect) =>
    defect instanceof SqlError ? Option.some(Effect.fail(onError(defect))) : Option.none()
  )

/** `@effect/sql` sends a statement to whichever transaction is open in the context, even one of another database. */
const outsideTransaction = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.withFiberRuntime((fiber) =>
    Option.isNone(Context.getOption(fiber.currentContext, TransactionConnection))
      ? effect
      : Effect.mapInputContext(effect, (context: Context.Context<never>) =>
          Context.omit(TransactionConnection)(context)
        )
  )

/** The edge of every operation. */
export const operation = <A, E>(
  effect: Effect.Effect<A, E | SqlError>
): Effect.Effect<A, Exclude<E, SqlError> | CatalogUnavailable> =>
  outsideTransaction(
    Effect.catchAllCause(effect, (cause) =>
      Effect.catchIf(
        catchEndFailure(Effect.failCause(cause), unavailable),
        (error) => error instanceof SqlError,
        (error) => unavailable(error)
      )
    )
  )

/** An operation that only reads. An interruption need not wait until PostgreSQL, which may be silent, has cancelled it. */
export const query = <A, E>(
  sql: SqlClient,
  effect: Effect.Effect<A, E | SqlError>
): Effect.Effect<A, Exclude<E, SqlError> | CatalogUnavailable> =>
  sql.onDialectOrElse({ pg: () => Effect.disconnect(operation(effect)), orElse: () => operation(effect) })

/** Runs last in the transaction that changes the catalog. Each operation has at most one such that commits. */
export const companion = FiberRef.unsafeMake<Effect.Effect<unknown, SqlError>>(Effect.void, {
  join: (parent) => parent
})

/** A transaction that changes the catalog. */
export const transaction = <A, E, R>(
  sql: SqlClient,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> =>
  sql.withTransaction(Effect.zipLeft(effect, Effect.flatten(FiberRef.get(companion))))

/** "iceberg" in ASCII. */
const advisoryLock = "29664159648281191"

/** Makes the open transaction wait for all others that do this, in any process. In SQLite, every transaction waits. */
export const lock = (sql: SqlClient): Effect.Effect<unknown, SqlError> =>
  sql.onDialectOrElse({
    pg: () => sql`SELECT pg_advisory_xact_lock(${sql.literal(advisoryLock)})`,
    orElse: () => Effect.void
  })

/** For a change that depends on more than the row that it writes. */
export const exclusively = <A, E, R>(
  sql: SqlClient,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> => transaction(sql, Effect.zipRight(lock(sql), effect))
