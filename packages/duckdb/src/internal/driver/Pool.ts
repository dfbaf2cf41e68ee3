/** Private folders, each with the locked instances of DuckDB that can open it. Each serves one statement at a time. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { readdirSync, rmSync, unlinkSync } from "node:fs"
import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises"
import { hostname } from "node:os"
import { join, resolve } from "node:path"
import type { Isolation, Limits } from "../limits.js"
import type { Database, Driver } from "./Driver.js"
import * as Embedded from "./Embedded.js"
import * as Isolated from "./Isolated.js"
import * as Places from "./Places.js"

/** A folder with an instance in this process, in a child, or both. Each is opened when it is first needed. */
export interface Slot {
  /** The only folder that its instances can open. */
  readonly folder: string
  /** A new connection, so that no temporary object passes from one statement to the next. */
  readonly connect: (isolation: Isolation, caller: string) => Promise<Driver>
  /** Closes an instance that is not fit for another statement. */
  readonly discard: (isolation: Isolation) => Promise<void>
  /** Call it once, when its connections are closed. */
  readonly release: (hasFiles: boolean) => Promise<void>
}

export interface Pool {
  /** The engine's own folder, which is removed with the pool. */
  readonly root: string
  readonly places: Places.Places
  /** For a statement that has a place. */
  readonly take: (isolation: Isolation) => Slot
  /** Has `end` called before the pool closes, or at once if it has. The result withdraws it. */
  readonly onClose: (end: () => Promise<void>) => () => void
}

interface Pooled extends Slot {
  readonly has: (isolation: Isolation) => boolean
  readonly close: () => Promise<void>
}

/** A child process takes about 100 MiB, so those that a burst started do not stay. */
const idleChildMs = 60_000
/** Up to this many files are removed in less time than a trip to a thread takes. */
const fewFiles = 16

export const hostOf = ({ isolation }: Pick<Limits, "isolation">): typeof Embedded | typeof Isolated =>
  isolation === "process" ? Isolated : Embedded

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true })

const empty = async (folder: string): Promise<void> => {
  const entries = readdirSync(folder, { withFileTypes: true })
  if (entries.length > fewFiles) await Promise.all(entries.map(({ name }) => remove(join(folder, name))))
  else for (const entry of entries) (entry.isFile() ? unlinkSync : removeNow)(join(folder, entry.name))
}

const removeNow = (path: string): void => rmSync(path, { recursive: true, force: true })

const isGone = (pid: number): boolean => {
  try {
    return !process.kill(pid, 0)
  } catch (error) {
    return error instanceof Error && "code" in error && error.code === "ESRCH"
  }
}

/** Also removes the folders of killed processes. Containers may share a volume and reuse ids, hence the host's name. */
const makeRoot = async (parent: string): Promise<string> => {
  const prefix = `effect-iceberg-engine-${hostname()}-`
  await mkdir(parent, { recursive: true })
  const abandoned = (await readdir(parent)).filter(
    (name) => name.startsWith(prefix) && isGone(Number(/^(\d+)-\w+$/.exec(name.slice(prefix.length))?.[1]))
  )
  await Promise.allSettled(abandoned.map((name) => remove(join(parent, name))))
  return mkdtemp(resolve(parent, `${prefix}${process.pid}-`))
}

const makeSlot = (home: string, limits: Limits, keep: (slot: Pooled) => boolean): Pooled => {
  const { childProgram, memoryBytes, spillBytes, threads } = limits
  const folder = join(home, "files")
  const databases = new Map<Isolation, Database>()

  const open = async (isolation: Isolation): Promise<Database> => {
    const settings = { files: folder, spill: join(home, `spill-${isolation}`), threads, memoryBytes, spillBytes }
    await mkdir(folder, { recursive: true })
    const database = await (isolation === "process" ? Isolated.open(settings, childProgram) : Embedded.open(settings))
    databases.set(isolation, database)
    return database
  }

  const slot: Pooled = {
    folder,
    has: (isolation) => databases.has(isolation),
    connect: async (isolation, caller) => {
      const waiting = databases.get(isolation)
      try {
        return await (waiting ?? (await open(isolation))).connect(caller)
      } catch (error) {
        await slot.discard(isolation)
        // An idle instance may have lost its process, which is no fault of this caller's.
        if (waiting === undefined) throw error
        return slot.connect(isolation, caller)
      }
    },
    discard: async (isolation) => {
      const database = databases.get(isolation)
      databases.delete(isolation)
      await database?.close()
      // A process that was killed leaves what it spilled.
      await remove(join(home, `spill-${isolation}`))
    },
    close: () => Promise.all(Array.from(databases.keys(), slot.discard)).then(() => remove(home)),
    release: async (hasFiles) => {
      const isEmpty =
        !hasFiles ||
        (await empty(folder).then(
          () => true,
          () => false
        ))
      if (!isEmpty || databases.size === 0 || !keep(slot)) await slot.close()
    }
  }
  return slot
}

export const make = (temporaryDirectory: string, limits: Limits): Effect.Effect<Pool, never, Scope> =>
  Effect.gen(function* () {
    const root = yield* Effect.acquireRelease(
      Effect.promise(() => makeRoot(temporaryDirectory)),
      (folder) => Effect.promise(() => remove(folder))
    )
    const places = Places.make(limits.concurrentQueries, limits.threads)
    const idle: Array<{ readonly slot: Pooled; readonly since: number }> = []
    let opened = 0
    let isClosed = false

    const keep = (slot: Pooled): boolean =>
      !isClosed && idle.length < 2 * places.usual && idle.push({ slot, since: performance.now() }) > 0

    const take: Pool["take"] = (isolation) => {
      // A statement that stays here leaves the child processes to those that need one.
      const best = idle.findLastIndex(({ slot }) => slot.has("process") === (isolation === "process"))
      return idle.splice(best, 1)[0]?.slot ?? makeSlot(join(root, `engine-${opened++}`), limits, keep)
    }

    // Closing a runtime interrupts no fiber, and a statement that went on would keep the process from ending.
    const endings = new Set<() => Promise<void>>()
    const onClose: Pool["onClose"] = (end) => {
      if (isClosed) void end()
      else endings.add(end)
      return () => void endings.delete(end)
    }

    const trimming = setInterval(() => {
      for (const spare of idle.filter(({ slot }) => slot.has("process")).slice(0, -1)) {
        if (performance.now() - spare.since < idleChildMs) continue
        idle.splice(idle.indexOf(spare), 1)
        spare.slot.close().catch(() => undefined)
      }
    }, idleChildMs).unref()

    yield* Effect.addFinalizer(() => {
      isClosed = true
      clearInterval(trimming)
      return Effect.promise(() =>
        Promise.all([...Array.from(endings, (end) => end()), ...idle.splice(0).map(({ slot }) => slot.close())])
      )
    })

    // The first statement should not wait for an instance.
    yield* Effect.promise(async () => {
      const isolation = limits.isolation ?? "instance"
      const slot = take(isolation)
      await (await slot.connect(isolation, "")).close()
      await slot.release(false)
    }).pipe(Effect.uninterruptible)

    return { root, places, take, onClose }
  })
