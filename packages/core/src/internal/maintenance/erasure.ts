/** Removes every trace of a table's deleted rows and dropped columns. */
import { type FormatError, Invalid } from "@effect-iceberg/format/FormatError"
import * as Identifier from "@effect-iceberg/format/Identifier"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Action from "../../Action.js"
import type { CommitError } from "../../CommitError.js"
import type { Erased, EraseOptions } from "../../Maintenance.js"
import type { QueryError } from "../../QueryError.js"
import * as Scan from "../../Scan.js"
import { refresh, type Table } from "../../Table.js"
import type { TableWriter } from "../../TableWriter.js"
import * as Transaction from "../../Transaction.js"
import { hasDroppedColumns, rewriteManifests } from "../actions/rewriteManifests.js"
import { makeAction, type Updates } from "../commit/action.js"
import { expireSnapshots } from "./expiry.js"
import { cutoffOf, list, unreachedOf } from "./orphans.js"
import { checkDeletable, isOwnedBy, outerFolders } from "./ownFiles.js"
import { deleteReporting, silent } from "./progress.js"
import { manifestsOf, placeOf } from "./reachable.js"
import { compact, danglingDeletes } from "./rewrites.js"
import { isMetadataFile } from "./strayMetadata.js"

type Metadata = TableMetadata.TableMetadata

const idsOf = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<number> =>
  fields.flatMap(({ id, type }) => [id, ...idsOf(Type.children(type))])

/** The earlier schemas that have a column which the table has dropped. */
const schemasWithDropped = (metadata: Metadata): ReadonlyArray<TableSchema.TableSchema> => {
  const current = new Set(idsOf(TableMetadata.currentSchema(metadata).fields))
  return metadata.schemas.filter(({ fields }) => idsOf(fields).some((id) => !current.has(id)))
}

/** Removes the specs and schemas that only told of dropped columns, as far as no snapshot still needs them. */
const layoutRemovals = (metadata: Metadata, usedSpecs: ReadonlySet<number>): Either.Either<Updates, FormatError> =>
  Either.map(NameMapping.fromProperties(metadata.properties), (mapping) => {
    const current = TableMetadata.currentSchema(metadata)
    const droppedSources = ({ fields }: Metadata["specs"][number]): ReadonlyArray<number> =>
      fields.map(({ sourceId }) => sourceId).filter((id) => TableSchema.fieldById(current, id) === undefined)
    const [kept, unused] = Arr.partition(
      metadata.specs,
      (spec) => spec.specId !== metadata.defaultSpecId && !usedSpecs.has(spec.specId) && droppedSources(spec).length > 0
    )
    const isNeeded = (schema: TableSchema.TableSchema): boolean =>
      metadata.snapshots.some(({ schemaId }) => schemaId === schema.schemaId) ||
      kept.flatMap(droppedSources).some((id) => TableSchema.fieldById(schema, id) !== undefined)
    const schemaIds = schemasWithDropped(metadata).flatMap((schema) => (isNeeded(schema) ? [] : [schema.schemaId]))
    const known = (fields: NameMapping.NameMapping): NameMapping.NameMapping =>
      fields
        .filter(({ fieldId }) => fieldId === undefined || TableSchema.fieldById(current, fieldId) !== undefined)
        .map((field) => ({ ...field, fields: known(field.fields) }))

    const updates: Array<Updates[number]> = []
    if (unused.length > 0) updates.push({ action: "remove-partition-specs", specIds: unused.map((one) => one.specId) })
    if (schemaIds.length > 0) updates.push({ action: "remove-schemas", schemaIds })
    if (mapping) updates.push({ action: "set-properties", updates: NameMapping.toProperties(known(mapping)) })
    return updates
  })

const forgetDroppedColumns: Action.Action = makeAction("erase", () =>
  Effect.succeed((table) =>
    Effect.flatMap(manifestsOf({ table, report: silent }, table.metadata.snapshots), (manifests) =>
      layoutRemovals(table.metadata, new Set(Array.from(manifests.values(), ({ specId }) => specId)))
    )
  )
)

/** All snapshots but this one and those that came of it. A catalog may list them in any order. */
const notBuiltOn = (metadata: Metadata, first: bigint | undefined): ReadonlyArray<bigint> => {
  const children = Arr.groupBy(metadata.snapshots, ({ parentSnapshotId }) => String(parentSnapshotId))
  const later = new Set(first === undefined ? [] : [first])
  for (const id of later) for (const child of children[String(id)] ?? []) later.add(child.snapshotId)
  return metadata.snapshots.map(({ snapshotId }) => snapshotId).filter((id) => !later.has(id))
}

