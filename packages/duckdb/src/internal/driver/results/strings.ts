/** Reads a vector of DuckDB's strings or blobs, with few calls into the driver. */
import bindings from "@duckdb/node-bindings"

/** A cell is a length and up to 12 bytes, or a length, a prefix and the address of the whole. */
const cellSize = 16
const longestInline = 12
/** Strings this close together lie on the same or adjacent pages, so the bytes between them can be read too. */
const widestGap = 64
const longestRun = 1 << 20

/** Gives a way to cut values out of some bytes. */
export type Slicer<A> = (bytes: Buffer) => (start: number, end: number) => A

/** V8 copies a piece of a string up to this length. A longer one would keep the whole alive. */
const longestCopied = 12

export const text: Slicer<string> = (bytes) => {
  let whole: string | undefined
  return (start, end) => {
    if (end - start > longestCopied) return bytes.toString("utf8", start, end)
    for (let at = start; at < end; at++) if (bytes[at]! > 0x7f) return bytes.toString("utf8", start, end)
    return (whole ??= bytes.toString("latin1")).slice(start, end)
  }
}

export const blob: Slicer<Uint8Array> = (bytes) => (start, end) => new Uint8Array(bytes.subarray(start, end))

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)

export const readStrings = <A>(
  vector: bindings.Vector,
  count: number,
  isValid: (row: number) => boolean,
  slicer: Slicer<A>
): Array<A | null> => {
  const cells = new Uint8Array(bindings.vector_get_data(vector, count * cellSize))
  const words = new Uint32Array(cells.buffer)
  const lengthOf = (row: number): number => words[4 * row]!
  const addressOf = (row: number): number => words[4 * row + 3]! * 2 ** 32 + words[4 * row + 2]!

  const values = Array<A | null>(count).fill(null)
  const inline = slicer(asBuffer(cells))
  const distant: Array<number> = []
  let isAscending = true
  for (let row = 0; row < count; row++) {
    if (!isValid(row)) continue
    if (lengthOf(row) <= longestInline) values[row] = inline(row * cellSize + 4, row * cellSize + 4 + lengthOf(row))
    else {
      if (distant.length > 0 && addressOf(row) < addressOf(distant.at(-1)!)) isAscending = false
      distant.push(row)
    }
  }
  if (!isAscending) distant.sort((a, b) => addressOf(a) - addressOf(b))

  for (let first = 0, last = 0; first < distant.length; first = last) {
    const start = addressOf(distant[first]!)
    let end = start
    for (; last < distant.length && addressOf(distant[last]!) <= end + widestGap && end - start < longestRun; last++) {
      end = Math.max(end, addressOf(distant[last]!) + lengthOf(distant[last]!))
    }
    const run = slicer(
      asBuffer(bindings.get_data_from_pointer(cells.buffer, distant[first]! * cellSize + 8, end - start))
    )
    for (let index = first; index < last; index++) {
      const row = distant[index]!
      values[row] = run(addressOf(row) - start, addressOf(row) - start + lengthOf(row))
    }
  }
  return values
}
