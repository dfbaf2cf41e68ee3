/** Reads a vector of DuckDB's strings or blobs, with few calls into the binding. */
import bindings from "@duckdb/node-bindings"
import { bytesPerValue, dataOf, isValid, type Reader, type Validity, validityOf } from "./Cells.js"

/** A cell is a length and up to 12 bytes, or a length, a prefix and the address of the whole. */
const cellSize = 16
const longestInline = 12
/** Strings this close together lie on the same or adjacent pages, so the bytes between them can be read too. */
const widestGap = 64
const longestRun = 1 << 20

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)

/** Is told, for some bytes, which row's value lies where in them. */
type Visitor = (bytes: Buffer) => (row: number, start: number, end: number) => void

export interface Strings {
  readonly validity: Validity
  /** Nothing for a NULL. */
  readonly lengthOf: (row: number) => number
  /** Visits each row of the range that has a value, in no particular order. */
  readonly visit: (start: number, end: number, visitor: Visitor) => void
}

export const stringsOf = (vector: bindings.Vector, count: number): Strings => {
  const cells = new Uint8Array(dataOf(vector, count, cellSize))
  const words = new Uint32Array(cells.buffer)
  const validity = validityOf(vector, count)
  const lengthOf = (row: number): number => (isValid(validity, row) ? words[4 * row]! : 0)
  const addressOf = (row: number): number => words[4 * row + 3]! * 2 ** 32 + words[4 * row + 2]!

  const visitDistant = (rows: ReadonlyArray<number>, visitor: Visitor): void => {
    for (let first = 0, last = 0; first < rows.length; first = last) {
      const start = addressOf(rows[first]!)
      let end = start
      for (; last < rows.length && addressOf(rows[last]!) <= end + widestGap && end - start < longestRun; last++) {
        end = Math.max(end, addressOf(rows[last]!) + words[4 * rows[last]!]!)
      }
      const run = visitor(
        asBuffer(bindings.get_data_from_pointer(cells.buffer, rows[first]! * cellSize + 8, end - start))
      )
      for (let index = first; index < last; index++) {
        const row = rows[index]!
        run(row, addressOf(row) - start, addressOf(row) - start + words[4 * row]!)
      }
    }
  }

  const visit: Strings["visit"] = (start, end, visitor) => {
    const inline = visitor(asBuffer(cells.subarray(start * cellSize, end * cellSize)))
    const distant: Array<number> = []
    let isAscending = true
    for (let row = start, at = 4; row < end; row++, at += cellSize) {
      if (!isValid(validity, row)) continue
      if (words[4 * row]! <= longestInline) inline(row, at, at + words[4 * row]!)
      else {
        if (distant.length > 0 && addressOf(row) < addressOf(distant[distant.length - 1]!)) isAscending = false
        distant.push(row)
      }
    }
    visitDistant(isAscending ? distant : distant.sort((a, b) => addressOf(a) - addressOf(b)), visitor)
  }

  return { validity, lengthOf, visit }
}

/** `slicer` gives a way to cut values out of some bytes. */
const readerBy =
  <A>(slicer: (bytes: Buffer) => (start: number, end: number) => A): Reader<A> =>
  (vector, count) => {
    const { lengthOf, visit } = stringsOf(vector, count)
    return {
      bytes: (start, end) => {
        let bytes = bytesPerValue * (end - start)
        for (let row = start; row < end; row++) bytes += lengthOf(row)
        return bytes
      },
      read: (start, end) => {
        const values = Array<A | null>(end - start).fill(null)
        visit(start, end, (bytes) => {
          const slice = slicer(bytes)
          return (row, from, to) => void (values[row - start] = slice(from, to))
        })
        return values
      }
    }
  }

/** V8 copies a piece of a string up to this length. A longer one would keep the whole alive. */
const longestCopied = 12

export const texts: Reader<string> = readerBy((bytes) => {
  let whole: string | undefined
  return (start, end) => {
    if (end - start > longestCopied) return bytes.toString("utf8", start, end)
    for (let at = start; at < end; at++) if (bytes[at]! > 0x7f) return bytes.toString("utf8", start, end)
    return (whole ??= bytes.toString("latin1")).slice(start, end)
  }
})

export const blobs: Reader<Uint8Array> = readerBy((bytes) => (start, end) => new Uint8Array(bytes.subarray(start, end)))
