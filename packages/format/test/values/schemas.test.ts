import * as Json from "@effect-iceberg/format/private/Json"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as SchemaChange from "@effect-iceberg/format/SchemaChange"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as TableUpdate from "@effect-iceberg/format/TableUpdate"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Arbitraries from "@effect-iceberg/testing/Arbitraries"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as fc from "effect/FastCheck"
import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import { ok, refusal } from "./results.js"

const read = (module, text) => Json.decode(module.FromJson, "test")(ok(Json.parse(text)))
const write = (module, value) => Json.stringify(Schema.encodeSync(module.FromJson)(value))
const shape = (schema) => Type.format(Type.struct(schema.fields))

const orders = TableSchema.make(
  {
    id: Type.int,
    day: Type.date,
    address: Type.struct({ city: Type.required(Type.string), zip: Type.int }),
    items: Type.list(Type.struct({ sku: Type.string })),
    scores: Type.map(Type.int, Type.required(Type.float)),
    rank: Type.optional(Type.int, { doc: "From 1" })
  },
  { identifierFields: ["id"] }
)

const table = (formatVersion, terms = [{ column: "day", transform: Transform.identity }]) =>
  ok(
    TableMetadata.make(
      {
        schema: orders,
        spec: ok(PartitionSpec.make(orders, terms)),
        sortOrder: ok(SortOrder.make(orders, [{ column: "rank" }])),
        location: "file:///orders",
        properties: { "format-version": String(formatVersion) }
      },
      { tableUuid: "f79c3e09-677c-4bbd-a479-3f349cb785e7", nowMs: 0 }
    )
  )

describe("TableSchema", () => {
  it("numbers siblings before their children, and finds them by any name", () => {
    const names = Array.from({ length: TableSchema.highestFieldId(orders) }, (_, index) =>
      TableSchema.nameOf(orders, index + 1)
    )
    expect(names.join(" ")).toBe(
      "id day address items scores rank address.city address.zip items.element items.element.sku scores.key scores.value"
    )
    for (const name of ["items.sku", "items.element.sku", ["items", "element", "sku"]])
      expect(TableSchema.fieldByName(orders, name).id).toBe(10)
    expect(TableSchema.fieldByName(orders, "constructor")).toBeUndefined()
    expect([orders.identifierFieldIds, orders.fields[0].required]).toEqual([[1], true])
  })

  it("round-trips any schema and spec", () => {
    const tables = Arbitraries.schema({ formatVersion: 3 }).chain((schema) =>
      fc.tuple(fc.constant(schema), Arbitraries.partitionSpec(schema))
    )
    const property = fc.property(tables, ([schema, spec]) => {
      ok(TableSchema.validate(schema, 3))
      expect(ok(read(TableSchema, write(TableSchema, schema)))).toEqual(schema)
      expect(ok(read(PartitionSpec, write(PartitionSpec, spec)))).toEqual(spec)
    })
    fc.assert(property, Properties.parameters(200))
  })

  const withDefault = (type, value) =>
    `{"type":"struct","schema-id":3,"fields":[{"id":7,"name":"x","required":false,"type":${type},"initial-default":${value},"write-default":${value}}]}`
  const point = '{"type":"struct","fields":[{"id":8,"name":"y","required":true,"type":"int"}]}'

  it.each([
    ['"boolean"', "false", false],
    ['"long"', "9007199254740993", 9_007_199_254_740_993n],
    ['"double"', "1.0", 1],
    ['"double"', '"NaN"', NaN],
    ['"decimal(9, 2)"', '"14.20"', 1420n],
    ['"timestamptz"', '"1970-01-01T00:00:00.000001+00:00"', 1n],
    ['"fixed[2]"', '"00ff"', Uint8Array.of(0, 255)],
    ['"future(1)"', '{"a":[1]}', '{"a":[1]}'],
    ['{"type":"list","element-id":8,"element":"date","element-required":false}', '["1970-01-02",null]', [1, null]],
    [
      '{"type":"map","key-id":8,"key":"string","value-id":9,"value":"long","value-required":true}',
      '{"keys":["a"],"values":[1]}',
      new Map([["a", 1n]])
    ],
    [point, '{"8":1}', new Map([[8, 1]])]
  ])("keeps a default of type %s", (type, value, expected) => {
    const schema = ok(read(TableSchema, withDefault(type, value)))
    expect(schema.fields[0].initialDefault).toEqual(expected)
    expect(write(TableSchema, schema)).toBe(withDefault(type, value))
  })

  it("moves a struct's default to the fresh ids", () => {
    const { schema, ids } = TableSchema.withFreshIds(ok(read(TableSchema, withDefault(point, '{"8":5}'))))
    expect([schema.fields[0].writeDefault, ids]).toEqual([
      new Map([[2, 5]]),
      new Map([
        [7, 1],
        [8, 2]
      ])
    ])
  })

  it("says where JSON is wrong, without quoting it", () => {
    expect(refusal(read(TableSchema, withDefault('"int"', '"secret"')))).toBe(
      "fields[0].initial-default: expected a value of type int"
    )
    expect(refusal(read(TableSchema, withDefault('{"type":"list"}', "null")))).toBe(
      "fields[0].type.element-id: expected a 32-bit integer"
    )
    expect(refusal(read(TableSchema, withDefault('"decimal(39,0)"', "null")))).toContain("at most 38 digits")
  })

  it("allows 100 levels and no more", () => {
    const nested = (depth) =>
      TableSchema.make({ x: Array.from({ length: depth - 1 }).reduce((type) => Type.struct({ x: type }), Type.int) })
    ok(TableSchema.validate(ok(read(TableSchema, write(TableSchema, nested(100)))), 2))
    expect(refusal(read(TableSchema, write(TableSchema, nested(101))))).toContain("deeper than 100")
    expect(refusal(TableSchema.validate(nested(50_000), 2))).toContain("deeper than 100")
  })

  it.each([
    [{ x: Type.list(Type.timestampNs) }, 2, 'Column "x.element" is timestamp_ns, which needs format version 3'],
    [{ x: Type.optional(Type.int, { initialDefault: 0 }) }, 2, "has a default, which needs format version 3"],
    [{ x: Type.optional(Type.long, { writeDefault: 1 }) }, 3, "has a default that is no long"],
    [{ x: Type.required(Type.unknown) }, 3, "cannot be required"],
    [{ x: Type.parse("strnig") }, 3, "Iceberg does not define"],
    [{ x: Type.decimal(39, 0) }, 3, "from 1 to 38"],
    [{ "a.b": Type.int, a: Type.struct({ b: Type.int }) }, 3, 'Two columns are named "a.b"']
  ])("refuses schema %#", (columns, formatVersion, reason) => {
    expect(refusal(TableSchema.validate(TableSchema.make(columns), formatVersion))).toContain(reason)
  })
})

