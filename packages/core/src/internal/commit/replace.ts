/** Takes files out of a snapshot and puts others in, for row changes and compaction alike. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import type { CommitError } from "../../CommitError.js"
import type { Table } from "../../Table.js"
import * as DeleteIndex from "../manifests/DeleteIndex.js"
import { concurrency, listManifests, live, readEntries } from "../manifests/read.js"
import type { Origin } from "./action.js"
import { addedBy, concurrentSnapshots } from "./history.js"
import { fileKey } from "./manifestWriter.js"
import { groupsOf, merge, pack } from "./merge.js"
import { checkNewFiles, checkStillSuited } from "./newFiles.js"
import { conflict, type Contents, headOf, type Basis } from "./snapshot.js"

export interface Replacement {
  readonly branch: string | undefined
  readonly added: ReadonlyArray<DataFile>
  readonly removedData: ReadonlySet<string>
  /** These go for certain. Other deletes go once they apply to nothing. */
  readonly removedDeletes: ReadonlyArray<DataFile>
  /** Looks for the deletes that apply to nothing, even if the change removes no file. */
  readonly sweepsDeletes?: boolean | undefined
  /** The data files that the added deletes point into. */
  readonly referenced: ReadonlySet<string>
  /** The data sequence number of the added files, where it is not the snapshot's own. */
  readonly sequenceNumber?: bigint | undefined
  /** Which data manifests to search first. */
  readonly isLikely: (manifest: ManifestFile) => boolean
  /** Whether a delete that someone else added to one of the data files contradicts the change. */
  readonly clashes: (deletes: DataFile, data: DataFile) => boolean
}

interface Listed extends ManifestEntry {
  readonly manifest: ManifestFile
}

export const isData = (file: DataFile): boolean => file.content === "data"

/** The data files that these position deletes and vectors are known to point into. */
export const referencedBy = (files: ReadonlyArray<DataFile>): ReadonlyArray<string> =>
  files.flatMap((file) => (file.content === "position-deletes" ? (DeleteIndex.referencedFile(file) ?? []) : []))

const liveEntries = <R>(
  table: Table<R>,
  manifests: ReadonlyArray<ManifestFile>,
  statistics: ReadonlySet<number> | undefined,
  keep: (entry: ManifestEntry) => boolean = () => true
): Effect.Effect<ReadonlyArray<Listed>, CatalogError, R> =>
  Effect.forEach(
    manifests,
    (manifest) =>
      Effect.map(readEntries(table, manifest, { statuses: live, statistics }), (entries) =>
        entries.filter(keep).map((entry) => ({ ...entry, manifest }))
      ),
    { concurrency }
  ).pipe(Effect.map(Arr.flatten))

/** The entries of the data files that the change removes or points into, which must all be there. */
const findTouched = <R>(
  table: Table<R>,
  manifests: ReadonlyArray<ManifestFile>,
  { removedData, referenced, isLikely }: Replacement
): Effect.Effect<ReadonlyArray<Listed>, CommitError, R> =>
  Effect.gen(function* () {
    const wanted = new Set([...removedData, ...referenced])
    const missing = new Set(wanted)
    const data = manifests.filter((manifest) => manifest.content === "data")
    const [unlikely, likely] = Arr.partition(data, isLikely)

    let found: ReadonlyArray<Listed> = []
    for (const group of [likely, unlikely]) {
      if (missing.size === 0) break
      found = found.concat(yield* liveEntries(table, group, new Set(), ({ file }) => wanted.has(file.location)))
      for (const { file } of found) missing.delete(file.location)
    }
    const [gone] = missing
    return gone === undefined ? found : yield* conflict(table, `data file ${gone} is no longer in the table`)
  })

/** The deletes that no data file needs after the change. `deletes` and the result leave out `removedDeletes`. */
const danglingDeletes = <R>(
  { table, manifests, sequenceNumber }: Basis<R>,
  change: Replacement,
  deletes: ReadonlyArray<Listed>
): Effect.Effect<ReadonlyArray<Listed>, CatalogError, R> =>
  Effect.gen(function* () {
    const targets = deletes.map(({ file }) => referencedBy([file])[0])
    if (!targets.includes(undefined) && !change.sweepsDeletes) {
      return deletes.filter((_, index) => change.removedData.has(targets[index]!))
    }

    // Only the data files can tell whether a delete that spans a partition still applies to any.
    const added = change.added.map((file): ManifestEntry => {
      const number = change.sequenceNumber ?? sequenceNumber
      return { status: "added", snapshotId: 0n, sequenceNumber: number, fileSequenceNumber: sequenceNumber, file }
    })
    const [addedDeletes, addedData] = Arr.partition(added, ({ file }) => isData(file))
    const index = yield* DeleteIndex.make(table.metadata, [...deletes, ...addedDeletes])
    const needed = new Set(addedData.flatMap(index.deletesOf))

    const data = manifests.filter((manifest) => manifest.content === "data")
    yield* Effect.forEach(
      data,
      (manifest) =>
        Effect.map(readEntries(table, manifest, { statuses: live, statistics: index.equalityIds }), (entries) => {
          for (const entry of entries) {
            if (!change.removedData.has(entry.file.location)) index.deletesOf(entry).forEach((file) => needed.add(file))
          }
        }),
      { concurrency, discard: true }
    )
    return deletes.filter(({ file }) => !needed.has(file))
  })

