/** Reads a whole vector of any of DuckDB's types into exact values. */
import * as Duck from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import type { Value } from "@effect-iceberg/core/Batch"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Type from "@effect-iceberg/format/Type"
import { blob, readStrings, text } from "./strings.js"

type Reader = (vector: bindings.Vector, count: number) => Array<Value>

type Cell<A> = (view: DataView, offset: number) => A

const Id = Duck.DuckDBTypeId

const always = (): boolean => true

const validityOf = (vector: bindings.Vector, count: number): ((row: number) => boolean) => {
  const mask: Uint8Array | null = bindings.vector_get_validity(vector, Math.ceil(count / 64) * 8)
  return mask === null ? always : (row) => (mask[row >> 3]! & (1 << (row & 7))) !== 0
}

const fixed =
  (width: number, cell: Cell<Value>): Reader =>
  (vector, count) => {
    const values = Array<Value>(count)
    if (count === 0) return values
    const bytes = bindings.vector_get_data(vector, count * width)
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    const isValid = validityOf(vector, count)
    for (let row = 0; row < count; row++) values[row] = isValid(row) ? cell(view, row * width) : null
    return values
  }

const int16: Cell<number> = (view, at) => view.getInt16(at, true)
const int32: Cell<number> = (view, at) => view.getInt32(at, true)
const int64: Cell<bigint> = (view, at) => view.getBigInt64(at, true)
const uint8: Cell<number> = (view, at) => view.getUint8(at)
const uint16: Cell<number> = (view, at) => view.getUint16(at, true)
const uint32: Cell<number> = (view, at) => view.getUint32(at, true)
const uint64: Cell<bigint> = (view, at) => view.getBigUint64(at, true)
const int128: Cell<bigint> = (view, at) => (int64(view, at + 8) << 64n) + uint64(view, at)

const decimal = ({ scale, width }: Duck.DuckDBDecimalType): Reader => {
  const toText = Datum.toValue(Type.decimal(width, scale))
  if (width <= 4) return fixed(2, (view, at) => toText(BigInt(int16(view, at))))
  if (width <= 9) return fixed(4, (view, at) => toText(BigInt(int32(view, at))))
  return width <= 18
    ? fixed(8, (view, at) => toText(int64(view, at)))
    : fixed(16, (view, at) => toText(int128(view, at)))
}

const lastDay = 2 ** 31 - 1
const lastTick = 2n ** 63n - 1n
const firstTick = -lastTick

const dateText = Datum.toValue(Type.date)
const date = fixed(4, (view, at) => {
  const days = int32(view, at)
  return days === lastDay ? "infinity" : days === -lastDay ? "-infinity" : dateText(days)
})

