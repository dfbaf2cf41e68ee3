/** What lies where in a Parquet file, from its footer. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Files } from "@effect-iceberg/core/FileIO"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import { createHash } from "node:crypto"
import { chunkStart, ids, magic } from "./ids.js"
import * as Thrift from "./thrift.js"
import * as Column from "./Column.js"

export interface Range {
  readonly start: number
  readonly end: number
}

export interface Chunk extends Range {
  readonly valueCount: number | undefined
  readonly nullCount: number | undefined
  readonly min: Uint8Array | undefined
  readonly max: Uint8Array | undefined
}

export interface RowGroup {
  readonly firstRow: number
  readonly rowCount: number
  readonly chunks: ReadonlyArray<Chunk>
}

export interface Layout {
  readonly footer: Buffer
  readonly footerStart: number
  readonly columns: ReadonlyArray<Column.Column>
  /** Equal for files with the same columns. */
  readonly shape: string
  readonly rowGroups: ReadonlyArray<RowGroup>
}

/** Bytes of a file that are already in memory. */
export interface Piece {
  readonly start: number
  readonly bytes: Uint8Array
}

const firstRead = 64 * 1024
const maxFooterBytes = 64 * 1024 * 1024
const encryptedMagic = "PARE"

const chunkOf = (chunk: Thrift.Struct, footerStart: number): Chunk => {
  const column = chunk.struct(ids.chunk.metadata)
  const statistics = column.struct(ids.column.statistics)
  const start = chunkStart(column)
  const end = start + (column.number(ids.column.compressedSize) ?? 0)
  if (start < 0 || end < start || end > footerStart) throw new RangeError("A column chunk lies outside the file")
  return {
    start,
    end,
    valueCount: column.number(ids.column.valueCount),
    nullCount: statistics.number(ids.statistics.nullCount),
    min: statistics.bytes(ids.statistics.min),
    max: statistics.bytes(ids.statistics.max)
  }
}

const layoutOf = (root: Thrift.Struct, footer: Buffer, footerStart: number): Layout => {
  const columns = Column.fromElements(root.structs(ids.file.schema))
  let rows = 0
  const rowGroups = root.structs(ids.file.rowGroups).map((group): RowGroup => {
    const rowCount = group.number(ids.rowGroup.rowCount) ?? 0
    const chunks = group.structs(ids.rowGroup.chunks).map((chunk) => chunkOf(chunk, footerStart))
    rows += rowCount
    return { firstRow: rows - rowCount, rowCount, chunks }
  })
  const shape = createHash("sha256").update(JSON.stringify(columns)).digest("base64")
  return { footer, footerStart, columns, shape, rowGroups }
}

/** Also gives the tail that it read, which holds all of a small file. */
export const read = <R>(
  files: Files<R>,
  { location, sizeInBytes }: DataFile
): Effect.Effect<{ readonly layout: Layout; readonly tail: Piece }, CatalogError, R> =>
  Effect.gen(function* () {
    const malformed = (reason: string): Malformed => new Malformed({ what: `Parquet file ${location}`, reason })
    const encrypted = (): Unsupported => new Unsupported({ feature: `encryption, which ${location} uses` })

    const { bytes, size } = yield* files.readTail(location, firstRead, sizeInBytes)
    const tail = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    const ending = tail.toString("latin1", tail.length - magic.length)
    if (ending === encryptedMagic) return yield* encrypted()
    if (ending !== magic || size < 12) return yield* malformed("it does not end as one, and may be cut short")

    const length = tail.readUInt32LE(tail.length - 8)
    const footerStart = size - 8 - length
    if (footerStart < magic.length || length > maxFooterBytes) {
      return yield* malformed(`its footer claims ${length} bytes`)
    }
    const tailStart = size - tail.length
    const before =
      footerStart < tailStart ? [yield* files.readRange(location, footerStart, tailStart - footerStart)] : []
    const footer = Buffer.concat([...before, tail.subarray(Math.max(0, footerStart - tailStart), -8)])

    const attempt = <A>(parse: () => A): Effect.Effect<A, Malformed> =>
      Effect.try({ try: parse, catch: (error) => malformed(`its footer cannot be read (${String(error)})`) })
    const root = yield* attempt(() => Thrift.decode(footer).struct)
    if (root.fields.has(ids.file.encryption)) return yield* encrypted()
    return { layout: yield* attempt(() => layoutOf(root, footer, footerStart)), tail: { start: tailStart, bytes } }
  })

/** The end of a partial copy: a footer that names no bloom filter and no page index, since the copy has none. */
export const endOfCopy = ({ footer }: Layout): Buffer => {
  const root = Thrift.decode(footer).struct
  for (const chunk of root.structs(ids.file.rowGroups).flatMap((group) => group.structs(ids.rowGroup.chunks))) {
    for (const id of ids.chunk.pageIndexes) chunk.fields.delete(id)
    for (const id of ids.column.bloomFilter) chunk.struct(ids.chunk.metadata).fields.delete(id)
  }
  const stripped = Thrift.encode(root)
  const length = Buffer.alloc(4)
  length.writeUInt32LE(stripped.length)
  return Buffer.concat([stripped, length, Buffer.from(magic)])
}
