/** The options that each kind of maintenance takes. A misspelt `dryRun` must not delete anything. */
import * as Predicate from "effect/Predicate"
import type { Retention } from "../../Action.js"
import type * as Maintenance from "../../Maintenance.js"
import { callback, duration, flag, listOf, number, required, type Rules } from "../options.js"
import { tasks } from "./upkeep.js"

const skip = listOf(tasks.join(", "), (value) => tasks.some((task) => task === value))
const namespace = listOf("names", Predicate.isString)
const common: Rules<Maintenance.Options> = { dryRun: flag, force: flag, onProgress: callback }

export const expiry: Rules<Retention & Maintenance.Options> = {
  olderThanMs: number,
  retainLast: number,
  snapshotIds: listOf("bigints", Predicate.isBigInt),
  ...common
}
export const erasure: Rules<Maintenance.EraseOptions> = {
  minAge: duration,
  allowRecent: flag,
  force: flag,
  onProgress: callback
}
export const orphans: Rules<Maintenance.OrphanOptions> = { ...erasure, ...common }
export const upkeep: Rules<Maintenance.UpkeepOptions> = { skip, ...common }
export const catalog: Rules<Maintenance.CatalogOptions> = { namespace, skip, dryRun: flag, onProgress: callback }
export const schedule: Rules<Maintenance.ScheduleOptions> = {
  session: required({ expected: "a SessionContext, or an effect that gives one", accepts: Predicate.isObject }),
  every: duration,
  namespace,
  skip,
  onResult: callback
}
