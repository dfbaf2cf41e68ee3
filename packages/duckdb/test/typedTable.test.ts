import { Errors, Query, Session, SessionCatalog, SessionContext, sql, TypedTable, Write } from "@effect-iceberg/core"
import { Expression, Transform, Type } from "@effect-iceberg/format"
import { Lakehouse, Properties } from "@effect-iceberg/testing"
import { describe, expect, it, layer } from "@effect/vitest"
import { Arbitrary, BigDecimal, Effect, FastCheck, Hash, Schema, Stream } from "effect"
import { inspect } from "node:util"

const asAlice = Session.withSession(SessionContext.make({ identity: "alice" }))
const inNewYork = Session.withSession(SessionContext.make({ properties: { timezone: "America/New_York" } }))
const messageOf = (effect) => Effect.map(Effect.flip(effect), (error) => error.message)

const within64 = Schema.betweenBigInt(-(2n ** 63n), 2n ** 63n - 1n)
const cents = {
  arbitrary: () => (fc) => fc.bigInt(-(10n ** 11n), 10n ** 11n).map((value) => BigDecimal.make(value, 2))
}

class Address extends Schema.Class<Address>("Address")({ city: Schema.String, since: Schema.optional(Schema.Date) }) {}

class Everything extends Schema.TaggedClass<Everything>()("Everything", {
  id: Schema.Int.pipe(Schema.brand("Id")),
  text: Schema.String,
  flag: Schema.Boolean,
  number: Schema.Number,
  status: Schema.Literal("new", "paid"),
  level: Schema.Literal(1, 2),
  optional: Schema.optional(Schema.String),
  exact: Schema.optionalWith(Schema.Int, { exact: true }),
  withDefault: Schema.optionalWith(Schema.Number, { default: () => 1 }),
  asOption: Schema.optionalWith(Schema.Date, { as: "Option", nullable: true }),
  renamed: Schema.propertySignature(Schema.String).pipe(Schema.fromKey("other_name")),
  nullable: Schema.NullOr(Schema.DateTimeUtc),
  option: Schema.Option(Address),
  optionFromSelf: Schema.OptionFromSelf(Schema.BigIntFromSelf.pipe(within64)),
  optionFromNull: Schema.OptionFromNullOr(Schema.String),
  date: Schema.Date,
  dateFromSelf: Schema.ValidDateFromSelf,
  dateTime: Schema.DateTimeUtcFromSelf,
  bigint: Schema.BigInt.pipe(within64),
  decimal: Schema.BigDecimal.annotations(cents),
  money: Schema.BigDecimalFromSelf.annotations(cents).pipe(TypedTable.column(Type.decimal(14, 2))),
  bytes: Schema.Uint8Array,
  base64: Schema.Uint8ArrayFromBase64,
  bytesFromSelf: Schema.Uint8ArrayFromSelf,
  record: Schema.Record({ key: Schema.String.pipe(Schema.pattern(/^[a-z]*$/)), value: Schema.NullOr(Schema.Date) }),
  map: Schema.ReadonlyMap({ key: Schema.Int, value: Schema.Array(Schema.String) }),
  hashMap: Schema.HashMapFromSelf({ key: Schema.String, value: Schema.Boolean }),
  set: Schema.ReadonlySet(Schema.String),
  list: Schema.NonEmptyArray(Schema.Struct({ inner: Address, tags: Schema.Chunk(Schema.Option(Schema.Int)) })),
  json: Schema.parseJson(Schema.Union(Schema.Struct({ a: Schema.Int }), Schema.Struct({ b: Schema.String })))
}) {}

const Order = Schema.Struct({ id: Schema.Int, region: Schema.String, placed: Schema.Date })
const order = (id, region = "eu") => ({ id, region, placed: new Date(id * 86_400_000) })

