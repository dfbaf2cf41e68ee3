import * as Datum from "@effect-iceberg/format/Datum"
import * as E from "@effect-iceberg/format/Expression"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Type from "@effect-iceberg/format/Type"
import * as Arbitraries from "@effect-iceberg/testing/Arbitraries"
import * as Properties from "@effect-iceberg/testing/Properties"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { ok, refusal } from "./results.js"

const datumAt = (schema, id, row) => {
  const path = TableSchema.pathTo(schema, id)
  const value = path.reduce((outer, field) => (outer === null ? null : outer[field.name]), row)
  return value === null ? null : ok(Datum.fromValue(path.at(-1).type, value))
}

const partitionOf = (schema, spec, row) =>
  spec.fields.map(({ sourceId, transform }) =>
    Transform.apply(transform, TableSchema.fieldById(schema, sourceId).type)(datumAt(schema, sourceId, row))
  )

const statistics = (type, datums, length) => {
  const sorted = datums.filter((datum) => datum !== null && !Number.isNaN(datum)).sort(Datum.comparator(type))
  const bound = (truncate, datum) => {
    const cut = datum === undefined ? undefined : truncate(type, datum, length)
    return cut === undefined ? undefined : Datum.toBytes(type, cut)
  }
  return {
    valueCount: datums.length,
    nullCount: datums.filter((datum) => datum === null).length,
    nanCount: datums.filter(Number.isNaN).length,
    lowerBound: bound(Datum.truncateLower, sorted[0]),
    upperBound: bound(Datum.truncateUpper, sorted.at(-1))
  }
}

/** Lays rows out as a writer would, and returns how often each kind of pruning decided something. */
const checkPruning = (schema, spec, rows, filter, { boundLength, missing }) => {
  const bound = ok(E.bind(filter, schema))
  const matches = Arbitraries.matches(filter, schema)
  expect(rows.map(Arbitraries.matches(E.unbind(bound, schema), schema))).toEqual(rows.map(matches))

  const files = new Map()
  for (const row of rows) {
    const partition = partitionOf(schema, spec, row)
    const key = PartitionSpec.key(0, partition)
    files.set(key, { partition, rows: [...(files.get(key)?.rows ?? []), row] })
  }

  const summaries = PartitionSpec.resultTypes(spec, schema).map((type, position) => {
    const found = statistics(
      type,
      [...files.values()].map((file) => file.partition[position]),
      Infinity
    )
    return {
      ...found,
      containsNull: found.nullCount > 0,
      containsNan: missing.includes("nanCount") ? undefined : found.nanCount > 0
    }
  })
  const decided = []
  if (!Pruning.manifestMayMatch(bound, spec)(summaries)) {
    decided.push("manifest")
    expect(rows.filter(matches)).toEqual([])
  }

  for (const file of files.values()) {
    const columns = [...E.fieldIds(bound)].map((id) => {
      const found = statistics(
        TableSchema.fieldById(schema, id).type,
        file.rows.map((row) => datumAt(schema, id, row)),
        boundLength
      )
      return [id, { ...found, ...Object.fromEntries(missing.map((name) => [name, undefined])) }]
    })
    const metrics = { recordCount: file.rows.length, columns: new Map(columns) }
    const skips = {
      partition: !Pruning.partitionMayMatch(bound, spec)(file.partition),
      metrics: !Pruning.metricsMayMatch(bound)(metrics)
    }
    decided.push(...Object.keys(skips).filter((kind) => skips[kind]))
    if (skips.partition || skips.metrics) expect(file.rows.filter(matches)).toEqual([])

    if (Pruning.allRowsMatch(bound, spec, schema)(file.partition, metrics)) {
      decided.push("all")
      expect(file.rows.filter((row) => !matches(row))).toEqual([])
    }
  }
  return bound.kind === "true" || bound.kind === "false" ? [] : decided
}

