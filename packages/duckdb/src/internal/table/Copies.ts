/** Sparse local copies of Parquet files. Each holds a footer, and the column chunks that queries have fetched so far. */
import { LRUCache } from "lru-cache"
import { closeSync, linkSync, openSync, rmSync, writeSync } from "node:fs"
import { join } from "node:path"
import { type Chunk, endOfCopy, type Footer, type Tail } from "../parquet/footer.js"
import { magic } from "../parquet/ids.js"

export interface Copy {
  readonly has: (chunk: Chunk) => boolean
  /** Notes chunks that were written through a link. */
  readonly add: (chunks: ReadonlyArray<Chunk>) => void
}

/** A file as one caller may reach it. */
export interface Original {
  readonly cacheKey: string
  readonly location: string
  readonly footer: Footer
  /** What was read along with the footer, unless that came from the cache. */
  readonly tail: Tail | undefined
}

export interface Copies {
  /** Links a file's copy at `target`, where it outlives its eviction. Throws what the file system throws. */
  readonly link: (original: Original, target: string) => Copy
  readonly forget: (isGone: (location: string) => boolean) => void
}

interface Entry {
  readonly location: string
  readonly path: string
  /** Where each chunk that it holds starts. */
  readonly starts: Set<number>
  readonly bytes: number
}

const blockBytes = 4096

/** Nothing tells this process when another one erases a file, so a copy that is no longer used does not stay. */
const idleMs = 60 * 60 * 1000

const create = (path: string, parts: ReadonlyArray<Tail>): void => {
  const descriptor = openSync(path, "wx")
  try {
    for (const { bytes, start } of parts) {
      for (let at = 0; at < bytes.length;) at += writeSync(descriptor, bytes, at, bytes.length - at, start + at)
    }
  } finally {
    closeSync(descriptor)
  }
}

/** A cleaner of temporary folders may have removed the copy, and a file takes only so many links. */
const canLink = (source: string, target: string): boolean => {
  try {
    linkSync(source, target)
    return true
  } catch {
    return false
  }
}

export const make = (folder: string, maxBytes: number): Copies => {
  const entries = new LRUCache<string, Entry>({
    maxSize: Math.max(1, maxBytes),
    ttl: idleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    noDisposeOnSet: true,
    dispose: ({ path }) => rmSync(path, { force: true })
  })
  let count = 0

  const keep = (key: string, entry: Entry): void => {
    if (entry.bytes <= maxBytes) entries.set(key, entry, { size: entry.bytes })
    else if (!entries.delete(key)) rmSync(entry.path, { force: true })
  }

  const begin = ({ cacheKey, footer, location, tail }: Original, target: string): Entry => {
    entries.delete(cacheKey)
    const start = Math.min(tail?.start ?? footer.start, footer.start)
    const data = { start, bytes: tail?.bytes.subarray(0, footer.start - start) ?? new Uint8Array() }
    const end = { start: footer.start, bytes: endOfCopy(footer) }
    create(target, [{ start: 0, bytes: Buffer.from(magic) }, data, end])

    const starts = footer.rowGroups.flatMap(({ chunks }) =>
      chunks.map((chunk) => chunk.start).filter((at) => at >= start)
    )
    const path = join(folder, `copy-${count++}`)
    const entry = {
      location,
      path,
      starts: new Set(starts),
      bytes: data.bytes.length + end.bytes.length + 2 * blockBytes
    }
    linkSync(target, path)
    keep(cacheKey, entry)
    return entry
  }

  return {
    link: (original, target) => {
      const cached = entries.get(original.cacheKey)
      const { starts } = cached !== undefined && canLink(cached.path, target) ? cached : begin(original, target)
      return {
        has: (chunk) => starts.has(chunk.start),
        add: (chunks) => {
          const fresh = chunks.filter((chunk) => !starts.has(chunk.start))
          for (const chunk of fresh) starts.add(chunk.start)
          const entry = entries.peek(original.cacheKey)
          if (entry?.starts !== starts) return
          const bytes = fresh.reduce((total, { end, start }) => total + end - start, entry.bytes)
          keep(original.cacheKey, { ...entry, bytes })
        }
      }
    },
    forget: (isGone) => {
      for (const [key, { location }] of Array.from(entries)) if (isGone(location)) entries.delete(key)
    }
  }
}
