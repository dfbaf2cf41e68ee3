/** Reads the JSON trees that DuckDB gives for a query's syntax and for its plan. What is absent reads as empty. */
import * as Predicate from "effect/Predicate"

export type Node = Readonly<Record<string, unknown>>

export const from = (value: unknown): Node => (Predicate.isRecord(value) ? value : {})

export const child = (node: Node, key: string): Node => from(node[key])

export const items = (node: Node, key: string): ReadonlyArray<unknown> => {
  const value = node[key]
  return Array.isArray(value) ? value : []
}

export const children = (node: Node, key = "children"): ReadonlyArray<Node> => items(node, key).map(from)

export const text = (node: Node, key: string): string => {
  const value = node[key]
  return typeof value === "string" ? value : ""
}

export const number = (node: Node, key: string): number | undefined => {
  const value = node[key]
  return typeof value === "number" ? value : undefined
}

/** Whether the test holds for this node, or for any within it. */
export const some = (value: unknown, test: (node: Node) => boolean): boolean => {
  if (Array.isArray(value)) return value.some((item) => some(item, test))
  return Predicate.isRecord(value) && (test(value) || Object.values(value).some((item) => some(item, test)))
}
