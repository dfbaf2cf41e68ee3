import { Query, Session, SessionContext, sql, Write } from "@effect-iceberg/core"
import { Lakehouse } from "@effect-iceberg/testing"
import { Effect } from "effect"
import { expectTypeOf } from "vitest"

const program = Effect.all([Write.append("a.t", [{ id: 1 }]), Query.execute(sql`FROM a.t`)]).pipe(
  Session.withSession(SessionContext.make({ identity: "alice" })),
  Effect.provide(Lakehouse.layer)
)

expectTypeOf<Effect.Effect.Context<typeof program>>().toBeNever()
