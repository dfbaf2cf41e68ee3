/** Converts between cells and a `Schema`'s encoded values. `undefined` in place of a function means that they are the same. */
import type * as Type from "@effect-iceberg/format/Type"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { type FromCell, kindOf } from "./primitives.js"
import type { Entry, Member, Shape } from "./Shape.js"

type ToCell = (encoded: unknown) => unknown

const isObject = (value: unknown): value is Readonly<Record<string, unknown>> =>
  Predicate.isRecord(value) && !(Symbol.iterator in value)

/** An optional key is left out for a NULL, unless its schema has a value of its own for one. */
const isLeftOut = ({ isOptional, shape }: Member): boolean =>
  isOptional && (shape.kind !== "nullable" || (shape.empty === undefined && shape.inner.kind !== "nullable"))

/** Its function also takes a NULL. */
export const fromCell = (shape: Shape): FromCell | undefined => {
  switch (shape.kind) {
    case "primitive":
      return shape.fromCell
    case "nullable": {
      const { empty, inner, wrap } = shape
      const read = fromCell(inner)
      if (inner.kind === "nullable") return read
      if (read === undefined && empty === null) return undefined
      return (cell, zone) => {
        if (cell === null) return empty
        // An `Option` that was written to a struct column is in its JSON form already.
        const isWrapped = wrap !== identity && inner.kind !== "struct" && Predicate.hasProperty(cell, "_tag")
        return isWrapped ? cell : wrap(read ? read(cell, zone) : cell)
      }
    }
    case "list": {
      const { pack } = shape
      const read = fromCell(shape.element)
      if (read === undefined && pack === identity) return undefined
      return (cell, zone) => (Array.isArray(cell) ? pack(read ? cell.map((item) => read(item, zone)) : cell) : cell)
    }
    case "map": {
      const [key, value] = [fromCell(shape.key) ?? identity, fromCell(shape.value) ?? identity]
      return (cell, zone) => {
        const entries = cell instanceof Map ? [...cell] : isObject(cell) ? Object.entries(cell) : undefined
        return entries ? shape.pack(entries.map(([k, v]): Entry => [key(k, zone), value(v, zone)])) : cell
      }
    }
    case "struct": {
      const changed = shape.members
        .map((member) => ({ name: member.name, read: fromCell(member.shape), omits: isLeftOut(member) }))
        .filter(({ omits, read }) => omits || read !== undefined)
      return (cell, zone) => {
        // A struct's schema also writes to a map column.
        if (!(cell instanceof Map) && (changed.length === 0 || !isObject(cell))) return cell
        const encoded: Record<string, unknown> = cell instanceof Map ? Object.fromEntries(cell) : { ...cell }
        for (const { name, omits, read } of changed) {
          if (omits && encoded[name] === null) delete encoded[name]
          else if (read && Object.hasOwn(encoded, name)) encoded[name] = read(encoded[name], zone)
        }
        return encoded
      }
    }
    case "other":
      return undefined
  }
}

const unlessMissing =
  (convert: ToCell): ToCell =>
  (encoded) =>
    encoded === null || encoded === undefined ? encoded : convert(encoded)

/** For a column of this type. A value that is encoded for another kind of column goes to it as it is. */
export const toCell = (shape: Shape, type: Type.Type): ToCell | undefined => {
  switch (shape.kind) {
    case "primitive": {
      const holdsValue = type.kind === shape.type.kind || shape.alternatives.includes(kindOf(type))
      return holdsValue && shape.toCell ? unlessMissing(shape.toCell) : undefined
    }
    case "nullable": {
      const { inner, unwrap } = shape
      const keepsTag = type.kind === "struct" && inner.kind !== "struct" && inner.kind !== "nullable"
      const write = toCell(inner, type)
      if (keepsTag || unwrap === identity) return write
      return unlessMissing(write ? (encoded) => write(unwrap(encoded)) : unwrap)
    }
    case "list": {
      if (type.kind !== "list") return undefined
      const write = toCell(shape.element, type.element.type)
      if (write === undefined && shape.pack === identity) return undefined
      return unlessMissing((items) => (Predicate.isIterable(items) ? Array.from(items, write ?? identity) : items))
    }
    case "map": {
      if (type.kind !== "map") return undefined
      const [key, value] = [
        toCell(shape.key, type.key.type) ?? identity,
        toCell(shape.value, type.value.type) ?? identity
      ]
      return unlessMissing((encoded) => {
        const entries = isObject(encoded) ? Object.entries(encoded) : (encoded as Iterable<Entry>)
        return new Map(Array.from(entries, ([k, v]) => [key(k), value(v)]))
      })
    }
    case "struct": {
      if (type.kind !== "struct") return undefined
      const changed = shape.members.flatMap(({ name, shape: member }) => {
        const field = type.fields.find((one) => one.name === name)
        const write = field && toCell(member, field.type)
        return write ? [{ name, write }] : []
      })
      if (changed.length === 0) return undefined
      return (encoded) => {
        if (!isObject(encoded)) return encoded
        const cell = { ...encoded }
        for (const { name, write } of changed) if (Object.hasOwn(cell, name)) cell[name] = write(cell[name])
        return cell
      }
    }
    case "other":
      return undefined
  }
}
