/** Thrift's compact protocol as a plain tree, for reading and changing the footers and pages of Parquet files. */

export type Value = boolean | number | Uint8Array | List | Struct

export interface List {
  readonly type: number
  readonly items: ReadonlyArray<Value>
}

const [TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12]

export interface Field {
  readonly id: number
  readonly type: number
  readonly value: Value
}

/** A footer has tens of thousands of these, each with few fields, for which an array is quicker than a map. */
export class Struct {
  fields: Array<Field> = []

  #indexOf(id: number): number {
    let index = this.fields.length - 1
    while (index >= 0 && this.fields[index]!.id !== id) index--
    return index
  }

  get(id: number): Value | undefined {
    const index = this.#indexOf(id)
    return index < 0 ? undefined : this.fields[index]!.value
  }

  has(id: number): boolean {
    return this.#indexOf(id) >= 0
  }

  /** Says whether the field was there. */
  delete(id: number): boolean {
    const isThere = this.has(id)
    if (isThere) this.fields = this.fields.filter((field) => field.id !== id)
    return isThere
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
    const index = this.#indexOf(id)
    if (index < 0) this.fields.push({ id, type: I32, value })
    else this.fields[index] = { id, type: this.fields[index]!.type, value }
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
  const byte = (): number => {
    if (at >= bytes.length) throw new RangeError("The Thrift struct is cut short")
    return bytes[at++]!
  }
  // A `Buffer` takes several times as long to slice.
  const plain = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
  const slice = (length: number): Uint8Array => plain.subarray(at, (at += length))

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
    const items: Array<Value> = []
    while (items.length < length) items.push(value(head & 15))
    return { type: head & 15, items }
  }

  const struct = (): Struct => {
    const result = new Struct()
    for (let id = 0, head = byte(); head !== 0; head = byte()) {
      const type = head & 15
      id = head >> 4 === 0 ? signed() : id + (head >> 4)
      result.fields.push({ id, type, value: type === TRUE || type === FALSE ? type === TRUE : value(type) })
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
      for (const field of value.fields) {
        out.push(field.type)
        signed(field.id)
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
