/** Finds what a query's syntax tree names, and refuses whatever would reach beyond its tables. */
import { InvalidStatement } from "@effect-iceberg/core/QueryError"
import { fold } from "../sql/names.js"
import * as Functions from "./functions.js"
import * as Node from "./Node.js"

/** `offset` counts bytes of the query's text. */
export interface Name {
  readonly offset: number
  readonly parts: ReadonlyArray<string>
}

export interface TableName extends Name {
  readonly hasAlias: boolean
  /** The names with a leading underscore that the `SELECT` over this table uses as columns. */
  readonly underscored: ReadonlySet<string>
}

/** A call of `table_changes`. Its arguments are a query of their own, and are checked when they are evaluated. */
export interface ChangesCall {
  readonly offset: number
  readonly argumentCount: number
  readonly hasAlias: boolean
}

/** What a query does, beside reading its tables. */
export interface Traits {
  /** The names that may stand for a table's whole row, and `*` for a `COLUMNS` expression. */
  readonly wholeRows: ReadonlySet<string>
  /** Every name that the query gives to a column. */
  readonly columnAliases: ReadonlySet<string>
  readonly clockFunctions: ReadonlySet<Functions.ClockFunction>
  /** Whether it samples, or calls a function such as `random`. */
  readonly isVolatile: boolean
  /** Whether a `*` may decide which columns it has. */
  readonly selectsStar: boolean
  /** Whether a column has no alias and holds a subquery, whose text then becomes its name. */
  readonly namesSubquery: boolean
  /** Whether a constant in the place of a parameter could rename a column, or mean something else. */
  readonly needsParameters: boolean
}

/** Names in sets are folded. */
export interface References {
  readonly tables: ReadonlyArray<TableName>
  readonly changes: ReadonlyArray<ChangesCall>
  /** Those that may begin with a table's namespace. */
  readonly columns: ReadonlyArray<Name>
  /** The aliases of relations, and the common table expressions that are read without one. */
  readonly aliases: ReadonlySet<string>
  /** The first parts of column names. */
  readonly firstParts: ReadonlySet<string>
  readonly traits: Traits
}

/** What surrounds a node. */
interface Scope {
  readonly isCte: (name: string) => boolean
  /** `underscored` of each `SELECT`, from the outermost. */
  readonly selects: ReadonlyArray<Set<string>>
  readonly isInSubquery: boolean
  /** Whether it is part of a column that is named after its text. */
  readonly isInName: boolean
  readonly isInPivot: boolean
}

const queryNodes = new Set(["SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"])

const builtInSchemas = new Set(["system", "memory", "temp", "main", "pg_catalog"])

const refuse = (reason: string): never => {
  throw new InvalidStatement({ reason })
}

const nameOf = (node: Node.Node, parts: ReadonlyArray<unknown>): Name => ({
  offset: Node.number(node, "query_location") ?? -1,
  parts: parts.map(String)
})

const pathOf = (node: Node.Node): ReadonlyArray<unknown> => Node.items(Node.child(node, "qualified_name"), "path")

const isParameter = (node: Node.Node): boolean => node["class"] === "PARAMETER"

const seeing = (scope: Scope, ctes: ReadonlySet<string>): Scope => ({
  ...scope,
  isCte: (name) => ctes.has(name) || scope.isCte(name)
})

