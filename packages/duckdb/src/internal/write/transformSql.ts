/** Iceberg's transforms in SQL, so that DuckDB can partition and sort by them at its own speed. */
import type { Transform } from "@effect-iceberg/format/Transform"
import type * as Type from "@effect-iceberg/format/Type"

const floorDiv = (value: string, divisor: number): string =>
  `(${value} // ${divisor} - (${value} % ${divisor} < 0)::INTEGER)`

const days = (value: string, type: Type.Primitive): string =>
  type.kind === "date" ? `(${value} - DATE '1970-01-01')` : floorDiv(micros(value, type), 86_400_000_000)

const micros = (value: string, type: Type.Primitive): string =>
  type.kind.endsWith("_ns") ? floorDiv(`epoch_ns(${value})`, 1000) : `epoch_us(${value})`

const unscaled = (value: string): string => `replace(${value}::VARCHAR, '.', '')::HUGEINT`

// Murmur3's 32-bit words are held in UBIGINTs, where their products cannot overflow.
const word = (value: number): string => `${value}::UBIGINT`
const low = (value: string): string => `((${value}) & ${word(0xffffffff)})`
const times = (value: string, factor: number): string => low(`${value} * ${word(factor)}`)
const rotate = (value: string, bits: number): string => low(`(${value} * ${word(2 ** 32 + 1)}) >> ${32 - bits}`)
const mixBlock = (block: string): string => times(rotate(times(block, 0xcc9e2d51), 15), 0x1b873593)
const mixState = (state: string): string => low(`${rotate(state, 13)} * ${word(5)} + ${word(0xe6546b64)}`)

/** Names a value, so that `body` can use it several times. */
const using = (value: string, name: string, body: string): string =>
  `list_transform([${value}], lambda ${name}: ${body})[1]`

const finish = (state: string, length: string): string => {
  const fold = (value: string, bits: number): string => `xor(${value}, ${value} >> ${bits})`
  const avalanche = fold(times(fold(times(fold("h", 16), 0x85ebca6b), 13), 0xc2b2ae35), 16)
  return using(`xor(${state}, ${length}::UBIGINT)`, "h", avalanche)
}

const hashLong = (value: string): string => {
  const half = (shift: number): string => mixBlock(`((${value}::BIGINT >> ${shift}) & 4294967295)::UBIGINT`)
  return finish(mixState(`xor(${mixState(half(0))}, ${half(32)})`), "8")
}

/** Zeros pad the last block, and mix in as nothing. */
const hashBytes = (value: string): string => {
  const bigEndian = "list_transform(range(1, octet_length(b) - 2, 4), lambda i: b[i:i + 3]::BIT::UINTEGER::UBIGINT)"
  const swapped = "((k & 255) << 24 | ((k & 65280) << 8) | ((k >> 8) & 65280) | (k >> 24))::UBIGINT"
  const blocks = `list_transform(${bigEndian}, lambda k: ${mixBlock(swapped)})`
  const state = `list_reduce(${blocks}, lambda s, k: xor(${mixState("s")}, k))`
  return finish(using(`${value} || unhex('00000000')`, "b", state), `octet_length(${value})`)
}

const hash = (value: string, type: Type.Primitive): string => {
  switch (type.kind) {
    case "int":
    case "long":
      return hashLong(value)
    case "date":
      return hashLong(days(value, type))
    case "string":
      return hashBytes(`encode(${value})`)
    case "uuid":
    case "fixed":
    case "binary":
      return hashBytes(`${value}::BLOB`)
    case "decimal": {
      // The shortest two's complement form.
      const digits = `lpad(hex(${unscaled(value)}), 32, '0')`
      return hashBytes(`unhex(regexp_replace(${digits}, '^(?:(?:00)+([0-7])|(?:FF)+([89A-F]))', '\\1\\2'))`)
    }
    default:
      return hashLong(micros(value, type))
  }
}

const truncate = (value: string, type: Type.Primitive, width: number): string => {
  if (type.kind === "string") return `left(${value}, ${width})`
  if (type.kind === "binary") return `${value}[1:${width}]`
  return floorDiv(type.kind === "decimal" ? unscaled(value) : value, width)
}

/** A new value may come with a collation. */
const byBytes = (value: string, type: Type.Primitive): string =>
  type.kind === "string" ? `(${value} COLLATE "binary")` : value

/** An expression that groups and sorts rows as the transform's result does. It need not equal that result. */
export const sortKey = (transform: Transform, type: Type.Primitive, value: string): string => {
  const date = (): string => (type.kind === "date" ? value : `(DATE '1970-01-01' + ${days(value, type)}::INTEGER)`)
  switch (transform.kind) {
    case "bucket":
      return `((${hash(value, type)} & 2147483647) % ${transform.count})::INTEGER`
    case "truncate":
      return byBytes(truncate(value, type, transform.width), type)
    case "year":
      return `year(${date()})`
    case "month":
      return `(year(${date()}) * 12 + month(${date()}))`
    case "day":
      return days(value, type)
    case "hour":
      return floorDiv(micros(value, type), 3_600_000_000)
    default:
      return byBytes(value, type)
  }
}

/** A value that is equal only within a partition, and that can name a folder on any file system. */
export const folderKey = (transform: Transform, type: Type.Primitive, value: string): string => {
  const key = sortKey(transform, type, value)
  if (transform.kind !== "identity" && transform.kind !== "truncate") return key
  switch (type.kind) {
    case "string":
    case "fixed":
    case "binary": {
      const bytes = type.kind === "string" ? `encode(${key})` : key
      return `CASE WHEN octet_length(${bytes}) < 30 THEN 'x' || hex(${bytes}) ELSE sha256(${bytes}) END`
    }
    // As text, -0.0 differs from 0.0.
    case "float":
    case "double":
      return `${key}::VARCHAR`
    case "date":
      return days(key, type)
    default:
      if (!type.kind.startsWith("time")) return key
      return type.kind.endsWith("_ns") ? `epoch_ns(${key})` : `epoch_us(${key})`
  }
}
