/** The `TableCopier` service: a restricted read, written as the data files of a table that exists nowhere else. */
import { sum } from "@effect-iceberg/core/private/sum"
import { LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import type { Table } from "@effect-iceberg/core/Table"
import type * as TableCopier from "@effect-iceberg/core/TableCopier"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import type { Engine } from "../Engine.js"
import { mebibyte } from "../limits.js"
import * as TableScan from "../table/TableScan.js"
import { writeData } from "../write/dataFiles.js"
import { inBatches } from "../write/Workspace.js"

/** How much of the table is on the local disk at a time. */
const batchBytes = 1024 * mebibyte

/** The table's own properties are its writers' choice, and could send the files anywhere. */
const destinationOf = <R>(
  table: Table<R>,
  schema: TableSchema,
  { files, folder }: TableCopier.Options<R>
): Table<R> => ({
  ...table,
  files,
  restrictions: undefined,
  metadata: {
    ...table.metadata,
    location: folder,
    schemas: [schema],
    currentSchemaId: schema.schemaId,
    specs: [PartitionSpec.unpartitioned],
    defaultSpecId: PartitionSpec.unpartitioned.specId,
    sortOrders: [SortOrder.unsorted],
    defaultSortOrderId: SortOrder.unsorted.orderId,
    properties: { "write.data.path": folder, "write.target-file-size-bytes": String(128 * mebibyte) }
  }
})

const copy = <R>(
  engine: Engine,
  table: Table<R>,
  options: TableCopier.Options<R>
): Effect.Effect<ReadonlyArray<DataFile>, QueryError, R> =>
  Effect.gen(function* () {
    const { appendedAfter, at, maxScanBytes } = options
    const scan = { table, at, appendedAfter, skipOverwrites: true }
    const tasks = yield* TableScan.plan(scan)
    if (sum(tasks, ({ file }) => file.sizeInBytes) > maxScanBytes) {
      return yield* new LimitExceeded({ limit: "fetch", reason: `the copy would read more than ${maxScanBytes} bytes` })
    }

    const { schema } = yield* TableMetadata.select(table.metadata, at)
    const destination = destinationOf(table, schema, options)
    const written = yield* Effect.forEach(inBatches(tasks, batchBytes), (batch) =>
      Effect.gen(function* () {
        const sandbox = yield* engine.sandbox
        const rows = yield* TableScan.openBatch({ engine, sandbox }, scan, batch)
        const transaction = { own: () => Effect.void }
        return yield* writeData({ engine, sandbox, parameters: [], table: destination, schema, transaction }, rows)
      }).pipe(Effect.scoped)
    )
    return written.flat()
  }).pipe(Effect.withSpan("iceberg.copy", { captureStackTrace: false }))

export const make = (engine: Engine): TableCopier.Service => ({
  copy: (table, options) => copy(engine, table, options)
})
