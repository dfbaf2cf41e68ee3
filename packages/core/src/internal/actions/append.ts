import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Effect from "effect/Effect"
import type { CommitError } from "../../CommitError.js"
import { type Action, makeAction, type Origin } from "../commit/action.js"
import { merge } from "../commit/merge.js"
import { checkNewFiles, checkStillSuited } from "../commit/newFiles.js"
import { type Basis, type Contents, type Options, snapshotStep } from "../commit/snapshot.js"

const contentsOf = Effect.fnUntraced(function* <R>(
  origin: Origin<R>,
  added: ReadonlyArray<DataFile>,
  { manifests, table, writer }: Basis<R>
): Effect.fn.Return<Contents, CommitError, R> {
  yield* checkStillSuited(origin, table, added)
  const all = [...(yield* writer.add(added)), ...manifests]
  return { operation: "append", manifests: yield* merge(table.metadata, writer, all), added, removed: [] }
})

export const append = (files: ReadonlyArray<DataFile>, options: Options = {}): Action =>
  makeAction("append", (origin) => {
    const added = [...files]
    const deletes = added.find((file) => file.content !== "data")
    if (deletes) return new Invalid({ reason: `Cannot append ${deletes.location}: it is a delete file` })
    const isEmpty = added.length === 0 && options.summary === undefined
    return Effect.flatMap(checkNewFiles(origin.start.metadata, added), () =>
      snapshotStep(origin, options, (basis) => (isEmpty ? Effect.succeed(undefined) : contentsOf(origin, added, basis)))
    )
  })
