/** Writes the file that holds deletion vectors. Reading one needs no footer, since its manifest says where it lies. */
import * as Schema from "effect/Schema"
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
