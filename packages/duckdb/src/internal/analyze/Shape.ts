/** What a plan says of the size of its result, and of how its rows flow. */
import * as Node from "./Node.js"
import { valueIn, type Values } from "./parameters.js"

/** The count of a `LIMIT` or an `OFFSET`, if it is known before the query runs. */
export type Count = (values: Values) => number | undefined

/** A query that maps and filters the rows of one scan, and so can run on one part of it after another. */
export interface Pipeline {
  readonly limit: Count | undefined
  readonly offset: Count
  readonly isFiltered: boolean
}

export interface Shape {
  readonly pipeline: Pipeline | undefined
  /** The most rows that the result can have, whatever the tables hold. */
  readonly maxRows: Count
  /** Whether it has no more rows than the tables that it reads. */
  readonly isBoundedByInput: boolean
}

const countOf = (bound: Node.Node): Count => {
  if (bound["type"] === "UNSET") return () => undefined
  if (bound["type"] === "CONSTANT_VALUE") return () => Node.number(bound, "constant_integer") ?? 0
  return (values) => {
    const count = bound["type"] === "EXPRESSION_VALUE" ? valueIn(Node.child(bound, "expression"), values)?.datum : null
    return typeof count === "bigint" && count >= 0n ? Number(count) : undefined
  }
}

const none: Count = () => 0

const pipelineOf = (node: Node.Node): Pipeline | undefined => {
  const [child, other] = Node.children(node)
  if (node["type"] === "LOGICAL_GET") {
    const pushed = Node.child(node, "table_filters")
    const isFiltered = Node.items(pushed, "filters").length + Node.items(pushed, "multi_column_filters").length > 0
    return child ? undefined : { limit: undefined, offset: none, isFiltered }
  }
  const below = child && other === undefined ? pipelineOf(child) : undefined
  if (below === undefined || node["type"] === "LOGICAL_PROJECTION") return below
  if (below.limit !== undefined) return undefined
  if (node["type"] === "LOGICAL_FILTER") return { ...below, isFiltered: true }
  if (node["type"] !== "LOGICAL_LIMIT") return undefined

  const offset = Node.child(node, "offset_val")
  const limit = countOf(Node.child(node, "limit_val"))
  return { limit, offset: offset["type"] === "UNSET" ? none : countOf(offset), isFiltered: below.isFiltered }
}

const rowByRow = new Set<unknown>([
  "LOGICAL_PROJECTION",
  "LOGICAL_FILTER",
  "LOGICAL_ORDER_BY",
  "LOGICAL_WINDOW",
  "LOGICAL_DISTINCT"
])

const maxRowsOf = (node: Node.Node): Count => {
  if (rowByRow.has(node["type"])) return maxRowsOf(Node.children(node)[0] ?? {})
  if (node["type"] === "LOGICAL_LIMIT") return countOf(Node.child(node, "limit_val"))
  const isOneRow = node["type"] === "LOGICAL_AGGREGATE_AND_GROUP_BY" && Node.items(node, "groups").length === 0
  return () => (isOneRow ? 1 : undefined)
}

const isBoundedByInput = (node: Node.Node): boolean => {
  if (node["type"] === "LOGICAL_GET") return Node.text(Node.child(node, "function_data"), "table") !== ""
  const reduces = node["type"] === "LOGICAL_LIMIT" || node["type"] === "LOGICAL_AGGREGATE_AND_GROUP_BY"
  return (reduces || rowByRow.has(node["type"])) && Node.children(node).every(isBoundedByInput)
}

export const of = (root: Node.Node): Shape => ({
  pipeline: pipelineOf(root),
  maxRows: maxRowsOf(root),
  isBoundedByInput: isBoundedByInput(root)
})
