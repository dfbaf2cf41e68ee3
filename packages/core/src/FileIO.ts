/** Storage, reached one table at a time through what the catalog granted for that table. */
import * as Context from "effect/Context"
import type { Effect } from "effect/Effect"
import type { Redacted } from "effect/Redacted"
import type { Stream } from "effect/Stream"
import type { CatalogError } from "./CatalogError.js"

/** Storage properties under Iceberg's names, such as `s3.endpoint`. Some are secret, so all are redacted. */
export type Properties = Redacted<Readonly<Record<string, string>>>

/** Leave to reach the files under a prefix, with the credential for them. A `file:` grant needs none. */
export interface Grant {
  readonly prefix: string
  readonly config: Properties
}

/** An S3 request, for the catalog to sign. */
export interface SignRequest {
  readonly method: string
  readonly uri: string
  readonly region: string
  readonly headers: Readonly<Record<string, ReadonlyArray<string>>>
  /** The keys of a bulk delete. */
  readonly body?: string | undefined
}

/** A URL that carries its own short-lived authority. */
export interface PresignedUrl {
  readonly method: string
  readonly location: string
  readonly url: Redacted
  readonly headers: Readonly<Record<string, string>>
  readonly expiresAtMs: number
}

/** Asks the catalog to authorize requests to the files under `prefix`. */
export interface Signer<R> {
  readonly prefix: string
  /** Further folders that the catalog is asked to sign for, such as the table's `write.data.path`. */
  readonly otherPrefixes?: ReadonlyArray<string> | undefined
  /** How this process's own requests are authorized. `headers` exists only for S3. */
  readonly form: "headers" | "presigned"
  readonly sign: (request: SignRequest) => Effect<Pick<SignRequest, "uri" | "headers">, CatalogError, R>
  readonly presign: (
    requests: ReadonlyArray<{ readonly method: string; readonly location: string }>
  ) => Effect<ReadonlyArray<PresignedUrl>, CatalogError, R>
}

/** What a catalog grants with one table. A file takes the grant with the longest prefix, else the signer, else `ownKeys`. */
export interface Access<R> {
  /** Callers with equal scopes share cached files. It names the catalog and the table, and the caller where need be. */
  readonly cacheScope: string
  /** Settings for every file, such as the endpoint and the region. Credentials among them are ignored. */
  readonly config: Properties
  readonly grants: ReadonlyArray<Grant>
  /** Asks for fresh grants, under the same session. */
  readonly renew?: Effect<ReadonlyArray<Grant>, CatalogError, R> | undefined
  readonly signer?: Signer<R> | undefined
  /** The grants that came with the table's scan plans. It gives the same array until they change. */
  readonly planGrants?: (() => ReadonlyArray<Grant>) | undefined
  /**
   * Whether a file that nothing else covers may be reached with this process's own keys and file system, or the folders
   * in which it may. A local file under such a folder, or under a grant, cannot be a link that leads out of it.
   */
  readonly ownKeys: boolean | ReadonlyArray<string>
  /** Why the catalog lets this caller read, or write, none of the files. That then fails with `Forbidden`. */
  readonly forbidden?: { readonly read?: string | undefined; readonly write?: string | undefined } | undefined
  /** What to set, for the error about a file that nothing covers. */
  readonly advice?: string | undefined
}

/** An entry of a listing. */
export interface FileInfo {
  readonly location: string
  readonly size: number
  readonly modifiedMs: number
}

/** Where a granted file may be found without asking the store. */
export interface Located {
  /** The key under which caches may keep the file's contents for this caller. */
  readonly cacheKey: string
  /** The absolute path of a file on this machine. */
  readonly localPath: string | undefined
}

/** One table's files. A short or cut body is an error, never data. */
export interface Files<R> {
  readonly read: (location: string) => Effect<Uint8Array, CatalogError, R>
  readonly readRange: (location: string, offset: number, length: number) => Effect<Uint8Array, CatalogError, R>
  /** Up to `length` last bytes, and the file's true size. A right `sizeHint` may save a request; a wrong one is harmless. */
  readonly readTail: (
    location: string,
    length: number,
    sizeHint?: number
  ) => Effect<{ readonly bytes: Uint8Array; readonly size: number }, CatalogError, R>
  /** The file is whole and durable on success, and absent on failure. */
  readonly write: <E = never, R2 = never>(
    location: string,
    content: Uint8Array | Stream<Uint8Array, E, R2>
  ) => Effect<void, CatalogError | E, R | R2>
  /** As `write`, from a local file, which the caller may delete afterwards but must not change. */
  readonly upload: (location: string, localPath: string) => Effect<void, CatalogError, R>
  /** Every file below a folder, at any depth. */
  readonly list: (folder: string) => Stream<FileInfo, CatalogError, R>
  /** A file that is already gone is no error. */
  readonly delete: (locations: ReadonlyArray<string>) => Effect<void, CatalogError, R>
  /** Refuses a file that nothing grants. Call it before serving a file from a cache. */
  readonly locate: (location: string) => Effect<Located, CatalogError, R>
  /** URLs that read these files, in order, or `undefined` where the catalog does not sign. */
  readonly presign: (
    locations: ReadonlyArray<string>
  ) => Effect<ReadonlyArray<PresignedUrl> | undefined, CatalogError, R>
}

/** Opens a handle for each table. There is no handle for the whole process that could serve a session by accident. */
export interface Service {
  /** Does no I/O. */
  readonly open: <R>(access: Access<R>) => Files<R>
}

/** The storage service. `@effect-iceberg/storage` has the layer. */
export class FileIO extends Context.Tag("@effect-iceberg/core/FileIO")<FileIO, Service>() {}
