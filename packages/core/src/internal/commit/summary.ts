/** A snapshot's summary, with the keys that Java writes. */
import type { DataFile } from "@effect-iceberg/format/DataFile"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type { Snapshot } from "@effect-iceberg/format/Snapshot"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as Arr from "effect/Array"
import { sum } from "../../private/sum.js"
import { partitionKey } from "../manifests/DeleteIndex.js"
import { schemaForSpec } from "../manifests/specs.js"

type Summary = Record<string, string>

export interface FileChanges {
  readonly added: ReadonlyArray<DataFile>
  readonly removed: ReadonlyArray<DataFile>
}

interface Measure {
  readonly name: string
  readonly of: (file: DataFile) => number
  readonly removal?: "deleted"
  readonly hasTotal?: true
}

const rowsOf = (content: DataFile["content"]) => (file: DataFile) => (file.content === content ? file.recordCount : 0)
const isVector = (file: DataFile): boolean => file.format === "PUFFIN"

const measures: ReadonlyArray<Measure> = [
  { name: "data-files", of: (file) => Number(file.content === "data"), removal: "deleted", hasTotal: true },
  { name: "records", of: rowsOf("data"), removal: "deleted", hasTotal: true },
  { name: "files-size", of: (file) => file.contentSizeInBytes ?? file.sizeInBytes, hasTotal: true },
  { name: "delete-files", of: (file) => Number(file.content !== "data"), hasTotal: true },
  { name: "position-deletes", of: rowsOf("position-deletes"), hasTotal: true },
  { name: "equality-deletes", of: rowsOf("equality-deletes"), hasTotal: true },
  { name: "position-delete-files", of: (file) => Number(file.content === "position-deletes" && !isVector(file)) },
  { name: "equality-delete-files", of: (file) => Number(file.content === "equality-deletes") },
  { name: "dvs", of: (file) => Number(isVector(file)) }
]

const addedKey = ({ name }: Measure): string => `added-${name}`
const removedKey = ({ name, removal }: Measure): string => `${removal ?? "removed"}-${name}`
const totalKey = ({ name }: Measure): string => `total-${name}`

/** Readers trust these, so a caller may not set them. */
export const reservedKeys: ReadonlySet<string> = new Set([
  "operation",
  "changed-partition-count",
  ...measures.flatMap((measure) => [addedKey(measure), removedKey(measure), totalKey(measure)])
])

const changeCounts = ({ added, removed }: FileChanges): Summary =>
  Object.fromEntries(
    measures
      .flatMap((measure) => [
        [addedKey(measure), sum(added, measure.of)] as const,
        [removedKey(measure), sum(removed, measure.of)] as const
      ])
      .flatMap(([key, count]) => (count > 0 ? [[key, String(count)]] : []))
  )

/** A total that the parent lacks is unknown, and stays out. */
const totals = (parent: Snapshot | undefined, counts: Summary): Summary => {
  const summary: Summary = {}
  for (const measure of measures.filter(({ hasTotal }) => hasTotal)) {
    const before = parent === undefined ? 0 : Number(parent.summary[totalKey(measure)])
    const total = before + Number(counts[addedKey(measure)] ?? 0) - Number(counts[removedKey(measure)] ?? 0)
    if (Number.isSafeInteger(total) && total >= 0) summary[totalKey(measure)] = String(total)
  }
  return summary
}

const partitionCounts = (metadata: TableMetadata.TableMetadata, changes: FileChanges, limit: number): Summary => {
  const partitions = Object.values(Arr.groupBy([...changes.added, ...changes.removed], partitionKey))
  const summary: Summary = { "changed-partition-count": String(partitions.length) }
  if (partitions.length === 0 || partitions.length > limit) return summary

  const added = new Set(changes.added)
  for (const files of partitions) {
    const spec = TableMetadata.specById(metadata, files[0].specId)
    if (spec === undefined || spec.fields.length === 0) continue
    const [removedHere, addedHere] = Arr.partition(files, (file) => added.has(file))
    const counts = Object.entries(changeCounts({ added: addedHere, removed: removedHere }))
    const path = PartitionSpec.path(spec, schemaForSpec(metadata, spec), files[0].partition)
    summary[`partitions.${path}`] = counts.map((pair) => pair.join("=")).join(",")
  }
  return { ...summary, "partition-summaries-included": "true" }
}

export const summarize = (
  metadata: TableMetadata.TableMetadata,
  parent: Snapshot | undefined,
  changes: FileChanges,
  partitionLimit: number
): Summary => {
  const counts = changeCounts(changes)
  return { ...counts, ...partitionCounts(metadata, changes, partitionLimit), ...totals(parent, counts) }
}
