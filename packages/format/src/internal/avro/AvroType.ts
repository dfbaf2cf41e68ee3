/** The writer's schema, from an Avro file's header. */
import * as Predicate from "effect/Predicate"
import { Corrupt } from "../corrupt.js"

const primitives = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"] as const

export type AvroType =
  | { readonly kind: (typeof primitives)[number] }
  | { readonly kind: "fixed"; readonly size: number }
  | { readonly kind: "array"; readonly items: AvroType }
  | { readonly kind: "union"; readonly branches: ReadonlyArray<AvroType> }
  | AvroRecord

export interface AvroRecord {
  readonly kind: "record"
  readonly fields: ReadonlyArray<{ readonly id: number | undefined; readonly name?: string; readonly type: AvroType }>
}

/** Ids by name for the fields of one record, each with those of the record that it holds or lists. */
export interface FieldNames {
  readonly [name: string]: readonly [id: number, inner?: FieldNames]
}

const MAX_DEPTH = 32
/** Counted with named types expanded, since each use of a name can double a schema. */
const MAX_TYPES = 20_000

const invalid = (detail: string): Corrupt => new Corrupt(`its Avro schema ${detail}`)

const fieldId = (json: unknown): number | undefined => {
  const id = typeof json === "string" ? Number(json) : json
  return typeof id === "number" && Number.isInteger(id) ? id : undefined
}

const withoutNamespace = (name: string): string => name.slice(name.lastIndexOf(".") + 1)

export const parse = (text: string): AvroRecord => {
  const definitions = new Map<string, unknown>()
  let types = 0

  const visit = (json: unknown, depth: number): AvroType => {
    if (depth > MAX_DEPTH || ++types > MAX_TYPES) throw invalid("is recursive or too large")

    if (typeof json === "string") {
      const kind = primitives.find((name) => name === json)
      return kind ? { kind } : visit(definitions.get(withoutNamespace(json)), depth + 1)
    }
    if (Array.isArray(json)) return { kind: "union", branches: json.map((branch) => visit(branch, depth + 1)) }
    if (!Predicate.isRecord(json)) throw invalid("has an unknown type")
    if (typeof json.name === "string") definitions.set(withoutNamespace(json.name), json)

    switch (json.type) {
      case "record": {
        if (!Array.isArray(json.fields) || !json.fields.every(Predicate.isRecord)) throw invalid("has a bad record")
        const fields = json.fields.map((field) => ({
          id: fieldId(field["field-id"]),
          name: String(field.name),
          type: visit(field.type, depth + 1)
        }))
        return { kind: "record", fields }
      }
      case "array":
        return { kind: "array", items: visit(json.items, depth + 1) }
      // Iceberg's own fields are never maps or enums. These have the same bytes, which is enough to skip them.
      case "map": {
        const pair = [{ kind: "string" } as const, visit(json.values, depth + 1)]
        return { kind: "array", items: { kind: "record", fields: pair.map((type) => ({ id: undefined, type })) } }
      }
      case "enum":
        return { kind: "int" }
      case "fixed": {
        const size = json.size
        if (typeof size !== "number" || !Number.isInteger(size) || size < 0) throw invalid("has a bad fixed size")
        return { kind: "fixed", size }
      }
      default:
        return visit(json.type, depth + 1)
    }
  }

  let json: unknown
  try {
    json = JSON.parse(text)
  } catch {
    throw invalid("is not JSON")
  }
  const root = visit(json, 0)
  if (root.kind !== "record") throw invalid("is not a record")
  return root
}

/** A type without the union that makes it optional. */
export const nonNull = (type: AvroType): AvroType => {
  if (type.kind !== "union") return type
  const branches = type.branches.filter((branch) => branch.kind !== "null")
  return branches.length > 1 ? type : (branches[0] ?? { kind: "null" })
}

const withIdsInside = (type: AvroType, names: FieldNames): AvroType => {
  if (type.kind === "union") return { ...type, branches: type.branches.map((branch) => withIdsInside(branch, names)) }
  if (type.kind === "array") return { ...type, items: withIdsInside(type.items, names) }
  return type.kind === "record" ? withIds(type, names) : type
}

/** Gives the fields that have no id the one that goes with their name. */
export const withIds = (record: AvroRecord, names: FieldNames): AvroRecord => ({
  kind: "record",
  fields: record.fields.map((field) => {
    const [id, inner] = (field.name !== undefined && Object.hasOwn(names, field.name) && names[field.name]) || []
    return { ...field, id: field.id ?? id, type: inner ? withIdsInside(field.type, inner) : field.type }
  })
})
