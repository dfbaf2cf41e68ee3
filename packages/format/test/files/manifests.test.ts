import * as Expression from "@effect-iceberg/format/Expression"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Arbitraries from "@effect-iceberg/testing/Arbitraries"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { randomBytes } from "node:crypto"
import { constants, deflateRawSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { avroFile, container, field, readAvro, record } from "./avro.js"

const ok = (result) => Either.getOrThrowWith(result, (error) => error)
const failure = (result) => Either.getOrThrow(Either.flip(result))
const identities = (schema) =>
  ok(
    PartitionSpec.make(
      schema,
      schema.fields.map(({ name }) => ({ column: [name], transform: Transform.identity }))
    )
  )

const schema = TableSchema.make({ id: Type.long })
const spec = PartitionSpec.unpartitioned
const row = {
  location: "m.avro",
  length: 0,
  specId: 0,
  content: "data",
  sequenceNumber: 5n,
  minSequenceNumber: 1n,
  addedSnapshotId: 9007199254740993n
}
const file = (overrides) => ({
  content: "data",
  location: "a.parquet",
  format: "PARQUET",
  specId: 0,
  partition: [],
  recordCount: 10,
  sizeInBytes: 100,
  columns: new Map(),
  ...overrides
})
const entry = (overrides, rest) => ({ status: "added", snapshotId: 1n, file: file(overrides), ...rest })
const encode = (entries, options) =>
  Manifest.encode(entries, { formatVersion: 2, content: "data", spec, schema, snapshotId: 1n, ...options })
const decode = (bytes, options) => Manifest.decode(bytes, { manifest: row, spec, schema, ...options })

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined })
const count = fc.maxSafeNat()
const sequenceNumber = fc.bigInt(0n, 2n ** 63n - 1n)
const bytes = fc.uint8Array({ maxLength: 20 })
const metrics = fc.record({
  size: maybe(count),
  valueCount: count,
  nullCount: maybe(count),
  nanCount: maybe(count),
  lowerBound: maybe(bytes),
  upperBound: maybe(bytes)
})

const manifests = fc.constantFrom(1, 2, 3).chain((formatVersion) =>
  fc.array(Arbitraries.primitiveType({ formatVersion }), { minLength: 1, maxLength: 4 }).chain((types) => {
    const columns = TableSchema.make(types.map((type, index) => ({ name: `c${index}`, type })))
    const files = fc.record({
      location: fc.fullUnicodeString(),
      partition: fc.tuple(...types.map((type) => fc.option(Arbitraries.datum(type)))),
      recordCount: fc.nat(),
      sizeInBytes: count,
      columns: fc.array(fc.tuple(fc.nat(), metrics), { maxLength: 3 }).map((pairs) => new Map(pairs)),
      keyMetadata: maybe(bytes),
      splitOffsets: maybe(fc.array(count)),
      sortOrderId: maybe(fc.nat()),
      firstRowId: formatVersion === 3 ? maybe(sequenceNumber) : fc.constant(undefined)
    })
    const entries = fc.record({
      status: fc.constantFrom("added", "existing", "deleted"),
      snapshotId: fc.bigIntN(64),
      sequenceNumber: formatVersion === 1 ? fc.constant(0n) : sequenceNumber,
      fileSequenceNumber: formatVersion === 1 ? fc.constant(0n) : sequenceNumber,
      file: files.map(file)
    })
    const options = { formatVersion, schema: columns, spec: identities(columns) }
    return fc.array(entries, { maxLength: 5 }).map((list) => ({ entries: list, options }))
  })
)

const written = ({ entries, options }) => {
  const encoded = ok(encode(entries, options))
  return { bytes: encoded.bytes, options: { ...options, manifest: encoded.describe("m.avro", 5n) } }
}

const damage = fc.array(fc.tuple(fc.nat(), fc.integer({ min: 1, max: 255 })), { minLength: 1, maxLength: 3 })
const damaged = (original, changes, from = 0) => {
  const copy = Uint8Array.from(original)
  for (const [at, mask] of changes) copy[from + (at % (copy.length - from))] ^= mask
  return copy
}
const expectTypedOutcome = (result) =>
  expect(["Right", "Malformed", "Unsupported"]).toContain(result.left?._tag ?? "Right")

