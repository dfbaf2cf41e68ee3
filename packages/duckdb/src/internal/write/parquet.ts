/** Has DuckDB write Parquet files, and moves each into the table's storage. */
import type { Row } from "@effect-iceberg/core/Batch"
import * as FileLocation from "@effect-iceberg/core/FileLocation"
import { sum } from "@effect-iceberg/core/private/sum"
import { traverse } from "@effect-iceberg/core/private/traverse"
import { withSpan } from "@effect-iceberg/core/private/Spans"
import { ExecutionFailure, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import { readdir, stat, unlink } from "node:fs/promises"
import { join } from "node:path"
import { valueOf } from "../sql/condition.js"
import { quoteText } from "../sql/types.js"
import { copyStatement, fixedLengths, type Layout } from "./copy.js"
import { rewriteAsFixed } from "../parquet/fixedLength.js"
import { type Footer, readFooter } from "../parquet/footer.js"
import type { MetricsMode } from "@effect-iceberg/format/TableProperties"
import { hasValues, type Statistics, statisticsOf, toMetrics } from "../parquet/statistics.js"
import type { Sink } from "./Workspace.js"

/** A file before it has a place in the table. */
export type Written = Omit<DataFile, "location">

/** What to write, and how. */
export interface Output extends Layout {
  readonly metrics: ReadonlyMap<number, MetricsMode>
  /** Says what a file is to the table, where the layout does not. */
  readonly describe?: ((file: Written) => Written) | undefined
}

const concurrentUploads = 8

const onDisk = <A>(work: () => Promise<A>): Effect.Effect<A, ExecutionFailure> =>
  Effect.tryPromise({
    try: work,
    catch: (error) => new ExecutionFailure({ reason: `Cannot prepare a data file: ${String(error)}` })
  })

const listFiles = (folder: string): Effect.Effect<ReadonlyArray<string>, ExecutionFailure> =>
  onDisk(() => readdir(folder, { recursive: true })).pipe(
    Effect.map((names) => names.filter((name) => name.endsWith(".parquet")).map((name) => join(folder, name)))
  )

/** The folder appears only with the first row. */
const filesSoFar = (folder: string): Effect.Effect<ReadonlyArray<string>> =>
  Effect.orElseSucceed(listFiles(folder), () => [])

/** Fails when more waits on the local disk than a statement may spill, as when storage is much slower than DuckDB. */
const watchDisk = (folder: string, maxBytes: number): Effect.Effect<never, LimitExceeded> => {
  // A file may have been stored since it was listed.
  const sizeOf = (path: string): Promise<number> =>
    stat(path).then(
      ({ size }) => size,
      () => 0
    )
  const reason = `more than ${maxBytes} bytes of new data files wait on the local disk`
  return filesSoFar(folder).pipe(
    Effect.flatMap((paths) => Effect.promise(() => Promise.all(paths.map(sizeOf)))),
    Effect.filterOrFail(
      (sizes) => sum(sizes, (size) => size) <= maxBytes,
      () => new LimitExceeded({ limit: "disk", reason })
    ),
    Effect.zipRight(Effect.sleep("1 second")),
    Effect.forever
  )
}

const statisticsById = (output: Output, footer: Footer): Map<number, Statistics> =>
  new Map(
    footer.leaves.flatMap((leaf) => {
      const type = TableSchema.fieldById(output.schema, leaf.fieldId)?.type
      const isStored = type !== undefined && Type.isPrimitive(type) && type.kind !== "unknown"
      return isStored ? [[leaf.fieldId, statisticsOf(leaf, type)] as const] : []
    })
  )

/** The columns whose range is needed, and that the footer does not settle. */
const unsettled = (output: Output, columns: ReadonlyMap<number, Statistics>): Array<[number, Statistics]> =>
  [...columns].filter(([id, column]) => {
    if (column.isRepeated || !hasValues(column)) return false
    const isPartitionSource = output.spec.fields.some((field) => field.sourceId === id)
    if (isPartitionSource) return column.range === undefined || !column.isExact
    return column.range === undefined && typeof output.metrics.get(id) === "number"
  })

const measure = Effect.fnUntraced(function* <R>(sink: Sink<R>, value: string, column: Statistics, path: string) {
  const [row] = yield* sink.sandbox.rows(
    `SELECT min(${value}) AS lower, max(${value}) AS upper
     FROM read_parquet(${quoteText(path)}, hive_partitioning = false)
     WHERE ${Type.isFloating(column.type) ? `NOT isnan(${value})` : "true"}`
  )
  const range = yield* Either.all({
    lower: Datum.fromValue(column.type, row?.["lower"]),
    upper: Datum.fromValue(column.type, row?.["upper"])
  })
  return { ...column, range, isExact: true }
})

/** Any value of a file gives its partition. That both ends of the range agree is a check on the grouping in SQL. */
const partitionOf = (
  { spec }: Output,
  columns: ReadonlyMap<number, Statistics>
): Effect.Effect<PartitionSpec.Partition> => {
  const at = (end: "lower" | "upper"): PartitionSpec.Partition =>
    spec.fields.map(({ sourceId, transform }) => {
      const column = columns.get(sourceId)
      if (column === undefined) return null
      return Transform.apply(transform, column.type)(column.range?.[end] ?? (column.nanCount > 0 ? NaN : null))
    })
  const partition = at("lower")
  return PartitionSpec.key(0, partition) === PartitionSpec.key(0, at("upper"))
    ? Effect.succeed(partition)
    : Effect.dieMessage("A data file holds rows of several partitions")
}

interface Finished {
  readonly path: string
  readonly footer: Footer
  readonly columns: ReadonlyMap<number, Statistics>
}

/** While DuckDB `isBusy`, a file that is unfinished, or that needs a query, is passed over. */
const inspect = Effect.fnUntraced(function* <R>(sink: Sink<R>, output: Output, path: string, isBusy: boolean) {
  const footer = yield* onDisk(() => readFooter(path))
  if (footer === undefined || footer.rowCount === 0) return []

  const columns = statisticsById(output, footer)
  for (const [id, column] of unsettled(output, columns)) {
    if (isBusy) return []
    columns.set(id, yield* measure(sink, valueOf(output.schema, id), column, path))
  }
  return [{ path, footer, columns }]
})

const store = Effect.fnUntraced(function* <R>(sink: Sink<R>, output: Output, finished: Finished) {
  const { columns, footer: original, path } = finished
  const lengths = fixedLengths(output.schema)
  const footer = lengths.size === 0 ? original : yield* onDisk(() => rewriteAsFixed(path, original, lengths))
  const written: Written = {
    content: "data",
    format: "PARQUET",
    specId: output.spec.specId,
    partition: yield* partitionOf(output, columns),
    recordCount: footer.rowCount,
    sizeInBytes: footer.fileSize,
    splitOffsets: footer.leaves[0]?.chunks.map(({ start }) => start),
    sortOrderId: output.order.orderId,
    columns: new Map([...columns].map(([id, column]) => [id, toMetrics(column, output.metrics.get(id) ?? "counts")]))
  }

  const file = output.describe?.(written) ?? written
  const { partition, specId } = file
  const location = FileLocation.forData(sink.table.metadata, { extension: "parquet", specId, partition })
  yield* sink.transaction.own(location)
  yield* sink.table.files.upload(location, path)
  yield* onDisk(() => unlink(path))
  return { ...file, location }
})

const storeAll = Effect.fnUntraced(function* <R>(
  sink: Sink<R>,
  output: Output,
  paths: ReadonlyArray<string>,
  isBusy: boolean
) {
  const files: Array<DataFile> = []
  for (const some of Arr.chunksOf(paths, concurrentUploads)) {
    const finished = yield* traverse(some, (path) => inspect(sink, output, path, isBusy))
    files.push(...(yield* traverse(finished.flat(), (one) => store(sink, output, one), concurrentUploads)))
  }
  return files
})

type Copying = Fiber.RuntimeFiber<ReadonlyArray<Row>, QueryError>

/** Most writes do, and `Effect.timeout` would start two more fibers for each. */
const endsInASecond = (copying: Copying): Effect.Effect<boolean> =>
  Effect.async((resume) => {
    const answer = (hasEnded: boolean): void => {
      stop()
      resume(Effect.succeed(hasEnded))
    }
    const onEnd = (): void => answer(true)
    const timer = setTimeout(answer, 1000, false)
    const stop = (): void => {
      clearTimeout(timer)
      copying.removeObserver(onEnd)
    }
    copying.addObserver(onEnd)
    return Effect.sync(stop)
  })

const storeWhileBusy = Effect.fnUntraced(function* <R>(
  sink: Sink<R>,
  output: Output,
  folder: string,
  copying: Copying
) {
  const files: Array<ReadonlyArray<DataFile>> = []
  do files.push(yield* storeAll(sink, output, yield* filesSoFar(folder), true))
  while (!(yield* endsInASecond(copying)))
  return files.flat()
})

const storeCopied = Effect.fnUntraced(function* <R>(sink: Sink<R>, output: Output, folder: string, copying: Copying) {
  const early = (yield* endsInASecond(copying))
    ? []
    : yield* Effect.raceFirst(
        storeWhileBusy(sink, output, folder, copying),
        watchDisk(folder, sink.engine.limits.spillBytes)
      )
  const [result] = yield* Effect.flatten(Fiber.await(copying))
  const rowCount = Number(result?.["Count"])
  const files = rowCount > 0 ? [...early, ...(yield* storeAll(sink, output, yield* listFiles(folder), false))] : early

  const stored = sum(files, (file) => file.recordCount)
  if (stored !== rowCount)
    return yield* new ExecutionFailure({ reason: `Only ${stored} of ${rowCount} rows were stored` })
  return files
})

/**
 * Writes the rows of a query, which has the columns of the output's schema in order. Finished files leave the local disk
 * while later ones are still being written.
 */
export const writeParquet = <R>(
  sink: Sink<R>,
  output: Output,
  query: string
): Effect.Effect<ReadonlyArray<DataFile>, QueryError, R> => {
  const { parameters, sandbox } = sink
  const written = Effect.flatMap(sandbox.folder, (home) => {
    const folder = join(home, sandbox.uniqueName("output"))
    return Effect.acquireUseRelease(
      Effect.fork(Effect.interruptible(sandbox.rows(copyStatement(output, query, folder), parameters))),
      (copying) => storeCopied(sink, output, folder, copying),
      Fiber.interrupt
    )
  })
  return withSpan(written, "iceberg.write")
}
