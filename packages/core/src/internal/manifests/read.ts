/** Reads manifest lists and manifests through a table's files and its catalog's cache. */
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { CatalogError } from "../../CatalogError.js"
import { sum } from "../../private/sum.js"
import type { Table } from "../../Table.js"
import { BindingId } from "../binding.js"
import { schemaForSpec, specOf } from "./specs.js"

type ManifestFile = ManifestList.ManifestFile

/** How many manifests one operation reads at a time. */
export const concurrency = 16

/** The entries that are part of a snapshot. */
export const live: ReadonlyArray<Manifest.ManifestEntry["status"]> = ["added", "existing"]

/** Version 1 may leave the counts out, and some writers say 0 for all. Only counts that agree prove it spent. */
export const mayHaveLiveFiles = (manifest: ManifestFile): boolean =>
  manifest.addedFilesCount !== 0 ||
  manifest.existingFilesCount !== 0 ||
  (manifest.deletedFilesCount ?? 0) <= 0 ||
  Boolean(manifest.addedRowsCount || manifest.existingRowsCount)

/** Estimates of the memory that decoded objects take. */
const ROW_BYTES = 400
const SUMMARY_BYTES = 500
const INDEX_BYTES = 16_000

class CachedList {
  readonly manifests: ReadonlyArray<ManifestFile>
  readonly size: number

  constructor(manifests: ReadonlyArray<ManifestFile>) {
    this.manifests = manifests
    this.size = manifests.reduce(
      (sum, row) => sum + ROW_BYTES + row.location.length + SUMMARY_BYTES * (row.partitions?.length ?? 0),
      ROW_BYTES
    )
  }
}

class CachedIndex {
  readonly index: Manifest.Index
  readonly size: number

  constructor(index: Manifest.Index) {
    this.index = index
    this.size = index.byteSize + INDEX_BYTES
  }
}

const lastKeys = new WeakMap<ManifestFile, string>()

/** How many of these to read at a time. One that is in memory is read sooner than a fiber starts. */
export const concurrencyFor = <R>(table: Table<R>, manifests: ReadonlyArray<ManifestFile>): number =>
  Math.min(
    concurrency,
    manifests.filter((one) => table[BindingId].cache.get(lastKeys.get(one) ?? "") === undefined).length
  )

/** `locate` comes first, on a hit too: it checks the session, and that the caller was granted this file. */
const cached = <R, Entry extends { readonly size: number }>(
  table: Table<R>,
  location: string,
  serves: (found: unknown) => found is Entry,
  decode: (bytes: Uint8Array) => Effect.Effect<Entry, CatalogError>,
  manifest?: ManifestFile
): Effect.Effect<Entry, CatalogError, R> =>
  Effect.flatMap(table.files.locate(location), ({ cacheKey }) => {
    const { cache } = table[BindingId]
    if (manifest !== undefined) lastKeys.set(manifest, cacheKey)
    const found = cache.get(cacheKey)
    if (serves(found)) return Effect.succeed(found)

    return Effect.map(Effect.flatMap(table.files.read(location), decode), (entry) => {
      cache.set(cacheKey, entry, { size: entry.size })
      return entry
    })
  })

/** Enough for most limits, and quick to index. */
const firstEntries = 32

/** Unless it `needsAll`, the index may have only the first entries. */
const open = <R>(
  table: Table<R>,
  location: string,
  needsAll: boolean,
  manifest?: ManifestFile
): Effect.Effect<Manifest.Index, CatalogError, R> => {
  const serves = (found: unknown): found is CachedIndex =>
    found instanceof CachedIndex && (found.index.isWhole || !needsAll)
  const decode = (bytes: Uint8Array): Effect.Effect<CachedIndex, CatalogError> =>
    Effect.map(Manifest.index(bytes, location, needsAll ? Infinity : firstEntries), (index) => new CachedIndex(index))
  return Effect.map(cached(table, location, serves, decode, manifest), (entry) => entry.index)
}

const remember = <R>(
  table: Table<R>,
  location: string,
  entry: CachedList | CachedIndex
): Effect.Effect<void, CatalogError, R> =>
  Effect.map(table.files.locate(location), ({ cacheKey }) => {
    table[BindingId].cache.set(cacheKey, entry, { size: entry.size })
  })

/** Caches a list that was just written, so that the next commit or scan need not read it back. */
export const rememberList = <R>(
  table: Table<R>,
  location: string,
  manifests: ReadonlyArray<ManifestFile>
): Effect.Effect<void, CatalogError, R> => remember(table, location, new CachedList(manifests))

/** As `rememberList`, for a manifest. */
export const rememberManifest = <R>(
  table: Table<R>,
  location: string,
  bytes: Uint8Array
): Effect.Effect<void, CatalogError, R> =>
  Effect.flatMap(Manifest.index(bytes, location), (index) => remember(table, location, new CachedIndex(index)))

/** Without a `schema`, partition values take the types of the table's current one. */
export type SelectOptions = Partial<Omit<Manifest.SelectOptions, "manifest" | "spec">>

