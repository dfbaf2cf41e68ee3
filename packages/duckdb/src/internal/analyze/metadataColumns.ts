/** Which tables of a query get `_file`, `_pos` and their kin. */
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Record from "effect/Record"
import { findName } from "../sql/names.js"
import { metadataFields, type MetadataNames } from "../table/TableScan.js"
import type { ParsedQuery, TableReference } from "./ParsedQuery.js"

/** Says whether a table of the query gets the metadata column of this name. */
export type Choice = (reference: TableReference, name: string) => boolean

const reservedNames = Object.values(metadataFields).map(({ name }) => name)

/**
 * The first choice with which the query binds is the right one. They begin with none and grow, so a metadata column never
 * takes the place of a name that means something without it. Nor does it pass through a `*` to meet an alias.
 */
export const choicesFor = ({ traits, underscored }: ParsedQuery): ReadonlyArray<Choice> => {
  const named = reservedNames.filter((name) => underscored.has(name))
  const everywhere: Choice = (_, name) => named.includes(name)
  if (named.length === 0) return [everywhere]

  const subsets = named
    .reduce<Array<Array<string>>>((smaller, name) => [...smaller, ...smaller.map((some) => [...some, name])], [[]])
    .sort((a, b) => a.length - b.length)
  const choices = subsets.map(
    (some): Choice =>
      (reference, name) =>
        some.includes(name) && (reference.underscored.has(name) || !traits.columnAliases.has(name))
  )
  return [...choices, everywhere]
}

/** A table's own column of the same name wins. */
export const namesFor = (schema: TableSchema, isChosen: (name: string) => boolean): MetadataNames =>
  reservedNames.some(isChosen)
    ? Record.filter(
        Record.map(metadataFields, ({ name }) => name),
        (name) => isChosen(name) && findName(schema.fields, name) === undefined
      )
    : {}
