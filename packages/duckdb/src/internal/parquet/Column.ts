/** The columns of a Parquet file, as DuckDB presents them. */
import * as Type from "@effect-iceberg/format/Type"
import { ids, physicalTypes, repetitions } from "./ids.js"
import type { Struct } from "./thrift.js"

interface Named {
  readonly name: string
  readonly id: number | undefined
}

export interface Leaf extends Named {
  readonly kind: "leaf"
  /** The nearest of Iceberg's types. */
  readonly type: Type.Primitive
  /** Its place among each row group's chunks. */
  readonly chunk: number
  /** How its statistics become Iceberg's bounds. Other units, and unsigned integers, do not. */
  readonly bounds: "as-they-are" | "reversed" | "unusable"
}

export interface Group extends Named {
  readonly kind: "struct" | "list" | "map"
  readonly children: ReadonlyArray<Column>
}

export type Column = Leaf | Group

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
  millis: { logical: [], converted: [7, 9] }
} satisfies Record<string, Record<"logical" | "converted", Array<number>>>

const [DECIMAL, TIME, TIMESTAMP, INTEGER] = [5, 7, 8, 10]
const [MILLIS, NANOS] = [1, 3]

const is = (element: Struct, annotation: keyof typeof annotations): boolean => {
  const { converted, logical } = annotations[annotation]
  return (
    logical.some((id) => element.struct(ids.element.logicalType).fields.has(id)) ||
    converted.some((value) => value === element.number(ids.element.convertedType))
  )
}

const typeOf = (element: Struct): Pick<Leaf, "type" | "bounds"> => {
  const physical = element.number(ids.element.type)
  const logical = element.struct(ids.element.logicalType)
  const plain = (type: Type.Primitive, isUsable = true): Pick<Leaf, "type" | "bounds"> => ({
    type,
    bounds: isUsable ? "as-they-are" : "unusable"
  })

  if (is(element, "null")) return plain(Type.unknown, false)
  if (is(element, "string")) return plain(Type.string)
  if (is(element, "uuid")) return plain(Type.uuid)
  if (is(element, "date")) return plain(Type.date)
  if (is(element, "decimal")) {
    const precision = element.number(ids.element.precision) ?? logical.struct(DECIMAL).number(2) ?? 0
    const scale = element.number(ids.element.scale) ?? logical.struct(DECIMAL).number(1) ?? 0
    const isInteger = physical === physicalTypes.int32 || physical === physicalTypes.int64
    return { type: Type.decimal(precision, scale), bounds: isInteger ? "reversed" : "as-they-are" }
  }
  if (is(element, "time") || is(element, "timestamp")) {
    const details = logical.struct(is(element, "time") ? TIME : TIMESTAMP)
    const isNanos = details.struct(2).fields.has(NANOS)
    const isMillis = details.struct(2).fields.has(MILLIS) || is(element, "millis")
    if (is(element, "time")) return plain(Type.time, !isMillis && !isNanos)
    return plain(Type.parse(`timestamp${details.get(1) === true ? "tz" : ""}${isNanos ? "_ns" : ""}`), !isMillis)
  }

  const isSigned = !is(element, "unsigned") && logical.struct(INTEGER).get(2) !== false
  switch (physical) {
    case physicalTypes.boolean:
      return plain(Type.boolean)
    case physicalTypes.int32:
      return plain(Type.int, isSigned)
    case physicalTypes.int64:
      return plain(Type.long, isSigned)
    case physicalTypes.int96:
      return plain(Type.timestamp, false)
    case physicalTypes.float:
      return plain(Type.float)
    case physicalTypes.double:
      return plain(Type.double)
    case physicalTypes.fixed:
      return plain(Type.fixed(element.number(ids.element.typeLength) ?? 0))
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

  const parse = (depth: number): Parsed => {
    const element = remaining.next().value
    if (element === undefined || depth > maxDepth) throw new RangeError("The schema is cut short, or nested too deeply")
    const named = { name: decoder.decode(element.bytes(ids.element.name)), id: element.number(ids.element.fieldId) }
    const isRepeated = element.number(ids.element.repetition) === repetitions.repeated
    const childCount = element.number(ids.element.childCount) ?? 0
    if (childCount === 0 && element.fields.has(ids.element.type)) {
      return { column: { kind: "leaf", ...named, ...typeOf(element), chunk: chunks++ }, isRepeated }
    }

    const children = Array.from({ length: childCount }, () => parse(depth + 1))
    const inner = children.length === 1 && children[0]?.isRepeated ? children[0].column : undefined
    if (inner !== undefined && is(element, "list")) {
      return { column: { kind: "list", ...named, children: [elementOf(named.name, inner)] }, isRepeated }
    }
    if (inner?.kind === "struct" && is(element, "map")) {
      return { column: { kind: "map", ...named, children: inner.children }, isRepeated }
    }
    return { column: { kind: "struct", ...named, children: children.map(standalone) }, isRepeated }
  }

  const { column: root } = parse(0)
  return root.kind === "leaf" ? [] : root.children
}

export const leavesOf = (column: Column): ReadonlyArray<Leaf> =>
  column.kind === "leaf" ? [column] : column.children.flatMap(leavesOf)

export const hasIds = (columns: ReadonlyArray<Column>): boolean =>
  columns.some((column) => column.id !== undefined || (column.kind !== "leaf" && hasIds(column.children)))
