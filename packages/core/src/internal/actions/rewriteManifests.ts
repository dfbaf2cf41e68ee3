import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as Datum from "@effect-iceberg/format/Datum"
import type { NewEntry } from "@effect-iceberg/format/private/Manifest"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import type { Primitive } from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import type { Table } from "../../Table.js"
import { type Action, makeAction, type Origin } from "../commit/action.js"
import { groupsOf, isRewritable } from "../commit/merge.js"
import { type Options, snapshotStep } from "../commit/snapshot.js"
import { readEntries } from "../manifests/read.js"
import { schemaForSpec, specOf } from "../manifests/specs.js"

/** The ids from here up are of metadata columns, such as row lineage. */
const firstReservedId = 2 ** 31 - 200

/** In partition order, each manifest covers a narrow range, and a filter skips most of them. */
const byPartition = (types: ReadonlyArray<Primitive>): ((a: NewEntry, b: NewEntry) => number) => {
  const comparators = types.map(Datum.comparator)
  return (a, b) => {
    for (const [index, compare] of comparators.entries()) {
      const [one, other] = [a.file.partition[index] ?? null, b.file.partition[index] ?? null]
      const order = one === null || other === null ? Number(other === null) - Number(one === null) : compare(one, other)
      if (order !== 0) return order
    }
    return 0
  }
}

/** The statistics of a dropped column hold its values. Those of position deletes are of no column of the table. */
export const hasDroppedColumns = (schema: TableSchema.TableSchema, { content, columns }: DataFile): boolean =>
  content !== "position-deletes" && [...columns.keys()].some((id) => !isKnown(schema, id))

const isKnown = (schema: TableSchema.TableSchema, id: number): boolean =>
  id >= firstReservedId || TableSchema.fieldById(schema, id) !== undefined

const withoutDroppedColumns = (schema: TableSchema.TableSchema, entry: NewEntry): NewEntry => {
  if (!hasDroppedColumns(schema, entry.file)) return entry
  const columns = new Map([...entry.file.columns].filter(([id]) => isKnown(schema, id)))
  return { ...entry, file: { ...entry.file, columns } }
}

/** Whether a manifest still tells of a file that was removed, or of a column that was dropped. */
const hasRemnants = <R>(table: Table<R>, manifest: ManifestFile): Effect.Effect<boolean, CatalogError, R> => {
  const schema = TableMetadata.currentSchema(table.metadata)
  return Effect.map(readEntries(table, manifest), (entries) =>
    entries.some(({ status, file }) => status === "deleted" || hasDroppedColumns(schema, file))
  )
}

export const isSmall = (manifest: ManifestFile, targetBytes: number): boolean => manifest.length < targetBytes / 2

/**
 * Which manifests are written again.
 *
 * - `untidy`: all but one that is alone of its kind and has no remnants.
 * - `all`: that one too, since its header holds an earlier schema.
 * - `small`: only the small ones, so that the work does not grow with the table.
 */
export type Selection = "untidy" | "all" | "small"

export const rewriteManifests = (options: Options = {}, selection: Selection = "untidy"): Action =>
  makeAction("rewriteManifests", <R>(origin: Origin<R>) => {
    // Later attempts leave alone what others have added since the first, or each would have to start from nothing.
    let chosen: ReadonlySet<string> | undefined

    return snapshotStep(origin, options, ({ table, manifests, hasSpentManifests, targetBytes, writer }) =>
      Effect.gen(function* () {
        const { metadata } = table
        const schema = TableMetadata.currentSchema(metadata)
        const first = (chosen ??= new Set(manifests.map(({ location }) => location)))
        const [newer, earlier] = Arr.partition(manifests, (manifest) => {
          if (selection === "small") return first.has(manifest.location) && isSmall(manifest, targetBytes)
          // Only what an append added is sure to hold no remnants.
          return first.has(manifest.location) || manifest.existingFilesCount !== 0 || manifest.deletedFilesCount !== 0
        })
        const groups = groupsOf(earlier)
        const rewritten = yield* Effect.forEach(groups, (group) =>
          Effect.gen(function* () {
            if (!isRewritable(metadata, group[0])) return group
            const isDue =
              group.length > 1 ||
              selection === "all" ||
              (selection === "untidy" && (yield* hasRemnants(table, group[0])))
            if (!isDue) return group
            const spec = yield* specOf(metadata, group[0].specId)
            const order = byPartition(PartitionSpec.resultTypes(spec, schemaForSpec(metadata, spec)))
            const arrange = (entries: ReadonlyArray<NewEntry>) =>
              entries.map((entry) => withoutDroppedColumns(schema, entry)).toSorted(order)
            return yield* writer.rewrite(group, { arrange })
          })
        )
        const isSame = rewritten.every((group, index) => group === groups[index])
        if (isSame && (selection === "small" || (selection === "untidy" && !hasSpentManifests))) return undefined
        return { operation: "replace", manifests: [...newer, ...rewritten.flat()], added: [], removed: [] }
      })
    )
  })
