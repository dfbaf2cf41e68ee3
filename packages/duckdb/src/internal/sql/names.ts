/** The one rule by which SQL's names are compared. */
import { Unsupported } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import type { Token } from "./tokens.js"

/** DuckDB ignores the case of ASCII letters alone, so `Ä` and `ä` are two columns, fields or aliases. */
export const fold = (name: string): string => name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase())

export const sameName = (left: string, right: string): boolean => fold(left) === fold(right)

type Named = { readonly name: string }

type Positions = Readonly<Record<"exact" | "folded", ReadonlyMap<string, number>>>

/** A statement may look up every column of a wide table. */
const positions = new WeakMap<ReadonlyArray<Named>, Positions>()

const positionsOf = (items: ReadonlyArray<Named>): Positions => {
  const by = (key: (name: string) => string): ReadonlyMap<string, number> =>
    new Map(items.map(({ name }, index) => [key(name), index] as const).toReversed())
  const known = positions.get(items) ?? { exact: by((name) => name), folded: by(fold) }
  positions.set(items, known)
  return known
}

/** The item that SQL means by this name. An exact match wins, so that one of two twins can be renamed. */
export const findName = <A extends Named>(items: ReadonlyArray<A>, name: string): A | undefined => {
  const { exact, folded } = positionsOf(items)
  return items[exact.get(name) ?? folded.get(fold(name)) ?? -1]
}

/** Catalogs compare names exactly. One that is written without quotes is stored, and looked up, in lower case. */
export const storedName = ({ kind, value }: Pick<Token, "kind" | "value">): string =>
  kind === "word" ? value.toLowerCase() : value

const clashIn = (fields: ReadonlyArray<Type.Field>): ReadonlyArray<string> | undefined => {
  const seen = new Map<string, string>()
  for (const { name, type } of fields) {
    const twin = seen.get(fold(name))
    const clash = twin === undefined ? clashIn(Type.children(type)) : [twin, name]
    if (clash !== undefined) return clash
    seen.set(fold(name), name)
  }
  return undefined
}

/** Every query of a table asks again. */
const distinct = new WeakSet<ReadonlyArray<Type.Field>>()

/** Iceberg tells `a` from `A`, and DuckDB does not. */
export const checkNames = (fields: ReadonlyArray<Type.Field>): Either.Either<void, Unsupported> => {
  const clash = distinct.has(fields) ? undefined : clashIn(fields)
  if (clash !== undefined) {
    return Either.left(new Unsupported({ feature: `the columns ${clash.join(" and ")}, which differ only in case` }))
  }
  distinct.add(fields)
  return Either.void
}
