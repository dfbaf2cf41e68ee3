/** Changes a table's rows without SQL. */
import type * as Identifier from "@effect-iceberg/format/Identifier"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import type { SnapshotOptions } from "./Action.js"
import type { Catalogs } from "./Catalogs.js"
import * as Options from "./internal/options.js"
import { encoded, isStream } from "./internal/write/rows.js"
import * as Rules from "./internal/write/rules.js"
import { type AnyTarget, type Body, type Landed, run } from "./internal/write/target.js"
import type { WriteResult } from "./QueryEngine.js"
import type { QueryError } from "./QueryError.js"
import type * as Session from "./Session.js"
import type { Table } from "./Table.js"
import type * as TableWriter from "./TableWriter.js"
import type * as Transaction from "./Transaction.js"

/**
 * What a write goes to.
 *
 * - A name is loaded under the session and committed. After a conflict the write is redone, unless it reads a `Stream`.
 * - A `Table` is changed as it was loaded, and committed. A conflict with what was committed since is an error.
 * - A `Transaction` takes the write as one more action, so the result has no snapshot id yet.
 */
export type Target<R> = Identifier.Input | Table<R> | Transaction.Transaction<R>

/** What a write to this kind of target requires. */
export type Requirements<T> =
  | TableWriter.TableWriter
  | (T extends Table<infer R> ? R : T extends Transaction.Transaction<infer R> ? R : Catalogs | Session.Session)

/** Objects keyed by column name. A column that is left out gets its default, and a value that would be cut is refused. */
export type Rows<A, E, R> = ReadonlyArray<A> | Stream.Stream<A, E, R>

/** How rows become column values. */
export interface Encoding<A, I, R> {
  /** Encodes each row before it is written. A key that it does not know is refused. */
  readonly schema?: Schema.Schema<A, I, R> | undefined
}

/** A write of rows from an array or a `Stream`. Without `NoInfer`, `Effect.all` would make its requirements `any`. */
export type WriteRows<Options> = <T extends AnyTarget, A extends object, E = never, R = never, I = A, R2 = never>(
  target: T,
  rows: Rows<A, E, R>,
  options?: Options & Encoding<A, I, R2>
) => Effect.Effect<WriteResult, QueryError | NoInfer<E>, Requirements<T> | NoInfer<R | R2>>

const writeRows = (
  operation: "append" | "overwrite" | "upsert",
  own: Options.Rules<SnapshotOptions>
): WriteRows<SnapshotOptions> => {
  const rules = { ...own, schema: Rules.schema }
  return (target, rows, options) =>
    Effect.flatMap(Options.check(`Write.${operation}`, rules, options), () =>
      run(
        target,
        (writer, transaction) =>
          writer[operation](transaction, encoded(transaction, rows, options?.schema), options ?? {}),
        {
          readsRows: operation !== "append",
          isRepeatable: !isStream(rows)
        }
      )
    )
}

const change = <T extends AnyTarget, A>(
  target: T,
  checkOptions: Effect.Effect<void, QueryError>,
  body: Body<A, QueryError, never>
): Effect.Effect<Landed<A>, QueryError, Requirements<T>> =>
  Effect.zipRight(checkOptions, run<T, A, QueryError, never>(target, body, { readsRows: true, isRepeatable: true }))

/** Adds rows, all in one snapshot and in bounded memory. */
export const append: WriteRows<SnapshotOptions> = writeRows("append", Rules.append)

/** Replaces the rows that `where` picks, or all rows, with these, in one snapshot. */
export const overwrite: WriteRows<TableWriter.OverwriteOptions> = writeRows("overwrite", Rules.overwrite)

/** Replaces each row whose key is among these, and adds the others. A key that comes twice is refused. */
export const upsert: WriteRows<TableWriter.UpsertOptions> = writeRows("upsert", Rules.upsert)

const deleteRows = <T extends AnyTarget>(
  target: T,
  options: TableWriter.FilterOptions
): Effect.Effect<WriteResult, QueryError, Requirements<T>> =>
  change<T, TableWriter.Counts>(target, Options.check("Write.delete", Rules.remove, options), (writer, transaction) =>
    writer.delete(transaction, options)
  )

export {
  /** Deletes the rows that `where` picks. A file whose rows all go is dropped, not rewritten. */
  deleteRows as delete
}

/** Sets columns in the rows that `where` picks. */
export const update = <T extends AnyTarget>(
  target: T,
  options: TableWriter.UpdateOptions
): Effect.Effect<WriteResult, QueryError, Requirements<T>> =>
  change<T, TableWriter.Counts>(target, Options.check("Write.update", Rules.update, options), (writer, transaction) =>
    writer.update(transaction, options)
  )

/** Rewrites small files, and files with deletes, into files of the target size. The rows stay the same. */
export const compact = <T extends AnyTarget>(
  target: T,
  options: TableWriter.CompactOptions = {}
): Effect.Effect<TableWriter.Compaction & Pick<WriteResult, "snapshotId">, QueryError, Requirements<T>> =>
  change<T, TableWriter.Compaction>(
    target,
    Options.check("Write.compact", Rules.compact, options),
    (writer, transaction) => writer.compact(transaction, options)
  )

export { importFiles as import } from "./internal/write/import.js"
