/** Files on this machine. A file appears under its name only once it is whole and on disk. */
import { AccessDenied, FileNotFound, type StorageError, StorageFailure } from "@effect-iceberg/core/StorageError"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { closeSync, fsync, linkSync, openSync, renameSync, writeFileSync } from "node:fs"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { promisify } from "node:util"
import type { Local } from "../Location.js"
import type { Entry, Named, Store } from "./Store.js"

const codeOf = (error: unknown): unknown => (Predicate.hasProperty(error, "code") ? error.code : undefined)

export const isMissing = (error: unknown): boolean => codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR"

export const storageError = (operation: string, location: string, error: unknown): StorageError => {
  const reason = error instanceof Error ? error.message : String(error)
  if (operation === "read" && isMissing(error)) return new FileNotFound({ location })
  if (codeOf(error) === "EACCES" || codeOf(error) === "EPERM") return new AccessDenied({ location, reason })
  return new StorageFailure({ operation, location, reason })
}

/** Runs file system calls, and turns their failure into a storage error about `location`. */
export const attempt = <A>(
  operation: string,
  location: string,
  run: () => Promise<A>
): Effect.Effect<A, StorageError> =>
  Effect.tryPromise({ try: run, catch: (error) => storageError(operation, location, error) })

const unlessMissing = <A>(promise: Promise<A>): Promise<A | undefined> =>
  promise.catch((error: unknown) => (isMissing(error) ? undefined : Promise.reject(error)))

const withFile = async <A>(path: string, flags: string, use: (handle: Fs.FileHandle) => Promise<A>): Promise<A> => {
  const handle = await Fs.open(path, flags)
  try {
    return await use(handle)
  } finally {
    await handle.close()
  }
}

const readExactly = async (handle: Fs.FileHandle, offset: number, length: number): Promise<Uint8Array> => {
  const tooShort = (): Error => new Error(`the file ends before byte ${offset + length}`)
  // A length from a damaged footer must not become a huge allocation.
  if (length > 1 << 20 && (await handle.stat()).size < offset + length) throw tooShort()
  const bytes = Buffer.allocUnsafeSlow(length)
  for (let filled = 0; filled < length;) {
    const { bytesRead } = await handle.read(bytes, filled, Math.min(length - filled, 1 << 30), offset + filled)
    if (bytesRead === 0) throw tooShort()
    filled += bytesRead
  }
  return bytes
}

/** Up to this size, a write to the page cache takes less time than a trip to a thread. */
const smallBytes = 1 << 20

const flush = promisify(fsync)

/** Only the wait for the disk goes to a thread. Opening, linking and renaming cost less than the trip would. */
const sync = async (path: string, flags = "r", fill?: (descriptor: number) => void): Promise<void> => {
  const descriptor = openSync(path, flags)
  try {
    fill?.(descriptor)
    await flush(descriptor)
  } finally {
    closeSync(descriptor)
  }
}

const create = (path: string, content: Uint8Array): Promise<void> =>
  content.length <= smallBytes
    ? sync(path, "wx", (descriptor) => writeFileSync(descriptor, content))
    : Fs.writeFile(path, content, { flag: "wx", flush: true })

/** A link is refused across file systems, and by some of them. */
const linkOrCopy = async (from: string, to: string): Promise<void> => {
  try {
    linkSync(from, to)
  } catch {
    await Fs.copyFile(from, to, Fs.constants.COPYFILE_FICLONE)
  }
}

// Windows cannot open a folder, and journals its entries anyway.
const syncFolder = (path: string): Promise<void> => (process.platform === "win32" ? Promise.resolve() : sync(path))

/** Makes a folder and its missing parents, and puts their names on disk. */
const makeFolder = async (folder: string): Promise<void> => {
  const first = await Fs.mkdir(folder, { recursive: true })
  if (first === undefined) return
  for (let made = folder; made.length >= first.length; made = Path.dirname(made)) await syncFolder(Path.dirname(made))
}

/** Creates a file, and its folder if that is missing. A deletion may remove the folder again as empty. */
const createIn = async <A>(path: string, make: () => Promise<A>, tries = 6): Promise<A> => {
  try {
    return await make()
  } catch (error) {
    if (codeOf(error) !== "ENOENT" || tries === 1) throw error
    await unlessMissing(makeFolder(Path.dirname(path)))
    return createIn(path, make, tries - 1)
  }
}

