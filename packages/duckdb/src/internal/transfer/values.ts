/** SQL that fits the text of a file to a column's type. DuckDB's own casts would round, cut and guess. */
import * as Type from "@effect-iceberg/format/Type"
import { foldSql } from "./columns.js"
import { markedNumbers, markNumbers, unmark } from "./jsonNumbers.js"
import { fold } from "../sql/names.js"
import { literalSql, quoteName, quoteText, typeSql } from "../sql/types.js"
import * as Spellings from "./spellings.js"
import { letting, matches, type Spelling } from "./spellings.js"

export interface Manner extends Spelling {
  /** The type was chosen by some of the values, so a value that would have led to another does not fit. */
  readonly isInferred: boolean
}

/** The value, and whether the text does not fit, in which case the value means nothing. */
export interface Fitted {
  readonly value: string
  readonly misfits: string
}

const tryCast = (text: string, type: Type.Type): string => `TRY_CAST(${text} AS ${typeSql(type)})`

const when = (condition: string, value: string): string => `CASE WHEN ${condition} THEN ${value} END`

export const isNumeric = ({ kind }: Type.Type): boolean => ["int", "long", "float", "double", "decimal"].includes(kind)

export const isDated = ({ kind }: Type.Type): boolean => kind === "date" || kind.startsWith("timestamp")

export const isNotFinite = (text: string): string => matches(text, "(?i)[+-]?(nan|inf|infinity)")

/** A double would not give these digits back, or they are a whole number that is only by chance a double. */
export const isTooPrecise = (plain: string): string => {
  const [count, double] = [Spellings.digitsOf(plain), tryCast(plain, Type.double)]
  const printed = [`CAST(${double} AS VARCHAR)`, `printf('%.' || (${count} - 1) || 'e', ${double})`]
  return `CASE WHEN ${matches(plain, String.raw`[+-]?\d{16,}`)} THEN true WHEN ${count} <= 15 THEN false WHEN ${count} > 40 THEN true
    ELSE ${Spellings.significant(plain)} NOT IN (${printed.map(Spellings.significant).join(", ")}) END`
}

/** The type would make this plain number infinite, or zero. */
export const isOutOfRange = (plain: string, type: Type.Primitive = Type.double): string => {
  const value = tryCast(plain, type)
  return `CASE WHEN ${value} = 0 THEN ${Spellings.digitsOf(plain)} > 0 ELSE NOT isfinite(${value}) END`
}

const number = (text: string, type: Type.Primitive, manner: Manner): string => {
  const plain = Spellings.plainNumber(text, manner.decimalSeparator)
  const allowed = manner.isInferred ? when(`NOT ${Spellings.isCode(text)}`, plain) : plain
  if (Type.isFloating(type)) {
    const finite = letting("digits", allowed, (digits) =>
      when(
        `NOT ${isOutOfRange(digits, type)}${manner.isInferred ? ` AND NOT ${isTooPrecise(digits)}` : ""}`,
        tryCast(digits, type)
      )
    )
    return `coalesce(${finite}, ${when(isNotFinite(text), tryCast(text, type))})`
  }
  const scale = type.kind === "decimal" ? type.scale : 0
  return letting("digits", allowed, (digits) => {
    const isExact = `(${Spellings.scaleOf(digits)} <= ${scale} OR ${Spellings.digitsOf(digits)} = 0)`
    return when(isExact, tryCast(tryCast(digits, Type.decimal(38, scale)), type))
  })
}

const moment = (text: string, type: Type.Primitive, manner: Manner): string =>
  letting("iso", Spellings.plainMoment(text, manner), (iso) => {
    if (type.kind === "date")
      return when(manner.isInferred ? `NOT ${Spellings.hasTime(iso)}` : Spellings.isMidnight(iso), tryCast(iso, type))
    const inNanos = type.kind.endsWith("_ns")
    const isExact = `NOT ${Spellings.isFinerThan(iso, inNanos ? 9 : 6)}`
    if (type.kind.startsWith("timestamptz")) return when(isExact, tryCast(iso, type))
    // An instant becomes the wall clock of the session's zone, as it does in SQL.
    const local = manner.isInferred
      ? "NULL"
      : when(
          `NOT ${Spellings.isFinerThan(iso, 6)}`,
          tryCast(tryCast(tryCast(iso, Type.timestamptz), Type.timestamp), type)
        )
    return `CASE WHEN ${Spellings.hasZone(iso)} THEN ${local} WHEN ${isExact} THEN ${tryCast(iso, type)} END`
  })

