/** What lies where in a Parquet file, and what its statistics say. Readers and writers share this one model. */
import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Files } from "@effect-iceberg/core/FileIO"
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import { hash } from "node:crypto"
import { open } from "node:fs/promises"
import { mebibyte } from "../limits.js"
import * as Column from "./Column.js"
import { dropUndefined, writerOf } from "./definedStatistics.js"
import { chunkStart, ids, magic } from "./ids.js"
import * as Thrift from "./thrift.js"

export interface Range {
  readonly start: number
  readonly end: number
}

/** One column in one row group. It has only the statistics whose meaning the format defines. */
export interface Chunk extends Range {
  readonly valueCount: number | undefined
  readonly nullCount: number | undefined
  readonly nanCount: number | undefined
  readonly min: Uint8Array | undefined
  readonly max: Uint8Array | undefined
  /** Whether both bounds are values of the column, rather than cut short. */
  readonly isExact: boolean
}

export interface RowGroup {
  readonly firstRow: number
  readonly rowCount: number
  readonly chunks: ReadonlyArray<Chunk>
}

/** A column that holds values, with its chunk in each row group. */
export interface StoredColumn {
  /** -1 if it has none. */
  readonly fieldId: number
  readonly leaf: Column.Leaf
  readonly chunks: ReadonlyArray<Chunk>
}

export interface Footer {
  /** In Thrift, without the statistics that are undefined. */
  readonly bytes: Buffer
  readonly start: number
  readonly fileSize: number
  readonly rowCount: number
  readonly columns: ReadonlyArray<Column.Column>
  readonly leaves: ReadonlyArray<StoredColumn>
  /** Equal for files with the same columns. */
  readonly shape: string
  readonly rowGroups: ReadonlyArray<RowGroup>
  /** Whether the file itself has statistics that would lead DuckDB to skip rows that match. */
  readonly misleads: boolean
  /** Whether it names a bloom filter or a page index, which lie outside the chunks. */
  readonly hasIndexes: boolean
  /** Whether its writer is known to store nothing but UTF-8 as text. */
  readonly hasValidText: boolean
}

/** The last bytes of a file, which are all of a small one. */
export interface Tail {
  readonly start: number
  readonly bytes: Uint8Array
}

const firstRead = 64 * 1024
const maxBytes = 64 * mebibyte
const encryptedMagic = "PARE"
/** The footer's length, and the magic number. */
const endingBytes = 8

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
    nanCount: statistics.number(ids.statistics.nanCount),
    min: statistics.bytes(ids.statistics.min),
    max: statistics.bytes(ids.statistics.max),
    isExact: statistics.get(ids.statistics.isMinExact) === true && statistics.get(ids.statistics.isMaxExact) === true
  }
}

const hasIndex = (chunk: Thrift.Struct): boolean =>
  ids.chunk.pageIndexes.some((id) => chunk.has(id)) ||
  ids.column.bloomFilter.some((id) => chunk.struct(ids.chunk.metadata).has(id))

/** Throws a `RangeError` if the bytes, which begin at `start` in their file, are no footer. */
export const parse = (bytes: Buffer, start: number): Footer => {
  const root = Thrift.decode(bytes).struct
  if (root.has(ids.file.encryption)) throw new Unsupported({ feature: "encrypted Parquet files" })
  const columns = Column.fromElements(root.structs(ids.file.schema))
  const leaves = columns.flatMap(Column.leavesOf)
  const misleads = dropUndefined(root, leaves)

  let rowCount = 0
  const rowGroups = root.structs(ids.file.rowGroups).map((group): RowGroup => {
    const firstRow = rowCount
    rowCount += group.number(ids.rowGroup.rowCount) ?? 0
    const chunks = group.structs(ids.rowGroup.chunks).map((chunk) => chunkOf(chunk, start))
    return { firstRow, rowCount: rowCount - firstRow, chunks }
  })
  return {
    bytes: misleads ? Thrift.encode(root) : bytes,
    start,
    fileSize: start + bytes.length + endingBytes,
    rowCount,
    columns,
    leaves: leaves.map((leaf) => ({
      fieldId: leaf.id ?? -1,
      leaf,
      chunks: rowGroups.flatMap(({ chunks }) => chunks[leaf.chunk] ?? [])
    })),
    shape: hash("sha256", JSON.stringify(columns), "base64"),
    rowGroups,
    misleads,
    hasIndexes: root.structs(ids.file.rowGroups).some((group) => group.structs(ids.rowGroup.chunks).some(hasIndex)),
    hasValidText: writerOf(root).startsWith("DuckDB")
  }
}

