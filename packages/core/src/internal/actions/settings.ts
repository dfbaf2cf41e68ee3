/** The actions that change a table's properties and format version. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Either from "effect/Either"
import { randomUUID } from "node:crypto"
import { type Action, metadataAction, type Updates } from "../commit/action.js"

const upgrade = (metadata: TableMetadata, version: number | string): Either.Either<Updates, Invalid> => {
  const formatVersion = Number(version)
  if (!Number.isInteger(formatVersion))
    return Either.left(new Invalid({ reason: `Invalid format version: ${version}` }))
  // Early version 1 tables have no UUID, and later versions need one.
  const uuid: Updates = metadata.tableUuid === undefined ? [{ action: "assign-uuid", uuid: randomUUID() }] : []
  return Either.right([...uuid, { action: "upgrade-format-version", formatVersion }])
}

export const upgradeFormat = (version: number): Action =>
  metadataAction("upgradeFormat", (metadata) => upgrade(metadata, version))

export const propertyUpdates = (
  metadata: TableMetadata,
  properties: TableMetadata["properties"]
): Either.Either<Updates, Invalid> =>
  Either.gen(function* () {
    const { "format-version": version, ...updates } = properties
    return [...(version === undefined ? [] : yield* upgrade(metadata, version)), { action: "set-properties", updates }]
  })

export const setProperties = (properties: Readonly<Record<string, string>>): Action =>
  metadataAction("setProperties", (metadata) => propertyUpdates(metadata, properties))

export const removeProperties = (keys: ReadonlyArray<string>): Action =>
  metadataAction("removeProperties", () => Either.right([{ action: "remove-properties", removals: keys }]))
