/** Moves a write into a child process when it meets a view, whose text is not the program's. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import type { Sandbox } from "../driver/Sandbox.js"
import type { Engine } from "../Engine.js"

const tooLate = new InvalidStatement({ reason: "The statement has to start again in a child process" })

/** A sandbox moves by running its statements again, after which what was read from it, such as random keys, is stale. */
const movingOnlyUnread = (sandbox: Sandbox): Sandbox => {
  let wasRead = false
  return {
    ...sandbox,
    rows: (sql, parameters) => Effect.tap(sandbox.rows(sql, parameters), () => (wasRead = true)),
    append: (table, chunks) => Effect.tap(sandbox.append(table, chunks), () => (wasRead = true)),
    isolate: Effect.suspend(() =>
      wasRead && sandbox.isolation() === "instance" ? Effect.fail(tooLate) : sandbox.isolate
    )
  }
}

/** `work` must be safe to start again. It is, if it meets a view too late to move. */
export const isolatingViews = <A, E, R>(
  engine: Engine,
  work: (engine: Engine) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  if (engine.limits.isolation !== undefined) return work(engine)
  return Effect.catchIf(
    work({ ...engine, sandbox: Effect.map(engine.sandbox, movingOnlyUnread) }),
    (error) => error === tooLate,
    () => work(engine.isolated())
  )
}
