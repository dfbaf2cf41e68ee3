import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Effect } from "effect/Effect"
import type { Either } from "effect/Either"
import type { Remote } from "../../Location.js"
import type { Properties } from "../properties.js"
import type { Entry, Named } from "../Store.js"
import type { FileBody, Headers, Query, Request, Response, Transient } from "./http.js"

export type File = Named<Remote>

/** A request to a store, before it is addressed and authorized. */
export interface Call {
  readonly method: string
  /** Percent-encoded, from the cloud's `baseUrl`. */
  readonly path: string
  readonly query?: Query | undefined
  readonly headers?: Headers | undefined
  readonly body?: Uint8Array | FileBody | undefined
  /** Marks a plain read, write or deletion of one whole object: all that a presigned URL can stand for. */
  readonly presignAs?: "GET" | "PUT" | "DELETE" | undefined
  /** Statuses besides 2xx that are answers and not failures. */
  readonly accept?: ReadonlyArray<number> | undefined
}

/** Sends a call about a file, with retries and renewal. A reply that `read` finds `Transient` is retried too. */
export type Send<R> = <A>(
  operation: "read" | "write" | "list" | "delete",
  file: File,
  call: Call,
  read: (response: Response) => Either<A, Transient | CatalogError>
) => Effect<A, CatalogError, R>

export interface Part {
  readonly index: number
  readonly offset: number
  /** Empty only in the last part. */
  readonly bytes: Uint8Array
  readonly last: boolean
}

/** An upload in parts. Nothing shows under the file's name before its end. */
export interface Upload<R> {
  readonly concurrency: number
  /** Gives the receipts that `complete` needs for this part. */
  readonly put: (part: Part) => Effect<ReadonlyArray<string>, CatalogError, R>
  readonly complete: (receipts: ReadonlyArray<string>) => Effect<void, CatalogError, R>
  readonly abort: Effect<void, CatalogError, R>
}

export interface Page {
  /** Each entry's name is its whole key. */
  readonly entries: ReadonlyArray<Entry>
  readonly next: string | undefined
}

/** What differs between the clouds. */
export interface Cloud {
  readonly baseUrl: (properties: Properties, file: Remote) => Either<string, CatalogError>
  /** Adds the headers that the settings call for. */
  readonly prepare: (call: Call, properties: Properties) => Effect<Headers, CatalogError>
  /** The headers that let the store check a call's content, if the settings call for any. */
  readonly checksum?: (call: Call, properties: Properties) => Effect<Headers, CatalogError> | undefined
  /** The settings for this bucket that a refusal shows to be needed. */
  readonly correctionOf?: (call: Call, response: Response) => Properties | undefined
  readonly authorize: (request: Request, properties: Properties, file: File) => Either<Request, CatalogError>
  /** Whether the store takes a range that counts from the end. */
  readonly suffixRanges: boolean
  readonly get: (file: File) => Call
  readonly put: (file: File) => Call
  readonly remove: (file: File) => Call
  readonly startUpload: <R>(send: Send<R>, file: File) => Effect<Upload<R>, CatalogError, R>
  readonly listPage: <R>(
    send: Send<R>,
    folder: File,
    prefix: string,
    token: string | undefined
  ) => Effect<Page, CatalogError, R>
  /** Deletes up to 1,000 files of one bucket, under one authority. */
  readonly removeMany?: <R>(send: Send<R>, files: readonly [File, ...Array<File>]) => Effect<void, CatalogError, R>
}
