/** Rewrites small files and files with deletes into fewer, clean ones. */
import * as Action from "@effect-iceberg/core/Action"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Compaction, CompactOptions } from "@effect-iceberg/core/TableWriter"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import type { Expression } from "@effect-iceberg/format/Expression"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Relation from "../table/Relation.js"
import { quoteName } from "../sql/types.js"
import { lineageOf, writeData } from "./dataFiles.js"
import { fileSettings, mebibyte } from "./settings.js"
import { inBatches, planTasks, sum, type Workspace } from "./Workspace.js"

/** A file is small below this share of the target size, as in Java. */
const smallShare = 0.75
const maxGroupBytes = 1024 * mebibyte

/** Files of earlier specs go together, since their rows are partitioned afresh. */
const groupsOf = (
  tasks: ReadonlyArray<Task>,
  { all, specId, targetBytes }: { readonly all: boolean; readonly specId: number; readonly targetBytes: number }
): ReadonlyArray<ReadonlyArray<Task>> => {
  const needsRewrite = ({ deletes, file }: Task): boolean => all || deletes.length > 0 || file.specId !== specId
  const candidates = tasks.filter((task) => needsRewrite(task) || task.file.sizeInBytes < smallShare * targetBytes)
  const partitions = Arr.groupBy(candidates, ({ file }) =>
    file.specId === specId ? PartitionSpec.key(specId, file.partition) : "earlier"
  )
  return Object.values(partitions)
    .flatMap((partition) => inBatches(partition, all ? maxGroupBytes : Math.min(targetBytes, maxGroupBytes)))
    .filter((group) => group.length > 1 || group.some(needsRewrite))
}

const rewrite = Effect.fnUntraced(function* <R>(workspace: Workspace<R>, tasks: ReadonlyArray<Task>) {
  const { schema, table } = workspace
  const lineage = lineageOf(table.metadata)
  const relation = yield* Relation.ofTasks(workspace, table, tasks, { schema, extras: lineage ?? {} })
  const columns = [...schema.fields.map(({ name }) => name), ...Object.values(lineage ?? {})].map(quoteName)
  return yield* writeData(workspace, `SELECT ${columns.join(", ")} FROM (${relation})`, {
    lineage: lineage !== undefined
  })
}, Effect.scoped)

export const compact = <R>(
  workspace: Workspace<R>,
  filter: Expression,
  { all = false, onProgress }: Pick<CompactOptions, "all" | "onProgress">
): Effect.Effect<Compaction, QueryError, R> =>
  Effect.gen(function* () {
    const { defaultSpecId: specId, properties } = workspace.table.metadata
    const { targetBytes } = yield* fileSettings(properties)
    const groups = groupsOf(yield* planTasks(workspace, { filter }), { all, specId, targetBytes })
    const removed = groups.flat().map((task) => task.file)

    const added: Array<DataFile> = []
    let done = 0
    const report = Effect.suspend(() => onProgress?.({ task: "compact", done, total: removed.length }) ?? Effect.void)
    yield* report
    for (const group of groups) {
      added.push(...(yield* rewrite(workspace, group)))
      done += group.length
      yield* report
    }
    if (groups.length > 0)
      yield* workspace.transaction.add(Action.rewriteFiles({ ...workspace.options, added, removed }))

    const size = (file: DataFile): number => file.sizeInBytes
    return {
      filesRemoved: removed.length,
      filesAdded: added.length,
      bytesRemoved: sum(removed, size),
      bytesAdded: sum(added, size)
    }
  })
