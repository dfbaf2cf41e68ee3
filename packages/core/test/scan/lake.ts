/** Builds tables from manifest entries alone, so that tests choose every sequence number, and records what is read. */
import { FileIO } from "@effect-iceberg/core/FileIO"
import * as Session from "@effect-iceberg/core/Session"
import * as SessionCatalog from "@effect-iceberg/core/SessionCatalog"
import * as SessionContext from "@effect-iceberg/core/SessionContext"
import { AccessDenied } from "@effect-iceberg/core/StorageError"
import * as Datum from "@effect-iceberg/format/Datum"
import * as Manifest from "@effect-iceberg/format/private/Manifest"
import * as ManifestList from "@effect-iceberg/format/private/ManifestList"
import * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import * as TableMetadata from "@effect-iceberg/format/TableMetadata"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"

export const ok = (result) => Either.getOrThrowWith(result, (error) => error)
export const alice = SessionContext.make({ identity: "alice" })

export const dataFile = (location, overrides) => ({
  content: "data",
  location,
  format: "PARQUET",
  specId: 0,
  partition: [],
  recordCount: 10,
  sizeInBytes: 100,
  columns: new Map(),
  ...overrides
})

export const bounds = (type, lower, upper, rest) => ({
  valueCount: 10,
  nullCount: 0,
  lowerBound: Datum.toBytes(type, lower),
  upperBound: Datum.toBytes(type, upper),
  ...rest
})

export class Lake {
  objects = new Map()
  reads = []
  manifests = []
  scope = "first"
  denied = false
  presign = () => undefined

  constructor({
    schema = TableSchema.make({ id: Type.long, region: Type.string }),
    specs = [[]],
    version = 2,
    cacheBytes
  } = {}) {
    const definition = { schema, location: "s3://b/t", properties: { "format-version": String(version) } }
    const empty = ok(TableMetadata.make(definition, { tableUuid: "f79c3e09-677c-4bbd-a479-3f349cb785e7", nowMs: 0 }))
    const numbered = specs.map((terms, specId) => ({
      specId,
      fields: ok(PartitionSpec.make(schema, terms)).fields.map((field) => ({
        ...field,
        fieldId: field.fieldId + 10 * specId
      }))
    }))
    this.metadata = { ...empty, schemas: [schema], specs: numbered }

    const files = {
      locate: (location) =>
        this.denied
          ? Effect.fail(new AccessDenied({ location, reason: "no grant" }))
          : Effect.succeed({ cacheKey: `${this.scope} ${location}` }),
      read: (location) => Effect.sync(() => this.reads.push(location)).pipe(Effect.as(this.objects.get(location))),
      presign: (locations) => Effect.sync(() => this.presign(locations))
    }
    const backend = { name: "lake", loadTable: () => Effect.sync(() => ({ metadata: this.metadata })) }
    this.catalog = SessionCatalog.make(backend, { manifestCacheBytes: cacheBytes }).pipe(
      Effect.provideService(FileIO, { open: () => files }),
      Effect.runSync
    )
  }

  /** Adds a snapshot whose id and sequence number count from 1. Each group of files or entries is a manifest. */
  commit(groups, { operation = "append", replace = false } = {}) {
    const { metadata } = this
    const { formatVersion } = metadata
    const schema = TableMetadata.currentSchema(metadata)
    const snapshotId = BigInt(metadata.snapshots.length + 1)
    const sequenceNumber = formatVersion === 1 ? 0n : snapshotId
    const parentSnapshotId = metadata.refs.get("main")?.snapshotId

    const added = groups.map((group, index) => {
      const entries = group.map((item) => ({ status: "added", snapshotId, ...(item.file ? item : { file: item }) }))
      const content = entries[0].file.content === "data" ? "data" : "deletes"
      const spec = metadata.specs[entries[0].file.specId]
      const { bytes, describe } = ok(Manifest.encode(entries, { formatVersion, content, spec, schema, snapshotId }))
      this.objects.set(`m${snapshotId}-${index}`, bytes)
      return describe(`m${snapshotId}-${index}`, sequenceNumber)
    })
    const list = ok(
      ManifestList.encode([...(replace ? [] : this.manifests), ...added], {
        formatVersion,
        snapshotId,
        parentSnapshotId,
        sequenceNumber,
        firstRowId: metadata.nextRowId
      })
    )
    const manifestList = `list${snapshotId}`
    this.objects.set(manifestList, list.bytes)
    this.manifests = list.manifests

    const timestampMs = 1000 * Number(snapshotId)
    const summary = { operation, "added-data-files": String(groups.flat().length) }
    const snapshot = {
      snapshotId,
      parentSnapshotId,
      sequenceNumber,
      timestampMs,
      manifestList,
      summary,
      schemaId: schema.schemaId
    }
    return this.change({
      snapshots: [...metadata.snapshots, snapshot],
      snapshotLog: [...metadata.snapshotLog, { snapshotId, timestampMs }],
      refs: new Map([...metadata.refs, ["main", { type: "branch", snapshotId }]]),
      nextRowId: list.nextRowId
    })
  }

  change(changes) {
    this.metadata = { ...this.metadata, ...changes }
    return this
  }

  evolve(fields) {
    const schema = { schemaId: this.metadata.schemas.length, fields, identifierFieldIds: [] }
    return this.change({ schemas: [...this.metadata.schemas, schema], currentSchemaId: schema.schemaId })
  }

  run(use) {
    return this.catalog.loadTable("ns.t").pipe(Effect.flatMap(use), Session.withSession(alice), Effect.runPromise)
  }
}
