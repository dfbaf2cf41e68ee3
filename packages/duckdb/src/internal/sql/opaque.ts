/** `variant` and `geometry`, on their way into DuckDB and into Parquet. */
import * as Type from "@effect-iceberg/format/Type"
import { quoteName, quoteText, typeSql } from "./types.js"

const holds = (type: Type.Type, is: (type: Type.Type) => boolean): boolean =>
  is(type) || Type.children(type).some((child) => holds(child.type, is))

export const holdsOpaque = (type: Type.Type): boolean => holds(type, ({ kind }) => kind === "opaque")

/** Why these columns cannot be written, if they cannot. */
export const unwritable = (fields: ReadonlyArray<Type.Field>, isTop = true): string | undefined => {
  for (const { name, type } of fields) {
    if (Type.isVariant(type) && !isTop) return `writing ${name}, a variant inside a struct, a list or a map`
    if (type.kind === "opaque" && !Type.isVariant(type) && !Type.isGeometry(type))
      return `writing ${name}, which has the type ${type.name}`
    const inner = unwritable(Type.children(type), false)
    if (inner !== undefined) return inner
  }
  return undefined
}

/** An application's variants and geometries reach DuckDB as bytes, since its binding can append neither. */
export const asBytes = (type: Type.Type): Type.Type =>
  type.kind === "opaque" ? Type.binary : Type.mapChildren(type, (field) => ({ ...field, type: asBytes(field.type) }))

/** A value of `asBytes(type)` as one of `type`. A geometry's bytes are WKB, which a cast reads at any depth. */
export const fromBytesSql = (value: string, type: Type.Type): string =>
  Type.isVariant(type) ? `variant_bytes_to_variant(${value})` : `CAST(${value} AS ${typeSql(type)})`

/** The SRID in PostGIS's extended WKB, if it is not the column's. DuckDB drops it, which would move the coordinates. */
export const foreignSrid = (wkb: Uint8Array, type: Type.Type): number | undefined => {
  const view = new DataView(wkb.buffer, wkb.byteOffset, wkb.length)
  const isLittleEndian = wkb[0] === 1
  if (wkb.length < 9 || (view.getUint32(1, isLittleEndian) & 0x20000000) === 0) return undefined
  const srid = view.getUint32(5, isLittleEndian)
  const crs = Type.crsOf(type)?.toUpperCase() ?? "OGC:CRS84"
  const isOwn = crs === `SRID:${srid}` || crs === `EPSG:${srid}` || (crs === "OGC:CRS84" && srid === 4326)
  return isOwn || srid === 0 ? undefined : srid
}

/** A column for `COPY`. DuckDB's geometries carry no reference system here, and Parquet's default one is Iceberg's. */
export const storedSql = ({ name, type }: Type.Field): string => {
  const crs = Type.crsOf(type)
  const column = quoteName(name)
  return crs === undefined || crs.toUpperCase() === "OGC:CRS84" ? column : `st_setcrs(${column}, ${quoteText(crs)})`
}

/** Variants are not shredded: DuckDB would pick the layout by a sample, and take keys that differ in case for one. */
export const copyOptions = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<string> => {
  const variants = fields.filter(({ type }) => Type.isVariant(type)).map(({ name }) => `${quoteText(name)}: 'NULL'`)
  return [
    ...(variants.length > 0 ? [`SHREDDING {${variants.join(", ")}}`] : []),
    ...(fields.some(({ type }) => holds(type, Type.isGeometry)) ? ["GEOPARQUET_VERSION 'V2'"] : [])
  ]
}
