import type { CatalogError } from "@effect-iceberg/core/CatalogError"
import type { Access, Files } from "@effect-iceberg/core/FileIO"
import { expect } from "./vitest.js"
import * as Arr from "effect/Array"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { randomBytes } from "node:crypto"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { Feature } from "../FileIOSuite.js"
import { expectFailure } from "./catalogSuite/harness.js"

export interface Fixture {
  /** It is empty, and its name ends in `t1`. */
  readonly folder: string
  readonly at: (name: string) => string
  /** Reaches that folder and no other. */
  readonly files: Files<never>
  readonly open: (changes: Partial<Access<never>>) => Files<never>
}

interface Test {
  readonly title: string
  readonly needs: ReadonlyArray<Feature>
  readonly body: (fixture: Fixture) => Effect.Effect<void, CatalogError, Scope>
}

const test = (title: string, needs: Test["needs"], body: Test["body"]): Test => ({ title, needs, body })

const MiB = 2 ** 20
const digits = Buffer.from("0123456789")
const text = (bytes: Uint8Array): string => Buffer.from(bytes).toString()

const oddNames = [
  "a b",
  "a+b",
  "a%20b",
  "100%",
  "day=2026-01-01/city=São Paulo/(1).parquet",
  "day=a%2Fb/x",
  "東京/🙂",
  "what?x=1#y",
  "a&b<c>'d\"",
  "*$!,;:@[]~",
  "007",
  "__proto__"
]

const expectContent = (files: Files<never>, location: string, bytes: Uint8Array): Effect.Effect<void, CatalogError> =>
  Effect.map(files.read(location), (read) => expect(Buffer.compare(read, bytes), location).toBe(0))

const listed = (files: Files<never>, folder: string): Effect.Effect<ReadonlyArray<string>, CatalogError> =>
  Effect.map(Stream.runCollect(files.list(folder)), (all) => Array.from(all, ({ location }) => location).toSorted())

const inChunks = (bytes: Uint8Array, size: number): Stream.Stream<Uint8Array> =>
  Stream.rechunk(
    Stream.fromIterable(Arr.makeBy(Math.ceil(bytes.length / size), (i) => bytes.subarray(i * size, (i + 1) * size))),
    1
  )

