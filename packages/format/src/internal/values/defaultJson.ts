/** The JSON single-value form, which defaults are stored in. */
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Datum from "../../Datum.js"
import * as Json from "../../private/Json.js"
import * as Type from "../../Type.js"
import { floating } from "../json/print.js"
import { isList, isMap } from "./fields.js"
import { refuse } from "./refusal.js"

const mismatch = (type: Type.Type, at: string): never => refuse(`${at}: expected a value of type ${Type.format(type)}`)

const toValue = (type: Type.Primitive, json: unknown): unknown => {
  if (type.kind === "fixed" || type.kind === "binary") {
    const isHex = typeof json === "string" && json.length % 2 === 0 && /^[\da-f]*$/i.test(json)
    return isHex ? new Uint8Array(Buffer.from(json, "hex")) : undefined
  }
  // JSON has no number for these three, so Java writes them as strings.
  const isNumber =
    typeof json === "bigint" || json instanceof Number || json === "NaN" || json === "Infinity" || json === "-Infinity"
  return Type.isFloating(type) && isNumber ? Number(json) : json
}

/** `at` says where in the document the value is. */
export const readDefault = (type: Type.Type, json: unknown, at: string): Type.Default => {
  if (json === null) return null
  switch (type.kind) {
    case "list":
      return Array.isArray(json)
        ? json.map((element) => readDefault(type.element.type, element, at))
        : mismatch(type, at)
    case "map": {
      const { keys, values } = Predicate.isRecord(json) ? json : mismatch(type, at)
      if (!Array.isArray(keys) || !Array.isArray(values) || keys.length !== values.length) return mismatch(type, at)
      return new Map(
        keys.map((key, index) => [readDefault(type.key.type, key, at), readDefault(type.value.type, values[index], at)])
      )
    }
    case "struct": {
      const values = Predicate.isRecord(json) ? json : mismatch(type, at)
      const given = type.fields.filter((field) => values[field.id] !== undefined)
      return new Map(given.map((field) => [field.id, readDefault(field.type, values[field.id], at)]))
    }
    case "opaque":
      return Json.stringify(json)
    default:
      return Either.getOrElse(Datum.fromValue(type, toValue(type, json)), () => mismatch(type, at))
  }
}

const writeDatum = (type: Type.Primitive, datum: Datum.Datum): unknown => {
  switch (type.kind) {
    case "boolean":
    case "int":
    case "long":
      return datum
    case "float":
    case "double":
      // Java refuses a whole number that is written without its point.
      return Number.isFinite(datum) ? floating(Number(datum)) : String(datum)
    case "timestamptz":
    case "timestamptz_ns":
      return Datum.format(type, datum).replace("Z", "+00:00")
    case "opaque":
      return Either.getOrNull(Json.parse(String(datum)))
    default:
      return Datum.format(type, datum)
  }
}

/** For a default that fits its type. */
export const writeDefault = (type: Type.Type, value: Type.Default): unknown => {
  if (value === null) return null
  if (isList(value))
    return type.kind === "list" ? value.map((element) => writeDefault(type.element.type, element)) : null
  if (!isMap(value)) return Type.isPrimitive(type) ? writeDatum(type, value) : null

  if (type.kind === "map") {
    return {
      keys: [...value.keys()].map((key) => writeDefault(type.key.type, key)),
      values: [...value.values()].map((item) => writeDefault(type.value.type, item))
    }
  }
  const given = Type.children(type).filter((field) => value.has(field.id))
  return Object.fromEntries(given.map((field) => [field.id, writeDefault(field.type, value.get(field.id) ?? null)]))
}
