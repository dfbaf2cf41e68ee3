/** The three clouds as one store. This is the module that is loaded when the first cloud file is touched. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import { AccessDenied } from "@effect-iceberg/core/StorageError"
import * as Arr from "effect/Array"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { LRUCache } from "lru-cache"
import * as Location from "../../Location.js"
import { adls } from "../adls/cloud.js"
import type { Authorities } from "../authorities.js"
import { gcs } from "../gcs/cloud.js"
import { refuseOwn } from "../honoured.js"
import type { Properties } from "../properties.js"
import { s3 } from "../s3/cloud.js"
import type { Store } from "../Store.js"
import type { Cloud, File } from "./Cloud.js"
import { makeHttp } from "./http.js"
import { makeOwn } from "./own.js"
import * as Reads from "./reads.js"
import { makeSend, type Shared } from "./send.js"
import { usesPresignedUrls } from "./signer.js"
import * as Writes from "./writes.js"

export type OpenStore = <R>(authorities: Authorities<R>) => Store<Location.Remote, R>

const clouds = { s3, gcs, adls }

const cloudOf = (file: File): Cloud => clouds[file.store]

const openStore = <R>(shared: Shared, authorities: Authorities<R>): Store<Location.Remote, R> => {
  const send = makeSend(shared, authorities)

  const isPresigned = (file: File): boolean =>
    Either.match(authorities.find(file), { onLeft: () => false, onRight: (found) => usesPresignedUrls(found, file) })

  const remove = (file: File): Effect.Effect<void, CatalogError, R> =>
    send("delete", file, { ...cloudOf(file).remove(file), accept: [404] }, () => Either.void)

  let signsBulkDeletes = true

  /** Nessie's signer takes only requests about one object. */
  const removeBatch = (batch: Arr.NonEmptyReadonlyArray<File>): Effect.Effect<void, CatalogError, R> => {
    const [head] = batch
    if (head.store === "s3" && authorities.settings["s3.delete-enabled"]?.toLowerCase() === "false") {
      return new AccessDenied({ location: head.text, reason: "s3.delete-enabled is false" })
    }
    const isSigned = Either.getOrUndefined(authorities.find(head))?.kind === "signer"
    const { removeMany } = cloudOf(head)
    const oneByOne = Effect.forEach(batch, remove, { concurrency: 16, discard: true })
    if (batch.length === 1 || removeMany === undefined || (isSigned && !signsBulkDeletes)) return oneByOne
    return Effect.catchIf(
      removeMany(send, batch),
      ({ _tag }) => isSigned && (_tag === "Forbidden" || _tag === "Invalid" || _tag === "Unsupported"),
      () => {
        signsBulkDeletes = false
        return oneByOne
      }
    )
  }

  /** Files with equal keys can be deleted by one request. XML cannot carry control characters. */
  const batchKey = (file: File): string => {
    const authority = Either.getOrUndefined(authorities.find(file))
    if (cloudOf(file).removeMany === undefined || isPresigned(file) || /\p{Cc}/u.test(file.key)) return file.text
    return `${file.bucket} ${authority?.kind === "grant" ? authority.prefix : ""} ${authority?.kind}`
  }

  return {
    read: (file) => Reads.read(send, cloudOf(file), file),
    readRange: (file, offset, length) => Reads.readRange(send, cloudOf(file), file, offset, length),
    readTail: (file, length, sizeHint) => Reads.readTail(send, cloudOf(file), file, length, sizeHint),
    write: (file, content) => Writes.write(send, cloudOf(file), file, content, isPresigned(file)),
    upload: (file, path) => Writes.upload(send, cloudOf(file), file, path, isPresigned(file)),

    list: (folder) => {
      const prefix = folder.key === "" ? "" : Location.join(folder.key, "")
      return Stream.paginateChunkEffect(undefined, (token: string | undefined) =>
        Effect.map(cloudOf(folder).listPage(send, folder, prefix, token), ({ entries, next }) => {
          // A key that ends in a slash is some tool's marker for a folder.
          const files = entries.filter(({ name }) => name.startsWith(prefix) && !name.endsWith("/"))
          const below = files.map((entry) => ({ ...entry, name: entry.name.slice(prefix.length) }))
          return [Chunk.unsafeFromArray(below), next ? Option.some(next) : Option.none()]
        })
      )
    },

    delete: (files) =>
      Effect.forEach(
        Object.values(Arr.groupBy(files, batchKey)).flatMap((group) => Arr.chunksOf(group, 1000)),
        removeBatch,
        { concurrency: 16, discard: true }
      )
  }
}

export const makeStores = (properties: Properties): Effect.Effect<OpenStore, never, Scope> =>
  Effect.map(makeHttp(properties), (http): OpenStore => {
    const shared: Shared = {
      http,
      own: makeOwn(properties),
      cloudOf,
      refusals: {
        s3: refuseOwn(properties, "s3"),
        gcs: refuseOwn(properties, "gcs"),
        adls: refuseOwn(properties, "adls")
      },
      corrections: new LRUCache({ max: 1000 })
    }
    return (authorities) => openStore(shared, authorities)
  })
