/** Which of a footer's statistics have a meaning. Writers have stored bounds in orders that no reader can rely on. */
import type { Leaf } from "./Column.js"
import { ids, physicalTypes } from "./ids.js"
import type { Struct } from "./thrift.js"

const { max, min, nullCount, oldMax, oldMin } = ids.statistics

/** The member of the `ColumnOrder` union that says "as the type defines". */
const TYPE_ORDER = 1

const readers: Readonly<Record<number, readonly [width: number, read: (view: DataView) => number | bigint]>> = {
  [physicalTypes.boolean]: [1, (view) => view.getUint8(0)],
  [physicalTypes.int32]: [4, (view) => view.getInt32(0, true)],
  [physicalTypes.int64]: [8, (view) => view.getBigInt64(0, true)],
  [physicalTypes.float]: [4, (view) => view.getFloat32(0, true)],
  [physicalTypes.double]: [8, (view) => view.getFloat64(0, true)]
}

const signedBigEndian = (bytes: Uint8Array): bigint =>
  BigInt.asIntN(8 * bytes.length, BigInt(`0x0${Buffer.from(bytes).toString("hex")}`))

/** False for bounds of the wrong width, for NaN, and for a minimum above the maximum. */
const arePossible = (leaf: Leaf, lower: Uint8Array | undefined, upper: Uint8Array | undefined): boolean => {
  const reader = readers[leaf.physical]
  if (reader !== undefined) {
    const [width, read] = reader
    const valueOf = (bytes: Uint8Array): number | bigint =>
      bytes.length === width ? read(new DataView(bytes.buffer, bytes.byteOffset, width)) : NaN
    const [first, last] = [lower ?? upper, upper ?? lower]
    if (first === undefined || last === undefined) return true
    const [least, most] = [valueOf(first), valueOf(last)]
    return leaf.order === "signed" ? least <= most : !Number.isNaN(least) && !Number.isNaN(most)
  }
  if (lower === undefined || upper === undefined) return true
  if (leaf.type.kind === "decimal") return signedBigEndian(lower) <= signedBigEndian(upper)
  return leaf.type.kind === "float" || Buffer.compare(lower, upper) <= 0
}

export const writerOf = (root: Struct): string => Buffer.from(root.bytes(ids.file.createdBy) ?? []).toString()

/** Removes from a footer the statistics that are undefined or impossible, and says whether there were any. */
export const dropUndefined = (root: Struct, leaves: ReadonlyArray<Leaf>): boolean => {
  const orders = root.structs(ids.file.columnOrders)
  // Before Arrow 4, the C++ writer compared the bytes of decimals wrongly (PARQUET-1655).
  const sortsDecimals = !writerOf(root).startsWith("parquet-cpp version")
  let isChanged = false

  for (const group of root.structs(ids.file.rowGroups)) {
    const chunks = group.structs(ids.rowGroup.chunks)
    for (const leaf of leaves) {
      const column = chunks[leaf.chunk]?.struct(ids.chunk.metadata)
      if (column === undefined) continue
      const statistics = column.struct(ids.column.statistics)
      const drop = (...fields: ReadonlyArray<number>): void => {
        for (const id of fields) isChanged = statistics.delete(id) || isChanged
      }

      // A signed number has one order. Anything else has one only if the footer names it, and only in the newer fields.
      const isOrdered =
        leaf.order === "signed" ||
        (leaf.order === "by-type" &&
          orders[leaf.chunk]?.has(TYPE_ORDER) === true &&
          (sortsDecimals || leaf.type.kind !== "decimal") &&
          (statistics.has(min) || !statistics.has(oldMin)) &&
          (statistics.has(max) || !statistics.has(oldMax)))
      const lower = statistics.bytes(min) ?? statistics.bytes(oldMin)
      const upper = statistics.bytes(max) ?? statistics.bytes(oldMax)
      if (!isOrdered || !arePossible(leaf, lower, upper)) drop(min, max, oldMin, oldMax)

      const nulls = statistics.number(nullCount) ?? 0
      const values = column.number(ids.column.valueCount) ?? Infinity
      if (nulls < 0 || nulls > values) drop(nullCount)
    }
  }
  return isChanged
}
