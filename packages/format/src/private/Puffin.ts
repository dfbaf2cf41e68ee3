/** The file that holds deletion vectors and table statistics, as blobs with a footer that describes them. */
import type { Either } from "effect/Either"
import * as Schema from "effect/Schema"
import { type FormatError, Unsupported } from "../FormatError.js"
import { attempt, Corrupt, orThrow } from "../internal/corrupt.js"
import * as Json from "./Json.js"

/** What the footer says of one blob. */
export interface BlobMetadata {
  /** Such as `deletion-vector-v1`. */
  readonly type: string
  /** The ids of the columns that it was computed from. */
  readonly fields: ReadonlyArray<number>
  readonly snapshotId: bigint
  readonly sequenceNumber: bigint
  readonly offset: number
  readonly length: number
  /** `lz4` or `zstd`, if the blob's bytes are compressed. */
  readonly compressionCodec?: string | undefined
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** A Puffin file's table of contents. */
export interface Footer {
  readonly blobs: ReadonlyArray<BlobMetadata>
  readonly properties?: Readonly<Record<string, string>> | undefined
}

/** A blob to write. Its bytes are stored as they are. */
export interface NewBlob extends Omit<BlobMetadata, "offset" | "length"> {
  readonly bytes: Uint8Array
}

const MAGIC = Buffer.from("PFA1")
/** The payload's size, the flags and the magic. */
const TAIL_BYTES = 12
const COMPRESSED_FOOTER = 1

const Properties = Schema.optional(Json.StringMap)

const FooterFromJson = Schema.Struct({
  blobs: Schema.Array(
    Schema.Struct({
      type: Schema.String,
      fields: Schema.Array(Schema.Int),
      snapshotId: Schema.propertySignature(Json.Long).pipe(Schema.fromKey("snapshot-id")),
      sequenceNumber: Schema.propertySignature(Json.Long).pipe(Schema.fromKey("sequence-number")),
      offset: Schema.NonNegativeInt,
      length: Schema.NonNegativeInt,
      compressionCodec: Schema.optional(Schema.String).pipe(Schema.fromKey("compression-codec")),
      properties: Properties
    })
  ),
  properties: Properties
})

/** Reads the footer from a whole file, or from any tail of it that is long enough. */
export const decodeFooter = (bytes: Uint8Array): Either<Footer, FormatError> =>
  attempt("Puffin file", () => {
    const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    const end = file.length - TAIL_BYTES
    if (end < 0 || !MAGIC.equals(file.subarray(-MAGIC.length))) throw new Corrupt("it does not end with PFA1")

    const start = end - file.readUInt32LE(end)
    if (start < MAGIC.length || !MAGIC.equals(file.subarray(start - MAGIC.length, start))) {
      throw new Corrupt("its footer does not start with PFA1")
    }
    if (file.readUInt8(end + 4) & COMPRESSED_FOOTER) throw new Unsupported({ feature: "a compressed Puffin footer" })

    const json = orThrow(Json.parse(file.toString("utf8", start, end)))
    return orThrow(Json.decode(FooterFromJson, "Puffin footer")(json))
  })

/** Lays blobs out in order, and says where each went. */
export const encode = (blobs: ReadonlyArray<NewBlob>): { readonly bytes: Uint8Array; readonly footer: Footer } => {
  let end = MAGIC.length
  const footer: Footer = {
    blobs: blobs.map(({ bytes, ...metadata }) => {
      end += bytes.length
      return { ...metadata, offset: end - bytes.length, length: bytes.length }
    }),
    properties: { "created-by": "effect-iceberg" }
  }

  const payload = Buffer.from(Json.stringify(Schema.encodeSync(FooterFromJson)(footer)))
  const sizeAndFlags = Buffer.alloc(8)
  sizeAndFlags.writeUInt32LE(payload.length)
  const parts = [MAGIC, ...blobs.map((blob) => blob.bytes), MAGIC, payload, sizeAndFlags, MAGIC]
  return { bytes: new Uint8Array(Buffer.concat(parts)), footer }
}
