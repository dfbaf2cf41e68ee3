/** DuckDB's chunks as batches. */
import type { DuckDBDataChunk, DuckDBType } from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import type { Batch, Column } from "@effect-iceberg/core/Batch"
import { distinctNames, readerOf } from "./vectors.js"

export interface Batcher {
  readonly columns: ReadonlyArray<Column>
  /** Empties the chunk. */
  readonly toBatch: (chunk: DuckDBDataChunk) => Batch
}

export const makeBatcher = (typed: ReadonlyArray<{ readonly name: string; readonly type: DuckDBType }>): Batcher => {
  const names = distinctNames(typed.map(({ name }) => name))
  const columns = typed.map(({ type }, index) => ({ name: names[index] ?? "", type: type.alias ?? type.toString() }))
  const readers = typed.map(({ type }) => readerOf(type))

  return {
    columns,
    toBatch: (chunk) => {
      const { rowCount } = chunk
      const values = readers.map((read, index) => read(bindings.data_chunk_get_vector(chunk.chunk, index), rowCount))
      // The garbage collector does not see how much native memory a chunk holds.
      chunk.reset()
      return { columns, rowCount, values }
    }
  }
}
