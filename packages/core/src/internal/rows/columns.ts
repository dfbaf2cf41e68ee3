/** The columns that store a `Schema`. */
import { Invalid } from "@effect-iceberg/format/FormatError"
import * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import { kindOf } from "./primitives.js"
import type { Shape } from "./Shape.js"

type Found<A> = Either.Either<A, Invalid>

const cannotStore = (path: ReadonlyArray<string>, reason: string): Found<never> =>
  Either.left(new Invalid({ reason: `Cannot store ${path.join(".") || "this schema"}: ${reason}` }))

const declarationOf = (shape: Shape, path: ReadonlyArray<string>, outer?: Type.Primitive): Found<Type.Declaration> => {
  const stated = outer ?? shape.stated
  // A variant holds any value, so it is the one column for a schema that says nothing.
  if (shape.kind === "other" && stated && Type.isVariant(stated)) return Either.right({ type: stated })
  if (shape.problem !== undefined) return cannotStore(path, shape.problem)
  if (shape.kind === "nullable") return Either.map(declarationOf(shape.inner, path, stated), ({ type }) => ({ type }))

  const fits =
    shape.kind === "primitive" && [shape.type.kind, ...shape.alternatives].includes(stated ? kindOf(stated) : "")
  if (stated && !fits) return cannotStore(path, `a column of type ${Type.format(stated)} cannot hold it`)
  return Either.map(stated ? Either.right(stated) : typeOf(shape, path), (type: Type.Type) => Type.required(type))
}

const typeOf = (shape: Shape, path: ReadonlyArray<string>): Found<Type.Type> => {
  switch (shape.kind) {
    case "primitive":
      return Either.right(shape.type)
    case "list":
      return Either.map(declarationOf(shape.element, [...path, "element"]), Type.list)
    case "map":
      return shape.key.kind === "nullable"
        ? cannotStore(path, "a map's key cannot be missing")
        : Either.zipWith(
            declarationOf(shape.key, [...path, "key"]),
            declarationOf(shape.value, [...path, "value"]),
            Type.map
          )
    default:
      return Either.map(columnsOf(shape, path), Type.struct)
  }
}

export const columnsOf = (
  shape: Shape,
  path: ReadonlyArray<string> = []
): Found<ReadonlyArray<Type.Declaration & { readonly name: string }>> => {
  if (shape.kind !== "struct" || shape.problem !== undefined)
    return cannotStore(path, shape.problem ?? "a row must be a struct or a class")
  return Either.all(
    shape.members.map(({ isOptional, name, shape: member }) =>
      Either.map(declarationOf(member, [...path, name]), ({ required = false, type }) => ({
        name,
        type,
        required: required && !isOptional
      }))
    )
  )
}
