/** What all statements share. None of it belongs to a session. */
import * as Session from "@effect-iceberg/core/Session"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises"
import { hostname } from "node:os"
import { join, resolve } from "node:path"
import type { Limits } from "./limits.js"
import { type Compiled, makeCompiled } from "./analyze/Context.js"
import * as Sandbox from "./driver/Sandbox.js"
import * as Pool from "./driver/Pool.js"
import * as FileCaches from "./table/FileCaches.js"

export interface Engine {
  readonly limits: Limits
  /** In the time zone of the session, if there is one. */
  readonly sandbox: Effect.Effect<Sandbox.Sandbox, never, Scope>
  readonly compiled: Compiled
  readonly fileCaches: FileCaches.FileCaches
}

/** An engine, and the sandbox of one statement. */
export interface Site {
  readonly engine: Engine
  readonly sandbox: Sandbox.Sandbox
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true })

const isGone = (pid: number): boolean => {
  try {
    return !process.kill(pid, 0)
  } catch (error) {
    return error instanceof Error && "code" in error && error.code === "ESRCH"
  }
}

/** Also removes the folders of killed processes. Containers may share a volume and reuse ids, hence the host's name. */
const makeFolder = async (parent: string): Promise<string> => {
  const prefix = `effect-iceberg-engine-${hostname()}-`
  await mkdir(parent, { recursive: true })
  const abandoned = (await readdir(parent)).filter(
    (name) => name.startsWith(prefix) && isGone(Number(/^(\d+)-\w+$/.exec(name.slice(prefix.length))?.[1]))
  )
  await Promise.allSettled(abandoned.map((name) => remove(join(parent, name))))
  return mkdtemp(resolve(parent, `${prefix}${process.pid}-`))
}

export const make = (temporaryDirectory: string, limits: Limits): Effect.Effect<Engine, never, Scope> =>
  Effect.gen(function* () {
    const root = yield* Effect.acquireRelease(
      Effect.promise(() => makeFolder(temporaryDirectory)),
      (folder) => Effect.promise(() => remove(folder))
    )
    const pool = yield* Pool.make(root, limits)
    return {
      limits,
      sandbox: Effect.flatMap(Session.observed, (context) =>
        Sandbox.make(pool, limits, {
          timezone: context?.properties["timezone"] ?? "UTC",
          caller: context?.identity ?? ""
        })
      ),
      compiled: makeCompiled(limits),
      fileCaches: FileCaches.make(root, limits)
    }
  })
