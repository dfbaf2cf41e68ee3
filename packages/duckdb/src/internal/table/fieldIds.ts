/** Finds the field id of each column of a file that lacks some. A column that stays without one is read by nobody. */
import { Malformed, Unsupported } from "@effect-iceberg/format/FormatError"
import * as NameMapping from "@effect-iceberg/format/private/NameMapping"
import type { TableMetadata } from "@effect-iceberg/format/TableMetadata"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import { type Column, hasIds } from "../parquet/Column.js"

const childNames = { list: ["element"], map: ["key", "value"], struct: [] }

/** Hive keeps names in lower case, whatever the files say. This is its rule, and not that of SQL's names. */
const asHive = (name: string): string => name.toLowerCase()

/** A name that the table has given to one field only, in all its schemas, stands for that field. */
const fromHistory = (fields: ReadonlyArray<Type.Field>): NameMapping.NameMapping => {
  const ids = new Map<string, number | undefined>()
  for (const { id, name } of fields) ids.set(name, ids.has(name) && ids.get(name) !== id ? undefined : id)
  return [...ids].flatMap(([name, fieldId]) => (fieldId === undefined ? [] : { fieldId, names: [name], fields: [] }))
}

/** The file whose columns are looked at. */
export interface Subject {
  readonly location: string
  /** Whether its rows are about to be rewritten, so that a column which nobody reads would be lost. */
  readonly isRewritten: boolean
}

interface Level {
  /** The table's own mapping, which has the last word on each name that it lists. */
  readonly mapping: NameMapping.NameMapping
  /** The fields that this level has had, in every schema. */
  readonly history: ReadonlyArray<Type.Field>
}

const identify = (
  columns: ReadonlyArray<Column>,
  { history, mapping }: Level,
  subject: Subject,
  names: ReadonlyArray<string> = []
): ReadonlyArray<Column> => {
  const what = `data file ${subject.location}`
  const listed = new Set(mapping.map(({ fieldId }) => fieldId))
  const known = [...mapping, ...fromHistory(history).filter(({ fieldId }) => !listed.has(fieldId))]
  const exact = columns.map((column, index) =>
    column.id === undefined ? known.find((field) => field.names.includes(names[index] ?? column.name)) : undefined
  )
  const taken = new Set(columns.map((column, index) => column.id ?? exact[index]?.fieldId))
  const guessed = new Map<number, string>()

  const ignoringCase = (name: string): number | undefined => {
    const matches = known.filter((field) => field.names.some((other) => asHive(other) === asHive(name)))
    const [id, other] = new Set(
      matches.flatMap(({ fieldId }) => (fieldId === undefined || taken.has(fieldId) ? [] : fieldId))
    )
    if (id === undefined) return undefined
    if (other !== undefined || guessed.has(id)) {
      const reason = `its column ${name} has no field id, and its name matches more than one way when case is ignored`
      throw new Malformed({ what, reason })
    }
    guessed.set(id, name)
    return id
  }

  return columns.map((column, index) => {
    const id = column.id ?? (exact[index] ? exact[index].fieldId : ignoringCase(column.name))
    if (id === undefined && !exact[index] && names.length === 0 && subject.isRewritten) {
      const reason = `its column ${column.name} is not in the table, and a rewrite would lose it. Add the column, or list it in ${NameMapping.property} with no field-id to let it go`
      throw new Malformed({ what, reason })
    }
    if (column.kind === "leaf" || column.kind === "variant" || (id === undefined && names.length === 0))
      return { ...column, id }
    if (history.some((field) => field.id === id && Type.isVariant(field.type))) return { ...column, id }
    const below = {
      mapping: (exact[index] ?? mapping.find(({ fieldId }) => id !== undefined && fieldId === id))?.fields ?? [],
      history: history.flatMap((field) => (field.id === id ? Type.children(field.type) : []))
    }
    return { ...column, id, children: identify(column.children, below, subject, childNames[column.kind]) }
  })
}

const lacksIds = (columns: ReadonlyArray<Column>): boolean =>
  columns.some(
    (column) =>
      column.id === undefined || (column.kind !== "leaf" && column.kind !== "variant" && lacksIds(column.children))
  )

/** `mapping` stands in for the table's. Throws `Malformed` or `Unsupported` where a column's field is in doubt. */
export const withFieldIds = (
  columns: ReadonlyArray<Column>,
  metadata: TableMetadata,
  subject: Subject,
  given?: NameMapping.NameMapping
): ReadonlyArray<Column> => {
  if (!lacksIds(columns)) return columns
  const mapping = given ?? Either.getOrThrowWith(NameMapping.fromProperties(metadata.properties), (error) => error)
  const history = given ? [] : metadata.schemas.flatMap(({ fields }) => fields)
  const identified = identify(columns, { mapping: mapping ?? [], history }, subject)
  if (mapping === undefined && !hasIds(columns) && identified.some(({ id }) => id === undefined)) {
    const feature = `${subject.location}, a file without field ids whose columns are not all the table's, without ${NameMapping.property}`
    throw new Unsupported({ feature })
  }
  return identified
}