describe("pruning never drops a matching row, and allRowsMatch never claims one that does not match", () => {
  const writer = fc.record({
    boundLength: fc.constantFrom(16, 1, 2),
    missing: fc.oneof(fc.constant([]), fc.subarray(["valueCount", "nullCount", "nanCount", "lowerBound", "upperBound"]))
  })

  const holdsFor = (tables, runs) => {
    const cases = tables.chain(({ schema, spec }) =>
      fc.array(Arbitraries.row(schema), { minLength: 1, maxLength: 6 }).chain((rows) =>
        fc.record({
          schema: fc.constant(schema),
          spec: fc.constant(spec),
          rows: fc.constant(rows),
          filters: fc.array(Arbitraries.filter(schema, rows), { minLength: 1 })
        })
      )
    )
    const decided = new Set()
    const property = fc.property(cases, writer, ({ schema, spec, rows, filters }, style) => {
      for (const filter of filters)
        for (const kind of checkPruning(schema, spec, rows, filter, style)) decided.add(kind)
    })
    fc.assert(property, Properties.parameters(runs))
    expect(decided).toEqual(new Set(["manifest", "partition", "metrics", "all"]))
  }

  it("for each type under each transform", () => {
    const tables = Arbitraries.primitiveType({ formatVersion: 3 }).chain((type) =>
      Arbitraries.transform(type).map((transform) => {
        const schema = TableSchema.make({ x: type })
        return { schema, spec: ok(PartitionSpec.make(schema, [{ column: "x", transform }])) }
      })
    )
    holdsFor(tables, 750)
  })

  it("for any schema and spec", () => {
    const tables = Arbitraries.schema({ formatVersion: 3 }).chain((schema) =>
      Arbitraries.partitionSpec(schema).map((spec) => ({ schema, spec }))
    )
    holdsFor(tables, 200)
  })
})

/** A table with the one column `x`. */
const column = (type, transform = Transform.identity) => {
  const schema = TableSchema.make({ x: type })
  const spec = ok(PartitionSpec.make(schema, [{ column: "x", transform }]))
  const bind = (filter) => ok(E.bind(filter, schema))
  const file = (found) => ({ recordCount: 10, columns: new Map(found ? [[1, found]] : []) })
  return {
    between: (lower, upper, rest) => ({
      valueCount: 10,
      nullCount: 0,
      nanCount: 0,
      lowerBound: Datum.toBytes(type, lower),
      upperBound: Datum.toBytes(type, upper),
      ...rest
    }),
    keeps: (filter, values) => values.filter((value) => Pruning.partitionMayMatch(bind(filter), spec)([value])),
    covers: (filter, values) =>
      values.filter((value) => Pruning.allRowsMatch(bind(filter), spec, schema)([value], file())),
    manifest: (filter, summary) => Pruning.manifestMayMatch(bind(filter), spec)(summary && [summary]),
    may: (filter, found) => Pruning.metricsMayMatch(bind(filter))(file(found)),
    all: (filter, found) => Pruning.allRowsMatch(bind(filter), PartitionSpec.unpartitioned, schema)([], file(found))
  }
}

describe("partitions", () => {
  it("keeps only the days of a range, and covers only the whole ones", () => {
    const { keeps, covers } = column(Type.timestamptz, Transform.day)
    const range = E.and(E.greaterThan("x", "1970-01-11T12:00:00Z"), E.lessThan("x", "1970-01-14"))
    expect(keeps(range, [null, 9, 10, 11, 12, 13])).toEqual([10, 11, 12])
    expect(covers(range, [null, 9, 10, 11, 12, 13])).toEqual([11, 12])
    expect(covers(E.isNull("x"), [null, 9])).toEqual([null])
    expect(covers(E.notEqual("x", "1970-01-11T12:00:00Z"), [null, 9, 10])).toEqual([9])
  })

  it.each([Transform.hour, Transform.day, Transform.month, Transform.year])(
    "finds times before 1970 that old writers rounded up: $kind",
    (transform) => {
      const { keeps, covers } = column(Type.timestamp, transform)
      expect(keeps(E.equal("x", "1969-12-31T23:30:00"), [-2, -1, 0, 1])).toEqual([-1, 0])
      expect(keeps(E.lessThan("x", "1970-01-01"), [-2, -1, 0, 1])).toEqual([-2, -1, 0])
      expect(covers(E.greaterThanOrEqual("x", "1970-01-01"), [-1, 0, 1])).toEqual([1])
    }
  )

  it("finds the lowest integers, whose truncation wraps around, also after promotion", () => {
    const wrapped = 2_147_483_646
    const int = column(Type.int, Transform.truncate(10))
    expect(int.keeps(E.lessThan("x", 0), [-10, 0, wrapped])).toEqual([-10, wrapped])
    expect(int.keeps(E.greaterThan("x", -(2 ** 31)), [-10, 0, wrapped])).toEqual([-10, 0, wrapped])
    expect(int.covers(E.greaterThanOrEqual("x", 0), [-10, 0, wrapped])).toEqual([0])
    expect(column(Type.long, Transform.truncate(10)).keeps(E.equal("x", -(2 ** 31)), [0n, BigInt(wrapped)])).toEqual([
      BigInt(wrapped)
    ])
  })

  it("uses buckets for equality only", () => {
    const { keeps, covers } = column(Type.int, Transform.bucket(4))
    expect(keeps(E.equal("x", 34), [null, 0, 1, 2, 3])).toEqual([3])
    expect(keeps(E.lessThan("x", 34), [null, 0, 3])).toEqual([0, 3])
    expect(covers(E.equal("x", 34), [3])).toEqual([])
    expect(covers(E.notEqual("x", 34), [null, 0, 3])).toEqual([0])
  })

  it("matches prefixes of truncated strings", () => {
    const { keeps, covers } = column(Type.string, Transform.truncate(2))
    const values = ["a", "ab", "ac", "b"]
    expect(keeps(E.startsWith("x", "abc"), values)).toEqual(["ab"])
    expect(covers(E.startsWith("x", "abc"), values)).toEqual([])
    expect(covers(E.startsWith("x", "a"), values)).toEqual(["a", "ab", "ac"])
    expect(covers(E.isIn("x", ["a", "ab"]), values)).toEqual(["a"])
  })

  it("learns nothing from a void or unknown transform", () => {
    const schema = TableSchema.make({ x: Type.int })
    for (const transform of [Transform.alwaysNull, Transform.parse("zorder")]) {
      const spec = { specId: 0, fields: [{ sourceId: 1, fieldId: 1000, name: "p", transform }] }
      expect(Pruning.partitionMayMatch(ok(E.bind(E.equal("x", 1), schema)), spec)([null])).toBe(true)
      expect(
        Pruning.allRowsMatch(
          ok(E.bind(E.isNull("x"), schema)),
          spec,
          schema
        )([null], { recordCount: 1, columns: new Map() })
      ).toBe(false)
    }
  })
})