describe("manifests", () => {
  it("round-trip in every format version, with partition values of every type", () => {
    const property = fc.property(manifests, (manifest) => {
      const { bytes, options } = written(manifest)
      expect(ok(decode(bytes, options))).toEqual(manifest.entries)
    })
    fc.assert(property, Properties.parameters(150))
  })

  it("are refused when cut anywhere", () => {
    const property = fc.property(manifests, fc.nat(), (manifest, at) => {
      const { bytes, options } = written(manifest)
      expect(failure(decode(bytes.subarray(0, at % bytes.length), options))._tag).toBe("Malformed")
    })
    fc.assert(property, Properties.parameters(100))
  })

  it("give entries or a typed error when altered", () => {
    const property = fc.property(manifests, damage, (manifest, changes) => {
      const { bytes, options } = written(manifest)
      expectTypedOutcome(decode(damaged(bytes, changes), options))
    })
    fc.assert(property, Properties.parameters(200))
  })

  it("are refused when a list is too long to be real", () => {
    const { bytes } = ok(encode([entry({ splitOffsets: Array(1_000_001).fill(0) })]))
    expect(failure(decode(bytes)).message).toMatch(/more than 1000000 items/)
  })

  it("span blocks, and inflate in the thread pool to the same entries", async () => {
    const entries = Array.from({ length: 1500 }, () => entry({ location: randomBytes(600).toString("hex") }))
    const { bytes } = ok(encode(entries))
    const index = await Effect.runPromise(Manifest.index(bytes, "m.avro"))
    const locations = (list) => list.map(({ file }) => file.location)
    expect(locations(ok(index.select({ manifest: row, spec, schema })).entries)).toEqual(locations(entries))

    const cut = await Effect.runPromise(Effect.flip(Manifest.index(bytes.subarray(0, -20), "m.avro")))
    expect(cut.message).toMatch(/^Malformed manifest m.avro/)
  })

  it("pass the manifest's sequence number on to added entries only", () => {
    const old = { status: "existing", sequenceNumber: 2n }
    const encoded = ok(encode([entry(), entry({}, old), entry({}, { status: "deleted", sequenceNumber: 1n })]))
    const manifest = encoded.describe("m.avro", 7n)
    expect(manifest).toMatchObject({
      sequenceNumber: 7n,
      minSequenceNumber: 2n,
      addedRowsCount: 10,
      deletedFilesCount: 1
    })
    expect(ok(decode(encoded.bytes, { manifest })).map((e) => [e.sequenceNumber, e.fileSequenceNumber])).toEqual([
      [7n, 7n],
      [2n, undefined],
      [1n, undefined]
    ])
  })

  it("assign row ids to live files without one, also past entries that a filter drops", async () => {
    const entries = [
      entry({ recordCount: 3 }),
      entry({ firstRowId: 7n }),
      entry({}, { status: "deleted", sequenceNumber: 1n }),
      entry({ recordCount: 4 }, { status: "existing", sequenceNumber: 1n }),
      entry({ recordCount: 5 })
    ]
    const index = await Effect.runPromise(Manifest.index(ok(encode(entries, { formatVersion: 3 })).bytes, "m.avro"))
    const rowIds = (options) =>
      ok(index.select({ manifest: { ...row, firstRowId: 100n }, spec, schema, ...options })).entries.map(
        ({ file }) => file.firstRowId
      )
    expect(rowIds()).toEqual([100n, 7n, undefined, 103n, 107n])
    expect(rowIds({ metricsFilter: { fieldIds: new Set(), mayMatch: (m) => m.recordCount === 5 } })).toEqual([107n])
  })

  it("show a filter the same statistics that they decode", async () => {
    const property = fc.asyncProperty(manifests, async (manifest) => {
      const { bytes, options } = written(manifest)
      const fieldIds = new Set([0, ...manifest.entries.flatMap(({ file }) => [...file.columns.keys()])])
      const seen = []
      const mayMatch = ({ columns }) => {
        const copies = [...columns].map(([id, { size, valueCount, nullCount, nanCount, lowerBound, upperBound }]) => [
          id,
          { size, valueCount, nullCount, nanCount, lowerBound, upperBound }
        ])
        seen.push(new Map(copies.filter(([, column]) => column.valueCount !== undefined)))
        return false
      }
      const index = await Effect.runPromise(Manifest.index(bytes, "m.avro"))
      expect(ok(index.select({ ...options, metricsFilter: { fieldIds, mayMatch } })).prunedByMetrics).toBe(seen.length)
      expect(seen).toEqual(manifest.entries.map(({ file }) => file.columns))
    })
    await fc.assert(property, Properties.parameters(50))
  })

  it("summarize partitions apart from null and NaN", () => {
    const doubles = TableSchema.make({ x: Type.double })
    const entries = [0, null, NaN, -0].map((x) => entry({ partition: [x] }))
    const [summary] = ok(encode(entries, { schema: doubles, spec: identities(doubles) })).describe("m", 1n).partitions
    expect(summary).toMatchObject({ containsNull: true, containsNan: true })
    expect([summary.lowerBound, summary.upperBound].map((bound) => Buffer.from(bound).readDoubleLE())).toEqual([-0, 0])
  })

  it("are legal Avro with the header that Java needs, whatever the partition fields are called", async () => {
    const money = Type.decimal(9, 2)
    const names = ["9col", "a.b", "a_x2Eb", "é"]
    const columns = TableSchema.make(names.map((name) => ({ name, type: money })))
    const { bytes } = ok(
      encode([entry({ partition: [-1n, 2n, null, 4n] })], { schema: columns, spec: identities(columns) })
    )

    const { metadata, records } = await readAvro(bytes)
    expect(Object.keys(records[0].data_file.partition)).toEqual(["_9col", "a_x2Eb", "a_x2Eb_", "_xE9"])
    expect(records[0].data_file.partition._9col.toString("hex")).toBe("ffffffff")
    expect(metadata).toMatchObject({
      "format-version": "2",
      content: "data",
      "partition-spec-id": "0",
      "schema-id": "0"
    })
    expect(JSON.parse(metadata.schema).fields.map(({ name }) => name)).toEqual(names)
    expect(JSON.parse(metadata["partition-spec"])[0]).toEqual({
      name: "9col",
      transform: "identity",
      "source-id": 1,
      "field-id": 1000
    })
  })

  const vector = { content: "position-deletes", format: "PUFFIN", referencedDataFile: "a", contentOffset: 4 }
  it.each([
    [entry({ content: "position-deletes" }), {}, /holds position-deletes/],
    [entry({ content: "position-deletes" }), { content: "deletes", formatVersion: 1 }, /need format version 2/],
    [entry({ content: "equality-deletes" }), { content: "deletes" }, /no equality field ids/],
    [entry({ ...vector, contentSizeInBytes: 9 }), { content: "deletes" }, /need format version 3/],
    [entry(vector), { content: "deletes", formatVersion: 3 }, /offset and size/],
    [entry({ specId: 1 }), {}, /partition spec 1/],
    [entry({}, { status: "existing" }), {}, /no sequence number/],
    [entry({ recordCount: 1.5 }), {}, /whole number/],
    [entry({ partition: ["1"] }), { spec: identities(schema) }, /"id" is not a long/]
  ])("refuse an entry that they cannot hold (%#)", (bad, options, message) => {
    const error = failure(encode([bad], options))
    expect([error._tag, error.message]).toEqual(["Invalid", expect.stringMatching(message)])
  })
})

