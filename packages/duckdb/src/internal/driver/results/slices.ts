/** Cuts a batch of wide rows into parts that another process can take in without a stall. */
import type { Batch, Value } from "@effect-iceberg/core/Batch"

const sliceBytes = 4 * 2 ** 20

/** Roughly, on the heap. */
const sizeOf = (value: Value): number => {
  if (typeof value === "string" || value instanceof Uint8Array) return 16 + value.length
  if (typeof value !== "object" || value === null) return 16
  let bytes = 64
  for (const part of Symbol.iterator in value ? value : Object.values(value)) bytes += sizeOf(part)
  return bytes
}

/** `checkRow` is told the size of each row. */
export const slices = ({ columns, rowCount, values }: Batch, checkRow: (bytes: number) => void): Array<Batch> => {
  const parts: Array<Batch> = []
  for (let start = 0, end = 0; start < rowCount; start = end) {
    for (let bytes = 0; end < rowCount && bytes < sliceBytes; end++) {
      const before = bytes
      for (const cells of values) bytes += sizeOf(cells[end] ?? null)
      checkRow(bytes - before)
    }
    parts.push({ columns, rowCount: end - start, values: values.map((cells) => cells.slice(start, end)) })
  }
  return parts
}
