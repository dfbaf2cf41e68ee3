/** Sparse local copies of Parquet files. Each holds a footer, and the column chunks that queries have fetched so far. */
import { LRUCache } from "lru-cache"
import { closeSync, linkSync, openSync, rmSync, writeSync } from "node:fs"
import { join } from "node:path"
import { magic } from "../parquet/ids.js"
import { type Chunk, endOfCopy, type Layout, type Piece } from "../parquet/Layout.js"

export interface Copy {
  readonly has: (chunk: Chunk) => boolean
  /** Notes chunks that were written through a link. */
  readonly add: (chunks: ReadonlyArray<Chunk>) => void
}

export interface Copies {
  /** Links a file's copy at `target`, where it outlives its eviction. Throws what the file system throws. */
  readonly link: (key: string, layout: Layout, tail: Piece | undefined, target: string) => Copy
}

interface Entry {
  readonly path: string
  /** Where each chunk that it holds starts. */
  readonly starts: Set<number>
  readonly bytes: number
}

const blockBytes = 4096

const create = (path: string, pieces: ReadonlyArray<Piece>): void => {
  const descriptor = openSync(path, "wx")
  try {
    for (const { bytes, start } of pieces) {
      for (let at = 0; at < bytes.length;) at += writeSync(descriptor, bytes, at, bytes.length - at, start + at)
    }
  } finally {
    closeSync(descriptor)
  }
}

export const make = (folder: string, maxBytes: number): Copies => {
  const entries = new LRUCache<string, Entry>({
    maxSize: Math.max(1, maxBytes),
    noDisposeOnSet: true,
    dispose: ({ path }) => rmSync(path, { force: true })
  })
  let count = 0

  const keep = (key: string, entry: Entry): void => {
    if (entry.bytes <= maxBytes) entries.set(key, entry, { size: entry.bytes })
    else if (!entries.delete(key)) rmSync(entry.path, { force: true })
  }

  const begin = (key: string, layout: Layout, tail: Piece | undefined, target: string): Entry => {
    const { footerStart, rowGroups } = layout
    const start = Math.min(tail?.start ?? footerStart, footerStart)
    const data = { start, bytes: tail?.bytes.subarray(0, footerStart - start) ?? new Uint8Array() }
    const end = { start: footerStart, bytes: endOfCopy(layout) }
    create(target, [{ start: 0, bytes: Buffer.from(magic) }, data, end])

    const starts = rowGroups.flatMap(({ chunks }) => chunks.map((chunk) => chunk.start).filter((at) => at >= start))
    const path = join(folder, `copy-${count++}`)
    const entry = { path, starts: new Set(starts), bytes: data.bytes.length + end.bytes.length + 2 * blockBytes }
    linkSync(target, path)
    keep(key, entry)
    return entry
  }

  return {
    link: (key, layout, tail, target) => {
      const cached = entries.get(key)
      if (cached !== undefined) linkSync(cached.path, target)
      const { starts } = cached ?? begin(key, layout, tail, target)
      return {
        has: (chunk) => starts.has(chunk.start),
        add: (chunks) => {
          const fresh = chunks.filter((chunk) => !starts.has(chunk.start))
          for (const chunk of fresh) starts.add(chunk.start)
          const entry = entries.peek(key)
          if (entry?.starts !== starts) return
          keep(key, { ...entry, bytes: fresh.reduce((total, { end, start }) => total + end - start, entry.bytes) })
        }
      }
    }
  }
}
