import { describe, expect, it } from "@effect/vitest"
import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import * as Schema from "effect/Schema"
import { gzipSync } from "node:zlib"
import * as Json from "../src/private/Json.js"
import * as TableMetadata from "../src/TableMetadata.js"
import * as TableProperties from "../src/TableProperties.js"
import * as TableRequirement from "../src/TableRequirement.js"
import * as TableSchema from "../src/TableSchema.js"
import * as TableUpdate from "../src/TableUpdate.js"
import * as Type from "../src/Type.js"
import * as ViewMetadata from "../src/ViewMetadata.js"
import * as ViewUpdate from "../src/ViewUpdate.js"

const seeded = { seed: 20_240_607, numRuns: 200 }
const uuid = "9c12d441-03fe-4693-9a96-a0705ddf69c1"
const ok = (result) => Either.getOrThrowWith(result, (error) => error)
const refusal = (result) => Either.getOrThrow(Either.flip(result))
const bytesOf = (json) => Buffer.from(Json.stringify(json))
const jsonOf = (table) => ok(Json.parse(Buffer.from(TableMetadata.encode(table)).toString()))

const schema = TableSchema.make({ id: Type.required(Type.long), data: Type.string })
const wider = TableSchema.make({ id: Type.required(Type.long), data: Type.string, n: Type.int })
const byId = { specId: 9, fields: [{ sourceId: 1, fieldId: 1000, name: "id", transform: { kind: "identity" } }] }
const sorted = {
  orderId: 9,
  fields: [{ sourceId: 2, transform: { kind: "identity" }, direction: "asc", nullOrder: "nulls-first" }]
}

const create = (properties = {}, more = {}) =>
  ok(TableMetadata.make({ schema, location: "s3://b/t/", properties, ...more }, { tableUuid: uuid, nowMs: 1 }))
const attempt = (base, ...updates) => TableUpdate.applyAll(base, updates, { nowMs: 5000, baseLocation: "previous" })
const apply = (base, ...updates) => ok(attempt(base, ...updates))
const moveRef = (name, snapshotId, type = "branch") => ({ action: "set-snapshot-ref", name, ref: { type, snapshotId } })

const addSnapshot = (table, snapshotId, more = {}) => ({
  action: "add-snapshot",
  snapshot: {
    snapshotId,
    parentSnapshotId: table.refs.get("main")?.snapshotId,
    sequenceNumber: table.formatVersion === 1 ? 0n : table.lastSequenceNumber + 1n,
    timestampMs: 10 * (table.snapshots.length + 1),
    manifestList: `s3://b/t/snap-${snapshotId}.avro`,
    summary: { operation: "append" },
    schemaId: table.currentSchemaId,
    ...(table.formatVersion === 3 ? { firstRowId: table.nextRowId, addedRows: 7n } : {}),
    ...more
  }
})
const append = (table, id, more = {}) => apply(table, addSnapshot(table, id, more), moveRef("main", id))
const history = (table) => table.snapshotLog.map((entry) => entry.snapshotId)

