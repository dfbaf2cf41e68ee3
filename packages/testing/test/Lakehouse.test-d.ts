import { Appender, Query, type QueryError, Session, SessionContext, sql, TypedTable, Write } from "@effect-iceberg/core"
import { Lakehouse } from "@effect-iceberg/testing"
import { Effect, Schema, type Stream } from "effect"
import { expectTypeOf } from "vitest"

// `Effect.all` expects effects of `any`, which must not fill in what the arguments leave open.
const program = Effect.all([Write.append("a.t", [{ id: 1 }]), Query.rows((row) => row, sql`FROM a.t`)])
const inLake = Effect.provide(program, Lakehouse.layer)
const asAlice = Session.withSession(inLake, SessionContext.make({ identity: "alice" }))

expectTypeOf<Effect.Effect.Error<typeof program>>().toEqualTypeOf<QueryError.QueryError>()
expectTypeOf<Effect.Effect.Context<typeof inLake>>().toEqualTypeOf<Session.Session>()
expectTypeOf<Effect.Effect.Context<typeof asAlice>>().toBeNever()

declare const rows: Stream.Stream<{ id: number }, never, Session.Session | Lakehouse.Services>
const streamed = Effect.provide(Write.append("a.t", rows), Lakehouse.layer)
expectTypeOf<Effect.Effect.Context<typeof streamed>>().toEqualTypeOf<Session.Session>()

const Events = TypedTable.make("a.events", Schema.Struct({ id: Schema.Int }))
const typed = Effect.provide(Effect.all([Events.append([{ id: 1 }])]), Lakehouse.layer)
expectTypeOf<Effect.Effect.Context<typeof typed>>().toEqualTypeOf<Session.Session>()

const imported = Effect.provide(Effect.all([Write.import("a.t", "t.csv")]), Lakehouse.layer)
expectTypeOf<Effect.Effect.Error<typeof imported>>().toEqualTypeOf<QueryError.QueryError>()
expectTypeOf<Effect.Effect.Context<typeof imported>>().toEqualTypeOf<Session.Session>()

const appender = Effect.all([Appender.make("a.t")])
expectTypeOf<Effect.Effect.Context<typeof appender>>().not.toBeAny()
const appended = Effect.flatMap(appender, ([shared]) => Effect.all([shared.append([{ id: 1 }])]))
expectTypeOf<Effect.Effect.Context<typeof appended>>().not.toBeAny()
expectTypeOf<Session.Session>().toExtend<Effect.Effect.Context<typeof appended>>()
