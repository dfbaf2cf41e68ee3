/** Writes a table's data files, in its current schema, partitioning and order. */
import type { QueryError } from "@effect-iceberg/core/QueryError"
import type { DataFile } from "@effect-iceberg/format/DataFile"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as MetadataColumns from "@effect-iceberg/format/private/MetadataColumns"
import * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { unwritable } from "../sql/opaque.js"
import { admit } from "./changedRows.js"
import { writeParquet } from "./parquet.js"
import { fileSettings, metricsModes } from "./settings.js"
import { lineageNames, type Sink } from "./Workspace.js"

const lineageFields = [MetadataColumns.rowId, MetadataColumns.lastUpdated]

/** What a rewrite of the table's rows has to read and carry along. */
export const lineageOf = (metadata: TableMetadata.TableMetadata): typeof lineageNames | undefined =>
  metadata.formatVersion >= 3 ? lineageNames : undefined

const unsupportedFeature = (metadata: TableMetadata.TableMetadata): string | undefined => {
  if (metadata.properties["encryption.key-id"] !== undefined) return "writing to an encrypted table"
  const column = unwritable(TableMetadata.currentSchema(metadata).fields)
  if (column !== undefined) return column
  for (const { transform } of TableMetadata.defaultSpec(metadata).fields) {
    if (transform.kind === "unknown") return `writing to a table that is partitioned by ${transform.name}`
  }
  return undefined
}

export const checkWritable = (metadata: TableMetadata.TableMetadata): Either.Either<void, Unsupported> => {
  const feature = unsupportedFeature(metadata)
  return feature === undefined ? Either.void : Either.left(new Unsupported({ feature }))
}

/**
 * `query` has the table's columns in order and in their types. Its rows are the caller's new ones, and must pass the row
 * filter, unless this is a `rewrite` of stored rows. With `lineage`, the two lineage columns follow.
 */
export const writeData = Effect.fnUntraced(function* <R>(
  sink: Sink<R>,
  query: string,
  rewrite?: { readonly lineage: boolean }
): Effect.fn.Return<ReadonlyArray<DataFile>, QueryError, R> {
  const { metadata } = sink.table
  const { schema } = sink
  yield* checkWritable(metadata)

  // An order is only advice, so one that we cannot follow is left out.
  const advised = TableMetadata.defaultSortOrder(metadata)
  const order = advised.fields.some((key) => key.transform.kind === "unknown") ? SortOrder.unsorted : advised
  const metrics = yield* metricsModes(metadata.properties, schema, order)
  const output = {
    schema: rewrite?.lineage ? { ...schema, fields: [...schema.fields, ...lineageFields] } : schema,
    spec: TableMetadata.defaultSpec(metadata),
    order,
    settings: yield* fileSettings(metadata.properties),
    metrics
  }
  return yield* writeParquet(sink, output, rewrite ? query : yield* admit(sink, "INSERT", query))
})
