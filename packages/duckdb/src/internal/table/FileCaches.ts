/** What the engine keeps of files between statements. */
import * as Removals from "@effect-iceberg/core/private/Removals"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { LRUCache } from "lru-cache"
import type { Limits } from "../limits.js"
import type { Footer } from "../parquet/footer.js"
import * as Copies from "./Copies.js"

/** Each is keyed by what `Files.locate` gives, so a caller meets only files that it was just granted. */
export interface FileCaches {
  readonly footers: LRUCache<string, Footer>
  readonly vectors: LRUCache<string, Float64Array>
  readonly copies: Copies.Copies
  /** By table, the last erasure that a scan of it saw. */
  readonly erasures: LRUCache<string, string>
}

/** The copies lie in `folder`, which is on the same file system as the sandboxes. */
const make = (folder: string, limits: Limits): FileCaches => ({
  footers: new LRUCache({ maxSize: limits.footerCacheBytes, sizeCalculation: ({ bytes }) => 8 * bytes.length + 512 }),
  vectors: new LRUCache({ maxSize: limits.vectorCacheBytes, sizeCalculation: ({ byteLength }) => byteLength + 512 }),
  copies: Copies.make(folder, limits.cacheBytes),
  erasures: new LRUCache({ max: 10_000 })
})

/** An erasure in another process leaves a mark on the table. A scan that finds a new one drops the table's copies. */
export const noteErasure = ({ copies, erasures }: FileCaches, metadata: TableMetadata): void => {
  const mark = metadata.properties["effect-iceberg.erased-at"]
  if (mark === undefined || erasures.get(metadata.location) === mark) return
  erasures.set(metadata.location, mark)
  const folders = [metadata.location, TableProperties.dataFolder(metadata)]
  copies.forget((location) => folders.some((folder) => location.startsWith(folder)))
}

/** Caches that drop their copy of a file as soon as this process deletes it, and all of them when the scope closes. */
export const scoped = (folder: string, limits: Limits): Effect.Effect<FileCaches, never, Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => make(folder, limits)),
    ({ copies }) => Effect.sync(() => copies.forget(() => true))
  ).pipe(Effect.tap(({ copies }) => Removals.subscribe(copies.forget)))
