/** The tasks in a reply about a scan plan, whose partition values only the table's metadata can decode. */
import { partitionTypes } from "@effect-iceberg/core/private/PartitionTypes"
import type { PlannedTask } from "@effect-iceberg/core/ScanPlanner"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as ContentFileJson from "@effect-iceberg/format/private/ContentFileJson"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Either from "effect/Either"
import type * as Protocol from "./Protocol.js"

/** The members that a completed plan shares with a page of tasks. */
export type ScanTasks = Protocol.Reply<"fetchScanTasks">

/**
 * Each delete file is written once, and tasks name it by its place. Give the request's filter as `residual`, since
 * Java's client leaves that part of filtering to the plan.
 */
export const encode = (
  tasks: ReadonlyArray<PlannedTask>,
  metadata: TableMetadata,
  residual: unknown = true
): ScanTasks => {
  const specs = partitionTypes(metadata)
  const places = new Map<string, number>()
  const deleteFiles: Array<unknown> = []
  const placeOf = (file: DataFile): number => {
    // One Puffin file holds many deletion vectors.
    const key = `${file.contentOffset} ${file.location}`
    const place = places.get(key) ?? deleteFiles.push(ContentFileJson.write(file, specs)) - 1
    places.set(key, place)
    return place
  }
  const fileTasks = tasks.map(({ deletes, file }) => ({
    "data-file": ContentFileJson.write(file, specs),
    "delete-file-references": deletes.map(placeOf),
    "residual-filter": residual
  }))
  return { "file-scan-tasks": fileTasks, "delete-files": deleteFiles }
}

const malformed = (reason: string): Either.Either<never, Malformed> =>
  Either.left(new Malformed({ what: "scan plan", reason }))

/** The tasks that a reply itself holds. Bounds are kept only where `statistics` were asked for. */
export const decode = (
  reply: ScanTasks,
  metadata: TableMetadata,
  statistics: boolean
): Either.Either<ReadonlyArray<PlannedTask>, Malformed> =>
  Either.gen(function* () {
    const specs = partitionTypes(metadata)
    const read = (json: unknown) => ContentFileJson.read(json, specs, statistics)
    const deleteFiles = yield* Either.all((reply["delete-files"] ?? []).map(read))
    const tasks: Array<PlannedTask> = []
    for (const task of reply["file-scan-tasks"] ?? []) {
      const file = yield* read(task["data-file"])
      if (file.content !== "data") return yield* malformed("a task's data file holds deletes")
      const deletes: Array<DataFile> = []
      for (const place of task["delete-file-references"] ?? []) {
        const found = deleteFiles[place]
        if (found === undefined || found.content === "data") return yield* malformed(`it has no delete file ${place}`)
        deletes.push(found)
      }
      tasks.push({ file, deletes })
    }
    return tasks
  })
