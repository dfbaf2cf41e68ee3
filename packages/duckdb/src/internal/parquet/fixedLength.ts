/**
 * DuckDB writes every blob as `BYTE_ARRAY`, where Iceberg's `fixed` is `FIXED_LEN_BYTE_ARRAY`. The two differ only in
 * the length before each plain value, so the pages of those columns are rewritten without it.
 */
import { type FileHandle, open, rename } from "node:fs/promises"
import { promisify } from "node:util"
import { gunzip, gzip } from "node:zlib"
import { chunkStart, ids, magic } from "./ids.js"
import type { Leaf } from "./Column.js"
import { endingWith, type Footer, parse } from "./footer.js"
import * as Thrift from "./thrift.js"

const FIXED_LEN_BYTE_ARRAY = 7
const PLAIN = 0
const UNCOMPRESSED = 0

const withoutLengths = (page: Buffer, levelRuns: number, length: number): Buffer => {
  let from = 0
  for (let run = 0; run < levelRuns; run++) from += 4 + page.readUInt32LE(from)
  let to = from
  for (; from < page.length; from += 4 + length) to += page.copy(page, to, from + 4, from + 4 + length)
  return page.subarray(0, to)
}

/** The chunk's new bytes. Its metadata changes to match, as if it still began where it did. */
const rewriteChunk = async (bytes: Buffer, column: Thrift.Struct, leaf: Leaf, length: number): Promise<Buffer> => {
  const isCompressed = column.number(ids.column.codec) !== UNCOMPRESSED
  const parts: Array<Buffer> = []
  let uncompressedSize = 0

  for (let at = 0; at < bytes.length;) {
    const { struct: header, end } = Thrift.decode(bytes, at)
    at = end + (header.number(ids.page.compressedSize) ?? 0)
    let body = bytes.subarray(end, at)

    const encoding = header.struct(ids.page.data).number(ids.dataPage.encoding)
    const isDictionary = encoding === undefined
    if (isDictionary || encoding === PLAIN) {
      const levelRuns = isDictionary ? 0 : Number(leaf.isRepeated) + Number(leaf.hasDefinitionLevels)
      const page = withoutLengths(isCompressed ? await promisify(gunzip)(body) : body, levelRuns, length)
      body = isCompressed ? await promisify(gzip)(page) : page
      header.set(ids.page.uncompressedSize, page.length)
      header.set(ids.page.compressedSize, body.length)
    }

    const head = Thrift.encode(header)
    parts.push(head, body)
    uncompressedSize += head.length + (header.number(ids.page.uncompressedSize) ?? 0)
    if (isDictionary) column.set(ids.column.dataOffset, chunkStart(column) + head.length + body.length)
  }

  const chunk = Buffer.concat(parts)
  column.set(ids.column.type, FIXED_LEN_BYTE_ARRAY)
  column.set(ids.column.uncompressedSize, uncompressedSize)
  column.set(ids.column.compressedSize, chunk.length)
  return chunk
}

const copyChunks = async (
  input: FileHandle,
  output: FileHandle,
  root: Thrift.Struct,
  footer: Footer,
  lengths: ReadonlyMap<number, number>
): Promise<number> => {
  let offset = magic.length
  for (const group of root.structs(ids.file.rowGroups)) {
    const groupStart = offset
    const chunks = group.structs(ids.rowGroup.chunks)
    for (const { fieldId, leaf } of footer.leaves) {
      const column = chunks[leaf.chunk]?.struct(ids.chunk.metadata) ?? new Thrift.Struct()
      const start = chunkStart(column)
      const old = Buffer.allocUnsafe(column.number(ids.column.compressedSize) ?? 0)
      await input.read(old, 0, old.length, start)

      const length = lengths.get(fieldId)
      const chunk = length === undefined ? old : await rewriteChunk(old, column, leaf, length)
      await output.appendFile(chunk)
      column.shift(ids.column.dataOffset, offset - start)
      column.shift(ids.column.dictionaryOffset, offset - start)
      offset += chunk.length
    }
    group.shift(ids.rowGroup.offset, groupStart - (group.number(ids.rowGroup.offset) ?? 0))
    group.shift(ids.rowGroup.compressedSize, offset - groupStart - (group.number(ids.rowGroup.compressedSize) ?? 0))
  }
  return offset
}

/**
 * Replaces the file, and gives its new footer. `lengths` is by field id, and every value has its field's length. The
 * file is gzipped or not compressed, and has no bloom filters.
 */
export const rewriteAsFixed = async (
  path: string,
  footer: Footer,
  lengths: ReadonlyMap<number, number>
): Promise<Footer> => {
  const root = Thrift.decode(footer.bytes).struct
  for (const element of root.structs(ids.file.schema)) {
    const length = lengths.get(element.number(ids.element.fieldId) ?? -1)
    if (length === undefined) continue
    element.set(ids.element.type, FIXED_LEN_BYTE_ARRAY)
    element.set(ids.element.typeLength, length)
  }

  const input = await open(path)
  const output = await open(`${path}.fixed`, "ax").catch((error: unknown) =>
    input.close().then(() => Promise.reject(error))
  )
  try {
    await output.appendFile(magic)
    const dataSize = await copyChunks(input, output, root, footer, lengths)
    const ending = endingWith(root)
    await output.appendFile(ending)
    await rename(`${path}.fixed`, path)
    return parse(ending.subarray(0, -8), dataSize)
  } finally {
    await Promise.all([input.close(), output.close()])
  }
}
