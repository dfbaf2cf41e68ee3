/** What has to change for a stored table to match its definition. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import type { SchemaChange } from "@effect-iceberg/format/SchemaChange"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"

/** The changes that only the application can decide on. Names are dotted, and those of the stored table. */
export interface Consent {
  /** Columns whose values may be lost: because the schema no longer has them, or has them with another type. */
  readonly drop?: ReadonlyArray<string> | undefined
  /** Each old name, with the new last part of it. */
  readonly rename?: Readonly<Record<string, string>> | undefined
}

type Path = ReadonlyArray<string>

export interface Difference {
  readonly changes: ReadonlyArray<SchemaChange>
  /** These come last, once no partition field or sort key needs the columns. */
  readonly drops: ReadonlyArray<SchemaChange>
}

export const difference = (
  stored: TableSchema,
  wanted: TableSchema,
  formatVersion: number,
  { drop = [], rename = {} }: Consent
): Either.Either<Difference, Invalid> => {
  const changes: Array<SchemaChange> = []
  const drops: Array<SchemaChange> = []
  const problems: Array<string> = []

  const add = ({ required, type }: Type.Field, column: Path): void => {
    changes.push({ kind: "add", column, type })
    if (required)
      problems.push(`the rows that are stored have no ${column.join(".")}: make it optional, or give it a default`)
  }

  /** `old` is the field's stored path, and `column` its path after the renames. */
  const compare = (has: Type.Field, wants: Type.Field, old: Path, column: Path): void => {
    const [from, to] = [has.type, wants.type]
    if (
      Type.isPrimitive(from) && Type.isPrimitive(to) ? !Type.canPromote(from, to, formatVersion) : from.kind !== to.kind
    ) {
      if (!drop.includes(old.join("."))) {
        problems.push(
          `${old.join(".")} is stored as ${Type.format(from)}, which cannot become ${Type.format(to)}: state its type with TypedTable.column, or name it in drop to lose its values`
        )
      }
      changes.push({ kind: "drop", column })
      return add(wants, column)
    }
    if (has.required && !wants.required) changes.push({ kind: "make-optional", column })
    if (!Type.isPrimitive(to)) compareAll(Type.children(from), Type.children(to), old, column)
    else if (Type.format(from) !== Type.format(to)) changes.push({ kind: "widen", column, to })
  }

  const compareAll = (
    has: ReadonlyArray<Type.Field>,
    wants: ReadonlyArray<Type.Field>,
    old: Path,
    parent: Path
  ): void => {
    const isStored = (name: string): boolean => has.some((field) => field.name === name)
    const newNameOf = (name: string): string | undefined => {
      const dotted = [...old, name].join(".")
      return Object.hasOwn(rename, dotted) ? rename[dotted] : undefined
    }
    /** Such renames look the same before and after, so nothing shows whether they were made. */
    const goesRound = (name: string): boolean => {
      const seen = new Set<string>()
      for (let next = newNameOf(name); next !== undefined && isStored(next) && !seen.has(next); next = newNameOf(next))
        seen.add(next)
      return seen.size > 1 && seen.has(name)
    }
    const matched = new Set<string>()
    for (const field of has) {
      const dotted = [...old, field.name].join(".")
      const renamed = newNameOf(field.name)
      if (goesRound(field.name)) problems.push(`${dotted} and ${renamed} cannot trade names in one step`)
      // Once the new name is stored, the rename has been made, and the old name may be a new column's.
      const name = renamed === undefined || isStored(renamed) ? field.name : renamed
      const twin = wants.find((one) => one.name === name)
      if (twin === undefined) {
        drops.push({ kind: "drop", column: [...parent, field.name] })
        if (!drop.includes(dotted)) {
          problems.push(
            renamed !== undefined && isStored(renamed)
              ? `${dotted} cannot be renamed to ${renamed}, which is stored too: free that name in an earlier step`
              : `the schema has no ${dotted}: name it in rename, or in drop to lose its values`
          )
        }
        continue
      }
      if (name !== field.name) changes.push({ kind: "rename", column: [...parent, field.name], to: name })
      matched.add(name)
      compare(field, twin, [...old, field.name], [...parent, name])
    }
    for (const field of wants) if (!matched.has(field.name)) add(field, [...parent, field.name])
  }

  compareAll(stored.fields, wanted.fields, [], [])
  return problems.length > 0
    ? Either.left(new Invalid({ reason: problems.join("; ") }))
    : Either.right({ changes, drops })
}

/** The stored fields that a row of the wanted schema says nothing of, by dotted name. */
export const unknownFields = (
  has: ReadonlyArray<Type.Field>,
  wants: ReadonlyArray<Type.Field>
): ReadonlyArray<string> =>
  has.flatMap(({ name, type }) => {
    const twin = wants.find((one) => one.name === name)
    return twin
      ? unknownFields(Type.children(type), Type.children(twin.type)).map((inner) => `${name}.${inner}`)
      : [name]
  })
