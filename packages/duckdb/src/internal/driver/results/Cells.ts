/** One of DuckDB's vectors, ready to be read a range of rows at a time. */
import bindings from "@duckdb/node-bindings"
import type { Value } from "@effect-iceberg/core/Batch"

export interface Cells<A = Value> {
  readonly read: (start: number, end: number) => Array<A | null>
  /** Roughly what `read` would put on the heap. */
  readonly bytes: (start: number, end: number) => number
}

/** The cells can be read for as long as the vector's chunk is not reset. */
export type Reader<A = Value> = (vector: bindings.Vector, count: number) => Cells<A>

export const bytesPerValue = 16

/** A bit for each row, set where it has a value. Absent if all do. */
export type Validity = Uint8Array | null

export const validityOf = (vector: bindings.Vector, count: number): Validity =>
  count === 0 ? null : bindings.vector_get_validity(vector, Math.ceil(count / 64) * 8)

export const isValid = (validity: Validity, row: number): boolean =>
  validity === null || (validity[row >> 3]! & (1 << (row & 7))) !== 0

/** A copy of the vector's own cells, each `width` bytes wide. */
export const dataOf = (vector: bindings.Vector, count: number, width: number): Uint8Array =>
  count === 0 ? new Uint8Array() : bindings.vector_get_data(vector, count * width)

export const viewOf = ({ buffer, byteOffset, length }: Uint8Array): DataView => new DataView(buffer, byteOffset, length)

export const wordsOf = ({ buffer, byteOffset, length }: Uint8Array): Uint32Array =>
  new Uint32Array(buffer, byteOffset, length / 4)

/** The value of `cell` for each row of the range that has one. */
export const mapValid = <A>(
  validity: Validity,
  start: number,
  end: number,
  cell: (row: number) => A
): Array<A | null> => {
  const values = Array<A | null>(end - start)
  for (let row = start; row < end; row++) values[row - start] = isValid(validity, row) ? cell(row) : null
  return values
}
