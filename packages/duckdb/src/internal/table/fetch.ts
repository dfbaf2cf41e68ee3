/** Brings Parquet files into a sandbox: a link to a local one, and only the needed chunks of any other. */
import type { Files } from "@effect-iceberg/core/FileIO"
import { ExecutionFailure, LimitExceeded, type QueryError } from "@effect-iceberg/core/QueryError"
import * as Telemetry from "@effect-iceberg/core/Telemetry"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import { closeSync, linkSync, openSync, realpathSync, write } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import * as Budget from "./byteBudget.js"
import type { Reader } from "./Context.js"
import type { Copy } from "./Copies.js"
import * as Layout from "../parquet/Layout.js"

export interface Opened {
  readonly file: DataFile
  readonly layout: Layout.Layout
  readonly path: string
  /** Absent when `path` is the whole file. */
  readonly copy: Copy | undefined
}

export interface Need {
  readonly opened: Opened
  readonly chunks: ReadonlyArray<Layout.Chunk>
}

const concurrency = 16
/** Reading a gap of this size costs less than another request. */
const maxGap = 32 * 1024
const maxRequestBytes = 8 * 2 ** 20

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

const readFooter = Effect.fnUntraced(function* <R>({ caches }: Reader, files: Files<R>, file: DataFile) {
  const { cacheKey, localPath } = yield* files.locate(file.location)
  const cached = caches.footers.get(cacheKey)
  const { layout, tail } = cached ? { layout: cached, tail: undefined } : yield* Layout.read(files, file)
  if (tail !== undefined) caches.footers.set(cacheKey, layout)
  return { cacheKey, localPath, layout, tail }
})

export const footers = <R>(
  reader: Reader,
  files: Files<R>,
  wanted: ReadonlyArray<DataFile>
): Effect.Effect<ReadonlyArray<Layout.Layout>, QueryError, R> =>
  Effect.forEach(wanted, (file) => Effect.map(readFooter(reader, files, file), ({ layout }) => layout), { concurrency })

const openOne = Effect.fnUntraced(function* <R>(reader: Reader, files: Files<R>, file: DataFile) {
  const { caches, paths, sandbox } = reader
  const { cacheKey, layout, localPath, tail } = yield* readFooter(reader, files, file)
  const path = join(yield* sandbox.folder, `${sandbox.uniqueName("file")}.parquet`)
  paths.push(path)
  if (localPath !== undefined && tryLink(localPath, path)) return { file, layout, path, copy: undefined }

  if (tail !== undefined) {
    yield* Metric.incrementBy(Telemetry.fetchedBytes, Math.max(tail.bytes.length, layout.footer.length))
  }
  const copy = yield* Effect.try({ try: () => caches.copies.link(cacheKey, layout, tail, path), catch: diskError })
  return { file, layout, path, copy }
})

export const open = <R>(
  reader: Reader,
  files: Files<R>,
  wanted: ReadonlyArray<DataFile>
): Effect.Effect<ReadonlyArray<Opened>, QueryError, R> =>
  Effect.forEach(wanted, (file) => openOne(reader, files, file), wanted.length > 1 ? { concurrency } : undefined)

/** Joins neighbours, and cuts what is long so that its parts arrive side by side. */
const requestsFor = (chunks: ReadonlyArray<Layout.Range>): ReadonlyArray<Layout.Range> => {
  const joined: Array<{ start: number; end: number }> = []
  for (const { end, start } of chunks.toSorted((a, b) => a.start - b.start)) {
    const last = joined.at(-1)
    if (last !== undefined && start - last.end <= maxGap) last.end = Math.max(last.end, end)
    else joined.push({ start, end })
  }
  return joined.flatMap(({ end, start }) =>
    Array.from({ length: Math.ceil((end - start) / maxRequestBytes) }, (_, part) => ({
      start: start + part * maxRequestBytes,
      end: Math.min(end, start + (part + 1) * maxRequestBytes)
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

/** Each caller fetches what it lacks itself, so that no request runs under another's session. */
export const fill = <R>(
  { budget }: Reader,
  files: Files<R>,
  needs: ReadonlyArray<Need>
): Effect.Effect<void, QueryError, R> => {
  for (const { chunks, opened } of needs) {
    const bytes = chunks.reduce((total, { end, start }) => total + end - start, opened.layout.footer.length)
    if (!budget.charge(opened.file.location, bytes)) return Budget.exceeded(budget)
  }
  const missing = needs.map(({ chunks, opened }) => ({
    opened,
    chunks: chunks.filter((chunk) => opened.copy?.has(chunk) === false)
  }))
  const requests = missing.flatMap(({ chunks, opened }) => requestsFor(chunks).map((range) => ({ opened, ...range })))
  if (requests.length === 0) return Effect.void

  return Effect.forEach(
    requests,
    ({ end, opened, start }) =>
      files.readRange(opened.file.location, start, end - start).pipe(
        Effect.flatMap((bytes) =>
          Effect.tryPromise({ try: () => writeAt(opened.path, bytes, start), catch: diskError })
        ),
        Effect.zipRight(Metric.incrementBy(Telemetry.fetchedBytes, end - start))
      ),
    { concurrency, discard: true }
  ).pipe(Effect.map(() => missing.forEach(({ chunks, opened }) => opened.copy?.add(chunks))))
}
