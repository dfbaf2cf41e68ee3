/** DuckDB's values of a fixed width, from their bytes. */
import { type DuckDBDecimalType, DuckDBTypeId as Id } from "@duckdb/node-api"
import type { Value } from "@effect-iceberg/core/Batch"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Type from "@effect-iceberg/format/Type"

type Cell<A> = (view: DataView, offset: number) => A

export interface Scalar {
  readonly width: number
  readonly cell: Cell<Value>
}

const int16: Cell<number> = (view, at) => view.getInt16(at, true)
const int32: Cell<number> = (view, at) => view.getInt32(at, true)
const int64: Cell<bigint> = (view, at) => view.getBigInt64(at, true)
const uint64: Cell<bigint> = (view, at) => view.getBigUint64(at, true)
const int128: Cell<bigint> = (view, at) => (int64(view, at + 8) << 64n) + uint64(view, at)

const scalar = (width: number, cell: Cell<Value>): Scalar => ({ width, cell })

const decimalTexts = new Map<number, (unscaled: bigint) => Value>()

export const decimal = ({ scale, width }: Pick<DuckDBDecimalType, "scale" | "width">): Scalar => {
  const toText = decimalTexts.get(scale) ?? Datum.toValue(Type.decimal(38, scale))
  decimalTexts.set(scale, toText)
  if (width <= 4) return scalar(2, (view, at) => toText(BigInt(int16(view, at))))
  if (width <= 9) return scalar(4, (view, at) => toText(BigInt(int32(view, at))))
  return width <= 18
    ? scalar(8, (view, at) => toText(int64(view, at)))
    : scalar(16, (view, at) => toText(int128(view, at)))
}

const lastDay = 2 ** 31 - 1
const lastTick = 2n ** 63n - 1n
const firstTick = -lastTick

const dateText = Datum.toValue(Type.date)
const date: Cell<Value> = (view, at) => {
  const days = int32(view, at)
  return days === lastDay ? "infinity" : days === -lastDay ? "-infinity" : dateText(days)
}

const timestamp = (type: Type.Primitive, unit = 1n): Scalar => {
  const toText = Datum.toValue(type)
  return scalar(8, (view, at) => {
    const ticks = int64(view, at)
    if (ticks === lastTick) return "infinity"
    return ticks === firstTick ? "-infinity" : toText(unit === 1n ? ticks : ticks * unit)
  })
}

const timeText = Datum.toValue(Type.time)
const timeNs: Cell<string> = (view, at) =>
  `${String(timeText(int64(view, at) / 1000n))}${String(int64(view, at) % 1000n).padStart(3, "0")}`

const uuidText = Datum.toValue(Type.uuid)
const uuidBytes = new Uint8Array(16)
/** DuckDB holds a UUID as a little-endian integer with its top bit flipped. */
const uuid: Cell<Value> = (view, at) => {
  for (let index = 0; index < 16; index++) uuidBytes[index] = view.getUint8(at + 15 - index) ^ (index === 0 ? 0x80 : 0)
  return uuidText(uuidBytes)
}

const secondsText = Datum.toValue(Type.decimal(19, 6))
/** An ISO 8601 duration. Months, days and seconds do not convert into each other, so each keeps its own sign. */
const interval: Cell<string> = (view, at) =>
  `P${int32(view, at)}M${int32(view, at + 4)}DT${String(secondsText(int64(view, at + 8))).replace(/\.?0+$/, "")}S`

export const uint8 = scalar(1, (view, at) => view.getUint8(at))
export const uint16 = scalar(2, (view, at) => view.getUint16(at, true))
export const uint32 = scalar(4, (view, at) => view.getUint32(at, true))

export const scalars: Readonly<Partial<Record<Id, Scalar>>> = {
  [Id.BOOLEAN]: scalar(1, (view, at) => view.getUint8(at) !== 0),
  [Id.TINYINT]: scalar(1, (view, at) => view.getInt8(at)),
  [Id.SMALLINT]: scalar(2, int16),
  [Id.INTEGER]: scalar(4, int32),
  [Id.BIGINT]: scalar(8, int64),
  [Id.HUGEINT]: scalar(16, int128),
  [Id.UTINYINT]: uint8,
  [Id.USMALLINT]: uint16,
  [Id.UINTEGER]: uint32,
  [Id.UBIGINT]: scalar(8, uint64),
  [Id.UHUGEINT]: scalar(16, (view, at) => BigInt.asUintN(128, int128(view, at))),
  [Id.FLOAT]: scalar(4, (view, at) => view.getFloat32(at, true)),
  [Id.DOUBLE]: scalar(8, (view, at) => view.getFloat64(at, true)),
  [Id.DATE]: scalar(4, date),
  [Id.TIME]: scalar(8, (view, at) => timeText(int64(view, at))),
  [Id.TIME_NS]: scalar(8, timeNs),
  [Id.TIMESTAMP_S]: timestamp(Type.timestamp, 1_000_000n),
  [Id.TIMESTAMP_MS]: timestamp(Type.timestamp, 1000n),
  [Id.TIMESTAMP]: timestamp(Type.timestamp),
  [Id.TIMESTAMP_TZ]: timestamp(Type.timestamptz),
  [Id.TIMESTAMP_NS]: timestamp(Type.timestampNs),
  [Id.TIMESTAMP_TZ_NS]: timestamp(Type.timestamptzNs),
  [Id.INTERVAL]: scalar(16, interval),
  [Id.UUID]: scalar(16, uuid)
}
