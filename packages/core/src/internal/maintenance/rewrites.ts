/** The rewriting of files that upkeep and erasure share. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import * as RowChanges from "../../private/RowChanges.js"
import type { QueryError } from "../../QueryError.js"
import * as Scan from "../../Scan.js"
import { refresh, type Table } from "../../Table.js"
import type { Compaction, CompactOptions, TableWriter } from "../../TableWriter.js"
import { fileKey } from "../commit/manifestWriter.js"
import { concurrency, listManifests, live, readEntries } from "../manifests/read.js"
import { commitTo } from "../write/target.js"
import { type Report, silent } from "./progress.js"

/** Compacts the table's latest state, and does so again after a conflict. */
export const compact = <R>(
  table: Table<R>,
  { all, worthwhile }: Pick<CompactOptions, "all" | "worthwhile">,
  report: Report = silent
): Effect.Effect<Compaction, QueryError, R | TableWriter> => {
  const onProgress: CompactOptions["onProgress"] = ({ done, total }) => report({ step: "compact", done, total })
  const attempt = Effect.flatMap(refresh(table), (latest) =>
    commitTo<Compaction, QueryError, never, R>(latest, (writer, transaction) =>
      writer.compact(transaction, { all, worthwhile, onProgress })
    )
  )
  return RowChanges.inTurnAt(table, RowChanges.redoOnConflict(attempt))
}

/** The table's delete files that apply to none of its data files. */
export const danglingDeletes = <R>(table: Table<R>): Effect.Effect<ReadonlyArray<DataFile>, CatalogError, R> =>
  Effect.gen(function* () {
    const manifests = yield* listManifests(table, TableMetadata.currentSnapshot(table.metadata))
    const entries = yield* Effect.forEach(
      manifests.filter((manifest) => manifest.content === "deletes"),
      (manifest) => readEntries(table, manifest, { statuses: live }),
      { concurrency }
    )
    const files = entries.flat().map((entry) => entry.file)
    if (files.length === 0) return []
    const needed = new Set<DataFile>()
    for (const task of (yield* Scan.plan(table)).tasks) for (const file of task.deletes) needed.add(file)
    const keys = new Set(Array.from(needed, fileKey))
    return files.filter((file) => !keys.has(fileKey(file)))
  })
