/** Where a server keeps its filtered copies of tables. Any process that drops a table or a snapshot deletes them. */
import * as Location from "@effect-iceberg/storage/Location"
import { randomUUID } from "node:crypto"

/** In a catalog's root. No namespace's folder has such a name, and no table may lie in it. */
export const folderName = "filtered.copies"

/** Holds a folder for each set of restrictions on the entry. */
export const ofEntry = (catalogRoot: string, entryId: string): string => Location.join(catalogRoot, folderName, entryId)

/** A new folder for one copy, in the folder of its restrictions. */
export const fresh = (folder: string, snapshotId: bigint): string =>
  Location.join(folder, `snapshot_${snapshotId}_${randomUUID()}`)

/** The snapshot whose rows a copy's file holds. */
export const snapshotOf = (location: string): bigint | undefined => {
  const id = /\/snapshot_(-?\d+)_[^/]+\/[^/]+$/.exec(location)?.[1]
  return id === undefined ? undefined : BigInt(id)
}
