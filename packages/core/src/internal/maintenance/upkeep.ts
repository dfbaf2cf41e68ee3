/** Looks at a table, and does only the maintenance that it needs. */
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Effect from "effect/Effect"
import * as Action from "../../Action.js"
import type { Report, Step, Task, UpkeepOptions } from "../../Maintenance.js"
import * as Compaction from "../../private/Compaction.js"
import type { QueryError } from "../../QueryError.js"
import * as Scan from "../../Scan.js"
import { refresh, type Table, whyNotOwned } from "../../Table.js"
import type { TableWriter } from "../../TableWriter.js"
import * as Transaction from "../../Transaction.js"
import { isSmall, rewriteManifests } from "../actions/rewriteManifests.js"
import { groupsOf, isRewritable } from "../commit/merge.js"
import { checkUnrestricted } from "../commit/restricted.js"
import { listManifests, mayHaveLiveFiles } from "../manifests/read.js"
import { expireSnapshots } from "./expiry.js"
import { removeOldOrphans } from "./orphans.js"
import { compact, danglingDeletes } from "./rewrites.js"

/** Does its work, or in a dry run only counts it, and says how much that is. It gives nothing if there is none. */
type Chore = <R>(
  table: Table<R>,
  options: UpkeepOptions
) => Effect.Effect<string | undefined, QueryError, R | TableWriter>

/** Fewer small manifests than this cost a reader next to nothing. */
const minManifests = 5

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

const compactFiles: Chore = (table, { dryRun, onProgress }) =>
  Effect.gen(function* () {
    const { tasks } = yield* Scan.plan(table)
    const due = (yield* Compaction.groups(table.metadata, tasks, { worthwhile: true })).flat().length
    if (due === 0) return undefined
    if (dryRun) return counted(due, "file")
    const { filesAdded, filesRemoved } = yield* compact(table, { worthwhile: true }, onProgress)
    return filesRemoved === 0 ? undefined : `${counted(filesRemoved, "file")} into ${filesAdded}`
  })

const removeDeletes: Chore = (table, { dryRun }) =>
  Effect.gen(function* () {
    const removed = yield* danglingDeletes(table)
    if (removed.length === 0) return undefined
    if (!dryRun) yield* Transaction.apply(table, Action.rewriteFiles({ added: [], removed }))
    return `${counted(removed.length, "delete file")} that no row needs`
  })

const mergeManifests: Chore = (table, { dryRun }) =>
  Effect.gen(function* () {
    const { metadata } = table
    const targetBytes = yield* TableProperties.get(metadata.properties, "commit.manifest.target-size-bytes")
    const small = (yield* listManifests(table, TableMetadata.currentSnapshot(metadata))).filter(
      (manifest) => mayHaveLiveFiles(manifest) && isSmall(manifest, targetBytes) && isRewritable(metadata, manifest)
    )
    if (groupsOf(small).every((group) => group.length < minManifests)) return undefined
    if (!dryRun) yield* Transaction.apply(table, rewriteManifests({}, "small"))
    return counted(small.length, "small manifest")
  })

const expire: Chore = (table, { dryRun, force, onProgress }) =>
  Effect.map(
    expireSnapshots(table, { dryRun, force, onProgress }),
    ({ deletedFiles, expiredSnapshots, sparedFiles }) => {
      if (expiredSnapshots.length === 0) return undefined
      const spared = sparedFiles.length === 0 ? "" : `, sparing ${sparedFiles.length} that the table does not own`
      return `${counted(expiredSnapshots.length, "snapshot")} and ${counted(deletedFiles.length, "file")}${spared}`
    }
  )

const removeOrphans: Chore = (table, { dryRun, force, onProgress }) =>
  Effect.map(removeOldOrphans(table, { dryRun, force, onProgress }), ({ bytes, orphans }) =>
    orphans.length === 0 ? undefined : `${counted(orphans.length, "file")} of ${counted(bytes, "byte")}`
  )

/** In order: each leaves work for those after it. */
const chores: ReadonlyArray<readonly [Task, Chore]> = [
  ["compact", compactFiles],
  ["remove-deletes", removeDeletes],
  ["rewrite-manifests", mergeManifests],
  ["expire-snapshots", expire],
  ["remove-orphans", removeOrphans]
]

export const tasks: ReadonlyArray<Task> = chores.map(([task]) => task)

/** Failures that leave the other tasks worth doing. Orphan removal commits nothing, so its `Forbidden` is our own. */
const isRefusal = (task: Task, { _tag }: QueryError): boolean =>
  _tag === "Unsupported" || _tag === "ValidationConflict" || (_tag === "Forbidden" && task === "remove-orphans")

const perform = <R>(
  table: Table<R>,
  [task, chore]: readonly [Task, Chore],
  options: UpkeepOptions
): Effect.Effect<ReadonlyArray<Step>, QueryError, R | TableWriter> =>
  Effect.gen(function* () {
    const deletesFiles = task === "expire-snapshots" || task === "remove-orphans"
    if (deletesFiles && !TableProperties.allows(table.metadata.properties, "gc.enabled")) {
      return [{ task, outcome: "skipped", detail: "the table property gc.enabled is not true" } satisfies Step]
    }
    // Another upkeep beside this one may expire the very snapshot that is being looked at.
    const detail = yield* Effect.flatMap(refresh(table), (latest) => chore(latest, options)).pipe(
      Effect.retry({ while: (error) => error._tag === "FileNotFound", times: 2 })
    )
    return detail === undefined ? [] : [{ task, outcome: options.dryRun ? "due" : "done", detail } satisfies Step]
  }).pipe(
    Effect.catchIf(
      (error) => isRefusal(task, error),
      (error) => Effect.succeed([{ task, outcome: "skipped", detail: error.message } satisfies Step])
    )
  )

export const maintain = <R>(
  table: Table<R>,
  options: UpkeepOptions
): Effect.Effect<Report, QueryError, R | TableWriter> =>
  Effect.gen(function* () {
    const { identifier } = table
    yield* checkUnrestricted(table, "maintain")
    const wanted = chores.filter(([task]) => !options.skip?.includes(task))

    // Even a compaction would write into the owner's folder.
    const why = options.force ? undefined : yield* whyNotOwned(table)
    if (why !== undefined) {
      const detail = `this catalog does not own the table's files: ${why}`
      return { identifier, steps: wanted.map(([task]): Step => ({ task, outcome: "skipped", detail })) }
    }
    return { identifier, steps: (yield* Effect.forEach(wanted, (chore) => perform(table, chore, options))).flat() }
  }).pipe(Effect.withSpan("iceberg.maintain", { captureStackTrace: false }))
