/** Locked DuckDB instances. Each has a private folder, and serves one statement at a time. */
import { LimitExceeded } from "@effect-iceberg/core/QueryError"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { readdirSync } from "node:fs"
import { mkdir, rm } from "node:fs/promises"
import { join } from "node:path"
import type { Limits } from "../limits.js"
import type { Database, Driver } from "./Driver.js"
import * as Embedded from "./Embedded.js"
import { type EngineError, toEngineError } from "./errors.js"
import * as Isolated from "./Isolated.js"
import * as Turns from "./Turns.js"

interface Instance {
  readonly database: Database
  readonly home: string
}

interface Turn {
  readonly age: () => void
  readonly end: () => void
}

export interface Lease {
  /** New for each lease, so that its temporary objects end with it. */
  readonly driver: Driver
  /** The only folder that the instance can open. */
  readonly folder: string
  /** Call it once. It cancels what runs, and then asks whether the instance can serve again. */
  readonly release: (isReusable: () => boolean) => Promise<void>
}

export interface Pool {
  /** Only the wait for a turn can be interrupted, and only if the caller says so through `restore`. */
  readonly lease: (
    caller: string,
    restore: <A, E>(wait: Effect.Effect<A, E>) => Effect.Effect<A, E>
  ) => Effect.Effect<Lease, EngineError>
}

/** Short statements queue for a few instances. One that outlasts this makes room for the next. */
const shortMs = 100
const longestWaitMs = 60_000

export const hostOf = ({ isolation }: Limits): typeof Embedded | typeof Isolated =>
  isolation === "process" ? Isolated : Embedded

const filesOf = (home: string): string => join(home, "files")

const open = async (home: string, limits: Limits): Promise<Instance> => {
  const { memoryBytes, spillBytes, threads } = limits
  const settings = { files: filesOf(home), spill: join(home, "spill"), threads, memoryBytes, spillBytes }
  await mkdir(settings.files, { recursive: true })
  return { database: await hostOf(limits).open(settings), home }
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true })

const close = ({ database, home }: Instance): Promise<void> => database.close().then(() => remove(home))

export const make = (root: string, limits: Limits): Effect.Effect<Pool, never, Scope> =>
  Effect.gen(function* () {
    const idle: Array<Instance> = []
    const young = new Set<Turn>()
    const mostYoung = Math.max(4, 2 * limits.threads)
    const turns = Turns.make({
      total: limits.concurrentQueries,
      perCaller: Math.ceil(limits.concurrentQueries / 2),
      isOpen: () => young.size < mostYoung
    })
    let opened = 0
    let isClosed = false

    yield* Effect.addFinalizer(() => {
      isClosed = true
      return Effect.promise(() => Promise.all(idle.splice(0).map(close)))
    })

    // The first statement should not wait for it.
    idle.push(yield* Effect.promise(() => open(join(root, `engine-${opened++}`), limits)))

    const begin = (caller: string): Turn => {
      let ageing: NodeJS.Timeout | undefined
      const turn: Turn = {
        // Were the time to open an instance counted, a burst would open one for each of its statements.
        age: () => void (ageing = setTimeout(() => young.delete(turn) && turns.wake(), shortMs)),
        end: () => {
          clearTimeout(ageing)
          young.delete(turn)
          turns.finish(caller)
        }
      }
      young.add(turn)
      return turn
    }

    /** An idle instance may have lost its process, which is no fault of this caller's. */
    const take = async (caller: string): Promise<readonly [Instance, Driver]> => {
      const waiting = idle.pop()
      const instance = waiting ?? (await open(join(root, `engine-${opened++}`), limits))
      try {
        return [instance, await instance.database.connect(caller)]
      } catch (error) {
        await close(instance)
        if (waiting === undefined) throw error
        return take(caller)
      }
    }

    const connect = async (caller: string, turn: Turn): Promise<Lease> => {
      const [instance, driver] = await take(caller)
      turn.age()
      const folder = filesOf(instance.home)

      const release = async (isReusable: () => boolean): Promise<void> => {
        try {
          const isFit = await driver.close()
          if (!isFit || !isReusable() || isClosed || idle.length >= 2 * mostYoung) return await close(instance)
          await Promise.all(readdirSync(folder).map((name) => remove(join(folder, name))))
          idle.push(instance)
        } finally {
          turn.end()
        }
      }
      return { driver, folder, release }
    }

    const lease: Pool["lease"] = (caller, restore) =>
      Effect.suspend(() => {
        let turn: Turn | undefined
        let stopWaiting: (() => void) | undefined

        const wait = Effect.async<Turn, LimitExceeded>((resume) => {
          const patience = setTimeout(() => {
            const reason = `the engine was busy with other statements for ${longestWaitMs / 1000} seconds`
            resume(Effect.fail(new LimitExceeded({ limit: "time", reason })))
          }, longestWaitMs)
          const withdraw = turns.request(caller, () => {
            clearTimeout(patience)
            turn = begin(caller)
            resume(Effect.succeed(turn))
          })
          stopWaiting = () => {
            clearTimeout(patience)
            withdraw()
          }
        })

        return restore(wait).pipe(
          Effect.flatMap((begun) => Effect.tryPromise({ try: () => connect(caller, begun), catch: toEngineError })),
          Effect.onError(() =>
            Effect.sync(() => {
              stopWaiting?.()
              turn?.end()
            })
          )
        )
      })

    return { lease }
  })
