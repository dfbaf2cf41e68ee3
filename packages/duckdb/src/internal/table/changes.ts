/** A table's changelog. Each side of a commit is an ordinary scan, so restrictions hold before any rows are compared. */
import * as ChangeScan from "@effect-iceberg/core/private/ChangeScan"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import * as Expression from "@effect-iceberg/format/Expression"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import { changeOrdinal, changeType, commitSnapshotId } from "@effect-iceberg/format/private/MetadataColumns"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { checkNames, findName } from "../sql/names.js"
import { quoteName, quoteText } from "../sql/types.js"
import { rowDifference } from "./rowDifference.js"
import * as TableScan from "./TableScan.js"

/** Which changes to read. */
export interface ChangeRequest<R> {
  readonly table: Table<R>
  readonly after?: Selector | undefined
  readonly to?: Selector | undefined
  /** The columns that the caller reads. Others may hold NULL. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** On the table's own columns. Changes that do not match may be left out. */
  readonly filter?: Expression.Expression | undefined
}

const changeFields = [changeType, changeOrdinal, commitSnapshotId]

const schemaOf = <R>(table: Table<R>, to: Selector | undefined): Either.Either<TableSchema, QueryError> =>
  Either.gen(function* () {
    const { schema } = yield* TableMetadata.select(table.metadata, to)
    const clash = changeFields.find(({ name }) => findName(schema.fields, name))
    if (clash)
      return yield* Either.left(new Unsupported({ feature: `the changes of a table with a column ${clash.name}` }))
    yield* checkNames(schema.fields)
    return schema
  })

/** The columns of a changelog. */
export const fieldsOf = <R>(table: Table<R>, to?: Selector): Either.Either<ReadonlyArray<Type.Field>, QueryError> =>
  Either.map(schemaOf(table, to), ({ fields }) => [...fields, ...changeFields])

/** The files of one commit. The caller's filter prunes only where no change has two sides, which it could part. */
export const differenceOf = <R>(
  scan: TableScan.TableScan<R>,
  commit: ChangeScan.Commit
): Effect.Effect<ChangeScan.Difference, QueryError, R> =>
  Effect.gen(function* () {
    const schema = yield* schemaOf(scan.table, scan.at)
    const filter = yield* TableScan.pruningFilter(
      ChangeScan.onlyInserts(commit) ? scan : { ...scan, filter: undefined }
    )
    return yield* ChangeScan.differenceOf(scan.table, commit, { schema, filter })
  })

/** A query for one commit's changes: the schema's columns, and then `_change_type`. */
export const openDifference = <R>(
  context: TableScan.Context,
  { at, salt, table }: TableScan.TableScan<R>,
  { after, before }: ChangeScan.Difference
): Effect.Effect<string, QueryError, R | Scope> =>
  Effect.gen(function* () {
    const schema = yield* schemaOf(table, at)
    const [file, position, rowId] = [
      context.sandbox.uniqueName("file"),
      context.sandbox.uniqueName("pos"),
      context.sandbox.uniqueName("id")
    ]
    const open = (
      tasks: ReadonlyArray<Task>,
      metadataColumns: TableScan.MetadataNames,
      columns?: ReadonlyArray<string>
    ): Effect.Effect<string, QueryError, R | Scope> =>
      TableScan.openScoped(context, { table, at, salt, columns, metadataColumns, access: "change" }, tasks)

    /** The rows of one side that the other lacks. In a file that both have, their positions tell. */
    const onlyOf = Effect.fnUntraced(function* (own: ReadonlyArray<Task>, other: ReadonlyArray<Task>) {
      const locations = new Set(other.map((task) => task.file.location))
      const [whole, shared] = Arr.partition(own, (task) => locations.has(task.file.location))
      const parts = whole.length > 0 ? [yield* open(whole, { rowId })] : []
      if (shared.length === 0) return parts
      const sharedLocations = new Set(shared.map((task) => task.file.location))
      const kept = yield* open(
        other.filter((task) => sharedLocations.has(task.file.location)),
        { file, position },
        []
      )
      const rows = yield* open(shared, { file, position, rowId })
      return [...parts, `SELECT own.* FROM (${rows}) AS own ANTI JOIN (${kept}) AS other USING (${file}, ${position})`]
    })
    const [removed, added] = [yield* onlyOf(before, after), yield* onlyOf(after, before)]
    const nothing = removed.length + added.length === 0 ? [TableScan.empty(schema, { rowId })] : []
    return rowDifference(schema, { removed, added: [...added, ...nothing], rowId })
  })

