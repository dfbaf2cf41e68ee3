/** The scans in one of DuckDB's plans: the columns that each reads, and the conditions that its rows must meet. */
import type { TableSchema } from "@effect-iceberg/format/TableSchema"
import type * as Type from "@effect-iceberg/format/Type"
import * as Filters from "./filters.js"
import * as Node from "./Node.js"
import { holdsParameter, type Values } from "./parameters.js"

export interface Condition {
  readonly translate: (values: Values) => Filters.Translation
  readonly holdsParameter: boolean
}

export interface Scan {
  /** The name of the stub. */
  readonly table: string
  readonly columns: ReadonlyArray<string>
  readonly conditions: ReadonlyArray<Condition>
}

export const tableOf = (get: Node.Node): string => Node.text(Node.child(get, "function_data"), "table")

/** The columns that a `LOGICAL_GET` gives, in order. */
export const outputsOf = (get: Node.Node): ReadonlyArray<Node.Node> => {
  const columns = Node.children(get, "column_indexes")
  const projected = Node.items(get, "projection_ids")
  return projected.length > 0 ? projected.map((index) => columns[Number(index)] ?? {}) : columns
}

/** A column of a scan, or a field that DuckDB takes straight from within one. */
export const fieldOf = (
  fields: ReadonlyArray<Type.Field>,
  column: Node.Node | undefined,
  isWithin = false
): Type.Field | undefined => {
  const field = column && fields[Node.number(column, "index") ?? -1]
  if (column === undefined || field === undefined) return undefined
  const [inner, other] = Node.children(column, "child_indexes")
  if (inner === undefined || (!isWithin && column["index_type"] !== "PUSHDOWN_EXTRACT")) return field
  return field.type.kind === "struct" && other === undefined ? fieldOf(field.type.fields, inner, true) : undefined
}

const scanOf = (get: Node.Node, parent: Node.Node | undefined, schema: TableSchema): Scan => {
  const columns = Node.children(get, "column_indexes")
  const condition = (
    translate: typeof Filters.fromExpression,
    node: Node.Node,
    over: ReadonlyArray<Node.Node | undefined>
  ): Condition => {
    const fields = over.map((column) => fieldOf(schema.fields, column))
    return { translate: (values) => translate(node, { fields, values }), holdsParameter: holdsParameter(node) }
  }
  const columnAt = (index: unknown): Node.Node | undefined => columns[Number(index ?? 0)]

  const pushed = Node.child(get, "table_filters")
  const above = parent?.["type"] === "LOGICAL_FILTER" ? Node.children(parent, "expressions") : []
  return {
    table: tableOf(get),
    columns: columns.flatMap((column) => schema.fields[Node.number(column, "index") ?? -1]?.name ?? []),
    conditions: [
      ...Node.children(pushed, "filters").map((entry) =>
        condition(Filters.fromTableFilter, Node.child(entry, "value"), [columnAt(entry["key"])])
      ),
      ...Node.children(pushed, "multi_column_filters").map((entry) =>
        condition(Filters.fromExpression, Node.child(entry, "expr"), Node.items(entry, "column_indexes").map(columnAt))
      ),
      ...above.map((expression) => condition(Filters.fromExpression, expression, outputsOf(get)))
    ]
  }
}

/** The scans of the tables that have these schemas, by their nodes. */
export const find = (root: Node.Node, schemas: ReadonlyMap<string, TableSchema>): ReadonlyMap<Node.Node, Scan> => {
  const scans = new Map<Node.Node, Scan>()
  const visit = (node: Node.Node, parent: Node.Node | undefined): void => {
    const schema = node["type"] === "LOGICAL_GET" ? schemas.get(tableOf(node)) : undefined
    if (schema !== undefined) scans.set(node, scanOf(node, parent, schema))
    for (const child of Node.children(node)) visit(child, node)
  }
  visit(root, undefined)
  return scans
}
