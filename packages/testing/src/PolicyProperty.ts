/** A property for an application's own `Policy`: whatever other tenants' rows hold, a session's results are the same. */
import type { Policy } from "@effect-iceberg/core/Policy"
import * as Session from "@effect-iceberg/core/Session"
import { make as makeContext, type SessionContext } from "@effect-iceberg/core/SessionContext"
import type { TypedTable } from "@effect-iceberg/core/TypedTable"
import * as Arbitrary from "effect/Arbitrary"
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import * as Layer from "effect/Layer"
import * as Runtime from "effect/Runtime"
import { inspect } from "node:util"
import * as Lakehouse from "./Lakehouse.js"
import * as Properties from "./Properties.js"

/** The policy let other rows change a session's result or be changed by it, or the rows could not show whether it does. */
export class PolicyViolation extends Data.TaggedError("PolicyViolation")<{ readonly message: string }> {}

/** A policy, and what it is meant to do. */
export interface Options<A, I, E, R> {
  readonly policy: Layer.Layer<Policy, E, R>
  readonly table: TypedTable<A, I>
  readonly sessions: NonEmptyReadonlyArray<SessionContext>
  /** Whose row this is. Write it apart from the policy, since it is what the policy is judged by. */
  readonly maySee: (session: SessionContext, row: A) => boolean
  /** Rows of several tenants. By default they come from the table's schema. */
  readonly rows?: fc.Arbitrary<A> | undefined
  /** The application's queries and writes, with their rows in a fixed order. By default it reads the whole table. */
  readonly work?: Effect.Effect<unknown, unknown, Lakehouse.Services | Session.Session | R> | undefined
  /** 20 by default. */
  readonly runs?: number | undefined
}

const operator = makeContext({ identity: "operator" })

const show = (value: unknown): string =>
  inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, sorted: true, breakLength: Infinity })

const sorted = (rows: ReadonlyArray<unknown>): ReadonlyArray<string> => rows.map(show).sort()

/**
 * Runs the work in an empty lakehouse, twice for each case: over a session's own rows alone, and with other rows among
 * them. The results or errors must be the same, and the other rows must be there afterwards. A failure is shrunk.
 */
export const check = <A, I, E = never, R = never>(
  options: Options<A, I, E, R>
): Effect.Effect<void, PolicyViolation | E, R> =>
  Effect.gen(function* () {
    const { maySee, runs = 20, sessions, table } = options
    const policy = yield* Layer.build(options.policy)
    const work = Effect.provide(options.work ?? Effect.map(table.rows(), sorted), policy)
    const asOperator = <B, R2>(effect: Effect.Effect<B, unknown, R2>) =>
      Effect.orDie(Session.withSession(effect, operator))
    yield* asOperator(table.create)

    const outcomeOver = (rows: ReadonlyArray<A>, session: SessionContext) =>
      asOperator(table.overwrite(rows)).pipe(
        Effect.zipRight(asOperator(table.rows())),
        Effect.zip(Effect.either(Session.withSession(work, session))),
        Effect.zipWith(asOperator(table.rows()), ([before, result], after) => ({
          result: show(Either.mapLeft(result, String)),
          others: [before, after].map((all) => show(sorted(all.filter((row) => !maySee(session, row)))))
        }))
      )

    let isTelling = false
    const faultIn = Effect.fnUntraced(function* (session: SessionContext, rows: ReadonlyArray<A>) {
      const own = rows.filter((row) => maySee(session, row))
      const [alone, among] = [yield* outcomeOver(own, session), yield* outcomeOver(rows, session)]
      isTelling ||= own.length > 0 && own.length < rows.length
      const who = session.identity ?? show(session.properties)
      if (alone.result !== among.result)
        return `${who} got ${alone.result} from its own rows, but ${among.result} from ${show(rows)}`
      const [before, after] = among.others
      return before === after ? undefined : `${who} changed the rows of others from ${before} to ${after}`
    })

    const run = Runtime.runPromise(yield* Effect.runtime<Lakehouse.Services | R>())
    const rows = fc.array(options.rows ?? Arbitrary.make(table.schema), { minLength: 1, maxLength: 12, size: "max" })
    const property = fc.asyncProperty(fc.constantFrom(...sessions), rows, async (session, drawn) => {
      const fault = await run(faultIn(session, drawn))
      if (fault !== undefined) throw new PolicyViolation({ message: fault })
    })
    const { errorInstance, failed } = yield* Effect.promise(() => fc.check(property, Properties.parameters(runs)))
    if (failed) return yield* errorInstance instanceof PolicyViolation ? errorInstance : Effect.die(errorInstance)
    if (!isTelling) {
      return yield* new PolicyViolation({
        message: "No case had both a session's own rows and others: draw `rows` from a few tenants"
      })
    }
  }).pipe(Effect.scoped, Effect.provide(Lakehouse.layer))
