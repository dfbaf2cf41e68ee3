/** Keeps the number of manifests low, under the `commit.manifest` properties. */
import type { ManifestFile } from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableProperties from "@effect-iceberg/format/TableProperties"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import { schemaForSpec } from "../manifests/specs.js"
import type { ManifestWriter } from "./manifestWriter.js"

export type Group = Arr.NonEmptyArray<ManifestFile>

/** Manifests that could be one: of the same content and spec. */
export const groupsOf = (manifests: ReadonlyArray<ManifestFile>): ReadonlyArray<Group> =>
  Object.values(Arr.groupBy(manifests, (manifest) => `${manifest.content} ${manifest.specId}`))

/** Partition values of a type that we do not know cannot be written again. */
export const isRewritable = (metadata: TableMetadata.TableMetadata, manifest: ManifestFile): boolean => {
  const spec = TableMetadata.specById(metadata, manifest.specId)
  if (spec === undefined) return false
  return PartitionSpec.resultTypes(spec, schemaForSpec(metadata, spec)).every(
    (type, index) =>
      spec.fields[index]!.transform.kind === "void" || (type.kind !== "unknown" && type.kind !== "opaque")
  )
}

/** Packs from the oldest end, so that the bin with room to spare is the one that later commits add to. */
export const pack = (group: Group, targetBytes: number): ReadonlyArray<Group> => {
  const bins: Array<Group> = []
  let room = -1
  for (const manifest of group.toReversed()) {
    if (manifest.length <= room) {
      bins.at(-1)!.push(manifest)
      room -= manifest.length
    } else {
      bins.push([manifest])
      room = targetBytes - manifest.length
    }
  }
  return bins.map((bin) => Arr.reverse(bin)).reverse()
}

/** `manifests` has the newest first. */
export const merge = Effect.fnUntraced(function* <R>(
  metadata: TableMetadata.TableMetadata,
  writer: ManifestWriter<R>,
  manifests: ReadonlyArray<ManifestFile>
): Effect.fn.Return<ReadonlyArray<ManifestFile>, CatalogError, R> {
  const { properties } = metadata
  if (!(yield* TableProperties.get(properties, "commit.manifest-merge.enabled"))) return manifests
  const targetBytes = yield* TableProperties.get(properties, "commit.manifest.target-size-bytes")
  const minCount = yield* TableProperties.get(properties, "commit.manifest.min-count-to-merge")

  const merged: Array<ReadonlyArray<ManifestFile>> = []
  for (const group of groupsOf(manifests)) {
    for (const [index, bin] of pack(group, targetBytes).entries()) {
      // The newest bin waits until it is worth the work. The others will grow no more.
      const isDue = bin.length >= Math.max(2, index === 0 ? minCount : 0) && isRewritable(metadata, bin[0])
      merged.push(isDue ? yield* writer.rewrite(bin) : bin)
    }
  }
  return merged.flat()
})
