import { Query, Session, SessionContext, sql } from "@effect-iceberg/core"
import { Lakehouse } from "@effect-iceberg/testing"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { DummyDriver, Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from "kysely"

const db = new Kysely({
  dialect: {
    createAdapter: () => new PostgresAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (kysely) => new PostgresIntrospector(kysely),
    createQueryCompiler: () => new PostgresQueryCompiler()
  }
})

const run = (builder) => Effect.map(Query.execute(sql.compiled(builder.compile())), ({ rows }) => rows)

it.live("Kysely's statements run, with their values as parameters", () =>
  Effect.gen(function* () {
    yield* Query.execute(sql`CREATE SCHEMA sales; CREATE TABLE sales.orders (id BIGINT, region VARCHAR)`)
    const region = "o'hare $1 ?"
    yield* run(db.insertInto("sales.orders").values([1n, 2n, 3n].map((id) => ({ id, region }))))
    yield* run(db.updateTable("sales.orders").set({ region: "eu" }).where("id", "=", 1n))
    yield* run(db.deleteFrom("sales.orders").where("sales.orders.id", "in", [3n]))
    const query = db.selectFrom("sales.orders").select("sales.orders.id").where("region", "=", region).limit(5)
    expect(yield* run(query)).toEqual([{ id: 2n }])
  }).pipe(Session.withSession(SessionContext.make()), Effect.provide(Lakehouse.layer))
)