const hex = (text: string): string => when(matches(text, "([[:xdigit:]]{2})*"), `from_hex(${text})`)

/** NULL if the text does not fit. */
const primitive = (text: string, type: Type.Primitive, manner: Manner): string => {
  switch (type.kind) {
    case "string":
      return text
    case "boolean":
      return manner.isInferred ? when(matches(text, "(?i)true|false"), tryCast(text, type)) : tryCast(text, type)
    case "int":
    case "long":
    case "float":
    case "double":
    case "decimal":
      return number(text, type, manner)
    case "date":
    case "timestamp":
    case "timestamptz":
    case "timestamp_ns":
    case "timestamptz_ns":
      return moment(text, type, manner)
    case "time":
      return when(`${Spellings.isClock(text)} AND NOT ${Spellings.isFinerThan(text, 6)}`, tryCast(text, type))
    case "binary":
      return hex(text)
    case "fixed":
      return when(`strlen(${text}) = ${2 * type.length}`, hex(text))
    case "unknown":
      return "NULL"
    case "uuid":
      return tryCast(text, type)
    case "opaque":
      return Type.isGeometry(type)
        ? `coalesce(TRY(ST_GeomFromWKB(${hex(text)})), TRY(CAST(${text} AS GEOMETRY)))`
        : "NULL"
  }
}

const anyOf = (list: string, item: string, condition: string): string =>
  `coalesce(list_bool_or(list_transform(${list}, lambda ${item}: ${condition})), false)`

const hasRepeats = (list: string): string => `list_unique(${list}) < len(${list})`

/** A variant keeps one value of a repeated key, and makes a double of any number but an integer of 64 bits. */
const toVariant = (json: string): Fitted => {
  const value = `CAST(CAST(${unmark(json)} AS JSON) AS VARIANT)`
  const keysIn = (text: string): string => `len(string_split(${text}, '":'))`
  const isLong = `${matches("numeral", String.raw`-?\d+`)} AND TRY_CAST(numeral AS BIGINT) IS NOT NULL`
  const isRounded = `NOT (${isLong} OR ${isNotFinite("numeral")}) AND (${isTooPrecise("numeral")} OR ${isOutOfRange("numeral")})`
  const losesKeys = `${keysIn(`json(${json})`)} > ${keysIn(`json(CAST(${value} AS JSON))`)}`
  return { value, misfits: `(${losesKeys} OR ${anyOf(markedNumbers(json), "numeral", isRounded)})` }
}

/** `json` has been through {@link markNumbers}. */
export const fromJson = (json: string, field: Type.Field, manner: Manner): Fitted => {
  const { type } = field
  const isNull = `coalesce(json_type(${json}) = 'NULL', true)`
  const checked = (kind: string | undefined, value: string, misfits: string): Fitted => ({
    value: when(`NOT ${isNull}`, value),
    misfits: `CASE WHEN ${isNull} THEN ${field.required} ${kind === undefined ? "" : `WHEN json_type(${json}) <> '${kind}' THEN true`} ELSE ${misfits} END`
  })
  if (Type.isVariant(type)) {
    const { misfits, value } = toVariant(json)
    return checked(undefined, value, misfits)
  }
  if (Type.isPrimitive(type)) {
    // No profile looks within a nested value, so nothing tells what a comma in a number means.
    const value = letting("cell", letting("written", `(${json} ->> '$')`, unmark), (text) =>
      when(isNumeric(type) ? `NOT contains(${text}, ',')` : "true", primitive(text, type, manner))
    )
    return checked(undefined, value, `${value} IS NULL`)
  }

  const item = `item_${field.id}`
  if (type.kind === "list") {
    const items = `json_extract(${json}, '$[*]')`
    const { misfits, value } = fromJson(item, type.element, manner)
    return checked("ARRAY", `list_transform(${items}, lambda ${item}: ${value})`, anyOf(items, item, misfits))
  }

  const [keys, values] = [`json_keys(${json})`, `json_extract(${json}, '$.*')`]
  if (type.kind === "map") {
    const key = fromJson(`to_json(${item})`, type.key, manner)
    const entry = fromJson(item, type.value, manner)
    const fittedKeys = `list_transform(${keys}, lambda ${item}: ${key.value})`
    const value = `map(${fittedKeys}, list_transform(${values}, lambda ${item}: ${entry.value}))`
    return checked(
      "OBJECT",
      value,
      `(${anyOf(keys, item, key.misfits)} OR ${hasRepeats(fittedKeys)} OR ${anyOf(values, item, entry.misfits)})`
    )
  }

  const folded = `list_transform(${keys}, lambda name: ${foldSql("name")})`
  const members = type.fields.map((member) => {
    const place = `list_position(${folded}, ${quoteText(fold(member.name))})`
    const given = (body: keyof Fitted): string =>
      letting(item, `${values}[${place}]`, (value) => fromJson(value, member, manner)[body])
    const fallback = member.writeDefault ?? null
    return {
      value: `${quoteName(member.name)} := CASE WHEN ${place} IS NULL THEN ${literalSql(member.type, fallback)} ELSE ${given("value")} END`,
      misfits: fallback === null ? given("misfits") : `(${place} IS NOT NULL AND ${given("misfits")})`
    }
  })
  const known = type.fields.map(({ name }) => quoteText(fold(name))).join(", ")
  return checked(
    "OBJECT",
    `struct_pack(${members.map(({ value }) => value).join(", ")})`,
    `(NOT list_has_all([${known}], ${folded}) OR ${hasRepeats(folded)} OR ${members.map(({ misfits }) => misfits).join(" OR ")})`
  )
}