describe("Json", () => {
  it("reads what JSON.parse reads, with integers beyond 2^53 exact", () => {
    const text =
      '{"a":[9007199254740993,-9223372036854775808,9007199254740991,9.007199254740992e15,1e2,0.12345678901234567]}'
    expect(ok(Json.parse(text))).toEqual({
      a: [9007199254740993n, -9223372036854775808n, 9007199254740991, 2 ** 53, 100, 0.12345678901234566]
    })
    expect(ok(Json.parse('["\\\\",":9007199254740993\\" 9007199254740993"]'))).toEqual([
      "\\",
      ':9007199254740993" 9007199254740993'
    ])
  })

  it("round-trips any value", () => {
    const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 126n })
    const safeNumbers = (_, value) => (typeof value === "number" && Math.abs(value) >= 2 ** 53 ? 0.5 : value)
    fc.assert(
      fc.property(fc.json({ stringUnit: "binary" }), large, (text, id) => {
        const value = { id, nested: [JSON.parse(JSON.stringify(JSON.parse(text, safeNumbers))), -id] }
        expect(ok(Json.parse(Json.stringify(value)))).toEqual(value)
      }),
      seeded
    )
  })

  it("keeps __proto__ as a key", () => {
    const text = '{"__proto__":9007199254740993,"a":{"__proto__":"x"}}'
    const value = ok(Json.parse(text))
    expect(Json.stringify(value)).toBe(text)
    expect(Object.keys(ok(Json.decode(Json.StringMap, "map")(value.a)))).toEqual(["__proto__"])
  })

  it.each(["", "{9007199254740993:1}", "[09007199254740993]", '{"secret":', '"secret', "[1e]", "-", "[".repeat(1e6)])(
    "refuses bad text without quoting it (%#)",
    (text) => {
      const error = refusal(Json.parse(text))
      expect(error._tag).toBe("Malformed")
      expect(error.message).not.toContain("secret")
    }
  )

  it("names the path of a mismatch and not its value", () => {
    const decode = Json.decode(Schema.Struct({ ids: Schema.Array(Json.Long) }), "request")
    expect(refusal(decode({ ids: [1, "secret"] })).message).toBe("Malformed request: ids[1]: expected a 64-bit integer")
    expect(refusal(decode({ ids: [2n ** 64n] })).reason).toBe("ids[0]: expected a 64-bit integer")
    expect(refusal(decode({})).reason).toBe("ids: is missing")
  })
})

