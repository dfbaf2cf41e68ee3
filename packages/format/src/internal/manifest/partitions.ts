/** Partition tuples, as manifests hold and summarize them. */
import * as Either from "effect/Either"
import * as Datum from "../../Datum.js"
import { Invalid, Unsupported } from "../../FormatError.js"
import type { FieldSummary } from "../../private/ManifestList.js"
import type { Partition, PartitionField, PartitionSpec } from "../../PartitionSpec.js"
import * as Type from "../../Type.js"
import * as Encoder from "../avro/Encoder.js"
import type { Column, Records } from "../avro/Records.js"
import { readValue, type Value } from "../avro/values.js"
import { Corrupt } from "../corrupt.js"

const PARTITION_ID = 102
const MICROS_PER_DAY = 86_400_000_000n

/** A stored value as a datum of the type that its field has now, or `undefined` if it cannot be one. */
const toDatum = (type: Type.Primitive, value: Datum.Datum): Datum.Datum | undefined => {
  switch (type.kind) {
    case "boolean":
    case "string":
      return typeof value === type.kind ? value : undefined
    case "int":
    case "date":
      return (typeof value === "number" || typeof value === "bigint") && Number(value) === (Number(value) | 0)
        ? Number(value)
        : undefined
    case "float":
    case "double":
      return typeof value === "number" ? value : undefined
    case "long":
    case "time":
    case "timestamptz":
    case "timestamptz_ns":
    case "timestamp":
    case "timestamp_ns": {
      if (typeof value === "bigint") return value
      if (typeof value !== "number" || !Number.isInteger(value)) return undefined
      // An int was written before a promotion: from int to long, or from date to timestamp.
      if (type.kind === "timestamp") return BigInt(value) * MICROS_PER_DAY
      if (type.kind === "timestamp_ns") return BigInt(value) * MICROS_PER_DAY * 1000n
      return type.kind === "long" ? BigInt(value) : undefined
    }
    case "uuid":
    case "decimal":
    case "fixed":
    case "binary":
      if (type.kind === "uuid" && typeof value === "string") return Either.getOrUndefined(Datum.fromValue(type, value))
      return value instanceof Uint8Array ? Either.getOrUndefined(Datum.fromBytes(type, value)) : undefined
    // Such values prune nothing, but still tell partitions apart.
    case "unknown":
    case "opaque":
      return value
  }
}

const convert = (field: PartitionField, type: Type.Primitive, value: Value): Datum.Datum | null => {
  if (value === null) return null
  const datum = Array.isArray(value) || value instanceof Map ? undefined : toDatum(type, value)
  if (datum === undefined) throw new Corrupt(`partition field ${field.fieldId} does not hold a ${Type.format(type)}`)
  return datum
}

/** Neighbouring entries of one partition give the very same array, so a caller can skip work by comparing them. */
export const partitionColumn = (
  records: Records,
  spec: PartitionSpec,
  types: ReadonlyArray<Type.Primitive>
): Column<Partition> => {
  const type = records.typeOf(PARTITION_ID)
  const stored = type?.kind === "record" ? type.fields : []
  const byId = spec.fields.map((field) =>
    stored.findIndex(({ id, name }) =>
      id === undefined ? name === Encoder.legalName(field.name) : id === field.fieldId
    )
  )
  // Early version 1 writers numbered the fields of each spec afresh.
  const indexes = byId.includes(-1) && stored.length === byId.length ? byId.map((_, index) => index) : byId
  const missing = spec.fields.find((field, index) => indexes[index] === -1 && field.transform.kind !== "void")
  if (missing !== undefined) throw new Corrupt(`its entries lack partition field ${missing.fieldId}`)

  const { cursor } = records
  const seek = records.seeker(PARTITION_ID)
  let last: Partition | undefined = spec.fields.length === 0 ? [] : undefined
  let lastStart = 0
  let lastLength = 0

  const repeatsLast = (start: number): boolean => {
    for (let at = 0; at < lastLength; at++) if (cursor.bytes[start + at] !== cursor.bytes[lastStart + at]) return false
    return true
  }

  return (row) => {
    if (!seek(row) && spec.fields.length > 0) throw new Corrupt("an entry has no partition")
    if (last !== undefined && repeatsLast(cursor.position)) return last

    lastStart = cursor.position
    const values = stored.map((field) => readValue(cursor, field.type))
    lastLength = cursor.position - lastStart
    return (last = spec.fields.map((field, index) => convert(field, types[index]!, values[indexes[index]!] ?? null)))
  }
}

/** The fewest bytes that hold every decimal of a precision. */
const decimalSize = (precision: number): number => Math.ceil(((10n ** BigInt(precision)).toString(2).length + 1) / 8)

const signExtend = (bytes: Uint8Array, size: number): Uint8Array => {
  if (bytes.length >= size) return bytes
  const wide = new Uint8Array(size).fill(bytes[0]! & 0x80 ? 0xff : 0)
  wide.set(bytes, size - bytes.length)
  return wide
}

