import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import type { Primitive } from "@effect-iceberg/format/Type"
import { schemaForSpec } from "../internal/manifests/specs.js"

/** The fields of each partition spec of a table, by the spec's id, with the types of their values. */
export const partitionTypes = (
  metadata: TableMetadata
): ReadonlyMap<number, ReadonlyArray<{ readonly fieldId: number; readonly type: Primitive }>> =>
  new Map(
    metadata.specs.map((spec) => {
      const types = PartitionSpec.resultTypes(spec, schemaForSpec(metadata, spec))
      return [spec.specId, spec.fields.map(({ fieldId }, index) => ({ fieldId, type: types[index]! }))]
    })
  )
