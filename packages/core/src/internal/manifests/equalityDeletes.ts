/** Which equality delete files may remove a row of a data file, by sequence number and by the statistics of their keys. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import type { ManifestEntry } from "@effect-iceberg/format/private/Manifest"
import { type KnownValues, knownValues } from "@effect-iceberg/format/private/Statistics"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Intervals from "./Intervals.js"

export type Search = (file: DataFile, sequenceNumber: bigint) => ReadonlyArray<DataFile>

/** Bounds leave out NaN, and writers have disagreed on the order of UUIDs, so these types rule nothing out. */
export const hasSafeBounds = (type: Type.Type | undefined): type is Type.Primitive =>
  type !== undefined && Type.isPrimitive(type) && !["float", "double", "uuid", "unknown", "opaque"].includes(type.kind)

const mayShareKey = (a: KnownValues, b: KnownValues, compare: (a: Datum.Datum, b: Datum.Datum) => number): boolean => {
  // Unlike a filter, an equality delete matches NULL with NULL.
  if (a.mayHaveNull && b.mayHaveNull) return true
  const isBelow = (upper: Datum.Datum | undefined, lower: Datum.Datum | undefined): boolean =>
    upper !== undefined && lower !== undefined && compare(upper, lower) < 0
  return a.mayHaveValue && b.mayHaveValue && !isBelow(a.upper, b.lower) && !isBelow(b.upper, a.lower)
}

/** Where statistics say nothing, the deletes of a file are all those after it, and are found without a test of each. */
const bySequence = (entries: ReadonlyArray<ManifestEntry>): Search => {
  const newestFirst = entries.toSorted((a, b) => Number(b.sequenceNumber - a.sequenceNumber))
  const files = newestFirst.map(({ file }) => file)
  return (_, sequenceNumber) => {
    let [low, high] = [0, files.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (newestFirst[middle]!.sequenceNumber > sequenceNumber) low = middle + 1
      else high = middle
    }
    return files.slice(0, low)
  }
}

/** For entries with the same key columns. */
const byKeys = (entries: Arr.NonEmptyReadonlyArray<ManifestEntry>, types: ReadonlyMap<number, Type.Type>): Search => {
  const columns = (entries[0].file.equalityIds ?? []).flatMap((id) => {
    const type = types.get(id)
    return hasSafeBounds(type) ? { id, type, compare: Datum.comparator(type) } : []
  })
  const keysOf = (file: DataFile): ReadonlyArray<KnownValues> =>
    columns.map(({ id, type }) => knownValues(file, id, type))
  const [first] = columns
  const later = bySequence(entries)
  if (first === undefined) return later

  const isUnknown = ({ lower, mayHaveNull, mayHaveValue, upper }: KnownValues): boolean =>
    mayHaveNull && mayHaveValue && lower === undefined && upper === undefined
  const described = entries.map((entry) => ({
    entry,
    sequence: Number(entry.sequenceNumber),
    keys: keysOf(entry.file)
  }))
  const [known, unknown] = Arr.partition(described, ({ keys }) => keys.every(isUnknown))
  const laterUnknown = bySequence(unknown.map(({ entry }) => entry))
  const overlapping = Intervals.make(known, ({ keys }) => keys[0]!, first.compare)
  const withNull = known.filter(({ keys }) => keys[0]!.mayHaveNull)

  return (file, sequenceNumber) => {
    const keys = keysOf(file)
    if (keys.every(isUnknown)) return later(file, sequenceNumber)
    const own = keys[0]!
    const candidates = own.mayHaveNull
      ? [...withNull, ...overlapping(own).filter((other) => !other.keys[0]!.mayHaveNull)]
      : overlapping(own)
    const sequence = Number(sequenceNumber)
    const found = laterUnknown(file, sequenceNumber).slice()
    for (const other of candidates) {
      // The search has compared the bounds of the first key.
      let applies =
        other.sequence > sequence &&
        ((own.mayHaveValue && other.keys[0]!.mayHaveValue) || (own.mayHaveNull && other.keys[0]!.mayHaveNull))
      for (let at = 1; applies && at < columns.length; at++)
        applies = mayShareKey(keys[at]!, other.keys[at]!, columns[at]!.compare)
      if (applies) found.push(other.entry.file)
    }
    return found
  }
}

/** Indexes the equality deletes of one partition, or the global ones. `types` are those of the top-level columns. */
export const index = (entries: ReadonlyArray<ManifestEntry>, types: ReadonlyMap<number, Type.Type>): Search => {
  const searches = Object.values(Arr.groupBy(entries, ({ file }) => `${file.equalityIds?.join()}`)).map((alike) =>
    byKeys(alike, types)
  )
  const [only, other] = searches
  if (only !== undefined && other === undefined) return only
  return (file, sequenceNumber) => searches.flatMap((search) => search(file, sequenceNumber))
}
