/** Finds what a query's syntax tree names, and refuses whatever would reach beyond its tables. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import { fold } from "../sql/types.js"
import * as Node from "./Node.js"

/** `offset` counts bytes of the query's text. */
export interface Name {
  readonly offset: number
  readonly parts: ReadonlyArray<string>
}

export interface References {
  readonly tables: ReadonlyArray<Name & { readonly hasAlias: boolean }>
  /** Those that may begin with a table's namespace. */
  readonly columns: ReadonlyArray<Name>
  /** The aliases of relations, and the common table expressions that are read without one, in lower case. */
  readonly aliases: ReadonlySet<string>
  /** The first parts of column names, in lower case. */
  readonly firstParts: ReadonlySet<string>
  /** The names that may stand for a table's whole row, in lower case, and `*` for a `COLUMNS` expression. */
  readonly wholeRows: ReadonlySet<string>
  /** Whether a column has no alias and holds a subquery, whose text then becomes its name. */
  readonly namesSubquery: boolean
}

const tableFunctions = new Set(["range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row"])

/** They show the engine's settings and objects, or change them. */
const refusedFunctions = new Set(
  `current_setting getvariable getenv json_serialize_plan current_query current_query_id current_connection_id
   current_transaction_id txid_current write_log nextval currval setval pg_get_viewdef pg_get_constraintdef format_type
   get_block_size`.split(/\s+/)
)

const queryNodes = new Set(["SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"])

const refuse = (reason: string): never => {
  throw new InvalidStatement({ reason })
}

const nameOf = (node: Node.Node, parts: ReadonlyArray<unknown>): Name => ({
  offset: Node.number(node, "query_location") ?? -1,
  parts: parts.map(String)
})

const isBareSubquery = (column: Node.Node): boolean =>
  Node.text(column, "alias") === "" && JSON.stringify(column).includes('"class":"SUBQUERY"')

/** Throws `InvalidStatement`. */
export const find = (tree: Node.Node): References => {
  const tables: Array<References["tables"][number]> = []
  const columns: Array<Name> = []
  const aliases = new Set<string>()
  const firstParts = new Set<string>()
  const wholeRows = new Set<string>()
  let namesSubquery = false

  const check = (node: Node.Node, ctes: ReadonlySet<string>): void => {
    const type = Node.text(node, "type")
    if (type.endsWith("_NODE") && !queryNodes.has(type)) refuse("A query cannot hold a statement that changes data")
    if (type === "SHOW_REF" && node["query"] === undefined) refuse("SHOW cannot be part of a query")
    if (node["class"] === undefined) aliases.add(fold(Node.text(node, "alias")))

    if (type === "TABLE_FUNCTION") {
      const name = Node.text(Node.child(node, "function"), "function_name")
      if (!tableFunctions.has(fold(name))) refuse(`A query reaches only Iceberg tables, so it cannot call ${name}`)
    } else if (refusedFunctions.has(fold(Node.text(node, "function_name")))) {
      refuse(`A query reaches only Iceberg tables, so it cannot call ${Node.text(node, "function_name")}`)
    } else if (type === "BASE_TABLE") {
      if (node["at_clause"] !== undefined) refuse("AT takes VERSION => or TIMESTAMP =>")
      const name = nameOf(node, Node.items(Node.child(node, "qualified_name"), "path"))
      const hasAlias = Node.text(node, "alias") !== ""
      const [last = "", ...before] = name.parts.map(fold).toReversed()
      // With `USING KEY`, `recurring.name` holds the rows so far.
      const isCte = ctes.has(last) && ["", "recurring"].includes(before.join("."))
      if (!isCte) tables.push({ ...name, hasAlias })
      else if (!hasAlias) aliases.add(last)
    } else if (type === "COLUMN_REF") {
      const name = nameOf(node, Node.items(node, "column_names"))
      firstParts.add(fold(name.parts[0] ?? ""))
      if (name.parts.length > 2) columns.push(name)
      if (name.parts.length === 1) wholeRows.add(fold(name.parts.join()))
    } else if (type === "STAR") {
      firstParts.add(fold(Node.text(node, "relation_name")))
      wholeRows.add(node["columns"] === true ? "*" : fold(Node.text(node, "relation_name")))
    }
  }

  const visit = (value: unknown, outer: ReadonlySet<string>): void => {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, outer))
    if (typeof value !== "object") return
    const node = Node.from(value)

    // Each common table expression sees those before it, and a recursive one sees itself in its second half.
    let ctes = outer
    for (const cte of Node.children(Node.child(node, "cte_map"), "map")) {
      visit(cte["value"], ctes)
      ctes = new Set([...ctes, fold(Node.text(cte, "key"))])
    }
    check(node, ctes)
    namesSubquery ||= Node.children(node, "select_list").some(isBareSubquery)
    for (const key in node) {
      const seesItself = key === "right" && node["type"] === "RECURSIVE_CTE_NODE"
      if (key !== "cte_map") visit(node[key], seesItself ? new Set([...ctes, fold(Node.text(node, "cte_name"))]) : ctes)
    }
  }

  visit(tree, new Set())
  return { tables, columns, aliases, firstParts, wholeRows, namesSubquery }
}
