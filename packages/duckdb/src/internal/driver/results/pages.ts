/** Cuts a result into pages of a few mebibytes, so that wide rows neither fill the heap nor stall the event loop. */
import { type DuckDBDataChunk, DuckDBMaterializedResult, type DuckDBResult } from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import { setImmediate as yieldToLoop } from "node:timers/promises"
import { mebibyte } from "../../limits.js"
import type { Page, TypedColumn } from "../Driver.js"
import { outOfMemory } from "../errors.js"
import type { Cells } from "./Cells.js"
import { distinctNames, readerOf } from "./vectors.js"

export interface Pager {
  readonly columns: ReadonlyArray<Column>
  readonly next: () => Promise<Page>
}

const pageBytes = 4 * mebibyte

/** A subquery without an alias is named after its text, in which tables go by the sandbox's names. */
const privateName = /\b[a-z]+_[0-9a-f]{16}_\d+ AS /g

export const typedColumns = (result: DuckDBResult): ReadonlyArray<TypedColumn> =>
  result.columnNames().map((name, index) => ({ name: name.replace(privateName, ""), type: result.columnType(index) }))

interface OpenChunk {
  readonly chunk: DuckDBDataChunk
  readonly rowCount: number
  readonly vectors: ReadonlyArray<Cells>
  start: number
}

/** `fetch` gives a streamed result's next chunk. Those of a whole result are in memory already. */
export const pagerOf = (
  result: DuckDBResult,
  maxRowBytes: number,
  fetch: () => Promise<DuckDBDataChunk | null>
): Pager => {
  const typed = typedColumns(result)
  const names = distinctNames(typed.map(({ name }) => name))
  const columns = typed.map(({ type }, index) => ({ name: names[index] ?? "", type: type.alias ?? type.toString() }))
  const readers = typed.map(({ type }) => readerOf(type))
  let current: OpenChunk | undefined
  let isFirst = true

  const begin = (chunk: DuckDBDataChunk): OpenChunk => {
    const { rowCount } = chunk
    const vectors = readers.map((read, index) => read(bindings.data_chunk_get_vector(chunk.chunk, index), rowCount))
    return { chunk, rowCount, vectors, start: 0 }
  }

  /** The chunk's next rows, and their size. */
  const cut = (open: OpenChunk): readonly [Batch, number] => {
    const { chunk, rowCount, start, vectors } = open
    const bytesOf = (count: number): number => vectors.reduce((sum, { bytes }) => sum + bytes(start, start + count), 0)
    let count = rowCount - start
    let bytes = bytesOf(count)
    for (; bytes > pageBytes && count > 1; bytes = bytesOf(count)) count >>= 1
    if (bytes > maxRowBytes) throw outOfMemory(`a row or a plan takes more than ${maxRowBytes / mebibyte} MiB`)

    const values = vectors.map(({ read }) => read(start, start + count))
    open.start += count
    current = open.start < rowCount ? open : undefined
    // The garbage collector does not see how much native memory a chunk holds.
    if (current === undefined) chunk.reset()
    return [{ columns, rowCount: count, values }, bytes]
  }

  if (result instanceof DuckDBMaterializedResult) {
    const { chunkCount } = result
    let index = 0
    const next = async (): Promise<Page> => {
      if (!isFirst) await yieldToLoop()
      isFirst = false
      const batches: Array<Batch> = []
      for (let total = 0; total < pageBytes / 2 && (current !== undefined || index < chunkCount);) {
        const [batch, bytes] = cut(current ?? begin(result.getChunk(index++)))
        if (batch.rowCount > 0) batches.push(batch)
        total += bytes
      }
      return { batches, isLast: current === undefined && index === chunkCount }
    }
    return { columns, next }
  }

  let ahead = fetch()
  const next = async (): Promise<Page> => {
    if (current !== undefined) {
      await yieldToLoop()
      return { batches: [cut(current)[0]], isLast: false }
    }
    const chunk = await ahead
    if (chunk === null || chunk.rowCount === 0) return { batches: [], isLast: true }
    // DuckDB makes the next chunk while this one is converted.
    ahead = fetch()
    return { batches: [cut(begin(chunk))[0]], isLast: false }
  }
  return { columns, next }
}
