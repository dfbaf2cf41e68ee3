/** Selects and decodes a manifest's entries. */
import type { DataFile } from "../../DataFile.js"
import type { ManifestEntry, Selection, SelectOptions } from "../../private/Manifest.js"
import type { ManifestFile } from "../../private/ManifestList.js"
import * as PartitionSpec from "../../PartitionSpec.js"
import { withIds } from "../avro/AvroType.js"
import type { Container } from "../avro/Container.js"
import { named, Records, required } from "../avro/Records.js"
import { Corrupt } from "../corrupt.js"
import { fileContents, statuses } from "./codes.js"
import { entryNames } from "./fieldNames.js"
import { partitionColumn } from "./partitions.js"
import { MetricsView, Statistics } from "./statistics.js"

const DATA_FILE_ID = 2
const entryIds = [0, 1, 3, 4]
const fileIds = [134, 100, 101, 102, 103, 104, 131, 132, 135, 140, 142, 143, 144, 145]
const statisticIds = [108, 109, 110, 137, 125, 128]
const ids = new Set([...entryIds, ...fileIds, ...statisticIds])

export const indexEntries = (container: Container): Records => {
  const records = new Records({ ...container, schema: withIds(container.schema, entryNames) }, ids, DATA_FILE_ID)
  if (records.typeOf(0) === undefined || records.typeOf(100) === undefined) {
    throw new Corrupt("its Avro schema is not that of a manifest")
  }
  return records
}

/**
 * An Avro file that was cut between two blocks is still valid, so only the manifest list can tell.
 * Tools that move tables leave stale lengths, and some writers miscount, so one sign alone is not enough.
 */
export const checkWhole = (manifest: ManifestFile, fileLength: number, entryCount: number): void => {
  const { addedFilesCount = Infinity, existingFilesCount = 0, deletedFilesCount = 0 } = manifest
  if (fileLength < manifest.length && entryCount < addedFilesCount + existingFilesCount + deletedFilesCount) {
    throw new Corrupt(`it is cut short, at ${fileLength} of ${manifest.length} bytes`)
  }
}

export const selectEntries = (records: Records, options: SelectOptions): Selection => {
  const { manifest, spec, partitionFilter, metricsFilter, rowLimit = Infinity } = options

  const status = named("status", statuses, records.number(0))
  const snapshotId = records.long(1)
  const sequenceNumber = records.long(3)
  const fileSequenceNumber = records.long(4)
  const content = named("content", fileContents, records.number(134), 0)
  const location = required("file_path", records.string(100))
  const format = required("file_format", records.string(101))
  const partitionOf = partitionColumn(records, spec, PartitionSpec.resultTypes(spec, options.schema))
  const recordCount = required("record_count", records.number(103))
  const sizeInBytes = required("file_size_in_bytes", records.number(104))
  const keyMetadata = records.bytes(131)
  const splitOffsets = records.numbers(132)
  const equalityIds = records.numbers(135)
  const sortOrderId = records.number(140)
  const firstRowId = records.long(142)
  const referencedDataFile = records.string(143)
  const contentOffset = records.number(144)
  const contentSizeInBytes = records.number(145)
  const statistics = new Statistics(records)

  const entryAt = (row: number, partition: PartitionSpec.Partition, rowOffset: number | undefined): ManifestEntry => {
    const file: DataFile = {
      content: content(row),
      location: location(row),
      format: format(row).toUpperCase(),
      specId: spec.specId,
      partition,
      recordCount: recordCount(row),
      sizeInBytes: sizeInBytes(row),
      columns: statistics.read(row, options.statistics),
      keyMetadata: keyMetadata(row),
      splitOffsets: splitOffsets(row),
      equalityIds: equalityIds(row),
      sortOrderId: sortOrderId(row),
      firstRowId: rowOffset === undefined ? firstRowId(row) : (manifest.firstRowId ?? 0n) + BigInt(rowOffset),
      referencedDataFile: referencedDataFile(row),
      contentOffset: contentOffset(row),
      contentSizeInBytes: contentSizeInBytes(row)
    }
    if ((file.content === "data") !== (manifest.content === "data")) {
      throw new Corrupt(`it is listed as holding ${manifest.content}, and holds ${file.content}`)
    }

    const inherited = status(row) === "added" || manifest.sequenceNumber === 0n ? manifest.sequenceNumber : undefined
    // A deleted entry's number decides nothing, and early writers left it out.
    const dataSequenceNumber = sequenceNumber(row) ?? (status(row) === "deleted" ? manifest.sequenceNumber : inherited)
    if (dataSequenceNumber === undefined) throw new Corrupt("an existing entry has no sequence number")

    return {
      status: status(row),
      snapshotId: snapshotId(row) ?? manifest.addedSnapshotId,
      sequenceNumber: dataSequenceNumber,
      fileSequenceNumber: fileSequenceNumber(row) ?? inherited,
      file
    }
  }

  const view = new MetricsView(statistics, metricsFilter?.fieldIds ?? [])
  const hasFirstRowId = records.seeker(142)
  const assignsRowIds = manifest.content === "data" && manifest.firstRowId !== undefined
  const entries: Array<ManifestEntry> = []
  let prunedByPartition = 0
  let prunedByMetrics = 0
  let prunedBytes = 0
  let rowsAssigned = 0
  let rowsSelected = 0
  let lastPartition: PartitionSpec.Partition | undefined
  let partitionMatches = true

  for (let row = 0; row < records.count && rowsSelected < rowLimit; row++) {
    const entryStatus = status(row)
    // Entries that are left out still take their share of row ids.
    const rowOffset = assignsRowIds && entryStatus !== "deleted" && !hasFirstRowId(row) ? rowsAssigned : undefined
    if (rowOffset !== undefined) rowsAssigned += recordCount(row)
    if (options.statuses !== undefined && !options.statuses.includes(entryStatus)) continue

    const partition = partitionOf(row)
    if (partitionFilter !== undefined && partition !== lastPartition) partitionMatches = partitionFilter(partition)
    lastPartition = partition
    if (!partitionMatches) {
      prunedByPartition++
      prunedBytes += sizeInBytes(row)
      continue
    }

    view.row = row
    view.recordCount = recordCount(row)
    if (metricsFilter !== undefined && !metricsFilter.mayMatch(view)) {
      prunedByMetrics++
      prunedBytes += sizeInBytes(row)
      continue
    }
    entries.push(entryAt(row, partition, rowOffset))
    rowsSelected += view.recordCount
  }
  return { entries, prunedByPartition, prunedByMetrics, prunedBytes }
}
