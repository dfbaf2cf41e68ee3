/** The encoded side of a `Schema`, in the terms of a table: primitives, structs, lists, maps and nulls. */
import type * as Type from "@effect-iceberg/format/Type"
import * as Chunk from "effect/Chunk"
import { constUndefined, identity } from "effect/Function"
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import * as Primitives from "./primitives.js"

/** The annotation that states a column's type. */
export const ColumnTypeId: unique symbol = Symbol.for("@effect-iceberg/core/ColumnType")

export type Entry = readonly [unknown, unknown]

export interface Member {
  readonly name: string
  readonly shape: Shape
  readonly isOptional: boolean
}

/** A value that may be missing. `wrap` and `unwrap` go between the encoded value and the one inside. */
export interface Nullable {
  readonly kind: "nullable"
  readonly inner: Shape
  readonly empty: unknown
  readonly wrap: (inner: unknown) => unknown
  readonly unwrap: (encoded: unknown) => unknown
}

export type Shape = (
  | Primitives.Primitive
  | Nullable
  | { readonly kind: "struct"; readonly members: ReadonlyArray<Member> }
  | { readonly kind: "list"; readonly element: Shape; readonly pack: (items: Array<unknown>) => unknown }
  | {
      readonly kind: "map"
      readonly key: Shape
      readonly value: Shape
      readonly pack: (entries: Array<Entry>) => unknown
    }
  /** Its cells pass as they are. */
  | { readonly kind: "other" }
) & {
  readonly stated?: Type.Primitive | undefined
  /** Why no column would give every value of it back. */
  readonly problem?: string | undefined
}

const other = (problem: string): Shape => ({ kind: "other", problem })

const constructorOf = (ast: AST.AST): string | undefined =>
  Option.getOrUndefined(AST.getTypeConstructorAnnotation(ast))?._tag

const isNull = (ast: AST.AST): boolean => AST.isLiteral(ast) && ast.literal === null
const isUndefined = (ast: AST.AST): boolean => AST.isUndefinedKeyword(ast) || AST.isVoidKeyword(ast)

/** The ways in which a decoded value can be missing. */
const emptiesOf = (ast: AST.AST): ReadonlyArray<string> => {
  if (AST.isUnion(ast)) return ast.types.flatMap(emptiesOf)
  if (AST.isRefinement(ast)) return emptiesOf(ast.from)
  if (AST.isDeclaration(ast) && constructorOf(ast) === "effect/Option")
    return ["None", ...ast.typeParameters.flatMap(emptiesOf)]
  return isNull(ast) ? ["null"] : isUndefined(ast) ? ["undefined"] : []
}

const withOneNull = (shape: Shape, decoded: AST.AST, isOptional = false): Shape => {
  const found = emptiesOf(AST.typeAST(decoded))
  const empties = isOptional && !found.includes("undefined") ? [...found, "undefined"] : found
  return empties.length > 1 ? { ...shape, problem: `a column has one NULL, for both ${empties.join(" and ")}` } : shape
}

const ofValue = (value: unknown): Shape => {
  if (typeof value === "number") return Number.isSafeInteger(value) ? Primitives.integer : Primitives.number
  return typeof value === "string"
    ? Primitives.string
    : typeof value === "bigint"
      ? Primitives.bigint
      : Primitives.boolean
}

const oneOf = (shapes: ReadonlyArray<Shape>): Shape => {
  const [first, ...others] = shapes
  if (first === undefined) return other("it has no value to store")
  if (others.every((shape) => shape === first)) return first
  return shapes.every((shape) => shape === Primitives.integer || shape === Primitives.number)
    ? Primitives.number
    : other("the members of a union must be primitives of one type. Schema.parseJson stores any other as text")
}

const nullable = (inner: Shape, empty: unknown, wrap = identity<unknown>, unwrap = identity<unknown>): Shape => ({
  kind: "nullable",
  inner,
  empty,
  wrap,
  unwrap
})

const valueOf = (encoded: unknown): unknown => (Predicate.hasProperty(encoded, "value") ? encoded.value : null)

const entriesIn = (ast: AST.AST): ReadonlyArray<AST.AST> | undefined => {
  const pair = AST.isTupleType(ast) ? ast.rest[0]?.type : undefined
  return pair && AST.isTupleType(pair) && pair.elements.length === 2 ? pair.elements.map(({ type }) => type) : undefined
}

/** The value in the JSON form of an `Option`. */
const someIn = (ast: AST.AST): AST.AST | undefined =>
  (AST.isUnion(ast) ? ast.types : [])
    .flatMap((member) => (AST.isTypeLiteral(member) ? member.propertySignatures : []))
    .find(({ name }) => name === "value")?.type

