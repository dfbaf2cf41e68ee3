/** Finds the delete files that apply to a data file. */
import type { ColumnMetrics, DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import { Malformed } from "@effect-iceberg/format/FormatError"
import type { ManifestEntry } from "@effect-iceberg/format/Manifest"
import { deleteFilePath } from "@effect-iceberg/format/MetadataColumns"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"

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
  const isOnePath = lowerBound !== undefined && upperBound !== undefined && Buffer.compare(lowerBound, upperBound) === 0
  return isOnePath ? Buffer.from(lowerBound).toString() : undefined
}

const mayName = (deletes: DataFile, path: Uint8Array): boolean => {
  const { lowerBound, upperBound } = deletes.columns.get(deleteFilePath.id) ?? {}
  return (
    (lowerBound === undefined || Buffer.compare(lowerBound, path) <= 0) &&
    (upperBound === undefined || Buffer.compare(path, upperBound) <= 0)
  )
}

/** What the statistics prove of a key column in one file. */
interface KeyRange {
  readonly mayHaveNull: boolean
  readonly mayHaveValue: boolean
  readonly bounds: readonly [Datum.Datum, Datum.Datum] | undefined
}

interface KeyColumn {
  readonly rangeOf: (file: DataFile) => KeyRange
  readonly mayShareKey: (a: KeyRange, b: KeyRange) => boolean
}

const keyColumn = (id: number, type: Type.Primitive): KeyColumn => {
  const compare = Datum.comparator(type)
  const read = (bytes: Uint8Array | undefined): Datum.Datum | undefined =>
    bytes && Either.getOrUndefined(Datum.fromBytes(type, bytes))

  const boundsOf = (metrics: ColumnMetrics): KeyRange["bounds"] => {
    const lower = read(metrics.lowerBound)
    const upper = read(metrics.upperBound)
    return lower !== undefined && upper !== undefined && compare(lower, upper) <= 0 ? [lower, upper] : undefined
  }

  return {
    rangeOf: (file) => {
      const metrics = file.columns.get(id) ?? {}
      return {
        mayHaveNull: metrics.nullCount !== 0,
        mayHaveValue: metrics.nullCount !== file.recordCount,
        bounds: boundsOf(metrics)
      }
    },
    mayShareKey: (a, b) => {
      // Unlike a filter, an equality delete matches NULL with NULL.
      if (a.mayHaveNull && b.mayHaveNull) return true
      if (!a.mayHaveValue || !b.mayHaveValue) return false
      if (a.bounds === undefined || b.bounds === undefined) return true
      return compare(a.bounds[0], b.bounds[1]) <= 0 && compare(b.bounds[0], a.bounds[1]) <= 0
    }
  }
}

/** Bounds leave out NaN, and writers have disagreed on the order of UUIDs, so these types rule nothing out. */
const hasSafeBounds = (type: Type.Type): type is Type.Primitive =>
  Type.isPrimitive(type) && !["float", "double", "uuid", "unknown", "opaque"].includes(type.kind)

interface EqualityDeletes extends ManifestEntry {
  readonly keys: ReadonlyArray<{ readonly column: KeyColumn; readonly range: KeyRange }>
}

const append = <A>(groups: Map<string, Array<A>>, key: string, value: A): void => {
  const group = groups.get(key)
  if (group === undefined) groups.set(key, [value])
  else group.push(value)
}

export const partitionKey = (file: DataFile): string => PartitionSpec.key(file.specId, file.partition)

const malformed = (file: DataFile, reason: string): Either.Either<never, Malformed> =>
  Either.left(new Malformed({ what: `delete file ${file.location}`, reason }))

/** Indexes the live entries of delete manifests, which should have kept their statistics. */
export const make = (
  metadata: TableMetadata.TableMetadata,
  entries: ReadonlyArray<ManifestEntry>
): Either.Either<DeleteIndex, Malformed> => {
  if (entries.length === 0) return Either.right(empty)

  const topLevelTypes = new Map(TableMetadata.currentSchema(metadata).fields.map((field) => [field.id, field.type]))
  const globalSpecs = new Set(metadata.specs.filter(PartitionSpec.isUnpartitioned).map((spec) => spec.specId))
  const keyColumns = new Map<number, KeyColumn>()

  const withKeys = (entry: ManifestEntry, ids: ReadonlyArray<number>): EqualityDeletes => ({
    ...entry,
    keys: ids.flatMap((id) => {
      const type = topLevelTypes.get(id)
      if (type === undefined || !hasSafeBounds(type)) return []
      const column = keyColumns.get(id) ?? keyColumn(id, type)
      keyColumns.set(id, column)
      return [{ column, range: column.rangeOf(entry.file) }]
    })
  })

  const vectors = new Map<string, ManifestEntry>()
  const positionsByPath = new Map<string, Array<ManifestEntry>>()
  const positionsByPartition = new Map<string, Array<ManifestEntry>>()
  const equalityByPartition = new Map<string, Array<EqualityDeletes>>()
  const globalEquality: Array<EqualityDeletes> = []

  for (const entry of entries) {
    const { file } = entry
    if (file.content === "equality-deletes") {
      if (!file.equalityIds?.length) return malformed(file, "it has no equality field ids")
      if (globalSpecs.has(file.specId)) globalEquality.push(withKeys(entry, file.equalityIds))
      else append(equalityByPartition, partitionKey(file), withKeys(entry, file.equalityIds))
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

  const positionDeletes = (file: DataFile, sequenceNumber: bigint, partition: string): Array<DataFile> => {
    const applies = (entry: ManifestEntry): boolean => sequenceNumber <= entry.sequenceNumber
    // A vector holds everything that earlier position delete files deleted.
    const vector = vectors.get(file.location)
    if (vector !== undefined && applies(vector)) return [vector.file]

    const path = Buffer.from(file.location)
    const shared = positionsByPartition.get(partition)?.filter((entry) => mayName(entry.file, path)) ?? none
    return [...shared, ...(positionsByPath.get(file.location) ?? none)].filter(applies).map((entry) => entry.file)
  }

  const equalityDeletes = (file: DataFile, sequenceNumber: bigint, partition: string): Array<DataFile> => {
    const ranges = new Map<KeyColumn, KeyRange>()
    const mayShareKey = ({ column, range }: EqualityDeletes["keys"][number]): boolean => {
      const own = ranges.get(column) ?? column.rangeOf(file)
      ranges.set(column, own)
      return column.mayShareKey(own, range)
    }
    return [...globalEquality, ...(equalityByPartition.get(partition) ?? none)]
      .filter((entry) => sequenceNumber < entry.sequenceNumber && entry.keys.every(mayShareKey))
      .map((entry) => entry.file)
  }

  return Either.right({
    equalityIds: new Set(keyColumns.keys()),
    deletesOf: ({ file, sequenceNumber }) => {
      const partition = partitionKey(file)
      return [...positionDeletes(file, sequenceNumber, partition), ...equalityDeletes(file, sequenceNumber, partition)]
    }
  })
}
