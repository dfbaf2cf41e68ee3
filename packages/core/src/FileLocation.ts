/** Where a table's new files go. */
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import { dataFolder, metadataFolder } from "@effect-iceberg/format/TableProperties"
import { randomUUID } from "node:crypto"
import { schemaForSpec } from "./internal/manifests/specs.js"

/** What a new data or delete file holds. */
export interface DataOptions {
  /** Such as `parquet` or `puffin`. */
  readonly extension: string
  /** The table's default spec, unless given. */
  readonly specId?: number | undefined
  readonly partition?: PartitionSpec.Partition | undefined
}

/**
 * A location that no other file has, for a data or delete file: under `write.data.path` or the table's `data` folder,
 * in its partition's folders. Pass it to the transaction's `own` before writing there.
 */
export const forData = (metadata: TableMetadata.TableMetadata, options: DataOptions): string => {
  const { extension, specId = metadata.defaultSpecId, partition = [] } = options
  const name = `${randomUUID()}.${extension}`
  const spec = TableMetadata.specById(metadata, specId)
  return spec === undefined || partition.length === 0 || PartitionSpec.isUnpartitioned(spec)
    ? `${dataFolder(metadata)}/${name}`
    : `${dataFolder(metadata)}/${PartitionSpec.path(spec, schemaForSpec(metadata, spec), partition)}/${name}`
}

/** The location of a manifest or another file of metadata: under `write.metadata.path` or the `metadata` folder. */
export const forMetadata = (metadata: TableMetadata.TableMetadata, fileName: string): string =>
  `${metadataFolder(metadata)}/${fileName}`
