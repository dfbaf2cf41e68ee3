/** The `TableReader` service: reads without a statement, from plain tables as well as a session's. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Scan from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type * as TableReader from "@effect-iceberg/core/TableReader"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { conditionOf } from "../sql/condition.js"
import type { Engine } from "../Engine.js"
import * as Relation from "../table/Relation.js"
import { checkNames, quoteName } from "../sql/types.js"
import { inWaves } from "../table/waves.js"

const read = <R>(engine: Engine, table: Table<R>, options: TableReader.Options): Stream.Stream<Batch, QueryError, R> =>
  Effect.gen(function* () {
    const { schema } = yield* TableMetadata.select(table.metadata, options.at)
    yield* checkNames(schema.fields)
    const { columns = schema.fields.map(({ name }) => name), filter = Expression.alwaysTrue } = options
    if (columns.length === 0) return yield* new InvalidStatement({ reason: "A read needs at least one column" })
    const bound = yield* Expression.bind(filter, schema)
    const filtered = [...Expression.fieldIds(bound)].flatMap((id) => TableSchema.pathTo(schema, id)?.[0]?.name ?? [])

    // Each wave takes a sandbox of its own, so that the time limit is not that of the whole stream.
    const rowsOf = Effect.fnUntraced(function* (tasks: ReadonlyArray<Scan.Task>) {
      const sandbox = yield* engine.sandbox
      const needed = { schema, filter, columns: [...columns, ...filtered] }
      const relation = yield* Relation.ofTasks({ engine, sandbox }, table, tasks, needed)
      const query = `SELECT ${columns.map(quoteName).join(", ")} FROM (${relation}) WHERE ${conditionOf(bound, schema)}`
      return (yield* Telemetry.step("execute")(sandbox.stream(query))).batches
    })
    return Stream.flatMap(inWaves(Scan.tasks(table, options), 4), (tasks) => Stream.unwrapScoped(rowsOf(tasks)))
  }).pipe(Stream.unwrap)

export const make = (engine: Engine): TableReader.Service => ({
  read: (table, options) => read(engine, table, options)
})
