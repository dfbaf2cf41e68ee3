/** The Avro file that lists data or delete files. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { DataFile, Metrics } from "../DataFile.js"
import type { FormatError } from "../FormatError.js"
import * as Container from "../internal/avro/Container.js"
import { attempt, toFormatError } from "../internal/corrupt.js"
import { checkWhole, indexEntries, selectEntries } from "../internal/manifest/read.js"
import { writeManifest } from "../internal/manifest/write.js"
import type { ManifestFile } from "./ManifestList.js"
import type { Partition, PartitionSpec } from "../PartitionSpec.js"
import type { FormatVersion } from "../TableMetadata.js"
import type { TableSchema } from "../TableSchema.js"

/** A decoded entry has inherited its snapshot id, sequence numbers and first row id. */
export interface ManifestEntry {
  readonly status: "existing" | "added" | "deleted"
  readonly snapshotId: bigint
  readonly sequenceNumber: bigint
  readonly fileSequenceNumber: bigint | undefined
  readonly file: DataFile
}

/** An entry to write. An added one leaves its sequence numbers undefined, to inherit them at commit. */
export interface NewEntry extends Omit<ManifestEntry, "sequenceNumber"> {
  readonly sequenceNumber: bigint | undefined
}

/** What gives a manifest's bytes their meaning. */
export interface DecodeOptions {
  /** The manifest's row in its list, from which entries inherit. */
  readonly manifest: ManifestFile
  readonly spec: PartitionSpec
  /** Partition values take the types that their columns have here. */
  readonly schema: TableSchema
}

/** Which entries to decode, and how much of each. */
export interface SelectOptions extends DecodeOptions {
  /** All three by default. */
  readonly statuses?: ReadonlyArray<ManifestEntry["status"]> | undefined
  readonly partitionFilter?: ((partition: Partition) => boolean) | undefined
  /** `mayMatch` sees the columns in `fieldIds`, through a view that is valid only during the call. */
  readonly metricsFilter?:
    | { readonly fieldIds: ReadonlySet<number>; readonly mayMatch: (metrics: Metrics) => boolean }
    | undefined
  /** The columns whose statistics the entries keep. All by default. */
  readonly statistics?: ReadonlySet<number> | undefined
  /** Stops as soon as the selected files hold this many rows. */
  readonly rowLimit?: number | undefined
}

/** The entries that passed the filters, and a count of the files that did not. */
export interface Selection {
  readonly entries: ReadonlyArray<ManifestEntry>
  readonly prunedByPartition: number
  readonly prunedByMetrics: number
  readonly prunedBytes: number
}

/** A manifest that is decompressed and checked, but not decoded. It serves any filter, so it is the form to cache. */
export interface Index {
  /** The memory that it holds. */
  readonly byteSize: number
  /** The size of the file that it came from. */
  readonly fileLength: number
  /** From the file's header, for the early tables that have no manifest list. */
  readonly specId: number | undefined
  /** False if it has only the first entries. */
  readonly isWhole: boolean
  readonly select: (options: SelectOptions) => Either.Either<Selection, FormatError>
}

const makeIndex = (container: Container.Container, fileLength: number, what: string): Index => {
  const records = indexEntries(container)
  const { count } = container
  const specId = Number(container.metadata.get("partition-spec-id"))
  return {
    byteSize: records.byteSize,
    fileLength,
    specId: Number.isInteger(specId) ? specId : undefined,
    isWhole: records.count === count,
    select: (options) =>
      attempt(what, () => {
        checkWhole(options.manifest, fileLength, count)
        return selectEntries(records, options)
      })
  }
}

/**
 * Prepares a manifest for selection, and inflates it off the main thread. `location` names it in errors. The entries
 * beyond the first `wanted` may be left out.
 */
export const index = (
  bytes: Uint8Array,
  location: string,
  wanted: number = Infinity
): Effect.Effect<Index, FormatError> =>
  Effect.tryPromise(async () =>
    makeIndex(await Container.readInThreadPool(bytes, wanted), bytes.length, `manifest ${location}`)
  ).pipe(Effect.mapError((thrown) => toFormatError(`manifest ${location}`, thrown.error)))

/** Decodes every entry in full. */
export const decode = (
  bytes: Uint8Array,
  options: DecodeOptions
): Either.Either<ReadonlyArray<ManifestEntry>, FormatError> => {
  const what = `manifest ${options.manifest.location}`
  return attempt(what, () => makeIndex(Container.read(bytes), bytes.length, what)).pipe(
    Either.flatMap((indexed) => indexed.select(options)),
    Either.map((selection) => selection.entries)
  )
}

/** What a new manifest holds, and the snapshot that adds it. */
export interface EncodeOptions {
  readonly formatVersion: FormatVersion
  readonly content: "data" | "deletes"
  readonly spec: PartitionSpec
  /** It should have the spec's source columns. */
  readonly schema: TableSchema
  readonly snapshotId: bigint
}

/** A new manifest. */
export interface Encoded {
  readonly bytes: Uint8Array
  /** The manifest list's row for the commit attempt with that sequence number, so that retries reuse the bytes. */
  readonly describe: (location: string, sequenceNumber: bigint) => ManifestFile
}

/** Encodes entries of one partition spec, and refuses those that the format version cannot hold. */
export const encode = (entries: ReadonlyArray<NewEntry>, options: EncodeOptions): Either.Either<Encoded, FormatError> =>
  attempt("manifest", () => writeManifest(entries, options))
