/** Reads a vector of any of DuckDB's types into exact values. */
import * as Duck from "@duckdb/node-api"
import bindings from "@duckdb/node-bindings"
import type { Value } from "@effect-iceberg/core/Batch"
import {
  bytesPerValue,
  type Cells,
  dataOf,
  isValid,
  mapValid,
  type Reader,
  validityOf,
  viewOf,
  wordsOf
} from "./Cells.js"
import { decimal, type Scalar, scalars, uint16, uint32, uint8 } from "./scalars.js"
import { blobs, texts } from "./strings.js"
import { decodeVariant } from "./variant.js"

const Id = Duck.DuckDBTypeId

const bytesPerContainer = 64

const small: Cells["bytes"] = (start, end) => bytesPerValue * (end - start)

const fixed =
  ({ cell, width }: Scalar): Reader =>
  (vector, count) => {
    const view = viewOf(dataOf(vector, count, width))
    const validity = validityOf(vector, count)
    const read: Cells["read"] = (start, end) => {
      const values = Array<Value>(end - start)
      for (let row = start; row < end; row++)
        values[row - start] = isValid(validity, row) ? cell(view, row * width) : null
      return values
    }
    return { read, bytes: small }
  }

const enumeration = ({ values }: Duck.DuckDBEnumType): Reader => {
  const { cell, width } = values.length <= 0xff ? uint8 : values.length <= 0xffff ? uint16 : uint32
  return fixed({ width, cell: (view, at) => values[Number(cell(view, at))] ?? null })
}

/** Gives a repeated name a number, and a missing one its position. */
export const distinctNames = (names: ReadonlyArray<string>): ReadonlyArray<string> => {
  const given = new Set(names)
  const used = new Set<string>()
  return names.map((name, index) => {
    let candidate = name === "" ? String(index + 1) : name
    for (let copy = 1; used.has(candidate) || (candidate !== name && given.has(candidate)); copy++) {
      candidate = `${name}_${copy}`
    }
    used.add(candidate)
    return candidate
  })
}

const childOf = <A>(read: Reader<A>, vector: bindings.Vector, index: number, count: number): Cells<A> =>
  read(bindings.struct_vector_get_child(vector, index), count)

const bytesOf =
  (children: ReadonlyArray<Cells<unknown>>): Cells["bytes"] =>
  (start, end) =>
    children.reduce((sum, { bytes }) => sum + bytes(start, end), bytesPerContainer * (end - start))

/** Reads the children of a struct's vector, and joins each row's cells. */
const record =
  <A>(readers: ReadonlyArray<Reader>, join: (cells: ReadonlyArray<Value>) => A): Reader<A> =>
  (vector, count) => {
    const children = readers.map((read, index) => childOf(read, vector, index, count))
    const validity = validityOf(vector, count)
    return {
      bytes: bytesOf(children),
      read: (start, end) => {
        const columns = children.map(({ read }) => read(start, end))
        return mapValid(validity, start, end, (row) => join(columns.map((cells) => cells[row - start] ?? null)))
      }
    }
  }

const tuple = (...readers: ReadonlyArray<Reader>): Reader<ReadonlyArray<Value>> => record(readers, (cells) => cells)

const struct = (type: Duck.DuckDBStructType): Reader => {
  const names = distinctNames(type.entryNames)
  return record(type.entryTypes.map(readerOf), (cells) =>
    Object.fromEntries(names.map((name, index) => [name, cells[index] ?? null]))
  )
}

const union = ({ memberTags, memberTypes }: Duck.DuckDBUnionType): Reader =>
  record([fixed(uint8), ...memberTypes.map(readerOf)], ([member, ...cells]) => ({
    tag: memberTags[Number(member)] ?? null,
    value: cells[Number(member)] ?? null
  }))