/** `text` is NULL where the file has no value. What is nested is written in JSON. */
export const fromText = (text: string, field: Type.Field, manner: Manner): Fitted => {
  const { type } = field
  if (Type.isPrimitive(type) && !Type.isVariant(type)) {
    const value = type.kind === "string" ? text : letting("cell", text, (cell) => primitive(cell, type, manner))
    return { value, misfits: `CASE WHEN ${text} IS NULL THEN ${field.required} ELSE ${value} IS NULL END` }
  }
  const { misfits, value } = fromJson("document", field, { ...manner, decimalSeparator: "." })
  const parsed = (body: string): string =>
    letting("document", letting("valid", `TRY_CAST(${text} AS JSON)`, markNumbers), () => body)
  return { value: parsed(value), misfits: `(NOT coalesce(json_valid(${text}), true) OR ${parsed(misfits)})` }
}

/**
 * Whether a plain cast of the raw text gave the right value, as it does for nearly all of them. It is far cheaper than
 * {@link fromText}, and where it is false or absent, that decides.
 */
export const isPlain = (raw: string, cast: string, type: Type.Type, manner: Manner): string | undefined => {
  const hasPoint = manner.decimalSeparator === "."
  const printsAlike = `CAST(${cast} AS VARCHAR) = ${raw}`
  const isIso = (pattern: string, regular?: string): string | undefined => {
    if (manner.dateFormat !== undefined) return undefined
    const rest = regular === undefined ? "false" : matches(raw, String.raw`\d{4}-\d\d-\d\d[T ][\d:]{8}${regular}`)
    return `CASE WHEN ${cast} IS NULL THEN false WHEN ${raw} LIKE '${pattern}' THEN true ELSE ${rest} END`
  }
  switch (type.kind) {
    case "boolean":
    case "int":
    case "long":
      return printsAlike
    case "decimal": {
      if (!hasPoint) return undefined
      const isShort = matches(
        raw,
        String.raw`-?(0|[1-9]\d*)` + (type.scale > 0 ? String.raw`(\.\d{1,${type.scale}})?` : "")
      )
      return `CASE WHEN ${cast} IS NULL THEN false WHEN ${printsAlike} THEN true ELSE ${isShort} END`
    }
    case "float":
    case "double": {
      if (!hasPoint) return undefined
      const isTrueZero = `strlen(${raw}) < 40 AND NOT contains(lower(${raw}), 'e')`
      const isUsual = `CASE WHEN ${cast} = 0 THEN ${isTrueZero} ELSE isfinite(${cast}) END AND NOT contains(${raw}, '_')`
      if (!manner.isInferred) return isUsual
      // From the first digit on, text sorts as numbers do: this leaves out signs, spaces and leading zeros.
      const isNoCode = `(${raw} >= '1' OR starts_with(${raw}, '0.') OR ${raw} BETWEEN '-1' AND '-:' OR starts_with(${raw}, '-0.'))`
      return `CASE WHEN strlen(${raw}) <= 15 THEN ${isUsual} AND ${isNoCode} ELSE ${printsAlike} END`
    }
    case "date":
      return isIso("____-__-__")
    case "timestamp":
      return isIso("____-__-_____:__:__", String.raw`\.\d{1,6}`)
    case "timestamptz":
      return isIso("____-__-_____:__:__Z", String.raw`(\.\d{1,6})?(Z|[+-][\d:]+)`)
    default:
      return undefined
  }
}
