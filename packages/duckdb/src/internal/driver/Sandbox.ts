/** Where one statement runs: a locked instance of DuckDB that nothing else uses meanwhile, and its private folder. */
import * as Batch from "@effect-iceberg/core/Batch"
import * as Callers from "@effect-iceberg/core/private/Callers"
import * as Results from "@effect-iceberg/core/private/Results"
import { ExecutionFailure, InvalidStatement, LimitExceeded } from "@effect-iceberg/core/QueryError"
import * as Session from "@effect-iceberg/core/Session"
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Chunk from "effect/Chunk"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import type { Isolation, Limits } from "../limits.js"
import type { Driver, Form, Opened, Page, Sealed, TypedColumn } from "./Driver.js"
import { type EngineError, toEngineError } from "./errors.js"
import { Lease } from "./Lease.js"
import { bind } from "./parameters.js"
import type { Pool } from "./Pool.js"
import type { ArrowArray } from "./results/arrow.js"
import type { Wait } from "./threads.js"

/** All of a statement's parameters. Its text may use any of them, as `$1`, `$2` and so on. */
type Parameters = ReadonlyArray<Parameter>

/**
 * What is known of a result before its query runs.
 *
 * - A `small` one is computed whole, which starts sooner.
 * - A `steady` one may be large, but its rows come without long pauses.
 * - `any` other needs a lane, or else a child process, to wait for its rows.
 */
export type Shape = "small" | "steady" | "any"

export interface Rows {
  readonly columns: ReadonlyArray<Batch.Column>
  readonly batches: Stream.Stream<Batch.Batch, EngineError>
}

/** It runs one statement at a time. Only temporary objects may be made in it, since those end with it. */
export interface Sandbox {
  readonly timezone: string
  /** Where it runs at present. */
  readonly isolation: () => Isolation
  /** Goes on in a child process, unless `isolation` is set or rows were appended. Earlier calls of `run` are repeated there. */
  readonly isolate: Effect.Effect<void, EngineError>
  /** A folder for what has to outlast a sandbox. No statement can open it, and it goes with the engine. */
  readonly engineFolder: string
  /** Emptied when the sandbox closes. */
  readonly folder: Effect.Effect<string, EngineError>
  /** For a temporary object or a file. No statement can guess it. */
  readonly uniqueName: (prefix: string) => string
  /** Before an `answer`, or for a statement that only reads, it must be safe to repeat on a new connection. */
  readonly run: (sql: string, parameters?: Parameters) => Effect.Effect<void, EngineError>
  readonly rows: (sql: string, parameters?: Parameters) => Effect.Effect<ReadonlyArray<Batch.Row>, EngineError>
  /** The one value of statements that read no data. After a failure the instance is dropped, with their settings. */
  readonly ask: (sql: string) => Effect.Effect<string, EngineError>
  /** A result after which the sandbox goes on. */
  readonly stream: (
    sql: string,
    parameters?: Parameters,
    shape?: Shape | boolean
  ) => Effect.Effect<Rows, EngineError, Scope>
  /** The last result. The sandbox closes as soon as DuckDB has given all of it, even if nobody has read it yet. */
  readonly answer: (sql: string, parameters?: Parameters, shape?: Shape) => Effect.Effect<Rows, EngineError>
  /** As `answer`, in Arrow's layout: for each run of rows, its columns. */
  readonly answerInArrow: (
    sql: string,
    parameters: Parameters
  ) => Effect.Effect<Stream.Stream<ReadonlyArray<ArrowArray>, EngineError>, EngineError>
  /** From now on, tells how far the running statement has come, from 0 to 100. */
  readonly watchProgress: Effect.Effect<Effect.Effect<number>, EngineError>
  /** The columns of a query, which does not run. */
  readonly describe: (sql: string, parameters?: Parameters) => Effect.Effect<ReadonlyArray<TypedColumn>, EngineError>
  /** Empties the chunks into a temporary table. */
  readonly append: (table: string, chunks: ReadonlyArray<Sealed>) => Effect.Effect<void, EngineError>
}

/** What a sandbox is for. */
export interface Purpose {
  /** Some of its SQL came from outside the program. */
  readonly isUnsafe: boolean
  /** The application reads its result at its own pace, or never. */
  readonly isPaced: boolean
  readonly isReadOnly: boolean
}

/** How many pages of an answer are fetched before they are asked for. */
const pagesAhead = 4
/** A timer of more than this would fire at once. */
const longestTimerMs = 2 ** 31 - 1

