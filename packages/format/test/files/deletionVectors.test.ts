import * as DeletionVector from "@effect-iceberg/format/private/DeletionVector"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { crc32 } from "node:zlib"
import { describe, expect, it } from "vitest"

const range = (start, count, step = 1) => Array.from({ length: count }, (_, index) => start + index * step)

const blobOf = (positions) => {
  const { bytes, blobs } = DeletionVector.encodeFile([{ referencedDataFile: "a", positions }])
  const [{ offset, length, cardinality }] = blobs
  return { blob: bytes.slice(offset, offset + length), cardinality }
}

/** Frames a bitmap with a right length and checksum, so that the bitmap's own checks are reached. */
const framed = (bitmap) => {
  const blob = Buffer.concat([Buffer.from("00000000d1d33964", "hex"), bitmap, Buffer.alloc(4)])
  blob.writeUInt32BE(bitmap.length + 4)
  blob.writeUInt32BE(crc32(blob.subarray(4, -4)), blob.length - 4)
  return blob
}

/** Scattered values, runs and dense stretches, which make array, run and bitset containers. */
const positions = fc
  .array(
    fc.tuple(
      fc.oneof(
        fc.nat(200_000),
        fc.integer({ min: 2 ** 32 - 9000, max: 2 ** 32 }),
        fc.maxSafeNat().map((n) => Math.floor(n / 2))
      ),
      fc.constantFrom(1, 3, 4096, 4097, 9000),
      fc.constantFrom(1, 2, 37)
    ),
    { maxLength: 4 }
  )
  .map((stretches) => stretches.flatMap((stretch) => range(...stretch)))

describe("deletion vectors", () => {
  it("round-trip, sorted and without repeats", () => {
    const property = fc.property(positions, (list) => {
      const { blob, cardinality } = blobOf(list)
      const decoded = Either.getOrThrow(DeletionVector.decode(blob, { cardinality }))
      expect(decoded.join()).toBe(Float64Array.from(new Set(list)).sort().join())
    })
    fc.assert(property, Properties.parameters(60))
  })

  it("have the bytes that CRoaring writes", () => {
    const low = "3b30040002000002000100b70b0300000004000000ffff00002d00000033000000390000003b0000003d000000"
    const lowData = "01000500ffff01000000b70b400de093ffff"
    const high = "3a30000001000000000001001000000000000700"
    const blob = framed(Buffer.from(`020000000000000000000000${low}${lowData}02000000${high}`, "hex"))
    const list = [1, 5, 65535, ...range(65536, 3000), 200_000, 300_000, 2 ** 32 - 1, 2 ** 33, 2 ** 33 + 7]

    expect([...Either.getOrThrow(DeletionVector.decode(blob, { cardinality: list.length }))]).toEqual(list)
    expect(Buffer.from(blobOf(list).blob)).toEqual(blob)
  })

  it("are refused when cut or altered anywhere", () => {
    const property = fc.property(positions, fc.nat(), fc.integer({ min: 1, max: 255 }), (list, at, mask) => {
      const { blob, cardinality } = blobOf(list)
      expect(DeletionVector.decode(blob.subarray(0, at % blob.length), { cardinality }).left._tag).toBe("Malformed")
      blob[at % blob.length] ^= mask
      expect(DeletionVector.decode(blob, { cardinality }).left._tag).toBe("Malformed")
    })
    fc.assert(property, Properties.parameters(60))
  })

  it("give ascending positions or a typed error when a wrong bitmap has a right checksum", () => {
    const property = fc.property(positions, fc.nat(80), fc.integer({ min: 1, max: 255 }), (list, at, mask) => {
      const { blob, cardinality } = blobOf(list)
      const bitmap = blob.slice(8, -4)
      bitmap[at % bitmap.length] ^= mask
      const result = DeletionVector.decode(framed(bitmap), { cardinality })
      if (Either.isLeft(result)) expect(result.left._tag).toBe("Malformed")
      else expect(result.right.every((value, index, all) => index === 0 || all[index - 1] < value)).toBe(true)
    })
    fc.assert(property, Properties.parameters(100))
  })

  it("must have as many positions as their manifest says, and not too many to hold", () => {
    const { blob } = blobOf([1, 2])
    expect(DeletionVector.decode(blob, { cardinality: 3 }).left.message).toMatch(/2 positions, and its manifest says 3/)
    expect(DeletionVector.decode(blob, { cardinality: 2 ** 31 }).left._tag).toBe("Unsupported")
  })

  it("take only row positions", () => {
    expect(() => blobOf([-1])).toThrow("-1 is not a row position")
  })
})

describe("Puffin files", () => {
  const { bytes, blobs } = DeletionVector.encodeFile([
    { referencedDataFile: "s3://b/é.parquet", positions: [3, 1, 3] },
    { referencedDataFile: "s3://b/b.parquet", positions: [] }
  ])

  it("describe each vector in their footer", () => {
    const file = Buffer.from(bytes)
    const start = file.length - 12 - file.readUInt32LE(file.length - 12)
    const footer = JSON.parse(file.toString("utf8", start, file.length - 12))
    const marks = [0, start - 4, file.length - 4].map((at) => file.toString("latin1", at, at + 4))
    expect(marks).toEqual(["PFA1", "PFA1", "PFA1"])
    expect(footer.blobs[0]).toEqual({
      type: "deletion-vector-v1",
      fields: [2147483645],
      "snapshot-id": -1,
      "sequence-number": -1,
      offset: 4,
      length: blobs[0].length,
      properties: { "referenced-data-file": "s3://b/é.parquet", cardinality: "2" }
    })
    expect(footer.blobs[1].offset).toBe(4 + blobs[0].length)
  })
})
