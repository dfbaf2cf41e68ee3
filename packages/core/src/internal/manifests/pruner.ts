/** A filter, compiled once for each partition spec that it meets. */
import * as Expression from "@effect-iceberg/format/Expression"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as Pruning from "@effect-iceberg/format/private/Pruning"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import { mayHaveLiveFiles, type SelectOptions } from "./read.js"

export interface Pruner {
  /** Whether a manifest may have a live file that matches. */
  readonly mayMatch: (manifest: ManifestFile) => boolean
  /** Selects the files that may match. Delete files are judged by their partition alone. */
  readonly filtersFor: (manifest: ManifestFile) => SelectOptions
}

interface SpecFilters {
  readonly summaries: ReturnType<typeof Pruning.manifestMayMatch>
  readonly partition: ReturnType<typeof Pruning.partitionMayMatch>
}

export const makePruner = (
  metadata: TableMetadata.TableMetadata,
  schema: TableSchema,
  filter: Expression.Bound
): Pruner => {
  if (filter.kind === "true") return { mayMatch: mayHaveLiveFiles, filtersFor: () => ({ schema }) }

  const metricsFilter = { fieldIds: Expression.fieldIds(filter), mayMatch: Pruning.metricsMayMatch(filter) }
  const bySpec = new Map<number, SpecFilters>()

  // A spec that the table lacks prunes nothing here, and fails when its manifest is read.
  const filtersOf = (specId: number): SpecFilters | undefined => {
    const spec = bySpec.has(specId) ? undefined : TableMetadata.specById(metadata, specId)
    if (spec !== undefined) {
      bySpec.set(specId, {
        summaries: Pruning.manifestMayMatch(filter, spec),
        partition: Pruning.partitionMayMatch(filter, spec)
      })
    }
    return bySpec.get(specId)
  }

  return {
    mayMatch: (manifest) =>
      filter.kind !== "false" &&
      mayHaveLiveFiles(manifest) &&
      (filtersOf(manifest.specId)?.summaries(manifest.partitions) ?? true),
    filtersFor: (manifest) => ({
      schema,
      partitionFilter: filtersOf(manifest.specId)?.partition,
      // A file that is rewritten needs all of its deletes, also those of rows that the filter rejects.
      metricsFilter: manifest.content === "data" ? metricsFilter : undefined
    })
  }
}