export const tests: ReadonlyArray<Test> = [
  test("reads what it wrote, and replaces a file", [], ({ files, at }) =>
    Effect.gen(function* () {
      for (const bytes of [digits, Buffer.from("other")]) {
        yield* files.write(at("a/b/c"), bytes)
        yield* expectContent(files, at("a/b/c"), bytes)
      }
    })
  ),

  test("reads ranges, and fails on one that passes the end", [], ({ files, at }) =>
    Effect.gen(function* () {
      yield* files.write(at("f"), digits)
      expect(text(yield* files.readRange(at("f"), 0, 10))).toBe("0123456789")
      expect(text(yield* files.readRange(at("f"), 3, 2))).toBe("34")
      expect(text(yield* files.readRange(at("f"), 9, 1))).toBe("9")
      expect(text(yield* files.readRange(at("f"), 4, 0))).toBe("")
      yield* expectFailure(files.readRange(at("f"), 8, 3), "StorageFailure")
      yield* expectFailure(files.readRange(at("f"), 20, 1), "StorageFailure")
    })
  ),

  test("reads a tail and the true size, whatever the hint", [], ({ files, at }) =>
    Effect.gen(function* () {
      yield* files.write(at("f"), digits)
      for (const hint of [undefined, 10, 0, 7, 12, 1000]) {
        const tail = (length: number): Effect.Effect<unknown, CatalogError> =>
          Effect.map(files.readTail(at("f"), length, hint), ({ bytes, size }) => [text(bytes), size])
        expect(yield* tail(4), `hint ${hint}`).toEqual(["6789", 10])
        expect(yield* tail(64), `hint ${hint}`).toEqual(["0123456789", 10])
        expect(yield* tail(0), `hint ${hint}`).toEqual(["", 10])
      }
    })
  ),

  test("writes and reads empty files", ["emptyFiles"], ({ files, at }) =>
    Effect.gen(function* () {
      yield* files.write(at("bytes"), new Uint8Array())
      yield* files.write(at("stream"), Stream.empty)
      for (const location of [at("bytes"), at("stream")]) {
        yield* expectContent(files, location, new Uint8Array())
        for (const hint of [undefined, 0, 1000]) {
          const { bytes, size } = yield* files.readTail(location, 4, hint)
          expect([bytes.length, size]).toEqual([0, 0])
        }
      }
    })
  ),

  test("says that a missing file is missing", [], ({ files, at }) =>
    Effect.gen(function* () {
      yield* expectFailure(files.read(at("none")), "FileNotFound")
      yield* expectFailure(files.readRange(at("none"), 0, 1), "FileNotFound")
      yield* expectFailure(files.readTail(at("none"), 8), "FileNotFound")
    })
  ),

  test("keeps odd names apart", [], ({ files, at }) =>
    Effect.gen(function* () {
      for (const name of oddNames) yield* files.write(at(name), Buffer.from(name))
      for (const name of oddNames) yield* expectContent(files, at(name), Buffer.from(name))
    })
  ),

  test("lists and deletes odd names", ["listing", "deletion"], ({ files, folder, at }) =>
    Effect.gen(function* () {
      for (const name of oddNames) yield* files.write(at(name), digits)
      expect(yield* listed(files, folder)).toEqual(oddNames.map(at).toSorted())
      expect(yield* listed(files, at("day=a%2Fb"))).toEqual([at("day=a%2Fb/x")])
      yield* files.delete(oddNames.map(at))
      expect(yield* listed(files, folder)).toEqual([])
    })
  ),

  test("lists a folder at any depth, and not its neighbours", ["listing"], ({ files, at }) =>
    Effect.gen(function* () {
      for (const name of ["d1/a", "d1/x/y/b", "d10/c", "d1.txt"]) yield* files.write(at(name), digits)
      expect(yield* listed(files, at("d1"))).toEqual([at("d1/a"), at("d1/x/y/b")])
      expect(yield* listed(files, at("d1/"))).toEqual([at("d1/a"), at("d1/x/y/b")])
      expect(yield* listed(files, at("none"))).toEqual([])
      const [entry] = yield* Stream.runCollect(files.list(at("d10")))
      expect(entry?.size).toBe(10)
      expect(Math.abs((entry?.modifiedMs ?? 0) - Date.now())).toBeLessThan(15 * 60_000)
    })
  ),

  test("deletes files, and passes over those that are gone", ["deletion"], ({ files, at }) =>
    Effect.gen(function* () {
      for (const name of ["a", "b", "c", "kept"]) yield* files.write(at(name), digits)
      for (const names of [[], ["a"], ["a"], ["a", "b", "c", "never"]]) yield* files.delete(names.map(at))
      for (const name of ["a", "b", "c"]) yield* expectFailure(files.read(at(name)), "FileNotFound")
      yield* expectContent(files, at("kept"), digits)
    })
  ),

  test("writes streams that are small, a whole number of parts, and more", [], ({ files, at }) =>
    Effect.gen(function* () {
      for (const size of [1000, 8 * MiB, 17 * MiB + 1]) {
        const bytes = randomBytes(size)
        yield* files.write(at(`${size}`), inChunks(bytes, 3 * MiB + 7))
        yield* expectContent(files, at(`${size}`), bytes)
      }
    })
  ),

  test("uploads a local file, which may then be deleted", [], ({ files, at }) =>
    Effect.gen(function* () {
      const scratch = yield* Effect.acquireRelease(
        Effect.promise(() => mkdtemp(join(tmpdir(), "effect-iceberg-"))),
        (made) => Effect.promise(() => rm(made, { recursive: true }))
      )
      const path = join(scratch, "source")
      for (const bytes of [digits, randomBytes(9 * MiB)]) {
        yield* Effect.promise(() => writeFile(path, bytes))
        yield* files.upload(at("f"), path)
        yield* Effect.promise(() => rm(path))
        yield* expectContent(files, at("f"), bytes)
      }
      yield* expectFailure(files.upload(at("g"), path), "StorageFailure")
    })
  ),

  test("leaves no file when the stream fails or the write is interrupted", [], ({ files, at }) =>
    Effect.gen(function* () {
      const start = Stream.succeed(new Uint8Array(9 * MiB))
      const failed = yield* Effect.either(files.write(at("f"), Stream.concat(start, Stream.fail("the source broke"))))
      expect(failed).toEqual(Either.left("the source broke"))
      yield* expectFailure(files.read(at("f")), "FileNotFound")

      const stalled = yield* Deferred.make<void>()
      const stall = Effect.zipRight(Deferred.succeed(stalled, undefined), Effect.never)
      const writing = yield* Effect.fork(files.write(at("f"), Stream.concat(start, stall)))
      yield* Effect.raceFirst(stalled, Fiber.join(writing))
      yield* Fiber.interrupt(writing)
      yield* expectFailure(files.read(at("f")), "FileNotFound")
    })
  ),

  test("reaches nothing outside what was granted", [], ({ files, folder, at, open }) =>
    Effect.gen(function* () {
      const neighbour = `${folder}0/f`
      yield* expectFailure(files.read(neighbour), "AccessDenied")
      yield* expectFailure(files.locate(neighbour), "AccessDenied")
      yield* expectFailure(files.write(neighbour, digits), "AccessDenied")
      yield* expectFailure(Stream.runDrain(files.list(`${folder}0`)), "AccessDenied")
      const escape = yield* Effect.either(files.write(at("../t10/f"), digits))
      expect(["AccessDenied", "Invalid"]).toContain(Either.isLeft(escape) && escape.left._tag)

      yield* files.write(at("f"), digits)
      yield* expectFailure(files.delete([at("f"), neighbour]), "AccessDenied")
      yield* expectFailure(open({ grants: [], signer: undefined }).read(at("f")), "AccessDenied")
      yield* expectContent(files, at("f"), digits)
    })
  ),

  test("gives each file of each scope its own cache key", [], ({ files, at, open }) =>
    Effect.gen(function* () {
      const other = open({ cacheScope: "other" })
      const located = yield* Effect.all([files.locate(at("a")), files.locate(at("b")), other.locate(at("a"))])
      expect(new Set(located.map(({ cacheKey }) => cacheKey)).size).toBe(3)
      expect(yield* open({}).locate(at("a"))).toEqual(located[0])
    })
  )
]
