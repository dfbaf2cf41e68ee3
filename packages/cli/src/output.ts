/** Where a result goes. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { randomUUID } from "node:crypto"
import { open, realpath, rename, rm, stat } from "node:fs/promises"
import { print } from "./streams.js"

export type Write = (piece: string | Uint8Array) => Effect.Effect<void, Error>

/** Lends standard output, or else the file. A file is replaced only once all of the new one is there. */
export const writingTo = <R>(
  path: string | undefined,
  use: (write: Write) => Effect.Effect<void, Error, R>
): Effect.Effect<void, Error, R> =>
  Effect.gen(function* () {
    if (path === undefined || path === "-") return yield* use(print)
    const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Error> =>
      Effect.tryPromise({
        try: work,
        catch: (error) =>
          new Error(`Could not write ${path}: ${error instanceof Error ? error.message : String(error)}`)
      })

    const existing = yield* Effect.promise(() => stat(path).catch(() => undefined))
    const target = existing?.isFile() ? yield* attempt(() => realpath(path)) : path
    // A pipe or a device cannot be replaced.
    const draft = existing === undefined || existing.isFile() ? `${target}.${randomUUID()}.partial` : undefined

    yield* Effect.acquireUseRelease(
      attempt(() => open(draft ?? target, "w", existing?.mode)),
      (file) =>
        Effect.zipRight(
          use((piece) => attempt(() => file.writeFile(piece))),
          attempt(() => file.close().then(() => (draft === undefined ? undefined : rename(draft, target))))
        ),
      (file, exit) =>
        Exit.isSuccess(exit)
          ? Effect.void
          : Effect.promise(() =>
              file.close().then(() => (draft === undefined ? undefined : rm(draft, { force: true })))
            )
    )
  })
