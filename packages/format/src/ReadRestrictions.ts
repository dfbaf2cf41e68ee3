/** What one caller may see of a table: a row filter and column masks, as in the REST protocol's `read-restrictions`. */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Expression from "./Expression.js"
import { type Invalid, Malformed } from "./FormatError.js"
import { dotted, find, indexOf, type Path, quoted, resolve } from "./internal/values/fields.js"
import { attempt, orRefuse, refuse } from "./internal/values/refusal.js"
import * as Json from "./private/Json.js"
import * as ExpressionJson from "./private/ExpressionJson.js"
import { currentSchema, type TableMetadata } from "./TableMetadata.js"
import * as Type from "./Type.js"

const among =
  (...kinds: ReadonlyArray<Type.Type["kind"]>) =>
  ({ type }: Type.Field): boolean =>
    kinds.includes(type.kind)

const isText = among("string")
const isTemporal = among("date", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns")
const isHashable = among("string", "int", "long", "binary")
const hasFixedValue = ({ type }: Type.Field): boolean =>
  type.kind === "struct"
    ? type.fields.every(hasFixedValue)
    : !Type.isPrimitive(type) || (type.kind !== "opaque" && !/^(unknown|geo)/.test(type.kind))

const fits = {
  "mask-alphanum": isText,
  "show-first-4": isText,
  "show-last-4": isText,
  "replace-with-null": ({ required }: Type.Field): boolean => !required,
  "mask-to-fixed-value": hasFixedValue,
  "truncate-to-year": isTemporal,
  "truncate-to-month": isTemporal,
  "sha-256-global": isHashable,
  "sha-256-query-local": isHashable
}

/** What stands in for a column's values. It keeps the column's type. */
export type Mask = keyof typeof fits

/** Whether this is the name of a mask. */
export const isMask = (name: unknown): name is Mask => typeof name === "string" && Object.hasOwn(fits, name)

/** Columns go by field id, so restrictions follow renames. The filter sees raw values, and runs before the masks. */
export interface ReadRestrictions {
  readonly rowFilter: Expression.Expression
  /** It may name fields that only older schemas have, which time travel would otherwise show. */
  readonly masks: ReadonlyMap<number, Mask>
}

/** Restrictions as people state them. */
export interface Input {
  /** The rows that show. By default, all do. */
  readonly where?: Expression.Expression | undefined
  /** By dotted name, or as pairs of any `Column` and its mask. A name masks every column that has had it. */
  readonly masks?: Readonly<Record<string, Mask>> | Iterable<readonly [Expression.Column, Mask]> | undefined
}

/** The field in the newest schema that has it. */
const pathOf = (metadata: TableMetadata, id: number): Path | undefined =>
  [currentSchema(metadata), ...metadata.schemas.toReversed()].reduce<Path | undefined>(
    (found, schema) => found ?? indexOf(schema).byId.get(id),
    undefined
  )

/** A mask that tells nothing which either of the two would hide. */
const stricter = (a: Mask, b: Mask): Mask => {
  if (a === b) return a
  const both = (...masks: ReadonlyArray<Mask>): boolean => masks.includes(a) && masks.includes(b)
  if (both("mask-alphanum", "show-first-4", "show-last-4")) return "mask-alphanum"
  if (both("truncate-to-year", "truncate-to-month")) return "truncate-to-year"
  if (both("sha-256-global", "sha-256-query-local")) return "sha-256-query-local"
  return a === "replace-with-null" || b === "replace-with-null" ? "replace-with-null" : "mask-to-fixed-value"
}

/** The stricter mask of each field. One on a struct, list or map leaves nothing of what is inside. */
const merge = (all: ReadonlyArray<readonly [number, Mask]>, metadata: TableMetadata): ReadonlyMap<number, Mask> => {
  const masks = new Map<number, Mask>()
  for (const [id, mask] of all) masks.set(id, stricter(masks.get(id) ?? mask, mask))
  return new Map(
    [...masks].filter(([id]) => !pathOf(metadata, id)?.some((field) => field.id !== id && masks.has(field.id)))
  )
}

/** The columns that have had this name, the latest first. Time travel shows each under it. */
const holdersOf = (metadata: TableMetadata, name: Exclude<Expression.Column, number>): ReadonlyArray<Type.Field> =>
  [...new Set(metadata.schemas.toReversed().flatMap((schema) => find(schema, name)?.at(-1)?.id ?? []))].flatMap(
    (id) => pathOf(metadata, id)?.at(-1) ?? []
  )

/** An earlier column of a name may be of another type, and is then hidden whole. */
const fitting = (field: Type.Field, mask: Mask): Mask =>
  fits[mask](field) ? mask : field.required ? "mask-to-fixed-value" : "replace-with-null"

const checkMask = (path: Path, mask: Mask, masks: ReadonlyMap<number, Mask>): void => {
  const field = path.at(-1)!
  const cannot = `Cannot mask ${quoted(dotted(path))} with ${mask}`
  if (path.some(({ type }, depth) => type.kind === "map" && type.key.id === path[depth + 1]?.id)) {
    refuse(`${cannot}: a map's keys take no mask`)
  }
  if (path.slice(0, -1).some(({ id }) => masks.has(id))) refuse(`${cannot}: the field around it has a mask too`)
  if (!fits[mask](field)) {
    refuse(`${cannot}: it is ${mask === "replace-with-null" ? "required" : `of type ${Type.format(field.type)}`}`)
  }
}

const byId = (filter: Expression.Expression, metadata: TableMetadata): Expression.Expression => {
  if (filter.kind === "predicate")
    return { ...filter, column: resolve(currentSchema(metadata), filter.column).field.id }
  if (filter.kind === "not") return { kind: "not", operand: byId(filter.operand, metadata) }
  return "operands" in filter ? { ...filter, operands: filter.operands.map((one) => byId(one, metadata)) } : filter
}

const build = (
  { masks: given = {}, where = Expression.alwaysTrue }: Input,
  metadata: TableMetadata
): ReadRestrictions => {
  orRefuse(Expression.bind(where, currentSchema(metadata)))
  const current = currentSchema(metadata)
  const stated = new Map<number, Mask>()
  const earlier: Array<readonly [number, Mask]> = []
  for (const [column, mask] of Symbol.iterator in given ? given : Object.entries(given)) {
    if (!isMask(mask)) refuse(`${JSON.stringify(mask)} is not a mask. These are: ${Object.keys(fits).join(", ")}`)
    if (typeof column !== "number") {
      const holders = holdersOf(metadata, column)
      earlier.push(...holders.map((field) => [field.id, fitting(field, mask)] as const))
      if (holders.length > 0 && !find(current, column)) continue
    }
    const id = typeof column === "number" ? column : resolve(current, column).field.id
    if (stated.has(id)) refuse(`The field with id ${id} has two masks`)
    stated.set(id, mask)
  }
  const masks = merge([...stated, ...earlier.filter(([id]) => !stated.has(id))], metadata)
  for (const some of [stated, masks]) {
    for (const [id, mask] of some) checkMask(pathOf(metadata, id) ?? refuse(`No column has the id ${id}`), mask, some)
  }
  return { rowFilter: byId(where, metadata), masks }
}

const unlessEmpty = (restrictions: ReadRestrictions): ReadRestrictions | undefined =>
  restrictions.rowFilter.kind === "true" && restrictions.masks.size === 0 ? undefined : restrictions

/** Checks a filter and masks against a table. What restricts nothing gives `undefined`. */
export const make = (input: Input, metadata: TableMetadata): Either.Either<ReadRestrictions | undefined, Invalid> =>
  attempt(() => unlessEmpty(build(input, metadata)))

const combine = (
  join: typeof Expression.and,
  list: ReadonlyArray<ReadRestrictions>,
  metadata: TableMetadata
): ReadRestrictions | undefined => {
  if (list.length <= 1) return list[0]
  const masks = list.flatMap((one) => [...one.masks])
  return { rowFilter: join(...list.map(({ rowFilter }) => rowFilter)), masks: merge(masks, metadata) }
}

/** All apply: a row must pass every filter, and a column is masked if any masks it. `undefined` restricts nothing. */
export const all = (
  list: ReadonlyArray<ReadRestrictions | undefined>,
  metadata: TableMetadata
): ReadRestrictions | undefined => combine(Expression.and, list.filter(Predicate.isNotUndefined), metadata)

/** One caller's grants: an unrestricted one wins. Otherwise any filter may pass a row, and any mask hides a column. */
export const any = (
  list: readonly [ReadRestrictions | undefined, ...ReadonlyArray<ReadRestrictions | undefined>],
  metadata: TableMetadata
): ReadRestrictions | undefined =>
  list.every(Predicate.isNotUndefined) ? combine(Expression.or, list, metadata) : undefined

const members = new Set(["required-row-filter", "required-column-projections"])

const readProjection = (json: unknown): readonly [number, Mask] => {
  const { action, "field-id": id } = Predicate.isRecord(json) ? json : refuse("a projection is not an object")
  if (typeof id !== "number") return refuse("a projection has no field-id")
  return [id, isMask(action) ? action : refuse(`the action for field ${id} is not a mask that this library knows`)]
}

/** Reads a load reply's `read-restrictions`, over what `Json.parse` gives. Anything that is not understood is refused. */
export const fromJson = (
  json: unknown,
  metadata: TableMetadata
): Either.Either<ReadRestrictions | undefined, Malformed> =>
  attempt(() => {
    if (json === undefined || json === null) return undefined
    if (!Predicate.isRecord(json)) return refuse("expected an object")
    const unknown = Object.keys(json).find((key) => !members.has(key))
    if (unknown !== undefined) refuse(`${JSON.stringify(unknown)} is not a restriction that this library knows`)

    const projections = json["required-column-projections"] ?? []
    if (!Array.isArray(projections)) return refuse("required-column-projections: expected an array")
    const where = Either.getOrElse(
      ExpressionJson.read(json["required-row-filter"] ?? true, currentSchema(metadata)),
      ({ reason }) => refuse(`required-row-filter: ${reason}`)
    )
    return unlessEmpty(build({ where, masks: projections.map(readProjection) }, metadata))
  }).pipe(Either.mapLeft(({ reason }) => new Malformed({ what: "read-restrictions", reason })))

/** The wire form, for `Json.stringify`. It fails if the filter names a column that was dropped. */
export const toJson = (
  { masks, rowFilter }: ReadRestrictions,
  metadata: TableMetadata
): Either.Either<Readonly<Record<string, unknown>>, Invalid> =>
  Either.map(Expression.bind(rowFilter, currentSchema(metadata)), (filter) => ({
    "required-row-filter": ExpressionJson.write(filter, currentSchema(metadata), "reference"),
    "required-column-projections": [...masks]
      .sort(([a], [b]) => a - b)
      .map(([id, action]) => ({ "field-id": id, action }))
  }))

/** Text that is equal only for restrictions that show the same, for the keys of caches. */
export const key = (restrictions: ReadRestrictions, metadata: TableMetadata): Either.Either<string, Invalid> =>
  Either.map(toJson(restrictions, metadata), Json.stringify)

/** Whether the field, or anything inside it, has a mask. */
export const isMasked = (field: Type.Field, masks: ReadRestrictions["masks"]): boolean =>
  masks.has(field.id) || Type.children(field.type).some((child) => isMasked(child, masks))
