import { getHeapStatistics } from "node:v8"
import { Deferred, Effect, Exit, Fiber, Stream } from "effect"
import { expect, it } from "vitest"
import { collect } from "../src/internal/collect.js"

// Every row holds the same string, so a batch counts for a tenth of the budget and takes next to nothing.
const text = "x".repeat(2 ** 20)
const rowCount = Math.floor(getHeapStatistics().heap_size_limit / 4 / 10 / (text.length + 100))
const tenth = { columns: [{ name: "s", type: "VARCHAR" }], rowCount, values: [Array(rowCount).fill(text)] }

const tenths = (count, before = Effect.void) =>
  collect(Stream.concat(Stream.fromIterable(Array(count).fill(tenth)), Stream.execute(before)), () =>
    Effect.succeed([1])
  )

it("results that are collected at once share one budget, and the largest gives way", () =>
  Effect.runPromise(
    Effect.gen(function* () {
      const [holding, gate] = [yield* Deferred.make(), yield* Deferred.make()]
      const large = yield* Effect.fork(tenths(8, Effect.zipRight(Deferred.succeed(holding, 0), Deferred.await(gate))))
      yield* Deferred.await(holding)
      expect(yield* tenths(4)).toHaveLength(4)
      yield* Deferred.succeed(gate, 0)
      expect(yield* Effect.flip(Fiber.join(large))).toMatchObject({ _tag: "LimitExceeded", limit: "memory" })

      // What ended, in any way, no longer counts.
      expect(Exit.isFailure(yield* Effect.exit(tenths(5, Effect.fail("broken"))))).toBe(true)
      expect(yield* tenths(9)).toHaveLength(9)
    })
  ))
