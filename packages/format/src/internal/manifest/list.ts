/** The rows of a manifest list, in Avro. */
import { Invalid } from "../../FormatError.js"
import type { FieldSummary, ManifestFile } from "../../private/ManifestList.js"
import type { FormatVersion } from "../../TableMetadata.js"
import { withIds } from "../avro/AvroType.js"
import type { Container } from "../avro/Container.js"
import * as Encoder from "../avro/Encoder.js"
import { named, Records, required, wrongType } from "../avro/Records.js"
import type { Value } from "../avro/values.js"
import { Corrupt } from "../corrupt.js"
import { manifestContents } from "./codes.js"
import { listNames } from "./fieldNames.js"

const ids = new Set([500, 501, 502, 517, 515, 516, 503, 504, 505, 506, 512, 513, 514, 507, 519, 520])

const toSummary = (record: Value): FieldSummary => {
  if (!(record instanceof Map)) throw wrongType(508)

  const field = <A extends Value>(id: number, is: (value: Value) => value is A): A | undefined => {
    const value = record.get(id) ?? null
    if (value === null) return undefined
    if (!is(value)) throw wrongType(id)
    return value
  }
  const isBoolean = (value: Value): value is boolean => typeof value === "boolean"
  const isBytes = (value: Value): value is Uint8Array => value instanceof Uint8Array

  const containsNull = field(509, isBoolean)
  // Absent bounds mean that every value is null, so a schema that lost them must not pass for that.
  if (containsNull === undefined || !record.has(510) || !record.has(511)) throw wrongType(508)
  return {
    containsNull,
    containsNan: field(518, isBoolean),
    lowerBound: field(510, isBytes),
    upperBound: field(511, isBytes)
  }
}

export const readList = (container: Container): Array<ManifestFile> => {
  const records = new Records({ ...container, schema: withIds(container.schema, listNames) }, ids)
  if (records.typeOf(500) === undefined) throw new Corrupt("its Avro schema is not that of a manifest list")

  const location = required("manifest_path", records.string(500))
  const length = required("manifest_length", records.number(501))
  const specId = required("partition_spec_id", records.number(502))
  const content = named("content", manifestContents, records.number(517), 0)
  const sequenceNumber = records.long(515)
  const minSequenceNumber = records.long(516)
  const addedSnapshotId = required("added_snapshot_id", records.long(503))
  const addedFilesCount = records.number(504)
  const existingFilesCount = records.number(505)
  const deletedFilesCount = records.number(506)
  const addedRowsCount = records.number(512)
  const existingRowsCount = records.number(513)
  const deletedRowsCount = records.number(514)
  const partitions = records.list(507, toSummary)
  const keyMetadata = records.bytes(519)
  const firstRowId = records.long(520)

  return Array.from({ length: records.count }, (_, row) => ({
    location: location(row),
    length: length(row),
    specId: specId(row),
    content: content(row),
    sequenceNumber: sequenceNumber(row) ?? 0n,
    minSequenceNumber: minSequenceNumber(row) ?? 0n,
    addedSnapshotId: addedSnapshotId(row),
    addedFilesCount: addedFilesCount(row),
    existingFilesCount: existingFilesCount(row),
    deletedFilesCount: deletedFilesCount(row),
    addedRowsCount: addedRowsCount(row),
    existingRowsCount: existingRowsCount(row),
    deletedRowsCount: deletedRowsCount(row),
    partitions: partitions(row),
    keyMetadata: keyMetadata(row),
    firstRowId: firstRowId(row)
  }))
}

const summaryEncoder = Encoder.record<FieldSummary>("r508", [
  Encoder.required(509, "contains_null", Encoder.boolean, (summary) => summary.containsNull),
  Encoder.optional(518, "contains_nan", Encoder.boolean, (summary) => summary.containsNan),
  Encoder.optional(510, "lower_bound", Encoder.bytes, (summary) => summary.lowerBound),
  Encoder.optional(511, "upper_bound", Encoder.bytes, (summary) => summary.upperBound)
])

export const listEncoder = (version: FormatVersion): Encoder.Encoder<ManifestFile> => {
  const { bytes, count, int, list, long, optional, record, required, string } = Encoder

  const tally = (
    id: number,
    name: string,
    type: Encoder.Encoder<number>,
    get: (manifest: ManifestFile) => number | undefined
  ): Encoder.FieldEncoder<ManifestFile> =>
    version === 1
      ? optional(id, name, type, get)
      : required(id, name, type, (manifest) => {
          const value = get(manifest)
          if (value !== undefined) return value
          throw new Invalid({ reason: `Format version ${version} needs the ${name} of manifest ${manifest.location}` })
        })

  return record<ManifestFile>("manifest_file", [
    required(500, "manifest_path", string, (manifest) => manifest.location),
    required(501, "manifest_length", count, (manifest) => manifest.length),
    required(502, "partition_spec_id", int, (manifest) => manifest.specId),
    version >= 2 && required(517, "content", int, (manifest) => manifestContents.indexOf(manifest.content)),
    version >= 2 && required(515, "sequence_number", long, (manifest) => manifest.sequenceNumber),
    version >= 2 && required(516, "min_sequence_number", long, (manifest) => manifest.minSequenceNumber),
    required(503, "added_snapshot_id", long, (manifest) => manifest.addedSnapshotId),
    tally(504, "added_files_count", int, (manifest) => manifest.addedFilesCount),
    tally(505, "existing_files_count", int, (manifest) => manifest.existingFilesCount),
    tally(506, "deleted_files_count", int, (manifest) => manifest.deletedFilesCount),
    tally(512, "added_rows_count", count, (manifest) => manifest.addedRowsCount),
    tally(513, "existing_rows_count", count, (manifest) => manifest.existingRowsCount),
    tally(514, "deleted_rows_count", count, (manifest) => manifest.deletedRowsCount),
    optional(507, "partitions", list(508, summaryEncoder), (manifest) => manifest.partitions),
    optional(519, "key_metadata", bytes, (manifest) => manifest.keyMetadata),
    version >= 3 && optional(520, "first_row_id", long, (manifest) => manifest.firstRowId)
  ])
}
