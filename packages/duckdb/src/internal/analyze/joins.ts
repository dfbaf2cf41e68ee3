/** The columns of scans that a plan's joins equate. */
import { typeOf } from "./constants.js"
import * as Node from "./Node.js"
import { outputsOf } from "./scans.js"

/** A scan's column that reaches a join unchanged, through operators that take each row by itself. */
export interface Key {
  readonly get: Node.Node
  readonly column: Node.Node
  /** Whether the join compares it under a cast, other than one from `INTEGER` to `BIGINT`. */
  readonly isCast: boolean
}

/** A row of the scan `to` adds nothing to the result unless a row of the scan `from` has the same key. */
export interface Dependency {
  readonly from: Key
  readonly to: Key
}

export interface Joins {
  readonly dependencies: ReadonlyArray<Dependency>
  /** Whether they are all that the joins' conditions say of single columns. */
  readonly isComplete: boolean
}

type Outputs = ReadonlyArray<Key | undefined>

const keyOf = (expression: Node.Node, input: Outputs | undefined): Key | undefined => {
  if (expression["type"] === "BOUND_REF") return input?.[Node.number(expression, "index") ?? 0]
  const [inner] = Node.children(expression)
  if (expression["type"] !== "OPERATOR_CAST" || inner === undefined) return undefined
  const key = keyOf(inner, input)
  if (key === undefined || key.isCast) return undefined
  const [from, to] = [inner, expression].map((node) => typeOf(Node.child(node, "return_type"))?.kind)
  return { ...key, isCast: from !== "int" || to !== "long" }
}

/** By the type of a join, whether it leaves out the rows of its left side, and of its right side, that match nothing. */
const dropsUnmatched: Readonly<Record<string, readonly [left: boolean, right: boolean]>> = {
  INNER: [true, true],
  SEMI: [true, true],
  LEFT: [false, true],
  ANTI: [false, true]
}

const reordersColumns = (node: Node.Node): boolean =>
  ["projection_map", "left_projection_map", "right_projection_map"].some((key) => Node.items(node, key).length > 0)

export const find = (root: Node.Node): Joins => {
  const dependencies: Array<Dependency> = []
  let isComplete = true

  const join = (node: Node.Node, left: Outputs | undefined, right: Outputs | undefined): Outputs | undefined => {
    const type = Node.text(node, "join_type")
    const drops = node["type"] === "LOGICAL_COMPARISON_JOIN" ? dropsUnmatched[type] : undefined
    for (const condition of Node.children(node, "conditions")) {
      // It is no comparison of one side with the other.
      if (condition["right"] === undefined) continue
      const [first, second] = [keyOf(Node.child(condition, "left"), left), keyOf(Node.child(condition, "right"), right)]
      if (drops === undefined || !first || !second || condition["comparison"] !== "COMPARE_EQUAL") {
        isComplete = false
        continue
      }
      if (drops[0]) dependencies.push({ from: second, to: first })
      if (drops[1]) dependencies.push({ from: first, to: second })
    }
    if (drops === undefined || left === undefined) return undefined
    if (type === "SEMI" || type === "ANTI") return left
    return right && [...left, ...(type === "INNER" ? right : right.map(() => undefined))]
  }

  const outputs = (node: Node.Node, [first, second]: ReadonlyArray<Outputs | undefined>): Outputs | undefined => {
    switch (node["type"]) {
      case "LOGICAL_GET":
        return Node.children(node).length > 0
          ? undefined
          : outputsOf(node).map((column) => ({ get: node, column, isCast: false }))
      case "LOGICAL_FILTER":
        return first
      case "LOGICAL_PROJECTION":
        return Node.children(node, "expressions").map((expression) => keyOf(expression, first))
      default:
        return node["conditions"] === undefined ? undefined : join(node, first, second)
    }
  }

  const visit = (node: Node.Node): Outputs | undefined => {
    const found = outputs(node, Node.children(node).map(visit))
    return reordersColumns(node) ? undefined : found
  }

  visit(root)
  return { dependencies, isComplete }
}
