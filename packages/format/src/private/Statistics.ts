/** How far a file's counts and bounds can be believed. They are hints, and impossible ones say nothing. */
import type { ColumnMetrics, Metrics } from "../DataFile.js"
import * as Datum from "../Datum.js"
import { readDatum } from "../internal/values/binary.js"
import type * as Type from "../Type.js"

/**
 * Whether the counts of a column that has one value in each row fit together. Writers that do not know the number of rows
 * say 0 or -1.
 */
const countsAgree = ({ nanCount = 0, nullCount = 0, valueCount = 0 }: ColumnMetrics, recordCount: number): boolean =>
  recordCount > 0 && nullCount >= 0 && nanCount >= 0 && nullCount + nanCount <= recordCount && valueCount <= recordCount

/** Whether a count of nulls, or of nulls and NaNs, proves that the column holds nothing else. A bound disproves it. */
export const accountsForAll = (count: number, column: ColumnMetrics, recordCount: number): boolean =>
  count === recordCount &&
  countsAgree(column, recordCount) &&
  !(column.lowerBound?.length && column.nullCount === count)

const unitsPerMillisecond: Partial<Record<Type.Primitive["kind"], bigint>> = {
  timestamp: 1000n,
  timestamptz: 1000n,
  timestamp_ns: 1_000_000n,
  timestamptz_ns: 1_000_000n
}

/** Delta Lake cuts the upper bounds of timestamps down to the millisecond, so a whole one stands for all of it. */
export const widenUpper = (type: Type.Primitive, upper: Datum.Datum): Datum.Datum => {
  const unit = unitsPerMillisecond[type.kind]
  return unit !== undefined && typeof upper === "bigint" && upper % unit === 0n ? upper + unit - 1n : upper
}

/** What statistics prove of one column in one file. An absent bound is unknown. */
export interface KnownValues {
  readonly mayHaveNull: boolean
  readonly mayHaveValue: boolean
  readonly lower: Datum.Datum | undefined
  readonly upper: Datum.Datum | undefined
}

/** For a top-level column that is neither `float` nor `double`. */
export const knownValues = ({ columns, recordCount }: Metrics, id: number, type: Type.Primitive): KnownValues => {
  const column = columns.get(id) ?? {}
  const lower = column.lowerBound && readDatum(type, column.lowerBound)
  const stored = column.upperBound && readDatum(type, column.upperBound)
  const upper = stored === undefined ? undefined : widenUpper(type, stored)
  const isRange = lower !== undefined && upper !== undefined && Datum.comparator(type)(lower, upper) <= 0
  return {
    mayHaveNull: column.nullCount !== 0 || !countsAgree(column, recordCount),
    mayHaveValue: !accountsForAll(column.nullCount ?? 0, column, recordCount),
    lower: isRange ? lower : undefined,
    upper: isRange ? upper : undefined
  }
}
