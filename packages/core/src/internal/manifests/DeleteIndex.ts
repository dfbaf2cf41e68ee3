/** Finds the delete files that apply to a data file. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Malformed } from "@effect-iceberg/format/FormatError"
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import { deleteFilePath } from "@effect-iceberg/format/private/MetadataColumns"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Either from "effect/Either"
import * as EqualityDeletes from "./equalityDeletes.js"
import * as Intervals from "./Intervals.js"

export interface DeleteIndex {
  /** The columns whose statistics in a data file can rule an equality delete out. */
  readonly equalityIds: ReadonlySet<number>
  readonly deletesOf: (entry: Pick<ManifestEntry, "file" | "sequenceNumber">) => ReadonlyArray<DataFile>
}

const none: ReadonlyArray<never> = []

const empty: DeleteIndex = { equalityIds: new Set(), deletesOf: () => none }

/** The one data file that a position delete file or a vector names, if it names only one. */
export const referencedFile = (file: DataFile): string | undefined => {
  if (file.referencedDataFile !== undefined) return file.referencedDataFile
  const { lowerBound, upperBound } = file.columns.get(deleteFilePath.id) ?? {}
  if (lowerBound === undefined || upperBound === undefined || Buffer.compare(lowerBound, upperBound) !== 0)
    return undefined
  // Bounds that were both cut short are equal too, but do not end as a file's name does.
  const path = Buffer.from(lowerBound).toString()
  return /\.(parquet|orc|avro)$/i.test(path) ? path : undefined
}

/** No UTF-8 holds the byte 255, so the upper end lies above every path that begins with the bound. */
const pathsIn = ({ file }: ManifestEntry): Intervals.Interval<Uint8Array> => {
  const { lowerBound: lower, upperBound } = file.columns.get(deleteFilePath.id) ?? {}
  const upper = upperBound && Buffer.concat([upperBound, Uint8Array.of(255)])
  return lower && upper && Buffer.compare(lower, upper) > 0 ? { lower: undefined, upper: undefined } : { lower, upper }
}

const append = <A>(groups: Map<string, Array<A>>, key: string, value: A): void => {
  const group = groups.get(key)
  if (group === undefined) groups.set(key, [value])
  else group.push(value)
}

const indexEach = <A>(
  groups: ReadonlyMap<string, ReadonlyArray<ManifestEntry>>,
  index: (entries: ReadonlyArray<ManifestEntry>) => A
): ReadonlyMap<string, A> => new Map(Array.from(groups, ([key, entries]) => [key, index(entries)]))

export const partitionKey = (file: DataFile): string => PartitionSpec.key(file.specId, file.partition)

const malformed = (file: DataFile, reason: string): Either.Either<never, Malformed> =>
  Either.left(new Malformed({ what: `delete file ${file.location}`, reason }))

/** No partition has this key. */
const everywhere = ""

/** Indexes the live entries of delete manifests, which should have kept their statistics. */
export const make = (
  metadata: TableMetadata.TableMetadata,
  entries: ReadonlyArray<ManifestEntry>
): Either.Either<DeleteIndex, Malformed> => {
  if (entries.length === 0) return Either.right(empty)

  const types = new Map(TableMetadata.currentSchema(metadata).fields.map((field) => [field.id, field.type]))
  const globalSpecs = new Set(metadata.specs.filter(PartitionSpec.isUnpartitioned).map((spec) => spec.specId))
  const equalityIds = new Set<number>()
  const vectors = new Map<string, ManifestEntry>()
  const positionsByPath = new Map<string, Array<ManifestEntry>>()
  const positionsByPartition = new Map<string, Array<ManifestEntry>>()
  const equalityByPartition = new Map<string, Array<ManifestEntry>>()

  for (const entry of entries) {
    const { file } = entry
    if (file.content === "equality-deletes") {
      if (!file.equalityIds?.length) return malformed(file, "it has no equality field ids")
      for (const id of file.equalityIds) if (EqualityDeletes.hasSafeBounds(types.get(id))) equalityIds.add(id)
      append(equalityByPartition, globalSpecs.has(file.specId) ? everywhere : partitionKey(file), entry)
    } else if (file.format === "PUFFIN") {
      const path = file.referencedDataFile
      if (path === undefined || file.contentOffset === undefined || file.contentSizeInBytes === undefined) {
        return malformed(file, "a deletion vector lacks its data file, offset or size")
      }
      if (vectors.has(path)) return malformed(file, `${path} has more than one deletion vector`)
      vectors.set(path, entry)
    } else {
      const path = referencedFile(file)
      if (path === undefined) append(positionsByPartition, partitionKey(file), entry)
      else append(positionsByPath, path, entry)
    }
  }

  const shared = indexEach(positionsByPartition, (some) =>
    Intervals.make(some, pathsIn, (a, b) => Buffer.compare(a, b))
  )
  const byEquality = indexEach(equalityByPartition, (some) => EqualityDeletes.index(some, types))

  const positionDeletes = (file: DataFile, sequenceNumber: bigint, partition: string): Array<DataFile> => {
    const applies = (entry: ManifestEntry): boolean => sequenceNumber <= entry.sequenceNumber
    // A vector holds everything that earlier position delete files deleted.
    const vector = vectors.get(file.location)
    if (vector !== undefined && applies(vector)) return [vector.file]

    const path = Buffer.from(file.location)
    const mayName = shared.get(partition)?.({ lower: path, upper: path }) ?? none
    return [...mayName, ...(positionsByPath.get(file.location) ?? none)].filter(applies).map((entry) => entry.file)
  }

  return Either.right({
    equalityIds,
    deletesOf: ({ file, sequenceNumber }) => {
      const partition = partitionKey(file)
      return positionDeletes(file, sequenceNumber, partition).concat(
        byEquality.get(everywhere)?.(file, sequenceNumber) ?? none,
        byEquality.get(partition)?.(file, sequenceNumber) ?? none
      )
    }
  })
}
