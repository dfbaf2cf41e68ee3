/**
 * DuckDB's VARIANT, from the struct in which it lays one out. What a variant holds has the form of a column of that
 * type. The binding's own decoder would lose a key named `__proto__`, and a leading U+FEFF.
 */
import * as Duck from "@duckdb/node-api"
import type { Value } from "@effect-iceberg/core/Batch"
import { viewOf } from "./Cells.js"
import { decimal, scalars } from "./scalars.js"

const Id = Duck.DuckDBTypeId

export interface Layout {
  readonly keys: ReadonlyArray<string | null>
  /** The members of all objects and arrays, as indexes of a key and of a node. */
  readonly members: ReadonlyArray<ReadonlyArray<Value> | null>
  /** A tag and an offset in `data` for each node. The first is the root. */
  readonly nodes: ReadonlyArray<ReadonlyArray<Value> | null>
  readonly data: Uint8Array
}

/** By tag. */
const kinds = [
  ...(["null", "true", "false", Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.HUGEINT] as const),
  ...([Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT, Id.UHUGEINT, Id.FLOAT, Id.DOUBLE] as const),
  ...(["decimal", "text", "bytes", Id.UUID, Id.DATE, Id.TIME, Id.TIME_NS] as const),
  ...([
    Id.TIMESTAMP_S,
    Id.TIMESTAMP_MS,
    Id.TIMESTAMP,
    Id.TIMESTAMP_NS,
    "timetz",
    Id.TIMESTAMP_TZ,
    Id.INTERVAL
  ] as const),
  ...(["object", "array", "bignum", "bits", "bytes", Id.TIMESTAMP_TZ_NS] as const)
]

/** After a header of three bytes, the magnitude. A negative number has all its bits inverted. */
const bignum = (bytes: Buffer): bigint => {
  const magnitude = BigInt(`0x${bytes.toString("hex", 3)}`)
  return bytes[0]! & 0x80 ? magnitude : -BigInt.asUintN(8 * (bytes.length - 3), ~magnitude)
}

export const decodeVariant = ({ data, keys, members, nodes }: Layout): Value => {
  const view = viewOf(data)
  let at = 0

  const varint = (): number => {
    let value = 0
    for (let unit = 1; ; unit *= 128) {
      const byte = view.getUint8(at++)
      value += (byte & 0x7f) * unit
      if (byte < 0x80) return value
    }
  }

  const bytes = (): Buffer => {
    const length = varint()
    return Buffer.from(data.buffer, data.byteOffset + at, length)
  }

  const children = (): Layout["members"] => {
    const count = varint()
    const first = count === 0 ? 0 : varint()
    return members.slice(first, first + count)
  }

  const decode = (node: Value | undefined): Value => {
    const [tag, offset] = nodes[Number(node)] ?? []
    const kind = kinds[Number(tag)]
    at = Number(offset)
    switch (kind) {
      case "null":
        return null
      case "true":
      case "false":
        return kind === "true"
      case "decimal":
        return decimal({ width: varint(), scale: varint() }).cell(view, at)
      case "text":
        return bytes().toString()
      case "bytes":
        return new Uint8Array(bytes())
      case "bits":
        return new Duck.DuckDBBitValue(bytes()).toString()
      case "bignum":
        return bignum(bytes())
      case "timetz":
        return Duck.DuckDBTimeTZValue.fromBits(view.getBigUint64(at, true)).toString()
      case "array":
        return children().map((member) => decode(member?.[1]))
      case "object":
        return Object.fromEntries(children().map((member) => [keys[Number(member?.[0])], decode(member?.[1])]))
      default: {
        const scalar = kind === undefined ? undefined : scalars[kind]
        if (scalar === undefined) throw new Error(`A variant holds a value of the unknown type ${Number(tag)}`)
        return scalar.cell(view, at)
      }
    }
  }
  return decode(0)
}