describe("summaries and metrics", () => {
  it("treats what is absent, unreadable or inverted as unknown", () => {
    const { may, all, manifest, between } = column(Type.int)
    expect(may(E.equal("x", 9), between(1, 5))).toBe(false)
    expect(all(E.lessThan("x", 9), between(1, 5))).toBe(true)
    for (const found of [undefined, {}, between(5, 1), between(1, 5, { upperBound: new Uint8Array(3) })]) {
      expect([may(E.equal("x", 9), found), all(E.lessThan("x", 9), found)]).toEqual([true, false])
    }
    expect(all(E.lessThan("x", 9), between(1, 5, { nullCount: undefined }))).toBe(false)
    expect(manifest(E.equal("x", 9), undefined)).toBe(true)
    expect(manifest(E.equal("x", 9), { containsNull: false })).toBe(true)
    expect(manifest(E.equal("x", 9), { containsNull: true })).toBe(false)
  })

  it("reads bounds that were written before a promotion", () => {
    const cases = [
      [Type.int, Type.long, -1, 0],
      [Type.float, Type.double, -1, 0],
      [Type.date, Type.timestamp, "1969-12-31", "1970-01-01"]
    ]
    for (const [from, to, inside, outside] of cases) {
      const found = column(from).between(-2, -1)
      expect([inside, outside].map((value) => column(to).may(E.equal("x", value), found))).toEqual([true, false])
    }
  })

  it("allows for NaN unless it was counted, and distrusts NaN bounds", () => {
    const { may, all, between } = column(Type.double)
    expect(may(E.greaterThan("x", 9), between(1, 5))).toBe(false)
    expect(may(E.greaterThan("x", 9), between(1, 5, { nanCount: undefined }))).toBe(true)
    expect(may(E.equal("x", 9), between(1, 5, { nanCount: undefined }))).toBe(false)
    expect(all(E.lessThan("x", 9), between(1, 5, { nanCount: undefined }))).toBe(false)
    expect(may(E.equal("x", 0), between(1, NaN))).toBe(true)
    expect(may(E.lessThan("x", 9), { nanCount: 6, nullCount: 4 })).toBe(false)
    expect(may(E.equal("x", -0), between(0, 0))).toBe(true)
    expect(may(E.lessThan("x", 0), between(-0, 1))).toBe(false)
  })

  it("does not trust a null count that leaves out null parents", () => {
    const { may, all, between } = column(Type.double)
    expect(may(E.isNull("x"), between(1, 5))).toBe(false)
    expect(may(E.isNull("x"), between(1, 5, { valueCount: 7 }))).toBe(true)
    expect(all(E.lessThan("x", 9), between(1, 5, { valueCount: 7 }))).toBe(false)
  })

  it("allows for Java's signed order of UUIDs in a summary", () => {
    const uuid = (last) => `00000000-0000-0000-${last}00-000000000000`
    const bytes = (last) => ok(Datum.fromValue(Type.uuid, uuid(last)))
    const { manifest } = column(Type.uuid)
    expect(
      manifest(E.equal("x", uuid("ff")), { containsNull: false, lowerBound: bytes("80"), upperBound: bytes("01") })
    ).toBe(true)
    expect(
      manifest(E.equal("x", uuid("ff")), { containsNull: false, lowerBound: bytes("01"), upperBound: bytes("01") })
    ).toBe(false)
  })

  it("finds the gaps in a long list", () => {
    const { may, between } = column(Type.long)
    const tens = E.isIn(
      "x",
      Array.from({ length: 150_000 }, (_, index) => index * 10)
    )
    expect([may(tens, between(777_771n, 777_779n)), may(tens, between(777_771n, 777_780n))]).toEqual([false, true])
  })
})

