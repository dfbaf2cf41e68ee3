/** What a Parquet footer says of a column, and what a manifest keeps of that. */
import type { ColumnMetrics } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import { ids, physicalTypes } from "./ids.js"
import type { Leaf } from "./footer.js"
import type { MetricsMode } from "../write/settings.js"
import type { Struct } from "./thrift.js"

export interface Range {
  readonly lower: Datum.Datum
  readonly upper: Datum.Datum
}

export interface Statistics {
  readonly type: Type.Primitive
  readonly isRepeated: boolean
  readonly size: number
  readonly valueCount: number
  readonly nullCount: number
  readonly nanCount: number
  /** Of the values that are neither null nor NaN. DuckDB gives none beside a NaN, and none for some long text. */
  readonly range: Range | undefined
  /** Whether both ends of the range are values of the column, rather than cut short. */
  readonly isExact: boolean
}

const readDatum = (type: Type.Primitive, column: Struct, bytes: Uint8Array | undefined): Datum.Datum | undefined => {
  if (bytes === undefined) return undefined
  // A short decimal is stored as a little-endian integer.
  const isReversed = type.kind === "decimal" && column.number(ids.column.type) !== physicalTypes.fixed
  const copy = Uint8Array.from(bytes)
  return Either.getOrUndefined(Datum.fromBytes(type, isReversed ? copy.reverse() : copy))
}

export const statisticsOf = (leaf: Leaf, type: Type.Primitive): Statistics => {
  const compare = Datum.comparator(type)
  const totals = { size: 0, valueCount: 0, nullCount: 0, nanCount: 0 }
  let range: Range | undefined
  let isComplete = true
  let isExact = true

  for (const column of leaf.chunks) {
    const statistics = column.struct(ids.column.statistics)
    const valueCount = column.number(ids.column.valueCount) ?? 0
    const nullCount = statistics.number(ids.statistics.nullCount) ?? 0
    const nanCount = statistics.number(ids.statistics.nanCount) ?? 0
    totals.size += column.number(ids.column.compressedSize) ?? 0
    totals.valueCount += valueCount
    totals.nullCount += nullCount
    totals.nanCount += nanCount
    if (nullCount + nanCount === valueCount) continue

    const lower = readDatum(type, column, statistics.bytes(ids.statistics.min))
    const upper = readDatum(type, column, statistics.bytes(ids.statistics.max))
    isExact &&= statistics.get(ids.statistics.isMinExact) === true && statistics.get(ids.statistics.isMaxExact) === true
    if (lower === undefined || upper === undefined) {
      isComplete = false
      continue
    }
    range = {
      lower: range && compare(range.lower, lower) <= 0 ? range.lower : lower,
      upper: range && compare(range.upper, upper) >= 0 ? range.upper : upper
    }
  }
  return { ...totals, type, isRepeated: leaf.isRepeated, range: isComplete ? range : undefined, isExact }
}

/** Whether some value is neither null nor NaN. */
export const hasValues = (column: Statistics): boolean => column.nullCount + column.nanCount < column.valueCount

/** Within a list or a map, counts are of slots rather than rows, so only the size is kept. */
export const toMetrics = (column: Statistics, mode: MetricsMode): ColumnMetrics => {
  const { range, size, type } = column
  if (mode === "none" || column.isRepeated) return { size }

  const isFloating = Type.isFloating(type)
  const { nullCount, valueCount } = column
  const counts = { size, valueCount, nullCount, nanCount: isFloating ? column.nanCount : undefined }
  if (mode === "counts" || range === undefined) return counts

  // DuckDB takes the two zeros for equal, so either may stand for both.
  const lower = isFloating && range.lower === 0 ? -0 : Datum.truncateLower(type, range.lower, mode)
  const upper = isFloating && range.upper === 0 ? 0 : Datum.truncateUpper(type, range.upper, mode)
  return {
    ...counts,
    lowerBound: Datum.toBytes(type, lower),
    upperBound: upper === undefined ? undefined : Datum.toBytes(type, upper)
  }
}