const closed = new InvalidStatement({ reason: "A result can be read only within the scope that ran its statement" })

/** The statements that this fiber, or one that forked it, has begun. Those that hold a place may be waiting for it. */
const begun = FiberRef.unsafeMake<ReadonlyArray<Lease>>([], { join: (parent) => parent })

/** Interrupting the fiber cancels what DuckDB does. */
const wait = <A>(lease: Lease, start: (isWanted: () => boolean) => Promise<A>): Effect.Effect<A, EngineError> =>
  Effect.async((resume) => {
    let isWanted = true
    start(() => isWanted).then(
      (value) => resume(Effect.succeed(value)),
      (error: unknown) => resume(Effect.fail(toEngineError(error)))
    )
    return Effect.promise(() => {
      isWanted = false
      return lease.cancel()
    })
  })

/** An open result, and the way to its later pages. */
interface Pages {
  readonly opened: Opened
  readonly next: Effect.Effect<Page, EngineError>
}

const streamOf = <A>(
  { opened: { first }, next }: Pages,
  pick: (page: Page) => ReadonlyArray<A>
): Stream.Stream<A, EngineError> => {
  let unread: Page | undefined = first
  let isOver = false
  const pull = Effect.suspend(() => {
    if (isOver) return Effect.fail(Option.none())
    return Effect.mapBoth(unread === undefined ? next : Effect.succeed(unread), {
      onFailure: Option.some,
      onSuccess: (page) => {
        unread = undefined
        isOver = page.isLast
        return Chunk.unsafeFromArray(pick(page))
      }
    })
  })
  return Stream.repeatEffectChunkOption(pull)
}

const rowsOf = (pages: Pages): Rows => {
  const { columns, first } = pages.opened
  const batches = first.isLast ? Results.whole(Effect.succeed(first.batches)) : streamOf(pages, (page) => page.batches)
  return { columns, batches }
}

