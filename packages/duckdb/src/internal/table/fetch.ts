/** Brings Parquet files into a sandbox: a link to a local one, and only the needed chunks of any other. */
import type { Files } from "@effect-iceberg/core/FileIO"
import { sum } from "@effect-iceberg/core/private/sum"
import { traverse } from "@effect-iceberg/core/private/traverse"
import { ExecutionFailure, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Metric from "effect/Metric"
import { closeSync, linkSync, openSync, realpathSync, write } from "node:fs"
import { promisify } from "node:util"
import * as Footer from "../parquet/footer.js"
import * as Budget from "./Budget.js"
import type { Reader } from "./Context.js"
import type { Copy, Original } from "./Copies.js"

export interface Opened {
  readonly file: DataFile
  /** Its place among the files that were opened together. */
  readonly index: number
  readonly footer: Footer.Footer
  readonly path: string
  /** Absent when `path` is the whole file. */
  readonly copy: Copy | undefined
}

/** The chunks of one file that a query reads. */
export interface Selection {
  readonly opened: Opened
  readonly chunks: ReadonlyArray<Footer.Chunk>
}

interface Found extends Original {
  readonly localPath: string | undefined
}

const concurrency = 16
/** Reading a gap of this size costs less than another request. */
const maxGap = 32 * 1024

const diskError = (error: unknown): QueryError => {
  const reason = `the engine could not write to its temporary folder (${String(error)})`
  const isFull = error instanceof Error && "code" in error && (error.code === "ENOSPC" || error.code === "EDQUOT")
  return isFull ? new LimitExceeded({ limit: "disk", reason }) : new ExecutionFailure({ reason })
}

/** A file on another file system cannot be linked, and so is fetched like a remote one. */
const tryLink = (source: string, target: string): boolean => {
  try {
    linkSync(realpathSync.native(source), target)
    return true
  } catch {
    return false
  }
}

/** Every file is located, which checks the caller's grant. Only the footers that the cache lacks are worth a fiber. */
const find = <R>(
  { caches }: Reader,
  files: Files<R>,
  wanted: ReadonlyArray<DataFile>
): Effect.Effect<ReadonlyArray<Found>, QueryError, R> =>
  Effect.flatMap(
    traverse(wanted, ({ location }) => files.locate(location)),
    (located) => {
      const found: Array<Found> = []
      const reads = located.flatMap(({ cacheKey, localPath }, index) => {
        const file = wanted[index]!
        const cached = caches.footers.get(cacheKey)
        if (cached !== undefined) {
          found[index] = { cacheKey, localPath, location: file.location, footer: cached, tail: undefined }
          return []
        }
        return Effect.map(Footer.read(files, file), ({ footer, tail }) => {
          caches.footers.set(cacheKey, footer)
          found[index] = { cacheKey, localPath, location: file.location, footer, tail }
        })
      })
      return reads.length === 0
        ? Effect.succeed(found)
        : Effect.as(Effect.all(reads, { concurrency, discard: true }), found)
    }
  )

/** The tails of this many files are in memory at a time. */
const filesAtOnce = 512

const inParts = <A, R>(
  wanted: ReadonlyArray<DataFile>,
  use: (some: ReadonlyArray<DataFile>, offset: number) => Effect.Effect<ReadonlyArray<A>, QueryError, R>
): Effect.Effect<ReadonlyArray<A>, QueryError, R> => {
  if (wanted.length <= filesAtOnce) return use(wanted, 0)
  const offsets = Array.from({ length: Math.ceil(wanted.length / filesAtOnce) }, (_, part) => part * filesAtOnce)
  const parts = Effect.forEach(offsets, (offset) => use(wanted.slice(offset, offset + filesAtOnce), offset))
  return Effect.map(parts, (all) => all.flat())
}

export const footers = <R>(
  reader: Reader,
  files: Files<R>,
  wanted: ReadonlyArray<DataFile>
): Effect.Effect<ReadonlyArray<Footer.Footer>, QueryError, R> =>
  inParts(wanted, (some) => Effect.map(find(reader, files, some), (found) => found.map(({ footer }) => footer)))

const openPart = Effect.fnUntraced(function* <R>(
  reader: Reader,
  files: Files<R>,
  some: ReadonlyArray<DataFile>,
  offset: number
): Effect.fn.Return<ReadonlyArray<Opened>, QueryError, R> {
  const { caches, paths, sandbox } = reader
  const found = yield* find(reader, files, some)
  const folder = yield* sandbox.folder
  let fetched = 0
  const place = (original: Found, at: number): Opened => {
    const { footer, localPath, tail } = original
    const path = `${folder}/${sandbox.uniqueName("file")}.parquet`
    paths.push(path)
    // A copy has our footer, and so none of the statistics that would mislead DuckDB.
    const isLinked = localPath !== undefined && !footer.misleads && tryLink(localPath, path)
    if (!isLinked && tail !== undefined) fetched += Math.max(tail.bytes.length, footer.bytes.length)
    const copy = isLinked ? undefined : caches.copies.link(original, path)
    return { file: some[at]!, index: offset + at, footer, path, copy }
  }
  const opened = yield* Either.try({ try: () => found.map(place), catch: diskError })
  if (fetched > 0) yield* Metric.incrementBy(Telemetry.fetchedBytes, fetched)
  return opened
})

export const open = <R>(
  reader: Reader,
  files: Files<R>,
  wanted: ReadonlyArray<DataFile>
): Effect.Effect<ReadonlyArray<Opened>, QueryError, R> =>
  inParts(wanted, (some, offset) => openPart(reader, files, some, offset))

/** Joins neighbours, and cuts what is long so that its parts arrive side by side. */
const requestsFor = (chunks: ReadonlyArray<Footer.Range>, maxBytes: number): ReadonlyArray<Footer.Range> => {
  const joined: Array<{ start: number; end: number }> = []
  for (const { end, start } of chunks.toSorted((a, b) => a.start - b.start)) {
    const last = joined.at(-1)
    if (last !== undefined && start - last.end <= maxGap) last.end = Math.max(last.end, end)
    else joined.push({ start, end })
  }
  return joined.flatMap(({ end, start }) =>
    Array.from({ length: Math.ceil((end - start) / maxBytes) }, (_, part) => ({
      start: start + part * maxBytes,
      end: Math.min(end, start + (part + 1) * maxBytes)
    }))
  )
}

const writeSome = promisify(write)

/** Only the write is worth a trip to a worker thread. */
const writeAt = async (path: string, bytes: Uint8Array, start: number): Promise<void> => {
  const file = openSync(path, "r+")
  try {
    for (let at = 0; at < bytes.length;)
      at += (await writeSome(file, bytes, at, bytes.length - at, start + at)).bytesWritten
  } finally {
    closeSync(file)
  }
}

/**
 * Charges the chunks, cached or not, and fetches those that the copies lack. Each caller fetches for itself, so that no
 * request runs under another's session.
 */
export const fill = <R>(
  { budget, limits }: Reader,
  files: Files<R>,
  selections: ReadonlyArray<Selection>
): Effect.Effect<void, QueryError, R> => {
  const missing: Array<Selection> = []
  for (const { chunks, opened } of selections) {
    const bytes = opened.footer.bytes.length + sum(chunks, ({ end, start }) => end - start)
    if (!budget.charge(opened.file.location, bytes)) return Budget.exceeded(budget)
    const lacking = opened.copy && chunks.filter((chunk) => !opened.copy?.has(chunk))
    if (lacking?.length) missing.push({ opened, chunks: lacking })
  }
  if (missing.length === 0) return Effect.void

  return Effect.forEach(
    missing.flatMap(({ chunks, opened }) =>
      requestsFor(chunks, limits.requestBytes).map((range) => ({ opened, range }))
    ),
    ({ opened, range: { end, start } }) =>
      files.readRange(opened.file.location, start, end - start).pipe(
        Effect.flatMap((bytes) =>
          Effect.tryPromise({ try: () => writeAt(opened.path, bytes, start), catch: diskError })
        ),
        Effect.zipRight(Metric.incrementBy(Telemetry.fetchedBytes, end - start))
      ),
    { concurrency, discard: true }
  ).pipe(Effect.map(() => missing.forEach(({ chunks, opened }) => opened.copy?.add(chunks))))
}