layer(Lakehouse.layer, { excludeTestServices: true })("a typed table", (it) => {
  it.effect("gives back every row of its schema's own arbitrary", () =>
    Effect.gen(function* () {
      const Table = TypedTable.make("round.trip", Everything)
      const rows = FastCheck.sample(Arbitrary.make(Everything), Properties.parameters(60))
      rows.forEach(Hash.hash)
      yield* Table.create
      yield* Table.append(rows)

      // A key that holds `undefined` comes back absent, and an integer's -0 as 0. JSON tells neither apart.
      const exactly = (_, value) => (["number", "bigint"].includes(typeof value) ? `${typeof value} ${value}` : value)
      const plain = (all) => JSON.parse(JSON.stringify(Schema.encodeSync(Schema.Array(Everything))(all), exactly))
      expect(plain(yield* Table.rows())).toEqual(plain(rows))
      expect(plain(yield* Table.rows({ where: sql`true` }))).toEqual(plain(rows))

      const types = Object.fromEntries(
        Table.definition.schema.fields.map(({ name, type }) => [name, Type.format(type)])
      )
      expect(types).toMatchObject({
        id: "long",
        date: "timestamptz",
        bigint: "long",
        money: "decimal(14, 2)",
        bytes: "binary",
        other_name: "string",
        option: "struct<city: string, since: timestamptz>",
        record: "map<string, timestamptz>",
        map: "map<long, list<string>>",
        json: "string"
      })
    }).pipe(asAlice)
  )

  it.effect("stores a value of any shape in a variant", () =>
    Effect.gen(function* () {
      const Event = Schema.Struct({ payload: Schema.Unknown.pipe(TypedTable.column(Type.variant)) })
      const Events = TypedTable.make("round.events", Event, { properties: { "format-version": "3" } })
      const rows = [{ payload: { a: [1, "two", null], b: 2n ** 60n } }, { payload: "text" }, { payload: null }]
      yield* Events.create
      yield* Events.append(rows)
      expect(yield* Events.rows()).toEqual(rows)
    }).pipe(asAlice)
  )

  it.effect("carries its keys, partitioning and order, and reads by filter and by snapshot", () =>
    Effect.gen(function* () {
      const Orders = TypedTable.make("a.b.orders", Order, {
        keys: ["id"],
        partitionBy: ["region", { column: "placed", transform: Transform.year }],
        orderBy: [{ column: "id", direction: "desc" }]
      })
      const created = yield* Effect.all([Orders.ensure(), Orders.ensure(), Orders.ensure()], { concurrency: 3 })
      expect(created.flat()).toEqual(["create the table"])
      const { snapshotId } = yield* Orders.append(Stream.make(order(1), order(2)))
      yield* Orders.upsert([order(2, "us"), order(3, "us")])

      expect(yield* Orders.rows({ where: sql`region = ${"us"}` })).toEqual([order(3, "us"), order(2, "us")])
      expect(yield* Orders.rows({ where: Expression.equal("region", "eu") })).toEqual([order(1)])
      for (const where of [undefined, sql`id > 0`]) {
        expect([...(yield* Stream.runCollect(Orders.stream({ where, at: { snapshotId } })))]).toEqual([
          order(2),
          order(1)
        ])
      }
      const changes = yield* Stream.runCollect(Orders.changes({ after: snapshotId }))
      expect(Array.from(changes, ({ type, row }) => [type, row])).toEqual([
        ["UPDATE_BEFORE", order(2)],
        ["UPDATE_AFTER", order(2, "us")],
        ["INSERT", order(3, "us")]
      ])
      expect((yield* Query.execute(sql`SELECT count(*) AS n FROM ${Orders.name}`)).rows).toEqual([{ n: 3n }])
      expect(yield* messageOf(Orders.rows({ filter: sql`false` }))).toContain("filter")
    }).pipe(asAlice)
  )

  it.effect("evolves without loss, and loses a column only when asked by name", () =>
    Effect.gen(function* () {
      const small = Schema.Int.pipe(TypedTable.column(Type.int))
      const Before = TypedTable.make(
        "shop.people",
        Schema.Struct({ id: small, nick: Schema.String, fax: Schema.String, home: Schema.Struct({ zip: small }) }),
        { partitionBy: ["fax"], keys: ["id"] }
      )
      const fields = {
        id: Schema.Int,
        name: Schema.String,
        home: Schema.Struct({ zip: Schema.NullOr(Schema.Int), city: Schema.optional(Schema.String) }),
        tier: Schema.optionalWith(Schema.String, { default: () => "free" })
      }
      const After = TypedTable.make("shop.people", Schema.Struct(fields), { partitionBy: ["tier"], orderBy: ["name"] })
      yield* Before.create
      yield* Before.append([{ id: 1, nick: "al", fax: "1", home: { zip: 7 } }])

      expect(yield* messageOf(After.evolve())).toMatch(/has no nick.*has no fax.*have no name/)
      expect(yield* messageOf(Before.evolve({ rename: { nick: "fax", fax: "nick" } }))).toContain("cannot trade names")
      const merged = TypedTable.make("shop.people", Schema.Struct({ id: small, fax: Schema.String }))
      expect(yield* messageOf(merged.evolve({ rename: { nick: "fax" }, drop: ["fax", "home"] }))).toContain(
        "nick cannot be renamed to fax, which is stored too"
      )
      const consent = { rename: { nick: "name" }, drop: ["fax"] }
      const steps = yield* After.diff(consent)
      expect(steps).toEqual([
        "widen id to long",
        "rename nick to name",
        "make home.zip optional",
        "widen home.zip to long",
        "add home.city string",
        "add tier string",
        "partition by (identity(tier))",
        "order by (identity(name) asc nulls-first)",
        "drop fax"
      ])
      expect(yield* Before.rows()).toHaveLength(1)

      const applied = yield* Effect.all([After.evolve(consent), After.evolve(consent)], { concurrency: 2 })
      expect(applied.flat()).toEqual(steps)
      expect(yield* After.rows()).toEqual([{ id: 1, name: "al", home: { zip: 7 }, tier: "free" }])

      const Retyped = TypedTable.make("shop.people", Schema.Struct({ ...fields, name: Schema.optional(Schema.Int) }))
      expect(yield* messageOf(Retyped.evolve())).toContain("name is stored as string, which cannot become long")
      const { tier: _, ...older } = fields
      const stale = TypedTable.make("shop.people", Schema.Struct(older))
      expect(yield* messageOf(stale.upsert([{ id: 1, name: "x", home: { zip: null } }]))).toContain("would empty tier")
    }).pipe(asAlice)
  )

  it.effect("reads back what a schema wrote to a table that SQL made, in any zone", () =>
    Effect.gen(function* () {
      const Row = Schema.Struct({
        ts: Schema.Date,
        self: Schema.DateFromSelf,
        far: Schema.Date,
        tags: Schema.Record({ key: Schema.String, value: Schema.Number }),
        total: Schema.Number,
        id: Schema.BigInt,
        iso: Schema.Date,
        base64: Schema.Uint8ArrayFromBase64,
        note: Schema.optional(Schema.String)
      })
      yield* Query.execute(sql`CREATE SCHEMA plain; CREATE TABLE plain.t (ts TIMESTAMP, self TIMESTAMP, far TIMESTAMPTZ,
        tags MAP(VARCHAR, BIGINT), total DECIMAL(9, 2), id INTEGER, iso VARCHAR, base64 VARCHAR, note VARCHAR)`)
      const [ts, far] = [new Date("2024-07-01T12:00:00Z"), new Date("+012345-01-01T00:00:00Z")]
      const row = { ts, self: ts, far, tags: { a: 1 }, total: 9.9, id: 5n, iso: ts, base64: Uint8Array.of(1) }
      for (const session of [asAlice, inNewYork]) {
        yield* session(Write.overwrite("plain.t", [row], { schema: Row }))
        expect(yield* session(Query.rows(Row, sql`FROM plain.t`))).toEqual([row])
      }
    }).pipe(asAlice)
  )

  it.effect("names the row, the column and the types of a mismatch, and never the value", () =>
    Effect.gen(function* () {
      const Orders = TypedTable.make("shop.orders", Order)
      yield* Orders.create
      const secret = "alice@example.com"
      const many = Array.from({ length: 4999 }, (_, index) => order(index))
      const late = sql`SELECT CASE WHEN range = 4999 THEN ${secret} ELSE 'eu' END AS region FROM range(5000)`
      const regions = Schema.Struct({ region: Schema.Literal("eu", "us") })
      const thrower = ({ region }) => region === "eu" || BigInt(region)
      const byKey = Schema.Struct({ m: Schema.Record({ key: Schema.String, value: Schema.Boolean }) })

      for (const [failing, expected] of [
        [Query.rows(regions, late), 'Row 5000 does not fit at region: expected "eu" | "us", but got a string'],
        [Stream.runDrain(Query.stream(regions, late)), "Row 5000 does not fit at region"],
        [Query.rows(Schema.decodeUnknownSync(regions), late), "Row 5000 does not fit at region"],
        [Query.rows(thrower, late), "Row 5000 does not fit: its decoder threw"],
        [Query.rows(byKey, sql`SELECT MAP {${secret}: 1} AS m`), "Row 1 does not fit at m.value: expected boolean"],
        [
          Orders.append([...many, { ...order(1), id: secret }]),
          "Row 5000 does not fit at id: expected number, but got a string"
        ],
        [Orders.append([{ ...order(1), regoin: secret }]), "Row 1 does not fit at regoin: the schema has no such key"],
        [
          Write.append("shop.orders", [...many, { ...order(1), id: secret }]),
          "Row 5000 does not fit at id: long cannot hold"
        ]
      ]) {
        const error = yield* Effect.flip(failing)
        expect(error.message).toContain(expected)
        expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toContain(secret)
        expect(Errors.toHttp(error).status).toBe(error.during === "write" ? 422 : 500)
      }
      const catalog = yield* SessionCatalog.SessionCatalog
      expect((yield* catalog.loadTable("shop.orders")).metadata.snapshots).toHaveLength(0)
    }).pipe(asAlice)
  )
})

