import { type Policy, Query, type QueryError, type Session, sql, TypedTable } from "@effect-iceberg/core"
import type { SessionContext } from "@effect-iceberg/core/SessionContext"
import { type Effect, Schema, type Stream } from "effect"
import { expectTypeOf } from "vitest"

const Order = Schema.Struct({ id: Schema.BigInt, note: Schema.optional(Schema.String) })
const Orders = TypedTable.make("sales.orders", Order, { keys: ["id"] })

const rows = Orders.rows()
expectTypeOf<Effect.Effect.Success<typeof rows>>().toEqualTypeOf<Array<typeof Order.Type>>()
expectTypeOf<Stream.Stream.Success<ReturnType<typeof Orders.stream>>>().toEqualTypeOf<typeof Order.Type>()
expectTypeOf<Session.Session>().toExtend<Effect.Effect.Context<typeof rows>>()
expectTypeOf<Session.Session>().toExtend<Effect.Effect.Context<typeof Orders.create>>()

// @ts-expect-error The id is a bigint.
Orders.append([{ id: "1" }])
// @ts-expect-error No column has this name.
TypedTable.make("sales.orders", Order, { partitionBy: ["region"] })

// A read cannot meet the errors of a change.
const query = Query.rows(Order, sql`FROM sales.orders`)
expectTypeOf<Effect.Effect.Error<typeof query>>().toEqualTypeOf<QueryError.ReadError>()
expectTypeOf<
  Extract<QueryError.ReadError["_tag"], `Commit${string}` | "AlreadyExists" | "ValidationConflict">
>().toBeNever()

// A promise is no answer of a policy, and a copy of a context is no context.
expectTypeOf<() => Promise<undefined>>().not.toExtend<Policy.Rule>()
expectTypeOf<{ [K in keyof SessionContext]: SessionContext[K] }>().not.toExtend<SessionContext>()