/** Each row is a run of the cells of one vector that holds all items. */
const runs = <Item, A>(
  items: Cells<Item>,
  vector: bindings.Vector,
  count: number,
  bounds: { readonly from: (row: number) => number; readonly to: (row: number) => number },
  wrap: (items: Array<Item | null>) => A
): Cells<A> => {
  const validity = validityOf(vector, count)
  const spanOf = (start: number, end: number): [number, number] => {
    let [first, last] = [Infinity, 0]
    for (let row = start; row < end; row++) {
      if (!isValid(validity, row) || bounds.from(row) === bounds.to(row)) continue
      first = Math.min(first, bounds.from(row))
      last = Math.max(last, bounds.to(row))
    }
    return [Math.min(first, last), last]
  }
  return {
    bytes: (start, end) => bytesPerContainer * (end - start) + items.bytes(...spanOf(start, end)),
    read: (start, end) => {
      const [first, last] = spanOf(start, end)
      const all = items.read(first, last)
      return mapValid(validity, start, end, (row) => wrap(all.slice(bounds.from(row) - first, bounds.to(row) - first)))
    }
  }
}

const listOf =
  <Item, A>(read: Reader<Item>, wrap: (items: Array<Item | null>) => A): Reader<A> =>
  (vector, count) => {
    const items = read(bindings.list_vector_get_child(vector), bindings.list_vector_get_size(vector))
    // A cell is an offset and a length, of 64 bits each.
    const words = wordsOf(dataOf(vector, count, 16))
    const bounds = {
      from: (row: number) => words[4 * row]!,
      to: (row: number) => words[4 * row]! + words[4 * row + 2]!
    }
    return runs(items, vector, count, bounds, wrap)
  }

const list = <Item>(read: Reader<Item>): Reader<Array<Item | null>> => listOf(read, (items) => items)

const map = (keys: Reader, values: Reader): Reader =>
  listOf(tuple(keys, values), (entries) => new Map(entries.map((entry) => [entry?.[0] ?? null, entry?.[1] ?? null])))

const array =
  (read: Reader, length: number): Reader =>
  (vector, count) => {
    const items = read(bindings.array_vector_get_child(vector), count * length)
    const bounds = { from: (row: number) => row * length, to: (row: number) => (row + 1) * length }
    return runs(items, vector, count, bounds, (cells) => cells)
  }

const variant: Reader = (vector, count) => {
  const keys = childOf(list(texts), vector, 0, count)
  const members = childOf(list(tuple(fixed(uint32), fixed(uint32))), vector, 1, count)
  const nodes = childOf(list(tuple(fixed(uint8), fixed(uint32))), vector, 2, count)
  const data = childOf(blobs, vector, 3, count)
  const validity = validityOf(vector, count)
  return {
    bytes: bytesOf([keys, members, nodes, data]),
    read: (start, end) => {
      const all = { keys: keys.read(start, end), members: members.read(start, end), nodes: nodes.read(start, end) }
      return data.read(start, end).map((bytes, at) => {
        if (bytes === null || !isValid(validity, start + at)) return null
        return decodeVariant({
          data: bytes,
          keys: all.keys[at] ?? [],
          members: all.members[at] ?? [],
          nodes: all.nodes[at] ?? []
        })
      })
    }
  }
}

const fromDriver = (value: Duck.DuckDBValue): Value =>
  value === null || typeof value !== "object" ? value : value.toString()

/** Rare types go through the binding, one value at a time. */
const rare =
  (type: Duck.DuckDBType): Reader =>
  (vector, count) => {
    const values = count === 0 ? [] : Duck.DuckDBVector.create(vector, count, type).toArray().map(fromDriver)
    return { read: (start, end) => values.slice(start, end), bytes: small }
  }

export const readerOf = (type: Duck.DuckDBType): Reader => {
  switch (type.typeId) {
    case Id.SQLNULL:
      return () => ({ read: (start, end) => Array<Value>(end - start).fill(null), bytes: small })
    case Id.VARCHAR:
      return texts
    case Id.BLOB:
    case Id.GEOMETRY:
      return blobs
    case Id.DECIMAL:
      return fixed(decimal(type))
    case Id.ENUM:
      return enumeration(type)
    case Id.STRUCT:
      return struct(type)
    case Id.UNION:
      return union(type)
    case Id.LIST:
      return list(readerOf(type.valueType))
    case Id.MAP:
      return map(readerOf(type.keyType), readerOf(type.valueType))
    case Id.ARRAY:
      return array(readerOf(type.valueType), type.length)
    case Id.VARIANT:
      return variant
    default: {
      const scalar = scalars[type.typeId]
      return scalar === undefined ? rare(type) : fixed(scalar)
    }
  }
}
