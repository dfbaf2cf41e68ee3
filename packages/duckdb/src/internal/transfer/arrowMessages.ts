/** Writes Arrow's IPC messages. Loading this module loads `apache-arrow`, which few applications need. */
import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api"
import * as Arrow from "apache-arrow"
import type { TypedColumn } from "../driver/Driver.js"
import type { ArrowArray } from "../driver/results/arrow.js"

const { MICROSECOND, MILLISECOND, NANOSECOND, SECOND } = Arrow.TimeUnit

const primitives: Readonly<Partial<Record<Id, Arrow.DataType>>> = {
  [Id.BOOLEAN]: new Arrow.Bool(),
  [Id.TINYINT]: new Arrow.Int8(),
  [Id.SMALLINT]: new Arrow.Int16(),
  [Id.INTEGER]: new Arrow.Int32(),
  [Id.BIGINT]: new Arrow.Int64(),
  [Id.UTINYINT]: new Arrow.Uint8(),
  [Id.USMALLINT]: new Arrow.Uint16(),
  [Id.UINTEGER]: new Arrow.Uint32(),
  [Id.UBIGINT]: new Arrow.Uint64(),
  [Id.FLOAT]: new Arrow.Float32(),
  [Id.DOUBLE]: new Arrow.Float64(),
  [Id.DATE]: new Arrow.DateDay(),
  [Id.TIME]: new Arrow.TimeMicrosecond(),
  [Id.TIME_NS]: new Arrow.TimeNanosecond(),
  [Id.TIMESTAMP_S]: new Arrow.Timestamp(SECOND),
  [Id.TIMESTAMP_MS]: new Arrow.Timestamp(MILLISECOND),
  [Id.TIMESTAMP]: new Arrow.Timestamp(MICROSECOND),
  [Id.TIMESTAMP_NS]: new Arrow.Timestamp(NANOSECOND),
  [Id.TIMESTAMP_TZ]: new Arrow.Timestamp(MICROSECOND, "UTC"),
  [Id.TIMESTAMP_TZ_NS]: new Arrow.Timestamp(NANOSECOND, "UTC"),
  [Id.INTERVAL]: new Arrow.IntervalMonthDayNano(),
  [Id.UUID]: new Arrow.FixedSizeBinary(16),
  [Id.VARCHAR]: new Arrow.Utf8(),
  [Id.BLOB]: new Arrow.Binary(),
  [Id.GEOMETRY]: new Arrow.Binary()
}

const typeOf = (type: DuckDBType): Arrow.DataType => {
  switch (type.typeId) {
    case Id.DECIMAL:
      return new Arrow.Decimal(type.scale, type.width, 128)
    case Id.LIST:
      return new Arrow.List(fieldOf("item", type.valueType))
    case Id.STRUCT:
      return new Arrow.Struct(type.entryTypes.map((entry, index) => fieldOf(type.entryNames[index] ?? "", entry)))
    case Id.MAP: {
      const entry = new Arrow.Struct([fieldOf("key", type.keyType, false), fieldOf("value", type.valueType)])
      return new Arrow.Map_(new Arrow.Field("entries", entry, false))
    }
    default:
      return primitives[type.typeId] ?? new Arrow.Null()
  }
}

const extensionOf = (type: DuckDBType): string | undefined => {
  if (type.typeId === Id.UUID) return "arrow.uuid"
  if (type.typeId === Id.GEOMETRY) return "geoarrow.wkb"
  return type.alias === "JSON" ? "arrow.json" : undefined
}

const fieldOf = (name: string, type: DuckDBType, isNullable = true): Arrow.Field => {
  const extension = extensionOf(type)
  const metadata = new Map(extension === undefined ? [] : [["ARROW:extension:name", extension]])
  return new Arrow.Field(name, typeOf(type), isNullable, metadata)
}

/** Buffers that came from another process may lie at any offset, which a typed array cannot. */
const aligned = (bytes: Uint8Array): Uint8Array => (bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes))

const dataOf = (type: Arrow.DataType, { children = [], length, offsets, validity, values }: ArrowArray): Arrow.Data => {
  if (Arrow.DataType.isNull(type)) return Arrow.makeData({ type, length })
  const nested = children.map((child, index) => dataOf(type.children[index]!.type, child))
  const data = values && Arrow.util.toArrayBufferView(type.ArrayType, aligned(values))
  return new Arrow.Data(
    type,
    0,
    length,
    validity === null ? 0 : -1,
    [offsets, data, validity ?? new Uint8Array()],
    nested
  )
}

export const endOfStream = Uint8Array.of(0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0)

export interface Messages {
  readonly schema: Uint8Array
  readonly batch: (arrays: ReadonlyArray<ArrowArray>) => Uint8Array
}

export const messagesFor = (columns: ReadonlyArray<TypedColumn>): Messages => {
  const schema = new Arrow.Schema(columns.map(({ name, type }) => fieldOf(name, type)))
  const type = new Arrow.Struct(schema.fields)

  /** The library writes only whole streams. */
  const streamOf = (batch?: Arrow.RecordBatch): Uint8Array => {
    const writer = new Arrow.RecordBatchStreamWriter().reset(undefined, schema)
    if (batch !== undefined) writer.write(batch)
    return writer.finish().toUint8Array(true).subarray(0, -endOfStream.length)
  }

  const start = streamOf()
  return {
    schema: start,
    batch: (arrays) => {
      const children = arrays.map((array, index) => dataOf(schema.fields[index]!.type, array))
      const data = Arrow.makeData({ type, length: arrays[0]?.length ?? 0, nullCount: 0, children })
      return streamOf(new Arrow.RecordBatch(schema, data)).subarray(start.length)
    }
  }
}
