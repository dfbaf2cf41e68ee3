/** The commits of callers who may only append, or only change rows. */
import type { TableCommit } from "@effect-iceberg/core/CatalogBackend"
import { CommitConflict, Forbidden } from "@effect-iceberg/core/CatalogError"
import { onlyAdds } from "@effect-iceberg/core/private/Appends"
import type { Table } from "@effect-iceberg/core/Table"
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { Ref, Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableRequirement from "@effect-iceberg/format/TableRequirement"
import * as Effect from "effect/Effect"
import type { Result } from "./route.js"

const allowed = {
  append: { what: "append to", operations: ["append"] },
  rows: { what: "change the rows of", operations: ["append", "overwrite", "delete"] }
}

const keepsRetention = (before: Ref | undefined, after: Ref): boolean =>
  (["minSnapshotsToKeep", "maxSnapshotAgeMs", "maxRefAgeMs"] as const).every((key) => before?.[key] === after[key])

/** Whether the commit's own snapshots lead from `head` to `id`. */
const leadsFrom = (head: bigint | undefined, id: bigint | undefined, added: ReadonlyMap<bigint, Snapshot>): boolean => {
  for (let steps = added.size; id !== head; steps--) {
    const snapshot = id === undefined || steps === 0 ? undefined : added.get(id)
    if (snapshot === undefined) return false
    id = snapshot.parentSnapshotId
  }
  return true
}

/**
 * Refuses all but new snapshots and branches that move forward to them. It gives the commit with requirements that
 * hold it to the table that was checked.
 */
export const limit = (table: Table, commit: TableCommit, access: keyof typeof allowed): Result<TableCommit> =>
  Effect.gen(function* () {
    const { metadata } = table
    const { operations, what } = allowed[access]
    const refuse = (act: string): Forbidden =>
      new Forbidden({ reason: `the caller may only ${what} ${Identifier.format(table.identifier)}, and not ${act}` })

    // A commit that only lost a race must be told so, in order to try again.
    for (const requirement of commit.requirements) {
      const reason = TableRequirement.violation(requirement, metadata)
      if (reason !== undefined) return yield* new CommitConflict({ reason })
    }

    const added = new Map<bigint, Snapshot>()
    const refs = new Map(metadata.refs)
    for (const update of commit.updates) {
      if (update.action === "add-snapshot") {
        const { snapshot } = update
        const {
          parentSnapshotId: parentId,
          summary: { operation = "replace" }
        } = snapshot
        if (!operations.includes(operation)) return yield* refuse(`add a snapshot whose operation is ${operation}`)
        const parent =
          parentId === undefined ? undefined : (added.get(parentId) ?? TableMetadata.snapshotById(metadata, parentId))
        if (access === "append" && !(yield* onlyAdds(table, parent, snapshot))) {
          return yield* refuse("remove a file or add a delete file")
        }
        added.set(snapshot.snapshotId, snapshot)
      } else if (update.action === "set-snapshot-ref") {
        const { name, ref } = update
        const before = refs.get(name)
        const isBranch = ref.type === "branch" && (name === "main" || before?.type === "branch")
        if (!isBranch || !keepsRetention(before, ref) || !leadsFrom(before?.snapshotId, ref.snapshotId, added)) {
          return yield* refuse(`set ${name} to anything but a snapshot that follows its head`)
        }
        refs.set(name, ref)
      } else {
        return yield* refuse(`make the update ${update.action}`)
      }
    }
    return {
      ...commit,
      requirements: [...commit.requirements, ...TableRequirement.forUpdates(metadata, commit.updates)]
    }
  })
