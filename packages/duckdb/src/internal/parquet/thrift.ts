/** Thrift's compact protocol as a plain tree, for reading and changing the footers and pages of Parquet files. */

export type Value = boolean | number | Uint8Array | List | Struct

export interface List {
  readonly type: number
  readonly items: ReadonlyArray<Value>
}

const [TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12]

/** Fields by id. */
export class Struct {
  readonly fields = new Map<number, { readonly type: number; readonly value: Value }>()

  get(id: number): Value | undefined {
    return this.fields.get(id)?.value
  }

  number(id: number): number | undefined {
    const value = this.get(id)
    return typeof value === "number" ? value : undefined
  }

  bytes(id: number): Uint8Array | undefined {
    const value = this.get(id)
    return value instanceof Uint8Array ? value : undefined
  }

  /** An empty struct stands for an absent one. */
  struct(id: number): Struct {
    const value = this.get(id)
    return value instanceof Struct ? value : new Struct()
  }

  structs(id: number): ReadonlyArray<Struct> {
    const value = this.get(id)
    return typeof value === "object" && "items" in value ? value.items.filter((item) => item instanceof Struct) : []
  }

  /** A field that is new is taken for an `i32`. */
  set(id: number, value: number): void {
    this.fields.set(id, { type: this.fields.get(id)?.type ?? I32, value })
  }

  /** Adds to a number, if the field is there. */
  shift(id: number, by: number): void {
    const value = this.number(id)
    if (value !== undefined) this.set(id, value + by)
  }
}

/** Reads the struct at `start`. Throws a `RangeError` if the bytes hold none. */
export const decode = (bytes: Buffer, start = 0): { readonly struct: Struct; readonly end: number } => {
  let at = start
  const byte = (): number => bytes.readUInt8(at++)
  const slice = (length: number): Uint8Array => bytes.subarray(at, (at += length))

  const unsigned = (): number => {
    let value = 0
    for (let scale = 1; ; scale *= 128) {
      const next = byte()
      value += (next & 0x7f) * scale
      if (next < 0x80) return value
    }
  }

  const signed = (): number => {
    const zigzag = unsigned()
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2
  }

  const value = (type: number): Value => {
    if (type === STRUCT) return struct()
    if (type === I16 || type === I32 || type === I64) return signed()
    if (type === BINARY || type === DOUBLE) return slice(type === DOUBLE ? 8 : unsigned())
    if (type === TRUE || type === FALSE || type === BYTE) return byte()
    if (type !== LIST) throw new RangeError(`Unknown Thrift type ${type}`)

    const head = byte()
    const length = head >> 4 === 15 ? unsigned() : head >> 4
    return { type: head & 15, items: Array.from({ length }, () => value(head & 15)) }
  }

  const struct = (): Struct => {
    const result = new Struct()
    for (let id = 0, head = byte(); head !== 0; head = byte()) {
      const type = head & 15
      id = head >> 4 === 0 ? signed() : id + (head >> 4)
      result.fields.set(id, { type, value: type === TRUE || type === FALSE ? type === TRUE : value(type) })
    }
    return result
  }

  return { struct: struct(), end: at }
}

export const encode = (root: Struct): Buffer => {
  const out: Array<number> = []

  const unsigned = (value: number): void => {
    for (; value >= 0x80; value = Math.floor(value / 128)) out.push((value % 128) | 0x80)
    out.push(value)
  }

  const signed = (value: number): void => unsigned(value < 0 ? -2 * value - 1 : 2 * value)

  const write = (type: number, value: Value): void => {
    if (typeof value === "boolean") return
    if (typeof value === "number") return type <= BYTE ? void out.push(value) : signed(value)
    if (value instanceof Uint8Array) {
      if (type === BINARY) unsigned(value.length)
      return value.forEach((byte) => out.push(byte))
    }
    if (value instanceof Struct) {
      for (const [id, field] of value.fields) {
        out.push(field.type)
        signed(id)
        write(field.type, field.value)
      }
      return void out.push(0)
    }
    out.push((Math.min(value.items.length, 15) << 4) | value.type)
    if (value.items.length >= 15) unsigned(value.items.length)
    for (const item of value.items) write(value.type, item)
  }

  write(STRUCT, root)
  return Buffer.from(out)
}
