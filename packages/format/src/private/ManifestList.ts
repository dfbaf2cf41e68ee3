/** The Avro file that lists a snapshot's manifests. */
import type { Either } from "effect/Either"
import { type FormatError, Invalid } from "../FormatError.js"
import * as Container from "../internal/avro/Container.js"
import { attempt } from "../internal/corrupt.js"
import { listEncoder, readList } from "../internal/manifest/list.js"
import type { FormatVersion } from "../TableMetadata.js"

/** The range of one partition field in a manifest. Bounds are in the single-value binary form. */
export interface FieldSummary {
  readonly containsNull: boolean
  readonly containsNan?: boolean | undefined
  readonly lowerBound?: Uint8Array | undefined
  readonly upperBound?: Uint8Array | undefined
}

/** A manifest, as its list describes it. */
export interface ManifestFile {
  readonly location: string
  readonly length: number
  readonly specId: number
  readonly content: "data" | "deletes"
  readonly sequenceNumber: bigint
  readonly minSequenceNumber: bigint
  readonly addedSnapshotId: bigint
  /** Version 1 may leave the counts out. */
  readonly addedFilesCount?: number | undefined
  readonly existingFilesCount?: number | undefined
  readonly deletedFilesCount?: number | undefined
  readonly addedRowsCount?: number | undefined
  readonly existingRowsCount?: number | undefined
  readonly deletedRowsCount?: number | undefined
  readonly partitions?: ReadonlyArray<FieldSummary> | undefined
  readonly keyMetadata?: Uint8Array | undefined
  readonly firstRowId?: bigint | undefined
}

/** Decodes a list of any format version. `location` names it in errors. */
export const decode = (bytes: Uint8Array, location?: string): Either<ReadonlyArray<ManifestFile>, FormatError> =>
  attempt(location === undefined ? "manifest list" : `manifest list ${location}`, () => readList(Container.read(bytes)))

/** The snapshot that a new list belongs to. */
export interface EncodeOptions {
  readonly formatVersion: FormatVersion
  readonly snapshotId: bigint
  readonly parentSnapshotId: bigint | undefined
  readonly sequenceNumber: bigint
  /** The table's next row id. Version 3 needs it. */
  readonly firstRowId: bigint | undefined
}

/** A new list. */
export interface Encoded {
  readonly bytes: Uint8Array
  /** The rows as they were written. */
  readonly manifests: ReadonlyArray<ManifestFile>
  /** In version 3, the first row id that is left over. */
  readonly nextRowId: bigint | undefined
}

/** Encodes a snapshot's list. In version 3, data manifests without a `firstRowId` get theirs here. */
export const encode = (manifests: ReadonlyArray<ManifestFile>, snapshot: EncodeOptions): Either<Encoded, FormatError> =>
  attempt("manifest list", () => {
    const { formatVersion } = snapshot
    if (formatVersion === 1 && manifests.some((manifest) => manifest.content === "deletes")) {
      throw new Invalid({ reason: "Delete files need format version 2" })
    }
    if (formatVersion >= 3 && snapshot.firstRowId === undefined) {
      throw new Invalid({ reason: "A snapshot of format version 3 needs a first row id" })
    }

    let nextRowId = formatVersion >= 3 ? snapshot.firstRowId : undefined
    const assigned = manifests.map((manifest) => {
      if (nextRowId === undefined || manifest.content !== "data" || manifest.firstRowId !== undefined) return manifest
      const firstRowId = nextRowId
      // Existing rows count too, since those from before an upgrade to version 3 have no ids yet.
      nextRowId += BigInt((manifest.addedRowsCount ?? 0) + (manifest.existingRowsCount ?? 0))
      return { ...manifest, firstRowId }
    })

    const bytes = Container.write(listEncoder(formatVersion), assigned, {
      "snapshot-id": String(snapshot.snapshotId),
      "parent-snapshot-id": String(snapshot.parentSnapshotId ?? null),
      ...(formatVersion >= 2 && { "sequence-number": String(snapshot.sequenceNumber) }),
      ...(formatVersion >= 3 && { "first-row-id": String(snapshot.firstRowId) }),
      "format-version": String(formatVersion)
    })
    return { bytes, manifests: assigned, nextRowId }
  })
