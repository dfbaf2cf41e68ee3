/** Iceberg's types. */

/** A primitive type that takes no parameters. `unknown` is version 3's always-null type. */
export interface Simple {
  readonly kind:
    | "boolean"
    | "int"
    | "long"
    | "float"
    | "double"
    | "date"
    | "time"
    | "timestamp"
    | "timestamptz"
    | "timestamp_ns"
    | "timestamptz_ns"
    | "string"
    | "uuid"
    | "binary"
    | "unknown"
}

/** A fixed-point number of `precision` digits, `scale` of them after the point. */
export interface Decimal {
  readonly kind: "decimal"
  readonly precision: number
  readonly scale: number
}

/** Exactly `length` bytes. */
export interface Fixed {
  readonly kind: "fixed"
  readonly length: number
}

/**
 * A type whose values have no order or bounds here, and so serve no filter, partition or sort. Engines read and write
 * {@link variant} and {@link geometry}. Any other, such as `geography`, is only kept in metadata by its name.
 */
export interface Opaque {
  readonly kind: "opaque"
  readonly name: string
}

/** A type that has no fields. */
export type Primitive = Simple | Decimal | Fixed | Opaque

/** A column, a struct's field, a list's element, or a map's key or value. */
export interface Field {
  readonly id: number
  readonly name: string
  readonly type: Type
  readonly required: boolean
  readonly doc?: string | undefined
  /** The value in rows that were written before the field existed. */
  readonly initialDefault?: Default | undefined
  /** The value that a write stores when it is given none. */
  readonly writeDefault?: Default | undefined
}

/** A field's default: a datum, a list's elements, a map's entries, or a struct's values by field id. */
export type Default =
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | null
  | ReadonlyArray<Default>
  | ReadonlyMap<Default, Default>

/** Named fields, in order. */
export interface Struct {
  readonly kind: "struct"
  readonly fields: ReadonlyArray<Field>
}

/** The element is a field named `element`. */
export interface List {
  readonly kind: "list"
  readonly element: Field
}

/** The key and the value are fields named `key` and `value`. */
export interface Map {
  readonly kind: "map"
  readonly key: Field
  readonly value: Field
}

/** Any type. */
export type Type = Primitive | Struct | List | Map

/** A field before it has a name or an id. It is optional unless it says otherwise. */
export interface Declaration extends Partial<Omit<Field, "type" | "name">> {
  readonly type: Type
}

/** Fields by name. JavaScript moves keys that look like integers to the front, so such names need the array form. */
export type Fields =
  | Readonly<Record<string, Type | Declaration>>
  | ReadonlyArray<Declaration & { readonly name: string }>

/** True or false. */
export const boolean: Simple = { kind: "boolean" }
/** A 32-bit signed integer. */
export const int: Simple = { kind: "int" }
/** A 64-bit signed integer. */
export const long: Simple = { kind: "long" }
/** A 32-bit floating-point number. */
export const float: Simple = { kind: "float" }
/** A 64-bit floating-point number. */
export const double: Simple = { kind: "double" }
/** A calendar date. */
export const date: Simple = { kind: "date" }
/** A time of day, to the microsecond. */
export const time: Simple = { kind: "time" }
/** A date and time in no zone, to the microsecond. */
export const timestamp: Simple = { kind: "timestamp" }
/** An instant, to the microsecond. */
export const timestamptz: Simple = { kind: "timestamptz" }
/** A date and time in no zone, to the nanosecond. Needs format version 3. */
export const timestampNs: Simple = { kind: "timestamp_ns" }
/** An instant, to the nanosecond. Needs format version 3. */
export const timestamptzNs: Simple = { kind: "timestamptz_ns" }
/** Unicode text. */
export const string: Simple = { kind: "string" }
/** A 16-byte universally unique identifier. */
export const uuid: Simple = { kind: "uuid" }
/** Any number of bytes. */
export const binary: Simple = { kind: "binary" }
/** Always null, until the column is widened to another type. Needs format version 3. */
export const unknown: Simple = { kind: "unknown" }

/** Semi-structured values: objects, arrays and primitives, in any mix. Needs format version 3. */
export const variant: Opaque = { kind: "opaque", name: "variant" }

/** Shapes on a plane, in a coordinate reference system that is `OGC:CRS84` by default. Needs format version 3. */
export const geometry = (crs?: string): Opaque => ({
  kind: "opaque",
  name: crs === undefined ? "geometry" : `geometry(${crs})`
})

/** Whether the type is `variant`. */
export const isVariant = (type: Type): boolean => type.kind === "opaque" && type.name.toLowerCase() === "variant"

/** The coordinate reference system of a `geometry`, or `undefined` for any other type. */
export const crsOf = (type: Type): string | undefined => {
  const match = type.kind === "opaque" ? /^geometry\s*(?:\(\s*(.*?)\s*\))?$/i.exec(type.name) : null
  return match ? match[1] || "OGC:CRS84" : undefined
}

