import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { sum } from "../../private/sum.js"
import { type Action, makeAction } from "../commit/action.js"
import { isData, referencedBy, replacer } from "../commit/replace.js"
import { headOf, type Options, snapshotStep } from "../commit/snapshot.js"

export interface FileRewrite extends Options {
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
}

const rowsIn = (files: ReadonlyArray<DataFile>): number => sum(files, (file) => file.recordCount)

export const rewriteFiles = (rewrite: FileRewrite): Action =>
  makeAction("rewriteFiles", (origin) =>
    Effect.gen(function* () {
      const { metadata } = origin.start
      const [addedDeletes, addedData] = Arr.partition(rewrite.added, isData)
      const [removedDeletes, removedData] = Arr.partition(rewrite.removed, isData)
      if (addedDeletes.some((file) => referencedBy([file]).length === 0)) {
        return yield* new Unsupported({ feature: "a rewrite into delete files that do not name one data file each" })
      }
      if (rowsIn(addedData) > rowsIn(removedData)) {
        const reason = `A rewrite cannot add rows: it has ${rowsIn(addedData)} in place of ${rowsIn(removedData)}`
        return yield* new Invalid({ reason })
      }

      // Under the start's sequence number, equality deletes that others commit meanwhile apply to the new files too.
      // A snapshot of this same transaction has no final number yet.
      const head = headOf(metadata, rewrite.branch)
      const sequenceNumber =
        head && !origin.workspace.snapshotIds.has(head.snapshotId) ? head.sequenceNumber : undefined
      const globalSpecs = new Set(metadata.specs.filter(PartitionSpec.isUnpartitioned).map((spec) => spec.specId))
      const carriesOver = (deletes: DataFile): boolean =>
        deletes.content === "equality-deletes" &&
        sequenceNumber !== undefined &&
        (globalSpecs.has(deletes.specId) || addedData.every((file) => file.specId === deletes.specId))

      const specIds = new Set(rewrite.removed.map((file) => file.specId))
      const replace = yield* replacer(origin, {
        branch: rewrite.branch,
        added: [...rewrite.added],
        removedData: new Set(removedData.map((file) => file.location)),
        // Deletes that nothing takes the place of may still apply to files that stay.
        removedDeletes: removedDeletes.filter((file) => addedDeletes.length > 0 && file.content === "position-deletes"),
        sweepsDeletes: removedData.length === 0 && removedDeletes.length > 0,
        referenced: new Set(referencedBy(addedDeletes)),
        sequenceNumber,
        isLikely: (manifest) => specIds.has(manifest.specId),
        clashes: (deletes) => !carriesOver(deletes)
      })

      const isEmpty = rewrite.added.length + rewrite.removed.length === 0 && rewrite.summary === undefined
      return yield* snapshotStep(origin, rewrite, (basis) =>
        isEmpty
          ? Effect.succeed(undefined)
          : Effect.map(replace(basis), (files) => ({ ...files, operation: "replace" }))
      )
    })
  )
