import * as Maintenance from "@effect-iceberg/core/Maintenance"
import * as Session from "@effect-iceberg/core/Session"
import { SessionCatalog } from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import * as DuckDbEngine from "@effect-iceberg/duckdb/DuckDbEngine"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import { atMost, type Command, flag, parse, text, UsageError } from "../arguments.js"
import { connect, connectionFlags } from "../connection.js"
import { durationOf } from "../duration.js"
import { engineOptions } from "../engine.js"
import { type Format, formatOf, formatRows } from "../formats.js"
import { reporter } from "../progress.js"
import { print, say } from "../streams.js"

const flags = {
  ...connectionFlags,
  every: text,
  format: text,
  "dry-run": flag,
  force: flag,
  erase: flag
} as const

interface Settings {
  readonly dryRun: boolean | undefined
  readonly force: boolean | undefined
  readonly format: Format
}

const progress = Effect.map(
  reporter,
  ({ onProgress }) =>
    ({ step, done, total }: Maintenance.Progress, table: Identifier.Identifier) =>
      onProgress({ task: `${Identifier.format(table)} ${step}`, done, total })
)

/** `a.b` is the table `b` if there is one, and else a namespace. */
const tableNamed = (name: string | undefined) =>
  Effect.flatMap(SessionCatalog, (catalog) =>
    name?.includes(".")
      ? Effect.catchTag(catalog.loadTable(name), "NoSuchTable", (error) =>
          Effect.flatMap(catalog.namespaceExists(name.split(".")), (is) => (is ? Effect.succeed(undefined) : error))
        )
      : Effect.succeed(undefined)
  )

const round = Effect.fnUntraced(function* (name: string | undefined, { dryRun, force, format }: Settings) {
  const onProgress = yield* progress
  const table = yield* tableNamed(name)
  if (force && table === undefined) return yield* new UsageError({ message: "--force takes one NAMESPACE.TABLE" })
  const results =
    table === undefined
      ? Maintenance.maintainAll({ namespace: name?.split("."), dryRun, onProgress })
      : Effect.map(
          Maintenance.maintain(table, { dryRun, force, onProgress: (one) => onProgress(one, table.identifier) }),
          ({ identifier, steps }): Maintenance.TableResult => ({ identifier, steps: Either.right(steps) })
        )

  const rows: Array<ReadonlyArray<string>> = []
  let failures = 0
  for (const { identifier, steps } of yield* Stream.runCollect<Maintenance.TableResult, Error, Needs>(results)) {
    const label = Identifier.format(identifier)
    if (Either.isLeft(steps)) {
      failures++
      rows.push([label, "", "failed", steps.left.message])
    } else rows.push(...steps.right.map(({ task, outcome, detail }) => [label, task, outcome, detail]))
  }
  yield* print(formatRows(format, ["table", "task", "outcome", "detail"], rows))
  if (failures > 0) return yield* Effect.fail(new Error(`The upkeep of ${failures} of the tables failed`))
}, Effect.scoped)

type Needs = Stream.Stream.Context<ReturnType<typeof Maintenance.maintainAll>>

const erase = Effect.fnUntraced(function* (name: string, { force, format }: Settings) {
  const onProgress = yield* progress
  const table = yield* (yield* SessionCatalog).loadTable(name)
  const erased = yield* Maintenance.erase(table, { force, onProgress: (one) => onProgress(one, table.identifier) })
  const counts = [erased.rewrittenFiles, erased.expiredSnapshots.length, erased.deletedFiles.length]
  yield* print(formatRows(format, ["files_rewritten", "snapshots_expired", "files_deleted"], [counts]))
  if (erased.remainingFiles.length > 0) {
    const why = "they were added in place, or are orphans too young to delete beside a writer"
    return yield* Effect.fail(
      new Error(`These files may still hold erased values, as ${why}:\n${erased.remainingFiles.join("\n")}`)
    )
  }
}, Effect.scoped)

export const maintain: Command = Effect.fnUntraced(function* (args) {
  const { positionals, values } = yield* parse(args, flags)
  yield* atMost(1, positionals)
  const [name] = positionals
  const every = values.every === undefined ? undefined : yield* durationOf(values.every, "--every")
  if (every !== undefined && Duration.isZero(every))
    return yield* new UsageError({ message: "--every must be above zero" })
  if (values.erase && (!name?.includes(".") || values["dry-run"] || every !== undefined)) {
    return yield* new UsageError({ message: "--erase takes one NAMESPACE.TABLE, and neither --dry-run nor --every" })
  }
  const settings = { dryRun: values["dry-run"], force: values.force, format: yield* formatOf(values.format) }
  const connection = yield* connect(values)

  const once = values.erase && name !== undefined ? erase(name, settings) : round(name, settings)
  // A schedule outlasts an outage, but not a command line that is wrong.
  const tolerant = Effect.catchIf(
    once,
    (error) => !(error instanceof UsageError),
    (error) => say(`error: ${error.message}`)
  )
  yield* (every === undefined ? once : Effect.repeat(tolerant, Schedule.spaced(every))).pipe(
    Session.withSession(SessionContext.make()),
    Effect.provide(Layer.provideMerge(DuckDbEngine.layer(yield* engineOptions), connection))
  )
})
