/** The types and constants in DuckDB's plans, as Iceberg's. */
import * as Datum from "@effect-iceberg/format/Datum"
import * as Type from "@effect-iceberg/format/Type"
import * as Node from "./Node.js"

export interface Constant {
  readonly type: Type.Primitive
  readonly datum: Datum.Datum | null
}

const types: Readonly<Record<string, Type.Primitive>> = {
  BOOLEAN: Type.boolean,
  INTEGER: Type.int,
  BIGINT: Type.long,
  FLOAT: Type.float,
  DOUBLE: Type.double,
  DATE: Type.date,
  TIME: Type.time,
  TIMESTAMP: Type.timestamp,
  "TIMESTAMP WITH TIME ZONE": Type.timestamptz,
  TIMESTAMP_NS: Type.timestampNs,
  TIMESTAMPTZ_NS: Type.timestamptzNs,
  VARCHAR: Type.string,
  UUID: Type.uuid,
  BLOB: Type.binary
}

export const typeOf = (type: Node.Node): Type.Primitive | undefined => {
  const details = Node.child(type, "type_info")
  if (Node.text(details, "collation") !== "") return undefined
  if (type["id"] !== "DECIMAL") return types[Node.text(type, "id")]
  return Type.decimal(Node.number(details, "width") ?? 0, Node.number(details, "scale") ?? 0)
}

/** Numbers in constants become text, so that `JSON.parse` neither rounds them nor trips over `NAN`. */
export const parsePlan = (json: string): Node.Node =>
  Node.from(JSON.parse(json.replace(/"(value|upper|lower)":(-?(?:NAN|Infinity|\d[\d.eE+-]*))/g, '"$1":"$2"')))

const integerOf = (value: unknown): bigint => {
  if (typeof value === "string") return BigInt(value)
  const halves = Node.from(value)
  return (BigInt(Node.text(halves, "upper")) << 64n) + BigInt(Node.text(halves, "lower"))
}

const infinities = { date: 2 ** 31 - 1, timestamp: 2n ** 63n - 1n }

const datumOf = (type: Type.Primitive, value: unknown): Datum.Datum | undefined => {
  switch (type.kind) {
    case "boolean":
      return value === true
    case "string":
      return typeof value === "string" ? value : ""
    case "int":
    case "double":
      return Number(value)
    case "float":
      return Math.fround(Number(value))
    case "date":
      return Math.abs(Number(value)) >= infinities.date ? undefined : Number(value)
    case "long":
    case "decimal":
      return integerOf(value)
    case "binary": {
      const escaped = typeof value === "string" ? value : ""
      return Buffer.from(
        escaped.replace(/\\x(..)/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16))),
        "latin1"
      )
    }
    case "uuid":
      // DuckDB flips the first bit, so that signed order is the order of the bytes.
      return Buffer.from((integerOf(value) + 2n ** 127n).toString(16).padStart(32, "0"), "hex")
    default: {
      const count = integerOf(value)
      return count >= infinities.timestamp || count <= -infinities.timestamp ? undefined : count
    }
  }
}

/** `undefined` for a value that Iceberg does not have. */
export const constantOf = (value: Node.Node): Constant | undefined => {
  const type = typeOf(Node.child(value, "type"))
  if (type === undefined) return undefined
  const datum = value["is_null"] === true ? null : datumOf(type, value["value"])
  return datum === undefined ? undefined : { type, datum }
}
