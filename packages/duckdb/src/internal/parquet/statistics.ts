/** What a Parquet footer says of a column, and what a manifest keeps of that. */
import type { ColumnMetrics } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import type { MetricsMode } from "@effect-iceberg/format/TableProperties"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Leaf } from "./Column.js"
import type { StoredColumn } from "./footer.js"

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

const readDatum = (type: Type.Primitive, leaf: Leaf, bytes: Uint8Array | undefined): Datum.Datum | undefined => {
  if (bytes === undefined) return undefined
  const copy = Uint8Array.from(bytes)
  return Either.getOrUndefined(Datum.fromBytes(type, leaf.bounds === "reversed" ? copy.reverse() : copy))
}

export const statisticsOf = ({ chunks, leaf }: StoredColumn, type: Type.Primitive): Statistics => {
  const compare = Datum.comparator(type)
  const totals = { size: 0, valueCount: 0, nullCount: 0, nanCount: 0 }
  let range: Range | undefined
  let isComplete = true
  let isExact = true

  for (const chunk of chunks) {
    const { nanCount = 0, nullCount = 0, valueCount = 0 } = chunk
    totals.size += chunk.end - chunk.start
    totals.valueCount += valueCount
    totals.nullCount += nullCount
    totals.nanCount += nanCount
    if (nullCount + nanCount === valueCount) continue

    const lower = readDatum(type, leaf, chunk.min)
    const upper = readDatum(type, leaf, chunk.max)
    isExact &&= chunk.isExact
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

/** Whether some value has a place in an order: one that is neither null, nor NaN, nor of an opaque type. */
export const hasValues = (column: Statistics): boolean =>
  column.type.kind !== "opaque" && column.nullCount + column.nanCount < column.valueCount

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
