/** Names, properties and terms, which several statements share. */
import * as Reference from "@effect-iceberg/core/Reference"
import { Unsupported } from "@effect-iceberg/format/FormatError"
import type * as PartitionSpec from "@effect-iceberg/format/PartitionSpec"
import type * as SortOrder from "@effect-iceberg/format/SortOrder"
import * as Transform from "@effect-iceberg/format/Transform"
import * as Either from "effect/Either"
import type { Cursor } from "./Cursor.js"
import type { NamespaceName, Path, Properties, Target } from "./syntax.js"

/** Throws `Unsupported` if one of the phrases comes next. */
export const refuse = (cursor: Cursor, ...phrases: ReadonlyArray<string>): void => {
  const feature = cursor.take(...phrases)
  if (feature !== undefined) throw new Unsupported({ feature })
}

export const reference = (cursor: Cursor): Reference.Reference =>
  Either.getOrThrowWith(
    Reference.fromParts(cursor.separated(() => cursor.foldedName("a table's name"), ".")),
    (error) => cursor.error(error.reason)
  )

export const namespaceName = (cursor: Cursor): NamespaceName => {
  const first = cursor.foldedName("a schema's name")
  return cursor.accept(".")
    ? { catalog: first, namespace: cursor.foldedName("a schema's name").split(".") }
    : { catalog: undefined, namespace: first.split(".") }
}

/** No schema nests deeper. */
const maxPathLength = 101

export const path = (cursor: Cursor): Path => {
  const names = cursor.separated(() => cursor.name("a column"), ".")
  if (names.length > maxPathLength) throw cursor.error(`a column's path has at most ${maxPathLength} names`)
  return names
}

export const columnNames = (cursor: Cursor): ReadonlyArray<string> => cursor.list(() => cursor.name("a column"))

export const refName = (cursor: Cursor): string =>
  cursor.seesName() ? cursor.foldedName() : cursor.literal("the name of a branch or a tag")

/** A table with its branch and alias. A word among `next` is no alias. */
export const target = (cursor: Cursor, next: ReadonlyArray<string> | "needs-as"): Target => {
  const table = reference(cursor)
  let branch: string | undefined
  const readBranch = (): void => {
    if (branch !== undefined || !cursor.accept("AT (")) return
    cursor.expect("BRANCH =>", "VERSION =>")
    branch = refName(cursor)
    cursor.expect(")")
  }

  readBranch()
  const hasAlias = cursor.accept("AS") || (next !== "needs-as" && cursor.seesName() && !cursor.sees(...next))
  const alias = hasAlias ? cursor.name("an alias") : table.name
  readBranch()
  return { table, branch, alias }
}

const propertyKey = (cursor: Cursor): string =>
  cursor.seesName() ? cursor.separated(() => cursor.foldedName(), ".").join(".") : cursor.literal("a property's name")

export const propertyKeys = (cursor: Cursor): ReadonlyArray<string> => cursor.list(() => propertyKey(cursor))

export const properties = (cursor: Cursor): Properties =>
  Object.fromEntries(
    cursor.list(() => {
      const key = propertyKey(cursor)
      cursor.expect("=")
      return [key, cursor.literal("a string, a number or a boolean")]
    })
  )

/** `IF NOT EXISTS`, after a `CREATE` that may have had `OR REPLACE`. */
export const ifExists = (cursor: Cursor, orReplace: boolean): "fail" | "keep" | "replace" => {
  if (orReplace && cursor.sees("IF NOT EXISTS")) throw cursor.error("OR REPLACE cannot go with IF NOT EXISTS")
  if (orReplace) return "replace"
  return cursor.accept("IF NOT EXISTS") ? "keep" : "fail"
}

const sizedTransform = (cursor: Cursor, name: string): PartitionSpec.Term => {
  const sizeComesFirst = !cursor.seesName()
  const first = sizeComesFirst ? undefined : path(cursor)
  if (first !== undefined) cursor.expect(",")
  const size = cursor.integer("a whole number")
  if (first === undefined) cursor.expect(",")

  const transform = Transform.parse(`${name}[${size}]`)
  if (transform.kind === "unknown") throw cursor.error(`${name} takes a number from 1 to 2147483647`)
  return { column: first ?? path(cursor), transform }
}

/** `column`, `day(column)` or `bucket(16, column)`. */
export const transformed = (cursor: Cursor): PartitionSpec.Term => {
  if (cursor.peek(1)?.key !== "(") return { column: path(cursor), transform: Transform.identity }

  const name = cursor.foldedName("a transform")
  const transform = Transform.parse(name.replace(/s$/, ""))
  const isSized = name === "bucket" || name === "truncate"
  if (!isSized && transform.kind === "unknown") throw new Unsupported({ feature: `the transform ${name}` })
  cursor.expect("(")
  const term = isSized ? sizedTransform(cursor, name) : { column: path(cursor), transform }
  cursor.expect(")")
  return term
}

export const partitionTerm = (cursor: Cursor): PartitionSpec.Term => ({
  ...transformed(cursor),
  name: cursor.accept("AS") ? cursor.name() : undefined
})

export const sortTerm = (cursor: Cursor): SortOrder.Term => {
  const term = transformed(cursor)
  const direction = cursor.take("ASC", "DESC") === "DESC" ? "desc" : "asc"
  const nulls = cursor.take("NULLS FIRST", "NULLS LAST")
  return { ...term, direction, nullOrder: nulls && (nulls === "NULLS FIRST" ? "nulls-first" : "nulls-last") }
}
