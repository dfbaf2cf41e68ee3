/** `$files`: a snapshot's live data and delete files. */
import type { ColumnMetrics, DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { Row, Value } from "../../Batch.js"
import type { CatalogError } from "../../CatalogError.js"
import type { Table } from "../../Table.js"
import { inWaves, listManifests, live, mayHaveLiveFiles, readEntries } from "../manifests/read.js"
import { type Definition, long, withDistinctNames } from "./definition.js"
import { partitionStruct } from "./partitionStruct.js"

/** Rows with all their statistics are large, so few are made at a time. */
const CHUNK_ROWS = 1024

export const liveEntries = <R>(
  table: Table<R>,
  snapshot: Snapshot | undefined,
  statistics?: ReadonlySet<number>
): Stream.Stream<ManifestEntry, CatalogError, R> =>
  Stream.unwrap(
    Effect.map(listManifests(table, snapshot), (manifests) =>
      inWaves(manifests.filter(mayHaveLiveFiles), (manifest) =>
        readEntries(table, manifest, { statuses: live, statistics })
      )
    )
  )

interface Leaf {
  readonly id: number
  readonly name: string
  readonly type: Type.Primitive
}

const leavesOf = (fields: ReadonlyArray<Type.Field>, prefix: string): Array<Leaf> =>
  fields.flatMap(({ id, name, type }) => {
    if (!Type.isPrimitive(type)) return leavesOf(Type.children(type), `${prefix}${name}.`)
    return type.kind === "opaque" || type.kind === "unknown" ? [] : [{ id, name: prefix + name, type }]
  })

/** The primitive columns at any depth, by dotted name. */
const leaves = (metadata: TableMetadata.TableMetadata): Array<Leaf> =>
  withDistinctNames(leavesOf(TableMetadata.currentSchema(metadata).fields, "")).sort((a, b) =>
    a.name < b.name ? -1 : 1
  )

const readableType = (type: Type.Primitive): Type.Struct =>
  Type.struct({
    column_size: Type.long,
    value_count: Type.long,
    null_value_count: Type.long,
    nan_value_count: Type.long,
    lower_bound: type,
    upper_bound: type
  })

const readableMetrics = ({ id, type }: Leaf): ((file: DataFile) => Row) => {
  const toValue = Datum.toValue(type)
  const bound = (bytes: Uint8Array | undefined): Value =>
    bytes === undefined ? null : Either.getOrNull(Either.map(Datum.fromBytes(type, bytes), toValue))

  return (file) => {
    const metrics = file.columns.get(id) ?? {}
    return {
      column_size: long(metrics.size),
      value_count: long(metrics.valueCount),
      null_value_count: long(metrics.nullCount),
      nan_value_count: long(metrics.nanCount),
      lower_bound: bound(metrics.lowerBound),
      upper_bound: bound(metrics.upperBound)
    }
  }
}

const statistic = (file: DataFile, name: keyof ColumnMetrics): Value => {
  const values = new Map<number, Value>()
  for (const [id, { [name]: value }] of file.columns) {
    if (value !== undefined) values.set(id, typeof value === "number" ? BigInt(value) : value)
  }
  return values
}

const contentCodes = { data: 0, "position-deletes": 1, "equality-deletes": 2 }
const Counts = Type.map(Type.int, Type.required(Type.long))
const Bounds = Type.map(Type.int, Type.required(Type.binary))

export const files: Definition = {
  columns: (metadata) => {
    const partition = partitionStruct(metadata)
    const readable = leaves(metadata).map(({ name, type }) => ({ name, type: readableType(type) }))
    return {
      content: Type.int,
      file_path: Type.required(Type.string),
      file_format: Type.required(Type.string),
      spec_id: Type.int,
      ...(partition && { partition: Type.required(partition.type) }),
      record_count: Type.required(Type.long),
      file_size_in_bytes: Type.required(Type.long),
      column_sizes: Counts,
      value_counts: Counts,
      null_value_counts: Counts,
      nan_value_counts: Counts,
      lower_bounds: Bounds,
      upper_bounds: Bounds,
      key_metadata: Type.binary,
      split_offsets: Type.list(Type.required(Type.long)),
      equality_ids: Type.list(Type.required(Type.int)),
      sort_order_id: Type.int,
      first_row_id: Type.long,
      referenced_data_file: Type.string,
      content_offset: Type.long,
      content_size_in_bytes: Type.long,
      ...(readable.length > 0 && { readable_metrics: Type.struct(readable) })
    }
  },

  rows: (table, snapshot) => {
    const partition = partitionStruct(table.metadata)
    const readable = leaves(table.metadata).map((leaf) => ({ name: leaf.name, of: readableMetrics(leaf) }))

    const toRow = ({ file }: ManifestEntry): Row => ({
      content: contentCodes[file.content],
      file_path: file.location,
      file_format: file.format,
      spec_id: file.specId,
      ...(partition && { partition: partition.toRow(partition.valuesOf(file)) }),
      record_count: BigInt(file.recordCount),
      file_size_in_bytes: BigInt(file.sizeInBytes),
      column_sizes: statistic(file, "size"),
      value_counts: statistic(file, "valueCount"),
      null_value_counts: statistic(file, "nullCount"),
      nan_value_counts: statistic(file, "nanCount"),
      lower_bounds: statistic(file, "lowerBound"),
      upper_bounds: statistic(file, "upperBound"),
      key_metadata: file.keyMetadata ?? null,
      split_offsets: file.splitOffsets?.map(long) ?? null,
      equality_ids: file.equalityIds ?? null,
      sort_order_id: file.sortOrderId ?? null,
      first_row_id: file.firstRowId ?? null,
      referenced_data_file: file.referencedDataFile ?? null,
      content_offset: long(file.contentOffset),
      content_size_in_bytes: long(file.contentSizeInBytes),
      ...(readable.length > 0 && {
        readable_metrics: Object.fromEntries(readable.map(({ name, of }) => [name, of(file)]))
      })
    })
    return liveEntries(table, snapshot).pipe(Stream.rechunk(CHUNK_ROWS), Stream.map(toRow))
  }
}
