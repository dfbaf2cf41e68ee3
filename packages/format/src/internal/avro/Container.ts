/** Avro's object container file: a header, then compressed blocks of records. */
import { randomBytes } from "node:crypto"
import { deflateRawSync } from "node:zlib"
import { Unsupported } from "../../FormatError.js"
import { Corrupt } from "../corrupt.js"
import * as AvroType from "./AvroType.js"
import { codecNamed, inflateInThreadPool, MAX_DECOMPRESSED_BYTES } from "./codecs.js"
import { Cursor } from "./Cursor.js"
import type { Encoder } from "./Encoder.js"
import { Writer } from "./Writer.js"

export interface Block {
  readonly count: number
  readonly data: Uint8Array
}

export interface Container {
  readonly metadata: ReadonlyMap<string, string>
  readonly schema: AvroType.AvroRecord
  readonly blocks: ReadonlyArray<Block>
  /** The records of the whole file. */
  readonly count: number
}

const MAGIC = "Obj\x01"
const ENCRYPTED_MAGIC = "AGS1"
const SYNC_BYTES = 16
const MAX_RECORDS = 4_000_000
const MAX_METADATA_KEYS = 1000
const BLOCK_BYTES = 2 ** 20
/** A smaller block inflates in less time than it takes to hand it to another thread. */
const THREAD_POOL_BYTES = 4096

const readMetadata = (cursor: Cursor): Map<string, string> => {
  const magic = String.fromCharCode(...cursor.bytes.subarray(0, MAGIC.length))
  if (magic === ENCRYPTED_MAGIC) throw new Unsupported({ feature: "encryption" })
  if (magic !== MAGIC) throw new Corrupt("it is not an Avro file")
  cursor.advance(MAGIC.length)

  const metadata = new Map<string, string>()
  for (let count = cursor.blockCount(); count > 0; count = cursor.blockCount()) {
    if (metadata.size + count > MAX_METADATA_KEYS) throw new Corrupt("its header has too many keys")
    while (count-- > 0) metadata.set(cursor.string(), cursor.string())
  }
  return metadata
}

const isSync = (bytes: Uint8Array, at: number, sync: Uint8Array): boolean => {
  for (let index = 0; index < SYNC_BYTES; index++) if (bytes[at + index] !== sync[index]) return false
  return true
}

/** Finds the blocks, and leaves them compressed. */
const split = (bytes: Uint8Array): Container & { readonly codec: string } => {
  const cursor = new Cursor(bytes)
  const metadata = readMetadata(cursor)
  const schema = AvroType.parse(metadata.get("avro.schema") ?? "")
  const sync = cursor.view(SYNC_BYTES)

  const blocks: Array<Block> = []
  let records = 0
  while (cursor.position < bytes.length) {
    const count = cursor.number()
    const data = cursor.view()
    const syncAt = cursor.advance(SYNC_BYTES)
    if (count < 0 || !isSync(bytes, syncAt, sync)) {
      throw new Corrupt("a block does not end with the file's sync marker")
    }
    records += count
    if (records > MAX_RECORDS) throw new Unsupported({ feature: `an Avro file of more than ${MAX_RECORDS} records` })
    if (count > 0) blocks.push({ count, data })
    else if (data.length > SYNC_BYTES) throw new Corrupt("a block has data and no records")
  }
  return { metadata, schema, blocks, count: records, codec: metadata.get("avro.codec") ?? "null" }
}

export const read = (bytes: Uint8Array): Container => {
  const file = split(bytes)
  const decompress = codecNamed(file.codec)
  let allowance = MAX_DECOMPRESSED_BYTES

  const blocks = file.blocks.map((block) => {
    const data = decompress(block.data, allowance)
    allowance -= data.length
    return { count: block.count, data }
  })
  return { ...file, blocks }
}

/** Like `read`, but inflates large blocks off the main thread, and only as many as hold the first `wanted` records. */
export const readInThreadPool = async (bytes: Uint8Array, wanted: number): Promise<Container> => {
  const file = split(bytes)
  const decompress = codecNamed(file.codec)
  let allowance = MAX_DECOMPRESSED_BYTES

  const blocks: Array<Block> = []
  for (const block of file.blocks) {
    if (wanted <= 0) break
    wanted -= block.count
    const data =
      file.codec === "deflate" && block.data.length >= THREAD_POOL_BYTES
        ? await inflateInThreadPool(block.data, allowance)
        : decompress(block.data, allowance)
    allowance -= data.length
    blocks.push({ count: block.count, data })
  }
  return { ...file, blocks }
}

export const write = <A>(
  encoder: Encoder<A>,
  records: ReadonlyArray<A>,
  metadata: Readonly<Record<string, string>>
): Uint8Array => {
  const file = new Writer()
  const sync = randomBytes(SYNC_BYTES)
  const header = Object.entries({ ...metadata, "avro.schema": JSON.stringify(encoder.schema), "avro.codec": "deflate" })

  file.fixed(Buffer.from(MAGIC))
  file.number(header.length)
  for (const text of header.flat()) file.string(text)
  file.number(0)
  file.fixed(sync)

  const block = new Writer()
  let count = 0
  records.forEach((record, index) => {
    encoder.write(block, record)
    count++
    if (block.length < BLOCK_BYTES && index < records.length - 1) return

    file.number(count)
    file.bytes(deflateRawSync(block.view()))
    file.fixed(sync)
    block.length = count = 0
  })
  return file.view().slice()
}