const sandboxOf = (lease: Lease, pool: Pool, limits: Limits, purpose: Purpose, timezone: string): Sandbox => {
  let salt: string | undefined
  let names = 0

  const call = <A>(work: (driver: Driver) => Promise<A>, isWanted?: () => boolean): Promise<A> =>
    lease.enqueue(async () => {
      const driver = await lease.driver()
      if (isWanted?.() === false) throw closed
      return work(driver)
    })

  const use = <A>(work: (driver: Driver) => Promise<A>): Effect.Effect<A, EngineError> =>
    wait(lease, (isWanted) => call(work, isWanted))

  /** Takes what a result of this shape needs in order to keep nobody else waiting. */
  const prepareFor = async (shape: Shape, mayMove: boolean): Promise<Wait | undefined> => {
    if (shape === "small") return undefined
    if (shape === "steady" || lease.isolation === "process") return "short"
    if (limits.isolation === "instance") return "long"
    if (!mayMove) return "short"
    await lease.driver()
    if (await lease.takeLane()) return "lane"
    await lease.isolate()
    return "long"
  }

  const open = (sql: string, parameters: Parameters, shape: Shape, mayMove: boolean, form: Form): Promise<Opened> =>
    lease.enqueue(async () => {
      const statement = bind(sql, parameters)
      const how = await prepareFor(shape, mayMove)
      return (await lease.driver()).open(statement, how, form)
    })

  const stream: Sandbox["stream"] = (sql, parameters = [], given = "any") =>
    Effect.gen(function* () {
      const shape = given === true ? "small" : given === false ? "any" : given
      const opened = yield* wait(lease, () => open(sql, parameters, shape, purpose.isReadOnly, "values"))
      // The files that earlier definitions read may go with this result.
      if (lease.hasFiles) lease.pin()
      let isOver = opened.first.isLast
      yield* Effect.addFinalizer(() =>
        isOver ? Effect.void : Effect.ignore(use((driver) => driver.finish(opened.result)))
      )
      const next = use((driver) => driver.next(opened.result))
      return rowsOf({ opened, next: Effect.tap(next, (page) => (isOver = page.isLast)) })
    })

  const lastResult = (
    sql: string,
    parameters: Parameters,
    shape: Shape,
    form: Form
  ): Effect.Effect<Pages, EngineError> =>
    wait(lease, async () => {
      const opened = await open(sql, parameters, shape, true, form)
      const ahead: Array<Promise<Page>> = []
      let last = Promise.resolve(opened.first)

      const fetchAhead = (): void => {
        last = last.then(async (previous) => {
          if (previous.isLast) return previous
          const page = await call((driver) => driver.next(opened.result))
          if (page.isLast) await lease.end(closed)
          return page
        })
        // Whoever reads on will meet the failure.
        last.catch(() => undefined)
        ahead.push(last)
      }

      if (opened.first.isLast) await lease.end(closed)
      else while (ahead.length < pagesAhead) fetchAhead()
      const next = wait(lease, () => {
        fetchAhead()
        return ahead.shift() ?? last
      })
      return { opened, next }
    })

  const run: Sandbox["run"] = (sql, parameters = []) =>
    use(async (driver) => {
      const statement = bind(sql, parameters)
      await driver.run(statement)
      lease.define(statement)
    })

  return {
    timezone,
    engineFolder: pool.root,
    isolation: () => lease.isolation,
    isolate: limits.isolation === undefined ? wait(lease, () => lease.enqueue(() => lease.isolate())) : Effect.void,
    folder: Effect.suspend(() => {
      const known = lease.knownFolder
      return known === undefined ? wait(lease, () => lease.enqueue(() => lease.folder())) : Effect.succeed(known)
    }),
    uniqueName: (prefix) => `${prefix}_${(salt ??= randomUUID().replaceAll("-", "").slice(-16))}_${names++}`,
    run,
    stream,
    answer: (sql, parameters = [], shape = "any") => Effect.map(lastResult(sql, parameters, shape, "values"), rowsOf),
    answerInArrow: (sql, parameters) =>
      Effect.map(lastResult(sql, parameters, "any", "arrow"), (pages) => streamOf(pages, ({ arrays }) => arrays)),
    watchProgress: Effect.as(
      run("SET enable_progress_bar = true; SET enable_progress_bar_print = false"),
      Effect.promise(() => lease.progress().catch(() => 0))
    ),
    rows: (sql, parameters = []) =>
      use(async (driver) => {
        const { first, result } = await driver.open(bind(sql, parameters), undefined, "values")
        const pages = [first]
        while (pages.at(-1)?.isLast === false) pages.push(await driver.next(result))
        return pages.flatMap(({ batches }) => batches.flatMap(Batch.toRows))
      }),
    ask: (sql) =>
      use((driver) =>
        driver.ask(sql).catch((error: unknown) => {
          lease.spoil()
          throw error
        })
      ),
    describe: (sql, parameters = []) =>
      use((driver) => driver.columns(bind(`SELECT * FROM (${sql}\n) LIMIT 0`, parameters))),
    append: (table, chunks) =>
      use((driver) => {
        lease.pin()
        return driver.append(table, chunks)
      })
  }
}

/** A sandbox in the session's time zone. It takes an instance on first use, so none is held while a catalog answers. */
export const make = (pool: Pool, limits: Limits, purpose: Purpose): Effect.Effect<Sandbox, never, Scope> => {
  const isolation = limits.isolation ?? "instance"
  const tooLong = (): LimitExceeded =>
    new LimitExceeded({ limit: "time", reason: `the statement took more than ${Duration.format(limits.timeMs)}` })

  const acquire = Effect.flatMap(Session.observed, (context) =>
    FiberRef.modify(begun, (earlier) => {
      const waiting = earlier.filter(({ hasPlace }) => hasPlace)
      const caller = context === undefined ? "" : Callers.shareKey(context)
      const timezone = context?.properties["timezone"] ?? "UTC"
      const lease = new Lease(pool, { caller, depth: waiting.length, isPaced: purpose.isPaced }, isolation, timezone)
      // It also frees the instance of a result that nobody reads.
      const timer = setTimeout(() => void lease.end(tooLong()), Math.min(limits.timeMs, longestTimerMs))
      const withdraw = pool.onClose(() => lease.end(new ExecutionFailure({ reason: "The engine was closed" })))
      const sandbox = sandboxOf(lease, pool, limits, purpose, timezone)
      return [{ lease, sandbox, timer, withdraw }, [...earlier.filter(({ isOver }) => !isOver), lease]]
    })
  )
  const held = Effect.acquireRelease(acquire, ({ lease, timer, withdraw }) => {
    clearTimeout(timer)
    return Effect.promise(() => lease.end(closed).finally(withdraw))
  })
  return Effect.map(held, ({ sandbox }) => sandbox)
}
