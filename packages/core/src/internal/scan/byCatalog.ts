/** Scans that the table's catalog plans. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { CatalogError } from "../../CatalogError.js"
import type { Options, Task } from "../../Scan.js"
import type { ScanPlanner } from "../../ScanPlanner.js"
import type { Table } from "../../Table.js"
import { type Target, targetOf } from "./planner.js"
import { refuseTask } from "./refusals.js"

export interface CatalogPlan<R> extends Target {
  readonly tasks: Stream.Stream<Task, CatalogError, R>
}

/** The catalog has chosen each task's deletes, and sends no sequence numbers. */
export const planByCatalog = <R>(
  table: Table<R>,
  planner: ScanPlanner<R>,
  options: Options
): Effect.Effect<CatalogPlan<R>, CatalogError, R> =>
  Effect.map(targetOf(table, options), ({ filter, schema, snapshot }) => {
    if (snapshot === undefined || filter.kind === "false") return { filter, schema, snapshot, tasks: Stream.empty }
    const { appendedAfter, columns, statistics } = options
    const tasks = Stream.mapEffect(
      planner({ snapshot, schema, filter, columns, appendedAfter, statistics }),
      ({ deletes, file }) => {
        const task = { file, deletes, sequenceNumber: 0n }
        return refuseTask(task) ?? Effect.succeed(task)
      }
    )
    return { filter, schema, snapshot, tasks }
  })
