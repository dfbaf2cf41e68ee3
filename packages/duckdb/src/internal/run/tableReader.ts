/** The `TableReader` service: reads without a statement, from plain tables as well as a session's. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import type * as Scan from "@effect-iceberg/core/Scan"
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
import * as TableScan from "../table/TableScan.js"
import { checkNames } from "../sql/names.js"
import { quoteName } from "../sql/types.js"
import { inWaves } from "../table/waves.js"

const read = <R>(engine: Engine, table: Table<R>, options: TableReader.Options): Stream.Stream<Batch, QueryError, R> =>
  Effect.gen(function* () {
    const { schema } = yield* TableMetadata.select(table.metadata, options.at)
    yield* checkNames(schema.fields)
    const { columns = schema.fields.map(({ name }) => name), filter = Expression.alwaysTrue } = options
    if (columns.length === 0) return yield* new InvalidStatement({ reason: "A read needs at least one column" })
    const bound = yield* Expression.bind(filter, schema)
    const filtered = [...Expression.fieldIds(bound)].flatMap((id) => TableSchema.pathTo(schema, id)?.[0]?.name ?? [])
    const scan = {
      table,
      salt: TableScan.newSalt(),
      at: options.at,
      appendedAfter: options.appendedAfter,
      filter,
      columns: [...columns, ...filtered]
    }

    // Each wave takes a sandbox of its own, so that the limits on time and bytes are not those of the whole stream.
    const rowsOf = Effect.fnUntraced(function* (tasks: ReadonlyArray<Scan.Task>) {
      const sandbox = yield* engine.sandbox
      const relation = yield* TableScan.openScoped({ engine, sandbox }, scan, tasks)
      const query = `SELECT ${columns.map(quoteName).join(", ")} FROM (${relation}) WHERE ${conditionOf(bound, schema)}`
      return (yield* Telemetry.step("execute")(sandbox.stream(query))).batches
    })
    return Stream.flatMap(inWaves(TableScan.tasks(scan), 4, engine.limits), (tasks) =>
      Stream.unwrapScoped(rowsOf(tasks))
    )
  }).pipe(Stream.unwrap)

export const make = (engine: Engine): TableReader.Service => ({
  read: (table, options) => read(engine, table, options)
})