describe("SchemaChange", () => {
  const apply = (changes, metadata = table(3)) => SchemaChange.apply(metadata, changes)

  it("changes fields at any depth, and never reuses an id", () => {
    const schema = ok(
      apply([
        { kind: "drop", column: "address.zip" },
        { kind: "add", column: "address.zip", type: Type.string, position: "first" },
        { kind: "add", column: "items.tags", type: Type.list(Type.string), position: { before: "sku" } },
        { kind: "rename", column: "address", to: "home" },
        { kind: "make-optional", column: "home.city" },
        { kind: "widen", column: "scores.value", to: Type.double },
        { kind: "move", column: "rank", position: { after: "id" } },
        { kind: "set-doc", column: "rank", doc: undefined }
      ])
    )
    expect(shape(schema)).toBe(
      "struct<id: int, rank: int, day: date, home: struct<zip: string, city: string>, items: list<struct<tags: list<string>, sku: string>>, scores: map<int, double>>"
    )
    expect(
      ["home", "home.zip", "items.tags", "items.tags.element"].map((name) => TableSchema.fieldByName(schema, name).id)
    ).toEqual([3, 13, 14, 15])
    expect([schema.schemaId, schema.fields[1].doc, TableSchema.fieldById(schema, 7).required]).toEqual([
      1,
      undefined,
      false
    ])
  })

  it("widens defaults with their column, and never changes the initial one", () => {
    const schema = ok(
      apply([
        { kind: "add", column: "since", type: Type.date, required: true, default: 1 },
        { kind: "set-default", column: "since", default: 2 },
        { kind: "widen", column: "since", to: Type.timestamp }
      ])
    )
    expect(schema.fields.at(-1)).toMatchObject({ initialDefault: 86_400_000_000n, writeDefault: 172_800_000_000n })
  })

  it("drops an identifier field that stops being one in the same change", () => {
    expect(
      ok(
        apply([
          { kind: "drop", column: "id" },
          { kind: "set-identifier-fields", columns: [] }
        ])
      ).fields[0].name
    ).toBe("day")
  })

  it.each([
    [{ kind: "drop", column: "id" }, 'Cannot drop column "id": it is an identifier field'],
    [{ kind: "drop", column: "day" }, "the table is partitioned by it"],
    [{ kind: "drop", column: "rank" }, "the table is sorted by it"],
    [{ kind: "drop", column: "items.sku" }, 'the last field of "items.element"'],
    [{ kind: "drop", column: "scores.value" }, "part of a map"],
    [{ kind: "add", column: "x", type: Type.int, required: true }, "needs a default"],
    [{ kind: "add", column: "x", type: Type.int, default: "1" }, "no int"],
    [{ kind: "add", column: "address.zip", type: Type.int }, 'already a column named "zip"'],
    [{ kind: "add", column: "rank.x", type: Type.int }, '"rank" is not a struct'],
    [{ kind: "rename", column: "rank", to: "day" }, "already a column"],
    [{ kind: "widen", column: "scores.key", to: Type.long }, "keys cannot change"],
    [{ kind: "widen", column: "rank", to: Type.double }, "int cannot become double"],
    [{ kind: "widen", column: "day", to: Type.timestamp }, 'the values of partition field "day" would change'],
    [{ kind: "make-optional", column: "id" }, "cannot be an identifier field: it may be null"],
    [{ kind: "move", column: "rank", position: { after: "rank" } }, "no other column"],
    [{ kind: "set-identifier-fields", columns: ["address.city"] }, "it may be null"]
  ])("refuses to $kind $column", (change, reason) => {
    expect(refusal(apply([change]))).toContain(reason)
  })

  it.each([
    { kind: "add", column: "x", type: Type.int, default: 1 },
    { kind: "add", column: "x", type: Type.timestampNs },
    { kind: "set-default", column: "rank", default: 1 },
    { kind: "widen", column: "day", to: Type.timestamp }
  ])("needs version 3 for change %#", (change) => {
    const byMonth = [{ column: "day", transform: Transform.month }]
    ok(apply([change], table(3, byMonth)))
    expect(refusal(apply([change], table(2, byMonth)))).toContain("format version 3")
  })

  it("reads a name mapping that is wrapped in a struct", () => {
    const text = '{"type":"struct","fields":[{"field-id":1,"names":["a","A"]}]}'
    expect(ok(NameMapping.fromProperties({ [NameMapping.property]: text }))).toEqual([
      { fieldId: 1, names: ["a", "A"], fields: [] }
    ])
  })

  it("keeps the name mapping current", () => {
    const schema = ok(
      apply([
        { kind: "rename", column: "rank", to: "place" },
        { kind: "rename", column: "address.zip", to: "postcode" },
        { kind: "add", column: "address.zip", type: Type.string }
      ])
    )
    const before = NameMapping.toProperties(NameMapping.fromSchema(orders))
    const mapping = ok(NameMapping.fromProperties(ok(NameMapping.updatedProperties(before, schema))))
    expect(mapping[5].names).toEqual(["rank", "place"])
    expect(mapping[2].fields.map(({ fieldId, names }) => [fieldId, ...names])).toEqual([
      [7, "city"],
      [8, "postcode"],
      [13, "zip"]
    ])
    expect(ok(NameMapping.updatedProperties({}, schema))).toEqual({})
    expect(refusal(NameMapping.fromProperties({ [NameMapping.property]: '[{"names":1}]' }))).toContain("names")
  })
})

