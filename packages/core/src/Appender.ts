/** Gathers the small writes of many fibers into few commits. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type * as Identifier from "@effect-iceberg/format/Identifier"
import { currentSchema } from "@effect-iceberg/format/TableMetadata"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { Catalogs } from "./Catalogs.js"
import { check, count, duration, type Rules } from "./internal/options.js"
import * as Batcher from "./internal/write/batcher.js"
import { whole } from "./internal/whole.js"
import { halving, lastWins, type RowsByCall, sizeOf } from "./internal/write/flush.js"
import { encoder } from "./internal/write/rows.js"
import * as WriteRules from "./internal/write/rules.js"
import { type Body, run } from "./internal/write/target.js"
import { authorityKey } from "./private/Callers.js"
import * as Policies from "./private/Policies.js"
import { toCells } from "./private/Rows.js"
import type { QueryError } from "./QueryError.js"
import * as Session from "./Session.js"
import { type Counts, TableWriter, type UpsertOptions } from "./TableWriter.js"
import * as Transaction from "./Transaction.js"
import type { Encoding } from "./Write.js"

/** When a batch is written, beside the options of `Write.upsert`. A call is never split, however large it is. */
export interface Options extends UpsertOptions {
  /** The most rows in a batch; 100,000 by default. */
  readonly maxRows?: number | undefined
  /** About the most memory in a batch; 16 MiB by default. */
  readonly maxBytes?: number | undefined
  /** How long a batch waits for more rows; 20 ms by default. It also fills while the one before it is written. */
  readonly maxDelay?: Duration.DurationInput | undefined
  /** The most memory in all the batches that are being written at one time; 128 MiB by default. */
  readonly bufferBytes?: number | undefined
}

/** The commit that a call's rows landed in. A call with no rows has none. */
export interface Receipt {
  readonly snapshotId: bigint | undefined
}

/**
 * Writes to one table for any number of fibers and sessions. Each call succeeds once its rows are committed, all or
 * none. Only calls with the same authority share a commit: their contexts differ at most in the session id.
 */
export interface Appender<A, R = never> {
  readonly append: (rows: ReadonlyArray<A>) => Effect.Effect<Receipt, QueryError, Session.Session | R>
  /** Where calls in one batch have the same key, the later one's row stands. */
  readonly upsert: (rows: ReadonlyArray<A>) => Effect.Effect<Receipt, QueryError, Session.Session | R>
}

const rules: Rules<Options & Encoding<unknown, unknown, never>> = {
  maxRows: count,
  maxBytes: count,
  maxDelay: duration,
  bufferBytes: count,
  schema: WriteRules.schema,
  ...WriteRules.upsert
}

const mebibyte = 2 ** 20

/**
 * An appender for the table with this name. Closing the scope writes what is waiting, and refuses later calls.
 *
 * @example
 * const events = yield* Appender.make("app.events", { schema: Event })
 * yield* events.append([event]).pipe(Session.withSession(caller))
 */
export const make = <A extends object = object, I = A, R = never>(
  name: Identifier.Input,
  options: Options & Encoding<A, I, R> = {}
): Effect.Effect<Appender<A, R>, Invalid, Catalogs | TableWriter | Scope> =>
  Effect.gen(function* () {
    yield* check("Appender.make", rules, options)
    const { branch, keys, schema, summary } = options
    const {
      maxRows = 100_000,
      maxBytes = 16 * mebibyte,
      maxDelay = "20 millis",
      bufferBytes = 128 * mebibyte
    } = options
    const services = (yield* Policies.visible).pipe(
      Context.add(Catalogs, yield* Catalogs),
      Context.add(TableWriter, yield* TableWriter)
    )
    const closed = new Invalid({ reason: "The appender's scope has closed" })
    const batcher = yield* Batcher.make<Receipt, QueryError>({ maxRows, maxBytes, maxDelay, bufferBytes }, closed)
    const encode = encoder(schema)

    const streamOf = <Owner>(rows: ReadonlyArray<unknown>, { base }: Transaction.Transaction<Owner>) =>
      whole(Effect.sync(() => toCells(schema, currentSchema(base.metadata).fields)(rows)))

    const flushWith = (readsRows: boolean, bodyOf: (rowsByCall: RowsByCall) => Body<Counts, QueryError, never>) =>
      halving((rowsByCall) =>
        run(name, bodyOf(rowsByCall), { readsRows, isRepeatable: true }).pipe(
          Effect.map(({ snapshotId }): Receipt => ({ snapshotId })),
          Effect.provide(services)
        )
      )

    const appendAll = flushWith(
      false,
      (rowsByCall) => (writer, transaction) =>
        writer.append(transaction, streamOf(rowsByCall.flat(), transaction), { branch, summary })
    )

    const upsertAll = flushWith(true, (rowsByCall) => (writer, transaction) => {
      const { standing, superseded } = lastWins(transaction.base.metadata, keys, rowsByCall)
      // Rows that never land must still fit the table, so they go to a transaction that is abandoned.
      const checkSuperseded = Effect.scoped(
        Effect.flatMap(Transaction.begin(transaction.base), (trial) =>
          writer.append(trial, streamOf(superseded, trial), {})
        )
      )
      const write = writer.upsert(transaction, streamOf(standing, transaction), { branch, keys, summary })
      return superseded.length === 0 ? write : Effect.zipRight(checkSuperseded, write)
    })

    const submit = (operation: string, flush: typeof appendAll) =>
      Effect.fnUntraced(function* (given: ReadonlyArray<A>) {
        const context = yield* Session.current
        const rows = yield* encode(given, 0)
        if (rows.length === 0) return { snapshotId: undefined }
        // A policy may be provided around one request, and then holds for that request's rows alone.
        const lane = [operation, authorityKey(context), ...(yield* Policies.visible).unsafeMap.keys()].join()
        return yield* batcher.submit(lane, { rows: [...rows], bytes: sizeOf(rows, maxBytes) }, flush)
      })
    return { append: submit("append", appendAll), upsert: submit("upsert", upsertAll) }
  })
