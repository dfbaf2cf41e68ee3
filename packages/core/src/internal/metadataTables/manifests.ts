/** `$manifests`: the rows of a snapshot's manifest list. */
import * as Datum from "@effect-iceberg/format/Datum"
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { Row } from "../../Batch.js"
import { concurrency, listManifests, withCounts } from "../manifests/read.js"
import { schemaForSpec, specOf } from "../manifests/specs.js"
import type { Definition } from "./definition.js"

const boundText = (type: Type.Primitive | undefined, bytes: Uint8Array | undefined): string | null => {
  if (type === undefined || bytes === undefined) return null
  return Either.getOrNull(Either.map(Datum.fromBytes(type, bytes), (datum) => Datum.format(type, datum)))
}

const toRow = (manifest: ManifestFile, types: ReadonlyArray<Type.Primitive>): Row => {
  const count = (content: ManifestFile["content"], files = 0): number => (manifest.content === content ? files : 0)
  return {
    content: manifest.content === "data" ? 0 : 1,
    path: manifest.location,
    length: BigInt(manifest.length),
    partition_spec_id: manifest.specId,
    added_snapshot_id: manifest.addedSnapshotId,
    added_data_files_count: count("data", manifest.addedFilesCount),
    existing_data_files_count: count("data", manifest.existingFilesCount),
    deleted_data_files_count: count("data", manifest.deletedFilesCount),
    added_delete_files_count: count("deletes", manifest.addedFilesCount),
    existing_delete_files_count: count("deletes", manifest.existingFilesCount),
    deleted_delete_files_count: count("deletes", manifest.deletedFilesCount),
    partition_summaries: (manifest.partitions ?? []).map((summary, index) => ({
      contains_null: summary.containsNull,
      contains_nan: summary.containsNan ?? null,
      lower_bound: boundText(types[index], summary.lowerBound),
      upper_bound: boundText(types[index], summary.upperBound)
    }))
  }
}

const Summary = Type.struct({
  contains_null: Type.required(Type.boolean),
  contains_nan: Type.boolean,
  lower_bound: Type.string,
  upper_bound: Type.string
})

export const manifests: Definition = {
  columns: () => ({
    content: Type.required(Type.int),
    path: Type.required(Type.string),
    length: Type.required(Type.long),
    partition_spec_id: Type.required(Type.int),
    added_snapshot_id: Type.required(Type.long),
    added_data_files_count: Type.required(Type.int),
    existing_data_files_count: Type.required(Type.int),
    deleted_data_files_count: Type.required(Type.int),
    added_delete_files_count: Type.required(Type.int),
    existing_delete_files_count: Type.required(Type.int),
    deleted_delete_files_count: Type.required(Type.int),
    partition_summaries: Type.required(Type.list(Type.required(Summary)))
  }),
  rows: (table, snapshot) =>
    Effect.flatMap(listManifests(table, snapshot), (listed) =>
      Effect.forEach(
        listed,
        (manifest) =>
          Effect.zipWith(withCounts(table, manifest), specOf(table.metadata, manifest.specId), (counted, spec) =>
            toRow(counted, PartitionSpec.resultTypes(spec, schemaForSpec(table.metadata, spec)))
          ),
        { concurrency }
      )
    ).pipe(Stream.fromIterableEffect)
}