const logLimit = "write.metadata.previous-versions-max"
/** Holds the table's own limit while that is lowered, so that the next erasure restores it if this one cannot. */
const savedLimit = "effect-iceberg.saved-previous-versions-max"

/** No update empties the metadata log, but a commit cuts it to the table's limit. */
const cutMetadataLog = <R>(table: Table<R>): Effect.Effect<Table<R>, CommitError, R> =>
  Effect.gen(function* () {
    const { properties } = table.metadata
    const limit = properties[savedLimit] ?? properties[logLimit] ?? "unset"
    const erasedAt = new Date(yield* Clock.currentTimeMillis).toISOString()
    const lower = Action.setProperties({ [logLimit]: "1", [savedLimit]: limit, "effect-iceberg.erased-at": erasedAt })
    const restore =
      limit === "unset" ? Action.removeProperties([logLimit]) : Action.setProperties({ [logLimit]: limit })
    const lowered = yield* Transaction.apply(table, lower)
    return (yield* Transaction.apply(lowered.table, restore, Action.removeProperties([savedLimit]))).table
  })

export const erase = <R>(table: Table<R>, options: EraseOptions): Effect.Effect<Erased, QueryError, R | TableWriter> =>
  Effect.gen(function* () {
    const { force, onProgress = silent } = options
    const olderThanMs = yield* cutoffOf(options)
    const first = yield* refresh(table)
    yield* checkDeletable(first, "erase", force)
    const refs = [...first.metadata.refs.keys()].filter((name) => name !== "main")
    if (refs.length > 0) {
      const name = Identifier.format(table.identifier)
      const reason = `Cannot erase ${name}: remove the branches and tags that keep its history first (${refs.join(", ")})`
      return yield* new Invalid({ reason })
    }

    // A file's statistics need not name all its columns, so after a dropped column every file is rewritten.
    const { schema, tasks } = yield* Scan.plan(first, { statistics: true })
    const all =
      schemasWithDropped(first.metadata).length > 0 || tasks.some(({ file }) => hasDroppedColumns(schema, file))
    const { filesRemoved } = yield* compact(first, { all }, onProgress)

    const compacted = yield* refresh(first)
    const sweep = Action.rewriteFiles({ added: [], removed: yield* danglingDeletes(compacted) })
    const clean = yield* Transaction.apply(compacted, sweep, rewriteManifests({}, "all"))
    const snapshotIds = notBuiltOn(clean.table.metadata, clean.snapshotId)
    const expired = yield* expireSnapshots(clean.table, { snapshotIds, force, onProgress })
    const forgotten = all ? (yield* Transaction.apply(expired.table, forgetDroppedColumns)).table : expired.table

    // A metadata file that is listed before a later commit lands cannot become the table's any more, however young.
    const listed = yield* list(forgotten, onProgress, outerFolders(forgotten.metadata))
    const last = yield* cutMetadataLog(forgotten)
    const { own, spared } = yield* unreachedOf(last, listed, { olderThanMs, force, onProgress })
    const [young, orphans] = Arr.partition(
      own,
      (file) => file.modifiedMs <= olderThanMs || isMetadataFile(file.location)
    )
    const logged = ({ metadata }: Table<R>) => metadata.metadataLog.map(({ metadataFile }) => metadataFile)
    const earlier = [...logged(forgotten), ...Arr.fromNullable(forgotten.metadataLocation)]
    const unlogged = Arr.difference(earlier, logged(last)).filter(isOwnedBy(last.metadata))
    const leftovers = new Map([...unlogged, ...orphans.map((file) => file.location)].map((one) => [placeOf(one), one]))
    yield* deleteReporting(last, [...leftovers.values()], onProgress)

    const kept = [...young, ...spared].map((file) => file.location)
    const remaining = [...expired.sparedFiles, ...kept.filter((one) => !leftovers.has(placeOf(one)))]
    return {
      rewrittenFiles: filesRemoved,
      expiredSnapshots: expired.expiredSnapshots,
      deletedFiles: [...expired.deletedFiles, ...leftovers.values()],
      remainingFiles: [...new Map(remaining.map((one) => [placeOf(one), one])).values()]
    }
  }).pipe(Effect.withSpan("iceberg.erase", { captureStackTrace: false }))
