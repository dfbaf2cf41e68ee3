/** Plans files with no regard to a table's restrictions, for an engine that applies those to the rows itself. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CatalogError } from "../CatalogError.js"
import { concurrencyFor, inWaves, wavesOf } from "../internal/manifests/read.js"
import { planByCatalog } from "../internal/scan/byCatalog.js"
import { makePlanner, type PlannedManifest, type Planner } from "../internal/scan/planner.js"
import * as Spans from "./Spans.js"
import type { Options, Plan, Report, Task } from "../Scan.js"
import type { Table } from "../Table.js"
import * as Telemetry from "../Telemetry.js"
import { sum } from "./sum.js"
import { traverse } from "./traverse.js"

const makeReport = <R>(
  planner: Pick<Planner<R>, "manifests" | "deleteManifests" | "pruned">,
  planned: ReadonlyArray<PlannedManifest>,
  tasks: ReadonlyArray<Task>
): Report => {
  const deleteFiles = new Set<DataFile>()
  for (const task of tasks) for (const file of task.deletes) deleteFiles.add(file)

  return {
    manifestsRead: planner.manifests.length + planner.deleteManifests.length,
    manifestsPruned: planner.pruned.length,
    filesSelected: tasks.length,
    filesPrunedByManifest: sum(planner.pruned, ({ content, addedFilesCount = 0, existingFilesCount = 0 }) =>
      content === "data" ? addedFilesCount + existingFilesCount : 0
    ),
    filesPrunedByPartition: sum(planned, (manifest) => manifest.prunedByPartition),
    filesPrunedByMetrics: sum(planned, (manifest) => manifest.prunedByMetrics),
    bytesSelected: sum(tasks, (task) => task.file.sizeInBytes),
    bytesPruned: sum(planned, (manifest) => manifest.prunedBytes),
    deleteFiles: deleteFiles.size
  }
}

const spanAttributes = <R>(table: Table<R>): Record<string, string> => ({
  "iceberg.catalog": table.catalogName,
  "iceberg.subject": Identifier.format(table.identifier)
})

const planWhole = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  options: Options
): Effect.fn.Return<Plan, CatalogError, R> {
  if (table.planner !== undefined) {
    const { schema, snapshot, tasks: stream } = yield* planByCatalog(table, table.planner, options)
    const tasks = Chunk.toReadonlyArray(yield* Stream.runCollect(stream))
    return {
      snapshot,
      schema,
      tasks,
      report: makeReport({ manifests: [], deleteManifests: [], pruned: [] }, [], tasks)
    }
  }
  const planner = yield* makePlanner(table, options)
  const planned = yield* traverse(
    planner.manifests,
    (one) => planner.planManifest(one),
    concurrencyFor(table, planner.manifests)
  )
  const tasks = planned.flatMap((manifest) => manifest.tasks)
  const report = makeReport(planner, planned, tasks)

  yield* Spans.annotate(() => ({
    ...(planner.snapshot && { "iceberg.snapshot": String(planner.snapshot.snapshotId) }),
    ...Object.fromEntries(Object.entries(report).map(([name, count]) => [`iceberg.plan.${name}`, count]))
  }))
  return { snapshot: planner.snapshot, schema: planner.schema, tasks, report }
})

/** Plans the whole scan from the table's loaded metadata, without asking the catalog again. */
export const plan = <R>(table: Table<R>, options: Options = {}): Effect.Effect<Plan, CatalogError, R> =>
  Telemetry.step("plan", spanAttributes(table))(planWhole(table, options))

/** The same tasks in the same order as `plan`, but data manifests are read only as the stream is pulled. */
export const tasks = <R>(table: Table<R>, options: Options = {}): Stream.Stream<Task, CatalogError, R> =>
  table.planner !== undefined
    ? Stream.unwrap(Effect.map(planByCatalog(table, table.planner, options), (planned) => planned.tasks))
    : makePlanner(table, options).pipe(
        Telemetry.step("plan", spanAttributes(table)),
        Effect.map((planner) =>
          inWaves(planner.manifests, (manifest) =>
            Effect.map(
              Spans.withSpan(planner.planManifest(manifest), "iceberg.plan.manifest", spanAttributes(table)),
              (planned) => planned.tasks
            )
          )
        ),
        Stream.unwrap
      )

/** The fewest rows that a task has left after its deletes, if its manifests are right. */
export const promisedRows = ({ deletes, file }: Task): number =>
  Math.max(0, file.recordCount - sum(deletes, ({ recordCount }) => recordCount))

/** The first tasks of `plan` that promise this many rows, or all if they promise fewer. */
export const first = <R>(
  table: Table<R>,
  options: Options,
  rowCount: number
): Effect.Effect<ReadonlyArray<Task>, CatalogError, R> =>
  Effect.gen(function* () {
    const found: Array<Task> = []
    let missing = rowCount
    const take = (task: Task): boolean => {
      found.push(task)
      missing -= promisedRows(task)
      return missing > 0
    }
    if (table.planner !== undefined) {
      yield* Stream.runForEachWhile(tasks(table, options), (task) => Effect.succeed(take(task)))
      return found
    }

    const { manifests, planManifest } = yield* makePlanner(table, options)
    for (const wave of wavesOf(manifests)) {
      if (missing <= 0) break
      const planned = yield* traverse(wave, (one) => planManifest(one, missing), concurrencyFor(table, wave))
      for (const task of planned.flatMap((manifest) => manifest.tasks)) if (!take(task)) break
    }
    return found
  }).pipe(Telemetry.step("plan", spanAttributes(table)))
