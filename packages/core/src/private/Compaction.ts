/** Chooses the data files that a compaction rewrites together. */
import type { Invalid } from "@effect-iceberg/format/FormatError"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Num from "effect/Number"
import type { Task } from "../Scan.js"
import type { CompactOptions } from "../TableWriter.js"

type Group = ReadonlyArray<Task>

/** A file is small below this share of the target size, and five small files are worth a rewrite, as in Java. */
const smallShare = 0.75
const minFiles = 5
/** Rewriting a file below this size costs no more than the commit does. */
const cheapBytes = 8 * 2 ** 20
const deletedShare = 0.1

const bytesOf = (tasks: Group): number => Num.sumAll(tasks.map((task) => task.file.sizeInBytes))

/** Runs of tasks that each reach `bytes`, but for the last. */
const runsOf = (tasks: Group, bytes: number): ReadonlyArray<Group> => {
  const runs: Array<Array<Task>> = []
  let room = 0
  for (const task of tasks) {
    if (room <= 0) {
      runs.push([])
      room = bytes
    }
    runs.at(-1)!.push(task)
    room -= task.file.sizeInBytes
  }
  return runs
}

/** One short list of positions costs a reader less than a large file costs to write again. */
const hasCostlyDeletes = ({ deletes, file }: Task): boolean =>
  deletes.length > 1 ||
  deletes.some(
    (one) =>
      file.sizeInBytes < cheapBytes ||
      one.content === "equality-deletes" ||
      one.recordCount >= deletedShare * file.recordCount
  )

/** Leaves out each file that outweighs all the smaller ones, so that a row is rewritten only as its file doubles. */
const ofLikeSize = (tasks: Group): Group => {
  const outliers = new Set<Task>()
  let rest = bytesOf(tasks)
  for (const task of tasks.toSorted((a, b) => b.file.sizeInBytes - a.file.sizeInBytes)) {
    rest -= task.file.sizeInBytes
    if (task.file.sizeInBytes <= Math.max(cheapBytes, rest)) break
    if (!hasCostlyDeletes(task)) outliers.add(task)
  }
  return tasks.filter((task) => !outliers.has(task))
}

/** Each group holds about one file's worth of rows, and at most about `maxBytes`. */
export const groups = (
  { defaultSpecId, properties }: TableMetadata,
  tasks: Group,
  { all = false, worthwhile = false }: Pick<CompactOptions, "all" | "worthwhile">,
  maxBytes: number = Infinity
): Either.Either<ReadonlyArray<Group>, Invalid> =>
  Either.map(TableProperties.get(properties, "write.target-file-size-bytes"), (targetBytes) => {
    const isThrifty = worthwhile && !all
    const isDue = (task: Task): boolean =>
      isThrifty ? hasCostlyDeletes(task) : all || task.deletes.length > 0 || task.file.specId !== defaultSpecId
    const isWorthIt = (group: Group): boolean =>
      group.some(isDue) ||
      (group.length > 1 && (!isThrifty || group.length >= minFiles || bytesOf(group) >= targetBytes))

    const candidates = tasks.filter((task) => isDue(task) || task.file.sizeInBytes < smallShare * targetBytes)
    // Files of earlier specs go together, since their rows are partitioned afresh.
    const partitions = Arr.groupBy(candidates, ({ file }) =>
      file.specId === defaultSpecId ? PartitionSpec.key(defaultSpecId, file.partition) : "earlier"
    )
    const groupBytes = all ? maxBytes : Math.min(targetBytes, maxBytes)
    return Object.values(partitions)
      .flatMap((partition) => runsOf(isThrifty ? ofLikeSize(partition) : partition, groupBytes))
      .filter(isWorthIt)
  })
