/** What the engine keeps of files between statements. */
import { LRUCache } from "lru-cache"
import type { Limits } from "../limits.js"
import type { Layout } from "../parquet/Layout.js"
import * as Copies from "./Copies.js"

/** Each is keyed by what `Files.locate` gives, so a caller meets only files that it was just granted. */
export interface FileCaches {
  readonly footers: LRUCache<string, Layout>
  readonly vectors: LRUCache<string, Float64Array>
  readonly copies: Copies.Copies
}

/** The copies lie in `folder`, which is on the same file system as the sandboxes. */
export const make = (folder: string, limits: Limits): FileCaches => ({
  footers: new LRUCache({ maxSize: 128 * 2 ** 20, sizeCalculation: ({ footer }) => 8 * footer.length + 512 }),
  vectors: new LRUCache({ maxSize: 64 * 2 ** 20, sizeCalculation: ({ byteLength }) => byteLength + 512 }),
  copies: Copies.make(folder, limits.cacheBytes)
})
