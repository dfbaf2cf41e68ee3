/** Runs the statements that keep a table fast and small. */
import * as Maintenance from "@effect-iceberg/core/Maintenance"
import type { Result } from "@effect-iceberg/core/QueryEngine"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { compact } from "../write/compact.js"
import { selectFiles } from "../write/selection.js"
import { noRows } from "../write/Workspace.js"
import { evaluateTime, listing, type Run, type Running, workspaceOf } from "./Run.js"
import type { Upkeep } from "../syntax/syntax.js"

const counts = (values: Readonly<Record<string, number>>): Result =>
  listing(Object.fromEntries(Object.keys(values).map((name) => [name, "BIGINT"])), [Object.values(values).map(BigInt)])

const optimize = Effect.fnUntraced(function* (run: Run, { all, target, where }: Extract<Upkeep, { kind: "optimize" }>) {
  const workspace = yield* workspaceOf(run, yield* run.writes.on(target.table), target)
  const filter = yield* selectFiles(workspace, target.alias, where)
  const done = yield* compact(workspace, filter, { all, onProgress: run.options.onProgress })
  const result = counts({
    files_removed: done.filesRemoved,
    files_added: done.filesAdded,
    bytes_removed: done.bytesRemoved,
    bytes_added: done.bytesAdded
  })
  return { ...result, write: { ...noRows, snapshotId: undefined } }
})

export const upkeep = (run: Run, statement: Upkeep): Running =>
  Effect.gen(function* () {
    if (statement.kind === "optimize") return yield* optimize(run, statement)

    const table = yield* run.tables.table(statement.table)
    const olderThanMs = statement.olderThan === undefined ? undefined : yield* evaluateTime(run, statement.olderThan)
    const shared = {
      dryRun: statement.dryRun,
      force: statement.force,
      onProgress: ({ done, step, total }: Maintenance.Progress) =>
        run.options.onProgress?.({ task: step, done, total }) ?? Effect.void
    }

    if (statement.kind === "expire-snapshots") {
      const done = yield* Maintenance.expireSnapshots(table, {
        ...shared,
        olderThanMs,
        retainLast: statement.retainLast
      })
      return counts({ snapshots_expired: done.expiredSnapshots.length, files_deleted: done.deletedFiles.length })
    }

    const nowMs = yield* Clock.currentTimeMillis
    const minAge = olderThanMs === undefined ? undefined : Math.max(0, nowMs - olderThanMs)
    const { orphans } = yield* Maintenance.removeOrphanFiles(table, { ...shared, minAge, allowRecent: statement.force })
    return listing(
      { location: "VARCHAR", size: "BIGINT" },
      orphans.map(({ location, size }) => [location, BigInt(size)])
    )
  })
