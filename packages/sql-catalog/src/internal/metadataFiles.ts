/** Reads and writes metadata files. A file never changes, so what was parsed is kept by location. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Files } from "@effect-iceberg/core/FileIO"
import { Malformed } from "@effect-iceberg/format/FormatError"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Location from "@effect-iceberg/storage/Location"
import * as Effect from "effect/Effect"
import { LRUCache } from "lru-cache"
import { randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import type { Kind, Metadata, Stored } from "./kinds.js"
import * as Locations from "./locations.js"

/** The folders to stay in, links resolved, or `undefined` where the files' writers are trusted. */
type Within = ReadonlyArray<string> | undefined

export interface MetadataFiles {
  readonly read: <M extends Metadata>(
    kind: Kind<M>,
    location: string,
    within: Within
  ) => Effect.Effect<Stored<M>, CatalogError>
  /** Writes the file that follows `previous`. */
  readonly write: <M extends Metadata>(
    kind: Kind<M>,
    metadata: M,
    previous: string | undefined,
    within: Within
  ) => Effect.Effect<Stored<M>, CatalogError>
  readonly forget: (location: string) => void
  /** Deletes files that nothing points to. One that stays behind is only an orphan, so this does not fail. */
  readonly discard: (locations: ReadonlyArray<string>, within: Within) => Effect.Effect<void>
}

/** Files are named `00007-UUID.metadata.json`, or `v7.metadata.json` in a table that was kept without a catalog. */
const nextVersion = (previous: string | undefined): number =>
  Number(/\/v?(\d{1,9})[-.][^/]*$/.exec(previous ?? "")?.[1] ?? -1) + 1

/** The parsed form and its remembered text take about four times the file, whose size gzip may hide. */
const memoryOf = (bytes: Uint8Array): number => {
  const isGzip = bytes[0] === 0x1f
  const length = isGzip ? Buffer.from(bytes.subarray(-4)).readUInt32LE() : bytes.length
  return 4 * Math.max(length, bytes.length) + 4096
}

export const make = (filesIn: (within: Within) => Files<never>, cacheBytes: number): MetadataFiles => {
  const cache = new LRUCache<string, Metadata>({ maxSize: Math.max(1, cacheBytes) })

  const remember = <M extends Metadata>(metadataLocation: string, metadata: M, bytes: Uint8Array): Stored<M> => {
    cache.set(metadataLocation, metadata, { size: memoryOf(bytes) })
    return { metadata, metadataLocation }
  }

  /** People do delete local folders by hand, and looking costs next to nothing. */
  const isGone = (location: string): boolean => {
    const path = Locations.localPath(location)
    return path !== undefined && !existsSync(path)
  }

  return {
    read: (kind, location, within) =>
      Effect.suspend(() => {
        const metadata = cache.get(location)
        if (metadata !== undefined && kind.is(metadata) && !isGone(location)) {
          return Effect.succeed({ metadata, metadataLocation: location })
        }
        return Effect.flatMap(filesIn(within).read(location), (bytes) =>
          kind.decode(bytes).pipe(
            Effect.mapError((error) =>
              error._tag === "Malformed"
                ? new Malformed({ what: `${error.what} ${location}`, reason: error.reason })
                : error
            ),
            Effect.map((metadata) => remember(location, metadata, bytes))
          )
        )
      }),

    write: Effect.fnUntraced(function* (kind, metadata, previous, within) {
      const gzip = (yield* TableProperties.get(metadata.properties, "write.metadata.compression-codec")) === "gzip"
      const version = String(nextVersion(previous)).padStart(5, "0")
      const name = `${version}-${randomUUID()}${gzip ? ".gz" : ""}.metadata.json`
      const location = Locations.absolute(Location.join(TableProperties.metadataFolder(metadata), name))
      const bytes = kind.encode(metadata, { gzip })
      yield* filesIn(within).write(location, bytes)
      return remember(location, metadata, bytes)
    }),

    forget: (location) => void cache.delete(location),

    discard: (locations, within) =>
      Effect.suspend(() => {
        for (const location of locations) cache.delete(location)
        if (locations.length === 0) return Effect.void
        return Effect.catchAll(filesIn(within).delete(locations), (error) =>
          Effect.logWarning(`Could not delete an unused metadata file: ${error.message}`)
        )
      })
  }
}
