/** Field ids for data files that carry none. */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Malformed } from "../FormatError.js"
import { Int } from "../internal/values/transformed.js"
import * as Json from "./Json.js"
import type { TableSchema } from "../TableSchema.js"
import * as Type from "../Type.js"

/** The names that a field may have in a file. A list's child is named `element`, and a map's `key` and `value`. */
export interface MappedField {
  readonly fieldId?: number | undefined
  readonly names: ReadonlyArray<string>
  readonly fields: NameMapping
}

/** The fields of one level. */
export type NameMapping = ReadonlyArray<MappedField>

/** The table property that holds the mapping. */
export const property = "schema.name-mapping.default"

interface FieldJson {
  readonly "field-id"?: number | null | undefined
  readonly names?: ReadonlyArray<string> | null | undefined
  readonly fields?: ReadonlyArray<FieldJson> | null | undefined
}

const MappingJson: Schema.Schema<ReadonlyArray<FieldJson>> = Schema.Array(
  Schema.Struct({
    "field-id": Schema.optional(Schema.NullOr(Int)),
    names: Schema.optional(Schema.NullOr(Schema.Array(Schema.String))),
    fields: Schema.optional(Schema.NullOr(Schema.suspend(() => MappingJson)))
  })
)

const fromJson = (json: ReadonlyArray<FieldJson>): NameMapping =>
  json.map((field) => ({
    fieldId: field["field-id"] ?? undefined,
    names: field.names ?? [],
    fields: fromJson(field.fields ?? [])
  }))

const toJson = (mapping: NameMapping): ReadonlyArray<FieldJson> =>
  mapping.map(({ fieldId, names, fields }) => ({
    "field-id": fieldId,
    names,
    fields: fields.length > 0 ? toJson(fields) : undefined
  }))

/** Reads the table's mapping, if it has one. */
export const fromProperties = (
  properties: Readonly<Record<string, string>>
): Either.Either<NameMapping | undefined, Malformed> => {
  const text = properties[property]
  if (text === undefined) return Either.right(undefined)
  return Json.parse(text).pipe(
    // Some tables wrap the list as a schema wraps its fields.
    Either.map((json) => (Predicate.isRecord(json) ? json.fields : json)),
    Either.flatMap(Json.decode(MappingJson, property)),
    Either.mapBoth({ onLeft: ({ reason }) => new Malformed({ what: property, reason }), onRight: fromJson })
  )
}

/** The table property that stores a mapping. */
export const toProperties = (mapping: NameMapping): Readonly<Record<string, string>> => ({
  [property]: JSON.stringify(toJson(mapping))
})

const merge = (mapping: NameMapping, fields: ReadonlyArray<Type.Field>): NameMapping => {
  const byId = new Map(fields.map((field) => [field.id, field]))
  const currentNames = new Set(fields.map((field) => field.name))
  const mappedIds = new Set(mapping.map((mapped) => mapped.fieldId))
  const added = fields
    .filter((field) => !mappedIds.has(field.id))
    .map((field): MappedField => ({ fieldId: field.id, names: [], fields: [] }))

  return [...mapping, ...added].map((mapped) => {
    const field = mapped.fieldId === undefined ? undefined : byId.get(mapped.fieldId)
    const names = mapped.names.filter((name) => name === field?.name || !currentNames.has(name))
    if (!field) return { ...mapped, names }
    return {
      fieldId: field.id,
      names: [...new Set([...names, field.name])],
      fields: merge(mapped.fields, Type.children(field.type))
    }
  })
}

/** Maps each field of a schema by its present name. */
export const fromSchema = (schema: TableSchema): NameMapping => merge([], schema.fields)

/** Adds a schema's new fields and new names. An old name still finds its field, until another field takes that name. */
export const update = (mapping: NameMapping, schema: TableSchema): NameMapping => merge(mapping, schema.fields)

/** The properties to set along with a new schema, to keep the table's mapping current. None if it has no mapping. */
export const updatedProperties = (
  properties: Readonly<Record<string, string>>,
  schema: TableSchema
): Either.Either<Readonly<Record<string, string>>, Malformed> =>
  Either.map(fromProperties(properties), (mapping) => (mapping ? toProperties(update(mapping, schema)) : {}))
