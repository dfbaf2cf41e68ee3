/** A `FileIO` that keeps its files in memory, and lets each handle reach only what was granted to it. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { type Access, FileIO, type FileInfo, type Files, type Service } from "@effect-iceberg/core/FileIO"
import { AccessDenied, FileNotFound, StorageFailure } from "@effect-iceberg/core/StorageError"
import * as Location from "@effect-iceberg/storage/Location"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import { readFile } from "node:fs/promises"

interface Stored {
  readonly bytes: Uint8Array
  readonly modifiedMs: number
}

const isAllowed = (access: Access<unknown>, location: string, intent: "read" | "write"): boolean => {
  const [grant] = [...(access.planGrants?.() ?? []), ...access.grants]
    .filter(({ prefix }) => Location.contains(prefix, location))
    .toSorted((a, b) => Location.normalize(b.prefix).length - Location.normalize(a.prefix).length)
  if (grant === undefined) {
    const { ownKeys } = access
    return typeof ownKeys === "boolean" ? ownKeys : ownKeys.some((folder) => Location.contains(folder, location))
  }
  return intent === "read" || Redacted.value(grant.config)["file.access"] !== "read"
}

const openFiles = <R>(objects: Map<string, Stored>, access: Access<R>): Files<R> => {
  const keyOf = (location: string, intent: "read" | "write"): Effect.Effect<string, CatalogError> =>
    Effect.flatMap(Location.parse(location), () =>
      isAllowed(access, location, intent)
        ? Effect.succeed(Location.normalize(location))
        : new AccessDenied({ location, reason: `the catalog granted nothing that may ${intent} it` })
    )

  const stored = (location: string): Effect.Effect<Uint8Array, CatalogError> =>
    Effect.flatMap(keyOf(location, "read"), (key) => {
      const found = objects.get(key)
      return found === undefined ? new FileNotFound({ location }) : Effect.succeed(found.bytes)
    })

  const store = <E, R2>(
    location: string,
    content: Effect.Effect<ReadonlyArray<Uint8Array>, E, R2>
  ): Effect.Effect<void, CatalogError | E, R2> =>
    Effect.gen(function* () {
      const key = yield* keyOf(location, "write")
      const bytes = new Uint8Array(Buffer.concat(yield* content))
      objects.set(key, { bytes, modifiedMs: yield* Clock.currentTimeMillis })
    })

  const below = (folder: string, folderKey: string): ReadonlyArray<FileInfo> => {
    const prefix = Location.join(folderKey, "")
    return Array.from(objects)
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, { bytes, modifiedMs }]) => ({
        location: Location.join(folder, key.slice(prefix.length)),
        size: bytes.length,
        modifiedMs
      }))
  }

  // Readers get copies, so that none can change a file by changing its bytes.
  return {
    read: (location) => Effect.map(stored(location), (bytes) => bytes.slice()),
    readRange: (location, offset, length) =>
      Effect.flatMap(stored(location), (bytes) =>
        offset + length <= bytes.length
          ? Effect.succeed(bytes.slice(offset, offset + length))
          : new StorageFailure({ operation: "read", location, reason: `the file ends before byte ${offset + length}` })
      ),
    readTail: (location, length) =>
      Effect.map(stored(location), (bytes) => ({
        bytes: bytes.slice(Math.max(0, bytes.length - length)),
        size: bytes.length
      })),
    write: (location, content) =>
      content instanceof Uint8Array
        ? store(location, Effect.succeed([content]))
        : store(
            location,
            Effect.map(Stream.runCollect(content), (chunks) => Array.from(chunks))
          ),
    upload: (location, localPath) =>
      store(
        location,
        Effect.tryPromise({
          try: async () => [await readFile(localPath)],
          catch: (error) => new StorageFailure({ operation: "write", location, reason: String(error) })
        })
      ),
    list: (folder) => Stream.fromIterableEffect(Effect.map(keyOf(folder, "read"), (key) => below(folder, key))),
    delete: (locations) =>
      Effect.map(
        Effect.forEach(locations, (location) => keyOf(location, "write")),
        (keys) => keys.forEach((key) => objects.delete(key))
      ),
    locate: (location) =>
      Effect.map(keyOf(location, "read"), (key) => ({
        cacheKey: `${access.cacheScope}\0${key}`,
        localPath: undefined
      })),
    presign: () => Effect.succeed(undefined)
  }
}

/** Makes an empty store. It takes the locations of any cloud. A grant whose `file.access` is `read` may not write. */
export const make: Effect.Effect<Service> = Effect.sync(() => {
  const objects = new Map<string, Stored>()
  return { open: (access) => openFiles(objects, access) }
})

/** Provides an empty store. */
export const layer: Layer.Layer<FileIO> = Layer.effect(FileIO, make)