interface Step extends ChangeScan.Difference {
  /** Its ordinal and its snapshot's id. */
  readonly labels: string
}

/** Many small appends are read as one scan, in which each file says whose it is. */
const inserts = Effect.fnUntraced(function* <R>(
  context: TableScan.Context,
  scan: TableScan.TableScan<R>,
  steps: ReadonlyArray<Step>
) {
  const file = context.sandbox.uniqueName("file")
  const tasks = new Map(steps.flatMap(({ after }) => after).map((task) => [task.file.location, task]))
  const rows = yield* TableScan.open(context, { ...scan, access: "change", metadataColumns: { file } }, [
    ...tasks.values()
  ])
  const owners = steps.flatMap(({ after, labels }) =>
    after.map((task) => `(${quoteText(task.file.location)}, ${labels})`)
  )
  return `SELECT own.* EXCLUDE (${file}), 'INSERT', commits.ordinal, commits.id FROM (${rows}) AS own
    JOIN (VALUES ${owners.join(", ")}) AS commits(location, ordinal, id) ON commits.location = own.${file}`
})

/** A query for the changelog that can be run for as long as the sandbox lasts. */
export const read = <R>(context: TableScan.Context, request: ChangeRequest<R>): Effect.Effect<string, QueryError, R> =>
  Effect.gen(function* () {
    const { after, filter = Expression.alwaysTrue, table, to } = request
    const schema = yield* schemaOf(table, to)
    const columns = request.columns?.filter((name) => schema.fields.some((field) => field.name === name))
    const scan = { table, at: to, columns, filter }
    const commits = (yield* ChangeScan.commitsBetween(table.metadata, after, to)).filter(ChangeScan.changesRows)
    const steps = yield* Effect.forEach(
      commits,
      (commit, ordinal) =>
        Effect.map(differenceOf(scan, commit), (difference): Step => ({
          ...difference,
          labels: `${ordinal}, ${commit.snapshot.snapshotId}::BIGINT`
        })),
      { concurrency: 8 }
    )
    const [mixed, plain] = Arr.partition(
      steps.filter((step) => step.before.length + step.after.length > 0),
      (step) => step.before.length === 0 && step.after.every(({ deletes }) => deletes.length === 0)
    )

    const fields = [...schema.fields, ...changeFields]
    const parts = [TableScan.empty({ ...schema, fields })]
    if (plain.length > 0) parts.push(yield* inserts(context, scan, plain))
    // Each of the others is compared on its own, so that only one commit's files are on the disk at a time.
    const kept = context.sandbox.uniqueName("changes")
    for (const [index, step] of mixed.entries()) {
      const keep = (rows: string): string =>
        `${index === 0 ? `CREATE TEMP TABLE ${kept} AS` : `INSERT INTO ${kept}`} SELECT *, ${step.labels} FROM (${rows})`
      yield* Effect.scoped(
        Effect.flatMap(openDifference(context, scan, step), (rows) => context.sandbox.run(keep(rows)))
      )
    }
    if (mixed.length > 0) parts.push(`FROM ${kept}`)
    return `SELECT ${fields.map(({ name }) => quoteName(name)).join(", ")} FROM (${parts.map((part) => `(${part})`).join(" UNION ALL ")})`
  })