describe("TableMetadata", () => {
  const earliest = {
    "format-version": 1,
    location: "s3://b/t",
    "last-updated-ms": 5,
    "last-column-id": 1,
    schema: { type: "struct", fields: [{ id: 1, name: "x", required: true, type: "long" }] },
    "partition-spec": [{ name: "x", transform: "identity", "source-id": 1 }],
    properties: null,
    "current-snapshot-id": 9007199254740993n,
    snapshots: [{ "snapshot-id": 9007199254740993n, "parent-snapshot-id": null, "timestamp-ms": 4, manifests: ["m"] }]
  }

  it("reads the earliest form of version 1, and writes it for readers of that time", () => {
    const table = ok(TableMetadata.decode(bytesOf(earliest)))
    expect(table).toMatchObject({ tableUuid: undefined, lastPartitionId: 1000, defaultSortOrderId: 0, properties: {} })
    expect(TableMetadata.currentSnapshot(table)).toMatchObject({ snapshotId: 9007199254740993n, manifests: ["m"] })
    expect(jsonOf(table)).toMatchObject({ schema: earliest.schema, "partition-spec": earliest["partition-spec"] })
  })

  it.each([-1, null])("takes a current-snapshot-id of %s as no snapshot", (id) => {
    const table = ok(TableMetadata.decode(bytesOf({ ...jsonOf(create()), "current-snapshot-id": id })))
    expect(TableMetadata.currentSnapshot(table)).toBeUndefined()
    expect(TableRequirement.forUpdates(table, [moveRef("main", 1n)])).toContainEqual({
      type: "assert-ref-snapshot-id",
      ref: "main",
      snapshotId: null
    })
  })

  it("reads a file with a byte order mark", () => {
    const marked = Buffer.concat([Buffer.from("\uFEFF"), TableMetadata.encode(create())])
    expect(ok(TableMetadata.decode(marked))).toEqual(create())
  })

  it("refuses a later version by name, whatever else it holds", () => {
    expect(refusal(TableMetadata.decode(bytesOf({ "format-version": 4 }))).message).toBe(
      "Not supported: table format version 4"
    )
  })

  it("refuses a gzip stream that expands beyond the limit", () => {
    const bomb = Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(2 ** 20, " "))))
    expect(refusal(TableMetadata.decode(bomb)).message).toContain("more than 256 MiB")
  })

  it.each([
    [{ "current-schema-id": 3 }, "no schema has the current-schema-id 3"],
    [{ "current-snapshot-id": 3 }, "names snapshot 3"],
    [{ "table-uuid": null }, "table-uuid: is missing"],
    [{ snapshots: [{ "snapshot-id": "1" }] }, "snapshots: entry 0: snapshot-id: expected a 64-bit integer"]
  ])("says what is wrong with %o", (change, reason) => {
    expect(refusal(TableMetadata.decode(bytesOf({ ...jsonOf(create()), ...change }))).message).toContain(reason)
  })

  const text = fc.oneof(fc.string({ unit: "grapheme" }), fc.constant("__proto__"))
  const strings = fc.array(fc.tuple(text, text), { maxLength: 3 }).map(Object.fromEntries)
  const tables = fc
    .tuple(
      fc.constantFrom("1", "2", "3"),
      strings,
      fc.uniqueArray(fc.bigInt(0n, 2n ** 63n - 1n), { maxLength: 4 }),
      text
    )
    .map(([version, properties, ids, tag]) =>
      ids.reduce(
        (table, id) =>
          apply(append(table, id, { summary: { ...properties, operation: "append" } }), moveRef(`${tag}`, id, "tag")),
        create({ ...properties, "format-version": version }, { spec: byId, sortOrder: sorted })
      )
    )

  it("round-trips, plain and gzipped", () => {
    fc.assert(
      fc.property(tables, fc.boolean(), (table, gzip) => {
        expect(ok(TableMetadata.decode(TableMetadata.encode(table, { gzip })))).toEqual(table)
      }),
      { ...seeded, numRuns: 60 }
    )
  })

  it("refuses any cut file, and never throws on an altered one", () => {
    const table = append(create({}, { spec: byId, sortOrder: sorted }), 9007199254740993n)
    fc.assert(
      fc.property(fc.boolean(), fc.nat(), fc.nat(127), (gzip, at, byte) => {
        const bytes = TableMetadata.encode(table, { gzip })
        expect(refusal(TableMetadata.decode(bytes.subarray(0, at % bytes.length)))._tag).toBe("Malformed")
        bytes[at % bytes.length] = byte
        const altered = TableMetadata.decode(bytes)
        if (Either.isLeft(altered)) expect(["Malformed", "Unsupported"]).toContain(altered.left._tag)
        else expect(TableMetadata.select(altered.right)._tag).toBe("Right")
      }),
      { ...seeded, numRuns: 600 }
    )
  })

  it("numbers a new table's columns afresh, and stores no reserved property", () => {
    const shifted = { ...schema, fields: schema.fields.map((field) => ({ ...field, id: field.id + 10 })) }
    const spec = { specId: 4, fields: [{ ...byId.fields[0], sourceId: 11, fieldId: 1007 }] }
    const table = create({ "format-version": "3", uuid: "x" }, { schema: shifted, spec })
    expect(table).toMatchObject({ formatVersion: 3, location: "s3://b/t", lastColumnId: 2, nextRowId: 0n })
    expect(TableMetadata.defaultSpec(table)).toEqual({ ...byId, specId: 0 })
    expect(table.properties).toEqual(TableProperties.initial)
  })

  it("selects by id, ref and time, each with the right schema", () => {
    const tagged = apply(append(create(), 1n), moveRef("tag", 1n, "tag"), moveRef("branch", 1n))
    const evolved = apply(
      tagged,
      { action: "add-schema", schema: wider },
      { action: "set-current-schema", schemaId: -1 }
    )
    const table = append(evolved, 2n)
    const seen = (selector) => {
      const { snapshot, schema } = ok(TableMetadata.select(table, selector))
      return [snapshot.snapshotId, schema.schemaId]
    }
    expect(seen(undefined)).toEqual([2n, 1])
    expect(seen({ ref: "branch" })).toEqual([1n, 1])
    expect([{ ref: "tag" }, { snapshotId: 1n }, { timestampMs: 19 }].map(seen)).toEqual(Array(3).fill([1n, 0]))
    for (const selector of [{ ref: "none" }, { snapshotId: 3n }, { timestampMs: 9 }]) {
      expect(refusal(TableMetadata.select(table, selector))._tag).toBe("Invalid")
    }
  })

  it("ends the walk of ancestors at a cycle", () => {
    const table = append(append(create(), 1n, { parentSnapshotId: 2n }), 2n)
    expect(Array.from(TableMetadata.ancestors(table, 2n), (snapshot) => snapshot.snapshotId)).toEqual([2n, 1n])
  })
})

