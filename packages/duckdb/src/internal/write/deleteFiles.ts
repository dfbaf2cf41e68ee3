/** Marks rows as deleted without rewriting their files: position deletes in version 2, deletion vectors in version 3. */
import * as FileLocation from "@effect-iceberg/core/FileLocation"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as DeletionVector from "@effect-iceberg/format/private/DeletionVector"
import * as MetadataColumns from "@effect-iceberg/format/private/MetadataColumns"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { quoteText } from "../sql/types.js"
import * as TableScan from "../table/TableScan.js"
import { writeParquet, type Written } from "./parquet.js"
import { fileSettings } from "./settings.js"
import type { Workspace } from "./Workspace.js"

const { deleteFilePath: filePath, deletePosition: pos } = MetadataColumns

const isVector = ({ format }: DataFile): boolean => format === "PUFFIN"

const writePositionDeletes = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  tasks: ReadonlyArray<Task>,
  positions: string
) {
  const dataFiles = new Map<unknown, DataFile>(tasks.map(({ file }) => [file.location, file]))
  const schema = { schemaId: 0, fields: [filePath, pos], identifierFieldIds: [] }

  // One delete file for each data file: it is written as if the path were its partition.
  const describe = (written: Written): Written => {
    const { location, partition, specId } = dataFiles.get(written.partition[0])!
    return {
      ...written,
      content: "position-deletes",
      specId,
      partition,
      referencedDataFile: location,
      sortOrderId: undefined
    }
  }
  const output = {
    schema,
    spec: yield* PartitionSpec.make(schema, [{ column: filePath.name, transform: Transform.identity }]),
    order: yield* SortOrder.make(schema, [{ column: pos.name }]),
    settings: yield* fileSettings(workspace.table.metadata.properties),
    metrics: new Map(schema.fields.map(({ id }) => [id, Infinity])),
    describe
  }
  return yield* writeParquet(workspace, output, positions)
})

const writeVectors = Effect.fnUntraced(function* <R>(
  workspace: Workspace<R>,
  tasks: ReadonlyArray<Task>,
  positions: string
) {
  const { sandbox, table, transaction } = workspace
  const paths = `[${tasks.map(({ file }) => quoteText(file.location)).join(", ")}]`
  const vectorOf = Effect.fnUntraced(function* ({ deletes, file }: Task) {
    const stored = deletes.find(isVector)
    const earlier = stored && (yield* TableScan.storedVector(workspace, table, stored))
    return { referencedDataFile: file.location, positions: new Array<number>(), earlier }
  })
  const vectors = yield* Effect.forEach(tasks, vectorOf, { concurrency: 16 })
  const { batches } = yield* sandbox.stream(
    `SELECT (number - 1)::INTEGER AS file, pos::DOUBLE AS pos
     FROM (${positions}) JOIN unnest(${paths}) WITH ORDINALITY AS files(file_path, number) USING (file_path)`
  )
  yield* Stream.runForEach(batches, ({ values: [files = [], rows = []] }) =>
    Effect.sync(() => files.forEach((file, index) => vectors[Number(file)]?.positions.push(Number(rows[index]))))
  )

  const { blobs, bytes } = DeletionVector.encodeFile(vectors)
  const location = FileLocation.forData(table.metadata, { extension: "puffin" })
  yield* transaction.own(location)
  yield* table.files.write(location, bytes)
  return tasks.map(({ file }, index): DataFile => ({
    content: "position-deletes",
    format: "PUFFIN",
    location,
    specId: file.specId,
    partition: file.partition,
    sizeInBytes: bytes.length,
    recordCount: blobs[index]!.cardinality,
    columns: new Map(),
    referencedDataFile: file.location,
    contentOffset: blobs[index]!.offset,
    contentSizeInBytes: blobs[index]!.length
  }))
})

/** A delete file of fewer rows than this is always merged into the next. */
const fewPositions = 10_000

/**
 * The earlier position deletes that a new file of this many rows takes in. Each is small, or no larger than twice all that
 * came after it, so a change costs what it deletes, and a data file gathers only a logarithmic number of delete files.
 */
const worthMerging = ({ deletes, file }: Task, count: number): ReadonlyArray<DataFile> => {
  const own = deletes.filter(({ referencedDataFile }) => referencedDataFile === file.location)
  const merged: Array<DataFile> = []
  let total = count
  for (const earlier of own.toSorted((a, b) => a.recordCount - b.recordCount)) {
    if (earlier.recordCount > Math.max(fewPositions, 2 * total)) break
    merged.push(earlier)
    total += earlier.recordCount
  }
  return merged
}

export interface Deletions {
  /** A query for `(file_path, pos)`. It may name other files too. */
  readonly positions: string
  /** How many rows each file loses. */
  readonly counts: ReadonlyMap<Task, number>
}

/** Deletes rows of these tasks' files. A deletion vector must hold all of its file's deleted positions. */
export const writeDeletes = <R>(
  workspace: Workspace<R>,
  tasks: ReadonlyArray<Task>,
  { counts, positions }: Deletions
): Effect.Effect<{ added: ReadonlyArray<DataFile>; removed: ReadonlyArray<DataFile> }, QueryError, R> =>
  Effect.gen(function* () {
    const hasVectors = workspace.table.metadata.formatVersion >= 3
    const replaced = tasks.map((task) => ({
      ...task,
      deletes: hasVectors ? task.deletes : worthMerging(task, counts.get(task) ?? 0)
    }))
    const listed = replaced.map((task) => ({ ...task, deletes: task.deletes.filter((file) => !isVector(file)) }))
    const earlier = yield* TableScan.deletedPositions(workspace, workspace.table, listed)
    const merged = `SELECT DISTINCT file_path, pos::BIGINT AS pos FROM ((${positions}) UNION ALL (${earlier}))
      WHERE file_path IN (${tasks.map(({ file }) => quoteText(file.location)).join(", ")})`

    return {
      added: yield* (hasVectors ? writeVectors : writePositionDeletes)(workspace, tasks, merged),
      removed: replaced.flatMap(({ deletes, file }) =>
        deletes.filter((old) => old.referencedDataFile === file.location)
      )
    }
  }).pipe(Effect.scoped)