describe("PartitionSpec and SortOrder", () => {
  const term = (column, transform, name) => ({ column, transform: Transform.parse(transform), name })
  const summary = (spec) =>
    spec.fields.map((field) => `${field.fieldId} ${field.name} ${Transform.format(field.transform)}`)
  const evolve = (metadata, ...changes) =>
    ok(
      TableUpdate.applyAll(
        metadata,
        [
          { action: "add-spec", spec: ok(PartitionSpec.evolve(metadata, changes)) },
          { action: "set-default-spec", specId: -1 }
        ],
        { nowMs: 1 }
      )
    )
  const start = [term("day", "month"), term("id", "bucket[8]")]

  it("gives a field that comes back its old id, and a spec its old id too", () => {
    const changed = evolve(
      table(2, start),
      { kind: "drop", field: "day_month" },
      { kind: "add", term: term("day", "day") }
    )
    expect(summary(TableMetadata.defaultSpec(changed))).toEqual(["1001 id_bucket bucket[8]", "1002 day_day day"])
    expect(ok(PartitionSpec.evolve(changed, [{ kind: "set", terms: start }]))).toEqual(changed.specs[0])
    expect(
      summary(ok(PartitionSpec.evolve(changed, [{ kind: "rename", field: term("day", "day"), to: "d" }])))[1]
    ).toBe("1002 d day")
  })

  it("leaves void fields in version 1", () => {
    const dropped = evolve(table(1, start), { kind: "drop", field: "day_month" })
    const restored = evolve(dropped, { kind: "add", term: term("day", "month") })
    expect(summary(TableMetadata.defaultSpec(restored))).toEqual([
      "1000 day_month_1000 void",
      "1001 id_bucket bucket[8]",
      "1002 day_month month"
    ])
  })

  it.each([
    [{ kind: "add", term: term("id", "bucket[8]", "again") }, "already partitioned"],
    [{ kind: "add", term: term("day", "hour") }, "not defined for date"],
    [{ kind: "add", term: term("items.sku", "identity") }, "inside a list or map"],
    [{ kind: "add", term: term("id", "zorder") }, 'no transform "zorder"'],
    [{ kind: "add", term: term("id", "truncate[2]", "rank") }, "the name of another column"],
    [{ kind: "set", terms: [term("day", "year"), term("day", "day")] }, "redundant"],
    [{ kind: "drop", field: "day" }, 'No partition field is named "day"']
  ])("refuses change %#", (change, reason) => {
    expect(refusal(PartitionSpec.evolve(table(2, start), [change]))).toContain(reason)
  })

  it("numbers version 1 fields, and keeps transforms of several columns", () => {
    const old =
      '{"fields":[{"name":"a","transform":"identity","source-id":1},{"name":"b","transform":"Bucket[4]","source-ids":[2]}]}'
    expect(summary(ok(read(PartitionSpec, old)))).toEqual(["1000 a identity", "1001 b bucket[4]"])

    const several = '{"spec-id":1,"fields":[{"name":"a","transform":"bucket[4]","source-ids":[1,2],"field-id":1000}]}'
    expect(ok(read(PartitionSpec, several)).fields[0].transform.kind).toBe("unknown")
    expect(write(PartitionSpec, ok(read(PartitionSpec, several)))).toBe(several)
    expect(refusal(read(PartitionSpec, '{"fields":[{"name":"a","transform":"day"}]}'))).toBe(
      "fields[0]: expected source-id or source-ids"
    )
  })

  it("makes and round-trips a sort order", () => {
    const order = ok(SortOrder.make(orders, [{ column: "address.zip", direction: "desc" }]))
    const text =
      '{"order-id":1,"fields":[{"transform":"identity","source-id":8,"direction":"desc","null-order":"nulls-last"}]}'
    expect([write(SortOrder, order), ok(read(SortOrder, text.replace("desc", "DESC")))]).toEqual([text, order])
    expect(refusal(SortOrder.make(orders, [{ column: "address" }]))).toContain("Cannot sort by")
  })

  it("makes paths that are readable, safe and short", () => {
    const schema = TableSchema.make({ at: Type.timestamp, "../s": Type.string })
    const spec = ok(PartitionSpec.make(schema, [term("at", "hour"), term(["../s"], "identity")]))
    expect(PartitionSpec.path(spec, schema, [-1, "a/../é *."])).toBe(
      "at_hour=1969-12-31-23/_.%2Fs=a%2F_.%2F%C3%A9%20%2A_"
    )
    expect(PartitionSpec.path(spec, schema, [null, "😀".repeat(999)])).toBe(
      `at_hour=null/_.%2Fs=${"%F0%9F%98%80".repeat(8)}`
    )
  })

  it("gives different partitions different keys", () => {
    const partitions = [[null], ["null"], [0], [-0], ["a", "b"], ['a/1"b'], [""], [new Uint8Array()], []]
    expect(new Set(partitions.map((partition) => PartitionSpec.key(0, partition))).size).toBe(partitions.length)
  })
})
