/** The `TableReader` service: reads without a statement, from plain tables as well as a session's. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type * as TableReader from "@effect-iceberg/core/TableReader"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Expression from "@effect-iceberg/format/Expression"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { columnsOf, conditionOf } from "../sql/condition.js"
import type { Engine } from "../Engine.js"
import * as Changes from "../table/changes.js"
import * as TableScan from "../table/TableScan.js"
import { checkNames } from "../sql/names.js"
import { quoteName } from "../sql/types.js"

const noColumns = new InvalidStatement({ reason: "A read needs at least one column" })

/** Runs one query in a sandbox of its own, so that the limits on time and bytes are not those of the whole stream. */
const inSandbox = <R>(
  engine: Engine,
  open: (context: TableScan.Context) => Effect.Effect<string, QueryError, R | Scope>
): Stream.Stream<Batch, QueryError, R> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const sandbox = yield* engine.sandbox
      const query = yield* open({ engine, sandbox })
      return (yield* Telemetry.step("execute")(sandbox.stream(query, [], "steady"))).batches
    })
  )

const overWaves = <R>(
  engine: Engine,
  scan: TableScan.TableScan<R>,
  tasks: Stream.Stream<Task, QueryError, R>,
  query: (rows: string) => string
): Stream.Stream<Batch, QueryError, R> =>
  Stream.flatMap(TableScan.inWaves(tasks, 4, engine.limits), (wave) =>
    inSandbox(engine, (context) => Effect.map(TableScan.openScoped(context, scan, wave), query))
  )

const read = <R>(engine: Engine, table: Table<R>, options: TableReader.Options): Stream.Stream<Batch, QueryError, R> =>
  Effect.gen(function* () {
    const { schema } = yield* TableMetadata.select(table.metadata, options.at)
    yield* checkNames(schema.fields)
    const {
      appendedAfter,
      at,
      columns = schema.fields.map(({ name }) => name),
      filter = Expression.alwaysTrue,
      skipOverwrites
    } = options
    if (columns.length === 0) return yield* noColumns
    const bound = yield* Expression.bind(filter, schema)
    const needed = [...columns, ...columnsOf(bound, schema)]
    const scan = { table, at, appendedAfter, skipOverwrites, filter, columns: needed, salt: TableScan.newSalt() }
    const selected = columns.map(quoteName).join(", ")
    return overWaves(
      engine,
      scan,
      TableScan.tasks(scan),
      (rows) => `SELECT ${selected} FROM (${rows}) WHERE ${conditionOf(bound, schema)}`
    )
  }).pipe(Stream.unwrap)

const changes = <R>(
  engine: Engine,
  table: Table<R>,
  options: TableReader.CommitOptions
): Stream.Stream<Batch, QueryError, R> =>
  Effect.gen(function* () {
    const { at, isFirst, snapshotId } = options
    const { schema } = yield* TableMetadata.select(table.metadata, at)
    const { columns = schema.fields.map(({ name }) => name) } = options
    const unknown = columns.find((name) => !schema.fields.some((field) => field.name === name))
    if (unknown !== undefined) return yield* new Invalid({ reason: `The table has no column "${unknown}"` })
    if (columns.length === 0) return yield* noColumns
    const snapshot = TableMetadata.snapshotById(table.metadata, snapshotId)
    if (snapshot === undefined) return yield* new Invalid({ reason: `The table has no snapshot ${snapshotId}` })

    const scan = { table, at, columns, salt: TableScan.newSalt() }
    const difference = yield* Changes.differenceOf(scan, { snapshot, isFirst })
    const selected = columns.map(quoteName).join(", ")
    return difference.before.length === 0
      ? overWaves(
          engine,
          scan,
          Stream.fromIterable(difference.after),
          (rows) => `SELECT 'INSERT' AS _change_type, ${selected} FROM (${rows})`
        )
      : inSandbox(engine, (context) =>
          Effect.map(
            Changes.openDifference(context, scan, difference),
            (rows) => `SELECT _change_type, ${selected} FROM (${rows})`
          )
        )
  }).pipe(Stream.unwrap)

export const make = (engine: Engine): TableReader.Service => ({
  read: (table, options) => read(engine, table, options),
  changes: (table, options) => changes(engine, table, options)
})
