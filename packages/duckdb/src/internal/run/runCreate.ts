/** Runs `CREATE TABLE` and `CREATE VIEW`. */
import * as Action from "@effect-iceberg/core/Action"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Counts } from "@effect-iceberg/core/TableWriter"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Namespace } from "@effect-iceberg/format/Identifier"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import type * as ViewMetadata from "@effect-iceberg/format/ViewMetadata"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { tableChanges } from "../analyze/functions.js"
import * as Query from "../analyze/Query.js"
import * as Tables from "../analyze/Tables.js"
import type { TypedColumn } from "../driver/Driver.js"
import { fold } from "../sql/names.js"
import { icebergTypeOf, quoteName } from "../sql/types.js"
import { invalid, spelledTerm, targetColumns } from "../write/assignment.js"
import { writeData } from "../write/dataFiles.js"
import { appendFiles, fitRows } from "../write/insert.js"
import { evaluate, locate, prepare, type Run, type Running, tolerating, workspaceOf } from "./Run.js"
import type { Column, CreateTable, CreateView } from "../syntax/syntax.js"

type Declared = Type.Declaration & { readonly name: string }

const fromQuery = (
  columns: ReadonlyArray<TypedColumn>,
  names: ReadonlyArray<string>
): Either.Either<ReadonlyArray<Declared>, QueryError> =>
  names.length > columns.length
    ? invalid(`${names.length} columns are named, but the query has only ${columns.length}`)
    : Either.all(
        columns.map(({ name, type }, index) =>
          Either.mapBoth(icebergTypeOf(type), {
            onLeft: ({ feature }) => new Unsupported({ feature: `${feature} (column ${name})` }),
            onRight: (found) => ({ name: names[index] ?? name, type: found })
          })
        )
      )

const declare = Effect.fnUntraced(function* (run: Run, { default: value, ...column }: Column) {
  const writeDefault = value === undefined ? null : yield* evaluate(run, value, column.type)
  return { ...column, writeDefault: writeDefault ?? undefined }
})

/** SQL could not tell apart two names that differ only in letter case. */
const schemaOf = (
  columns: ReadonlyArray<Declared>,
  primaryKey: ReadonlyArray<string>
): Either.Either<TableSchema.TableSchema, QueryError> =>
  Either.gen(function* () {
    const names = new Set<string>()
    for (const { name } of columns) {
      if (names.has(fold(name))) return yield* invalid(`Two columns are named ${name}`)
      names.add(fold(name))
    }
    const keys = yield* targetColumns(TableSchema.make(columns).fields, primaryKey, primaryKey)
    return TableSchema.make(columns, { identifierFields: keys.map(({ name }) => name) })
  })

const definitionOf = Effect.fnUntraced(function* (run: Run, statement: CreateTable, query: string | undefined) {
  const columns =
    query !== undefined && statement.columns.length === 0
      ? yield* fromQuery(yield* run.sandbox.describe(query, run.parameters), statement.names)
      : yield* Effect.forEach(statement.columns, (column) => declare(run, column))

  const schema = yield* schemaOf(columns, statement.primaryKey)
  return {
    schema,
    spec: yield* PartitionSpec.make(schema, statement.partitioning.map(spelledTerm(schema.fields))),
    sortOrder: yield* SortOrder.make(schema, statement.sorting.map(spelledTerm(schema.fields))),
    location: statement.location,
    properties: statement.properties
  }
})

/** A table with rows is staged, so that it appears together with them or not at all. */
export const createTable = (run: Run, statement: CreateTable, isAlone: boolean): Running<Counts | undefined> =>
  Effect.gen(function* () {
    const { catalog, identifier } = yield* locate(run, statement.table)
    const keeps = statement.ifExists === "keep"
    const existing = yield* statement.ifExists === "fail"
      ? Effect.succeed(undefined)
      : tolerating(true, "NoSuchTable")(run.tables.table(statement.table))
    if (keeps && existing !== undefined) return undefined

    // The query may read the very table that it replaces.
    const query = statement.query === undefined ? undefined : yield* prepare(run, statement.query)
    const definition = yield* definitionOf(run, statement, query)
    if (isAlone && query === undefined && existing === undefined) {
      yield* tolerating(keeps, "AlreadyExists")(catalog.createTable(identifier, definition))
      return undefined
    }

    const transaction = yield* existing === undefined
      ? Effect.flatMap(catalog.stageTable(identifier, definition), run.writes.adopt)
      : Effect.tap(run.writes.on(statement.table), (open) => open.add(Action.replaceTable(definition)))
    if (query === undefined) return undefined

    const workspace = yield* workspaceOf(run, transaction)
    const rows = yield* fitRows(workspace, query, "by-position")
    return yield* appendFiles(workspace, yield* writeData(workspace, rows.query))
  })

