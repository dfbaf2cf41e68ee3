/** The columns of a Parquet file, as DuckDB presents them. */
import * as Type from "@effect-iceberg/format/Type"
import { ids, physicalTypes, repetitions } from "./ids.js"
import type { Struct } from "./thrift.js"

interface Named {
  readonly name: string
  readonly id: number | undefined
}

/** What a leaf's annotations say of its values. */
interface Values {
  /** The nearest of Iceberg's types. */
  readonly type: Type.Primitive
  /** Whether DuckDB gives exactly that type's counterpart, so that no cast is needed. */
  readonly isNative: boolean
  /** How its statistics become Iceberg's bounds. Other units, and unsigned integers, do not. */
  readonly bounds: "as-they-are" | "reversed" | "unusable"
  /** Signed numbers have always sorted one way. Other values sort as their type defines, if it does. */
  readonly order: "signed" | "by-type" | "none"
  readonly inNanos: boolean
}

export interface Leaf extends Named, Values {
  readonly kind: "leaf"
  readonly physical: number
  /** Its place among each row group's chunks. */
  readonly chunk: number
  /** Whether it lies within a list or a map. */
  readonly isRepeated: boolean
  readonly hasDefinitionLevels: boolean
}

export interface Group extends Named {
  readonly kind: "struct" | "list" | "map"
  readonly children: ReadonlyArray<Column>
}

/** DuckDB puts a variant together from its children, shredded or not. */
export interface Variant extends Named {
  readonly kind: "variant"
  readonly children: ReadonlyArray<Column>
}

export type Column = Leaf | Group | Variant

const maxDepth = 200

// The members of the LogicalType union, and the older ConvertedType values that mean the same.
const annotations = {
  string: { logical: [1, 4, 12], converted: [0, 4, 19] },
  map: { logical: [2], converted: [1, 2] },
  list: { logical: [3], converted: [3] },
  decimal: { logical: [5], converted: [5] },
  date: { logical: [6], converted: [6] },
  time: { logical: [7], converted: [7, 8] },
  timestamp: { logical: [8], converted: [9, 10] },
  unsigned: { logical: [], converted: [11, 12, 13, 14] },
  null: { logical: [11], converted: [] },
  uuid: { logical: [14], converted: [] },
  json: { logical: [12], converted: [19] },
  narrow: { logical: [], converted: [15, 16] },
  interval: { logical: [], converted: [21] },
  float16: { logical: [15], converted: [] },
  geometry: { logical: [17], converted: [] },
  variant: { logical: [16], converted: [] },
  millis: { logical: [], converted: [7, 9] }
} satisfies Record<string, Record<"logical" | "converted", Array<number>>>

const [DECIMAL, TIME, TIMESTAMP, INTEGER] = [5, 7, 8, 10]
const [MILLIS, NANOS] = [1, 3]

const is = (element: Struct, annotation: keyof typeof annotations): boolean => {
  const { converted, logical } = annotations[annotation]
  return (
    logical.some((id) => element.struct(ids.element.logicalType).has(id)) ||
    converted.some((value) => value === element.number(ids.element.convertedType))
  )
}

const valuesOf = (element: Struct, physical: number): Values => {
  const logical = element.struct(ids.element.logicalType)
  const isNumber = physical !== physicalTypes.bytes && physical !== physicalTypes.fixed
  const plain = (type: Type.Primitive): Values => ({
    type,
    isNative: true,
    bounds: "as-they-are",
    order: isNumber ? "signed" : "by-type",
    inNanos: false
  })
  const unlike = (type: Type.Primitive): Values => ({ ...plain(type), isNative: false, bounds: "unusable" })

  if (is(element, "null")) return unlike(Type.unknown)
  if (is(element, "string")) return { ...plain(Type.string), isNative: !is(element, "json") }
  if (is(element, "uuid")) return plain(Type.uuid)
  if (is(element, "date")) return plain(Type.date)
  if (is(element, "geometry")) return { ...unlike(Type.geometry()), order: "none" }
  if (is(element, "float16")) return unlike(Type.float)
  if (is(element, "decimal")) {
    const precision = element.number(ids.element.precision) ?? logical.struct(DECIMAL).number(2) ?? 0
    const scale = element.number(ids.element.scale) ?? logical.struct(DECIMAL).number(1) ?? 0
    return { ...plain(Type.decimal(precision, scale)), bounds: isNumber ? "reversed" : "as-they-are" }
  }
  if (is(element, "time") || is(element, "timestamp")) {
    const details = logical.struct(is(element, "time") ? TIME : TIMESTAMP)
    const isZoned = details.get(1) === true
    const inNanos = details.struct(2).has(NANOS)
    const inMillis = details.struct(2).has(MILLIS) || is(element, "millis")
    if (is(element, "time")) return { ...(inMillis || inNanos ? unlike : plain)(Type.time), isNative: false, inNanos }
    const type = Type.parse(`timestamp${isZoned ? "tz" : ""}${inNanos ? "_ns" : ""}`)
    return inMillis ? unlike(type) : plain(type)
  }

  const integer = logical.struct(INTEGER)
  switch (physical) {
    case physicalTypes.boolean:
      return plain(Type.boolean)
    case physicalTypes.int32:
    case physicalTypes.int64: {
      const type = physical === physicalTypes.int32 ? Type.int : Type.long
      if (is(element, "unsigned") || integer.get(2) === false) return { ...unlike(type), order: "by-type" }
      return { ...plain(type), isNative: !is(element, "narrow") && (integer.number(1) ?? 32) >= 32 }
    }
    case physicalTypes.int96:
      return { ...unlike(Type.timestamp), order: "none" }
    case physicalTypes.float:
      return plain(Type.float)
    case physicalTypes.double:
      return plain(Type.double)
    case physicalTypes.fixed: {
      const type = Type.fixed(element.number(ids.element.typeLength) ?? 0)
      return is(element, "interval") ? { ...unlike(type), order: "none" } : plain(type)
    }
    default:
      return plain(Type.binary)
  }
}