/** Reads the footer of a table's file. A right `sizeInBytes` may save a request. */
export const read = <R>(
  files: Files<R>,
  { location, sizeInBytes }: { readonly location: string; readonly sizeInBytes?: number }
): Effect.Effect<{ readonly footer: Footer; readonly tail: Tail }, CatalogError, R> =>
  Effect.gen(function* () {
    const malformed = (reason: string): Malformed => new Malformed({ what: `Parquet file ${location}`, reason })
    const encrypted = (): Unsupported => new Unsupported({ feature: `encryption, which ${location} uses` })

    const { bytes, size } = yield* files.readTail(location, firstRead, sizeInBytes)
    const tail = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    const ending = tail.toString("latin1", tail.length - magic.length)
    if (ending === encryptedMagic) return yield* encrypted()
    if (ending !== magic || size < 12) return yield* malformed("it does not end as one, and may be cut short")

    const length = tail.readUInt32LE(tail.length - endingBytes)
    const start = size - endingBytes - length
    if (start < magic.length || length > maxBytes) return yield* malformed(`its footer claims ${length} bytes`)
    const tailStart = size - tail.length
    const before = start < tailStart ? [yield* files.readRange(location, start, tailStart - start)] : []
    const footer = yield* Effect.try({
      try: () => parse(Buffer.concat([...before, tail.subarray(Math.max(0, start - tailStart), -endingBytes)]), start),
      catch: (error) =>
        error instanceof Unsupported ? encrypted() : malformed(`its footer cannot be read (${String(error)})`)
    })
    return { footer, tail: { start: tailStart, bytes } }
  })

/** Reads the footer of a file on this machine. Gives `undefined` for one that is still being written. */
export const readFooter = async (path: string): Promise<Footer | undefined> => {
  const file = await open(path)
  try {
    const { size } = await file.stat()
    const readTail = async (length: number): Promise<Buffer> =>
      (await file.read(Buffer.allocUnsafe(length), 0, length, size - length)).buffer

    let tail = await readTail(Math.min(size, firstRead))
    if (size < 12 || tail.toString("latin1", tail.length - magic.length) !== magic) return undefined
    const length = tail.readUInt32LE(tail.length - endingBytes) + endingBytes
    if (length > size) return undefined
    if (length > tail.length) tail = await readTail(length)
    return parse(tail.subarray(-length, -endingBytes), size - length)
  } finally {
    await file.close()
  }
}

const withEnding = (encoded: Buffer): Buffer => {
  const length = Buffer.alloc(4)
  length.writeUInt32LE(encoded.length)
  return Buffer.concat([encoded, length, Buffer.from(magic)])
}

/** The end of a file whose footer this is. */
export const endingWith = (root: Thrift.Struct): Buffer => withEnding(Thrift.encode(root))

/** The end of a partial copy: a footer that names no bloom filter and no page index, since the copy has none. */
export const endOfCopy = ({ bytes, hasIndexes }: Footer): Buffer => {
  if (!hasIndexes) return withEnding(bytes)
  const root = Thrift.decode(bytes).struct
  for (const chunk of root.structs(ids.file.rowGroups).flatMap((group) => group.structs(ids.rowGroup.chunks))) {
    for (const id of ids.chunk.pageIndexes) chunk.delete(id)
    for (const id of ids.column.bloomFilter) chunk.struct(ids.chunk.metadata).delete(id)
  }
  return endingWith(root)
}
