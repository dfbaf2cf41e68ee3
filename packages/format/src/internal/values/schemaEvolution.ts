/** Applies schema changes one after another, and then checks the result against the rest of the table. */
import type { Path as Column, Position, SchemaChange } from "../../SchemaChange.js"
import type { TableMetadata } from "../../TableMetadata.js"
import type { TableSchema } from "../../TableSchema.js"
import * as Type from "../../Type.js"
import { dotted, indexOf, type Path, quoted, renumber, resolve } from "./fields.js"
import { isTimestamp, ticksPerDay } from "./integers.js"
import { attempt, orRefuse, refuse } from "./refusal.js"
import { validateFields } from "./specEvolution.js"
import { sourcesOf } from "./transformed.js"
import { validateSchema } from "./validateSchema.js"

type Fields = ReadonlyArray<Type.Field>
type Change<Kind> = Extract<SchemaChange, { kind: Kind }>

interface Context {
  readonly metadata: TableMetadata
  readonly nextId: () => number
}

/** Replaces the children of the last field of `parent`, or the columns if `parent` is empty. */
const editChildren = (fields: Fields, parent: Path, edit: (children: Fields) => Fields): Fields => {
  const [outer, ...rest] = parent
  if (!outer) return edit(fields)

  const children = editChildren(Type.children(outer.type), rest, edit)
  const type: Type.Type =
    outer.type.kind === "struct"
      ? { kind: "struct", fields: children }
      : Type.mapChildren(outer.type, (old) => children.find(({ id }) => id === old.id)!)
  return fields.with(fields.indexOf(outer), { ...outer, type })
}

const checkOutsideKeys = (path: Path): void => {
  if (path.some((field, depth) => field.type.kind === "map" && field.type.key === path[depth + 1]))
    refuse("a map's keys cannot change")
}

const checkInStruct = (parent: Path): void => {
  const kind = parent.at(-1)?.type.kind ?? "struct"
  if (kind !== "struct") refuse(`it is part of a ${kind}, not a field of a struct`)
}

const checkNameIsFree = (siblings: Fields, name: string): void => {
  if (name === "") refuse("a name cannot be empty")
  if (siblings.some((field) => field.name === name)) refuse(`there is already a column named ${quoted(name)}`)
}

const checkDefaultsAllowed = ({ metadata }: Context): void => {
  if (metadata.formatVersion < 3) refuse("a default needs format version 3")
}

const insert = (siblings: Fields, field: Type.Field, position: Position | undefined): Fields => {
  if (position === undefined) return [...siblings, field]
  if (position === "first") return [field, ...siblings]

  const [name, offset] = "after" in position ? [position.after, 1] : [position.before, 0]
  const index = siblings.findIndex((sibling) => sibling.name === name)
  return index < 0
    ? refuse(`no other column beside it is named ${quoted(name)}`)
    : siblings.toSpliced(index + offset, 0, field)
}

/** The struct that a new field goes in. A list or map of structs stands for its element or value. */
const parentOf = (schema: TableSchema, column: Column): Path => {
  const steps = (typeof column === "string" ? column.split(".") : column).slice(0, -1)
  if (steps.length === 0) return []

  const {
    path,
    field: { type }
  } = resolve(schema, typeof column === "string" ? steps.join(".") : steps)
  const parent = type.kind === "list" ? [...path, type.element] : type.kind === "map" ? [...path, type.value] : path
  return parent.at(-1)!.type.kind === "struct" ? parent : refuse(`${quoted(dotted(path))} is not a struct`)
}

const add = (schema: TableSchema, change: Change<"add">, context: Context): Fields => {
  const { column, type, required = false, doc, default: value } = change
  const parent = parentOf(schema, column)
  checkOutsideKeys(parent)
  if (value !== undefined) checkDefaultsAllowed(context)
  if (required && value === undefined) refuse("a required column needs a default, for the rows that are already there")

  const name = (typeof column === "string" ? column.split(".") : column).at(-1) ?? ""
  const declared: Type.Field = {
    id: 0,
    name,
    type,
    required,
    ...(doc !== undefined && { doc }),
    ...(value !== undefined && { initialDefault: value, writeDefault: value })
  }
  return editChildren(schema.fields, parent, (siblings) => {
    checkNameIsFree(siblings, name)
    return insert(siblings, renumber([declared], context.nextId)[0]!, change.position)
  })
}

