/** The `TableWriter` service: writes without a statement, on plain tables as well as a session's. */
import type { SnapshotOptions } from "@effect-iceberg/core/Action"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Sql from "@effect-iceberg/core/Sql"
import type * as TableWriter from "@effect-iceberg/core/TableWriter"
import type { Transaction } from "@effect-iceberg/core/Transaction"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { alwaysTrue } from "@effect-iceberg/format/Expression"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { Engine } from "../Engine.js"
import { hasSubquery } from "../syntax/fragments.js"
import { parseExpression } from "../syntax/parse.js"
import type { Assignment } from "../syntax/rowChange.js"
import type { Fragment } from "../syntax/syntax.js"
import { quoteName } from "../sql/types.js"
import { targetColumns } from "../write/assignment.js"
import { compact } from "../write/compact.js"
import { checkWritable, writeData } from "../write/dataFiles.js"
import { appendFiles, upsert } from "../write/insert.js"
import { modify } from "../write/rowChanges.js"
import { rowEncoder } from "../driver/rowChunks.js"
import { fromExpression, select, selectFiles, type Selection } from "../write/selection.js"
import { forEachRun, stage } from "../driver/staging.js"
import { type Destination, destination, type Workspace } from "../write/Workspace.js"

/** A workspace that takes the parameters of the caller's `sql` fragments as it meets them. */
type Open<R> = Workspace<R> & { readonly parameters: Array<Sql.Parameter> }

const inWorkspace = <R, A, E, R2>(
  engine: Engine,
  target: Destination<R>,
  use: (workspace: Open<R>) => Effect.Effect<A, E, R2>
): Effect.Effect<A, E, R2> =>
  Effect.scopedWith((scope) =>
    engine.sandbox.pipe(
      Scope.extend(scope),
      // Fragments hold no subquery, so they name no table and there is nothing to resolve.
      Effect.flatMap((sandbox) =>
        use({ ...target, engine, sandbox, parameters: [], prepare: (query) => Effect.succeed(query) })
      )
    )
  )

const fragmentOf = <R>({ parameters }: Open<R>, statement: Sql.Statement): Effect.Effect<Fragment, QueryError> =>
  Effect.gen(function* () {
    const compiled = Sql.compile(statement, (position) => `$${parameters.length + position}`)
    for (const parameter of compiled.parameters) parameters.push(parameter)
    const fragment = yield* parseExpression(compiled.text, parameters, compiled.parameters.length)
    if (!hasSubquery(fragment)) return fragment
    return yield* new InvalidStatement({
      reason: "Write takes no subquery: run the whole statement with Query.execute"
    })
  })

const aliasOf = <R>({ table }: Destination<R>): string => table.identifier.name

const selectionOf = <R>(workspace: Open<R>, where: TableWriter.Filter): Effect.Effect<Selection, QueryError> => {
  if (!Sql.isStatement(where)) return fromExpression(where, workspace.schema)
  return Effect.flatMap(fragmentOf(workspace, where), (fragment) => select(workspace, aliasOf(workspace), fragment))
}

/** Takes a sandbox only while it writes a run, so that a slow stream holds none. */
const writeRows = <R, E, R2>(
  engine: Engine,
  target: Destination<R>,
  rows: Stream.Stream<unknown, E, R2>
): Effect.Effect<ReadonlyArray<DataFile>, QueryError | E, R | R2> =>
  Effect.gen(function* () {
    yield* checkWritable(target.table.metadata)
    const files: Array<ReadonlyArray<DataFile>> = []
    yield* forEachRun(engine, target.schema.fields, rows, (chunks) =>
      inWorkspace(engine, target, (workspace) =>
        Effect.gen(function* () {
          const { add, table } = yield* stage(workspace, target.schema.fields)
          yield* add(chunks)
          files.push(yield* writeData(workspace, `FROM ${table}`))
        })
      )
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
  yield* add([yield* rowEncoder(workspace.engine, fields)([Object.fromEntries(plain)])])
  return [
    ...assignments,
    ...names.map((name) => ({ path: [name], value: `(SELECT ${quoteName(name)} FROM ${table})` }))
  ]
})

export const make = (engine: Engine): TableWriter.Service => {
  const on = <R, A, E, R2>(
    transaction: Transaction<R>,
    options: SnapshotOptions,
    use: (workspace: Open<R>) => Effect.Effect<A, E, R2>
  ): Effect.Effect<A, E | QueryError, R | R2> =>
    Effect.flatMap(destination(transaction, options), (target) => inWorkspace(engine, target, use))

  const remove = <R>(
    workspace: Open<R>,
    where: TableWriter.Filter,
    replacements?: ReadonlyArray<DataFile>
  ): Effect.Effect<TableWriter.Counts, QueryError, R> =>
    Effect.flatMap(selectionOf(workspace, where), (selection) =>
      modify(workspace, { alias: aliasOf(workspace), selection, outcome: { kind: "delete" }, replacements })
    )

  return {
    append: (transaction, rows, options) =>
      Effect.flatMap(destination(transaction, options), (target) =>
        Effect.flatMap(writeRows(engine, target, rows), (files) => appendFiles(target, files))
      ),

    overwrite: (transaction, rows, options) =>
      Effect.gen(function* () {
        const files = yield* writeRows(engine, yield* destination(transaction, options), rows)
        return yield* on(transaction, options, (workspace) => remove(workspace, options.where ?? alwaysTrue, files))
      }),

    upsert: (transaction, rows, options) =>
      on(transaction, options, (workspace) =>
        Effect.gen(function* () {
          const { fields } = workspace.schema
          const { add, table } = yield* stage(workspace, fields)
          yield* forEachRun(engine, fields, rows, add)
          const conflict = { keys: options.keys, outcome: "replace" } as const
          return yield* upsert(workspace, { query: `FROM ${table}`, given: fields }, "target", conflict)
        })
      ),

    delete: (transaction, options) => on(transaction, options, (workspace) => remove(workspace, options.where)),

    update: (transaction, options) =>
      on(transaction, options, (workspace) =>
        Effect.gen(function* () {
          const outcome = { kind: "update", assignments: yield* assignmentsOf(workspace, options.set) } as const
          const selection = yield* selectionOf(workspace, options.where)
          return yield* modify(workspace, { alias: aliasOf(workspace), selection, outcome })
        })
      ),

    compact: (transaction, options) =>
      on(transaction, options, (workspace) =>
        Effect.gen(function* () {
          const { where = alwaysTrue } = options
          const filter = Sql.isStatement(where)
            ? yield* selectFiles(workspace, aliasOf(workspace), yield* fragmentOf(workspace, where))
            : where
          return yield* compact(workspace, filter, options)
        })
      )
  }
}
