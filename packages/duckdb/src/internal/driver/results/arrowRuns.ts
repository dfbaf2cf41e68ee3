/** Joins the arrays of several chunks, since each record batch has a fixed cost for its writer and for every reader. */
import { type DuckDBType, DuckDBTypeId as Id, STRUCT } from "@duckdb/node-api"
import { sum } from "@effect-iceberg/core/private/sum"
import type { ArrowArray } from "./arrow.js"
import { isValid, type Validity } from "./Cells.js"

export const sizeOf = ({ children = [], offsets, values }: ArrowArray): number =>
  (values?.length ?? 0) + (offsets?.byteLength ?? 0) + sum(children, sizeOf)

const joinBits = (parts: ReadonlyArray<ArrowArray>, length: number, bitsOf: (part: ArrowArray) => Validity) => {
  const joined = new Uint8Array(Math.ceil(length / 64) * 8)
  let at = 0
  for (const part of parts) {
    const bits = bitsOf(part)
    const wholeBytes = at % 8 === 0 ? part.length >> 3 : 0
    if (bits === null) joined.fill(0xff, at >> 3, (at >> 3) + wholeBytes)
    else joined.set(bits.subarray(0, wholeBytes), at >> 3)
    for (let row = 8 * wholeBytes; row < part.length; row++) {
      if (isValid(bits, row)) joined[(at + row) >> 3]! |= 1 << ((at + row) & 7)
    }
    at += part.length
  }
  return joined
}

const joinOffsets = (parts: ReadonlyArray<ArrowArray>, length: number): Int32Array => {
  const joined = new Int32Array(length + 1)
  let at = 0
  for (const { length: count, offsets } of parts) {
    const base = joined[at]!
    for (let row = 1; row <= count; row++) joined[++at] = base + offsets![row]!
  }
  return joined
}

const childTypes = (type: DuckDBType): ReadonlyArray<DuckDBType> => {
  if (type.typeId === Id.STRUCT) return type.entryTypes
  if (type.typeId === Id.MAP) return [STRUCT({ key: type.keyType, value: type.valueType })]
  return type.typeId === Id.LIST ? [type.valueType] : []
}

/** There is at least one part, and together they are small enough for 32-bit offsets. */
export const join = (type: DuckDBType, parts: ReadonlyArray<ArrowArray>): ArrowArray => {
  const first = parts[0]!
  if (parts.length === 1) return first
  const length = sum(parts, (part) => part.length)
  const values = () =>
    type.typeId === Id.BOOLEAN
      ? joinBits(parts, length, (part) => part.values!)
      : Buffer.concat(parts.map((part) => part.values!))
  const child = (childType: DuckDBType, at: number) =>
    join(
      childType,
      parts.map(({ children }) => children![at]!)
    )
  return {
    length,
    validity: parts.some(({ validity }) => validity !== null) ? joinBits(parts, length, (part) => part.validity) : null,
    ...(first.offsets && { offsets: joinOffsets(parts, length) }),
    ...(first.values && { values: values() }),
    children: childTypes(type).map(child)
  }
}
