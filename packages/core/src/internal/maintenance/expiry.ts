/** Expires snapshots, and then deletes the files that only they reached. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Action from "../../Action.js"
import type { CatalogError } from "../../CatalogError.js"
import type { CommitError } from "../../CommitError.js"
import type { Expired, Options } from "../../Maintenance.js"
import { refresh, type Table } from "../../Table.js"
import * as Loop from "../commit/loop.js"
import * as State from "../commit/state.js"
import { expiredFiles } from "./expiredFiles.js"
import { checkDeletable, isOwnedBy } from "./ownFiles.js"
import * as Reporting from "./progress.js"
import { onLatest } from "./reachable.js"

/** The table before and after the expiry's commit. */
const commit = <R>(
  table: Table<R>,
  retention: Action.Retention,
  dryRun: boolean
): Effect.Effect<readonly [Table<R>, Table<R>], CommitError, R> =>
  Effect.scoped(
    Effect.gen(function* () {
      const transaction = yield* State.begin(table)
      yield* transaction.add(Action.expireSnapshots(retention))
      if (dryRun) return [table, yield* transaction.current] as const

      const landed = (yield* Loop.commitAll([yield* State.seal(transaction)]))[0]!
      return [landed.proposal.before, landed.table] as const
    })
  )

/**
 * No requirement can protect a ref that does not exist yet, and some catalogs drop a ref with its snapshot. So this
 * reads the metadata files that were written between the expiry's load and its commit, and gives the expired snapshots
 * that someone named there.
 */
const namedMeanwhile = <R>(
  before: Table<R>,
  after: Table<R>,
  expired: ReadonlyArray<Snapshot>
): Effect.Effect<ReadonlyArray<Snapshot>, CatalogError, R> =>
  Effect.gen(function* () {
    const log = after.metadata.metadataLog.map((entry) => entry.metadataFile)
    const named = new Set<Snapshot>()
    for (const file of log.slice(log.findLastIndex((one) => one === before.metadataLocation) + 1)) {
      const { refs } = yield* Effect.flatMap(after.files.read(file), TableMetadata.decode)
      for (const [name, { snapshotId }] of refs) {
        const snapshot = expired.find((one) => one.snapshotId === snapshotId)
        if (snapshot === undefined || before.metadata.refs.get(name)?.snapshotId === snapshotId) continue
        named.add(snapshot)
        yield* Effect.logWarning(
          `"${name}" was set to snapshot ${snapshotId} of ${Identifier.format(after.identifier)} while it expired. ` +
            `Its files stay, and ${file} still has it`
        )
      }
    }
    return [...named]
  })

export const expireSnapshots = <R>(
  table: Table<R>,
  options: Action.Retention & Options
): Effect.Effect<Expired<R>, CommitError, R> =>
  Effect.gen(function* () {
    const { dryRun = false, force = false, onProgress = Reporting.silent } = options
    const latest = yield* refresh(table)
    yield* checkDeletable(latest, "expire snapshots of", force)
    const [before, after] = yield* commit(latest, options, dryRun)

    const retained = new Set(after.metadata.snapshots.map((snapshot) => snapshot.snapshotId))
    const expired = before.metadata.snapshots.filter((snapshot) => !retained.has(snapshot.snapshotId))
    const named = dryRun || expired.length === 0 ? [] : yield* namedMeanwhile(before, after, expired)
    const unreachedBy = (state: Table<R>): Effect.Effect<ReadonlyArray<string>, CatalogError, R> => {
      const metadata = { ...state.metadata, snapshots: [...state.metadata.snapshots, ...named] }
      return expiredFiles({ before, expired, after: { ...state, metadata } }, onProgress)
    }
    const unreached = yield* onLatest(after, unreachedBy)

    const [sparedFiles, deletedFiles] = Arr.partition(unreached, force ? () => true : isOwnedBy(after.metadata))
    if (sparedFiles.length > 0) {
      yield* Effect.logWarning(
        `Expiry spares ${sparedFiles.length} of the files of ${Identifier.format(table.identifier)}, such as ` +
          `${sparedFiles[0]}: they were added in place or lie outside its folders, so it does not own them`
      )
    }
    if (!dryRun) yield* Reporting.deleteReporting(after, deletedFiles, onProgress)
    const expiredSnapshots = expired.map((snapshot) => snapshot.snapshotId)
    return { table: dryRun ? before : after, expiredSnapshots, deletedFiles, sparedFiles }
  }).pipe(Effect.withSpan("iceberg.expire-snapshots", { captureStackTrace: false }))
