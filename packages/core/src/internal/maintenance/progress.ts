/** Long work that tells how far it is. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import * as Removals from "../../private/Removals.js"
import type { Table } from "../../Table.js"
import { concurrency } from "../manifests/read.js"

export interface Progress {
  readonly step: "compact" | "read-manifest-lists" | "read-manifests" | "list-files" | "delete-files"
  readonly done: number
  readonly total: number | undefined
}

export type Report = (progress: Progress) => Effect.Effect<void>

export const silent: Report = () => Effect.void

/** The most that S3 deletes in one request. */
const deleteBatch = 1000

export const forEachReporting = <A, E, R>(
  items: ReadonlyArray<A>,
  step: Progress["step"],
  report: Report,
  work: (item: A) => Effect.Effect<void, E, R>
): Effect.Effect<void, E, R> =>
  Effect.suspend(() => {
    let done = 0
    const advance = (): Effect.Effect<void> => report({ step, done: ++done, total: items.length })
    return Effect.forEach(items, (item) => Effect.flatMap(work(item), advance), { concurrency, discard: true })
  })

export const deleteReporting = <R>(
  table: Table<R>,
  locations: ReadonlyArray<string>,
  report: Report
): Effect.Effect<void, CatalogError, R> =>
  Effect.forEach(
    Arr.chunksOf(locations, deleteBatch),
    (batch, index) =>
      Effect.flatMap(Effect.ensuring(table.files.delete(batch), Removals.announce(batch)), () =>
        report({ step: "delete-files", done: index * deleteBatch + batch.length, total: locations.length })
      ),
    { discard: true }
  )
