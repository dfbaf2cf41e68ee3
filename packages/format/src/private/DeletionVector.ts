/** Version 3's deleted row positions: a Roaring bitmap in a Puffin file. */
import type { Either } from "effect/Either"
import { crc32 } from "node:zlib"
import { type FormatError, Unsupported } from "../FormatError.js"
import { attempt, Corrupt } from "../internal/corrupt.js"
import * as Roaring from "../internal/roaring.js"
import * as MetadataColumns from "./MetadataColumns.js"
import * as Puffin from "./Puffin.js"

const MAGIC = 0xd1d33964
/** A few bytes of runs can stand for any number of positions, and each position takes eight in memory. */
const MAX_POSITIONS = 2 ** 27

const bitmapOf = (blob: Uint8Array): Buffer => {
  const bytes = Buffer.from(blob.buffer, blob.byteOffset, blob.length)
  const checked = bytes.subarray(4, -4)
  if (checked.length < 4 || bytes.readUInt32BE() !== checked.length) throw new Corrupt("its length is wrong")
  if (checked.readUInt32BE() !== MAGIC) throw new Corrupt("its magic number is wrong")
  if (bytes.readUInt32BE(bytes.length - 4) !== crc32(checked)) throw new Corrupt("its checksum is wrong")
  return checked.subarray(4)
}

/** Reads the blob that a delete file's `contentOffset` and `contentSizeInBytes` give. Positions ascend. */
export const decode = (
  blob: Uint8Array,
  options: { readonly cardinality: number }
): Either<Float64Array, FormatError> =>
  attempt("deletion vector", () => {
    const bitmap = bitmapOf(blob)
    if (options.cardinality > MAX_POSITIONS) {
      throw new Unsupported({ feature: `a deletion vector of more than ${MAX_POSITIONS} rows` })
    }
    return Roaring.decode(bitmap, options.cardinality)
  })

/** A vector as it is stored, which {@link encodeFile} can add to without listing its positions. */
export interface Stored {
  readonly containers: ReadonlyArray<Roaring.StoredContainer>
}

/** Checks a blob, and leaves it compressed. */
export const open = (blob: Uint8Array): Either<Stored, FormatError> =>
  attempt("deletion vector", () => ({ containers: Roaring.findContainers(bitmapOf(blob)) }))

const ascendingAndDistinct = (positions: ArrayLike<number>): Float64Array => {
  const sorted = Float64Array.from(positions).sort()
  let count = 0
  for (const position of sorted) {
    if (!Number.isSafeInteger(position) || position < 0) throw new RangeError(`${position} is not a row position`)
    if (count === 0 || position !== sorted[count - 1]) sorted[count++] = position
  }
  return sorted.subarray(0, count)
}

const encodeBlob = (containers: Stored["containers"]): Uint8Array => {
  const bitmap = Roaring.encode(containers)
  const blob = Buffer.alloc(bitmap.length + 12)
  blob.writeUInt32BE(bitmap.length + 4)
  blob.writeUInt32BE(MAGIC, 4)
  blob.set(bitmap, 8)
  blob.writeUInt32BE(crc32(blob.subarray(4, -4)), blob.length - 4)
  return blob
}

/** A Puffin file of deletion vectors, with what a manifest needs to know of each. */
export interface EncodedFile {
  readonly bytes: Uint8Array
  readonly blobs: ReadonlyArray<{ readonly offset: number; readonly length: number; readonly cardinality: number }>
}

/**
 * One Puffin file with a vector for each data file; `blobs` is in the same order.
 * A vector also holds the positions of its `earlier` one.
 * Positions may repeat and come in any order. One that is negative or not whole throws a `RangeError`.
 */
export const encodeFile = (
  vectors: ReadonlyArray<{
    readonly referencedDataFile: string
    readonly positions: ArrayLike<number>
    readonly earlier?: Stored | undefined
  }>
): EncodedFile => {
  const { bytes, footer } = Puffin.encode(
    vectors.map((vector) => {
      const containers = Roaring.add(vector.earlier?.containers ?? [], ascendingAndDistinct(vector.positions))
      const cardinality = containers.reduce((total, container) => total + container.cardinality, 0)
      return {
        type: "deletion-vector-v1",
        fields: [MetadataColumns.position.id],
        // The snapshot does not exist yet, and readers take both from the manifest.
        snapshotId: -1n,
        sequenceNumber: -1n,
        properties: { "referenced-data-file": vector.referencedDataFile, cardinality: String(cardinality) },
        bytes: encodeBlob(containers)
      }
    })
  )
  const blobs = footer.blobs.map(({ offset, length, properties }) => ({
    offset,
    length,
    cardinality: Number(properties?.cardinality)
  }))
  return { bytes, blobs }
}
