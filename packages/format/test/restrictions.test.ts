import * as E from "@effect-iceberg/format/Expression"
import * as Json from "@effect-iceberg/format/private/Json"
import * as ExpressionJson from "@effect-iceberg/format/private/ExpressionJson"
import * as ReadRestrictions from "@effect-iceberg/format/ReadRestrictions"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Arbitraries from "@effect-iceberg/testing/Arbitraries"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { ok, refusal } from "./values/results.js"

const schema = TableSchema.make({
  id: Type.required(Type.long),
  region: Type.string,
  score: Type.double,
  card: Type.struct({ number: Type.string }),
  tags: Type.map(Type.string, Type.string)
})
const metadata = { currentSchemaId: 0, schemas: [schema] }
const region = { type: "reference", id: 2 }
const read = (json, table) => E.unbind(ok(E.bind(ok(ExpressionJson.read(json, table)), table)), table)
const passes = (json, row) => Arbitraries.matches(read(json, schema), schema)(row)

describe("a filter on the wire", () => {
  it.each(["reference", "term"])("keeps its rows through the %s form", (form) => {
    const cases = Arbitraries.schema().chain((table) =>
      fc
        .array(Arbitraries.row(table), { minLength: 1, maxLength: 6 })
        .chain((rows) => fc.tuple(fc.constant(table), fc.constant(rows), Arbitraries.filter(table, rows)))
    )
    fc.assert(
      fc.property(cases, ([table, rows, filter]) => {
        const sent = Json.stringify(ExpressionJson.write(ok(E.bind(filter, table)), table, form))
        const received = read(ok(Json.parse(sent)), table)
        expect(rows.map(Arbitraries.matches(received, table))).toEqual(rows.map(Arbitraries.matches(filter, table)))
      }),
      Properties.parameters(150)
    )
  })

  it("has two values: a null is unequal to a literal, and NaN is above nothing", () => {
    const row = { id: 1n, region: null, score: NaN }
    const isUs = { type: "eq", left: region, right: { type: "literal", value: "US" } }
    expect(passes(isUs, row)).toBe(false)
    expect(passes({ type: "not", child: isUs }, row)).toBe(true)
    expect(passes({ type: "not-in", term: "region", values: ["US"] }, row)).toBe(true)
    expect(passes({ type: "gt", term: "score", value: 1 }, row)).toBe(false)
    expect(passes({ type: "not", child: { type: "gt", term: "score", value: 1 } }, row)).toBe(true)
    expect(passes({ type: "lt", left: 0, right: { type: "reference", name: "id" } }, row)).toBe(true)
  })
})

describe("read-restrictions", () => {
  const masks = (...pairs) => ({
    "required-column-projections": pairs.map(([id, action]) => ({ "field-id": id, action }))
  })

  it.each([
    [masks([2, "rot13"]), "not a mask that this library knows"],
    [masks([2, "mask-alphanum"], [2, "show-last-4"]), "two masks"],
    [masks([4, "replace-with-null"], [6, "show-last-4"]), "the field around it has a mask too"],
    [masks([7, "mask-alphanum"]), "keys take no mask"],
    [masks([1, "replace-with-null"]), "it is required"],
    [masks([3, "show-last-4"]), "of type double"],
    [masks([99, "show-last-4"]), "No column has the id 99"],
    [{ "required-row-filter": { type: "like", left: region, right: "U%" } }, "no known kind of predicate"],
    [{ "required-row-filter": { type: "eq", left: { type: "apply" }, right: 1 } }, "needs a column"],
    [{ "required-row-filter": { type: "eq", left: "region", right: "US" } }, "needs a column"],
    [{ "required-row-filter": { type: "eq", left: region, right: region } }, "only be compared with a literal"],
    [{ "required-aggregation": true }, "not a restriction that this library knows"]
  ])("refuses %j", (json, cause) => {
    expect(refusal(ReadRestrictions.fromJson(json, metadata))).toContain(cause)
  })

  it("round-trips, and is absent where it restricts nothing", () => {
    const made = ok(
      ReadRestrictions.make({ where: E.equal("region", "US"), masks: { "card.number": "show-last-4" } }, metadata)
    )
    expect(ok(ReadRestrictions.fromJson(ok(ReadRestrictions.toJson(made, metadata)), metadata))).toEqual(made)
    expect(ok(ReadRestrictions.fromJson({ "required-row-filter": true }, metadata))).toBeUndefined()
  })

  it("masks a dropped column that had the name, which time travel still shows", () => {
    const fields = schema.fields.map((field) => (field.id === 2 ? { ...field, id: 20 } : field))
    const evolved = { currentSchemaId: 1, schemas: [schema, { ...schema, schemaId: 1, fields }] }
    const made = ok(ReadRestrictions.make({ masks: { region: "mask-alphanum" } }, evolved))
    expect([...made.masks.keys()]).toEqual([20, 2])
  })

  it("masks a renamed column that had the name, as well as it can, unless that has a mask of its own", () => {
    const renamed = (type) => ({
      currentSchemaId: 1,
      schemas: [
        schema,
        {
          schemaId: 1,
          fields: [
            ...schema.fields.map((field) => (field.id === 2 ? { ...field, name: "old" } : field)),
            { id: 20, name: "region", type, required: false }
          ]
        }
      ]
    })
    const masksOf = (masks, type = Type.string) =>
      Object.fromEntries(ok(ReadRestrictions.make({ masks }, renamed(type))).masks)

    expect(masksOf({ region: "mask-alphanum" })).toEqual({ 2: "mask-alphanum", 20: "mask-alphanum" })
    expect(masksOf({ region: "mask-alphanum", old: "show-last-4" })).toEqual({ 2: "show-last-4", 20: "mask-alphanum" })
    expect(masksOf({ region: "truncate-to-year" }, Type.date)).toEqual({
      2: "replace-with-null",
      20: "truncate-to-year"
    })
  })

  it("combines to masks that show nothing which one of them hides", () => {
    const [first, second] = [
      { where: E.equal("id", 1), masks: { region: "show-first-4", card: "replace-with-null" } },
      { where: E.equal("id", 2), masks: { region: "show-last-4", "card.number": "show-last-4" } }
    ].map((input) => ok(ReadRestrictions.make(input, metadata)))
    const expected = new Map([
      [2, "mask-alphanum"],
      [4, "replace-with-null"]
    ])
    const filters = [E.equal(1, 1), E.equal(1, 2)]
    expect(ReadRestrictions.all([first, undefined, second], metadata)).toEqual({
      rowFilter: E.and(...filters),
      masks: expected
    })
    expect(ReadRestrictions.any([first, second], metadata)).toEqual({ rowFilter: E.or(...filters), masks: expected })
    expect(ReadRestrictions.any([first, undefined], metadata)).toBeUndefined()
  })
})
