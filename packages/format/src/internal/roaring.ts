/** The portable form of 64-bit Roaring bitmaps: github.com/RoaringBitmap/RoaringFormatSpec. */
import * as Arr from "effect/Array"
import { Corrupt } from "./corrupt.js"

const COOKIE_WITHOUT_RUNS = 12346
const COOKIE_WITH_RUNS = 12347
/** A bitmap with runs and fewer containers than this has no table of offsets. */
const OFFSETS_THRESHOLD = 4
const MAX_ARRAY_VALUES = 4096
const BITSET_BYTES = 8192
const CONTAINER_SPAN = 2 ** 16
const BITMAP_SPAN = 2 ** 32

type Kind = "array" | "bitset" | "runs"

export interface StoredContainer {
  readonly kind: Kind
  /** The position that the container's value 0 stands for. */
  readonly base: number
  readonly cardinality: number
  readonly data: Buffer
}

/** Finds the containers without expanding any, so that the total can be checked before memory is spent on it. */
export const findContainers = (bytes: Buffer): Array<StoredContainer> => {
  let at = 0
  const take = (length: number): Buffer => {
    if (at + length > bytes.length) throw new Corrupt("its bitmap is cut short")
    return bytes.subarray(at, (at += length))
  }

  const containers: Array<StoredContainer> = []
  for (let bitmaps = Number(take(8).readBigUInt64LE()); bitmaps > 0; bitmaps--) {
    const high = take(4).readUInt32LE() * BITMAP_SPAN
    if (high > Number.MAX_SAFE_INTEGER) throw new Corrupt("a position is beyond the end of any file")

    const cookie = take(4).readUInt32LE()
    const hasRuns = (cookie & 0xffff) === COOKIE_WITH_RUNS
    if (!hasRuns && cookie !== COOKIE_WITHOUT_RUNS) throw new Corrupt("it does not hold a Roaring bitmap")
    const count = hasRuns ? (cookie >>> 16) + 1 : take(4).readUInt32LE()
    const runFlags = take(hasRuns ? Math.ceil(count / 8) : 0)
    const headers = take(4 * count)
    if (!hasRuns || count >= OFFSETS_THRESHOLD) take(4 * count)

    for (let index = 0; index < count; index++) {
      const base = high + headers.readUInt16LE(4 * index) * CONTAINER_SPAN
      const cardinality = headers.readUInt16LE(4 * index + 2) + 1
      if (hasRuns && runFlags.readUInt8(index >> 3) & (1 << (index & 7))) {
        containers.push({ kind: "runs", base, cardinality, data: take(4 * take(2).readUInt16LE()) })
      } else if (cardinality > MAX_ARRAY_VALUES) {
        containers.push({ kind: "bitset", base, cardinality, data: take(BITSET_BYTES) })
      } else {
        containers.push({ kind: "array", base, cardinality, data: take(2 * cardinality) })
      }
    }
  }
  if (at !== bytes.length) throw new Corrupt("bytes follow its bitmap")
  return containers
}

const forEachValue = ({ kind, data }: StoredContainer, visit: (value: number) => void): void => {
  if (kind === "array") {
    for (let at = 0; at < data.length; at += 2) visit(data.readUInt16LE(at))
  } else if (kind === "bitset") {
    for (let at = 0; at < data.length; at += 4) {
      for (let word = data.readInt32LE(at); word !== 0; word &= word - 1) visit(8 * at + 31 - Math.clz32(word & -word))
    }
  } else {
    for (let at = 0; at < data.length; at += 4) {
      const first = data.readUInt16LE(at)
      const last = first + data.readUInt16LE(at + 2)
      if (last >= CONTAINER_SPAN) throw new Corrupt("a run leaves its container")
      for (let value = first; value <= last; value++) visit(value)
    }
  }
}

export const decode = (bytes: Buffer, cardinality: number): Float64Array => {
  const containers = findContainers(bytes)
  const stored = containers.reduce((sum, container) => sum + container.cardinality, 0)
  if (stored !== cardinality) throw new Corrupt(`it has ${stored} positions, and its manifest says ${cardinality}`)

  const positions = new Float64Array(cardinality)
  let filled = 0
  let previous = -1
  for (const container of containers) {
    const end = filled + container.cardinality
    forEachValue(container, (value) => {
      if (container.base + value <= previous) throw new Corrupt("its positions do not ascend")
      positions[filled++] = previous = container.base + value
    })
    if (filled !== end) throw new Corrupt("a container does not have as many positions as it says")
  }
  return positions
}

