/** Marks rows as deleted without rewriting their files: position deletes in version 2, deletion vectors in version 3. */
import * as FileLocation from "@effect-iceberg/core/FileLocation"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as DeletionVector from "@effect-iceberg/format/DeletionVector"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Relation from "../table/Relation.js"
import { quoteText } from "../sql/types.js"
import { writeParquet, type Written } from "./parquet.js"
import { fileSettings } from "./settings.js"
import type { Workspace } from "./Workspace.js"

const filePath: Type.Field = { id: 2147483546, name: "file_path", type: Type.string, required: true }
const pos: Type.Field = { id: 2147483545, name: "pos", type: Type.long, required: true }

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
  { sandbox, table, transaction }: Workspace<R>,
  tasks: ReadonlyArray<Task>,
  positions: string
) {
  const paths = `[${tasks.map(({ file }) => quoteText(file.location)).join(", ")}]`
  const vectors = tasks.map(({ file }) => ({ referencedDataFile: file.location, positions: new Array<number>() }))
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

/**
 * Deletes the `(file_path, pos)` rows of `positions` that lie in these tasks' files. Each file's earlier position deletes
 * are merged in, so that a file never gathers a pile of them.
 */
export const writeDeletes = <R>(
  workspace: Workspace<R>,
  tasks: ReadonlyArray<Task>,
  positions: string
): Effect.Effect<{ added: ReadonlyArray<DataFile>; removed: ReadonlyArray<DataFile> }, QueryError, R> =>
  Effect.gen(function* () {
    const earlier = yield* Relation.ofDeletedPositions(workspace, workspace.table, tasks)
    const merged = `SELECT DISTINCT file_path, pos::BIGINT AS pos FROM ((${positions}) UNION ALL (${earlier}))
      WHERE file_path IN (${tasks.map(({ file }) => quoteText(file.location)).join(", ")})`

    const write = workspace.table.metadata.formatVersion >= 3 ? writeVectors : writePositionDeletes
    return {
      added: yield* write(workspace, tasks, merged),
      removed: tasks.flatMap(({ deletes, file }) => deletes.filter((old) => old.referencedDataFile === file.location))
    }
  }).pipe(Effect.scoped)
