/** The rows that commits inserted, updated and deleted, as a stream that can follow a table and resume. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { Selector, Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Chunk from "effect/Chunk"
import type { DurationInput } from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import * as Batch from "./Batch.js"
import type { CatalogError, TableReplaced } from "./CatalogError.js"
import { check } from "./internal/options.js"
import { toReadError } from "./internal/readError.js"
import * as ReadRules from "./internal/scan/rules.js"
import * as ChangeScan from "./private/ChangeScan.js"
import * as Counts from "./private/Counts.js"
import * as Rows from "./private/Rows.js"
import type { ReadError } from "./QueryError.js"
import { checkOwner, refresh, type Table } from "./Table.js"
import { TableReader } from "./TableReader.js"

const types = ["INSERT", "DELETE", "UPDATE_BEFORE", "UPDATE_AFTER"] as const

/** What happened to a row. An update is two changes, and its `UPDATE_AFTER` comes right after its `UPDATE_BEFORE`. */
export type ChangeType = (typeof types)[number]

/** One row that one commit changed. */
export interface Change<A> {
  readonly type: ChangeType
  readonly row: A
  /** The snapshot that made the change. */
  readonly snapshotId: bigint
  /**
   * What to store once this change is handled, and to pass as `after` to go on. It moves with a commit's last change, so
   * a commit that was handled in part comes again whole. It is `undefined` within the first commit of a table.
   */
  readonly resumeAfter: bigint | undefined
}

/** A commit, with its changes. They are read when that stream is run. */
export interface Commit<A, R> {
  readonly snapshot: Snapshot
  readonly changes: Stream.Stream<Change<A>, ReadError, R>
}

/** Which changes to read. */
export interface Options {
  /** The snapshot whose later changes are wanted. Without it, the rows of the oldest snapshot come first, as inserts. */
  readonly after?: bigint | Selector | undefined
  /** The last snapshot, or a branch. By default it is `main`. Rows have the columns that a read of it has. */
  readonly to?: Selector | undefined
  /** Top-level columns; all by default. Changes are found by comparing all of them. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** Never ends: loads the table again, under the same session, this long after it has caught up. */
  readonly follow?: DurationInput | undefined
}

const isChangeType = (value: unknown): value is ChangeType => types.some((type) => type === value)

const changesOf = <A, I, R, R2>(
  decoder: Batch.Decoder<A, I, R2>,
  table: Table<R>,
  commit: ChangeScan.Commit,
  { columns, to }: Options
): Stream.Stream<Change<A>, ReadError, TableReader | R | R2> =>
  Stream.unwrap(
    Effect.map(TableReader, (reader) => {
      const { parentSnapshotId, snapshotId } = commit.snapshot
      const resumeAfter = commit.isFirst ? undefined : parentSnapshotId
      const decode = Rows.counting(Rows.decoder(decoder))
      // Which change is the last shows only when the batches end, so one is always held back.
      let held: Change<A> | undefined

      const toChanges = ({
        columns: all,
        rowCount,
        values
      }: Batch.Batch): Effect.Effect<Array<Change<A>>, ReadError, R2> =>
        Effect.map(decode(Batch.toRows({ columns: all.slice(1), rowCount, values: values.slice(1) })), (rows) => {
          const changes = held === undefined ? [] : [held]
          rows.forEach((row, index) => {
            const type = values[0]?.[index]
            if (!isChangeType(type)) throw new TypeError("A reader gave a change of no known type")
            changes.push({ type, row, snapshotId, resumeAfter })
          })
          held = changes.pop()
          return changes
        })
      return reader
        .changes(table, { snapshotId, isFirst: commit.isFirst, at: to, columns })
        .pipe(
          Stream.mapError(toReadError),
          Stream.mapEffect(toChanges),
          Stream.flattenIterables,
          Stream.concat(
            Stream.suspend(() => (held ? Stream.succeed({ ...held, resumeAfter: snapshotId }) : Stream.empty))
          )
        )
    })
  )

const toError = (error: CatalogError): ReadError | TableReplaced =>
  error._tag === "TableReplaced" ? error : toReadError(error)

/**
 * Each commit in turn, oldest first, for a consumer that handles a commit as one transaction. Those that changed no row,
 * such as compactions, come too, so that a stored snapshot id keeps up with expiry.
 */
export const commits = <A, R, I = unknown, R2 = never>(
  decoder: Batch.Decoder<A, I, R2>,
  table: Table<R>,
  options: Options = {}
): Stream.Stream<Commit<A, TableReader | R | R2>, ReadError | TableReplaced, R> => {
  const checked = check("Changes", ReadRules.changes, options)
  if (Either.isLeft(checked)) return Stream.fail(checked.left)
  const { follow, to } = options
  if (follow !== undefined && to !== undefined && !("ref" in to)) {
    return Stream.fail(new Invalid({ reason: "Changes can follow a branch, and not a snapshot or a time" }))
  }
  const start = typeof options.after === "bigint" ? { snapshotId: options.after } : options.after
  const given: Effect.Effect<Table<R>, CatalogError, R> = Effect.as(checkOwner(table), table)

  return Stream.paginateChunkEffect({ after: start, load: given }, ({ after, load }) =>
    Effect.gen(function* () {
      const loaded = yield* load
      const found = yield* ChangeScan.commitsBetween(loaded.metadata, after, to)
      const page = found.map((commit) => ({
        snapshot: loaded.restrictions === undefined ? commit.snapshot : Counts.omit(commit.snapshot),
        changes: ChangeScan.changesRows(commit) ? changesOf(decoder, loaded, commit, options) : Stream.empty
      }))
      // A branch or a time stands for the snapshot that it meant at first.
      const last = found.at(-1)?.snapshot ?? (yield* TableMetadata.select(loaded.metadata, to)).snapshot
      const next =
        follow === undefined
          ? Option.none()
          : Option.some({ after: last && { snapshotId: last.snapshotId }, load: Effect.delay(refresh(loaded), follow) })
      return [Chunk.unsafeFromArray(page), next] as const
    }).pipe(Effect.mapError(toError))
  )
}

/** The changes of each commit in turn. Within a commit, deletes come first, then updates, and then inserts. */
export const stream = <A, R, I = unknown, R2 = never>(
  decoder: Batch.Decoder<A, I, R2>,
  table: Table<R>,
  options?: Options
): Stream.Stream<Change<A>, ReadError | TableReplaced, TableReader | R | NoInfer<R2>> =>
  Stream.flatMap(commits(decoder, table, options), ({ changes }) => changes)