/** Splits ascending positions into the stretches that share `floor(position / span)`. */
const groups = (positions: Float64Array, span: number): Array<{ key: number; positions: Float64Array }> => {
  const result: Array<{ key: number; positions: Float64Array }> = []
  for (let start = 0, end = 0; start < positions.length; start = end) {
    const key = Math.floor(positions[start]! / span)
    while (end < positions.length && positions[end]! < (key + 1) * span) end++
    result.push({ key, positions: positions.subarray(start, end) })
  }
  return result
}

const littleEndian = (width: 2 | 4, values: ReadonlyArray<number>): Buffer => {
  const bytes = Buffer.alloc(width * values.length)
  values.forEach((value, index) => bytes.writeUIntLE(value, width * index, width))
  return bytes
}

const bitset = (size: number, values: ReadonlyArray<number>): Buffer => {
  const bytes = Buffer.alloc(size)
  for (const value of values) bytes[value >> 3]! |= 1 << (value & 7)
  return bytes
}

/** Picks the smallest of the three kinds. The values ascend. */
const containerOf = (base: number, values: ReadonlyArray<number>): StoredContainer => {
  const cardinality = values.length
  const runs: Array<number> = []
  values.forEach((value, index) => {
    if (index > 0 && value === values[index - 1]! + 1) runs[runs.length - 1]!++
    else runs.push(value, 0)
  })

  if (2 + 2 * runs.length < Math.min(2 * values.length, BITSET_BYTES)) {
    return { kind: "runs", base, cardinality, data: littleEndian(2, runs) }
  }
  return values.length > MAX_ARRAY_VALUES
    ? { kind: "bitset", base, cardinality, data: bitset(BITSET_BYTES, values) }
    : { kind: "array", base, cardinality, data: littleEndian(2, values) }
}

/** Adds positions, which ascend and do not repeat. Only the containers that get one are expanded. */
export const add = (earlier: ReadonlyArray<StoredContainer>, positions: Float64Array): Array<StoredContainer> => {
  const byBase = new Map(earlier.map((container) => [container.base, container]))
  for (const group of groups(positions, CONTAINER_SPAN)) {
    const base = group.key * CONTAINER_SPAN
    let values = Array.from(group.positions, (position) => position - base)
    const stored = byBase.get(base)
    if (stored !== undefined) {
      const all = new Set(values)
      forEachValue(stored, (value) => all.add(value))
      values = Array.from(Uint16Array.from(all).sort())
    }
    byBase.set(base, containerOf(base, values))
  }
  return [...byBase.values()].sort((a, b) => a.base - b.base)
}

const encodeBitmap = (stored: ReadonlyArray<StoredContainer>): Buffer => {
  const containers = stored.map(({ base, cardinality, data, kind }) => ({
    kind,
    header: [(base / CONTAINER_SPAN) % CONTAINER_SPAN, cardinality - 1],
    data: kind === "runs" ? Buffer.concat([littleEndian(2, [data.length / 4]), data]) : data
  }))
  const count = containers.length
  const withRuns = containers.flatMap((container, index) => (container.kind === "runs" ? [index] : []))
  const headers = containers.flatMap((container) => container.header)

  const head = Buffer.concat([
    ...(withRuns.length > 0
      ? [littleEndian(2, [COOKIE_WITH_RUNS, count - 1]), bitset(Math.ceil(count / 8), withRuns)]
      : [littleEndian(4, [COOKIE_WITHOUT_RUNS, count])]),
    littleEndian(2, headers)
  ])

  const offsets: Array<number> = []
  if (withRuns.length === 0 || count >= OFFSETS_THRESHOLD) {
    let offset = head.length + 4 * count
    for (const container of containers) {
      offsets.push(offset)
      offset += container.data.length
    }
  }
  return Buffer.concat([head, littleEndian(4, offsets), ...containers.map((container) => container.data)])
}

/** The containers ascend. */
export const encode = (containers: ReadonlyArray<StoredContainer>): Buffer => {
  const bitmaps = Object.entries(Arr.groupBy(containers, ({ base }) => String(Math.floor(base / BITMAP_SPAN))))
  return Buffer.concat([
    littleEndian(4, [bitmaps.length, 0]),
    ...bitmaps.flatMap(([high, bitmap]) => [littleEndian(4, [Number(high)]), encodeBitmap(bitmap)])
  ])
}
