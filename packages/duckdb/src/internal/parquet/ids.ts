/** The parts of `parquet.thrift` that reading and writing need. */
import type { Struct } from "./thrift.js"

/** Field ids, by struct. */
export const ids = {
  file: { schema: 2, rowCount: 3, rowGroups: 4, createdBy: 6, columnOrders: 7, encryption: 8 },
  element: {
    type: 1,
    typeLength: 2,
    repetition: 3,
    name: 4,
    childCount: 5,
    convertedType: 6,
    scale: 7,
    precision: 8,
    fieldId: 9,
    logicalType: 10
  },
  rowGroup: { chunks: 1, uncompressedSize: 2, rowCount: 3, offset: 5, compressedSize: 6 },
  chunk: { path: 1, metadata: 3, pageIndexes: [4, 5, 6, 7] },
  column: {
    type: 1,
    codec: 4,
    valueCount: 5,
    uncompressedSize: 6,
    compressedSize: 7,
    dataOffset: 9,
    dictionaryOffset: 11,
    statistics: 12,
    bloomFilter: [14, 15]
  },
  statistics: { oldMax: 1, oldMin: 2, nullCount: 3, max: 5, min: 6, isMaxExact: 7, isMinExact: 8, nanCount: 9 },
  page: { uncompressedSize: 2, compressedSize: 3, data: 5 },
  dataPage: { encoding: 2 }
} as const

export const magic = "PAR1"

export const repetitions = { required: 0, repeated: 2 } as const

export const physicalTypes = {
  boolean: 0,
  int32: 1,
  int64: 2,
  int96: 3,
  float: 4,
  double: 5,
  bytes: 6,
  fixed: 7
} as const

/** Some writers say 0 for a dictionary or a data page that is not there. */
export const chunkStart = (column: Struct): number => {
  const offsets = [ids.column.dictionaryOffset, ids.column.dataOffset].flatMap((id) => column.number(id) || [])
  return offsets.length === 0 ? 0 : Math.min(...offsets)
}
