/** Gets the files of an import onto the engine's disk, as UTF-8 if they are text, and from there into a sandbox. */
import type { Format, Options, Source } from "@effect-iceberg/core/Importer"
import { LimitExceeded } from "@effect-iceberg/core/QueryError"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { createReadStream, linkSync } from "node:fs"
import { link, mkdtemp, open, realpath, rm, stat } from "node:fs/promises"
import { join } from "node:path"
import { pipeline } from "node:stream"
import { createGunzip } from "node:zlib"
import type { EngineError } from "../driver/errors.js"
import type { Sandbox } from "../driver/Sandbox.js"
import { mebibyte } from "../limits.js"

export interface LocalFile {
  /** What messages call it. */
  readonly label: string
  readonly format: Format
  readonly path: string
  readonly size: number
}

const formatsByExtension = new Map<string, Format>([
  ["csv", "csv"],
  ["tsv", "csv"],
  ["json", "json"],
  ["ndjson", "ndjson"],
  ["jsonl", "ndjson"],
  ["parquet", "parquet"]
])

/** How a message names an option, for programs and for the command line. */
export const option = (
  name: keyof Options,
  flag = name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)
): string => `${name} (--${flag})`

export const notUtf8 = (label: string): Invalid =>
  new Invalid({ reason: `${label} is not UTF-8: give its ${option("encoding")}, such as windows-1252 or utf-16` })

export const unreadable =
  (label: string) =>
  (error: unknown): Invalid =>
    new Invalid({ reason: `Could not read ${label}: ${error instanceof Error ? error.message : String(error)}` })

const isCompressed = (path: string): boolean => /\.gz$/i.test(path)

const formatOf = (source: unknown, label: string, { format }: Options): Effect.Effect<Format, Invalid> => {
  const extension = typeof source === "string" ? /\.(\w+?)(?:\.gz)?$/i.exec(source)?.[1] : undefined
  const found = format ?? formatsByExtension.get(extension?.toLowerCase() ?? "")
  if (found !== undefined) return Effect.succeed(found)
  return new Invalid({ reason: `Give the ${option("format")} of ${label}: csv, json, ndjson or parquet` })
}

const bytesOf = (path: string): Stream.Stream<Uint8Array, Invalid> =>
  Stream.acquireRelease(
    Effect.sync(() => createReadStream(path, { highWaterMark: mebibyte })),
    (file) => Effect.sync(() => file.destroy())
  ).pipe(
    Stream.flatMap((file) =>
      Stream.fromAsyncIterable<Uint8Array, Invalid>(
        isCompressed(path) ? pipeline(file, createGunzip(), () => undefined) : file,
        unreadable(path)
      )
    )
  )

const asUtf8 = <E, R>(bytes: Stream.Stream<Uint8Array, E, R>, label: string, encoding: string | undefined) =>
  Effect.try({
    try: () => new TextDecoder(encoding, { fatal: true }),
    catch: () => new Invalid({ reason: `The encoding "${encoding}" is not known` })
  }).pipe(
    Effect.map((decoder) => {
      const decode = (piece?: Uint8Array): Effect.Effect<Uint8Array, Invalid> =>
        Effect.try({
          try: () => {
            const text = decoder.decode(piece, { stream: piece !== undefined })
            // UTF-16 in the other byte order decodes without an error, and its mark becomes this noncharacter.
            if (text.startsWith("\ufffe")) throw new TypeError("The byte order is wrong")
            return Buffer.from(text)
          },
          catch: () =>
            encoding === undefined ? notUtf8(label) : new Invalid({ reason: `${label} is not ${encoding}` })
        })
      return Stream.concat(Stream.mapEffect(bytes, decode), decode())
    }),
    Stream.unwrap
  )

const onDisk = <A>(work: () => Promise<A>): Effect.Effect<A, LimitExceeded> =>
  Effect.tryPromise({
    try: work,
    catch: (error) =>
      new LimitExceeded({ limit: "disk", reason: `the engine's temporary folder failed: ${String(error)}` })
  })

/** The files last as long as the scope. A file on the same file system is linked, and others count against `maxBytes`. */
export const gather = <E, R>(
  sources: ReadonlyArray<Source<E, R>>,
  options: Options,
  { maxBytes, root }: { readonly maxBytes: number; readonly root: string }
): Effect.Effect<ReadonlyArray<LocalFile>, Invalid | LimitExceeded | E, R | Scope> =>
  Effect.gen(function* () {
    const folder = yield* Effect.acquireRelease(
      onDisk(() => mkdtemp(join(root, "import-"))),
      (path) => Effect.promise(() => rm(path, { recursive: true, force: true }))
    )
    let copied = 0

    const copy = (bytes: Stream.Stream<Uint8Array, Invalid | E, R>, path: string) =>
      Effect.acquireUseRelease(
        onDisk(() => open(path, "wx")),
        (file) =>
          Stream.runForEach(bytes, (piece) =>
            Effect.gen(function* () {
              if (!Predicate.isUint8Array(piece))
                return yield* new Invalid({ reason: "An import takes a stream of bytes" })
              if ((copied += piece.length) > maxBytes) {
                return yield* new LimitExceeded({ limit: "disk", reason: `the files take more than ${maxBytes} bytes` })
              }
              yield* onDisk(() => file.writeFile(piece))
              yield* options.onProgress?.({ task: "bytes read", done: copied, total: undefined }) ?? Effect.void
            })
          ),
        (file) => Effect.promise(() => file.close())
      )

    const linked = async (source: string, path: string): Promise<boolean> =>
      (await stat(source)).isFile() &&
      link(await realpath(source), path).then(
        () => true,
        () => false
      )

    return yield* Effect.forEach(sources, (source, index) =>
      Effect.gen(function* () {
        const label = typeof source === "string" ? source : sources.length > 1 ? `stream ${index + 1}` : "the stream"
        const format = yield* formatOf(source, label, options)
        // DuckDB would take some names for patterns, and others for a kind of compression.
        const path = join(folder, String(index))
        // Its reader of JSON knows no byte-order mark, and that of CSV few encodings.
        const isDecoded = format === "csv" ? options.encoding !== undefined : format !== "parquet"
        const isAsItLies = typeof source === "string" && !isDecoded && !isCompressed(source)
        if (!isAsItLies || !(yield* Effect.tryPromise({ try: () => linked(source, path), catch: unreadable(label) }))) {
          const bytes: Stream.Stream<Uint8Array, Invalid | E, R> = typeof source === "string" ? bytesOf(source) : source
          yield* copy(isDecoded ? asUtf8(bytes, label, options.encoding) : bytes, path)
        }
        const { size } = yield* onDisk(() => stat(path))
        return size > 0 ? { label, format, path, size } : yield* new Invalid({ reason: `${label} is empty` })
      })
    )
  })

/** The path under which the sandbox can open the file. */
export const lend = (sandbox: Sandbox, file: LocalFile): Effect.Effect<string, EngineError> =>
  Effect.map(sandbox.folder, (folder) => {
    const path = join(folder, sandbox.uniqueName("import"))
    linkSync(file.path, path)
    return path
  })