describe("TableUpdate", () => {
  const three = [1n, 2n, 3n].reduce((table, id) => append(table, id), create())

  it("returns the base itself when nothing changes", () => {
    const same = [
      moveRef("main", 3n),
      { action: "add-schema", schema },
      { action: "remove-properties", removals: ["x"] }
    ]
    expect(apply(three, ...same, { action: "remove-snapshots", snapshotIds: [9n] })).toBe(three)
  })

  it("gives new schemas, specs and orders the next id, and known ones their own", () => {
    const use = (schema, spec, sortOrder) => [
      { action: "add-schema", schema },
      { action: "set-current-schema", schemaId: -1 },
      { action: "add-spec", spec },
      { action: "set-default-spec", specId: -1 },
      { action: "add-sort-order", sortOrder },
      { action: "set-default-sort-order", sortOrderId: -1 }
    ]
    const changed = apply(create(), ...use(wider, byId, sorted))
    expect(changed).toMatchObject({
      currentSchemaId: 1,
      defaultSpecId: 1,
      defaultSortOrderId: 1,
      lastPartitionId: 1000
    })
    const back = apply(changed, ...use(schema, { specId: 5, fields: [] }, { orderId: 0, fields: [] }))
    expect(back).toMatchObject({ currentSchemaId: 0, defaultSpecId: 0, defaultSortOrderId: 0, lastColumnId: 3 })
    expect([back.schemas.length, back.specs.length, back.sortOrders.length]).toEqual([2, 2, 2])
  })

  it("drops the history before a removed snapshot, with its refs and statistics", () => {
    const partitionStatistics = { snapshotId: 2n, statisticsPath: "p", fileSizeInBytes: 1 }
    const table = apply(three, moveRef("old", 2n, "tag"), { action: "set-partition-statistics", partitionStatistics })
    const expired = apply(table, { action: "remove-snapshots", snapshotIds: [2n] })
    expect([history(expired), [...expired.refs.keys()], expired.partitionStatistics]).toEqual([[3n], ["main"], []])
  })

  it("logs only the last snapshot of a commit, a rollback at its own time, and never out of order", () => {
    const second = addSnapshot(three, 5n, { sequenceNumber: 5n, parentSnapshotId: 4n, timestampMs: 1 })
    const both = apply(
      three,
      addSnapshot(three, 4n, { timestampMs: 1 }),
      moveRef("main", 4n),
      second,
      moveRef("main", 5n)
    )
    expect(history(both)).toEqual([1n, 2n, 3n, 5n])
    expect(both.snapshotLog.at(-1).timestampMs).toBe(30)
    expect(apply(three, moveRef("main", 1n)).snapshotLog.at(-1)).toEqual({ snapshotId: 1n, timestampMs: 5000 })
  })

  it("bounds the metadata log", () => {
    expect(three.metadataLog).toHaveLength(3)
    const updates = { "write.metadata.previous-versions-max": "2" }
    expect(apply(three, { action: "set-properties", updates }).metadataLog).toHaveLength(2)
  })

  it("assigns row ids from an upgrade on, and tells a stale commit from an invalid one", () => {
    const upgraded = apply(three, { action: "set-properties", updates: { "format-version": "3" } })
    const table = append(upgraded, 4n)
    expect([upgraded.nextRowId, table.nextRowId]).toEqual([0n, 7n])
    expect(TableUpdate.staleness(table, [addSnapshot(table, 5n)])).toBeUndefined()
    expect(TableUpdate.staleness(table, [addSnapshot(upgraded, 5n)])).toContain("older than last sequence number 4")
    expect(TableUpdate.staleness(table, [addSnapshot(table, 5n, { firstRowId: 6n })])).toContain("next-row-id: 6 < 7")
    expect(refusal(attempt(table, addSnapshot(table, 5n, { firstRowId: undefined }))).message).toContain("first-row-id")
  })

  it.each([
    [{ action: "upgrade-format-version", formatVersion: 1 }, "Cannot downgrade v2 table to v1"],
    [{ action: "upgrade-format-version", formatVersion: 4 }, "Not supported: table format version 4"],
    [{ action: "assign-uuid", uuid: uuid.replace("9", "1") }, "Cannot reassign uuid"],
    [{ action: "set-current-schema", schemaId: -1 }, "no schema has been added"],
    [{ action: "set-current-schema", schemaId: 8 }, "unknown schema: 8"],
    [{ action: "set-default-spec", specId: 8 }, "unknown spec: 8"],
    [{ action: "remove-schemas", schemaIds: [0] }, "Cannot remove the current schema"],
    [{ action: "remove-partition-specs", specIds: [0] }, "Cannot remove the default partition spec"],
    [{ action: "set-properties", updates: { "commit.retry.num-retries": "x" } }, "must be a whole number"],
    [{ action: "set-properties", updates: { "gc.enabled": "no" } }, "gc.enabled must be true or false"],
    [addSnapshot(three, 2n ** 63n), "not a signed 64-bit integer"],
    [addSnapshot(three, 3n), "Snapshot already exists for id: 3"],
    [moveRef("main", 8n), "Cannot set main to unknown snapshot: 8"],
    [moveRef("main", 1n, "tag"), "it must be a branch"]
  ])("refuses %o", (update, reason) => {
    expect(refusal(attempt(three, update)).message).toContain(reason)
  })

  it.each(["1", "2", "3"])("recreates a staged table of version %s", (version) => {
    const staged = create({ "format-version": version, a: "b" }, { spec: byId, sortOrder: sorted })
    expect(ok(TableUpdate.applyAll(undefined, TableUpdate.forCreate(staged), { nowMs: 1 }))).toEqual(staged)
  })

  const id = 9007199254740993n
  const file = { "snapshot-id": id, "statistics-path": "p", "file-size-in-bytes": 9 }
  const blob = { type: "theta", "snapshot-id": id, "sequence-number": 1, fields: [1], properties: { ndv: "3" } }
  const roundTrip = (codec, json) =>
    ok(Json.parse(Json.stringify(Schema.encodeSync(codec)(ok(Json.decode(codec, "request")(json))))))

  it.each([
    { action: "assign-uuid", uuid },
    { action: "upgrade-format-version", "format-version": 2 },
    { action: "set-current-schema", "schema-id": -1 },
    { action: "remove-schemas", "schema-ids": [1] },
    { action: "add-spec", spec: { "spec-id": 1, fields: [] } },
    { action: "set-default-spec", "spec-id": 1 },
    { action: "remove-partition-specs", "spec-ids": [1] },
    { action: "add-sort-order", "sort-order": { "order-id": 0, fields: [] } },
    { action: "set-default-sort-order", "sort-order-id": 0 },
    { action: "add-snapshot", snapshot: { "snapshot-id": id, "timestamp-ms": 1, "manifest-list": "l" } },
    { action: "set-snapshot-ref", "ref-name": "b", type: "branch", "snapshot-id": id, "max-ref-age-ms": 5 },
    { action: "remove-snapshots", "snapshot-ids": [id] },
    { action: "remove-snapshot-ref", "ref-name": "b" },
    { action: "set-location", location: "l" },
    { action: "set-properties", updates: { a: "b" } },
    { action: "remove-properties", removals: ["a"] },
    { action: "set-statistics", statistics: { ...file, "file-footer-size-in-bytes": 2, "blob-metadata": [blob] } },
    { action: "remove-statistics", "snapshot-id": id },
    { action: "set-partition-statistics", "partition-statistics": file },
    { action: "remove-partition-statistics", "snapshot-id": id },
    { action: "add-encryption-key", "encryption-key": { "key-id": "k", "encrypted-key-metadata": "AA==" } },
    { action: "remove-encryption-key", "key-id": "k" }
  ])("reads and writes $action as the REST specification spells it", (json) => {
    expect(roundTrip(TableUpdate.FromJson, json)).toEqual(json)
  })

  it("names the field that an update lacks", () => {
    const decode = Json.decode(TableUpdate.FromJson, "update")
    expect(refusal(decode({ action: "remove-snapshot-ref" })).reason).toBe("ref-name: is missing")
    expect(refusal(decode({ action: "other" })).reason).toMatch(/^action: expected "assign-uuid" or/)
  })

  it.each([
    [{ type: "assert-create" }, "table already exists"],
    [{ type: "assert-table-uuid", uuid: "x" }, "UUID does not match"],
    [{ type: "assert-ref-snapshot-id", ref: "main", "snapshot-id": null }, "branch main was created concurrently"],
    [
      { type: "assert-ref-snapshot-id", ref: "main", "snapshot-id": id },
      `branch main has changed: expected id ${id} != 3`
    ],
    [{ type: "assert-ref-snapshot-id", ref: "b", "snapshot-id": 1 }, "branch or tag b is missing"],
    [{ type: "assert-last-assigned-field-id", "last-assigned-field-id": 1 }, "last assigned field id changed"],
    [{ type: "assert-current-schema-id", "current-schema-id": 1 }, "current schema changed"],
    [
      { type: "assert-last-assigned-partition-id", "last-assigned-partition-id": 1 },
      "last assigned partition id changed"
    ],
    [{ type: "assert-default-spec-id", "default-spec-id": 1 }, "default partition spec changed"],
    [{ type: "assert-default-sort-order-id", "default-sort-order-id": 1 }, "default sort order changed"]
  ])("checks the requirement %o", (json, reason) => {
    expect(roundTrip(TableRequirement.FromJson, json)).toEqual(json)
    const requirement = Schema.decodeSync(TableRequirement.FromJson)(json)
    expect(TableRequirement.violation(requirement, three)).toContain(`Requirement failed: ${reason}`)
  })

  it("derives each requirement once, and they hold for their base", () => {
    const updates = [moveRef("main", 1n), moveRef("main", 2n), { action: "remove-schemas", schemaIds: [1] }]
    const requirements = TableRequirement.forUpdates(three, updates)
    expect(requirements.map(({ type }) => type)).toEqual([
      "assert-table-uuid",
      "assert-ref-snapshot-id",
      "assert-current-schema-id"
    ])
    expect(requirements.filter((requirement) => TableRequirement.violation(requirement, three))).toEqual([])
  })
})

