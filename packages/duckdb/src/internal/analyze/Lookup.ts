/**
 * The commonest query of a service: columns of one table, by comparisons with values. Its syntax alone says what it
 * needs, which saves having DuckDB plan it for each value. Anything less plain is left to DuckDB.
 */
import type { Parameter } from "@effect-iceberg/core/Sql"
import * as Expression from "@effect-iceberg/format/Expression"
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { isWhole } from "../driver/parameters.js"
import { fold } from "../sql/types.js"
import { comparisons } from "./filters.js"
import * as Node from "./Node.js"

export interface Lookup {
  readonly columns: ReadonlyArray<Node.Node>
  readonly where: Node.Node | undefined
  readonly limit: Node.Node | undefined
}

export interface Needs {
  readonly columns: ReadonlyArray<string>
  readonly filter: Expression.Expression
  readonly limit: number | undefined
}

/** The tree leaves out what a query does not use, so any other key is a clause that we would overlook. */
const hasOnly = (node: Node.Node, ...keys: ReadonlyArray<string>): boolean =>
  Object.keys(node).every((key) => keys.includes(key) || /^(?:type|class|query_location.*)$/.test(key))

const isColumn = (node: Node.Node): boolean =>
  node["type"] === "COLUMN_REF"
    ? Node.items(node, "column_names").length === 1
    : node["type"] === "STAR" && hasOnly(node)

export const of = (tree: Node.Node): Lookup | undefined => {
  const query = Node.child(Node.children(tree, "statements")[0] ?? {}, "node")
  const table = Node.child(query, "from_table")
  const columns = Node.children(query, "select_list")
  const modifiers = Node.children(query, "modifiers")
  const isLookup =
    query["type"] === "SELECT_NODE" &&
    hasOnly(query, "select_list", "from_table", "where_clause", "modifiers", "cte_map", "aggregate_handling") &&
    hasOnly(Node.child(query, "cte_map")) &&
    query["aggregate_handling"] === "STANDARD_HANDLING" &&
    table["type"] === "BASE_TABLE" &&
    hasOnly(table, "alias", "catalog_name", "schema_name", "table_name", "qualified_name") &&
    columns.every(isColumn) &&
    modifiers.length <= 1 &&
    modifiers.every((modifier) => modifier["type"] === "LIMIT_MODIFIER" && hasOnly(modifier, "limit"))
  if (!isLookup) return undefined
  const where = "where_clause" in query ? Node.child(query, "where_clause") : undefined
  return { columns, where, limit: modifiers[0] && Node.child(modifiers[0], "limit") }
}

const valueOf = (node: Node.Node, parameters: ReadonlyArray<Parameter>): Parameter | undefined => {
  if (node["type"] === "VALUE_PARAMETER") {
    const value = parameters[Number(node["identifier"]) - 1]
    return value !== undefined && isWhole(value) ? BigInt(value) : value
  }
  const literal = Node.child(node, "literal")
  const text = Node.text(literal, "text")
  if (literal["kind"] === "STRING") return text
  return literal["kind"] === "INTEGER" && /^-?\d+$/.test(text) ? BigInt(text) : undefined
}

const uuid = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/

/** Whether SQL and Iceberg surely compare the two in the same way. */
const suits = ({ kind }: Type.Type, value: Parameter | undefined): boolean =>
  typeof value === "string"
    ? (kind === "string" && !/\p{Surrogate}/u.test(value)) || (kind === "uuid" && uuid.test(value))
    : typeof value === "bigint" && (kind === "int" || kind === "long") && BigInt.asIntN(64, value) === value

/** `undefined` if only DuckDB can tell. */
export const needsOf = (
  lookup: Lookup,
  schema: TableSchema,
  parameters: ReadonlyArray<Parameter>
): Needs | undefined => {
  const fields = new Map(schema.fields.map((field) => [fold(field.name), field]))
  const used = new Set<Type.Field>()

  const fieldOf = (node: Node.Node): Type.Field | undefined => {
    const [name, below] = Node.items(node, "column_names")
    const field = typeof name === "string" && below === undefined ? fields.get(fold(name)) : undefined
    if (field !== undefined) used.add(field)
    return field
  }

  const compare = (
    [column = {}, ...operands]: ReadonlyArray<Node.Node>,
    how: (column: number, values: ReadonlyArray<unknown>) => Expression.Expression
  ): Option.Option<Expression.Expression> => {
    const field = fieldOf(column)
    const values = operands.map((operand) => valueOf(operand, parameters))
    return field && values.every((value) => suits(field.type, value))
      ? Option.some(how(field.id, values))
      : Option.none()
  }

  const filterOf = (node: Node.Node): Option.Option<Expression.Expression> => {
    const type = Node.text(node, "type")
    if (type === "COMPARE_IN") return compare(Node.children(node), Expression.isIn)
    if (type === "CONJUNCTION_AND" || type === "CONJUNCTION_OR") {
      const join = type === "CONJUNCTION_AND" ? Expression.and : Expression.or
      return Option.map(Option.all(Node.children(node).map(filterOf)), (parts) => join(...parts))
    }
    const how = comparisons[type]?.[0]
    if (how === undefined) return Option.none()
    return compare([Node.child(node, "left"), Node.child(node, "right")], (column, [value]) => how(column, value))
  }

  const filter = lookup.where === undefined ? Expression.alwaysTrue : Option.getOrUndefined(filterOf(lookup.where))
  if (filter === undefined || Either.isLeft(Expression.bind(filter, schema))) return undefined

  const limit = lookup.limit && valueOf(lookup.limit, parameters)
  if (lookup.limit && !(typeof limit === "bigint" && limit > 0n && limit < 2n ** 53n)) return undefined

  const named = lookup.columns.filter(({ type }) => type !== "STAR")
  if (!named.every(fieldOf)) return undefined
  const read = named.length < lookup.columns.length ? schema.fields : schema.fields.filter((field) => used.has(field))
  return { columns: read.map(({ name }) => name), filter, limit: lookup.limit && Number(limit) }
}
