/** The `TableWriter` service: writes without a statement, on plain tables as well as a session's. */
import type { SnapshotOptions } from "@effect-iceberg/core/Action"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Sql from "@effect-iceberg/core/Sql"
import type * as TableWriter from "@effect-iceberg/core/TableWriter"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { alwaysTrue } from "@effect-iceberg/format/Expression"
import { isMasked } from "@effect-iceberg/format/ReadRestrictions"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Tables from "../analyze/Tables.js"
import { type RowChunk, rowEncoder } from "../driver/rowChunks.js"
import type { Sandbox } from "../driver/Sandbox.js"
import { forEachRun, stage } from "../driver/staging.js"
import type { Engine } from "../Engine.js"
import { quoteName } from "../sql/types.js"
import { parseExpression } from "../syntax/parse.js"
import type { Assignment } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { targetColumns } from "../write/assignment.js"
import { compact } from "../write/compact.js"
import { checkWritable, writeData } from "../write/dataFiles.js"
import { appendFiles, fitRows } from "../write/insert.js"
import { modify } from "../write/modify.js"
import { fromExpression, selectFiles, type Selection } from "../write/selection.js"
import { upsert, type Upsert } from "../write/upsert.js"
import { type Destination, destination, keep, type Workspace } from "../write/Workspace.js"

/** A workspace that takes the parameters and tables of the caller's values as it meets them. */
type Open<R> = Workspace<R> & { readonly parameters: Array<Sql.Parameter>; readonly locals: Array<string> }

type Written<R> = Effect.Effect<TableWriter.Counts, QueryError, R>

const inWorkspace = <R, A, E, R2>(
  engine: Engine,
  target: Destination<R>,
  use: (workspace: Open<R>) => Effect.Effect<A, E, R2>
): Effect.Effect<A, E, R2> =>
  Effect.scopedWith((scope) =>
    Effect.flatMap(Effect.zip(Scope.extend(engine.sandbox, scope), Clock.currentTimeMillis), ([sandbox, nowMs]) =>
      use({ engine, sandbox, nowMs, tables: Tables.none, parameters: [], locals: [], ...target })
    )
  )

const on = <R, A, E, R2>(
  engine: Engine,
  transaction: Transaction<R>,
  options: SnapshotOptions,
  use: (workspace: Open<R>) => Effect.Effect<A, E, R2>
): Effect.Effect<A, E | QueryError, R | R2> =>
  Effect.flatMap(destination(transaction, options), (target) => inWorkspace(engine, target, use))

const fragmentOf = <R>({ parameters }: Open<R>, statement: Sql.Statement): Effect.Effect<Fragment, QueryError> =>
  Effect.suspend(() => {
    const compiled = Sql.compile(statement, (position) => `$${parameters.length + position}`)
    for (const parameter of compiled.parameters) parameters.push(parameter)
    return parseExpression(compiled.text, parameters, compiled.parameters.length)
  })

const aliasOf = <R>({ table }: Destination<R>): string => table.identifier.name

const selectionOf = <R>(workspace: Open<R>, where: TableWriter.Filter): Effect.Effect<Selection, QueryError> => {
  if (!Sql.isStatement(where)) return fromExpression(where, workspace.schema)
  return Effect.map(fragmentOf(workspace, where), (fragment) => ({ where: fragment }))
}

const remove = <R>(workspace: Open<R>, where: TableWriter.Filter, replacements?: ReadonlyArray<DataFile>): Written<R> =>
  Effect.flatMap(selectionOf(workspace, where), (selection) =>
    modify(workspace, { alias: aliasOf(workspace), selection, outcome: { kind: "delete" }, replacements })
  )

const replaceByKey = <R>(
  workspace: Workspace<R>,
  { given, table }: Pick<Upsert, "given" | "table">,
  { keys }: TableWriter.UpsertOptions
): Written<R> => upsert(workspace, { table, given, alias: "target", conflict: { keys, outcome: "replace" } })

const writeRun = Effect.fnUntraced(function* <R>(workspace: Open<R>, chunks: ReadonlyArray<RowChunk>) {
  const { add, table } = yield* stage(workspace, workspace.schema.fields)
  yield* add(chunks)
  return yield* writeData(workspace, `FROM ${table}`)
})

/** Takes a sandbox only while it writes a run, so that a slow stream holds none. */
const writeRows = Effect.fnUntraced(function* <R, E, R2>(
  engine: Engine,
  target: Destination<R>,
  rows: Stream.Stream<unknown, E, R2>
): Effect.fn.Return<ReadonlyArray<DataFile>, QueryError | E, R | R2> {
  yield* checkWritable(target.table.metadata)
  const files: Array<ReadonlyArray<DataFile>> = []
  yield* forEachRun(engine, target.schema.fields, rows, (chunks) =>
    inWorkspace(engine, target, (workspace) => Effect.map(writeRun(workspace, chunks), (some) => files.push(some)))
  )
  return files.flat()
})

