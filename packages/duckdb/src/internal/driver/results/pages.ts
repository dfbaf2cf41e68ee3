/** Cuts a result into pages of a few mebibytes, so that wide rows neither fill the heap nor stall the event loop. */
import { type DuckDBDataChunk, DuckDBMaterializedResult, type DuckDBResult } from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import { sum } from "@effect-iceberg/core/private/sum"
import { setImmediate as yieldToLoop } from "node:timers/promises"
import { mebibyte } from "../../limits.js"
import type { Form, Page, TypedColumn } from "../Driver.js"
import { outOfMemory } from "../errors.js"
import { type ArrowArray, toArrow } from "./arrow.js"
import { join, sizeOf } from "./arrowRuns.js"
import type { Cells } from "./Cells.js"
import { distinctNames, readerOf } from "./vectors.js"

export interface Pager {
  readonly columns: ReadonlyArray<Column>
  readonly next: () => Promise<Page>
}

const pageBytes = 4 * mebibyte
const arrowRows = 65_536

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
  form: Form,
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

  const whole = result instanceof DuckDBMaterializedResult ? result : undefined
  const chunkCount = whole?.chunkCount ?? Infinity
  let index = 0
  let ahead = whole === undefined ? fetch() : undefined

  const nextChunk = async (): Promise<DuckDBDataChunk | null> => {
    if (whole !== undefined) return index < chunkCount ? whole.getChunk(index++) : null
    const chunk = await ahead
    if (!chunk?.rowCount) return null
    // DuckDB makes the next chunk while this one is converted.
    ahead = fetch()
    return chunk
  }

  const arraysOf = (chunk: DuckDBDataChunk): ReadonlyArray<ArrowArray> => {
    const arrays = typed.map(({ type }, at) =>
      toArrow(type, bindings.data_chunk_get_vector(chunk.chunk, at), chunk.rowCount)
    )
    chunk.reset()
    return arrays
  }

  /** Read already, but too large to join the last batch. */
  let held: ReadonlyArray<ArrowArray> | undefined

  const nextInArrow = async (): Promise<Page> => {
    const runs: Array<ReadonlyArray<ArrowArray>> = []
    let [bytes, rows, isLast] = [0, 0, false]
    while (rows < arrowRows && bytes < pageBytes) {
      if (held === undefined) {
        const chunk = await nextChunk()
        isLast = chunk === null
        if (chunk === null) break
        held = arraysOf(chunk)
      }
      const size = sum(held, sizeOf)
      if (runs.length > 0 && size > pageBytes) break
      runs.push(held)
      bytes += size
      rows += held[0]?.length ?? 0
      held = undefined
    }
    const column = ({ type }: TypedColumn, at: number): ArrowArray =>
      join(
        type,
        runs.map((run) => run[at]!)
      )
    return { batches: [], arrays: runs.length === 0 ? [] : [typed.map(column)], isLast }
  }

  const next = async (): Promise<Page> => {
    if (!isFirst && (whole !== undefined || current !== undefined)) await yieldToLoop()
    isFirst = false
    if (form === "arrow") return nextInArrow()
    const batches: Array<Batch> = []
    let total = 0
    // A stream's rows do not wait for later ones, which may be long in coming.
    do {
      if (current === undefined) {
        const chunk = await nextChunk()
        if (chunk === null) return { batches, arrays: [], isLast: true }
        current = begin(chunk)
      }
      const [batch, bytes] = cut(current)
      if (batch.rowCount > 0) batches.push(batch)
      total += bytes
    } while (whole !== undefined && total < pageBytes / 2)
    return { batches, arrays: [], isLast: current === undefined && index === chunkCount }
  }
  return { columns, next }
}