/** Throws `InvalidStatement`. */
export const find = (tree: Node.Node): References => {
  const tables: Array<TableName> = []
  const changes: Array<ChangesCall> = []
  const columns: Array<Name> = []
  const aliases = new Set<string>()
  const firstParts = new Set<string>()
  const traits = {
    wholeRows: new Set<string>(),
    columnAliases: new Set<string>(),
    clockFunctions: new Set<Functions.ClockFunction>(),
    isVolatile: false,
    selectsStar: false,
    namesSubquery: false,
    needsParameters: false
  }

  const readsClock = (name: string): void => {
    const called = Functions.clockFunctions.get(name)
    if (called !== undefined) traits.clockFunctions.add(called)
  }

  const noteCall = (node: Node.Node, written: string): void => {
    const name = fold(written)
    if (Functions.refusedFunctions.has(name))
      refuse(`A query reaches only Iceberg tables, so it cannot call ${written}`)
    const [first, second] = pathOf(node)
    if (Functions.clockFunctions.has(name) && second !== undefined && builtInSchemas.has(fold(String(first)))) {
      refuse(`Call ${written} without a schema`)
    }
    readsClock(name)
    traits.isVolatile ||= Functions.volatileFunctions.has(name)
  }

  const noteTable = (node: Node.Node, { isCte, selects }: Scope): void => {
    if (node["at_clause"] !== undefined) refuse("AT takes VERSION => or TIMESTAMP =>")
    const { offset, parts } = nameOf(node, pathOf(node))
    const hasAlias = Node.text(node, "alias") !== ""
    const [last = "", ...before] = parts.map(fold).toReversed()
    // With `USING KEY`, `recurring.name` holds the rows so far.
    const isTable = !isCte(last) || !["", "recurring"].includes(before.join("."))
    if (isTable) tables.push({ offset, parts, hasAlias, underscored: selects.at(-1) ?? new Set() })
    else if (!hasAlias) aliases.add(last)
  }

  const noteColumn = (node: Node.Node, { selects }: Scope): void => {
    const name = nameOf(node, Node.items(node, "column_names"))
    const [first, last] = [fold(name.parts[0] ?? ""), fold(name.parts.at(-1) ?? "")]
    firstParts.add(first)
    if (name.parts.length > 2) columns.push(name)
    if (name.parts.length === 1) traits.wholeRows.add(first)
    if (Functions.clockKeywords.has(last)) readsClock(last)
    if (last.startsWith("_")) for (const names of selects) names.add(last)
  }

  const noteSelect = (node: Node.Node, { isInSubquery }: Scope): void => {
    const items = Node.children(node, "select_list")
    traits.selectsStar ||= !isInSubquery && items.some((item) => item["class"] === "STAR")
    traits.needsParameters ||= Node.children(node, "group_expressions").some(isParameter)
  }

  const note = (node: Node.Node, scope: Scope): void => {
    const type = Node.text(node, "type")
    if (type.endsWith("_NODE") && !queryNodes.has(type)) refuse("A query cannot hold a statement that changes data")
    if (type === "SHOW_REF" && node["query"] === undefined) refuse("SHOW cannot be part of a query")

    const named = node["class"] === undefined ? aliases : traits.columnAliases
    named.add(fold(Node.text(node, "alias")))
    for (const alias of [...Node.items(node, "column_name_alias"), ...Node.items(node, "aliases")]) {
      traits.columnAliases.add(fold(String(alias)))
    }
    traits.isVolatile ||= node["sample"] !== undefined
    traits.namesSubquery ||= scope.isInName && node["class"] === "SUBQUERY"
    traits.needsParameters ||= (scope.isInName || scope.isInPivot) && isParameter(node)
    traits.needsParameters ||= Node.children(node, "orders").some((order) =>
      isParameter(Node.child(order, "expression"))
    )
    if (node["function_name"] !== undefined) noteCall(node, Node.text(node, "function_name"))

    switch (type) {
      case "TABLE_FUNCTION": {
        const name = Node.text(Node.child(node, "function"), "function_name")
        if (Functions.tableFunctions.has(fold(name))) return
        return refuse(`A query reaches only Iceberg tables, so it cannot call ${name}`)
      }
      case "BASE_TABLE":
        return noteTable(node, scope)
      case "COLUMN_REF":
        return noteColumn(node, scope)
      case "SELECT_NODE":
        return noteSelect(node, scope)
      case "STAR":
        firstParts.add(fold(Node.text(node, "relation_name")))
        traits.wholeRows.add(node["columns"] === true ? "*" : fold(Node.text(node, "relation_name")))
    }
  }

  const visit = (value: unknown, outer: Scope): void => {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, outer))
    if (typeof value !== "object") return
    const node = Node.from(value)
    const called = node["type"] === "TABLE_FUNCTION" ? Node.child(node, "function") : {}
    if (fold(Node.text(called, "function_name")) === Functions.tableChanges) {
      const alias = Node.text(node, "alias")
      aliases.add(fold(alias))
      changes.push({
        offset: nameOf(node, []).offset,
        argumentCount: Node.items(called, "arguments").length,
        hasAlias: alias !== ""
      })
      return
    }

    // Each common table expression sees those before it, and a recursive one sees itself in its second half.
    const ctes = Node.children(Node.child(node, "cte_map"), "map")
    let scope = outer
    if (ctes.length > 0) {
      const earlier = new Set<string>()
      scope = seeing(outer, earlier)
      for (const cte of ctes) {
        visit(cte["value"], scope)
        earlier.add(fold(Node.text(cte, "key")))
      }
    }
    if (node["type"] === "SELECT_NODE") scope = { ...scope, selects: [...scope.selects, new Set()] }
    if (node["class"] === "SUBQUERY") scope = { ...scope, isInSubquery: true }
    if (node["type"] === "PIVOT") scope = { ...scope, isInPivot: true }
    note(node, scope)
    for (const key in node) {
      if (key === "select_list") {
        for (const item of Node.children(node, key))
          visit(item, Node.text(item, "alias") === "" ? { ...scope, isInName: true } : scope)
      } else if (key === "right" && node["type"] === "RECURSIVE_CTE_NODE") {
        visit(node[key], seeing(scope, new Set([fold(Node.text(node, "cte_name"))])))
      } else if (key !== "cte_map") visit(node[key], scope)
    }
  }

  visit(tree, { isCte: () => false, selects: [], isInSubquery: false, isInName: false, isInPivot: false })
  return { tables, changes, columns, aliases, firstParts, traits }
}