const deletesToRemove = <R>(
  basis: Basis<R>,
  change: Replacement
): Effect.Effect<ReadonlyArray<Listed>, CommitError, R> =>
  Effect.gen(function* () {
    const { table } = basis
    const vectored = new Set(referencedBy(change.added.filter((file) => file.format === "PUFFIN")))
    if (change.removedData.size + change.removedDeletes.length + vectored.size === 0 && !change.sweepsDeletes) return []

    const named = new Set(change.removedDeletes.map(fileKey))
    const manifests = basis.manifests.filter((manifest) => manifest.content === "deletes")
    const [others, found] = Arr.partition(yield* liveEntries(table, manifests, undefined), ({ file }) =>
      named.has(fileKey(file))
    )
    for (const { file } of found) named.delete(fileKey(file))
    const gone = change.removedDeletes.find((file) => named.has(fileKey(file)))
    if (gone !== undefined) return yield* conflict(table, `delete file ${gone.location} is no longer in the table`)

    const rival = others.find(({ file }) => file.format === "PUFFIN" && vectored.has(file.referencedDataFile ?? ""))
    if (rival !== undefined) {
      return yield* conflict(table, `${rival.file.referencedDataFile} has another deletion vector`)
    }
    return [...found, ...(yield* danglingDeletes(basis, change, others))]
  })

const checkNoNewDeletes = <R>(
  origin: Origin<R>,
  basis: Basis<R>,
  change: Replacement,
  touched: ReadonlyArray<Listed>
): Effect.Effect<void, CommitError, R> =>
  Effect.gen(function* () {
    const { table } = basis
    for (const snapshot of yield* concurrentSnapshots(origin, basis, change.branch)) {
      const index = yield* DeleteIndex.make(table.metadata, yield* addedBy(table, snapshot, "deletes"))
      for (const entry of touched) {
        const clash = index.deletesOf(entry).find((deletes) => change.clashes(deletes, entry.file))
        if (clash !== undefined) {
          const reason = `snapshot ${snapshot.snapshotId} deleted rows of ${entry.file.location}, with ${clash.location}`
          return yield* conflict(table, reason)
        }
      }
    }
  })

const checkConsistent = ({ added, removedData, referenced }: Replacement): Effect.Effect<void, Invalid> => {
  const vectored = referencedBy(added.filter((file) => file.format === "PUFFIN"))
  if (new Set(vectored).size < vectored.length) {
    return new Invalid({ reason: "Cannot add two deletion vectors for one data file" })
  }
  const blind = referenced.size === 0 && added.find((file) => file.content === "position-deletes")
  if (blind) return new Invalid({ reason: `Cannot add ${blind.location} without the data files that it points into` })

  const both = [...referenced].find((location) => removedData.has(location))
  return both === undefined ? Effect.void : new Invalid({ reason: `Cannot both remove ${both} and add deletes to it` })
}

/** Checks a change against the state that it read, and gives what builds its snapshot on any later state. */
export const replacer = <R>(
  origin: Origin<R>,
  asked: Replacement
): Effect.Effect<(basis: Basis<R>) => Effect.Effect<Omit<Contents, "operation">, CommitError, R>, CommitError, R> =>
  Effect.gen(function* () {
    const { start } = origin
    yield* checkNewFiles(start.metadata, asked.added)
    yield* checkConsistent(asked)

    // Deletes may point into a file that arrives with them.
    const arriving = new Set(asked.added.map((file) => file.location))
    const change = { ...asked, referenced: new Set([...asked.referenced].filter((path) => !arriving.has(path))) }

    // Copied rows carry their row ids with them, which is right only while their source files keep the same ids.
    const copiesRows = change.added.some(isData)
    const sources =
      copiesRows && start.metadata.formatVersion >= 3
        ? yield* findTouched(start, yield* listManifests(start, headOf(start.metadata, change.branch)), change)
        : []
    const rowIds = new Map(sources.map(({ file }) => [file.location, file.firstRowId]))

    return (basis) =>
      Effect.gen(function* () {
        const { table, writer } = basis
        yield* checkStillSuited(origin, table, change.added)
        const touched = yield* findTouched(table, basis.manifests, change)
        yield* checkNoNewDeletes(origin, basis, change, touched)
        const renumbered = copiesRows && touched.find(({ file }) => file.firstRowId !== rowIds.get(file.location))
        if (renumbered)
          return yield* conflict(table, `the rows of ${renumbered.file.location} were given other row ids`)

        const removed = [
          ...touched.filter(({ file }) => change.removedData.has(file.location)),
          ...(yield* deletesToRemove(basis, change))
        ]
        const byManifest = Arr.groupBy(removed, ({ manifest }) => manifest.location)
        const [untouched, losing] = Arr.partition(basis.manifests, ({ location }) => location in byManifest)
        // Small manifests are rewritten together, or compacting a hundred commits would write a hundred more.
        const rewritten = yield* Effect.forEach(
          groupsOf(losing).flatMap((group) => pack(group, basis.targetBytes)),
          (bin) => {
            const keys = bin.flatMap(({ location }) => byManifest[location]!.map(({ file }) => fileKey(file)))
            return writer.rewrite(bin, { remove: new Set(keys) })
          },
          { concurrency }
        )
        const fresh = yield* writer.add(change.added, change.sequenceNumber)
        const manifests = yield* merge(table.metadata, writer, [...fresh, ...rewritten.flat(), ...untouched])
        return { manifests, added: change.added, removed: removed.map(({ file }) => file) }
      })
  })