/** A partition's folder has the value in its name, which must not outlast the last file. */
const removeIfEmpty = async (folder: string): Promise<void> => {
  if (!Path.basename(folder).includes("=")) return
  await Fs.rmdir(folder).then(
    () => removeIfEmpty(Path.dirname(folder)),
    () => {}
  )
}

/** Has `fill` make a temporary file beside the target, and then renames it. */
const publish = <E, R>(
  file: Named<Local>,
  fill: (temporary: string) => Effect.Effect<void, E, R>
): Effect.Effect<void, E | StorageError, R> =>
  Effect.uninterruptibleMask((restore) => {
    const folder = Path.dirname(file.path)
    const temporary = Path.join(folder, `.${randomUUID()}.tmp`)
    const rename = async (): Promise<void> => {
      renameSync(temporary, file.path)
      await syncFolder(folder).catch(async (error: unknown) => {
        await Fs.rm(file.path, { force: true })
        throw error
      })
    }
    return restore(fill(temporary)).pipe(
      Effect.zipRight(attempt("write", file.text, rename)),
      Effect.onExit((exit) =>
        Exit.isSuccess(exit) ? Effect.void : Effect.ignore(attempt("delete", file.text, () => Fs.unlink(temporary)))
      )
    )
  })

/** A write that went on after its fiber ended would outlive the clean-up. */
const change = <A>(file: Named<Local>, run: () => Promise<A>): Effect.Effect<A, StorageError> =>
  Effect.uninterruptible(attempt("write", file.text, run))

const write: Store<Local, never>["write"] = (file, content) =>
  publish(file, (temporary) =>
    content instanceof Uint8Array
      ? change(file, () => createIn(temporary, () => create(temporary, content)))
      : Effect.acquireUseRelease(
          change(file, () => createIn(temporary, () => Fs.open(temporary, "wx"))),
          (handle) =>
            Stream.runForEach(content, (bytes) => change(file, () => handle.writeFile(bytes))).pipe(
              Effect.zipRight(change(file, () => handle.sync()))
            ),
          (handle) => Effect.ignore(change(file, () => handle.close()))
        )
  )

const upload: Store<Local, never>["upload"] = (file, localPath) =>
  publish(file, (temporary) =>
    change(file, async () => {
      await createIn(temporary, () => linkOrCopy(localPath, temporary))
      await sync(temporary)
    })
  )

/** One folder at a time, so that memory does not grow with the tree. Links are not followed. */
const listBelow = (root: Named<Local>, prefix: string): Stream.Stream<Entry, StorageError> => {
  const readFolder = async (): Promise<{ files: Array<Entry>; folders: Array<string> }> => {
    const children = (await unlessMissing(Fs.readdir(Path.join(root.path, prefix), { withFileTypes: true }))) ?? []
    const describe = async (name: string): Promise<Array<Entry>> => {
      const stats = await unlessMissing(Fs.lstat(Path.join(root.path, name)))
      return stats === undefined ? [] : [{ name, size: stats.size, modifiedMs: Math.floor(stats.mtimeMs) }]
    }
    const files = await Promise.all(
      children.filter((child) => child.isFile()).map(({ name }) => describe(prefix + name))
    )
    const folders = children.filter((child) => child.isDirectory()).map(({ name }) => `${prefix}${name}/`)
    return { files: files.flat(), folders }
  }
  return Stream.flatMap(attempt("list", root.text, readFolder), ({ files, folders }) =>
    Stream.concat(
      Stream.fromIterable(files),
      Stream.flatMap(Stream.fromIterable(folders), (folder) => listBelow(root, folder))
    )
  )
}

export const local: Store<Local, never> = {
  read: (file) => attempt("read", file.text, () => Fs.readFile(file.path)),
  readRange: (file, offset, length) =>
    attempt("read", file.text, () => withFile(file.path, "r", (handle) => readExactly(handle, offset, length))),
  readTail: (file, length) =>
    attempt("read", file.text, () =>
      withFile(file.path, "r", async (handle) => {
        const { size } = await handle.stat()
        const count = Math.min(size, length)
        return { bytes: await readExactly(handle, size - count, count), size }
      })
    ),
  write,
  upload,
  list: (folder) => listBelow(folder, ""),
  delete: (files) =>
    Effect.forEach(files, (file) => attempt("delete", file.text, () => unlessMissing(Fs.unlink(file.path))), {
      concurrency: 16,
      discard: true
    }).pipe(
      Effect.zipRight(
        Effect.promise(async () => {
          for (const folder of new Set(files.map(({ path }) => Path.dirname(path)))) await removeIfEmpty(folder)
        })
      )
    )
}
