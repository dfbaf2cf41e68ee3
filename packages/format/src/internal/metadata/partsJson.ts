/** The JSON of the small parts that both a metadata file and an update hold. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Json from "../../private/Json.js"
import type { Ref } from "../../Snapshot.js"
import type { EncryptionKey, PartitionStatisticsFile, StatisticsFile } from "../../TableMetadata.js"
import * as TableSchema from "../../TableSchema.js"
import { isObject } from "../json/parse.js"
import * as Wire from "../json/wire.js"

/** Java writes "for ever" as the largest long, which a double cannot hold. */
const Millis = Schema.transform(Json.Long, Schema.Number, {
  strict: true,
  decode: (millis) => Math.min(Number(millis), Number.MAX_SAFE_INTEGER),
  encode: (millis) => BigInt(Math.trunc(Math.min(millis, Number.MAX_SAFE_INTEGER)))
})

export const refFields = {
  snapshotId: Json.Long,
  type: Schema.Literal("branch", "tag"),
  minSnapshotsToKeep: Wire.optional(Schema.Int),
  maxSnapshotAgeMs: Wire.optional(Millis),
  maxRefAgeMs: Wire.optional(Millis)
}

const RefJson = Wire.struct(refFields)
const readRef = Json.decode(RefJson, "ref")
const writeRef = Schema.encodeSync(RefJson)

export const RefsJson: Schema.Schema<ReadonlyMap<string, Ref>, unknown> = Wire.codec<ReadonlyMap<string, Ref>>(
  (json) => {
    if (!isObject(json)) return Either.left("expected an object")
    const refs = Object.entries(json).map(([name, ref]) => Either.map(readRef(ref), (ref) => [name, ref] as const))
    return Either.mapBoth(Either.all(refs), { onLeft: (error) => error.reason, onRight: (refs) => new Map(refs) })
  },
  (refs) => Object.fromEntries(Array.from(refs, ([name, ref]) => [name, writeRef(ref)]))
)

const fileFields = { snapshotId: Json.Long, statisticsPath: Schema.String, fileSizeInBytes: Schema.Int }

export const PartitionStatisticsJson: Schema.Schema<PartitionStatisticsFile, unknown> = Wire.struct(fileFields)

export const StatisticsJson: Schema.Schema<StatisticsFile, unknown> = Wire.struct({
  ...fileFields,
  fileFooterSizeInBytes: Schema.Int,
  keyMetadata: Wire.optional(Schema.String),
  blobMetadata: Schema.Array(
    Wire.struct({
      type: Schema.String,
      snapshotId: Json.Long,
      sequenceNumber: Json.Long,
      fields: Schema.Array(Schema.Int),
      properties: Wire.optional(Json.StringMap)
    })
  )
})

export const EncryptionKeyJson: Schema.Schema<EncryptionKey, unknown> = Wire.struct({
  keyId: Schema.String,
  encryptedKeyMetadata: Schema.String,
  encryptedById: Wire.optional(Schema.String),
  properties: Wire.optional(Json.StringMap)
})

/** The updates that tables and views have in common. */
export const sharedUpdates = [
  Wire.struct({ action: Schema.Literal("assign-uuid"), uuid: Schema.String }),
  Wire.struct({ action: Schema.Literal("upgrade-format-version"), formatVersion: Schema.Int }),
  Wire.struct({
    action: Schema.Literal("add-schema"),
    schema: TableSchema.FromJson,
    lastColumnId: Wire.optional(Schema.Int)
  }),
  Wire.struct({ action: Schema.Literal("set-location"), location: Schema.String }),
  Wire.struct({ action: Schema.Literal("set-properties"), updates: Json.StringMap }),
  Wire.struct({ action: Schema.Literal("remove-properties"), removals: Schema.Array(Schema.String) })
] as const