/** Plain values go through a table of one row, and so are checked as the rows of an append are. */
const assignmentsOf = Effect.fnUntraced(function* <R>(workspace: Open<R>, set: TableWriter.UpdateOptions["set"]) {
  const entries = Object.entries(set).filter(([, value]) => value !== undefined)
  if (entries.length === 0) return yield* new InvalidStatement({ reason: "An update needs a column to set" })

  const assignments: Array<Assignment> = []
  for (const [name, value] of entries) {
    if (Sql.isStatement(value)) assignments.push({ path: [name], value: yield* fragmentOf(workspace, value) })
  }

  const plain = entries.filter(([, value]) => !Sql.isStatement(value))
  if (plain.length === 0) return assignments
  const names = plain.map(([name]) => name)
  const fields = yield* targetColumns(workspace.schema.fields, names, names)
  const { add, table } = yield* stage(workspace, fields)
  yield* add([yield* rowEncoder(workspace.engine, fields, workspace.sandbox.timezone)([Object.fromEntries(plain)])])
  workspace.locals.push(table)
  return [
    ...assignments,
    ...names.map((name) => ({ path: [name], value: `(SELECT ${quoteName(name)} FROM ${table})` }))
  ]
})

/** A caller cannot have read a masked value to write it back, so a masked column that no row names keeps its values. */
const upsertRows = Effect.fnUntraced(function* <R, E, R2>(
  workspace: Open<R>,
  rows: Stream.Stream<unknown, E, R2>,
  options: TableWriter.UpsertOptions
) {
  const { fields } = workspace.schema
  const masks = workspace.table.restrictions?.masks
  const unnamed = new Set(fields.filter((field) => masks && isMasked(field, masks)))
  const note = (row: unknown): unknown => {
    for (const field of unnamed) if (Predicate.isRecord(row) && row[field.name] !== undefined) unnamed.delete(field)
    return row
  }
  const { add, table } = yield* stage(workspace, fields)
  yield* forEachRun(workspace.engine, fields, unnamed.size === 0 ? rows : Stream.map(rows, note), add)
  return yield* replaceByKey(workspace, { table, given: fields.filter((field) => !unnamed.has(field)) }, options)
})

/** Rows that are already in a sandbox. The query gives these columns of the table, in this order. */
export interface Relation {
  readonly query: string
  readonly columns: ReadonlyArray<string>
  /** A query of the same types that is quicker to plan. */
  readonly like?: string
}

/** Writes a relation as `INSERT` would: the columns that it lacks get their defaults, and an upsert leaves them alone. */
export const writeRelation = <R, E, R2>(
  engine: Engine,
  transaction: Transaction<R>,
  mode: "append" | "overwrite" | "upsert",
  options: TableWriter.OverwriteOptions & TableWriter.UpsertOptions,
  relation: (sandbox: Sandbox) => Effect.Effect<Relation, E, R2>
): Effect.Effect<TableWriter.Counts, QueryError | E, R | R2> =>
  on(engine, transaction, options, (workspace) =>
    Effect.gen(function* () {
      const { columns, like, query } = yield* relation(workspace.sandbox)
      const rows = yield* fitRows(workspace, query, columns, like)
      if (mode === "upsert") {
        return yield* replaceByKey(workspace, { table: yield* keep(workspace, rows.query), given: rows.given }, options)
      }
      const files = yield* writeData(workspace, rows.query)
      return yield* mode === "append"
        ? appendFiles(workspace, files)
        : remove(workspace, options.where ?? alwaysTrue, files)
    })
  )

export const make = (engine: Engine): TableWriter.Service => ({
  append: (transaction, rows, options) =>
    Effect.flatMap(destination(transaction, options), (target) =>
      Effect.flatMap(writeRows(engine, target, rows), (files) => appendFiles(target, files))
    ),

  overwrite: (transaction, rows, options) =>
    Effect.gen(function* () {
      const files = yield* writeRows(engine, yield* destination(transaction, options), rows)
      return yield* on(engine, transaction, options, (workspace) =>
        remove(workspace, options.where ?? alwaysTrue, files)
      )
    }),

  upsert: (transaction, rows, options) =>
    on(engine, transaction, options, (workspace) => upsertRows(workspace, rows, options)),

  delete: (transaction, options) => on(engine, transaction, options, (workspace) => remove(workspace, options.where)),

  update: (transaction, options) =>
    on(engine, transaction, options, (workspace) =>
      Effect.gen(function* () {
        const outcome = { kind: "update", assignments: yield* assignmentsOf(workspace, options.set) } as const
        const selection = yield* selectionOf(workspace, options.where)
        return yield* modify(workspace, { alias: aliasOf(workspace), selection, outcome })
      })
    ),

  compact: (transaction, options) =>
    on(engine, transaction, options, (workspace) =>
      Effect.gen(function* () {
        const { where = alwaysTrue } = options
        const filter = Sql.isStatement(where)
          ? yield* selectFiles(workspace, aliasOf(workspace), yield* fragmentOf(workspace, where))
          : where
        return yield* compact(workspace, filter, options)
      })
    )
})