describe("binding", () => {
  const schema = TableSchema.make({
    id: Type.required(Type.int),
    n: Type.int,
    price: Type.decimal(4, 2),
    day: Type.date,
    f: Type.float,
    nothing: Type.unknown,
    point: Type.struct({ x: Type.required(Type.int) }),
    items: Type.list(Type.struct({ sku: Type.string }))
  })

  it.each([
    [E.lessThan("n", 1e10), "n IS NOT NULL"],
    [E.lessThan("id", 1e10), "true"],
    [E.not(E.lessThan("n", 1e300)), "false"],
    [E.greaterThan("n", -(2n ** 70n)), "n IS NOT NULL"],
    [E.notEqual("n", 1.5), "n IS NOT NULL"],
    [E.lessThan("n", -1.5), "n <= -2"],
    [E.greaterThanOrEqual("n", 1.5), "n > 1"],
    [E.isIn("n", [3, 1e10, null, 1, 3, 0.5]), "n IN (1, 3)"],
    [E.notIn("n", [1, null]), "false"],
    [E.notIn("n", []), "true"],
    [E.not(E.equal("n", null)), "false"],
    [E.greaterThan("price", "9.999"), 'price > "9.99"'],
    [E.lessThan("price", 100), "price IS NOT NULL"],
    [E.lessThan("price", "1e-999999999"), 'price <= "0.00"'],
    [E.lessThan("day", "2024-01-31T12:00:00"), 'day <= "2024-01-31"'],
    [E.greaterThan("f", 1e300), "f > 3.4028234663852886e+38"],
    [E.isNull("nothing"), "true"],
    [E.isNull("point.x"), "point.x IS NULL"],
    [E.not(E.and(E.isNull("n"), E.or(E.isNaN("f"), E.equal("id", 1)))), "n IS NOT NULL OR (f IS NOT NAN AND id <> 1)"]
  ])("reduces filter %# to $1", (filter, expected) => {
    expect(E.format(E.unbind(ok(E.bind(filter, schema)), schema))).toBe(expected)
  })

  it.each([
    [E.equal("Price", 1), 'No column is named "Price"; did you mean "price"?'],
    [E.equal("items.sku", "a"), 'Cannot filter on "items.element.sku": it is inside a list or map'],
    [E.isNull("point"), 'Cannot filter on "point": it is a struct, not a primitive'],
    [E.equal("n", "abc"), 'Cannot filter on "n": Expected a number for int, but got "abc"'],
    [E.equal("n", undefined), 'Cannot filter on "n": a value is undefined'],
    [E.isNaN("n"), 'Cannot filter on "n": int has no NaN'],
    [E.startsWith("n", "1"), 'Cannot filter on "n": only a string has a prefix, and it is int']
  ])("refuses filter %#: $1", (filter, reason) => {
    expect(refusal(E.bind(filter, schema))).toBe(reason)
  })

  it("takes a long chain, and refuses a deep one", () => {
    const filters = Array.from({ length: 2000 }, (_, index) => E.equal("n", index))
    expect(
      ok(
        E.bind(
          filters.reduce((all, next) => E.or(all, next)),
          schema
        )
      ).operands
    ).toHaveLength(2000)
    expect(
      refusal(
        E.bind(
          filters.reduce((all, next) => E.not(E.or(all, next))),
          schema
        )
      )
    ).toMatch("deeper than 500")
  })
})
