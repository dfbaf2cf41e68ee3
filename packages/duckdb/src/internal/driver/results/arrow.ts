/** Copies DuckDB's vectors into the buffers of Arrow's layout, which can pass between processes as they are. */
import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import { dataOf, isValid, type Validity, validityOf, viewOf, wordsOf } from "./Cells.js"
import { decimal, scalars } from "./scalars.js"
import { stringsOf } from "./strings.js"

export interface ArrowArray {
  readonly length: number
  readonly validity: Validity
  readonly offsets?: Int32Array
  readonly values?: Uint8Array
  readonly children?: ReadonlyArray<ArrowArray>
}

/** The rows of a vector that are wanted, in order. Absent when that is all of them. */
type Picks = Uint32Array | undefined

type Buffers = Omit<ArrowArray, "length" | "validity">

const bitsOf = (length: number, isSet: (row: number) => boolean): Uint8Array => {
  const bits = new Uint8Array(Math.ceil(length / 64) * 8)
  for (let row = 0; row < length; row++) if (isSet(row)) bits[row >> 3]! |= 1 << (row & 7)
  return bits
}

const fixed = (vector: bindings.Vector, count: number, picks: Picks, width: number): Uint8Array => {
  const data = dataOf(vector, count, width)
  if (picks === undefined) return data
  const picked = new Uint8Array(picks.length * width)
  picks.forEach((row, at) => picked.set(data.subarray(row * width, (row + 1) * width), at * width))
  return picked
}

const offsetsOf = (length: number, lengthOf: (at: number) => number): Int32Array => {
  const offsets = new Int32Array(length + 1)
  let total = 0
  for (let at = 0; at < length; at++) offsets[at + 1] = total += lengthOf(at)
  if (total >= 2 ** 31) throw new Error("Out of Memory Error: a column of one batch takes more than Arrow's 2 GiB")
  return offsets
}

/** Up to this length, a loop is quicker than a call. */
const shortBytes = 48

const strings = (vector: bindings.Vector, count: number, picks: Picks): Buffers => {
  const { lengthOf, visit } = stringsOf(vector, count)
  const offsets = offsetsOf(count, lengthOf)
  const values = new Uint8Array(offsets[count]!)
  visit(0, count, (bytes) => (row, start, end) => {
    if (end - start > shortBytes) bytes.copy(values, offsets[row], start, end)
    else for (let from = start, to = offsets[row]!; from < end;) values[to++] = bytes[from++]!
  })
  if (picks === undefined) return { offsets, values }
  return {
    offsets: offsetsOf(picks.length, (at) => lengthOf(picks[at]!)),
    values: Buffer.concat(Array.from(picks, (row) => values.subarray(offsets[row], offsets[row + 1])))
  }
}

/** Arrow's lists follow each other without a gap, while DuckDB's may lie anywhere among the items. */
const lists = (
  vector: bindings.Vector,
  count: number,
  picks: Picks,
  items: (vector: bindings.Vector, count: number, picks: Picks) => ArrowArray
): Buffers => {
  const words = wordsOf(dataOf(vector, count, 16))
  const validity = validityOf(vector, count)
  const length = picks?.length ?? count
  const rowAt = (at: number): number => picks?.[at] ?? at
  const offsets = offsetsOf(length, (at) => (isValid(validity, rowAt(at)) ? words[4 * rowAt(at) + 2]! : 0))
  const wanted = new Uint32Array(offsets[length]!)
  for (let at = 0; at < length; at++) {
    for (let to = offsets[at]!, from = words[4 * rowAt(at)]!; to < offsets[at + 1]!;) wanted[to++] = from++
  }
  const size = bindings.list_vector_get_size(vector)
  const isAll = wanted.length === size && wanted.every((item, at) => item === at)
  return { offsets, children: [items(bindings.list_vector_get_child(vector), size, isAll ? undefined : wanted)] }
}

const members = (types: ReadonlyArray<DuckDBType>, vector: bindings.Vector, count: number, picks: Picks): Buffers => ({
  children: types.map((type, index) => toArrow(type, bindings.struct_vector_get_child(vector, index), count, picks))
})

const buffersOf = (type: DuckDBType, vector: bindings.Vector, count: number, picks: Picks): Buffers => {
  switch (type.typeId) {
    case Id.SQLNULL:
      return {}
    case Id.VARCHAR:
    case Id.BLOB:
    case Id.GEOMETRY:
      return strings(vector, count, picks)
    case Id.STRUCT:
      return members(type.entryTypes, vector, count, picks)
    case Id.LIST:
      return lists(vector, count, picks, (items, size, wanted) => toArrow(type.valueType, items, size, wanted))
    case Id.MAP:
      return lists(vector, count, picks, (entries, size, wanted) => ({
        length: wanted?.length ?? size,
        validity: null,
        ...members([type.keyType, type.valueType], entries, size, wanted)
      }))
    case Id.BOOLEAN: {
      const bytes = fixed(vector, count, picks, 1)
      return { values: bitsOf(bytes.length, (row) => bytes[row] !== 0) }
    }
    case Id.DECIMAL: {
      const { width } = decimal(type)
      const narrow = fixed(vector, count, picks, width)
      const values = new Uint8Array((narrow.length / width) * 16)
      for (let from = 0, to = 0; from < narrow.length; from += width, to += 16) {
        for (let byte = 0; byte < width; byte++) values[to + byte] = narrow[from + byte]!
        if (narrow[from + width - 1]! > 0x7f) values.fill(0xff, to + width, to + 16)
      }
      return { values }
    }
    case Id.UUID: {
      // DuckDB holds a UUID as a little-endian integer with its top bit flipped.
      const values = fixed(vector, count, picks, 16)
      for (let at = 0; at < values.length; at += 16) values.subarray(at, at + 16).reverse()[0]! ^= 0x80
      return { values }
    }
    case Id.INTERVAL: {
      const values = fixed(vector, count, picks, 16)
      const [view, validity] = [viewOf(values), validityOf(vector, count)]
      for (let at = 0; at < values.length / 16; at++) {
        const nanos = isValid(validity, picks?.[at] ?? at) ? view.getBigInt64(16 * at + 8, true) * 1000n : 0n
        if (BigInt.asIntN(64, nanos) !== nanos) throw new Error("An interval has more hours than Arrow can hold")
        view.setBigInt64(16 * at + 8, nanos, true)
      }
      return { values }
    }
    default: {
      const width = scalars[type.typeId]?.width
      if (width === undefined) throw new Error(`Arrow has no layout for ${type.toString()}`)
      return { values: fixed(vector, count, picks, width) }
    }
  }
}

/** Under a NULL, DuckDB leaves whatever its memory held before, which could be a row that the caller may not see. */
const clearNulls = ({ length, offsets, validity, values }: ArrowArray, isBits: boolean): void => {
  if (validity === null || values === undefined || offsets !== undefined) return
  const width = values.length / length
  if (isBits) values.forEach((bits, at) => (values[at] = bits & validity[at]!))
  else
    for (let row = 0; row < length; row++) if (!isValid(validity, row)) values.fill(0, row * width, (row + 1) * width)
}

export const toArrow = (type: DuckDBType, vector: bindings.Vector, count: number, picks?: Picks): ArrowArray => {
  const all = validityOf(vector, count)
  const length = picks?.length ?? count
  const validity = all && bitsOf(length, (at) => isValid(all, picks?.[at] ?? at))
  const array = { length, validity, ...buffersOf(type, vector, count, picks) }
  clearNulls(array, type.typeId === Id.BOOLEAN)
  return array
}
