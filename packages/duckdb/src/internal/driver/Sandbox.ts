/** Where one statement runs: a locked instance of DuckDB that nothing else uses meanwhile, and its private folder. */
import * as Batch from "@effect-iceberg/core/Batch"
import { InvalidStatement, LimitExceeded } from "@effect-iceberg/core/QueryError"
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { randomBytes } from "node:crypto"
import type { Limits } from "../limits.js"
import type { Driver, Sealed, TypedColumn } from "./Driver.js"
import { type EngineError, isFatal, toEngineError } from "./errors.js"
import { bind } from "./parameters.js"
import type { Lease, Pool } from "./Pool.js"
import { quoteText } from "../sql/types.js"

/** All of a statement's parameters. Its text may use any of them, as `$1`, `$2` and so on. */
type Parameters = ReadonlyArray<Parameter>

export interface Rows {
  readonly columns: ReadonlyArray<Batch.Column>
  readonly batches: Stream.Stream<Batch.Batch, EngineError>
}

/** It runs one statement at a time. Only temporary objects may be made in it, since those end with it. */
export interface Sandbox {
  readonly timezone: string
  /** Emptied when the sandbox closes. */
  readonly folder: Effect.Effect<string, EngineError>
  /** For a temporary object or a file. No statement can guess it. */
  readonly uniqueName: (prefix: string) => string
  readonly run: (sql: string, parameters?: Parameters) => Effect.Effect<void, EngineError>
  readonly rows: (sql: string, parameters?: Parameters) => Effect.Effect<ReadonlyArray<Batch.Row>, EngineError>
  /** The one value of statements that read no data. After a failure the instance is dropped, with their settings. */
  readonly ask: (sql: string) => Effect.Effect<string, EngineError>
  /** A result that `isSmall` is computed whole, which starts sooner. */
  readonly stream: (sql: string, parameters?: Parameters, isSmall?: boolean) => Effect.Effect<Rows, EngineError, Scope>
  /** The columns of a query, which does not run. */
  readonly describe: (sql: string, parameters?: Parameters) => Effect.Effect<ReadonlyArray<TypedColumn>, EngineError>
  /** Empties the chunks into a temporary table. */
  readonly append: (table: string, chunks: ReadonlyArray<Sealed>) => Effect.Effect<void, EngineError>
  /** From now on, `now()` and its kin give every statement the same time. */
  readonly stopClock: Effect.Effect<void, EngineError>
}

export interface Options {
  readonly timezone: string
  /** Who asks. It serves only to share the engine fairly. */
  readonly caller: string
}

/** The instance is leased on first use, so that none is held while a catalog answers. */
export const make = (pool: Pool, limits: Limits, { caller, timezone }: Options): Effect.Effect<Sandbox, never, Scope> =>
  Effect.gen(function* () {
    const leasing = yield* Effect.makeSemaphore(1)
    // The connection runs one statement at a time, and the tables of a query are fetched side by side.
    const running = yield* Effect.makeSemaphore(1)
    const salt = randomBytes(8).toString("hex")
    let held: Lease | undefined
    let ended: EngineError | undefined
    let isReusable = true
    let isClockStopped = false
    let names = 0

    const end = (reason: () => EngineError): Effect.Effect<void> =>
      Effect.promise(async () => {
        const last = held
        ended ??= reason()
        held = undefined
        await last?.release(() => isReusable)
      }).pipe(Effect.uninterruptible)

    // It also frees the instance of a result that nobody reads.
    const timeLimit = Duration.millis(limits.timeMs)
    const timer = yield* end(
      () => new LimitExceeded({ limit: "time", reason: `the statement took more than ${Duration.format(timeLimit)}` })
    ).pipe(Effect.delay(timeLimit), Effect.interruptible, Effect.forkDaemon)
    yield* Effect.addFinalizer(() =>
      Effect.zipRight(
        Fiber.interrupt(timer),
        end(() => closed)
      )
    )

    const attempt = <A>({ driver }: Lease, work: (driver: Driver) => Promise<A>) =>
      Effect.async<A, EngineError>((resume) => {
        if (ended !== undefined) return resume(Effect.fail(ended))
        new Promise<A>((started) => started(work(driver))).then(
          (value) => resume(ended === undefined ? Effect.succeed(value) : Effect.fail(ended)),
          (error: unknown) => {
            if (isFatal(error)) isReusable = false
            resume(Effect.fail(ended ?? toEngineError(error)))
          }
        )
        return Effect.promise(async () => held?.driver.cancel())
      })

    const setTimezone = (lease: Lease): Effect.Effect<void, EngineError> =>
      attempt(lease, (driver) => driver.run({ sql: `SET SESSION TimeZone = ${quoteText(timezone)}`, values: [] })).pipe(
        Effect.mapError(
          () => (ended ??= new InvalidStatement({ reason: `The session's timezone, "${timezone}", is not known` }))
        )
      )

    const leaseFirst: Effect.Effect<Lease, EngineError> = Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        if (held !== undefined) return held
        const lease = yield* pool.lease(caller, restore)
        if (ended !== undefined) {
          yield* Effect.promise(() => lease.release(() => true))
          return yield* ended
        }
        held = lease
        if (timezone !== "UTC") yield* setTimezone(lease)
        return lease
      })
    ).pipe(leasing.withPermits(1))

    const hold = Effect.suspend(() => {
      if (ended !== undefined) return Effect.fail(ended)
      return held === undefined ? leaseFirst : Effect.succeed(held)
    })

    const use = <A>(work: (driver: Driver) => Promise<A>): Effect.Effect<A, EngineError> =>
      Effect.flatMap(hold, (current) => running.withPermits(1)(attempt(current, work)))

    const stream: Sandbox["stream"] = (sql, parameters = [], isSmall = false) =>
      Effect.gen(function* () {
        const { columns, result } = yield* use((driver) => driver.open(bind(sql, parameters), !isSmall))
        yield* Effect.addFinalizer(() => Effect.promise(async () => held?.driver.finish(result)))
        const next = use(async (driver) => {
          const batch = await driver.next(result)
          return batch === undefined ? Option.none() : Option.some([batch, undefined] as const)
        })
        return { columns, batches: Stream.unfoldEffect(undefined, () => next) }
      })

    const run: Sandbox["run"] = (sql, parameters = []) => use((driver) => driver.run(bind(sql, parameters)))

    return {
      timezone,
      folder: Effect.map(hold, ({ folder }) => folder),
      uniqueName: (prefix) => `${prefix}_${salt}_${names++}`,
      run,
      stream,
      rows: (sql, parameters = []) =>
        use(async (driver) => (await driver.all(bind(sql, parameters))).flatMap(Batch.toRows)),
      ask: (sql) =>
        use((driver) => driver.ask(sql)).pipe(Effect.onError(() => Effect.sync(() => (isReusable = false)))),
      describe: (sql, parameters = []) =>
        use((driver) => driver.columns(bind(`SELECT * FROM (${sql}\n) LIMIT 0`, parameters))),
      append: (table, chunks) => use((driver) => driver.append(table, chunks)),
      // The time that DuckDB tells is that of the transaction's start.
      stopClock: Effect.suspend(() => {
        if (isClockStopped) return Effect.void
        isClockStopped = true
        return run("BEGIN")
      })
    }
  })

const closed = new InvalidStatement({ reason: "A result can be read only within the scope that ran its statement" })