describe("ViewUpdate", () => {
  const version = (sql, dialects = ["duckdb"]) => ({
    versionId: 1,
    schemaId: 0,
    timestampMs: 7,
    summary: {},
    representations: dialects.map((dialect) => ({ type: "sql", sql, dialect })),
    defaultNamespace: ["a"]
  })
  const view = ok(ViewMetadata.make({ schema, version: version("1"), location: "s3://b/v" }, { viewUuid: uuid }))
  const replace = (base, version, ...more) =>
    ViewUpdate.applyAll(
      base,
      [...more, { action: "add-view-version", version }, { action: "set-current-view-version", versionId: -1 }],
      { nowMs: 99 }
    )

  it("adds a version with its schema, and reuses one that it has", () => {
    const second = ok(replace(view, { ...version("2"), schemaId: -1 }, { action: "add-schema", schema: wider }))
    expect(ViewMetadata.currentSchema(second).fields).toHaveLength(3)
    const back = ok(replace(second, version("1")))
    expect(back.versions).toHaveLength(2)
    expect(back.versionLog.map(Object.values)).toEqual([
      [1, 7],
      [2, 7],
      [1, 99]
    ])
    expect(ok(replace(back, version("1")))).toBe(back)
    expect(ok(ViewMetadata.decode(ViewMetadata.encode(back, { gzip: true })))).toEqual(back)
  })

  it("expires the oldest versions", () => {
    const limit = { action: "set-properties", updates: { "version.history.num-entries": "2" } }
    const last = ["2", "3", "4"].reduce((base, sql) => ok(replace(base, version(sql), limit)), view)
    expect([last.versions, last.versionLog].map((list) => list.map((entry) => entry.versionId))).toEqual([
      [3, 4],
      [3, 4]
    ])
  })

  it("refuses a repeated dialect, and a lost one unless that is allowed", () => {
    expect(refusal(replace(view, version("2", ["duckdb", "DuckDB"]))).message).toContain(
      "multiple queries for dialect duckdb"
    )
    expect(refusal(replace(view, version("2", ["spark"]))).message).toContain("loss of view dialects")
    const allow = { action: "set-properties", updates: { "replace.drop-dialect.allowed": "true" } }
    expect(ok(replace(view, version("2", ["spark"]), allow)).currentVersionId).toBe(2)
  })
})