/** `open` holds the suspended schemas around this one. */
const walk = (ast: AST.AST, open: ReadonlyArray<AST.AST>): Shape => {
  const inner = (part: AST.AST): Shape => walk(part, open)
  const item = (part: AST.AST): Shape => withOneNull(inner(part), part)
  const list = (element: AST.AST, pack: (items: Array<unknown>) => unknown): Shape => ({
    kind: "list",
    element: item(element),
    pack
  })
  const map = (key: AST.AST, value: AST.AST, pack: (entries: Array<Entry>) => unknown): Shape => ({
    kind: "map",
    key: inner(key),
    value: item(value),
    pack
  })

  /** `decoded` has the properties after their transformations, which may give them defaults or other names. */
  const struct = (encoded: AST.TypeLiteral, decoded = (property: AST.PropertySignature) => property): Shape => {
    const [index, ...moreIndexes] = encoded.indexSignatures
    if (index !== undefined && moreIndexes.length + encoded.propertySignatures.length === 0) {
      return map(index.parameter, index.type, Object.fromEntries)
    }
    const members = encoded.propertySignatures.map((property) => {
      const { isOptional, type } = decoded(property)
      const shape = withOneNull(inner(property.type), type, isOptional)
      const name = String(property.name)
      return {
        name,
        isOptional: property.isOptional,
        shape: name === property.name ? shape : other("its key is no string")
      }
    })
    const problem = index
      ? "it has both fields and an index signature"
      : members.length === 0
        ? "it has no fields"
        : undefined
    return { kind: "struct", members, problem }
  }

  const transformed = (node: AST.Transformation): Shape => {
    const { from, to, transformation } = node
    if (AST.isTypeLiteralTransformation(transformation) && AST.isTypeLiteral(from) && AST.isTypeLiteral(to)) {
      return struct(from, (property) => {
        const name = transformation.propertySignatureTransformations.find((one) => one.from === property.name)?.to
        return to.propertySignatures.find((one) => one.name === (name ?? property.name)) ?? property
      })
    }
    const target = constructorOf(to)
    const [key, value] = target === "ReadonlyMap" || target === "effect/HashMap" ? (entriesIn(from) ?? []) : []
    if (key && value) return map(key, value, identity)
    const some = target === "effect/Option" ? someIn(from) : undefined
    if (some) return nullable(inner(some), { _tag: "None" }, (value) => ({ _tag: "Some", value }), valueOf)
    return Primitives.encodedBy(node) ?? inner(from)
  }

  const declared = (node: AST.Declaration): Shape => {
    const name = constructorOf(node) ?? ""
    const [first = node, second = node] = node.typeParameters
    switch (name) {
      case "effect/Option":
        return nullable(inner(first), Option.none(), Option.some, valueOf)
      case "ReadonlyMap":
        return map(first, second, (entries) => new Map(entries))
      case "effect/HashMap":
        return map(first, second, HashMap.fromIterable)
      case "ReadonlySet":
        return list(first, (items) => new Set(items))
      case "effect/HashSet":
        return list(first, HashSet.fromIterable)
      case "effect/Chunk":
        return list(first, Chunk.fromIterable)
      default:
        return (
          Primitives.declared[name] ?? other(`no column holds a ${String(node)}: transform it to a type that one does`)
        )
    }
  }

  const own = (): Shape => {
    switch (ast._tag) {
      case "StringKeyword":
      case "TemplateLiteral":
        return Primitives.string
      case "NumberKeyword":
        return Primitives.number
      case "BigIntKeyword":
        return Primitives.bigint
      case "BooleanKeyword":
        return Primitives.boolean
      case "Literal":
        return ast.literal === null ? oneOf([]) : ofValue(ast.literal)
      case "Enums":
        return oneOf(ast.enums.map(([, value]) => ofValue(value)))
      case "Refinement": {
        const shape = inner(ast.from)
        return shape === Primitives.number && ast.annotations[AST.SchemaIdAnnotationId] === Schema.IntSchemaId
          ? Primitives.integer
          : shape
      }
      case "Union": {
        const present = ast.types.filter((member) => !isNull(member) && !isUndefined(member))
        const shape = oneOf(present.map(inner))
        return present.length === ast.types.length ? shape : nullable(shape, ast.types.some(isNull) ? null : undefined)
      }
      case "TupleType": {
        const [element, ...others] = [...ast.elements, ...ast.rest].map(({ type }) => type)
        return element && others.every((type) => type === element)
          ? list(element, identity)
          : other("the elements of a tuple must share one schema: use a struct")
      }
      case "TypeLiteral":
        return struct(ast)
      case "Transformation":
        return transformed(ast)
      case "Declaration":
        return declared(ast)
      case "Suspend":
        return open.includes(ast)
          ? other("it is recursive. Schema.parseJson stores it as text")
          : walk(ast.f(), [...open, ast])
      default:
        return other(`no column holds a value of type ${String(ast)}`)
    }
  }

  const stated = Option.getOrElse(AST.getAnnotation<Type.Primitive>(ast, ColumnTypeId), constUndefined)
  return stated === undefined ? own() : { ...own(), stated }
}

const known = new WeakMap<AST.AST, Shape>()

export const of = (ast: AST.AST): Shape => {
  const shape = known.get(ast) ?? walk(ast, [])
  known.set(ast, shape)
  return shape
}
