/** Loads the position deletes and deletion vectors of some tasks into a temporary table. */
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import type { Table } from "@effect-iceberg/core/Table"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as DeletionVector from "@effect-iceberg/format/private/DeletionVector"
import type * as Expression from "@effect-iceberg/format/Expression"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as MetadataColumns from "@effect-iceberg/format/private/MetadataColumns"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Range } from "../parquet/footer.js"
import * as RowGroups from "../parquet/rowGroups.js"
import * as Budget from "./Budget.js"
import { newObject, type Reader } from "./Context.js"
import * as Fetch from "./fetch.js"
import { readAs, select } from "./select.js"

const positionOutputs = [
  readAs("file_path", MetadataColumns.deleteFilePath),
  readAs("deleted", MetadataColumns.deletePosition)
]

const positionMapping = NameMapping.fromSchema({
  schemaId: 0,
  fields: positionOutputs.map(({ field }) => field),
  identifierFieldIds: []
})

const vectorsAtOnce = 16

/** Where a vector lies. It is charged to the budget, cached or not. */
const extentOf = (
  { budget }: Reader,
  vector: DataFile
): Effect.Effect<readonly [offset: number, size: number], QueryError> => {
  const { contentOffset, contentSizeInBytes, location } = vector
  if (contentOffset === undefined || contentSizeInBytes === undefined) {
    return new Malformed({ what: `deletion vector in ${location}`, reason: "its offset or its size is missing" })
  }
  return budget.charge(`${contentOffset}/${location}`, contentSizeInBytes)
    ? Effect.succeed([contentOffset, contentSizeInBytes])
    : Budget.exceeded(budget)
}

/** A deletion vector as it is stored. */
export const readBlob = <R>(
  reader: Reader,
  { files }: Table<R>,
  vector: DataFile
): Effect.Effect<Uint8Array, QueryError, R> =>
  Effect.flatMap(extentOf(reader, vector), ([offset, size]) => files.readRange(vector.location, offset, size))

/** The deleted positions, in order. */
const readVector = Effect.fnUntraced(function* <R>(reader: Reader, table: Table<R>, vector: DataFile) {
  const [offset] = yield* extentOf(reader, vector)
  const key = `${offset}/${(yield* table.files.locate(vector.location)).cacheKey}`
  const cached = reader.caches.vectors.get(key)
  if (cached !== undefined) return cached
  const positions = yield* DeletionVector.decode(yield* readBlob(reader, table, vector), {
    cardinality: vector.recordCount
  })
  reader.caches.vectors.set(key, positions)
  return positions
})

const countBelow = (sorted: Float64Array, limit: number): number => {
  let [low, high] = [0, sorted.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (sorted[middle]! < limit) low = middle + 1
    else high = middle
  }
  return low
}

/** Sorted positions as the numbers of their words and the words' bits. As text they cross into DuckDB fastest. */
const wordsOf = (all: Float64Array, span: Range | undefined): readonly [words: string, bits: string] => {
  const deleted = span === undefined ? all : all.subarray(countBelow(all, span.start), countBelow(all, span.end))
  const words: Array<number> = []
  const bits: Array<number> = []
  for (let at = 0; at < deleted.length;) {
    const word = Math.floor(deleted[at]! / 32)
    let set = 0
    for (; at < deleted.length && deleted[at]! < 32 * (word + 1); at++) set |= 1 << (deleted[at]! - 32 * word)
    words.push(word)
    bits.push(set >>> 0)
  }
  return [words.join(), bits.join()]
}

/**
 * Gives a table of `(file, word, bits)`, where bit `n` stands for the position `32 * word + n`, so that dense deletes make
 * few rows. It may lack the positions outside a task's span. Gives `undefined` if no task has a position delete or a deletion vector.
 */
export const load = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  spans?: ReadonlyArray<Range>
): Effect.Effect<string | undefined, QueryError, R> =>
  Effect.gen(function* () {
    const pairs = tasks.flatMap(({ deletes, file }, index) =>
      deletes.filter(({ content }) => content === "position-deletes").map((source) => ({ source, file, index }))
    )
    if (pairs.length === 0) return undefined
    const name = newObject(reader, "TABLE", "deletes")
    yield* reader.sandbox.run(`CREATE TEMP TABLE ${name} (file INTEGER, word BIGINT, bits BIGINT)`)

    const [listed, vectors] = Arr.partition(pairs, ({ source }) => source.format === "PUFFIN")
    const sources = [...new Set(listed.map(({ source }) => source))]
    const rows = yield* select(reader, table, sources, {
      outputs: positionOutputs,
      withPositions: true,
      mapping: positionMapping
    })
    if (rows !== undefined) {
      const indexes = new Map(sources.map((source, index) => [source, index]))
      const least = spans?.reduce((lowest, { start }) => Math.min(lowest, start), Infinity)
      const beyond = spans?.reduce((highest, { end }) => Math.max(highest, end), 0)
      const within = spans === undefined ? "" : `WHERE deleted >= ${least} AND deleted < ${beyond}`
      yield* reader.sandbox.run(
        `INSERT INTO ${name} SELECT pairs.task, deleted >> 5, bit_or(1::BIGINT << (deleted & 31)) FROM (${rows}) AS listed
         JOIN (SELECT unnest($1) AS source, unnest($2) AS location, unnest($3) AS task) AS pairs
           ON pairs.source = listed.file AND pairs.location = listed.file_path
         ${within}         GROUP BY ALL`,
        [
          listed.map(({ source }) => indexes.get(source) ?? null),
          listed.map(({ file }) => file.location),
          listed.map(({ index }) => index)
        ]
      )
    }

    for (const some of Arr.chunksOf(vectors, vectorsAtOnce)) {
      const decoded = yield* Effect.forEach(some, ({ source }) => readVector(reader, table, source), {
        concurrency: "unbounded"
      })
      const texts = Arr.zipWith(decoded, some, (deleted, { index }) => wordsOf(deleted, spans?.[index]))
      yield* reader.sandbox.run(
        `INSERT INTO ${name} SELECT task, unnest(string_split(words, ',')), unnest(string_split(bits, ','))
         FROM (SELECT unnest($1) AS task, unnest($2) AS words, unnest($3) AS bits) WHERE words <> ''`,
        [some.map(({ index }) => index), texts.map(([words]) => words), texts.map(([, bits]) => bits)]
      )
    }
    return name
  })

/**
 * For each task, the rows from the first row group that may match to the last, so that a look-up in a large file loads few
 * of its deletes. `undefined` if that leaves out nothing.
 */
export const spansOf = <R>(
  reader: Reader,
  table: Table<R>,
  tasks: ReadonlyArray<Task>,
  filter: Expression.Bound
): Effect.Effect<ReadonlyArray<Range> | undefined, QueryError, R> => {
  if (filter.kind === "true") return Effect.succeed(undefined)
  return Effect.map(
    Fetch.footers(
      reader,
      table.files,
      tasks.map(({ file }) => file)
    ),
    (footers) => {
      const spans = footers.map(({ columns, rowGroups }) => {
        const ranges = RowGroups.rowRanges(rowGroups.filter(RowGroups.mayMatch(filter, columns)))
        return { start: ranges[0]?.start ?? 0, end: ranges.at(-1)?.end ?? 0 }
      })
      return sum(spans, ({ end, start }) => end - start) < sum(footers, ({ rowCount }) => rowCount) ? spans : undefined
    }
  )
}