export const selectEntries = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  manifest: ManifestFile,
  options: SelectOptions = {}
): Effect.fn.Return<Manifest.Selection, CatalogError, R> {
  if (manifest.keyMetadata?.length) return yield* new Unsupported({ feature: "encryption" })
  const spec = yield* specOf(table.metadata, manifest.specId)
  const wanted = { manifest, spec, ...options, schema: schemaForSpec(table.metadata, spec, options.schema) }

  const { metricsFilter, rowLimit = Infinity } = options
  const index = yield* open(table, manifest.location, rowLimit === Infinity || metricsFilter !== undefined, manifest)
  const selection = yield* index.select(wanted)
  if (index.isWhole || sum(selection.entries, ({ file }) => file.recordCount) >= rowLimit) return selection
  return yield* (yield* open(table, manifest.location, true, manifest)).select(wanted)
})

/** By default every entry, deleted ones too, with all its statistics. */
export const readEntries = <R>(
  table: Table<R>,
  manifest: ManifestFile,
  options?: SelectOptions
): Effect.Effect<ReadonlyArray<Manifest.ManifestEntry>, CatalogError, R> =>
  Effect.map(selectEntries(table, manifest, options), (selection) => selection.entries)

export const hasCounts = (manifest: ManifestFile): boolean =>
  manifest.addedFilesCount !== undefined &&
  manifest.existingFilesCount !== undefined &&
  manifest.deletedFilesCount !== undefined &&
  manifest.addedRowsCount !== undefined &&
  manifest.existingRowsCount !== undefined &&
  manifest.deletedRowsCount !== undefined

/** Fills in the counts that version 1 may leave out and that later versions need. */
export const withCounts = <R>(
  table: Table<R>,
  manifest: ManifestFile
): Effect.Effect<ManifestFile, CatalogError, R> => {
  if (hasCounts(manifest)) return Effect.succeed(manifest)

  return Effect.map(readEntries(table, manifest, { statistics: new Set() }), (entries) => {
    const files = { added: 0, existing: 0, deleted: 0 }
    const rows = { added: 0, existing: 0, deleted: 0 }
    for (const { status, file } of entries) {
      files[status]++
      rows[status] += file.recordCount
    }
    return {
      ...manifest,
      addedSnapshotId: entries.find((entry) => entry.status !== "existing")?.snapshotId ?? manifest.addedSnapshotId,
      addedFilesCount: files.added,
      existingFilesCount: files.existing,
      deletedFilesCount: files.deleted,
      addedRowsCount: rows.added,
      existingRowsCount: rows.existing,
      deletedRowsCount: rows.deleted
    }
  })
}

/** Early version 1 snapshots have only their manifests' locations, so the rest comes from each file. */
const describeUnlisted = <R>(
  table: Table<R>,
  snapshot: Snapshot,
  location: string
): Effect.Effect<ManifestFile, CatalogError, R> =>
  Effect.flatMap(open(table, location, true), (index) =>
    withCounts(table, {
      location,
      length: index.fileLength,
      specId: index.specId ?? 0,
      content: "data",
      sequenceNumber: 0n,
      minSequenceNumber: 0n,
      addedSnapshotId: snapshot.snapshotId
    })
  )

/** A snapshot's data and delete manifests. No snapshot has none. */
export const listManifests = Effect.fnUntraced(function* <R>(
  table: Table<R>,
  snapshot: Snapshot | undefined
): Effect.fn.Return<ReadonlyArray<ManifestFile>, CatalogError, R> {
  if (snapshot === undefined) return []
  if (snapshot.keyId !== undefined) return yield* new Unsupported({ feature: "encryption" })

  const location = snapshot.manifestList
  if (location === undefined) {
    const unlisted = snapshot.manifests ?? []
    return yield* Effect.forEach(unlisted, (file) => describeUnlisted(table, snapshot, file), { concurrency })
  }

  const { manifests } = yield* cached(
    table,
    location,
    (found) => found instanceof CachedList,
    (bytes) => Either.map(ManifestList.decode(bytes, location), (rows) => new CachedList(rows))
  )
  // A list that was cut right after its header is valid Avro, and would pass for an empty table.
  if (manifests.length === 0 && Number(snapshot.summary["added-data-files"]) > 0) {
    return yield* new Malformed({ what: `manifest list ${location}`, reason: "it is empty, and its snapshot is not" })
  }
  return manifests
})

/** One manifest, then twice as many each time, up to `concurrency`. A reader that stops early has touched few. */
export const wavesOf = (manifests: ReadonlyArray<ManifestFile>): ReadonlyArray<ReadonlyArray<ManifestFile>> => {
  const waves: Array<ReadonlyArray<ManifestFile>> = []
  for (let start = 0, size = 1; start < manifests.length; start += size, size = Math.min(2 * size, concurrency)) {
    waves.push(manifests.slice(start, start + size))
  }
  return waves
}

/** Reads manifests in order as the stream is pulled, wave by wave. Nothing runs between pulls. */
export const inWaves = <A, E, R>(
  manifests: ReadonlyArray<ManifestFile>,
  read: (manifest: ManifestFile) => Effect.Effect<ReadonlyArray<A>, E, R>
): Stream.Stream<A, E, R> =>
  Stream.flatMap(Stream.fromIterable(wavesOf(manifests)), (wave) =>
    Stream.fromIterableEffect(Effect.map(Effect.forEach(wave, read, { concurrency: wave.length }), (all) => all.flat()))
  )