describe("manifests of other writers", () => {
  const pairs = (name, fields) => ["null", { type: "array", items: record(name, fields) }]
  const foreignSchema = (partition) =>
    record("e", [
      field(2, "f", [
        record("d", [
          field(104, "size", "long"),
          field(9000, "extra", { type: "map", values: { type: "enum", name: "n", symbols: ["A"] } }),
          field(128, "hi", pairs("h", [field(130, "v", ["null", "bytes"]), field(129, "k", ["null", "int"])])),
          field(103, "file_path", "long"),
          field(102, "p", record("p", partition)),
          field(101, "kind", "string"),
          field(100, "record_count", "string")
        ]),
        "null"
      ]),
      { name: "without_id", type: ["null", "n", "double"] },
      field(1, "snapshot", ["long", "null"]),
      field(0, "state", "int")
    ])
  const foreignEntry = (p, upper = 5) => ({
    f: {
      size: 9,
      extra: { a: "A" },
      hi: [
        { k: 2, v: null },
        { k: 1, v: Buffer.from([upper, 0, 0, 0]) }
      ],
      file_path: 3,
      p,
      kind: "parquet",
      record_count: "a.parquet"
    },
    without_id: 1.5,
    snapshot: null,
    state: 1
  })

  it.each(["null", "deflate", "snappy"])("are read by field id, under the codec %s", async (codec) => {
    const bytes = avroFile(foreignSchema([]), [foreignEntry({}), foreignEntry({}, 50)], codec)
    expect(ok(decode(bytes))[0]).toEqual({
      status: "added",
      snapshotId: 9007199254740993n,
      sequenceNumber: 5n,
      fileSequenceNumber: 5n,
      file: file({ recordCount: 3, sizeInBytes: 9, columns: new Map([[1, { upperBound: Uint8Array.of(5, 0, 0, 0) }]]) })
    })

    const filter = ok(Expression.bind(Expression.greaterThan("id", 10), schema))
    const metricsFilter = { fieldIds: Expression.fieldIds(filter), mayMatch: Pruning.metricsMayMatch(filter) }
    const index = await Effect.runPromise(Manifest.index(bytes, "m.avro"))
    expect(ok(index.select({ manifest: row, spec, schema, metricsFilter }))).toMatchObject({
      entries: [{ status: "added" }],
      prunedByMetrics: 1,
      prunedBytes: 9
    })
  })

  const uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
  it.each([
    ["an int that became a long", Type.long, Transform.identity, "int", -7, -7n],
    ["a float that became a double", Type.double, Transform.identity, "float", 1.1, Math.fround(1.1)],
    ["a decimal that grew", Type.decimal(20, 2), Transform.identity, "bytes", Buffer.from([0xff, 0x38]), -200n],
    ["a day as an int", Type.timestamp, Transform.day, "int", -1, -1],
    ["a day as a date", Type.timestamp, Transform.day, { type: "int", logicalType: "date" }, 19000, 19000],
    [
      "a uuid as text",
      Type.uuid,
      Transform.identity,
      "string",
      uuid,
      Uint8Array.from(Buffer.from(uuid.replaceAll("-", ""), "hex"))
    ],
    ["the value of an unknown transform", Type.long, { kind: "unknown", name: "zorder" }, "string", "z", "z"]
  ])("may hold %s", (_, type, transform, avroType, stored, expected) => {
    const bytes = avroFile(foreignSchema([field(1000, "x", avroType)]), [foreignEntry({ x: stored })])
    const options = {
      schema: TableSchema.make({ x: type }),
      spec: { specId: 0, fields: [{ sourceId: 1, fieldId: 1000, name: "x", transform }] }
    }
    expect(ok(decode(bytes, options))[0].file.partition).toEqual([expected])
  })

  it("are refused when a partition value has another type, or is missing", () => {
    const text = avroFile(foreignSchema([field(1000, "x", "string")]), [foreignEntry({ x: "1" })])
    expect(failure(decode(text, { spec: identities(schema) })).message).toMatch(/does not hold a long/)
    const none = avroFile(foreignSchema([]), [foreignEntry({})])
    expect(failure(decode(none, { spec: identities(schema) })).message).toMatch(/lack partition field 1000/)
  })

  it("are refused when cut between two blocks, which Avro alone would not notice", () => {
    const whole = avroFile(foreignSchema([]), [foreignEntry({}), foreignEntry({})])
    const cut = avroFile(foreignSchema([]), [foreignEntry({})])
    const manifest = { ...row, length: whole.length, addedFilesCount: 2 }
    expect(failure(decode(cut, { manifest })).message).toMatch(/cut short/)
    expect(ok(decode(whole, { manifest: { ...manifest, length: whole.length + 50 } }))).toHaveLength(2)
  })

  it("give entries or a typed error when their records are altered", () => {
    const avroSchema = foreignSchema([field(1000, "x", ["null", "long"])])
    const headerLength = avroFile(avroSchema, []).length
    const property = fc.property(fc.constantFrom("null", "deflate", "snappy"), damage, (codec, changes) => {
      const bytes = avroFile(avroSchema, [foreignEntry({ x: 1 }), foreignEntry({ x: null })], codec)
      expectTypedOutcome(decode(damaged(bytes, changes, headerLength), { spec: identities(schema) }))
    })
    fc.assert(property, Properties.parameters(500))
  })
})