const widen = (field: Type.Field, to: Type.Primitive, { metadata }: Context): Type.Field => {
  const from = field.type
  if (!Type.isPrimitive(from) || !Type.canPromote(from, to, metadata.formatVersion)) {
    const needsUpgrade = Type.isPrimitive(from) && Type.canPromote(from, to, 3)
    refuse(`${Type.format(from)} cannot become ${Type.format(to)}${needsUpgrade ? " before format version 3" : ""}`)
  }

  const gainsTime = from.kind === "date" && isTimestamp(to)
  const dependent = metadata.specs
    .flatMap((spec) => spec.fields)
    .find(
      (partition) =>
        sourcesOf(partition).includes(field.id) && ["identity", "bucket", "unknown"].includes(partition.transform.kind)
    )
  if (gainsTime && dependent) refuse(`the values of partition field ${quoted(dependent.name)} would change`)

  const promote = (value: Type.Default): Type.Default => {
    if (typeof value !== "number") return value
    if (gainsTime) return BigInt(value) * ticksPerDay(to)
    return to.kind === "long" ? BigInt(value) : value
  }
  return {
    ...field,
    type: to,
    ...(field.initialDefault !== undefined && { initialDefault: promote(field.initialDefault) }),
    ...(field.writeDefault !== undefined && { writeDefault: promote(field.writeDefault) })
  }
}

const alter = (
  schema: TableSchema,
  change: Exclude<SchemaChange, Change<"add" | "set-identifier-fields">>,
  context: Context
): Fields => {
  const { path, field } = resolve(schema, change.column)
  const parent = path.slice(0, -1)
  checkOutsideKeys(path)
  if (change.kind !== "widen" && change.kind !== "make-optional" && change.kind !== "make-required")
    checkInStruct(parent)

  return editChildren(schema.fields, parent, (siblings) => {
    const others = siblings.filter((sibling) => sibling !== field)
    const replace = (changed: Type.Field): Fields => siblings.with(siblings.indexOf(field), changed)
    switch (change.kind) {
      case "drop":
        return others
      case "move":
        return insert(others, field, change.position)
      case "widen":
        return replace(widen(field, change.to, context))
      case "make-optional":
        return replace({ ...field, required: false })
      case "make-required":
        return replace({ ...field, required: true })
      case "rename":
        checkNameIsFree(others, change.to)
        return replace({ ...field, name: change.to })
      case "set-doc": {
        const { doc: _, ...rest } = field
        return replace(change.doc === undefined ? rest : { ...rest, doc: change.doc })
      }
      case "set-default": {
        const { writeDefault: _, ...rest } = field
        if (change.default === null) return replace(rest)
        checkDefaultsAllowed(context)
        return replace({ ...rest, writeDefault: change.default })
      }
    }
  })
}

const applyChange = (schema: TableSchema, change: SchemaChange, context: Context): TableSchema => {
  if (change.kind === "set-identifier-fields") {
    return {
      ...schema,
      identifierFieldIds: [...new Set(change.columns.map((column) => resolve(schema, column).field.id))]
    }
  }
  const verb = ["add", "drop", "rename", "widen", "move"].includes(change.kind) ? change.kind : "change"
  const fields = attempt(() => (change.kind === "add" ? add(schema, change, context) : alter(schema, change, context)))
  return { ...schema, fields: orRefuse(fields, `Cannot ${verb} column ${quoted(change.column)}`) }
}

/** Runs after the last change, so that the order of the changes does not matter to it. */
const checkDrops = (metadata: TableMetadata, before: TableSchema, after: TableSchema): void => {
  const checkKept = (ids: ReadonlyArray<number>, reason: string): void => {
    for (const id of ids) {
      const path = indexOf(before).byId.get(id)
      if (path && !indexOf(after).byId.has(id)) refuse(`Cannot drop column ${quoted(dotted(path))}: ${reason}`)
    }
  }
  const spec = metadata.specs.find(({ specId }) => specId === metadata.defaultSpecId)?.fields ?? []
  const order = metadata.sortOrders.find(({ orderId }) => orderId === metadata.defaultSortOrderId)?.fields ?? []

  checkKept(after.identifierFieldIds, "it is an identifier field")
  checkKept(
    spec.filter(({ transform }) => transform.kind !== "void").flatMap(sourcesOf),
    "the table is partitioned by it"
  )
  checkKept(order.flatMap(sourcesOf), "the table is sorted by it")
  validateFields(spec, after)

  // Parquet has no way to store a struct without fields.
  if (after.fields.length === 0 && before.fields.length > 0) refuse("Cannot drop a table's last column")
  for (const [id, path] of indexOf(before).byId) {
    const type = indexOf(after).byId.get(id)?.at(-1)?.type
    if (type?.kind === "struct" && type.fields.length === 0 && Type.children(path.at(-1)!.type).length > 0) {
      refuse(`Cannot drop the last field of ${quoted(dotted(path))}`)
    }
  }
}

export const evolveSchema = (metadata: TableMetadata, changes: ReadonlyArray<SchemaChange>): TableSchema => {
  let lastId = metadata.lastColumnId
  const context: Context = { metadata, nextId: () => ++lastId }

  const before = metadata.schemas.find(({ schemaId }) => schemaId === metadata.currentSchemaId)!
  const after = changes.reduce((schema, change) => applyChange(schema, change, context), before)
  checkDrops(metadata, before, after)
  validateSchema(after, metadata.formatVersion)
  return { ...after, schemaId: Math.max(...metadata.schemas.map(({ schemaId }) => schemaId)) + 1 }
}
