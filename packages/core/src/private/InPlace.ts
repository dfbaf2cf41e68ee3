/** Files that were added to a table where they lay. The table reads them, and they stay someone else's. */
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { placeOf } from "../internal/maintenance/reachable.js"

type Properties = TableMetadata["properties"]

/** A JSON array of the folders that hold such files. It outlives the snapshots that added them. */
export const property = "effect-iceberg.in-place-folders"

const decode = Schema.decodeUnknownOption(Schema.parseJson(Schema.Array(Schema.String)))

const folderOf = (location: string): string => location.slice(0, location.lastIndexOf("/") + 1)

export const folders = (properties: Properties): ReadonlyArray<string> =>
  properties[property] === undefined ? [] : Option.getOrElse(decode(properties[property]), () => [])

/** The properties to set in the commit that adds these files. */
export const adding = (properties: Properties, locations: ReadonlyArray<string>): Properties => ({
  [property]: JSON.stringify([...new Set([...folders(properties), ...locations.map(folderOf)])])
})

/** Whether a file lies directly in one of those folders. If the record of them is damaged, any file may. */
export const holds = (properties: Properties): ((location: string) => boolean) => {
  if (properties[property] === undefined) return () => false
  if (Option.isNone(decode(properties[property]))) return () => true
  const places = new Set(folders(properties).map(placeOf))
  return (location) => places.has(placeOf(folderOf(location)))
}
