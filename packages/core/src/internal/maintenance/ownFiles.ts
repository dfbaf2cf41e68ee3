/** Which of the files that a table names are its own. */
import * as Identifier from "@effect-iceberg/format/Identifier"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import { dataFolder, metadataFolder } from "@effect-iceberg/format/TableProperties"
import * as Effect from "effect/Effect"
import type { CatalogError } from "../../CatalogError.js"
import * as InPlace from "../../private/InPlace.js"
import { checkOwnsFiles, type Table } from "../../Table.js"
import { checkCollectable } from "../actions/expireSnapshots.js"
import { checkUnrestricted } from "../commit/restricted.js"
import { placeOf } from "./reachable.js"
import { isMetadataFile } from "./strayMetadata.js"

/** All that must hold before any of a table's files is deleted. `work` completes "cannot", as in "erase". */
export const checkDeletable = <R>(
  table: Table<R>,
  work: string,
  force: boolean | undefined
): Effect.Effect<void, CatalogError, R> =>
  Effect.all(
    [
      checkUnrestricted(table, work),
      checkCollectable(table.metadata, `${work} ${Identifier.format(table.identifier)}`),
      checkOwnsFiles(table, work, { force })
    ],
    { discard: true }
  )

const liesIn = (folder: string, location: string): boolean =>
  !location.split("/").includes("..") && placeOf(location).startsWith(placeOf(`${folder}/`))

/** Whether it lies where the table's writers put their files. */
export const isInWrittenFolder = (metadata: TableMetadata, location: string): boolean =>
  liesIn(dataFolder(metadata), location) || liesIn(metadataFolder(metadata), location)

/** A file outside the table's folders, or one that was added in place, may be someone else's. */
export const isOwnedBy = (metadata: TableMetadata): ((location: string) => boolean) => {
  const folders = [metadata.location, dataFolder(metadata), metadataFolder(metadata)]
  const isInPlace = InPlace.holds(metadata.properties)
  return (location) => folders.some((folder) => liesIn(folder, location)) && !isInPlace(location)
}

/** The folders outside the table's location that it writes to. Other tables may write there too. */
export const outerFolders = (metadata: TableMetadata): ReadonlyArray<string> =>
  [...new Set([dataFolder(metadata), metadataFolder(metadata)])].filter(
    (folder) => !liesIn(metadata.location, `${folder}/`)
  )

const hasUuid = (location: string): boolean => /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*$/.test(location)

/** Every Iceberg writer puts its files in the data folder, and a UUID in their names. */
export const wasWrittenFor = (metadata: TableMetadata, location: string): boolean =>
  liesIn(dataFolder(metadata), location) && hasUuid(location)

/**
 * Whether a file in the location that the table does not name may be deleted. A folder that is named after the table
 * holds nothing else, but one that a user chose may hold anything.
 */
export const isLeftoverOf = (metadata: TableMetadata, force: boolean | undefined): ((location: string) => boolean) => {
  const isNamedAfterTable = metadata.tableUuid !== undefined && metadata.location.endsWith(metadata.tableUuid)
  const isInPlace = InPlace.holds(metadata.properties)
  const isWritersOwn = (location: string): boolean =>
    isInWrittenFolder(metadata, location) && (force || hasUuid(location) || isMetadataFile(location))
  return (location) => (force || !isInPlace(location)) && (isNamedAfterTable || isWritersOwn(location))
}
