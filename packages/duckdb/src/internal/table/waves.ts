/** Reads a table a few files at a time, so that the first rows come early and the local disk holds little. */
import type { Batch } from "@effect-iceberg/core/Batch"
import { sum } from "@effect-iceberg/core/private/sum"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Limits } from "../limits.js"

export const fitsOneWave = (tasks: ReadonlyArray<Task>, { waveBytes, waveFiles }: Limits): boolean =>
  tasks.length <= 1 || (tasks.length <= waveFiles && sum(tasks, ({ file }) => file.sizeInBytes) <= waveBytes)

/** The first wave has `firstFiles` files, and each later one up to four times as many as the one before. */
export const inWaves = <R>(
  tasks: Stream.Stream<Task, QueryError, R>,
  firstFiles: number,
  { waveBytes, waveFiles }: Limits
): Stream.Stream<ReadonlyArray<Task>, QueryError, R> =>
  Stream.suspend(() => {
    let wave: Array<Task> = []
    let bytes = 0
    let files = Math.min(firstFiles, waveFiles)
    const take = (): ReadonlyArray<Task> => {
      const full = wave
      wave = []
      bytes = 0
      files = Math.min(waveFiles, 4 * files)
      return full
    }
    return tasks.pipe(
      Stream.filterMap((task) => {
        bytes += task.file.sizeInBytes
        return wave.push(task) >= files || bytes >= waveBytes ? Option.some(take()) : Option.none()
      }),
      Stream.concat(Stream.suspend(() => Stream.fromChunk(wave.length > 0 ? Chunk.of(take()) : Chunk.empty())))
    )
  })

/** A wave whose files are there, and SQL for its rows. Both last until the next wave is pulled. */
export interface OpenWave {
  readonly tasks: ReadonlyArray<Task>
  readonly sql: string
}

/** Opens each wave in a scope of its own, and the next one already while it is read, if `mayGoAhead` allows that. */
export const openInTurn = <R>(
  waves: Stream.Stream<ReadonlyArray<Task>, QueryError, R>,
  open: (tasks: ReadonlyArray<Task>) => Effect.Effect<string, QueryError, R | Scope.Scope>,
  mayGoAhead: (tasks: ReadonlyArray<Task>) => boolean
): Stream.Stream<OpenWave, QueryError, R> =>
  Stream.flatMap(Stream.scoped(Effect.scope), (whole) => {
    const begin = Effect.fnUntraced(function* (tasks: ReadonlyArray<Task>) {
      const scope = yield* Scope.fork(whole, ExecutionStrategy.sequential)
      return { scope, opening: yield* Effect.forkIn(Scope.extend(open(tasks), scope), scope) }
    })
    let ahead: Effect.Effect.Success<ReturnType<typeof begin>> | undefined

    const take = Effect.fnUntraced(function* (tasks: ReadonlyArray<Task>, next: Option.Option<ReadonlyArray<Task>>) {
      const { opening, scope } = ahead ?? (yield* begin(tasks))
      yield* Effect.addFinalizer((exit) => Scope.close(scope, exit))
      const sql = yield* Effect.flatten(Fiber.await(opening))
      ahead = Option.isSome(next) && mayGoAhead(next.value) ? yield* begin(next.value) : undefined
      return { tasks, sql }
    })
    return Stream.flatMap(Stream.zipWithNext(waves), ([tasks, next]) => Stream.scoped(take(tasks, next)))
  })

/** Ends as soon as it has given `limit` rows. */
export const takeRows = <E, R>(batches: Stream.Stream<Batch, E, R>, limit: number): Stream.Stream<Batch, E, R> =>
  batches.pipe(
    Stream.mapAccum(limit, (left, batch) => {
      const cut =
        batch.rowCount <= left
          ? batch
          : { ...batch, rowCount: left, values: batch.values.map((cells) => cells.slice(0, left)) }
      return [left - cut.rowCount, { batch: cut, isLast: cut.rowCount === left }]
    }),
    Stream.takeUntil(({ isLast }) => isLast),
    Stream.map(({ batch }) => batch)
  )
