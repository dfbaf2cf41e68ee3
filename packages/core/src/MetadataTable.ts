/** A table's metadata, as tables. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type { Selector } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Row } from "./Batch.js"
import type { CatalogError } from "./CatalogError.js"
import type { Definition } from "./internal/metadataTables/definition.js"
import { files } from "./internal/metadataTables/files.js"
import { history, refs, snapshots } from "./internal/metadataTables/history.js"
import { manifests } from "./internal/metadataTables/manifests.js"
import { partitions } from "./internal/metadataTables/partitions.js"
import { refuseRestricted } from "./internal/scan/refusals.js"
import { checkOwner, type Table } from "./Table.js"

const kinds = ["snapshots", "history", "refs", "manifests", "files", "partitions"] as const

/** The suffixes that name a metadata table. */
export type Kind = (typeof kinds)[number]

/** Splits a name such as `orders$snapshots`. Any other name gives `undefined`. */
export const parseName = (name: string): { readonly table: string; readonly kind: Kind } | undefined => {
  const kind = kinds.find((suffix) => name.endsWith(`$${suffix}`))
  return kind && { table: name.slice(0, -kind.length - 1), kind }
}

const definitions: Readonly<Record<Kind, Definition>> = { snapshots, history, refs, manifests, files, partitions }

/** The columns, under the names that Java gives them. Those of `files` and `partitions` depend on the table. */
export const schema = <R>(table: Table<R>, kind: Kind): TableSchema.TableSchema =>
  TableSchema.make(definitions[kind].columns(table.metadata))

/** These are made from manifests, which describe every row. */
const showsFiles = (kind: Kind): boolean => kind === "manifests" || kind === "files" || kind === "partitions"

const refuse = <R>(table: Table<R>, kind: Kind): CatalogError | undefined => {
  if (!showsFiles(kind)) return undefined
  const feature = `$${kind} of a table whose catalog plans its scans, and so keeps its manifests to itself`
  return refuseRestricted(table, `$${kind}`) ?? (table.planner && new Unsupported({ feature }))
}

/**
 * The rows, from the table's loaded metadata. `at` picks the snapshot for `manifests`, `files` and `partitions`. Those three
 * are refused on a restricted table, whose `snapshots` have empty summaries.
 */
export const rows = <R>(table: Table<R>, kind: Kind, at?: Selector): Stream.Stream<Row, CatalogError, R> =>
  checkOwner(table).pipe(
    Effect.flatMap((): Effect.Effect<void, CatalogError> => refuse(table, kind) ?? Effect.void),
    Effect.flatMap(() => TableMetadata.select(table.metadata, at)),
    Effect.map(({ snapshot }) => definitions[kind].rows(table, snapshot)),
    Stream.unwrap
  )