describe("a schema that no table can store", () => {
  const Tree = Schema.Struct({ children: Schema.Array(Schema.suspend(() => Tree)) })
  it.each([
    [Schema.Unknown, "no column holds a value of type unknown"],
    [Schema.Union(Schema.String, Schema.Number), "members of a union"],
    [Schema.Tuple(Schema.String, Schema.Number), "elements of a tuple"],
    [Schema.NullishOr(Schema.String), "both null and undefined"],
    [Schema.optional(Schema.NullOr(Schema.String)), "one NULL"],
    [Schema.Array(Schema.Option(Schema.NullOr(Schema.String))), "both None and null"],
    [Schema.Struct({}), "it has no fields"],
    [Schema.DurationFromSelf, "no column holds a DurationFromSelf"],
    [Schema.Boolean.pipe(TypedTable.column(Type.uuid)), "a column of type uuid cannot hold it"],
    [Tree, "it is recursive"]
  ])("is refused when it is defined: %#", (field, cause) => {
    expect(() => TypedTable.make("a.t", Schema.Struct({ field }))).toThrow(new RegExp(`Cannot store field.*${cause}`))
  })

  it("as is a layout that it cannot have", () => {
    const Row = Schema.Struct({ id: Schema.Int, note: Schema.OptionFromSelf(Schema.String) })
    expect(() => TypedTable.make("a.t", Row, { keys: ["note"] })).toThrow("never missing")
    expect(() => TypedTable.make("a.t", Row, { partitionBy: [{ column: "id", transform: Transform.day }] })).toThrow(
      "day"
    )
    expect(() => TypedTable.make("a.t", Row, { key: ["id"] })).toThrow("key")
  })
})
