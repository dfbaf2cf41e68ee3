import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Expression from "@effect-iceberg/format/Expression"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { CommitError } from "../../CommitError.js"
import { type Action, makeAction, type Origin } from "../commit/action.js"
import { addedBy, concurrentSnapshots } from "../commit/history.js"
import { isData, referencedBy, replacer } from "../commit/replace.js"
import { conflict, type Contents, type Options, type Basis, snapshotStep } from "../commit/snapshot.js"
import { makePruner, type Pruner } from "../manifests/pruner.js"
import { concurrency } from "../manifests/read.js"

export interface RowChange extends Options {
  readonly operation: "delete" | "update" | "merge" | "overwrite"
  readonly readFilter: Expression.Expression
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
  readonly referencedDataFiles?: ReadonlyArray<string> | undefined
}

/** The filter follows its columns through renames and widening. If one was dropped, anything may match. */
const prunerFor = (metadata: TableMetadata.TableMetadata, filter: Expression.Bound): Pruner => {
  const schema = TableMetadata.currentSchema(metadata)
  const rebound = Expression.bind(Expression.unbind(filter, schema), schema)
  return makePruner(
    metadata,
    schema,
    Either.getOrElse(rebound, () => Expression.alwaysTrue)
  )
}

/** Refuses the change if others added rows or deletes that it would have read. */
const checkIsolation = <R>(
  origin: Origin<R>,
  basis: Basis<R>,
  change: RowChange,
  filter: Expression.Bound
): Effect.Effect<void, CommitError, R> =>
  Effect.gen(function* () {
    const { table } = basis
    const { operation, added } = change
    const level = yield* TableProperties.get(table.metadata.properties, `write.${operation}.isolation-level`)
    const snapshots = yield* concurrentSnapshots(origin, basis, change.branch)
    if (snapshots.length === 0) return

    const pruner = prunerFor(table.metadata, filter)
    const refuseAdded = (content: "data" | "deletes", what: string): Effect.Effect<void, CommitError, R> =>
      Effect.forEach(
        snapshots,
        (snapshot) =>
          Effect.flatMap(addedBy(table, snapshot, content, pruner), ([entry]) =>
            entry === undefined
              ? Effect.void
              : conflict(table, `snapshot ${snapshot.snapshotId} added ${entry.file.location}, which may ${what}`)
          ),
        { concurrency, discard: true }
      )

    if (level === "serializable") yield* refuseAdded("data", "hold rows that the change should have read")
    // Deleting a row twice is harmless, but writing a deleted row anew revives it.
    if (operation === "overwrite" || (operation !== "delete" && !added.every(isData))) {
      yield* refuseAdded("deletes", "delete rows that the change read")
    }
  })

const operationOf = ({ added, removed }: RowChange): Contents["operation"] => {
  if (!added.some(isData)) return "delete"
  return added.every(isData) && removed.length === 0 ? "append" : "overwrite"
}

export const changeRows = (change: RowChange): Action =>
  makeAction("changeRows", (origin) =>
    Effect.gen(function* () {
      const { metadata } = origin.start
      const schema = TableMetadata.currentSchema(metadata)
      const filter = yield* Expression.bind(change.readFilter, schema)
      const [absorbed, rewritten] = Arr.partition(change.removed, isData)
      const removedData = new Set(rewritten.map((file) => file.location))
      const referenced = new Set([...referencedBy(change.added), ...(change.referencedDataFiles ?? [])])
      const vectored = new Set(referencedBy(change.added.filter((file) => file.format === "PUFFIN")))

      const replace = yield* replacer(origin, {
        branch: change.branch,
        added: [...change.added],
        removedData,
        // A delete file that spans several data files must stay for the sake of the others.
        removedDeletes: absorbed.filter((file) => referencedBy([file]).some((path) => referenced.has(path))),
        referenced,
        isLikely: makePruner(metadata, schema, filter).mayMatch,
        // A new vector hides every other position delete of its file, also those that it never saw.
        clashes: (deletes, { location }) =>
          change.operation !== "delete" ||
          removedData.has(location) ||
          (vectored.has(location) && deletes.content === "position-deletes")
      })

      const isEmpty = change.added.length + change.removed.length === 0 && change.summary === undefined
      return yield* snapshotStep(origin, change, (basis) =>
        Effect.gen(function* () {
          if (isEmpty) return undefined
          yield* checkIsolation(origin, basis, change, filter)
          return { ...(yield* replace(basis)), operation: operationOf(change) }
        })
      )
    })
  )
