/** Encodes a manifest. */
import * as Schema from "effect/Schema"
import type { ColumnMetrics, DataFile } from "../../DataFile.js"
import { Invalid } from "../../FormatError.js"
import * as Json from "../../private/Json.js"
import type { Encoded, EncodeOptions, NewEntry } from "../../private/Manifest.js"
import * as PartitionSpec from "../../PartitionSpec.js"
import type { FormatVersion } from "../../TableMetadata.js"
import * as TableSchema from "../../TableSchema.js"
import * as Transform from "../../Transform.js"
import * as Container from "../avro/Container.js"
import {
  bytes,
  count,
  type Encoder,
  int,
  intMap,
  list,
  long,
  optional,
  record,
  required,
  string
} from "../avro/Encoder.js"
import { fileContents, statuses } from "./codes.js"
import { partitionEncoder, summarize } from "./partitions.js"

/** Version 1 requires a block size that nothing reads. This is Java's. */
const BLOCK_SIZE = 64 * 2 ** 20

const statistic =
  <A>(get: (column: ColumnMetrics) => A | undefined) =>
  (file: DataFile): Array<readonly [number, A]> => {
    const pairs: Array<readonly [number, A]> = []
    for (const [id, column] of file.columns) {
      const value = get(column)
      if (value !== undefined) pairs.push([id, value])
    }
    return pairs
  }

const sizes = statistic((column) => column.size)
const valueCounts = statistic((column) => column.valueCount)
const nullCounts = statistic((column) => column.nullCount)
const nanCounts = statistic((column) => column.nanCount)
const lowerBounds = statistic((column) => column.lowerBound)
const upperBounds = statistic((column) => column.upperBound)

const fileEncoder = (version: FormatVersion, partition: Encoder<PartitionSpec.Partition>): Encoder<DataFile> =>
  record<DataFile>("r2", [
    version >= 2 && required(134, "content", int, (file) => fileContents.indexOf(file.content)),
    required(100, "file_path", string, (file) => file.location),
    required(101, "file_format", string, (file) => file.format),
    required(102, "partition", partition, (file) => file.partition),
    required(103, "record_count", count, (file) => file.recordCount),
    required(104, "file_size_in_bytes", count, (file) => file.sizeInBytes),
    version === 1 && required(105, "block_size_in_bytes", count, () => BLOCK_SIZE),
    optional(108, "column_sizes", intMap(117, count), sizes),
    optional(109, "value_counts", intMap(119, count), valueCounts),
    optional(110, "null_value_counts", intMap(121, count), nullCounts),
    optional(137, "nan_value_counts", intMap(138, count), nanCounts),
    optional(125, "lower_bounds", intMap(126, bytes), lowerBounds),
    optional(128, "upper_bounds", intMap(129, bytes), upperBounds),
    optional(131, "key_metadata", bytes, (file) => file.keyMetadata),
    optional(132, "split_offsets", list(133, count), (file) => file.splitOffsets),
    version >= 2 && optional(135, "equality_ids", list(136, int), (file) => file.equalityIds),
    optional(140, "sort_order_id", int, (file) => file.sortOrderId),
    version >= 3 && optional(142, "first_row_id", long, (file) => file.firstRowId),
    version >= 2 && optional(143, "referenced_data_file", string, (file) => file.referencedDataFile),
    version >= 3 && optional(144, "content_offset", count, (file) => file.contentOffset),
    version >= 3 && optional(145, "content_size_in_bytes", count, (file) => file.contentSizeInBytes)
  ])

const entryEncoder = (version: FormatVersion, partition: Encoder<PartitionSpec.Partition>): Encoder<NewEntry> =>
  record<NewEntry>("manifest_entry", [
    required(0, "status", int, (entry) => statuses.indexOf(entry.status)),
    version === 1 && required(1, "snapshot_id", long, (entry) => entry.snapshotId),
    version >= 2 && optional(1, "snapshot_id", long, (entry) => entry.snapshotId),
    version >= 2 && optional(3, "sequence_number", long, (entry) => entry.sequenceNumber),
    version >= 2 && optional(4, "file_sequence_number", long, (entry) => entry.fileSequenceNumber),
    required(2, "data_file", fileEncoder(version, partition), (entry) => entry.file)
  ])

const problemWith = ({ file, status, sequenceNumber }: NewEntry, options: EncodeOptions): string | undefined => {
  const { formatVersion, content, spec } = options
  if ((file.content === "data") !== (content === "data")) return `it holds ${file.content}, and the manifest ${content}`
  if (file.specId !== spec.specId) return `it has partition spec ${file.specId}, and the manifest ${spec.specId}`
  if (file.partition.length !== spec.fields.length) return `its partition does not have ${spec.fields.length} values`
  if (file.content === "equality-deletes" && !file.equalityIds?.length) return "it has no equality field ids"
  if (formatVersion > 1 && status !== "added" && sequenceNumber === undefined) return "it has no sequence number"

  if (file.format !== "PUFFIN") return undefined
  if (formatVersion < 3) return "deletion vectors need format version 3"
  return [file.referencedDataFile, file.contentOffset, file.contentSizeInBytes].includes(undefined)
    ? "a deletion vector needs its data file, offset and size"
    : undefined
}

const header = ({ formatVersion, content, spec, schema }: EncodeOptions): Record<string, string> => ({
  schema: Json.stringify(Schema.encodeSync(TableSchema.FromJson)(schema)),
  "schema-id": String(schema.schemaId),
  "partition-spec": JSON.stringify(
    spec.fields.map((field) => ({
      name: field.name,
      transform: Transform.format(field.transform),
      "source-id": field.sourceId,
      "field-id": field.fieldId
    }))
  ),
  "partition-spec-id": String(spec.specId),
  "format-version": String(formatVersion),
  ...(formatVersion > 1 && { content })
})

export const writeManifest = (entries: ReadonlyArray<NewEntry>, options: EncodeOptions): Encoded => {
  const { formatVersion, content, spec, snapshotId } = options
  if (formatVersion === 1 && content === "deletes") throw new Invalid({ reason: "Delete files need format version 2" })

  const files = { added: 0, existing: 0, deleted: 0 }
  const rows = { added: 0, existing: 0, deleted: 0 }
  let oldest: bigint | undefined
  for (const entry of entries) {
    const problem = problemWith(entry, options)
    if (problem) throw new Invalid({ reason: `Cannot put ${entry.file.location} in a manifest: ${problem}` })

    files[entry.status]++
    rows[entry.status] += entry.file.recordCount
    if (entry.status === "deleted" || entry.sequenceNumber === undefined) continue
    if (oldest === undefined || entry.sequenceNumber < oldest) oldest = entry.sequenceNumber
  }

  const types = PartitionSpec.resultTypes(spec, options.schema)
  const encoded = Container.write(entryEncoder(formatVersion, partitionEncoder(spec, types)), entries, header(options))
  const length = encoded.length
  const tuples = entries.map((entry) => entry.file.partition)
  const partitions = summarize(tuples, types)

  return {
    bytes: encoded,
    describe: (location, sequenceNumber) => ({
      location,
      length,
      specId: spec.specId,
      content,
      sequenceNumber: formatVersion === 1 ? 0n : sequenceNumber,
      minSequenceNumber: formatVersion === 1 ? 0n : (oldest ?? sequenceNumber),
      addedSnapshotId: snapshotId,
      addedFilesCount: files.added,
      existingFilesCount: files.existing,
      deletedFilesCount: files.deleted,
      addedRowsCount: rows.added,
      existingRowsCount: rows.existing,
      deletedRowsCount: rows.deleted,
      partitions
    })
  }
}
