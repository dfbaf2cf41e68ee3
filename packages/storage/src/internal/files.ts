/** One table's handle: it parses each location, refuses what is not granted, and hands the rest to its store. */
import { type CatalogError, Forbidden } from "@effect-iceberg/core/CatalogError"
import type { Access, Files, PresignedUrl, Signer } from "@effect-iceberg/core/FileIO"
import { AccessDenied } from "@effect-iceberg/core/StorageError"
import { Invalid, Malformed } from "@effect-iceberg/format/FormatError"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import * as Location from "../Location.js"
import { type Authorities, makeAuthorities } from "./authorities.js"
import type { OpenStore } from "./cloud/stores.js"
import { confine } from "./links.js"
import { local } from "./local.js"
import type { Properties } from "./properties.js"
import type { Named, Store } from "./Store.js"

type File = Named<Location.Location>

const urlsPerRequest = 1000

const checkCounts = (location: string, ...counts: ReadonlyArray<number>): Either.Either<void, Invalid> =>
  counts.every((count) => Number.isSafeInteger(count) && count >= 0)
    ? Either.void
    : Either.left(new Invalid({ reason: `Invalid range of ${location}: ${counts.join(", ")}` }))

const presignReads = <R>(
  signer: Signer<R>,
  locations: ReadonlyArray<string>
): Effect.Effect<ReadonlyArray<PresignedUrl> | undefined, CatalogError, R> =>
  Effect.forEach(Arr.chunksOf(locations, urlsPerRequest), (batch) =>
    signer.presign(batch.map((location) => ({ method: "GET", location })))
  ).pipe(
    Effect.map((batches) => batches.flat()),
    Effect.filterOrFail(
      (urls) => urls.length === locations.length && urls.every((url, index) => url.location === locations[index]),
      () => new Malformed({ what: "reply of the signer", reason: "its URLs are not for the files that were asked for" })
    ),
    Effect.catchTag("Unsupported", () => Effect.succeed(undefined))
  )

export const openFiles = <R>(
  access: Access<R>,
  ownSettings: Properties,
  clouds: Effect.Effect<OpenStore>
): Files<R> => {
  // A server loads many tables whose files it never opens.
  let made: Authorities<R> | undefined
  const authorities = (): Authorities<R> => (made ??= makeAuthorities(access, ownSettings))
  let opened: Store<Location.Remote, R> | undefined
  const cloud = Effect.map(clouds, (open) => (opened ??= open(authorities())))

  const granted = (text: string, mode: "read" | "write"): Either.Either<File, CatalogError> =>
    Either.flatMap(Location.parse(text), (location): Either.Either<File, CatalogError> => {
      const refusal = access.forbidden?.[mode]
      if (refusal !== undefined) return Either.left(new Forbidden({ reason: refusal }))
      const file = { text, ...location }
      return Either.flatMap(authorities().find(file), (authority): Either.Either<File, CatalogError> => {
        // A cloud enforces its own credential. For local files, these are the only guards.
        if (file.store !== "file" || authority.kind === "signer") return Either.right(file)
        const readOnly = authority.kind === "grant" && authority.properties["file.access"] === "read"
        if (mode === "write" && readOnly && access.ownKeys !== true) {
          return Either.left(new AccessDenied({ location: text, reason: "the catalog granted only reading" }))
        }
        return authority.folder === undefined
          ? Either.right(file)
          : Either.map(confine(file, authority.folder, mode), (path) => ({ ...file, path }))
      })
    })

  const withStore = <A, E, R2>(
    text: string,
    mode: "read" | "write",
    use: <L>(store: Store<L, R>, file: Named<L>) => Effect.Effect<A, E, R2>
  ): Effect.Effect<A, E | CatalogError, R2> =>
    Effect.flatMap(
      Effect.suspend(() => granted(text, mode)),
      (file) => (file.store === "file" ? use(local, file) : Effect.flatMap(cloud, (store) => use(store, file)))
    )

  const allGranted = (texts: ReadonlyArray<string>, mode: "read" | "write"): Effect.Effect<Array<File>, CatalogError> =>
    Effect.suspend(() => Either.all(texts.map((text) => granted(text, mode))))

  return {
    read: (text) => withStore(text, "read", (store, file) => store.read(file)),
    readRange: (text, offset, length) =>
      Effect.zipRight(
        checkCounts(text, offset, length),
        withStore(text, "read", (store, file) =>
          length === 0 ? Effect.succeed(new Uint8Array()) : store.readRange(file, offset, length)
        )
      ),
    readTail: (text, length, sizeHint) =>
      Effect.zipRight(
        checkCounts(text, length),
        withStore(text, "read", (store, file) => store.readTail(file, length, sizeHint))
      ),
    write: (text, content) => withStore(text, "write", (store, file) => store.write(file, content)),
    upload: (text, localPath) => withStore(text, "write", (store, file) => store.upload(file, localPath)),
    list: (text) =>
      Stream.unwrap(withStore(text, "read", (store, folder) => Effect.succeed(store.list(folder)))).pipe(
        Stream.map(({ name, size, modifiedMs }) => ({ location: Location.join(text, name), size, modifiedMs }))
      ),
    delete: (texts) =>
      Effect.gen(function* () {
        const files = yield* allGranted(texts, "write")
        yield* local.delete(files.filter((file) => file.store === "file"))
        const remote = files.filter((file) => file.store !== "file")
        if (remote.length > 0) yield* (yield* cloud).delete(remote)
      }),
    locate: (text) =>
      Effect.suspend(() =>
        Either.map(granted(text, "read"), (file) => ({
          // No location holds a NUL, so no two pairs give one key.
          cacheKey: `${access.cacheScope}\0${Location.format(file)}`,
          localPath: file.store === "file" ? file.path : undefined
        }))
      ),
    presign: (texts) =>
      Effect.flatMap(allGranted(texts, "read"), (files) =>
        access.signer !== undefined && files.every(authorities().signerFor)
          ? presignReads(access.signer, texts)
          : Effect.succeed(undefined)
      )
  }
}
