/** Gives values to a table's columns: finds the columns, converts the values, and fills in defaults. */
import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api"
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Columns } from "../syntax/rowChange.js"
import type { Path } from "../syntax/syntax.js"
import { findName } from "../sql/names.js"
import { literalSql, quoteName, quoteText, typeSql } from "../sql/types.js"

type Result<A> = Either.Either<A, InvalidStatement>

export const invalid = (reason: string): Result<never> => Either.left(new InvalidStatement({ reason }))

/** The fields that a path goes through, as far as it can be followed. */
export const follow = (fields: ReadonlyArray<Type.Field>, [name, ...rest]: Path): ReadonlyArray<Type.Field> => {
  const field = name === undefined ? undefined : findName(fields, name)
  return field === undefined ? [] : [field, ...follow(Type.children(field.type), rest)]
}

/** The path as the table spells it. What the table does not have stays as it was written. */
export const spelled = (fields: ReadonlyArray<Type.Field>, path: Path): Path => {
  const found = follow(fields, path)
  return path.map((name, index) => found[index]?.name ?? name)
}

/** A partition or sort term with its column as the table spells it. */
export const spelledTerm =
  (fields: ReadonlyArray<Type.Field>) =>
  <A extends { readonly column: string | Path }>(term: A): A => ({
    ...term,
    column: spelled(fields, [term.column].flat())
  })

/** The columns that values with these names go to, in order. */
export const targetColumns = (
  fields: ReadonlyArray<Type.Field>,
  columns: Columns,
  valueNames: ReadonlyArray<string>
): Result<ReadonlyArray<Type.Field>> =>
  Either.gen(function* () {
    const names =
      columns === "by-position" ? fields.map(({ name }) => name) : columns === "by-name" ? valueNames : columns
    if (names.length !== valueNames.length) {
      return yield* invalid(`${names.length} columns (${names.join(", ")}) cannot take ${valueNames.length} values`)
    }
    const targets = new Set<Type.Field>()
    for (const name of names) {
      const field = findName(fields, name) ?? (yield* invalid(`The table has no column ${name}`))
      if (targets.has(field)) return yield* invalid(`Column ${name} is given twice`)
      targets.add(field)
    }
    return [...targets]
  })

export const defaultOf = (field: Type.Field): string => literalSql(field.type, field.writeDefault ?? null)

export const hasStruct = (type: Type.Type): boolean =>
  type.kind === "struct" || Type.children(type).some((field) => hasStruct(field.type))

export const cast = (value: string, type: Type.Type): string => `CAST(${value} AS ${typeSql(type)})`

/** Casts at once where that is safe. A value with structs in it has to wait for {@link convert}. */
export const castEarly = (value: string | undefined, field: Type.Field): string => {
  if (value === undefined) return defaultOf(field)
  return hasStruct(field.type) ? value : cast(value, field.type)
}

export const member = (struct: string, name: string): string => `struct_extract(${struct}, ${quoteText(name)})`

export const structOf = (fields: ReadonlyArray<Type.Field>, values: ReadonlyArray<string>): string =>
  `struct_pack(${fields.map((field, index) => `${quoteName(field.name)} := ${values[index]}`).join(", ")})`

/** As `cast`, except that a struct neither loses the fields that the column lacks nor misses its own defaults. */
export const convert = (value: string, from: DuckDBType | undefined, { id, name, type }: Type.Field): Result<string> =>
  Either.gen(function* () {
    if (!hasStruct(type)) return cast(value, type)
    const item = `__iceberg_item_${id}`

    if (type.kind === "struct" && from?.typeId === DuckDBTypeId.STRUCT) {
      // The fields of `ROW(1, 'x')` have no names.
      const isNamed = from.entryNames.some((entry) => entry !== "")
      const given = yield* Either.mapLeft(
        targetColumns(type.fields, isNamed ? "by-name" : "by-position", from.entryNames),
        (error) => new InvalidStatement({ reason: `In the value for ${name}: ${error.reason}` })
      )
      const values = yield* Either.all(
        type.fields.map((field) => {
          const index = given.indexOf(field)
          const entry = from.entryNames[index]
          if (entry === undefined) return Either.right(defaultOf(field))
          const part = isNamed ? member(value, entry) : `struct_extract(${value}, ${index + 1})`
          return convert(part, from.entryTypes[index], field)
        })
      )
      return `CASE WHEN ${value} IS NOT NULL THEN ${structOf(type.fields, values)} END`
    }

    if (type.kind === "list" && (from?.typeId === DuckDBTypeId.LIST || from?.typeId === DuckDBTypeId.ARRAY)) {
      return cast(
        `list_transform(${value}, lambda ${item}: ${yield* convert(item, from.valueType, type.element)})`,
        type
      )
    }

    if (type.kind === "map" && from?.typeId === DuckDBTypeId.MAP) {
      const entry = structOf(
        [type.key, type.value],
        [
          yield* convert(member(item, "key"), from.keyType, type.key),
          yield* convert(member(item, "value"), from.valueType, type.value)
        ]
      )
      return cast(`map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`, type)
    }
    return cast(value, type)
  })

/** As {@link convert}, for an expression that must be evaluated only once, since it may be random. */
export const convertOnce = (value: string, from: DuckDBType | undefined, field: Type.Field): Result<string> => {
  if (from === undefined || !hasStruct(field.type) || from.typeId !== DuckDBTypeId.STRUCT)
    return convert(value, from, field)
  const given = "__iceberg_given"
  return Either.map(
    convert(given, from, field),
    (converted) => `list_transform([${value}], lambda ${given}: ${converted})[1]`
  )
}
