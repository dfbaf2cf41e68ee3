/** Reads a table a few files at a time, so that the first rows come early and the local disk holds little. */
import type { Batch } from "@effect-iceberg/core/Batch"
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { Task } from "@effect-iceberg/core/Scan"
import * as Chunk from "effect/Chunk"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Limits } from "../limits.js"
import { sum } from "../numbers.js"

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
