/** Data and delete files as the REST protocol's scan plans hold them. */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { ColumnMetrics, DataFile } from "../DataFile.js"
import type { Datum } from "../Datum.js"
import { Malformed } from "../FormatError.js"
import * as Wire from "../internal/json/wire.js"
import { readDefault, writeDefault } from "../internal/values/defaultJson.js"
import { attempt, refuse } from "../internal/values/refusal.js"
import * as Json from "./Json.js"
import type { Primitive } from "../Type.js"

/** The fields of each partition spec, by the spec's id. */
export type Specs = ReadonlyMap<number, ReadonlyArray<{ readonly fieldId: number; readonly type: Primitive }>>

const byField = <A, I>(value: Schema.Schema<A, I>) =>
  Wire.optional(Schema.Struct({ keys: Schema.Array(Schema.Int), values: Schema.Array(value) }))

const Stored = Wire.struct({
  content: Schema.String,
  filePath: Schema.String,
  fileFormat: Schema.String,
  specId: Schema.Int,
  partition: Wire.optional(Schema.Unknown),
  fileSizeInBytes: Schema.Int,
  recordCount: Schema.Int,
  columnSizes: byField(Schema.Int),
  valueCounts: byField(Schema.Int),
  nullValueCounts: byField(Schema.Int),
  nanValueCounts: byField(Schema.Int),
  lowerBounds: byField(Schema.Unknown),
  upperBounds: byField(Schema.Unknown),
  keyMetadata: Wire.optional(Schema.Uint8ArrayFromHex),
  splitOffsets: Wire.optional(Schema.Array(Schema.Int)),
  equalityIds: Wire.optional(Schema.Array(Schema.Int)),
  sortOrderId: Wire.optional(Schema.Int),
  firstRowId: Wire.optional(Json.Long),
  referencedDataFile: Wire.optional(Schema.String),
  contentOffset: Wire.optional(Schema.Int),
  contentSizeInBytes: Wire.optional(Schema.Int)
})

type Stored = typeof Stored.Type

const what = "file of a scan plan"
const readStored = Json.decode(Stored, what)
const writeStored = Schema.encodeSync(Stored)

const contents: ReadonlyArray<DataFile["content"]> = ["data", "position-deletes", "equality-deletes"]

/** Before 1.11, Java wrote an object by field id, with no nulls. */
const readPartition = ({ partition: json, specId }: Stored, specs: Specs): DataFile["partition"] => {
  const fields = specs.get(specId) ?? refuse(`the table has no partition spec ${specId}`)
  const values: unknown = Predicate.isRecord(json) ? fields.map(({ fieldId }) => json[fieldId] ?? null) : (json ?? [])
  if (!Array.isArray(values) || values.length !== fields.length)
    return refuse(`it needs ${fields.length} partition values`)
  return fields.map(({ type }, index) => readDefault(type, values[index], "its partition") as Datum | null)
}

const isHex = (json: unknown): json is string => typeof json === "string" && /^(?:[\dA-F]{2})*$/i.test(json)

const readMetrics = (stored: Stored, withBounds: boolean): DataFile["columns"] => {
  const columns = new Map<number, ColumnMetrics>()
  const add = <A>(
    map: { keys: ReadonlyArray<number>; values: ReadonlyArray<A> } | undefined,
    of: (value: A) => ColumnMetrics
  ) =>
    map?.values.forEach((value, index) => {
      const id = map.keys[index] ?? refuse("its statistics have more values than keys")
      columns.set(id, { ...columns.get(id), ...of(value) })
    })
  add(stored.columnSizes, (size) => ({ size }))
  add(stored.valueCounts, (valueCount) => ({ valueCount }))
  add(stored.nullValueCounts, (nullCount) => ({ nullCount }))
  add(stored.nanValueCounts, (nanCount) => ({ nanCount }))
  // Java writes a bound as the hex of its binary form, and the specification as a typed value. Those are left out.
  if (withBounds && [stored.lowerBounds, stored.upperBounds].every((map) => map?.values.every(isHex) ?? true)) {
    add(stored.lowerBounds, (hex) => ({ lowerBound: Buffer.from(String(hex), "hex") }))
    add(stored.upperBounds, (hex) => ({ upperBound: Buffer.from(String(hex), "hex") }))
  }
  return columns
}

/** Reads a file, over what `Json.parse` gives. Text can look like either form of a bound, so prune by none. */
export const read = (json: unknown, specs: Specs, withBounds: boolean): Either.Either<DataFile, Malformed> =>
  Either.flatMap(readStored(json), (stored) =>
    attempt((): DataFile => {
      const spelling = stored.content.toLowerCase().replace("_", "-")
      const content = contents.find((known) => known === spelling) ?? refuse("its content is of no known kind")
      if (content === "equality-deletes" && !stored.equalityIds?.length) refuse("its equality-ids are missing")
      return {
        content,
        location: stored.filePath,
        format: stored.fileFormat.toUpperCase(),
        specId: stored.specId,
        partition: readPartition(stored, specs),
        sizeInBytes: stored.fileSizeInBytes,
        recordCount: stored.recordCount,
        columns: readMetrics(stored, withBounds),
        keyMetadata: stored.keyMetadata,
        splitOffsets: stored.splitOffsets,
        equalityIds: stored.equalityIds,
        sortOrderId: stored.sortOrderId,
        firstRowId: stored.firstRowId,
        referencedDataFile: stored.referencedDataFile,
        contentOffset: stored.contentOffset,
        contentSizeInBytes: stored.contentSizeInBytes
      }
    }).pipe(Either.mapLeft(({ reason }) => new Malformed({ what, reason })))
  )

const hex = (bytes: Uint8Array | undefined): string | undefined =>
  bytes && Buffer.from(bytes).toString("hex").toUpperCase()

/** As Java writes it, for `Json.stringify`. All statistics that the file has are included. */
export const write = (file: DataFile, specs: Specs): unknown => {
  const mapOf = <A>(pick: (metrics: ColumnMetrics) => A | undefined) => {
    const known = [...file.columns].flatMap(([id, metrics]) => {
      const value = pick(metrics)
      return value === undefined ? [] : [{ id, value }]
    })
    return known.length === 0 ? undefined : { keys: known.map(({ id }) => id), values: known.map(({ value }) => value) }
  }
  return writeStored({
    content: file.content,
    filePath: file.location,
    fileFormat: file.format.toLowerCase(),
    specId: file.specId,
    partition: (specs.get(file.specId) ?? []).map(({ type }, index) =>
      writeDefault(type, file.partition[index] ?? null)
    ),
    fileSizeInBytes: file.sizeInBytes,
    recordCount: file.recordCount,
    columnSizes: mapOf(({ size }) => size),
    valueCounts: mapOf(({ valueCount }) => valueCount),
    nullValueCounts: mapOf(({ nullCount }) => nullCount),
    nanValueCounts: mapOf(({ nanCount }) => nanCount),
    lowerBounds: mapOf(({ lowerBound }) => hex(lowerBound)),
    upperBounds: mapOf(({ upperBound }) => hex(upperBound)),
    keyMetadata: file.keyMetadata,
    splitOffsets: file.splitOffsets,
    equalityIds: file.equalityIds,
    sortOrderId: file.sortOrderId,
    firstRowId: file.firstRowId,
    referencedDataFile: file.referencedDataFile,
    contentOffset: file.contentOffset,
    contentSizeInBytes: file.contentSizeInBytes
  })
}
