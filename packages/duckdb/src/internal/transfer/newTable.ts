/** The schema of a table that an import creates. */
import type { Options } from "@effect-iceberg/core/Importer"
import { InvalidStatement, type QueryError } from "@effect-iceberg/core/QueryError"
import { Invalid, Unsupported } from "@effect-iceberg/format/FormatError"
import * as TableSchema from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import { tokenize } from "../sql/tokens.js"
import { icebergTypeOf } from "../sql/types.js"
import { Cursor } from "../syntax/Cursor.js"
import * as ParseColumn from "../syntax/parseColumn.js"
import type { Column, TextColumn, TypedColumn } from "./columns.js"
import { fieldFor, looseName } from "./fit.js"
import { type Profile, suggestedType } from "./profile.js"
import { option } from "./sources.js"

interface Declared {
  readonly name: string
  readonly type: Type.Type
}

const parseType = (text: string): Either.Either<Type.Type, QueryError> =>
  Either.try({
    try: () => {
      const cursor = new Cursor({ text, parameters: [], checks: [] }, tokenize(text))
      const type = ParseColumn.type(cursor)
      if (!cursor.isDone) throw cursor.expected("the end of the type")
      return type
    },
    catch: (error) =>
      new InvalidStatement({ reason: `${text} is no type of a column: ${error instanceof Error ? error.message : ""}` })
  })

/** Nanoseconds and `unknown` need format version 3, and files mostly have them without needing them. */
const usual = (type: Type.Type): Type.Type => {
  if (type.kind === "timestamp_ns") return Type.timestamp
  if (type.kind === "timestamptz_ns") return Type.timestamptz
  return type.kind === "unknown"
    ? Type.string
    : Type.mapChildren(type, (field) => ({ ...field, type: usual(field.type) }))
}

const promotesTo = (narrow: TypedColumn, wide: TypedColumn): boolean =>
  Either.all([icebergTypeOf(narrow.type), icebergTypeOf(wide.type)]).pipe(
    Either.map(([from, to]) => Type.isPrimitive(from) && Type.isPrimitive(to) && Type.canPromote(from, to, 2)),
    Either.getOrElse(() => false)
  )

/** The type for the columns of one name in several files. */
const typeFor = (
  columns: ReadonlyArray<Column>,
  profileOf: (column: TextColumn) => Profile
): Either.Either<Type.Type, Unsupported> => {
  const [first, ...others] = columns.filter((column) => column.kind === "typed")
  if (first !== undefined) {
    const typed = others.reduce((widest, other) => (promotesTo(widest, other) ? other : widest), first)
    return Either.mapBoth(icebergTypeOf(typed.type), {
      onLeft: ({ feature }) =>
        new Unsupported({ feature: `${feature} (column ${typed.name}): give another in ${option("types", "type")}` }),
      onRight: usual
    })
  }
  const texts = columns.filter((column) => column.kind === "text")
  const filled = texts.find((column) => profileOf(column).size > 0) ?? texts[0]
  return Either.right(suggestedType(new Set(texts.flatMap((column) => [...profileOf(column)])), filled?.declared))
}

/** With the types and the key that the options give. */
export const schemaOf = (
  names: ReadonlyArray<string>,
  suggest: (name: string) => Either.Either<Type.Type, QueryError>,
  { keys = [], types = {} }: Options
): Either.Either<TableSchema.TableSchema, QueryError> =>
  Either.gen(function* () {
    if (names.length === 0)
      return yield* Either.left(new Invalid({ reason: "The files have no columns to make a table of" }))
    const named = names.map((name) => ({ name }))
    const find = (name: string) =>
      Either.fromNullable(
        fieldFor(named, name)?.name,
        () => new Invalid({ reason: `The files have no column ${name}` })
      )

    const given = new Map<string, Type.Type>()
    for (const [name, text] of Object.entries(types)) given.set(yield* find(name), yield* parseType(text))
    const columns: Array<Declared> = []
    for (const name of names) columns.push({ name, type: given.get(name) ?? (yield* suggest(name)) })
    return TableSchema.make(columns, { identifierFields: yield* Either.all(keys.map(find)) })
  })

/** `columns` are those of all files. */
export const inferSchema = (
  columns: ReadonlyArray<Column>,
  profileOf: (column: TextColumn) => Profile,
  options: Options
): Either.Either<TableSchema.TableSchema, QueryError> => {
  const byName = new Map<string, Array<Column>>()
  for (const column of columns)
    byName.set(looseName(column.name), [...(byName.get(looseName(column.name)) ?? []), column])
  const names = [...byName.values()].flatMap(([first]) => first?.name ?? [])
  return schemaOf(names, (name) => typeFor(byName.get(looseName(name)) ?? [], profileOf), options)
}