/** Whether the type is a `geometry`. */
export const isGeometry = (type: Type): boolean => crsOf(type) !== undefined

/** A fixed-point number. The precision is at most 38. */
export const decimal = (precision: number, scale: number): Decimal => ({ kind: "decimal", precision, scale })

/** Exactly `length` bytes. */
export const fixed = (length: number): Fixed => ({ kind: "fixed", length })

/** Declares a field that is never null. */
export const required = (type: Type, options?: Omit<Declaration, "type" | "required">): Declaration => ({
  ...options,
  type,
  required: true
})

/** Declares a field that may be null. A bare type says the same, so this is for adding a doc or a default. */
export const optional = (type: Type, options?: Omit<Declaration, "type" | "required">): Declaration => ({
  ...options,
  type,
  required: false
})

const toField = (name: string, input: Type | Declaration): Field =>
  "kind" in input ? { id: 0, name, type: input, required: false } : { id: 0, required: false, ...input, name }

const isList = (fields: Fields): fields is ReadonlyArray<Declaration & { readonly name: string }> =>
  Array.isArray(fields)

/** A struct. Here and in `list` and `map`, a field that is given no id has 0 until a schema numbers it. */
export const struct = (fields: Fields): Struct => ({
  kind: "struct",
  fields: isList(fields)
    ? fields.map((field) => toField(field.name, field))
    : Object.entries(fields).map(([name, field]) => toField(name, field))
})

/** A list, whose elements may be null unless they are declared `required`. */
export const list = (element: Type | Declaration): List => ({ kind: "list", element: toField("element", element) })

/** A map. Keys are never null. */
export const map = (key: Type | Declaration, value: Type | Declaration): Map => ({
  kind: "map",
  key: { ...toField("key", key), required: true },
  value: toField("value", value)
})

/** Whether the type is neither a struct, a list nor a map. */
export const isPrimitive = (type: Type): type is Primitive =>
  type.kind !== "struct" && type.kind !== "list" && type.kind !== "map"

/** Whether the type is `float` or `double`, the two that have NaN. */
export const isFloating = (type: Type): boolean => type.kind === "float" || type.kind === "double"

/** A struct's fields, a list's element, a map's key and value; none for a primitive. */
export const children = (type: Type): ReadonlyArray<Field> => {
  switch (type.kind) {
    case "struct":
      return type.fields
    case "list":
      return [type.element]
    case "map":
      return [type.key, type.value]
    default:
      return []
  }
}

/** The same type with each of its {@link children} replaced. */
export const mapChildren = (type: Type, f: (field: Field) => Field): Type => {
  switch (type.kind) {
    case "struct":
      return { kind: "struct", fields: type.fields.map((field) => f(field)) }
    case "list":
      return { kind: "list", element: f(type.element) }
    case "map":
      return { kind: "map", key: f(type.key), value: f(type.value) }
    default:
      return type
  }
}

/** The type as people read it, such as `decimal(12, 2)` or `list<string>`. A primitive's is also its JSON form. */
export const format = (type: Type): string => {
  switch (type.kind) {
    case "decimal":
      return `decimal(${type.precision}, ${type.scale})`
    case "fixed":
      return `fixed[${type.length}]`
    case "opaque":
      return type.name
    case "struct":
      return `struct<${type.fields.map((field) => `${field.name}: ${format(field.type)}`).join(", ")}>`
    case "list":
      return `list<${format(type.element.type)}>`
    case "map":
      return `map<${format(type.key.type)}, ${format(type.value.type)}>`
    default:
      return type.kind
  }
}

const simpleTypes = new globalThis.Map<string, Simple>(
  [
    boolean,
    int,
    long,
    float,
    double,
    date,
    time,
    timestamp,
    timestamptz,
    timestampNs,
    timestamptzNs,
    string,
    uuid,
    binary,
    unknown
  ].map((type) => [type.kind, type])
)

/** Reads a primitive's name. A name that this library does not know gives an opaque type. */
export const parse = (name: string): Primitive => {
  const lowerCase = name.toLowerCase()
  const simple = simpleTypes.get(lowerCase)
  if (simple) return simple

  const digits = /^decimal\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(lowerCase)
  if (digits) return decimal(Number(digits[1]), Number(digits[2]))

  const length = /^fixed\s*\[\s*(\d+)\s*\]$/.exec(lowerCase)
  return length ? fixed(Number(length[1])) : { kind: "opaque", name }
}

/** Whether a column may change from one type to the other without rewriting data. Keeping the type is allowed. */
export const canPromote = (from: Primitive, to: Primitive, formatVersion: number): boolean => {
  if (format(from) === format(to)) return true
  switch (from.kind) {
    case "int":
      return to.kind === "long"
    case "float":
      return to.kind === "double"
    case "decimal":
      return to.kind === "decimal" && to.scale === from.scale && to.precision > from.precision
    case "date":
      return formatVersion >= 3 && (to.kind === "timestamp" || to.kind === "timestamp_ns")
    case "unknown":
      return formatVersion >= 3
    default:
      return false
  }
}