const datumEncoder = (field: PartitionField, type: Type.Primitive): Encoder.Encoder<Datum.Datum> => {
  const mismatch = (): Invalid =>
    new Invalid({ reason: `A value of partition field "${field.name}" is not a ${Type.format(type)}` })

  const checked = <A extends Datum.Datum>(
    schema: unknown,
    is: (datum: Datum.Datum) => datum is A,
    write: Encoder.Encoder<A>["write"]
  ): Encoder.Encoder<Datum.Datum> => ({
    schema,
    write: (writer, datum) => {
      if (!is(datum)) throw mismatch()
      write(writer, datum)
    }
  })
  const isNumber = (datum: Datum.Datum): datum is number => typeof datum === "number"
  const isInt = (datum: Datum.Datum): datum is number => isNumber(datum) && datum === (datum | 0)
  const isBigInt = (datum: Datum.Datum): datum is bigint => typeof datum === "bigint"
  const isBytes = (datum: Datum.Datum): datum is Uint8Array => datum instanceof Uint8Array

  const timestamp = (logicalType: string, utc: boolean): Encoder.Encoder<Datum.Datum> =>
    checked({ type: "long", logicalType, "adjust-to-utc": utc }, isBigInt, Encoder.long.write)

  const fixed = (size: number, attributes: object): Encoder.Encoder<Datum.Datum> => ({
    schema: { type: "fixed", name: `${type.kind}_${field.fieldId}`, size, ...attributes },
    write: (writer, datum) => {
      const bytes = type.kind === "decimal" ? isBigInt(datum) && signExtend(Datum.toBytes(type, datum), size) : datum
      if (!isBytes(bytes) || bytes.length !== size) throw mismatch()
      writer.fixed(bytes)
    }
  })

  switch (type.kind) {
    case "boolean":
      return checked("boolean", (datum) => typeof datum === "boolean", Encoder.boolean.write)
    case "string":
      return checked("string", (datum) => typeof datum === "string", Encoder.string.write)
    case "int":
      return checked("int", isInt, Encoder.int.write)
    case "date":
      return checked({ type: "int", logicalType: "date" }, isInt, Encoder.int.write)
    case "long":
      return checked("long", isBigInt, Encoder.long.write)
    case "time":
      return checked({ type: "long", logicalType: "time-micros" }, isBigInt, Encoder.long.write)
    case "timestamp":
    case "timestamptz":
      return timestamp("timestamp-micros", type.kind === "timestamptz")
    case "timestamp_ns":
    case "timestamptz_ns":
      return timestamp("timestamp-nanos", type.kind === "timestamptz_ns")
    case "float":
      return checked("float", isNumber, (writer, datum) => writer.float(datum))
    case "double":
      return checked("double", isNumber, (writer, datum) => writer.double(datum))
    case "binary":
      return checked("bytes", isBytes, Encoder.bytes.write)
    case "uuid":
      return fixed(16, { logicalType: "uuid" })
    case "fixed":
      return fixed(type.length, {})
    case "decimal":
      return fixed(decimalSize(type.precision), {
        logicalType: "decimal",
        precision: type.precision,
        scale: type.scale
      })
    case "unknown":
    case "opaque":
      return {
        schema: "int",
        write: () => {
          throw new Unsupported({ feature: `writing values of partition field "${field.name}", whose type is unknown` })
        }
      }
  }
}

export const partitionEncoder = (
  spec: PartitionSpec,
  types: ReadonlyArray<Type.Primitive>
): Encoder.Encoder<Partition> => {
  const taken = new Set<string>()
  const fields = spec.fields.map((field, index) => {
    let name = Encoder.legalName(field.name)
    while (taken.has(name)) name += "_"
    taken.add(name)
    const type = datumEncoder(field, types[index]!)
    return Encoder.optional(field.fieldId, name, type, (partition: Partition) => partition[index] ?? undefined)
  })
  return Encoder.record(`r${PARTITION_ID}`, fields)
}

export const summarize = (
  partitions: ReadonlyArray<Partition>,
  types: ReadonlyArray<Type.Primitive>
): Array<FieldSummary> =>
  types.map((type, index) => {
    const compare = Datum.comparator(type)
    let containsNull = false
    let containsNan = false
    let lower: Datum.Datum | undefined
    let upper: Datum.Datum | undefined

    for (const partition of partitions) {
      const datum = partition[index] ?? null
      if (datum === null) containsNull = true
      else if (Number.isNaN(datum)) containsNan = true
      else {
        if (lower === undefined || compare(datum, lower) < 0) lower = datum
        if (upper === undefined || compare(datum, upper) > 0) upper = datum
      }
    }
    return {
      containsNull,
      containsNan,
      lowerBound: lower === undefined ? undefined : Datum.toBytes(type, lower),
      upperBound: upper === undefined ? undefined : Datum.toBytes(type, upper)
    }
  })