/** A query that gives the view's columns under their names, wherever its tables gain others. */
const viewSql = Effect.fnUntraced(function* (
  run: Run,
  { names, query }: CreateView,
  columns: ReadonlyArray<TypedColumn>
) {
  // The name of a subquery without an alias is its text, which need not be the same when the view is read.
  const { namesSubquery, selectsStar } = yield* Query.inspect(run, query)
  const wanted = columns.map(({ name }, index) => quoteName(names[index] ?? name))
  if (namesSubquery && !selectsStar) return `SELECT * FROM (${query}) AS renamed(${wanted.join(", ")})`
  if (names.length === 0) return query
  if (namesSubquery) return yield* invalid("A view that renames the columns of a * needs an alias for each subquery")
  return `SELECT ${columns.map(({ name }, index) => `${quoteName(name)} AS ${wanted[index]}`).join(", ")} FROM (${query})`
})

/** Short names in the view's query mean what they do in the session that made it, or else lie beside the view. */
const viewDefaults = Effect.fnUntraced(function* (
  run: Run,
  query: string,
  beside: { readonly catalog: string; readonly namespace: Namespace }
) {
  const { catalog, namespace } = run.tables.defaults
  const own = { catalog, namespace: namespace ?? beside.namespace }
  if (namespace !== undefined || catalog === beside.catalog) return own

  // A view has one default catalog, and here a bare name needs another than `namespace.table` does.
  const { tables } = yield* Query.inspect(run, query)
  if (tables.every(({ length }) => length > 1)) return own
  if (tables.every(([name, ...rest]) => rest.length !== 1 && name !== tableChanges)) return beside
  return yield* invalid(
    `The short names of this view could lie in ${catalog} or in ${beside.catalog}: have each name its catalog, or set the session's namespace property`
  )
})

export const createView = (run: Run, statement: CreateView): Running<void> =>
  Effect.gen(function* () {
    const { catalog, identifier } = yield* locate(run, statement.view)
    const { names, properties, query } = statement
    const defaults = yield* viewDefaults(run, query, { catalog: catalog.name, namespace: identifier.namespace })
    const context = { ...run, tables: Tables.make(run.catalogs, defaults) }
    const described = yield* Query.describe(context, { text: query, parameters: [] })
    const schema = yield* schemaOf(yield* fromQuery(described, names), [])
    const sql = yield* viewSql(run, statement, described)
    const version: ViewMetadata.Version = {
      versionId: 1,
      schemaId: -1,
      timestampMs: yield* Clock.currentTimeMillis,
      summary: { "engine-name": "effect-iceberg" },
      representations: [{ type: "sql", sql, dialect: "duckdb" }],
      defaultCatalog: defaults.catalog === catalog.name ? undefined : defaults.catalog,
      defaultNamespace: defaults.namespace
    }

    const existing =
      statement.ifExists === "replace" ? yield* tolerating(true, "NoSuchView")(catalog.loadView(identifier)) : undefined
    if (existing === undefined) {
      const definition = { schema, version: { ...version, schemaId: schema.schemaId }, properties }
      yield* tolerating(statement.ifExists === "keep", "AlreadyExists")(catalog.createView(identifier, definition))
      return
    }
    yield* catalog.updateView({
      identifier,
      viewUuid: existing.metadata.viewUuid,
      updates: [
        { action: "set-properties", updates: properties },
        { action: "add-schema", schema },
        { action: "add-view-version", version },
        { action: "set-current-view-version", versionId: -1 }
      ]
    })
  })
