/** Keeps the results that are being collected from exhausting the heap, which would end the process for every caller. */
import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { getHeapStatistics } from "node:v8"
import type { Batch, Value } from "../Batch.js"
import { LimitExceeded } from "../QueryError.js"
import { forEachChunk } from "./whole.js"

const maxBytes = getHeapStatistics().heap_size_limit / 4

// About what V8 spends on a small value with its place in a row, and on an empty buffer, list or map.
const bytesPerValue = 40
const bytesPerContainer = 160

const sizeOfAll = (values: Iterable<Value>): number => {
  let bytes = 0
  for (const value of values) bytes += bytesPerValue + contentSizeOf(value)
  return bytes
}

/** An indexed loop, since this sees every cell of a result. */
const sizeOfColumn = (cells: ReadonlyArray<Value>): number => {
  let bytes = cells.length * bytesPerValue
  for (let row = 0; row < cells.length; row++) bytes += contentSizeOf(cells[row] ?? null)
  return bytes
}

const contentSizeOf = (value: Value): number => {
  if (typeof value === "string") return value.length
  if (typeof value !== "object" || value === null) return 0
  if (value instanceof Uint8Array) return bytesPerContainer + value.length
  return bytesPerContainer + sizeOfAll(Symbol.iterator in value ? value : Object.values(value))
}

interface Collection {
  bytes: number
  readonly drop: () => void
}

/** Of all engines, since they share the heap. */
const collections = new Set<Collection>()
let allBytes = 0

const forget = (collection: Collection): void => {
  if (collections.delete(collection)) allBytes -= collection.bytes
}

/** The largest results give way, so that a small one never fails for another caller's sake. */
const charge = (collection: Collection, bytes: number): void => {
  collection.bytes += bytes
  allBytes += bytes
  while (allBytes > maxBytes) {
    const largest = [...collections].reduce((a, b) => (b.bytes > a.bytes ? b : a))
    forget(largest)
    largest.drop()
  }
}

const tooLarge = ({ bytes }: Collection): LimitExceeded => {
  const room = `${Math.round(maxBytes / 2 ** 20)} MiB`
  return new LimitExceeded({
    limit: "memory",
    isShared: bytes <= maxBytes,
    reason: `the results that are being collected would take more than ${room}, and this is the largest: read it as a stream`
  })
}

/** An array that grew row by row would be copied many times, and scanned by the garbage collector in between. */
const joined = <A>(parts: ReadonlyArray<ReadonlyArray<A>>): Array<A> => {
  const rows = Array<A>(parts.reduce((count, { length }) => count + length, 0))
  let at = 0
  for (const part of parts) for (let index = 0; index < part.length; index++) rows[at++] = part[index]!
  return rows
}

/** The rows of all batches, unless they and the others that are being collected would fill a quarter of the heap. */
export const collect = <A, E, R, E2, R2>(
  batches: Stream.Stream<Batch, E, R>,
  toRows: (batch: Batch) => Effect.Effect<ReadonlyArray<A>, E2, R2>
): Effect.Effect<Array<A>, E | E2 | LimitExceeded, R | R2> =>
  Effect.suspend(() => {
    const parts: Array<ReadonlyArray<A>> = []
    let isDropped = false
    const collection: Collection = {
      bytes: 0,
      drop: () => {
        isDropped = true
        parts.length = 0
      }
    }
    const keep = (rows: ReadonlyArray<A>): void => {
      if (!isDropped) parts.push(rows)
    }
    const add = (batch: Batch): Effect.Effect<void, E2 | LimitExceeded, R2> => {
      if (isDropped) return tooLarge(collection)
      collections.add(collection)
      charge(
        collection,
        batch.values.reduce((total, cells) => total + sizeOfColumn(cells), batch.rowCount * bytesPerValue)
      )
      return isDropped ? tooLarge(collection) : Effect.map(toRows(batch), keep)
    }
    return forEachChunk(batches, (some) => Effect.forEach(some, add, { discard: true })).pipe(
      Effect.ensuring(Effect.sync(() => forget(collection))),
      Effect.flatMap(() => (isDropped ? tooLarge(collection) : Effect.succeed(joined(parts))))
    )
  })
