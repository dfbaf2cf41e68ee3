/** The live rows of some tasks, as SQL over files in a sandbox. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Expression from "@effect-iceberg/format/Expression"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { Scope } from "effect/Scope"
import { rmSync } from "node:fs"
import type { Site } from "../Engine.js"
import { quoteName, quoteText, typeSql } from "../sql/types.js"
import * as Deletes from "./deletes.js"
import type { Tracked } from "./fetch.js"
import { perFile, select } from "./select.js"

export const extraTypes = { file: Type.string, position: Type.long, rowId: Type.long, lastUpdated: Type.long }

export type Extra = keyof typeof extraTypes

export interface Options {
  readonly schema: TableSchema
  /** The top-level columns to read. The relation has the others too, but they hold NULL. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** Rows that do not match may be left out. */
  readonly filter?: Expression.Expression | undefined
  /** The rows beyond this many may be left out. */
  readonly rowLimit?: number | undefined
  /** Names for what follows the columns: a row's file and position, and its lineage. */
  readonly extras?: Readonly<Partial<Record<Extra, string>>> | undefined
}

const lineageFields = {
  rowId: { id: 2147483540, name: "_row_id", type: Type.long, required: false },
  lastUpdated: { id: 2147483539, name: "_last_updated_sequence_number", type: Type.long, required: false }
}

const ofTask = (tasks: ReadonlyArray<Task>, value: (task: Task) => string | bigint | undefined): string =>
  perFile(
    tasks.map((task) => String(value(task) ?? "NULL")),
    "data.file"
  )

const extraSql = (extra: Extra, tasks: ReadonlyArray<Task>): string => {
  switch (extra) {
    case "file":
      return ofTask(tasks, ({ file }) => quoteText(file.location))
    case "position":
      return "data.pos"
    case "rowId":
      return `coalesce(data.rowId, ${ofTask(tasks, ({ file }) => file.firstRowId)} + data.pos)`
    case "lastUpdated": {
      const inherited = ofTask(tasks, (task) => (task.file.firstRowId === undefined ? undefined : task.sequenceNumber))
      return `coalesce(data.lastUpdated, ${inherited})`
    }
  }
}

const outputs = (
  { extras = {}, schema }: Options,
  column: (field: Type.Field) => string | undefined,
  extra: (name: Extra) => string | undefined
): string => {
  const output = (value: string | undefined, type: Type.Type, name: string): string =>
    `CAST(${value ?? "NULL"} AS ${typeSql(type)}) AS ${quoteName(name)}`
  return [
    ...schema.fields.map((field) => output(column(field), field.type, field.name)),
    ...Record.toEntries(extraTypes).flatMap(([key, type]) => {
      const name = extras[key]
      return name === undefined ? [] : output(extra(key), type, name)
    })
  ].join(", ")
}

const nothing = (): undefined => undefined

/** A relation with the right columns and no rows. */
export const empty = (options: Options): string => `SELECT ${outputs(options, nothing, nothing)} WHERE false`

const liveRows = Effect.fnUntraced(function* <R>(
  site: Tracked,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
) {
  const { columns, extras = {}, schema } = options
  const exclusions = yield* Deletes.exclusions(site, table, schema, tasks)
  const read = schema.fields.filter(({ name }) => columns?.includes(name) ?? true)
  const rows = yield* select(
    site,
    table,
    tasks.map(({ file }) => file),
    {
      fields: Object.fromEntries([
        ...read.map((field) => [`field${field.id}`, field] as const),
        ...Record.toEntries(lineageFields).filter(([extra]) => extras[extra] !== undefined),
        ...exclusions.flatMap(({ fields }) => Object.entries(fields))
      ]),
      filter: yield* Expression.bind(options.filter ?? Expression.alwaysTrue, schema),
      rowLimit: exclusions.length === 0 ? options.rowLimit : undefined
    }
  )
  if (rows === undefined) return []
  const column = (field: Type.Field): string | undefined => (read.includes(field) ? `data.field${field.id}` : undefined)
  const selected = outputs(options, column, (extra) => extraSql(extra, tasks))
  return [`SELECT ${selected} FROM (${rows}) AS data ${exclusions.map(({ join }) => join).join(" ")}`]
})

const build = <R>(
  site: Tracked,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
): Effect.Effect<string, QueryError, R> =>
  // Files without deletes are spared the joins.
  Effect.forEach(Arr.partition(tasks, ({ deletes }) => deletes.length > 0).filter(Arr.isNonEmptyArray), (some) =>
    liveRows(site, table, some, options)
  ).pipe(
    Effect.map((parts) => parts.flat().join(" UNION ALL ") || empty(options)),
    Telemetry.step("fetch", { "iceberg.subject": Identifier.format(table.identifier), "iceberg.files": tasks.length })
  )

const track = ({ engine, sandbox }: Site): Tracked => ({ engine, sandbox, made: { paths: [], tables: [] } })

const untilScopeEnds = (site: Site): Effect.Effect<Tracked, never, Scope> =>
  Effect.acquireRelease(Effect.succeed(track(site)), ({ made: { paths, tables }, sandbox }) => {
    for (const path of paths) rmSync(path, { force: true })
    const drops = tables.map((name) => `DROP TABLE IF EXISTS ${name}`).join("; ")
    return tables.length === 0 ? Effect.void : Effect.ignore(sandbox.run(drops))
  })

/** A query that can be run for as long as the sandbox lasts. */
export const lasting = <R>(
  site: Site,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
): Effect.Effect<string, QueryError, R> => Effect.suspend(() => build(track(site), table, tasks, options))

/** A query that can be run until the scope closes, which frees its files. */
export const ofTasks = <R>(
  site: Site,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  options: Options
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.flatMap(untilScopeEnds(site), (tracked) => build(tracked, table, tasks, options))

/** A query for the `(file_path, pos)` of the rows that position deletes and deletion vectors remove from these files. */
export const ofDeletedPositions = <R>(
  site: Site,
  table: Table<R>,
  tasks: ReadonlyArray<Task>
): Effect.Effect<string, QueryError, R | Scope> =>
  untilScopeEnds(site).pipe(
    Effect.flatMap((tracked) => Deletes.positions(tracked, table, tasks)),
    Effect.map((name) =>
      name === undefined
        ? "SELECT '' AS file_path, 0 AS pos WHERE false"
        : `SELECT ${extraSql("file", tasks)} AS file_path, pos FROM ${name} AS data`
    )
  )