const decoder = new TextDecoder()

interface Parsed {
  readonly column: Column
  readonly isRepeated: boolean
}

/** A repeated field outside a list's or a map's group is a list of its own. */
const standalone = ({ column, isRepeated }: Parsed): Column =>
  isRepeated ? { kind: "list", name: column.name, id: column.id, children: [column] } : column

/** Older writers leave out the middle level of a list. */
const elementOf = (list: string, repeated: Column): Column => {
  const [only, other] = repeated.kind === "struct" ? repeated.children : []
  const isElement = other !== undefined || repeated.name === "array" || repeated.name === `${list}_tuple`
  return only === undefined || isElement ? repeated : only
}

/** Reads the flattened schema of a footer. Throws a `RangeError` if it is no tree. */
export const fromElements = (elements: ReadonlyArray<Struct>): ReadonlyArray<Column> => {
  const remaining = elements.values()
  let chunks = 0

  const parse = (depth: number, above: Pick<Leaf, "isRepeated" | "hasDefinitionLevels">): Parsed => {
    const element = remaining.next().value
    if (element === undefined || depth > maxDepth) throw new RangeError("The schema is cut short, or nested too deeply")
    const named = { name: decoder.decode(element.bytes(ids.element.name)), id: element.number(ids.element.fieldId) }
    const repetition =
      depth === 0 ? repetitions.required : (element.number(ids.element.repetition) ?? repetitions.required)
    const isRepeated = repetition === repetitions.repeated
    const levels = {
      isRepeated: above.isRepeated || isRepeated,
      hasDefinitionLevels: above.hasDefinitionLevels || repetition !== repetitions.required
    }
    const childCount = element.number(ids.element.childCount) ?? 0
    const physical = element.number(ids.element.type)
    if (childCount === 0 && physical !== undefined) {
      const values = valuesOf(element, physical)
      return { column: { kind: "leaf", ...named, ...values, ...levels, physical, chunk: chunks++ }, isRepeated }
    }

    const children = Array.from({ length: childCount }, () => parse(depth + 1, levels))
    if (is(element, "variant")) {
      return { column: { kind: "variant", ...named, children: children.map(standalone) }, isRepeated }
    }
    const inner = children.length === 1 && children[0]?.isRepeated ? children[0].column : undefined
    if (inner !== undefined && is(element, "list")) {
      return { column: { kind: "list", ...named, children: [elementOf(named.name, inner)] }, isRepeated }
    }
    if (inner?.kind === "struct" && is(element, "map")) {
      return { column: { kind: "map", ...named, children: inner.children }, isRepeated }
    }
    return { column: { kind: "struct", ...named, children: children.map(standalone) }, isRepeated }
  }

  const { column: root } = parse(0, { isRepeated: false, hasDefinitionLevels: false })
  return root.kind === "leaf" ? [] : root.children
}

export const leavesOf = (column: Column): ReadonlyArray<Leaf> =>
  column.kind === "leaf" ? [column] : column.children.flatMap(leavesOf)

export const hasIds = (columns: ReadonlyArray<Column>): boolean =>
  columns.some((column) => column.id !== undefined || (column.kind !== "leaf" && hasIds(column.children)))