describe("manifest lists", () => {
  const snapshot = { formatVersion: 2, snapshotId: 1n, parentSnapshotId: undefined, sequenceNumber: 1n, firstRowId: 0n }
  const counts = {
    addedFilesCount: 1,
    existingFilesCount: 1,
    deletedFilesCount: 1,
    addedRowsCount: 10,
    existingRowsCount: 5,
    deletedRowsCount: 99
  }
  const minimal = [field(500, "a", "string"), field(501, "b", "long"), field(502, "c", "int"), field(503, "d", "long")]
  const minimalSchema = record("m", minimal)

  const lists = fc.constantFrom(1, 2, 3).chain((formatVersion) => {
    const since = (version, arbitrary, fallback) => (formatVersion >= version ? arbitrary : fc.constant(fallback))
    const tally = formatVersion === 1 ? maybe(fc.nat()) : fc.nat()
    const summary = fc.record({
      containsNull: fc.boolean(),
      containsNan: maybe(fc.boolean()),
      lowerBound: maybe(bytes),
      upperBound: maybe(bytes)
    })
    const manifest = fc.record({
      location: fc.fullUnicodeString(),
      length: count,
      specId: fc.nat(),
      content: since(2, fc.constantFrom("data", "deletes"), "data"),
      sequenceNumber: since(2, sequenceNumber, 0n),
      minSequenceNumber: since(2, sequenceNumber, 0n),
      addedSnapshotId: fc.bigIntN(64),
      ...Object.fromEntries(Object.keys(counts).map((name) => [name, tally])),
      partitions: maybe(fc.array(summary, { maxLength: 3 })),
      keyMetadata: maybe(bytes),
      firstRowId: since(3, sequenceNumber, undefined)
    })
    return fc.array(manifest, { maxLength: 4 }).map((rows) => ({
      rows,
      bytes: ok(ManifestList.encode(rows, { ...snapshot, formatVersion })).bytes
    }))
  })

  it("round-trip in every format version", () => {
    const property = fc.property(lists, (list) => {
      expect(ok(ManifestList.decode(list.bytes))).toEqual(list.rows)
    })
    fc.assert(property, Properties.parameters(100))
  })

  it("never give some of their rows when cut, and give rows or a typed error when altered", () => {
    const property = fc.property(lists, fc.nat(), damage, (list, at, changes) => {
      const cut = ManifestList.decode(list.bytes.subarray(0, at % list.bytes.length))
      expect(cut.left?._tag ?? cut.right).toEqual(Either.isLeft(cut) ? "Malformed" : [])
      expectTypedOutcome(ManifestList.decode(damaged(list.bytes, changes)))
    })
    fc.assert(property, Properties.parameters(200))
  })

  it("give row ids to the data manifests that have none", async () => {
    const rows = [{}, { firstRowId: 3n }, { content: "deletes" }, {}].map((rest) => ({
      ...row,
      addedSnapshotId: 1n,
      ...counts,
      ...rest
    }))
    const encoded = ok(ManifestList.encode(rows, { ...snapshot, formatVersion: 3, firstRowId: 100n }))
    expect(encoded.nextRowId).toBe(130n)
    const { metadata, records } = await readAvro(encoded.bytes)
    expect(records.map((manifest) => manifest.first_row_id)).toEqual([100, 3, null, 115])
    expect(metadata).toMatchObject({ "first-row-id": "100", "parent-snapshot-id": "null", "format-version": "3" })
  })

  it("refuse to invent the counts that version 2 needs", () => {
    expect(failure(ManifestList.encode([row], snapshot)).message).toMatch(/needs the added_files_count/)
  })

  it("read field 504 under its old name", () => {
    const old = record("m", [...minimal, field(504, "added_data_files_count", ["null", "int"])])
    const [manifest] = ok(ManifestList.decode(avroFile(old, [{ a: "m", b: 1, c: 0, d: 1, added_data_files_count: 4 }])))
    expect(manifest).toMatchObject({
      addedFilesCount: 4,
      existingFilesCount: undefined,
      sequenceNumber: 0n,
      content: "data"
    })
  })

  it("read a snapshot id in the unsigned range, as Python's zigzag encodes it", () => {
    const list = (id) =>
      ManifestList.decode(container(minimalSchema, "null", [[1, Buffer.from(`026d0200${id}`, "hex")]]))
    expect(ok(list("abc4a38396eec3909202"))[0].addedSnapshotId).toBe(9876543210123456789n)
    expect(failure(list("ffffffffffffffffff04")).message).toMatch(/longer than 64 bits/)
  })

  // One record, compressed by libzstd with its size in the frame, and as a stream with a checksum.
  const zstdFrames = [
    "28b52ffd20c6050100c8820373333a2f2f622f6d657461646174612e6176726f0a0002010055a4ca12",
    "28b52ffd0458050100c8820373333a2f2f622f6d657461646174612e6176726f0a0002010055a4ca1215861534"
  ].map((hex) => Buffer.from(hex, "hex"))

  it.each([0, 1])("read Zstandard frame %i, and stay typed when it is altered", (index) => {
    const list = (frame) => ManifestList.decode(container(minimalSchema, "zstandard", [[1, frame]]))
    expect(ok(list(zstdFrames[index]))[0].location).toBe(`s3://b/${"metadata/".repeat(20)}m.avro`)
    const property = fc.property(damage, (changes) => {
      expectTypedOutcome(list(damaged(zstdFrames[index], changes)))
    })
    fc.assert(property, Properties.parameters(200))
  })

  const mebibyteOfZeros = deflateRawSync(Buffer.alloc(2 ** 20), { finishFlush: constants.Z_FULL_FLUSH })
  const doubling = Array.from({ length: 25 }, (_, n) =>
    field(n, `f${n}`, record(`r${n}`, n === 0 ? [] : [field(1, "a", `r${n - 1}`), field(2, "b", `r${n - 1}`)]))
  )
  it.each([
    ["another codec", () => container(minimalSchema, "bzip2", []), 'Not supported: the Avro codec "bzip2"'],
    ["encrypted bytes", () => Buffer.from("AGS1...."), "Not supported: encryption"],
    ["Parquet", () => Buffer.from("PAR1...."), "not an Avro file"],
    ["a manifest", () => ok(encode([])).bytes, "not that of a manifest list"],
    ["a recursive schema", () => container(record("m", [field(1, "a", ["null", "m"])]), "null", []), "recursive"],
    ["a schema that doubles", () => container(record("m", doubling), "null", []), "too large"],
    [
      "a false record count",
      () => container(minimalSchema, "null", [[1e6, Buffer.alloc(8)]]),
      "more records than bytes"
    ],
    [
      "a huge Zstandard window",
      () => container(minimalSchema, "zstandard", [[1, Buffer.from("28b52ffd00a0010000", "hex")]]),
      "window of more than 128 MiB"
    ],
    [
      "a block that inflates without end",
      () => container(minimalSchema, "deflate", [[1, Buffer.concat(Array(4000).fill(mebibyteOfZeros))]]),
      "more than 512 MiB"
    ]
  ])("refuse %s", (_, make, message) => {
    expect(failure(ManifestList.decode(make())).message).toContain(message)
  })
})
