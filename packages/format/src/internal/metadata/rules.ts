/** What applying updates to tables and to views has in common. The refusals are worded as Java's clients expect. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { isDeepStrictEqual } from "node:util"
import { type FormatError, Invalid, Malformed, Unsupported } from "../../FormatError.js"
import type { PartitionSpec } from "../../PartitionSpec.js"
import * as TableSchema from "../../TableSchema.js"
import * as Json from "../../private/Json.js"

export type Properties = Readonly<Record<string, string>>

export const latestFormatVersion = 3

/** In an update, the id of whatever the same commit added last. */
export const lastAdded = -1

/** Updates are applied by plain code that throws. {@link attempt} turns that into a value. */
export function check(condition: boolean, reason: string): asserts condition {
  if (!condition) throw new Invalid({ reason })
}

export const orThrow = <A>(result: Either.Either<A, FormatError>): A => Either.getOrThrowWith(result, (error) => error)

export const attempt = <A>(run: () => A): Either.Either<A, FormatError> => {
  try {
    return Either.right(run())
  } catch (error) {
    if (error instanceof Invalid || error instanceof Unsupported || error instanceof Malformed)
      return Either.left(error)
    throw error
  }
}

/** One more than the highest id, and at least `first`. */
export const nextId = (ids: ReadonlyArray<number>, first: number): number =>
  ids.reduce((next, id) => Math.max(next, id + 1), first)

/** Partition field ids start at 1000. */
export const highestPartitionId = (specs: ReadonlyArray<PartitionSpec>): number =>
  nextId(
    specs.flatMap((spec) => spec.fields.map((field) => field.fieldId)),
    1000
  ) - 1

/** Compares by stored form, in which an absent field and an `undefined` one are the same. */
export const sameJson = <A>(schema: Schema.Schema<A, unknown>): ((one: A, other: A) => boolean) => {
  const encode = Schema.encodeSync(schema)
  const stored = (value: A): unknown => orThrow(Json.parse(Json.stringify(encode(value))))
  return (one, other) => isDeepStrictEqual(stored(one), stored(other))
}

const sameSchema = sameJson(TableSchema.FromJson)

const withoutId = (schema: TableSchema.TableSchema): TableSchema.TableSchema => ({
  schemaId: 0,
  fields: schema.fields,
  identifierFieldIds: schema.identifierFieldIds.toSorted((a, b) => a - b)
})

/** Adds the schema under the next id, unless an equal one is there already. */
export const addSchema = (
  schemas: ReadonlyArray<TableSchema.TableSchema>,
  schema: TableSchema.TableSchema
): { readonly schemas: ReadonlyArray<TableSchema.TableSchema>; readonly schemaId: number } => {
  const equal = schemas.find(
    (known) => known.fields.length === schema.fields.length && sameSchema(withoutId(known), withoutId(schema))
  )
  if (equal !== undefined) return { schemas, schemaId: equal.schemaId }

  const schemaId = nextId(
    schemas.map((known) => known.schemaId),
    0
  )
  return { schemas: [...schemas, { ...schema, schemaId }], schemaId }
}

export const withoutKeys = (properties: Properties, keys: ReadonlyArray<string>): Properties => {
  const removed = new Set(keys)
  return Object.fromEntries(Object.entries(properties).filter(([key]) => !removed.has(key)))
}

export const integerProperty = (properties: Properties, key: string): number | undefined => {
  const value = properties[key]
  if (value === undefined) return undefined
  check(/^[+-]?\d+$/.test(value), `Table property ${key} must have integer value`)
  return Number(value)
}

export const cleanLocation = (location: string): string => {
  let end = location.length
  while (location[end - 1] === "/" && !location.endsWith("://", end)) end--
  check(end > 0, "Invalid location: it is empty")
  return location.slice(0, end)
}

/** Whether any field differs. Updates replace only the fields that they change, so most are compared by identity. */
export const differs = <A extends object>(before: A, after: A): boolean => {
  for (const key in after) if (!isDeepStrictEqual(before[key], after[key])) return true
  return false
}

/** Other libraries fail to load metadata whose UUID is not one. */
export const checkedUuid = (uuid: string): string => {
  check(Schema.is(Schema.UUID)(uuid), `Invalid UUID: ${uuid}`)
  return uuid
}

/** Reading and updating both refuse metadata whose current ids name nothing. */
export const present = <A>(value: A | undefined, what: string): A => {
  if (value === undefined) throw new Error(`The metadata lacks its ${what}`)
  return value
}