const timestamp = (type: Type.Primitive, unit = 1n): Reader => {
  const toText = Datum.toValue(type)
  return fixed(8, (view, at) => {
    const ticks = int64(view, at)
    return ticks === lastTick
      ? "infinity"
      : ticks === firstTick
        ? "-infinity"
        : toText(unit === 1n ? ticks : ticks * unit)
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

const enumeration = ({ values }: Duck.DuckDBEnumType): Reader => {
  const [width, cell] = values.length <= 0xff ? [1, uint8] : values.length <= 0xffff ? [2, uint16] : [4, uint32]
  return fixed(width, (view, at) => values[cell(view, at)] ?? null)
}

/** Gives a repeated name a number, and a missing one its position. */
export const distinctNames = (names: ReadonlyArray<string>): ReadonlyArray<string> => {
  const given = new Set(names)
  const used = new Set<string>()
  return names.map((name, index) => {
    let candidate = name === "" ? String(index + 1) : name
    for (let copy = 1; used.has(candidate) || (candidate !== name && given.has(candidate)); copy++) {
      candidate = `${name}_${copy}`
    }
    used.add(candidate)
    return candidate
  })
}

/** Reads the children of a struct's vector, and joins each row's cells. */
const record = (children: ReadonlyArray<Reader>, join: (cell: (child: number) => Value) => Value): Reader => {
  return (vector, count) => {
    const columns = children.map((read, index) => read(bindings.struct_vector_get_child(vector, index), count))
    const isValid = validityOf(vector, count)
    return Array.from({ length: count }, (_, row) =>
      isValid(row) ? join((child) => columns[child]?.[row] ?? null) : null
    )
  }
}

const struct = (type: Duck.DuckDBStructType): Reader => {
  const names = distinctNames(type.entryNames)
  return record(type.entryTypes.map(readerOf), (cell) => Object.fromEntries(names.map((name, at) => [name, cell(at)])))
}

const union = ({ memberTags, memberTypes }: Duck.DuckDBUnionType): Reader =>
  record([fixed(1, uint8), ...memberTypes.map(readerOf)], (cell) => {
    const member = Number(cell(0))
    return { tag: memberTags[member] ?? null, value: cell(member + 1) }
  })

/** Reads a vector of offsets and lengths into the one vector of all items. */
const spans =
  (items: (child: bindings.Vector, count: number) => (start: number, end: number) => Value): Reader =>
  (vector, count) => {
    const slice = items(bindings.list_vector_get_child(vector), bindings.list_vector_get_size(vector))
    return fixed(16, (view, at) => slice(uint32(view, at), uint32(view, at) + uint32(view, at + 8)))(vector, count)
  }

const list = (read: Reader): Reader =>
  spans((child, count) => {
    const items = read(child, count)
    return (start, end) => items.slice(start, end)
  })

const map = (readKeys: Reader, readValues: Reader): Reader =>
  spans((entries, count) => {
    const keys = readKeys(bindings.struct_vector_get_child(entries, 0), count)
    const values = readValues(bindings.struct_vector_get_child(entries, 1), count)
    return (start, end) => new Map(keys.slice(start, end).map((key, index) => [key, values[start + index] ?? null]))
  })

const array =
  (read: Reader, length: number): Reader =>
  (vector, count) => {
    const items = read(bindings.array_vector_get_child(vector), count * length)
    const isValid = validityOf(vector, count)
    return Array.from({ length: count }, (_, row) =>
      isValid(row) ? items.slice(row * length, (row + 1) * length) : null
    )
  }

const fromDriver = (value: Duck.DuckDBValue): Value => {
  if (value === null || typeof value !== "object") return value
  if (value instanceof Duck.DuckDBVariantValue) return fromDriver(value.value)
  if (value instanceof Duck.DuckDBListValue) return value.items.map(fromDriver)
  if (value instanceof Duck.DuckDBStructValue) {
    return Object.fromEntries(Object.entries(value.entries).map(([name, entry]) => [name, fromDriver(entry)]))
  }
  return "bytes" in value ? new Uint8Array(value.bytes) : value.toString()
}

/** Rare types go through the driver, one value at a time. */
const rare =
  (type: Duck.DuckDBType): Reader =>
  (vector, count) =>
    count === 0 ? [] : Duck.DuckDBVector.create(vector, count, type).toArray().map(fromDriver)

const readers: Readonly<Partial<Record<Duck.DuckDBTypeId, Reader>>> = {
  [Id.SQLNULL]: (_, count) => Array<Value>(count).fill(null),
  [Id.BOOLEAN]: fixed(1, (view, at) => view.getUint8(at) !== 0),
  [Id.TINYINT]: fixed(1, (view, at) => view.getInt8(at)),
  [Id.SMALLINT]: fixed(2, int16),
  [Id.INTEGER]: fixed(4, int32),
  [Id.BIGINT]: fixed(8, int64),
  [Id.HUGEINT]: fixed(16, int128),
  [Id.UTINYINT]: fixed(1, uint8),
  [Id.USMALLINT]: fixed(2, uint16),
  [Id.UINTEGER]: fixed(4, uint32),
  [Id.UBIGINT]: fixed(8, uint64),
  [Id.UHUGEINT]: fixed(16, (view, at) => BigInt.asUintN(128, int128(view, at))),
  [Id.FLOAT]: fixed(4, (view, at) => view.getFloat32(at, true)),
  [Id.DOUBLE]: fixed(8, (view, at) => view.getFloat64(at, true)),
  [Id.DATE]: date,
  [Id.TIME]: fixed(8, (view, at) => timeText(int64(view, at))),
  [Id.TIME_NS]: fixed(8, timeNs),
  [Id.TIMESTAMP_S]: timestamp(Type.timestamp, 1_000_000n),
  [Id.TIMESTAMP_MS]: timestamp(Type.timestamp, 1000n),
  [Id.TIMESTAMP]: timestamp(Type.timestamp),
  [Id.TIMESTAMP_TZ]: timestamp(Type.timestamptz),
  [Id.TIMESTAMP_NS]: timestamp(Type.timestampNs),
  [Id.TIMESTAMP_TZ_NS]: timestamp(Type.timestamptzNs),
  [Id.INTERVAL]: fixed(16, interval),
  [Id.UUID]: fixed(16, uuid),
  [Id.VARCHAR]: (vector, count) => (count === 0 ? [] : readStrings(vector, count, validityOf(vector, count), text)),
  [Id.BLOB]: (vector, count) => (count === 0 ? [] : readStrings(vector, count, validityOf(vector, count), blob))
}

export const readerOf = (type: Duck.DuckDBType): Reader => {
  switch (type.typeId) {
    case Id.DECIMAL:
      return decimal(type)
    case Id.ENUM:
      return enumeration(type)
    case Id.STRUCT:
      return struct(type)
    case Id.UNION:
      return union(type)
    case Id.LIST:
      return list(readerOf(type.valueType))
    case Id.MAP:
      return map(readerOf(type.keyType), readerOf(type.valueType))
    case Id.ARRAY:
      return array(readerOf(type.valueType), type.length)
    default:
      return readers[type.typeId] ?? rare(type)
  }
}
